import type { LandingReport, LandingWait } from "../../model/landing.ts";
import type { PauseReport } from "../../model/pause.ts";
import type { Standing, StepStatus } from "../../model/record.ts";
import type { Spend } from "../../model/usage.ts";
import type { IssueIdentity } from "./state.ts";

/** A standing, except that `ready` is told apart: a local `draft`, `waiting` to run, or `inactive` in the tracker. */
export type Status = Exclude<Standing["kind"], "ready"> | "waiting" | "draft" | "inactive";

export interface StepProgress {
  readonly name: string;
  readonly status: StepStatus | "running" | "awaiting_approval" | "pending";
}

/** What has become of an issue's finished work. */
export interface CardLanding extends LandingReport {
  /** The address of its pull request; null for a local branch. */
  readonly request: string | null;
  readonly branch: string | null;
  /** The kind of `waiting`. */
  readonly waits_for: LandingWait["kind"] | null;
  readonly accepted: boolean;
}

export interface Card extends IssueIdentity {
  readonly title: string;
  readonly state: string;
  readonly status: Status;
  /** Why it is not running, or what its agent last did. */
  readonly detail: string | null;
  /** When its run began, or it last changed. */
  readonly since: string | null;
  /** When a wait ends by itself. */
  readonly until: string | null;
  readonly steps: readonly StepProgress[];
  readonly totals: Spend;
  /** Some of the work has no cost in `totals`, so the true cost is at least that. */
  readonly cost_is_partial: boolean;
  /** Null until there is finished work on a branch. */
  readonly landing: CardLanding | null;
}

export interface Lane {
  readonly count: number;
  /** Always false: `count` is exact. */
  readonly capped: boolean;
  readonly cards: readonly Card[];
  /** How many of its issues wait for a person. They come first. */
  readonly needs_person: number;
}

export interface SearchResults {
  readonly count: number;
  readonly issues: readonly (Card & { readonly labels: readonly string[] })[];
}

/** How much of one of the budget's daily limits has been used. */
export interface DailyLimit {
  readonly name: "max_daily_cost_usd" | "max_daily_tokens";
  /** Null if nothing of the kind has been reported today. */
  readonly used: number | null;
  readonly limit: number;
  readonly resets_at: string;
}

export interface ParkedIssue {
  readonly issue: string;
  readonly title: string;
  readonly reason: string | null;
  readonly version: string;
}

export type RetryResult =
  | { readonly ok: true; readonly issue: string; readonly message: string }
  | { readonly ok: false; readonly issue: string; readonly error: { readonly code: string; readonly message: string } };

export const LANE_NAMES = ["needs_person", "review", "running", "waiting", "inactive", "done"] as const;
export type LaneName = (typeof LANE_NAMES)[number];

export interface BoardView {
  readonly project: string;
  readonly tracker: string;
  /** Off loopback, reading needs the token too. */
  readonly token_required: boolean;
  readonly slots: number;
  readonly lanes: Readonly<Record<LaneName, Lane>>;
  /** How many issues wait for a person, in any lane, and how many of those are parked. */
  readonly needs_person: number;
  readonly parked: number;
  readonly daily_limits: readonly DailyLimit[];
  readonly problems: { readonly errors: number; readonly warnings: number };
  readonly paused_until: string | null;
  readonly paused: readonly PauseReport[];
  readonly warnings: readonly { readonly at: string; readonly message: string }[];
}
