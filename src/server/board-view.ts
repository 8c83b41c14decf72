import { basename } from "node:path";
import type { Issue } from "../model/issue.ts";
import { landingReportOf } from "../model/landing.ts";
import { pauseReportOf } from "../model/pause.ts";
import { isError } from "../model/problem.ts";
import { type IssueBrief, type IssueRecord, isAtRest } from "../model/record.ts";
import { clip } from "../model/text.ts";
import { iso, MINUTE_MS } from "../model/time.ts";
import { currentStep } from "../runner/sequence.ts";
import { describeWait, reasonToWait } from "../scheduler/wait-reasons.ts";
import { describeLanding, landingOf } from "../scheduler/watching.ts";
import { type DatedRecord, MAX_COUNT, type RecordPage } from "../store/dashboard-queries.ts";
import { DRAFT_STATE } from "../trackers/local.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import type { BoardView, Card, CardLanding, Lane, StepProgress } from "./api/board.ts";
import { type DaemonSnapshot, isQueued, pausesOf, queueOf } from "./daemon-snapshot.ts";
import { SUMMARY_LENGTH, summarizeEvent } from "./timeline-view.ts";
import { lastLoad } from "./workflow-view.ts";

/** A warning that still holds is stored again after ten minutes. */
const WARNING_MS = 11 * MINUTE_MS;
const MAX_WARNINGS = 3;
/** The most pressing first. */
const NEEDS_PERSON = ["awaiting_approval", "parked", "broken"] as const;
const FINISHED = ["complete", "skipped", "stopped"] as const;

export function boardView(snapshot: DaemonSnapshot, limit: number): Omit<BoardView, "token_required"> {
  const { workflow, store, now } = snapshot;
  const { problems } = lastLoad(snapshot);
  const errors = problems.filter(isError).length;
  const pauses = pausesOf(snapshot);
  const pausedUntil = Math.max(0, ...pauses.map(({ until }) => until ?? 0));
  const warnings = store.dashboard
    .recentEvents(null, ["warning"], MAX_WARNINGS)
    .filter(({ at }) => now - at < WARNING_MS);
  return {
    project: basename(workflow.dir),
    tracker: workflow.tracker.kind,
    slots: workflow.maxConcurrent,
    lanes: lanesOf(snapshot, limit),
    problems: { errors, warnings: problems.length - errors },
    paused_until: pausedUntil > now ? iso(pausedUntil) : null,
    paused: pauses.map(pauseReportOf),
    warnings: warnings.map((event) => ({ at: iso(event.at), message: summarizeEvent(event) })),
  };
}

/** Each lane with its first `limit` cards. */
export function lanesOf(snapshot: DaemonSnapshot, limit: number): BoardView["lanes"] {
  const { journal, dashboard } = snapshot.store;
  const { kind, terminalStates } = snapshot.workflow.tracker;
  const card = (record: IssueRecord, updatedAt: number | null = null): Card => {
    const whole = cardOf(snapshot, record, updatedAt);
    return { ...whole, detail: whole.detail && clip(whole.detail, SUMMARY_LENGTH) };
  };

  const running = journal.records("running").map((record) => card(record));
  running.sort((a, b) => Date.parse(a.since ?? "") - Date.parse(b.since ?? ""));
  // The store and the scheduler can disagree while an issue changes lanes. It is shown in the first lane that has it.
  const placed = new Set(running.map(({ issue_id }) => issue_id));

  const { waiting, retrying } = queueOf(snapshot);
  const next: Card[] = [];
  for (const issue of waiting.values()) {
    if (next.length === limit) break;
    if (!placed.has(issue.id)) next.push(card(journal.recordOrNew(issue)));
  }
  const started = [...placed].filter((id) => waiting.has(id)).length;

  const laneOf = (pages: readonly RecordPage[], order: (a: DatedRecord, b: DatedRecord) => number): Lane => {
    const rows = pages.flatMap((page) => page.rows).sort(order);
    const own = rows.filter(
      ({ record: { issue } }) => !waiting.has(issue.id) && !placed.has(issue.id) && placed.add(issue.id),
    );
    return {
      count: pages.reduce((sum, { count }) => sum + count, own.length - rows.length),
      capped: pages.some(({ count }) => count === MAX_COUNT),
      cards: own.slice(0, limit).map(({ record, updatedAt }) => card(record, updatedAt)),
    };
  };
  const stuck = NEEDS_PERSON.map((standing) => dashboard.stillOpen(standing, terminalStates, limit));
  const drafts = kind === "local" ? [dashboard.inState(DRAFT_STATE, limit)] : [];
  const finished = FINISHED.map((standing) => dashboard.withStanding(standing, limit));
  return {
    running: { count: running.length, capped: false, cards: running.slice(0, limit) },
    waiting: { count: waiting.size - started, capped: false, cards: next },
    needs_person: laneOf([...stuck, ...drafts], () => 0),
    done: laneOf([...finished, dashboard.abandoned(limit + retrying.length)], (a, b) => b.updatedAt - a.updatedAt),
  };
}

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
  return {
    ...issueIdentity(issue),
    title: issue.title,
    state: issue.state,
    since: updatedAt === null ? null : iso(updatedAt),
    until: null,
    ...cardStatusOf(snapshot, record, seen),
    steps: stepStatusesOf(snapshot, record),
    totals: record.totals,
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
    const [last] = store.dashboard.recentEvents(issue.id, ["verdict", "issue_saved"], 1);
    const rejected = last?.type === "verdict" && last.decision === "reject";
    return { status: "draft", detail: rejected ? `create_review rejected it: ${last.notes}` : "it is a draft" };
  }
  if (isAtRest(standing)) return { status: standing.kind, detail: standing.reason ?? describeLanding(record) ?? null };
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
