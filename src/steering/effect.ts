// What a person's request does to an issue, as events. Pure, so that test cases can play it too.
import { FIRST_WRITE_RETRY_MS, moveAtRest, showsOwnTransition } from "../daemon/sync-tracker.ts";
import { RostrumError } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import { fingerprint } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { type AtRest, type IssueRecord, isAtRest, type Reviewed, type TrackerWrite } from "../model/record.ts";
import { stepToRedo } from "../runner/sequence.ts";
import { isTerminal } from "../workflow/eligibility.ts";
import type { Workflow } from "../workflow/workflow.ts";

export type Steering =
  | { readonly action: "approve" | "stop" | "retry" }
  | { readonly action: "reject"; readonly notes: string; readonly reviewed?: Reviewed }
  | { readonly action: "say"; readonly text: string; readonly now?: boolean; readonly reviewed?: Reviewed };

interface Effect {
  readonly events: readonly EventPayload[];
  /** What was done, in words. */
  readonly message: string;
}

interface Circumstances {
  /** Undefined if it is not needed, or cannot be read. */
  readonly workflow: Workflow | undefined;
  /** As the tracker has it now. Null if it is gone, and undefined if that is not known. */
  readonly issue: Issue | null | undefined;
  /** Whether a Rostrum is working the workflow. */
  readonly live: boolean;
  readonly now: number;
}

/** Throws if the issue does not stand as the action needs. */
export function effectOf(
  steering: Steering,
  record: IssueRecord,
  { workflow, issue, live, now }: Circumstances,
): Effect {
  const { standing } = record;
  const name = record.issue.identifier;
  const refuse = (why: string): never => {
    throw new RostrumError("not_steerable", `${name} ${why}`);
  };
  /** Nothing runs for a closed issue, unless Rostrum is about to undo its own transition. */
  const requireOpen = ({ reopens }: { readonly reopens: boolean }): void => {
    if (issue === null) refuse("is no longer in the tracker");
    if (!issue || !workflow || !isTerminal(issue, workflow.tracker)) return;
    if (!(reopens && showsOwnTransition(issue, workflow)))
      refuse(`is ${issue.state}, so it cannot run; reopen it first`);
  };
  // `steer` tries it at once, so a daemon is given it only later.
  const pending = (write: TrackerWrite): EventPayload => ({
    type: "write_pending",
    write,
    failures: 0,
    due_at: now + FIRST_WRITE_RETRY_MS,
  });
  // With the fingerprint, an edit after a stop is a change, even if no daemon sees the issue before it.
  const seen = issue ? fingerprint(issue) : null;
  const rest = (kind: AtRest["kind"], reason: string): EventPayload => ({
    type: "standing_set",
    standing: {
      kind,
      reason,
      ...(kind === "parked" && { public_reason: reason }),
      fingerprint: kind === "stopped" ? seen : null,
      workflow_digest: "",
    },
  });
  const rework = (cause: string): EventPayload => ({ type: "rework_started", cause, afresh: false });

  switch (steering.action) {
    case "say": {
      const urgent = steering.now === true && standing.kind === "running";
      const text = checked(steering.text, "message");
      const { reviewed } = steering;
      const events = [
        { type: "message_queued", text, ...(reviewed && { reviewed }), ...(urgent && { now: true }) } as const,
      ];
      const next = "as its agent's next turn, in another round if need be";
      const soon = urgent && live ? `now if its agent is in a turn, and otherwise ${next}` : next;
      const when = standing.kind === "running" ? soon : "when its agent next works on it";
      return { events, message: `${name} gets the message ${when}` };
    }
    case "approve":
      if (standing.kind !== "awaiting_approval") return refuse("is not waiting for approval");
      requireOpen({ reopens: false });
      return {
        events: [{ type: "approved", step: standing.step }],
        message: `approved the step ${standing.step} of ${name}`,
      };
    case "stop": {
      if (standing.kind === "running") {
        return { events: [{ type: "stop_requested" }], message: live ? `stopping ${name}` : `${name} will not resume` };
      }
      if (isAtRest(standing)) return refuse("is not running or waiting to run");
      const move = workflow && issue && moveAtRest(workflow, "stopped", issue);
      return {
        events: [rest("stopped", "a person stopped it"), ...(move ? [pending(move)] : [])],
        message: `${name} will not run until it changes or is retried`,
      };
    }
    case "retry":
      if (standing.kind === "running") {
        if (live) return refuse("is running; `rostrum stop` it first");
        const events = [{ type: "standing_set", standing: { ...standing, stop_requested: false } } as const];
        return { events, message: `${name} was interrupted, and resumes when Rostrum next starts` };
      }
      if (standing.kind === "awaiting_approval") return refuse("is waiting for `rostrum approve` or `rostrum reject`");
      requireOpen({ reopens: true });
      return {
        events: [
          isAtRest(standing) ? rework("a person asked") : { type: "standing_set", standing: { kind: "ready" } },
          pending({ kind: "reopen" }),
        ],
        message: `${name} will be worked again`,
      };
    case "reject": {
      const notes = checked(steering.notes, "notes");
      const { reviewed } = steering;
      const feedback = { type: "feedback_given", text: notes, ...(reviewed && { reviewed }) } as const;
      if (isAtRest(standing)) {
        requireOpen({ reopens: true });
        return {
          events: [feedback, rework("a person rejected it"), pending({ kind: "reopen" })],
          message: `${name} will be reworked`,
        };
      }
      if (standing.kind !== "awaiting_approval")
        return refuse("has no finished work or waiting step; use `rostrum say`");
      requireOpen({ reopens: false });
      const { step } = standing;
      const next_step = stepToRedo(workflow?.steps ?? [], record.progress);
      if (next_step === undefined) {
        const events = [feedback, rest("parked", `a person rejected the step ${step}: ${notes}`)];
        return { events, message: `rejected the step ${step}; no earlier step can answer that, so ${name} is parked` };
      }
      const events = [feedback, { type: "rejected", step, notes, next_step } as const];
      return { events, message: `rejected the step ${step}; ${name} goes back to ${next_step}` };
    }
  }
}

function checked(text: string, what: string): string {
  if (text.trim() === "") throw new RostrumError("usage", `the ${what} cannot be empty`);
  if (Buffer.byteLength(text) <= LIMITS.issueBodyBytes) return text;
  throw new RostrumError("usage", `the ${what} cannot be longer than ${formatBytes(LIMITS.issueBodyBytes)}`);
}
