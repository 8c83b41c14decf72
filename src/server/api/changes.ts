export interface DiffView {
  readonly branch: string | null;
  readonly base: string | null;
  /** Null where there is no workspace yet, or no git. */
  readonly diff: string | null;
}
