// A repository's list of worktrees: adding to it, finding one in it, and repairing it.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { oneAtATime } from "../model/async.ts";
import { WorkspaceError } from "../model/error.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { listed } from "../model/text.ts";
import { type GitContext, git, gitFailure, tryGit } from "../process/git.ts";
import { withLock } from "../store/lock.ts";
import { repositoryOf, type Warn, type WorkspaceConfig, worktreeContext } from "./config.ts";
import { commonDir } from "./git-objects.ts";
import { unreadyMark } from "./paths.ts";
import { gitDirNamedIn } from "./trust.ts";

/** An issue's worktree, known to be linked to the repository. */
export interface Worktree extends GitContext {
  readonly config: WorkspaceConfig;
  readonly workspace: WorkspaceRef;
  readonly branch: string;
  /** Its own folder in the repository's git folder. */
  readonly gitDir: string;
  readonly warn: Warn;
}

const inThisProcess = oneAtATime();

/**
 * Git fails when it meets a worktree that another git is still making. So the commands that make one take turns, across
 * processes too, with those that look at all of them: `fetch`, `rev-list --all` and `bundle unbundle`.
 */
export function withWorktreeLock<T>(config: WorkspaceConfig, work: () => Promise<T>): Promise<T> {
  return inThisProcess(async () => {
    const common = await commonDir(repositoryOf(config));
    mkdirSync(join(common, "rostrum"), { recursive: true, mode: 0o700 });
    return withLock(join(common, "rostrum", "worktrees"), () => {
      for (const gitDir of gitDirsIn(common).filter(isHalfMade)) forgetGitDir(gitDir);
      return work();
    });
  });
}

/** Adds a worktree for a branch that exists. Its files are left to `fillWorktree`, which need not wait its turn. */
export async function addWorktree(config: WorkspaceConfig, path: string, branch: string): Promise<void> {
  const add = ["worktree", "add", "--quiet", "--no-checkout", path, branch];
  await withWorktreeLock(config, () => git(repositoryOf(config), add)).catch(async (error: unknown) => {
    // Git refuses a branch that is checked out elsewhere, but does not say what to do about it.
    await requireNotCheckedOut(config, branch, path);
    throw error;
  });
}

export async function fillWorktree(worktree: Worktree): Promise<void> {
  // git-crypt looks for its keys in the worktree's git folder, and fails the checkout without them.
  const keys = join(await commonDir(repositoryOf(worktree.config)), "git-crypt");
  if (existsSync(keys)) symlinkSync(keys, join(worktree.gitDir, "git-crypt"));
  await writeFiles(worktree, ["reset", "--hard", "--quiet"]);
}

/** Runs a git command that checks files out. An LFS file that cannot be had stays a pointer, with a warning. */
export async function writeFiles(worktree: Worktree, args: readonly string[]): Promise<void> {
  const context = { ...worktree, env: { ...worktree.env, LC_ALL: "C" }, gitConfig: ["lfs.skipdownloaderrors=true"] };
  const result = await tryGit(context, args);
  if (result.failure !== null) throw gitFailure(args, result);
  const paths = result.stderr.match(/(?<=^Error downloading object: ).+?(?= \(\w+\): )/gm) ?? [];
  if (paths.length > 0)
    worktree.warn(`Git LFS could not download ${listed(paths)}, so the workspace has only pointers`);
}

/** The workspace as a worktree; undefined if it is none, or its link to the repository is broken. */
export async function findWorktree(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  warn: Warn,
): Promise<Worktree | undefined> {
  const { path, branch } = workspace;
  const named = branch === null ? undefined : gitDirNamedIn(path);
  if (branch === null || named === undefined) return undefined;
  // A pointer that sandboxed code wrote could lead there through a link of its own.
  const gitDir = config.sandbox ? await gitDirOf(config, path) : named;
  if (gitDir === undefined || worktreeOf(gitDir) !== path) return undefined;
  if (named !== gitDir && named !== realpathSync.native(gitDir)) return undefined;
  const common = realpathSync.native(await commonDir(repositoryOf(config)));
  if (realpathSync.native(dirname(dirname(gitDir))) !== common) return undefined;
  const context = worktreeContext(config, path, realpathSync.native(gitDir));
  return { ...context, commonDir: common, config, workspace, branch, gitDir, warn };
}

/** The same, after repairing the links between the two, which break when the repository is moved or `.git` is deleted. */
export async function repairWorktree(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  warn: Warn,
): Promise<Worktree | undefined> {
  const found = await findWorktree(config, workspace, warn);
  const link = join(workspace.path, ".git");
  if (found || workspace.branch === null || !existsSync(workspace.path)) return found;
  if (lstatSync(link, { throwIfNoEntry: false })?.isFile() === false) return undefined;
  const gitDir = await gitDirOf(config, workspace.path);
  if (gitDir === undefined) return undefined;
  // Made anew, so that a link which has just been put there is not written through.
  rmSync(link, { force: true });
  writeFileSync(link, `gitdir: ${gitDir}\n`, { flag: "wx" });
  return findWorktree(config, workspace, warn);
}

/** The git folder that the repository keeps for a worktree at this path, whether or not the worktree is there. */
export async function gitDirOf(config: WorkspaceConfig, path: string): Promise<string | undefined> {
  const common = await commonDir(repositoryOf(config));
  const isIts = (gitDir: string): boolean => worktreeOf(gitDir) === path;
  // Git names it after the worktree's folder if it can, which saves reading all the others.
  const usual = join(common, "worktrees", basename(path));
  return isIts(usual) ? usual : gitDirsIn(common).find(isIts);
}

/** For a folder that is already gone. Unlike `git worktree prune`, it leaves the user's own worktrees alone. */
export function forgetWorktree(config: WorkspaceConfig, path: string): Promise<void> {
  return withWorktreeLock(config, async () => {
    const gitDir = await gitDirOf(config, path);
    if (gitDir !== undefined) forgetGitDir(gitDir);
  });
}

/** A checkout other than `own` that has the branch, and so would seem to undo any new commit on it. */
export async function checkedOutAt(
  config: WorkspaceConfig,
  branch: string,
  own: string | null,
): Promise<string | undefined> {
  return (await checkoutsWith(config, `refs/heads/${branch}`)).paths.find((path) => path !== own);
}

/** The folders of all checkouts that are on a branch. Its tip is null if there are none, or it has been deleted. */
export async function checkoutsWith(
  config: WorkspaceConfig,
  ref: string,
): Promise<{ paths: string[]; tip: string | null }> {
  const list = await withWorktreeLock(config, () => git(repositoryOf(config), ["worktree", "list", "--porcelain"]));
  const entries = list.split("\n\n").filter((entry) => entry.split("\n").includes(`branch ${ref}`));
  return {
    paths: entries.map((entry) => entry.slice("worktree ".length, entry.indexOf("\n"))),
    tip: /^HEAD (?!0+$)(\w+)$/m.exec(entries[0] ?? "")?.[1] ?? null,
  };
}

export async function requireNotCheckedOut(config: WorkspaceConfig, branch: string, own: string): Promise<void> {
  const path = await checkedOutAt(config, branch, own);
  if (path !== undefined) throw checkedOutError(branch, path);
}

export function checkedOutError(branch: string, path: string): WorkspaceError {
  const remedy = existsSync(path)
    ? "run `git switch --detach` there, or switch to another branch"
    : "run `git worktree prune`";
  return new WorkspaceError("branch_checked_out", `${branch} is checked out in ${path}; ${remedy}`);
}

export function gitDirsIn(common: string): string[] {
  const dir = join(common, "worktrees");
  return existsSync(dir) ? readdirSync(dir).map((name) => join(dir, name)) : [];
}

export function worktreeOf(gitDir: string): string | undefined {
  const link = readLine(join(gitDir, "gitdir"));
  return link === "" ? undefined : dirname(resolve(gitDir, link));
}

/** Git locks a worktree while it makes it. When it is our turn, a lock on one of ours is from a git that was killed. */
function isHalfMade(gitDir: string): boolean {
  const path = existsSync(join(gitDir, "locked")) ? worktreeOf(gitDir) : undefined;
  return path !== undefined && existsSync(unreadyMark(path));
}

function forgetGitDir(gitDir: string): void {
  // Without this file git passes over the folder, however little of the rest is left.
  rmSync(join(gitDir, "gitdir"), { force: true });
  rmSync(gitDir, { recursive: true, force: true });
}

/** Empty if there is no such file. */
export function readLine(file: string): string {
  return lstatSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8").replace(/\r?\n$/, "") : "";
}
