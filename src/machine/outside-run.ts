// What happens on a machine outside any run: a review of a new issue, a trial of hooks, hooks with no issue, and cleanup.
import { randomUUID } from "node:crypto";
import { declares } from "../hooks/declaration.ts";
import { type HookEvent, hasIssue, type PayloadOf, samplePayload } from "../hooks/events.ts";
import { type HookInvocation, runHooks } from "../hooks/run-hooks.ts";
import { messageOf } from "../model/error.ts";
import type { Emit, EventOf } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import { type IssueRecord, NO_PROGRESS } from "../model/record.ts";
import { noSuchTool } from "../model/tool.ts";
import { ownedBy } from "../process/environment.ts";
import { startGuard } from "../process/guard.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { outcomeOf } from "../runner/outcome.ts";
import type { CoordinatorPort } from "../runner/ports.ts";
import type { RenderContext } from "../runner/render-context.ts";
import { reviewIssue } from "../runner/review.ts";
import { Run } from "../runner/run.ts";
import { buildScope } from "../template/scope.ts";
import type { VerdictAction, Workflow } from "../workflow/workflow.ts";
import { isRealFolder, removeWorkspace } from "../workspace/remove.ts";
import { sandboxForHooks } from "./confinement.ts";
import { type Host, workspaceConfigOf } from "./host.ts";
import { RunPortBlock } from "./port-block.ts";
import { hookInvocation, machinePorts, workspaceAt } from "./ports.ts";

interface Subject {
  readonly workflow: Workflow;
  readonly issue: Issue;
  readonly record: IssueRecord;
}

/** `none` is a reviewer that gave no verdict; the notes then say why. */
export interface Review {
  readonly decision: "accept" | "reject" | "none";
  readonly notes: string;
}

/** Runs `create_review`. */
export function reviewOutsideRun(
  host: Host,
  action: VerdictAction,
  { workflow, issue, record, emit }: Subject & { readonly emit: Emit },
  signal: AbortSignal,
): Promise<Review> {
  const coordinator: CoordinatorPort = {
    emit,
    markStarted: async () => issue,
    refreshIssue: async () => issue,
    queuedMessages: async () => [],
    callTool: noSuchTool,
  };
  // A budget that earlier work used up must not keep an edit from being reviewed.
  const request = {
    runId: randomUUID(),
    batchId: null,
    issue,
    record: { ...record, progress: NO_PROGRESS },
    tools: [],
  };
  return withOwnGuard(host, async (owned) => {
    const run = new Run(
      workflow,
      request,
      { coordinator, ...machinePorts(workflow, owned, request.runId, emit) },
      signal,
    );
    const verdict = await reviewIssue(run, action).catch(outcomeOf);
    await run.ports.commands.endProcesses();
    return "decision" in verdict ? verdict : { decision: "none", notes: verdict.error ?? "" };
  });
}

export interface HookTrial {
  readonly hooks: readonly EventOf<"hook_finished">[];
  readonly errors: readonly string[];
  /** The prompt that a transform leaves. */
  readonly text: string | null;
}

/** Runs an event's command hooks with its sample payload, in the issue's workspace or else in an empty folder. */
export async function tryHooks(
  host: Host,
  event: HookEvent,
  subject: Subject,
  signal: AbortSignal,
): Promise<HookTrial> {
  const hooks: EventOf<"hook_finished">[] = [];
  const errors: string[] = [];
  const emit: Emit = (event) => {
    if (event.type === "hook_finished") hooks.push(event);
    if (event.type === "warning") errors.push(event.message);
  };
  const call = { context: { ...subject, batchId: null, step: null }, event, payload: samplePayload(event), emit };
  const invocationOn = (owned: Host): HookInvocation =>
    hasIssue(event) ? hookInvocation(owned, call) : invocationWithoutIssue(owned, { ...call, ...call.context });
  const portBlock = new RunPortBlock(emit);
  try {
    const env = { ...host.env, ...(await portBlock.reserve()) };
    const { text } = await withOwnGuard({ ...host, env }, (owned) =>
      runHooks({ ...invocationOn(owned), signal, verbose: true }),
    );
    return { hooks, errors, text: typeof text === "string" ? text : null };
  } catch (error) {
    return { hooks, errors: [...errors, messageOf(error)], text: null };
  } finally {
    await portBlock.release();
  }
}

/** An event that concerns the whole workflow. */
interface CallWithoutIssue {
  readonly workflow: Workflow;
  readonly batchId: string | null;
  readonly event: HookEvent;
  readonly payload: JsonObject;
  readonly emit: Emit;
}

export function observeWithoutIssue(host: Host, call: CallWithoutIssue): void {
  host.observers.notify(null, invocationWithoutIssue(host, call));
}

function invocationWithoutIssue(
  host: Host,
  { workflow, batchId, event, payload, emit }: CallWithoutIssue,
): HookInvocation {
  const scopeWith: HookInvocation["scopeWith"] = (fields, cwd) =>
    buildScope({
      issue: null,
      stepName: null,
      workspacePath: cwd,
      workflowDir: workflow.dir,
      batchId,
      engine: workflow.engine,
      attempt: { number: 1, priorFailureReason: null },
      phase: "execute",
      feedback: null,
      vars: workflow.vars,
      steps: {},
      payload: fields,
    });
  const hooks = workflow.hooks.filter(({ operation }) => operation === event);
  const inSandbox = sandboxForHooks({ workflow, host, workspace: null, emit });
  return { event, hooks, payload, scopeWith, workspace: null, env: host.env, inSandbox, emit };
}

/** With no service to own them, `work`'s processes get an owner and a guard of their own. */
async function withOwnGuard<T>(host: Host, work: (owned: Host) => Promise<T>): Promise<T> {
  const owner = randomUUID();
  const dismissGuard = startGuard(owner);
  try {
    return await work({ ...host, env: ownedBy(host.env, owner) });
  } finally {
    await host.observers.drain();
    await new ProcessTree(owner).end();
    await dismissGuard();
  }
}

/** Runs `before_remove`, saves unsaved work, and removes the issue's workspace. */
export async function cleanUp(host: Host, subject: Subject, emit: Emit): Promise<void> {
  const { workflow, issue, record } = subject;
  const { workspace } = record;
  if (workspace === null) return;
  await host.observers.drain(issue.id);
  if (declares(workflow.hooks, "before_remove") && isRealFolder(workspace.path)) {
    await runCleanupHooks(host, { ...subject, batchId: null, step: null }, "before_remove", {}, emit);
  }
  const warn = (message: string): void => emit({ type: "warning", message });
  const saved = await removeWorkspace(
    workspaceConfigOf(workflow, host),
    workspace,
    workflow.tracker.kind === "local",
    warn,
  );
  emit({ type: "workspace_removed", saved });
}

/** What the hooks leave in the background ends with the last of them. */
export async function runCleanupHooks<E extends "after_run" | "before_remove">(
  host: Host,
  context: RenderContext,
  event: E,
  payload: PayloadOf<E>,
  emit: Emit,
): Promise<void> {
  const { commands } = machinePorts(context.workflow, host, randomUUID(), emit);
  const ref = context.record.workspace;
  const warn = (message: string): void => emit({ type: "warning", message });
  const workspace = ref && (await workspaceAt(workspaceConfigOf(context.workflow, host), ref, warn));
  const work = (): Promise<unknown> => commands.runHooks({ context, event, payload, emit });
  await (workspace ? workspace.withoutCommitting(work, { always: true }) : work()).finally(() =>
    commands.endProcesses(),
  );
}
