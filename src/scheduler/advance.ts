import { type Issue, normalizeName } from "../model/issue.ts";
import { endsBatch } from "../model/pause.ts";
import { isAtRest } from "../model/record.ts";
import { isTerminal } from "../workflow/eligibility.ts";
import { applyInput } from "./apply-input.ts";
import { accountTriedBy, trackerPausedUntil } from "./pauses.ts";
import { moveToQueue, nextQueued, reconsider, UNDECIDED } from "./queues.ts";
import {
  type Decision,
  type Draft,
  draftOf,
  type Input,
  type SchedulerRules,
  type SchedulerState,
  standingOf,
} from "./state.ts";
import {
  hasChanged,
  hasMovedAway,
  needsTrackerSync,
  reasonToWait,
  type WaitReason,
  whyNotToRun,
  whyToCallOff,
} from "./wait-reasons.ts";

/** An issue that was read longer ago is read again before a run is started on it. */
const FRESH_MS = 5000;
/** How long an agent that has moved its own issue on may take to end its turn. */
const GRACE_MS = 3000;
const MOST_BACKGROUND_TASKS = 8;
/** Counted apart from those, so that a forge that is slow holds up nothing else. */
const MOST_LOOKS = 4;
/** Stands for every queue. */
const ALL = "all";

interface Advance {
  readonly state: SchedulerState;
  readonly decisions: readonly Decision[];
  /** When to call again if nothing happens. */
  readonly wakeAt: number;
  /** A batch has nothing running, and nothing left to start. */
  readonly drained: boolean;
}

interface Plan {
  readonly state: Draft;
  readonly rules: SchedulerRules;
  readonly now: number;
  readonly decisions: Decision[];
  /** Times at which something that waits now will be able to go on. */
  readonly waits: number[];
}

/** The scheduler: from what is known and what has just happened, to what to do. It is pure. */
export function advance(before: SchedulerState, inputs: readonly Input[], rules: SchedulerRules, now: number): Advance {
  const state = draftOf(before);
  for (const input of inputs) applyInput(state, input, rules, now);
  if (state.rules !== rules) for (const [id] of state.seen) reconsider(state, id);
  state.rules = rules;
  endWaits(state, now);

  const plan: Plan = { state, rules, now, decisions: [], waits: [] };
  stopUnwantedRuns(plan);
  startBackgroundTasks(plan);
  const wanted = startRuns(plan);
  startLooks(plan);
  planTrackerReads(plan, wanted);

  const { decisions, waits } = plan;
  const idle = state.tasks.size + state.refreshing.size + waits.length === 0;
  const drained = idle && state.batch !== null && state.hasPolled;
  const pollAt =
    state.polling === null ? Math.max(state.nextPollAt, trackerPausedUntil(state)) : Number.POSITIVE_INFINITY;
  const wakeAt = waits.reduce((a, b) => Math.min(a, b), Math.min(pollAt, state.notBefore.first()?.[1] ?? pollAt));
  return { state, decisions, wakeAt, drained };
}

function endWaits(state: Draft, now: number): void {
  for (const times of [state.notBefore, state.backoffs]) {
    for (const [id, until] of times) {
      if (until > now) break;
      times.delete(id);
      reconsider(state, id);
    }
  }
}

/** Stops the runs that a person or the tracker has called off. */
function stopUnwantedRuns({ state, rules, now, decisions, waits }: Plan): void {
  for (const [id, task] of state.tasks) {
    if (task.kind !== "run" || task.stopping || (task.leaveAt === null && !state.changed.has(id))) continue;
    const standing = standingOf(state, id);
    const seen = state.seen.get(id);
    const mayFinish = task.handedOver && seen?.issue && !isTerminal(seen.issue, rules.tracker);
    const why = seen && !mayFinish ? whyNotToRun(seen.issue, state, rules) : undefined;
    const leaveAt = why === undefined ? null : (task.leaveAt ?? now + GRACE_MS);
    const requested = standing.kind === "running" && standing.stop_requested;
    const attached = state.records.get(id)?.attached === true;
    const stopping = requested || attached || (leaveAt !== null && leaveAt <= now);
    state.tasks.set(id, { ...task, leaveAt, stopping });
    const reason = requested ? "a person stopped it" : attached ? "a person attached to it" : `${why}`;
    if (stopping) decisions.push({ type: "stop", id, reason });
    else if (leaveAt !== null) waits.push(leaveAt);
  }
}

function startBackgroundTasks(plan: Plan): void {
  const { state, now, decisions } = plan;
  let room =
    MOST_BACKGROUND_TASKS - [...state.tasks.values()].filter(({ kind }) => kind !== "run" && kind !== "look").length;
  for (const [id, issue] of state.upkeep) {
    if (room <= 0) return;
    const decision = upkeepOf(id, issue, plan);
    // Time alone can make a write due, or end the tracker's pause.
    const mayBecomeDue = state.records.get(id)?.writeDueAt !== undefined || trackerPausedUntil(state) > now;
    if (!mayBecomeDue) state.upkeep.delete(id);
    if (decision === undefined) continue;
    state.tasks.set(id, { kind: decision.type === "remove" ? "remove" : "sync_tracker" });
    decisions.push(decision);
    room--;
  }
}

function upkeepOf(id: string, issue: Issue | null, { state, rules, now, waits }: Plan): Decision | undefined {
  const record = state.records.get(id);
  if (!record || record.attached || record.standing.kind === "running") return undefined;
  if (state.tasks.has(id) || state.needsRefresh.has(id) || state.notBefore.has(id)) return undefined;
  const pausedUntil = trackerPausedUntil(state);
  if (whyToCallOff(record, issue, rules) !== undefined && pausedUntil <= now) return { type: "call_off", id };
  if (!issue) return undefined;
  const needsSync =
    needsTrackerSync(record.standing) ||
    (record.writeDueAt ?? Number.POSITIVE_INFINITY) <= now ||
    (record.isMoving && hasChanged(record.standing, issue)) ||
    hasMovedAway(record.standing, issue, rules);
  if (!needsSync)
    return record.hasWorkspace && isTerminal(issue, rules.tracker) ? { type: "remove", issue } : undefined;
  if (pausedUntil <= now) return { type: "sync_tracker", issue };
  waits.push(pausedUntil);
  return undefined;
}

/** A look waits until all else has been done for its issue. One that is no longer at rest needs none. */
function startLooks({ state, decisions }: Plan): void {
  // A look may merge, which a person who has paused all work would not expect.
  if (state.pauses.has("person")) return;
  let room = MOST_LOOKS - [...state.tasks.values()].filter(({ kind }) => kind === "look").length;
  for (const [id] of state.looksDue) {
    if (room <= 0) return;
    const [issue, standing] = [state.seen.get(id)?.issue, standingOf(state, id)];
    if (state.records.get(id)?.attached) continue;
    if (issue === null || !isAtRest(standing)) state.looksDue.delete(id);
    else if (issue === undefined || state.tasks.has(id) || state.needsRefresh.has(id) || needsTrackerSync(standing))
      continue;
    else {
      room--;
      state.looksDue.delete(id);
      state.tasks.set(id, { kind: "look" });
      decisions.push({ type: "look", issue });
    }
  }
}

/** Fills the free slots in order. Gives the issues that hold a slot while the tracker is asked about them. */
function startRuns(plan: Plan): Set<string> {
  const { state, rules, now, decisions, waits } = plan;
  const holding = new Set<string>();
  const blocked = new Set<string>();
  for (let issue = nextQueued(state.queues, blocked); issue; issue = nextQueued(state.queues, blocked)) {
    const { id } = issue;
    if (state.notBefore.has(id)) {
      moveToQueue(state, id, undefined);
      continue;
    }
    const reason = reasonToWait(issue, state, rules, now);
    const queue = reason && queueFor(issue, reason, plan);
    if (queue === ALL) break;
    moveToQueue(state, id, queue);
    if (queue !== undefined) blocked.add(queue);
    if (reason) continue;
    const tries = accountTriedBy(issue, state, rules);
    state.tasks.set(id, { kind: "run", state: issue.state, leaveAt: null, stopping: false, tries });
    const isOld = now - (state.seen.get(id)?.at ?? 0) > FRESH_MS;
    if (isOld && !state.needsRefresh.has(id)) state.needsRefresh.set(id, state.tick);
    if (state.needsRefresh.has(id)) holding.add(id);
    else decisions.push({ type: "run", issue, standing: standingOf(state, id) });
  }
  for (const id of holding) {
    state.tasks.delete(id);
    moveToQueue(state, id, UNDECIDED);
  }
  const [, earliest] = state.backoffs.first() ?? [];
  if (earliest !== undefined) waits.push(earliest);
  return holding;
}

/**
 * The queue of those that wait for the same as this issue, or `ALL` if every issue does. Undefined if it waits for a
 * change or a time of its own. Notes when the wait ends.
 */
function queueFor(issue: Issue, reason: WaitReason, { state, waits }: Plan): string | undefined {
  if (reason.kind === "no_slot") return reason.state === null ? ALL : `state ${normalizeName(issue.state)}`;
  if (reason.kind === "backoff") state.backoffs.set(issue.id, reason.until);
  if (reason.kind !== "paused") return undefined;
  const { pause, until } = reason;
  if (until !== undefined && !(state.batch !== null && endsBatch(pause))) {
    if (pause.refusals?.id === issue.id) return void state.backoffs.set(issue.id, until);
    waits.push(until);
  }
  return pause.agent === null ? ALL : `agent ${pause.agent}`;
}

function planTrackerReads({ state, rules, now, decisions, waits }: Plan, wanted: ReadonlySet<string>): void {
  const due = [...state.needsRefresh.keys()].filter((id) => !state.refreshing.has(id) && !state.notBefore.has(id));
  if (trackerPausedUntil(state) > now) {
    if (due.length > 0) waits.push(trackerPausedUntil(state));
    return;
  }
  // Apart, so that a record that spoils the answer about idle issues cannot hold up the work.
  const urgent = (id: string): boolean => state.tasks.has(id) || wanted.has(id);
  for (const ids of [due.filter(urgent), due.filter((id) => !urgent(id))]) {
    for (const id of ids) state.refreshing.set(id, state.tick);
    if (ids.length > 0) decisions.push({ type: "refresh", ids });
  }
  if (state.polling !== null || state.nextPollAt > now) return;
  state.polling = state.tick;
  state.nextPollAt = now + rules.pollMs;
  decisions.push({ type: "poll" });
}
