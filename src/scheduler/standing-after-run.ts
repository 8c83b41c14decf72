import type { EventOf } from "../model/event.ts";
import { fingerprint } from "../model/fingerprint.ts";
import { overBudgetReason } from "../model/reasons.ts";
import type { AtRest, IssueRecord } from "../model/record.ts";
import type { Outcome } from "../runner/outcome.ts";
import { limitReached, owesRound } from "../runner/sequence.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { isAccountFault, pauseEnd } from "./pauses.ts";

const CONTINUATION_MS = 1000;
const FIRST_BACKOFF_MS = 10_000;

type Conclusion = Omit<EventOf<"run_finished">, "type" | "duration_ms">;

/** Where an issue stands after a run with this outcome. */
export function standingAfterRun(
  outcome: Outcome,
  record: IssueRecord,
  workflow: Pick<Workflow, "digest" | "budget" | "maxBackoffMs" | "steps" | "continuous">,
  now: number,
): Conclusion {
  const { status, error, lastSeen } = outcome;
  const { standing, progress } = record;
  const ended = { status, error, charged: false };
  const rest = (kind: AtRest["kind"], reason: string | null = error): AtRest => ({
    kind,
    reason,
    ...(kind === "parked" && { public_reason: reason?.replaceAll(outcome.output ?? "", "") }),
    ...(kind === "parked" && outcome.question && { question: true }),
    fingerprint: lastSeen ? fingerprint(lastSeen) : null,
    workflow_digest: workflow.digest,
  });

  const stopRequested = standing.kind === "running" && standing.stop_requested;
  if (status === "succeeded" && !stopRequested && owesRound(workflow, record))
    return { ...ended, standing: { kind: "ready" } };
  if (status === "succeeded" && !outcome.goesOn) {
    return { ...ended, standing: rest("complete", record.changed === false ? "it changed nothing" : null) };
  }
  if (stopRequested) return { ...ended, standing: rest("stopped") };
  if (status === "succeeded") return { ...ended, standing: { kind: "retrying", due_at: now + CONTINUATION_MS, error } };
  if (status === "skipped" || status === "parked") return { ...ended, standing: rest(status) };
  if (status === "canceled") return { ...ended, standing: { kind: "ready" } };
  if (status === "awaiting_approval") {
    return { ...ended, standing: { kind: status, step: outcome.step ?? "", why: progress.last_request?.why } };
  }
  if (outcome.permanent) return { ...ended, standing: rest("broken") };
  if (outcome.outage) {
    const { agent, resetAt } = outcome.outage;
    // An account's pause says when the issue may go on.
    const due_at = isAccountFault(outcome.outage, now) ? now + CONTINUATION_MS : pauseEnd(resetAt, now);
    return { ...ended, standing: { kind: "retrying", due_at, error, agent } };
  }

  const failures = progress.failures + 1;
  const limit = limitReached(workflow.budget, { ...progress, failures });
  if (limit !== undefined) {
    const reason = overBudgetReason(limit, error);
    return { status: "parked", error: reason, charged: true, standing: rest("parked", reason) };
  }
  // Rejections use up attempts too, but are no sign of an outage to back off from.
  const delay = Math.min(
    FIRST_BACKOFF_MS * 2 ** (progress.failures - progress.rejections.length),
    workflow.maxBackoffMs,
  );
  return { ...ended, charged: true, standing: { kind: "retrying", due_at: now + delay, error } };
}
