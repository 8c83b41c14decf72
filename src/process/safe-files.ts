// Reads and writes files safely: without following a link out of a workspace, and without leaving half a file.
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  renameSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { codeOf } from "../model/error.ts";

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = constants;
/** The errors which say that a path leads to nothing that can be opened. */
const UNREACHABLE: readonly unknown[] = ["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "ENXIO", "ENAMETOOLONG"];

/**
 * Gives `use` a name for `path` in `root`, unless something other than plain folders is on the way to it. On Linux, where
 * sandboxes run, that name stays in the same folder whatever is renamed. The last part of the path may still be a link.
 */
export function atPath<T>(root: string, path: string, use: (name: string) => T): T | undefined {
  const folder = ifReachable(() => join(realpathSync.native(root), dirname(path)));
  if (folder === undefined || leaves(path) || ifReachable(() => realpathSync.native(folder)) !== folder)
    return undefined;
  if (process.platform !== "linux") return use(join(folder, basename(path)));
  const descriptor = ifReachable(() => openSync(folder, O_RDONLY | O_DIRECTORY));
  if (descriptor === undefined) return undefined;
  try {
    const opened = `/proc/self/fd/${descriptor}`;
    return readlinkSync(opened) === folder ? use(`${opened}/${basename(path)}`) : undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** Makes the folders that lead to `path`, as far as nothing else is in their place. */
export function makeFoldersFor(root: string, path: string): void {
  for (const { index } of path.matchAll(/\//g))
    atPath(root, path.slice(0, index), (name) => lstatSync(name, { throwIfNoEntry: false }) ?? mkdirSync(name));
}

/** The first `mostBytes` of a plain file. Undefined for anything else, such as a link or a FIFO. */
export function readPlainFile(root: string, path: string, mostBytes: number): Buffer | undefined {
  const file = atPath(root, path, (name) => ifReachable(() => openSync(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)));
  if (file === undefined) return undefined;
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) return undefined;
    const buffer = Buffer.alloc(Math.min(stats.size, mostBytes));
    return buffer.subarray(0, readSync(file, buffer, 0, buffer.length, 0));
  } finally {
    closeSync(file);
  }
}

/** Where in `root` a path ends once its links are followed; undefined if that is nowhere, or outside. */
export function resolveInside(root: string, path: string): string | undefined {
  const inside = ifReachable(() => relative(realpathSync.native(root), realpathSync.native(resolve(root, path))));
  return inside === undefined || leaves(inside) ? undefined : inside;
}

/** Whether a relative path climbs out of its folder. */
export function leaves(path: string): boolean {
  return /^\.\.(\/|$)/.test(join(path));
}

/** Does not follow a link at the end of the path. Undefined for whatever cannot be reached. */
export function statOf(file: string): Stats | undefined {
  try {
    return lstatSync(file, { throwIfNoEntry: false });
  } catch {
    // Also when a file stands where one of its folders would.
    return undefined;
  }
}

/** A reader finds the old text or the new, never a part. With `flush`, that holds after a power cut too. */
export function replaceFile(file: string, text: string, options: { readonly flush?: boolean } = {}): void {
  writeFileSync(`${file}.new`, text, options);
  renameSync(`${file}.new`, file);
}

function ifReachable<T>(reach: () => T): T | undefined {
  try {
    return reach();
  } catch (error) {
    if (UNREACHABLE.includes(codeOf(error))) return undefined;
    throw error;
  }
}
