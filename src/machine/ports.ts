// The runner's ports on a real machine.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { openSession } from "../agents/open.ts";
import { type HookInvocation, runHooks } from "../hooks/run-hooks.ts";
import { plainVariables, runScript } from "../hooks/run-script.ts";
import type { Emit } from "../model/event.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { leaves, readPlainFile, resolveInside } from "../process/safe-files.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import type { DryRunWorkspace } from "../runner/dry-run.ts";
import type { HookCall, MachinePorts, Workspace } from "../runner/ports.ts";
import { type RenderContext, scopeOf } from "../runner/render-context.ts";
import { withLocation } from "../template/errors.ts";
import type { Workflow } from "../workflow/workflow.ts";
import {
  beginStep,
  checkFinished,
  checkHistory,
  commitWork,
  prepareForRun,
  recordRunEnded,
} from "../workspace/commit-work.ts";
import type { Warn, WorkspaceConfig } from "../workspace/config.ts";
import { diffOf, hasWork, snapshot } from "../workspace/diff.ts";
import { withoutCommitting } from "../workspace/leftover-files.ts";
import { isReady, openWorkspace } from "../workspace/open.ts";
import { workspaceKey } from "../workspace/paths.ts";
import { commitOfFiles } from "../workspace/reflogs.ts";
import { startMerge } from "../workspace/start-merge.ts";
import { findWorktree } from "../workspace/worktree.ts";
import { Confinement, placeAt, sandboxForHooks } from "./confinement.ts";
import { type Host, workspaceConfigOf } from "./host.ts";
import { RunPortBlock } from "./port-block.ts";

/** All processes that these ports start carry `runId` as a mark, by which they are ended. */
export function machinePorts(workflow: Workflow, host: Host, runId: string, emit: Emit): MachinePorts {
  const config = workspaceConfigOf(workflow, host);
  const env = ownedBy(host.env, runId);
  const confinement = new Confinement(workflow, { ...host, env }, emit);
  const markOf = (step: string): string => `${runId}.${workflow.steps.findIndex(({ name }) => name === step)}`;
  const portBlock = new RunPortBlock(emit);
  let opened: WorkspaceRef | null = null;
  return {
    async openSession(settings, { cwd, scope, ...options }) {
      const variables = { ...plainVariables(scope), ...(await portBlock.reserve()) };
      const { agent, context } = await confinement.forAgent(
        settings,
        placeAt(cwd, opened, options.readOnly),
        variables,
      );
      return openSession(agent, { ...options, context });
    },
    commands: {
      async run({ step, script, scope, cwd, unconfined, ...options }) {
        const marked = { ...ownedBy(env, markOf(step)), ...(await portBlock.reserve()) };
        const context = unconfined
          ? confinement.outside(cwd, marked)
          : await confinement.forCommand(placeAt(cwd, opened), marked);
        return withLocation(script, () => runScript(script, scope, context, options));
      },
      async runHooks(call, signal) {
        const withPort = { ...env, ...(await portBlock.reserve()) };
        return runHooks({ ...hookInvocation({ ...host, env: withPort }, call, confinement), signal });
      },
      queueObservers: (call) => queueObservers({ ...host, env: { ...host.env, ...portBlock.variables } }, call),
      async endProcesses(step) {
        await new ProcessTree(step === undefined ? runId : markOf(step)).end();
        if (step === undefined) await confinement.close().finally(() => portBlock.release());
      },
      inEmptyFolder: inTempFolder,
    },
    workspaces: {
      async open(options) {
        let isUntouched = false;
        const onUntouched = (): void => {
          isUntouched = true;
        };
        opened = await openWorkspace(config, { ...options, onUntouched });
        const workspace = await workspaceAt(config, opened, options.warn);
        return isUntouched ? { ...workspace, prepare: async () => ({ commit: null }) } : workspace;
      },
      find: async (ref, warn) => (isReady(ref, config) ? workspaceAt(config, ref, warn) : undefined),
    },
  };
}

export function queueObservers(host: Host, call: HookCall): void {
  host.observers.notify(call.context.issue.id, hookInvocation(host, call));
}

/** Takes a copy of the context, so that hooks that run later see things as they are now. */
export function hookInvocation(
  host: Host,
  { context, event, payload, emit }: HookCall,
  confinement?: Confinement,
): HookInvocation {
  const { workflow, issue, record, batchId, step } = context;
  const hooks = workflow.hooks.filter(({ operation }) => operation === event);
  const { workspace } = record;
  const here = hooks.length > 0 && workspace?.host === host.name && existsSync(workspace.path);
  return {
    event,
    hooks,
    payload,
    scopeWith: (fields, cwd) => ({
      ...scopeOf({ workflow, issue, record, batchId, step }, fields),
      workspace_path: cwd,
    }),
    workspace: here ? workspace.path : workflow.workspace.mode === "in_place" ? workflow.dir : null,
    env: host.env,
    inSandbox: sandboxForHooks({ workflow, host, workspace, emit, confinement }),
    emit,
  };
}

export async function workspaceAt(config: WorkspaceConfig, ref: WorkspaceRef, warn: Warn): Promise<Workspace> {
  const worktree = await findWorktree(config, ref, warn);
  const noCommit = { commit: null };
  return {
    ref,
    prepare: async () => (worktree ? prepareForRun(worktree) : noCommit),
    beginStep: async () => worktree && beginStep(worktree),
    startMerge: async (commit) => (worktree ? startMerge(worktree, commit) : []),
    commitOfFiles: async () => (worktree ? commitOfFiles(worktree) : null),
    commit: async (message) => (worktree ? commitWork(worktree, message) : noCommit),
    withoutCommitting: (work, options) => withoutCommitting(worktree, work, options),
    checkFinished: async () => (worktree ? checkFinished(worktree) : noCommit),
    checkHistory: async () => worktree && checkHistory(worktree),
    endRun: async () => worktree && recordRunEnded(worktree),
    snapshot: () => snapshot(config, ref),
    diff: async (longestBytes) => (await diffOf(config, ref, longestBytes))?.text ?? null,
    hasWork: () => hasWork(config, ref),
    hasFile: (path, text) => hasFile(config, ref.path, path, text),
  };
}

/** For a dry run, which makes nothing. */
export function plannedWorkspace(
  { workflow, issue, record }: Omit<RenderContext, "step">,
  host: Host,
): DryRunWorkspace {
  const config = workspaceConfigOf(workflow, host);
  const { mode, root } = config;
  const path = mode === "in_place" ? workflow.dir : join(root, workspaceKey(issue.identifier));
  const workspace = record.workspace ?? { mode, path, branch: null, base: null, host: null, removed: false };
  // A worktree that does not exist yet would hold what the checkout holds.
  const dir = mode === "worktree" && !existsSync(workspace.path) ? workflow.dir : workspace.path;
  return { workspace, hasFile: (name, text) => hasFile(config, dir, name, text) };
}

/** How much of a file that sandboxed code wrote is searched. */
const MOST_SEARCHED_BYTES = 64 * 1024 * 1024;

/** With `sandbox`, a link that leaves the workspace leads to no file. A path that itself leaves it is the workflow's choice. */
function hasFile({ sandbox }: WorkspaceConfig, dir: string, name: string, text: string | null): boolean {
  const path = resolve(dir, name);
  if (sandbox && !leaves(relative(dir, path))) {
    const inside = resolveInside(dir, path);
    if (inside === undefined) return false;
    return text === null || (readPlainFile(dir, inside, MOST_SEARCHED_BYTES)?.includes(text) ?? false);
  }
  return existsSync(path) && (text === null || (statSync(path).isFile() && readFileSync(path).includes(text)));
}
