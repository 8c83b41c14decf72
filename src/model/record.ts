import type { Issue } from "./issue.ts";
import type { JsonObject } from "./json.ts";
import type { Landing } from "./landing.ts";
import { NO_SPEND, type Spend } from "./usage.ts";

export const RUN_STATUSES = [
  "succeeded",
  "skipped",
  "failed",
  "template_render_error",
  "timed_out",
  "stalled",
  "canceled",
  "parked",
  "awaiting_approval",
] as const;

export type RunStatus = (typeof RUN_STATUSES)[number];

export type StepStatus = "succeeded" | "skipped" | "failed" | "rejected";

export type Phase = "plan" | "review" | "execute" | "verify";

export type IssueBrief = Pick<Issue, "id" | "identifier" | "title" | "state" | "url">;

/** The issue is left alone until it changes or a person asks. */
export interface AtRest {
  /** `broken`: a template or a condition failed on this issue's data, so a changed workflow also wakes it. */
  readonly kind: "complete" | "parked" | "skipped" | "stopped" | "broken";
  readonly reason: string | null;
  /** Why it is parked, without what any process printed: anyone may be able to read the tracker. */
  readonly public_reason?: string;
  /** It is parked because its agent asked something, so a comment may be the answer. */
  readonly question?: boolean;
  /** The issue after Rostrum's own writes. Null until those have been made. */
  readonly fingerprint: string | null;
  readonly workflow_digest: string;
}

/** Where an issue stands with Rostrum, as opposed to its state in the tracker. */
export type Standing =
  | { readonly kind: "ready" }
  | { readonly kind: "running"; readonly run_id: string; readonly stop_requested: boolean }
  /** `error` is null between the runs of an issue that simply goes on. `agent` is one whose service refused the run. */
  | { readonly kind: "retrying"; readonly due_at: number; readonly error: string | null; readonly agent?: string }
  /** `why` is there when the step has asked before. */
  | { readonly kind: "awaiting_approval"; readonly step: string; readonly why?: string }
  | AtRest;

/** `reason` and `output` can be long, so they are absent in a record that was read without its outputs, as in a list. */
export interface StepResult {
  readonly name: string;
  readonly status: StepStatus;
  /** Why it was skipped, failed or rejected. */
  readonly reason?: string | null;
  readonly output?: string | null;
}

export interface WorkspaceRef {
  readonly mode: "directory" | "worktree" | "in_place";
  readonly path: string;
  readonly branch: string | null;
  /** Where there is git, the newest commit of the base that the work is known to build on. */
  readonly base: string | null;
  /** The full name of the branch that is the base. Absent for a tag or a commit, and in older records. */
  readonly base_ref?: string;
  /** The worker that holds it; null for this machine. */
  readonly host: string | null;
  /** A removed worktree leaves its branch. */
  readonly removed: boolean;
}

/** The work as a person saw it when they judged it. */
export interface Reviewed {
  /** Its commit or, since it need not have been committed, its tree. */
  readonly head: string;
  /** The commit that it was measured against. Without it, `head` is a commit. */
  readonly base?: string;
}

export interface RunEnding {
  readonly status: RunStatus;
  readonly error: string | null;
  readonly permanent: boolean;
  /** The part of `error` that quotes what a process printed. */
  readonly output?: string;
  readonly question?: boolean;
}

/** Digests of what a person is asked to approve, apart, so that a later request can say which has changed. */
export interface ApprovalBasis {
  /** Absent for a step that has no route. */
  readonly route?: string;
  readonly wording: string;
  readonly action: string;
  readonly vars: Readonly<Record<string, string>>;
  /** The names of the workflow's steps at the time. Only a name that is not among them can be a renaming. */
  readonly steps: readonly string[];
}

export interface ApprovalRequest {
  readonly step: string;
  readonly basis: ApprovalBasis;
  readonly why?: string;
  /** It was approved, and the step was started. */
  readonly used: boolean;
}

/** A change that Rostrum means to make in the tracker. `reopen` undoes its own `success` or `parked` transition. */
export type TrackerWrite =
  /** With `merged`, it is the `merged` transition, which is made wherever the issue has got to. */
  | { readonly kind: "move"; readonly to: string; readonly merged?: boolean }
  | { readonly kind: "reopen" }
  | { readonly kind: "comment"; readonly text: string };

export interface PendingWrite {
  readonly write: TrackerWrite;
  readonly failures: number;
  readonly due_at: number;
}

export interface SavedSession {
  readonly agent: string;
  readonly state: JsonObject;
}

/** How far the work has come. Rework starts it anew. */
export interface Progress {
  /** Of the issue, when the work began. Steps that were done for other words are done again. */
  readonly wording: string | null;
  /** How the run was about to end, until it has. */
  readonly ending: RunEnding | null;
  /** Null for the first step. */
  readonly next_step: string | null;
  /** Every step is done, and only delivery is left. */
  readonly finished: boolean;
  /** The latest result of each step, oldest first. */
  readonly steps: readonly StepResult[];
  /** The step behind each rejection so far. */
  readonly rejections: readonly string[];
  /** Failures and rejections, which `max_attempts` limits. */
  readonly failures: number;
  readonly prior_failure: string | null;
  /** A turn has completed and left the issue active, so further turns can count as idle. */
  readonly continuing: boolean;
  readonly idle_turns: number;
  /** Asked of a person for the step that is next. */
  readonly approval: { readonly terms: string; readonly given: boolean } | null;
  /** The step that a round has gone back to. It runs even if its conditions no longer hold. */
  readonly round_step?: string;
  /** The latest request for approval, until its step has ended. */
  readonly last_request?: ApprovalRequest;
  /** The next run carries on an attempt that waited for approval. */
  readonly paused: boolean;
  /** The `--var`s of a run that waited for approval: what was approved must be what runs. */
  readonly vars: JsonObject;
  readonly spend: Spend;
  /** What each agent needs to take up an interrupted session. */
  readonly sessions: readonly SavedSession[];
  /** Those sessions were not interrupted: a round takes them up where they ended. */
  readonly sessions_ended?: boolean;
  /** The work is finished, and the next run only runs `verify` on it. */
  readonly verifying?: boolean;
}

/** All that Rostrum remembers about an issue: its events, folded. */
export interface IssueRecord {
  readonly issue: IssueBrief;
  readonly standing: Standing;
  readonly progress: Progress;
  /** Attempts started, rework included. */
  readonly attempts: number;
  /** Spent, rework included. */
  readonly totals: Spend;
  readonly last_run: { readonly status: RunStatus; readonly error: string | null } | null;
  readonly workspace: WorkspaceRef | null;
  /** What people have said that no finished work has answered yet, and how many of those a worker was sent. */
  readonly feedback: readonly string[];
  readonly feedback_seen: number;
  /** From `say`, oldest first. */
  readonly messages: readonly string[];
  /** Those of `messages` that came from `say --now`. */
  readonly urgent_messages?: readonly string[];
  /** The conversation that a worker last had in the workspace, however its run ended. */
  readonly conversation?: SavedSession;
  /** The conversation that a person has taken part in through `attach`, until a run has resumed it. */
  readonly taken_over?: SavedSession;
  /** The hold of `attach`. It counts only while its process lives. */
  readonly hold?: { readonly id: string; readonly granted: boolean };
  /** The `wording` that passed `create_review`, or that a person let past it. */
  readonly cleared_wording: string | null;
  /** A local issue is a draft only because `create_review` has not accepted it. */
  readonly held: boolean;
  readonly pull_request: string | null;
  /** Whether the branch held any work when the last run ended. Absent where there is no git. */
  readonly changed?: boolean;
  /** Writes to the tracker that are still to be made; at most one of each kind. */
  readonly pending_writes?: readonly PendingWrite[];
  /** The sessions of the run that finished the work. */
  readonly last_sessions?: Progress["sessions"];
  /** The last time that `verify` ran. */
  readonly verified?: { readonly commit: string; readonly failure: string | null };
  readonly landing?: Landing;
  /** What a person last accepted, rejected or commented on. */
  readonly reviewed?: Reviewed;
  /** The ids of the tracker's comments that have been passed on. */
  readonly comments_read?: readonly string[];
}

export const NO_PROGRESS: Progress = {
  wording: null,
  ending: null,
  next_step: null,
  finished: false,
  steps: [],
  rejections: [],
  failures: 0,
  prior_failure: null,
  continuing: false,
  idle_turns: 0,
  approval: null,
  paused: false,
  vars: {},
  spend: NO_SPEND,
  sessions: [],
};

export function briefOf({ id, identifier, title, state, url }: IssueBrief): IssueBrief {
  return { id, identifier, title, state, url };
}

export function newRecord(issue: IssueBrief): IssueRecord {
  return {
    issue: briefOf(issue),
    standing: { kind: "ready" },
    progress: NO_PROGRESS,
    attempts: 0,
    totals: NO_SPEND,
    last_run: null,
    workspace: null,
    feedback: [],
    feedback_seen: 0,
    messages: [],
    cleared_wording: null,
    held: false,
    pull_request: null,
  };
}

/** How the issue's work last ended, as people are told. Landing or a person may park it after its last run. */
export function endOf({ standing, last_run }: IssueRecord): { status: RunStatus; error: string | null } {
  if (standing.kind === "parked" && last_run?.status !== "parked") return { status: "parked", error: standing.reason };
  return last_run ?? { status: "canceled", error: null };
}

export function isAtRest(standing: Standing): standing is AtRest {
  return "fingerprint" in standing;
}

/** Whether moving the issue out of the active states and back has it worked again. Finished work stays finished. */
export function wakesOnReturn(standing: Standing): standing is AtRest {
  return isAtRest(standing) && standing.fingerprint !== null && standing.kind !== "complete";
}

export interface Verdict {
  readonly decision: "accept" | "reject";
  readonly notes: string;
}

/**
 * Attempts as people see them everywhere: all that were started, and beside them the failures, rejections and rounds that
 * `budget.max_attempts` limits.
 */
export function describeAttempts(started: number, charged: number): string {
  return charged === 0 ? String(started) : `${started} (${charged} charged)`;
}
