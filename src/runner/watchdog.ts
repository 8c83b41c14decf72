import type { AgentEvent } from "../agents/session.ts";
import type { AgentSettings } from "../agents/settings.ts";
import { Interruption } from "./outcome.ts";

type TimeLimits = Pick<AgentSettings, "name" | "timeoutMs" | "silenceMs" | "stallMs">;

/** An agent that is stuck can go on sending these. */
const NO_PROGRESS = new Set<AgentEvent["type"]>(["notice", "rate_limits", "resumable"]);

/** Aborts a turn that takes too long, falls silent, or shows life but no progress. */
export class Watchdog {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #limits: TimeLimits;
  readonly #outer: AbortSignal;
  readonly #whole: NodeJS.Timeout | undefined;
  readonly #silence: NodeJS.Timeout | undefined;
  /** Undefined during quiet work, which only the other two limits bound. */
  #stall: NodeJS.Timeout | undefined;
  /** Aborts that are due, and are called off if what they waited for is read first. */
  readonly #due = new Map<NodeJS.Timeout | undefined, NodeJS.Immediate>();

  constructor(limits: TimeLimits, outer: AbortSignal) {
    this.#limits = limits;
    this.#whole = this.#abortAfter(limits.timeoutMs, "timed_out", "timed out after");
    this.#silence = this.#abortAfter(limits.silenceMs, "timed_out", "was silent for");
    this.#stall = this.#startStallTimer();
    // `AbortSignal.any` costs several times as much, and `outer` would keep a reference for every turn.
    this.#outer = outer;
    if (outer.aborted) this.#followOuter();
    outer.addEventListener("abort", this.#followOuter);
  }

  readonly #followOuter = (): void => this.#controller.abort(this.#outer.reason);

  note(event: AgentEvent): void {
    this.#silence?.refresh();
    clearImmediate(this.#due.get(this.#silence));
    if (!NO_PROGRESS.has(event.type)) clearImmediate(this.#due.get(this.#stall));
    if (event.type === "quiet_work") {
      clearTimeout(this.#stall);
      this.#stall = event.underWay ? undefined : this.#startStallTimer();
    } else if (!NO_PROGRESS.has(event.type)) this.#stall?.refresh();
  }

  stop(): void {
    this.#outer.removeEventListener("abort", this.#followOuter);
    for (const timer of [this.#whole, this.#silence, this.#stall]) clearTimeout(timer);
    for (const abort of this.#due.values()) clearImmediate(abort);
  }

  #startStallTimer(): NodeJS.Timeout | undefined {
    return this.#abortAfter(this.#limits.stallMs, "stalled", "made no progress for");
  }

  #abortAfter(ms: number | null, status: "timed_out" | "stalled", what: string): NodeJS.Timeout | undefined {
    if (ms === null) return undefined;
    const reason = `the agent ${this.#limits.name} ${what} ${ms} ms`;
    const abort = (): void => this.#controller.abort(new Interruption(status, reason));
    // After a wait for the store, timers fire before the agent's output is read. One more turn of the loop reads it.
    const timer: NodeJS.Timeout = setTimeout(() => this.#due.set(timer, setImmediate(abort)), ms);
    return timer;
  }
}
