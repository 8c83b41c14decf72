// Begins and ends the daemon's pauses, counts the day's spending, and interrupts turns when a pause asks for that.
import type { EventPayload, RostrumEvent } from "../model/event.ts";
import { describePause, isInForce, type Pause, pausedEvent, pauseKey, pauseOf } from "../model/pause.ts";
import { startOfDay } from "../model/time.ts";
import { addSpend, NO_SPEND, type Spend } from "../model/usage.ts";
import type { Outage } from "../runner/outcome.ts";
import { dailyPause, pauseAfter, pauseEnd } from "../scheduler/pauses.ts";
import type { Input } from "../scheduler/state.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { WorkflowContext } from "./workflow-context.ts";

export interface PauseKeeperOptions {
  context(): WorkflowContext;
  /** Stores an event that concerns no issue. It comes back through `onEvent`, as another process's does. */
  record(event: EventPayload): void;
  feed(input: Input): void;
  interrupt(issueId: string, reason: string): void;
  /** Called once for a pause, however often it is prolonged. */
  onBegin(pause: Pause): void;
}

export class PauseKeeper {
  readonly #options: PauseKeeperOptions;
  readonly #pauses = new Map<string, Pause>();
  /** The issues whose run is in an agent's step. A command that is under way, such as a deploy, is left to end. */
  readonly #withAgent = new Set<string>();
  #today: { readonly start: number; readonly spend: Spend } = { start: 0, spend: NO_SPEND };

  constructor(options: PauseKeeperOptions) {
    this.#options = options;
  }

  /** A person's pause and the day's spending outlast a restart. Any other cause is found again if it still holds. */
  start(): void {
    const { journal } = this.#options.context().store;
    const now = Date.now();
    for (const pause of journal.pauses().filter((each) => isInForce(each, now))) {
      if (pause.cause === "person" || pause.cause === "daily_limit") this.#take(pause);
      else this.#end(pause);
    }
    this.checkDailyLimit();
  }

  /** Call it again when the workflow, and so perhaps the limit, has changed. */
  checkDailyLimit(spent: Partial<Spend> = {}): void {
    const { workflow, store } = this.#options.context();
    const { max_daily_cost_usd, max_daily_tokens } = workflow.budget;
    const now = Date.now();
    const start = startOfDay(now);
    if (max_daily_cost_usd === undefined && max_daily_tokens === undefined) this.#today = { start: 0, spend: NO_SPEND };
    else {
      const isKnown = this.#today.start === start;
      this.#today = { start, spend: isKnown ? addSpend(this.#today.spend, spent) : store.journal.spentSince(start) };
    }
    const [pause, before] = [dailyPause(workflow.budget, this.#today.spend, now), this.#pauses.get("daily_limit")];
    if (pause && pause.until !== before?.until) this.#options.record(pausedEvent(pause));
    if (!pause && before) this.#end(before);
  }

  /** A model's service has refused a run. */
  refused(issueId: string, outage: Outage, reason: string): void {
    const { workflow } = this.#options.context();
    const pause = pauseAfter({ outage, reason, issueId }, [...this.#pauses.values()], workflow, Date.now());
    if (pause) this.#begin(pause);
  }

  trackerLimited(resetAt: number | null, reason: string): void {
    this.#begin({ cause: "tracker", agent: null, reason, until: pauseEnd(resetAt, Date.now()), interrupts: false });
  }

  /** Takes every stored event. */
  onEvent(event: RostrumEvent): void {
    if (event.type === "paused") {
      const pause = pauseOf(event);
      const before = this.#pauses.get(pauseKey(pause));
      this.#take(pause);
      if (!before || !isInForce(before, event.at)) this.#options.onBegin(pause);
    }
    if (event.type === "resumed") {
      this.#pauses.delete(pauseKey(event));
      this.#options.feed({ type: "resumed", key: pauseKey(event) });
    }
    if (event.type === "spent") this.checkDailyLimit(event);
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
    if (!begins && event.type !== "turn_started") return;
    this.#withAgent.add(issueId);
    this.#interruptIfAsked([issueId]);
  }

  /** Keeps each pause as long as it was meant to be. A day ends when the clock says so. */
  followClock(ms: number): void {
    for (const pause of [...this.#pauses.values()]) {
      if (pause.until !== null && pause.cause !== "daily_limit") this.#take({ ...pause, until: pause.until - ms });
    }
    this.checkDailyLimit();
  }

  #begin(pause: Pause): void {
    if ((this.#pauses.get(pauseKey(pause))?.until ?? 0) < (pause.until ?? 0)) this.#options.record(pausedEvent(pause));
  }

  #end({ cause, agent }: Pause): void {
    this.#options.record({ type: "resumed", cause, agent });
  }

  #take(pause: Pause): void {
    this.#pauses.set(pauseKey(pause), pause);
    this.#options.feed({ type: "paused", pause });
    this.#interruptIfAsked(this.#withAgent);
  }

  #interruptIfAsked(issueIds: Iterable<string>): void {
    const pause = [...this.#pauses.values()].find((each) => each.interrupts && isInForce(each, Date.now()));
    if (pause) for (const id of issueIds) this.#options.interrupt(id, describePause(pause));
  }
}
