import { once } from "node:events";
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { cleanUp } from "../machine/outside-run.ts";
import { machinePorts } from "../machine/ports.ts";
import { unlessAborted } from "../model/async.ts";
import { messageOf } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import type { IssueRecord } from "../model/record.ts";
import { MINUTE_MS } from "../model/time.ts";
import { toolFailure } from "../model/tool.ts";
import { type Outcome, outcomeOf } from "../runner/outcome.ts";
import type { CoordinatorPort, RunRequest } from "../runner/ports.ts";
import { runIssue } from "../runner/run-issue.ts";
import { branchesInTheWay } from "../workspace/owners.ts";
import { workspaceKey } from "../workspace/paths.ts";
import { pullBase, pullFromCoordinator, pushToCoordinator } from "../workspace/worker-transfer.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";
import { Outbox } from "./outbox.ts";
import type { JobSetup } from "./worker-host.ts";

/** How long after a job its last events wait for the coordinator. */
const LAST_EVENTS_MS = 10 * MINUTE_MS;

export interface JobSignals {
  /** The job must stop. Each of these signals has a message as its reason. */
  readonly stop: AbortSignal;
  /** The job must stop, and must not wait for a coordinator that is away. */
  readonly stopWaiting: AbortSignal;
  /** The worker is shutting down. */
  readonly closing: AbortSignal;
}

/** One job on a worker: the same runner as anywhere, with ports that call the coordinator. */
export class JobRunner {
  readonly #coordinator: CoordinatorClient;
  readonly #setup: JobSetup;
  readonly #request: RunRequest;
  readonly #signals: JobSignals;
  readonly #outbox: Outbox;
  readonly #emit: Emit;
  readonly #abandoned = new AbortController();
  /** Ends the wait for the coordinator. A lapsed lease does not, since what a cut-off agent spent still counts. */
  readonly #stopDelivering: AbortSignal;
  #branch: string | null = null;

  constructor(coordinator: CoordinatorClient, setup: JobSetup, request: RunRequest, signals: JobSignals, log: Emit) {
    this.#coordinator = coordinator;
    this.#setup = setup;
    this.#request = request;
    this.#signals = signals;
    this.#stopDelivering = AbortSignal.any([signals.closing, this.#abandoned.signal]);
    this.#outbox = new Outbox({
      sendEvents: (first, events) => coordinator.call("record", { first, events }, this.#stopDelivering),
      sendCommits: async () => {
        if (this.#branch === null) return;
        await pushToCoordinator(setup.config, this.#branch, (commits) =>
          coordinator.call("upload", commits, this.#stopDelivering),
        );
      },
    });
    this.#emit = (event) => {
      log(event);
      this.#outbox.emit(event);
    };
  }

  /** Never rejects. `onIdle` is called when the runner has ended its processes, and only the delivery is left. */
  run(onIdle: () => void): Promise<Outcome> {
    return this.#withDelivery(async () => {
      const record = await this.#prepareBranch();
      // Node holds on to a combined signal, and so to the whole run, until it has aborted.
      const over = new AbortController();
      const canceled = AbortSignal.any([this.#signals.stop, this.#outbox.broken, over.signal]);
      const { workflow, host } = this.#setup;
      const coordinator = this.#coordinatorPort();
      const ports = { coordinator, ...machinePorts(workflow, host, this.#request.runId, coordinator.emit) };
      const outcome = await runIssue(workflow, { ...this.#request, record }, ports, canceled);
      over.abort();
      onIdle();
      return outcome;
    });
  }

  cleanUp(): Promise<Outcome> {
    return this.#withDelivery(async () => {
      const { issue, record } = this.#request;
      this.#branch = record.workspace?.branch ?? null;
      await cleanUp(this.#setup.host, { workflow: this.#setup.workflow, issue, record }, this.#emit);
      return { status: "succeeded", error: null };
    });
  }

  /** Sends what is left when the job is over, such as the observers' events. */
  async leave(observing: boolean): Promise<void> {
    await this.#setup.host.observers.drain(this.#request.issue.id);
    const timer = setTimeout(() => this.#abandoned.abort(), LAST_EVENTS_MS);
    await this.#outbox.flush();
    if (observing) await this.#coordinator.call("leave", null, this.#stopDelivering).catch(() => {});
    clearTimeout(timer);
  }

  /** The outcome of `work`, once its events and commits are with the coordinator. */
  async #withDelivery(work: () => Promise<Outcome>): Promise<Outcome> {
    const { stop, stopWaiting, closing } = this.#signals;
    const canceled = (): Outcome => ({ status: "canceled", error: String(stop.reason) });
    const outcome = await work().catch((error: unknown) => (stop.aborted ? canceled() : outcomeOf(error)));
    await this.#flush(true);
    const { broken } = this.#outbox;
    if (stopWaiting.aborted && (broken.aborted || !closing.aborted)) return canceled();
    return broken.aborted ? { status: "failed", error: String(broken.reason) } : outcome;
  }

  /**
   * Waits for the outbox, except after a lapsed lease, when that could take for ever. In a shutdown it gives up soon.
   */
  async #flush(commits: boolean): Promise<void> {
    const { stopWaiting, closing } = this.#signals;
    const flushed = this.#outbox.flush(commits);
    const done = new AbortController();
    if (!stopWaiting.aborted)
      await Promise.race([flushed, once(stopWaiting, "abort", { signal: done.signal }).catch(() => {})]);
    done.abort();
    if (closing.aborted) await flushed;
  }

  /** Fetches the issue's branch, and gives its record as it holds on this machine. */
  async #prepareBranch(): Promise<IssueRecord> {
    const { config } = this.#setup;
    const { issue, record: given } = this.#request;
    const { stopWaiting } = this.#signals;
    const here = given.workspace?.host === config.host;
    const record = here ? given : { ...given, progress: { ...given.progress, sessions: [] } };
    if (config.mode !== "worktree") return record;

    const key = workspaceKey(issue.identifier);
    mkdirSync(config.root, { recursive: true });
    const usual = join(realpathSync.native(config.root), key);
    const refs = record.workspace?.branch ? [] : await branchesInTheWay(config);
    const { workspace, branch, tip, fresh } = await this.#coordinator.call(
      "branch",
      { refs, path: usual },
      stopWaiting,
    );
    const current = here && !workspace.removed && existsSync(workspace.path);
    await pullFromCoordinator(config, {
      branch,
      tip,
      path: current ? workspace.path : usual,
      holds: fresh ? "nothing" : current ? "current" : "stale",
      download: (have) => this.#coordinator.call("download", { have }, stopWaiting),
      warn: (message) => this.#emit({ type: "warning", message }),
    });
    const base = record.landing?.round?.merge;
    if (base) await pullBase(config, base, (have) => this.#coordinator.call("downloadBase", { have }, stopWaiting));
    this.#branch = branch;
    return { ...record, workspace };
  }

  #coordinatorPort(): CoordinatorPort {
    const coordinator = this.#coordinator;
    const { stopWaiting } = this.#signals;
    return {
      emit: this.#emit,
      // An approval must be stored as used before its step starts.
      markStarted: async () => {
        await this.#flush(false);
        return coordinator.call("markStarted", null, stopWaiting).catch(() => this.#request.issue);
      },
      // This comes between any two steps, so a worker that is lost never takes more than the last one with it.
      refreshIssue: async () => {
        await this.#flush(false);
        return coordinator.call("refreshIssue", null, stopWaiting);
      },
      queuedMessages: async () => {
        await this.#flush(false);
        return this.#outbox.broken.aborted || stopWaiting.aborted
          ? []
          : coordinator.call("queuedMessages", null, stopWaiting);
      },
      urgentMessages: async (known, signal) => {
        // Until the coordinator hears that a message was sent, it would give that message again.
        await unlessAborted(this.#flush(false), signal);
        const over = AbortSignal.any([stopWaiting, signal]);
        return unlessAborted(coordinator.call("urgentMessages", { known }, over), signal);
      },
      callTool: (name, input) =>
        coordinator
          .call("callTool", { name, input }, stopWaiting)
          .catch((error: unknown) => toolFailure(messageOf(error))),
    };
  }
}
