// Which of the daemon's own warnings still hold. One with a `subject` ends as soon as that has recovered.
import type { EventOf, RostrumEvent } from "../model/event.ts";
import type { IssueBrief } from "../model/record.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Store } from "../store/store.ts";

/** A warning whose cause recurs is stored again after this long. */
const REPEAT_WARNING_MS: number = 10 * MINUTE_MS;
const EVENTS_READ = 50;

type Warning = EventOf<"warning"> & { readonly at: number };

/** The latest of each message, oldest first. A warning is also over once it has failed to recur. */
export function warningsInForce({ history }: Store, now: number): Warning[] {
  let warnings: Warning[] = [];
  for (const event of history.before(null, ["warning", "recovered"], undefined, EVENTS_READ)) {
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

/** The coordinator's warnings. One that recurs is stored only now and then, unless its subject has recovered in between. */
export class Warnings {
  readonly #store: Store;
  readonly #record: (issue: IssueBrief | null, warning: EventOf<"warning">) => void;
  /** Those that were stored lately, by issue and message, the oldest first. */
  readonly #recent = new Map<string, { readonly at: number; readonly subject?: string }>();
  /** The subjects that are known to have no warning. Each poll finds some in order, and that must cost nothing. */
  readonly #inOrder = new Set<string>();

  constructor(store: Store, record: (issue: IssueBrief | null, warning: EventOf<"warning">) => void) {
    this.#store = store;
    this.#record = record;
  }

  warn(issue: IssueBrief | null, message: string, subject?: string): void {
    const now = performance.now();
    for (const [old, { at }] of this.#recent) {
      if (now - at <= REPEAT_WARNING_MS) break;
      this.#recent.delete(old);
    }
    const key = `${issue?.id} ${message}`;
    if (this.#recent.has(key)) return;
    this.#recent.set(key, { at: now, subject });
    this.#record(issue, { type: "warning", message, subject });
  }

  noteRecovery(subject: string): void {
    if (this.#inOrder.has(subject)) return;
    noteRecovery(this.#store, subject);
    this.#inOrder.add(subject);
  }

  /** Takes every stored event. */
  onEvent(event: RostrumEvent): void {
    if (event.type === "warning" && event.subject) this.#inOrder.delete(event.subject);
    if (event.type !== "recovered") return;
    for (const [key, { subject }] of this.#recent) if (subject === event.subject) this.#recent.delete(key);
  }
}
