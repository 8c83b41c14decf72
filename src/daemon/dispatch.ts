import type { HookEvent, PayloadOf } from "../hooks/events.ts";
import { ApiError } from "../http/errors.ts";
import type { Host } from "../machine/host.ts";
import { queueObservers } from "../machine/ports.ts";
import { unlessAborted } from "../model/async.ts";
import { messageOf } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import { type Issue, normalizeName } from "../model/issue.ts";
import type { IssueRecord } from "../model/record.ts";
import { noSuchTool, type ToolResult, toolFailure } from "../model/tool.ts";
import type { CoordinatorPort, RunRequest } from "../runner/ports.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import { readComments } from "./comments.ts";
import type { Version } from "./coordination.ts";
import { createIssueTools } from "./create-issue-tool.ts";
import type { Executor } from "./execute-run.ts";
import type { PauseKeeper } from "./pause-keeper.ts";

/** An issue that the scheduler has chosen to run, with all that its run needs from the coordinator. */
export interface Dispatch extends Version {
  readonly host: Host;
  readonly executor: Executor;
  readonly issue: Issue;
  /** The run is already under way on a worker, from before this coordinator started. */
  readonly reattached: boolean;
  readonly batchId: string | null;
  /** Stores an event of this issue's. It never throws. */
  readonly emit: Emit;
  readonly pauses: Pick<PauseKeeper, "refused" | "trackerLimited">;
  /** Says that the run's own agent has moved the issue on, so that the run is not stopped for it. */
  handOver(): void;
  /** The issue as the scheduler last saw it. */
  lastSeen(): Issue;
  readonly canceled: AbortSignal;
}

export function portsOf(dispatch: Dispatch): { ports: CoordinatorPort; tools: RunRequest["tools"] } {
  const { context, issue, emit, refresher } = dispatch;
  const tools = [
    ...context.tracker.tools(issue),
    ...createIssueTools(context, issue, dispatch.host.env, dispatch.canceled),
  ];
  const ports: CoordinatorPort = {
    emit,
    async markStarted() {
      const { start } = context.workflow.tracker.transitions;
      if (start === null || normalizeName(start) === normalizeName(issue.state)) return issue;
      // During a round the issue stays in review.
      if (recordOf(dispatch).landing?.round && whyIneligible(issue, context.workflow.tracker)) return issue;
      try {
        await context.tracker.transition(issue, start);
        // Only the state is taken: any new words have not been through `create_review`.
        const { state, labels } = (await refresher.read(issue.id)) ?? issue;
        const started = { ...issue, state, labels };
        emit({ type: "issue_read", issue: started });
        return started;
      } catch (error) {
        noteRateLimit(dispatch, error);
        emit({ type: "warning", message: `could not move the issue to ${start}: ${messageOf(error)}` });
        return issue;
      }
    },
    refreshIssue: () =>
      refresher.read(issue.id).catch((error: unknown) => {
        noteRateLimit(dispatch, error);
        throw error;
      }),
    async queuedMessages() {
      await takeInComments(dispatch, true);
      return recordOf(dispatch).messages;
    },
    async urgentMessages(known, signal) {
      const urgent = (): readonly string[] => recordOf(dispatch).urgent_messages ?? [];
      if (known === null || urgent().length > known) return urgent();
      let unsubscribe = (): void => {};
      const queued = new Promise<void>((resolve) => {
        unsubscribe = context.store.journal.subscribe((event) => {
          if (event.type === "message_queued" && event.now && event.issue_id === issue.id) resolve();
        });
      });
      await unlessAborted(queued, signal).catch(() => {});
      unsubscribe();
      return signal.aborted ? [] : urgent();
    },
    async callTool(name, input) {
      const tool = tools.find((each) => each.name === name);
      if (tool === undefined) return noSuchTool(name);
      return watchingForHandover(dispatch, () =>
        tool.call(input).catch((error: unknown) => toolFailure(messageOf(error))),
      );
    },
  };
  return { ports, tools: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })) };
}

/** Notices if this very call moves the issue on: its remaining steps, and its pull request, are then still wanted. */
async function watchingForHandover(dispatch: Dispatch, call: () => Promise<ToolResult>): Promise<ToolResult> {
  const {
    context: { workflow },
    issue,
    refresher,
  } = dispatch;
  if (workflow.continuous) return call();
  const isEligible = (): Promise<boolean | undefined> =>
    refresher.read(issue.id).then(
      (now) => whyIneligible(now, workflow.tracker) === undefined,
      () => undefined,
    );
  const before = await isEligible();
  const result = await call();
  if (before && (await isEligible()) === false) dispatch.handOver();
  return result;
}

/** Comments that cannot be read now are read before the next turn. */
export function takeInComments(dispatch: Dispatch, midRun: boolean): Promise<void> {
  return readComments(dispatch.context, dispatch.issue, midRun).catch((error: unknown) => {
    noteRateLimit(dispatch, error);
    dispatch.emit({ type: "warning", message: `could not read the issue's comments: ${messageOf(error)}` });
  });
}

/** If the error is a tracker's rate limit, pauses the tracker and gives the reset. */
export function noteRateLimit({ pauses }: Pick<Dispatch, "pauses">, error: unknown): number | null | undefined {
  if (!(error instanceof ApiError) || error.code !== "tracker_rate_limited") return undefined;
  pauses.trackerLimited(error.resetAt, error.message);
  return error.resetAt;
}

/** Queues the observers of an event that comes after a run's steps, or between runs. */
export function notifyObservers<E extends HookEvent>(
  {
    context: { workflow, store },
    host,
    issue,
    batchId,
    emit,
  }: Pick<Dispatch, "context" | "host" | "issue" | "batchId" | "emit">,
  event: E,
  payload: PayloadOf<E>,
): void {
  const context = { workflow, issue, record: store.journal.recordOrNew(issue), batchId, step: null };
  queueObservers(host, { context, event, payload, emit });
}

/** Without the steps' outputs. */
export function recordOf({ context, issue }: Dispatch): IssueRecord {
  return context.store.journal.recordWithoutOutputs(issue);
}
