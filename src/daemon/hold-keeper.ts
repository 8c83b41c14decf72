import type { IssueBrief, IssueRecord } from "../model/record.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { isAttached } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import type { Coordination } from "./coordination.ts";

/** The daemon's side of `attach`: it says when a held issue is the person's, and ends a hold whose process has died. */
export class HoldKeeper {
  readonly #store: Store;
  readonly #coordination: Coordination;
  /** The ids of the issues that are held. */
  readonly #held = new Set<string>();

  constructor(coordination: Coordination) {
    this.#store = coordination.current().context.store;
    this.#coordination = coordination;
  }

  note(records: readonly IssueRecord[]): void {
    for (const { issue, hold } of records) if (hold) this.#held.add(issue.id);
  }

  /** Settles when the holds that it found dead have been ended. */
  async check(): Promise<void> {
    const { records, tasks } = this.#coordination.state();
    const ending: Promise<void>[] = [];
    for (const id of this.#held) {
      const record = this.#store.journal.record(id);
      if (!record?.hold) this.#held.delete(id);
      else if (!isAttached(this.#store.file, record)) ending.push(this.#end(record.issue, record.hold.id));
      else if (!record.hold.granted && records.get(id)?.attached && !tasks.has(id))
        this.#coordination.record(record.issue, { type: "attach_granted", hold: record.hold.id });
    }
    await Promise.all(ending);
  }

  /** The person's agent must be gone before another starts on its conversation. */
  async #end(issue: IssueBrief, hold: string): Promise<void> {
    this.#held.delete(issue.id);
    await new ProcessTree(hold).end();
    if (this.#store.journal.record(issue.id)?.hold?.id === hold) this.#coordination.record(issue, { type: "detached", hold });
  }
}
