import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { PROVIDERS } from "../../src/http/providers.ts";
import type { FileKind, Request } from "../../src/lsp/assist.ts";
import { formsAt, keysOf, meaningOf, schemaOf } from "../../src/lsp/setting-schema.ts";
import { completeSetting, defineSetting, hoverSetting } from "../../src/lsp/settings-assist.ts";
import type { KeyPath } from "../../src/model/problem.ts";
import { WorkflowFiles } from "../../src/workflow/files.ts";
import { scratch } from "../support/scratch.ts";

const BESIDE = {
  "agents.toml": '# [reviewer]\n[cheap]\nkind = "codex"\nhalf\n[reviewer]\nkind = "claude"\nmodel = "opus"\n',
  "skills/clear.md": "Judge it.",
  "skills/safe/SKILL.md": "Judge it.",
  "skills/notes.txt": "Not a skill.",
  "bin/lint.sh": "",
  "WORKFLOW.md": "---\nvars: { stage: test }\nsteps:\n  - fix: { prompt: x }\n  - lint: { run: x }\nverify: x\n---\n",
};

/** `‸` marks the cursor. */
function request(name: string, marked: string, kind: FileKind = "workflow"): Request {
  const dir = scratch(BESIDE);
  const file = { path: join(dir, name), text: marked.replace("‸", "") };
  const workflowPath = kind === "workflow" ? file.path : join(dir, "WORKFLOW.md");
  const files = new WorkflowFiles();
  return { file, offset: marked.indexOf("‸"), kind, workflowPath, files, overrides: {}, workflow: null };
}

const labels = (asked: Request): string[] | undefined => completeSetting(asked)?.map(({ label }) => label);

function accepted(asked: Request, wanted: string): string | undefined {
  const item = completeSetting(asked)?.find(({ label }) => label === wanted);
  const { text } = asked.file;
  return item && text.slice(0, item.span.offset) + item.text + text.slice(item.span.offset + item.span.length);
}

/** The file, and the line in it. */
function definition(asked: Request): string | undefined {
  const span = defineSetting(asked);
  const line = span?.file.text.slice(0, span.offset).split("\n").length;
  return span && `${relative(join(asked.workflowPath, ".."), span.file.path)}:${line}`;
}

describe.each(["md", "yaml", "toml"])("in WORKFLOW.%s", (extension) => {
  const name = `WORKFLOW.${extension}`;
  // The settings start on line 2 in each.
  const at = (yaml: string, toml: string): Request =>
    request(name, { md: `---\n${yaml}\n---\nDo it.`, yaml: `\n${yaml}` }[extension] ?? `[meta]\n${toml}`);

  test.each([
    ["sandbox:\n  read: []\n  ‸", "[meta.sandbox]\nread = []\n‸", ["hosts", "write"]],
    ["sandbox:\n  ho‸", "sandbox.ho‸", ["hosts", "read", "write"]],
    ["sandbox: { hosts‸: [], read: [] }", "sandbox = { hosts‸ = [], read = [] }", ["hosts", "write"]],
    ["polling:\n  interval-‸", "polling = { interval-‸", ["interval-ms"]],
    ["polling:\n  interval-ms: 1\n  ‸", "[meta.polling]\ninterval-ms = 1\n‸", []],
    ["engine: ‸", "engine = ‸", ["react", "plan"]],
    ["sandbox: ‸", "sandbox = ‸", ["true", "false"]],
    ['workspace: { mode: "‸', 'workspace.mode = "‸', ["directory", "worktree", "in_place"]],
    ["landing:\n  react_to: [‸", "landing.react_to = [‸", ["checks", "reviews", "conflicts"]],
    [
      "forge:\n  kind: gitea\n  provider:\n    ‸",
      'forge.kind = "gitea"\n[meta.forge.provider]\n‸',
      ["base_url", "token", "token_command", "repo"],
    ],
    ["create_review: ‸", "create_review = ‸", ["clear", "safe"]],
    ["hooks: { create-review: ‸", "hooks.create-review = ‸", ["clear", "safe"]],
    [
      "agents: { own: {} }\nsteps:\n  - a:\n      agent: ‸",
      "agents.own = {}\n[meta.steps.a]\nagent = ‸",
      ["cheap", "reviewer", "own", "worker"],
    ],
    ["steps:\n  a: { agent: [{ use: ‸", "steps.a.agent = [{ use = ‸", ["cheap", "reviewer", "worker"]],
    [
      "steps:\n  - a: { run: x }\n  - name: b\n    on_reject: ‸\n  - c: { run: x }",
      'steps = [{ a = {} }, { name = "b", on_reject = "‸" }, { c = {} }]',
      ["a"],
    ],
    ["verify: npm ‸", 'verify = "npm ‸', undefined],
  ])("%j is completed", (yaml, toml, expected) => {
    expect(labels(at(yaml, toml))).toEqual(expected);
  });

  test("events are offered as keys and as values", () => {
    expect(labels(at("hooks:\n  ‸", "[meta.hooks]\n‸"))).toContain("after_create");
    expect(labels(at("hooks:\n  - event: ‸", "[[meta.hooks]]\nevent = ‸"))).toContain("after_create");
  });

  test("a step that is named like a step's key has a step's keys", () => {
    const asked = at("steps:\n  - run:\n      run: x\n      ‸", '[[meta.steps]]\n[meta.steps.run]\nrun = "x"\n‸');
    expect(labels(asked)).toContain("on_reject");
    expect(labels(asked)).not.toContain("run");
  });

  test.each([
    [
      "budget: { max-att‸empts: 3 }",
      "budget.max-att‸empts = 3",
      "`max-attempts`: whole number\n\nFailures and rejections before an issue is parked.\n\nDefault: `10`",
    ],
    ["engine: pl‸an", 'engine = "pl‸an"', "`engine`: react | plan\n\nThe built-in list of steps."],
    [
      "tracker: { kind: github, provider: { re‸po: a/b } }",
      'tracker = { kind = "github", provider.re‸po = "a/b" }',
      "`repo`: text\n\nThe repository, as `owner/name`.\n\nDefault: `$GITHUB_REPO`",
    ],
    [
      "hooks: [{ agent: rev‸iewer }]",
      'hooks = [{ agent = "rev‸iewer" }]',
      "`reviewer`: `claude, opus`\n\nA table of `agents.toml`.",
    ],
    ["verify: npm te‸st", 'verify = "npm te‸st"', undefined],
    ["unkn‸own: 1", "unkn‸own = 1", undefined],
  ])("%j is explained", (yaml, toml, expected) => {
    expect(hoverSetting(at(yaml, toml))?.text).toBe(expected);
  });

  test.each([
    ["steps: { a: { agent: rev‸iewer } }", 'steps.a.agent = "rev‸iewer"', "agents.toml:5"],
    ["steps: { a: { agent: ow‸n } }\nagents: { own: {} }", 'steps.a.agent = "ow‸n"\n[meta.agents.own]', `${name}:3`],
    ["steps: { a: { agent: wor‸ker } }", 'steps.a.agent = "wor‸ker"', undefined],
    ["steps: { a: { skill: sa‸fe } }", 'steps.a.skill = "sa‸fe"', "skills/safe/SKILL.md:1"],
    [
      "landing: { step: ‸b }\nsteps:\n- name: a\n- name: b",
      'landing.step = "‸b"\n[[meta.steps]]\nname = "a"\n[[meta.steps]]\nname = "b"',
      `${name}:5`,
    ],
    [
      "verify: sh {{ workflow_dir }}/bin/li‸nt.sh -v",
      'verify = "sh $ROSTRUM_WORKFLOW_DIR/bin/li‸nt.sh -v"',
      "bin/lint.sh:1",
    ],
    ["verify: ./bin/go‸ne.sh", 'verify = "./bin/go‸ne.sh"', undefined],
  ])("%j leads to its definition", (yaml, toml, expected) => {
    expect(definition(at(yaml, toml))).toBe(expected);
  });
});

test("each spelling has its own top-level keys", () => {
  expect(labels(request("WORKFLOW.toml", "‸"))).toEqual(["meta", "prompt"]);
  expect(labels(request("WORKFLOW.yaml", "‸"))).toEqual(expect.arrayContaining(["tracker", "prompt"]));
  expect(labels(request("WORKFLOW.md", "---\n‸"))).toEqual(labels(request("WORKFLOW.toml", "[meta]\n‸")));
  expect(labels(request("WORKFLOW.md", "---\n---\n‸"))).toBeUndefined();
});

test.each([
  ["yaml", "eng‸", "engine", "engine: "],
  ["yaml", "eng‸x: plan", "engine", "engine: plan"],
  ["yaml", "steps: [{ '1': {} }, { b: { on_reject: ‸ } }]", "1", `steps: [{ '1': {} }, { b: { on_reject: "1" } }]`],
  ["yaml", "engine:‸", "engine", undefined],
  ["toml", "[meta]\neng‸", "engine", "[meta]\nengine = "],
  ["toml", "[[meta.steps]]\n[[meta.st‸]]", "steps", "[[meta.steps]]\n[[meta.steps]]"],
  ["toml", "meta.engine = p‸", "plan", 'meta.engine = "plan"'],
  ["toml", 'meta.engine = "p‸"', "plan", 'meta.engine = "plan"'],
  ["toml", "meta.sandbox = t‸", "true", "meta.sandbox = true"],
])("in %s, %j takes %s as it must be written", (extension, text, label, expected) => {
  expect(accepted(request(`WORKFLOW.${extension}`, text), label)).toBe(expected);
});

test("agents.toml and a skill's front matter have their own keys", () => {
  expect(labels(request("agents.toml", "[a]\nkind = ‸", "agents"))).toEqual(["codex", "claude", "acp", "command"]);
  expect(labels(request("agents.toml", "[a.price]\ninput = 1\n‸", "agents"))).toEqual(["cached_input", "output"]);
  expect(definition(request("agents.toml", '[a]\ncommand = "./bin/‸lint.sh -v"', "agents"))).toBe("bin/lint.sh:1");
  expect(labels(request("skills/clear.md", "---\nname: a\n‸\n---\nJudge it.", "skill"))).toEqual(["description"]);
});

test.each([
  ["- name: a\n  given:\n    fix: {}\n    ‸", ["lint", "verify"]],
  ["- given:\n    ‸", ["fix", "lint", "verify"]],
  ["- given: { lint: [{ decision: ‸", ["accept", "reject"]],
  ["- vars: { ‸", ["stage"]],
  ["- expect:\n    path: [fix, ‸", ["fix", "lint", "verify"]],
  ["- expect:\n    skipped:\n      - ‸", ["fix", "lint", "verify"]],
  ["- expect: { agents: { fix: ‸", ["cheap", "reviewer", "worker"]],
  ["- expect: { prompts: { fix: { ‸", ["contains", "excludes"]],
  ["- then:\n    - ‸", ["check_failed", "review", "conflict", "reject", "approve", "retry"]],
])("in a test file, %j is completed", (text, expected) => {
  expect(labels(request("WORKFLOW.test.yaml", text, "tests"))).toEqual(expected);
});

test.each([
  ["- given: { li‸nt: { exit: 1 } }", "WORKFLOW.md:5"],
  ["- expect: { path: [ver‸ify] }", "WORKFLOW.md:6"],
  ["- vars: { st‸age: live }", "WORKFLOW.md:2"],
  ["- expect: { agents: { fix: ch‸eap } }", "agents.toml:2"],
])("in a test file, %j leads to its definition", (text, expected) => {
  expect(definition(request("WORKFLOW.test.yaml", text, "tests"))).toBe(expected);
});

test.each<FileKind>(["workflow", "agents", "skill", "tests"])("every key of a %s file has a description", (kind) => {
  const root = schemaOf(kind, "yaml");
  const undescribed = (data: unknown, path: KeyPath): string[] => {
    const forms = formsAt(root, data, path);
    const keys = [...new Set(keysOf(forms))].filter((key) => !key.includes("-"));
    const missing = keys.filter(
      (key) => meaningOf(formsAt(root, data, [...path, key]).map(({ description }) => ({ description }))) === "",
    );
    const below = forms.length === 0 ? [] : [...keys, "any", 0].flatMap((key) => undescribed(data, [...path, key]));
    return [...missing.map((key) => [...path, key].join(".")), ...below];
  };
  expect(undescribed({}, [])).toEqual([]);
  for (const name of Object.keys(PROVIDERS)) expect(undescribed({ tracker: { kind: name } }, ["tracker"])).toEqual([]);
});
