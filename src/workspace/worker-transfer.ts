import { existsSync } from "node:fs";
import { OperationError, RostrumError } from "../model/error.ts";
import { askGit, type GitContext, git, gitLines, isCheckout } from "../process/git.ts";
import { bundleOf, unbundle } from "./bundle.ts";
import { repositoryOf, type Warn, type WorkspaceConfig, worktreeContext } from "./config.ts";
import { commitOf, isAncestor, keepCommit, refsMatching, updateRefs } from "./git-objects.ts";
import { moveToSaved } from "./remove.ts";
import { checkedOutAt, forgetWorktree, gitDirOf, withWorktreeLock } from "./worktree.ts";

// Transfers an issue's branch between the coordinator's repository and a worker's. The two may be one and the same.

/** Under this, a ref notes where the coordinator's branch was last seen. It also shows that the branch is Rostrum's. */
const SHARED = "refs/rostrum-shared/";
/** How many of its newest commits a machine names, so that a bundle can leave out what it has. */
const MOST_HAVES = 50;
const REASON = "rostrum: hand over";

/** A worker's branch has gone `from` the commit last shared `to` another. The bundle is sent only if it is wanted. */
interface Commits {
  readonly from: string | null;
  readonly to: string;
  readonly bundle: string | null;
}

export type Receipt =
  | { readonly kind: "taken" }
  | { readonly kind: "wanted"; readonly have: readonly string[] }
  | { readonly kind: "diverged"; readonly keptAs: string };

interface BranchDownload {
  readonly branch: string;
  /** Where the coordinator's branch is. */
  readonly tip: string;
  /** The worktree's folder on this worker, and what is there: nothing of the issue's, its workspace, or an older one. */
  readonly path: string;
  readonly holds: "nothing" | "current" | "stale";
  download(have: readonly string[]): Promise<string>;
  readonly warn: Warn;
}

/** On the coordinator: the branch's commit. One that is missing starts at `base`, or else where a worker last had it. */
export async function branchTipForWorker(
  config: WorkspaceConfig,
  branch: string,
  base: string | null,
): Promise<string> {
  const { local, shared } = await tipsOf(config, branch);
  const tip = local ?? base ?? shared;
  if (tip === null)
    throw new OperationError("git_failed", `the branch ${branch} is gone; restore it from the reflog, and retry`);
  await move(config, branch, local, tip);
  return tip;
}

/** On the coordinator: moves the branch as a worker has moved it, unless somebody else has moved it too. */
export async function receiveCommits(
  config: WorkspaceConfig,
  branch: string,
  commits: Commits,
  warn: Warn,
): Promise<Receipt> {
  const { from, to, bundle } = commits;
  const { local } = await tipsOf(config, branch);
  if (local === to) return { kind: "taken" };
  if (bundle !== null) await unbundle(config, bundle);
  else if (!(await hasCommit(config, to))) {
    return { kind: "wanted", have: local !== null && local === from ? [local] : await newestCommits(config) };
  }
  if (local !== null && local !== from && !(await isAncestor(repositoryOf(config), local, to))) {
    return { kind: "diverged", keptAs: await keepCommit(repositoryOf(config), branch, to) };
  }
  await detachCheckout(config, branch, warn);
  await move(config, branch, local, to);
  return { kind: "taken" };
}

/** On a worker: puts the branch where the coordinator has it. What only this worker had is kept beside it. */
export async function pullFromCoordinator(config: WorkspaceConfig, incoming: BranchDownload): Promise<void> {
  const { branch, tip, path, holds, warn } = incoming;
  const [{ local, shared }, present] = await Promise.all([tipsOf(config, branch), hasCommit(config, tip)]);
  if (local !== null && shared === null) {
    const message = `the worker ${config.host} has a branch ${branch} that Rostrum did not make; rename it there`;
    throw new RostrumError("branch_in_the_way", message);
  }
  if (holds === "current" && local !== null && (tip === shared || tip === local)) return;
  if (!present) await unbundle(config, await incoming.download(await newestCommits(config)));
  if (local !== null && local !== shared && local !== tip) {
    warn(
      `commits that never left the worker ${config.host} are on its branch ${await keepCommit(repositoryOf(config), branch, local)}`,
    );
  }
  if (holds !== "nothing" && !(holds === "current" && local === shared && (await checkOut(config, path, local, tip)))) {
    const older = { mode: "worktree", path, branch, base: null, host: config.host, removed: false } as const;
    const announce = (target: string): void =>
      warn(`an older workspace on the worker ${config.host} was moved to ${target}`);
    if (isCheckout(path)) await moveToSaved(config, older, announce);
    await detachCheckout(config, branch, warn);
  }
  await move(config, branch, local, tip);
}

/** On the coordinator: the base's commit that a round on `branch` is to merge. Git bundles only what a ref names. */
export async function bundleOfBase(
  config: WorkspaceConfig,
  branch: string,
  commit: string,
  have: readonly string[],
): Promise<string> {
  const ref = `${SHARED}base/${branch}`;
  await updateRefs(repositoryOf(config), REASON, { ref, to: commit });
  const bundle = await bundleOf(config, ref, have);
  await updateRefs(repositoryOf(config), REASON, { ref, to: null });
  return bundle;
}

/** On a worker: gets that commit, unless it is here. */
export async function pullBase(
  config: WorkspaceConfig,
  commit: string,
  download: BranchDownload["download"],
): Promise<void> {
  if (!(await hasCommit(config, commit))) await unbundle(config, await download(await newestCommits(config)));
}

/** On a worker: sends the commits that the coordinator has not seen. */
export async function pushToCoordinator(
  config: WorkspaceConfig,
  branch: string,
  upload: (commits: Commits) => Promise<Receipt>,
): Promise<void> {
  const { local: to, shared: from } = await tipsOf(config, branch);
  if (to === null || to === from) return;
  let receipt = await upload({ from, to, bundle: null });
  // The branch may have moved on by now, and even off `to`; the ref that is bundled is ours alone.
  const outgoing = `${SHARED}outgoing/${branch}`;
  if (receipt.kind === "wanted") {
    await updateRefs(repositoryOf(config), REASON, { ref: outgoing, to });
    receipt = await upload({ from, to, bundle: await bundleOf(config, outgoing, receipt.have) });
    await updateRefs(repositoryOf(config), REASON, { ref: outgoing, to: null });
  }
  await updateRefs(repositoryOf(config), REASON, { ref: SHARED + branch, to });
  if (receipt.kind !== "diverged") return;
  const message = `somebody moved ${branch} while a worker had it; the worker's commits are on ${receipt.keptAs}, so merge that branch if you want them`;
  throw new RostrumError("branch_moved", message);
}

async function tipsOf(
  config: WorkspaceConfig,
  branch: string,
): Promise<{ local: string | null; shared: string | null }> {
  const [local, shared] = [`refs/heads/${branch}`, SHARED + branch];
  const tips = await refsMatching(repositoryOf(config), [local, shared]);
  return { local: tips.get(local) ?? null, shared: tips.get(shared) ?? null };
}

/** Fails if the branch is no longer at `from`. */
function move(config: WorkspaceConfig, branch: string, from: string | null, to: string): Promise<void> {
  return updateRefs(
    repositoryOf(config),
    REASON,
    { ref: `refs/heads/${branch}`, from, to },
    { ref: SHARED + branch, to },
  );
}

function newestCommits(config: WorkspaceConfig): Promise<string[]> {
  return withWorktreeLock(config, () =>
    gitLines(repositoryOf(config), ["rev-list", `--max-count=${MOST_HAVES}`, "--all"]),
  );
}

async function hasCommit(config: WorkspaceConfig, commit: string): Promise<boolean> {
  return (await commitOf(repositoryOf(config), commit)) !== null;
}

/** Brings a worktree's files from one commit to another. False, with nothing changed, if unsaved work is in the way. */
async function checkOut(config: WorkspaceConfig, cwd: string, from: string | null, to: string): Promise<boolean> {
  const gitDir = await gitDirOf(config, cwd);
  if (from === null || !isCheckout(cwd) || (config.sandbox && gitDir === undefined)) return false;
  const context = contextAt(config, cwd, gitDir);
  await askGit(context, ["update-index", "-q", "--refresh"]);
  return (await askGit(context, ["read-tree", "-m", "-u", from, to])) !== null;
}

/** The user's main checkout has no git folder among the worktrees'. */
function contextAt(config: WorkspaceConfig, cwd: string, gitDir: string | undefined): GitContext {
  return gitDir === undefined ? { cwd, env: config.env } : worktreeContext(config, cwd, gitDir);
}

/** A checkout whose branch moves under it would seem to undo the new commits, so it stays at its commit instead. */
async function detachCheckout(config: WorkspaceConfig, branch: string, warn: Warn): Promise<void> {
  const cwd = await checkedOutAt(config, branch, null);
  if (cwd === undefined) return;
  if (!existsSync(cwd)) return forgetWorktree(config, cwd);
  await git(contextAt(config, cwd, await gitDirOf(config, cwd)), [
    "update-ref",
    "--no-deref",
    "HEAD",
    `refs/heads/${branch}`,
  ]);
  warn(`${branch} is being worked on elsewhere, so ${cwd} now has a detached HEAD; its files are as they were`);
}
