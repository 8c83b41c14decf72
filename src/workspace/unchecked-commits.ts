// A worktree can go while its branch has commits of the agent's that were refused or never checked. Only that worktree's
// reflog and state tell of them, so without this the next worktree would take the branch for sound.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import type { WorkspaceRef } from "../model/record.ts";
import { listed } from "../model/text.ts";
import type { GitContext } from "../process/git.ts";
import { replaceFile } from "../process/safe-files.ts";
import { repositoryOf, type Warn, type WorkspaceConfig } from "./config.ts";
import { type History, readHistory } from "./git-decisions.ts";
import {
  applyDeltas,
  commitOf,
  commonDir,
  createCommit,
  deltaSince,
  isAncestor,
  keepCommit,
  pathsBetween,
  treeOf,
  updateRefs,
} from "./git-objects.ts";
import { droppedTips, pathsCommittedHere } from "./inspect.ts";
import { reflogsOf } from "./reflogs.ts";
import { recordStash } from "./stash.ts";
import { checkedOutAt, gitDirOf, type Worktree } from "./worktree.ts";
import { inheritedSchema, leftoverSchema, readState, updateState } from "./worktree-state.ts";

/** `tip` is where the branch was left, and `leftovers` are those that the commits hold. */
const noteSchema = inheritedSchema.extend({ tip: z.string(), leftovers: z.array(leftoverSchema) });

async function notePath(context: GitContext, branch: string): Promise<string> {
  return join(await commonDir(context), "rostrum", "unchecked", createHash("sha256").update(branch).digest("hex"));
}

/**
 * Before a worktree gives up its branch: restores what was undone there, and notes what is still to be checked. It needs
 * only the worktree's git folder, and can be cut off and done again.
 */
export async function releaseBranch(
  config: WorkspaceConfig,
  { path, branch }: WorkspaceRef,
  warn: Warn,
): Promise<void> {
  const context = repositoryOf(config);
  const gitDir = await gitDirOf(config, path);
  if (branch === null || gitDir === undefined) return;
  const file = await notePath(context, branch);
  const found = await commitOf(context, `refs/heads/${branch}`);
  const { sound, inherited, stepOpen, tipAtRest, leftovers } = readState({ gitDir });
  if (found === null || sound === null || (sound.commit === found && inherited === null))
    return rmSync(file, { force: true });

  const reflogs = await reflogsOf(context, branch, `worktrees/${basename(gitDir)}/HEAD`);
  const history = readHistory({ ...reflogs, tip: found }, sound, inherited);
  // A rewrite between steps, or after the run, is a person's.
  const byAgent = stepOpen && (tipAtRest === null || (await isAncestor(context, tipAtRest, found)));
  const dropped = byAgent ? await droppedTips(context, found, history) : [];
  const tip = await restoreUndone(config, { path, branch, tip: found, history, dropped }, warn);
  const committed = byAgent ? await pathsCommittedHere(context, tip, history) : new Set<string>();
  if (committed.size === 0) return rmSync(file, { force: true });

  const note: z.infer<typeof noteSchema> = {
    tip,
    since: history.since,
    madeHere: [...history.madeHere],
    theirs: [...history.outsideMoves.map(({ to }) => to).reverse(), ...(inherited?.theirs ?? [])],
    leftovers: leftovers.filter((leftover) => committed.has(leftover.path)),
  };
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  replaceFile(file, JSON.stringify(note), { flush: true });
}

/** Has a new worktree go on with the step that the last one left open, so that its commits are checked like any others. */
export async function inheritUnchecked(worktree: Worktree, tip: string): Promise<void> {
  const file = await notePath(worktree, worktree.branch);
  if (!existsSync(file)) return;
  const { tip: left, leftovers, since, madeHere, theirs } = noteSchema.parse(JSON.parse(readFileSync(file, "utf8")));
  const reaches = async (commit: string | null, older: string): Promise<boolean> =>
    commit !== null && (await commitOf(worktree, older)) !== null && isAncestor(worktree, older, commit);
  // A person who has rewritten or merged the commits has had the last word on them.
  if (!(await reaches(tip, left)) || (await reaches(worktree.workspace.base, left))) return;
  const stillThere = await Promise.all(theirs.map((commit) => reaches(tip, commit)));
  const required = [...(tip === left ? [] : [tip]), ...theirs.filter((_commit, index) => stillThere[index])];
  const fresh = readState(worktree).leftovers;
  const freshPaths = new Set(fresh.map(({ path }) => path));
  await recordStash(worktree);
  updateState(worktree, {
    inherited: { since, madeHere, theirs: required },
    leftovers: [...fresh, ...leftovers.filter(({ path }) => !freshPaths.has(path))],
    stepOpen: true,
    tipAtRest: tip,
  });
}

interface LeftBranch {
  /** The worktree that is giving it up. */
  readonly path: string;
  readonly branch: string;
  readonly tip: string;
  readonly history: History;
  readonly dropped: readonly string[];
}

/** Puts back dropped commits, and changes from outside that a commit of older files reverted. Gives the tip after it. */
async function restoreUndone(
  config: WorkspaceConfig,
  { path, branch, tip, history, dropped }: LeftBranch,
  warn: Warn,
): Promise<string> {
  const context = repositoryOf(config);
  const tree = await treeOf(context, tip);
  const merged = await applyDeltas(context, tree, [
    ...(await Promise.all(dropped.map((commit) => deltaSince(context, tip, commit)))),
    ...history.outsideMoves.filter(({ to }) => to !== tip),
  ]);
  const fallback = history.outsideMoves.at(-1)?.to ?? history.inherited?.theirs[0] ?? history.since;
  if ("tree" in merged ? merged.tree === tree && dropped.length === 0 : fallback === tip) return tip;

  const paths = "tree" in merged ? await pathsBetween(context, tree, merged.tree) : merged.conflicts;
  const problem = `work in the workspace undid earlier commits on ${branch}${paths.length > 0 ? ` (${listed(paths)})` : ""}`;
  const elsewhere = await checkedOutAt(config, branch, path);
  if (elsewhere !== undefined) {
    warn(`${problem}; that is not repaired, since the branch is checked out in ${elsewhere}`);
    return tip;
  }
  let to = fallback;
  if ("tree" in merged) {
    const message = "Restore what unfinished work had undone\n";
    to = await createCommit(context, { tree: merged.tree, parents: [tip, ...dropped], message });
    warn(`${problem}; a new commit restores them`);
  } else {
    warn(`${problem}; it is kept on ${await keepCommit(context, branch, tip)}, and the branch goes back to ${to}`);
  }
  await updateRefs(context, "rostrum: restore", { ref: `refs/heads/${branch}`, from: tip, to });
  return to;
}
