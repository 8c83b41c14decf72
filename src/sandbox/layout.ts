// Decides what is shown, what is hidden and what stays read-only, and which of those wins where they overlap. Pure.
import { basename, dirname, join } from "node:path";
import { isWithin } from "../model/paths.ts";
import { sandboxError } from "../process/namespaces.ts";
import { type Disk, follow, hide, show } from "./disk.ts";
import type { Mount } from "./mounts.ts";
import { type Bounds, SYSTEM } from "./toolchains.ts";

/** They are often links that lead out of /etc. The last tells programs how many processors there are. */
const SYSTEM_FILES = ["/etc/resolv.conf", "/etc/hosts", "/etc/localtime", "/sys/devices/system/cpu"];
/** Agents and package managers write in these, so they stay the sandbox's own when `read` names the whole home. */
const WRITTEN_IN_HOME = [".cache", ".config", ".local", ".npm", ".claude", ".claude.json", ".codex"];

/** Full paths, which may lead through links. */
export interface Locations {
  readonly home: string;
  readonly workflowDir: string;
  /** The user's checkouts of the repository. Outside git, the workflow's folder. */
  readonly checkouts: readonly string[];
  /** Of the workspaces. */
  readonly root: string;
  /** Where else Rostrum may keep stores and workspaces. */
  readonly state: readonly string[];
  readonly inPlace: boolean;
  readonly read: readonly string[];
  readonly write: readonly string[];
  readonly named: readonly string[];
}

/** What has been found or made for the view. */
export interface Parts {
  readonly toolchains: readonly Mount[];
  /** The package managers' settings. */
  readonly settings: readonly Mount[];
  /** What the system keeps from ordinary users. */
  readonly rootOnly: readonly string[];
  /** `from` holds the files that are tracked in the folder `path`. */
  readonly tracked: { readonly path: string; readonly from: string };
}

export function boundsOf(disk: Disk, where: Locations): Bounds {
  const real = (path: string): string => follow(disk, path).real;
  const personal = [where.home, where.workflowDir, ...where.checkouts].map(real);
  return { home: real(where.home), personal, untrusted: [...ownFolders(disk, where), ...writable(disk, where)] };
}

/** Of two mounts at one path the later counts, so these go from the weakest claim to the strongest. */
export function commonLayout(disk: Disk, where: Locations, parts: Parts): Mount[] {
  const home = follow(disk, where.home);
  const own = ownFolders(disk, where);
  const isAllowed = ({ path }: Mount): boolean => !own.some((folder) => isWithin(path, folder));
  const asked = askedFor(disk, where).filter(isAllowed);
  const isAsked = (path: string): boolean => asked.some((each) => each.kind !== "link" && isWithin(path, each.path));
  const unlessAsked = (mounts: readonly Mount[]): Mount[] => mounts.filter(({ path }) => !isAsked(path));
  // The sandbox has folders of its own at these two, which hide them already.
  const covering = (paths: readonly string[]): Mount[] =>
    paths.flatMap((path) => hide(disk, path)).filter(({ path }) => path !== home.real && path !== "/tmp");
  const tracked = follow(disk, parts.tracked.path);
  const canCover = !isWithin(home.real, tracked.real) && tracked.real !== "/tmp";
  return [
    ...[...SYSTEM, ...SYSTEM_FILES].flatMap((path) => show(disk, path)),
    ...[where.home, where.root, where.workflowDir].flatMap((path) => follow(disk, path).links),
    ...parts.toolchains,
    ...unlessAsked(covering([...parts.rootOnly, ...where.checkouts])),
    ...covering([where.root, ...where.state]),
    ...unlessAsked(canCover ? [{ kind: "read", path: tracked.real, from: parts.tracked.from }] : []),
    ...parts.settings.filter(({ path }) => !isAsked(path) && !isAsked(follow(disk, path).real)),
    ...asked,
    ...namedMounts(disk, where).filter(isAllowed),
  ];
}

export function linkInTheWay(path: string): Error {
  return sandboxError(`${path} is a symbolic link, which code inside could replace; put a file or folder in its place`);
}

/** What only Rostrum may see. One that holds the workflow or the home is hidden too, but what is needed in it is shown. */
function ownFolders(disk: Disk, { root, state, workflowDir, home }: Locations): string[] {
  const needed = [workflowDir, home].map((path) => follow(disk, path).real);
  return [root, ...state]
    .map((path) => follow(disk, path).real)
    .filter((folder) => !needed.some((path) => isWithin(path, folder)));
}

function writable(disk: Disk, { write, inPlace, workflowDir }: Locations): string[] {
  return [...write, ...(inPlace ? [workflowDir] : [])].map((path) => follow(disk, path).real);
}

/** What `read` and `write` name. */
function askedFor(disk: Disk, where: Locations): Mount[] {
  const home = follow(disk, where.home).real;
  const read = where.read.flatMap((path) => show(disk, path));
  const inHome = read.some(({ kind, path }) => kind === "read" && isWithin(home, path))
    ? disk.names(home).flatMap((name) => (WRITTEN_IN_HOME.includes(name) ? [] : entryOf(disk, join(home, name))))
    : [];
  const mounts = [
    ...read.filter(({ path }) => path !== home),
    ...where.write.flatMap((path) => show(disk, path, "write")),
  ];
  const open = writable(disk, where);
  const planted = mounts.find(({ kind, path }) => kind === "link" && open.some((folder) => isWithin(path, folder)));
  if (planted) {
    throw sandboxError(
      `\`sandbox.read\` or \`sandbox.write\` leads through the link ${planted.path}, which code inside could have made; name its target`,
    );
  }
  return [...inHome, ...mounts];
}

/** A link is shown as one, without what it leads to. */
function entryOf(disk: Disk, path: string): Mount[] {
  const entry = disk.entry(path);
  if (entry === undefined || entry.kind === "other") return [];
  return [entry.kind === "link" ? { kind: "link", path, target: entry.target } : { kind: "read", path }];
}

/** They run outside or steer later runs, so they are read-only even in a folder that is writable. */
function namedMounts(disk: Disk, where: Locations): Mount[] {
  const { personal } = boundsOf(disk, where);
  const open = writable(disk, where);
  const isOpen = (path: string): boolean => open.some((folder) => isWithin(path, folder));
  return where.named.flatMap((named) => {
    const { real, kind, links } = follow(disk, named);
    if (kind === undefined || kind === "other" || personal.some((path) => isWithin(path, real))) return [];
    // An agent's `env` may hold a key, and nothing inside needs this file.
    if (basename(named) === "agents.toml" && !isOpen(real)) return [];
    // Nothing can be mounted on a link, so the folder that holds it becomes read-only.
    const kept = links.map((link): Mount => {
      if (open.includes(dirname(link.path))) throw linkInTheWay(link.path);
      return isOpen(link.path) ? { kind: "read", path: dirname(link.path) } : link;
    });
    const leadsOut = links.some(({ path }) => isOpen(path)) && !isOpen(real);
    return leadsOut ? kept : [...kept, { kind: "read", path: real }];
  });
}
