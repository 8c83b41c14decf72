// The lock files that a killed git leaves. Git itself never removes them.
import { readdirSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WorkspaceError } from "../model/error.ts";
import { isWithin } from "../model/paths.ts";
import { foldersOfGits } from "../process/process-list.ts";
import { statOf } from "../process/safe-files.ts";

const LONGEST_WAIT_MS = 10_000;
const RECHECK_MS = 100;
/** Any git of the repository may lock a ref, but only for as long as it takes to write one line. */
const REF_LOCK_MS = 3000;
/** Editors lock the index without running git, and as briefly. */
const INDEX_LOCK_MS = 500;

/** Clears the locks in a worktree's own git folder. A git may hold those for long, as while its editor is open. */
export async function clearWorktreeLocks(path: string, gitDir: string, names = readdirSync(gitDir)): Promise<void> {
  const isIdle = (): boolean => !foldersOfGits().some((dir) => isWithin(dir, path));
  for (const name of names.filter((entry) => entry.endsWith(".lock"))) {
    // Another user's processes cannot be seen.
    await clearLock(join(gitDir, name), INDEX_LOCK_MS, ({ uid }) => uid === process.getuid?.() && isIdle());
  }
}

export async function clearRefLocks(commonDir: string, refs: readonly string[]): Promise<void> {
  for (const ref of refs) await clearLock(join(commonDir, `${ref}.lock`), REF_LOCK_MS, () => true);
}

/** Returns once the lock is gone. It is removed when it has stood unchanged for `quietMs` and `isStale` agrees. */
async function clearLock(file: string, quietMs: number, isStale: (lock: Stats) => boolean): Promise<void> {
  const began = performance.now();
  for (let lock = statOf(file); lock; lock = statOf(file)) {
    const waited = performance.now() - began;
    if (Math.abs(Date.now() - lock.mtimeMs) > quietMs && isStale(lock) && statOf(file)?.mtimeMs === lock.mtimeMs) {
      return rmSync(file, { force: true });
    }
    if (waited > LONGEST_WAIT_MS) {
      const remedy = "let it finish or end it, and delete the file if it is still there";
      throw new WorkspaceError("git_locked", `a running git seems to hold the lock ${file}; ${remedy}`);
    }
    await sleep(RECHECK_MS);
  }
}
