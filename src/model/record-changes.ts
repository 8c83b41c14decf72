// How the events that need more than a line change an issue's record. `event-table.ts` says which event uses which.
import type { EventOf } from "./event.ts";
import { afterRound } from "./landing-changes.ts";
import {
  briefOf,
  type IssueRecord,
  type PendingWrite,
  type Progress,
  type TrackerWrite,
  type WorkspaceRef,
  wakesOnReturn,
} from "./record.ts";
import { addSpend } from "./usage.ts";

export function withProgress(record: IssueRecord, change: Partial<Progress>): IssueRecord {
  return { ...record, progress: { ...record.progress, ...change } };
}

export function writesOtherThan(kind: TrackerWrite["kind"], { pending_writes = [] }: IssueRecord): PendingWrite[] {
  return pending_writes.filter(({ write }) => write.kind !== kind);
}

/** A local issue that is moved away and back has changed, even if no daemon saw it in between. */
export function afterIssueSaved(record: IssueRecord, { issue }: EventOf<"issue_saved">): IssueRecord {
  const { standing } = record;
  const moved = wakesOnReturn(standing) && issue.state !== record.issue.state;
  return { ...record, issue: briefOf(issue), standing: moved ? { ...standing, fingerprint: "moved" } : standing };
}

/** If the issue's words have changed, the steps start over. */
export function afterAttemptStarted(
  record: IssueRecord,
  { attempt, wording }: EventOf<"attempt_started">,
): IssueRecord {
  const edited = record.progress.wording !== wording;
  const restart = edited && { next_step: null, finished: false, steps: [], approval: null, paused: false };
  return { ...withProgress(record, { ...restart, wording, ending: null }), attempts: attempt };
}

export function afterSpending(record: IssueRecord, event: EventOf<"spent" | "time_spent">): IssueRecord {
  const spend = addSpend(record.progress.spend, event);
  return { ...withProgress(record, { spend }), totals: addSpend(record.totals, event) };
}

/** The message stays as feedback until work succeeds, so that a turn that fails does not lose it. */
export function afterMessageSent(record: IssueRecord, { text }: EventOf<"message_sent">): IssueRecord {
  const { messages, urgent_messages: urgent } = record;
  // An urgent message is sent out of turn. One that a worker has blanked a secret in matches none.
  const index = Math.max(0, messages.indexOf(text));
  const urgentIndex = urgent?.indexOf(messages[index] ?? text) ?? -1;
  return {
    ...record,
    messages: messages.toSpliced(index, 1),
    ...(urgentIndex >= 0 && { urgent_messages: urgent?.toSpliced(urgentIndex, 1) }),
    feedback: record.feedback.toSpliced(record.feedback_seen, 0, text),
    feedback_seen: record.feedback_seen + 1,
  };
}

/** Only a branch follows an issue to another machine. Without one, the finished steps' files are gone. */
export function afterClaim({ progress, workspace }: IssueRecord, claimed: WorkspaceRef): Progress {
  if (workspace === null || workspace.host === claimed.host) return progress;
  return { ...progress, sessions: [], ...(claimed.branch === null && { next_step: null, steps: [] }) };
}

export function afterStep(progress: Progress, event: EventOf<"step_finished">): Progress {
  const { step: name, status, reason, output, next_step } = event;
  const { last_request } = progress;
  const answered = last_request?.used || last_request?.step === name;
  const moved = {
    ...progress,
    steps: [...progress.steps.filter((step) => step.name !== name), { name, status, reason, output }],
    next_step,
    finished: next_step === null,
    // An approval is for one go at a step: a retry must ask again.
    approval: null,
    paused: false,
    last_request: answered ? undefined : last_request,
    round_step: undefined,
  };
  if (!event.sent_back) return moved;
  return {
    ...moved,
    rejections: [...progress.rejections, name],
    failures: progress.failures + 1,
    prior_failure: reason,
  };
}

export function afterRun(
  record: IssueRecord,
  { status, error, charged, standing }: EventOf<"run_finished">,
): IssueRecord {
  const answered = status === "succeeded" ? record.feedback_seen : 0;
  const { sessions } = record.progress;
  const refused = standing.kind === "retrying" && standing.agent !== undefined;
  const cutShort = status === "canceled" || status === "awaiting_approval" || refused;
  let progress: Progress = { ...record.progress, ...(!cutShort && { sessions: [], ending: null }) };
  if (status === "succeeded") progress = { ...progress, verifying: undefined };
  if (charged) progress = { ...progress, failures: progress.failures + 1, prior_failure: error };
  if (status === "succeeded" && standing.kind === "retrying") {
    progress = { ...progress, next_step: null, finished: false, prior_failure: null };
  }
  return {
    ...record,
    standing,
    progress,
    ...(status === "succeeded" && sessions.length > 0 && record.workspace?.branch && { last_sessions: sessions }),
    ...(standing.kind === "complete" && record.landing && { landing: afterRound(record.landing) }),
    last_run: { status, error },
    feedback: record.feedback.slice(answered),
    feedback_seen: record.feedback_seen - answered,
  };
}
