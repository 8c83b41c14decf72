import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { observeWithoutIssue } from "../machine/outside-run.ts";
import { messageOf } from "../model/error.ts";
import type { EventPayload, RostrumEvent } from "../model/event.ts";
import { triggers } from "../model/event-table.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { type Pause, pausedEvent, pauseReportOf } from "../model/pause.ts";
import type { IssueBrief, IssueRecord, Standing } from "../model/record.ts";
import { watchClock } from "../model/time.ts";
import type { Spend } from "../model/usage.ts";
import { onDescriptorWait } from "../process/descriptors.ts";
import { advance } from "../scheduler/advance.ts";
import {
  type Batch,
  type Decision,
  type Input,
  initialState,
  type SchedulerState,
  summaryOf,
} from "../scheduler/state.ts";
import { StoreError } from "../store/database.ts";
import { type Dispatch, noteRateLimit } from "./dispatch.ts";
import { EventWriter } from "./event-writer.ts";
import type { Executor } from "./execute-run.ts";
import { claim, executeRun } from "./execute-run.ts";
import { HoldKeeper } from "./hold-keeper.ts";
import { PauseKeeper } from "./pause-keeper.ts";
import { type Fetcher, fetcherFor } from "./pull-request.ts";
import { adoptOrphanWorkspaces } from "./recovery.ts";
import { StartQueue } from "./start-queue.ts";
import { callOff, noteClosed, syncTracker } from "./sync-tracker.ts";
import { poll, refresh, type TrackerReader } from "./tracker-reads.ts";
import { noteRecovery, RecentWarnings } from "./warnings.ts";
import { Watcher } from "./watcher.ts";
import type { WorkflowContext } from "./workflow-context.ts";
import { Refresher } from "./workflow-context.ts";

/** How soon an event from another process, such as a steering command, is read from the store. */
const CATCH_UP_MS = 200;
/** Runs that start in one turn of the event loop share a fetch and a read of the tracker. */
const STARTS_AT_ONCE = 10;

export interface CoordinatorOptions {
  readonly context: WorkflowContext;
  readonly host: Host;
  readonly executor: Executor;
  /** Null for a daemon, which never runs out of work. */
  readonly batch: (Batch & { readonly id: string }) | null;
}

/** Carries out the scheduler's decisions, and tells it what came of them. */
export class Coordinator {
  #context: WorkflowContext;
  #refresher: Refresher;
  #fetcher: Fetcher;
  readonly #options: CoordinatorOptions;
  #state: SchedulerState;
  #inputs: Input[] = [];
  #soon: NodeJS.Immediate | undefined;
  #later: NodeJS.Timeout | undefined;
  readonly #writer: EventWriter;
  readonly #watcher: Watcher;
  readonly #pauses: PauseKeeper;
  readonly #holds: HoldKeeper;
  readonly #runs = new Map<string, AbortController>();
  readonly #underWay = new Set<Promise<void>>();
  readonly #starts = new StartQueue();
  readonly #warnings = new RecentWarnings();
  /** The last event that was stored before the records were read. */
  readonly #loadedSeq: number;
  readonly #reader: TrackerReader = {
    context: () => this.#context,
    state: () => this.#state,
    feed: (input) => this.#feed(input),
    report: (what, error, subject) => this.#report(null, what, error, subject),
    fail: (error) => this.#fail(error),
  };
  readonly #over = new AbortController();
  readonly #clockStep = watchClock();
  #failure: unknown;

  constructor(options: CoordinatorOptions) {
    const { context, batch } = options;
    this.#context = context;
    this.#refresher = new Refresher(context.tracker);
    this.#fetcher = fetcherFor(context, options.host);
    this.#options = options;
    this.#writer = new EventWriter(context.store, (error) => this.#fail(error));
    this.#loadedSeq = context.store.journal.lastSeq();
    const records = context.store.journal.recordsToSchedule();
    this.#state = initialState(new Map(records.map((record) => [record.issue.id, summaryOf(record)])), batch);
    this.#watcher = new Watcher({
      current: () => ({ context: this.#context, fetcher: this.#fetcher }),
      host: options.host,
      only: batch?.members ?? null,
      onDue: (ids) => this.#feed({ type: "look_due", ids }),
      onFailure: (what, error, subject) =>
        error instanceof StoreError ? this.#fail(error) : this.warn(null, `${what}: ${messageOf(error)}`, subject),
      signal: this.#over.signal,
    });
    this.#pauses = new PauseKeeper({
      context: () => this.#context,
      record: (event) => this.record(null, event),
      feed: (input) => this.#feed(input),
      interrupt: (id, reason) => this.#runs.get(id)?.abort(reason),
      onBegin: (pause) => this.#announcePause(pause),
    });
    this.#holds = new HoldKeeper(context.store, (issue, event) => this.record(issue, event));
    this.#holds.note(records);
    this.#inputs.push({ type: "look_due", ids: this.#watcher.note(records) });
  }

  get context(): WorkflowContext {
    return this.#context;
  }

  get state(): SchedulerState {
    return this.#state;
  }

  get spentToday(): Spend {
    return this.#pauses.spentToday;
  }

  /** Works until the batch is done or `signal` aborts, and then until every run has wound down. */
  async work(signal: AbortSignal): Promise<void> {
    const { journal } = this.#context.store;
    const unsubscribe = journal.subscribe((event) => this.#onEvent(event));
    const stopWarning = onDescriptorWait((warning) => this.warn(null, warning));
    const catchingUp = setInterval(() => {
      this.#catchUp();
      this.#holds.check(this.#state).catch((error: unknown) => this.#fail(error));
    }, CATCH_UP_MS);
    const over = AbortSignal.any([signal, this.#over.signal]);
    this.#pauses.start();
    // Before the first decision, or a batch would pass over an issue whose `attach` was killed.
    await this.#holds.check(this.#state).catch((error: unknown) => this.#fail(error));
    this.#feed();
    for (const record of journal.records("running")) this.#reattach(record);
    // Another process may have steered an issue, or begun a hold, since the records were read.
    const changed = new Set(journal.eventsAfter(this.#loadedSeq, undefined, -1).map((event) => event.issue_id));
    for (const id of changed) if (id !== null) this.#feedRecord(id);
    if (this.#options.batch === null && !this.#options.executor.detached) void this.#adoptOrphanWorkspaces();
    if (!over.aborted) await new Promise((resolve) => over.addEventListener("abort", resolve));

    this.#over.abort();
    clearImmediate(this.#soon);
    clearTimeout(this.#later);
    for (const run of this.#runs.values()) run.abort("Rostrum is stopping");
    await Promise.all(this.#underWay);
    await this.#options.host.observers.drain();
    this.#writer.flush();
    clearInterval(catchingUp);
    unsubscribe();
    stopWarning();
    if (this.#failure !== undefined) throw this.#failure;
  }

  /** From now on, new tasks use this version of the workflow. */
  moveTo(context: WorkflowContext): void {
    if (context.tracker !== this.#context.tracker) this.#refresher = new Refresher(context.tracker);
    this.#fetcher = fetcherFor(context, this.#options.host);
    this.#context = context;
    this.#pauses.onWorkflowChange();
    this.#inputs = this.#inputs.concat(this.#starts.withdrawAll());
    this.pollNow();
  }

  pollNow(): void {
    this.#feed({ type: "poll_requested" });
  }

  /** A forge says that something has changed. The commits that it named are a hint of what to look at. */
  lookNow(commits: ReadonlySet<string>): void {
    this.#watcher.lookAt(commits);
    this.pollNow();
  }

  /** Stores an event. If the store fails, all work stops: what cannot be recorded must not be done. */
  record(issue: IssueBrief | null, event: EventPayload): void {
    this.#writer.record(issue, event);
    // A worker forgets an event once it has been handed over.
    if (this.#options.executor.detached) this.#writer.flush();
  }

  /** A warning that recurs is stored only now and then, unless its `subject` has recovered in between. */
  warn(issue: IssueBrief | null, message: string, subject?: string): void {
    if (this.#over.signal.aborted || !this.#warnings.admit(`${issue?.id} ${message}`, subject, performance.now()))
      return;
    this.record(issue, { type: "warning", message, subject });
  }

  /** Tells the scheduler what has happened. Inputs that come together are taken together. */
  #feed(...inputs: Input[]): void {
    if (this.#over.signal.aborted) return;
    this.#inputs.push(...inputs);
    this.#soon ??= setImmediate(() => this.#schedule());
  }

  #schedule(): void {
    // Nothing may start once `rostrum pause` has returned, though its event is not yet due to be read.
    this.#catchUp();
    const now = Date.now();
    const inputs = [...this.#starts.withdraw(this.#inputs, now), ...this.#inputs];
    const { state, decisions, wakeAt, drained } = advance(this.#state, inputs, this.#context.workflow, now);
    this.#state = state;
    this.#inputs = [];
    this.#soon = undefined;
    clearTimeout(this.#later);
    if (drained) return this.#over.abort();
    this.#later = setTimeout(() => this.#feed(), Math.min(wakeAt - now, MAX_TIMER_MS));
    for (const decision of decisions) if (!this.#over.signal.aborted) this.#perform(decision, now);
    this.#startNextRuns();
  }

  /** The API, signals and steering are heard before the next few. */
  #startNextRuns(): void {
    for (let count = 0; count < STARTS_AT_ONCE && !this.#over.signal.aborted; count++) {
      const next = this.#starts.take();
      if (next) this.#task(next.issue, () => this.#run(next.issue, next.standing));
    }
    if (!this.#starts.isEmpty) this.#feed();
  }

  /** Waits end at times of the system's clock, so when that steps back they must move with it. */
  #followClock(): void {
    const ms = this.#clockStep();
    if (ms === 0) return;
    this.#feed({ type: "clock_stepped_back", ms });
    this.#pauses.followClock(ms);
    this.warn(null, `the system's clock stepped back by ${Math.round(ms / 1000)} s; polls and retries keep their pace`);
    for (const { issue, standing, pending_writes = [] } of this.#context.store.journal.records()) {
      if (standing.kind === "retrying") this.record(issue, { type: "retry_moved", due_at: standing.due_at - ms });
      for (const write of pending_writes) {
        this.record(issue, { type: "write_pending", ...write, due_at: write.due_at - ms });
      }
    }
  }

  #onEvent(event: RostrumEvent): void {
    this.#pauses.onEvent(event);
    if (event.type === "recovered") this.#warnings.forget(event.subject);
    const id = event.issue_id;
    if (id === null) return;
    if (triggers(event, "reread_issue")) this.#feed({ type: "issue_changed", id });
    if (triggers(event, "reschedule")) this.#feedRecord(id);
  }

  #feedRecord(id: string): void {
    const record = this.#context.store.journal.record(id);
    if (!record) return;
    this.#holds.note([record]);
    this.#feed(
      { type: "record_changed", id, record: summaryOf(record) },
      { type: "look_due", ids: this.#watcher.note([record]) },
    );
  }

  #perform(decision: Decision, now: number): void {
    switch (decision.type) {
      case "poll":
        // A batch looks once at each issue, and does not wait for more to happen.
        if (this.#options.batch === null) void this.#watcher.survey(null);
        return void this.#poll();
      case "refresh":
        return void refresh(this.#reader, decision.ids);
      case "stop":
        return this.#runs.get(decision.id)?.abort(decision.reason);
      case "run":
        return this.#starts.add(decision, now);
      case "sync_tracker":
        return this.#task(decision.issue, () => this.#syncTracker(decision.issue));
      case "look":
        return this.#task(decision.issue, () => this.#watcher.look(decision.issue));
      case "call_off":
        return this.#callOff(decision.id);
      case "remove":
        return this.#task(decision.issue, () => this.#remove(decision.issue));
    }
  }

  async #poll(): Promise<void> {
    // Only a survey finds a request that has been reopened, and a batch must know of it before it can be done.
    if (this.#options.batch !== null && !this.state.hasPolled) await this.#watcher.survey(null);
    await poll(this.#reader);
  }

  /** `work` gives the issue as it left it, if it knows. */
  #task(issue: Issue, work: () => Promise<Issue | undefined>): void {
    const { id } = issue;
    // A task starts from the stored record, which may be ahead of the summary that it was decided on.
    if (this.#writer.holds(id)) this.#writer.flush();
    const task = work()
      .then(
        (seen): Input => ({ type: "task_ended", id, seen }),
        (error: unknown): Input => {
          this.#report(issue, "could not finish with the issue", error);
          return { type: "task_ended", id, failed: true };
        },
      )
      .then((ended) => {
        this.#underWay.delete(task);
        this.#feed(ended);
      });
    this.#underWay.add(task);
  }

  async #run(issue: Issue, standing: Standing): Promise<Issue | undefined> {
    const { host, executor, batch } = this.#options;
    const controller = new AbortController();
    const dispatch: Dispatch = {
      context: this.#context,
      refresher: this.#refresher,
      fetcher: this.#fetcher,
      reattached: standing.kind === "running",
      host,
      executor,
      issue,
      batchId: this.#context.workflow.standalone ? null : (batch?.id ?? null),
      emit: (event) => {
        this.#pauses.onRunEvent(issue.id, event, dispatch.context.workflow);
        this.record(issue, event);
      },
      pauses: this.#pauses,
      handOver: () => this.#feed({ type: "handed_over", id: issue.id }),
      lastSeen: () => this.#state.seen.get(issue.id)?.issue ?? issue,
      canceled: controller.signal,
    };
    if (this.#over.signal.aborted) return undefined;
    const runId = standing.kind === "running" ? standing.run_id : claim(dispatch, standing);
    if (runId === undefined) return undefined;
    this.#runs.set(issue.id, controller);
    if (dispatch.reattached) this.#pauses.onReattach(issue.id);
    try {
      return (await executeRun(dispatch, runId)).lastSeen;
    } finally {
      this.#runs.delete(issue.id);
    }
  }

  #reattach({ issue: brief, standing }: IssueRecord): void {
    const known = this.#context.store.journal.lastRunStart(brief.id).started?.whole_issue ?? normalizeIssue(brief);
    this.#feed({ type: "reattached", id: brief.id, state: brief.state });
    this.#task(known, async () =>
      this.#run((await this.#refresher.read(brief.id).catch(() => null)) ?? known, standing),
    );
  }

  #syncTracker(issue: Issue): Promise<Issue | undefined> {
    return syncTracker(this.#context, issue, () => this.#options.host.observers.drain(issue.id));
  }

  #callOff(id: string): void {
    const brief = this.#context.store.journal.record(id)?.issue;
    if (brief) this.#task(normalizeIssue(brief), () => callOff(this.#context, brief));
  }

  async #remove(issue: Issue): Promise<undefined> {
    const { workflow, store } = this.#context;
    const record = store.journal.record(issue.id);
    if (!record || !summaryOf(record).hasWorkspace) return;
    noteClosed(this.#context, issue);
    await this.#options.executor.cleanUp(workflow, issue, record, (event) => this.record(issue, event));
  }

  async #adoptOrphanWorkspaces(): Promise<void> {
    try {
      const config = workspaceConfigOf(this.#context.workflow, this.#options.host);
      for (const id of await adoptOrphanWorkspaces(this.#context, config)) {
        this.#feedRecord(id);
        this.#feed({ type: "issue_changed", id });
      }
      noteRecovery(this.#context.store, "orphan_workspaces");
    } catch (error) {
      this.#report(null, "could not look for the workspaces of terminal issues", error, "orphan_workspaces");
    }
  }

  #announcePause(pause: Pause): void {
    const { host, batch } = this.#options;
    const { message: _, ...report } = pauseReportOf(pause);
    observeWithoutIssue(host, {
      workflow: this.#context.workflow,
      batchId: batch?.id ?? null,
      event: "paused",
      payload: { what: pausedEvent(pause).what, ...report },
      emit: (event) => this.record(null, event),
    });
  }

  #report(issue: IssueBrief | null, what: string, error: unknown, subject?: string): void {
    if (error instanceof StoreError) this.#fail(error);
    else if (noteRateLimit({ pauses: this.#pauses }, error) === undefined)
      this.warn(issue, `${what}: ${messageOf(error)}`, subject);
  }

  #catchUp(): void {
    try {
      this.#followClock();
      this.#context.store.journal.deliverNewEvents();
      this.#pauses.checkDay();
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    if (!this.#over.signal.aborted) this.#failure = error;
    this.#over.abort();
  }
}
