// The HTTP API's responses, shared by the server and the page. Fields are only ever added. Times are ISO 8601 text.
import type { PauseReport } from "../model/pause.ts";
import type { Problem } from "../model/problem.ts";
import type { Phase, Standing, StepStatus } from "../model/record.ts";
import type { Spend } from "../model/usage.ts";

export const ACTIONS = ["approve", "reject", "say", "stop", "retry"] as const;
export type Action = (typeof ACTIONS)[number];

export interface Tokens {
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly total_tokens: number;
}

interface IssueIdentity {
  readonly issue_id: string;
  readonly issue_identifier: string;
  readonly issue_url: string | null;
}

export interface RunningRow extends IssueIdentity {
  readonly state: string;
  readonly session_id: string | null;
  readonly turn_count: number;
  readonly last_event: string;
  readonly last_message: string;
  readonly started_at: string;
  readonly last_event_at: string;
  readonly tokens: Tokens;
}

export interface RetryRow extends IssueIdentity {
  readonly attempt: number;
  readonly due_at: string;
  readonly error: string | null;
}

/** A standing, except that `ready` is told apart: a local `draft`, `waiting` to run, or `inactive` in the tracker. */
export type Status = Exclude<Standing["kind"], "ready"> | "waiting" | "draft" | "inactive";

export interface StepProgress {
  readonly name: string;
  readonly status: StepStatus | "running" | "awaiting_approval" | "pending";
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

export interface BudgetUse {
  readonly name: string;
  readonly used: number | null;
  readonly limit: number | null;
}

export interface IssueView extends Card {
  readonly workspace: { readonly path: string | null; readonly branch: string | null; readonly host: string | null };
  readonly attempts: { readonly restart_count: number; readonly current_retry_attempt: number };
  readonly running: RunningRow | null;
  readonly retry: RetryRow | null;
  readonly logs: {
    readonly codex_session_logs: readonly { readonly label: string; readonly path: null; readonly url: string }[];
  };
  readonly recent_events: readonly { readonly at: string; readonly event: string; readonly message: string }[];
  readonly last_error: string | null;
  readonly tracked: Record<never, never>;
  readonly description: string | null;
  readonly labels: readonly string[];
  readonly pull_request: string | null;
  readonly budget: readonly BudgetUse[];
  /** The actions that are allowed in its status. */
  readonly actions: readonly Action[];
  readonly queued_messages: readonly string[];
  readonly comments: readonly { readonly author: string; readonly text: string; readonly created_at: string }[];
}

export interface TimelineEntry {
  /** The `seq` of the event that began it. */
  readonly seq: number;
  readonly at: string;
  readonly kind: "step" | "turn" | "hook" | "verdict" | "person" | "note";
  readonly name: string;
  status: string | null;
  duration_ms: number | null;
  /** A reason, an error or notes. */
  detail: string | null;
  output: string | null;
  tokens: number | null;
  /** The event `seq` holds the exact prompt. False once the transcript has expired. */
  has_prompt: boolean;
  readonly entries: TimelineEntry[];
}

export interface Attempt {
  readonly seq: number;
  /** Null for what came before the first attempt that is shown. */
  readonly number: number | null;
  readonly at: string;
  readonly reason: string | null;
  readonly entries: TimelineEntry[];
}

export interface TimelineView {
  readonly attempts: readonly Attempt[];
  /** Only the latest part is given. */
  readonly truncated: boolean;
}

export interface DiffView {
  readonly branch: string | null;
  readonly base: string | null;
  /** Null where there is no workspace yet, or no git. */
  readonly diff: string | null;
}

export interface StepView {
  readonly name: string;
  readonly phase: Phase;
  readonly kind: "prompt" | "verdict" | "run";
  /** For a route, its last agent. */
  readonly agent: string | null;
  /** Empty if the step has only one agent. The last entry has no `when`. */
  readonly route: readonly { readonly when: string | null; readonly use: string }[];
  /** Its template or command. */
  readonly source: string;
  readonly when: string | null;
  readonly skip_if: readonly string[];
  readonly approve: boolean;
  readonly on_error: "fail" | "continue";
  readonly on_reject: string | null;
  readonly max_rounds: number;
}

export interface HookView {
  readonly event: string;
  readonly class: string | null;
  readonly runs: string;
  readonly when: string | null;
  /** What it runs with, and where that choice came from. */
  readonly description: string;
}

export interface WorkflowView {
  readonly file: string;
  readonly tracker: string;
  readonly workspace_mode: string;
  readonly continuous: boolean;
  /** The file as it is now has errors, and the rest describes the last good version. */
  readonly refused: boolean;
  /** With paths from the workflow's folder. */
  readonly problems: readonly Problem[];
  readonly steps: readonly StepView[];
  readonly hooks: readonly HookView[];
  readonly agents: readonly { readonly name: string; readonly kind: string; readonly model: string | null }[];
}

export interface SpendRow extends Tokens {
  readonly hour: string;
  readonly agent: string;
  readonly step: string;
  readonly cost_usd: number;
  /** False if no cost was reported or priced, so that `cost_usd` is 0 for want of a figure. */
  readonly cost_known: boolean;
}

export interface CreatedIssue {
  readonly issue: { readonly identifier: string; readonly state: string };
  readonly review: { readonly decision: string; readonly notes: string } | null;
}
