import type { Card } from "./board.ts";
import type { RetryRow, RunningRow } from "./state.ts";

export const ACTIONS = ["accept", "approve", "reject", "say", "stop", "retry"] as const;
export type Action = (typeof ACTIONS)[number];

/** What can be done to an issue of the local tracker. `resubmit` sends a draft through `create_review`, and `admit` past it. */
export const LOCAL_ACTIONS = ["resubmit", "admit", "reopen", "edit", "comment", "cancel"] as const;
export type LocalAction = (typeof LOCAL_ACTIONS)[number];

/** What an approval would let run. Secrets are blanked. */
export interface PendingStep {
  readonly name: string;
  readonly agent: string | null;
  readonly prompt: string | null;
  /** As the shell would get it. `env` has the variables that carry its placeholders' values. */
  readonly command: string | null;
  readonly env: Readonly<Record<string, string>>;
  /** Why it asks again, if it has asked before. */
  readonly why: string | null;
  /** Why an approval would not start it as it is shown. */
  readonly obstacle: string | null;
}

/** Why `create_review` keeps an issue a draft. */
export interface DraftReview {
  readonly status: "running" | "rejected" | "failed";
  /** The same in words, with the reviewer's notes or the cause of the failure. */
  readonly notes: string;
}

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
  readonly local_actions: readonly LocalAction[];
  readonly priority: number | null;
  readonly pending_step: PendingStep | null;
  readonly review: DraftReview | null;
  readonly queued_messages: readonly string[];
  readonly comments: readonly { readonly author: string; readonly text: string; readonly created_at: string }[];
}

export interface CreatedIssue {
  readonly issue: { readonly identifier: string; readonly state: string };
  readonly review: { readonly decision: string; readonly notes: string } | null;
  /** An earlier request with the same `key` made the issue, with other fields. Those of this one were not stored. */
  readonly differs: boolean;
}

export interface CanceledCreation {
  /** False if it was too late: the issue is ready for work, and may be running. */
  readonly canceled: boolean;
  /** Null if none was made. */
  readonly issue: CreatedIssue["issue"] | null;
}
