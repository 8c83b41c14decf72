import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer } from "../support/model-server.ts";
import { counted, markdown, oneIssue, project, runFirst, script, verdict } from "../support/project.ts";

describe("a mistake gives one clear message, and no stack trace", () => {
  test.each([
    ["a missing file", {}, ["run"], "there is no file"],
    ["a missing file, for the daemon", {}, ["nope.md"], "nope.md"],
    ["a missing file, for status", {}, ["status"], "rostrum init"],
    ["bad YAML", { "WORKFLOW.md": "---\na: b: c\n---\n" }, ["run"], "WORKFLOW.md:2"],
    [
      "an unknown agent",
      { "WORKFLOW.yaml": "steps: [{ a: { prompt: x, agent: nobody } }]" },
      ["run"],
      "unknown agent `nobody`",
    ],
    ["no git repository", { "WORKFLOW.yaml": "workspace: { mode: worktree }" }, ["run"], "git init"],
    ["an unknown issue", { "WORKFLOW.md": "Go" }, ["run", "R-9"], "there is no issue R-9"],
    ["a missing secret", { "WORKFLOW.yaml": "tracker: { kind: linear, project_slug: x }" }, [], "LINEAR_API_KEY"],
    ["a misspelt command", {}, ["chek"], "did you mean `check`"],
    ["a bad flag", {}, ["serve", "--port", "x"], "whole number"],
    ["a bad variable", { "WORKFLOW.md": "Go" }, ["check", "--var", "x"], "name=value"],
    ["a blank title", { "WORKFLOW.md": "Go" }, ["issue", "create", "--title", " "], "needs a title"],
    ["a missing import", { "WORKFLOW.md": "Go" }, ["issue", "import", "gone.csv"], "cannot read gone.csv"],
    ["a daemon for a standalone file", { "WORKFLOW.yaml": "steps: [{ a: { run: x } }]" }, ["serve"], "rostrum run"],
  ])("%s", async (_name, files, args, said) => {
    const { code, stdout, stderr } = await project(files, { git: false }).rostrum(...args);
    expect(code).toBe(2);
    expect(stdout).toBe("");
    expect(stderr.match(/^error/gm)).toHaveLength(1);
    expect(stderr).toContain(said);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test("a missing agent binary, and the issue can be worked once it is there", async () => {
    const where = await oneIssue("", {
      agents: { worker: { kind: "codex", command: "no-such-codex app-server" } },
      codex: { read_timeout_ms: 60_000 },
    });
    const { code, stdout, stderr } = await where.rostrum("run");
    expect(code).toBe(1);
    expect(stdout + stderr).not.toMatch(/^\s+at /m);
    expect(stdout).toContain("no-such-codex");
    where.write({ "WORKFLOW.md": markdown({ agents: { worker: script("true") } }) });
    expect((await runFirst(where)).status).toBe("succeeded");
  });

  test("a repository with no commit, before any issue is touched", async () => {
    const where = project({ "WORKFLOW.md": "Go" }, { git: false });
    where.git("init", "-q");
    await where.issue("Anything");
    expect(await where.rostrum("run")).toMatchObject({ code: 2, stderr: expect.stringContaining("no commit yet") });
    expect(await where.status("R-1")).toMatchObject({ state: "Todo", attempts: 0 });
  });
});

test("under --json, bad usage is JSON too", async () => {
  expect(await project({}, { git: false }).json("reject", "R-1")).toMatchObject({
    ok: false,
    error: { code: "usage" },
  });
});

test("check passes warnings unless it is strict, and takes --var", async () => {
  const { rostrum } = project({ "flow.md": "---\nextra: 1\n---\n{{ team }}" }, { git: false });
  const codes = [["flow.md"], ["flow.md", "--var", "team=a"], ["-f", "flow.md", "--var", "team=a", "--strict"]];
  expect(await Promise.all(codes.map(async (args) => (await rostrum("check", ...args)).code))).toEqual([2, 0, 2]);
});

test("preview shows the prompt for a sample, an issue, a step or a later attempt", async () => {
  const steps = [
    { a: { run: "true" } },
    { b: { prompt: "{{ issue.title }}|{{ attempt }}|{{ issue.labels }}" } },
    { c: { when: false, prompt: "After {{ steps.b.status }}" } },
  ];
  const where = await oneIssue(counted("agent"), { steps });
  const shown = async (...args) => (await where.rostrum("preview", ...args)).stdout;
  expect(await Promise.all([shown(), shown("--issue", "R-1", "--attempt", "3"), shown("--step", "c")])).toEqual([
    "Fix the redirect after login||bug, ui\n",
    "Fix it|2|\n",
    "After succeeded\n",
  ]);
  expect(where.trace("agent")).toBe("");
});

test("the local tracker keeps issues, their edits and their comments", async () => {
  const where = project({ "WORKFLOW.md": "Go" });
  const created = await where.issue("Café", "--body", "Line 1\nLine 2", "--label", "Bug", "--label", "ui");
  expect(created).toMatchObject({
    identifier: "R-1",
    number: 1,
    state: "Todo",
    body: "Line 1\nLine 2",
    labels: ["bug", "ui"],
  });
  const others = await Promise.all(["b", "c", "d"].map((title) => where.issue(title)));
  expect(others.map(({ identifier }) => identifier).sort()).toEqual(["R-2", "R-3", "R-4"]);
  await where.rostrum("issue", "edit", "r-1", "--title", "Tea", "--label", "new", "--remove-label", "BUG");
  await where.rostrum("issue", "move", "1", "in", "progress");
  await where.rostrum("issue", "comment", "R-1", "Noted");
  expect(await where.json("issue", "show", "R-1")).toMatchObject({
    title: "Tea",
    body: created.body,
    labels: ["ui", "new"],
    state: "In Progress",
    comments: [{ text: "Noted" }],
  });
  expect(await where.json("issue", "list", "--state", "todo")).toHaveLength(3);
  expect((await where.rostrum("issue", "move", "R-1", "Dnoe")).stderr).toContain("did you mean `Done`");
});

test("a text that looks like a flag stays text, and -f works before or after the command", async () => {
  const where = project({ "flow.md": "Go" });
  await where.rostrum("-f", "flow.md", "issue", "create", "--title", "-fix it", "--body", "-V");
  expect(await where.json("issue", "show", "R-1", "-f", "flow.md")).toMatchObject({ title: "-fix it", body: "-V" });
});

test("a model's key that an agent prints is blanked", async () => {
  const where = await oneIssue(
    'echo "bad key $MODEL_API_KEY" >&2; exit 1',
    {},
    { env: { MODEL_API_KEY: "dummy-0123456789abcdef" } },
  );
  expect((await runFirst(where)).error).toContain("bad key [secret]");
});

test("a body past 1 MB is refused", async () => {
  const where = project({ "WORKFLOW.md": "Go" });
  const command = where.start("issue", "create", "--title", "Big", "--body", "-");
  command.child.stdin.end("x".repeat(1024 * 1024 + 1));
  expect(await command.ended).toMatchObject({ code: 2, stderr: expect.stringContaining("limit of 1 MB") });
});

test("an import is all or nothing, names the bad row, and makes no duplicates", async () => {
  const where = project({
    "WORKFLOW.md": "Go",
    "bad.csv": `title\nOne\n${"x".repeat(1001)}\n`,
    "good.csv": "title,labels\nOne,bug\nTwo,\n",
  });
  expect(await where.rostrum("issue", "import", "bad.csv")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("row 3"),
  });
  expect(await where.json("issue", "import", "good.csv")).toMatchObject([
    { identifier: "R-1", labels: ["bug"] },
    { title: "Two" },
  ]);
  expect((await where.rostrum("issue", "import", "good.csv")).stdout).toBe(
    "Imported 0 issues; 2 had been imported before.\n",
  );
});

test("escape sequences in an issue, an agent's output or its work never reach the terminal", async () => {
  const title = "Red \u001b[31m \u009b2J \u202e";
  const where = await oneIssue("printf '\\033]52;c;x\\a' | tee work.txt >&2; cat; exit 1", {}, { title });
  const first = await where.rostrum("run");
  const commands = [
    "issue list",
    "issue show R-1",
    "status",
    "logs R-1",
    "diff R-1",
    "explain R-1",
    "preview --issue R-1",
    "run --dry-run",
    "issue list --json",
  ];
  const outputs = await Promise.all(commands.map((command) => where.rostrum(...command.split(" "))));
  for (const { stdout, stderr } of [first, ...outputs]) {
    expect(stdout).not.toBe("");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n\t]|\u202e/u);
  }
  expect(first.stderr).toContain("\\u001b[31m");
  expect(outputs[4].stdout).toContain("\\u001b]52");
  expect(JSON.parse(outputs.at(-1).stdout)[0].title).toBe(title);
});

test("hooks are listed with their origins, and can be tried away from the checkout", async () => {
  const hooks = { turn_end: 'touch litter; echo "{{ task_id }} {{ usage.total_tokens }}"', before_run: "exit 4" };
  const settings = { create_review: "clear", hooks, agents: { reviewer: script(verdict("reject", "Vague")) } };
  const where = project({ "WORKFLOW.md": markdown(settings), "skills/clear.md": "Clear?" });
  const hooksCommand = (...args) => where.rostrum("hooks", ...args);
  expect((await hooksCommand("list")).stdout).toContain("agent=reviewer (default, from create_review shorthand)");
  expect((await hooksCommand("events")).stdout).toMatch(/^turn_end +observer/m);
  expect(await hooksCommand("run", "turn_end")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("SAMPLE-1 1500"),
  });
  expect(await hooksCommand("run", "before_run")).toMatchObject({ code: 1, stdout: expect.stringContaining("code 4") });
  expect(await hooksCommand("run", "create_review")).toMatchObject({ code: 1, stdout: "reject: Vague\n" });
  expect(where.git("status", "--short")).toBe("");
});

test("`run` names the commands that answer finished work, until it is merged", async () => {
  const where = await oneIssue("echo fixed > fixed.txt", { landing: { merge: "manual" } });
  expect((await where.rostrum("run")).stdout).toContain("`rostrum accept R-1` or `rostrum reject R-1 --notes …`");
  await where.rostrum("accept", "R-1");
  expect((await where.rostrum("run", "R-1")).stdout).not.toContain("rostrum accept");
});

test("`run` gives the cost that `status` does, and says so when a part is unknown", async () => {
  const { claude, codex } = fakeAgents(await startModelServer()).tables;
  const steps = { fix: { prompt: "Fix it" }, polish: { prompt: "Polish it", agent: "unpriced" } };
  const where = await oneIssue("", { agents: { worker: claude, unpriced: codex }, steps });
  const [, cost] = /\((at least \$[\d.]+)\)/.exec((await where.rostrum("run")).stdout) ?? [];
  expect(cost).toMatch(/[1-9]/);
  expect((await where.rostrum("status")).stdout).toContain(cost);
});

test("`run` names a pause once, however many issues it holds back", async () => {
  const where = await oneIssue("true");
  await where.issue("Second");
  await where.rostrum("pause", "--reason", "release freeze");
  for (const issues of [[], ["R-1", "R-2"]]) {
    const { stdout } = await where.rostrum("run", ...issues);
    expect(stdout.match(/release freeze/g)).toHaveLength(1);
    expect(stdout).not.toContain("No issue is ready");
  }
});
