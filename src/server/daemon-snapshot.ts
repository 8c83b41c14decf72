import type { WorkflowContext } from "../daemon/workflow-context.ts";
import type { RostrumEvent } from "../model/event.ts";
import { type Issue, includesName } from "../model/issue.ts";
import type { Json } from "../model/json.ts";
import { isInForce, type Pause } from "../model/pause.ts";
import { addUsage, NO_USAGE, type Spend, type Usage } from "../model/usage.ts";
import { type SchedulerState, standingOf } from "../scheduler/state.ts";
import { reasonToWait, whyNotToRun } from "../scheduler/wait-reasons.ts";
import type { IssueIndex } from "./issue-index.ts";
import { summarizeEvent } from "./timeline-view.ts";

/** A running issue's figures and latest event. */
interface LiveRunStats {
  readonly startedAt: number;
  sessionId: string | null;
  turns: number;
  usage: Usage;
  lastEvent: string;
  lastEventAt: number;
  lastMessage: string;
}

/** Totals since the daemon started, updated with each event so that no request has to add them up. */
export class LiveStats {
  usage: Usage = NO_USAGE;
  rateLimits: Json = null;
  #endedMs = 0;
  readonly #runs = new Map<string, LiveRunStats>();

  /** `reattached` are the issues whose runs outlived the last daemon. They are counted from now. */
  constructor(reattached: readonly string[], now: number) {
    for (const id of reattached) this.#runs.set(id, newRunStats(now));
  }

  onEvent(event: RostrumEvent): void {
    const id = event.issue_id;
    if (id === null) return;
    if (event.type === "spent") this.usage = addUsage(this.usage, event.usage);
    if (event.type === "rate_limits") this.rateLimits = event.snapshot;
    if (event.type === "run_started") this.#runs.set(id, newRunStats(event.at));
    const run = this.#runs.get(id);
    if (run === undefined || event.type === "time_spent") return;
    run.lastEvent = event.type;
    run.lastEventAt = event.at;
    if (event.type === "agent_text" || event.type === "agent_tool") run.lastMessage = summarizeEvent(event);
    if (event.type === "step_started") run.lastMessage = "";
    if (event.type === "session_started") run.sessionId = event.session_id;
    if (event.type === "turn_started") run.turns++;
    if (event.type === "spent") run.usage = addUsage(run.usage, event.usage);
    if (event.type !== "run_finished") return;
    this.#endedMs += event.at - run.startedAt;
    this.#runs.delete(id);
  }

  runStats(issueId: string, now: number): Readonly<LiveRunStats> {
    return this.#runs.get(issueId) ?? newRunStats(now);
  }

  /** Of ended runs and of those under way. */
  secondsRunning(now: number): number {
    return [...this.#runs.values()].reduce((ms, { startedAt }) => ms + now - startedAt, this.#endedMs) / 1000;
  }
}

function newRunStats(at: number): LiveRunStats {
  const last = { lastEvent: "run_started", lastEventAt: at, lastMessage: "" };
  return { startedAt: at, sessionId: null, turns: 0, usage: NO_USAGE, ...last };
}

/** The daemon's state at one moment. Every response is built from one of these. */
export interface DaemonSnapshot extends WorkflowContext {
  readonly scheduler: SchedulerState;
  readonly stats: LiveStats;
  readonly index: IssueIndex;
  /** Counted only while the budget has a daily limit. */
  readonly spentToday: Spend;
  readonly now: number;
}

export function pausesOf({ scheduler, now }: DaemonSnapshot): Pause[] {
  return [...scheduler.pauses.values()].filter((pause) => isInForce(pause, now));
}

interface Queue {
  /** By id, in the order of dispatch. */
  readonly waiting: ReadonlyMap<string, Issue>;
  /** The ids of those that have run and are to run again. */
  readonly retrying: readonly string[];
}

const queues = new WeakMap<SchedulerState, Queue>();

/** The active issues that are not running yet. Cached for each scheduler state, which is immutable. */
export function queueOf(snapshot: DaemonSnapshot): Queue {
  const { scheduler } = snapshot;
  const known = queues.get(scheduler);
  if (known) return known;
  const waiting = new Map<string, Issue>();
  for (const [id, { issue }] of scheduler.seen) if (issue && isQueued(issue, snapshot)) waiting.set(id, issue);
  const queue = {
    waiting,
    retrying: [...waiting.keys()].filter((id) => standingOf(scheduler, id).kind === "retrying"),
  };
  queues.set(scheduler, queue);
  return queue;
}

export function isQueued(issue: Issue, { scheduler, workflow, now }: DaemonSnapshot): boolean {
  const inRound = scheduler.records.get(issue.id)?.inRound && !whyNotToRun(issue, scheduler, workflow);
  if (!inRound && !includesName(workflow.tracker.activeStates, issue.state)) return false;
  const { kind } = standingOf(scheduler, issue.id);
  if (kind === "ready" || kind === "retrying") return true;
  if (kind === "running" || kind === "awaiting_approval" || scheduler.tasks.has(issue.id)) return false;
  return reasonToWait(issue, scheduler, workflow, now)?.kind !== "at_rest";
}
