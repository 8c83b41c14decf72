// The nouns of landing, which takes finished work through checks, reviews and conflicts until it is merged.
import type { EventPayload } from "./event.ts";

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

/** What finished work waits for. */
export interface LandingWait {
  /**
   * - `turn`: an older change is being merged.
   * - `base`: a check fails on the base too.
   * - `issue`: the issue has been closed or changed.
   * - `refused`: the merge was tried, and the forge or the user's checkout stood in the way.
   * - `forge`: the forge or git could not answer, or is not ready.
   */
  readonly kind: "turn" | "checks" | "base" | "person" | "conflict" | "queue" | "issue" | "refused" | "forge";
  readonly message: string;
  /** The work is to be merged, and younger work waits behind it. */
  readonly in_line: boolean;
}

export type CheckBrief = Pick<Check, "name" | "state" | "url">;

/** A run that landing has asked for. It lasts until the work is complete again, through failures and retries. */
export interface Round {
  /** Empty if the work is only verified or judged again. */
  readonly causes: readonly Cause[];
  /** The commit of the base that the agent is to merge. */
  readonly merge: string | null;
  /** The ids of the reviews that it answers. */
  readonly reviews: readonly string[];
  readonly in_line: boolean;
}

/** What has become of an issue's finished work. Times are in epoch milliseconds. */
export interface Landing {
  readonly state: "open" | "merged" | "closed";
  /** When the work was first finished. The oldest merges first. */
  readonly opened_at: number;
  /** When its head, or what it waits for, last changed. */
  readonly changed_at: number;
  /** The commit on which the steps passed; null in a record from before this was kept. */
  readonly finished: string | null;
  readonly head: string | null;
  readonly head_at: number;
  /** The checks on the head, as last seen, and the names of those that the head before it had. */
  readonly checks: readonly CheckBrief[];
  readonly earlier_checks: readonly string[];
  /** Null until Rostrum has looked at the work as it is now. */
  readonly waiting: LandingWait | null;
  /** The commit that a person accepted. */
  readonly accepted: string | null;
  readonly round: Round | null;
  /** How many rounds each cause has had since a person last pushed or asked for rework. */
  readonly rounds: Readonly<Partial<Record<Cause, number>>>;
  /** The head whose failed checks have had their round, and the ids of the reviews that have had theirs. */
  readonly answered_head: string | null;
  readonly answered_reviews: readonly string[];
  /** The ids of the reviews that Rostrum has yet to reply to. */
  readonly reply_to: readonly string[];
  /** What the agent said of the work before the first round. */
  readonly summary: string | null;
  /** A digest of the description that Rostrum last wrote. */
  readonly described: string | null;
  /** The head that was handed to a merge queue. */
  readonly queued: string | null;
  /** The commit on the base, once it is merged and if that is known. */
  readonly commit: string | null;
}

export function newLanding(time: number): Landing {
  return {
    state: "open",
    opened_at: time,
    changed_at: time,
    finished: null,
    head: null,
    head_at: time,
    checks: [],
    earlier_checks: [],
    waiting: null,
    accepted: null,
    round: null,
    rounds: {},
    answered_head: null,
    answered_reviews: [],
    reply_to: [],
    summary: null,
    described: null,
    queued: null,
    commit: null,
  };
}

/** What commands and the API give of a landing. */
export interface LandingReport extends Pick<Landing, "state" | "head" | "commit" | "checks" | "rounds"> {
  readonly waiting: string | null;
}

export function landingReportOf(landing: Landing | undefined): LandingReport | null {
  if (landing === undefined) return null;
  const { state, head, commit, checks, rounds, waiting } = landing;
  return { state, waiting: waiting?.message ?? null, head, commit, checks, rounds };
}

/** The start of a commit's id, for a message. */
export function short(commit: string): string {
  return commit.slice(0, 8);
}

/** What an event of landing says, for the terminal and the dashboard; undefined if it is of no interest to people. */
export function describeLandingEvent(event: EventPayload): string | undefined {
  switch (event.type) {
    case "head_seen":
      return event.pushed ? `somebody changed the work, which is now ${short(event.head)}` : undefined;
    case "landing_round": {
      const why = event.round.causes.join(" and ") || "new verdicts";
      return `the work goes back to ${event.next_step} for ${why}`;
    }
    case "branch_updated":
      return `brought the branch up to date, as ${short(event.commit)}`;
    case "verify_requested":
      return `verifying ${short(event.commit)} before it is merged`;
    case "merge_queued":
      return `handed ${short(event.commit)} to the merge queue`;
    case "landing_ended":
      if (event.state === "closed") return "closed without being merged";
      return event.commit ? `merged as ${short(event.commit)}` : "merged";
    case "accepted":
      return `a person accepted ${short(event.commit)}`;
    default:
      return undefined;
  }
}
