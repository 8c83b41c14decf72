// Gives each branch and each workspace one owner, among all the workflows and processes of a machine.
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf, WorkspaceError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { isWithin } from "../model/paths.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { askGit, git } from "../process/git.ts";
import { repositoryOf, type WorkspaceConfig } from "./config.ts";
import { commonDir, refsMatching } from "./git-objects.ts";
import { ownerMark } from "./paths.ts";

/** All of Rostrum's branches start with this. */
export const BRANCH_PREFIX = "rostrum";

/** The branches, this repository's and its remotes', that could stand in the way of a new one. */
export async function branchesInTheWay(config: WorkspaceConfig): Promise<string[]> {
  const patterns = ["refs/heads", "refs/remotes/*"].flatMap((prefix) =>
    ["*", "*/**"].map((rest) => `${prefix}/${BRANCH_PREFIX}${rest}`),
  );
  const refs = await refsMatching(repositoryOf(config), patterns);
  return [...refs.keys()].map((ref) => ref.replace(/^refs\/(heads|remotes\/[^/]+)\//, ""));
}

/**
 * Reserves a name that no branch has, here or `elsewhere`: one that exists is somebody else's, and is never adopted. The
 * name stays reserved when the branch is deleted, since its issue may be reopened.
 */
export async function reserveBranch(
  config: WorkspaceConfig,
  key: string,
  elsewhere: readonly string[],
): Promise<string> {
  // Where file names ignore case, so do the names of branches.
  const taken = [...(await branchesInTheWay(config)), ...elsewhere].map((name) => name.toLowerCase());
  // Git keeps branches as files, so `a` and `a/b` cannot both exist. It also refuses some dots that a key may have.
  const stem = BRANCH_PREFIX + (taken.includes(BRANCH_PREFIX) ? "-" : "/") + key.replace(/^\.|\.(?=\.|$|lock$)/g, "_");
  const marks = join(await commonDir(repositoryOf(config)), "rostrum-branches");
  const owner = `${config.workflowFile} ${key}`;
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}_${count}`;
    const lower = name.toLowerCase();
    if (taken.some((other) => isWithin(other, lower))) continue;
    if (claimMark(join(marks, digest(lower)), owner) === owner) return name;
  }
}

/** Gives the branch a name that is free. It has both names until `claim` has stored the new one. */
export async function renameBranch(
  config: WorkspaceConfig,
  workspace: WorkspaceRef & { readonly branch: string },
  elsewhere: readonly string[],
  claim: (renamed: WorkspaceRef) => void,
): Promise<string> {
  const repository = repositoryOf(config);
  const branch = await reserveBranch(config, basename(workspace.path), elsewhere);
  await git(repository, ["branch", "--copy", workspace.branch, branch]);
  claim({ ...workspace, branch });
  // Unlike the copy, this takes the worktree along.
  await askGit(repository, ["branch", "--move", "--force", workspace.branch, branch]);
  return branch;
}

/** Makes a workspace's folder this workflow's, or says whose it is. */
export function reserveFolder({ workflowFile }: WorkspaceConfig, path: string): void {
  const owner = otherOwnerOf({ workflowFile }, path);
  if (owner === undefined) return;
  const remedy = "give each workflow a `workspace.root` of its own";
  throw new WorkspaceError("workspace_in_the_way", `the workspace ${path} belongs to the workflow ${owner}; ${remedy}`);
}

/** Claims the folder unless another workflow has it. One whose file is gone has given it up. */
export function otherOwnerOf(
  { workflowFile }: Pick<WorkspaceConfig, "workflowFile">,
  path: string,
): string | undefined {
  const owner = claimMark(ownerMark(path), workflowFile);
  if (owner === workflowFile) return undefined;
  if (existsSync(owner)) return owner;
  rmSync(ownerMark(path), { force: true });
  return otherOwnerOf({ workflowFile }, path);
}

/** Gives the mark's owner: `owner`, unless another was first. Linking a finished file makes and fills it in one step. */
function claimMark(mark: string, owner: string): string {
  const draft = `${mark}~${process.pid}`;
  mkdirSync(dirname(mark), { recursive: true });
  writeFileSync(draft, owner);
  try {
    linkSync(draft, mark);
    return owner;
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
    return readFileSync(mark, "utf8");
  } finally {
    rmSync(draft, { force: true });
  }
}
