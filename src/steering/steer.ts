import { makePendingWrites } from "../daemon/sync-tracker.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import { unlessAborted } from "../model/async.ts";
import { type Issue, includesName } from "../model/issue.ts";
import type { IssueBrief, Reviewed } from "../model/record.ts";
import { isLocked } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import { isTerminal, whyIneligible } from "../workflow/eligibility.ts";
import { deliveredCommitOf, workIn } from "../workspace/diff.ts";
import { effectOf, type Steering } from "./effect.ts";

export type { Steering };

/** A person is waiting, and every action can be stored without the tracker's answer. */
const TRACKER_WAIT_MS = 5000;

/**
 * Does what a person asks, and says what was done. It stores events, so it works the same with or without a daemon.
 * Only `reject` and `retry` need `context` to open: a run can be stopped while the workflow file is broken.
 * `precondition` runs in the transaction that stores the events, and throws to refuse.
 */
export async function steer(
  store: Store,
  context: () => Promise<WorkflowContext>,
  brief: IssueBrief,
  steering: Steering,
  precondition?: () => void,
): Promise<string> {
  const { action } = steering;
  // A message, or a stop of what is running, does not wait for the tracker.
  const atOnce =
    action === "say" || (action === "stop" && store.journal.storedRecord(brief.id)?.standing.kind === "running");
  const mustOpen = action === "reject" || action === "retry";
  const opened = atOnce ? undefined : await (mustOpen ? context() : context().catch(() => undefined));
  const issue = opened && (await unlessLate(opened.tracker.byIds([brief.id]).then(([found]) => found ?? null)));
  const asked =
    opened && steering.action === "reject"
      ? { ...steering, reviewed: steering.reviewed ?? (await workAsItIs(opened, brief)) }
      : steering;
  const circumstances = { workflow: opened?.workflow, issue, live: isLocked(store.file), now: Date.now() };
  const { message } = store.transaction(() => {
    precondition?.();
    const effect = effectOf(asked, store.journal.recordOrNew(brief), circumstances);
    for (const event of effect.events) store.journal.append(brief, event);
    return effect;
  });
  const obstacle = opened && (await obstacleAfterWrites(opened, brief.id, issue));
  const willRun = store.journal.recordOrNew(brief).standing.kind === "ready";
  return obstacle && willRun ? `${message}, but not yet: ${obstacle}` : message;
}

/** For `retry --all`: the parked issues that nobody has closed or deleted, the longest parked first. */
export async function openParkedIssues({ store, tracker, workflow }: WorkflowContext): Promise<IssueBrief[]> {
  const parked = store.journal.records("parked").map(({ issue }) => issue);
  if (parked.length === 0) return [];
  const ownMove = workflow.tracker.transitions.parked;
  const isOpen = (issue: Issue): boolean =>
    !isTerminal(issue, workflow.tracker) || (ownMove !== null && includesName([issue.state], ownMove));
  const open = new Set((await tracker.byIds(parked.map(({ id }) => id))).filter(isOpen).map(({ id }) => id));
  return parked.filter(({ id }) => open.has(id)).reverse();
}

/** What a rejection is taken to have judged. One that git cannot tell of still counts. */
async function workAsItIs({ workflow, store }: WorkflowContext, issue: IssueBrief): Promise<Reviewed | undefined> {
  const record = store.journal.recordOrNew(issue);
  if (record.workspace === null) return undefined;
  const config = workspaceConfigOf(workflow, localHost(store.id, process.env));
  const work = await workIn(config, record.workspace, deliveredCommitOf(record)).catch(() => null);
  return work ? { head: work.to, base: work.from } : undefined;
}

/** Tries the writes that steering has left pending. Gives what then keeps the issue from running, if anything. */
async function obstacleAfterWrites(
  context: WorkflowContext,
  id: string,
  before: Issue | null | undefined,
): Promise<string | undefined> {
  if (before === undefined) return "the tracker cannot be read; Rostrum goes on when it can";
  const after = await unlessLate(makePendingWrites(context, id, Number.POSITIVE_INFINITY));
  if (context.store.journal.storedRecord(id)?.pending_writes?.some(({ write }) => write.kind === "reopen")) {
    return "it could not be moved back to an active state; Rostrum keeps trying, and `rostrum logs` has the cause";
  }
  return whyIneligible(after ?? before, context.workflow.tracker);
}

/** Undefined if the tracker fails, or does not answer in time. */
function unlessLate<T>(answer: Promise<T>): Promise<T | undefined> {
  return unlessAborted(answer, AbortSignal.timeout(TRACKER_WAIT_MS)).catch(() => undefined);
}
