import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { entryTexts, timelineView } from "../../src/server/timeline-view.ts";
import { openStore } from "../../src/store/store.ts";
import { catchUp, joinPages } from "../../web/timeline-pages.ts";
import { scratch } from "../support/scratch.ts";

const ISSUE = { id: "R-1", identifier: "R-1", title: "Fix it", state: "Todo", url: null };
const NAMES = { step: "fix", agent: "worker" };

/** A store in which each event comes a second after the last. */
function history() {
  const store = openStore(join(scratch(), "store.db"), () => {});
  onTestFinished(() => store.close());
  let at = 0;
  const add = (...events) => {
    const first = at;
    at += events.length * 1000;
    store.journal.appendAll(events.map((event, index) => ({ issue: ISSUE, event, at: first + index * 1000 })));
  };
  return { store, add, page: (before, startedAt) => timelineView(store, "R-1", { before, startedAt }) };
}

const attempt = (number) => ({ type: "attempt_started", attempt: number, reason: null });
const stepStart = { type: "step_started", step: "fix" };
const stepEnd = { type: "step_finished", step: "fix", status: "failed", reason: "no", output: null, duration_ms: 9 };
const turnStart = { type: "turn_started", ...NAMES, prompt: "Go" };
const turnEnd = { type: "turn_finished", ...NAMES, status: "completed", usage: { total_tokens: 5 }, duration_ms: 7 };
const hookStart = (event) => ({ type: "hook_started", event, name: event });
const hookEnd = (event, output = "") => ({
  ...hookStart(event),
  type: "hook_finished",
  failure: null,
  output,
  duration_ms: 3,
});
const runEnd = (more) => ({
  type: "run_finished",
  status: "canceled",
  error: null,
  standing: { kind: "ready" },
  ...more,
});
const spent = (total_tokens) => ({ type: "spent", ...NAMES, usage: { total_tokens }, cost_usd: null });

/** An attempt whose one step has this many turns, and an observer that lasts through them all. */
function attemptOf(number, turns) {
  const inner = Array.from({ length: turns }, () => [turnStart, turnEnd]).flat();
  return [attempt(number), stepStart, hookStart("parked"), ...inner, stepEnd, hookEnd("parked")];
}

const told = ({ attempts }) =>
  attempts.map(({ number, entries }) => [
    number,
    ...entries.map((step) => [step.status, ...step.entries.map(({ kind, status }) => `${kind} ${status}`)]),
  ]);
const expected = (number, turns) => [number, ["failed", "hook succeeded", ...Array(turns).fill("turn completed")]];

test.each([0, 1, 2, 3, 4, 5])("pages have each entry once and whole, with their edges moved by %i", (shift) => {
  const { add, page } = history();
  const turns = [3, 700, 1, 40, 297];
  add(...turns.flatMap((count, index) => attemptOf(index + 1, count)), attempt(6));
  add(...Array(shift).fill({ type: "stop_requested" }));

  const pages = [page()];
  while (pages.at(-1).earlier !== null) pages.push(page(pages.at(-1).earlier));
  expect(pages.length).toBeGreaterThan(3);
  const inner = pages.flatMap(({ attempts }) =>
    attempts.flatMap(({ entries }) => entries.flatMap((step) => step.entries)),
  );
  expect(inner).toHaveLength(turns.reduce((sum, count) => sum + count + 1, 0));
  expect(told(pages.reduce(joinPages)).slice(0, -1)).toEqual(turns.map((count, index) => expected(index + 1, count)));
});

test("a reader who was away for several pages misses nothing, and sees what was running end", async () => {
  const { add, page } = history();
  const events = [...attemptOf(1, 400), ...attemptOf(2, 500)];
  add(...events.slice(0, 10));
  const held = page();
  add(...events.slice(10));
  expect(told(await catchUp(held, async (before) => page(before)))).toEqual([expected(1, 400), expected(2, 500)]);
});

test.each([{ duration_ms: 5000, crashed: true }, { duration_ms: 0 }])(
  "what a crash cut off has the time and tokens that are known of it: %j",
  (end) => {
    const { add, page } = history();
    add(
      attempt(1),
      spent(1),
      stepStart,
      turnStart,
      spent(100),
      spent(20),
      { type: "stop_requested" },
      runEnd(end),
      spent(7),
    );
    const [step] = page().attempts[0].entries;
    expect(step).toMatchObject({ status: "interrupted", duration_ms: 3000, at_least: true });
    expect(step.entries[0]).toMatchObject({ status: "interrupted", duration_ms: 2000, at_least: true, tokens: 120 });
  },
);

test("an observer outlasts its run but not its daemon, and a gate outlasts neither", () => {
  const { add, page } = history();
  add(attempt(1), hookStart("turn_end"), hookStart("before_run"), runEnd({ duration_ms: 3000 }));
  const statuses = (startedAt) => page(undefined, startedAt).attempts[0].entries.map(({ status }) => status);
  expect(statuses(0)).toEqual(["running", "interrupted", "canceled"]);
  expect(statuses(9000)).toEqual(["interrupted", "interrupted", "canceled"]);
});

test("a long output keeps both ends, and names the event that has all of it", () => {
  const { store, add, page } = history();
  const output = `first\n${"noise\n".repeat(5000)}last`;
  add(hookStart("before_run"), hookEnd("before_run", output));
  const [hook] = page().attempts[0].entries;
  expect(hook.output).toMatch(/^first.{7991}last$/s);
  expect(entryTexts(store, "R-1", hook.cut.output).output).toBe(output);
  expect(entryTexts(store, "R-2", hook.cut.output)).toBeUndefined();
});
