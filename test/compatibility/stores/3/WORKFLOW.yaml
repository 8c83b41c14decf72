tracker: { kind: local }
workspace: { mode: worktree }
landing: { step: work }
verify: test -s work.txt
agent: { max_concurrent_agents: 1 }
agents:
  planner: { kind: codex, command: ./planner.sh, price: { input: 1000, output: 5000 } }
  worker: { kind: command, command: 'basename "$PWD" > work.txt; echo Done.' }
schedules:
  - { name: tidy, cron: "* * * * *", timezone: UTC, title: Tidy up }
steps:
  - plan: { when: "'bug' in issue.labels", agent: planner, prompt: "Plan {{ issue.title }}" }
  - work: { prompt: "Work on {{ issue.title }}" }
  - test: { run: "test {{ issue.title }} != Fails", on_reject: work, max_rounds: 1 }
  - ship: { when: "'ship' in issue.labels", approve: true, run: echo Shipped. }
