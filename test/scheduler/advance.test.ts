import { expect, test } from "vitest";
import { fingerprint } from "../../src/model/fingerprint.ts";
import { advance } from "../../src/scheduler/advance.ts";
import { initialState } from "../../src/scheduler/state.ts";
import { describeWait, reasonToWait } from "../../src/scheduler/wait-reasons.ts";
import { issue, paused, RULES } from "../support/scheduler.ts";

/** A scheduler that has asked for its first poll. `step` gives its decisions as short texts. */
function scheduler(change = {}) {
  const rules = { ...RULES, ...change, tracker: { ...RULES.tracker, ...change.tracker } };
  let now = 1000;
  let { state } = advance(initialState(new Map(), null), [], rules, now);
  function step(ms, ...inputs) {
    now += ms;
    const result = advance(state, inputs, rules, now);
    state = result.state;
    return result.decisions.map(({ type, issue, id, ids }) => `${type} ${issue?.id ?? id ?? ids ?? ""}`.trim());
  }
  return { step, why: (subject) => describeWait(reasonToWait(subject, state, rules, now)) };
}

const polled = (...issues) => ({ type: "polled", issues });
const refreshed = (ids, ...issues) => ({ type: "refreshed", ids, issues });
const noted = (id, standing, hasWorkspace = false) => ({
  type: "record_changed",
  id,
  record: { standing, hasWorkspace },
});
const complete = (subject) => ({
  kind: "complete",
  reason: null,
  fingerprint: fingerprint(subject),
  workflow_digest: "",
});
const finished = (subject, hasWorkspace) => [
  noted(subject.id, complete(subject), hasWorkspace),
  { type: "task_ended", id: subject.id, seen: subject },
];

test("issues start by priority 1 to 4, then oldest first, then by identifier", () => {
  const issues = [
    issue("none-undated"),
    issue("zero-b", { priority: 0, created_at: "2026-01-02" }),
    issue("nine-a", { priority: 9, created_at: "2026-01-02" }),
    issue("none-old", { created_at: "2026-01-01" }),
    issue("four", { priority: 4 }),
    issue("one", { priority: 1, created_at: "2026-06-01" }),
  ];
  const order = ["one", "four", "none-old", "nine-a", "zero-b", "none-undated"];
  expect(scheduler({ maxConcurrent: 9 }).step(0, polled(...issues))).toEqual(order.map((id) => `run ${id}`));
});

test.each([
  [{ state: "Backlog" }, "is not active"],
  [{ labels: [] }, "lacks the required label agent"],
  [{ author: "stranger" }, "not in `allowed_authors`"],
  [{ author: null }, "not in `allowed_authors`"],
  [{ dispatchable: false, blocked_by: [{ id: "x", identifier: "X-1", state: "Todo" }] }, "blocked by X-1"],
])("an issue with %j waits, and says why", (fields, reason) => {
  const { step, why } = scheduler({ tracker: { requiredLabels: ["agent"], allowedAuthors: ["Owner"] } });
  const ready = { state: " TODO ", labels: [" Agent"], author: "owner" };
  const held = issue("held", { ...ready, ...fields });
  expect(step(0, polled(held, issue("ready", ready)))).toEqual(["run ready"]);
  expect(why(held)).toContain(reason);
});

test("a state's limit holds back only that state, and counts runs that are about to move into it", () => {
  const issues = polled(issue("a"), issue("b"), issue("c", { state: "In Progress" }));
  expect(scheduler({ maxConcurrentByState: [["todo", 1]] }).step(0, issues)).toEqual(["run a", "run c"]);
  const moving = { maxConcurrentByState: [["in progress", 1]], tracker: { transitions: { start: "In Progress" } } };
  expect(scheduler(moving).step(0, issues)).toEqual(["run a"]);
});

test("a freed slot is filled at once from the last poll, and stale candidates are checked first, together", () => {
  const { step, why } = scheduler();
  const [a, b, c, d, e] = [..."abcde"].map((id) => issue(id));
  expect(step(0, polled(a, b, c, d, e))).toEqual(["run a", "run b"]);
  expect(why(c)).toContain("it waits for a free slot: agent.max_concurrent_agents");
  expect(step(100, ...finished(a))).toEqual(["run c"]);
  expect(step(10_000, ...finished(b), ...finished(c))).toEqual(["refresh d,e"]);
  expect(step(10, refreshed(["d", "e"], issue("d", { state: "Done" }), e))).toEqual(["run e"]);
});

test("a poll that left before a run ended does not start the issue again", () => {
  const { step } = scheduler();
  step(0, polled(issue("a")));
  expect(step(30_000)).toEqual(["poll"]);
  step(10, ...finished(issue("a", { state: "Done" })));
  expect(step(10, polled(issue("a")))).toEqual([]);
});

test.each([
  ["terminal", [issue("a", { state: "Done" })], ["remove a"]],
  ["neither active nor terminal", [issue("a", { state: "Review" })], []],
  ["gone", [], []],
])("a running issue that is now %s is stopped after a short grace", (_name, answer, cleanup) => {
  const { step } = scheduler();
  step(0, polled(issue("a")));
  step(30_000);
  expect(step(0, polled())).toEqual(["refresh a"]);
  expect(step(0, refreshed(["a"], ...answer))).toEqual([]);
  expect(step(2999)).toEqual([]);
  expect(step(1)).toEqual(["stop a"]);
  expect(step(0, noted("a", { kind: "ready" }, true), { type: "task_ended", id: "a" })).toEqual(["refresh a"]);
  expect(step(0, refreshed(["a"], ...answer))).toEqual(cleanup);
});

test("the end of a removal says nothing of the issue, so one that was reopened meanwhile runs", () => {
  const { step } = scheduler();
  step(0, polled(issue("a")));
  expect(step(0, ...finished(issue("a", { state: "Done" }), true))).toEqual(["remove a"]);
  expect(step(0, { type: "issue_changed", id: "a" })).toEqual(["refresh a"]);
  expect(step(0, refreshed(["a"], issue("a")))).toEqual([]);
  expect(step(0, { type: "task_ended", id: "a" })).toEqual(["run a"]);
});

test("a tracker that fails stops no run, and a permanent failure is polled ever more slowly", () => {
  const { step } = scheduler();
  step(0, polled(issue("a")));
  step(30_000);
  expect(step(0, { type: "poll_failed", permanent: true })).toEqual(["refresh a"]);
  expect(step(0, { type: "refresh_failed", ids: ["a"] })).toEqual([]);
  expect(step(59_999)).toEqual(["refresh a"]);
  expect(step(1)).toEqual(["poll"]);
});

test("a retry waits until it is due, and is checked first", () => {
  const { step } = scheduler();
  step(0, polled(issue("a")));
  step(0, noted("a", { kind: "retrying", due_at: 11_000, error: "boom" }), {
    type: "task_ended",
    id: "a",
    seen: issue("a"),
  });
  expect(step(9999)).toEqual([]);
  expect(step(1)).toEqual(["refresh a"]);
  expect(step(0, refreshed(["a"], issue("a")))).toEqual(["run a"]);
});

test("a rate limit pauses every issue until its reset; a tracker's pauses its requests too", () => {
  const { step } = scheduler({ pollMs: 1000 });
  expect(step(0, paused("rate_limit", 2000), polled(issue("a")))).toEqual([]);
  expect(step(999, paused("tracker", 4000))).toEqual([]);
  expect(step(2000)).toEqual([]);
  expect(step(1)).toEqual(["run a", "poll"]);
});

test("a complete issue rests until its title, body, state or labels change", () => {
  for (const [fields, wakes] of [
    [{ priority: 1, updated_at: "2027-01-01", state: "todo" }, false],
    [{ title: "New" }, true],
    [{ description: "New" }, true],
    [{ state: "In Progress" }, true],
    [{ labels: ["new"] }, true],
  ]) {
    expect(scheduler().step(0, noted("a", complete(issue("a"))), polled(issue("a", fields)))).toEqual(
      wakes ? ["run a"] : [],
    );
  }
});

test("after the clock steps back, polls, pauses and a run's grace last as long as they would have", () => {
  const HOUR = 3_600_000;
  const { step } = scheduler();
  const [a, b] = [issue("a"), issue("b")];
  expect(step(10 * HOUR, polled(a))).toEqual(["run a"]);
  const pause = paused("rate_limit", 1000 + 10 * HOUR + 10_000);
  step(0, { type: "issue_changed", id: "a" }, { type: "issue_changed", id: "b" }, pause);
  expect(step(0, refreshed(["a", "b"], { ...a, state: "Done" }, b))).toEqual([]);

  expect(step(-HOUR, { type: "clock_stepped_back", ms: HOUR }, paused("rate_limit", pause.pause.until - HOUR))).toEqual(
    [],
  );
  expect(step(3000)).toEqual(["stop a"]);
  expect(step(6999)).toEqual([]);
  expect(step(1)).toEqual(["refresh b"]);
  expect(step(19_999)).toEqual([]);
  expect(step(1)).toEqual(["poll"]);
});

test("issues that wait for a state's limit let others pass, and start in their order when it allows", () => {
  const [a, b, c] = ["a", "b", "c"].map((id) => issue(id, { state: "Todo" }));
  const other = issue("d", { state: "Doing" });
  const rules = { maxConcurrent: 2, maxConcurrentByState: [["todo", 1]], tracker: { activeStates: ["Todo", "Doing"] } };
  const { step } = scheduler(rules);
  expect(step(0, polled(other, c, b, a))).toEqual(["run a", "run d"]);
  expect(step(0, ...finished(other))).toEqual([]);
  expect(step(0, ...finished(a))).toEqual(["run b"]);
  expect(step(0, ...finished(b))).toEqual(["run c"]);
});

test.each([
  ["a slot", {}, {}],
  ["a state's limit", { maxConcurrent: 5, maxConcurrentByState: [["todo", 1]] }, {}],
  ["a label", { tracker: { requiredLabels: ["agent"] } }, { priority: 1, labels: [] }],
])("the end of a run does not look at a backlog that waits for %s", (_, change, fields) => {
  let reads = 0;
  const counted = (subject) => new Proxy(subject, { get: (target, key) => ++reads && target[key] });
  const [first, second] = ["a", "b"].map((id) => issue(id, { priority: 2, labels: ["agent"] }));
  const backlog = Array.from({ length: 5000 }, (_, n) => counted(issue(`z${n}`, fields)));
  const { step } = scheduler({ maxConcurrent: 1, ...change });
  expect(step(0, polled(first, second, ...backlog))).toEqual(["run a"]);
  reads = 0;
  expect(step(0, ...finished(first))).toEqual(["run b"]);
  expect(reads).toBeLessThan(2000);
});
