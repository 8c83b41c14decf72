- name: the gate, the transform and the observer all fire
  expect:
    status: succeeded
    hooks: [after_create, message_submit, turn_end]

- name: a gate that fails keeps the agent from starting
  given:
    after_create: { exit: 1 }
  expect: { status: failed, path: [], hooks: [after_create] }

- name: the observers are told of a turn that fails
  given:
    execute: { error: the agent crashed }
  expect:
    status: failed
    hooks: [after_create, message_submit, turn_end]
