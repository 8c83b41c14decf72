// What it costs to render a prompt and to check a workflow.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { renderTemplate } from "../dist/index.mjs";
import { CLI, inTempFolder, median, timed } from "./support/measure.mjs";

const SECTION = `## {{ issue.identifier }}: {{ issue.title | strip }}

{% if attempt %}This is try {{ attempt.number }}, so look at what the last one left before you begin.{% endif %}
Labels: {% for label in issue.labels %}{{ label.name | upcase }} {% endfor %}

Read the code that the issue touches before you change it. Keep the change small, give each new behaviour a test, and
run the whole suite before you finish. If something is unclear, say what you assumed. Leave the workspace clean, and
write a summary that a colleague could act on without reading the diff.

`;

const SETTINGS = `---
tracker: { kind: linear, provider: { project_slug: bench } }
verify: npm test
budget: { max_tokens: 2000000 }
hooks:
  - { event: after_create, command: 'git clone "$SOURCE" . && git switch -c "{{task_id}}"' }
  - { event: turn_end, when: "status != 'completed'", command: 'notify "{{task_id}}: {{task_title}}"' }
---
`;

const ofSize = (kilobytes) => SECTION.repeat(Math.ceil((kilobytes * 1024) / SECTION.length));

export const workflowOfSize = (kilobytes) => SETTINGS + ofSize(kilobytes);

export default async function workflow() {
  const template = ofSize(10);
  const context = { issue: { identifier: "R-1", title: "Fix it", labels: ["bug", "ui"] }, attempt: { number: 2 } };
  const first = timed(() => renderTemplate(template, context));
  const again = median(Array.from({ length: 1000 }, () => timed(() => renderTemplate(template, context))));

  const { check, ratio } = await inTempFolder((cwd, env) => {
    writeFileSync(join(cwd, "WORKFLOW.md"), workflowOfSize(20));
    const node = (...args) => timed(() => execFileSync(process.execPath, args, { cwd, env }));
    const pairs = Array.from({ length: 21 }, () => [node(CLI, "check"), node("-e", "0")]);
    return { check: median(pairs.map(([ours]) => ours)), ratio: median(pairs.map(([ours, bare]) => ours / bare)) };
  });

  return [
    { what: "a 10 KB prompt, first render in a process", value: first, unit: "ms", target: { atMost: 50 } },
    { what: "the same once parsed", value: again, unit: "ms", target: { atMost: 1 } },
    { what: "`rostrum check` on 20 KB", value: check, unit: "ms" },
    { what: "the same against `node -e 0`", value: ratio, unit: "×", target: { atMost: 4 } },
  ];
}
