// The answers about the daemon as a whole.

export interface Tokens {
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly total_tokens: number;
}

export interface IssueIdentity {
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

/** What the caller may do. Off loopback, a caller with no valid token gets 401 in place of this. */
export interface AccessView {
  /** The request's token is the server's, so the caller may steer. */
  readonly token_valid: boolean;
  /** Reading needs the token too. */
  readonly token_required: boolean;
}

export interface SpendRow extends Tokens {
  readonly hour: string;
  readonly agent: string;
  readonly step: string;
  readonly cost_usd: number;
  /** False if no cost was reported or priced, so that `cost_usd` is 0 for want of a figure. */
  readonly cost_known: boolean;
}
