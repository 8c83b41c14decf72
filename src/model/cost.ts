// Costs of which a part, or all, may be unknown: not every agent reports one.

export interface Cost {
  /** The part that is known; null if none is. */
  readonly cost_usd: number | null;
  /** Some of the work has no cost in `cost_usd`, so the true cost is at least that. */
  readonly cost_is_partial: boolean;
}

/** A finished turn. Agents report tokens and cost at different moments, so only a whole turn can be said to lack a cost. */
export interface Turn {
  readonly agent: string;
  readonly has_cost: boolean;
  /** It completed or used tokens. One that did neither may never have reached the model. */
  readonly worked: boolean;
}

/** The cost of these turns, given the sum that their agents reported. */
export function costOfTurns(cost_usd: number | null, turns: readonly Turn[]): Cost {
  const reporting = new Set(turns.filter((turn) => turn.has_cost).map((turn) => turn.agent));
  const lacking = turns.some(({ agent, has_cost, worked }) => !has_cost && (worked || !reporting.has(agent)));
  return { cost_usd, cost_is_partial: cost_usd !== null && lacking };
}

/** The sum of no costs is a known zero. */
export function sumOfCosts(costs: readonly Cost[]): Cost {
  const known = costs.flatMap(({ cost_usd }) => cost_usd ?? []);
  if (known.length === 0 && costs.length > 0) return { cost_usd: null, cost_is_partial: false };
  return {
    cost_usd: known.reduce((sum, cost) => sum + cost, 0),
    cost_is_partial: known.length < costs.length || costs.some((cost) => cost.cost_is_partial),
  };
}

export function describeCost({ cost_usd, cost_is_partial }: Cost): string {
  if (cost_usd === null || (cost_usd === 0 && cost_is_partial)) return "unknown";
  // Two decimals would show a small cost as zero.
  const amount = cost_usd > 0 && cost_usd < 0.005 ? cost_usd.toPrecision(1) : cost_usd.toFixed(2);
  return `${cost_is_partial ? "at least " : ""}$${amount}`;
}
