// Which of the daemon's own warnings still hold. One with a `subject` ends as soon as that has recovered.
import type { EventOf } from "../model/event.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Store } from "../store/store.ts";

/** A warning whose cause recurs is stored again after this long. */
const REPEAT_WARNING_MS: number = 10 * MINUTE_MS;
const EVENTS_READ = 50;

type Warning = EventOf<"warning"> & { readonly at: number };

/** The latest of each message, oldest first. A warning is also over once it has failed to recur. */
export function warningsInForce({ dashboard }: Store, now: number): Warning[] {
  let warnings: Warning[] = [];
  for (const event of dashboard.recentEvents(null, ["warning", "recovered"], EVENTS_READ)) {
    if (event.type === "recovered") warnings = warnings.filter(({ subject }) => subject !== event.subject);
    if (event.type === "warning") warnings = [...warnings.filter(({ message }) => message !== event.message), event];
  }
  return warnings.filter(({ at }) => now - at < REPEAT_WARNING_MS + MINUTE_MS);
}

/** Call it whenever `subject` is found in order. It stores an event only if that ends a warning. */
export function noteRecovery(store: Store, subject: string): void {
  const warning = warningsInForce(store, Date.now()).findLast((each) => each.subject === subject);
  if (warning) store.journal.append(null, { type: "recovered", subject, message: warning.message });
}

/** The warnings that were stored lately, so that one that recurs is stored only now and then. */
export class RecentWarnings {
  /** The oldest first. */
  readonly #stored = new Map<string, { readonly at: number; readonly subject?: string }>();

  /** Whether the warning that `key` stands for is to be stored now. If so, it counts as stored. */
  admit(key: string, subject: string | undefined, now: number): boolean {
    for (const [old, { at }] of this.#stored) {
      if (now - at <= REPEAT_WARNING_MS) break;
      this.#stored.delete(old);
    }
    if (this.#stored.has(key)) return false;
    this.#stored.set(key, { at: now, subject });
    return true;
  }

  /** A subject that has recovered is news when it fails again. */
  forget(recovered: string): void {
    for (const [key, { subject }] of this.#stored) if (subject === recovered) this.#stored.delete(key);
  }
}
