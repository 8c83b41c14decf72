import type { Card } from "./board.ts";
import type { RetryRow, RunningRow } from "./state.ts";

export const ACTIONS = ["approve", "reject", "say", "stop", "retry"] as const;
export type Action = (typeof ACTIONS)[number];

export interface BudgetUse {
  readonly name: string;
  readonly used: number | null;
  readonly limit: number | null;
}

export interface IssueView extends Card {
  /** Stands for the state that this view shows. An action that carries it is refused in any other state. */
  readonly version: string;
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

export interface CreatedIssue {
  readonly issue: { readonly identifier: string; readonly state: string };
  readonly review: { readonly decision: string; readonly notes: string } | null;
}
