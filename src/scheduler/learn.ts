import { type Issue, includesName } from "../model/issue.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Input, Rules, Sighting } from "./board.ts";
import type { Draft } from "./draft.ts";
import { dispatchOrder, needsAnnouncing } from "./rules.ts";

/** How often to ask whether an issue that is not active, and still has a workspace, has become terminal. */
const RECHECK_MS = 30 * MINUTE_MS;
const REFRESH_RETRY_MS = 5000;
const LONGEST_POLL_BACKOFF_MS = 10 * MINUTE_MS;
const CHORE_RETRY_MS = 60_000;

/** Puts what has happened on the board. */
export function learn(board: Draft, input: Input, rules: Rules, now: number): void {
  switch (input.type) {
    case "poll_requested":
      board.nextPollAt = 0;
      return;
    case "polled":
    case "poll_failed": {
      const beat = board.polling ?? board.beat;
      board.polling = null;
      board.pollFailures = input.type === "poll_failed" && input.permanent ? board.pollFailures + 1 : 0;
      const backoff = Math.min(rules.pollMs * 2 ** board.pollFailures, LONGEST_POLL_BACKOFF_MS);
      if (board.nextPollAt > 0) board.nextPollAt = now + Math.max(rules.pollMs, backoff);
      if (input.type === "polled") takePoll(board, input.issues, { beat, at: now }, rules);
      // Running issues are still watched when the list cannot be had.
      else for (const id of board.tasks.keys()) doubt(board, id);
      return;
    }
    case "refreshed": {
      const found = new Map(input.issues.map((issue) => [issue.id, issue]));
      const anyNew = input.ids.some((id) => !board.sightings.get(id)?.issue);
      for (const id of input.ids) {
        see(board, id, { issue: found.get(id) ?? null, beat: board.asking.get(id) ?? 0, at: now });
        board.asking.delete(id);
      }
      if (anyNew) sort(board);
      return;
    }
    case "refresh_failed":
      for (const id of input.ids) {
        board.asking.delete(id);
        if (board.trackerPausedUntil <= now) putOff(board, id, now + Math.max(REFRESH_RETRY_MS, rules.pollMs));
      }
      return;
    case "noted":
      board.notes.set(input.id, input.note);
      return;
    case "taken_up":
      board.tasks.set(input.id, { kind: "run", state: input.state, leaveAt: null, stopping: false });
      return;
    case "touched":
      board.doubts.set(input.id, board.beat);
      return;
    case "task_ended": {
      const { id, seen, failed } = input;
      const kind = board.tasks.get(id)?.kind;
      const note = board.notes.get(id);
      board.tasks.delete(id);
      if (board.batch && kind === "run") board.batch = { ...board.batch, tried: new Set(board.batch.tried).add(id) };
      if (kind === "remove" && note && !failed) board.notes.set(id, { ...note, hasWorkspace: false });
      else if (seen) board.sightings.set(id, { issue: seen, beat: board.beat, at: now });
      else board.doubts.set(id, board.beat);
      if (failed) putOff(board, id, now + CHORE_RETRY_MS);
      return;
    }
    case "paused": {
      const key = input.what === "agents" ? "agentsPausedUntil" : "trackerPausedUntil";
      board[key] = Math.max(board[key], input.until);
      return;
    }
  }
}

function takePoll(board: Draft, issues: readonly Issue[], stamp: Omit<Sighting, "issue">, { tracker }: Rules): void {
  for (const issue of issues) see(board, issue.id, { issue, ...stamp });
  board.hasPolled = true;
  if (board.batch?.members === null) board.batch = { ...board.batch, members: new Set(issues.map(({ id }) => id)) };

  const matters = (id: string): boolean => {
    const note = board.notes.get(id);
    return board.tasks.has(id) || (note !== undefined && (note.hasWorkspace || needsAnnouncing(note.standing)));
  };
  for (const [id, { issue, beat, at }] of board.sightings) {
    if (beat >= stamp.beat) continue;
    // Absent from the poll: it has left the active states, and only asking can tell where to.
    const left = issue !== null && includesName(tracker.activeStates, issue.state);
    if (!matters(id)) board.sightings.delete(id);
    else if (left || stamp.at - at > RECHECK_MS) doubt(board, id);
  }
  for (const id of board.notes.keys()) if (!board.sightings.has(id) && matters(id)) doubt(board, id);
  sort(board);
}

function see(board: Draft, id: string, sighting: Sighting): void {
  if (sighting.beat < (board.sightings.get(id)?.beat ?? 0)) return;
  board.sightings.set(id, sighting);
  if (sighting.beat >= (board.doubts.get(id) ?? 0)) board.doubts.delete(id);
}

function doubt(board: Draft, id: string): void {
  if (!board.doubts.has(id)) board.doubts.set(id, board.beat);
}

/** A batch must end, so it gives the issue up instead. */
function putOff(board: Draft, id: string, until: number): void {
  board.notBefore.set(id, board.batch && !board.tasks.has(id) ? Number.POSITIVE_INFINITY : until);
}

function sort(board: Draft): void {
  board.sightings = new Map([...board.sightings].sort(([, a], [, b]) => dispatchOrder(a.issue, b.issue)));
}
