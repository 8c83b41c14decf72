import { declares } from "../hooks/declaration.ts";
import { ApiError } from "../http/errors.ts";
import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { runCleanupHooks } from "../machine/outside-run.ts";
import type { Emit } from "../model/event.ts";
import { normalizeIssue } from "../model/issue.ts";
import type { IssueRecord } from "../model/record.ts";
import { ProcessTree } from "../process/process-tree.ts";
import type { Outcome } from "../runner/outcome.ts";
import type { RenderContext } from "../runner/render-context.ts";
import { standingAfterRun } from "../scheduler/standing-after-run.ts";
import type { Store } from "../store/store.ts";
import { loadWorkflowFile } from "../workflow/load.ts";
import { isReady } from "../workspace/open.ts";
import { workspaceKey } from "../workspace/paths.ts";
import { keysInRoot, orphanWorkspace } from "../workspace/remove.ts";
import type { Executor } from "./execute-run.ts";
import { makePendingWrites } from "./sync-tracker.ts";
import { Refresher, type WorkflowContext } from "./workflow-context.ts";

const INTERRUPTED: Outcome = { status: "canceled", error: "Rostrum was ended before this run finished" };

/**
 * Ends what a dead predecessor left running. Then closes its runs, so that each resumes at the step it was in, and runs
 * their `after_run`. Last, tries the writes that the tracker is still owed.
 */
export async function recover(context: WorkflowContext, host: Host, { detached }: Executor): Promise<void> {
  const { workflow, tracker, store } = context;
  const { journal } = store;
  const orphans = await new ProcessTree(store.id).end();
  if (orphans > 0) {
    journal.append(null, { type: "warning", message: `ended ${orphans} processes that an earlier Rostrum left` });
  }
  const refresher = new Refresher(tracker);
  const close = async (record: IssueRecord): Promise<void> => {
    const emit: Emit = (event) => journal.append(record.issue, event);
    const { duration_ms, uncounted } = knownTimeOfRun(store, record.issue.id);
    const owed = declares(workflow.hooks, "after_run") && isReady(record.workspace, workspaceConfigOf(workflow, host));
    const hookContext = owed ? await contextOfCutOffRun(context, record, refresher, emit) : null;
    // Closed first, so that a hook that brings Rostrum down cannot do so at every start.
    const conclusion = standingAfterRun(INTERRUPTED, journal.recordOrNew(record.issue), workflow, Date.now());
    emit({ type: "run_finished", ...conclusion, duration_ms, crashed: true });
    // After the run's end, or it would pass for a sign that the run was alive until now.
    if (uncounted > 0) emit({ type: "time_spent", ms: uncounted });
    if (hookContext)
      await runCleanupHooks(
        host,
        hookContext,
        "after_run",
        { status: INTERRUPTED.status, error: INTERRUPTED.error },
        emit,
      );
  };
  await Promise.all((detached ? [] : journal.records("running")).map(close));

  // Before the first poll, which would miss an issue that a pending write makes active again.
  try {
    for (const id of journal.idsWithPendingWrites()) await makePendingWrites(context, id, Number.POSITIVE_INFINITY);
  } catch (error) {
    // The scheduler has them tried again when the tracker is back.
    if (!(error instanceof ApiError)) throw error;
  }
}

/** How long a run that was cut off is known to have lasted, and how much of that its clock had yet to report. */
function knownTimeOfRun({ history }: Store, issueId: string): { duration_ms: number; uncounted: number } {
  const [started] = history.before(issueId, ["run_started"]);
  const lastAlive = started && history.lastSignOfLife(issueId, started.seq);
  if (started === undefined || lastAlive === undefined) return { duration_ms: 0, uncounted: 0 };
  const [counted = started] = history.before(issueId, ["run_started", "time_spent"]);
  return { duration_ms: Math.max(0, lastAlive - started.at), uncounted: lastAlive - counted.at };
}

/** What a run that was cut off would show its hooks: its own batch and `--var`s, and the issue as it is now. */
async function contextOfCutOffRun(
  context: WorkflowContext,
  record: IssueRecord,
  refresher: Refresher,
  emit: Emit,
): Promise<RenderContext> {
  const { started, loaded } = context.store.journal.lastRunStart(record.issue.id);
  const workflow = loadWorkflowFile(context.workflow.file, loaded?.vars).workflow ?? context.workflow;
  const issue = await refresher.read(record.issue.id).catch(() => null);
  if (issue === null) {
    const message = "the tracker did not give the issue, so after_run has only its stored id, title, state and URL";
    emit({ type: "warning", message });
  }
  return {
    workflow,
    issue: issue ?? normalizeIssue(record.issue),
    record: context.store.journal.recordOrNew(record.issue),
    batchId: started?.batch_id ?? null,
    step: null,
  };
}

/** Takes on the workspaces of terminal issues that the store has never seen, so that they are cleaned up too. */
export async function adoptOrphanWorkspaces(
  { workflow, tracker, store }: WorkflowContext,
  host: Host,
): Promise<string[]> {
  const config = workspaceConfigOf(workflow, host);
  const orphans = new Set(keysInRoot(config));
  if (orphans.size === 0) return [];
  for (const identifier of store.journal.identifiersWithWorkspace()) orphans.delete(workspaceKey(identifier));
  const terminal = orphans.size === 0 ? [] : await tracker.inStates(workflow.tracker.terminalStates);
  return terminal.flatMap((issue) => {
    const workspace = orphans.has(workspaceKey(issue.identifier))
      ? orphanWorkspace(config, issue.identifier)
      : undefined;
    if (workspace) store.journal.append(issue, { type: "workspace_claimed", workspace });
    return workspace ? issue.id : [];
  });
}
