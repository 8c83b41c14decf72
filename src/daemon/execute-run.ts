import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../http/errors.ts";
import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { cleanUp } from "../machine/outside-run.ts";
import { machinePorts } from "../machine/ports.ts";
import { unlessAborted } from "../model/async.ts";
import type { Emit } from "../model/event.ts";
import { wording } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import { briefOf, type IssueRecord, isAtRest, type Standing } from "../model/record.ts";
import { type Outcome, outcomeOf } from "../runner/outcome.ts";
import type { CoordinatorPort, RunRequest } from "../runner/ports.ts";
import { runIssue } from "../runner/run-issue.ts";
import { endIfClosed, owesRound } from "../runner/sequence.ts";
import { standingAfterRun } from "../scheduler/standing-after-run.ts";
import { isTerminal, whyIneligible } from "../workflow/eligibility.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { repositoryOf } from "../workspace/config.ts";
import { commitOf } from "../workspace/git-objects.ts";
import type { BranchStart } from "../workspace/open.ts";
import { refreshBranch } from "../workspace/refresh-branch.ts";
import { type Dispatch, noteRateLimit, notifyObservers, portsOf, recordOf, takeInComments } from "./dispatch.ts";
import { publishPullRequest } from "./pull-request.ts";
import type { WorkflowContext } from "./workflow-context.ts";

const MOVED_IN_VERIFY: Outcome = {
  status: "failed",
  error: "the branch got a commit while it was being verified; no hook may commit when the work has not changed",
};

/** Claims the issue in the store, unless a person has steered it since `standing` was read. Gives the run's id. */
export function claim(
  { context: { store }, executor, issue, batchId }: Dispatch,
  standing: Standing,
): string | undefined {
  return store.transaction(() => {
    const stored = store.journal.recordWithoutOutputs(issue);
    if (stored.hold || !isDeepStrictEqual(stored.standing, standing)) return undefined;
    if (isAtRest(standing)) {
      store.journal.append(issue, {
        type: "rework_started",
        cause: "the issue or the workflow changed",
        afresh: false,
      });
    }
    const runId = randomUUID();
    store.journal.append(issue, {
      type: "run_started",
      run_id: runId,
      batch_id: batchId,
      issue: briefOf(issue),
      whole_issue: executor.detached ? issue : undefined,
    });
    return runId;
  });
}

/** Sees a claimed run through: its steps, its delivery, and where the issue stands afterwards. */
export async function executeRun(dispatch: Dispatch, runId: string): Promise<Outcome> {
  const { context, emit } = dispatch;
  const { workflow } = context;
  const began = performance.now();
  const outcome = await runAndDeliver(dispatch, runId).catch((error: unknown) => failure(dispatch, error));
  const conclusion = standingAfterRun(outcome, recordOf(dispatch), workflow, Date.now());
  emit({ type: "run_finished", ...conclusion, duration_ms: Math.round(performance.now() - began) });

  const { standing } = conclusion;
  // From the store, where secrets have been blanked.
  if (standing.kind === "parked")
    notifyObservers(dispatch, "parked", { reason: recordOf(dispatch).last_run?.error ?? null });
  if (standing.kind === "awaiting_approval") notifyObservers(dispatch, "approval_requested", { step: standing.step });
  return outcome;
}

async function runAndDeliver(dispatch: Dispatch, runId: string): Promise<Outcome> {
  const { context, issue, batchId, canceled } = dispatch;
  const { ports, tools } = portsOf(dispatch);
  if (!dispatch.reattached) dispatch.emit({ type: "issue_read", issue });
  const start = await updateBranch(dispatch);
  const { verifying } = recordOf(dispatch).progress;
  if (!verifying && !dispatch.reattached) await takeInComments(dispatch, false);
  const request = { runId, batchId, issue, record: context.store.journal.recordOrNew(issue), tools, start };
  const tipToVerify = verifying ? await tipOf(dispatch) : undefined;
  const outcome = await dispatch.executor.run(context.workflow, request, ports, canceled);
  if (outcome.outage) dispatch.pauses.refused(issue.id, outcome.outage, outcome.error ?? "");
  if (outcome.status !== "succeeded") warnOfUnpublished(dispatch);
  // As a failure it counts towards the budget. Otherwise each new commit would be verified in turn, without end.
  if (outcome.status === "succeeded" && verifying && tipToVerify !== (await tipOf(dispatch))) return MOVED_IN_VERIFY;
  if (outcome.status !== "succeeded" || context.workflow.continuous || verifying) return outcome;
  const latest = await ports.refreshIssue().catch(() => undefined);
  warnOfUnanswered(dispatch, latest ?? null);
  const { pullRequest } = context.workflow;
  const closed = pullRequest && endIfClosed(latest, context.workflow);
  if (closed) return closed;
  const { commit = null } = outcome;
  const delivered = pullRequest ? await publish(dispatch, commit) : recordOf(dispatch).changed;
  if (delivered && commit) dispatch.emit({ type: "work_delivered", commit, time: Date.now() });
  return outcome;
}

function tipOf(dispatch: Dispatch): Promise<string | null> {
  const repository = repositoryOf(workspaceConfigOf(dispatch.context.workflow, dispatch.host));
  return commitOf(repository, `refs/heads/${recordOf(dispatch).workspace?.branch}`);
}

async function publish(dispatch: Dispatch, commit: string | null): Promise<boolean> {
  const config = workspaceConfigOf(dispatch.context.workflow, dispatch.host);
  const record = dispatch.context.store.journal.recordOrNew(dispatch.issue);
  const published = await publishPullRequest(dispatch, config, record, commit);
  const url = recordOf(dispatch).pull_request;
  if (url !== null && url !== record.pull_request) notifyObservers(dispatch, "pull_request_opened", { url });
  return published;
}

/** Fetches, and brings the issue's branch up to date. Gives what a new branch would start from. */
async function updateBranch(dispatch: Dispatch): Promise<BranchStart | undefined> {
  const { context, emit, fetcher, reattached, canceled } = dispatch;
  if (context.workflow.workspace.mode !== "worktree") return undefined;
  const { workspace, progress } = recordOf(dispatch);
  const branch = workspace?.branch ?? null;
  if (progress.ending !== null || (reattached && branch !== null)) return undefined;
  const warn = (message: string): void => emit({ type: "warning", message });
  const latest = await unlessAborted(fetcher(branch), canceled);
  if (workspace === null || branch === null) latest.warnings.forEach(warn);
  else {
    const config = workspaceConfigOf(context.workflow, dispatch.host);
    const refreshed = await refreshBranch(config, { workspace: { ...workspace, branch }, progress }, latest, warn);
    const moved = refreshed.base !== workspace.base || refreshed.base_ref !== workspace.base_ref;
    if (moved) emit({ type: "workspace_claimed", workspace: refreshed });
  }
  return { base: latest.base, namesTaken: latest.namesTaken };
}

/** The work is about to count as complete, so a person must hear if some of their words came too late for it. */
function warnOfUnanswered(dispatch: Dispatch, now: Issue | null): void {
  const record = recordOf(dispatch);
  const { feedback, feedback_seen, messages, progress } = record;
  if (owesRound(dispatch.context.workflow, record)) return;
  const edited = now !== null && wording(now) !== progress.wording;
  if (!edited && feedback.length === feedback_seen && messages.length === 0) return;
  const what = edited ? "an edit to the issue" : "a comment or message";
  dispatch.emit({
    type: "warning",
    message: `${what} came too late for the agent; \`rostrum retry\` has it worked in`,
  });
}

/** An issue that has been moved on gets no further run, so a person must hear that its work stays unpublished. */
function warnOfUnpublished(dispatch: Dispatch): void {
  const { pullRequest, tracker } = dispatch.context.workflow;
  const issue = dispatch.lastSeen();
  const why = pullRequest && !isTerminal(issue, tracker) && whyIneligible(issue, tracker);
  const record = why ? recordOf(dispatch) : undefined;
  if (!record?.changed || record.landing?.round) return;
  const fact = `the run ended before it pushed ${record.workspace?.branch} for a pull request, and ${why}`;
  dispatch.emit({ type: "warning", message: `${fact}; make the issue active again to have its steps finished` });
}

async function failure(dispatch: Dispatch, error: unknown): Promise<Outcome> {
  if (dispatch.canceled.aborted) return { status: "canceled", error: String(dispatch.canceled.reason) };
  const outcome = outcomeOf(error);
  const resetAt = noteRateLimit(dispatch, error);
  if (resetAt !== undefined) return { ...outcome, outage: { resetAt } };
  const isOutage = outcome.status === "failed" && (await waitsForForge(dispatch));
  return { ...outcome, outage: isOutage ? { resetAt: Date.now() + dispatch.context.workflow.pollMs } : undefined };
}

/**
 * Whether finished work, or a round on it, is held up by a forge that is down. The forge is asked, since the failure
 * itself may be git's, or peculiar to this work. Other runs are charged, or a whole backlog would be tried at every poll.
 */
async function waitsForForge(dispatch: Dispatch): Promise<boolean> {
  const { forge, workflow } = dispatch.context;
  const { progress, landing } = recordOf(dispatch);
  if (!forge || !workflow.pullRequest || !(progress.finished || landing?.round)) return false;
  return unlessAborted(forge.requests.changed(null), dispatch.canceled).then(
    () => false,
    (error: unknown) => error instanceof ApiError && error.retryable,
  );
}

/** Where runs happen: on this machine, or on a cluster's. */
export interface Executor {
  /**
   * Whether runs go on when the coordinator dies. If so, its successor calls `run` again with the same `runId`, to
   * reattach to each one rather than start it.
   */
  readonly detached: boolean;
  /** Settles only when the run's processes are gone. `canceled` carries its reason, in words. */
  run(workflow: Workflow, request: RunRequest, ports: CoordinatorPort, canceled: AbortSignal): Promise<Outcome>;
  cleanUp(workflow: Workflow, issue: Issue, record: IssueRecord, emit: Emit): Promise<void>;
  close(): Promise<void>;
}

export type OpenExecutor = (context: WorkflowContext, host: Host) => Promise<Executor>;

export function localExecutor(host: Host): Executor {
  return {
    detached: false,
    close: async () => {},
    run: (workflow, request, coordinator, canceled) =>
      runIssue(
        workflow,
        request,
        { coordinator, ...machinePorts(workflow, host, request.runId, coordinator.emit) },
        canceled,
      ),
    cleanUp: (workflow, issue, record, emit) => cleanUp(host, { workflow, issue, record }, emit),
  };
}
