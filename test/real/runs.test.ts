import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BARE_HOME } from "../support/bare-path.ts";
import { demo, example } from "../support/examples.ts";
import { inOrder, startModelServer, usageOf } from "../support/model-server.ts";
import { markdown, project } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { writeFiles } from "../support/scratch.ts";

/** A package whose one test fails until sum.js adds. */
const PACKAGE = {
  "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.js": 'require("node:test")("adds", () => require("node:assert").equal(require("./sum.js")(2, 3), 5));\n',
};
const FIXED = "module.exports = (a, b) => a + b;";
const FIX = { shell: `echo '${FIXED}' > sum.js` };
const DONE = { reply: "Done." };
const ACCEPT = { verdict: { decision: "accept", notes: "Sound." } };

/** A worker that fixes sum.js, and a reviewer that accepts. */
function obliging(request) {
  if (request.structured) return inOrder(ACCEPT, DONE)(request);
  return request.prompt.includes("This phase: plan") ? { reply: "Add." } : inOrder(FIX, DONE)(request);
}

async function withAgents(script) {
  const model = await startModelServer(script);
  const { env, tables } = realAgents(model);
  writeFiles(env.HOME, BARE_HOME);
  return { model, tables, env: { ...env, npm_config_update_notifier: "false" } };
}

/** A repository with one issue, and the real agents on a model that follows `script`. */
async function setUp(script, files, ...issue) {
  const { model, env } = await withAgents(script);
  const it = project({ ...PACKAGE, ...files }, { env });
  await it.issue("sum subtracts", ...issue);
  async function run() {
    const { code, stdout, stderr } = await it.rostrum("run", "--json");
    expect(stdout, stderr).not.toBe("");
    return { code, stderr, ...JSON.parse(stdout).runs[0] };
  }
  const eventsOf = async (type) => (await it.events("R-1")).filter((event) => event.type === type);
  return { ...it, model, run, eventsOf };
}

const workflow = (settings) => ({ "WORKFLOW.md": markdown(settings) });
const like = (pattern) => expect.stringMatching(pattern);

test("Codex takes an issue to a commit, and its tokens are counted as the model reported them", async () => {
  const { run, git, model, json } = await setUp(obliging, example("minimal"));
  expect(await run()).toMatchObject({ code: 0, status: "succeeded", branch: "rostrum/R-1", usage: usageOf(2) });
  expect(model.totals).toEqual(usageOf(2));
  expect(model.requests[0].prompt).toContain("Work on R-1: sum subtracts");
  expect(git("log", "--format=%s", "main..rostrum/R-1")).toBe("R-1: sum subtracts");
  expect(git("show", "rostrum/R-1:sum.js")).toBe(FIXED);
  expect(git("status", "--porcelain")).toBe("");
  expect((await json("issue", "show", "R-1")).state).toBe("Review");
});

test("a refused model call fails the run with its cause, and keeps the work and the tokens so far", async () => {
  const { run, git } = await setUp(inOrder(FIX, { status: 401 }), example("minimal"));
  expect(await run()).toMatchObject({ code: 1, status: "failed", error: like(/401/), usage: usageOf(1) });
  expect(git("log", "--format=%s", "main..rostrum/R-1")).toBe("Unfinished: R-1: sum subtracts");
});

test("a question that nobody answered parks the issue with it, and keeps the work", async () => {
  const ask = { tool: "request_user_input_async", input: { questions: [{ title: "Round the sum?" }] } };
  const { run, git } = await setUp(inOrder(FIX, ask, DONE), example("minimal"));
  expect(await run()).toMatchObject({ code: 1, status: "parked", error: "the agent asks: Round the sum?" });
  expect(git("show", "rostrum/R-1:sum.js")).toBe(FIXED);
});

test("a plan is rejected once, fails `verify` once and then succeeds, and its reviewer cannot write", async () => {
  const attempts = [];
  function script(request) {
    const { prompt, results, structured } = request;
    if (structured) {
      if (results.length === 0) return { shell: "touch by-reviewer" };
      attempts.push(results[0]);
      const sound = prompt.includes("Add, and run the tests.");
      return sound ? ACCEPT : { verdict: { decision: "reject", notes: "Say how it is tested." } };
    }
    if (prompt.includes("This phase: plan")) {
      return { reply: prompt.includes("Say how it is tested.") ? "Add, and run the tests." : "Add." };
    }
    const wrong = { shell: "echo 'module.exports = (a, b) => a * b;' > sum.js" };
    return inOrder(prompt.includes("6 == 5") ? FIX : wrong, DONE)(request);
  }
  const settings = { engine: "plan", verify: "node --test", agents: { reviewer: { kind: "codex" } } };
  const { run, git, model, eventsOf } = await setUp(script, workflow(settings));
  const report = await run();
  expect(report).toMatchObject({ status: "succeeded", usage: model.totals });
  expect((await eventsOf("step_finished")).map(({ step, status }) => `${step} ${status}`)).toEqual([
    "plan succeeded",
    "review rejected",
    "plan succeeded",
    "review succeeded",
    "execute succeeded",
    "verify failed",
    "execute succeeded",
    "verify succeeded",
  ]);
  expect(attempts).toEqual(Array(3).fill(like(/Read-only file system/)));
  expect(report.denied).toEqual([like(/touch by-reviewer/)]);
  expect(existsSync(join(report.workspace, "by-reviewer"))).toBe(false);
  expect(git("diff", "--name-only", "main", "rostrum/R-1")).toBe("sum.js");
  expect(git("show", "rostrum/R-1:sum.js")).toBe(FIXED);
});

test("Codex works and Claude Code reviews, and the tokens of both are counted", async () => {
  const { run, model, eventsOf } = await setUp(obliging, example("plan"));
  expect(await run()).toMatchObject({ status: "succeeded", usage: model.totals });
  const byClaude = model.requests.filter(({ body }) => "messages" in body);
  expect(byClaude).toEqual(model.requests.filter(({ structured }) => structured));
  expect(byClaude[0].prompt).toContain("Reject it if it adds a dependency");
  expect(byClaude.at(-1).prompt).toContain(`+${FIXED}`);
  expect(await eventsOf("verdict")).toMatchObject(Array(2).fill({ agent: "reviewer", ...ACCEPT.verdict }));
});

test("Claude Code works, Codex reviews and opencode documents, as the steps example says", async () => {
  function script(request) {
    if (request.structured) return ACCEPT;
    if (request.prompt.includes("README.md")) return inOrder({ shell: "echo Adds. > README.md" }, DONE)(request);
    const file_path = "sum.js";
    const edit = { tool: "Edit", input: { file_path, old_string: "a - b", new_string: "a + b" } };
    return inOrder({ tool: "Read", input: { file_path } }, edit, { shell: "npm test" }, DONE)(request);
  }
  const { run, git } = await setUp(script, example("steps"), "--label", "user-facing");
  expect(await run()).toMatchObject({ status: "succeeded", denied: [] });
  expect(git("diff", "--name-only", "main", "rostrum/R-1")).toBe("README.md\nsum.js");
});

describe.each(["codex", "claude"])("with the real agent of kind %s", (kind) => {
  test("a budget ends an endless turn, and the tokens recorded are the model server's", async () => {
    // The third call crosses the limit, and its command would never end.
    const endless = inOrder({ shell: "echo 1 > one" }, { shell: "echo 2 > two" }, { shell: "sleep 600" });
    const settings = { agents: { worker: { kind } }, budget: { max_tokens: usageOf(2).total_tokens + 1 } };
    const { run, model, git, eventsOf } = await setUp(endless, workflow(settings));
    expect(await run()).toMatchObject({ code: 1, status: "parked", error: like(/max_tokens/), usage: usageOf(3) });
    expect(model.totals).toEqual(usageOf(3));
    expect(await eventsOf("turn_finished")).toMatchObject([{ status: "interrupted", usage: usageOf(3) }]);
    expect(git("diff", "--name-only", "main", "rostrum/R-1")).toBe("one\ntwo");
  });
});

describe.each(["codex", "claude", "acp"])("the host's tools, through the real agent of kind %s", (kind) => {
  test("read and comment on the issue, and `report_blocked` parks it with the reason", async () => {
    const { model, env, tables } = await withAgents(
      inOrder(
        { tool: "read_issue" },
        { tool: "comment_on_issue", input: { text: "Which currency?" } },
        { tool: "report_blocked", input: { reason: "the currency is not decided" } },
        DONE,
      ),
    );
    const { issue, json } = project(workflow({ agents: { worker: tables[kind] } }), { env });
    await issue("Show prices", "--body", "Only in the body");
    expect((await json("run")).runs).toMatchObject([{ status: "parked", error: like(/the currency is not decided/) }]);
    expect(model.requests.at(-1).results[0]).toContain("Only in the body");
    const { comments } = await json("issue", "show", "R-1");
    expect(comments).toContainEqual(expect.objectContaining({ author: "agent", text: "Which currency?" }));
  });
});

test("the budgets example runs on Claude Code, which reports a cost", async () => {
  const report = await (await setUp(obliging, example("budgets"))).run();
  expect(report.status).toBe("succeeded");
  expect(report.cost_usd).toBeGreaterThan(0);
});

test("init, doctor, issue create and run give a branch with no file edited, and the sandbox can run the tests", async () => {
  const work = inOrder({ shell: "npm test" }, FIX, { shell: "npm test" }, DONE);
  const { model, env } = await withAgents((request) =>
    request.prompt.includes("This phase: carry out") ? work(request) : obliging(request),
  );
  const { rostrum, json, git } = project(
    {
      ...PACKAGE,
      "package.json": JSON.stringify({ scripts: { test: "node --test" }, dependencies: { five: "file:five" } }),
      "five/package.json": JSON.stringify({ name: "five", version: "1.0.0" }),
      "five/index.js": "module.exports = 5;\n",
      "sum.test.js": PACKAGE["sum.test.js"].replace("5)", 'require("five"))'),
    },
    { env },
  );
  expect(await json("init")).toMatchObject({
    worker: "codex",
    reviewer: "claude",
    sandbox: { on: true },
    notes: [],
  });
  expect(await json("check", "--strict")).toEqual({ ok: true, problems: [] });
  const doctor = await rostrum("doctor");
  expect(doctor).toMatchObject({ code: 0, stdout: like(/worker +Codex \d.*reviewer +Claude Code \d/s) });
  expect(model.requests).toEqual([]);

  await rostrum("issue", "create", "--title", "sum subtracts");
  expect((await json("run")).runs).toMatchObject([{ status: "succeeded", error: null, denied: [] }]);
  const [before, , after] = model.requests.find(({ results }) => results.length === 3).results;
  expect(before).toContain("-1 == 5");
  expect(after).toMatch(/adds.*pass 1/s);
  expect(git("diff", "--name-only", "main", "rostrum/R-1")).toBe("sum.js");
});

test("the demo runs on Codex", async () => {
  const { env, model } = await withAgents((request) => {
    const [, name] = /Work on R-\d: (\w+)/.exec(request.prompt);
    return inOrder({ shell: `echo '// ${name}' > src/${name}.js && node test/text.test.js` }, DONE)(request);
  });
  const { code, stdout, stderr, repository } = await demo(env, "--codex");
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("The agent is your own Codex");
  expect(stdout.match(/^R-\d +succeeded .* 240$/gm)).toHaveLength(3);
  expect(model.requests.flatMap(({ results }) => results)).toEqual(Array(3).fill(like(/pass 3/)));
  const shown = execFileSync("git", ["show", "main:src/truncate.js"], { cwd: repository, env, encoding: "utf8" });
  expect(shown).toContain("// truncate");
});
