// Submodules in a worktree, which git leaves empty.

import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { messageOf } from "../model/error.ts";
import { askGit, type GitContext, git, gitFailure, isCheckout, tryGit } from "../process/git.ts";
import { atPath, readPlainFile } from "../process/safe-files.ts";
import { checkoutOf, type Warn } from "./config.ts";
import { commitOf } from "./git-objects.ts";
import type { Change } from "./status.ts";
import { gitlinksOf, innerCheckout } from "./trust.ts";
import type { Worktree } from "./worktree.ts";

interface Submodule {
  readonly name: string;
  readonly path: string;
}

/** The remote under which a workspace's submodule lists the branches of the user's copy, which may be unpublished. */
const USERS_COPY = "users-checkout";
const LARGEST_GITMODULES = 16 * 1024 * 1024;

/** Those that a checkout's `.gitmodules` declares, and its index has. */
export async function submodulesOf(context: GitContext): Promise<Submodule[]> {
  if (!existsSync(join(context.cwd, ".gitmodules"))) return [];
  const text = readPlainFile(context.cwd, ".gitmodules", LARGEST_GITMODULES)?.toString();
  const args = ["config", "-z", "--no-includes", "--file", "-", "--get-regexp", "^submodule\\..*\\.path$"];
  const result = await tryGit(context, args, text);
  if (result.exitCode === null) throw gitFailure(args, result);
  const declared = [...result.stdout.matchAll(/submodule\.(.*)\.path\n([^\0]*)/g)];
  const gitlinks = await gitlinksOf(context);
  return declared.flatMap(([, name = "", path = ""]) => (gitlinks.has(path) ? { name, path } : []));
}

/** The submodules, at any depth, that the user's checkout lacks, and so their workspaces will too. */
export async function emptySubmodules(context: GitContext): Promise<string[]> {
  const empty: string[] = [];
  for (const { path } of await submodulesOf(context)) {
    const cwd = join(context.cwd, path);
    const inner = isCheckout(cwd) ? await emptySubmodules({ cwd, env: context.env }) : undefined;
    empty.push(...(inner?.map((below) => `${path}/${below}`) ?? [path]));
  }
  return empty;
}

/** Checks out each empty submodule, unless the user has left it empty in their own checkout. */
export async function setUpSubmodules(worktree: Worktree): Promise<void> {
  if (existsSync(join(worktree.cwd, ".gitmodules")))
    await setUpFrom(worktree, await checkoutOf(worktree.config), worktree.warn);
}

/** `source` is the user's own checkout of `context`. */
async function setUpFrom(context: GitContext, source: string, warn: Warn): Promise<void> {
  const submodules = await submodulesOf(context);
  const known =
    submodules.length > 0 && isCheckout(source) ? await submodulesOf({ cwd: source, env: context.env }) : [];
  for (const submodule of submodules) {
    const { path } = submodule;
    const [cwd, copy] = [join(context.cwd, path), join(source, path)];
    // A sparse checkout has no folder for a submodule outside its patterns.
    if (!existsSync(cwd) || isCheckout(cwd)) continue;
    const usersOwn = known.find((other) => other.path === path);
    if (context.guard) {
      // The workspace's `.gitmodules` could name any host or folder.
      if (!usersOwn)
        warn(`the submodule ${path} is empty: with \`sandbox\`, only those of your own checkout are fetched`);
      else if (isCheckout(copy)) await cloneGuarded(context, usersOwn, copy);
    } else if (isCheckout(copy)) await cloneFromCopy(context, submodule, copy);
    else if (!usersOwn) {
      await update(context, path).catch((error: unknown) =>
        warn(`the submodule ${path} is empty: ${messageOf(error)}`),
      );
    }
    const inner = innerCheckout(context, path);
    if (inner) await setUpFrom(inner, copy, warn);
  }
}

/** A merge moves a submodule in the index alone. Left where it was, the next commit would move it back. */
export async function followSubmodules(
  worktree: Worktree,
  { since }: { readonly since: string },
  changes: readonly Change[],
): Promise<void> {
  for (const { path } of changes.filter(({ kind }) => kind === "submodule_moved")) {
    const inner = innerCheckout(worktree, path);
    const checkedOut = inner && (await commitOf(inner, "HEAD"));
    if (checkedOut !== (await askGit(worktree, ["rev-parse", `${since}:${path}`]))) continue;
    await followSubmodule(worktree, path, await checkoutOf(worktree.config));
  }
}

/** Brings a submodule that is checked out to the commit that the index has. */
async function followSubmodule(context: GitContext, path: string, source: string): Promise<void> {
  const copy = join(source, path);
  const inner = innerCheckout(context, path);
  if (inner === undefined) return;
  if (isCheckout(copy)) await fetchFromCopy(inner, copy);
  if (!context.guard) return update(context, path, "--recursive");
  await checkOutGitlink(context, path, inner);
  for (const below of (await gitlinksOf(inner)).keys()) await followSubmodule(inner, below, copy);
}

/** Does without `git submodule`, which goes by the workspace's `.gitmodules` and by the `.git` that it finds there. */
async function cloneGuarded(context: GitContext, { name, path }: Submodule, copy: string): Promise<void> {
  const pointer = `${path}/.git`;
  if (atPath(context.cwd, pointer, (file) => readdirSync(dirname(file)).length) !== 0) return;
  const gitDir = join(await git(context, ["rev-parse", "--absolute-git-dir"]), "modules", name);
  const [cwd, users] = [join(context.cwd, path), { cwd: copy, env: context.env }];
  const inner = {
    cwd,
    env: context.env,
    guard: { ...context.guard, repository: { gitDir, workTree: cwd }, checkout: copy },
  };
  mkdirSync(gitDir, { recursive: true });
  await git(inner, ["init", "--quiet", `--object-format=${await git(users, ["rev-parse", "--show-object-format"])}`]);
  await git(inner, ["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]);
  await git(inner, [
    "config",
    "--",
    "remote.origin.url",
    (await askGit(users, ["config", "remote.origin.url"])) ?? copy,
  ]);
  await fetchFromCopy(inner, copy, "--prune");
  await checkOutGitlink(context, path, inner, "--force");
  atPath(context.cwd, pointer, (file) => writeFileSync(file, `gitdir: ${relative(cwd, gitDir)}\n`, { flag: "wx" }));
}

async function checkOutGitlink(
  context: GitContext,
  path: string,
  inner: GitContext,
  ...options: string[]
): Promise<void> {
  const commit = (await gitlinksOf(context)).get(path);
  if (commit === undefined) return;
  for (const wanted of [[], [commit]]) {
    if ((await commitOf(inner, commit)) === null)
      await askGit(inner, ["fetch", "--quiet", "--no-recurse-submodules", "origin", ...wanted]);
  }
  await git(inner, ["checkout", "--quiet", "--detach", ...options, commit]);
}

/** Whether a fresh clone could get this commit of a submodule, as far as its checkout knows. */
export async function isPublished(submodule: GitContext, commit: string): Promise<boolean> {
  const unpublished = ["rev-list", "--max-count=1", commit, "--not", `--exclude=${USERS_COPY}/*`, "--remotes"];
  // A commit that the checkout does not have was not made in it.
  return (await commitOf(submodule, commit)) === null || (await git(submodule, unpublished)) === "";
}

/** The user's copy needs no network and no login. Afterwards the submodule has the same `origin` as that copy. */
async function cloneFromCopy(context: GitContext, { name, path }: Submodule, copy: string): Promise<void> {
  const inner = { cwd: join(context.cwd, path), env: context.env };
  const gitConfig = [`submodule.${name}.url=${copy}`, `submodule.${name}.active=true`, "protocol.file.allow=always"];
  // This clones, and then fails if the copy is too old to have the commit. The update below fetches that.
  await askGit({ ...context, gitConfig }, ["submodule", "update", "--checkout", "--", `:(literal)${path}`]);
  if (isCheckout(inner.cwd)) {
    await fetchFromCopy(inner, copy, "--prune");
    const url = await askGit({ cwd: copy, env: context.env }, ["config", "remote.origin.url"]);
    if (url !== null) await git(inner, ["config", "--", "remote.origin.url", url]);
  }
  await update(context, path, "--force");
}

async function fetchFromCopy(submodule: GitContext, copy: string, ...options: string[]): Promise<void> {
  const refspecs = [
    "+refs/remotes/origin/*:refs/remotes/origin/*",
    `+refs/heads/*:refs/remotes/${USERS_COPY}/heads/*`,
    `+HEAD:refs/remotes/${USERS_COPY}/checked-out`,
  ];
  const context = { ...submodule, gitConfig: ["protocol.file.allow=always"] };
  await git(context, [
    "fetch",
    "--quiet",
    "--no-recurse-submodules",
    "--update-shallow",
    ...options,
    "--",
    copy,
    ...refspecs,
  ]);
}

async function update(context: GitContext, path: string, ...options: string[]): Promise<void> {
  await git(context, ["submodule", "--quiet", "update", "--init", "--checkout", ...options, "--", `:(literal)${path}`]);
}
