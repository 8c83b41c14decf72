import { basename } from "node:path";
import { warningsInForce } from "../daemon/warnings.ts";
import { pauseReportOf } from "../model/pause.ts";
import { isError } from "../model/problem.ts";
import { firstAndLastLine } from "../model/text.ts";
import { iso, startOfDay } from "../model/time.ts";
import type { BoardView, Card, DailyLimit, Lane, LaneName, SearchResults } from "./api/board.ts";
import { cardOf } from "./card-view.ts";
import { type DaemonSnapshot, pausesOf } from "./daemon-snapshot.ts";
import type { IndexedIssue } from "./issue-index.ts";
import { search } from "./issue-search.ts";
import { knownIssues, lanesOf, reviewNeedsPerson } from "./lanes.ts";
import { SUMMARY_LENGTH } from "./timeline-view.ts";
import { lastLoad } from "./workflow-view.ts";

const MAX_WARNINGS = 3;

interface Page {
  readonly offset: number;
  readonly limit: number;
}

/** Each lane has its first `limit` cards. */
export function boardView(snapshot: DaemonSnapshot, limit: number): Omit<BoardView, "token_required"> {
  const { workflow, store, now } = snapshot;
  const { problems } = lastLoad(snapshot);
  const errors = problems.filter(isError).length;
  const pauses = pausesOf(snapshot);
  const pausedUntil = Math.max(0, ...pauses.map(({ until }) => until ?? 0));
  const warnings = warningsInForce(store, now).slice(-MAX_WARNINGS);
  const issues = lanesOf(snapshot);
  const lane = (name: LaneName): Lane => pageOfLane(snapshot, name, issues[name], { offset: 0, limit });
  const lanes = {
    needs_person: lane("needs_person"),
    review: lane("review"),
    running: lane("running"),
    waiting: lane("waiting"),
    inactive: lane("inactive"),
    done: lane("done"),
  };
  return {
    project: basename(workflow.dir),
    tracker: workflow.tracker.kind,
    slots: workflow.maxConcurrent,
    lanes,
    needs_person: lanes.needs_person.needs_person + lanes.review.needs_person,
    parked: issues.needs_person.filter(({ standing }) => standing === "parked").length,
    daily_limits: dailyLimitsOf(snapshot),
    problems: { errors, warnings: problems.length - errors },
    paused_until: pausedUntil > now ? iso(pausedUntil) : null,
    paused: pauses.map(pauseReportOf),
    warnings: warnings.map(({ at, message }) => ({ at: iso(at), message: firstAndLastLine(message, SUMMARY_LENGTH) })),
  };
}

export function laneView(snapshot: DaemonSnapshot, name: LaneName, page: Page): Lane {
  return pageOfLane(snapshot, name, lanesOf(snapshot)[name], page);
}

export function searchView(snapshot: DaemonSnapshot, query: string, { offset, limit }: Page): SearchResults {
  const found = search(knownIssues(snapshot), query);
  const shown = found.slice(offset, offset + limit);
  return { count: found.length, issues: shown.map((each) => ({ ...briefCard(snapshot, each), labels: each.labels })) };
}

function pageOfLane(snapshot: DaemonSnapshot, name: LaneName, issues: IndexedIssue[], { offset, limit }: Page): Lane {
  const needing = name === "review" ? issues.filter(reviewNeedsPerson) : name === "needs_person" ? issues : [];
  // A queued issue is told by what it waits for, and not by when it last changed.
  const card = (each: IndexedIssue): Card =>
    briefCard(snapshot, name === "waiting" ? { ...each, updatedAt: null } : each);
  const cards = issues.slice(offset, offset + limit).map(card);
  return { count: issues.length, capped: false, cards, needs_person: needing.length };
}

function briefCard(snapshot: DaemonSnapshot, { issue, updatedAt }: IndexedIssue): Card {
  const card = cardOf(snapshot, snapshot.store.journal.recordWithoutOutputs(issue), updatedAt);
  return { ...card, detail: card.detail && firstAndLastLine(card.detail, SUMMARY_LENGTH) };
}

function dailyLimitsOf({ workflow: { budget }, spentToday, now }: DaemonSnapshot): DailyLimit[] {
  const used = [
    ["max_daily_cost_usd", spentToday.cost_usd],
    ["max_daily_tokens", spentToday.usage.total_tokens],
  ] as const;
  return used.flatMap(([name, amount]) => {
    const limit = budget[name];
    return limit === undefined ? [] : { name, used: amount, limit, resets_at: iso(startOfDay(now, 1)) };
  });
}
