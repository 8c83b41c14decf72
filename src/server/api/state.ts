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
