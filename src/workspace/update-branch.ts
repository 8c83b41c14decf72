// How a branch stands to its base, and merges of the base into it. Only refs move here.
import { WorkspaceError } from "../model/error.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { askGit, type GitContext, git, gitLines } from "../process/git.ts";
import { type Base, branchNameOf } from "./base.ts";
import { repositoryOf, type WorkspaceConfig } from "./config.ts";
import { commitOf, createCommit, emptyTree, isAncestor, type Merged, mergeTrees, updateRefs } from "./git-objects.ts";
import { requireNotCheckedOut } from "./worktree.ts";

export interface Comparison {
  /** The empty tree if the two have no commit in common. */
  readonly mergeBase: string;
  /** The head contains the base. */
  readonly upToDate: boolean;
  readonly conflicts: readonly string[];
  /** The work changes nothing. */
  readonly empty: boolean;
}

export async function compareWithBase(context: GitContext, head: string, base: string): Promise<Comparison> {
  const ancestors = await mergeBases(context, head, base);
  const [mergeBase] = ancestors;
  const revisions = [`${base}^{commit}`, `${head}^{tree}`, `${mergeBase}^{tree}`];
  const [baseCommit, headTree, mergeBaseTree] = await gitLines(context, ["rev-parse", ...revisions]);
  const upToDate = mergeBase === baseCommit;
  const merged = upToDate ? undefined : await mergeTrees(context, ancestors, head, base);
  const conflicts = merged && "conflicts" in merged ? merged.conflicts : [];
  return { mergeBase, upToDate, conflicts, empty: headTree === mergeBaseTree };
}

/**
 * `head`, and then each first parent for as long as the commit is nothing but a clean merge of the base into that parent.
 * An approval of any of them holds for `head`.
 */
export async function commitsWithSameWork(context: GitContext, head: string, base: string): Promise<string[]> {
  const commits = [head];
  for (let commit = head; ; ) {
    const described = await git(context, ["log", "--max-count=1", "--format=%T %P", commit, "--"]);
    const [tree, ours, theirs, third] = described.split(" ");
    if (!ours || !theirs || third || !(await isAncestor(context, theirs, base))) return commits;
    const merged = await mergeCommits(context, ours, theirs);
    if (!("tree" in merged) || merged.tree !== tree) return commits;
    commits.push(ours);
    commit = ours;
  }
}

/** Gives the branch's tip once it has the base. Its worktree follows at its next run, as after any outside move. */
export async function mergeBaseIntoBranch(
  config: WorkspaceConfig,
  { branch, path }: WorkspaceRef & { readonly branch: string },
  base: Base,
): Promise<{ readonly commit: string } | { readonly conflicts: readonly string[] }> {
  const context = repositoryOf(config);
  const ref = `refs/heads/${branch}`;
  const tip = await commitOf(context, ref);
  if (tip === null)
    throw new WorkspaceError("branch_gone", `${branch} has been deleted; retry to have the work done again`);
  if (await isAncestor(context, base.commit, tip)) return { commit: tip };
  const merged = await mergeCommits(context, tip, base.commit);
  if ("conflicts" in merged) return merged;
  await requireNotCheckedOut(config, branch, path);
  const message = `Merge ${base.ref ? branchNameOf(base.ref) : base.commit} into ${branch}\n`;
  const commit = await createCommit(context, { tree: merged.tree, parents: [tip, base.commit], message });
  await updateRefs(context, "rostrum: merge the base", { ref, from: tip, to: commit });
  return { commit };
}

async function mergeCommits(context: GitContext, ours: string, theirs: string): Promise<Merged> {
  return mergeTrees(context, await mergeBases(context, ours, theirs), ours, theirs);
}

/** There are several when each side has merged the other. */
async function mergeBases(context: GitContext, one: string, other: string): Promise<[string, ...string[]]> {
  const [first, ...rest] = (await askGit(context, ["merge-base", "--all", one, other]))?.split("\n") ?? [];
  return [first ?? (await emptyTree(context)), ...rest];
}
