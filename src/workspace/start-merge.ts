// Begins a merge of the base in a worktree, so that an agent has only files to edit. `commitWork` concludes it.
import { WorkspaceError } from "../model/error.ts";
import { listed } from "../model/text.ts";
import { askGit, git, gitFailure, tryGit } from "../process/git.ts";
import { MERGED_BASE } from "./base.ts";
import { beginStep, commitWork } from "./commit-work.ts";
import { findConflicts, openConflicts } from "./conflicts.ts";
import { commitOf, deltaSince, isAncestor, OWN_IDENTITY, pathsBetween, unmergedIn, updateRefs } from "./git-objects.ts";
import { operationIn } from "./inspect.ts";
import { isRegenerated, leftoversIn, saveFiles, withPaths } from "./leftover-files.ts";
import { foldersOf } from "./paths.ts";
import { abandonMerge, mergedCleanly, pendingMerge, settleMerge, treeOfFiles } from "./pending-merge.ts";
import { repairCheckout } from "./repair-checkout.ts";
import { changesIn } from "./status.ts";
import { followSubmodules, setUpSubmodules } from "./submodules.ts";
import type { Worktree } from "./worktree.ts";
import { readState, updateState } from "./worktree-state.ts";

/** The merge must be the same whatever the user has configured. Git wants a name even when it commits nothing. */
const MERGE_CONFIG = [
  "merge.conflictStyle=merge",
  "merge.directoryRenames=false",
  "merge.verifySignatures=false",
  "merge.autoStash=false",
  "rerere.enabled=false",
  "lfs.skipdownloaderrors=true",
  ...OWN_IDENTITY,
];

/** Merges `commit` without committing, unless that is done or under way. Gives the files that are still in conflict. */
export async function startMerge(worktree: Worktree, commit: string): Promise<readonly string[]> {
  const { branch, cwd } = worktree;
  const { tip } = await repairCheckout(worktree, "turn");
  if ((await commitOf(worktree, commit)) === null) {
    const problem = `the base's commit ${commit}, which ${branch} conflicts with, is not in the repository of ${cwd}`;
    throw new WorkspaceError("merge_failed", `${problem}; fetch it there, and retry`);
  }
  if (await isAncestor(worktree, commit, tip)) return [];
  const pending = pendingMerge(worktree);
  if (pending) {
    const open = await openConflicts(worktree, pending.started.conflicts);
    if (pending.commit === commit) return open.map(({ path }) => path);
    if (open.length > 0) await abandonMerge(worktree, pending);
  }

  // Git merges only into committed work. If that is not sound, the agent hears why when its turn is committed.
  const earlier = await commitWork(worktree, "Unfinished: work from before a merge of the base\n");
  if ("sendBack" in earlier) return [...(await unmergedIn(worktree)).keys()];
  await beginStep(worktree);
  return merge(worktree, commit);
}

async function merge(worktree: Worktree, commit: string): Promise<string[]> {
  const { branch, cwd } = worktree;
  const from = await git(worktree, ["rev-parse", "HEAD"]);
  await clearLeftovers(worktree, from, commit);
  await updateRefs(worktree, "rostrum: merge the base", { ref: MERGED_BASE + branch, to: commit });
  updateState(worktree, { merge: { commit, from, started: null } });

  await askGit(worktree, ["update-index", "-q", "--refresh"]);
  const args = ["merge", "--no-commit", "--no-ff", "--allow-unrelated-histories", commit];
  const result = await tryGit({ ...worktree, gitConfig: [...MERGE_CONFIG, `branch.${branch}.mergeOptions=`] }, args);
  if (result.exitCode === null) throw gitFailure(args, result);
  if (operationIn(worktree) !== "merge" || result.exitCode > 1) {
    await settleMerge(worktree, from);
    if (result.failure === null) return [];
    throw new WorkspaceError("merge_failed", `the base could not be merged in ${cwd}: ${result.stderr.trim()}`);
  }
  await followSubmodules(worktree, { since: from }, await changesIn(worktree));
  await setUpSubmodules(worktree);

  const conflicts = await findConflicts(worktree, commit);
  const tree = await treeOfFiles(worktree);
  const started = { conflicts, tree, clean: await mergedCleanly(worktree, from, tree) };
  updateState(worktree, { merge: { commit, from, started } });
  return conflicts.map(({ path }) => path);
}

/** Saves the leftovers that the merge may write to. They stop being leftovers, or the base's versions would be left out. */
async function clearLeftovers(worktree: Worktree, from: string, commit: string): Promise<void> {
  const incoming = await pathsBetween(worktree, (await deltaSince(worktree, from, commit)).from, commit);
  const [files, folders] = [new Set(incoming), new Set(incoming.flatMap(foldersOf))];
  const collides = (path: string): boolean =>
    files.has(path) || folders.has(path) || foldersOf(path).some((folder) => files.has(folder));
  const inTheWay = [...(await leftoversIn(worktree)).values()].filter(
    // The base's change to a file that the branch has renamed arrives under the new name.
    (leftover) => collides(leftover.path) || isRegenerated(leftover),
  );
  if (inTheWay.length === 0) return;
  const paths = inTheWay.map(({ path }) => path);
  const tracked = inTheWay.filter((leftover) => leftover.tracked).map(({ path }) => path);
  await saveFiles(worktree, paths, `the base is being merged, so the workspace's own versions of ${listed(paths)}`);
  await withPaths(worktree, ["checkout", "--quiet"], tracked);
  const saved = new Set(paths);
  updateState(worktree, { leftovers: readState(worktree).leftovers.filter(({ path }) => !saved.has(path)) });
}
