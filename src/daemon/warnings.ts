// Which of the daemon's own warnings still hold. One with a `subject` ends as soon as that has recovered.
import type { EventOf } from "../model/event.ts";
import { MINUTE_MS } from "../model/time.ts";
import type { Store } from "../store/store.ts";

/** A warning whose cause recurs is stored again after this long. */
export const REPEAT_WARNING_MS: number = 10 * MINUTE_MS;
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
