- name: the agent is told why its last try failed
  given:
    verify: [{ exit: 1, output: slug is wrong }, { exit: 0 }]
  expect:
    path: [execute, verify, execute, verify]
    prompts:
      execute: { contains: [Your last try failed, slug is wrong] }

- name: a conflict goes back to the agent
  then:
    - { conflict: CHANGELOG.md }
  expect:
    status: succeeded
    path: [execute, verify, execute, verify]
    prompts:
      execute: { contains: CHANGELOG.md }
