// What differs between a checkout's files and its last commit.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate as nextTask } from "node:timers/promises";
import { askGit, type GitContext, gitList, isCheckout, tryGit } from "../process/git.ts";
import { atPath, readPlainFile, statOf } from "../process/safe-files.ts";
import { submodulesOf } from "./submodules.ts";
import { gitlinksOf, innerCheckout } from "./trust.ts";

/** Folders whose contents never count as changes. */
const NOT_WORK: readonly string[] = [".git", ".rostrum", "node_modules"];

/** A larger file is told apart by its size and time. */
const LARGEST_HASHED = 1024 * 1024;

export interface Change {
  readonly path: string;
  /**
   * - `missing`: deleted from the folder, but not from the index.
   * - `repository`: an untracked folder with a `.git` of its own.
   * - `submodule_moved`: a submodule that is clean, but at another commit than the index has.
   * - `submodule_edited`: a submodule with changed files, even if it is not checked out.
   */
  readonly kind:
    | "file"
    | "missing"
    | "unmerged"
    | "ignored"
    | "ignored_folder"
    | "repository"
    | "submodule_moved"
    | "submodule_edited";
  readonly staged: boolean;
  readonly tracked: boolean;
}

/** Every change, file by file. `withIgnored` adds ignored files and folders, but not what is in those. */
export async function changesIn(context: GitContext, { withIgnored = false } = {}): Promise<Change[]> {
  // To see whether a submodule is dirty, git would run in it, with the settings of whatever repository is there.
  const submodules = `--ignore-submodules=${context.guard ? "dirty" : "none"}`;
  const all = ["--untracked-files=all", submodules, `--ignored=${withIgnored ? "matching" : "no"}`];
  const [entries, gitlinks] = await Promise.all([
    gitList(context, ["status", "--porcelain=v2", "-z", "--no-renames", ...all]),
    context.guard && gitlinksOf(context),
  ]);
  if (gitlinks) return withEditedSubmodules(context, entries.flatMap(parseEntry), [...gitlinks.keys()]);
  // Git does not look into the folder of a submodule that is not checked out.
  const hidden = (await submodulesOf(context)).flatMap(({ path }): Change[] => {
    const dir = join(context.cwd, path);
    const holdsFiles = existsSync(`${dir}/`) && !isCheckout(dir) && readdirSync(dir).some((name) => name !== ".git");
    return holdsFiles ? [{ path, kind: "submodule_edited", staged: false, tracked: true }] : [];
  });
  return [...entries.flatMap(parseEntry), ...hidden];
}

/** A submodule's folder that holds anything but its own checkout counts as edited. */
async function withEditedSubmodules(
  context: GitContext,
  changes: readonly Change[],
  submodules: readonly string[],
): Promise<Change[]> {
  const edited: Change[] = [];
  for (const path of submodules) {
    const inner = innerCheckout(context, path);
    const held = inner
      ? await changesIn(inner)
      : atPath(context.cwd, `${path}/.git`, (name) => readdirSync(dirname(name)));
    const { kind, staged = false } = changes.find((change) => change.path === path) ?? {};
    if (held?.length && kind !== "unmerged") edited.push({ path, kind: "submodule_edited", staged, tracked: true });
  }
  return [...changes.filter(({ path }) => !edited.some((change) => change.path === path)), ...edited];
}

/** The folders that git cannot look into, and does not ignore. It only warns of them, and passes over their files. */
export async function unreadableIn(context: GitContext): Promise<string[]> {
  const inEnglish = { ...context, env: { ...context.env, LC_ALL: "C" } };
  const { stderr } = await tryGit(inEnglish, ["ls-files", "--others", "--exclude-standard"]);
  return stderr.match(/(?<=could not open directory ').+(?=': Permission denied)/g) ?? [];
}

/** One entry of git-status's porcelain format, version 2. */
function parseEntry(entry: string): Change[] {
  const [type, states = "", submodule = ""] = entry.split(" ", 3);
  const pathAfter = (fields: number): string => entry.split(" ").slice(fields).join(" ").replace(/\/$/, "");
  const isFolder = entry.endsWith("/");
  const untracked = { path: pathAfter(1), staged: false, tracked: false };
  if (type === "?") return [{ ...untracked, kind: isFolder ? "repository" : "file" }];
  if (type === "!") return [{ ...untracked, kind: isFolder ? "ignored_folder" : "ignored" }];
  if (type === "u") return [{ path: pathAfter(10), kind: "unmerged", staged: true, tracked: true }];
  if (type !== "1") return [];
  const change = { path: pathAfter(8), staged: !states.startsWith("."), tracked: true };
  if (/^S.(M|.U)/.test(submodule)) return [{ ...change, kind: "submodule_edited" }];
  if (submodule.startsWith("SC")) return [{ ...change, kind: "submodule_moved" }];
  return [{ ...change, kind: states.endsWith("D") ? "missing" : "file" }];
}

/** A value that changes when the contents at a path in the checkout do. */
export async function checksumOf(context: GitContext, path: string): Promise<string> {
  // Callers go through thousands of files, and a plain file is read without waiting.
  await nextTask();
  const full = join(context.cwd, path);
  const stats = atPath(context.cwd, path, statOf);
  if (stats === undefined) return "missing";
  const inner = stats.isDirectory() && innerCheckout(context, path);
  const hash = createHash("sha256").update(`${stats.mode & 0o170100} `);
  if (stats.isSymbolicLink()) hash.update(atPath(context.cwd, path, (name) => readlinkSync(name)) ?? "");
  else if (inner) {
    hash.update(`${await askGit(inner, ["rev-parse", "HEAD"])}`);
    for (const change of await changesIn(inner)) hash.update(`${change.path}\0${await checksumOf(inner, change.path)}`);
  } else if (stats.isDirectory()) hash.update(await checksumOfFolder(full));
  else {
    const isHashed = stats.isFile() && stats.size <= LARGEST_HASHED;
    hash.update((isHashed && readPlainFile(context.cwd, path, LARGEST_HASHED)) || `${stats.size} ${stats.mtimeMs}`);
  }
  return hash.digest("base64");
}

/** The same for a folder without git, from the sizes and times of its files. */
export async function checksumOfFolder(dir: string): Promise<string> {
  const hash = createHash("sha256");
  // A running command can remove a file between the listing and the look at it.
  for (const name of (await readdir(dir).catch(() => [])).filter((entry) => !NOT_WORK.includes(entry)).sort()) {
    await nextTask();
    const stats = statOf(join(dir, name));
    const contents = stats?.isDirectory() ? await checksumOfFolder(join(dir, name)) : [stats?.size, stats?.ctimeMs];
    hash.update(`${name}\0${contents}\0`);
  }
  return hash.digest("hex");
}
