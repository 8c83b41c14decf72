// Removes a workspace: first saves what exists nowhere else, then renames the folder out of the way, then deletes it.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { WorkspaceError } from "../model/error.ts";
import { isWithin } from "../model/paths.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { listed } from "../model/text.ts";
import { askGit, type GitContext, git } from "../process/git.ts";
import { commitWork } from "./commit-work.ts";
import type { Warn, WorkspaceConfig } from "./config.ts";
import { deleteFolder, removeMark, repositoriesIn } from "./folders.ts";
import { commitOf } from "./git-objects.ts";
import { operationIn } from "./inspect.ts";
import { leftoversIn, saveFiles } from "./leftover-files.ts";
import { otherOwnerOf } from "./owners.ts";
import { ownerMark, removalPath, repositoryMark, sandboxHome, savedPath, unreadyMark, workspaceKey } from "./paths.ts";
import { changesIn, checksumOf } from "./status.ts";
import { folderRepository, gitDirNamedIn, gitlinksOf, innerCheckout } from "./trust.ts";
import { releaseBranch } from "./unchecked-commits.ts";
import { forgetWorktree, gitDirOf, repairWorktree, type Worktree } from "./worktree.ts";

/**
 * Removes a workspace, and says where its unsaved work now is, if it had any. With `onlyCopy`, plain files count as
 * unsaved work too. `warn` hears of each folder before anything goes there, so that a crash cannot hide it.
 */
export async function removeWorkspace(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  onlyCopy: boolean,
  warn: Warn,
): Promise<string | null> {
  const { path, mode } = workspace;
  if (mode === "in_place") return null;
  const saved =
    isRealFolder(path) && !existsSync(unreadyMark(path)) ? await save(config, workspace, onlyCopy, warn) : null;
  await deleteWorkspace(config, workspace, warn);
  await deleteFolder(sandboxHome(path), config.env);
  for (const mark of [unreadyMark(path), repositoryMark(path), ownerMark(path)]) removeMark(mark);
  return saved;
}

/** Deletes whatever is left of a workspace that holds nothing to keep. It can be cut off, and done again. */
export async function deleteWorkspace(config: WorkspaceConfig, workspace: WorkspaceRef, warn: Warn): Promise<void> {
  const { path, mode } = workspace;
  const renamed = removalPath(path);
  await deleteFolder(renamed, config.env);
  // `rm` follows no link inside the folder; `isRealFolder` sees to those on the way to it.
  if (isRealFolder(path)) renameSync(path, renamed);
  if (mode === "worktree" && !existsSync(path)) {
    if (!existsSync(unreadyMark(path))) {
      await releaseBranch(config, workspace, warn);
      await saveSubmoduleCommits(config, path, warn);
    }
    await forgetWorktree(config, path);
  }
  await deleteFolder(renamed, config.env);
}

export function isRealFolder(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === true && realpathSync.native(path) === path;
}

/** The names of the workspaces in the root, whoever made them. */
export function keysInRoot({ mode, root }: WorkspaceConfig): string[] {
  return mode === "directory" && existsSync(root) ? readdirSync(root).filter((name) => !name.includes("~")) : [];
}

/** The workspace that Symphony would have made for an issue; undefined if it is another workflow's. */
export function orphanWorkspace(config: WorkspaceConfig, identifier: string): WorkspaceRef | undefined {
  const path = join(realpathSync.native(config.root), workspaceKey(identifier));
  if (otherOwnerOf(config, path) !== undefined) return undefined;
  return { mode: "directory", path, branch: null, base: null, host: config.host, removed: false };
}

async function save(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  onlyCopy: boolean,
  warn: Warn,
): Promise<string | null> {
  const { path, branch } = workspace;
  const whole = (): Promise<string> =>
    moveToSaved(config, workspace, async (target) => {
      warn(`the workspace has work that exists nowhere else, so it is moved to ${target}`);
      await releaseBranch(config, workspace, warn);
    });
  const repositories = await repositoriesIn(path, config.env);
  if (repositories === undefined) return whole();
  const usable = config.sandbox && (await checkoutsIn(await ownRepository(config, workspace, warn)));
  for (const cwd of repositories.filter((dir) => dir !== path || branch === null)) {
    // Git is not asked about a repository that sandboxed code has made, so that may hold anything.
    const context = usable ? usable.find((checkout) => checkout.cwd === cwd) : { cwd, env: config.env };
    if (context === undefined || (await hasUnsavedWork(context))) return whole();
  }
  if (branch === null) return onlyCopy && !repositories.includes(path) && readdirSync(path).length > 0 ? whole() : null;

  const worktree = await repairWorktree(config, workspace, warn);
  if (worktree === undefined) return whole();
  const result = await commitWork(worktree, "Save what was left in the workspace\n").catch((error: unknown) => {
    if (!(error instanceof WorkspaceError)) throw error;
  });
  const commit = result && "commit" in result ? result.commit : undefined;
  if (commit === undefined && !(await isAtRest(worktree))) return whole();
  await saveLeftovers(worktree);
  return commit ? `branch ${branch}` : null;
}

async function ownRepository(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  warn: Warn,
): Promise<GitContext | undefined> {
  return workspace.branch === null ? folderRepository(config, workspace) : repairWorktree(config, workspace, warn);
}

/** A checkout and its submodules, at any depth. */
async function checkoutsIn(context: GitContext | undefined): Promise<GitContext[]> {
  if (context === undefined) return [];
  const found = [context];
  for (const path of (await gitlinksOf(context).catch(() => new Map<string, string>())).keys())
    found.push(...(await checkoutsIn(innerCheckout(context, path))));
  return found;
}

/** Whether a worktree is on its branch, with nothing under way and no work in its files. */
async function isAtRest(worktree: Worktree): Promise<boolean> {
  const [head, leftovers, changes] = await Promise.all([
    askGit(worktree, ["symbolic-ref", "--quiet", "HEAD"]),
    leftoversIn(worktree),
    changesIn(worktree).catch(() => undefined),
  ]);
  const clean = changes?.every(({ path }) => leftovers.has(path)) ?? false;
  return clean && head === `refs/heads/${worktree.branch}` && operationIn(worktree) === null;
}

/** What `after_create` and `workspace.copy` left comes again with a new workspace, unless somebody has edited it. */
async function saveLeftovers(worktree: Worktree): Promise<void> {
  const leftovers = await leftoversIn(worktree);
  if (leftovers.size === 0) return;
  const changed = new Set((await changesIn(worktree)).map(({ path }) => path));
  const paths: string[] = [];
  for (const { path, source, checksum } of leftovers.values()) {
    if (changed.has(path) && (source === "command" || checksum !== (await checksumOf(worktree, path))))
      paths.push(path);
  }
  await saveFiles(worktree, paths, `files that were never committed (${listed(paths)})`);
}

/** Uncommitted, stashed or unpushed. When git cannot say, there may be some. */
async function hasUnsavedWork(context: GitContext): Promise<boolean> {
  const changes = await changesIn(context).catch(() => undefined);
  return changes === undefined || changes.length > 0 || hasUnsavedCommits(context);
}

async function hasUnsavedCommits(context: GitContext, ...options: string[]): Promise<boolean> {
  const revisions = ["--ignore-missing", "--branches", "HEAD", "refs/stash", "--not", "--remotes"];
  return (await askGit(context, [...options, "rev-list", "--max-count=1", ...revisions])) !== "";
}

/** A worktree's submodules keep their commits in its git folder, which outlasts their files and is about to go. */
async function saveSubmoduleCommits(config: WorkspaceConfig, path: string, warn: Warn): Promise<void> {
  const gitDir = await gitDirOf(config, path);
  const modules = gitDir && join(gitDir, "modules");
  if (!modules || !existsSync(modules)) return;
  const heads = (await readdir(modules, { recursive: true })).filter((name) => name.endsWith("/HEAD"));
  for (const cwd of heads
    .map((name) => join(modules, dirname(name)))
    .filter((dir) => existsSync(join(dir, "objects")))) {
    if (!(await hasUnsavedCommits({ cwd, env: config.env, workTree: cwd }, "--git-dir=."))) continue;
    // Beside the repository, since the root may be on another disk.
    const target = savedPath(join(gitDir, "..", "..", "rostrum", relative(dirname(path), path)));
    warn(`a submodule of the workspace has commits that exist nowhere else, so its git folder is moved to ${target}`);
    mkdirSync(dirname(target), { recursive: true });
    return renameSync(modules, target);
  }
}

/**
 * Moves the whole folder to `~saved`, which loses nothing, whatever state its repositories are in. A worktree stays one
 * there, with its index and its submodules, but gives up the branch. `beforeMove` is told the folder, once the
 * branch is free.
 */
export async function moveToSaved(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  beforeMove: (target: string) => void | Promise<void>,
): Promise<string> {
  const { path } = workspace;
  const target = savedPath(path);
  const worktree = await repairWorktree(config, workspace, () => {});
  mkdirSync(dirname(target), { recursive: true });
  if (worktree !== undefined) {
    const head = await commitOf(worktree, "HEAD");
    if (head !== null) await git(worktree, ["update-ref", "--no-deref", "HEAD", head]);
    // These hold on to the branch too.
    await askGit(worktree, ["rebase", "--quit"]);
    rmSync(join(worktree.gitDir, "BISECT_LOG"), { force: true });
  }
  await beforeMove(target);
  const repositories =
    worktree && !config.sandbox
      ? ((await repositoriesIn(path, config.env)) ?? [path])
      : (await checkoutsIn(worktree)).map(({ cwd }) => cwd);
  const linked = repositories.flatMap((dir) => {
    const gitDir = gitDirNamedIn(dir);
    return gitDir && worktree && isWithin(gitDir, worktree.gitDir)
      ? { gitDir, dir: join(target, relative(path, dir)) }
      : [];
  });
  renameSync(path, target);
  for (const { gitDir, dir } of linked) {
    writeFileSync(join(dir, ".git"), `gitdir: ${gitDir}\n`);
    if (dir === target) writeFileSync(join(gitDir, "gitdir"), `${join(dir, ".git")}\n`);
    else
      await git({ cwd: config.workflowDir, env: config.env }, [
        "config",
        "--file",
        join(gitDir, "config"),
        "core.worktree",
        dir,
      ]);
  }
  return target;
}
