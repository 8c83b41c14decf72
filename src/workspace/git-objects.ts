// Commits, trees and refs. Nothing here changes a checkout's files or index.

import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { setNewest } from "../model/grouping.ts";
import { askGit, checkoutAround, type GitContext, git, gitLines, gitList } from "../process/git.ts";
import { statOf } from "../process/safe-files.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { clearRefLocks } from "./stale-locks.ts";
import { gitDirNamedIn } from "./trust.ts";

export const SUBMODULE_MODE = "160000";
/** The author of a commit for which the user's git names none. */
export const OWN_IDENTITY = ["user.name=Rostrum", "user.email=rostrum@localhost"];

const MOST_COMMON_DIRS_KEPT = 10_000;
const commonDirs = new Map<string, string>();

/**
 * The git folder that all of a repository's worktrees share. A run needs it dozens of times, so git is asked again only
 * when the checkout's `.git` is another than it was.
 */
export async function commonDir(context: GitContext): Promise<string> {
  const { cwd, guard } = context;
  if (context.commonDir !== undefined) return context.commonDir;
  const dotGit = guard?.repository?.gitDir ?? join(checkoutAround(cwd) ?? cwd, ".git");
  const stats = statOf(dotGit);
  // A `.git` file names the git folder, and may be written anew.
  const key = JSON.stringify([cwd, dotGit, stats?.ino, stats?.isFile() && gitDirNamedIn(dirname(dotGit))]);
  const known = commonDirs.get(key);
  if (known !== undefined && existsSync(known)) return known;
  const found = resolve(cwd, await git(context, ["rev-parse", "--git-common-dir"]));
  if (stats && !stats.isSymbolicLink()) setNewest(commonDirs, key, found, MOST_COMMON_DIRS_KEPT);
  return found;
}

/** Null if the revision names no commit. */
export function commitOf(context: GitContext, revision: string): Promise<string | null> {
  return askGit(context, ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`]);
}

export function treeOf(context: GitContext, revision: string): Promise<string> {
  return git(context, ["rev-parse", `${revision}^{tree}`]);
}

export async function haveSameTree(context: GitContext, one: string, other: string): Promise<boolean> {
  if (one === other) return true;
  const [first, second] = await gitLines(context, ["rev-parse", `${one}^{tree}`, `${other}^{tree}`]);
  return first === second;
}

export function emptyTree(context: GitContext): Promise<string> {
  return git(context, ["mktree"]);
}

/** A commit is its own ancestor. */
export async function isAncestor(context: GitContext, older: string, newer: string): Promise<boolean> {
  return older === newer || (await askGit(context, ["merge-base", "--is-ancestor", older, newer])) !== null;
}

/** A path that differs between two trees, with its mode in each. Null where there is no such path. */
export interface ChangedEntry {
  readonly path: string;
  readonly before: string | null;
  readonly after: string | null;
  /** What the second tree has there. */
  readonly object: string;
}

export async function entriesBetween(context: GitContext, { from, to }: Delta): Promise<ChangedEntry[]> {
  // Otherwise `.gitmodules` could have git pass over a submodule.
  const raw = await git(context, ["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to]);
  const modeOf = (mode = ""): string | null => (Number(mode) === 0 ? null : mode);
  return [...raw.matchAll(/:(\d+) (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g)].map(
    ([, before, after, object = "", path = ""]) => ({ path, before: modeOf(before), after: modeOf(after), object }),
  );
}

/** The paths that differ between two commits or trees. */
export async function pathsBetween(context: GitContext, from: string, to: string): Promise<string[]> {
  return from === to ? [] : (await entriesBetween(context, { from, to })).map(({ path }) => path);
}

/** The index's versions of a path in conflict: stage 2 is the branch's, and stage 3 the base's. */
export type Stages = Map<string, { readonly mode: string; readonly object: string }>;

export async function unmergedIn(context: GitContext): Promise<Map<string, Stages>> {
  const unmerged = new Map<string, Stages>();
  for (const entry of await gitList(context, ["ls-files", "--unmerged", "-z"])) {
    const [, mode = "", object = "", stage = "", path = ""] = /^(\d+) (\w+) (\d)\t(.+)/s.exec(entry) ?? [];
    unmerged.set(path, (unmerged.get(path) ?? new Map()).set(stage, { mode, object }));
  }
  return unmerged;
}

/** The commit of each ref that matches a pattern, by the ref's full name. */
export async function refsMatching(context: GitContext, patterns: readonly string[]): Promise<Map<string, string>> {
  const lines = await gitLines(context, ["for-each-ref", "--format=%(refname) %(objectname)", ...patterns]);
  return new Map(lines.map((line) => [line.slice(0, line.indexOf(" ")), line.slice(line.indexOf(" ") + 1)]));
}

export interface RefUpdate {
  readonly ref: string;
  /** Null deletes the ref. */
  readonly to: string | null;
  /** If given, the ref must still be here. Null says that it must not exist. */
  readonly from?: string | null;
}

/** Makes all the updates or none. `reason` goes into the reflog. */
export async function updateRefs(context: GitContext, reason: string, ...updates: RefUpdate[]): Promise<void> {
  const commands = updates.map(({ ref, to, from }) => {
    if (to === null) return `delete ${ref}\n`;
    return from === null ? `create ${ref} ${to}\n` : `update ${ref} ${to}${from ? ` ${from}` : ""}\n`;
  });
  await clearRefLocks(
    await commonDir(context),
    updates.map(({ ref }) => ref),
  );
  await git(context, ["update-ref", "-m", reason, "--stdin"], commands.join(""));
}

/** Gives a branch of its own to a commit that `branch` does not reach, and returns that branch's name. */
export async function keepCommit(context: GitContext, branch: string, commit: string): Promise<string> {
  const name = `${branch}-kept-${commit.slice(0, 12)}`;
  const ref = `refs/heads/${name}`;
  if ((await commitOf(context, ref)) === null) await updateRefs(context, "kept", { ref, to: commit, from: null });
  return name;
}

/** Makes a commit as the user's git would, signed if they sign. No ref moves. */
export async function createCommit(
  context: GitContext,
  { tree, parents, message }: { readonly tree: string; readonly parents: readonly string[]; readonly message: string },
): Promise<string> {
  const [email, signs] = await Promise.all([
    askGit(context, ["config", "user.email"]),
    askGit(context, ["config", "--bool", "commit.gpgsign"]),
  ]);
  const gitConfig = email ? [] : OWN_IDENTITY;
  const options = [...(signs === "true" ? ["--gpg-sign"] : []), ...parents.flatMap((parent) => ["-p", parent])];
  return git({ ...context, gitConfig }, ["commit-tree", ...options, tree], message.replaceAll("\0", ""));
}

/** The difference between two commits or trees. */
export interface Delta {
  readonly from: string;
  readonly to: string;
}

export type Merged = { readonly tree: string } | { readonly conflicts: readonly string[] };

/** `target` with `delta` applied to it by a three-way merge. `git merge-tree` can do this only from git 2.40. */
export function applyDelta(context: GitContext, target: string, { from, to }: Delta): Promise<Merged> {
  return mergeTrees(context, [from], target, to);
}

/** Merges two commits or trees, given their common ancestors. `options` are those of `git merge-recursive`. */
export function mergeTrees(
  context: GitContext,
  ancestors: readonly string[],
  target: string,
  to: string,
  ...options: string[]
): Promise<Merged> {
  return inTempFolder(async (dir) => {
    const scratch = {
      ...context,
      env: { ...context.env, GIT_LFS_SKIP_SMUDGE: "1" },
      index: join(dir, "index"),
      workTree: join(dir, "files"),
      gitConfig: ["core.sparseCheckout=false", "core.splitIndex=false", "merge.directoryRenames=false"],
    };
    await mkdir(scratch.workTree);
    await git(scratch, ["read-tree", target]);
    try {
      await git(scratch, ["merge-recursive", ...options, ...ancestors, "--", target, to]);
    } catch (error) {
      const conflicts = [...(await unmergedIn(scratch)).keys()];
      if (conflicts.length === 0) throw error;
      return { conflicts };
    }
    return { tree: await git(scratch, ["write-tree"]) };
  });
}

/** The same for several deltas, in order. It stops at the first that conflicts. */
export async function applyDeltas(context: GitContext, tree: string, deltas: readonly Delta[]): Promise<Merged> {
  let merged: Merged = { tree };
  for (const delta of deltas) if ("tree" in merged) merged = await applyDelta(context, merged.tree, delta);
  return merged;
}

/** Whether `target` already has all the changes of `delta`. */
export async function hasDelta(context: GitContext, target: string, delta: Delta): Promise<boolean> {
  const merged = await applyDelta(context, target, delta);
  return "tree" in merged && merged.tree === (await treeOf(context, target));
}

/** What `commit` has changed since it parted from `other`. */
export async function deltaSince(context: GitContext, other: string, commit: string): Promise<Delta> {
  return { from: (await askGit(context, ["merge-base", other, commit])) ?? (await emptyTree(context)), to: commit };
}
