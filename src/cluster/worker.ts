import { setMaxListeners } from "node:events";
import type { temporal } from "@temporalio/proto";
import { declares } from "../hooks/declaration.ts";
import { concealedIn } from "../machine/host.ts";
import { messageOf } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import type { IssueBrief } from "../model/record.ts";
import { serializeWithout } from "../model/redaction.ts";
import type { Env } from "../process/environment.ts";
import type { ClusterSettings, Workflow } from "../workflow/workflow.ts";
import { CoordinatorClient } from "./coordinator-client.ts";
import { JobRunner, type JobSignals } from "./job-runner.ts";
import { Lease } from "./lease.ts";
import { type JobTicket, queueOf, ticketSchema } from "./protocol.ts";
import { Slots } from "./semaphore.ts";
import { sleepUnlessAborted, Temporal, unpack } from "./temporal.ts";
import { WorkerHost } from "./worker-host.ts";

type Task = temporal.api.workflowservice.v1.PollActivityTaskQueueResponse;

/** A worker that has refused a job leaves the shared queue to the others for this long. */
const AFTER_REFUSAL_MS = 3000;

interface WorkerOptions {
  readonly workflow: Workflow;
  readonly cluster: ClusterSettings;
  readonly slots: number;
  readonly env: Env;
  readonly signal: AbortSignal;
  onReady(worker: { readonly name: string; readonly root: string }): void;
  /** Told of the events of this worker's jobs, and of its own warnings. */
  onEvent(issue: IssueBrief | null, event: EventPayload): void;
}

/** Works a cluster's jobs until `signal` aborts, and leaves nothing running. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { workflow, cluster, env, onEvent } = options;
  const warn = (message: string): void => onEvent(null, { type: "warning", message });
  const host = new WorkerHost(workflow, cluster, env);
  try {
    const orphans = await host.endOrphans();
    if (orphans > 0) warn(`ended ${orphans} processes that an earlier worker left`);
    await host.requireSandbox();
    const temporal = await Temporal.connect(cluster, { identity: host.name, dir: workflow.dir, env, warn });
    options.onReady({ name: host.name, root: host.root });
    await new Worker(temporal, host, options).work().finally(() => temporal.close());
  } finally {
    await host.close();
  }
}

class Worker {
  readonly #temporal: Temporal;
  readonly #host: WorkerHost;
  readonly #options: WorkerOptions;
  readonly #slots: Slots;
  readonly #secrets: readonly string[];
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<void>>();
  #refusal: { readonly reason: string; readonly at: number } | undefined;

  constructor(temporal: Temporal, host: WorkerHost, options: WorkerOptions) {
    this.#temporal = temporal;
    this.#host = host;
    this.#options = options;
    this.#slots = new Slots(options.slots);
    this.#secrets = concealedIn(options.workflow, options.env);
    setMaxListeners(0, this.#closing.signal);
  }

  async work(): Promise<void> {
    const { signal } = this.#options;
    const close = (): void => this.#closing.abort(`the worker ${this.#host.name} was shut down`);
    if (signal.aborted) close();
    signal.addEventListener("abort", close, { once: true });
    await Promise.all([this.#poll(null), this.#poll(this.#host.name)]);
    while (this.#inFlight.size > 0) await Promise.all(this.#inFlight);
  }

  /** The shared queue is asked only with a slot to fill. The worker's own always is, which shows that it is alive. */
  async #poll(worker: string | null): Promise<void> {
    const closing = this.#closing.signal;
    const taskQueue = { name: queueOf({ taskQueue: this.#options.cluster.task_queue, worker }) };
    while (!closing.aborted) {
      if (worker === null) {
        if (this.#refusal)
          await sleepUnlessAborted(Math.max(0, this.#refusal.at + AFTER_REFUSAL_MS - Date.now()), closing);
        await this.#slots.untilFree(closing);
      }
      const task = await this.#temporal.poll((it, who) => it.pollActivityTaskQueue({ ...who, taskQueue }), closing);
      if (task) this.#track(this.#holdJob(task));
    }
  }

  #track(work: Promise<void>): void {
    const tracked = work
      .catch((error: unknown) => this.#log(null, { type: "warning", message: `dropped a job: ${messageOf(error)}` }))
      .finally(() => this.#inFlight.delete(tracked));
    this.#inFlight.add(tracked);
  }

  /** Keeps a job from its arrival until it is given back to Temporal, which is only when its processes are gone. */
  async #holdJob({ taskToken, input, workflowExecution }: Task): Promise<void> {
    const ticket = ticketSchema.parse(unpack(input)[0]);
    const lease = new Lease(this.#temporal, taskToken, ticket.id, this.#host.name);
    const closing = this.#closing.signal;
    const stopWaiting = AbortSignal.any([closing, lease.lapsed]);
    const signals = { closing, stopWaiting, stop: AbortSignal.any([stopWaiting, lease.canceled]) };
    const needsSlot = ticket.runId !== null;
    // A slot may have gone to a returning issue since the poll began. Another worker can then have this job.
    const admitted =
      !needsSlot || (ticket.worker === null ? this.#slots.tryTake() : await this.#slots.take(signals.stop));
    let holdsSlot = admitted && needsSlot;
    const releaseSlot = (): void => {
      if (holdsSlot) this.#slots.release();
      holdsSlot = false;
    };
    const coordinator = new CoordinatorClient(this.#temporal, workflowExecution ?? {}, ticket, this.#secrets);
    try {
      if (admitted) await this.#runJob(ticket, coordinator, signals, releaseSlot);
    } finally {
      releaseSlot();
      await this.#temporal
        .callUntilAnswered((service, who) => service.respondActivityTaskCompleted({ ...who, taskToken }), stopWaiting)
        .finally(() => lease.release());
    }
  }

  async #runJob(
    ticket: JobTicket,
    coordinator: CoordinatorClient,
    signals: JobSignals,
    releaseSlot: () => void,
  ): Promise<void> {
    const details = await coordinator.call("join", { worker: this.#host.name }, signals.stopWaiting);
    const setup = this.#host.setupFor(details);
    if (typeof setup === "string") {
      if (setup !== this.#refusal?.reason) this.#log(null, { type: "warning", message: `refusing work: ${setup}` });
      this.#refusal = { reason: setup, at: Date.now() };
      await coordinator.call("refuse", { reason: setup }, signals.stopWaiting);
      return;
    }
    this.#refusal = undefined;

    // The job's id marks the processes, since another worker on this machine may get the same run.
    const request = { ...details.request, runId: ticket.id };
    const runner = new JobRunner(coordinator, setup, request, signals, (event) => this.#log(request.issue, event));
    const outcome = await (ticket.runId === null ? runner.cleanUp() : runner.run(releaseSlot));
    const observing = declares(setup.workflow.hooks, "turn_end");
    try {
      await coordinator.call("finish", { outcome, observing }, signals.stopWaiting);
    } finally {
      this.#track(runner.leave(observing));
    }
  }

  #log(issue: IssueBrief | null, event: EventPayload): void {
    this.#options.onEvent(issue, JSON.parse(serializeWithout(this.#secrets, event)));
  }
}
