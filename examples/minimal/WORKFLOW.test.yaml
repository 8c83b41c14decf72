- name: a failing test goes back to the agent, with its output
  issue: { title: Fix the parser }
  given:
    verify: [{ exit: 1, output: 2 tests failed }, { exit: 0 }]
  expect:
    status: succeeded
    path: [execute, verify, execute, verify]
    prompts:
      execute: { contains: [Fix the parser, 2 tests failed] }
