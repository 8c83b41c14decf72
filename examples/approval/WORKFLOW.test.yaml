- name: nothing is published unapproved
  expect: { status: awaiting_approval, path: [draft] }

- name: an approval lets it be published
  then: [approve]
  expect: { status: succeeded, path: [draft, publish] }

- name: a rejection parks it
  then:
    - { reject: The version is wrong. }
  expect: { status: parked, path: [draft] }
