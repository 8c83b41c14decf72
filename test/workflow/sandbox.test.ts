import { homedir } from "node:os";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { scratch } from "../support/scratch.ts";

/** The workflow is in the folder `flow` of a checkout. */
function load(settings, files = {}) {
  const text = typeof settings === "string" ? settings : stringify(settings);
  const beside = Object.entries({ ...files, "WORKFLOW.yaml": text }).map(([name, body]) => [`flow/${name}`, body]);
  return loadWorkflowFile(join(scratch({ ".git/HEAD": "", ...Object.fromEntries(beside) }), "flow/WORKFLOW.yaml"));
}

function expectRefusal(settings, words) {
  const { workflow, problems } = load(settings);
  expect(problems).toMatchObject([{ severity: "error", message: expect.stringContaining(words) }]);
  expect(workflow).toBeNull();
}

test.each(["sandbox: true", "sandbox: {}", "Sandbox: { Hosts: [] }"])("`%s` takes the defaults", (text) => {
  expect(load(text)).toMatchObject({ problems: [], workflow: { sandbox: { hosts: [], read: [], write: [] } } });
});

test.each(["sandbox: false", "prompt: Work"])("`%s` means no sandbox", (text) => {
  expect(load(text)).toMatchObject({ problems: [], workflow: { sandbox: null } });
});

test.each([
  ["sandbox:", "must be true or false"],
  ["sandbox: no", "must be true or false"],
  ["sandbox: on", "must be true or false"],
  ['sandbox: "false"', "without quotes"],
  ["sandbox: 0", "must be true or false"],
  ["sandbox: [example.com]", "a map such as"],
  ["sandbx: true", "did you mean `sandbox`"],
  ["sandobx: true", "did you mean `sandbox`"],
  ["sand-box: true", "did you mean `sandbox`"],
  ["sandboxed: true", "did you mean `sandbox`"],
  ["sandboxing: true", "unknown key `sandboxing`"],
  ["agent: { sandbox: true }", "belongs at the top level"],
  ["workspace: { sandbox: true }", "belongs at the top level"],
  ["codex: { sandbox: true }", "belongs at the top level"],
  ["sandbox: { host: [example.com] }", "did you mean `hosts`"],
  ["sandbox: { hosts: }", "has no value"],
  ["sandbox: { hosts: example.com }", "must be a list"],
  ["hooks: [{ event: before_run, command: make, sandbox: true }]", "the workflow has no sandbox"],
  ["steps: [{ test: { run: make, sandbox: true } }]", "the workflow has no sandbox"],
  ["sandbox: true\nsteps: [{ work: { prompt: Work, sandbox: false } }]", "is for `run` steps"],
])("`%s` is an error", expectRefusal);

test.each([
  ["https://me:hunter2@packages.example.com/npm/", "write `packages.example.com`"],
  ["packages.example.com:8443/simple", "write `packages.example.com:8443`"],
  ["http://localhost:3000", "write `localhost:3000`"],
  [".example.org", "write `*.example.org`"],
  ["*example.org", "write `*.example.org`"],
  ["*", "cannot allow every host"],
  ["192.0.2.0/24", "this is not a host"],
  ["a.example, b.example", "this is not a host"],
  ["example.com:99999", "this is not a host"],
  ["localhost", "`localhost:5432`"],
  ["[::1]", "`[::1]:5432`"],
])("the host %s is an error", (host, words) => expectRefusal({ sandbox: { hosts: [host] } }, words));

test.each([
  ["/", "the whole machine"],
  ["~", "home folder"],
  [`${homedir()}/`, "home folder"],
  ["..", "your checkout"],
  [".", "the workflow's folder"],
  ["../.git/hooks", "git data"],
  ["$HOME/.cache", "plain path"],
])("writing %s is an error", (path, words) => expectRefusal({ sandbox: { write: [path] } }, words));

test("narrow paths and hosts pass, and reading the whole home is warned of", () => {
  const hosts = ["packages.example.com", "*.example.org", "127.0.0.1:5432", "[::1]:80"];
  const { problems } = load({ sandbox: { hosts, read: ["~/tools", "~"], write: ["~/.cache/go-build", "out"] } });
  expect(problems).toMatchObject([{ severity: "warning", code: "wide_sandbox_path" }]);
});

test("the sandbox is told of the files that confined work names, and of no others", () => {
  const steps = [
    { work: { prompt: "Follow {{ workflow_dir }}/guide.md. All of it is in {{ workflow_dir }}/." } },
    { test: { run: '"{{workflow_dir}}/my tools/a.sh" x; sh "$ROSTRUM_WORKFLOW_DIR"/b.sh&&${ROSTRUM_WORKFLOW_DIR}/c' } },
    { vague: { run: 'ls {{workflow_dir}} {{workflow_dir}}/.. "$ROSTRUM_WORKFLOW_DIR/.$name"' } },
    { review: { skill: "careful" } },
    { deploy: { run: "{{workflow_dir}}/deploy.sh", sandbox: false } },
  ];
  const hooks = [
    { event: "before_run", command: "source {{workflow_dir}}/.env" },
    { event: "before_run", command: "{{workflow_dir}}/install.sh", sandbox: true },
  ];
  const { workflow, problems } = load(
    { sandbox: true, steps, hooks },
    {
      "agents.toml": `[worker]\nkind = "command"\ncommand = "./agent.sh -v"
[reviewer]\nkind = "command"\ncommand = 'node "$ROSTRUM_WORKFLOW_DIR/judge.mjs"'`,
      "agent.sh": "#!/bin/sh\n",
      "my tools/a.sh": "",
      "skills/careful.md": "Judge by `{{ workflow_dir }}/rules.md`",
    },
  );
  expect(problems).toEqual([]);
  expect(workflow.sandbox.named.map((path) => relative(workflow.dir, path)).sort()).toEqual([
    ...["WORKFLOW.yaml", "agent.sh", "agents.toml", "b.sh", "c", "guide.md", "install.sh", "judge.mjs"],
    ...["my tools/a.sh", "rules.md", "skills/careful.md"],
  ]);
});
