import type { CoordinatorPort } from "./ports.ts";

/** After a question that failed, as when a cluster's coordinator restarts. */
const ASK_AGAIN_MS = 1000;

/** Watches, for the length of one turn, for a message from `say --now`. One that came before the turn does not count. */
export class UrgentWatch {
  /** What was urgent when `signal` aborted, oldest first. */
  messages: readonly string[] = [];
  readonly #came = new AbortController();
  readonly #stopped = new AbortController();
  /** Aborts when a message comes. */
  readonly signal: AbortSignal = this.#came.signal;
  readonly #coordinator: CoordinatorPort;
  #known: number | null;
  #retry: NodeJS.Timeout | undefined;

  /** `known` is how many are queued already, or null if that must be asked. */
  constructor(coordinator: CoordinatorPort, known: number | null) {
    this.#coordinator = coordinator;
    this.#known = known;
  }

  start(): void {
    this.#watch().catch(() => {
      if (!this.#stopped.signal.aborted) this.#retry = setTimeout(() => this.start(), ASK_AGAIN_MS);
    });
  }

  stop(): void {
    clearTimeout(this.#retry);
    // Given no reason, it would make an error with a stack trace at the end of every turn.
    this.#stopped.abort("the turn has ended");
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopped;
    while (this.#coordinator.urgentMessages && !signal.aborted) {
      const messages = await this.#coordinator.urgentMessages(this.#known, signal);
      this.#known ??= messages.length;
      if (signal.aborted || messages.length <= this.#known) continue;
      this.messages = messages;
      return this.#came.abort();
    }
  }
}
