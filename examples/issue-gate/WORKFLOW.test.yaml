- name: a clear issue is worked
  issue: { title: Fix the parser, description: It drops the last line. }
  expect:
    status: succeeded
    path: [execute]
    agents: { create_review: reviewer }

- name: an unclear issue never reaches the worker
  given:
    create_review: { decision: reject, notes: What should happen instead? }
  expect: { status: parked, path: [] }
