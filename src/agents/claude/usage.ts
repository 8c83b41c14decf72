import * as z from "zod";
import type { AgentEvent } from "../session.ts";
import {
  addTokens,
  isZero,
  maxTokens,
  NO_TOKENS,
  subtractTokens,
  type Tokens,
  tokenCount,
  usageOf,
} from "../tokens.ts";

/** One call's usage in the Messages API, where `input_tokens` leaves out the cache. */
export const callUsage = z
  .object({
    input_tokens: tokenCount,
    cache_read_input_tokens: tokenCount,
    cache_creation_input_tokens: tokenCount,
    output_tokens: tokenCount,
  })
  .transform(
    (usage): Tokens => ({
      input: usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
      cached: usage.cache_read_input_tokens,
      output: usage.output_tokens,
    }),
  );

/** The session's usage by model, added up. */
export const modelUsage = z
  .record(
    z.string(),
    z.object({
      inputTokens: tokenCount,
      cacheReadInputTokens: tokenCount,
      cacheCreationInputTokens: tokenCount,
      outputTokens: tokenCount,
    }),
  )
  .transform((models) =>
    Object.values(models)
      .map((usage) => ({
        input: usage.inputTokens + usage.cacheReadInputTokens + usage.cacheCreationInputTokens,
        cached: usage.cacheReadInputTokens,
        output: usage.outputTokens,
      }))
      .reduce(addTokens, NO_TOKENS),
  );

/** Claude Code's own running count, which goes on across turns and resumes. */
export interface Totals {
  readonly tokens: Tokens;
  readonly cost: number;
}

/**
 * Reports a turn's spending from two sources: the streamed calls, which arrive first, and Claude Code's totals, which
 * add the cost and the calls that are not streamed. The greater of the two counts.
 */
export class UsageCounter {
  readonly #onEvent: (event: AgentEvent) => void;
  /** The totals when the turn began; null while a resumed session has not told us. */
  #base: Totals | null;
  readonly #calls = new Map<string, Tokens>();
  /** The sum of `#calls`. */
  #streamed = NO_TOKENS;
  #reported: Totals = { tokens: NO_TOKENS, cost: 0 };

  constructor(resumed: boolean, onEvent: (event: AgentEvent) => void) {
    this.#base = resumed ? null : this.#reported;
    this.#onEvent = onEvent;
  }

  /** A call may be seen several times as it streams. */
  onCall(id: string, tokens: Tokens): void {
    const before = this.#calls.get(id) ?? NO_TOKENS;
    this.#calls.set(id, maxTokens(before, tokens));
    this.#streamed = addTokens(this.#streamed, subtractTokens(tokens, before));
    this.#report(this.#streamed, 0);
  }

  onTotals({ tokens, cost }: Totals): void {
    if (this.#base) this.#report(subtractTokens(tokens, this.#base.tokens), cost - this.#base.cost);
  }

  /** Between turns nothing is in flight, so both counts start again from the totals. */
  endTurn(totals: Totals): void {
    this.onTotals(totals);
    this.#base = totals;
    this.#calls.clear();
    this.#streamed = NO_TOKENS;
    this.#reported = { tokens: NO_TOKENS, cost: 0 };
  }

  #report(tokens: Tokens, cost: number): void {
    const before = this.#reported;
    this.#reported = { tokens: maxTokens(tokens, before.tokens), cost: Math.max(cost, before.cost) };
    const added = subtractTokens(tokens, before.tokens);
    const cost_usd = cost > before.cost ? cost - before.cost : null;
    if (!isZero(added) || cost_usd !== null) this.#onEvent({ type: "spent", usage: usageOf(added), cost_usd });
  }
}
