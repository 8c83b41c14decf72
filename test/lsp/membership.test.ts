import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { membershipOf } from "../../src/lsp/membership.ts";
import { WorkflowFiles } from "../../src/workflow/files.ts";
import { EXAMPLES, examplePaths } from "../support/examples.ts";
import { scratch } from "../support/scratch.ts";

function membership(name, files) {
  const dir = scratch(files);
  const found = membershipOf(join(dir, name), new WorkflowFiles());
  return found && [found.kind, ...found.workflows.map((path) => relative(dir, path))];
}

test.each(examplePaths(/WORKFLOW\.(md|yaml|toml)$/))("the example %s is a workflow under any name", (path) => {
  const name = `nightly.${path.split(".").at(-1)}`;
  expect(membership(name, { [name]: readFileSync(join(EXAMPLES, path)) })).toEqual(["workflow", name]);
});

test.each([
  ["WORKFLOW.md", "Just a prompt"],
  ["broken.md", "---\ntracker: { kind: [\n"],
  ["saved-on-windows.toml", '\ufeff[meta]\r\nengine = "react"\r\n'],
])("%s is a workflow", (name, text) => {
  expect(membership(name, { [name]: text })).toEqual(["workflow", name]);
});

test.each([
  ["README.md", "# Title\n\n---\ntracker: { kind: local }\n---\n"],
  ["workflow.md", "# How we work\n\n{{ anything }}"],
  ["post.md", "---\ntitle: Hello\nagents: many\ndate: today\n---\n"],
  ["ci.yml", "name: CI\non: push\njobs:\n  test:\n    steps:\n      - run: make\n"],
  ["cloudbuild.yaml", "steps:\n  - name: docker\n    args: [build]\n"],
  ["application.yml", "server:\n  port: 8080\n"],
  ["Cargo.toml", '[package]\nname = "x"\n[workspace]\n'],
  ["agents.toml", "[worker]\n"],
  ["skills/review.md", "{{ anything }}"],
  ["api.test.yaml", "- name: x\n"],
])("%s, alone in its folder, belongs to no workflow", (name, text) => {
  expect(membership(name, { [name]: text })).toBeUndefined();
});

test("the workflows of a folder share its skills and agents, and each has its own tests", () => {
  const files = { "WORKFLOW.md": "", "deploy.yaml": "steps:\n  - go: { run: make }\n", "README.md": "" };
  for (const name of ["skills/review.md", "skills/review/SKILL.md"]) {
    expect(membership(name, files)).toEqual(["skill", "WORKFLOW.md", "deploy.yaml"]);
  }
  expect(membership("agents.toml", files)).toEqual(["agents", "WORKFLOW.md", "deploy.yaml"]);
  expect(membership("deploy.test.yaml", files)).toEqual(["tests", "deploy.yaml"]);
  expect(membership("skills/review/notes.md", files)).toBeUndefined();
});
