import type { EventPayload } from "../model/event.ts";
import { EVENTS } from "../model/event-table.ts";
import type { IssueBrief } from "../model/record.ts";
import type { PendingEvent } from "../store/journal.ts";
import type { Store } from "../store/store.ts";

const LONGEST_WAIT_MS = 50;

/** Stores events in order. Those that can wait share the next commit, which is most of what an event costs. */
export class EventWriter {
  readonly #store: Store;
  readonly #onFailure: (error: unknown) => void;
  readonly #waiting: PendingEvent[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store, onFailure: (error: unknown) => void) {
    this.#store = store;
    this.#onFailure = onFailure;
  }

  record(issue: IssueBrief | null, event: EventPayload): void {
    this.#waiting.push({ issue, event, at: Date.now() });
    if (EVENTS[event.type].stored === "at_once") this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), LONGEST_WAIT_MS);
  }

  flushIfWaiting(issueId: string): void {
    if (this.#waiting.some(({ issue }) => issue?.id === issueId)) this.flush();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    try {
      if (this.#waiting.length > 0) this.#store.journal.appendAll(this.#waiting.splice(0));
    } catch (error) {
      this.#onFailure(error);
    }
  }
}
