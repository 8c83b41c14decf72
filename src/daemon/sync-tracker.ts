// Rostrum's writes to the tracker. Each is stored as an intention, and tried until it is made or no longer called for.
import { isForgeKind } from "../forges/forge.ts";
import { isPermanentFailure } from "../http/errors.ts";
import { codeOf, messageOf } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import { fingerprint } from "../model/fingerprint.ts";
import { type Issue, includesName } from "../model/issue.ts";
import {
  type AtRest,
  briefOf,
  type IssueBrief,
  type IssueRecord,
  isAtRest,
  type PendingWrite,
  type TrackerWrite,
} from "../model/record.ts";
import { quoted } from "../model/text.ts";
import { HOUR_MS } from "../model/time.ts";
import { lastReplyOf } from "../runner/render-context.ts";
import { summaryOf } from "../scheduler/state.ts";
import { hasChanged, hasMovedAway, needsTrackerSync, whyToCallOff } from "../scheduler/wait-reasons.ts";
import { asInReview, isTerminal, whyIneligible } from "../workflow/eligibility.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { WorkflowContext } from "./workflow-context.ts";

export const FIRST_WRITE_RETRY_MS = 10_000;
/** Has Rostrum's own `success` or `parked` transition undone, for an issue that is to be worked again. */
export const REOPEN: EventPayload = { type: "write_pending", write: { kind: "reopen" }, failures: 0, due_at: 0 };

/** Makes the writes that are due, and notes how an issue at rest then looks. Gives the issue as it left it. */
export async function syncTracker(
  context: WorkflowContext,
  issue: Issue,
  observersDone: () => Promise<void>,
): Promise<Issue | undefined> {
  const { standing } = context.store.journal.recordOrNew(issue);
  if (needsTrackerSync(standing)) return announce(context, issue, standing, observersDone);
  const changed = hasChanged(standing, issue);
  // A change may be a pending move that was made after all, so that cannot wait until it is due.
  const after = await makePendingWrites(context, issue.id, changed ? Number.POSITIVE_INFINITY : Date.now());
  const latest = after ?? issue;
  if (hasMovedAway(context.store.journal.recordOrNew(issue).standing, latest, context.workflow))
    noteIssue(context, latest);
  return after ?? (changed ? issue : undefined);
}

/** Stops the round of an issue that is no longer wanted, and takes it out of the line. Gives the issue, unless it is gone. */
export async function callOff(
  { workflow, tracker, store }: WorkflowContext,
  brief: IssueBrief,
): Promise<Issue | undefined> {
  const [issue] = await tracker.byIds([brief.id]);
  store.transaction(() => {
    const record = store.journal.recordOrNew(brief);
    const { landing, standing } = record;
    const why = whyToCallOff(summaryOf(record), issue ?? null, workflow);
    if (why === undefined || landing === undefined) return;
    const message = `Rostrum leaves it alone, since ${why}`;
    const waiting = { kind: "issue", message, in_line: false } as const;
    store.journal.append(brief, { type: "landing_waits", waiting, checks: landing.checks, time: Date.now() });
    if (isAtRest(standing)) return;
    const reason = `its round was called off, since ${why}`;
    store.journal.append(brief, {
      type: "standing_set",
      standing: { kind: "stopped", reason, fingerprint: issue ? fingerprint(issue) : null, workflow_digest: "" },
    });
  });
  return issue;
}

/** Shows in the tracker that the issue has come to rest. Until that is noted, a crash or an outage has it done again. */
async function announce(
  context: WorkflowContext,
  issue: Issue,
  standing: AtRest,
  observersDone: () => Promise<void>,
): Promise<Issue> {
  const { workflow, tracker, store } = context;
  // An outage holds up the whole task. Any other failure holds up only its own write.
  const attempt = (write: TrackerWrite): Promise<void> =>
    send(context, issue, write).catch((error: unknown) =>
      isPermanentFailure(error) ? postpone(context, issue, { write, failures: 0 }, error) : Promise.reject(error),
    );
  const move = moveAtRest(workflow, standing.kind, issue);
  if (move) await attempt(move);

  let [after = issue] = await tracker.byIds([issue.id]);
  // An observer may label the issue, and while it is active that would look like a call for rework.
  if (whyIneligible(after, workflow.tracker) === undefined && workflow.hooks.length > 0) {
    await observersDone();
    [after = issue] = await tracker.byIds([issue.id]);
  }
  // With `comments`, people can only answer a question that they are shown.
  const { comments, transitions } = workflow.tracker;
  const reports = comments || Object.values(transitions).some((state) => state !== null);
  // Last, since it is the one write that would show twice if this task had to be done again.
  const text = reports && commentOn(workflow, store.journal.recordOrNew(issue), standing);
  if (text) await attempt({ kind: "comment", text });
  noteIssue(context, after);
  return after;
}

/** The move that shows how the issue has come to rest. One that a person or the agent has moved on stays there. */
export function moveAtRest({ tracker }: Workflow, kind: AtRest["kind"], issue: Issue): TrackerWrite | undefined {
  // A round can park an issue that `success` has already moved.
  if (whyIneligible(kind === "parked" ? asInReview(issue, tracker) : issue, tracker) !== undefined) return undefined;
  const { start, success, parked } = tracker.transitions;
  // Where `start` is a label, a move to the state that the issue is in takes it off.
  const unlabeled = start !== null && includesName(issue.labels, start) ? issue.state : null;
  const to = kind === "complete" ? success : ((kind === "parked" ? parked : null) ?? unlabeled);
  return to === null ? undefined : { kind: "move", to };
}

/** Tries the writes that are due by `time`. Gives the issue after them; undefined if it is gone or there are none. */
export async function makePendingWrites(
  context: WorkflowContext,
  id: string,
  time: number,
): Promise<Issue | undefined> {
  const { tracker, store } = context;
  const due = store.journal.storedRecord(id)?.pending_writes?.filter(({ due_at }) => due_at <= time) ?? [];
  if (due.length === 0) return undefined;
  let [issue] = await tracker.byIds([id]);
  for (const pending of due) {
    const { write } = pending;
    const record = store.journal.storedRecord(id);
    if (!record?.pending_writes?.some((each) => each.write.kind === write.kind)) continue;
    const settle = (): void => store.journal.append(record.issue, { type: "write_settled", kind: write.kind });
    if (issue && isCalledFor(write, issue, record, context.workflow)) {
      try {
        await send(context, issue, write);
      } catch (error) {
        postpone(context, issue, pending, error);
        continue;
      }
      // At once, so that a read that fails cannot have a comment posted twice.
      if (write.kind !== "move") settle();
      [issue] = await tracker.byIds([id]);
      if (write.kind !== "move") continue;
    }
    if (issue && write.kind === "move" && showsMove(issue, write.to, context.workflow)) noteIssue(context, issue);
    settle();
  }
  return issue;
}

function showsMove({ state, labels }: Issue, to: string, { tracker: { transitions } }: Workflow): boolean {
  return includesName([state, ...labels], to) && !includesName(labels, transitions.start ?? "");
}

/** A write is dropped once a person, or later work, has overtaken it. */
function isCalledFor(write: TrackerWrite, issue: Issue, { standing }: IssueRecord, workflow: Workflow): boolean {
  const eligible = whyIneligible(issue, workflow.tracker) === undefined;
  if (write.kind === "reopen") return !isAtRest(standing) && !eligible && showsOwnTransition(issue, workflow);
  if (!isAtRest(standing)) return false;
  if (write.kind === "comment") return true;
  const { tracker } = workflow;
  const seen = asInReview(issue, tracker);
  // A forge closes its own issue with the merge, and a label that stands for a state must still be changed.
  if (write.merged) return isForgeKind(tracker.kind) || !isTerminal(seen, tracker);
  return (
    (standing.kind === "parked" ? whyIneligible(seen, tracker) === undefined : eligible) && !hasChanged(standing, issue)
  );
}

/**
 * Whether the issue has the `success` or `parked` transition's state or, where the tracker has no such state, its label.
 * A label that is left on a closed issue does not count: somebody else closed it.
 */
export function showsOwnTransition(issue: Issue, { tracker }: Workflow): boolean {
  const shown = isTerminal(issue, tracker) ? [issue.state] : [issue.state, ...issue.labels];
  return [tracker.transitions.success, tracker.transitions.parked].some(
    (name) => name !== null && includesName(shown, name),
  );
}

function send({ workflow, tracker }: WorkflowContext, issue: Issue, write: TrackerWrite): Promise<void> {
  if (write.kind === "comment") return tracker.comment(issue, write.text);
  return tracker.transition(
    issue,
    write.kind === "move" ? write.to : (workflow.tracker.activeStates[0] ?? issue.state),
  );
}

function postpone(
  { store: { journal } }: WorkflowContext,
  issue: Issue,
  { write, failures }: Omit<PendingWrite, "due_at">,
  error: unknown,
): void {
  const what =
    write.kind === "comment"
      ? "comment on the issue"
      : `move the issue to ${write.kind === "move" ? write.to : "an active state"}`;
  // A comment whose answer cannot be read may have been posted, and must not be posted without end.
  const givesUp = write.kind === "comment" && failures > 0 && codeOf(error) === "tracker_response";
  const message = `could not ${what}: ${messageOf(error)}; it is ${givesUp ? "not tried again" : "tried again later"}`;
  journal.append(issue, { type: "warning", message });
  const due_at = Date.now() + Math.min(FIRST_WRITE_RETRY_MS * 2 ** failures, HOUR_MS);
  journal.append(
    issue,
    givesUp
      ? { type: "write_settled", kind: write.kind }
      : { type: "write_pending", write, failures: failures + 1, due_at },
  );
}

/** Stores the state of an issue that was closed while at rest, as by its merge. What counts as a change stays the same. */
export function noteClosed({ store }: WorkflowContext, issue: Issue): void {
  store.transaction(() => {
    const { standing, issue: stored } = store.journal.recordWithoutOutputs(issue);
    if (!isAtRest(standing) || standing.fingerprint === null || stored.state === issue.state) return;
    store.journal.append(issue, { type: "announced", fingerprint: standing.fingerprint, issue: briefOf(issue) });
  });
}

/** From now on, only a change from this is a person's. */
function noteIssue({ store }: WorkflowContext, issue: Issue): void {
  store.journal.append(issue, { type: "announced", fingerprint: fingerprint(issue), issue: briefOf(issue) });
}

/** What a person must be told on the issue itself: why it is parked, or the reply of an agent that changed nothing. */
function commentOn(
  workflow: Workflow,
  record: IssueRecord,
  { kind, reason, public_reason }: AtRest,
): string | undefined {
  const isLocal = workflow.tracker.kind === "local";
  const { identifier } = record.issue;
  if (kind === "parked") {
    const advice = `\`rostrum logs ${identifier}\` has the details, and \`rostrum retry ${identifier}\` has it worked again.`;
    const why = isLocal ? reason : public_reason && quoted(public_reason);
    return ["Rostrum parked this issue.", why, advice].filter((part) => part).join("\n\n");
  }
  if (kind !== "complete" || record.changed !== false) return undefined;
  const reply = lastReplyOf(workflow, record);
  return reply ? `The agent changed nothing, and replied:\n\n${isLocal ? reply : quoted(reply)}` : undefined;
}
