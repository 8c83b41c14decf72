/** Tokens as an agent reports them. What it does not report is null, not zero. */
export interface Usage {
  /** Cached tokens included. */
  readonly input_tokens: number | null;
  readonly cached_input_tokens: number | null;
  readonly output_tokens: number | null;
  readonly total_tokens: number | null;
}

/** What a budget limits. */
export interface Spend {
  readonly usage: Usage;
  readonly cost_usd: number | null;
  readonly ms: number;
}

/** USD for a million tokens. */
export interface Price {
  readonly input: number;
  readonly cached_input?: number;
  readonly output: number;
}

export const NO_USAGE: Usage = {
  input_tokens: null,
  cached_input_tokens: null,
  output_tokens: null,
  total_tokens: null,
};

export const NO_SPEND: Spend = { usage: NO_USAGE, cost_usd: null, ms: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input_tokens: add(a.input_tokens, b.input_tokens),
    cached_input_tokens: add(a.cached_input_tokens, b.cached_input_tokens),
    output_tokens: add(a.output_tokens, b.output_tokens),
    total_tokens: add(a.total_tokens, b.total_tokens),
  };
}

export function addSpend(a: Spend, b: Partial<Spend>): Spend {
  return {
    usage: addUsage(a.usage, b.usage ?? NO_USAGE),
    cost_usd: add(a.cost_usd, b.cost_usd ?? null),
    ms: a.ms + (b.ms ?? 0),
  };
}

/** Null if there is no price, or the tokens are not known. */
export function costOf(usage: Usage, price: Price | undefined): number | null {
  const { input_tokens: input, output_tokens: output } = usage;
  if (price === undefined || input === null || output === null) return null;
  const cached = Math.min(usage.cached_input_tokens ?? 0, input);
  return ((input - cached) * price.input + cached * (price.cached_input ?? price.input) + output * price.output) / 1e6;
}

function add(a: number | null, b: number | null): number | null {
  return a === null ? b : a + (b ?? 0);
}
