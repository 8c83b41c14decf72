// Puts a worktree back on its branch after crashes, people and agents, or says why that cannot be done.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { WorkspaceError } from "../model/error.ts";
import { askGit, git } from "../process/git.ts";
import { describeConflicts, openConflicts } from "./conflicts.ts";
import { decideCheckout, FOLLOWED_HEAD, type Refusal } from "./git-decisions.ts";
import { commitOf, commonDir, updateRefs } from "./git-objects.ts";
import { inspectCheckout } from "./inspect.ts";
import { endCommand, type Leftovers, leftoversIn } from "./leftover-files.ts";
import { type PendingMerge, pendingMerge, settleMerge } from "./pending-merge.ts";
import { clearRefLocks, clearWorktreeLocks } from "./stale-locks.ts";
import type { Change } from "./status.ts";
import { checkedOutError, checkoutsWith, repairWorktree, type Worktree } from "./worktree.ts";
import { readState } from "./worktree-state.ts";

interface RepairedCheckout {
  readonly tip: string;
  readonly leftovers: Leftovers;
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
  const checkouts = await checkoutsWith(config, ref);
  const tip = checkouts.tip ?? (await commitOf(worktree, ref)) ?? (await restoreBranch(worktree));
  await endCommand(worktree);
  const elsewhere = checkouts.paths.find((path) => path !== cwd);
  if (moment !== "end" && elsewhere !== undefined) throw checkedOutError(branch, elsewhere);
  await settleMerge(worktree, tip);

  const leftovers = await leftoversIn(worktree);
  const checkout = await inspectCheckout(worktree, { tip, isOnBranch: checkouts.paths.includes(cwd) }, leftovers);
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
