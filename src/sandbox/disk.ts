// The questions that the view's decisions ask of the file system, and how a path leads through symbolic links.
import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { MOST_LINKS, type Mount } from "./mounts.ts";

export type Entry =
  { readonly kind: "folder" | "file" | "program" | "other" } | { readonly kind: "link"; readonly target: string };

/** What cannot be read counts as missing. */
export interface Disk {
  /** Does not follow a link at the end of the path. */
  entry(path: string): Entry | undefined;
  names(folder: string): string[];
  /** The names of the symbolic links in a folder. */
  links(folder: string): string[];
}

/** This machine's. It asks about each path once, so it serves for one decision. */
export function readDisk(): Disk {
  const known = new Map<string, Entry | undefined>();
  const list = (folder: string) => orMissing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return {
    entry(path) {
      if (!known.has(path)) known.set(path, entryAt(path));
      return known.get(path);
    },
    names: (folder) => list(folder).map(({ name }) => name),
    links(folder) {
      const names = list(folder).flatMap((each) => (each.isSymbolicLink() ? each.name : []));
      // The listing has told what they are, which saves a question about each.
      for (const path of names.map((name) => `${folder}/${name}`))
        if (!known.has(path))
          known.set(
            path,
            orMissing(() => linkAt(path)),
          );
      return names;
    },
  };
}

function entryAt(path: string): Entry | undefined {
  return orMissing((): Entry | undefined => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return undefined;
    if (stats.isSymbolicLink()) return linkAt(path);
    if (stats.isFile()) return { kind: stats.mode & 0o111 ? "program" : "file" };
    return { kind: stats.isDirectory() ? "folder" : "other" };
  });
}

function linkAt(path: string): Entry {
  return { kind: "link", target: readlinkSync(path) };
}

export function orMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export interface Route {
  /** Has no link in it. */
  readonly real: string;
  /** Undefined if nothing is there. */
  readonly kind: Exclude<Entry["kind"], "link"> | undefined;
  /** The links on the way, which the sandbox needs too if the path is to work inside as it is written. */
  readonly links: readonly Mount[];
}

export function follow(disk: Disk, path: string): Route {
  const links: Mount[] = [];
  const rest = path.split("/");
  let real = "/";
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    if (name === "" || name === ".") continue;
    const next = name === ".." ? dirname(real) : `${real === "/" ? "" : real}/${name}`;
    const entry = disk.entry(next);
    if (entry === undefined || links.length > MOST_LINKS) return { real: join(next, ...rest), kind: undefined, links };
    if (entry.kind === "link") {
      links.push({ kind: "link", path: next, target: entry.target });
      rest.unshift(...entry.target.split("/"));
      if (isAbsolute(entry.target)) real = "/";
    } else real = next;
  }
  const kind = disk.entry(real)?.kind;
  return { real, kind: kind === "link" ? undefined : kind, links };
}

/** The mounts that make a path work inside. None if it is missing. */
export function show(disk: Disk, path: string, access: "read" | "write" = "read"): Mount[] {
  const { real, kind, links } = follow(disk, path);
  return kind === undefined ? [] : [...links, { kind: access, path: real }];
}

/** The mount that covers a path. None if it is missing. */
export function hide(disk: Disk, path: string): Mount[] {
  const { real, kind } = follow(disk, path);
  return kind === undefined ? [] : [{ kind: kind === "folder" ? "hide_folder" : "hide_file", path: real }];
}
