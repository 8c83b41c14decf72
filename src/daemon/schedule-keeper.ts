// Creates the issues of `schedules` when their times come.
import { randomUUID } from "node:crypto";
import { messageOf } from "../model/error.ts";
import { wording } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import { briefOf } from "../model/record.ts";
import { decideSchedule, isLastOpen, SETTLE_MS } from "../scheduler/schedules.ts";
import type { ScheduleState } from "../store/schedule-table.ts";
import type { IssueCreator } from "../trackers/tracker.ts";
import { nextTime } from "../workflow/cron.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import type { Schedule } from "../workflow/workflow.ts";
import { noteRecovery } from "./warnings.ts";
import type { WorkflowContext } from "./workflow-context.ts";

/** A timer does not count the time that a machine sleeps, so the clock is read at least this often. */
const LONGEST_SLEEP_MS = 30_000;
const HELD_RECHECK_MS = 1000;

export interface ScheduleKeeperOptions {
  context(): WorkflowContext;
  now(): number;
  warn(message: string, subject?: string): void;
  onCreated(issue: Issue): void;
}

export class ScheduleKeeper {
  readonly #options: ScheduleKeeperOptions;
  #wake = (): void => {};

  constructor(options: ScheduleKeeperOptions) {
    this.#options = options;
  }

  /** Keeps the schedules until `signal` aborts. */
  async work(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#wake(), { once: true });
    while (!signal.aborted) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      const next = await this.catchUp();
      const timer = setTimeout(this.#wake, Math.min(next - this.#options.now(), LONGEST_SLEEP_MS));
      await woken;
      clearTimeout(timer);
    }
  }

  /** Call it when the workflow has changed. */
  wake(): void {
    this.#wake();
  }

  /** Does what is due now, and gives the time at which to call again. What fails is a warning, and stays due. */
  async catchUp(): Promise<number> {
    const { now, warn } = this.#options;
    const context = this.#options.context();
    const { schedules } = context.workflow;
    const { creator } = context.tracker;
    const failed = (what: string, error: unknown, subject?: string): number => {
      warn(`${what}: ${messageOf(error)}`, subject);
      return now() + SETTLE_MS;
    };
    let next = Number.POSITIVE_INFINITY;
    try {
      context.store.schedules.retireAllBut(schedules.map(({ name }) => name));
    } catch (error) {
      return failed("could not read the schedules", error);
    }
    if (creator === undefined) return next;
    for (const schedule of schedules) {
      const subject = `schedule ${schedule.name}`;
      try {
        const again = await this.#advance({ context, creator, schedule });
        // A step that another follows at once may not have asked the tracker anything.
        if (again > now()) noteRecovery(context.store, subject);
        next = Math.min(next, again);
      } catch (error) {
        next = Math.min(next, failed(`the ${subject} is delayed`, error, subject));
      }
    }
    return next;
  }

  /** Takes one step, and gives the time of the next. */
  async #advance(subject: Subject): Promise<number> {
    const { context, creator, schedule } = subject;
    const { store, tracker, workflow } = context;
    const now = this.#options.now();
    const paused = store.journal.pauses().some(({ cause }) => cause === "person");
    const action = decideSchedule(schedule, (after) => nextTime(schedule, after), store.schedules.get(schedule.name), {
      now,
      paused,
    });
    switch (action.kind) {
      case "wait":
        return action.until;
      case "held":
        return now + HELD_RECHECK_MS;
      case "begin":
        store.schedules.save(schedule.name, action.state);
        return now;
      case "fire": {
        const { state } = action;
        const [last] = state.last ? await tracker.byIds([state.last.id]) : [];
        if (last && isLastOpen(state, last, workflow.tracker)) {
          store.schedules.save(schedule.name, { ...state, done_until: now });
          this.#options.warn(`the schedule ${schedule.name} made no issue, since ${last.identifier} is still open`);
        } else await this.#create(subject, state, randomUUID());
        return now;
      }
      case "recover": {
        const { state, request, mayCreate } = action;
        const found = await creator.find(request.key, state.done_until);
        // Its words may have been edited since, so `create_review` must read them.
        if (found) this.#settle(subject, state, found, null);
        else if (mayCreate) await this.#create(subject, state, request.key);
        return found || mayCreate ? now : now + SETTLE_MS;
      }
    }
  }

  async #create(subject: Subject, state: ScheduleState, key: string): Promise<void> {
    const { context, creator, schedule } = subject;
    context.store.schedules.save(schedule.name, { ...state, request: { key, sent_at: this.#options.now() } });
    const issue = await creator.create(schedule, key);
    this.#settle(subject, state, issue, wording(issue));
  }

  #settle({ context, schedule }: Subject, state: ScheduleState, issue: Issue, cleared: string | null): void {
    const { store, workflow } = context;
    const last = { id: issue.id, created_at: issue.created_at };
    const done_until = Math.max(state.done_until, this.#options.now());
    store.transaction(() => {
      store.schedules.save(schedule.name, { ...state, done_until, request: null, last });
      store.journal.append(briefOf(issue), { type: "issue_scheduled", schedule: schedule.name, wording: cleared });
    });
    // `check` cannot know whose the forge's token is, or whether it may set labels.
    const why = cleared !== null && whyIneligible(issue, workflow.tracker);
    if (why) this.#options.warn(`${issue.identifier}, of the schedule ${schedule.name}, is not worked on: ${why}`);
    this.#options.onCreated(issue);
  }
}

interface Subject {
  readonly context: WorkflowContext;
  readonly creator: IssueCreator;
  readonly schedule: Schedule;
}
