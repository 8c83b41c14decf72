// Asks git the questions whose answers `git-decisions.ts` goes by. Nothing here changes anything.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { askGit, type GitContext, git, gitLines, gitList } from "../process/git.ts";
import { mergeBaseOf } from "./base.ts";
import type { Checkout, History, WorkProblems } from "./git-decisions.ts";
import {
  type ChangedEntry,
  commitOf,
  deltaSince,
  emptyTree,
  entriesBetween,
  hasDelta,
  isAncestor,
  type Merged,
  pathsBetween,
  SUBMODULE_MODE,
} from "./git-objects.ts";
import type { Leftovers } from "./leftover-files.ts";
import { type Change, changesIn } from "./status.ts";
import { isPublished, submodulesOf } from "./submodules.ts";
import { innerCheckout } from "./trust.ts";
import type { Worktree } from "./worktree.ts";
import { type BaseMerge, readState } from "./worktree-state.ts";

/** The files by which git remembers an unfinished command. A rebase leaves a cherry-pick's too, so it comes first. */
const OPERATIONS = [
  ["rebase-apply/applying", "am"],
  ["rebase-apply", "rebase"],
  ["rebase-merge", "rebase"],
  ["MERGE_HEAD", "merge"],
  ["REVERT_HEAD", "revert"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["sequencer", "cherry-pick"],
  ["BISECT_LOG", "bisect"],
] as const;

export function operationIn({ gitDir }: Pick<Worktree, "gitDir">): string | null {
  return OPERATIONS.find(([file]) => existsSync(join(gitDir, file)))?.[1] ?? null;
}

export async function inspectCheckout(
  worktree: Worktree,
  { tip, isOnBranch }: { readonly tip: string; readonly isOnBranch: boolean },
  leftovers: Leftovers,
): Promise<Checkout & { readonly changes: readonly Change[] }> {
  const { cwd: path, branch } = worktree;
  const all = await changesIn(worktree);
  const changes = all.filter((change) => !leftovers.has(change.path));
  const head = isOnBranch ? "on_branch" : (await isAncestor(worktree, tip, "HEAD")) ? "ahead" : "away";
  return {
    path,
    branch,
    tip,
    head,
    changes,
    operation: operationIn(worktree),
    unmerged: all.filter(({ kind }) => kind === "unmerged").map((change) => change.path),
    dirty: changes.length > 0,
    stepOpen: readState(worktree).stepOpen,
    sandboxed: worktree.guard !== undefined,
  };
}

/** Whether `tree` has none of what Rostrum's merge brought in cleanly. To keep one side of each conflict is fine. */
export async function undoesMerge(context: GitContext, { from, started }: BaseMerge, tree: string): Promise<boolean> {
  if (!started?.clean.length) return false;
  const changed = new Set(await pathsBetween(context, from, tree));
  return !started.clean.some((path) => changed.has(path));
}

/** The earlier tips that commands in the worktree have taken off the branch, the newest first. None reaches another. */
export async function droppedTips(context: GitContext, tip: string, history: History): Promise<string[]> {
  let required = [...(history.inherited?.theirs ?? []), history.since];
  for (const { from, to } of history.outsideMoves) {
    // What a rewrite from outside has dropped was meant to go.
    required = (await isAncestor(context, from, to)) ? [to, ...required] : [to];
  }
  const dropped: string[] = [];
  for (const commit of required) {
    const reached = await Promise.all([tip, ...dropped].map((other) => isAncestor(context, commit, other)));
    if (!reached.includes(true)) dropped.push(commit);
  }
  return dropped;
}

/** The paths that the commits made in the worktree have touched, of those commits that are on the branch. */
export async function pathsCommittedHere(context: GitContext, tip: string, history: History): Promise<Set<string>> {
  if (history.madeHere.length === 0) return new Set();
  const onBranch = await gitLines(context, ["rev-list", tip, `^${history.since}`]);
  const madeHere = new Set(history.madeHere);
  return pathsTouchedBy(
    context,
    onBranch.filter((commit) => madeHere.has(commit)),
  );
}

/** Of a merge, only the paths that differ from all its parents count. */
export async function pathsTouchedBy(context: GitContext, commits: readonly string[]): Promise<Set<string>> {
  const touched = ["diff-tree", "--stdin", "-r", "-c", "--root", "-z", "--name-only", "--no-commit-id"];
  return new Set(await gitList(context, touched, commits.map((commit) => `${commit}\n`).join("")));
}

/** The commits that were merged in the worktree, and of whose changes the merge and the work at `tree` keep none. */
export async function discardedByMerges(
  worktree: Worktree,
  tip: string,
  tree: string,
  history: History,
): Promise<string[]> {
  if (history.madeHere.length === 0) return [];
  const discarded: string[] = [];
  for (const line of await gitLines(worktree, ["rev-list", "--merges", "--parents", tip, `^${history.since}`])) {
    const [merge = "", ours = "", theirs = ""] = line.split(" ");
    // The branch's own earlier commits are the agent's to replace.
    if (!history.madeHere.includes(merge) || (await isAncestor(worktree, theirs, history.since))) continue;
    if ((await pathsBetween(worktree, ours, merge)).length > 0) continue;
    const begun = readState(worktree).merge;
    if (begun?.commit === theirs && !(await undoesMerge(worktree, begun, tree))) continue;
    if (!(await hasDelta(worktree, tree, await deltaSince(worktree, ours, theirs)))) discarded.push(theirs);
  }
  return discarded;
}

/** A step's work, staged. */
export interface Staged {
  readonly tip: string;
  readonly tree: string;
  /** The tree with the branch's outside moves merged into it. */
  readonly merged: Merged;
  readonly history: History;
  readonly changes: readonly Change[];
  readonly leftovers: Leftovers;
  readonly committedHere: ReadonlySet<string>;
  /** The base's commit, if the work concludes a merge of it. */
  readonly merging?: string;
}

export async function inspectWork(
  worktree: Worktree,
  staged: Staged,
  fromStash: readonly string[],
): Promise<WorkProblems> {
  const { tip, history, changes, leftovers, committedHere } = staged;
  const own = await ownChanges(worktree, staged);
  const pathsOf = (kind: Change["kind"]): string[] =>
    changes.flatMap((change) => (change.kind === kind ? change.path : []));
  const gitlinks = own.filter(({ after }) => after === SUBMODULE_MODE);
  const declared = gitlinks.length > 0 ? (await submodulesOf(worktree)).map(({ path }) => path) : [];
  const unpublishedSubmodules: string[] = [];
  for (const { path, object } of gitlinks.filter((gitlink) => declared.includes(gitlink.path))) {
    const submodule = innerCheckout(worktree, path);
    if (submodule && !(await isPublished(submodule, object))) unpublishedSubmodules.push(path);
  }

  const wronglyCommitted = [...leftovers.keys(), ...fromStash].filter((path) => committedHere.has(path));
  const dropped = await inspectDropped(worktree, staged);
  const onlyAddedTo = dropped.length === 0 && history.outsideMoves.length === 0 && !history.inherited?.theirs.length;
  const hasNoMerge = async (): Promise<boolean> =>
    (await git(worktree, ["rev-list", "--merges", tip, `^${history.since}`])) === "";
  return {
    branch: worktree.branch,
    path: worktree.cwd,
    sandboxed: worktree.guard !== undefined,
    withMarkers: await withNewMarkers(
      worktree,
      staged,
      own.map(({ path }) => path),
    ),
    innerRepositories: [
      ...pathsOf("repository"),
      ...gitlinks.map(({ path }) => path).filter((path) => !declared.includes(path)),
    ],
    editedSubmodules: pathsOf("submodule_edited").filter(
      (path) => !gitlinks.some((link) => link.path === path) || declared.includes(path),
    ),
    unpublishedSubmodules,
    fromStash,
    wronglyCommitted,
    canUndoCommits: wronglyCommitted.length > 0 && onlyAddedTo && (await hasNoMerge()),
    dropped,
  };
}

async function inspectDropped(
  worktree: Worktree,
  { tip, tree, merged, history }: Staged,
): Promise<WorkProblems["dropped"]> {
  const dropped = [];
  for (const commit of await droppedTips(worktree, tip, history)) {
    const delta = await deltaSince(worktree, tip, commit);
    // An outside move's changes come only with the merge, and may in turn have replaced earlier ones.
    const changesRemain =
      (await hasDelta(worktree, tree, delta)) || ("tree" in merged && (await hasDelta(worktree, merged.tree, delta)));
    dropped.push({ commit, changesRemain });
  }
  return dropped;
}

/** What the step has changed, without what it only took in from the base. */
async function ownChanges(worktree: Worktree, { tip, tree, history, merging }: Staged): Promise<ChangedEntry[]> {
  const entries = await entriesBetween(worktree, { from: history.since, to: tree });
  if (tip === history.since && !merging) return entries;
  const base = merging ?? (await mergeBaseOf(worktree, worktree.workspace, tip));
  const unlikeBase = new Set(await pathsBetween(worktree, base, tree));
  return entries.filter(({ path }) => unlikeBase.has(path));
}

/** As many paths as one command line takes on any system. */
const PATHS_AT_ONCE = 500;

/** How many lines that open or close a conflict each of the files has in `tree`. Those with none are left out. */
async function countMarkers(context: GitContext, tree: string, paths: readonly string[]): Promise<Map<string, number>> {
  const grep = ["grep", "--no-color", "-I", "-c", "-z", "--all-match", "-E", "-e", "^<{7}( |$)", "-e", "^>{7}( |$)"];
  const counts = new Map<string, number>();
  for (let first = 0; first < paths.length; first += PATHS_AT_ONCE) {
    const pathspecs = paths.slice(first, first + PATHS_AT_ONCE).map((path) => `:(literal)${path}`);
    const output = await askGit(context, [...grep, tree, "--", ...pathspecs]);
    for (const [, path = "", count] of (output ?? "").matchAll(/\w+:([^\0]+)\0(\d+)/g)) counts.set(path, Number(count));
  }
  return counts;
}

/** The files with more conflict markers than they had before the step or have on the base, as a test's fixture may. */
async function withNewMarkers(worktree: Worktree, staged: Staged, paths: readonly string[]): Promise<string[]> {
  const now = await countMarkers(worktree, staged.tree, paths);
  if (now.size === 0) return [];
  const base = staged.merging ?? (await mergeBaseOf(worktree, worktree.workspace, staged.tip));
  const earlier = await Promise.all(
    [staged.history.since, base].map((commit) => countMarkers(worktree, commit, [...now.keys()])),
  );
  const found = [...now].flatMap(([path, count]) =>
    earlier.every((counts) => count > (counts.get(path) ?? 0)) ? path : [],
  );
  if (found.length === 0) return found;
  // With this attribute set, git's own markers in the file have another length, so these are only text.
  const sizes = await gitList(
    worktree,
    ["check-attr", "--cached", "--stdin", "-z", "conflict-marker-size"],
    found.join("\0"),
  );
  return found.filter((_path, index) => ["unspecified", "7"].includes(sizes[3 * index + 2] ?? ""));
}

/** The files of a stash entry, if its changes are in `tree` and were not in `before`. */
export async function pathsTakenFromStash(
  context: GitContext,
  entry: string,
  before: string,
  tree: string,
): Promise<string[]> {
  if ((await commitOf(context, entry)) === null) return [];
  const changed = new Set(await pathsBetween(context, before, tree));
  // A third parent holds the entry's untracked files.
  const untracked = await commitOf(context, `${entry}^3`);
  const deltas = [
    { from: `${entry}^`, to: entry },
    ...(untracked ? [{ from: await emptyTree(context), to: untracked }] : []),
  ];
  const taken: string[] = [];
  for (const delta of deltas) {
    const paths = (await pathsBetween(context, delta.from, delta.to)).filter((path) => changed.has(path));
    if (paths.length === 0 || (await hasDelta(context, before, delta))) continue;
    if (await hasDelta(context, tree, delta)) taken.push(...paths);
  }
  return taken;
}
