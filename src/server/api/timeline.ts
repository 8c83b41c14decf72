export const ENTRY_TEXTS = ["detail", "output", "stderr"] as const;
export type EntryText = (typeof ENTRY_TEXTS)[number];
export type EntryTexts = Readonly<Record<EntryText, string | null>>;

export interface TimelineEntry {
  /** The `seq` of the event that began it. */
  readonly seq: number;
  readonly at: string;
  readonly kind: "step" | "turn" | "hook" | "verdict" | "person" | "note";
  readonly name: string;
  /** For a hook, its event; for the command that runs before a review, its step. */
  readonly event: string | null;
  status: string | null;
  duration_ms: number | null;
  /** A crash cut it off, so its duration and tokens are only what is known. */
  at_least: boolean;
  /** Of a step's command. */
  exit_code: number | null;
  /** A reason, an error or notes. */
  detail: string | null;
  output: string | null;
  /** Of a step's command. A hook's is in `output`. */
  stderr: string | null;
  /** The texts whose middle is left out, each with the `seq` at which `timeline/<seq>` has all of it. */
  cut: Readonly<Partial<Record<EntryText, number>>>;
  tokens: number | null;
  /** The event `seq` holds the exact prompt. False once the transcript has expired. */
  has_prompt: boolean;
  readonly entries: TimelineEntry[];
}

export interface Attempt {
  readonly seq: number;
  /** Null for what came before the first attempt. */
  readonly number: number | null;
  readonly at: string;
  readonly reason: string | null;
  readonly entries: TimelineEntry[];
}

export interface TimelineView {
  readonly attempts: readonly Attempt[];
  /** There are earlier entries. */
  readonly truncated: boolean;
  /** The `before` of the page that has them. An attempt or a step with a lower `seq` began there. */
  readonly earlier: number | null;
}
