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
  /** Null until there is finished work on a branch. */
  readonly landing: CardLanding | null;
}

export interface Lane {
  readonly count: number;
  /** Counting stopped early, so there may be more than `count`. */
  readonly capped: boolean;
  readonly cards: readonly Card[];
}

export type LaneName = "needs_person" | "running" | "waiting" | "done";

export interface BoardView {
  readonly project: string;
  readonly tracker: string;
  /** Off loopback, reading needs the token too. */
  readonly token_required: boolean;
  readonly slots: number;
  readonly lanes: Readonly<Record<LaneName, Lane>>;
  readonly problems: { readonly errors: number; readonly warnings: number };
  readonly paused_until: string | null;
  readonly paused: readonly PauseReport[];
  readonly warnings: readonly { readonly at: string; readonly message: string }[];
}
