// A merge of the base that Rostrum has begun in a worktree, from then until it is committed or given up.
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { listed } from "../model/text.ts";
import { askGit, git } from "../process/git.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { stageEmptySubmodules } from "./conflicts.ts";
import { createCommit, isAncestor, keepCommit, pathsBetween, treeOf, unmergedIn } from "./git-objects.ts";
import { leftoversIn, saveFiles, stageWork } from "./leftover-files.ts";
import { commitOfFiles } from "./reflogs.ts";
import { changesIn } from "./status.ts";
import { followSubmodules } from "./submodules.ts";
import { readLine, type Worktree, writeFiles } from "./worktree.ts";
import { type BaseMerge, readState, updateState } from "./worktree-state.ts";

export type PendingMerge = BaseMerge & { readonly started: NonNullable<BaseMerge["started"]> };

/** Undefined also if the agent has committed or aborted the merge itself. */
export function pendingMerge(worktree: Worktree): PendingMerge | undefined {
  const { merge } = readState(worktree);
  if (!merge?.started || readLine(join(worktree.gitDir, "MERGE_HEAD")) !== merge.commit) return undefined;
  return { ...merge, started: merge.started };
}

/** Gives up a merge whose start was cut off, or whose commit the branch has got in the meantime. */
export async function settleMerge(worktree: Worktree, tip: string): Promise<void> {
  const { merge } = readState(worktree);
  if (merge === null) return;
  if (merge.started === null || (pendingMerge(worktree) && (await isAncestor(worktree, merge.commit, tip))))
    await abandonMerge(worktree, merge);
}

/** Puts the files back as they were before the merge. What anybody had done in them gets a branch of its own. */
export async function abandonMerge(worktree: Worktree, merge: BaseMerge): Promise<void> {
  const { branch, warn } = worktree;
  const target = await commitOfFiles(worktree);
  const tree = await stageMerge(worktree);
  if (tree !== merge.started?.tree && tree !== (await treeOf(worktree, target))) {
    // The base is no parent, since these files may hold only a part of it.
    const message = `Unfinished merge of ${merge.commit} into ${branch}\n`;
    const kept = await keepCommit(worktree, branch, await createCommit(worktree, { tree, parents: [target], message }));
    warn(`an unfinished merge of the base into ${branch} is given up; its files are kept on ${kept}`);
  }
  updateState(worktree, { merge: { ...merge, started: null } });
  await askGit(worktree, ["update-index", "-q", "--refresh"]);
  await writeFiles(worktree, ["read-tree", "-m", "-u", tree, target]);
  const changes = await changesIn(worktree);
  await followSubmodules(worktree, { since: tree }, changes);
  // Git leaves the folder of a submodule that the merge had added.
  const undone = new Set(await pathsBetween(worktree, tree, target));
  const left = changes.filter(({ kind, path }) => kind === "repository" && undone.has(path)).map(({ path }) => path);
  await saveFiles(worktree, left, `the submodules that the merge had added (${listed(left)})`);
  await forgetMerge(worktree);
}

/** Ends the merge for git and for Rostrum. The index and the files stay as they are. */
export async function forgetMerge(worktree: Worktree): Promise<void> {
  await git(worktree, ["merge", "--quit"]);
  updateState(worktree, { merge: null });
}

/** The tree of the files as they are, markers and all. The index keeps its conflicts. */
export function treeOfFiles(worktree: Worktree): Promise<string> {
  return inTempFolder(async (dir) => {
    const index = join(dir, "index");
    await copyFile(join(worktree.gitDir, "index"), index);
    return stageMerge({ ...worktree, index });
  });
}

/** The paths that the merge has changed without a conflict. */
export async function mergedCleanly(worktree: Worktree, from: string, tree: string): Promise<string[]> {
  const unmerged = await unmergedIn(worktree);
  return (await pathsBetween(worktree, from, tree)).filter((path) => !unmerged.has(path));
}

async function stageMerge(worktree: Worktree): Promise<string> {
  await stageEmptySubmodules(worktree);
  return (await stageWork(worktree, await leftoversIn(worktree))).tree;
}
