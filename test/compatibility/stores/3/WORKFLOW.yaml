tracker: { kind: local }
workspace: { mode: directory }
agents:
  worker: { kind: command, command: echo Done. }
steps:
  - work: { prompt: "Work on {{ issue.title }}" }
  - test: { run: "test {{ issue.title }} != Fails", on_reject: work, max_rounds: 1 }
  - ship: { when: "'ship' in issue.labels", approve: true, run: echo Shipped. }
