import { workspaceConfigOf } from "../machine/host.ts";
import { workspaceAt } from "../machine/ports.ts";
import { messageOf } from "../model/error.ts";
import type { IssueRecord } from "../model/record.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { isAttached } from "../store/lock.ts";
import { deliveredCommitOf } from "../workspace/diff.ts";
import { isReady } from "../workspace/open.ts";
import type { Coordination } from "./coordination.ts";
import { REOPEN } from "./sync-tracker.ts";

/** The daemon's side of `attach`: it says when a held issue is the person's, and ends a hold whose process has died. */
export class HoldKeeper {
  readonly #coordination: Coordination;
  /** The ids of the issues that are held. */
  readonly #held = new Set<string>();
  /** Those whose hold is being ended. No new one is granted until the workspace is left alone. */
  readonly #ending = new Set<string>();

  constructor(coordination: Coordination) {
    this.#coordination = coordination;
  }

  note(records: readonly IssueRecord[]): void {
    for (const { issue, hold } of records) if (hold) this.#held.add(issue.id);
  }

  /** Settles when the holds that it found dead have been ended. */
  async check(): Promise<void> {
    const { store } = this.#coordination.current().context;
    const { records, tasks } = this.#coordination.state();
    const ending: Promise<void>[] = [];
    for (const id of this.#held) {
      if (this.#ending.has(id)) continue;
      const record = store.journal.storedRecord(id);
      if (!record?.hold) this.#held.delete(id);
      else if (!isAttached(store.file, record)) ending.push(this.#end(record, record.hold.id));
      else if (!record.hold.granted && records.get(id)?.attached && !tasks.has(id))
        this.#coordination.record(record.issue, { type: "attach_granted", hold: record.hold.id });
    }
    await Promise.all(ending);
  }

  async #end(held: IssueRecord, hold: string): Promise<void> {
    const { issue, standing } = held;
    const { store } = this.#coordination.current().context;
    this.#ending.add(issue.id);
    // The person's agent must be gone before another starts on its conversation.
    await new ProcessTree(hold).end();
    // Any other issue has a run ahead, which commits what is left.
    const changed = standing.kind === "complete" && (await this.#commitWhatIsLeft(held));
    store.transaction(() => {
      const now = store.journal.recordWithoutOutputs(issue);
      // Left complete, the work could land without these changes, or with no step having checked them.
      if (changed && now.standing.kind === "complete") {
        store.journal.append(issue, { type: "rework_started", cause: "a person changed the work", afresh: false });
        store.journal.append(issue, REOPEN);
      }
      if (now.hold?.id === hold) store.journal.append(issue, { type: "detached", hold });
    });
    this.#ending.delete(issue.id);
  }

  /** Whether the person's session has left changes. What cannot be committed, or looked at, counts as one. */
  async #commitWhatIsLeft(held: IssueRecord): Promise<boolean> {
    const { issue, workspace: ref } = held;
    const { host, current, record } = this.#coordination;
    const config = workspaceConfigOf(current().context.workflow, host);
    const warn = (message: string): void => record(issue, { type: "warning", message });
    if (!ref?.branch || !isReady(ref, config)) return false;
    try {
      const workspace = await workspaceAt(config, ref, warn);
      const result = await workspace.prepare();
      if ("commit" in result && result.commit)
        record(issue, { type: "committed", commit: result.commit, branch: ref.branch });
      if ("sendBack" in result || result.commit !== null) return true;
      // The person, or their agent, may have committed it all.
      const delivered = deliveredCommitOf(held);
      if (delivered !== undefined) return delivered !== (await workspace.commitOfFiles());
      return held.changed === false && (await workspace.hasWork()) === true;
    } catch (error) {
      warn(`could not commit what \`rostrum attach\` left: ${messageOf(error)}`);
      return true;
    }
  }
}
