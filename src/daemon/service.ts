import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { trySandbox } from "../machine/confinement.ts";
import { type Host, localHost, workspaceConfigOf } from "../machine/host.ts";
import { oneAtATime } from "../model/async.ts";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import type { Problem } from "../model/problem.ts";
import { DAY_MS } from "../model/time.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { requireGit } from "../process/git.ts";
import { startGuard } from "../process/guard.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { takeLock } from "../store/lock.ts";
import type { Store } from "../store/store.ts";
import { whyUnbounded } from "../workflow/check.ts";
import { type LoadResult, requireWorkflow } from "../workflow/load.ts";
import { fileProblem } from "../workflow/syntax.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { localBase, remoteBase, unpushedIn } from "../workspace/base.ts";
import { repositoryOf } from "../workspace/config.ts";
import type { BatchPlan } from "./coordination.ts";
import { Coordinator } from "./coordinator.ts";
import type { Executor, OpenExecutor } from "./execute-run.ts";
import { recover } from "./recovery.ts";
import { ScheduleKeeper } from "./schedule-keeper.ts";
import { noteRecovery } from "./warnings.ts";
import { openWorkflowContext, type TrackerOptions, type WorkflowContext } from "./workflow-context.ts";

/** How long a shutdown lets requests to the tracker finish. */
const LAST_REQUESTS_MS = 3000;

/** The one instance that works a workflow: it holds the lock, and owns every process that is started for it. */
export class Service {
  readonly #store: Store;
  readonly #host: Host;
  readonly #openExecutor: OpenExecutor;
  readonly #instance = randomUUID();
  readonly #requests = new AbortController();
  readonly #trackerOptions: TrackerOptions;
  #coordinator: Coordinator | undefined;
  #schedules: ScheduleKeeper | undefined;
  readonly #inOrder = oneAtATime();

  constructor(store: Store, env: Env, openExecutor: OpenExecutor) {
    this.#openExecutor = openExecutor;
    this.#store = store;
    // The store's mark lets a successor find our orphans; the instance's lets our guard spare a successor's children.
    const marked = ownedBy(ownedBy(env, store.id), this.#instance);
    this.#host = localHost(store.id, marked);
    setMaxListeners(0, this.#requests.signal);
    this.#trackerOptions = {
      env,
      signal: this.#requests.signal,
      warn: (text) => this.#coordinator?.warn(null, text, "tracker_settings"),
    };
  }

  /**
   * Works until the batch is done or `signal` aborts, and leaves nothing running. `plan` says what to work on, and
   * `onStart` is called when all is ready; both under the lock.
   */
  async work(
    loaded: LoadResult,
    signal: AbortSignal,
    plan: (context: WorkflowContext) => Promise<BatchPlan>,
    onStart?: (coordinator: Coordinator) => Promise<void>,
  ): Promise<void> {
    const workflow = requireWorkflow(loaded);
    const { journal } = this.#store;
    const unlock = takeLock(this.#store.file);
    this.#store.waitWithoutLimit((warning) => this.#coordinator?.warn(null, warning));
    const dismissGuard = startGuard(this.#instance);
    const expiry = setInterval(() => journal.expireTranscripts(), DAY_MS);
    const abandonRequests = (): void => void setTimeout(() => this.#requests.abort(), LAST_REQUESTS_MS).unref();
    signal.addEventListener("abort", abandonRequests, { once: true });
    let executor: Executor | undefined;
    try {
      const context = await this.#prepare(workflow);
      journal.append(null, loadedEvent(workflow, loaded.problems));
      executor = await this.#openExecutor(context, this.#host);
      await recover(context, this.#host, executor);
      journal.expireTranscripts();
      const batch = await plan(context);
      const unbounded = batch === null ? whyUnbounded(workflow) : undefined;
      if (unbounded !== undefined) journal.append(null, { type: "warning", message: unbounded, subject: "budget" });
      this.#coordinator = new Coordinator(context, this.#host, executor, batch);
      await onStart?.(this.#coordinator);
      await this.#workWithSchedules(this.#coordinator, batch, signal);
    } finally {
      signal.removeEventListener("abort", abandonRequests);
      clearInterval(expiry);
      this.#requests.abort();
      await executor?.close();
      await this.#host.observers.drain();
      await new ProcessTree(this.#instance).end();
      await dismissGuard();
      unlock();
    }
  }

  /** Takes up a new version of the workflow, or keeps the last good one and says why. */
  reload({ workflow, problems }: LoadResult): void {
    void this.#inOrder(async () => {
      const coordinator = this.#coordinator;
      // An empty file is valid, but a failed save must not switch every safeguard off.
      const emptied = problems.find(({ code }) => code === "empty_workflow");
      if (emptied) {
        const message = "the file is empty; restore it, or start Rostrum again to use the defaults";
        const refusal: Problem = { ...emptied, severity: "error", message };
        return coordinator?.record(null, { type: "workflow_refused", problems: [refusal] });
      }
      if (workflow === null) return coordinator?.record(null, { type: "workflow_refused", problems });
      try {
        coordinator?.moveTo(await this.#prepare(workflow, coordinator.context));
        coordinator?.record(null, loadedEvent(workflow, problems));
        this.#schedules?.wake();
      } catch (error) {
        const problem = fileProblem(workflow.file, messageOf(error), codeOf(error));
        coordinator?.record(null, { type: "workflow_refused", problems: [problem, ...problems] });
      }
    });
  }

  /** A daemon keeps the schedules for as long as it works. A batch that names no issue first does what is due. */
  async #workWithSchedules(coordinator: Coordinator, batch: BatchPlan, signal: AbortSignal): Promise<void> {
    this.#schedules = new ScheduleKeeper({
      context: () => coordinator.context,
      now: () => Date.now(),
      warn: (message, subject) => coordinator.warn(null, message, subject),
      onCreated: () => batch === null && coordinator.pollNow(),
    });
    if (batch?.members === null) await this.#schedules.catchUp();
    if (batch !== null) return coordinator.work(signal);
    const over = new AbortController();
    const working = coordinator.work(signal).finally(() => over.abort());
    await Promise.allSettled([working, this.#schedules.work(AbortSignal.any([signal, over.signal]))]);
    return working;
  }

  /** Finds what `check` cannot, before any issue pays for it: a missing secret, root variable, base commit or sandbox. */
  async #prepare(workflow: Workflow, current?: WorkflowContext): Promise<WorkflowContext> {
    if (current && workflow.standalone) throw new RostrumError("needs_tracker", "a daemon needs a `tracker`");
    if (current && !isDeepStrictEqual(current.workflow.cluster, workflow.cluster)) {
      throw new RostrumError("needs_restart", "a change to `cluster` takes effect only when Rostrum is started again");
    }
    const config = workspaceConfigOf(workflow, this.#host);
    if (config.mode === "worktree") await requireGit(repositoryOf(config));
    // On a cluster, the workers run the commands.
    if (workflow.cluster === null) await trySandbox(workflow, this.#host);
    const { pullRequest, workspace } = workflow;
    // A base that is fetched need not be here yet.
    const isLocal =
      config.mode === "worktree" && (workspace.baseDeclared || !pullRequest) && !(await remoteBase(config));
    const base = isLocal ? await localBase(config) : null;
    const unpushed = base && pullRequest ? await unpushedIn(config, base) : 0;
    if (unpushed > 0) {
      const advice = "push them first, or remove `workspace.base` to start from the forge's branch";
      const message = `every pull request will publish the unpushed commits in ${config.base} (${unpushed}); ${advice}`;
      this.#store.journal.append(null, { type: "warning", message, subject: "unpushed_base" });
    } else noteRecovery(this.#store, "unpushed_base");
    if (whyUnbounded(workflow) === undefined) noteRecovery(this.#store, "budget");
    // An unchanged tracker and forge are kept, with what they know of rate limits. A new secret must be blanked.
    const services = ({ tracker, forge, server }: Workflow): unknown => [tracker, forge, server.webhookSecret];
    if (current && isDeepStrictEqual(services(current.workflow), services(workflow))) return { ...current, workflow };
    // A tracker that is opened anew says again what is wrong with its settings.
    noteRecovery(this.#store, "tracker_settings");
    return openWorkflowContext(workflow, this.#store, this.#trackerOptions);
  }
}

function loadedEvent({ digest, overrides }: Workflow, problems: LoadResult["problems"]): EventPayload {
  return { type: "workflow_loaded", digest, vars: overrides, problems };
}
