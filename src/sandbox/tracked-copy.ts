// Keeps a copy of the tracked files in the workflow's folder, so that one mount shows them all and no untracked file.
import { constants, lstatSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { copyFile, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { digest } from "../model/fingerprint.ts";
import { gitList } from "../process/git.ts";
import { replaceFile, statOf } from "../process/safe-files.ts";
import { withLock } from "../store/lock.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { orMissing } from "./disk.ts";

/** For each file's name, a text that changes whenever the file does. */
type Stamps = ReadonlyMap<string, string>;

/** Brings the copy up to date with the checkout, uncommitted edits included, and gives its folder. */
export async function refreshTrackedCopy(config: WorkspaceConfig): Promise<string> {
  const own = join(config.root, "~tracked", digest(config.workflowDir));
  const [copy, list] = [join(own, "files"), join(own, "list")];
  const stamps = stampsOf(
    config.workflowDir,
    await gitList(repositoryOf(config), ["ls-files", "-z", "--recurse-submodules"]),
  );
  const read = (): string => orMissing(() => readFileSync(list, "utf8")) ?? "";
  const wanted = textOf(stamps);
  mkdirSync(copy, { recursive: true, mode: 0o700 });
  if (read() === wanted) return copy;

  await withLock(join(own, "lock"), async () => {
    const before = parse(read());
    for (const name of before.keys()) if (!stamps.has(name)) rmSync(join(copy, name), { force: true, recursive: true });
    // Listed before they are copied, so that after a crash no file is there that the list lacks.
    replaceFile(
      list,
      textOf(new Map([...stamps].map(([name, stamp]) => [name, before.get(name) === stamp ? stamp : "-"]))),
    );
    for (const [name, stamp] of stamps) {
      if (before.get(name) !== stamp)
        await replace(join(config.workflowDir, name), join(copy, name), join(own, "draft"));
    }
    replaceFile(list, wanted);
  });
  return copy;
}

/** Leaves out what is not a file or a link, and what lies in a folder that has become a link. */
function stampsOf(folder: string, names: readonly string[]): Stamps {
  const folders = new Map([[".", true]]);
  const statsOf = (name: string) => statOf(`${folder}/${name}`);
  const isFolder = (name: string): boolean => {
    if (!folders.has(name)) folders.set(name, isFolder(dirname(name)) && statsOf(name)?.isDirectory() === true);
    return folders.get(name) === true;
  };
  const stamps = new Map<string, string>();
  for (const name of names) {
    const stats = isFolder(dirname(name)) ? statsOf(name) : undefined;
    if (stats?.isFile() || stats?.isSymbolicLink()) stamps.set(name, `${stats.ino}:${stats.size}:${stats.ctimeMs}`);
  }
  return stamps;
}

/** By renaming, since a script that is running must not change under its shell. */
async function replace(source: string, target: string, draft: string): Promise<void> {
  const stats = statOf(source);
  rmSync(draft, { force: true });
  if (stats === undefined) return;
  if (stats.isSymbolicLink()) await symlink(await readlink(source), draft);
  else await copyFile(source, draft, constants.COPYFILE_FICLONE);
  mkdirSync(dirname(target), { recursive: true });
  if (lstatSync(target, { throwIfNoEntry: false })?.isDirectory()) rmSync(target, { recursive: true });
  renameSync(draft, target);
}

function textOf(stamps: Stamps): string {
  return [...stamps].map(([name, stamp]) => `${stamp} ${name}\0`).join("");
}

function parse(text: string): Stamps {
  return new Map([...text.matchAll(/([^ ]+) ([^\0]+)\0/g)].map(([, stamp = "", name = ""]) => [name, stamp]));
}
