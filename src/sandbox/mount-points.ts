// Makes the places that mounts go on, in the folders that Rostrum keeps for sandboxes. Sandboxed code may have left a link
// at such a place, which bubblewrap before 0.12 would follow out of the sandbox.
import {
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  renameSync,
  statSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { join, relative } from "node:path";
import { isWithin } from "../model/paths.ts";
import { sandboxHome } from "../workspace/paths.ts";
import { follow, orMissing, readDisk } from "./disk.ts";
import { linkInTheWay } from "./layout.ts";
import { arrange, enclosing, type Mount } from "./mounts.ts";

/** Gives the mounts that are left for bubblewrap to make. `root` is the workspaces' root. */
export function prepareMounts(wanted: readonly Mount[], root: string): Mount[] {
  const disk = readDisk();
  // Bubblewrap fails if it is told to hide what has gone since.
  const mounts = arrange(wanted.filter(({ kind, path }) => !kind.startsWith("hide") || disk.entry(path)));
  // A workspace's home stays beside it when `workspace.root` is changed.
  const isOurs = (folder: string): boolean => isWithin(folder, root) || folder.endsWith(sandboxHome(""));
  return mounts.filter((mount) => {
    const outer = enclosing(mounts, mount.path);
    if (outer?.kind !== "read" && outer?.kind !== "write") return true;
    const names = relative(outer.path, mount.path).split("/");
    if (outer.from !== undefined && isOurs(outer.from)) return makePoint(outer.from, names, mount);
    const [link] =
      outer.kind === "write" ? follow(disk, join(follow(disk, outer.from ?? outer.path).real, ...names)).links : [];
    if (link) throw linkInTheWay(link.path);
    return true;
  });
}

/** Whether the mount has still to be made. */
function makePoint(folder: string, names: readonly string[], mount: Mount): boolean {
  const shape = shapeOf(mount);
  if (shape === undefined) return false;
  // Each step starts from an open folder, so that a process which still runs inside cannot swap a link into the path.
  let handle = openSync(folder, constants.O_DIRECTORY);
  try {
    for (const name of names.slice(0, -1)) {
      const path = `/proc/self/fd/${handle}/${name}`;
      make(path, "folder");
      const inner = openSync(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
      closeSync(handle);
      handle = inner;
    }
    make(`/proc/self/fd/${handle}/${names.at(-1)}`, shape);
  } finally {
    closeSync(handle);
  }
  return mount.kind !== "link";
}

type Shape = "folder" | "file" | { readonly target: string };

/** Undefined if there is nothing to mount. */
function shapeOf(mount: Mount): Shape | undefined {
  if (mount.kind === "link") return mount;
  if (mount.kind !== "read" && mount.kind !== "write") return mount.kind === "hide_file" ? "file" : "folder";
  const stats = orMissing(() => statSync(mount.from ?? mount.path));
  return stats && (stats.isDirectory() ? "folder" : "file");
}

function make(path: string, shape: Shape): void {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found?.isSymbolicLink()) {
    if (typeof shape === "object" && readlinkSync(path) === shape.target) return;
    unlinkSync(path);
  } else if (found) {
    if (shape === "folder" ? found.isDirectory() : shape === "file" && found.isFile()) return;
    renameSync(path, `${path}~${Date.now()}`);
  }
  if (shape === "folder") mkdirSync(path);
  else if (shape === "file") closeSync(openSync(path, "wx"));
  else symlinkSync(shape.target, path);
}
