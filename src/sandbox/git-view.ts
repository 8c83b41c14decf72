// Shows a repository's git data, read-only, without Rostrum's store, other worktrees, or the credentials in its settings.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../model/paths.ts";
import type { Env } from "../process/environment.ts";
import { tryGit } from "../process/git.ts";
import { type Disk, follow, orMissing, show } from "./disk.ts";
import { linkInTheWay } from "./layout.ts";
import type { Mount } from "./mounts.ts";
import { repositoryConfig } from "./user-settings.ts";

/** What all worktrees share, and what belongs to one. */
const SHARED = /^(HEAD|objects|refs|reftable|packed-refs|shallow|info)$/;
const OWN = /^(index|sharedindex\.\w+|modules|(MERGE|CHERRY_PICK|REVERT)_HEAD)$/;
const MOST_CONFIGS_KEPT = 100;

/** All are real paths. */
export interface GitData {
  /** The git folder of the workflow's repository. */
  readonly common: string | undefined;
  /** The folders to show. `isOwn` says that the workspace's index is in it. */
  readonly folders: readonly { readonly path: string; readonly isOwn: boolean }[];
  /** The workspace's folder in `worktrees`. */
  readonly worktree: string | undefined;
  /** The submodules' git folders. */
  readonly modules: readonly string[];
  /** The links on the way, as git's files name these. */
  readonly links: readonly Mount[];
  /** The checkout's `.git`, if it has one. */
  readonly pointers: readonly string[];
}

/** For a workspace that has no `.git`. */
export function sharedGitData(common: string | undefined): GitData {
  return {
    common,
    folders: common ? [{ path: common, isOwn: false }] : [],
    worktree: undefined,
    modules: [],
    links: [],
    pointers: [],
  };
}

/** `common` is the git folder of the workflow's repository. No pointer in `checkout` can add a folder from elsewhere. */
export function findGitData(disk: Disk, checkout: string, common: string | undefined): GitData {
  const dotGit = join(checkout, ".git");
  const kind = disk.entry(dotGit)?.kind;
  if (kind === "link" && follow(disk, dotGit).real !== common) throw linkInTheWay(dotGit);
  const named = kind === "file" ? /^gitdir: (.*)/.exec(textOf(dotGit))?.[1] : undefined;
  const { real, links } = follow(disk, resolve(checkout, named ?? ".git"));
  const pointsBack = (): boolean => follow(disk, resolve(real, textOf(join(real, "gitdir")).trim())).real === dotGit;
  const worktree = common && dirname(real) === join(common, "worktrees") && pointsBack() ? real : undefined;
  const own = real === common || (kind === "folder" && disk.entry(join(real, "HEAD"))) ? real : undefined;
  const folders = [...new Set([common ?? [], own ?? []].flat())].map((path) => ({ path, isOwn: path === own }));
  const top = worktree ?? own;
  return {
    common,
    folders,
    worktree,
    modules: top ? modulesIn(disk, join(top, "modules")) : [],
    links: top ? links : [],
    pointers: [dotGit],
  };
}

function modulesIn(disk: Disk, folder: string): string[] {
  if (disk.entry(folder)?.kind !== "folder") return [];
  if (disk.entry(join(folder, "HEAD"))) return [folder, ...modulesIn(disk, join(folder, "modules"))];
  return disk.names(folder).flatMap((name) => modulesIn(disk, join(folder, name)));
}

/** Also keeps the `.git` of the checkout and of its submodules read-only. `scratch` is a folder to write in. */
export async function gitView(
  disk: Disk,
  checkout: string,
  data: GitData,
  scratch: string,
  env: Env,
): Promise<Mount[]> {
  const { common, folders, worktree, modules, links } = data;
  const mounts = [...links, ...(worktree ? show(disk, worktree) : [])];
  const pointers = [...data.pointers];
  const settingsIn = (path: string) => listConfig(textAt(disk, path), env);

  // Covering the real `config` would not last: git replaces that file by renaming, which takes away a mount on it.
  async function rebuild(folder: string, isOwn: boolean): Promise<void> {
    const from = mkdtempSync(join(scratch, "git-"));
    const present = disk.names(folder);
    for (const name of present.filter((each) => each === "config" || (isOwn && each === "config.worktree"))) {
      writeFileSync(join(from, name), repositoryConfig(await settingsIn(join(folder, name))).text);
    }
    const paths = present
      .filter((name) => SHARED.test(name) || (isOwn && OWN.test(name)))
      .map((name) => join(folder, name));
    // Code inside may have made any other git folder in an earlier run.
    const isTrusted = common !== undefined && isWithin(folder, common);
    mounts.push({ kind: "read", path: folder, from });
    for (const path of paths) if (isTrusted || disk.entry(path)?.kind !== "link") mounts.push(...show(disk, path));
    if (isTrusted) mounts.push(...borrowedObjects(disk, join(folder, "objects")));
  }

  for (const { path, isOwn } of folders) await rebuild(path, isOwn);
  // A new worktree gets a copy of the main one's settings.
  if (worktree && disk.entry(join(worktree, "config.worktree"))) {
    const [path, from] = [join(worktree, "config.worktree"), join(mkdtempSync(join(scratch, "git-")), "config")];
    writeFileSync(from, repositoryConfig(await settingsIn(path)).text);
    mounts.push({ kind: "read", path, from });
  }
  for (const folder of modules) {
    const listed = await settingsIn(join(folder, "config"));
    const workTree = /(?:^|\0)core\.worktree\n([^\0]*)/.exec(listed)?.[1];
    if (workTree) pointers.push(resolve(folder, workTree, ".git"));
    if (!repositoryConfig(listed).isWhole) await rebuild(folder, true);
  }
  const isPlain = (path: string): boolean => isWithin(path, checkout) && follow(disk, path).links.length === 0;
  const covered = folders.map(({ path }) => path);
  return [...mounts, ...pointers.flatMap((path) => (isPlain(path) && !covered.includes(path) ? show(disk, path) : []))];
}

/** A clone made with `--reference` or `--shared` reads objects from other repositories. */
function borrowedObjects(disk: Disk, objects: string): Mount[] {
  const lines = textAt(disk, join(objects, "info", "alternates")).split("\n");
  return lines
    .filter((line) => /^[^#].*\/objects\/?$/.test(line))
    .flatMap((line) => show(disk, resolve(objects, line)));
}

/** By a file's text, since the same one is asked about before each command. */
const listedConfigs = new Map<string, string>();

/** Of a malformed file, it gives what git can read. */
async function listConfig(text: string, env: Env): Promise<string> {
  const listed =
    listedConfigs.get(text) ??
    (await tryGit({ cwd: "/", env }, ["config", "--file", "-", "--no-includes", "--list", "-z"], text)).stdout;
  if (listedConfigs.size >= MOST_CONFIGS_KEPT) listedConfigs.clear();
  if (listed !== "") listedConfigs.set(text, listed);
  return listed;
}

/** Empty unless a plain file is there. */
function textAt(disk: Disk, path: string): string {
  const kind = disk.entry(path)?.kind;
  return kind === "file" || kind === "program" ? textOf(path) : "";
}

function textOf(path: string): string {
  return orMissing(() => readFileSync(path, "utf8")) ?? "";
}
