// Begins a step in a worktree, and commits its work if that is sound.
import { messageOf, WorkspaceError } from "../model/error.ts";
import { listed } from "../model/text.ts";
import { gitLines } from "../process/git.ts";
import { mergeBaseOf } from "./base.ts";
import { stageEmptySubmodules } from "./conflicts.ts";
import { followBranch, keepLostCommits, recordSound, takeInOutsideMoves } from "./follow-branch.ts";
import { decideWork, OWN_COMMIT } from "./git-decisions.ts";
import { applyDeltas, commitOf, createCommit, isAncestor, treeOf, updateRefs } from "./git-objects.ts";
import { discardedByMerges, inspectWork, pathsCommittedHere, pathsTouchedBy, undoesMerge } from "./inspect.ts";
import { isRegenerated, type Leftovers, stageWork, withPaths } from "./leftover-files.ts";
import { abandonMerge, forgetMerge } from "./pending-merge.ts";
import { inspectHistory, reflogsOf } from "./reflogs.ts";
import { repairCheckout } from "./repair-checkout.ts";
import { checkStash, recordStash } from "./stash.ts";
import { type Change, changesIn, unreadableIn } from "./status.ts";
import { followSubmodules } from "./submodules.ts";
import type { Worktree } from "./worktree.ts";
import { type Leftover, readState, updateState } from "./worktree-state.ts";

/** The new commit, or null if there was nothing to commit; or what the agent must fix first. */
export type CommitResult = { readonly commit: string | null } | { readonly sendBack: string };

/** Repairs what people and crashes have done since the last run, or throws a `WorkspaceError`. */
export async function prepareForRun(worktree: Worktree): Promise<CommitResult> {
  const { tip, leftovers, changes, refusal } = await repairCheckout(worktree, "turn");
  if (refusal) return { sendBack: refusal.reason };
  const { stepOpen, tipAtRest } = readState(worktree);
  const rewrittenSince = tipAtRest !== null && !(await isAncestor(worktree, tipAtRest, tip));
  updateState(worktree, { tipAtRest: null });
  if (stepOpen && !rewrittenSince) return commitWork(worktree, "Unfinished: work from a run that was cut off\n");
  // A cleaner of old files or an interrupted `rm -r` does this too, and the next commit would take it for work.
  const missing = changes.filter(({ kind }) => kind === "missing").map(({ path }) => path);
  if (missing.length > 0) {
    await withPaths(worktree, ["checkout", "--quiet"], missing);
    worktree.warn(
      `restored ${listed(missing)}, which had gone from the workspace; to delete a file there, use \`git rm\``,
    );
  }
  await followBranch(worktree, tip, leftovers);
  return { commit: null };
}

/** From now until the next commit, whatever happens in the worktree is the step's doing. */
export async function beginStep(worktree: Worktree): Promise<void> {
  if (!readState(worktree).stepOpen) {
    const { tip, leftovers } = await repairCheckout(worktree, "turn");
    await followBranch(worktree, tip, leftovers);
  }
  await recordStash(worktree);
  updateState(worktree, { stepOpen: true });
}

/** Commits the work, if it is sound. What only a person can fix is a `WorkspaceError`. */
export async function commitWork(worktree: Worktree, message: string): Promise<CommitResult> {
  // Git may have been killed, or somebody may have moved the branch at the last moment. So start again, once.
  const again = (error: unknown): Promise<CommitResult> =>
    error instanceof WorkspaceError ? Promise.reject(error) : tryCommit(worktree, message);
  try {
    return await tryCommit(worktree, message).catch(again);
  } catch (cause) {
    if (cause instanceof WorkspaceError) throw cause;
    // It parks the issue: a retry would pay for the turn again, and meet the same error.
    const text = `the work is in ${worktree.cwd}, but could not be committed: ${messageOf(cause)}`;
    throw new WorkspaceError("commit_failed", text, { cause });
  }
}

/** Checks what commands have done since the last commit, before a run counts as a success. */
export async function checkFinished(worktree: Worktree): Promise<CommitResult> {
  const { branch, cwd, warn } = worktree;
  const { tip, leftovers, changes } = await repairCheckout(worktree, "end");
  const { stepOpen } = readState(worktree);
  if (!stepOpen) await followBranch(worktree, tip, leftovers);
  const hasMore = stepOpen || changes.some(({ staged }) => staged);
  const result = hasMore ? await commitWork(worktree, "Commit what the last steps left\n") : { commit: null };
  if ("sendBack" in result) throw new WorkspaceError("unsound_work", `in the workspace ${cwd}, ${result.sendBack}`);
  if (!hasMore && changes.length + leftovers.size === 0) return result;

  const isFromCommand = ({ path }: Change): boolean => (leftovers.get(path)?.source ?? "command") === "command";
  const left = (await changesIn(worktree)).filter(isFromCommand).map(({ path }) => path);
  const remedy = "give its step `commit: true` to keep them, or have git ignore them";
  if (left.length > 0)
    warn(`a command left changes in the workspace that are not on ${branch} (${listed(left)}); ${remedy}`);
  return result;
}

/** Looks through the branch's commits for files of `workspace.copy` and `after_create`, which may be secrets. */
export async function checkHistory(worktree: Worktree): Promise<void> {
  const { branch, cwd, workspace, warn } = worktree;
  const files = readState(worktree).leftovers.filter(({ source, tracked }) => source !== "command" && !tracked);
  const ref = `refs/heads/${branch}`;
  if (files.length === 0) return;
  const base = await mergeBaseOf(worktree, workspace, ref);
  const touched = await pathsTouchedBy(worktree, await gitLines(worktree, ["rev-list", ref, `^${base}`, "--"]));
  const committed = (source: Leftover["source"]): string[] =>
    files.filter((file) => file.source === source && touched.has(file.path)).map(({ path }) => path);
  if (committed("setup").length > 0)
    warn(`a commit on ${branch} holds ${listed(committed("setup"))}, which \`after_create\` left`);
  if (committed("copy").length === 0) return;
  const problem = `a commit on ${branch} holds ${listed(committed("copy"))} from \`workspace.copy\``;
  throw new WorkspaceError(
    "unsound_work",
    `${problem}; take it out of the history, as \`git reset --soft ${base}\` in ${cwd} does`,
  );
}

/** Notes where a run has left the branch, so that what people do to it next is not taken for the agent's doing. */
export async function recordRunEnded(worktree: Worktree): Promise<void> {
  if (readState(worktree).stepOpen)
    updateState(worktree, { tipAtRest: await commitOf(worktree, `refs/heads/${worktree.branch}`) });
}

async function tryCommit(worktree: Worktree, message: string): Promise<CommitResult> {
  const { branch, warn } = worktree;
  const { refusal, merge, ...settled } = await repairCheckout(worktree, "commit");
  if (refusal) {
    await checkStash(worktree, null);
    return { sendBack: refusal.reason };
  }
  const unreadable = await unreadableIn(worktree);
  if (unreadable.length > 0) {
    return { sendBack: `git cannot read ${listed(unreadable)}, so work there would be lost; use \`chmod u+rx\`` };
  }
  let { tip } = settled;
  const reflogs = await reflogsOf(worktree, branch);
  const history = await inspectHistory(worktree, tip, reflogs);
  const differences = [settled.changes, history.madeHere, history.outsideMoves].flat().length + settled.leftovers.size;
  if (differences === 0 && history.since === tip && !merge && !readState(worktree).stepOpen) {
    await recordSound(worktree, tip, reflogs);
    return { commit: null };
  }
  await followSubmodules(worktree, history, settled.changes);
  const committedHere = await pathsCommittedHere(worktree, tip, history);
  const leftovers = await withoutAdopted(worktree, settled.leftovers, committedHere);
  if (merge) await stageEmptySubmodules(worktree);
  const { tree, changes } = await stageWork(worktree, leftovers, {
    withDeletions: readState(worktree).stepOpen,
    revert: { to: history.since, paths: [...leftovers.keys()].filter((path) => committedHere.has(path)) },
  });
  if (merge && (await undoesMerge(worktree, merge, tree))) {
    await abandonMerge(worktree, merge);
    const lost = listed(merge.started.clean);
    return { sendBack: `the base's changes to ${lost} were undone, so the merge starts again; keep them this time` };
  }
  const fromStash = await checkStash(worktree, { before: history.since, tree });
  const merged = await applyDeltas(worktree, tree, history.outsideMoves);
  const staged = { tip, tree, merged, history, changes, leftovers, committedHere, merging: merge?.commit };
  const problems = await inspectWork(worktree, staged, fromStash);

  const ref = `refs/heads/${branch}`;
  const restorable = problems.dropped.filter(({ changesRemain }) => changesRemain).map(({ commit }) => commit);
  await keepLostCommits(worktree, tip, history, restorable);
  if (problems.canUndoCommits) {
    warn(
      `the agent committed ${listed(problems.wronglyCommitted)}, which must stay off ${branch}; its commits are undone, and its files kept`,
    );
    await updateRefs(worktree, "reset: undo commits", { ref, from: tip, to: history.since });
    tip = history.since;
  }
  const refused = decideWork(problems);
  if (refused) {
    // Whoever mends the work should see what people have added. A conflict waits, since it sets the work aside unchecked.
    if ("tree" in merged) await takeInOutsideMoves(worktree, { ...staged, tip });
    if (refused.kind === "park") throw new WorkspaceError("unsound_work", refused.reason);
    return { sendBack: refused.reason };
  }

  const whole = await takeInOutsideMoves(worktree, { ...staged, tip });
  const parents = [tip, ...(merge ? [merge.commit] : []), ...restorable];
  const isNew = parents.length > 1 || whole !== (await treeOf(worktree, tip));
  const commit = isNew ? await createCommit(worktree, { tree: whole, parents, message }) : null;
  if (commit !== null) await updateRefs(worktree, OWN_COMMIT, { ref, from: tip, to: commit });
  if (merge) await forgetMerge(worktree);
  const discarded = await discardedByMerges(worktree, tip, whole, history);
  const hasMoved = commit !== null || problems.canUndoCommits || history.outsideMoves.length > 0;
  await recordSound(worktree, commit ?? tip, hasMoved ? undefined : reflogs);
  if (discarded.length === 0) return { commit };
  const problem = `the agent merged ${listed(discarded)} into ${branch}, and kept none of its changes`;
  throw new WorkspaceError(
    "merge_discards_work",
    `${problem}; revert that merge in ${worktree.cwd}, or retry if it is right`,
  );
}

/** A regenerated file that the agent has staged or committed is its work. */
async function withoutAdopted(
  worktree: Worktree,
  leftovers: Leftovers,
  committed: ReadonlySet<string>,
): Promise<Leftovers> {
  if (![...leftovers.values()].some(isRegenerated)) return leftovers;
  const staged = new Set((await changesIn(worktree)).flatMap((change) => (change.staged ? change.path : [])));
  return new Map(
    [...leftovers].filter(([path, left]) => !isRegenerated(left) || !(committed.has(path) || staged.has(path))),
  );
}
