import { randomUUID } from "node:crypto";
import { RostrumError } from "../model/error.ts";
import type { RostrumEvent } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import { endsBatch, isInForce, pauseReportOf } from "../model/pause.ts";
import { type IssueRecord, isAtRest } from "../model/record.ts";
import type { Env } from "../process/environment.ts";
import type { SchedulerState } from "../scheduler/state.ts";
import { reasonToWait } from "../scheduler/wait-reasons.ts";
import type { Store } from "../store/store.ts";
import { type LoadResult, requireWorkflow } from "../workflow/load.ts";
import type { Workflow } from "../workflow/workflow.ts";
import {
  type BatchReport,
  NO_TALLY,
  type RunReport,
  reportOf,
  reportOfWaiting,
  type Tally,
  tallied,
} from "./batch-report.ts";
import type { Coordinator } from "./coordinator.ts";
import type { OpenExecutor } from "./execute-run.ts";
import { Service } from "./service.ts";
import { findIssue, type WorkflowContext } from "./workflow-context.ts";

interface BatchOptions {
  /** Identifiers. With none, every issue that is ready. */
  readonly issues: readonly string[];
  readonly env: Env;
  readonly openExecutor: OpenExecutor;
  readonly signal: AbortSignal;
  onEvent(event: RostrumEvent): void;
}

/** Works some issues, or a standalone file, once, through the same scheduler as the daemon. */
export async function runBatch(loaded: LoadResult, store: Store, options: BatchOptions): Promise<BatchReport> {
  const workflow = requireWorkflow(loaded);
  const id = randomUUID();
  const tallies = new Map<string, Tally>();
  let named: Issue[] = [];
  let coordinator: Coordinator | undefined;
  const unsubscribe = store.journal.subscribe((event) => {
    // A run that is reattached from a cluster has no start here, and one that recovery closes is not this batch's.
    const ours = coordinator !== undefined && isReported(event, workflow);
    const tally = ours ? NO_TALLY : undefined;
    const before = event.issue_id === null ? undefined : (tallies.get(event.issue_id) ?? tally);
    if (event.issue_id !== null && before) tallies.set(event.issue_id, tallied(before, event));
    options.onEvent(event);
  });
  try {
    await new Service(store, options.env, options.openExecutor).work(
      loaded,
      options.signal,
      async (context) => {
        named = await namedIssues(context, options.issues);
        if (workflow.standalone) startAfresh(context, named);
        return { id, members: named.length > 0 ? new Set(named.map((issue) => issue.id)) : null };
      },
      async (started) => {
        coordinator = started;
      },
    );
  } finally {
    unsubscribe();
  }

  const ran = [...tallies].flatMap(([issueId, tally]) => {
    const record = store.journal.record(issueId);
    return record ? reportOf(record, tally) : [];
  });
  const waiting = coordinator ? notRun(coordinator.context, coordinator.state, named, tallies) : [];
  const runs = [...ran, ...waiting];
  const pauses = [...(coordinator?.state.pauses.values() ?? [])];
  const paused = pauses.filter((pause) => endsBatch(pause) && isInForce(pause, Date.now())).map(pauseReportOf);
  return workflow.standalone
    ? { batch_id: null, runs: runs.map((run) => ({ ...run, issue: null })), paused }
    : { batch_id: id, runs, paused };
}

/** Without `landing`, a batch reports only the issues that it ran, though it also notes what became of earlier work. */
function isReported({ type }: RostrumEvent, { landing }: Workflow): boolean {
  if (type === "run_started" || type === "run_finished") return true;
  return landing !== null && (type === "landing_ended" || type === "landing_round" || type === "branch_updated");
}

/** The issues that a command line names; for a standalone file, its one. */
export async function namedIssues(context: WorkflowContext, identifiers: readonly string[]): Promise<Issue[]> {
  const { workflow, tracker } = context;
  if (workflow.standalone && identifiers.length > 0) {
    throw new RostrumError(
      "usage",
      `this workflow is standalone, so there is no issue ${identifiers[0]}; add a \`tracker\``,
    );
  }
  if (workflow.standalone) return tracker.inStates(workflow.tracker.activeStates);
  const issues = new Map<string, Issue>();
  for (const identifier of identifiers) {
    const issue = await findIssue(context, identifier);
    issues.set(issue.id, issue);
  }
  return [...issues.values()];
}

function startAfresh({ store }: WorkflowContext, issues: readonly Issue[]): void {
  for (const issue of issues) {
    const record = store.journal.record(issue.id);
    // One that is still running is on a cluster, and is reattached.
    if (record && !carriesOn(record) && record.standing.kind !== "running")
      store.journal.append(issue, { type: "rework_started", cause: "a new run", afresh: true });
  }
}

/** Whether a standalone file's last run is still waiting for a person, or has just had their answer. */
export function carriesOn({ standing, last_run }: IssueRecord): boolean {
  return last_run?.status === "awaiting_approval" && !isAtRest(standing);
}

/** Every issue that was named, and of the others those that wait for approval or were never reached. */
function notRun(
  context: WorkflowContext,
  state: SchedulerState,
  named: readonly Issue[],
  ran: ReadonlyMap<string, Tally>,
): RunReport[] {
  const members = [...(state.batch?.members ?? [])].flatMap((id) => state.seen.get(id)?.issue ?? []);
  const settled = {
    ...state,
    tasks: new Map(),
    pauses: new Map([...state.pauses].filter(([, pause]) => endsBatch(pause))),
  };
  return (named.length > 0 ? named : members).flatMap((issue) => {
    if (ran.has(issue.id)) return [];
    const wait = reasonToWait(issue, settled, context.workflow, Date.now());
    if (named.length === 0 && wait !== undefined && wait.kind !== "awaiting_approval" && wait.kind !== "paused")
      return [];
    return reportOfWaiting(issue, context.store.journal.recordOrNew(issue), wait);
  });
}
