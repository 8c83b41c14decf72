- name: a failing test and a rejection each go back to the fix
  given:
    test: [{ exit: 1, output: 2 tests failed }, { exit: 0 }]
    review: [{ decision: reject, notes: Please rename it. }, { decision: accept }]
  expect:
    status: succeeded
    path: [fix, test, fix, test, review, fix, test, review]
    skipped: [document]
    prompts:
      fix: { contains: Please rename it. }

- name: work that the reviewer keeps rejecting is parked
  given:
    review: { decision: reject, notes: It is wrong. }
  expect: { status: parked }

- name: the writer documents a change that users see
  issue: { labels: [user-facing] }
  given:
    fix: { reply: Added the flag --quiet. }
  expect:
    path: [fix, test, review, document]
    agents: { fix: worker, review: reviewer, document: writer }
    prompts:
      document: { contains: Added the flag --quiet. }
