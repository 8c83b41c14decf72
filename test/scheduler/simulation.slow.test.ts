import fc from "fast-check";
import { expect, test } from "vitest";
import { applyEvent } from "../../src/model/event-table.ts";
import { fingerprint } from "../../src/model/fingerprint.ts";
import { isAtRest, newRecord } from "../../src/model/record.ts";
import { advance } from "../../src/scheduler/advance.ts";
import { standingAfterRun } from "../../src/scheduler/standing-after-run.ts";
import { initialState, summaryOf } from "../../src/scheduler/state.ts";
import { reasonToWait } from "../../src/scheduler/wait-reasons.ts";
import { issue, paused, RULES } from "../support/scheduler.ts";

const STATES = ["Todo", "In Progress", "Review", "Done"];
const ENDINGS = [
  { status: "succeeded", error: null },
  { status: "succeeded", error: null, goesOn: true },
  { status: "failed", error: "boom" },
  { status: "failed", error: "429", outage: { resetAt: null } },
  { status: "parked", error: "budget" },
];
const isActive = (subject) => RULES.tracker.activeStates.includes(subject?.state);

function must(holds, invariant) {
  if (!holds) throw new Error(invariant);
}

const contentsOf = ({ tasks, needsRefresh, seen, queues }) =>
  [tasks, needsRefresh, seen, ...queues.values()]
    .map((map) => [...map].map(([id, value]) => `${id} ${value.tick ?? value}`))
    .join();

/** A tracker, a store and a clock around the real scheduler. Requests and runs end in any order, when told to. */
class World {
  now = 1;
  rules = { ...RULES, pollMs: 600_000 };
  tracker = new Map();
  records = new Map();
  /** For each issue, the versions of it that its finished runs have made obsolete. */
  spent = new Map();
  started = 0;

  constructor() {
    this.boot();
  }

  boot() {
    this.pending = [];
    this.running = new Map();
    this.state = initialState(new Map([...this.records].map(([id, record]) => [id, summaryOf(record)])), null);
    this.tell();
  }

  crash() {
    for (const id of this.running.keys()) this.close(id, { status: "canceled", error: "crash" });
    this.boot();
  }

  tell(...inputs) {
    const before = contentsOf(this.state);
    const { state, decisions, wakeAt } = advance(this.state, inputs, this.rules, this.now);
    must(before === contentsOf(this.state), "the old state is left as it was");
    must(wakeAt > this.now, "the loop never spins");
    // An issue that is being read again holds a slot, which the state does not show.
    for (const [id, { issue: seen }] of state.needsRefresh.size === 0 ? state.seen : []) {
      const waits = !seen || state.notBefore.has(id) || reasonToWait(seen, state, this.rules, this.now);
      must(waits, "no issue is left out that could start");
    }
    Object.assign(this, { state, wakeAt });
    for (const decision of decisions) this[decision.type](decision);
  }

  store(id, event) {
    this.records.set(id, applyEvent(this.records.get(id) ?? newRecord(issue(id)), event));
    return { type: "record_changed", id, record: summaryOf(this.records.get(id)) };
  }

  close(id, outcome) {
    return this.store(id, {
      type: "run_finished",
      ...standingAfterRun(outcome, this.records.get(id), this.rules, this.now),
    });
  }

  edit(id, fields) {
    this.tracker.set(id, issue(id, { ...this.tracker.get(id), ...fields }));
  }

  poll() {
    const issues = [...this.tracker.values()].filter(isActive);
    this.pending.push((fails) =>
      this.tell(fails ? { type: "poll_failed", permanent: fails > 2 } : { type: "polled", issues }),
    );
  }

  refresh({ ids }) {
    const issues = ids.flatMap((id) => this.tracker.get(id) ?? []);
    this.pending.push((fails) =>
      this.tell(fails ? { type: "refresh_failed", ids } : { type: "refreshed", ids, issues }),
    );
  }

  run({ issue: subject }) {
    const { id } = subject;
    const { standing } = this.records.get(id) ?? newRecord(subject);
    const limit = new Map(this.rules.maxConcurrentByState).get(subject.state.toLowerCase()) ?? 99;
    const inState = [...this.running].filter(
      ([other, run]) => (this.state.seen.get(other)?.issue ?? run).state === subject.state,
    );
    must(!this.running.has(id), "one attempt for each issue");
    must(this.running.size < this.rules.maxConcurrent, "the overall limit holds");
    must(inState.length < limit, "a state's limit holds");
    must(isActive(subject) && !this.spent.get(id)?.has(subject), "no run starts on an obsolete version of the issue");
    must(!isAtRest(standing) || standing.fingerprint !== fingerprint(subject), "an issue at rest stays so");
    must(standing.kind !== "retrying" || standing.due_at <= this.now, "a backoff is waited out");

    this.started++;
    const run = { state: subject.state, stopped: false };
    this.running.set(id, run);
    if (isAtRest(standing)) this.store(id, { type: "rework_started" });
    this.store(id, { type: "run_started", run_id: "", issue: subject });
    this.store(id, { type: "workspace_claimed", workspace: { mode: "directory", host: null, removed: false } });
    this.pending.push((ending, movesIssue) => {
      const outcome = run.stopped ? { status: "canceled", error: "stopped" } : ENDINGS[ending];
      if (movesIssue && this.tracker.has(id)) {
        this.spent.set(id, new Set(this.spent.get(id)).add(this.tracker.get(id)));
        this.edit(id, { state: "Done" });
      }
      this.running.delete(id);
      const pause = outcome.outage ? [paused("rate_limit", this.now + 60_000)] : [];
      this.tell(...pause, this.close(id, outcome), { type: "task_ended", id });
    });
  }

  stop({ id }) {
    this.running.get(id).stopped = true;
  }

  backgroundTask(id, finish) {
    must(!this.running.has(id), "no background task touches a running issue");
    this.pending.push((fails) => {
      const seen = this.tracker.get(id);
      if (fails || !seen) this.tell({ type: "task_ended", id, failed: true });
      else finish(seen);
    });
  }

  sync_tracker({ issue: { id } }) {
    this.backgroundTask(id, (seen) => {
      const noted = this.store(id, { type: "announced", fingerprint: fingerprint(seen), issue: seen });
      this.tell(noted, { type: "task_ended", id, seen });
    });
  }

  remove({ issue: { id, state } }) {
    must(state === "Done", "only a terminal issue loses its workspace");
    must(summaryOf(this.records.get(id)).hasWorkspace, "a workspace is removed once");
    this.backgroundTask(id, () => {
      this.store(id, { type: "workspace_removed" });
      this.tell({ type: "task_ended", id });
    });
  }

  /** Ends one of the requests, runs or tasks that are under way. A `result` of 0 is success. */
  finishSomething({ which, result, movesIssue }) {
    this.pending.splice(which % this.pending.length, 1)[0]?.(result, movesIssue);
  }

  moveIssue({ id, state }) {
    this.edit(id, { state });
  }

  retitleIssue({ id, version }) {
    this.edit(id, { title: `Title ${version}` });
  }

  deleteIssue({ id }) {
    this.tracker.delete(id);
  }

  requestPoll() {
    this.tell({ type: "poll_requested" });
  }

  pauseTracker() {
    this.tell(paused("tracker", this.now + 5000));
  }

  changeLimits({ maxConcurrent, maxConcurrentByState }) {
    this.rules = { ...this.rules, maxConcurrent, maxConcurrentByState };
    this.requestPoll();
  }

  wait({ ms }) {
    this.now += ms;
    this.tell();
  }

  /** Lets all go well for two hours, waking the scheduler only when it asked to be woken. */
  settle() {
    for (const end = this.now + 7_200_000; this.now < end || this.pending.length > 0; ) {
      if (this.pending.length > 0) this.pending.shift()(0, false);
      else {
        this.now = this.wakeAt;
        this.tell();
      }
    }
  }
}

const issueId = fc.nat(5).map((number) => `I-${number}`);
const result = fc.oneof(fc.constant(0), fc.nat(ENDINGS.length - 1));
const weighted = (weight, method, fields = {}) => ({
  weight,
  arbitrary: fc.record({ method: fc.constant(method), ...fields }),
});

/** A call of one of the world's methods. The weights are in hundredths. */
const action = fc.oneof(
  weighted(50, "finishSomething", { which: fc.nat(23), result, movesIssue: fc.constantFrom(true, false, false) }),
  weighted(17, "moveIssue", { id: issueId, state: fc.constantFrom("Todo", "Todo", ...STATES) }),
  weighted(11, "wait", { ms: fc.constantFrom(10, 4000, 700_000) }),
  weighted(6, "retitleIssue", { id: issueId, version: fc.nat(19) }),
  weighted(5, "changeLimits", {
    maxConcurrent: fc.integer({ min: 1, max: 4 }),
    maxConcurrentByState: fc.constantFrom([], [["todo", 1]]),
  }),
  weighted(4, "requestPoll"),
  weighted(4, "pauseTracker"),
  weighted(2, "crash"),
  weighted(1, "deleteIssue", { id: issueId }),
);

test("through 3,000 random histories, the invariants hold and no ready issue is forgotten", () => {
  let started = 0;
  fc.assert(
    fc.property(fc.noBias(fc.array(action, { minLength: 30, maxLength: 120 })), (history) => {
      const world = new World();
      for (const each of history) world[each.method](each);
      world.settle();
      for (const [id, subject] of world.tracker) {
        const record = world.records.get(id);
        must(!isActive(subject) || record?.standing.fingerprint === fingerprint(subject), `${id} is not forgotten`);
        must(subject.state !== "Done" || !record || !summaryOf(record).hasWorkspace, `${id} is cleaned up`);
      }
      started += world.started;
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(started).toBeGreaterThan(10_000);
});
