// Work on a whole tree of files. The system's programs take a large one, since in Node each file costs the daemon's own thread.
import { lstatSync, opendirSync, rmSync } from "node:fs";
import { chmod, readdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { runSystemProgram } from "../process/command.ts";
import type { Env } from "../process/environment.ts";
import { isCheckout } from "../process/git.ts";
import { statOf } from "../process/safe-files.ts";

/** Up to this many files and folders cost the daemon less than starting a program does. */
const FEW_ENTRIES = 50;

/** Every checkout in a folder, at any depth, through no link. Undefined if a part of the folder cannot be read. */
export async function repositoriesIn(dir: string, env: Env): Promise<string[] | undefined> {
  const found = fewEntriesIn(dir)?.filter((path) => basename(path) === ".git") ?? (await findDotGits(dir, env));
  if (found === undefined) return undefined;
  try {
    // A name that is not UTF-8 cannot be reached from here, and must not pass for a folder without a repository.
    for (const path of found) lstatSync(path);
    return found.map((path) => dirname(path)).filter(isCheckout);
  } catch {
    return undefined;
  }
}

async function findDotGits(dir: string, env: Env): Promise<string[] | undefined> {
  const { failure, stdout } = await runSystemProgram("find", [dir, "-name", ".git", "-prune", "-print0"], env);
  return failure === null ? stdout.split("\0").slice(0, -1) : undefined;
}

/** The paths below a folder, the outermost first. Undefined if they are many, or some cannot be read. */
function fewEntriesIn(dir: string): string[] | undefined {
  const folders = [dir];
  const paths: string[] = [];
  try {
    for (const folder of folders) {
      const entries = opendirSync(folder);
      for (let entry = entries.readSync(); entry && paths.length <= FEW_ENTRIES; entry = entries.readSync()) {
        paths.push(join(folder, entry.name));
        if (entry.isDirectory()) folders.push(join(folder, entry.name));
      }
      entries.closeSync();
      if (paths.length > FEW_ENTRIES) return undefined;
    }
    return paths;
  } catch {
    return undefined;
  }
}

/** Deletes all that is at a full path, read-only folders too. It follows no link there or below. */
export async function deleteFolder(dir: string, env: Env): Promise<void> {
  if (!statOf(dir)) return;
  const deleteQuickly = (): Promise<unknown> =>
    (fewEntriesIn(dir)
      ? rm(dir, { recursive: true, force: true })
      : runSystemProgram("rm", ["-rf", "--", dir], env)
    ).catch(() => {});
  await deleteQuickly();
  if (!statOf(dir)) return;
  // Go's module cache, for one, is made of read-only folders.
  await makeWritable(dir);
  await deleteQuickly();
  // This waits for a process that is still writing there, and says why if something cannot be deleted.
  await rm(dir, { recursive: true, force: true, maxRetries: 3 });
}

/** Most marks do not exist, and `rmSync` learns that from an error, which costs many times what a look does. */
export function removeMark(mark: string): void {
  if (statOf(mark)) rmSync(mark, { force: true });
}

/** Files keep their modes, since one may be a hard link to a file elsewhere. */
async function makeWritable(dir: string): Promise<void> {
  if (!statOf(dir)?.isDirectory()) return;
  await chmod(dir, 0o700).catch(() => {});
  for (const entry of await readdir(dir, { withFileTypes: true }).catch(() => [])) {
    if (entry.isDirectory()) await makeWritable(join(dir, entry.name));
  }
}
