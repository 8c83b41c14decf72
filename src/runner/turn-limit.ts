import type { Emit, EventOf, EventPayload } from "../model/event.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { addSpend, NO_SPEND } from "../model/usage.ts";

/** About what the store adds to an event's own fields: its time, its issue, and its entries in the indexes. */
const ROW_BYTES = 200;
/** Past the limit, how long spending may wait to be reported, and so to be held against the budget. */
const REPORT_MS = 1000;

/** An event that waits for the end of its turn. */
interface Held {
  readonly event: EventPayload;
  readonly bytes: number;
}

/**
 * Bounds what one agent's turn adds to the store. The turn's start passes as it happens. Of the rest, only the end, the
 * last message and the last failed call are kept, and they pass when the turn ends. Spending is never left out.
 */
export class TurnLimit {
  readonly #agent: string;
  readonly #emit: Emit;
  #passedBytes = 0;
  #leftOutBytes = 0;
  /** Oldest first. */
  #held = new Set<Held>();
  #heldBytes = 0;
  #lastMessage: Held | undefined;
  #lastFailure: Held | undefined;
  #spent: EventOf<"spent"> | undefined;
  #session: EventOf<"session_saved"> | undefined;
  #reportTimer: NodeJS.Timeout | undefined;

  constructor(agent: string, emit: Emit) {
    this.#agent = agent;
    this.#emit = emit;
  }

  readonly emit = (event: EventPayload): void => {
    const bytes = Buffer.byteLength(JSON.stringify(event)) + ROW_BYTES;
    if (this.#passedBytes < LIMITS.turnStartBytes) this.#pass(event, bytes);
    else if (event.type === "spent" || event.type === "session_saved") this.#reportSoon(event);
    // A copy, because a string that was cut from a longer one keeps all of that in memory.
    else this.#hold({ event: structuredClone(event), bytes });
  };

  /** Passes what was held, and starts the count anew. */
  endTurn(): void {
    const [held, leftOut] = [this.#held, this.#leftOutBytes];
    this.#held = new Set();
    this.#passedBytes = this.#heldBytes = this.#leftOutBytes = 0;
    this.#lastMessage = this.#lastFailure = undefined;
    if (leftOut > 0)
      this.#notice(`about ${Math.ceil(leftOut / 1024)} KB of this turn are left out here; its end follows`);
    for (const { event } of held) this.#emit(event);
    this.#report();
  }

  #pass(event: EventPayload, bytes: number): void {
    this.#passedBytes += bytes;
    this.#emit(event);
    if (this.#passedBytes < LIMITS.turnStartBytes) return;
    const [start, end] = [LIMITS.turnStartBytes, LIMITS.turnEndBytes].map(formatBytes);
    this.#notice(
      `this turn's transcript is past the limit of ${start}; its last ${end} will follow when the turn ends`,
    );
  }

  #hold(latest: Held): void {
    const { event } = latest;
    if (event.type === "agent_text") this.#lastMessage = latest;
    if (event.type === "tool_finished" && event.failed) this.#lastFailure = latest;
    this.#held.add(latest);
    this.#heldBytes += latest.bytes;
    for (const oldest of this.#held) {
      if (this.#heldBytes <= LIMITS.turnEndBytes) return;
      if (oldest === this.#lastMessage || oldest === this.#lastFailure) continue;
      this.#held.delete(oldest);
      this.#heldBytes -= oldest.bytes;
      this.#leftOutBytes += oldest.bytes;
    }
  }

  #reportSoon(event: EventOf<"spent" | "session_saved">): void {
    if (event.type === "session_saved") this.#session = event;
    else {
      const { usage, cost_usd } = addSpend({ ...NO_SPEND, ...this.#spent }, event);
      this.#spent = { ...event, usage, cost_usd };
    }
    this.#reportTimer ??= setTimeout(() => this.#report(), REPORT_MS);
  }

  #report(): void {
    const due = [this.#spent, this.#session];
    clearTimeout(this.#reportTimer);
    this.#spent = this.#session = this.#reportTimer = undefined;
    for (const event of due) if (event) this.#emit(event);
  }

  #notice(message: string): void {
    this.#emit({ type: "agent_notice", agent: this.#agent, message });
  }
}
