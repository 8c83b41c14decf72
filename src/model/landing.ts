// The nouns of landing, which takes finished work through checks, reviews and conflicts until it is merged.

export const CAUSES = ["checks", "reviews", "conflicts"] as const;
/** What sends finished work back to an agent. */
export type Cause = (typeof CAUSES)[number];

export const MERGE_METHODS = ["squash", "merge", "rebase"] as const;
export type MergeMethod = (typeof MERGE_METHODS)[number];

export interface Check {
  readonly name: string;
  /**
   * - `passed`: also skipped, neutral, or allowed to fail.
   * - `not_run`: canceled, or held back by billing, an approval or the like, so it says nothing of the code.
   * - `pending`: also any state that is not understood.
   */
  readonly state: "passed" | "failed" | "not_run" | "pending";
  readonly description: string | null;
  readonly url: string | null;
  /** By which the forge's adapter finds the log. */
  readonly logId: string | null;
}

/** Something that somebody wrote on a request. */
export interface Remark {
  /** A login, which its owner cannot choose freely. */
  readonly author: string;
  readonly byBot: boolean;
  readonly text: string;
}

export interface Review extends Remark {
  /** The same on every reading. Whatever is added later has another. */
  readonly id: string;
  readonly decision: "approved" | "changes_requested" | "commented";
  /** The head that it was given on; null if the forge cannot say. */
  readonly commit: string | null;
  /** Without those whose thread has been resolved. */
  readonly comments: readonly LineComment[];
}

export interface LineComment {
  readonly path: string;
  readonly line: number | null;
  readonly text: string;
  /** What was said before it in its thread, the oldest first. */
  readonly thread: readonly Remark[];
}
