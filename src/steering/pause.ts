// A person's pause of all work. It is an event, so it works the same with or without a daemon.
import { describePause, isInForce, outlastsRestart, type Pause, pausedEvent } from "../model/pause.ts";
import { excerpt } from "../model/text.ts";
import { startOfDay } from "../model/time.ts";
import { dailyPause, hasDailyLimit } from "../scheduler/pauses.ts";
import { isLocked } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import type { Budget } from "../workflow/workflow.ts";

/**
 * The pauses that hold now. With no daemon, that is those which its start would take up, and `budget` tells whether the
 * daily limit has been changed since it stopped.
 */
export function pausesInForce({ journal, file }: Store, now: number, budget?: Budget): Pause[] {
  const stored = journal.pauses().filter((pause) => isInForce(pause, now));
  if (isLocked(file)) return stored;
  if (budget === undefined) return stored.filter(outlastsRestart);
  const daily = hasDailyLimit(budget) ? dailyPause(budget, journal.spentSince(startOfDay(now)), now) : undefined;
  return [...stored.filter(({ cause }) => cause === "person"), ...(daily ? [daily] : [])];
}

/** Gives what was done, in words. */
export function pauseAll(store: Store, { now = false, reason = "" }: { now?: boolean; reason?: string }): string {
  const why = excerpt(reason) || "a person asked for it";
  store.journal.append(null, pausedEvent({ cause: "person", agent: null, reason: why, until: null, interrupts: now }));
  const underWay = now ? "turns are being interrupted" : "what is running goes on to its end";
  return `paused: nothing starts or is merged until \`rostrum resume\`, and ${underWay}`;
}

/** Also has a paused account tried again at once. A daily limit or a rate limit stays, and is named. */
export function resumeAll(store: Store, budget?: Budget): string {
  return store.transaction(() => {
    const pauses = pausesInForce(store, Date.now(), budget);
    const ended = pauses.filter(({ cause }) => cause === "person" || cause === "account");
    for (const { cause, agent } of ended) store.journal.append(null, { type: "resumed", cause, agent });
    const left = pauses.filter((pause) => !ended.includes(pause)).map(describePause);
    if (left.length === 0) return ended.length > 0 ? "resumed" : "nothing is paused";
    return `${ended.length > 0 ? "resumed, but " : ""}${left.join("; ")}`;
  });
}
