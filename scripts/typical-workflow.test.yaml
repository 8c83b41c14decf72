# The build plays these cases, and saves the code which that needs.
- name: a failed check sends the work back
  issue: { title: A title, labels: [bug] }
  given: { verify: [{ exit: 1, output: it failed }] }
  expect:
    path: [execute, verify, execute, verify]
    prompts: { execute: { contains: it failed } }
