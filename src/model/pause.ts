// Why work is not being started. One kind of thing serves a person, a daily limit, a rate limit and an account's fault.
import type { EventOf } from "./event.ts";
import { iso } from "./time.ts";

/** `tracker` is the tracker's rate limit, which also stops it being read. `account` is an agent's login, quota or billing. */
export type PauseCause = "person" | "daily_limit" | "rate_limit" | "account" | "tracker";

export interface Pause {
  readonly cause: PauseCause;
  /** The agent whose runs wait; null if all do. */
  readonly agent: string | null;
  readonly reason: string;
  /** When it ends or, for an account, when one run is tried. Null if only `rostrum resume` ends it. */
  readonly until: number | null;
  /** Turns that are under way are interrupted too. */
  readonly interrupts: boolean;
  /** For an account: how often in a row it has been refused, and on which issue last. */
  readonly refusals?: { readonly count: number; readonly id: string };
}

/** There is at most one pause with each key. */
export function pauseKey({ cause, agent }: Pick<Pause, "cause" | "agent">): string {
  return agent === null ? cause : `${cause} ${agent}`;
}

/** The first release stored only `what`, `until` and `reason`. */
export function pauseOf(event: EventOf<"paused">): Pause {
  const { what, cause = what === "tracker" ? what : "rate_limit", agent = null, interrupts = false } = event;
  return { cause, agent, reason: event.reason, until: event.until, interrupts, refusals: event.refusals };
}

export function pausedEvent(pause: Pause): EventOf<"paused"> {
  return { type: "paused", what: pause.cause === "tracker" ? "tracker" : "agents", ...pause };
}

/** An account's pause lasts past its `until`, until the model answers. */
export function isInForce({ cause, until }: Pause, now: number): boolean {
  return until === null || until > now || cause === "account";
}

/** Any other cause is found again, if it still holds. */
export function outlastsRestart({ cause }: Pause): boolean {
  return cause === "person" || cause === "daily_limit";
}

/** Whether a batch ends at it, rather than waits for it. */
export function endsBatch({ cause }: Pause): boolean {
  return cause !== "rate_limit" && cause !== "tracker";
}

export function describePause({ cause, agent, reason, until }: Pause): string {
  const subject = agent === null ? "all work is" : `the runs of the agent ${agent} are`;
  const time = until === null ? "`rostrum resume`" : iso(until);
  if (cause === "account") return `${subject} paused, and one is tried at ${time}: ${reason}`;
  const isLimit = cause === "rate_limit" || cause === "tracker";
  return `${subject} paused ${isLimit ? "for a rate limit or an overload " : ""}until ${time}: ${reason}`;
}

/** What commands, the API and the `paused` observer give of a pause. */
export interface PauseReport extends Pick<Pause, "cause" | "agent" | "reason"> {
  readonly until: string | null;
  readonly message: string;
}

export function pauseReportOf(pause: Pause): PauseReport {
  const { cause, agent, reason, until } = pause;
  return { cause, agent, reason, until: until === null ? null : iso(until), message: describePause(pause) };
}
