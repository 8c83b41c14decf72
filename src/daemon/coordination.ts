import type { Host } from "../machine/host.ts";
import type { EventPayload } from "../model/event.ts";
import type { IssueBrief } from "../model/record.ts";
import type { Batch, Input, SchedulerState } from "../scheduler/state.ts";
import type { Executor } from "./execute-run.ts";
import type { Fetcher } from "./pull-request.ts";
import type { Warnings } from "./warnings.ts";
import type { Refresher, WorkflowContext } from "./workflow-context.ts";

/** Null for a daemon, which never runs out of work. */
export type BatchPlan = (Batch & { readonly id: string }) | null;

/** One version of the workflow, with the reads that all who use it share. */
export interface Version {
  readonly context: WorkflowContext;
  readonly refresher: Refresher;
  readonly fetcher: Fetcher;
}

/** What the coordinator offers to its parts. */
export interface Coordination {
  readonly host: Host;
  readonly executor: Executor;
  readonly batch: BatchPlan;
  readonly warnings: Warnings;
  /** Aborts when nothing more is to start. */
  readonly over: AbortSignal;
  current(): Version;
  state(): SchedulerState;
  /** Tells the scheduler what has happened. */
  feed(input: Input): void;
  /** Stores an event, and never throws. */
  record(issue: IssueBrief | null, event: EventPayload): void;
  /** Work goes on with a warning. But a tracker's rate limit pauses it, and a failure of the store ends it. */
  report(issue: IssueBrief | null, what: string, error: unknown, subject?: string): void;
  /** Ends all work. */
  fail(error: unknown): void;
}
