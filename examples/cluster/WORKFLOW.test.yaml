# The steps are the same on any machine, so these cases need no Temporal server.
- name: a failing test goes back to the agent
  issue: { labels: [agent] }
  given:
    verify: [{ exit: 1 }, { exit: 0 }]
  expect: { status: succeeded, path: [execute, verify, execute, verify] }

- name: an issue without the label is left alone
  issue: { labels: [] }
  expect: { status: skipped, path: [] }
