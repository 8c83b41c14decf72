// All that a run needs from outside. `machine/ports.ts` supplies a real machine, and `scripted.ts` one in memory.
import type { Session, SessionOptions } from "../agents/session.ts";
import type { AgentSettings } from "../agents/settings.ts";
import type { HookEvent } from "../hooks/events.ts";
import type { Emit } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { IssueRecord, WorkspaceRef } from "../model/record.ts";
import type { Template } from "../model/source.ts";
import type { ToolResult, ToolSpec } from "../model/tool.ts";
import type { CommandResult } from "../process/command.ts";
import type { Scope } from "../template/scope.ts";
import type { CommitResult } from "../workspace/commit-work.ts";
import type { Warn } from "../workspace/config.ts";
import type { BranchStart, OpenOptions } from "../workspace/open.ts";
import type { RenderContext } from "./render-context.ts";

/** One run of one issue, as plain data. */
export interface RunRequest {
  /** Unique. It also marks the run's processes. */
  readonly runId: string;
  readonly batchId: string | null;
  readonly issue: Issue;
  readonly record: IssueRecord;
  readonly tools: readonly ToolSpec[];
  readonly start?: BranchStart;
  /** A worker was lost with this run, perhaps in `after_run`. */
  readonly afterLoss?: boolean;
}

export interface RunPorts extends MachinePorts {
  readonly coordinator: CoordinatorPort;
}

/** What a run needs from whoever has the tracker and the store. */
export interface CoordinatorPort {
  readonly emit: Emit;
  /** Makes the `start` transition, and gives the issue after it. Never rejects. */
  markStarted(): Promise<Issue>;
  /** Null if the issue is gone. */
  refreshIssue(): Promise<Issue | null>;
  /** What `say` has queued and no `message_sent` event has taken. */
  queuedMessages(): Promise<readonly string[]>;
  /**
   * Those of them that `say --now` has queued. With a number for `known`, it first waits until there are more than that,
   * or `signal` aborts. Absent where nobody can send one.
   */
  urgentMessages?(known: number | null, signal: AbortSignal): Promise<readonly string[]>;
  /** Never rejects. */
  callTool(name: string, input: unknown): Promise<ToolResult>;
}

/** What a run needs from the machine that it happens on. Each run gets its own. */
export interface MachinePorts {
  openSession(agent: AgentSettings, request: SessionRequest): Promise<Session>;
  readonly commands: CommandPort;
  readonly workspaces: WorkspacePort;
}

export interface SessionRequest extends Omit<SessionOptions, "context"> {
  readonly cwd: string;
  /** The agent gets its plain variables in its environment. */
  readonly scope: Scope;
}

export interface CommandPort {
  /** Runs a step's script, without the tracker's secrets. What it leaves in the background lives on. */
  run(command: StepCommand): Promise<CommandResult>;
  /** Runs an event's hooks to their end, and gives the payload as they left it. Rejects if one blocks the run. */
  runHooks(call: HookCall, signal?: AbortSignal): Promise<JsonObject>;
  /** Queues an event's observers, which may outlast the run. */
  queueObservers(call: HookCall): void;
  /** Ends what one step's commands left in the background or, without a step, all that the run has started. */
  endProcesses(step?: string): Promise<void>;
  inEmptyFolder<T>(work: (cwd: string) => Promise<T>): Promise<T>;
}

export interface StepCommand {
  readonly step: string;
  readonly script: Template;
  readonly scope: Scope;
  readonly cwd: string;
  /** It runs outside the workflow's sandbox. */
  readonly unconfined: boolean;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

export interface HookCall {
  readonly context: RenderContext;
  readonly event: HookEvent;
  readonly payload: JsonObject;
  readonly emit: Emit;
}

export interface WorkspacePort {
  /** The issue's workspace, made if need be. */
  open(options: OpenOptions): Promise<Workspace>;
  /** Undefined unless the workspace is whole, and on this machine. */
  find(ref: WorkspaceRef, warn: Warn): Promise<Workspace | undefined>;
}

/**
 * An open workspace. One with no branch of its own commits nothing and passes every check. A state that only a person
 * can mend is a `WorkspaceError`.
 */
export interface Workspace {
  readonly ref: WorkspaceRef;
  /** Makes the workspace sound before an agent is paid. */
  prepare(): Promise<CommitResult>;
  /** Notes how things stand before a step whose changes will be committed. */
  beginStep(): Promise<void>;
  /**
   * After `beginStep`: merges the base's commit into the files, unless the branch has it or that merge is under way. Gives
   * the files that are still in conflict. `commit` concludes the merge.
   */
  startMerge(commit: string): Promise<readonly string[]>;
  commit(message: string): Promise<CommitResult>;
  /** The commit that the files stand on, which the branch may have left. Null without a worktree. */
  commitOfFiles(): Promise<string | null>;
  /** Keeps what `work` writes off the branch. With `always`, it runs even if the workspace cannot be looked at. */
  withoutCommitting<T>(work: () => Promise<T>, options?: { readonly always: boolean }): Promise<T>;
  /** Checks that finished work is all on the branch. */
  checkFinished(): Promise<CommitResult>;
  /** Checks that the branch still has every commit that it should. */
  checkHistory(): Promise<void>;
  /** Notes that later changes are not the run's. */
  endRun(): Promise<void>;
  /** Differs whenever a file does. */
  snapshot(): Promise<string>;
  /** Null where there is no git. */
  diff(longestBytes: number): Promise<string | null>;
  /** Null where there is no git. */
  hasWork(): Promise<boolean | null>;
  /** Whether the path exists and, unless `text` is null, is a file that holds it. */
  hasFile(path: string, text: string | null): boolean;
}
