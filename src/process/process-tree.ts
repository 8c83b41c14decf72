import { setTimeout as sleep } from "node:timers/promises";
import { whenDescriptorsAllow } from "./descriptors.ts";
import { identityIfChildless, isStillLive, type ProcessEntry } from "./process-list.ts";
import { nextProcessTable, ProcessTable } from "./process-table.ts";

const TERM_GRACE_MS = 1500;
const KILL_GRACE_MS = 5000;
const RECHECK_MS = 20;

/** The processes that list an owner in `ROSTRUM_OWNERS`, with their descendants and the groups that they lead. */
export class ProcessTree {
  readonly #owner: string;
  /** Identities by pid. Once found, a process stays a member even if it loses its parent. */
  readonly #known = new Map<number, string>();

  constructor(owner: string) {
    this.#owner = owner;
  }

  /**
   * Adds a child of ours that has not exited, even if it has cleared its environment, and its descendants: after its
   * exit nothing may tie them to it.
   */
  async adopt(pid: number, isRunning: () => boolean): Promise<void> {
    const identity = await whenDescriptorsAllow(() => (isRunning() ? identityIfChildless(pid) : undefined));
    if (identity !== undefined) return void this.#known.set(pid, identity);
    const table = await nextProcessTable();
    // Once the child has been waited for, its pid may be another's.
    const child = isRunning() ? table.get(pid) : undefined;
    if (child) this.#known.set(pid, child.identity);
    this.#findIn(table);
  }

  members(): ProcessEntry[] {
    return this.#findIn(new ProcessTable()).filter(isStillLive);
  }

  /** Sends TERM, then KILL, and returns once all are gone, with how many there were. */
  async end(): Promise<number> {
    const asked = new Set<string>();
    let began: number | undefined;
    let killed = false;
    for (;;) {
      // A member that has exited since the reading may have left a child, so only a table without any is the end.
      const listed = this.#findIn(await nextProcessTable());
      began ??= performance.now();
      const waited = performance.now() - began;
      // A process that is stuck in the kernel, or is now another user's, must not hang us.
      if (listed.length === 0 || (killed && waited > TERM_GRACE_MS + KILL_GRACE_MS)) return asked.size;
      killed = waited > TERM_GRACE_MS;
      const members = await whenDescriptorsAllow(() => listed.filter(isStillLive));
      for (const { pid, identity } of members) {
        if (killed) signal(pid, "SIGKILL");
        else if (!asked.has(identity)) signal(pid, "SIGTERM");
        asked.add(identity);
      }
      if (members.length > 0) await sleep(RECHECK_MS);
    }
  }

  #findIn(table: ProcessTable): ProcessEntry[] {
    const known = [...this.#known].flatMap(([pid, identity]) => {
      const entry = table.get(pid);
      return entry?.identity === identity ? entry : [];
    });
    const members = table.withDescendants([...table.ownedBy(this.#owner), ...known]);
    for (const { pid, identity } of members) this.#known.set(pid, identity);
    return members;
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It exited since it was listed.
  }
}
