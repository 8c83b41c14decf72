import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { testFileJsonSchema } from "../../src/testing/json-schema.ts";
import { agentsJsonSchema, workflowJsonSchema } from "../../src/workflow/json-schema.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { EXAMPLES, examplePaths } from "../support/examples.ts";
import { ROOT } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const SCHEMAS = JSON.parse(
  JSON.stringify({ workflow: workflowJsonSchema(), agents: agentsJsonSchema(), test: testFileJsonSchema() }),
);
const ajv = new Ajv({ strictTypes: false });
const validators = { workflow: ajv.compile(SCHEMAS.workflow), agents: ajv.compile(SCHEMAS.agents) };

function errorsIn(name, data) {
  return validators[name](data) ? [] : validators[name].errors;
}

/** Whether the schema, and whether Rostrum's own reader, finds nothing wrong. */
function opinionsOn(text) {
  const dir = scratch({
    "WORKFLOW.yaml": text,
    "agents.toml": '[reviewer]\nkind = "claude"',
    "skills/clear.md": "Judge it.",
  });
  const { problems } = loadWorkflowFile(join(dir, "WORKFLOW.yaml"));
  return { schema: errorsIn("workflow", parseYaml(text)).length === 0, reader: problems.length === 0 };
}

test("the build writes the schemas", () => {
  execFileSync(process.execPath, [join(ROOT, "scripts/build-schemas.mjs")]);
  for (const [name, schema] of Object.entries(SCHEMAS)) {
    expect(JSON.parse(readFileSync(join(ROOT, `dist/${name}.schema.json`), "utf8"))).toEqual(schema);
  }
});

test.each(examplePaths(/WORKFLOW\.\w+$|agents\.toml$/))("the example %s is valid", (path) => {
  const text = readFileSync(join(EXAMPLES, path), "utf8");
  const data = path.endsWith(".toml")
    ? parseToml(text)
    : parseYaml(path.endsWith(".md") ? text.split(/^---$/m)[1] : text);
  expect(Object.keys(data)).not.toEqual([]);
  expect(errorsIn(path.endsWith("agents.toml") ? "agents" : "workflow", data)).toEqual([]);
});

test.each([
  "budget: { max-minutes: 5, max_attempts: 1_000 }",
  "template-variables: { a-b: [1, { c: null }] }",
  "workspace: { mode: in-place }",
  "create-review: clear",
  "{ hooks: null, server: { port: null }, polling: null }",
  "hooks: { after-create: a, before_run: [b, { command: c, continue-on-error: true }], after_run: null, timeout-ms: 5 }",
  "hooks: { turn_end: { command: a, when: true }, before_remove: '', create_review: clear }",
  "hooks: [{ event: turn-end, command: a }, { operation: create_review, skill: clear, agent: reviewer }]",
  "steps: [{ a: { run: x } }, { b: { skill: clear, on-reject: a } }]",
  "steps: [{ name: a, run: x, skip-if: { file-contains: { path: p, text: 1 } } }]",
  "task: { a: { prompt: x, when: false }, run: { run: true } }",
  "tracker: { kind: linear, project-slug: 12, active_states: 'Todo, Doing', terminal-states: [Done] }",
  "tracker: { kind: gitea, provider: { base-url: 'https://example.test', repo: a/b } }",
  "codex: { turn_sandbox_policy: { type: workspaceWrite, writableRoots: [a] }, stall-timeout-ms: 0 }",
  "agents: { worker: { kind: codex, allowed-tools: [shell], sandbox: read_only, env: { A: 1 } } }",
  "cluster: { task-queue: q, tls: { ca: a.pem } }",
])("the schema takes what the reader takes: %s", (text) => {
  expect(opinionsOn(text)).toEqual({ schema: true, reader: true });
});

test.each([
  "verfy: npm test",
  "engine: plann",
  "budget: { max_token: 5 }",
  "budget: { max_attempts: many }",
  "budget: { max_attempts: 0 }",
  "workspace: { mode: work_tree }",
  "hooks: { after_craete: a }",
  "hooks: { turn_end: [{ command: a, wen: b }] }",
  "hooks: [{ event: turn_ended, command: a }]",
  "hooks: [{ command: a }]",
  "hooks: [{ event: turn_end }]",
  "steps: []",
  "steps: [{ run: x }]",
  "steps: [{ a: { run: x, wen: b } }]",
  "steps: { a: { run: x, prompt: y } }",
  "steps: [{ name: a, run: x, skip_if: { file_exist: p } }]",
  "tracker: { kind: githb }",
  "tracker: { kind: github, provider: { rep: a/b } }",
  "agents: { worker: { kind: codex, modle: m } }",
])("the schema refuses what the reader reports: %s", (text) => {
  expect(opinionsOn(text)).toEqual({ schema: false, reader: false });
});

test.each([
  ["workflow", "[meta.budget]\nmax_token = 5"],
  ["agents", '[worker]\nkind = "claud"'],
  ["agents", '[worker]\nmodel = "m"'],
  ["agents", '[worker]\nkind = "codex"\nnetwrk = true'],
])("the %s schema refuses the TOML %j", (name, text) => {
  expect(errorsIn(name, parseToml(text))).not.toEqual([]);
});
