// The arithmetic of `rostrum report`. `store/report-queries.ts` reads what it is given.
import { type Cost, costOfTurns, sumOfCosts, type Turn } from "./cost.ts";
import { dateOf } from "./period.ts";
import type { Standing } from "./record.ts";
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

export interface DatedTurn extends Turn {
  readonly issue_id: string;
  readonly at: number;
  readonly step: string;
}

/** Spend that lies within one day. A cost of zero may be an unknown one. */
export interface DatedSpend {
  readonly at: number;
  readonly agent: string;
  readonly step: string;
  readonly total_tokens: number;
  readonly cost_usd: number;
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
  /** Oldest first. */
  readonly failures: readonly Failure[];
}

export interface Spending extends Cost {
  /** Null if no agent reported any. */
  readonly total_tokens: number | null;
}

export interface MergedIssue extends Cost {
  readonly issue: string;
  readonly title: string;
  readonly merged_at: string;
  readonly reworked: boolean;
  readonly attempts: number;
  /** The time that its runs took. */
  readonly duration_ms: number;
  /** From its first run to its merge. */
  readonly elapsed_ms: number;
}

export interface StepFailures {
  readonly step: string | null;
  readonly count: number;
  /** The commonest first, each with the latest issue that had it. */
  readonly causes: readonly { readonly cause: string; readonly count: number; readonly issue: string }[];
}

export interface Report extends Spending {
  readonly since: string;
  readonly until: string;
  readonly finished: number;
  readonly merged: number;
  readonly parked: number;
  readonly merged_without_rework: number;
  /** From 0 to 1; null if nothing was merged. */
  readonly share_without_rework: number | null;
  /** Means; null if nothing was merged. */
  readonly per_merged_issue: (Cost & Pick<MergedIssue, "duration_ms" | "elapsed_ms">) | null;
  /** The latest first. */
  readonly merged_issues: readonly MergedIssue[];
  /** The step that failed most often first. */
  readonly failures: readonly StepFailures[];
  /** Oldest first, without the days on which no agent worked. */
  readonly by_day: readonly (Spending & { readonly day: string })[];
  readonly by_agent: readonly (Spending & { readonly agent: string })[];
  readonly by_step: readonly (Spending & { readonly step: string })[];
}

export function reportFrom({ since, until, issues, turns, spend, failures }: ReportFacts): Report {
  const merged = mergedIssues(issues, turns);
  const withoutRework = merged.filter(({ reworked }) => !reworked).length;
  const parts = spendingParts(
    spend,
    turns.filter(({ at }) => at >= since),
  );
  const by = (key: "day" | "agent" | "step"): [string, Spending][] =>
    [...groupBy(parts, (part) => part[key])].map(([name, own]) => [name, sumOfSpending(own)]);
  return {
    since: iso(since),
    until: iso(until),
    finished: issues.filter(({ standing }) => standing === "complete").length,
    merged: merged.length,
    parked: issues.filter(({ standing }) => standing === "parked").length,
    ...sumOfSpending(parts),
    merged_without_rework: withoutRework,
    share_without_rework: merged.length === 0 ? null : withoutRework / merged.length,
    per_merged_issue: meansOf(merged),
    merged_issues: merged,
    failures: failuresByStep(failures),
    by_day: by("day")
      .map(([day, sum]) => ({ day, ...sum }))
      .sort((a, b) => (a.day < b.day ? -1 : 1)),
    by_agent: by("agent")
      .map(([agent, sum]) => ({ agent, ...sum }))
      .sort(costliestFirst),
    by_step: by("step")
      .map(([step, sum]) => ({ step, ...sum }))
      .sort(costliestFirst),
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

/** One part for each day, agent and step. The turns say whether a cost is known, and add the agents that report nothing. */
function spendingParts(
  spend: readonly DatedSpend[],
  turns: readonly DatedTurn[],
): (Spending & Record<"day" | "agent" | "step", string>)[] {
  const groups = groupBy([...spend, ...turns], ({ at, agent, step }) => JSON.stringify([dateOf(at), agent, step]));
  return [...groups.values()].map((group) => {
    const [{ at, agent, step }] = group;
    const ownTurns = group.filter((each) => "has_cost" in each);
    const ownSpend = group.filter((each) => "cost_usd" in each);
    const cost = sum(ownSpend.map((each) => each.cost_usd));
    const isKnown = cost > 0 || ownTurns.some((turn) => turn.has_cost);
    const total_tokens = sum(ownSpend.map((each) => each.total_tokens)) || null;
    return { day: dateOf(at), agent, step, ...costOfTurns(isKnown ? cost : null, ownTurns), total_tokens };
  });
}

function sumOfSpending(parts: readonly Spending[]): Spending {
  const tokens = parts.flatMap(({ total_tokens }) => total_tokens ?? []);
  return { ...sumOfCosts(parts), total_tokens: tokens.length === 0 && parts.length > 0 ? null : sum(tokens) };
}

function costliestFirst(a: Spending, b: Spending): number {
  return (b.cost_usd ?? 0) - (a.cost_usd ?? 0) || (b.total_tokens ?? 0) - (a.total_tokens ?? 0);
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
  return clip(line.replace(/^budget\..*?; the last error: /, "").replace(/:$/, ""), CAUSE_LENGTH) || "it failed";
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
