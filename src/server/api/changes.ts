export interface DiffView {
  readonly branch: string | null;
  readonly base: string | null;
  /** Null where there is no workspace yet, or no git. */
  readonly diff: string | null;
}

export interface ChangedFile {
  /** Names this change to this file, so it is another once the file is edited. */
  readonly id: string;
  readonly path: string;
  readonly status: "added" | "deleted" | "modified" | "renamed";
  /** Null unless it was renamed. */
  readonly old_path: string | null;
  /** Git's modes, such as `100755`; null on the side where the file does not exist. */
  readonly old_mode: string | null;
  readonly mode: string | null;
  /** Git's id of its new contents; null if it was deleted. */
  readonly object: string | null;
  readonly added: number;
  readonly removed: number;
  readonly binary: boolean;
  /** A lock file or the like. */
  readonly generated: boolean;
}

export interface ChangesView {
  /** Tells this issue from one of the same name in another project, for what a client keeps of it. */
  readonly key: string;
  /** The commit that all the work is measured against, and the tree of the work. Null if there is nothing to compare. */
  readonly base: string | null;
  readonly head: string | null;
  /** Why there is nothing to compare, in words. */
  readonly unavailable: string | null;
  /** Whether a person has reviewed the work before, so that `since=review` has a meaning. */
  readonly reviewed: boolean;
  /** Generated files come last. The totals also count the files that are left off a long list. */
  readonly files: readonly ChangedFile[];
  readonly totals: { readonly files: number; readonly added: number; readonly removed: number };
}

export interface PatchView {
  /** The hunks of a unified diff. Empty for a binary file, and where only the name or the mode has changed. */
  readonly patch: string;
  readonly truncated: boolean;
}

export interface ReviewComment {
  readonly path: string;
  /** `old` is for a removed line, which is numbered as in the file before the change. */
  readonly side: "old" | "new";
  readonly line: number;
  readonly quote: string;
  readonly text: string;
  /** The file's `object` when the comment was written. */
  readonly object?: string | null;
}
