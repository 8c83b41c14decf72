// What landing asks of a forge. An answer that cannot be understood rejects with an `ApiError`, or is given its most
// cautious meaning: it never becomes a passed check, an approval or a merge.
import type { Check, MergeMethod, Review } from "../model/landing.ts";

export interface Requests {
  /**
   * The requests, in any state, that were changed most recently, back to `since` at least. `since` is an `updated` that
   * an earlier call gave; with null, one page is enough. While nothing changes this costs one call.
   */
  changed(since: string | null): Promise<ChangedRequest[]>;
  /** Undefined if the request has been deleted. */
  read(number: number): Promise<RequestState | undefined>;
  /** The latest result of each check on a commit. With `number`, those that ran for that request count too. */
  checks(commit: string, number?: number): Promise<Check[]>;
  /** What a failed check printed, with its annotations last; null if the forge has nothing. It may be cut at its start. */
  log(check: Check): Promise<string | null>;
  /** The reviews that have been submitted and not dismissed, the oldest first, whoever wrote them. */
  reviews(number: number): Promise<Review[]>;
  /** The name of the token's own account. */
  self(): Promise<string>;
  mayPush(login: string): Promise<boolean>;
  /** The plain comments on a request. */
  comments(number: number): Promise<{ readonly author: string; readonly text: string }[]>;
  comment(number: number, text: string): Promise<void>;
  /** Replaces the description, and changes nothing else. */
  describe(number: number, body: string): Promise<void>;
  /** Whether requests into this branch go through a merge queue or train. */
  hasQueue(base: string): Promise<boolean>;
  /** Merges exactly `head`, or hands exactly that to the queue. It never leaves a merge to happen by itself later. */
  merge(number: number, merge: MergeOrder): Promise<MergeAnswer>;
  /** For `doctor`: what the token cannot do of reading checks and reviews and, if `merges`, of merging. It changes nothing. */
  missingRights(base: string | null, merges: boolean): Promise<string[]>;
}

export interface ChangedRequest {
  readonly number: number;
  /** When it last changed, as an ISO time in UTC. A review, a comment, a push, a merge and closing all move it. */
  readonly updated: string;
}

export interface RequestState {
  readonly state: "open" | "closed" | "merged";
  readonly head: string;
  /** The name of the branch that it goes to. */
  readonly base: string;
  readonly draft: boolean;
  /** It is in the merge queue. */
  readonly queued: boolean;
  /** The commit on the base, once it is merged and if the forge says. */
  readonly mergeCommit: string | null;
}

export interface MergeOrder {
  readonly head: string;
  readonly base: string;
  readonly method: MergeMethod;
}

export type MergeAnswer =
  | { readonly kind: "merged" | "queued" }
  /** The head has moved, or the forge is still working out whether it can merge. */
  | { readonly kind: "try_again" }
  /** One of the forge's rules, or the token's rights, stands in the way. `why` is in the forge's own words. */
  | { readonly kind: "refused"; readonly why: string };
