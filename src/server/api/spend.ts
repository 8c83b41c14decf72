import type { Tokens } from "./state.ts";

export interface SpendRow extends Tokens {
  readonly hour: string;
  readonly agent: string;
  readonly step: string;
  readonly cost_usd: number;
  /** False if no cost was reported or priced, so that `cost_usd` is 0 for want of a figure. */
  readonly cost_known: boolean;
}
