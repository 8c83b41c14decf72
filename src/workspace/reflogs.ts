// Reads the reflogs, which tell what has happened to a branch, and whether it was done in the worktree.
import { askGit, type GitContext, git } from "../process/git.ts";
import { type History, type LogEntry, type Reflogs, readHistory } from "./git-decisions.ts";
import type { Worktree } from "./worktree.ts";
import { readState } from "./worktree-state.ts";

/** Each ref's reflog, the newest entry first. It is empty for a ref that does not exist. */
async function readReflogs(context: GitContext, refs: readonly string[]): Promise<LogEntry[][]> {
  const log = await askGit(context, [
    "log",
    "--walk-reflogs",
    "--ignore-missing",
    "--format=%gD %H %gs",
    ...refs,
    "--",
  ]);
  const entries = [...(log ?? "").matchAll(/^(\S+)@\{\d+\} (\w+) ?(.*)/gm)];
  return refs.map((ref) =>
    entries.flatMap(([, name, commit = "", message = ""]) => (name === ref ? { commit, message } : [])),
  );
}

export async function reflogOf(context: GitContext, ref: string): Promise<LogEntry[]> {
  return (await readReflogs(context, [ref])).flat();
}

/** `head` is the name that the worktree's `HEAD` has in `context`. */
export async function reflogsOf(context: GitContext, branch: string, head = "HEAD"): Promise<Reflogs> {
  const [headLog = [], branchLog = []] = await readReflogs(context, [head, `refs/heads/${branch}`]);
  return { headLog, branchLog };
}

export async function inspectHistory(worktree: Worktree, tip: string, reflogs?: Reflogs): Promise<History> {
  const { sound, inherited } = readState(worktree);
  return readHistory({ ...(reflogs ?? (await reflogsOf(worktree, worktree.branch))), tip }, sound, inherited);
}

/** The commit that the files stand on. `HEAD` is ahead of it when the branch has been moved from outside. */
export async function commitOfFiles(worktree: Worktree): Promise<string> {
  const head = await git(worktree, ["rev-parse", "HEAD"]);
  const last = (await inspectHistory(worktree, head)).outsideMoves.at(-1);
  return last?.to === head ? last.from : head;
}
