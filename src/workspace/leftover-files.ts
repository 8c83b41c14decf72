// Tells the files that hooks, checks and `workspace.copy` leave in a worktree from the work, and stages the work alone.

import { renameSync } from "node:fs";
import { lstat, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type GitContext, git, gitList } from "../process/git.ts";
import { atPath, makeFoldersFor, statOf } from "../process/safe-files.ts";
import { operationIn } from "./inspect.ts";
import { savedPath } from "./paths.ts";
import { type Change, changesIn, checksumOf } from "./status.ts";
import { stageGitlinks } from "./trust.ts";
import type { Worktree } from "./worktree.ts";
import { type Leftover, readState, updateState } from "./worktree-state.ts";

/**
 * Runs a hook or a command so that the files it leaves stay off the branch. With `always` it runs even in a worktree that
 * git cannot read.
 */
export async function withoutCommitting<T>(
  worktree: Worktree | undefined,
  work: () => Promise<T>,
  { source = "command", always = false }: { readonly source?: "setup" | "command"; readonly always?: boolean } = {},
): Promise<T> {
  if (worktree === undefined) return work();
  await beginCommand(worktree, source).catch((error: unknown) => always || Promise.reject(error));
  try {
    return await work();
  } finally {
    // If this fails, the note stays open, and whatever next touches the worktree closes it.
    const changes = await endCommand(worktree).catch(() => undefined);
    if (changes) lastEnds.set(worktree, { changes, at: performance.now() });
  }
}

/**
 * A command that follows another at once counts as begun when that one ended, which spares git a pass through all files.
 * Whatever else works in the worktree calls `endCommand` first, and that forgets the entry.
 */
const lastEnds = new WeakMap<Worktree, { readonly changes: readonly Change[]; readonly at: number }>();
const AT_ONCE_MS = 50;

/** Notes how things stand before the command, so that even after a crash its files can be told apart. */
async function beginCommand(worktree: Worktree, source: "setup" | "command"): Promise<void> {
  const last = lastEnds.get(worktree);
  // While a step is open, its agent may have worked in between.
  const follows = last !== undefined && performance.now() - last.at < AT_ONCE_MS && !readState(worktree).stepOpen;
  await endCommand(worktree);
  const leftovers = await leftoversIn(worktree);
  const before: [string, string][] = [];
  for (const { path } of follows ? last.changes : await changesIn(worktree)) {
    before.push([path, leftovers.has(path) ? await checksumOf(worktree, path) : WORK]);
  }
  updateState(worktree, { command: { source, before } });
}

/** In place of a checksum: the file has uncommitted work, and that stays work whatever a command does to it. */
const WORK = "work";

/** Notes what the command that was begun has left, and gives all changes. What it staged, it meant to be committed. */
export async function endCommand(worktree: Worktree): Promise<Change[] | undefined> {
  lastEnds.delete(worktree);
  const { command, leftovers, stepOpen, ignored } = readState(worktree);
  if (command === null) return undefined;
  const before = new Map(command.before);
  const known = new Map(leftovers.map((leftover) => [leftover.path, leftover]));
  const isSetup = command.source === "setup";
  // A secret that `after_create` copies in must stay off the branch even if the agent rewrites `.gitignore`.
  const changes = await changesIn(worktree, { withIgnored: isSetup });
  const folders = changes.filter(({ kind }) => kind === "ignored_folder").map(({ path }) => path);
  for (const { path, kind, staged, tracked } of changes) {
    const earlier = known.get(path);
    if (before.get(path) === WORK || earlier?.source === "copy" || kind === "ignored_folder") continue;
    const isNew = !before.has(path) || before.get(path) !== (await checksumOf(worktree, path));
    const left = {
      path,
      source: isNew ? command.source : (earlier?.source ?? command.source),
      tracked: earlier?.tracked ?? tracked,
    };
    if (staged && left.source === command.source) known.delete(path);
    else known.set(path, { ...left, checksum: await fingerprintOf(worktree, left) });
  }
  // What the command has committed or undone is no longer left over.
  const changed = new Set(changes.map(({ path }) => path));
  const remaining = [...known.values()].filter(({ path, source }) => source !== "command" || changed.has(path));
  const leftForAgent = operationIn(worktree) !== null || changes.some(({ kind }) => kind === "unmerged");
  updateState(worktree, {
    command: null,
    leftovers: remaining,
    ignored: isSetup ? { folders, at: Date.now() } : ignored,
    stepOpen: stepOpen || leftForAgent,
  });
  return changes.filter(({ kind }) => kind !== "ignored" && kind !== "ignored_folder");
}

/** Whether a leftover is a tracked file that a check rewrote, such as a lock file. The agent may well mean it to change. */
export function isRegenerated({ source, tracked }: Omit<Leftover, "checksum">): boolean {
  return source === "command" && tracked;
}

/** A regenerated file also counts as touched when it is written again with the same contents. */
async function fingerprintOf(worktree: Worktree, leftover: Omit<Leftover, "checksum">): Promise<string> {
  const stats = isRegenerated(leftover) ? await lstat(join(worktree.cwd, leftover.path)).catch(() => {}) : undefined;
  return (await checksumOf(worktree, leftover.path)) + (stats?.isFile() ? ` ${stats.mtimeMs}` : "");
}

/** By their paths. */
export type Leftovers = ReadonlyMap<string, Leftover>;

/** The leftovers that nobody has changed since. A copy stays one whatever happens to it. */
export async function leftoversIn(worktree: Worktree): Promise<Map<string, Leftover>> {
  const { leftovers, ignored } = readState(worktree);
  const untouched = new Map<string, Leftover>();
  for (const leftover of leftovers) {
    const now = leftover.source === "copy" ? leftover.checksum : await fingerprintOf(worktree, leftover);
    // One that was deleted may have been committed first.
    const stays = now === leftover.checksum || (now === "missing" && !leftover.tracked);
    if (stays) untouched.set(leftover.path, leftover);
  }
  const pathspecs = ignored.folders.map((folder) => `:(literal)${folder}`);
  const visible = ["ls-files", "--others", "--cached", "--exclude-standard", "-z", "--", ...pathspecs];
  for (const name of pathspecs.length > 0 ? await gitList(worktree, visible) : []) {
    const path = name.replace(/\/$/, "");
    const stats = await lstat(join(worktree.cwd, path)).catch(() => {});
    if (!stats || stats.ctimeMs > ignored.at + 1) continue;
    untouched.set(path, { path, source: "setup", tracked: false, checksum: await checksumOf(worktree, path) });
  }
  return untouched;
}

interface StageOptions {
  readonly withDeletions?: boolean;
  /** Leftovers that were committed, and the commit from before that. */
  readonly revert?: { readonly to: string; readonly paths: readonly string[] };
}

/**
 * Stages every change but leftovers and inner repositories, and gives the tree with the changes that it has taken or
 * could not take. With `context.index` set, the real index stays as it is.
 */
export async function stageWork(
  context: GitContext,
  leftovers: Leftovers,
  { withDeletions = true, revert = { to: "HEAD", paths: [] } }: StageOptions = {},
): Promise<{ tree: string; changes: Change[] }> {
  let changes = await changesIn(context);
  const wronglyStaged = changes.filter(({ path, staged }) => staged && leftovers.has(path)).map(({ path }) => path);
  if (wronglyStaged.length + revert.paths.length > 0) {
    await withPaths(context, ["reset", "--quiet"], wronglyStaged);
    await withPaths(context, ["reset", "--quiet", revert.to], revert.paths);
    changes = await changesIn(context);
  }
  const skipped = changes.filter(({ path, kind }) => leftovers.has(path) || kind === "repository");
  if (skipped.length < changes.length) {
    // Git would otherwise refuse new files outside a sparse checkout's patterns.
    const whole = { ...context, gitConfig: ["core.sparseCheckout=false"] };
    const paths = skipped.map(({ path }) => path);
    const missing = withDeletions ? [] : changes.filter(({ kind }) => kind === "missing").map(({ path }) => path);
    const pathspecs = allBut([...paths, ...(await stageGitlinks(context, [...paths, ...missing]))]);
    await git(whole, ["add", withDeletions ? "--all" : "--ignore-removal", ...PATHS_ON_STDIN], pathspecs);
  }
  return { tree: await git(context, ["write-tree"]), changes: changes.filter(({ path }) => !leftovers.has(path)) };
}

export const PATHS_ON_STDIN = ["--pathspec-from-file=-", "--pathspec-file-nul"];

/** The pathspecs, for stdin, of everything but these paths. */
export function allBut(paths: readonly string[]): string {
  return [".", ...paths.map((path) => `:(exclude,literal)${path}`)].join("\0");
}

/** Runs a git command on exactly these paths, however many and however named. */
export async function withPaths(context: GitContext, args: readonly string[], paths: readonly string[]): Promise<void> {
  if (paths.length > 0)
    await git(context, [...args, ...PATHS_ON_STDIN], paths.map((path) => `:(literal)${path}`).join("\0"));
}

/** Moves files out of a worktree, to a new folder under `~saved` that is announced first. */
export async function saveFiles({ cwd, warn }: Worktree, paths: readonly string[], what: string): Promise<void> {
  const present = paths.filter((path) => atPath(cwd, path, statOf));
  const target = savedPath(cwd);
  if (present.length > 0) warn(`${what} are moved to ${target}`);
  for (const path of present) {
    // A link that was moved a moment ago may be on the way to the target.
    await mkdir(target, { recursive: true });
    makeFoldersFor(target, path);
    atPath(cwd, path, (from) => atPath(target, path, (to) => renameSync(from, to)));
  }
}
