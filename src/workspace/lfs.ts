import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { RostrumError } from "../model/error.ts";
import type { CommandResult } from "../process/command.ts";
import type { Env } from "../process/environment.ts";
import { askGit, type GitContext, git, tryGit } from "../process/git.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { commonDir, OWN_IDENTITY } from "./git-objects.ts";

// Git LFS uploads from a pre-push hook and downloads during a checkout. Rostrum's git runs no hooks and checks out
// without credentials, so it does both by itself.

/** A blob that stands for an LFS object, and that object's SHA-256. */
export interface LfsPointer {
  readonly blob: string;
  readonly oid: string;
}

const POINTER = /^version https:\/\/\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\s*$/;
const POINTER_BYTES = 1024;
/** How git-lfs says that a server, or a remote that is a folder, lacks an object. */
const LACKING = /\[(404|410)\]|remote missing object|Repository or object not found/;
const SUMMARY = /^(error: )?failed to fetch some objects|^Check that it exists|^fetch: |^$/i;

/** Whether any `.gitattributes` in the commit gives files to Git LFS. */
export async function usesLfs(context: GitContext, commit: string): Promise<boolean> {
  const pattern = "^[[:space:]]*[^#[:space:]].*[[:space:]]filter=lfs([[:space:]]|$)";
  const search = ["grep", "--quiet", "--no-recurse-submodules", "-E", pattern];
  return (await askGit(context, [...search, commit, "--", ":(top,glob)**/.gitattributes"])) !== null;
}

export async function hasLfs(context: GitContext): Promise<boolean> {
  return (await askGit(context, ["lfs", "version"])) !== null;
}

/** Downloads a commit's objects, so that a checkout needs no server. Those that the server lacks are passed over. */
export async function fetchLfs(context: GitContext, url: string, commit: string): Promise<void> {
  if (!(await usesLfs(context, commit)) || !(await hasLfs(context))) return;
  const id = await git(context, ["rev-parse", "--verify", `${commit}^{commit}`]);
  const result = await inScratchRepository(context, url, (scratch, remote) =>
    tryGit(scratch, ["lfs", "fetch", remote, id]),
  );
  if (result.failure === null) return;
  const causes = result.stderr.split("\n").filter((line) => !SUMMARY.test(line));
  if (causes.length > 0 && causes.every((line) => LACKING.test(line))) return;
  throw transferError("downloaded", result, "check that `git lfs fetch` works in your checkout");
}

/** Uploads the objects of the commits that `tip` has and `known` lacks. It fails unless the server then has them all. */
export async function pushLfs(
  context: GitContext,
  url: string,
  branch: string,
  tip: string,
  known: string,
): Promise<void> {
  const pointers = await newLfsPointers(context, tip, [known]);
  if (pointers.length === 0) return;
  if (!(await hasLfs(context))) {
    const message = `${branch} has Git LFS files, which cannot be pushed without git-lfs; install it on this machine`;
    throw new RostrumError("lfs_missing", message);
  }
  const result = await inScratchRepository(context, url, async (scratch, remote) => {
    // `git lfs push` takes no range of commits, so it is given one commit that has just these pointers.
    const tree = await git(scratch, ["mktree"], pointers.map(({ blob }) => `100644 blob ${blob}\t${blob}\n`).join(""));
    const asRostrum = { ...scratch, gitConfig: OWN_IDENTITY };
    const commit = await git(asRostrum, ["commit-tree", "--no-gpg-sign", "-m", branch, tree]);
    await git(scratch, ["update-ref", `refs/heads/${branch}`, commit]);
    const gitConfig = ["lfs.allowincompletepush=false", "lfs.locksverify=false"];
    return tryGit({ ...scratch, gitConfig }, ["lfs", "push", remote, branch]);
  });
  if (result.failure === null) return;
  const remedy = `check that the server has LFS switched on, and that \`git lfs push origin ${branch}\` works`;
  throw transferError("uploaded", result, remedy);
}

/** The pointers that the commits of `tip` add, without the commits that `known` reach. It needs no git-lfs. */
export async function newLfsPointers(
  context: GitContext,
  tip: string,
  known: readonly string[],
): Promise<LfsPointer[]> {
  if (!(await usesLfs(context, tip))) return [];
  const listing = ["--format=", "--raw", "--no-abbrev", "--no-renames", "--no-relative"];
  const search = ["--text", "--no-textconv", "-G^oid sha256:"];
  const range = ["--root", "--ignore-missing", tip, ...known.map((commit) => `^${commit}`), "--"];
  const changes = await git(context, ["log", "-c", ...listing, ...search, ...range]);
  const blobs = [...new Set(changes.match(/(?<= )(?!0+ )[0-9a-f]+(?= [A-Z]+\t)/g))];
  return blobs.length > 0 ? pointersAmong(context, blobs) : [];
}

/** The folder in which git-lfs keeps the repository's objects. */
export async function lfsStorage(context: GitContext): Promise<string> {
  const [common, chosen] = await Promise.all([commonDir(context), askGit(context, ["config", "lfs.storage"])]);
  return resolve(common, chosen || "lfs");
}

export function lfsObjectPath(storage: string, oid: string): string {
  return join(storage, "objects", oid.slice(0, 2), oid.slice(2, 4), oid);
}

async function pointersAmong(context: GitContext, blobs: readonly string[]): Promise<LfsPointer[]> {
  const sizes = await git(context, ["cat-file", "--batch-check=%(objectname) %(objectsize)"], `${blobs.join("\n")}\n`);
  const small = sizes.split("\n").flatMap((line) => {
    const [blob = "", size] = line.split(" ");
    return Number(size) < POINTER_BYTES ? [blob] : [];
  });
  if (small.length === 0) return [];
  const texts = await git(context, ["cat-file", "--batch=blob %(objectname)"], `${small.join("\n")}\n`);
  return texts.split(/^blob (?=[0-9a-f]{40,}$)/m).flatMap((entry) => {
    const end = entry.indexOf("\n");
    const oid = POINTER.exec(entry.slice(end + 1))?.[1];
    return oid === undefined ? [] : [{ blob: entry.slice(0, end), oid }];
  });
}

/**
 * Gives `work` an empty repository that shares this one's objects and settings. There, what git-lfs writes to the
 * configuration is thrown away, and the only `.lfsconfig` is that of the user's checkout, never one that an agent wrote.
 * `url` may also be the name of a remote.
 */
function inScratchRepository<T>(
  context: GitContext,
  url: string,
  work: (scratch: GitContext, remote: string) => Promise<T>,
): Promise<T> {
  return inTempFolder(async (cwd) => {
    const [common, format, storage, lfsConfig, named] = await Promise.all([
      commonDir(context),
      git(context, ["rev-parse", "--show-object-format"]),
      lfsStorage(context),
      askGit(context, ["cat-file", "blob", "main-worktree/HEAD:.lfsconfig"]),
      askGit(context, ["config", `remote.${url}.url`]),
    ]);
    const scratch = { cwd, env: { ...withOwnLogins(context.env, url), LC_ALL: "C" }, signal: context.signal };
    await git(scratch, ["init", "--quiet", "--template=", `--object-format=${format}`]);
    await git(scratch, ["config", "include.path", join(common, "config")]);
    await git(scratch, ["config", "lfs.storage", storage]);
    await mkdir(join(cwd, ".git/objects/info"), { recursive: true });
    await writeFile(join(cwd, ".git/objects/info/alternates"), `${join(common, "objects")}\n`);
    if (lfsConfig !== null) await writeFile(join(cwd, ".lfsconfig"), `${lfsConfig}\n`);
    // git-lfs reaches a folder only through a remote with a name, and from here only by an absolute path.
    const [remote, address] = named === null ? ["rostrum-lfs", url] : [url, named];
    const absolute = address.startsWith(".") ? resolve(common, "..", address) : address;
    if (absolute !== named) await git(scratch, ["config", `remote.${remote}.url`, absolute]);
    return work(scratch, remote);
  });
}

/** A forge's variables switch off the user's credential helpers. An LFS server on another host still needs them. */
function withOwnLogins(env: Env, url: string): Env {
  if (!URL.canParse(url)) return env;
  const resets = Object.keys(env).filter(
    (name) => /^GIT_CONFIG_KEY_/.test(name) && env[name] === "credential.helper" && !env[name.replace("KEY", "VALUE")],
  );
  return { ...env, ...Object.fromEntries(resets.map((name) => [name, `credential.${new URL(url).origin}.helper`])) };
}

function transferError(verb: string, { failure, stdout, stderr }: CommandResult, remedy: string): RostrumError {
  const missing = stdout.split("\n").filter((line) => /\((missing|corrupt)\)/.test(line));
  const printed = [...missing, stderr].join("\n").trim();
  const output = printed && `: ${printed}`;
  const message = `Git LFS objects could not be ${verb}; ${remedy}${output || `: git-lfs ${failure}`}`;
  return new RostrumError("lfs_failed", message, { output });
}
