// Merges finished work into a local base branch, for a workflow that opens no pull requests.
import { join } from "node:path";
import type { MergeMethod } from "../model/landing.ts";
import { type GitContext, git, gitLines } from "../process/git.ts";
import { withLock } from "../store/lock.ts";
import { type Base, branchNameOf } from "./base.ts";
import { checkoutsOf, endMove, moveFiles, whyBusy, whyInTheWay } from "./base-checkout.ts";
import { repositoryOf, type WorkspaceConfig } from "./config.ts";
import { applyDelta, commitOf, commonDir, createCommit, isAncestor, treeOf, updateRefs } from "./git-objects.ts";

export interface LocalMerge {
  /** The commit that was tested. It contains `base.commit`. */
  readonly head: string;
  readonly base: Base & { readonly ref: string };
  readonly method: MergeMethod;
  /** For the squashed commit or the merge commit. */
  readonly message: string;
}

export type LocalMergeResult =
  | { readonly kind: "merged"; readonly commit: string }
  /** The base has moved, so `head` is no longer what a merge would give. */
  | { readonly kind: "try_again" }
  /** A person has to act first. Nothing has changed. */
  | { readonly kind: "refused"; readonly why: string };

/** Moves the base to a commit with exactly the tree of `head`. It can be cut off at any moment, and called again. */
export async function mergeIntoLocalBase(config: WorkspaceConfig, merge: LocalMerge): Promise<LocalMergeResult> {
  const { ref } = merge.base;
  if (!ref.startsWith("refs/heads/")) {
    const remedy = "set `workspace.base` to a local branch, or set `pull_request`";
    return { kind: "refused", why: `the base ${ref.replace(/^refs\/\w+\//, "")} is not a local branch; ${remedy}` };
  }
  // Another workflow or `accept` may be merging too, and would take this merge's files for those of one that crashed.
  return withLock(join(await commonDir(repositoryOf(config)), "rostrum-merge"), () => mergeAlone(config, merge));
}

async function mergeAlone(config: WorkspaceConfig, merge: LocalMerge): Promise<LocalMergeResult> {
  const { head, base } = merge;
  const context = repositoryOf(config);
  const checkouts = await checkoutsOf(config, base.ref);
  for (const checkout of checkouts) await endMove(checkout);

  const [tip, tree] = await Promise.all([commitOf(context, base.ref), treeOf(context, head)]);
  if (tip === null) return { kind: "try_again" };
  if ((await treeOf(context, tip)) === tree) return { kind: "merged", commit: tip };
  if (tip !== base.commit || !(await isAncestor(context, tip, head))) return { kind: "try_again" };

  const refuse = (problem: string): LocalMergeResult => ({
    kind: "refused",
    why: `${branchNameOf(base.ref)} cannot move, because ${problem}`,
  });
  let problem = await whyBusy(config, base.ref, checkouts);
  for (const checkout of checkouts) problem ??= await whyInTheWay(checkout, { from: tip, to: head });
  if (problem !== undefined) return refuse(problem);

  const commit = await resultOf(context, merge, tree);
  try {
    // The files go first. Were the branch ahead of them, the user's next commit would revert the merge.
    for (const checkout of checkouts) problem ??= await moveFiles(checkout, { from: tip, to: commit });
    if (problem !== undefined) return refuse(problem);
    await updateRefs(context, `rostrum: ${merge.method}`, { ref: base.ref, from: tip, to: commit });
    return { kind: "merged", commit };
  } catch (error) {
    if ((await commitOf(context, base.ref)) === tip) throw error;
    return { kind: "try_again" };
  } finally {
    for (const checkout of checkouts) await endMove(checkout);
  }
}

async function resultOf(context: GitContext, merge: LocalMerge, tree: string): Promise<string> {
  const { head, base, method, message } = merge;
  const rebased = method === "rebase" ? await rebase(context, merge, tree) : undefined;
  const parents = method === "merge" ? [base.commit, head] : [base.commit];
  return rebased ?? createCommit(context, { tree, parents, message });
}

/** The work's commits in one line on the base; undefined unless they end at `tree`, as after a resolved conflict. */
async function rebase(context: GitContext, { head, base }: LocalMerge, tree: string): Promise<string | undefined> {
  const lines = await gitLines(context, [
    "rev-list",
    "--reverse",
    "--topo-order",
    "--parents",
    head,
    `^${base.commit}`,
  ]);
  const commits = lines.map((line) => line.split(" "));
  if (commits.every((ids) => ids.length === 2)) return head;

  let last = { commit: base.commit, tree: await treeOf(context, base.commit) };
  for (const [commit, parent] of commits.filter((ids) => ids.length <= 2)) {
    if (!commit || !parent) return undefined;
    const merged = await applyDelta(context, last.commit, { from: parent, to: commit });
    if ("conflicts" in merged) return undefined;
    if (merged.tree !== last.tree)
      last = { commit: await copyCommit(context, commit, merged.tree, last.commit), tree: merged.tree };
  }
  return last.tree === tree ? last.commit : undefined;
}

/** A commit with the author, date and message of `original`. */
async function copyCommit(context: GitContext, original: string, tree: string, parent: string): Promise<string> {
  const format = ["--format=format:%an%x00%ae%x00%ad%x00%B", "--date=raw", "--encoding=UTF-8"];
  const [name, email, date, message] = (await git(context, ["log", "-1", ...format, original, "--"])).split("\0");
  const env = { ...context.env, GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: `@${date}` };
  return createCommit({ ...context, env }, { tree, parents: [parent], message: `${message}\n` });
}
