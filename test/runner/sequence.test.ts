// The step logic, with the runner's ports in memory.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { RostrumError } from "../../src/model/error.ts";
import { applyEvent } from "../../src/model/event-table.ts";
import { normalizeIssue } from "../../src/model/issue.ts";
import { newRecord } from "../../src/model/record.ts";
import { NO_USAGE } from "../../src/model/usage.ts";
import { dryRunSteps } from "../../src/runner/dry-run.ts";
import { runScripted, verdictReply } from "../../src/runner/scripted.ts";
import { loadWorkflowFile, requireWorkflow } from "../../src/workflow/load.ts";
import { markdown, script } from "../support/project.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const ISSUE = normalizeIssue({ id: "1", identifier: "R-1", title: "Fix it", state: "Todo", labels: ["bug"] });
const workspace = { mode: "directory", path: "/workspace", branch: null, base: null, host: null, removed: false };
const FIX = { fix: { prompt: "Fix {{ issue.identifier }}" } };
const TEST = { test: { run: "npm test", on_reject: "fix" } };
const REVIEW = { review: { skill: "careful", on_reject: "fix" } };

function startOf(steps, settings = {}) {
  const dir = scratch();
  const agents = { worker: script("true"), reviewer: script("true") };
  writeFiles(dir, {
    "WORKFLOW.md": markdown({ tracker: { kind: "local" }, agents, steps, ...settings }, ""),
    "skills/careful.md": "Review it.",
  });
  const workflow = requireWorkflow(loadWorkflowFile(join(dir, "WORKFLOW.md")));
  return { workflow, issue: ISSUE, record: newRecord(ISSUE), batchId: null };
}

async function run(start, answers = {}) {
  const done = await runScripted(start, { workspace, ...answers });
  const ofType = (type) => done.events.filter((event) => event.type === type);
  return {
    ...done,
    ofType,
    path: ofType("step_finished").map(({ step, status }) => `${step} ${status}`),
    again: (change = {}, more = answers) => run({ ...start, record: done.record, ...change }, more),
  };
}

/** Gives these answers in order, and then none. */
function inTurn(...answers) {
  return () => answers.shift();
}

const rejecting = ({ session }) =>
  session.readOnly ? { reply: verdictReply({ decision: "reject", notes: "No test." }) } : undefined;

describe("steps", () => {
  test("run in order, in one attempt", async () => {
    const { outcome, path, record } = await run(startOf([FIX, TEST, REVIEW]));
    expect(outcome.status).toBe("succeeded");
    expect(path).toEqual(["fix succeeded", "test succeeded", "review succeeded"]);
    expect(record.attempts).toBe(1);
  });

  test("a failed command sends the work back with its output", async () => {
    const command = inTurn({ exit: 1, output: "2 failed" });
    const { path, record, ofType } = await run(startOf([FIX, TEST]), { command });
    expect(path).toEqual(["fix succeeded", "test failed", "fix succeeded", "test succeeded"]);
    expect(record.attempts).toBe(2);
    expect(ofType("turn_started")[1].prompt).toContain("`npm test` exited with code 1:\n2 failed");
  });

  test("a step that has used up its rounds parks the issue, and says which part a process printed", async () => {
    const steps = [FIX, { test: { ...TEST.test, max_rounds: 2 } }];
    const { outcome, path } = await run(startOf(steps), { command: () => ({ exit: 1, output: "private" }) });
    expect(path).toHaveLength(4);
    expect(outcome).toEqual({
      status: "parked",
      error: "the step test used up its 2 rounds: `npm test` exited with code 1:\nprivate",
      output: ":\nprivate",
    });
  });

  test.each([
    ["a failed command fails the run", { run: "false" }, "failed"],
    ["`on_error: continue` passes over a failed command", { run: "false", on_error: "continue" }, "succeeded"],
    ["a rejection with nowhere to go parks", { skill: "careful" }, "parked"],
    ["`on_error: continue` passes over a rejection", { skill: "careful", on_error: "continue" }, "succeeded"],
  ])("%s", async (_name, check, status) => {
    const { outcome } = await run(startOf([FIX, { check }]), { command: () => ({ exit: 1 }), turn: rejecting });
    expect(outcome.status).toBe(status);
  });

  test("a rate limit is not passed over, and the next run starts at the same step", async () => {
    const turn = inTurn({ status: "failed", error: "slow down", rateLimit: { resetAt: 5 } });
    const first = await run(startOf([{ fix: { ...FIX.fix, on_error: "continue" } }, TEST]), { turn });
    expect(first.outcome).toMatchObject({ status: "failed", outage: { resetAt: 5, agent: "worker" } });
    expect((await first.again()).path).toEqual(["fix succeeded", "test succeeded"]);
  });

  test.each([
    ["overloaded", { status: "failed", error: "No", outage: { resetAt: null } }],
    ["login", { status: "failed", outage: { account: true }, error: expect.stringMatching(/check the login/) }],
    [
      "billing",
      { status: "failed", outage: { account: true }, error: expect.stringMatching(/cannot pay: No; add credit/) },
    ],
    ["input_too_large", { status: "failed", permanent: true, error: expect.stringMatching(/too long.*: No; shorten/) }],
  ])("a turn that fails as %s is not passed over", async (fault, expected) => {
    const turn = inTurn({ status: "failed", error: "No", fault });
    const { outcome } = await run(startOf([{ fix: { ...FIX.fix, on_error: "continue" } }, TEST]), { turn });
    expect(outcome).toMatchObject(expected);
  });

  test("a turn that ends on an unanswered question parks the issue with it", async () => {
    const first = await run(startOf([FIX, TEST]), { turn: inTurn({ question: "Which database?" }) });
    expect(first.outcome).toMatchObject({ status: "parked", error: "the agent asks: Which database?" });
    expect(first.path).not.toContain("test succeeded");
  });

  test("`when` and `skip-if` skip a step, and a run of skipped steps is skipped", async () => {
    const steps = [
      { docs: { prompt: "Write", when: "'docs' in issue.labels" } },
      { deploy: { run: "deploy", "skip-if": { "file-exists": "done.flag" } } },
    ];
    const { outcome, record } = await run(startOf(steps), { hasFile: (path) => path === "done.flag" });
    expect(outcome.status).toBe("skipped");
    expect(record.progress.steps.map(({ reason }) => reason)).toEqual([
      "when: 'docs' in issue.labels is false",
      "skip-if: done.flag exists",
    ]);
  });

  test("no step starts once the issue is closed", async () => {
    const { outcome, path } = await run(startOf([FIX, TEST]), { refreshIssue: () => ({ ...ISSUE, state: "Done" }) });
    expect(outcome.status).toBe("canceled");
    expect(path).toEqual(["fix succeeded"]);
  });

  test("a reviewer that gives no verdict is asked three times", async () => {
    const { outcome, ofType } = await run(startOf([FIX, REVIEW]), { turn: () => ({ reply: "Looks fine to me" }) });
    expect(outcome.error).toContain("gave no verdict in 3 tries");
    expect(ofType("turn_started").filter(({ step }) => step === "review")).toHaveLength(3);
  });

  test("spending past the budget parks the issue before the next step", async () => {
    const turn = ({ session }) =>
      session.onEvent({ type: "spent", usage: { ...NO_USAGE, total_tokens: 200 }, cost_usd: null });
    const { outcome, path } = await run(startOf([FIX, TEST], { budget: { max_tokens: 100 } }), { turn });
    expect(outcome).toMatchObject({ status: "parked", error: expect.stringContaining("budget.max_tokens is 100") });
    expect(path).toEqual(["fix succeeded"]);
  });
});

describe("a later run", () => {
  const DEPLOY = { deploy: { run: "deploy", approve: true } };

  test("carries on the same attempt after an approval, and not before", async () => {
    const first = await run(startOf([FIX, DEPLOY]));
    expect(first.outcome).toMatchObject({ status: "awaiting_approval", step: "deploy" });
    expect((await first.again()).outcome.status).toBe("awaiting_approval");
    const second = await first.again({ record: applyEvent(first.record, { type: "approved", step: "deploy" }) });
    expect(second.path).toEqual(["deploy succeeded"]);
    expect(second.record.attempts).toBe(1);
  });

  test("starts over, and asks again, if the issue's words have changed since the approval", async () => {
    const first = await run(startOf([FIX, DEPLOY]));
    const record = applyEvent(first.record, { type: "approved", step: "deploy" });
    const second = await first.again({ record, issue: { ...ISSUE, title: "Something else" } });
    expect(second.path).toEqual(["fix succeeded"]);
    expect(second.ofType("approval_requested")).toMatchObject([{ why: "the issue was edited" }]);
  });

  test.each([
    ["its command", { deploy: { run: "deploy --all", approve: true } }, {}, "the step's command or prompt has changed"],
    ["a variable", DEPLOY, { vars: { to: "production" } }, "the value of to has changed"],
  ])("asks again, and says why, if %s has changed since the approval", async (_name, step, settings, why) => {
    const first = await run(startOf([FIX, DEPLOY], { vars: { to: "staging" } }));
    const record = applyEvent(first.record, { type: "approved", step: "deploy" });
    const { workflow } = startOf([FIX, step], { vars: { to: "staging" }, ...settings });
    const second = await first.again({ record, workflow });
    expect(second.ofType("approval_requested")).toMatchObject([{ why }]);
  });

  test("keeps the approval, and the finished steps, when the step is only renamed", async () => {
    const first = await run(startOf([FIX, DEPLOY]));
    const record = applyEvent(first.record, { type: "approved", step: "deploy" });
    const second = await first.again({ record, workflow: startOf([FIX, { ship: DEPLOY.deploy }]).workflow });
    expect(second.path).toEqual(["ship succeeded"]);
  });

  test("does not give a deleted step's approval to another step with the same command", async () => {
    const prod = { prod: DEPLOY.deploy };
    const first = await run(startOf([DEPLOY, prod]));
    const record = applyEvent(first.record, { type: "approved", step: "deploy" });
    const second = await first.again({ record, workflow: startOf([prod]).workflow });
    expect(second.path).toEqual([]);
    expect(second.ofType("approval_requested")).toEqual([expect.objectContaining({ step: "prod", why: undefined })]);
  });

  test("takes a late message to the prompt step even if that would now be skipped, as a dry run says", async () => {
    const start = startOf([{ fix: { ...FIX.fix, "skip-if": { "file-exists": "made" } } }, TEST]);
    const first = await run(start);
    const record = applyEvent(first.record, { type: "message_queued", text: "Mind the nulls" });
    const prompt = expect.stringContaining("Mind the nulls");
    const hasFile = () => true;
    expect(await dryRunSteps({ ...start, record }, { workspace, hasFile })).toMatchObject([
      { prompt },
      { name: "test" },
    ]);
    expect((await first.again({ record }, { hasFile })).ofType("turn_started")).toMatchObject([{ prompt }]);
  });

  test("gives a rejected step no second go when the first was cut off in its cleanup", async () => {
    const first = await run(startOf([FIX, { review: { skill: "careful" } }]), { turn: rejecting });
    const second = await first.again();
    expect(second.outcome).toMatchObject({ status: "parked", error: first.outcome.error });
    expect(second.path).toEqual([]);
  });
});

test("`after_run` runs once, also when `before_run` has failed", async () => {
  const fired = [];
  const hook = ({ event }) => {
    fired.push(event);
    if (event === "before_run") throw new RostrumError("hook_timeout", "too slow");
  };
  const hooks = { after_create: "true", before_run: "true", after_run: "true" };
  const { outcome, path } = await run(startOf([FIX], { hooks }), { hook });
  expect(outcome.status).toBe("timed_out");
  expect(path).toEqual([]);
  expect(fired).toEqual(["after_create", "before_run", "after_run"]);
});

test("a dry run goes on past an approval and a broken template, in one attempt", async () => {
  const steps = [
    { first: { prompt: "Go", approve: true } },
    { broken: { prompt: "{{ issue.labels[3].size }}" } },
    { last: { run: "echo {{ attempt.number }} {{ steps.broken.output }}" } },
  ];
  const [first, broken, last] = await dryRunSteps(startOf(steps), { workspace });
  expect(first).toMatchObject({ status: "would_run", reason: "waits for approval first", prompt: "Go" });
  expect(broken.status).toBe("failed");
  expect(Object.values(last.env)).toEqual(["1", "[the output of the step broken]"]);
});

test("a dry run shows every step of an issue that is closed", async () => {
  const start = { ...startOf([FIX, TEST]), issue: { ...ISSUE, state: "Done" } };
  expect(await dryRunSteps(start, { workspace })).toMatchObject([
    { name: "fix" },
    { name: "test", command: "npm test" },
  ]);
});
