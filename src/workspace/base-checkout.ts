// Moves the files of a person's checkout as a fast-forward would, and undoes a move that was cut off.
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { listed } from "../model/text.ts";
import { askGit, type GitContext, git, gitList, isCheckout, tryGit } from "../process/git.ts";
import { replaceFile, statOf } from "../process/safe-files.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { branchNameOf } from "./base.ts";
import { checkoutOf, repositoryOf, type WorkspaceConfig } from "./config.ts";
import {
  type ChangedEntry,
  commitOf,
  commonDir,
  type Delta,
  entriesBetween,
  isAncestor,
  pathsBetween,
  SUBMODULE_MODE,
} from "./git-objects.ts";
import { operationIn } from "./inspect.ts";
import { withPaths } from "./leftover-files.ts";
import { foldersOf } from "./paths.ts";
import { clearWorktreeLocks } from "./stale-locks.ts";
import { checkoutsWith, gitDirsIn, readLine, worktreeOf } from "./worktree.ts";

export interface BaseCheckout extends GitContext {
  /** Null if the checkout's folder is gone. */
  readonly gitDir: string | null;
}

/** A move that has begun. Until `writing`, git may have left a lock but has changed no file. */
const moveSchema = z.object({ from: z.string(), to: z.string(), writing: z.boolean() });
const MOVE_FILE = "rostrum-move.json";
/** A write that is cut off ends at a page's edge. */
const PAGE_BYTES = 4096;

export async function checkoutsOf(config: WorkspaceConfig, ref: string): Promise<BaseCheckout[]> {
  const checkouts: BaseCheckout[] = [];
  for (const path of (await checkoutsWith(config, ref)).paths) {
    // For a repository whose git folder lies elsewhere, as a submodule's does, git lists that folder.
    const isGitDir = !isCheckout(path) && existsSync(join(path, "HEAD"));
    const isOwn = isGitDir && (await git(repositoryOf(config), ["rev-parse", "--absolute-git-dir"])) === path;
    const context = { cwd: isOwn ? await checkoutOf(config) : path, env: config.env };
    const gitDir = isCheckout(context.cwd) ? await git(context, ["rev-parse", "--absolute-git-dir"]) : null;
    checkouts.push({ ...context, gitDir });
  }
  return checkouts;
}

/** Names an unfinished git command that works on the branch, and so must not have it moved. */
export async function whyBusy(
  config: WorkspaceConfig,
  ref: string,
  checkouts: readonly BaseCheckout[],
): Promise<string | undefined> {
  const common = await commonDir(repositoryOf(config));
  // A rebase and a bisect detach `HEAD`, and note the branch that they will go back to.
  const detached = [common, ...gitDirsIn(common)].filter((gitDir) =>
    ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].some((file) =>
      [ref, branchNameOf(ref)].includes(readLine(join(gitDir, file))),
    ),
  );
  const others = detached.map((gitDir) => ({ gitDir, cwd: worktreeOf(gitDir) ?? dirname(common) }));
  for (const { gitDir, cwd } of [...checkouts, ...others]) {
    if (gitDir === null) return `it is checked out in ${cwd}, which is gone; run \`git worktree prune\``;
    const operation = operationIn({ gitDir });
    if (operation === null) continue;
    const undo = operation === "bisect" ? "git bisect reset" : `git ${operation} --abort`;
    return `a \`git ${operation}\` is unfinished in ${cwd}; finish it, or run \`${undo}\``;
  }
  return undefined;
}

/** Names the person's files that the move would overwrite. Git itself would overwrite those that it ignores. */
export async function whyInTheWay(checkout: BaseCheckout, delta: Delta): Promise<string | undefined> {
  const { cwd } = checkout;
  const entries = await entriesBetween(checkout, delta);
  const touched = new Set(entries.map(({ path }) => path));
  const status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
  const edited = new Set(
    (await gitList(checkout, status)).map((entry) => entry.slice(3)).filter((path) => touched.has(path)),
  );

  const deleted = new Map(entries.flatMap(({ path, after }) => (after === null ? [[path.toLowerCase(), path]] : [])));
  // Where the file system ignores case, a file that is renamed to another case seems to be there already.
  const goes = (path: string): boolean => {
    const old = deleted.get(path.toLowerCase());
    return old !== undefined && statOf(join(cwd, old))?.ino === statOf(join(cwd, path))?.ino;
  };
  const untracked = new Set<string>();
  for (const { path, before, after } of entries) {
    if (after === null || (before !== null && before !== SUBMODULE_MODE) || before === after) continue;
    const notFolder = foldersOf(path).find((folder) => statOf(join(cwd, folder))?.isDirectory() === false);
    for (const found of notFolder === undefined ? filesAt(cwd, path) : [notFolder])
      if (!goes(found) && !edited.has(found)) untracked.add(found);
  }
  const problems = [
    edited.size > 0 && `uncommitted changes to ${listed([...edited])} (commit or stash them)`,
    untracked.size > 0 && `${listed([...untracked])}, which git does not track (move that away)`,
  ].filter(Boolean);
  return problems.length > 0 ? `in ${cwd} the merge would overwrite ${problems.join(", and ")}` : undefined;
}

/** Moves the index and the files, or says why git would not. `endMove` must follow. */
export async function moveFiles(checkout: BaseCheckout, delta: Delta): Promise<string | undefined> {
  const { cwd, gitDir } = checkout;
  if (gitDir === null) return `${cwd} is gone`;
  const lock = join(gitDir, "index.lock");
  if (existsSync(lock)) return `a git is at work in ${cwd}; if none is, delete ${lock}`;
  for (const writing of [false, true]) {
    replaceFile(join(gitDir, MOVE_FILE), JSON.stringify({ ...delta, writing }), { flush: true });
    if (!writing) await askGit(checkout, ["update-index", "-q", "--refresh"]);
    const args = ["read-tree", "-m", "-u", ...(writing ? [] : ["--dry-run"]), delta.from, delta.to];
    const { failure, stderr } = await tryGit(checkout, args);
    if (failure !== null) return `git could not update the files in ${cwd}: ${stderr.trim() || failure}`;
  }
  return undefined;
}

/** Ends a move. If the branch never followed it, what it wrote is taken back. A file that somebody has edited since stays. */
export async function endMove(checkout: BaseCheckout): Promise<void> {
  const { cwd, gitDir } = checkout;
  if (gitDir === null || !existsSync(join(gitDir, MOVE_FILE))) return;
  const move = moveSchema.parse(JSON.parse(readFileSync(join(gitDir, MOVE_FILE), "utf8")));
  if (await isAncestor(checkout, move.to, "HEAD")) return rmSync(join(gitDir, MOVE_FILE));
  await clearWorktreeLocks(cwd, gitDir, ["index.lock", "HEAD.lock"]);
  if (move.writing && (await commitOf(checkout, move.to)) !== null) {
    const committed = new Set(await pathsBetween(checkout, move.from, "HEAD"));
    const entries = (await entriesBetween(checkout, move)).filter(({ path }) => !committed.has(path));
    const paths = await writtenByGit(checkout, move, entries);
    for (const path of paths) removeFile(cwd, path);
    await withPaths(checkout, ["reset", "--quiet"], paths);
    // `H` leaves out what a sparse checkout hides. Without `--force`, nothing that is still there is overwritten.
    const index = new Set(await gitList(checkout, ["ls-files", "-t", "-z"]));
    const tracked = paths.filter((path) => index.has(`H ${path}`));
    const { exitCode } = await tryGit(checkout, ["checkout-index", "-q", "-u", "-z", "--stdin"], tracked.join("\0"));
    if (exitCode !== 0 && tracked.some((path) => !statOf(join(cwd, path)))) return;
  }
  rmSync(join(gitDir, MOVE_FILE));
}

/** The paths that hold no file, either side's version, or the start of one. */
function writtenByGit(
  checkout: BaseCheckout,
  { from, to }: Delta,
  entries: readonly ChangedEntry[],
): Promise<string[]> {
  return inTempFolder(async (dir) => {
    const scratch = { ...checkout, index: join(dir, "index"), gitConfig: ["core.splitIndex=false"] };
    const sides = [["before", from] as const, ["after", to] as const];
    for (const [side, commit] of sides) {
      await git(scratch, ["read-tree", commit]);
      const paths = entries.filter((entry) => entry[side] !== null).map(({ path }) => path);
      // A filter that failed the move fails here too, so each file is asked for even if an earlier one is missing.
      const write = (some: readonly string[]): ReturnType<typeof tryGit> =>
        tryGit(scratch, ["checkout-index", "-f", `--prefix=${join(dir, side)}/`, "-z", "--stdin"], some.join("\0"));
      if ((await write(paths)).failure !== null) for (const path of paths) await write([path]);
    }
    return entries
      .map(({ path }) => path)
      .filter((path) => {
        const found = contentsOf(join(checkout.cwd, path));
        if (found === undefined) return true;
        const end = found.length % PAGE_BYTES === 0 ? found.length : undefined;
        return sides.some(([side]) =>
          contentsOf(join(dir, side, path))
            ?.subarray(0, end)
            .equals(found),
        );
      });
  });
}

function contentsOf(file: string): Buffer | undefined {
  const stats = statOf(file);
  if (stats?.isSymbolicLink()) return readlinkSync(file, "buffer");
  return stats?.isFile() ? readFileSync(file) : undefined;
}

/** Removes a file, and the folders that this leaves empty. It follows no link. */
function removeFile(cwd: string, path: string): void {
  const folders = foldersOf(path).map((folder) => join(cwd, folder));
  const end = folders.findIndex((folder) => !statOf(folder)?.isDirectory());
  if (end < 0 && statOf(join(cwd, path))?.isDirectory() === false) rmSync(join(cwd, path));
  for (const folder of (end < 0 ? folders : folders.slice(0, end)).reverse())
    if (readdirSync(folder).length === 0) rmdirSync(folder);
}

/** The file at a path, or all the files below it. */
function filesAt(cwd: string, path: string): string[] {
  const stats = lstatSync(join(cwd, path), { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats ? [path] : [];
  return readdirSync(join(cwd, path)).flatMap((name) => filesAt(cwd, `${path}/${name}`));
}
