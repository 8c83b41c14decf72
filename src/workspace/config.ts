import type { WorkspaceRef } from "../model/record.ts";
import type { Env } from "../process/environment.ts";
import { checkoutAround, type GitContext, git } from "../process/git.ts";

/** Where this machine keeps a workflow's workspaces. */
export interface WorkspaceConfig {
  readonly mode: WorkspaceRef["mode"];
  readonly root: string;
  /** The workflow's folder: the workspace in `in_place` mode, and the way to the repository in `worktree` mode. */
  readonly workflowDir: string;
  /** Names the workflow as the owner of its workspaces and branches. */
  readonly workflowFile: string;
  /** What a new branch starts from, as the workflow writes it. */
  readonly base: string;
  /** The patterns of `workspace.copy`. */
  readonly copy: readonly string[];
  /** The worker's name; null outside a cluster. */
  readonly host: string | null;
  /** For git, which can run filters that an agent has chosen: it holds no secret. */
  readonly env: Env;
  /** Set if the workflow has `sandbox`, and so nothing in a workspace is trusted. */
  readonly sandbox?: {
    /** Whether any of `after_create` runs in it. */
    readonly inSetup: boolean;
  };
}

export function repositoryOf(config: Pick<WorkspaceConfig, "workflowDir" | "env" | "sandbox">): GitContext {
  const { workflowDir: cwd, env, sandbox } = config;
  return sandbox ? { cwd, env, guard: { checkout: checkoutAround(cwd) } } : { cwd, env };
}

/** For git in a worktree of the repository. */
export function worktreeContext(config: WorkspaceConfig, cwd: string, gitDir: string): GitContext {
  const { env, guard } = repositoryOf(config);
  return { cwd, env, guard: guard && { ...guard, workspace: cwd, repository: { gitDir, workTree: cwd } } };
}

export type Warn = (message: string) => void;

/** The top folder of the user's checkout. */
export function checkoutOf(config: WorkspaceConfig): Promise<string> {
  return git(repositoryOf(config), ["rev-parse", "--show-toplevel"]);
}
