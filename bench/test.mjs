// What 100 cases cost, against only checking their workflow.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, inTempFolder, median, timed } from "./support/measure.mjs";

const CASES = 100;

const WORKFLOW = `tracker: { kind: local }
vars: { environment: staging }
landing: { merge: manual, step: fix }
hooks:
  - { event: turn_end, when: "status != 'completed'", command: 'notify "{{ task_id }}"' }
steps:
  - fix:
      prompt: |
        Fix {{ issue.identifier }}: {{ issue.title }}

        {{ issue.description }}
        {% if issue.labels contains "bug" %}Start with a test that fails.{% endif %}
  - test: { run: npm test, on_reject: fix }
  - document: { when: "'docs' in issue.labels", prompt: "Document this: {{ steps.fix.output }}" }
  - deploy: { when: "environment == 'production'", run: "./deploy {{ environment }}" }
`;

/** In turn: all goes well, a test fails, a review sends the work back, and both conditions hold. */
const KINDS = [
  (n) => `expect: { status: succeeded, path: [fix, test], prompts: { fix: { contains: Fault ${n} } } }`,
  (n) => `given: { test: [{ exit: 1, output: ${n} failed }, { exit: 0 }] }
  expect: { path: [fix, test, fix, test], prompts: { fix: { contains: ${n} failed } } }`,
  (n) => `then: [{ review: Rename ${n} }]
  expect: { path: [fix, test, fix, test], prompts: { fix: { contains: Rename ${n} } } }`,
  () => `vars: { environment: production }
  expect: { path: [fix, test, document, deploy], skipped: [] }`,
];

const caseOf = (n) => `- name: case ${n}
  issue: { title: Fault ${n}, labels: [${n % 4 === 3 ? "docs" : "bug"}] }
  ${KINDS[n % 4](n)}
`;

export default function test() {
  return inTempFolder((cwd, env) => {
    execFileSync("git", ["init", "--quiet"], { cwd });
    writeFileSync(join(cwd, "WORKFLOW.yaml"), WORKFLOW);
    writeFileSync(join(cwd, "WORKFLOW.test.yaml"), Array.from({ length: CASES }, (_, n) => caseOf(n)).join(""));
    const rostrum = (command) => execFileSync(process.execPath, [CLI, command], { cwd, env, encoding: "utf8" });
    if (!rostrum("test").includes(`${CASES} passed`)) throw new Error("not every case was played");
    const pairs = Array.from({ length: 21 }, () => [timed(() => rostrum("test")), timed(() => rostrum("check"))]);
    const ratio = median(pairs.map(([tested, checked]) => tested / checked));
    return [
      { what: `\`rostrum test\` on ${CASES} cases`, value: median(pairs.map(([tested]) => tested)), unit: "ms" },
      { what: "the same against `rostrum check`", value: ratio, unit: "×", target: { atMost: 3 } },
    ];
  });
}
