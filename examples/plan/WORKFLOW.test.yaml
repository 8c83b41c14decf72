- name: a rejected plan is made again, before any work
  given:
    review: [{ decision: reject, notes: It has no tests. }, { decision: accept }]
  expect:
    status: succeeded
    path: [plan, review, plan, review, execute, verify]
    agents: { plan: worker, review: reviewer }
    prompts:
      plan: { contains: It has no tests. }

- name: the worker gets the accepted plan, and the rule for its phase
  given:
    plan: { reply: Change the lexer. }
  expect:
    prompts:
      plan: { excludes: Keep the public API }
      execute: { contains: [Change the lexer., Keep the public API] }

- name: a failing test goes back to the work, and not to the plan
  given:
    verify: [{ exit: 1, output: 2 tests failed }, { exit: 0 }]
  expect:
    path: [plan, review, execute, verify, execute, verify]
