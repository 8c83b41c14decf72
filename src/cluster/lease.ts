import { startTimedGuard } from "../process/guard.ts";
import { LEASE_SECONDS } from "./protocol.ts";
import { failedWith, sleepUnlessAborted, type Temporal } from "./temporal.ts";

/**
 * Temporal Cloud bills each heartbeat, so they are as rare as they can be: cancellation comes back on one, and `stop`
 * must take under 3 s.
 */
const HEARTBEAT_MS = 2000;
/** After one that failed, since the lease is running out. */
const RETRY_MS = 1000;
const HEARTBEAT_DEADLINE_MS = 3000;

/** A worker's right to a job. Each heartbeat that Temporal answers renews it. */
export class Lease {
  readonly #canceled = new AbortController();
  readonly #lapsed = new AbortController();
  readonly #released = new AbortController();
  /** The coordinator wants the job stopped. */
  readonly canceled: AbortSignal = this.#canceled.signal;
  /** Temporal has not answered in time, and is about to give the job up. */
  readonly lapsed: AbortSignal = this.#lapsed.signal;
  readonly #worker: string;
  readonly #guard: ReturnType<typeof startTimedGuard>;
  #expiry: NodeJS.Timeout | undefined;
  /** The last heartbeat was refused for a limit. */
  #overLimit = false;

  /** `owner` marks the job's processes. They are ended when the lease has lapsed, even if this process is frozen. */
  constructor(temporal: Temporal, taskToken: Uint8Array, owner: string, worker: string) {
    this.#worker = worker;
    this.#guard = startTimedGuard(owner, LEASE_SECONDS + 1);
    this.#renew(performance.now());
    void this.#sendHeartbeats(temporal, taskToken);
  }

  async release(): Promise<void> {
    this.#released.abort();
    clearTimeout(this.#expiry);
    await this.#guard.dismiss();
  }

  async #sendHeartbeats(temporal: Temporal, taskToken: Uint8Array): Promise<void> {
    const released = this.#released.signal;
    while (!released.aborted) {
      const sentAt = performance.now();
      let interval = HEARTBEAT_MS;
      try {
        const { cancelRequested } = await temporal.call(
          (service, who) => service.recordActivityTaskHeartbeat({ ...who, taskToken }),
          HEARTBEAT_DEADLINE_MS,
        );
        if (released.aborted) return;
        this.#overLimit = false;
        this.#renew(sentAt);
        if (cancelRequested) this.#canceled.abort("the coordinator stopped it");
      } catch (error) {
        if (failedWith(error, "notFound")) return this.#lapse();
        this.#overLimit = failedWith(error, "exhausted");
        interval = RETRY_MS;
      }
      await sleepUnlessAborted(Math.max(0, sentAt + interval - performance.now()), released);
    }
  }

  /**
   * Counts from when the heartbeat was sent, since Temporal may have restarted its own timeout at any time after that.
   */
  #renew(sentAt: number): void {
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#lapse(), sentAt + LEASE_SECONDS * 1000 - performance.now());
    this.#guard.renew();
  }

  #lapse(): void {
    const cause = this.#overLimit ? ", which refused its heartbeats with RESOURCE_EXHAUSTED" : "";
    this.#lapsed.abort(`the worker ${this.#worker} was cut off from Temporal${cause}`);
  }
}
