// The base: what a new branch starts from, and what the work is measured against.
import { RostrumError } from "../model/error.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { askGit, type GitContext, git, gitLines } from "../process/git.ts";
import { repositoryOf, type WorkspaceConfig } from "./config.ts";
import {
  commitOf,
  deltaSince,
  emptyTree,
  hasDelta,
  haveSameTree,
  isAncestor,
  pathsBetween,
  refsMatching,
  treeOf,
} from "./git-objects.ts";

/** Under this, Rostrum keeps what it has fetched from the forge. The user's own refs stay as they are. */
export const FETCHED = "refs/rostrum/fetched/";

/** Under this, a ref notes the base's commit that was last merged in a worktree. A worker has no other name for it. */
export const MERGED_BASE = "refs/rostrum/merged-base/";

/** How many of the base's commits to look through for one that squashed the work. */
const MOST_SQUASH_CANDIDATES = 20;

export interface Base {
  readonly commit: string;
  /** The full name of its branch; absent for a tag or a commit. */
  readonly ref?: string;
}

type BaseConfig = Pick<WorkspaceConfig, "workflowDir" | "base" | "env">;

/** A branch's own name, from the full name of any ref that follows it. */
export function branchNameOf(ref: string): string {
  return ref.replace(/^refs\/(heads|remotes\/[^/]+|rostrum\/fetched)\//, "");
}

/** `workspace.base` as this repository has it now. */
export async function localBase(config: BaseConfig): Promise<Base> {
  const [commit, ref] = await Promise.all([commitOf(repositoryOf(config), config.base), branchNamed(config)]);
  if (commit !== null) return { commit, ref };
  throw new RostrumError(
    "invalid_workspace_base",
    config.base === "HEAD"
      ? "the repository has no commit yet, and a worktree needs one to start from; commit something first"
      : `\`workspace.base\` is \`${config.base}\`, which is no branch, tag or commit of this repository; fetch it, or correct the name`,
  );
}

async function branchNamed(config: BaseConfig): Promise<string | undefined> {
  const fullName = ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", config.base];
  const ref = await askGit(repositoryOf(config), fullName);
  return ref !== null && /^refs\/(heads|remotes)\//.test(ref) ? ref : undefined;
}

/**
 * The full name of the branch that a workspace's work is for. One that was stored without it goes by `workspace.base`,
 * unless that is now the issue's own branch, or one that lacks the commit from which the work started.
 */
export async function baseRefOf(
  config: BaseConfig,
  { base_ref, branch, base }: WorkspaceRef,
): Promise<string | undefined> {
  if (base_ref !== undefined || base === null) return base_ref;
  const ref = await branchNamed(config);
  if (ref === undefined || ref === `refs/heads/${branch}`) return undefined;
  return (await isAncestor(repositoryOf(config), base, ref)) ? ref : undefined;
}

/** The remote and its branch, if `workspace.base` names one. It may never have been fetched. */
export async function remoteBase(config: BaseConfig): Promise<{ remote: string; branch: string } | undefined> {
  if (config.base === "HEAD") return undefined;
  const ref = (await branchNamed(config)) ?? `refs/remotes/${config.base.replace(/^(refs\/)?remotes\//, "")}`;
  const remote = (await gitLines(repositoryOf(config), ["remote"])).find((name) =>
    ref.startsWith(`refs/remotes/${name}/`),
  );
  const isBranch = remote !== undefined && (await askGit(repositoryOf(config), ["check-ref-format", ref])) !== null;
  return isBranch ? { remote, branch: ref.slice(`refs/remotes/${remote}/`.length) } : undefined;
}

/** A warning if a local base lacks commits of its upstream, or of `requestBase`, which pull requests go to. */
export async function whyStale(
  config: BaseConfig,
  { commit, ref }: Base,
  requestBase?: Base,
): Promise<string | undefined> {
  if (!ref?.startsWith("refs/heads/")) return undefined;
  const repository = repositoryOf(config);
  const upstream = await git(repository, ["for-each-ref", "--format=%(upstream:short)", ref]);
  const others = [upstream && `${ref.slice("refs/heads/".length)}@{upstream}`, requestBase?.commit].flatMap(
    (other) => other || [],
  );
  const behind =
    others.length > 0 ? Number(await askGit(repository, ["rev-list", "--count", ...others, `^${commit}`])) : 0;
  if (behind === 0) return undefined;
  const remedy = `pull it, or set \`workspace.base\` to ${upstream || "a remote's branch"}, which is fetched`;
  return `the base ${config.base} is ${behind} commit${behind > 1 ? "s" : ""} behind ${upstream || "the forge"}; ${remedy}`;
}

/** How many of the base's commits no remote is known to have. A repository with no remote cannot say. */
export async function unpushedIn(config: BaseConfig, { commit }: Base): Promise<number> {
  const repository = repositoryOf(config);
  if (!(await askGit(repository, ["for-each-ref", "--count=1", "refs/remotes"]))) return 0;
  return Number(await askGit(repository, ["rev-list", "--count", commit, "--not", "--remotes"]));
}

/**
 * The commit that the work at `tip` is measured against. The base may be here under several names, each as old as its
 * last fetch, and the branch may have merged any of them.
 */
export async function mergeBaseOf(
  context: GitContext,
  workspace: WorkspaceRef,
  tip: string,
  ...more: string[]
): Promise<string> {
  return newestShared(context, workspace, tip, [...(await baseTipsOf(context, workspace)), ...more]);
}

/** The same for a commit that is known to hold work, even if the base has taken it in since. */
export async function forkPointOf(context: GitContext, workspace: WorkspaceRef, work: string): Promise<string> {
  const tips = await baseTipsOf(context, workspace);
  const found = await newestShared(context, workspace, work, tips);
  if (found !== work) return found;
  const withParents = async (...args: string[]): Promise<string[][]> =>
    (await gitLines(context, ["rev-list", "--parents", ...args, "--"])).map((line) => line.split(" "));
  // A merge commit has the base as it was before for its first parent.
  const later = await withParents("--ancestry-path", "--topo-order", ...tips, `^${work}`);
  const holdsWork = new Set([work, ...later.map(([commit]) => commit)]);
  const beforeMerge = later.findLast(([, first]) => !holdsWork.has(first))?.[1];
  // A fast-forward leaves no such commit, but the work's own last merge has the base for its second.
  const [lastUpdate] = await withParents("--first-parent", "--merges", "-1", work);
  return newestShared(context, workspace, work, beforeMerge ? [beforeMerge] : (lastUpdate?.slice(2) ?? []));
}

async function baseTipsOf(context: GitContext, { base_ref, branch, mode }: WorkspaceRef): Promise<string[]> {
  const name = base_ref && branchNameOf(base_ref);
  const patterns = base_ref ? [base_ref, `refs/remotes/*/${name}`, FETCHED + name] : [];
  if (branch !== null) patterns.push(MERGED_BASE + branch);
  if (mode === "directory") patterns.push("refs/remotes/*/HEAD");
  return patterns.length > 0 ? [...(await refsMatching(context, patterns)).values()] : [];
}

/** The newest commit that `tip` shares with any of `others`, or with the stored base. */
async function newestShared(
  context: GitContext,
  { base }: WorkspaceRef,
  tip: string,
  others: readonly string[],
): Promise<string> {
  const usual = base && (await askGit(context, ["merge-base", tip, ...others, base]));
  if (usual) return usual;
  // The stored commit is gone if history was rewritten, and a shallow clone may have no merge base at all.
  const stored = base && (await commitOf(context, base));
  return stored || ((await askGit(context, ["merge-base", tip, ...others])) ?? emptyTree(context));
}

/** Whether the base has all the work at `tip`, by a merge, a rebase or a squash. Both are the ids of commits. */
export async function isMerged(context: GitContext, tip: string, base: string): Promise<boolean> {
  const work = await deltaSince(context, base, tip);
  if (work.from === tip) return true;
  // The base has no commit that could have taken the work in.
  if (work.from === base) return haveSameTree(context, base, tip);
  if (await hasDelta(context, base, work)) return true;
  // Later commits may have changed the same lines again. Work that was up to date has left its very tree in the base.
  const trees = await gitLines(context, ["log", "--first-parent", "--format=%T", base, `^${tip}`, "--"]);
  if (trees.includes(await treeOf(context, tip))) return true;
  const [path] = await pathsBetween(context, work.from, tip);
  const commits = await gitLines(context, [
    "rev-list",
    "--first-parent",
    "--reverse",
    base,
    `^${tip}`,
    "--",
    `:(top,literal)${path}`,
  ]);
  for (const commit of commits.slice(0, MOST_SQUASH_CANDIDATES)) if (await hasDelta(context, commit, work)) return true;
  return false;
}
