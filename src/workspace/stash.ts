// All of a repository's worktrees share one stash, so an agent's `git stash pop` can take somebody else's entry.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { git } from "../process/git.ts";
import type { LogEntry } from "./git-decisions.ts";
import { commitOf, commonDir } from "./git-objects.ts";
import { pathsTakenFromStash } from "./inspect.ts";
import { reflogOf } from "./reflogs.ts";
import type { Worktree } from "./worktree.ts";
import { readState, updateState } from "./worktree-state.ts";

/** Of the entries that are still there, only the newest are likely to have been applied. */
const NEWEST_CHECKED = 3;

/** Notes the stash as a step begins. Entries that an earlier step has yet to account for stay noted. */
export async function recordStash(worktree: Worktree): Promise<void> {
  const { stash: noted } = readState(worktree);
  const now = await entriesOfStash(worktree);
  updateState(worktree, { stash: [...now, ...without(noted, now)] });
}

/**
 * Puts back the entries that the step took, reports what else became of the stash, and gives the files that came from
 * somebody else's entry. `work` is the tree before and after the step; null while conflicts keep it from being known.
 */
export async function checkStash(
  worktree: Worktree,
  work: { readonly before: string; readonly tree: string } | null,
): Promise<string[]> {
  const { branch, warn } = worktree;
  const { stash: before, stepOpen } = readState(worktree);
  if (!stepOpen) return [];
  const now = await entriesOfStash(worktree);
  const others = before.filter((entry) => branchOf(entry) !== branch);
  const gone = without(others, now);

  const taken: string[] = [];
  for (const entry of new Set([...others.slice(0, NEWEST_CHECKED), ...gone].toReversed())) {
    const { commit, message } = entry;
    const paths = work ? await pathsTakenFromStash(worktree, commit, work.before, work.tree) : [];
    taken.push(...paths);
    if (!gone.includes(entry)) continue;
    if (paths.length > 0) {
      await git(worktree, ["update-ref", "--create-reflog", "-m", message, "refs/stash", commit]);
      warn(`the agent popped the stash entry "${message}"; it has been put back`);
    } else {
      const remedy = `if its owner did not take it, \`git stash store ${commit}\` puts it back`;
      warn(`the stash entry "${message}" went while the agent worked; ${remedy}`);
    }
  }
  for (const entry of without(now, before)) {
    if (!(await wasMadeHere(worktree, entry))) continue;
    warn(`the agent left work in the stash, which is not on ${branch}; \`git stash show ${entry.commit}\` has it`);
  }
  if (work === null) return taken;
  // Entries whose files were found stay noted, so that those files are refused until they have been undone.
  updateState(worktree, { stash: taken.length > 0 ? before : [] });
  return taken;
}

/** Git keeps them in one of these two places. Most repositories have neither, and then no git need be started. */
async function entriesOfStash(worktree: Worktree): Promise<LogEntry[]> {
  const common = await commonDir(worktree);
  const mayHaveAny = ["logs/refs/stash", "reftable"].some((path) => existsSync(join(common, path)));
  return mayHaveAny ? reflogOf(worktree, "refs/stash") : [];
}

/** The branch that was checked out when an entry was made, or `(no branch)`. */
function branchOf({ message }: LogEntry): string | undefined {
  return /^(?:WIP on|On) ([^:]+):/.exec(message)?.[1];
}

/** Git does not say which worktree made an entry, so this goes by where the worktree's `HEAD` has been. */
async function wasMadeHere(worktree: Worktree, entry: LogEntry): Promise<boolean> {
  const branch = branchOf(entry);
  if (branch === worktree.branch) return true;
  const [parent, log] = await Promise.all([commitOf(worktree, `${entry.commit}^`), reflogOf(worktree, "HEAD")]);
  const switches = log.flatMap(({ message }) => /^checkout: moving from \S+ to (\S+)/.exec(message)?.[1] ?? []);
  const wentThere = branch === "(no branch)" ? switches.length > 0 : switches.some((name) => name === branch);
  return wentThere && log.some(({ commit }) => commit === parent);
}

function without(entries: readonly LogEntry[], others: readonly LogEntry[]): LogEntry[] {
  const commits = new Set(others.map(({ commit }) => commit));
  return entries.filter(({ commit }) => !commits.has(commit));
}
