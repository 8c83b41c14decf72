// What was spent in a report's period, summed by time, agent and step.
import { type Cost, costOfTurns, sumOfCosts, type Turn } from "./cost.ts";
import { groupBy, sum } from "./grouping.ts";
import { dateOf, type Intervals, localIso } from "./period.ts";

export interface DatedTurn extends Turn {
  readonly issue_id: string;
  readonly at: number;
  readonly step: string;
}

/** Spend that lies within one day and one interval. A cost of zero may be an unknown one. */
export interface DatedSpend {
  readonly at: number;
  readonly agent: string;
  readonly step: string;
  readonly total_tokens: number;
  readonly cost_usd: number;
}

export interface Spending extends Cost {
  /** Null if no agent reported any. */
  readonly total_tokens: number | null;
}

/** What one agent spent in one step. */
export interface SpendingPart extends Spending {
  readonly agent: string;
  readonly step: string;
}

export interface SpendingOverTime {
  readonly unit: Intervals["unit"];
  /** Oldest first, the empty ones too. `start` is in this machine's time, with its offset. */
  readonly intervals: readonly { readonly start: string; readonly parts: readonly SpendingPart[] }[];
}

export interface SpendingReport extends Spending {
  /** Oldest first, without the days on which no agent worked. */
  readonly by_day: readonly (Spending & { readonly day: string })[];
  readonly by_agent: readonly (Spending & { readonly agent: string })[];
  readonly by_step: readonly (Spending & { readonly step: string })[];
  readonly over_time: SpendingOverTime;
}

export function spendingReport(work: readonly (DatedSpend | DatedTurn)[], { unit, starts }: Intervals): SpendingReport {
  const days = [...groupBy(work, ({ at }) => dateOf(at))].map(([day, own]) => ({ day, parts: partsOf(own) }));
  const parts = days.flatMap((day) => day.parts);
  const by = (key: "agent" | "step"): [string, Spending][] =>
    [...groupBy(parts, (part) => part[key])].map(([name, own]) => [name, sumOfSpending(own)]);
  const workFrom = groupBy(work, ({ at }) => starts.findLast((start) => start <= at));
  return {
    ...sumOfSpending(parts),
    by_day: days.map(({ day, parts }) => ({ day, ...sumOfSpending(parts) })).sort((a, b) => (a.day < b.day ? -1 : 1)),
    by_agent: by("agent")
      .map(([agent, total]) => ({ agent, ...total }))
      .sort(costliestFirst),
    by_step: by("step")
      .map(([step, total]) => ({ step, ...total }))
      .sort(costliestFirst),
    over_time: {
      unit,
      intervals: starts.map((start) => ({ start: localIso(start), parts: partsOf(workFrom.get(start) ?? []) })),
    },
  };
}

export function sumOfSpending(parts: readonly Spending[]): Spending {
  const tokens = parts.flatMap(({ total_tokens }) => total_tokens ?? []);
  return { ...sumOfCosts(parts), total_tokens: tokens.length === 0 && parts.length > 0 ? null : sum(tokens) };
}

/** The turns say whether a cost is known, and add the agents that report nothing. */
function partsOf(work: readonly (DatedSpend | DatedTurn)[]): SpendingPart[] {
  const groups = [...groupBy(work, ({ agent }) => agent).values()].flatMap((own) => [
    ...groupBy(own, ({ step }) => step).values(),
  ]);
  return groups.map((group) => {
    const [{ agent, step }] = group;
    const turns = group.filter((each) => "has_cost" in each);
    const spend = group.filter((each) => "cost_usd" in each);
    const cost = sum(spend.map((each) => each.cost_usd));
    const isKnown = cost > 0 || turns.some((turn) => turn.has_cost);
    const total_tokens = sum(spend.map((each) => each.total_tokens)) || null;
    return { agent, step, ...costOfTurns(isKnown ? cost : null, turns), total_tokens };
  });
}

function costliestFirst(a: Spending, b: Spending): number {
  return (b.cost_usd ?? 0) - (a.cost_usd ?? 0) || (b.total_tokens ?? 0) - (a.total_tokens ?? 0);
}
