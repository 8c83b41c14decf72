import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { workflowPath } from "../../src/workflow/files.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { parseVar } from "../../src/workflow/yaml-settings.ts";
import { markdown, script } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const loaded = (files, vars) => loadWorkflowFile(workflowPath(scratch(files)), vars);
const md = (text, more = {}) => loaded({ "WORKFLOW.md": text, ...more });
const yaml = (text, more = {}) => loaded({ "WORKFLOW.yaml": text, ...more });
const brief = ({ problems }) =>
  problems.map((p) => `${p.severity} ${p.code} ${basename(p.file)}:${p.line}:${p.column}`);
const messages = ({ problems }) => problems.map(({ message }) => message).join("\n");
const REVIEWER = { "agents.toml": '[reviewer]\nkind = "command"\ncommand = "cat"\n', "skills/look.md": "Look." };

/** What a workflow does, without where it was written. */
function meaning({ workflow, problems }) {
  expect(problems).toEqual([]);
  return JSON.stringify(workflow, (key, value) =>
    ["file", "dir", "digest", "span"].includes(key) ? undefined : value,
  );
}

describe("the three spellings", () => {
  const MARKDOWN =
    "---\nverify: npm test\nvars: { dry-run: true }\nbudget:\n  max_attempts: 2\n---\nDo {{ task_id }}, café\n";

  test("mean the same", () => {
    const expected = meaning(md(MARKDOWN));
    const asYaml =
      'verify: npm test\ntemplate-variables: { dry-run: true }\nbudget: { max-attempts: 2 }\nprompt: "Do {{ task_id }}, café"';
    const asToml =
      'prompt = "Do {{ task_id }}, café"\n[meta]\nverify = "npm test"\nvars = { dry-run = true }\n[meta.budget]\nmax_attempts = 2';
    expect(meaning(yaml(asYaml))).toBe(expected);
    expect(meaning(loaded({ "WORKFLOW.toml": asToml }))).toBe(expected);
  });

  test.each([
    ["a byte order mark", (text) => `\uFEFF${text}`],
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["bare CR", (text) => text.replaceAll("\n", "\r")],
    ["spaces after the fences", (text) => text.replaceAll("---", "--- \t")],
    ["blank lines first", (text) => `\n  \n${text}`],
    ["keys in capitals", (text) => text.replace("verify", "Verify").replace("max_attempts", "MAX_ATTEMPTS")],
    ["a quoted number", (text) => text.replace(": 2", ': "2"')],
    ["no final newline", (text) => text.trimEnd()],
  ])("%s changes nothing", (_name, change) => {
    expect(meaning(md(change(MARKDOWN)))).toBe(meaning(md(MARKDOWN)));
  });

  test("the default file is found in order, in any letter case", () => {
    expect(basename(workflowPath(scratch({ "WORKFLOW.toml": "", "WORKFLOW.yml": "" })))).toBe("WORKFLOW.yml");
    expect(basename(workflowPath(scratch({ "workflow.MD": "", "WORKFLOW.yaml": "" })))).toBe("workflow.MD");
  });

  test.each([
    ["a title above it", "# Our workflow\n\n---\nverify: npm test\n---\nDo it"],
    ["a missing first fence", "verify: npm test\n---\nDo it"],
    ["no fences", "verify: npm test\n\nDo it"],
    ["long dashes", "—\nverify: npm test\n—\nDo it"],
    ["four dashes", "----\nverify: npm test\n----\nDo it"],
    ["TOML fences", '+++\nverify = "npm test"\n+++\nDo it'],
    ["a code fence around the file", "```markdown\n---\nverify: npm test\n---\nDo it\n```"],
    ["a missing last fence", "---\nverify: npm test\nDo it"],
    ["two first fences", "---\n---\nverify: npm test\n---\nDo it"],
  ])("front matter with %s is never read as prompt text", (_name, text) => {
    expect(md(text).workflow).toBeNull();
    expect(messages(md(text))).toContain("`---`");
  });

  test("a prompt may show settings in a code block, and have rules", () => {
    expect(md("Write this:\n\n```yaml\n---\nhooks: {}\n---\n```\n\n---\nThanks").problems).toEqual([]);
  });

  test.each([
    ["UTF-16", Buffer.from("\uFEFFDo it", "utf16le")],
    ["UTF-16 without a mark", Buffer.from("Do it", "utf16le")],
    ["Latin-1", Buffer.from("café au lait", "latin1")],
  ])("%s is refused by name", (_name, bytes) => {
    expect(messages(md(bytes))).toContain("save it as UTF-8");
  });
});

describe("problems", () => {
  test("a missing file, bad YAML and front matter that is no map have Symphony's codes", () => {
    expect(brief(loadWorkflowFile(join(scratch(), "WORKFLOW.md")))).toEqual([
      "error missing_workflow_file WORKFLOW.md:1:1",
    ]);
    expect(brief(md("---\na: 1\nb: [\n---\n"))[0]).toMatch(/^error workflow_parse_error WORKFLOW.md:[34]:/);
    expect(brief(md("---\n- a\n---\n"))).toEqual(["error workflow_front_matter_not_a_map WORKFLOW.md:2:1"]);
    expect(brief(md("Hi\n{% if %}"))[0]).toMatch(/^error template_parse_error WORKFLOW.md:2:/);
  });

  test("in a subfolder, the repository's workflow is pointed to", () => {
    const dir = scratch({ ".git/HEAD": "", "WORKFLOW.md": "Go", "src/deep/a.txt": "" });
    expect(messages(loadWorkflowFile(join(dir, "src/deep/WORKFLOW.md")))).toContain(
      `to use ${join(dir, "WORKFLOW.md")}`,
    );
  });

  test("typos in a condition, a hook, a skill and a prompt, and wrong steps, are all found in one pass", () => {
    const result = yaml(
      `tracker: { kind: local }
hooks:
  before_run: echo "{{ task_titel }}"
steps:
  - fix:
      when: issue.stat == 'Todo'
      prompt: |
        Fix it.
        {% for label in issue.labels %}{{ label.nam }}{% endfor %} {{ steps.look.output }}
  - look: { skill: look, on_reject: fixx }
  - last: { run: "echo {{ steps.nope.status }}" }
`,
      { ...REVIEWER, "skills/look.md": "---\nname: look\n---\n\n{{ issue.title | uppercas }}" },
    );
    const found = result.problems.map((p) => [basename(p.file), p.line, p.source_line.substr(p.column - 1, p.length)]);
    expect(found).toEqual([
      ["WORKFLOW.yaml", 3, "task_titel"],
      ["WORKFLOW.yaml", 6, "issue.stat"],
      ["WORKFLOW.yaml", 9, "label.nam"],
      ["WORKFLOW.yaml", 9, expect.stringContaining("steps.look")],
      ["WORKFLOW.yaml", 10, "fixx"],
      ["WORKFLOW.yaml", 11, expect.stringContaining("steps.nope")],
      ["look.md", 5, "uppercas"],
    ]);
    for (const hint of ["`task_title`?", "`issue.state`?", "has not run yet", "`fix`?"])
      expect(messages(result)).toContain(hint);
  });

  test("TOML problems have their lines too", () => {
    const text =
      '[meta]\n# a command\n[[meta.hooks]]\nevent = "after_run"\ncommand = "true"\n[[meta.hooks]]\nevent = "after_run"\ncommand = "echo {{nope}}"\n';
    expect(brief(loaded({ "WORKFLOW.toml": text }))).toEqual(["error template_render_error WORKFLOW.toml:8:19"]);
    expect(brief(loaded({ "WORKFLOW.toml": 'verify = "x"\n' }))).toEqual(["error misplaced_key WORKFLOW.toml:1:1"]);
    expect(brief(md("Go", { "agents.toml": "[worker]\nkind = codex\n" }))).toEqual([
      "error workflow_parse_error agents.toml:2:8",
    ]);
  });

  test("an unknown key is a warning with the nearest known one", () => {
    const result = md("---\npoling: { interval_ms: 5 }\nagent: { max_turn: 3 }\n---\n");
    expect(brief(result)).toEqual(["warning unknown_key WORKFLOW.md:2:1", "warning unknown_key WORKFLOW.md:3:10"]);
    expect(messages(result)).toMatch(/`polling`\?\n.*`max_turns`\?/);
    expect(result.workflow).not.toBeNull();
  });

  test.each([
    ["steps: [{ a: { run: x, wen: false } }]", "`when`?"],
    ["hooks: [{ event: after_run, command: x, wen: false }]", "`when`?"],
    ["agents: { worker: { kind: codex, modle: x } }", "`model`?"],
    ["budget: { max_token: 5 }", "`max_tokens`?"],
    ["verfy: x", "`verify`?"],
    ["verfiy: x", "`verify`?"],
    ["create-reviw: x", "`create_review`?"],
    ["hook: {}", "`hooks`?"],
    ["budgets: {}", "`budget`?"],
    ["step: []", "`steps`?"],
    ["steps: [{ a: { run: x, approve: null } }]", "`approve` has no value"],
    ["budget:\n  max_minutes:", "`max_minutes` has no value"],
    ["tracker:\n  allowed_authors:", "`allowed_authors` has no value"],
    ["steps: { b: { run: x }, 1: { run: y } }", "write them as a list"],
    ["```yaml\nverify: x\n```", "remove the ``` lines"],
    ["budget:\n  max_attempts:\u00a02", "no-break"],
    ["verify:", "`verify` is missing"],
    ["create_review:", "`create_review` is missing"],
    ["worker: { ssh_hosts: [a] }", "`cluster`"],
    ["engine: plann", "`plan`?"],
    ["engine: plan\nsteps: [{ a: { run: x } }]", "itself a list of steps"],
    ["engine: plan", "unknown agent `reviewer`"],
    ["hooks: { timeout_ms: 0 }", "more than 0"],
    ["hooks: { timeout_ms: 99999999999 }", "at most"],
    ["agent: { max_turns: many }", "`agent.max_turns` must be a"],
    ["budget: { max_tokens: 5, max-tokens: 6 }", "set twice"],
    ["vars: { issue: 1 }", "cannot have that name"],
    ["vars: { a: 1 }\ntemplate-variables: { b: 1 }", "another name"],
    ["steps: []", "at least one step"],
    ["steps: [{ a: { run: x, prompt: y } }]", "exactly one"],
    ["steps: [{ a: { when: true } }]", "exactly one"],
    ["steps: [{ a: { run: x } }, { a: { run: y } }]", "already a step"],
    ["steps: [{ a: { run: x, on_reject: b } }, { b: { run: y } }]", "earlier step"],
    ["steps:\n  - a:\n    run: x", "indent"],
    ["steps: [{ a: { prompt: x, agent: wroker } }]", "`worker`?"],
    ["steps: [{ a: { skill: ../secret } }]", "unknown skill"],
    ["steps:\n  - a:\n      run: x\n      when: {{a}}", "in quotes"],
    ["steps:\n  - a:\n      run: x\n      when: {{a}} and {{b}}", "in quotes"],
    ["hooks:\n  after_run: {{workflow_dir}}/x.sh", "in quotes"],
    ["hooks:\n  after_run: {{task_id}}", "in quotes"],
    ["verify: ! grep -r TODO src", "in quotes"],
    ["steps: [{ a: { prompt: '{{ issue.title }}' } }]", "add a `tracker`"],
    ["steps: [{ a: { run: x } }]\nworkspace: { mode: directory }", "add a `tracker`"],
    ["steps: [{ a: { run: x } }]\npull_request: true", "add a `tracker`"],
    ["steps: [{ a: { run: x } }]\ncreate_review: x", "add a `tracker`"],
    ["workspace: { mode: worktree }", "not in a git repository"],
    ["pull_request: true", "has no pull requests"],
    ["forge: { kind: linear }", "github"],
    ["forge: { kind: gitea, provider: { repo: a/b } }", "needs `forge.provider.base_url`"],
    ["agents: { worker: { kind: command, command: ./gone.sh } }", "there is no file"],
    ["hooks: { before_run: 'eval \"{{task_title}}\"' }", "as shell code"],
  ])("%j is an error that says %s", (text, said) => {
    const result = yaml(text);
    expect(result.workflow).toBeNull();
    expect(messages(result)).toContain(said);
  });

  test("an agent defined in both places is an error", () => {
    expect(messages(yaml("agents: { reviewer: { kind: codex } }", REVIEWER))).toContain("also defined in agents.toml");
  });

  test("a budget that an agent cannot report on is a warning", () => {
    const budget = { max_tokens: 5, max_cost_usd: 5 };
    expect(md(markdown({ budget, agents: { worker: script("cat") } })).problems).toHaveLength(2);
    expect(messages(md(markdown({ budget })))).toMatch(/^the agent `worker` \(kind codex\).*`max_cost_usd`[^\n]*$/);
    expect(md(markdown({ budget, agents: { worker: { kind: "claude" } } })).problems).toEqual([]);
  });
});

describe("limits", () => {
  test.each(["WORKFLOW.md", "skills/look.md", "agents.toml"])("%s past 1 MB is refused", (name) => {
    const result = md("---\ncreate_review: look\n---\n", { ...REVIEWER, [name]: "#".repeat(1024 * 1024 + 1) });
    expect(messages(result)).toContain("limit of 1 MB");
  });

  test("an alias bomb, a circular alias and endless nesting are refused", () => {
    const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
    for (const text of [["a0: &a0 x", ...bomb].join("\n"), "vars: &a { b: *a }", `vars: ${"[".repeat(100_000)}`]) {
      expect(brief(yaml(text))).toEqual([expect.stringContaining("error workflow_parse_error")]);
    }
    for (const opening of ["[", "{a: ", "- ", "? "]) {
      expect(yaml(`vars:\n  ${opening.repeat(5000)}`).problems).toMatchObject([
        { line: 2, message: "the nesting is past the limit of 100 levels" },
      ]);
    }
  });
});

describe("a Symphony workflow", () => {
  const linear = "tracker:\n  kind: linear\n  project_slug: 012345678901\n";

  test("gets the spec's defaults", () => {
    const { workflow } = md(`---\n${linear}---\n`);
    expect(workflow).toMatchObject({ pollMs: 30_000, maxConcurrent: 10, maxTurns: 20, maxBackoffMs: 300_000 });
    expect(workflow).toMatchObject({ continuous: true, workspace: { mode: "directory" }, server: { port: null } });
    expect(workflow.tracker.provider.project_slug).toBe("012345678901");
    expect(workflow.steps[0].action.agent.command).toBe("codex app-server");
    expect(workflow.steps[0].action.parts[0].text).toContain("issue.title");
  });

  test.each([
    [
      "null hooks, ports and sections",
      "hooks:\n  after_create:\n  before_run: null\n  timeout_ms:\nserver:\n  port: null\nagent:\npolling:\n",
    ],
    ["hooks as lists", "hooks:\n  after_create:\n    - git init\n    - npm ci\n  after_run: []\n"],
    [
      "issue fields and Go templates in hooks",
      "hooks:\n  before_run: docker ps --format '{{.ID}}' -f name={{ issue.identifier }}\n",
    ],
    ["a sandbox policy as text", "codex:\n  turn_sandbox_policy: workspace-write\n"],
    ["dashes and Liquid in a comment", "# --- {{ not.a.variable }}\n"],
    ["an empty list of SSH hosts", "worker:\n  ssh_hosts: []\n"],
    ["a policy that Codex no longer has", "codex:\n  approval_policy: on-failure\n"],
  ])("may have %s", (_name, settings) => {
    const body = "{% if attempt %}{{ attempt }}{% endif %} {{ issue.labels }}\n\n---\n\n{{ issue.description }}";
    expect(md(`---\n${linear}${settings}---\n${body}`).workflow).not.toBeNull();
  });

  test("has its limits by state folded, and invalid ones ignored", () => {
    const { workflow } = md(
      markdown({ agent: { max_concurrent_agents_by_state: { " In Progress ": 2, todo: 0, x: "y" } } }),
    );
    expect(workflow.maxConcurrentByState).toEqual([["in progress", 2]]);
  });
});

describe("workspace.mode", () => {
  const modeOf = (settings, files = { ".git/HEAD": "" }) => md(markdown(settings), files).workflow.workspace.mode;

  test("is `worktree` only for the local tracker in a repository, with no root or after_create", () => {
    expect(modeOf({})).toBe("worktree");
    expect(modeOf({}, {})).toBe("directory");
    expect(modeOf({}, { ".git/empty": "" })).toBe("directory");
    expect(modeOf({ workspace: { root: "ws" } })).toBe("directory");
    expect(modeOf({ hooks: { after_create: "true" } })).toBe("directory");
    expect(modeOf({ tracker: { kind: "github", provider: { repo: "a/b" } } })).toBe("directory");
  });
});

test.each([
  ["force=false", false],
  ["n=3", 3],
  ["n=null", null],
  ["n='3'", "3"],
  ["n=", ""],
  ["n=a=b: c", "a=b: c"],
  ["n=fix #12", "fix #12"],
  ["n=12 #3", "12 #3"],
  ["n=[1", "[1"],
  ["n=*x", "*x"],
  ["n={{ task_id }}", "{{ task_id }}"],
])("--var %s is %j", (assignment, value) => {
  expect(parseVar(assignment)[1]).toEqual(value);
});
