- name: staging is built and not deployed
  expect: { path: [build], skipped: [deploy] }

- name: production is deployed
  vars: { environment: production }
  expect: { path: [build, deploy] }

- name: one replica is never deployed
  vars: { environment: production, replicas: 1 }
  expect: { skipped: [deploy] }

- name: what is built is not built again
  vars: { environment: production }
  files: { build.txt: built }
  expect: { path: [deploy], skipped: [build] }
