import * as z from "zod";
import manifest from "../../package.json" with { type: "json" };
import type { EventPayload } from "../model/event.ts";
import { EVENTS } from "../model/event-table.ts";
import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { WorkspaceRef } from "../model/record.ts";
import type { ToolResult } from "../model/tool.ts";
import type { Outcome } from "../runner/outcome.ts";
import type { RunRequest } from "../runner/ports.ts";
import type { Receipt } from "../workspace/worker-transfer.ts";

export const VERSION: string = manifest.version;

/** A worker that Temporal has not answered for this long stops its agents. */
export const LEASE_SECONDS = 10;
/** Temporal gives up on a silent worker after this long. The margin over the lease is for ending the agents. */
export const HEARTBEAT_TIMEOUT_SECONDS = 18;
/**
 * How long a job for one particular worker waits for it. A live worker picks those up at once, even when it is full.
 */
export const PICKUP_TIMEOUT_SECONDS = 5;

/**
 * A job is one worker's try at a run or a cleanup. Its ticket identifies it, and is all that Temporal's history holds.
 */
export const ticketSchema = z.object({
  /** Unique. It also marks the job's processes. */
  id: z.uuid(),
  issueId: z.string(),
  /** Null for a cleanup. */
  runId: z.string().nullable(),
  taskQueue: z.string(),
  /** The one worker that the job is for, or null for any. */
  worker: z.string().nullable(),
});

export type JobTicket = z.infer<typeof ticketSchema>;

export function queueOf({ taskQueue, worker }: Pick<JobTicket, "taskQueue" | "worker">): string {
  return worker === null ? taskQueue : `${taskQueue}/worker/${worker}`;
}

/** What a worker is told when it has picked up a job. */
export interface JobDetails {
  readonly version: string;
  /** The workflow that the worker must find in its own checkout, and the `--var`s to load it with. */
  readonly digest: string;
  readonly vars: JsonObject;
  /** The same file can mean another mode outside a repository. */
  readonly mode: WorkspaceRef["mode"];
  readonly request: RunRequest;
}

export interface IssueBranch {
  readonly workspace: WorkspaceRef;
  readonly branch: string;
  readonly tip: string;
  /** The branch was made just now. */
  readonly fresh: boolean;
}

/** What a worker can ask of the coordinator. Any call may arrive twice, if the coordinator is restarted. */
interface Calls {
  /** The first call of a job. */
  join(given: { worker: string }): JobDetails;
  /** The worker cannot do the job, such as because its checkout has another workflow. */
  refuse(given: { reason: string }): null;
  /** The issue's branch. A new one gets a name that none of the worker's branches, `refs`, has. */
  branch(given: { refs: readonly string[]; path: string }): IssueBranch;
  /** A bundle of the branch in base64, without what the commits in `have` reach. */
  download(given: { have: readonly string[] }): string;
  /** The same for the base's commit that the issue's round is to merge. */
  downloadBase(given: { have: readonly string[] }): string;
  upload(given: { from: string | null; to: string; bundle: string | null }): Receipt;
  /** Stores events, numbered from `first`; each is parsed by itself. False if the job is no longer this worker's. */
  record(given: { first: number; events: readonly unknown[] }): boolean;
  markStarted(given: null): Issue;
  refreshIssue(given: null): Issue | null;
  queuedMessages(given: null): readonly string[];
  /** Answers within a few seconds, even if no more than `known` have come. */
  urgentMessages(given: { known: number | null }): readonly string[];
  callTool(given: { name: string; input: unknown }): ToolResult;
  /** With `observing`, observers are still to report, and `leave` follows. */
  finish(given: { outcome: Outcome; observing: boolean }): null;
  leave(given: null): null;
}

export type Method = keyof Calls;
export type Params<M extends Method> = Parameters<Calls[M]>[0];
export type Result<M extends Method> = ReturnType<Calls[M]>;

export interface Call<M extends Method = Method> {
  readonly ticket: JobTicket;
  readonly method: M;
  readonly given: Params<M>;
}

export type Reply<M extends Method = Method> =
  { readonly answer: Result<M> } | { readonly error: { readonly code: string; readonly message: string } };

/** Whether an event only tells what was said or spent. Those are true even of a job whose work no longer counts. */
export function isRunReport({ type }: EventPayload): boolean {
  return EVENTS[type].from === "run_report";
}
