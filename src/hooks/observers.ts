import { randomUUID } from "node:crypto";
import { messageOf } from "../model/error.ts";
import { LIMITS } from "../model/limits.ts";
import { ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { type HookInvocation, runHooks } from "./run-hooks.ts";

/** Runs observer hooks beside the runs. One issue's events stay in order, and no issue waits for another's. */
export class Observers {
  /** For each issue, the promise of its last queued event. Events with no issue are under null. */
  readonly #queues = new Map<string | null, Promise<void>>();
  #queued = 0;
  #dropped = 0;

  notify(issueId: string | null, invocation: HookInvocation): void {
    if (invocation.hooks.length === 0) return;
    if (this.#queued >= LIMITS.observerQueue) {
      const full = `the observer queue is at its limit of ${LIMITS.observerQueue} events`;
      invocation.emit({ type: "warning", message: `${full}; dropped ${invocation.event} (${++this.#dropped} so far)` });
      return;
    }
    this.#queued++;
    const queue = (this.#queues.get(issueId) ?? Promise.resolve()).then(async () => {
      const owner = randomUUID();
      await runHooks({ ...invocation, env: ownedBy(invocation.env, owner) }).catch((error: unknown) =>
        invocation.emit({ type: "warning", message: messageOf(error) }),
      );
      await new ProcessTree(owner).end();
      this.#queued--;
      if (this.#queues.get(issueId) === queue) this.#queues.delete(issueId);
    });
    this.#queues.set(issueId, queue);
  }

  /** Waits for what is queued for one issue, or for all. Each hook's timeout bounds the wait. */
  async drain(issueId?: string): Promise<void> {
    await (issueId === undefined ? Promise.all(this.#queues.values()) : this.#queues.get(issueId));
  }
}
