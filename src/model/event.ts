import type { Issue } from "./issue.ts";
import type { Json, JsonObject } from "./json.ts";
import type { CheckBrief, LandingWait, Round } from "./landing.ts";
import type { Pause } from "./pause.ts";
import type { Problem } from "./problem.ts";
import type {
  ApprovalBasis,
  IssueBrief,
  PendingWrite,
  Phase,
  Reviewed,
  RunStatus,
  Standing,
  StepStatus,
  TrackerWrite,
  Verdict,
  WorkspaceRef,
} from "./record.ts";
import type { Usage } from "./usage.ts";

/**
 * The fields of each event, by its type. Events are stored and shown to programs, so fields are only ever added.
 * A new event also needs its row in `event-rows/`.
 */
interface Fields {
  // A run, in the order in which things happen.
  /** `whole_issue` is kept for a run on a cluster, which may be reattached while the tracker is down. */
  run_started: { run_id: string; batch_id: string | null; issue: IssueBrief; whole_issue?: Issue };
  /** The issue as the run's templates see it. It is stored again if the `start` transition changes it. */
  issue_read: { issue: Issue };
  attempt_started: { attempt: number; reason: string | null; wording: string };
  /** Comes before the workspace is made, so that a crash cannot leave a branch that nobody owns. */
  workspace_claimed: { workspace: WorkspaceRef };
  hook_started: { event: string; name: string };
  hook_finished: { event: string; name: string; failure: string | null; output: string; duration_ms: number };
  /** `skip-if` has looked for a file or, if `text` is not null, for that text in it. */
  file_checked: { path: string; text: string | null; found: boolean };
  step_started: { step: string; phase: Phase };
  /** A step's command has ended. `failure` says how, unless it succeeded. */
  command_finished: {
    step: string;
    exit_code: number | null;
    failure: string | null;
    timed_out: boolean;
    stdout: string;
    stderr: string;
  };
  session_saved: { agent: string; state: JsonObject };
  /** `rendered` is there if the prompt was changed after its templates, by a hook or for a resumed session. */
  turn_started: { step: string; agent: string; prompt: string; rendered?: string };
  session_started: { agent: string; session_id: string };
  agent_text: { agent: string; text: string };
  /** `detail` is one short line. The whole is in `command` for a shell, and else in `input`. */
  agent_tool: { agent: string; name: string; detail: string; call_id?: string; command?: string; input?: string };
  /** The result of the `agent_tool` with this `call_id`. `exit_code` is null unless the agent gives one. */
  tool_finished: {
    agent: string;
    name: string;
    detail: string;
    call_id: string;
    failed: boolean;
    exit_code: number | null;
    output: string;
  };
  /** The process of a `command` agent has ended. `failure` says how, unless it succeeded. */
  agent_exited: { agent: string; exit_code: number | null; failure: string | null; stderr: string };
  tool_denied: { agent: string; name: string; detail: string };
  /** The sandbox has refused a connection. `host` is the entry of `sandbox.hosts` that would allow it. */
  host_refused: { host: string };
  agent_notice: { agent: string; message: string };
  rate_limits: { agent: string; snapshot: Json };
  spent: { step: string; agent: string; usage: Usage; cost_usd: number | null };
  time_spent: { ms: number };
  turn_finished: {
    step: string;
    agent: string;
    session_id: string | null;
    status: "completed" | "interrupted" | "failed";
    error: string | null;
    usage: Usage;
    duration_ms: number;
  };
  /** A worker has had this many more of the things that people said. */
  feedback_sent: { count: number };
  message_sent: { text: string };
  /** The issue is still active after a turn. `idle` is true if that turn changed neither it nor the workspace. */
  continued: { idle: boolean };
  committed: { commit: string; branch: string };
  /** Whether the branch holds any work, as a run ends. It is stored when the answer is new. */
  work_checked: { changed: boolean };
  /** `verify` has run on the files of this commit. */
  work_verified: { commit: string; failure: string | null };
  verdict: Verdict & { step: string; agent: string };
  template_render_error: { problem: Problem; variable: string | null };
  /** `next_step` is null after the last step. `sent_back` says that it is an earlier one. */
  step_finished: {
    step: string;
    status: StepStatus;
    reason: string | null;
    output: string | null;
    duration_ms: number;
    next_step: string | null;
    sent_back: boolean;
  };
  /** A message came after the last prompt step, so the work goes back to it. */
  round_started: { next_step: string };
  /** `why` says what has changed, if the step has asked before. */
  approval_requested: { step: string; terms: string; vars: JsonObject; basis?: ApprovalBasis; why?: string };
  /** The approved step is about to start. It needs a new approval to start again. */
  approval_used: { step: string };
  /** The run has failed or is parked, and only its cleanup is left. `output` is the part of `error` that a process printed. */
  run_ending: { status: RunStatus; error: string | null; permanent: boolean; output?: string; question?: boolean };
  pull_request_opened: { url: string };
  /** The steps have passed on this commit, and it is where people can merge it. */
  work_delivered: { commit: string; time: number };
  /**
   * `charged` says whether it counts towards `max_attempts`. With `crashed`, a later Rostrum has closed the run, and
   * `duration_ms` reaches only to its last sign of life.
   */
  run_finished: {
    status: RunStatus;
    error: string | null;
    charged: boolean;
    standing: Standing;
    duration_ms: number;
    crashed?: boolean;
  };

  // Between runs.
  /** The tracker now shows where the issue stands. */
  announced: { fingerprint: string; issue: IssueBrief };
  /** A write to the tracker is still to be made, and is tried at `due_at`. */
  write_pending: PendingWrite;
  /** That write was made, or is no longer called for. */
  write_settled: { kind: TrackerWrite["kind"] };
  /** With `afresh`, as for a standalone file, attempts are counted from 1 again. */
  rework_started: { cause: string; afresh: boolean };
  /** The system's clock stepped back, and the time of the issue's retry with it. */
  retry_moved: { due_at: number };
  workspace_removed: { saved: string | null };
  /** A local issue was made or changed. */
  issue_saved: { issue: IssueBrief };
  /** A local issue is kept as a draft until `create_review` accepts it. */
  issue_held: Record<never, never>;
  /** Passed `create_review`; or, with `override`, was moved past it by hand. */
  issue_cleared: { wording: string; override: boolean };
  /** A schedule has created the issue. `wording` is the workflow's own text, which needs no `create_review`. */
  issue_scheduled: { schedule: string; wording: string | null };
  /** These comments on the issue have been passed on. */
  comments_read: { ids: readonly string[] };

  // Landing. A record is built without its events' `at`, so those that need it carry their own `time`.
  /** With `pushed`, somebody has changed the work, and not only merged the base into it. */
  head_seen: { head: string; pushed: boolean; time: number };
  landing_waits: { waiting: LandingWait | null; checks: readonly CheckBrief[]; time: number };
  /** The work goes back to `next_step`, with `text` as feedback. `summary` is what the agent had said of it. */
  landing_round: {
    round: Round;
    next_step: string;
    text: string | null;
    renews_budget: boolean;
    summary: string | null;
    time: number;
  };
  /** Rostrum has merged the base into the branch. */
  branch_updated: { commit: string };
  /** The next run only runs `verify`. */
  verify_requested: { commit: string; time: number };
  request_described: { digest: string };
  reviews_answered: Record<never, never>;
  merge_queued: { commit: string };
  landing_ended: { state: "merged" | "closed"; commit: string | null };

  // What people do.
  accepted: { commit: string };
  feedback_given: { text: string; reviewed?: Reviewed };
  /** With `now`, it interrupts a worker's turn that is under way. */
  message_queued: { text: string; now?: boolean; reviewed?: Reviewed };
  approved: { step: string };
  /** A waiting step was turned down, and the work goes back to `next_step`. */
  rejected: { step: string; notes: string; next_step: string };
  stop_requested: Record<never, never>;
  /** Set by a person while nothing runs. */
  standing_set: { standing: Standing };
  /** `attach` holds the issue. `hold` is unique, and marks its processes. */
  attach_requested: { hold: string };
  /** The daemon has ended all that it was doing for the issue. */
  attach_granted: { hold: string };
  /** The agent's terminal session opens on this conversation. */
  attached: { agent: string; state: JsonObject };
  detached: { hold: string };

  // The daemon as a whole.
  /** `vars` are those of `--var`. */
  workflow_loaded: { digest: string; vars: JsonObject; problems: readonly Problem[] };
  workflow_refused: { problems: readonly Problem[] };
  paused: { what: "agents" | "tracker"; until: number | null; reason: string } & Partial<Pause>;
  resumed: Pick<Pause, "cause" | "agent">;
  /** `subject` names what is out of order, if the daemon can tell when that is over. */
  warning: { message: string; subject?: string };
  /** The warnings with this subject no longer hold. `message` is the last of them. */
  recovered: { subject: string; message: string };
}

export type EventType = keyof Fields;

export type EventOf<T extends EventType> = { [K in T]: Readonly<{ type: K } & Fields[K]> }[T];

/** An event before it is stored: its type and its own fields. */
export type EventPayload = EventOf<EventType>;

/** An event as it is stored. `seq` orders all events; `at` is in epoch milliseconds. */
export type RostrumEvent = EventPayload & {
  readonly seq: number;
  readonly at: number;
  readonly issue_id: string | null;
  readonly issue_identifier: string | null;
};

export type Emit = (event: EventPayload) => void;
