// Begins and ends the daemon's pauses, counts the day's spending, and interrupts turns when a pause asks for that.
import { observeWithoutIssue } from "../machine/outside-run.ts";
import type { EventPayload, RostrumEvent } from "../model/event.ts";
import {
  describePause,
  isInForce,
  outlastsRestart,
  type Pause,
  pausedEvent,
  pauseKey,
  pauseOf,
  pauseReportOf,
} from "../model/pause.ts";
import { startOfDay } from "../model/time.ts";
import { addSpend, NO_SPEND, type Spend } from "../model/usage.ts";
import type { Outage } from "../runner/outcome.ts";
import { dailyPause, hasDailyLimit, pauseAfter, pauseEnd } from "../scheduler/pauses.ts";
import { agentsOf, type Workflow } from "../workflow/workflow.ts";
import type { Coordination } from "./coordination.ts";

export class PauseKeeper {
  readonly #coordination: Coordination;
  readonly #interrupt: (issueId: string, reason: string) => void;
  readonly #pauses = new Map<string, Pause>();
  /** The issues whose run is in an agent's step. A command that is under way, such as a deploy, is left to end. */
  readonly #withAgent = new Set<string>();
  #today: { readonly start: number; readonly spend: Spend } = { start: 0, spend: NO_SPEND };

  constructor(coordination: Coordination, interrupt: (issueId: string, reason: string) => void) {
    this.#coordination = coordination;
    this.#interrupt = interrupt;
  }

  /** Counted only while the budget has a daily limit. */
  get spentToday(): Spend {
    return this.#today.start === startOfDay(Date.now()) ? this.#today.spend : NO_SPEND;
  }

  start(): void {
    for (const pause of this.#coordination.current().context.store.journal.pauses()) {
      if (outlastsRestart(pause) && isInForce(pause, Date.now())) this.#take(pause);
      else this.#end(pause);
    }
    this.#checkDailyLimit();
  }

  /** The limit may have changed, and a paused agent may be gone, so that no run would ever end its pause. */
  onWorkflowChange(): void {
    const names = agentsOf(this.#coordination.current().context.workflow).map(({ name }) => name);
    for (const pause of [...this.#pauses.values()]) {
      if (pause.agent !== null && !names.includes(pause.agent)) this.#end(pause);
    }
    this.#checkDailyLimit();
  }

  /** Call it often. It tells the log that a day's pause is over, and notices a clock that has jumped past midnight. */
  checkDay(): void {
    const daily = this.#pauses.get("daily_limit");
    if (daily && !isInForce(daily, Date.now())) this.#checkDailyLimit();
  }

  /** A model's service has refused a run. */
  refused(issueId: string, outage: Outage, reason: string): void {
    const { workflow } = this.#coordination.current().context;
    const pause = pauseAfter({ outage, reason, issueId }, [...this.#pauses.values()], workflow, Date.now());
    if (pause) this.#begin(pause);
  }

  trackerLimited(resetAt: number | null, reason: string): void {
    this.#begin({ cause: "tracker", agent: null, reason, until: pauseEnd(resetAt, Date.now()), interrupts: false });
  }

  /** Takes every stored event. A pause that is begun or ended here takes effect this way, as another process's does. */
  onEvent(event: RostrumEvent): void {
    if (event.type === "paused") {
      const pause = pauseOf(event);
      const before = this.#pauses.get(pauseKey(pause));
      this.#take(pause);
      if (!before || !isInForce(before, event.at)) this.#notifyObservers(pause);
    }
    if (event.type === "resumed") {
      this.#pauses.delete(pauseKey(event));
      this.#coordination.feed({ type: "resumed", key: pauseKey(event) });
    }
    if (event.type === "spent") this.#checkDailyLimit(event);
    const hasAnswered =
      (event.type === "spent" && (event.usage.output_tokens ?? 0) > 0) ||
      (event.type === "turn_finished" && event.status === "completed");
    const account = hasAnswered && this.#pauses.get(pauseKey({ cause: "account", agent: event.agent }));
    if (account) this.#end(account);
  }

  /** Takes a run's events as they happen, since some are stored only later, and by then a model may have been called. */
  onRunEvent(issueId: string, event: EventPayload, { steps }: Workflow): void {
    if (event.type === "step_finished" || event.type === "run_finished") this.#withAgent.delete(issueId);
    const begins =
      event.type === "step_started" && steps.find(({ name }) => name === event.step)?.action.kind !== "run";
    if (begins || event.type === "turn_started") this.#noteAgent(issueId);
  }

  /** A run that went on on a cluster while the coordinator was away may be in mid-turn, and will not say so again. */
  onReattach(issueId: string): void {
    const { store, workflow } = this.#coordination.current().context;
    const [last] = store.history.before(issueId, ["run_started", "step_started", "step_finished"]);
    if (last) this.onRunEvent(issueId, last, workflow);
  }

  /** Keeps each pause as long as it was meant to be. A day ends when the clock says so. */
  followClock(ms: number): void {
    for (const pause of [...this.#pauses.values()]) {
      if (pause.until === null || pause.cause === "daily_limit") continue;
      const moved = { ...pause, until: pause.until - ms };
      this.#take(moved);
      // Stored, so that `status` and `explain` give the same time.
      if (isInForce(moved, Date.now())) this.#coordination.record(null, pausedEvent(moved));
    }
    this.#checkDailyLimit();
  }

  #checkDailyLimit(spent?: Partial<Spend>): void {
    const { workflow, store } = this.#coordination.current().context;
    const now = Date.now();
    const start = startOfDay(now);
    if (!hasDailyLimit(workflow.budget)) this.#today = { start: 0, spend: NO_SPEND };
    else if (this.#today.start !== start) this.#today = { start, spend: store.journal.spentSince(start) };
    else if (spent) this.#today = { start, spend: addSpend(this.#today.spend, spent) };
    const [pause, before] = [dailyPause(workflow.budget, this.#today.spend, now), this.#pauses.get("daily_limit")];
    // The reason names the limit, which may have been changed. Calls that end after the limit are no news.
    const isNews = pause?.until !== before?.until || (!spent && pause?.reason !== before?.reason);
    if (pause && isNews) this.#coordination.record(null, pausedEvent(pause));
    if (!pause && before) this.#end(before);
  }

  /** Once for a pause, however often it is prolonged. */
  #notifyObservers(pause: Pause): void {
    const { host, batch, current, record } = this.#coordination;
    const { message: _, ...report } = pauseReportOf(pause);
    observeWithoutIssue(host, {
      workflow: current().context.workflow,
      batchId: batch?.id ?? null,
      event: "paused",
      payload: { what: pausedEvent(pause).what, ...report },
      emit: (event) => record(null, event),
    });
  }

  #noteAgent(issueId: string): void {
    this.#withAgent.add(issueId);
    this.#interruptIfAsked([issueId]);
  }

  #begin(pause: Pause): void {
    if ((this.#pauses.get(pauseKey(pause))?.until ?? 0) < (pause.until ?? 0))
      this.#coordination.record(null, pausedEvent(pause));
  }

  #end({ cause, agent }: Pause): void {
    this.#coordination.record(null, { type: "resumed", cause, agent });
  }

  #take(pause: Pause): void {
    this.#pauses.set(pauseKey(pause), pause);
    this.#coordination.feed({ type: "paused", pause });
    this.#interruptIfAsked(this.#withAgent);
  }

  #interruptIfAsked(issueIds: Iterable<string>): void {
    const pause = [...this.#pauses.values()].find((each) => each.interrupts && isInForce(each, Date.now()));
    if (pause) for (const id of issueIds) this.#interrupt(id, describePause(pause));
  }
}
