import { RostrumError } from "../model/error.ts";
import { normalizeIssue, normalizeName } from "../model/issue.ts";
import type { IssueRecord, Progress } from "../model/record.ts";
import { iso, MINUTE_MS } from "../model/time.ts";
import type { Budget } from "../workflow/workflow.ts";
import { actionsOf, localActionsOf } from "./allowed-actions.ts";
import type { BudgetUse, IssueView } from "./api/issue.ts";
import { cardOf, lastSeenIssue } from "./card-view.ts";
import type { DaemonSnapshot } from "./daemon-snapshot.ts";
import { draftReviewOf } from "./draft-review.ts";
import { retryRow, runningRow } from "./state-view.ts";
import { summarizeEvent } from "./timeline-view.ts";

const RECENT_EVENTS = 20;

/** A remote tracker is not asked: a request that needs no token must not use up its rate limit. */
export function recordNamed({ store, scheduler }: DaemonSnapshot, identifier: string): IssueRecord {
  const record = store.journal.recordByIdentifier(identifier);
  if (record) return record;
  const wanted = normalizeName(identifier);
  for (const [, { issue }] of scheduler.seen) {
    if (issue && normalizeName(issue.identifier) === wanted) return store.journal.recordOrNew(issue);
  }
  throw new RostrumError("issue_not_found", `Rostrum knows no issue ${identifier}`);
}

/** The fields that Symphony specifies, and what the issue's page adds to it. `reviewing` is of `create_review`. */
export function issueView(
  snapshot: DaemonSnapshot,
  record: IssueRecord,
  reviewing: boolean,
): Omit<IssueView, "version" | "pending_step"> {
  const { store, workflow } = snapshot;
  const { issue, workspace, attempts } = record;
  const events = store.journal.eventsBefore(Number.MAX_SAFE_INTEGER, issue.id, RECENT_EVENTS);
  const seen = lastSeenIssue(snapshot, issue.id);
  const card = cardOf(snapshot, record, events.at(-1)?.at ?? null);
  const review = card.status === "draft" ? draftReviewOf(store, record, reviewing) : null;
  const retry = retryRow(record);
  const retries = retry?.attempt ?? Math.max(0, attempts - 1);
  const log = { label: "latest", path: null, url: `/api/v1/${encodeURIComponent(issue.identifier)}/events` };
  return {
    ...card,
    workspace: {
      path: workspace && !workspace.removed ? workspace.path : null,
      branch: workspace?.branch ?? null,
      host: workspace?.host ?? null,
    },
    attempts: { restart_count: Math.max(0, retries - 1), current_retry_attempt: retries },
    running: runningRow(snapshot, record),
    retry,
    logs: { codex_session_logs: attempts > 0 ? [log] : [] },
    recent_events: events.map((event) => ({ at: iso(event.at), event: event.type, message: summarizeEvent(event) })),
    last_error: record.last_run?.error ?? null,
    tracked: {},
    description: seen?.description ?? null,
    labels: seen?.labels ?? [],
    pull_request: record.pull_request,
    budget: budgetUseOf(workflow.budget, record.progress),
    actions: actionsOf(card, seen ?? normalizeIssue(issue), workflow),
    local_actions: localActionsOf(card, workflow, review),
    priority: seen?.priority ?? null,
    review,
    queued_messages: record.messages,
    comments: store.journal.withoutSecrets(store.localIssues.comments(issue.id)),
  };
}

function budgetUseOf(budget: Budget, { spend, failures }: Progress): BudgetUse[] {
  const used = [
    ["max_tokens", spend.usage.total_tokens],
    ["max_cost_usd", spend.cost_usd],
    ["max_minutes", spend.ms / MINUTE_MS],
    ["max_attempts", failures],
  ] as const;
  return used.map(([name, amount]) => ({ name, used: amount, limit: budget[name] ?? null }));
}
