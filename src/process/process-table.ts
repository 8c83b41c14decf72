import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { whenDescriptorsAllow } from "./descriptors.ts";
import { listProcesses, type ProcessEntry } from "./process-list.ts";

/** One reading of the machine's other processes, in which a tree is found at a cost that depends only on its own size. */
export class ProcessTable {
  readonly #byPid = new Map<number, ProcessEntry>();
  readonly #byOwner = new Map<string, ProcessEntry[]>();
  /** By the pid of their parent, and by that of their group's leader. */
  readonly #below = new Map<number, ProcessEntry[]>();

  constructor(entries: readonly ProcessEntry[] = listProcesses()) {
    for (const entry of entries) {
      if (entry.pid === process.pid) continue;
      this.#byPid.set(entry.pid, entry);
      for (const owner of entry.owners) addTo(this.#byOwner, owner, entry);
      addTo(this.#below, entry.parent, entry);
      addTo(this.#below, entry.group, entry);
    }
  }

  get(pid: number): ProcessEntry | undefined {
    return this.#byPid.get(pid);
  }

  ownedBy(owner: string): readonly ProcessEntry[] {
    return this.#byOwner.get(owner) ?? [];
  }

  /** These processes, their descendants, and the groups that any of them leads. */
  withDescendants(roots: readonly ProcessEntry[]): ProcessEntry[] {
    const found = new Set(roots);
    for (const { pid } of found) for (const next of this.#below.get(pid) ?? []) found.add(next);
    return [...found];
  }
}

function addTo<Key>(index: Map<Key, ProcessEntry[]>, key: Key, entry: ProcessEntry): void {
  const entries = index.get(key);
  if (entries) entries.push(entry);
  else index.set(key, [entry]);
}

/**
 * After a reading that was shared, the next waits this many times as long as it took, so that more can share that one.
 * One that had a single caller is followed by no rest, which would only slow a caller who ends trees one by one.
 */
const REST_FACTOR = 4;
/** A reading that took very long was held up by something else, as when this process was suspended. */
const LONGEST_REST_MS = 200;

let next: Promise<ProcessTable> | undefined;
let callers = 0;
let restUntil = 0;

/**
 * A table that is read after this call, so it misses nothing that the caller has started. All who wait share one
 * reading: its cost grows with the machine's processes, and a thousand runs may end at once.
 */
export function nextProcessTable(): Promise<ProcessTable> {
  callers++;
  next ??= readAfterRest();
  return next;
}

async function readAfterRest(): Promise<ProcessTable> {
  const rest = restUntil - performance.now();
  await (rest >= 1 ? sleep(rest) : nextTurn());
  const isShared = callers > 1;
  [next, callers] = [undefined, 0];
  return whenDescriptorsAllow(() => {
    const began = performance.now();
    const table = new ProcessTable();
    const now = performance.now();
    if (isShared) restUntil = now + Math.min(REST_FACTOR * (now - began), LONGEST_REST_MS);
    return table;
  });
}
