// A request to steer may say which state of the issue its sender saw, and is then refused in any other.
import { RostrumError } from "../model/error.ts";
import type { EventType } from "../model/event.ts";
import { digest, wording } from "../model/fingerprint.ts";
import type { IssueBrief } from "../model/record.ts";
import { DRAFT_STATE } from "../trackers/local.ts";
import { isTerminal } from "../workflow/eligibility.ts";
import { lastSeenIssue } from "./card-view.ts";
import type { DaemonSnapshot } from "./daemon-snapshot.ts";

/** After each of these a person has something new to decide, even if it looks the same, as a step that asks again does. */
const VERSIONING_EVENTS: readonly EventType[] = [
  "run_started",
  "run_finished",
  "standing_set",
  "rework_started",
  "issue_held",
  "accepted",
  // So that a message or a comment that is sent again after a lost answer is not given twice.
  "message_queued",
  "feedback_given",
];

/** An agent's progress within a run, and Rostrum's own moves in the tracker, leave it as it is. */
export function versionOf(snapshot: DaemonSnapshot, brief: IssueBrief): string {
  const { store, workflow } = snapshot;
  const { kind } = store.journal.recordWithoutOutputs(brief).standing;
  const [latest] = store.history.before(brief.id, VERSIONING_EVENTS);
  // A remote issue drops out of the polls at any time, which is no change to it.
  const local = workflow.tracker.kind === "local" ? lastSeenIssue(snapshot, brief.id) : undefined;
  const fields = local && [wording(local), local.labels, local.priority];
  const state = local && [local.state === DRAFT_STATE, isTerminal(local, workflow.tracker)];
  // What a waiting step would run is read from the workflow.
  const steps = kind === "awaiting_approval" ? workflow.digest : null;
  return digest(JSON.stringify([kind, latest?.seq, fields, state, steps]));
}

/** To be called in the transaction that stores the action's effect. A request without a version always passes. */
export function requireVersion(snapshot: DaemonSnapshot, issue: IssueBrief, seen: string | undefined): void {
  if (seen === undefined || seen === versionOf(snapshot, issue)) return;
  throw new RostrumError("stale", `${issue.identifier} has changed since you saw it, so nothing was done`);
}
