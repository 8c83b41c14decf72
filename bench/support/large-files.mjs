// Large workflows and test files, each of which grows in another way. `make(n)` has about `n` of what it is named for.
const times = (n, make) => Array.from({ length: n }, (_, index) => make(100_000 + index)).join("");
const TRACKER = "tracker: { kind: local }\n";
const vars = (n) => `vars:\n${times(n, (i) => `  v${i}: 1\n`)}`;
const steps = (n, body) => `steps:\n${times(n, (i) => `  - s${i}: ${body(i)}\n`)}`;
const script = (text) => `${TRACKER}verify: |\n  ${text.replaceAll("\n", "\n  ")}\n`;
const md = (make) => ({ file: "WORKFLOW.md", make });
const yaml = (make) => ({ file: "WORKFLOW.yaml", make });
const toml = (make) => ({ file: "WORKFLOW.toml", make });
const cases = (make) => ({ file: "WORKFLOW.test.yaml", make });

export const LARGE_FILES = {
  variables: md((n) => `---\n${vars(n)}---\nx\n`),
  mistakes: md((n) => "a {{ issue.titel }}\n".repeat(n)),
  "mistakes on one line": md((n) => "{{issue.titel}}".repeat(n)),
  "short mistakes": md((n) => "{{a}}\n".repeat(n)),
  "unknown filters in one output": md((n) => `{{ phase${" | nope".repeat(n)} }}`),
  "misspelt variables": md((n) => `---\n${vars(n)}---\n${times(n, (i) => `{{ w${i} }}\n`)}`),
  "assigns and mistakes": md((n) => times(n, (i) => `{% assign a${i} = b${i} %}\n`)),
  "a list of unlike maps": md((n) => `---\nvars:\n  l:\n${times(n, (i) => `  - k${i}: 1\n`)}---\n{{ l[0].k100000 }}`),
  "a long list": md((n) => `---\nvars:\n  l: [${"1,".repeat(n)}]\n---\nx`),
  "unknown keys": yaml((n) => times(n, (i) => `k${i}: 1\n`)),
  "anchors and aliases": yaml((n) => `vars:\n${times(n, (i) => `  a${i}: &a${i} 1\n  v${i}: *a${i}\n`)}`),
  "unlike mistakes in a block": yaml((n) => `prompt: |\n${times(n, (i) => `  {{ issue.t${i} }}\n`)}`),
  "short steps": yaml((n) => steps(n, () => "{ run: a }")),
  "steps and variables": yaml((n) => vars(n) + steps(n, (i) => `{ prompt: "{{ v${i} }}" }`)),
  "steps with mistakes": yaml((n) => steps(n, (i) => `{ run: "a {{ steps.t${i} }}", on_reject: t${i} }`)),
  "unknown skills": yaml((n) => steps(n, (i) => `{ skill: k${i} }`)),
  hooks: yaml((n) => `${vars(n)}hooks:\n${times(n, (i) => `  - { event: turn_end, command: "a {{ v${i} }}" }\n`)}`),
  agents: yaml(
    (n) =>
      `budget: { max_tokens: 1 }\nagents:\n${times(n, (i) => `  a${i}: { kind: command, command: a }\n`)}${steps(n, (i) => `{ prompt: a, agent: ${i % 2 ? "a" : "b"}${i} }`)}`,
  ),
  "schedules in a time zone": yaml(
    (n) =>
      `${TRACKER}schedules:\n${times(n, (i) => `  - { name: n${i}, cron: ${i % 60} ${i % 23} ${(i % 27) + 1} * *, title: a, timezone: Asia/Tokyo }\n`)}`,
  ),
  "unsafe placeholders": yaml((n) => script('eval "{{ task_title }}"\n'.repeat(n))),
  "placeholders through variables": yaml((n) => script(times(n, (i) => `a${i}="$a${i - 1} {{ task_title }}"\n`))),
  "unknown keys in TOML": toml((n) => `[meta]\n${times(n, (i) => `k${i} = 1\n`)}`),
  "steps in TOML": toml((n) => times(n, (i) => `[[meta.steps]]\nname = "s${i}"\nrun = "a"\n`)),
  "cases with mistakes": cases((n) => times(n, (i) => `- { name: c${i}, expect: { path: [s${i}] }, k${i}: 1 }\n`)),
};

/** How many of its parts bring a file just under `bytes`. */
export function countFor(make, bytes) {
  const each = (make(2000).length - make(1000).length) / 1000;
  return Math.floor((0.99 * bytes) / each);
}
