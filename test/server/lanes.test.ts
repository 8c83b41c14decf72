import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { briefOf } from "../../src/model/record.ts";
import { initialState, summaryOf } from "../../src/scheduler/state.ts";
import { LiveStats } from "../../src/server/daemon-snapshot.ts";
import { IssueIndex } from "../../src/server/issue-index.ts";
import { lanesOf, reviewNeedsPerson } from "../../src/server/lanes.ts";
import { openStore } from "../../src/store/store.ts";
import { issue, RULES } from "../support/scheduler.ts";
import { scratch } from "../support/scratch.ts";

const rest = (kind) => ({ kind, reason: null, fingerprint: null, workflow_digest: "first" });
const STANDINGS = [
  { kind: "ready" },
  { kind: "running", run_id: "1", stop_requested: false },
  { kind: "retrying", due_at: 0, error: "failed" },
  { kind: "awaiting_approval", step: "ship" },
  ...["complete", "parked", "skipped", "stopped", "broken"].map(rest),
];
const waits = (kind, in_line, ...states) => ({
  type: "landing_waits",
  waiting: { kind, message: kind, in_line },
  checks: states.map((state) => ({ name: state, state, url: null })),
  time: 0,
});
const LANDINGS = {
  none: [],
  person: [waits("person", false, "passed")],
  conflict: [waits("conflict", false)],
  failed: [waits("checks", false, "failed", "pending")],
  checking: [waits("checks", false, "passed", "pending")],
  turn: [waits("turn", true)],
  merged: [{ type: "landing_ended", state: "merged", commit: null }],
  closed: [{ type: "landing_ended", state: "closed", commit: null }],
};
const CASES = fc.record({
  state: fc.constantFrom("Draft", "Backlog", "Todo", "In Progress", "Review", "Done", "DONE"),
  standing: fc.constantFrom(...STANDINGS),
  landing: fc.constantFrom(...Object.keys(LANDINGS)),
  workspace: fc.constantFrom("none", "present", "removed"),
  attempted: fc.boolean(),
  known: fc.constantFrom("stored", "seen", "both"),
});

/** Stores the cases, and gives each with the lanes that have it. A local issue is always stored. */
function placed(kind, cases, { transitions = {}, hasPolled = true } = {}) {
  const store = openStore(join(scratch(), "store.db"), () => {});
  onTestFinished(() => store.close());
  const index = new IssueIndex(store);
  store.journal.subscribe((event) => index.onEvent(event));
  const seen = new Map();
  store.transaction(() =>
    cases.forEach(({ state, standing, landing, workspace, attempted, known }, at) => {
      const made = issue(`R-${at + 1}`, { number: at + 1, state });
      if (known !== "stored") seen.set(made.id, { issue: made, tick: 0, at: 0 });
      if (kind === "local") store.localIssues.save(made);
      else if (known === "seen") return;
      const claimed = { mode: "directory", branch: null, removed: workspace === "removed" };
      for (const event of [
        { type: "issue_saved", issue: briefOf(made) },
        ...(attempted ? [{ type: "attempt_started", attempt: 1, wording: "" }] : []),
        ...(workspace === "none" ? [] : [{ type: "workspace_claimed", workspace: claimed }]),
        ...LANDINGS[landing],
        { type: "standing_set", standing },
      ])
        store.journal.append(made, event);
    }),
  );
  const records = new Map(store.journal.records().map((record) => [record.issue.id, summaryOf(record)]));
  const tracker = { ...RULES.tracker, kind, transitions: { ...RULES.tracker.transitions, ...transitions } };
  const scheduler = { ...initialState(records, null), seen, hasPolled };
  const lanes = lanesOf({ index, scheduler, workflow: { ...RULES, tracker }, stats: new LiveStats([], 0), now: 0 });
  const entries = Object.entries(lanes).flatMap(([lane, issues]) => issues.map((indexed) => ({ lane, indexed })));
  return cases.map((each, at) => {
    const own = entries.filter(({ indexed }) => indexed.issue.id === `R-${at + 1}`);
    return {
      ...each,
      lanes: own.map(({ lane }) => lane),
      needed: own.some(({ indexed }) => reviewNeedsPerson(indexed)),
    };
  });
}

test.each(["local", "linear"])(
  "each issue of a %s tracker is in exactly one lane, and in one that suits it",
  (kind) => {
    const all = placed(kind, fc.sample(CASES, { seed: 20, numRuns: 800 }));
    expect(all.filter(({ lanes }) => lanes.length !== 1)).toEqual([]);
    const stored = all.filter(({ known }) => kind === "local" || known !== "seen");
    const lanesWhere = (matches) => [...new Set(stored.filter(matches).flatMap(({ lanes }) => lanes))];
    const isOpen = ({ state, known }) =>
      !["Done", "DONE", "Draft"].includes(state) && (kind === "local" || known === "both");
    const open = (kinds, matches = () => true) =>
      lanesWhere((each) => isOpen(each) && kinds.includes(each.standing.kind) && matches(each));
    const hasEnded = ({ landing }) => landing === "merged" || landing === "closed";
    const isActive = ({ state }) => state === "Todo" || state === "In Progress";

    expect(lanesWhere(({ standing }) => standing.kind === "running")).toEqual(["running"]);
    expect(lanesWhere(({ standing, state }) => standing.kind !== "running" && /done/i.test(state))).toEqual(["done"]);
    expect(open(["awaiting_approval", "parked", "broken"])).toEqual(["needs_person"]);
    expect(open(["complete"], (each) => !hasEnded(each))).toEqual(["review"]);
    expect(open(["complete"], hasEnded)).toEqual(["done"]);
    expect(open(["skipped", "stopped"])).toEqual(["done"]);
    expect(open(["ready", "retrying"], isActive)).toEqual(["waiting"]);
    expect(open(["ready", "retrying"], (each) => !isActive(each))).toEqual(["inactive"]);

    const inReview = all.filter(({ lanes }) => lanes[0] === "review");
    const landings = (needed) => new Set(inReview.filter((each) => each.needed === needed).map((each) => each.landing));
    expect(landings(true)).toEqual(new Set(["none", "person", "conflict", "failed"]));
    expect(landings(false)).toEqual(new Set(["checking", "turn"]));
  },
);

test("work stays in review while it lands, even if `success` moves its issue to a terminal state", () => {
  const finished = {
    state: "Done",
    standing: rest("complete"),
    workspace: "removed",
    attempted: true,
    known: "stored",
  };
  const cases = ["person", "merged", "none"].map((landing) => ({ ...finished, landing }));
  expect(placed("linear", cases, { transitions: { success: "Done" } }).flatMap(({ lanes }) => lanes)).toEqual([
    "review",
    "done",
    "done",
  ]);
});

test("unfinished work is taken for abandoned only once the tracker has answered without it", () => {
  const cases = [
    { state: "Todo", standing: STANDINGS[2], landing: "none", workspace: "none", attempted: true, known: "stored" },
  ];
  expect([false, true].flatMap((hasPolled) => placed("linear", cases, { hasPolled })[0].lanes)).toEqual([
    "waiting",
    "done",
  ]);
});
