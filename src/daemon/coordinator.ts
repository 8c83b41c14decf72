import type { Host } from "../machine/host.ts";
import { messageOf } from "../model/error.ts";
import type { EventPayload, RostrumEvent } from "../model/event.ts";
import { triggers } from "../model/event-table.ts";
import { MAX_TIMER_MS } from "../model/limits.ts";
import type { IssueBrief } from "../model/record.ts";
import { watchClock } from "../model/time.ts";
import type { Spend } from "../model/usage.ts";
import { onDescriptorWait } from "../process/descriptors.ts";
import { advance } from "../scheduler/advance.ts";
import { type Decision, type Input, initialState, type SchedulerState, summaryOf } from "../scheduler/state.ts";
import { StoreError } from "../store/database.ts";
import type { BatchPlan, Coordination, Version } from "./coordination.ts";
import { noteRateLimit } from "./dispatch.ts";
import { EventWriter } from "./event-writer.ts";
import type { Executor } from "./execute-run.ts";
import { HoldKeeper } from "./hold-keeper.ts";
import { PauseKeeper } from "./pause-keeper.ts";
import { fetcherFor } from "./pull-request.ts";
import { adoptOrphanWorkspaces } from "./recovery.ts";
import { StartQueue } from "./start-queue.ts";
import { Tasks } from "./tasks.ts";
import { poll, refresh } from "./tracker-reads.ts";
import { Warnings } from "./warnings.ts";
import { Watcher } from "./watcher.ts";
import { Refresher, type WorkflowContext } from "./workflow-context.ts";

/** How soon an event from another process, such as a steering command, is read from the store. */
const CATCH_UP_MS = 200;
/** Runs that start in one turn of the event loop share a fetch and a read of the tracker. */
const STARTS_AT_ONCE = 10;

/** Carries out the scheduler's decisions, and tells it what came of them. */
export class Coordinator {
  #version: Version;
  #state: SchedulerState;
  #inputs: Input[] = [];
  #soon: NodeJS.Immediate | undefined;
  #later: NodeJS.Timeout | undefined;
  #failure: unknown;
  readonly #coordination: Coordination;
  readonly #writer: EventWriter;
  readonly #watcher: Watcher;
  readonly #pauses: PauseKeeper;
  readonly #holds: HoldKeeper;
  readonly #tasks: Tasks;
  readonly #starts = new StartQueue();
  /** The last event that was stored before the records were read. */
  readonly #loadedSeq: number;
  readonly #over = new AbortController();
  readonly #clockStep = watchClock();

  constructor(context: WorkflowContext, host: Host, executor: Executor, batch: BatchPlan) {
    const { store, tracker } = context;
    const over = this.#over.signal;
    this.#version = { context, refresher: new Refresher(tracker), fetcher: fetcherFor(context, host) };
    this.#coordination = {
      host,
      executor,
      batch,
      over,
      warnings: new Warnings(store, (issue, warning) => void (over.aborted || this.record(issue, warning))),
      current: () => this.#version,
      state: () => this.#state,
      feed: (input) => this.#feed(input),
      record: (issue, event) => this.record(issue, event),
      report: (issue, what, error, subject) => this.#report(issue, what, error, subject),
      fail: (error) => this.#fail(error),
    };
    this.#writer = new EventWriter(store, this.#coordination.fail);
    this.#watcher = new Watcher(this.#coordination);
    this.#holds = new HoldKeeper(this.#coordination);
    this.#pauses = new PauseKeeper(this.#coordination, (id, reason) => this.#tasks.stopRun(id, reason));
    this.#tasks = new Tasks(this.#coordination, this.#writer, this.#pauses);

    this.#loadedSeq = store.journal.lastSeq();
    const records = store.journal.records().map((record) => store.journal.forScheduling(record));
    this.#state = initialState(new Map(records.map((record) => [record.issue.id, summaryOf(record)])), batch);
    this.#holds.note(records);
    this.#inputs.push({ type: "look_due", ids: this.#watcher.note(records) });
  }

  get context(): WorkflowContext {
    return this.#version.context;
  }

  get state(): SchedulerState {
    return this.#state;
  }

  get spentToday(): Spend {
    return this.#pauses.spentToday;
  }

  /** Works until the batch is done or `signal` aborts, and then until every run has wound down. */
  async work(signal: AbortSignal): Promise<void> {
    const { host, executor, batch, fail } = this.#coordination;
    const { journal } = this.context.store;
    const unsubscribe = journal.subscribe((event) => this.#onEvent(event));
    const stopWarning = onDescriptorWait((warning) => this.warn(null, warning));
    const catchingUp = setInterval(() => {
      this.#catchUp();
      this.#holds.check().catch(fail);
    }, CATCH_UP_MS);
    const over = AbortSignal.any([signal, this.#over.signal]);
    this.#pauses.start();
    // Before the first decision, or a batch would pass over an issue whose `attach` was killed.
    await this.#holds.check().catch(fail);
    this.#feed();
    for (const record of journal.records("running")) this.#tasks.reattach(record);
    // Another process may have steered an issue, or begun a hold, since the records were read.
    const changed = new Set(journal.eventsAfter(this.#loadedSeq, undefined, -1).map((event) => event.issue_id));
    for (const id of changed) if (id !== null) this.#feedRecord(id);
    if (batch === null && !executor.detached) void this.#adoptOrphanWorkspaces();
    if (!over.aborted) await new Promise((resolve) => over.addEventListener("abort", resolve));

    this.#over.abort();
    clearImmediate(this.#soon);
    clearTimeout(this.#later);
    await this.#tasks.close();
    await host.observers.drain();
    this.#writer.flush();
    clearInterval(catchingUp);
    unsubscribe();
    stopWarning();
    if (this.#failure !== undefined) throw this.#failure;
  }

  /** From now on, new tasks use this version of the workflow. */
  moveTo(context: WorkflowContext): void {
    const refresher =
      context.tracker === this.context.tracker ? this.#version.refresher : new Refresher(context.tracker);
    this.#version = { context, refresher, fetcher: fetcherFor(context, this.#coordination.host) };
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
    if (this.#coordination.executor.detached) this.#writer.flush();
  }

  warn(issue: IssueBrief | null, message: string, subject?: string): void {
    this.#coordination.warnings.warn(issue, message, subject);
  }

  /** Inputs that come together are given to the scheduler together. */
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
    const { state, decisions, wakeAt, drained } = advance(this.#state, inputs, this.context.workflow, now);
    this.#state = state;
    this.#inputs = [];
    this.#soon = undefined;
    clearTimeout(this.#later);
    if (drained) return this.#over.abort();
    this.#later = setTimeout(() => this.#feed(), Math.min(wakeAt - now, MAX_TIMER_MS));
    for (const decision of decisions) if (!this.#over.signal.aborted) this.#perform(decision, now);
    this.#startNextRuns();
  }

  /** Starts only a few, so that requests, signals and steering are handled before the rest. */
  #startNextRuns(): void {
    for (let count = 0; count < STARTS_AT_ONCE && !this.#over.signal.aborted; count++) {
      const next = this.#starts.take();
      if (next) this.#tasks.run(next.issue, next.standing);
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
    for (const { issue, standing, pending_writes = [] } of this.context.store.journal.records()) {
      if (standing.kind === "retrying") this.record(issue, { type: "retry_moved", due_at: standing.due_at - ms });
      for (const write of pending_writes) {
        this.record(issue, { type: "write_pending", ...write, due_at: write.due_at - ms });
      }
    }
  }

  #onEvent(event: RostrumEvent): void {
    this.#pauses.onEvent(event);
    this.#coordination.warnings.onEvent(event);
    const id = event.issue_id;
    if (id === null) return;
    if (triggers(event, "reread_issue")) this.#feed({ type: "issue_changed", id });
    if (triggers(event, "reschedule")) this.#feedRecord(id);
  }

  #feedRecord(id: string): void {
    const { journal } = this.context.store;
    const stored = journal.storedRecord(id);
    if (!stored) return;
    const record = journal.forScheduling(stored);
    this.#holds.note([record]);
    this.#feed(
      { type: "record_changed", id, record: summaryOf(record) },
      { type: "look_due", ids: this.#watcher.note([record]) },
    );
  }

  #perform(decision: Decision, now: number): void {
    switch (decision.type) {
      case "poll":
        return void this.#poll();
      case "refresh":
        return void refresh(this.#coordination, decision.ids);
      case "stop":
        return this.#tasks.stopRun(decision.id, decision.reason);
      case "run":
        return this.#starts.add(decision, now);
      case "sync_tracker":
        return this.#tasks.syncTracker(decision.issue);
      case "look":
        return this.#tasks.start(decision.issue, () => this.#watcher.look(decision.issue));
      case "call_off":
        return this.#tasks.callOff(decision.id);
      case "remove":
        return this.#tasks.removeWorkspace(decision.issue);
    }
  }

  async #poll(): Promise<void> {
    if (this.#coordination.batch === null) void this.#watcher.survey(null);
    // A batch surveys once. Only a survey finds a request that has been reopened, so the batch waits for it.
    else if (!this.#state.hasPolled) await this.#watcher.survey(null);
    await poll(this.#coordination);
  }

  async #adoptOrphanWorkspaces(): Promise<void> {
    try {
      for (const id of await adoptOrphanWorkspaces(this.context, this.#coordination.host)) {
        this.#feedRecord(id);
        this.#feed({ type: "issue_changed", id });
      }
      this.#coordination.warnings.noteRecovery("orphan_workspaces");
    } catch (error) {
      this.#report(null, "could not look for the workspaces of terminal issues", error, "orphan_workspaces");
    }
  }

  #report(issue: IssueBrief | null, what: string, error: unknown, subject?: string): void {
    if (error instanceof StoreError) this.#fail(error);
    else if (noteRateLimit({ pauses: this.#pauses }, error) === undefined)
      this.warn(issue, `${what}: ${messageOf(error)}`, subject);
  }

  #catchUp(): void {
    try {
      this.#followClock();
      this.context.store.journal.deliverNewEvents();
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
