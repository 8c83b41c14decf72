import { type Issue, includesName } from "../model/issue.ts";
import { pauseKey } from "../model/pause.ts";
import { wakesOnReturn } from "../model/record.ts";
import { MINUTE_MS } from "../model/time.ts";
import { trackerPausedUntil } from "./pauses.ts";
import { reconsider } from "./queues.ts";
import { type Draft, type Input, type SchedulerRules, type SeenIssue, standingOf } from "./state.ts";
import { needsTrackerSync } from "./wait-reasons.ts";

/** How often to ask whether an issue that is not active, and still has a workspace, has become terminal. */
const RECHECK_MS = 30 * MINUTE_MS;
const REFRESH_RETRY_MS = 5000;
const LONGEST_POLL_BACKOFF_MS = 10 * MINUTE_MS;
const TASK_RETRY_MS = 60_000;

/** Updates the state with what has happened. */
export function applyInput(state: Draft, input: Input, rules: SchedulerRules, now: number): void {
  note(state, input, rules, now);
  if ("id" in input) reconsider(state, input.id);
}

function note(state: Draft, input: Input, rules: SchedulerRules, now: number): void {
  switch (input.type) {
    case "poll_requested":
      state.nextPollAt = 0;
      return;
    case "clock_stepped_back":
      moveTimesBack(state, input.ms);
      return;
    case "polled":
    case "poll_failed": {
      const tick = state.polling ?? state.tick;
      state.polling = null;
      state.pollFailures = input.type === "poll_failed" && input.permanent ? state.pollFailures + 1 : 0;
      const backoff = Math.min(rules.pollMs * 2 ** state.pollFailures, LONGEST_POLL_BACKOFF_MS);
      if (state.nextPollAt > 0) state.nextPollAt = now + Math.max(rules.pollMs, backoff);
      if (input.type === "polled") applyPoll(state, input.issues, { tick, at: now }, rules);
      // Running issues are still watched when the list cannot be had.
      else for (const id of state.tasks.keys()) markForRefresh(state, id);
      return;
    }
    case "refreshed": {
      const found = new Map(input.issues.map((issue) => [issue.id, issue]));
      for (const id of input.ids) {
        recordSeen(state, id, { issue: found.get(id) ?? null, tick: state.refreshing.get(id) ?? 0, at: now });
        state.refreshing.delete(id);
      }
      return;
    }
    case "refresh_failed":
      for (const id of input.ids) {
        state.refreshing.delete(id);
        if (trackerPausedUntil(state) <= now) postpone(state, id, now + Math.max(REFRESH_RETRY_MS, rules.pollMs));
      }
      return;
    case "record_changed":
      state.records.set(input.id, input.record);
      return;
    case "reattached":
      state.tasks.set(input.id, { kind: "run", state: input.state, leaveAt: null, stopping: false });
      return;
    case "handed_over": {
      const task = state.tasks.get(input.id);
      if (task?.kind === "run") state.tasks.set(input.id, { ...task, handedOver: true });
      return;
    }
    case "run_withdrawn":
      state.tasks.delete(input.id);
      return;
    case "look_due":
      for (const id of input.ids) {
        if (!state.looksDue.has(id)) state.looksDue.set(id, (state.looksDue.last()?.[1] ?? 0) + 1);
        if (state.hasPolled && !state.seen.has(id)) markForRefresh(state, id);
      }
      return;
    case "issue_changed":
      state.needsRefresh.set(input.id, state.tick);
      return;
    case "task_ended": {
      const { id, seen, failed } = input;
      const kind = state.tasks.get(id)?.kind;
      const record = state.records.get(id);
      state.tasks.delete(id);
      if (state.batch && kind === "run") state.tried.set(id, true);
      if (kind === "remove" && record && !failed) state.records.set(id, { ...record, hasWorkspace: false });
      else if (seen) state.seen.set(id, { issue: seen, tick: state.tick, at: now });
      else if (kind !== "look") state.needsRefresh.set(id, state.tick);
      if (failed) postpone(state, id, now + TASK_RETRY_MS);
      return;
    }
    case "paused":
    case "resumed": {
      const key = input.type === "paused" ? pauseKey(input.pause) : input.key;
      // The issue that an account refused last waits for a time of its own.
      const refused = state.pauses.get(key)?.refusals?.id;
      if (refused !== undefined) reconsider(state, refused);
      if (input.type === "paused") state.pauses.set(key, input.pause);
      else state.pauses.delete(key);
      return;
    }
  }
}

/** Keeps every wait as long as it was meant to be. */
function moveTimesBack(state: Draft, ms: number): void {
  state.nextPollAt = Math.max(0, state.nextPollAt - ms);
  for (const [id, until] of state.notBefore) state.notBefore.set(id, until - ms);
  for (const [id, seen] of state.seen) state.seen.set(id, { ...seen, at: seen.at - ms });
  for (const [id, task] of state.tasks) {
    if (task.kind === "run" && task.leaveAt !== null) state.tasks.set(id, { ...task, leaveAt: task.leaveAt - ms });
  }
}

function applyPoll(
  state: Draft,
  issues: readonly Issue[],
  stamp: Omit<SeenIssue, "issue">,
  { tracker }: SchedulerRules,
): void {
  for (const issue of issues) recordSeen(state, issue.id, { issue, ...stamp });
  state.hasPolled = true;
  if (state.batch?.members === null) {
    const inRound = [...state.records].flatMap(([id, record]) => (record.inRound ? id : []));
    const members = new Set([...issues.map(({ id }) => id), ...[...state.looksDue].map(([id]) => id), ...inRound]);
    state.batch = { ...state.batch, members };
    for (const id of members) reconsider(state, id);
  }

  const matters = (id: string): boolean => {
    const record = state.records.get(id);
    return (
      state.tasks.has(id) ||
      state.looksDue.has(id) ||
      (record !== undefined &&
        (record.hasWorkspace ||
          record.inRound === true ||
          needsTrackerSync(record.standing) ||
          record.writeDueAt !== undefined))
    );
  };
  for (const [id, { issue, tick, at }] of state.seen) {
    if (tick >= stamp.tick) continue;
    // Absent from the poll: it has left the active states, and only asking can tell where to.
    const left = issue !== null && includesName(tracker.activeStates, issue.state);
    if (!matters(id) && !(left && wakesOnReturn(standingOf(state, id)))) forget(state, id);
    // A run that landing has asked for is stopped as soon as any other, though its issue is in no poll.
    else if (left || state.records.get(id)?.inRound || stamp.at - at > RECHECK_MS) markForRefresh(state, id);
  }
  for (const [id] of state.records) if (!state.seen.has(id) && matters(id)) markForRefresh(state, id);
}

function recordSeen(state: Draft, id: string, seen: SeenIssue): void {
  if (seen.tick < (state.seen.get(id)?.tick ?? 0)) return;
  state.seen.set(id, seen);
  if (seen.tick >= (state.needsRefresh.get(id) ?? 0)) state.needsRefresh.delete(id);
  reconsider(state, id);
}

function forget(state: Draft, id: string): void {
  state.seen.delete(id);
  reconsider(state, id);
}

function markForRefresh(state: Draft, id: string): void {
  if (!state.needsRefresh.has(id)) state.needsRefresh.set(id, state.tick);
}

/** A batch must end, so it gives the issue up instead. */
function postpone(state: Draft, id: string, until: number): void {
  state.notBefore.set(id, state.batch && !state.tasks.has(id) ? Number.POSITIVE_INFINITY : until);
}
