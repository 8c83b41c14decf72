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
