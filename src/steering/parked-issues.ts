import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { type Issue, includesName } from "../model/issue.ts";
import type { IssueBrief } from "../model/record.ts";
import { isTerminal } from "../workflow/eligibility.ts";

/** The parked issues that nobody has closed or deleted, the longest parked first. */
export async function openParkedIssues({ store, tracker, workflow }: WorkflowContext): Promise<IssueBrief[]> {
  const parked = store.journal.records("parked").map(({ issue }) => issue);
  if (parked.length === 0) return [];
  const ownMove = workflow.tracker.transitions.parked;
  const isOpen = (issue: Issue): boolean =>
    !isTerminal(issue, workflow.tracker) || (ownMove !== null && includesName([issue.state], ownMove));
  const open = new Set((await tracker.byIds(parked.map(({ id }) => id))).filter(isOpen).map(({ id }) => id));
  return parked.filter(({ id }) => open.has(id)).reverse();
}
