import type { Issue } from "../model/issue.ts";
import { oneAtATime } from "../model/queue.ts";
import type { Tracker } from "../trackers/tracker.ts";

/**
 * Reads single issues in batches: those asked for while one request is under way share the next. None joins a request
 * that has already left, since its answer could predate what the asker has just done.
 */
export class Refresher {
  readonly #tracker: Tracker;
  readonly #inTurn = oneAtATime();
  #next: { readonly ids: Set<string>; readonly issues: Promise<Issue[]> } | undefined;

  constructor(tracker: Tracker) {
    this.#tracker = tracker;
  }

  /** Null if the issue is gone. */
  async read(id: string): Promise<Issue | null> {
    if (this.#next === undefined) {
      const ids = new Set<string>();
      const issues = this.#inTurn(() => {
        this.#next = undefined;
        return this.#tracker.byIds([...ids]);
      });
      this.#next = { ids, issues };
    }
    this.#next.ids.add(id);
    return (await this.#next.issues).find((issue) => issue.id === id) ?? null;
  }
}
