import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { isOutOfDescriptors } from "../model/error.ts";
import { OWNERS } from "./environment.ts";
import { groupMarkIn } from "./group-marker.ts";

export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** The pid together with the start time: unlike a pid, it is never reused. */
  readonly identity: string;
  readonly owners: readonly string[];
}

const OWNERS_ENTRY = new RegExp(`(?:^|[\\0 ])${OWNERS}=([^\\0 ]*)`);

/** Every process that we can see. It may hold some that have just exited; `isStillLive` tells. */
export function listProcesses(): ProcessEntry[] {
  return process.platform === "linux" ? fromProc() : fromPs();
}

/** A process that is found to have exited is in no later list. */
export function isStillLive({ pid, identity }: ProcessEntry): boolean {
  const isLive = process.platform !== "linux" || identityOf(pid) === identity;
  if (!isLive) cache.delete(String(pid));
  return isLive;
}

/** Undefined if the process has ended. Linux only. */
export function identityOf(pid: number): string | undefined {
  return statOf(String(pid))?.identity;
}

/** The identity of a process that has no children, where Linux says so outright. That costs far less than a list. */
export function identityIfChildless(pid: number): string | undefined {
  const stat = statOf(String(pid));
  return stat?.threads === 1 && readProc(String(pid), `task/${pid}/children`) === "" ? stat.identity : undefined;
}

function ownersIn(environment: string): string[] {
  return OWNERS_ENTRY.exec(environment)?.[1]?.split(",") ?? [];
}

/** How long entries are cached. Reading all of /proc is slow, and a pid is not reused this soon. */
const CACHE_MS = 1000;
/** The parent of the kernel's own threads, which have no environment. */
const KERNEL_PID = 2;

let cache = new Map<string, ProcessEntry>();
let cachedSince = 0;

function fromProc(): ProcessEntry[] {
  if (performance.now() - cachedSince > CACHE_MS) [cache, cachedSince] = [new Map(), performance.now()];
  return readdirSync("/proc").flatMap((name) => cache.get(name) ?? (/^\d/.test(name) ? read(name) : []));
}

function read(pid: string): ProcessEntry | [] {
  const stat = statOf(pid);
  if (stat === undefined) return [];
  const environment = stat.group === 0 && stat.parent === KERNEL_PID ? null : readProc(pid, "environ");
  const entry = { owners: ownersIn(environment ?? ""), ...stat };
  // In the middle of `exec` the environment reads as empty, so that reading must not stick.
  if (environment !== "") cache.set(pid, entry);
  return entry;
}

function statOf(pid: string): (Omit<ProcessEntry, "owners"> & { readonly threads: number }) | undefined {
  const stat = readProc(pid, "stat");
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ", 20);
  if (!stat || !fields || fields[0] === "Z") return undefined;
  const [parent, group, threads] = [Number(fields[1]), Number(fields[2]), Number(fields[17])];
  return { pid: Number(pid), parent, group, threads, identity: `${pid}@${fields[19]}` };
}

/** Null if the process has exited, or belongs to another user. */
function readProc(pid: string, file: string): string | null {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch (error) {
    if (isOutOfDescriptors(error)) throw error;
    return null;
  }
}

function fromPs(): ProcessEntry[] {
  const table = execFileSync("ps", ["-axwwE", "-o", "uid=,pid=,ppid=,pgid=,state=,lstart=,command="], {
    encoding: "utf8",
    env: { PATH: "/bin:/usr/bin", LC_ALL: "C" },
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return parsePs(table, process.getuid?.());
}

/** A process has the owners that its environment shows, and those that a marker of the user `uid` gives its group. */
export function parsePs(table: string, uid: number | undefined): ProcessEntry[] {
  const rows = [...table.matchAll(/^ *(-?\d+) +(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(.{24}) *(.*)$/gm)];
  const marks = rows.flatMap(([, user, , , , , command = ""]) => (Number(user) === uid && groupMarkIn(command)) || []);
  const ownersOfGroup = new Map(marks.map(({ group, owners }) => [group, owners]));
  return rows.map(([, , pid, parent, group, started, command = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    identity: `${pid}@${started}`,
    owners: [...ownersIn(command), ...(ownersOfGroup.get(Number(group)) ?? [])],
  }));
}

/** The folder that each of this user's running gits works in. */
export function foldersOfGits(): string[] {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("/usr/sbin/lsof", ["-a", "-c", "/^git/", "-d", "cwd", "-Fn"], { encoding: "utf8" });
    return stdout?.match(/(?<=^n).+/gm) ?? [];
  }
  return readdirSync("/proc").flatMap((pid) => {
    try {
      return /^\d/.test(pid) && /^git\b/.test(readProc(pid, "comm") ?? "") ? readlinkSync(`/proc/${pid}/cwd`) : [];
    } catch (error) {
      if (isOutOfDescriptors(error)) throw error;
      // It has exited, or belongs to another user.
      return [];
    }
  });
}
