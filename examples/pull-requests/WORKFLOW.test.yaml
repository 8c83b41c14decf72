- name: a labelled issue is worked, after the dependencies are installed
  issue: { number: 12, title: Fix the parser, labels: [agent] }
  expect:
    status: succeeded
    path: [execute, verify]
    hooks: [after_create]
    prompts:
      execute: { contains: "#12: Fix the parser" }

- name: an issue without the label is left alone
  issue: { labels: [bug] }
  expect: { status: skipped, path: [] }
