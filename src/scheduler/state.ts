import type { Issue } from "../model/issue.ts";
import type { Pause } from "../model/pause.ts";
import { type IssueRecord, isAtRest, NO_PROGRESS, type Standing } from "../model/record.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { ascending, SortedMap } from "./sorted-map.ts";

/** Its steps matter only while an agent is paused, to tell which issues need that agent. */
export type SchedulerRules = Workflow;

/** What the tracker last said of an issue. */
export interface SeenIssue {
  /** Null if it is gone. */
  readonly issue: Issue | null;
  /** The tick at which the tracker was asked. A slow answer to an older question never replaces this one. */
  readonly tick: number;
  readonly at: number;
}

/** The part of an issue's record that scheduling depends on. */
export interface RecordSummary {
  readonly standing: Standing;
  readonly hasWorkspace: boolean;
  /** Where its next run starts, if not at the first step. */
  readonly nextStep?: string;
  /** What a route's conditions may read of its earlier attempts. Absent if there were none. */
  readonly earlier?: Pick<IssueRecord, "attempts" | "progress" | "feedback">;
  /** When the first pending write to the tracker is due; absent if there is none. */
  readonly writeDueAt?: number;
  /** One of those writes is a move, so a change in the issue may be Rostrum's own. */
  readonly isMoving?: boolean;
  /** Its next run is one that landing has asked for, for which the issue stays where `success` has put it. */
  readonly inRound?: boolean;
  /** Its finished work is to be merged, and younger work waits behind it. */
  readonly inLine?: boolean;
  /** A person holds it through `attach`, so nothing is done for it. */
  readonly attached?: boolean;
}

/** At most one thing is done for an issue at a time. */
type Task =
  /** `state` is the one it started in. `leaveAt` is set once the tracker no longer calls for the run. */
  | {
      readonly kind: "run";
      readonly state: string;
      readonly leaveAt: number | null;
      readonly stopping: boolean;
      readonly handedOver?: boolean;
      /** The paused agent whose account this run tries. */
      readonly tries?: string;
    }
  | { readonly kind: "sync_tracker" | "remove" | "look" };

export interface Batch {
  /** Null until the first poll says which issues are ready. */
  readonly members: ReadonlySet<string> | null;
}

/** All that the scheduler knows. Only a `Draft` is ever changed. Maps are by issue id, and times are in epoch milliseconds. */
export interface SchedulerState {
  /** Counts the calls of `advance`. Unlike a clock, it orders any two of them. */
  readonly tick: number;
  /** In the order of dispatch. */
  readonly seen: SortedMap<SeenIssue>;
  readonly records: SortedMap<RecordSummary>;
  /** The rules under which the next three were filled. */
  readonly rules: SchedulerRules | null;
  /** By name, the issues that may start once a slot or a pause allows. All in one queue wait for the same thing. */
  readonly queues: ReadonlyMap<string, SortedMap<Issue>>;
  /** The issues that wait for a time, the earliest first. */
  readonly backoffs: SortedMap<number>;
  /** The issues that may need a write to the tracker, or their workspace removed. Null is one that is gone. */
  readonly upkeep: SortedMap<Issue | null>;
  readonly tasks: ReadonlyMap<string, Task>;
  /** Issues to ask about before anything is done with them, and the tick since which an answer counts. */
  readonly needsRefresh: ReadonlyMap<string, number>;
  /** Issues that are being asked about, and since which tick. */
  readonly refreshing: ReadonlyMap<string, number>;
  /** After a failed read or background task, when to try again. The earliest comes first. */
  readonly notBefore: SortedMap<number>;
  /** Issues at rest whose finished work, or comments, are to be looked at, each with its place. */
  readonly looksDue: SortedMap<number>;
  /** The tick of the poll that is under way. */
  readonly polling: number | null;
  readonly hasPolled: boolean;
  /** Permanent failures in a row. */
  readonly pollFailures: number;
  /** 0 when a poll has been asked for. */
  readonly nextPollAt: number;
  /** By `pauseKey`. Some may have run out. */
  readonly pauses: ReadonlyMap<string, Pause>;
  /** Null in a daemon. */
  readonly batch: Batch | null;
  /** The issues that have had their run in this batch, which does not retry. */
  readonly tried: SortedMap<true>;
}

export type Input =
  | { readonly type: "poll_requested" }
  | { readonly type: "clock_stepped_back"; readonly ms: number }
  | { readonly type: "polled"; readonly issues: readonly Issue[] }
  /** `permanent`: asking again is unlikely to help, as with a bad token. */
  | { readonly type: "poll_failed"; readonly permanent: boolean }
  | { readonly type: "refreshed"; readonly ids: readonly string[]; readonly issues: readonly Issue[] }
  | { readonly type: "refresh_failed"; readonly ids: readonly string[] }
  | { readonly type: "record_changed"; readonly id: string; readonly record: RecordSummary }
  /** A run that outlived the last coordinator has been reattached. */
  | { readonly type: "reattached"; readonly id: string; readonly state: string }
  /** The run's own agent has moved the issue on, so the run may finish its steps unless the issue is closed. */
  | { readonly type: "handed_over"; readonly id: string }
  /** A run that was decided has not been started, and is to be decided anew. */
  | { readonly type: "run_withdrawn"; readonly id: string }
  | { readonly type: "look_due"; readonly ids: readonly string[] }
  /** The issue is known to have changed. */
  | { readonly type: "issue_changed"; readonly id: string }
  /** `seen` is the issue as the task left it, if the task knows. */
  | { readonly type: "task_ended"; readonly id: string; readonly seen?: Issue; readonly failed?: boolean }
  | { readonly type: "paused"; readonly pause: Pause }
  | { readonly type: "resumed"; readonly key: string };

export type Decision =
  | { readonly type: "poll" }
  | { readonly type: "refresh"; readonly ids: readonly string[] }
  /** `standing` is the one that the decision rests on. */
  | { readonly type: "run"; readonly issue: Issue; readonly standing: Standing }
  | { readonly type: "stop"; readonly id: string; readonly reason: string }
  /** Make the writes that the tracker is owed, and note how the issue then looks. */
  | { readonly type: "sync_tracker"; readonly issue: Issue }
  | { readonly type: "look"; readonly issue: Issue }
  /** The issue is closed, gone or the like, so its round ends and it gives up its place in line. */
  | { readonly type: "call_off"; readonly id: string }
  | { readonly type: "remove"; readonly issue: Issue };

export function summaryOf(record: IssueRecord): RecordSummary {
  const { standing, workspace, attempts, progress, feedback, landing, pending_writes = [] } = record;
  return {
    standing,
    hasWorkspace: workspace !== null && !workspace.removed && workspace.mode !== "in_place",
    inRound: Boolean(landing?.round) && !isAtRest(standing),
    inLine: landing?.waiting?.in_line,
    attached: record.hold && true,
    nextStep: isAtRest(standing) ? undefined : (progress.next_step ?? undefined),
    earlier: attempts > 0 ? { attempts, feedback, progress: isAtRest(standing) ? NO_PROGRESS : progress } : undefined,
    isMoving: pending_writes.some(({ write }) => write.kind === "move"),
    writeDueAt: pending_writes.length > 0 ? Math.min(...pending_writes.map(({ due_at }) => due_at)) : undefined,
  };
}

/** Priority 1 to 4 first, then the oldest, then by identifier. */
export function dispatchOrder(a: Issue | null, b: Issue | null): number {
  // Issues imported in one millisecond keep their order, which R-10 before R-9 would not.
  return (
    rankOf(a) - rankOf(b) ||
    ascending(a?.created_at ?? "~", b?.created_at ?? "~") ||
    (a?.number ?? 0) - (b?.number ?? 0) ||
    ascending(a?.identifier ?? "~", b?.identifier ?? "~")
  );
}

function rankOf(issue: Issue | null): number {
  return issue?.priority && issue.priority > 0 ? Math.min(issue.priority, 5) : 5;
}

export function newQueue(): SortedMap<Issue> {
  return SortedMap.orderedBy<Issue>(dispatchOrder);
}

export function initialState(records: ReadonlyMap<string, RecordSummary>, batch: Batch | null): SchedulerState {
  return {
    tick: 0,
    seen: SortedMap.orderedBy<SeenIssue>((a, b) => dispatchOrder(a.issue, b.issue)),
    records: SortedMap.orderedBy(() => 0, records),
    rules: null,
    queues: new Map(),
    backoffs: SortedMap.orderedBy<number>(ascending),
    upkeep: SortedMap.orderedBy(dispatchOrder),
    tasks: new Map(),
    needsRefresh: new Map(),
    refreshing: new Map(),
    notBefore: SortedMap.orderedBy<number>(ascending),
    looksDue: SortedMap.orderedBy<number>(ascending),
    polling: null,
    hasPolled: false,
    pollFailures: 0,
    nextPollAt: 0,
    pauses: new Map(),
    batch,
    tried: SortedMap.orderedBy(() => 0),
  };
}

export function standingOf({ records }: SchedulerState, id: string): Standing {
  return records.get(id)?.standing ?? { kind: "ready" };
}

/** A state that one call of `advance` is making. */
export type Draft = {
  -readonly [Key in keyof SchedulerState]: SchedulerState[Key] extends ReadonlyMap<string, infer Value>
    ? Map<string, Value>
    : SchedulerState[Key];
} & {
  /** The issues of which something has changed in this call. */
  readonly changed: Set<string>;
};

/** The plain maps hold only what is under way, so the cost of copying them does not grow with the backlog. */
export function draftOf(state: SchedulerState): Draft {
  return {
    ...state,
    tick: state.tick + 1,
    changed: new Set(),
    seen: state.seen.copy(),
    records: state.records.copy(),
    queues: new Map([...state.queues].flatMap(([name, queue]) => (queue.size > 0 ? [[name, queue.copy()]] : []))),
    backoffs: state.backoffs.copy(),
    upkeep: state.upkeep.copy(),
    notBefore: state.notBefore.copy(),
    looksDue: state.looksDue.copy(),
    tried: state.tried.copy(),
    tasks: new Map(state.tasks),
    needsRefresh: new Map(state.needsRefresh),
    refreshing: new Map(state.refreshing),
    pauses: new Map(state.pauses),
  };
}
