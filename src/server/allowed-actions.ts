// Which actions suit an issue as it stands, and so which buttons its page has.
import { showsOwnTransition } from "../daemon/sync-tracker.ts";
import { type Issue, includesName } from "../model/issue.ts";
import { CANCELED_STATE } from "../trackers/local.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { Card, Status } from "./api/board.ts";
import { type Action, type DraftReview, LOCAL_ACTIONS, type LocalAction } from "./api/issue.ts";

const REWORK: readonly Action[] = ["retry", "reject", "say"];
const BY_STATUS: Readonly<Record<Status, readonly Action[]>> = {
  running: ["say", "stop"],
  waiting: ["say", "stop"],
  retrying: ["retry", "say", "stop"],
  awaiting_approval: ["approve", "reject", "say", "stop"],
  complete: REWORK,
  parked: REWORK,
  broken: REWORK,
  skipped: REWORK,
  stopped: REWORK,
  draft: [],
  inactive: [],
};

/** `issue` is as it was last seen. */
export function actionsOf(card: Card, issue: Issue, workflow: Workflow): readonly Action[] {
  if (hasLocalIssues(workflow) && card.state === CANCELED_STATE) return [];
  // Steering refuses a closed issue, unless it can undo the transition that closed it.
  if (isClosed(card, workflow) && !showsOwnTransition(issue, workflow)) {
    return card.status === "running" ? ["stop"] : [];
  }
  // A rejection or a retry would not take back what is merged.
  const actions = card.status === "complete" && card.landing?.state === "merged" ? [] : BY_STATUS[card.status];
  return awaitsAcceptance(card, workflow) ? ["accept", ...actions] : actions;
}

export function localActionsOf(card: Card, workflow: Workflow, review: DraftReview | null): LocalAction[] {
  if (!hasLocalIssues(workflow)) return [];
  const canceled = card.state === CANCELED_STATE;
  const suits: Record<LocalAction, boolean> = {
    resubmit: review !== null && review.status !== "running",
    admit: card.status === "draft",
    reopen: canceled,
    edit: true,
    comment: true,
    cancel: !canceled && !isClosed(card, workflow),
  };
  return LOCAL_ACTIONS.filter((action) => suits[action]);
}

function awaitsAcceptance(card: Card, workflow: Workflow): boolean {
  const { status, landing } = card;
  if (status !== "complete" || landing?.state === "closed") return false;
  // Work that has changed since it was accepted waits for a person again.
  if (landing?.state === "open") return !landing.accepted || landing.waits_for === "person";
  // With nothing to merge, accepting closes a local issue.
  return hasLocalIssues(workflow) && !isClosed(card, workflow);
}

function hasLocalIssues({ tracker, standalone }: Workflow): boolean {
  return tracker.kind === "local" && !standalone;
}

function isClosed({ state }: Card, { tracker }: Workflow): boolean {
  return includesName(tracker.terminalStates, state);
}
