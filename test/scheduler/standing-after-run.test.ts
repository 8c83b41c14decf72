import { expect, test } from "vitest";
import { applyEvent } from "../../src/model/event-table.ts";
import { newRecord } from "../../src/model/record.ts";
import { standingAfterRun } from "../../src/scheduler/standing-after-run.ts";
import { issue, RULES } from "../support/scheduler.ts";

/** The standing after each of these outcomes in turn, all at time 0. */
function standings(outcomes, rules = RULES) {
  let record = newRecord(issue("a"));
  return outcomes.map((outcome) => {
    record = applyEvent(record, { type: "run_finished", ...standingAfterRun(outcome, record, rules, 0) });
    return record.standing;
  });
}

test("failures back off from 10 s, doubling up to the cap, until max_attempts parks the issue", () => {
  const statuses = ["failed", "stalled", "timed_out", "failed", "failed"];
  const rules = { ...RULES, maxBackoffMs: 50_000, budget: { ...RULES.budget, max_attempts: 5 } };
  expect(
    standings(
      statuses.map((status) => ({ status, error: "boom" })),
      rules,
    ),
  ).toMatchObject([
    ...[10_000, 20_000, 40_000, 50_000].map((due_at) => ({ kind: "retrying", due_at, error: "boom" })),
    { kind: "parked", reason: expect.stringMatching(/max_attempts is 5.*boom/) },
  ]);
});

test.each([
  [
    "a continuation",
    { status: "succeeded", error: null, goesOn: true },
    { kind: "retrying", due_at: 1000, error: null },
  ],
  [
    "a rate limit",
    { status: "failed", error: "429", outage: { resetAt: 77_000 } },
    { kind: "retrying", due_at: 77_000 },
  ],
  ["a shutdown", { status: "canceled", error: "stopping" }, { kind: "ready" }],
])("%s never uses up an attempt", (_name, outcome, standing) => {
  expect(standings(Array(30).fill(outcome)).at(-1)).toMatchObject(standing);
});
