- name: an active issue is cloned, worked and pushed
  issue: { identifier: ENG-12, title: Fix the parser, state: In Progress }
  expect:
    status: succeeded
    hooks: [after_create, after_run]
    prompts:
      execute: { contains: "ENG-12: Fix the parser", excludes: This is retry }

- name: an issue in review is left alone
  issue: { state: In Review }
  expect: { status: skipped, path: [] }
