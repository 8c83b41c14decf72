// Repairs a worktree before an agent works in it, and commits the agent's work afterwards.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, WorkspaceError } from "../model/error.ts";
import { listed } from "../model/text.ts";
import { askGit, git, gitLines } from "../process/git.ts";
import { mergeBaseOf } from "./base.ts";
import { checkoutOf } from "./config.ts";
import { describeConflicts, openConflicts, stageEmptySubmodules } from "./conflicts.ts";
import { decideCheckout, decideWork, FOLLOWED_HEAD, type History, OWN_COMMIT, type Refusal } from "./git-decisions.ts";
import {
  applyDeltas,
  commitOf,
  commonDir,
  createCommit,
  isAncestor,
  keepCommit,
  pathsBetween,
  treeOf,
  updateRefs,
} from "./git-objects.ts";
import {
  discardedByMerges,
  inspectCheckout,
  inspectHistory,
  inspectWork,
  pathsCommittedHere,
  pathsTouchedBy,
  type Reflogs,
  reflogsOf,
  type Staged,
  undoesMerge,
} from "./inspect.ts";
import { endCommand, isRegenerated, leftoversIn, saveFiles, stageWork, withPaths } from "./leftover-files.ts";
import { abandonMerge, forgetMerge, type PendingMerge, pendingMerge, settleMerge } from "./pending-merge.ts";
import { clearRefLocks, clearWorktreeLocks } from "./stale-locks.ts";
import { checkStash, recordStash } from "./stash.ts";
import { type Change, changesIn, unreadableIn } from "./status.ts";
import { followSubmodules, setUpSubmodules } from "./submodules.ts";
import { repairWorktree, requireNotCheckedOut, type Worktree, writeFiles } from "./worktree.ts";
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

/** Notes that the files stand on this commit, and that all before it is accounted for. */
export async function recordSound(worktree: Worktree, commit: string, reflogs?: Reflogs): Promise<void> {
  const { headLog, branchLog } = reflogs ?? (await reflogsOf(worktree));
  // The branch may have been moved again just now, and that is for next time.
  const later = Math.max(
    0,
    branchLog.findIndex((entry) => entry.commit === commit),
  );
  const sound = { commit, headLog: headLog.length, branchLog: branchLog.length - later };
  const untouched = await leftoversIn(worktree);
  const leftovers = readState(worktree).leftovers.filter(({ path }) => untouched.has(path));
  updateState(worktree, { sound, leftovers, stepOpen: false, inherited: null, merge: null });
}

interface RepairedCheckout {
  readonly tip: string;
  readonly leftovers: ReadonlyMap<string, Leftover>;
  readonly changes: readonly Change[];
  /** Why the worktree is not on its branch and at rest, if that is for the agent to fix. */
  readonly refusal?: Refusal;
  /** The merge of the base that the next commit concludes. */
  readonly merge?: PendingMerge;
}

/** Clears locks, and puts `HEAD` on the branch. */
export async function repairCheckout(worktree: Worktree, moment: "turn" | "commit" | "end"): Promise<RepairedCheckout> {
  const { config, workspace, branch, cwd, warn } = worktree;
  // Without its link, git would act on whichever repository lies in the folder or above it.
  if ((await repairWorktree(config, workspace, warn)) === undefined) {
    const remedy = "`rostrum retry` saves the folder, and makes a new one from the branch";
    throw new WorkspaceError("not_a_worktree", `${cwd} is no longer a git worktree of the repository; ${remedy}`);
  }
  const ref = `refs/heads/${branch}`;
  await clearWorktreeLocks(cwd, worktree.gitDir);
  await clearRefLocks(await commonDir(worktree), [ref]);
  const tip = (await commitOf(worktree, ref)) ?? (await restoreBranch(worktree));
  await endCommand(worktree);
  if (moment !== "end") await requireNotCheckedOut(config, branch, cwd);
  await settleMerge(worktree, tip);

  const leftovers = await leftoversIn(worktree);
  const checkout = await inspectCheckout(worktree, tip, leftovers);
  const repaired = { tip, leftovers, changes: checkout.changes };
  const merge = moment === "commit" && checkout.head === "on_branch" ? pendingMerge(worktree) : undefined;
  if (merge) {
    const open = await openConflicts(worktree, merge.started.conflicts);
    if (open.length === 0) return { ...repaired, merge };
    return { ...repaired, refusal: { kind: "send_back", reason: describeConflicts(worktree, open) } };
  }
  const decision = decideCheckout(checkout, moment);
  switch (decision.kind) {
    case "park":
      throw new WorkspaceError("unsound_workspace", decision.reason);
    case "send_back":
      return { ...repaired, refusal: decision };
    case "leave":
      return { ...repaired, refusal: { kind: "send_back", reason: "the step's conflicts are not resolved yet" } };
    case "sound":
      return repaired;
    case "switch":
      await git(worktree, ["checkout", "--quiet", branch, "--"]);
      return repaired;
    case "attach": {
      const head = await git(worktree, ["rev-parse", "HEAD"]);
      await updateRefs(worktree, FOLLOWED_HEAD, { ref, from: tip, to: head });
      await git(worktree, ["symbolic-ref", "HEAD", ref]);
      return { ...repaired, tip: head };
    }
  }
}

async function restoreBranch(worktree: Worktree): Promise<string> {
  const { branch, gitDir, workspace, warn } = worktree;
  const onBranch = (await askGit(worktree, ["symbolic-ref", "--quiet", "HEAD"])) === `refs/heads/${branch}`;
  // Git will not show the reflog of a `HEAD` whose branch is gone. Each line has the old commit, and then the new.
  const logged = (): string | undefined =>
    readFileSync(join(gitDir, "logs", "HEAD"), { encoding: "utf8", flag: "a+" })
      .match(/(?<=^\w+ )(?!0+ )\w+/gm)
      ?.at(-1);
  const commit = (onBranch && logged()) || readState(worktree).sound?.commit || workspace.base || "HEAD";
  await updateRefs(worktree, "rostrum: restore", { ref: `refs/heads/${branch}`, from: null, to: commit });
  warn(`${branch} had been deleted, and is restored from the workspace`);
  return commit;
}

/** Between steps, whatever was done to the branch was meant. The files follow it, and what it lost is kept. */
async function followBranch(worktree: Worktree, tip: string, leftovers: RepairedCheckout["leftovers"]): Promise<void> {
  const reflogs = await reflogsOf(worktree);
  const history = await inspectHistory(worktree, tip, reflogs);
  await keepLostCommits(worktree, tip, history);
  if (history.outsideMoves.length === 0) return recordSound(worktree, tip, reflogs);
  await followSubmodules(worktree, history, await changesIn(worktree));
  const { tree } = await stageWork(worktree, leftovers);
  const merged = await applyDeltas(worktree, tree, history.outsideMoves);
  await takeInOutsideMoves(worktree, { tip, tree, merged, history, leftovers });
  await recordSound(worktree, tip);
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
  const history = await inspectHistory(worktree, tip);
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
  await recordSound(worktree, commit ?? tip);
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
  leftovers: RepairedCheckout["leftovers"],
  committed: ReadonlySet<string>,
): Promise<RepairedCheckout["leftovers"]> {
  if (![...leftovers.values()].some(isRegenerated)) return leftovers;
  const staged = new Set((await changesIn(worktree)).flatMap((change) => (change.staged ? change.path : [])));
  return new Map(
    [...leftovers].filter(([path, left]) => !isRegenerated(left) || !(committed.has(path) || staged.has(path))),
  );
}

/** Gives a branch of its own to each commit that was made or taken in here, and that nothing is about to reach. */
async function keepLostCommits(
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
async function takeInOutsideMoves(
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
    await setUpSubmodules(worktree, await checkoutOf(worktree.config), worktree.warn);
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
