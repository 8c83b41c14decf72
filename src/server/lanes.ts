// Which lane of the board an issue is in. Every issue is in exactly one.
import { includesName } from "../model/issue.ts";
import { DRAFT_STATE } from "../trackers/local.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { LaneName } from "./api/board.ts";
import { type DaemonSnapshot, queueOf } from "./daemon-snapshot.ts";
import type { IndexedIssue } from "./issue-index.ts";
import { latestFirst } from "./issue-search.ts";

/** What a state of the tracker means to the workflow. */
interface StateMeaning {
  readonly active: boolean;
  readonly terminal: boolean;
  readonly draft: boolean;
  /** Rostrum puts finished work there, so even if it is terminal, nobody has called the work off. */
  readonly success: boolean;
}

interface Circumstances {
  readonly state: StateMeaning;
  /** The scheduler means to run it. */
  readonly queued: boolean;
  /** The tracker no longer has it. */
  readonly gone: boolean;
  /** The tracker has answered a poll, so an issue that is not `current` has left the active states. */
  readonly polled: boolean;
}

/** Of those that need a person, the least pressing first. A draft is less pressing than any of them. */
const URGENCY: readonly IndexedIssue["standing"][] = ["broken", "parked", "awaiting_approval"];

function laneOf(indexed: IndexedIssue, { state, queued, gone, polled }: Circumstances): LaneName {
  const { standing, landing, workspace, current, attempted } = indexed;
  if (standing === "running") return "running";
  if (queued && standing !== "awaiting_approval") return "waiting";
  if (gone) return "done";
  const isLanding = standing === "complete" && (landing === "open" || landing === "with_person");
  if (isLanding && (!state.terminal || state.success)) return "review";
  // Of a remote issue that is no longer read, a removed workspace may be the only sign that it was closed.
  if (state.terminal || (!current && workspace === "removed")) return "done";
  if (state.draft) return "needs_person";
  switch (standing) {
    case "awaiting_approval":
    case "parked":
    case "broken":
      return "needs_person";
    case "complete":
      // Without a workspace a remote issue is not read again, so it would stay in review after it was closed.
      return landing === "none" && (current || workspace === "present") ? "review" : "done";
    case "skipped":
    case "stopped":
      return "done";
    case "ready":
    case "retrying":
      if (current || !polled) return state.active ? "waiting" : "inactive";
      return attempted ? "done" : "inactive";
  }
}

/** Whether work in review goes no further without a person. With nothing to merge, only a person can close its issue. */
export function reviewNeedsPerson({ landing }: IndexedIssue): boolean {
  return landing !== "open";
}

/** Every issue that is stored, or that the last poll found. */
export function knownIssues({ index, scheduler, workflow }: DaemonSnapshot): IndexedIssue[] {
  // The store is the local tracker, so it is never behind the scheduler.
  return index.issues(workflow.tracker.kind === "local" ? new Map() : scheduler.seen);
}

/** Each lane's issues, in the order in which they are shown. */
export function lanesOf(snapshot: DaemonSnapshot): Record<LaneName, IndexedIssue[]> {
  const { scheduler, workflow, stats, now } = snapshot;
  const { waiting } = queueOf(snapshot);
  const lanes: Record<LaneName, IndexedIssue[]> = {
    needs_person: [],
    review: [],
    running: [],
    waiting: [],
    inactive: [],
    done: [],
  };
  const meanings = new Map<string, StateMeaning>();
  for (const indexed of knownIssues(snapshot).sort(latestFirst)) {
    const { id, state: name } = indexed.issue;
    const state = meanings.get(name) ?? meaningOf(name, workflow);
    meanings.set(name, state);
    // The scheduler may not have read a local issue's new state yet.
    const queued = waiting.get(id)?.state === name;
    const gone = scheduler.seen.get(id)?.issue === null;
    const lane = laneOf(indexed, { state, queued, gone, polled: scheduler.hasPolled });
    // A standalone file has no issue that a person could close.
    lanes[lane === "review" && workflow.standalone && indexed.landing === "none" ? "done" : lane].push(indexed);
  }

  const places = new Map([...waiting.keys()].map((id, place) => [id, place]));
  const order = (lane: LaneName, rank: (indexed: IndexedIssue) => number): unknown =>
    lanes[lane].sort((a, b) => rank(a) - rank(b));
  order("needs_person", ({ standing }) => -URGENCY.indexOf(standing));
  order("review", (indexed) => Number(!reviewNeedsPerson(indexed)));
  order("running", ({ issue }) => stats.runStats(issue.id, now).startedAt);
  order("waiting", ({ issue }) => places.get(issue.id) ?? places.size);
  return lanes;
}

function meaningOf(state: string, { tracker }: Workflow): StateMeaning {
  const active = includesName(tracker.activeStates, state);
  const { success } = tracker.transitions;
  return {
    active,
    terminal: includesName(tracker.terminalStates, state),
    draft: tracker.kind === "local" && state === DRAFT_STATE && !active,
    success: success !== null && includesName([success], state),
  };
}
