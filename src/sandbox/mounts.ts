// What a sandboxed command sees of the file system, as data, and as bubblewrap's options. Pure.

export type Mount =
  /** `from` is what appears at `path`; by default, what this machine has there. One that is missing is left out. */
  | { readonly kind: "read" | "write"; readonly path: string; readonly from?: string }
  /** Covers a folder or a file that a wider mount would show. */
  | { readonly kind: "hide_folder" | "hide_file"; readonly path: string }
  | { readonly kind: "link"; readonly path: string; readonly target: string };

/** Root may change the kernel's settings by file permissions alone, with no capability. */
const KERNEL = ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"];

/** A deeper path lies over a shallower one, and of two mounts at one path the later counts. */
export function mountOptions(mounts: readonly Mount[]): string[] {
  const depth = ({ path }: Mount): number => path.split("/").filter(Boolean).length;
  const ordered = [...new Map(mounts.map((mount) => [mount.path, mount])).values()].sort((a, b) => depth(a) - depth(b));
  const [root, rest] = [ordered.filter((mount) => depth(mount) === 0), ordered.filter((mount) => depth(mount) > 0)];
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

/** Whether `path` is `folder` or lies in it. Both are absolute and normalized. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}
