// Brings a worktree's files to where others have moved its branch, and keeps the commits that the branch has lost.
import { WorkspaceError } from "../model/error.ts";
import { listed } from "../model/text.ts";
import { askGit } from "../process/git.ts";
import { type History, OWN_COMMIT, type Reflogs } from "./git-decisions.ts";
import { applyDeltas, createCommit, isAncestor, keepCommit, pathsBetween, updateRefs } from "./git-objects.ts";
import type { Staged } from "./inspect.ts";
import { type Leftovers, leftoversIn, saveFiles, stageWork } from "./leftover-files.ts";
import { forgetMerge } from "./pending-merge.ts";
import { inspectHistory, reflogsOf } from "./reflogs.ts";
import { changesIn } from "./status.ts";
import { followSubmodules, setUpSubmodules } from "./submodules.ts";
import { type Worktree, writeFiles } from "./worktree.ts";
import { readState, updateState } from "./worktree-state.ts";

/** Notes that the files stand on this commit, and that all before it is accounted for. */
export async function recordSound(worktree: Worktree, commit: string, reflogs?: Reflogs): Promise<void> {
  const { headLog, branchLog } = reflogs ?? (await reflogsOf(worktree, worktree.branch));
  // The branch may have been moved again just now, and that is for next time.
  const later = branchLog.findIndex((entry) => entry.commit === commit);
  const sound = { commit, headLog: headLog.length, branchLog: branchLog.length - Math.max(0, later) };
  const untouched = await leftoversIn(worktree);
  const leftovers = readState(worktree).leftovers.filter(({ path }) => untouched.has(path));
  updateState(worktree, { sound, leftovers, stepOpen: false, inherited: null, merge: null });
}

/** Between steps, whatever was done to the branch was meant. The files follow it, and what it lost is kept. */
export async function followBranch(worktree: Worktree, tip: string, leftovers: Leftovers): Promise<void> {
  const reflogs = await reflogsOf(worktree, worktree.branch);
  const history = await inspectHistory(worktree, tip, reflogs);
  await keepLostCommits(worktree, tip, history);
  if (history.outsideMoves.length === 0) return recordSound(worktree, tip, reflogs);
  await followSubmodules(worktree, history, await changesIn(worktree));
  const { tree } = await stageWork(worktree, leftovers);
  const merged = await applyDeltas(worktree, tree, history.outsideMoves);
  await takeInOutsideMoves(worktree, { tip, tree, merged, history, leftovers });
  await recordSound(worktree, tip);
}

/** Gives a branch of its own to each commit that was made or taken in here, and that nothing is about to reach. */
export async function keepLostCommits(
  worktree: Worktree,
  tip: string,
  history: History,
  restored: readonly string[] = [],
): Promise<void> {
  const { since, outsideMoves, leftBehind } = history;
  const reached = [tip, ...restored];
  for (const commit of new Set(
    [since, ...outsideMoves.flatMap(({ from, to }) => [from, to]), ...leftBehind].reverse(),
  )) {
    const answers = await Promise.all(reached.map((other) => isAncestor(worktree, commit, other)));
    if (answers.includes(true)) continue;
    reached.push(commit);
    worktree.warn(
      `commits that ${worktree.branch} does not have are kept on ${await keepCommit(worktree, worktree.branch, commit)}`,
    );
  }
}

/** Brings the index and the files to the merge of the work with the outside moves, and gives that tree. */
export async function takeInOutsideMoves(
  worktree: Worktree,
  { tip, tree, merged, history, leftovers, merging }: Omit<Staged, "changes" | "committedHere">,
): Promise<string> {
  const last = history.outsideMoves.at(-1);
  if (last === undefined) return tree;
  const { branch } = worktree;
  const checkOut = async (target: string): Promise<void> => {
    const inTheWay = (await pathsBetween(worktree, tree, target)).filter((path) => leftovers.has(path));
    await saveFiles(worktree, inTheWay, `${branch} now changes ${listed(inTheWay)}, so the workspace's own versions`);
    await askGit(worktree, ["update-index", "-q", "--refresh"]);
    await writeFiles(worktree, ["read-tree", "-m", "-u", tree, target]);
    await followSubmodules(worktree, { since: tree }, await changesIn(worktree));
    await setUpSubmodules(worktree);
  };

  if ("conflicts" in merged) {
    // The work gets a branch of its own, and the worktree goes to the other person's commit, from where it can go on.
    const parents = [last.to === tip ? last.from : tip, ...(merging ? [merging] : [])];
    const kept = await keepCommit(
      worktree,
      branch,
      await createCommit(worktree, { tree, parents, message: `Work in conflict with ${branch}\n` }),
    );
    const problem = `somebody's new commits on ${branch} conflict with the work in ${listed(merged.conflicts)}, which is kept on ${kept}`;
    worktree.warn(problem);
    if (merging) await forgetMerge(worktree);
    await checkOut(last.to);
    await updateRefs(worktree, OWN_COMMIT, { ref: `refs/heads/${branch}`, from: tip, to: last.to });
    await recordSound(worktree, last.to);
    throw new WorkspaceError(
      "branch_conflict",
      `${problem}; merge that branch in ${worktree.cwd}, or retry to have the work done again`,
    );
  }
  await checkOut(merged.tree);
  // This enters the commit in the reflog of `HEAD`, as one that the files stand on.
  await updateRefs(worktree, "reset: take in commits", { ref: `refs/heads/${branch}`, from: tip, to: tip });
  return merged.tree;
}
