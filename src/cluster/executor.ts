import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { type Executor, localExecutor } from "../daemon/execute-run.ts";
import { noteRecovery } from "../daemon/warnings.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { RostrumError } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import type { IssueRecord } from "../model/record.ts";
import { DAY_MS } from "../model/time.ts";
import type { Outcome } from "../runner/outcome.ts";
import type { CoordinatorPort, RunRequest } from "../runner/ports.ts";
import type { Store } from "../store/store.ts";
import type { ClusterSettings, Workflow } from "../workflow/workflow.ts";
import { FrameServer } from "./frames.ts";
import type { JobEnding } from "./job-workflow.ts";
import type { JobTicket } from "./protocol.ts";
import { sleepUnlessAborted, Temporal } from "./temporal.ts";
import { Jobs } from "./temporal-jobs.ts";
import { type ActiveJob, type JobSpec, WorkerRpcServer } from "./worker-rpc-server.ts";

/** A run that keeps killing its workers, such as by using up their memory, must not be restarted for ever. */
const MAX_WORKER_LOSSES = 5;
const WARN_WAITING_MS = 2000;
const REPEAT_WARNING_MS = 60_000;
const AFTER_REFUSAL_MS = 1000;
/** After this long, a worker is no longer expected back to clean up. */
const GIVE_UP_CLEANUP_MS = DAY_MS;

export async function openCluster(
  { workflow, store }: WorkflowContext,
  settings: ClusterSettings,
  host: Host,
): Promise<Executor> {
  const temporal = await Temporal.connect(settings, {
    identity: `coordinator@${hostname()}`,
    dir: workflow.dir,
    env: host.env,
    warn: (message, subject) => storeWarning(store, message, subject),
    recovered: (subject) => tryToStore(() => noteRecovery(store, subject)),
  });
  return new ClusterExecutor(temporal, settings.task_queue, store, host);
}

/** Hands runs and cleanups to workers, and finds a run another worker when it loses one. */
class ClusterExecutor implements Executor {
  readonly detached = true;
  readonly #temporal: Temporal;
  readonly #taskQueue: string;
  readonly #store: Store;
  readonly #host: Host;
  readonly #jobs: Jobs;
  readonly #rpcServer: WorkerRpcServer;
  readonly #closed = new AbortController();
  readonly #serving: Promise<void>;
  readonly #warnedAt = new Map<string, number>();
  /** By worker: since when it has failed to pick up cleanups, and when it was last sent one. */
  readonly #absences = new Map<string, { readonly since: number; readonly askedAt: number }>();

  constructor(temporal: Temporal, taskQueue: string, store: Store, host: Host) {
    this.#temporal = temporal;
    this.#taskQueue = taskQueue;
    this.#store = store;
    this.#host = host;
    this.#jobs = new Jobs(temporal, `${taskQueue}/coordinator/${store.id}`);
    this.#rpcServer = new WorkerRpcServer(store);
    setMaxListeners(0, this.#closed.signal);
    this.#serving = this.#jobs.serve(new FrameServer(this.#rpcServer.handle), this.#closed.signal);
  }

  async run(workflow: Workflow, request: RunRequest, ports: CoordinatorPort, canceled: AbortSignal): Promise<Outcome> {
    let spec = { workflow, request, ports, config: workspaceConfigOf(workflow, this.#host) };
    const warn = (message: string): void => ports.emit({ type: "warning", message });
    let holder = workerWithWorkspace(request.record);
    let result = this.#rpcServer.isInherited(request)
      ? await this.#reattach(spec, canceled)
      : await this.#runJob(spec, holder, canceled);

    for (let losses = 0; result !== undefined; result = await this.#runJob(spec, holder, canceled)) {
      const { ending, outcome, refusal, worker } = result;
      if (outcome && outcome.status !== "canceled") return outcome;
      if (canceled.aborted) return { status: "canceled", error: String(canceled.reason) };
      if (ending === "canceled") return { status: "canceled", error: "its workflow was canceled in Temporal" };

      if (ending === "unclaimed") {
        warn(`the worker ${holder}, which has the workspace, does not answer; the issue goes to another`);
        holder = null;
      } else if (refusal !== undefined) {
        const [latest] = this.#store.journal.latestDaemonEvents("workflow_loaded");
        if (latest?.digest !== workflow.digest) return { status: "canceled", error: "the workflow has changed" };
        this.#warnThrottled(`the worker ${worker} refuses work: ${refusal}`);
        await sleepUnlessAborted(AFTER_REFUSAL_MS, canceled);
      } else if (worker !== undefined || ending === "lost") {
        const loss = outcome?.error ?? `the worker${worker ? ` ${worker}` : ""} was lost`;
        if (++losses === MAX_WORKER_LOSSES)
          return { status: "failed", error: `${loss}, the ${losses}th time in this run` };
        warn(`${loss}; starting a new attempt`);
        spec = { ...spec, request: { ...request, afterLoss: true } };
        holder = workerWithWorkspace(this.#store.journal.recordOrNew(request.issue));
      }
    }
    return { status: "canceled", error: "Rostrum was ended before this run reached Temporal" };
  }

  async cleanUp(workflow: Workflow, issue: Issue, record: IssueRecord, emit: Emit): Promise<void> {
    const holder = workerWithWorkspace(record);
    if (holder === null) return localExecutor(this.#host).cleanUp(workflow, issue, record, emit);
    const absence = this.#absences.get(holder);
    // Each try at an absent worker takes seconds, and it may hold many workspaces.
    if (absence === undefined || Date.now() - absence.askedAt > REPEAT_WARNING_MS / 2) {
      const request = { runId: randomUUID(), batchId: null, issue, record, tools: [] };
      const spec = { workflow, request, ports: null, config: workspaceConfigOf(workflow, this.#host) };
      // The signal is already aborted, so that a cleanup cannot hold up a shutdown while Temporal is unreachable.
      const { ending, outcome, refusal } = await this.#runJob(spec, holder, AbortSignal.abort());
      if (ending === "unclaimed")
        this.#absences.set(holder, { since: absence?.since ?? Date.now(), askedAt: Date.now() });
      else this.#absences.delete(holder);
      if (outcome?.status === "succeeded") return;
      const why = outcome?.error ?? refusal;
      if (why) throw new RostrumError("cleanup_failed", `the worker ${holder} did not clean up: ${why}`);
    }
    if (absence && this.#absences.has(holder) && Date.now() - absence.since > GIVE_UP_CLEANUP_MS) {
      return emit({ type: "workspace_removed", saved: `${record.workspace?.path} on the lost worker ${holder}` });
    }
    throw new RostrumError("cleanup_failed", `the worker ${holder}, which has the workspace, does not answer`);
  }

  async close(): Promise<void> {
    await this.#rpcServer.drain();
    this.#closed.abort();
    await this.#serving;
    await this.#temporal.close();
  }

  /** Resumes serving the job that the previous coordinator started for this run, if there is one. */
  async #reattach(spec: JobSpec, canceled: AbortSignal): Promise<JobResult | undefined> {
    const { runId, issue, record } = spec.request;
    try {
      const job = await this.#jobs.latest(issue.id, canceled);
      if (job?.ticket.runId !== runId) return undefined;
      const active = { ...spec, worker: job.ticket.worker ?? workerWithWorkspace(record) ?? undefined };
      return this.#serveJob(job.ticket, active, () => this.#jobs.ending(job, canceled));
    } finally {
      this.#rpcServer.markReattached(issue.id);
    }
  }

  async #runJob(spec: JobSpec, worker: string | null, stopWaiting: AbortSignal): Promise<JobResult> {
    const { runId, issue } = spec.request;
    const taskQueue = this.#taskQueue;
    const ticket = { id: randomUUID(), issueId: issue.id, runId: spec.ports && runId, taskQueue, worker };
    const active: ActiveJob = { ...spec };
    this.#rpcServer.markReattached(issue.id);
    const waiting = setTimeout(() => {
      if (active.worker !== undefined || spec.ports === null) return;
      this.#warnThrottled(
        worker === null
          ? `waiting for a worker with a free slot on the task queue \`${taskQueue}\`; \`rostrum worker\` starts one`
          : `waiting for the worker ${worker}, which has an issue's workspace`,
      );
    }, WARN_WAITING_MS);
    try {
      return await this.#serveJob(ticket, active, async () =>
        this.#jobs.ending(await this.#jobs.start(ticket, stopWaiting), stopWaiting),
      );
    } finally {
      clearTimeout(waiting);
    }
  }

  /** Answers the job's worker until the job has ended. */
  async #serveJob(ticket: JobTicket, active: ActiveJob, until: () => Promise<JobEnding>): Promise<JobResult> {
    this.#rpcServer.activeJobs.set(ticket.id, active);
    try {
      const ending = await until();
      return { ...active, ending };
    } catch (error) {
      if (active.outcome) return { ...active, ending: "returned" };
      throw error;
    } finally {
      this.#rpcServer.activeJobs.delete(ticket.id);
    }
  }

  /** A warning that holds for many issues at once is stored only now and then. */
  #warnThrottled(message: string): void {
    if (Date.now() - (this.#warnedAt.get(message) ?? 0) < REPEAT_WARNING_MS) return;
    this.#warnedAt.set(message, Date.now());
    storeWarning(this.#store, message);
  }
}

type JobResult = ActiveJob & { readonly ending: JobEnding };

function storeWarning({ journal }: Store, message: string, subject?: string): void {
  tryToStore(() => journal.append(null, { type: "warning", message, subject }));
}

function tryToStore(write: () => void): void {
  try {
    write();
  } catch {
    // A store that fails stops the coordinator at its next event, with a better message than could be given here.
  }
}

function workerWithWorkspace({ workspace }: IssueRecord): string | null {
  return workspace === null || workspace.removed ? null : workspace.host;
}
