// What a sandboxed command sees of the file system, as data, and as bubblewrap's options. Pure.
import { dirname, relative, resolve } from "node:path";
import { isWithin } from "../model/paths.ts";

export type Mount =
  /** `from` is what appears at `path`; by default, what this machine has there. One that is missing is left out. */
  | { readonly kind: "read" | "write"; readonly path: string; readonly from?: string }
  /** Covers a folder or a file that a wider mount would show. */
  | { readonly kind: "hide_folder" | "hide_file"; readonly path: string }
  | { readonly kind: "link"; readonly path: string; readonly target: string };

/** Root may change the kernel's settings by file permissions alone, with no capability. */
const KERNEL = [
  ...["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"],
  ...["--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger"],
];

/**
 * Puts mounts in the order in which they are made: a deeper path lies over a shallower one, and of two at one path the
 * later counts. One whose path leads through a link moves to where that leads. Those that change nothing are left out.
 */
export function arrange(mounts: readonly Mount[]): Mount[] {
  const links = new Map(mounts.flatMap((mount) => (mount.kind === "link" ? [[mount.path, mount.target]] : [])));
  const moved = mounts.map((mount) => (mount.kind === "link" ? mount : throughLinks(mount, links)));
  const depth = ({ path }: Mount): number => (path === "/" ? 0 : path.split("/").length);
  const kept: Mount[] = [];
  for (const mount of [...new Map(moved.map((each) => [each.path, each])).values()].sort(
    (a, b) => depth(a) - depth(b),
  )) {
    const outer = enclosing(kept, mount.path);
    if (isNeeded(mount, outer)) kept.push(...pins(mount, outer), mount);
  }
  return kept;
}

/** The deepest of these mounts, which are in order, that lies above `path`. */
export function enclosing(mounts: readonly Mount[], path: string): Mount | undefined {
  return mounts.findLast((mount) => mount.path !== path && isWithin(path, mount.path));
}

/** Whether it shows what this machine has at the same path. */
export function isDirect(mount: Mount | undefined): boolean {
  return (mount?.kind === "read" || mount?.kind === "write") && mount.from === undefined;
}

function isNeeded(mount: Mount, outer: Mount | undefined): boolean {
  if (mount.kind === "hide_folder" || mount.kind === "hide_file") return isDirect(outer);
  if (mount.kind === "link") return !isDirect(outer);
  // A writable mount in another does change something: its folder cannot be renamed.
  return !(mount.kind === "read" && isDirect(mount) && outer?.kind === "read" && isDirect(outer));
}

/** A folder that is a mount cannot be renamed. Otherwise a protected file could be moved away with it, and replaced. */
function pins({ path }: Mount, outer: Mount | undefined): Mount[] {
  if (outer?.kind !== "write" || !isDirect(outer) || dirname(path) === outer.path) return [];
  const pin: Mount = { kind: "write", path: dirname(path) };
  return [...pins(pin, outer), pin];
}

/** Linux follows no more. */
export const MOST_LINKS = 40;

function throughLinks(mount: Mount, links: ReadonlyMap<string, string>): Mount {
  let { path } = mount;
  for (let count = 0; count < MOST_LINKS; count++) {
    const [link, target] = [...links].find(([each]) => isWithin(path, each)) ?? [];
    if (link === undefined || target === undefined) break;
    path = resolve(dirname(link), target, relative(link, path));
  }
  return { ...mount, path };
}

/** `ordered` is what `arrange` gives. */
export function mountOptions(ordered: readonly Mount[]): string[] {
  const [root, rest] = [ordered.filter((mount) => mount.path === "/"), ordered.filter((mount) => mount.path !== "/")];
  // Last, since the folders that other mounts lie in are made on the way.
  const sealed = ["/", ...rest.flatMap(({ kind, path }) => (kind === "hide_folder" ? path : []))];
  return [
    ...root.flatMap(optionsOf),
    ...KERNEL,
    ...rest.flatMap(optionsOf),
    ...sealed.flatMap((path) => ["--remount-ro", path]),
  ];
}

function optionsOf(mount: Mount): string[] {
  switch (mount.kind) {
    case "read":
      return ["--ro-bind-try", mount.from ?? mount.path, mount.path];
    case "write":
      return ["--bind-try", mount.from ?? mount.path, mount.path];
    case "hide_folder":
      return ["--tmpfs", mount.path];
    case "hide_file":
      return ["--ro-bind", "/dev/null", mount.path];
    case "link":
      return ["--symlink", mount.target, mount.path];
  }
}
