// Which repositories in a workspace Rostrum's git may use. With `sandbox`, only those that no sandboxed code has made.
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { digest } from "../model/fingerprint.ts";
import { setNewest } from "../model/grouping.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { askGit, type GitContext, git, gitList, isCheckout, isInRepository } from "../process/git.ts";
import { atPath, readPlainFile, replaceFile, statOf } from "../process/safe-files.ts";
import type { WorkspaceConfig } from "./config.ts";
import { repositoryMark } from "./paths.ts";

type Folder = Pick<WorkspaceRef, "mode" | "path">;

const markSchema = z.object({ gitDir: z.string(), workTree: z.string() }).nullable();
const LONGEST_POINTER = 8192;

/** A repository above a `directory` workspace is somebody else's. */
export function hasGit({ mode, path }: Folder): boolean {
  return mode === "in_place" ? isInRepository(path) : isCheckout(path);
}

/** The git folder that a checkout's `.git` file points to. `path` leads from `root` to the checkout. */
export function gitDirNamedIn(root: string, path = "."): string | undefined {
  const named = /^gitdir: (.+)/.exec(readPlainFile(root, join(path, ".git"), LONGEST_POINTER)?.toString() ?? "")?.[1];
  return named && resolve(root, path, named);
}

/** Notes the repository of a workspace that is no worktree, or that it has none. Only the first note counts. */
export async function noteRepository(config: WorkspaceConfig, folder: Folder): Promise<void> {
  const file = markOf(config, folder);
  if (!config.sandbox || existsSync(file)) return;
  const context = { cwd: folder.path, env: config.env, guard: { checkout: null } };
  const [gitDir, workTree] = hasGit(folder)
    ? await Promise.all(["--absolute-git-dir", "--show-toplevel"].map((what) => askGit(context, ["rev-parse", what])))
    : [];
  mkdirSync(dirname(file), { recursive: true });
  replaceFile(file, JSON.stringify(gitDir && workTree ? { gitDir, workTree } : null), { flush: true });
}

/** For git in a workspace that is no worktree; undefined if it has no repository that may be used. */
export function folderRepository(config: WorkspaceConfig, folder: Folder): GitContext | undefined {
  const context = { cwd: folder.path, env: config.env };
  if (!config.sandbox) return hasGit(folder) ? context : undefined;
  const file = markOf(config, folder);
  const repository = existsSync(file) ? markSchema.parse(JSON.parse(readFileSync(file, "utf8"))) : null;
  if (repository === null || !lstatSync(repository.gitDir, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  return { ...context, guard: { repository, workspace: realpathSync.native(folder.path), checkout: null } };
}

function markOf({ root }: WorkspaceConfig, { mode, path }: Folder): string {
  return repositoryMark(mode === "in_place" ? join(root, `in-place-${digest(path)}`) : path);
}

/**
 * For git in the checkout at `path`; undefined if there is none. Under a guard, it must be a submodule whose git folder
 * lies in its parent's, where no sandbox can write.
 */
export function innerCheckout({ cwd: parent, env, guard }: GitContext, path: string): GitContext | undefined {
  const cwd = join(parent, path);
  if (!guard?.repository) return isCheckout(cwd) ? { cwd, env } : undefined;
  const gitDir = gitDirNamedIn(parent, path);
  if (!gitDir?.startsWith(`${guard.repository.gitDir}/modules/`)) return undefined;
  if (!["HEAD", "objects", "config"].every((name) => existsSync(join(gitDir, name)))) return undefined;
  const copy = guard.checkout && join(guard.checkout, path);
  const checkout = copy && isCheckout(copy) ? copy : null;
  return { cwd, env, guard: { ...guard, repository: { gitDir, workTree: cwd }, checkout } };
}

const MOST_INDEXES_KEPT = 1000;
/** The last listing of each guarded index, with a text that changes whenever that file does. */
const listedIndexes = new Map<string, { readonly stamp: string; readonly gitlinks: ReadonlyMap<string, string> }>();

/**
 * The commit of each submodule in the index, by its path. Under a guard every status needs this, and git can only list
 * all the files. So there it is asked again only when the index, which no sandbox can write, has changed.
 */
export async function gitlinksOf(context: GitContext): Promise<ReadonlyMap<string, string>> {
  const gitDir = context.index === undefined ? context.guard?.repository?.gitDir : undefined;
  const stats = gitDir === undefined ? undefined : statOf(join(gitDir, "index"));
  const key = `${gitDir}\0${context.cwd}`;
  const stamp = stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  const known = listedIndexes.get(key);
  if (known !== undefined && known.stamp === stamp) return known.gitlinks;

  const listing = await git(context, ["ls-files", "--stage", "-z"]);
  const entries = listing.matchAll(/(?:^|\0)160000 (\w+) \d\t([^\0]+)/g);
  const gitlinks = new Map([...entries].map(([, commit = "", path = ""]) => [path, commit]));
  if (stamp !== undefined) setNewest(listedIndexes, key, { stamp, gitlinks }, MOST_INDEXES_KEPT);
  return gitlinks;
}

/**
 * `git add` runs `git status` in each submodule, with the settings of whatever repository is there. So under a guard
 * they are staged here. Gives the paths that `git add` must then leave out.
 */
export async function stageGitlinks(context: GitContext, skipped: readonly string[] = []): Promise<string[]> {
  if (!context.guard) return [];
  const gitlinks = await gitlinksOf(context);
  if (gitlinks.size === 0) return [];
  const staged: string[] = [];
  const sparse = new Set(await gitList(context, ["ls-files", "-t", "-z"]));
  for (const [path, commit] of gitlinks) {
    const isFolder = atPath(context.cwd, path, (name) => lstatSync(name, { throwIfNoEntry: false })?.isDirectory());
    if (skipped.includes(path) || sparse.has(`S ${path}`)) staged.push(path);
    else if (isFolder) {
      const inner = innerCheckout(context, path);
      const head = inner && (await askGit(inner, ["rev-parse", "--verify", "--quiet", "HEAD"]));
      const top = context.guard.repository?.workTree ?? context.cwd;
      const entry = `160000 ${head ?? commit}\t${join(context.cwd, path).slice(top.length + 1)}\0`;
      await git(context, ["update-index", "-z", "--index-info"], entry);
      staged.push(path);
    } else await git(context, ["update-index", "--force-remove", "--", path]);
  }
  return staged;
}
