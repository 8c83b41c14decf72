import { type Issue, includesName } from "../model/issue.ts";
import type { TrackerSettings } from "../trackers/settings.ts";

export function isTerminal(issue: Issue, { terminalStates }: TrackerSettings): boolean {
  return includesName(terminalStates, issue.state);
}

/** Why an issue is not to be worked on, or undefined if it is. Null is an issue that is gone. */
export function whyIneligible(issue: Issue | null, tracker: TrackerSettings): string | undefined {
  if (issue === null) return "it is no longer in the tracker";
  if (isTerminal(issue, tracker)) return `its state, ${issue.state}, is terminal`;
  if (!includesName(tracker.activeStates, issue.state)) {
    return `its state, ${issue.state}, is not active (${tracker.activeStates.join(", ")})`;
  }
  const missing = tracker.requiredLabels.filter((label) => !issue.labels.includes(label));
  if (missing.length > 0) return `it lacks the required label ${missing.join(", ")}`;
  const excluded = tracker.excludedLabels.filter((label) => issue.labels.includes(label));
  if (excluded.length > 0) return `it has the excluded label ${excluded.join(", ")}`;
  if (!hasAllowedAuthor(issue, tracker)) {
    return `its author, ${issue.author ?? "who is unknown"}, is not in \`allowed_authors\``;
  }
  if (issue.dispatchable) return undefined;
  const blockers = issue.blocked_by.filter(({ state }) => !includesName(tracker.terminalStates, state ?? ""));
  return blockers.length > 0
    ? `it is blocked by ${blockers.map(({ identifier, id }) => identifier ?? id ?? "an issue that the tracker does not name").join(", ")}`
    : whyNotDispatchable(issue, tracker);
}

/** The `native_ref` of a local issue that was made with the server's token. An agent's issue inherits only the author. */
export const BY_OPERATOR = { by_operator: true } as const;

function hasAllowedAuthor({ author, native_ref }: Issue, { kind, allowedAuthors }: TrackerSettings): boolean {
  if (allowedAuthors === null || (kind === "local" && native_ref?.by_operator === true)) return true;
  return author !== null && includesName(allowedAuthors, author);
}

/** Besides a blocker, each tracker has its own reason to set `dispatchable` to false. */
function whyNotDispatchable(issue: Issue, { kind, transitions }: TrackerSettings): string {
  if (kind === "linear") return "it is not assigned to the user that `tracker.provider.assignee` names";
  if (kind === "asana") return "it is marked complete in Asana, or is a section heading";
  const label = [transitions.success, transitions.parked, transitions.merged].find(
    (name) => name && includesName(issue.labels, name),
  );
  return label
    ? `it has the label ${label}, which marks finished or parked work; remove the label to have it worked again`
    : "it is a pull request, not an issue";
}

/** The issue as if Rostrum's own `success` transition had not been made, which is how landing sees it. */
export function asInReview(
  issue: Issue,
  { transitions: { success }, activeStates, terminalStates }: TrackerSettings,
): Issue {
  if (success === null) return issue;
  if (includesName([issue.state], success)) return { ...issue, state: activeStates[0] ?? issue.state };
  const isLabeled = includesName(issue.labels, success) && !includesName(terminalStates, issue.state);
  return isLabeled ? { ...issue, dispatchable: true } : issue;
}

/** Why an issue's finished work is no longer wanted. A state that is merely not active, such as `QA`, is no reason. */
export function whyNotLanded(issue: Issue, tracker: TrackerSettings): string | undefined {
  const seen = asInReview(issue, tracker);
  const state = isTerminal(seen, tracker) ? seen.state : (tracker.activeStates[0] ?? seen.state);
  return whyIneligible({ ...seen, state, dispatchable: true }, tracker);
}
