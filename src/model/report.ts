// The arithmetic of `rostrum report`. `store/report-queries.ts` reads what it is given.

import { costOfTurns, sumOfCosts } from "./cost.ts";
import { groupBy, sum } from "./grouping.ts";
import { type Intervals, timeZone } from "./period.ts";
import { errorInOverBudget } from "./reasons.ts";
import type { Standing } from "./record.ts";
import type { MergedIssue, Report, StepFailures } from "./report-types.ts";
import { type DatedSpend, type DatedTurn, spendingReport } from "./spending.ts";
import { clip } from "./text.ts";
import { iso } from "./time.ts";

const CAUSES_FOR_A_STEP = 5;
const CAUSE_LENGTH = 200;

/** An issue that came to rest or was merged in the period. Its figures are for all its work, however old. */
export interface IssueFacts {
  readonly id: string;
  readonly identifier: string;
  readonly title: string;
  readonly standing: Standing["kind"];
  readonly attempts: number;
  readonly cost_usd: number | null;
  readonly duration_ms: number;
  /** Null unless it was merged in the period. */
  readonly merge: { readonly at: number; readonly started_at: number; readonly reworked: boolean } | null;
}

/** What an issue spent within the period. */
export interface IssueSpend {
  readonly id: string;
  readonly identifier: string;
  readonly title: string;
  readonly total_tokens: number | null;
  readonly cost_usd: number | null;
}

export interface Failure {
  readonly issue: string;
  /** Null outside the steps, as in a hook or a push. */
  readonly step: string | null;
  readonly rejected: boolean;
  readonly reason: string | null;
}

export interface ReportFacts {
  readonly since: number;
  readonly until: number;
  readonly issues: readonly IssueFacts[];
  /** Those of the period, and all those of the issues that were merged in it. */
  readonly turns: readonly DatedTurn[];
  readonly spend: readonly DatedSpend[];
  readonly intervals: Intervals;
  /** The costliest first. */
  readonly costliest: readonly IssueSpend[];
  /** Oldest first. */
  readonly failures: readonly Failure[];
}

export function reportFrom(facts: ReportFacts): Report {
  const { since, until, issues, turns, spend, intervals, costliest, failures } = facts;
  const merged = mergedIssues(issues, turns);
  const withoutRework = merged.filter(({ reworked }) => !reworked).length;
  const ownTurns = turns.filter(({ at }) => at >= since);
  return {
    since: iso(since),
    until: iso(until),
    time_zone: timeZone(),
    finished: issues.filter(({ standing }) => standing === "complete").length,
    merged: merged.length,
    parked: issues.filter(({ standing }) => standing === "parked").length,
    ...spendingReport([...spend, ...ownTurns], intervals),
    merged_without_rework: withoutRework,
    share_without_rework: merged.length === 0 ? null : withoutRework / merged.length,
    per_merged_issue: meansOf(merged),
    merged_issues: merged,
    failures: failuresByStep(failures),
    costliest_issues: costliest.map(({ id, identifier, title, total_tokens, cost_usd }) => {
      const its = ownTurns.filter(({ issue_id }) => issue_id === id);
      return { issue: identifier, title, ...costOfTurns(cost_usd, its), total_tokens };
    }),
  };
}

function mergedIssues(issues: readonly IssueFacts[], turns: readonly DatedTurn[]): MergedIssue[] {
  const turnsOf = groupBy(turns, (turn) => turn.issue_id);
  return issues
    .flatMap(({ id, identifier, title, attempts, cost_usd, duration_ms, merge }) =>
      merge === null
        ? []
        : {
            issue: identifier,
            title,
            merged_at: iso(merge.at),
            reworked: merge.reworked,
            attempts,
            ...costOfTurns(cost_usd, turnsOf.get(id) ?? []),
            duration_ms,
            elapsed_ms: Math.max(0, merge.at - merge.started_at),
          },
    )
    .sort((a, b) => Number(a.merged_at < b.merged_at) - Number(a.merged_at > b.merged_at));
}

function meansOf(merged: readonly MergedIssue[]): Report["per_merged_issue"] {
  if (merged.length === 0) return null;
  const { cost_usd, cost_is_partial } = sumOfCosts(merged);
  return {
    cost_usd: cost_usd === null ? null : cost_usd / merged.length,
    cost_is_partial,
    duration_ms: Math.round(sum(merged.map((issue) => issue.duration_ms)) / merged.length),
    elapsed_ms: Math.round(sum(merged.map((issue) => issue.elapsed_ms)) / merged.length),
  };
}

function failuresByStep(failures: readonly Failure[]): StepFailures[] {
  const commonestFirst = (a: { count: number }, b: { count: number }): number => b.count - a.count;
  return [...groupBy(failures.toReversed(), ({ step }) => step)]
    .map(([step, own]) => ({
      step,
      count: own.length,
      // Causes that differ only in a number or a commit are one.
      causes: [...groupBy(own, (failure) => causeOf(failure).replace(/\b[\da-f]{7,}\b|\d+/g, "0")).values()]
        .map((alike) => ({ cause: causeOf(alike[0]), count: alike.length, issue: alike[0].issue }))
        .sort(commonestFirst)
        .slice(0, CAUSES_FOR_A_STEP),
    }))
    .sort(commonestFirst);
}

/** No two reviewers' notes are alike, and what follows an error's first line is a process's output. */
function causeOf({ rejected, reason }: Failure): string {
  if (rejected) return "the reviewer rejected the work";
  const [line = ""] = (reason ?? "").trim().split("\n", 1);
  return clip(errorInOverBudget(line).replace(/:$/, ""), CAUSE_LENGTH) || "it failed";
}
