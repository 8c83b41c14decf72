// One issue as a card shows it: how it stands, why, and how far its work has come.
import type { Issue } from "../model/issue.ts";
import { landingReportOf } from "../model/landing.ts";
import { type IssueBrief, type IssueRecord, isAtRest } from "../model/record.ts";
import { iso } from "../model/time.ts";
import { currentStep } from "../runner/sequence.ts";
import { describeWait, reasonToWait } from "../scheduler/wait-reasons.ts";
import { describeLanding, landingOf } from "../scheduler/watching.ts";
import { DRAFT_STATE } from "../trackers/local.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import type { Card, CardLanding, Status, StepProgress } from "./api/board.ts";
import { type DaemonSnapshot, isQueued } from "./daemon-snapshot.ts";
import { endedReviewOf } from "./draft-review.ts";

type CardStatus = Pick<Card, "status" | "detail"> & Partial<Pick<Card, "since" | "until">>;

/** The issue as the tracker last showed it, without asking a remote one. */
export function lastSeenIssue({ scheduler, store, workflow }: DaemonSnapshot, id: string): Issue | undefined {
  if (workflow.tracker.kind === "local") return store.localIssues.issue(Number(id.slice("R-".length)) || 0);
  return scheduler.seen.get(id)?.issue ?? undefined;
}

export function issueIdentity(issue: IssueBrief): Pick<Card, "issue_id" | "issue_identifier" | "issue_url"> {
  return { issue_id: issue.id, issue_identifier: issue.identifier, issue_url: issue.url };
}

export function cardOf(snapshot: DaemonSnapshot, record: IssueRecord, updatedAt: number | null): Card {
  const seen = lastSeenIssue(snapshot, record.issue.id);
  const issue = seen ?? record.issue;
  const status = cardStatusOf(snapshot, record, seen);
  return {
    ...issueIdentity(issue),
    title: issue.title,
    state: issue.state,
    since: updatedAt === null ? null : iso(updatedAt),
    until: null,
    ...status,
    steps: stepsOf(snapshot, record, status.status),
    totals: record.totals,
    cost_is_partial: snapshot.store.reports.costOf(record).cost_is_partial,
    landing: cardLandingOf(record),
  };
}

function cardLandingOf(record: IssueRecord): CardLanding | null {
  const landing = landingOf(record);
  const report = landingReportOf(landing);
  if (!landing || !report) return null;
  return {
    ...report,
    request: record.pull_request,
    branch: record.workspace?.branch ?? null,
    waits_for: landing.waiting?.kind ?? null,
    accepted: landing.accepted !== null,
  };
}

function cardStatusOf(snapshot: DaemonSnapshot, record: IssueRecord, seen: Issue | undefined): CardStatus {
  const { issue, standing } = record;
  const { stats, workflow, store, now } = snapshot;
  if (standing.kind === "running") {
    const { lastMessage, startedAt } = stats.runStats(issue.id, now);
    const detail = standing.stop_requested ? "it is stopping" : lastMessage || null;
    return { status: "running", detail, since: iso(startedAt) };
  }
  if (standing.kind === "awaiting_approval") return { status: standing.kind, detail: describeWait(standing) };
  if (seen && isQueued(seen, snapshot)) return waitingStatusOf(snapshot, seen);
  if (workflow.tracker.kind === "local" && seen?.state === DRAFT_STATE) {
    const review = record.held ? endedReviewOf(store, issue.id) : undefined;
    return { status: "draft", detail: review?.notes ?? "it is a draft" };
  }
  if (isAtRest(standing)) return { status: standing.kind, detail: standing.reason ?? describeLanding(record) ?? null };
  if (!seen && !snapshot.scheduler.hasPolled) return { status: "waiting", detail: "the tracker has yet to answer" };
  return {
    status: "inactive",
    detail: (seen && whyIneligible(seen, workflow.tracker)) ?? "it is not in an active state",
  };
}

/** The time is a field of its own, so that the page can show it as a countdown. */
function waitingStatusOf({ scheduler, workflow, now }: DaemonSnapshot, issue: Issue): CardStatus {
  const wait = reasonToWait(issue, scheduler, workflow, now);
  if (wait?.kind === "backoff") return { status: "retrying", detail: wait.error, until: iso(wait.until) };
  if (wait?.kind === "paused")
    return { status: "waiting", detail: `paused: ${wait.pause.reason}`, until: wait.until ? iso(wait.until) : null };
  return { status: "waiting", detail: wait && wait.kind !== "busy" ? describeWait(wait) : "it is about to start" };
}

/** Work that is not about to go on shows the steps that it took, which the workflow may no longer have. */
function stepsOf(snapshot: DaemonSnapshot, record: IssueRecord, status: Status): StepProgress[] {
  const { issue, progress, standing } = record;
  const isLeft = isAtRest(standing) || status === "inactive";
  const ranUnderAnother = (): boolean => {
    const { loaded } = snapshot.store.journal.lastRunStart(issue.id);
    return loaded !== undefined && loaded.digest !== snapshot.workflow.digest;
  };
  const isPast = progress.finished || (isLeft && ranUnderAnother());
  return isPast ? progress.steps.map(({ name, status }) => ({ name, status })) : stepStatusesOf(snapshot, record);
}

function stepStatusesOf({ workflow: { steps } }: DaemonSnapshot, { progress, standing }: IssueRecord): StepProgress[] {
  const current = currentStep(steps, progress);
  const reached = current ? steps.indexOf(current) : steps.length;
  return steps.map(({ name }, index) => {
    if (index === reached && (standing.kind === "running" || standing.kind === "awaiting_approval")) {
      return { name, status: standing.kind };
    }
    const result = progress.steps.find((step) => step.name === name)?.status;
    // Work that was sent back has to pass the later steps again.
    const stale = index >= reached && (result === "succeeded" || result === "skipped");
    return { name, status: stale ? "pending" : (result ?? "pending") };
  });
}
