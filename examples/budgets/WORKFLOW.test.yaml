- name: work within the budget succeeds
  given:
    execute: { tokens: 500000, cost_usd: 1 }
  expect: { status: succeeded, hooks: [] }

- name: an agent that costs too much is parked
  given:
    execute: { cost_usd: 6 }
  expect: { status: parked, path: [execute], hooks: [parked] }

- name: tokens add up across attempts
  given:
    execute: { tokens: 1200000 }
    verify: { exit: 1 }
  expect: { status: parked, path: [execute, verify, execute] }

- name: tests that never pass get three attempts
  given:
    verify: { exit: 1 }
  expect: { status: parked, path: [execute, verify, execute, verify, execute, verify] }
