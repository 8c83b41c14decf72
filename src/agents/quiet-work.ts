import type { AgentEvent } from "./session.ts";

/** The work of a turn that sends nothing while it lasts. It reports when the first begins, and when the last ends. */
export class QuietWork<Key> {
  readonly #underWay = new Set<Key>();
  readonly #onEvent: (event: AgentEvent) => void;

  constructor(onEvent: (event: AgentEvent) => void) {
    this.#onEvent = onEvent;
  }

  get underWay(): Key[] {
    return [...this.#underWay];
  }

  set(work: Key, isUnderWay: boolean): void {
    const before = this.#underWay.size > 0;
    if (isUnderWay) this.#underWay.add(work);
    else this.#underWay.delete(work);
    if (before !== this.#underWay.size > 0) this.#onEvent({ type: "quiet_work", underWay: !before });
  }
}
