import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { describeCost } from "../../src/model/cost.ts";
import { startOfPeriod } from "../../src/model/period.ts";
import { openStore } from "../../src/store/store.ts";
import { scratch } from "../support/scratch.ts";

function inZone(zone) {
  vi.stubEnv("TZ", zone);
  onTestFinished(() => void vi.unstubAllEnvs());
}

function opened() {
  const store = openStore(join(scratch(), "store.db"), () => {});
  onTestFinished(() => store.close());
  return {
    add(id, time, ...events) {
      const issue = { id, identifier: id, title: id, state: "Todo", url: null };
      const whole = events.flat().map((event) => (event.type === "run_started" ? { ...event, issue } : event));
      store.journal.appendAll(whole.map((event) => ({ issue, event, at: Date.parse(time) })));
    },
    report: (since, until = "2026-04-01") => store.reports.report(Date.parse(since), Date.parse(until)),
  };
}

const started = { type: "run_started", run_id: "run" };
const merged = { type: "landing_ended", state: "merged", commit: "abc" };
const ended = (kind, more) => ({
  type: "run_finished",
  status: "succeeded",
  error: null,
  charged: false,
  standing: { kind, fingerprint: "" },
  ...more,
});
const failed = (kind, error) => ended(kind, { status: "failed", error, charged: true });
const step = (name, status, more) => [
  { type: "step_started", step: name },
  { type: "step_finished", step: name, status, reason: null, next_step: null, sent_back: false, ...more },
];
/** Tokens come first and the cost later, as from Claude Code. */
const turn = (agent, cost_usd) => [
  { type: "spent", step: "fix", agent, usage: { total_tokens: 10 }, cost_usd: null },
  { type: "spent", step: "fix", agent, usage: { total_tokens: 0 }, cost_usd },
  { type: "turn_finished", step: "fix", agent, status: "completed", usage: { total_tokens: 10 } },
];

test("a period is counted in this machine's days, across a change of daylight saving", () => {
  inZone("Europe/Berlin");
  const start = (since) => new Date(startOfPeriod(since, Date.parse("2026-03-30T10:20Z"))).toISOString().slice(0, 16);
  expect(["today", "24h", "1d", "7d", "2w", "2026-03-29", "999999w"].map(start)).toEqual([
    "2026-03-29T22:00",
    "2026-03-29T10:20",
    "2026-03-29T22:00",
    "2026-03-23T23:00",
    "2026-03-16T23:00",
    "2026-03-28T23:00",
    "1970-01-01T00:00",
  ]);
  for (const bad of ["", "7", "0d", "-1d", "1.5d", "3m", "2026-02-30", "2026-13-01"])
    expect(() => start(bad)).toThrow("such as 24h");
  expect(() => start("2026-03-31")).toThrow("after today");
});

test("spend is split at the period's start and at midnight, even within an hour", () => {
  inZone("Asia/Kolkata");
  const { add, report } = opened();
  add("A", "2026-03-01T10:05Z", turn("worker", 1));
  add("A", "2026-03-01T10:25Z", turn("worker", 2));
  add("A", "2026-03-01T18:25Z", turn("worker", 4));
  add("A", "2026-03-01T18:35Z", turn("worker", 8));
  expect(report("2026-03-01T10:15Z").by_day).toEqual([
    { day: "2026-03-01", cost_usd: 6, cost_is_partial: false, total_tokens: 20 },
    { day: "2026-03-02", cost_usd: 8, cost_is_partial: false, total_tokens: 10 },
  ]);
});

const costsOverTime = ({ over_time }) =>
  Object.fromEntries(over_time.intervals.flatMap(({ start, parts }) => parts.map((part) => [start, part.cost_usd])));

test.each([
  ["Asia/Kolkata", "2026-03-01T23:00+05:30", "2026-03-02T00:00+05:30"],
  ["Asia/Kathmandu", "2026-03-01T23:00+05:45", "2026-03-02T00:00+05:45"],
  ["America/St_Johns", "2026-03-08T01:00-03:30", "2026-03-08T03:00-02:30"],
  ["Europe/Berlin", "2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"],
])("in %s, spend on either side of an hour's start is in its own hour and day", (zone, before, after) => {
  inZone(zone);
  const { add, report } = opened();
  const at = (offsetMs) => new Date(Date.parse(after) + offsetMs).toISOString();
  add("A", at(-1), turn("worker", 1));
  add("A", at(0), turn("worker", 2));
  expect(costsOverTime(report(at(-10_000_000), at(1000)))).toEqual({ [before]: 1, [after]: 2 });
  const days = Object.entries(costsOverTime(report(at(-300_000_000), at(1000))));
  const [first, second] = [before, after].map((time) => time.slice(0, 10));
  expect(Object.fromEntries(days.map(([start, cost]) => [start.slice(0, 10), cost]))).toEqual(
    first === second ? { [first]: 3 } : { [first]: 1, [second]: 2 },
  );
});

test("a day has as many hours as its clocks give it, and a long period its latest 92 days", () => {
  inZone("Europe/Berlin");
  const count = (since, until) => opened().report(since, until).over_time.intervals.length;
  expect(count("2026-03-29T00:00", "2026-03-29T23:59")).toBe(23);
  expect(count("2026-10-25T00:00", "2026-10-25T23:59")).toBe(25);
  expect(count("2026-03-24T00:00", "2026-03-30T12:00")).toBe(7);
  expect(count("1970-01-02", "2026-03-30")).toBe(92);
});

test("the costliest issues are ranked by what they spent within the period", () => {
  const { add, report } = opened();
  add("old", "2026-02-01", turn("worker", 90));
  add("old", "2026-03-02", { type: "workspace_removed", saved: null });
  add("both", "2026-02-01", turn("worker", 50));
  add("both", "2026-03-02", turn("worker", 1));
  add("new", "2026-03-02", turn("worker", 2), turn("other", null));
  add("unpriced", "2026-03-02", turn("other", null));
  expect(report("2026-03-01").costliest_issues).toMatchObject([
    { issue: "new", cost_usd: 2, cost_is_partial: true, total_tokens: 20 },
    { issue: "both", cost_usd: 1, cost_is_partial: false, total_tokens: 10 },
    { issue: "unpriced", cost_usd: null, total_tokens: 10 },
  ]);
});

test("an unknown cost is never zero, and a free agent's is", () => {
  const { add, report } = opened();
  expect(describeCost(report("2026-03-01"))).toBe("$0.00");
  add("A", "2026-03-02", turn("tokens", null));
  add("A", "2026-03-02", { type: "turn_finished", step: "fix", agent: "silent", status: "failed", usage: {} });
  expect(report("2026-03-01")).toMatchObject({ cost_usd: null, total_tokens: 10 });
  add("A", "2026-03-02", turn("free", 0), turn("priced later", null), turn("priced later", 2), turn("cheap", 0.001));
  const result = report("2026-03-01");
  expect(describeCost(result)).toBe("at least $2.00");
  expect(Object.fromEntries(result.by_agent.map((row) => [row.agent, describeCost(row)]))).toEqual({
    tokens: "unknown",
    silent: "unknown",
    free: "$0.00",
    "priced later": "at least $2.00",
    cheap: "$0.001",
  });
});

test("a merged issue counts with all its work, and other issues only if they came to rest in the period", () => {
  const { add, report } = opened();
  const round = (causes) => ({ type: "landing_round", round: { causes, reviews: [] }, next_step: "fix" });
  add("old", "2026-02-01", started, ended("complete"), merged);
  add("old", "2026-03-02", { type: "workspace_removed", saved: null });
  add("clean", "2026-02-28", started, turn("worker", 3), ended("complete"), round([]), started, ended("complete"));
  add("clean", "2026-03-02", merged);
  add(
    "checks",
    "2026-03-03",
    started,
    turn("other", null),
    ended("complete"),
    round(["checks"]),
    ended("complete"),
    merged,
  );
  add("review", "2026-03-04", started, step("review", "rejected", { sent_back: true }), ended("complete"), merged);
  add("closed", "2026-03-04", started, ended("complete"), { ...merged, state: "closed" });
  add("stuck", "2026-03-04", started, failed("parked", "no"));
  expect(report("2026-03-01")).toMatchObject({
    finished: 4,
    merged: 3,
    parked: 1,
    cost_usd: null,
    share_without_rework: 1 / 3,
    per_merged_issue: { cost_usd: 1, cost_is_partial: true },
    merged_issues: [
      { issue: "review", reworked: true },
      { issue: "checks", reworked: true, cost_usd: null },
      { issue: "clean", reworked: false, cost_usd: 3, cost_is_partial: false, elapsed_ms: 2 * 86_400_000 },
    ],
  });
});

test("each failure counts once, for the step in which it happened", () => {
  const { add, report } = opened();
  const working = [started, { type: "step_started", step: "fix" }];
  add("A", "2026-02-01", working, failed("retrying", "too early"));
  add("A", "2026-03-02", working, failed("retrying", "silent for 300 s"));
  add("A", "2026-03-02", working, ended("ready", { status: "canceled" }));
  add("B", "2026-03-02", working, failed("retrying", "it crashed"));
  add("B", "2026-03-02", working, failed("parked", "budget.max_attempts is 2; the last error: silent for 301 s"));
  add("C", "2026-03-02", started, step("test", "failed", { reason: "exit 1:\none" }), failed("retrying", "exit 1"));
  add("C", "2026-03-02", started, step("test", "failed", { reason: "exit 1:\ntwo", sent_back: true }));
  add("C", "2026-03-02", step("test", "succeeded"), failed("retrying", "the push failed"));
  expect(report("2026-03-01").failures).toEqual([
    {
      step: "fix",
      count: 3,
      causes: [
        { cause: "silent for 301 s", count: 2, issue: "B" },
        { cause: "it crashed", count: 1, issue: "B" },
      ],
    },
    { step: "test", count: 2, causes: [{ cause: "exit 1", count: 2, issue: "C" }] },
    { step: null, count: 1, causes: [{ cause: "the push failed", count: 1, issue: "C" }] },
  ]);
});
