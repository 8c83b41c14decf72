// All that is true of each type of event. A new event does not compile until it has its row here.
import type { EventOf, EventPayload, EventType } from "./event.ts";
import {
  afterDelivery,
  afterHeadSeen,
  afterLandingEnded,
  afterLandingRound,
  afterVerifyRequested,
  landingAfterRework,
  withLanding,
} from "./landing-changes.ts";
import { briefOf, type IssueRecord, isAtRest, NO_PROGRESS } from "./record.ts";
import {
  afterAttemptStarted,
  afterClaim,
  afterIssueSaved,
  afterMessageSent,
  afterRun,
  afterSpending,
  afterStep,
  withProgress,
  writesOtherThan,
} from "./record-changes.ts";

/** What must follow when an event occurs. */
export type Trigger =
  /** The scheduler looks at the issue's record again. */
  | "reschedule"
  /** The scheduler reads the issue from the tracker again. */
  | "reread_issue"
  /** The dashboard loads the diff again. */
  | "refresh_diff"
  /** The event says that work is safe, so a cluster's worker uploads its commits before it sends the event. */
  | "upload_commits"
  /** A cluster's worker sends it without delay, so that it is not lost if the worker is killed. */
  | "send_now";

interface EventFacts {
  /**
   * Who may cause it. A cluster's worker may send only the first two.
   * - `run`: a run, or the removal of a workspace.
   * - `run_report`: the same, but it only tells what was said or spent, which stays true if the run's work is discarded.
   * - `coordinator`: the process that has the store.
   * - `person`: a command or the dashboard.
   */
  readonly from: "run" | "run_report" | "coordinator" | "person";
  /**
   * - `at_once`: before anything else happens.
   * - `batched`: with the next write. Nothing is decided on it, and a crash that loses it loses no work and no spend.
   * - `transcript`: batched, and bulky, so it is deleted after a time.
   */
  readonly stored: "at_once" | "batched" | "transcript";
  /** `log` is the daemon's output, and `timeline` an issue's page. `rostrum logs` can show any event. */
  readonly shown: readonly ("log" | "timeline")[];
  readonly triggers: readonly Trigger[];
}

/** `apply` gives the record after the event. An event that expires has none, so a record can always be rebuilt. */
type EventRow<T extends EventType> = EventFacts &
  (
    | { readonly apply: null }
    | { readonly stored: "at_once" | "batched"; apply(record: IssueRecord, event: EventOf<T>): IssueRecord }
  );

const READY = { kind: "ready" } as const;

const ROWS = {
  run_started: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { issue, run_id }) => ({
      ...record,
      issue: briefOf(issue),
      standing: { kind: "running", run_id, stop_requested: false },
      pending_writes: undefined,
    }),
  },
  attempt_started: {
    from: "run",
    stored: "batched",
    shown: ["log", "timeline"],
    triggers: [],
    apply: afterAttemptStarted,
  },
  workspace_claimed: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { workspace }) => ({ ...record, progress: afterClaim(record, workspace), workspace }),
  },
  hook_started: { from: "run_report", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  hook_finished: { from: "run_report", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  step_started: { from: "run", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  session_saved: {
    from: "run",
    stored: "batched",
    shown: [],
    triggers: [],
    apply: (record, { agent, state }) => {
      const others = record.progress.sessions.filter((session) => session.agent !== agent);
      return {
        ...withProgress(record, { sessions: [...others, { agent, state }], sessions_ended: undefined }),
        conversation: { agent, state },
        ...(record.taken_over?.agent === agent && { taken_over: undefined }),
      };
    },
  },
  turn_started: { from: "run_report", stored: "transcript", shown: ["log", "timeline"], triggers: [], apply: null },
  session_started: { from: "run", stored: "batched", shown: ["log"], triggers: [], apply: null },
  agent_text: { from: "run_report", stored: "transcript", shown: [], triggers: ["refresh_diff"], apply: null },
  agent_tool: { from: "run_report", stored: "transcript", shown: [], triggers: [], apply: null },
  tool_denied: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  host_refused: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  agent_notice: { from: "run", stored: "transcript", shown: ["log"], triggers: [], apply: null },
  rate_limits: { from: "run", stored: "transcript", shown: [], triggers: [], apply: null },
  spent: { from: "run_report", stored: "at_once", shown: [], triggers: ["send_now"], apply: afterSpending },
  time_spent: { from: "run_report", stored: "batched", shown: [], triggers: [], apply: afterSpending },
  turn_finished: {
    from: "run_report",
    stored: "batched",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff"],
    apply: null,
  },
  feedback_sent: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { count }) => ({ ...record, feedback_seen: record.feedback_seen + count }),
  },
  message_sent: { from: "run", stored: "at_once", shown: ["log"], triggers: [], apply: afterMessageSent },
  continued: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { idle }) =>
      withProgress(record, { continuing: true, idle_turns: idle ? record.progress.idle_turns + 1 : 0 }),
  },
  committed: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff", "upload_commits"],
    apply: null,
  },
  work_checked: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { changed }) => ({ ...record, changed }),
  },
  work_verified: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { commit, failure }) => ({ ...record, verified: { commit, failure } }),
  },
  verdict: { from: "run", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  template_render_error: { from: "run", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  step_finished: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff", "upload_commits", "send_now"],
    apply: (record, event) => ({ ...record, progress: afterStep(record.progress, event) }),
  },
  round_started: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { next_step }) =>
      withProgress(record, {
        next_step,
        round_step: next_step,
        finished: false,
        approval: null,
        paused: false,
        prior_failure: null,
      }),
  },
  approval_requested: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { step, terms, vars, basis, why }) =>
      withProgress(record, {
        paused: true,
        vars,
        approval: { terms, given: false },
        last_request: basis && { step, basis, why, used: false },
      }),
  },
  approval_used: {
    from: "run",
    stored: "at_once",
    shown: [],
    triggers: ["send_now"],
    apply: (record) => {
      const { last_request } = record.progress;
      return withProgress(record, {
        approval: null,
        last_request: last_request && { ...last_request, used: true },
      });
    },
  },
  run_ending: {
    from: "run",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { status, error, permanent, output, question }) =>
      withProgress(record, { ending: { status, error, permanent, output, question } }),
  },
  pull_request_opened: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { url }) => ({ ...record, pull_request: url }),
  },
  work_delivered: { from: "coordinator", stored: "at_once", shown: [], triggers: [], apply: afterDelivery },
  run_finished: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "refresh_diff"],
    apply: afterRun,
  },
  announced: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { issue, fingerprint }) => ({
      ...record,
      issue: briefOf(issue),
      standing: isAtRest(record.standing) ? { ...record.standing, fingerprint } : record.standing,
    }),
  },
  write_pending: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: ["reschedule"],
    apply: (record, { write, failures, due_at }) => ({
      ...record,
      pending_writes: [...writesOtherThan(write.kind, record), { write, failures, due_at }],
    }),
  },
  write_settled: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: ["reschedule", "reread_issue"],
    apply: (record, { kind }) => ({ ...record, pending_writes: writesOtherThan(kind, record) }),
  },
  rework_started: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reread_issue", "reschedule"],
    apply: (record, { afresh }) => ({
      ...record,
      standing: READY,
      progress: NO_PROGRESS,
      attempts: afresh ? 0 : record.attempts,
      landing: record.landing && landingAfterRework(record.landing),
    }),
  },
  retry_moved: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { due_at }) =>
      record.standing.kind === "retrying" ? { ...record, standing: { ...record.standing, due_at } } : record,
  },
  workspace_removed: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["upload_commits"],
    apply: (record) => ({
      ...withProgress(record, { sessions: [] }),
      last_sessions: undefined,
      conversation: undefined,
      taken_over: undefined,
      workspace: record.workspace && { ...record.workspace, removed: true },
    }),
  },
  issue_saved: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reread_issue", "reschedule"],
    apply: afterIssueSaved,
  },
  issue_held: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record) => ({ ...record, held: true }),
  },
  issue_cleared: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { wording }) => ({ ...record, cleared_wording: wording, held: false }),
  },
  issue_scheduled: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { wording }) => ({ ...record, cleared_wording: wording ?? record.cleared_wording }),
  },
  comments_read: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { ids }) => ({ ...record, comments_read: [...(record.comments_read ?? []), ...ids] }),
  },
  head_seen: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "refresh_diff"],
    apply: afterHeadSeen,
  },
  landing_waits: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { waiting, checks, time }) =>
      withLanding(record, { state: "open", waiting, checks, changed_at: time }),
  },
  landing_round: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: afterLandingRound,
  },
  branch_updated: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff"],
    apply: null,
  },
  verify_requested: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: afterVerifyRequested,
  },
  request_described: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { digest }) => withLanding(record, { described: digest }),
  },
  reviews_answered: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record) => withLanding(record, { reply_to: [] }),
  },
  merge_queued: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { commit }) => withLanding(record, { queued: commit }),
  },
  landing_ended: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "reread_issue"],
    apply: afterLandingEnded,
  },
  accepted: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { commit }) => withLanding(record, { accepted: commit, waiting: null }),
  },
  feedback_given: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { text }) => ({ ...record, feedback: [...record.feedback, text] }),
  },
  message_queued: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { text, now }) => ({
      ...record,
      messages: [...record.messages, text],
      ...(now && { urgent_messages: [...(record.urgent_messages ?? []), text] }),
    }),
  },
  approved: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record) => {
      const { approval } = record.progress;
      return { ...withProgress(record, { approval: approval && { ...approval, given: true } }), standing: READY };
    },
  },
  rejected: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { next_step, notes }) => ({
      ...withProgress(record, { next_step, prior_failure: notes, paused: false }),
      standing: READY,
    }),
  },
  stop_requested: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record) =>
      record.standing.kind === "running"
        ? { ...record, standing: { ...record.standing, stop_requested: true } }
        : record,
  },
  standing_set: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { standing }) => ({ ...record, standing }),
  },
  attach_requested: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { hold }) => ({ ...record, hold: { id: hold, granted: false } }),
  },
  attach_granted: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { hold }) => (record.hold?.id === hold ? { ...record, hold: { id: hold, granted: true } } : record),
  },
  attached: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { agent, state }) => ({ ...record, taken_over: { agent, state } }),
  },
  detached: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule", "reread_issue", "refresh_diff"],
    apply: (record, { hold }) => (record.hold?.id === hold ? { ...record, hold: undefined } : record),
  },
  workflow_loaded: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  workflow_refused: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  paused: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  resumed: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  warning: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
} satisfies { readonly [T in EventType]: EventRow<T> };

export const EVENTS: { readonly [T in EventType]: EventRow<T> } = ROWS;

/** The types of event that a run, and so a cluster's worker, may cause. */
export type RunEventType = {
  [T in EventType]: (typeof ROWS)[T]["from"] extends "run" | "run_report" ? T : never;
}[EventType];

/** The record after an event; the same object if the event changes nothing. The runner and the store both use it. */
export function applyEvent<T extends EventType>(record: IssueRecord, event: EventOf<T> & { type: T }): IssueRecord {
  const row: EventRow<T> = EVENTS[event.type];
  return row.apply === null ? record : row.apply(record, event);
}

export function triggers({ type }: Pick<EventPayload, "type">, trigger: Trigger): boolean {
  return EVENTS[type].triggers.includes(trigger);
}

export function eventTypesWhere(holds: (facts: EventFacts) => boolean): EventType[] {
  return Object.keys(EVENTS)
    .filter(isEventType)
    .filter((type) => holds(EVENTS[type]));
}

function isEventType(name: string): name is EventType {
  return Object.hasOwn(EVENTS, name);
}
