import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startGithub } from "../support/github-server.ts";
import { WORKER } from "../support/landing.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import {
  counted,
  markdown,
  oneIssue,
  project,
  runFirst,
  runUntil,
  script,
  verdict,
  waitFor,
} from "../support/project.ts";
import { expectReproduced, failsOnce, passingCaseFrom, replayed, stepsRunIn, storeOf } from "../support/replay.ts";

const fix = { fix: { prompt: "Fix {{ issue.title }}, try {{ attempt.number }}" } };
const check = (run, more = {}) => ({ check: { run, ...more } });
/** A shell command that, the first time, waits for `release("go")`. */
const waitsOnce = (name) => `${counted(name)}; if [ $n -eq 1 ]; then ${waitFor("go")}; fi; echo "time $((n))"`;

/** A project whose tracker is a scripted GitHub with one issue, GH-1. */
async function onGithub(settings, files = {}) {
  const github = await startGithub();
  github.add({ labels: ["agent"] });
  const tracker = { ...github.tracker, required_labels: ["agent"], ...settings.tracker };
  const workflow = markdown({ ...settings, tracker }, settings.steps ? "" : undefined);
  return { github, where: project({ "WORKFLOW.md": workflow, ...files }, { env: github.env }) };
}

async function steer(where, ...args) {
  const { code, stderr } = await where.rostrum(...args);
  expect(code, stderr).toBe(0);
}

describe("with no edit, `replay` finds no difference and `test --from` passes", () => {
  test("after a failure, and a retry of the parked issue", async () => {
    const where = await oneIssue(`${counted("turn")}; [ $n -gt 2 ]`, { steps: [fix], budget: { max_attempts: 2 } });
    expect((await runFirst(where)).status).toBe("failed");
    await expectReproduced(where, ["fix"], "failed");
    expect((await runFirst(where)).status).toBe("parked");
    await steer(where, "retry", "R-1");
    await runFirst(where);
    await expectReproduced(where, ["fix", "fix", "fix"]);
  });

  test("after a rejection and an approval of a step, and a rejection of the finished work", async () => {
    const where = await oneIssue("echo Done.", { steps: [fix, check("true", { approve: true })] });
    for (const answer of [["reject", "--notes", "Not yet."], ["approve"], ["reject", "--notes", "Rename it."]]) {
      await runFirst(where);
      await steer(where, ...answer, "R-1");
    }
    await runFirst(where);
    await expectReproduced(where, ["fix", "fix", "check", "fix"], "awaiting_approval");
  });

  test("after a rejection that no step could answer, and a retry", async () => {
    const where = await oneIssue("echo Done.", { steps: [check("true", { approve: true }), fix] });
    for (const answers of [[["reject", "--notes", "Not yet."], ["retry"]], [["approve"]]]) {
      await runFirst(where);
      for (const answer of answers) await steer(where, ...answer, "R-1");
    }
    await runFirst(where);
    await expectReproduced(where, ["check", "fix"]);
  });

  test.each([
    ["in the middle of a prompt step", waitsOnce("wait"), "true", [], ["fix", "check"]],
    ["after the last prompt step", "echo Done.", waitsOnce("wait"), [], ["fix", "check", "fix", "check"]],
    ["with --now", waitsOnce("wait"), "true", ["--now"], ["fix", "check"]],
  ])("after `say` %s", async (_, worker, command, flags, path) => {
    const last = { never: { run: "true", when: "false" } };
    const where = await oneIssue(worker, { steps: [fix, check(command), last] });
    const batch = await runUntil(where, "wait");
    await steer(where, "say", "R-1", "Mind the docs.", ...flags);
    if (flags.length === 0) where.release("go");
    await batch.ended;
    await expectReproduced(where, path);
  });

  test("after `say` during a step that comes before the prompt step", async () => {
    const where = await oneIssue("echo Done.", { steps: [check(waitsOnce("wait")), fix] });
    const batch = await runUntil(where, "wait");
    await steer(where, "say", "R-1", "Mind the docs.");
    where.release("go");
    await batch.ended;
    await expectReproduced(where, ["check", "fix"]);
  });

  test("after a comment", async () => {
    const tracker = { kind: "local", comments: true };
    const where = await oneIssue("echo Done.", { tracker, steps: [fix, check("true", { when: "feedback" })] });
    await steer(where, "issue", "comment", "R-1", "Mind the docs.");
    await runFirst(where);
    await expectReproduced(where, ["fix", "check"]);
  });

  test("after a comment that wakes an issue which changed nothing", async () => {
    const where = await oneIssue("echo Done.", { tracker: { kind: "local", comments: true }, steps: [fix] });
    await runFirst(where);
    await steer(where, "issue", "comment", "R-1", "Look again.");
    await runFirst(where);
    await expectReproduced(where, ["fix", "fix"]);
  });

  test("after an edit of the issue", async () => {
    const where = await oneIssue("echo Done.", { steps: [fix] });
    await runFirst(where);
    await steer(where, "issue", "edit", "R-1", "--title", "Fix the other");
    await steer(where, "issue", "move", "R-1", "Todo");
    await runFirst(where);
    await expectReproduced(where, ["fix"]);
  });

  test("after a stop", async () => {
    const where = await oneIssue("echo Done.", { steps: [fix, check(waitsOnce("wait"))] });
    const batch = await runUntil(where, "wait");
    await steer(where, "stop", "R-1");
    await batch.ended;
    expect(await replayed(where)).toMatchObject({ differs: false, missing: [expect.stringContaining("not recorded")] });
    const made = await where.rostrum("test", "--from", "R-1");
    expect(made).toMatchObject({ code: 2, stderr: expect.stringContaining("was cut off") });
    await steer(where, "retry", "R-1");
    await runFirst(where);
    await expectReproduced(where, ["fix", "check"]);
  });

  test.each([
    ["a prompt step", waitsOnce("wait"), "true"],
    ["a command", "echo Done.", waitsOnce("wait")],
  ])("after kill -9 in %s", async (_, worker, command) => {
    const where = await oneIssue(worker, { steps: [fix, check(command)] });
    await (await runUntil(where, "wait")).kill("SIGKILL");
    expect(await replayed(where)).toMatchObject({ differs: false });
    expect((await runFirst(where)).status).toBe("succeeded");
    await expectReproduced(where, ["fix", "check"]);
  });

  test.each(["after_create", "before_run"])("after a failure of the gate %s", async (event) => {
    const where = await oneIssue("echo Done.", { steps: [fix], hooks: [{ event, command: failsOnce("gate") }] });
    await runFirst(where);
    await expectReproduced(where, [], "failed");
    await runFirst(where);
    await expectReproduced(where, ["fix"]);
  });

  test("after a gate that failed twice, beside one whose failure is passed over", async () => {
    const hooks = [
      { event: "after_create", command: `${counted("gate")}; [ $n -gt 2 ]` },
      { event: "before_run", command: "false", continue_on_error: true },
      { event: "before_run", command: "true" },
    ];
    const where = await oneIssue("echo Done.", { steps: [fix], hooks });
    for (const status of ["failed", "failed", "succeeded"]) expect((await runFirst(where)).status).toBe(status);
    await expectReproduced(where, ["fix"]);
  });

  test("with an agent that cannot start", async () => {
    const agents = { worker: { kind: "codex", command: "exit 1" } };
    const where = await oneIssue("true", { steps: [fix], agents });
    await runFirst(where);
    await expectReproduced(where, ["fix"], "failed");
  });

  test("with a `message_submit` hook that blocks one prompt and replaces the others", async () => {
    const command = `${counted("hook")}; [ $n -ne 2 ] && echo '{"text": "Something else"}'`;
    const steps = [fix, { polish: { prompt: "Polish it" } }];
    const where = await oneIssue("cat", { steps, hooks: [{ event: "message_submit", command }] });
    await runFirst(where);
    await expectReproduced(where, ["fix", "polish"], "failed");
    await runFirst(where);
    await expectReproduced(where, ["fix", "polish", "polish"]);
  });

  test("after `create_review` rejected the issue, and accepted it on a retry", async () => {
    const reviewer = script(
      `${counted("review")}; if [ $n -eq 1 ]; then ${verdict("reject", "Vague.")}; else ${verdict("accept")}; fi`,
    );
    const settings = { create_review: "look", steps: [fix], agents: { worker: script("echo Done."), reviewer } };
    const { where } = await onGithub(settings, { "skills/look.md": "Is it clear?" });
    await runFirst(where);
    expect(await expectReproduced(where, ["create_review"], "parked")).toMatchObject({ missing: [] });
    await steer(where, "retry", "GH-1");
    await runFirst(where);
    await expectReproduced(where, ["create_review", "create_review", "fix"]);
  });

  test("after a condition that could not be evaluated", async () => {
    const where = await oneIssue("echo Done.", { steps: [fix, check("true", { when: "steps.fix.output > 1" })] });
    await runFirst(where);
    await expectReproduced(where, ["fix", "check"], "failed");
  });

  test("with a secret that was blanked", async () => {
    const secret = "a-secret-of-some-length";
    const steps = [
      fix,
      check(`echo "$MY_TOKEN"; ${failsOnce("check")}`, { on_reject: "fix" }),
      { review: { skill: "look" } },
    ];
    const agents = { reviewer: script(verdict("accept")) };
    const options = { env: { MY_TOKEN: secret }, files: { "skills/look.md": "Look at {{ steps.check.output }}" } };
    const where = await oneIssue('echo "$MY_TOKEN" | tee -a file', { steps, agents }, { ...options, title: secret });
    await runFirst(where);
    delete where.env.MY_TOKEN;
    await expectReproduced(where, ["fix", "check", "fix", "check", "review"]);
    expect(readFileSync(join(where.dir, "WORKFLOW.test.yaml"), "utf8")).not.toContain(secret);
  });

  test("with each issue's own --var, unless `replay` is given another", async () => {
    const steps = [fix, check("true", { when: "environment == 'production'" })];
    const where = await oneIssue("echo Done.", { steps, vars: { environment: "staging" } });
    await runFirst(where, "--var", "environment=production");
    await expectReproduced(where, ["fix", "check"]);
    await where.issue("Another");
    await runFirst(where);
    const differing = async (...args) => (await where.json("replay", ...args)).issues.map(({ differs }) => differs);
    expect(await differing()).toEqual([false, false]);
    expect(await differing("--var", "environment=staging")).toEqual([true, false]);
  });

  test.each([
    ["a command", "true", [fix, check("sleep 300", { timeout_ms: 300 })], ["fix", "check"]],
    ["a turn", "sleep 300", [{ fix: { prompt: "Go", timeout_ms: 300 } }], ["fix"]],
  ])("after %s that timed out, which a case gives as a failure", async (_, worker, steps, path) => {
    const where = await oneIssue(worker, { steps });
    expect((await runFirst(where)).status).toBe("timed_out");
    await expectReproduced(where, path, "failed");
  });

  test("with bare `react`, which goes on until the issue is closed", async () => {
    const { where, github } = await onGithub({ agents: { worker: script(counted("turn")) } });
    github.intercept = () => {
      if (where.trace("turn").length === 2) github.issues[0].state = "closed";
    };
    expect((await runFirst(where)).status).toBe("succeeded");
    expect(where.trace("turn")).toHaveLength(2);
    await expectReproduced(where, ["execute"]);
  });

  test("with bare `react` that was parked for idle turns, but no case can give those", async () => {
    const { where } = await onGithub({ agents: { worker: script("true") }, budget: { max_idle_turns: 2 } });
    expect((await runFirst(where)).status).toBe("parked");
    expect(await replayed(where)).toMatchObject({ differs: false, missing: [expect.stringContaining("not recorded")] });
    const made = await where.rostrum("test", "--from", "GH-1");
    expect(made).toMatchObject({ code: 1, stderr: expect.stringContaining("this case fails") });
  });

  test("with a first answer that is no verdict, and work that cannot be committed (`replay` only)", async () => {
    const worker = `${counted("turn")}; if [ $n -eq 1 ]; then git init -q inner; touch inner/a; else rm -rf inner; fi`;
    const agents = { reviewer: script(`${counted("review")}; [ $n -eq 1 ] || ${verdict("accept")}`) };
    const files = { "skills/look.md": "Look." };
    const where = await oneIssue(worker, { steps: [fix, { review: { skill: "look" } }], agents }, { files });
    await runFirst(where);
    expect(await replayed(where)).toMatchObject({ differs: false, missing: [] });
  });
});

describe("an agent with sessions, tools and tokens", () => {
  const steps = [fix, { polish: { prompt: "Polish it" } }];
  async function withCodex(modelScript, settings = {}) {
    const model = await startModelServer(modelScript);
    const agents = { worker: fakeAgents(model).tables.codex };
    return { model, where: await oneIssue("", { steps, codex: { read_timeout_ms: 60_000 }, ...settings, agents }) };
  }

  test("the words that resume a session after kill -9 are no difference", async () => {
    const { where, model } = await withCodex(inOrder({ shell: "true" }, { hang: true }));
    const batch = where.start("run");
    await expect.poll(async () => (await where.status("R-1"))?.usage.total_tokens).toBe(120);
    await expect.poll(() => model.requests.length).toBe(2);
    await batch.kill("SIGKILL");
    model.script = () => ({ reply: "Done." });
    await runFirst(where);
    expect(model.requests[2].prompt).toContain("was cut off");
    await expectReproduced(where, ["fix", "polish"]);
  });

  test("a report that it is blocked is reproduced", async () => {
    const blocked = { tool: "report_blocked", input: { reason: "I need a key." } };
    const { where } = await withCodex(inOrder(blocked, { reply: "Blocked." }));
    await runFirst(where);
    expect(await expectReproduced(where, ["fix"], "parked")).toMatchObject({ missing: [] });
  });

  test("a budget that ran out is reproduced, and a smaller one differs", async () => {
    const { where } = await withCodex(() => ({ reply: "Done." }), { budget: { max_tokens: 200 } });
    await runFirst(where);
    await expectReproduced(where, ["fix", "polish"], "parked");
    const text = readFileSync(join(where.dir, "WORKFLOW.md"), "utf8");
    where.write({ "WORKFLOW.md": text.replace("max_tokens: 200", "max_tokens: 100") });
    expect((await replayed(where)).differences).toMatchObject([{ kind: "path", replayed: "fix" }]);
  });
});

describe("landing on a local branch", () => {
  const steps = [fix, { polish: { prompt: "Polish it" } }];

  test("a round for a conflict is reproduced, and differs once `landing.step` is another", async () => {
    const settings = { tracker: { kind: "local" }, steps, landing: true, agents: { worker: script(WORKER) } };
    const where = await oneIssue(WORKER, settings);
    await runFirst(where);
    where.write({ "R-1": "from a person\n" });
    where.commit();
    await where.json("run");
    await expectReproduced(where, ["fix", "polish", "polish"]);

    where.write({ "WORKFLOW.md": markdown({ ...settings, landing: { step: "fix" } }, "") });
    const path = { run: 2, kind: "path", recorded: "polish", replayed: "fix, polish" };
    expect(await replayed(where)).toMatchObject({ differs: true, differences: [path] });
    where.write({ "WORKFLOW.md": markdown({ ...settings, landing: { react_to: ["checks"] } }, "") });
    expect((await replayed(where)).differences[0]).toMatchObject({ ...path, replayed: "no step" });
  });

  test("a check that fails on the merged result, its round and the merge are reproduced", async () => {
    const verify = `${counted("verify")}; echo "time $((n))"; [ $n -ne 2 ]`;
    const where = await oneIssue(WORKER, { steps, verify, landing: { merge: "manual" } });
    await runFirst(where);
    where.write({ other: "from a person\n" });
    where.commit();
    await where.rostrum("accept", "R-1");
    await where.json("run");
    await where.rostrum("accept", "R-1");
    await where.json("run");
    expect((await where.status("R-1")).landing.state).toBe("merged");
    await expectReproduced(where, ["fix", "polish", "verify", "polish", "verify"]);
  });
});

test("`replay` and `test --from` run nothing, change nothing and need no secret", async () => {
  const { where, github } = await onGithub({
    tracker: { transitions: { start: "working" } },
    agents: { worker: script(counted("calls")) },
    steps: [{ fix: { prompt: "Fix what is {{ issue.labels }}" } }, check(counted("calls"))],
    hooks: ["before_run", "turn_end", "after_run"].map((event) => ({ event, command: counted("calls") })),
  });
  expect((await runFirst(where)).status).toBe("succeeded");
  delete where.env.GITHUB_TOKEN;
  const storeFile = await storeOf(where);
  const state = () => ({
    store: readFileSync(storeFile).toString("base64"),
    git: where.git("for-each-ref") + where.git("status", "--porcelain", "--", ":!WORKFLOW.test.yaml"),
    calls: where.trace("calls"),
    requests: github.requests.length,
  });
  const before = state();
  expect(await replayed(where, "GH-1")).toMatchObject({ differs: false, missing: [] });
  expect(stepsRunIn(await passingCaseFrom(where, "GH-1"))).toEqual(["fix", "check"]);
  expect(state()).toEqual(before);
});
