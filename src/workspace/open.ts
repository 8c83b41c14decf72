// Makes an issue's workspace, or finds the one that it has.
import { appendFileSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OperationError, WorkspaceError } from "../model/error.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { type Base, localBase } from "./base.ts";
import { repositoryOf, type Warn, type WorkspaceConfig } from "./config.ts";
import { copyFiles } from "./copy-files.ts";
import { removeMark } from "./folders.ts";
import { recordSound } from "./follow-branch.ts";
import { commitOf, updateRefs } from "./git-objects.ts";
import { withoutCommitting } from "./leftover-files.ts";
import { reserveBranch, reserveFolder } from "./owners.ts";
import { repositoryMark, unreadyMark, workspaceKey } from "./paths.ts";
import { deleteWorkspace, isRealFolder, moveToSaved } from "./remove.ts";
import { checksumOf } from "./status.ts";
import { setUpSubmodules } from "./submodules.ts";
import { folderRepository, noteRepository } from "./trust.ts";
import { inheritUnchecked } from "./unchecked-commits.ts";
import { addWorktree, fillWorktree, findWorktree, repairWorktree } from "./worktree.ts";
import { type Leftover, updateState } from "./worktree-state.ts";

/** What a new branch starts from, and the names on the forge that it must avoid. */
export interface BranchStart {
  readonly base: Base;
  readonly namesTaken: readonly string[];
}

export interface OpenOptions {
  readonly identifier: string;
  /** The workspace that the issue had before. */
  readonly known: WorkspaceRef | null;
  /** By default, `workspace.base` as this repository has it. */
  readonly start?: BranchStart;
  /** Stores the workspace as the issue's. It is called before anything is made, and again when more is known. */
  claim(workspace: WorkspaceRef): void;
  /** Runs in a workspace that has just been made. If it rejects, the workspace is made anew next time. */
  readonly afterCreate: (() => Promise<unknown>) | null;
  /** Called if a worktree has just been made on a new branch, and no hook has run in it. It then needs no repair. */
  onUntouched?(): void;
  readonly warn: Warn;
}

/** The workspace: made if need be, and otherwise left as it is. */
export async function openWorkspace(config: WorkspaceConfig, options: OpenOptions): Promise<WorkspaceRef> {
  // An issue keeps its workspace, and its branch, when it is renamed or the workflow's root or mode changes.
  const kept =
    config.mode !== "in_place" && options.known?.mode !== "in_place" && isHere(options.known, config)
      ? options.known
      : null;
  const mode = kept?.mode ?? config.mode;
  const known = options.known?.mode === mode ? options.known : null;
  const opened = mode === "in_place" ? inPlace(config) : await inRoot({ ...config, mode }, { ...options, known });
  if (mode !== "worktree") await noteRepository(config, opened);
  const context = opened.base === null ? folderRepository(config, opened) : undefined;
  const workspace = context ? { ...opened, base: known?.base ?? (await commitOf(context, "HEAD")) } : opened;
  options.claim(workspace);
  return workspace;
}

/** Whether a hook may run in a stored workspace without its being opened: it is still ours, and is not half made. */
export function isReady(workspace: WorkspaceRef | null, config: WorkspaceConfig): boolean {
  if (!isHere(workspace, config)) return false;
  const { mode, path } = workspace;
  if (mode === "in_place") return config.mode === mode && config.workflowDir === path;
  return isRealFolder(path) && !existsSync(unreadyMark(path));
}

/** A name for the branch, and the commit that it is to start at. `elsewhere` are more names to avoid. */
export async function planBranch(
  config: WorkspaceConfig,
  { identifier, start }: Pick<OpenOptions, "identifier" | "start">,
  elsewhere: readonly string[] = [],
): Promise<{ branch: string; base: string; base_ref?: string }> {
  const { commit, ref } = start?.base ?? (await localBase(config));
  const branch = await reserveBranch(config, workspaceKey(identifier), [...(start?.namesTaken ?? []), ...elsewhere]);
  return { branch, base: commit, base_ref: ref };
}

function isHere(workspace: WorkspaceRef | null, { host }: WorkspaceConfig): workspace is WorkspaceRef {
  return workspace !== null && !workspace.removed && workspace.host === host && existsSync(workspace.path);
}

function inPlace({ workflowDir, host }: WorkspaceConfig): WorkspaceRef {
  return { mode: "in_place", path: workflowDir, branch: null, base: null, host, removed: false };
}

async function inRoot(config: WorkspaceConfig, options: OpenOptions): Promise<WorkspaceRef> {
  const { identifier, known, claim, afterCreate, warn } = options;
  const { mode, host } = config;
  const kept = isHere(known, config) ? known.path : null;
  mkdirSync(config.root, { recursive: true });
  const path = kept ?? join(realpathSync.native(config.root), workspaceKey(identifier));
  const workspace = { branch: null, base: null, ...known, mode, path, host, removed: false };

  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found && !found.isDirectory()) throw inTheWay(path, found.isSymbolicLink() ? "is a link" : "is not a folder");
  if (!kept) reserveFolder(config, path);
  if (found && !existsSync(unreadyMark(path))) {
    if (mode === "directory") return workspace;
    if (!kept) throw inTheWay(path, "is not a worktree of this workflow");
    if (await repairWorktree(config, workspace, warn)) return workspace;
    await moveToSaved(config, workspace, (target) =>
      warn(`${path} is no longer a worktree, so it is moved to ${target}`),
    );
  }

  removeMark(repositoryMark(path));
  if (!found && mode === "directory" && afterCreate === null && config.copy.length === 0) {
    claim(workspace);
    mkdirSync(path);
    return workspace;
  }
  await deleteWorkspace(config, workspace, warn);
  writeFileSync(unreadyMark(path), "");
  const made = await (mode === "worktree" ? makeWorktree : makeDirectory)(config, workspace, options);
  rmSync(unreadyMark(path));
  return made;
}

async function makeDirectory(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  { claim, afterCreate, warn }: OpenOptions,
): Promise<WorkspaceRef> {
  const { path } = workspace;
  claim(workspace);
  mkdirSync(path);
  // `git clone … .` needs an empty folder, so the copies come afterwards.
  if (config.sandbox?.inSetup) await noteRepository(config, workspace);
  await afterCreate?.();
  await noteRepository(config, workspace);
  const copied = await copyFiles(config, path, warn);
  if (copied.length > 0 && folderRepository(config, workspace) && lstatSync(join(path, ".git")).isDirectory()) {
    mkdirSync(join(path, ".git", "info"), { recursive: true });
    const patterns = copied.map((file) => `\n/${file.replace(/[\\*?[ ]/g, "\\$&")}`);
    appendFileSync(join(path, ".git", "info", "exclude"), `${patterns.join("")}\n`);
  }
  return workspace;
}

async function makeWorktree(
  config: WorkspaceConfig,
  planned: WorkspaceRef,
  options: OpenOptions,
): Promise<WorkspaceRef> {
  const { claim, afterCreate, warn } = options;
  const repository = repositoryOf(config);
  const { branch, base } = planned;
  const workspace = { ...planned, ...(branch && base ? { branch, base } : await planBranch(config, options)) };
  claim(workspace);
  const ref = `refs/heads/${workspace.branch}`;
  // A name that has just been planned is one that no branch has.
  const tip = branch && base ? await commitOf(repository, ref) : null;
  if (tip === null) await updateRefs(repository, "rostrum: create", { ref, from: null, to: workspace.base });
  await addWorktree(config, workspace.path, workspace.branch);

  const worktree = await findWorktree(config, workspace, warn);
  if (worktree === undefined)
    throw new OperationError(
      "git_failed",
      `git made no worktree at ${workspace.path}; see what \`git worktree list\` says of it`,
    );
  await fillWorktree(worktree);
  await setUpSubmodules(worktree);
  const leftovers: Leftover[] = [];
  for (const path of await copyFiles(config, workspace.path, warn)) {
    leftovers.push({ path, source: "copy", tracked: false, checksum: await checksumOf(worktree, path) });
  }
  updateState(worktree, { leftovers });
  await recordSound(worktree, tip ?? workspace.base);
  if (afterCreate !== null) await withoutCommitting(worktree, afterCreate, { source: "setup" });
  if (tip !== null) await inheritUnchecked(worktree, tip);
  else if (afterCreate === null) options.onUntouched?.();
  return workspace;
}

function inTheWay(path: string, what: string): WorkspaceError {
  return new WorkspaceError("workspace_in_the_way", `the workspace ${path} ${what}; move it away, and try again`);
}
