import { NO_VERDICT } from "../daemon/local-issues.ts";
import type { IssueRecord } from "../model/record.ts";
import type { Store } from "../store/store.ts";
import type { DraftReview } from "./api/issue.ts";

/** How `create_review` has left a draft. Null for one that a person or an agent chose to keep a draft. */
export function draftReviewOf(store: Store, { issue, held }: IssueRecord, reviewing: boolean): DraftReview | null {
  if (!held) return null;
  const [last] = store.dashboard.recentEvents(issue.id, ["issue_held", "verdict"], 1);
  if (last?.type === "verdict" && last.decision === "reject") return { status: "rejected", notes: last.notes };
  if (reviewing) return { status: "running", notes: null };
  const since = last?.at ?? 0;
  const failure = store.localIssues.comments(issue.id).findLast(({ author, text, created_at }) => {
    return author === "rostrum" && text.startsWith(NO_VERDICT) && Date.parse(created_at) >= since;
  });
  const unexplained = "it was interrupted, or is still under way in a `rostrum issue` command";
  return { status: "failed", notes: failure?.text.slice(`${NO_VERDICT}: `.length) ?? unexplained };
}
