// What is being done for single issues. The end of each task is told to the scheduler.
import { setImmediate as nextTurn } from "node:timers/promises";
import { declares } from "../hooks/declaration.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import type { IssueRecord, Standing } from "../model/record.ts";
import { summaryOf } from "../scheduler/state.ts";
import type { Coordination } from "./coordination.ts";
import type { Dispatch } from "./dispatch.ts";
import type { EventWriter } from "./event-writer.ts";
import { claim, executeRun } from "./execute-run.ts";
import type { PauseKeeper } from "./pause-keeper.ts";
import { callOff, noteClosed, syncTracker } from "./sync-tracker.ts";

export class Tasks {
  readonly #coordination: Coordination;
  readonly #writer: EventWriter;
  readonly #pauses: PauseKeeper;
  /** By issue id. */
  readonly #runs = new Map<string, AbortController>();
  readonly #underWay = new Set<Promise<void>>();

  constructor(coordination: Coordination, writer: EventWriter, pauses: PauseKeeper) {
    this.#coordination = coordination;
    this.#writer = writer;
    this.#pauses = pauses;
  }

  /** `work` gives the issue as it left it, if it knows. */
  start(issue: Issue, work: () => Promise<Issue | undefined>): void {
    const { feed, report } = this.#coordination;
    const { id } = issue;
    // A task starts from the stored record, which may be ahead of the summary that it was decided on.
    this.#writer.flushIfWaiting(id);
    const task = work()
      .then(
        (seen) => feed({ type: "task_ended", id, seen }),
        (error: unknown) => {
          report(issue, "could not finish with the issue", error);
          feed({ type: "task_ended", id, failed: true });
        },
      )
      .finally(() => this.#underWay.delete(task));
    this.#underWay.add(task);
  }

  run(issue: Issue, standing: Standing): void {
    this.start(issue, () => this.#run(issue, standing));
  }

  /** Takes up a run that went on on a cluster while no coordinator was there. */
  reattach({ issue: brief, standing }: IssueRecord): void {
    const { context, refresher } = this.#coordination.current();
    const known = context.store.journal.lastRunStart(brief.id).started?.whole_issue ?? normalizeIssue(brief);
    this.#coordination.feed({ type: "reattached", id: brief.id, state: brief.state });
    this.start(known, async () => this.#run((await refresher.read(brief.id).catch(() => null)) ?? known, standing));
  }

  syncTracker(issue: Issue): void {
    const { current, host } = this.#coordination;
    this.start(issue, () => syncTracker(current().context, issue, () => host.observers.drain(issue.id)));
  }

  callOff(id: string): void {
    const { context } = this.#coordination.current();
    const brief = context.store.journal.storedRecord(id)?.issue;
    if (brief) this.start(normalizeIssue(brief), () => callOff(context, brief));
  }

  removeWorkspace(issue: Issue): void {
    const { current, executor, record } = this.#coordination;
    const { context } = current();
    this.start(issue, async () => {
      // The run that takes over the issue's slot goes first. Its agent then starts up while the files are deleted.
      await nextTurn();
      const { journal } = context.store;
      // Only a hook can read the steps' outputs.
      const hasHook = declares(context.workflow.hooks, "before_remove");
      const stored = hasHook ? journal.recordOrNew(issue) : journal.recordWithoutOutputs(issue);
      if (!summaryOf(stored).hasWorkspace) return undefined;
      noteClosed(context, issue);
      await executor.cleanUp(context.workflow, issue, stored, (event) => record(issue, event));
    });
  }

  stopRun(id: string, reason: string): void {
    this.#runs.get(id)?.abort(reason);
  }

  /** Stops every run, and settles when every task has ended. */
  async close(): Promise<void> {
    for (const run of this.#runs.values()) run.abort("Rostrum is stopping");
    await Promise.all(this.#underWay);
  }

  async #run(issue: Issue, standing: Standing): Promise<Issue | undefined> {
    const { host, executor, batch, over, current, state, feed, record } = this.#coordination;
    if (over.aborted) return undefined;
    const version = current();
    const { workflow } = version.context;
    const controller = new AbortController();
    const dispatch: Dispatch = {
      ...version,
      reattached: standing.kind === "running",
      host,
      executor,
      issue,
      batchId: workflow.standalone ? null : (batch?.id ?? null),
      emit: (event) => {
        this.#pauses.onRunEvent(issue.id, event, workflow);
        record(issue, event);
      },
      pauses: this.#pauses,
      handOver: () => feed({ type: "handed_over", id: issue.id }),
      lastSeen: () => state().seen.get(issue.id)?.issue ?? issue,
      canceled: controller.signal,
    };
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
}
