import { NO_VERDICT } from "../daemon/local-issues.ts";
import type { IssueRecord } from "../model/record.ts";
import type { Store } from "../store/store.ts";
import type { DraftReview } from "./api/issue.ts";

/** A review's observers may each leave a warning after its end. */
const EVENTS_SEARCHED = 20;

/** How `create_review` stands with a draft. Null for one that a person or an agent chose to keep a draft. */
export function draftReviewOf(store: Store, { issue, held }: IssueRecord, reviewing: boolean): DraftReview | null {
  if (!held) return null;
  const ended = endedReviewOf(store, issue.id);
  if (ended) return ended;
  if (reviewing) return { status: "running", notes: "create_review is reading it" };
  return {
    status: "failed",
    notes: `${NO_VERDICT}: it was interrupted, or a \`rostrum issue\` command is still at it`,
  };
}

/** Undefined unless the issue's latest review has rejected it or has failed. */
export function endedReviewOf({ history }: Store, issueId: string): DraftReview | undefined {
  const last = history
    .before(issueId, ["issue_held", "verdict", "warning"], undefined, EVENTS_SEARCHED)
    .findLast((event) => event.type !== "warning" || event.message.startsWith(NO_VERDICT));
  if (last?.type === "warning") return { status: "failed", notes: last.message };
  if (last?.type !== "verdict" || last.decision !== "reject") return undefined;
  return { status: "rejected", notes: `create_review rejected it: ${last.notes}` };
}
