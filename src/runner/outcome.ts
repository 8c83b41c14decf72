import { codeOf, isOutOfDescriptors, messageOf, outputOf, RostrumError, WorkspaceError } from "../model/error.ts";
import type { EventOf } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import type { RunStatus } from "../model/record.ts";
import { LocatedError, TemplateRenderError } from "../template/errors.ts";

/** How a run ended, or is about to, as plain data. */
export interface Outcome {
  readonly status: RunStatus;
  readonly error: string | null;
  /** The part of `error` that quotes what a process printed. */
  readonly output?: string;
  /** Trying again with the same issue and workflow would fail in the same way. */
  readonly permanent?: boolean;
  /** A service or an account, not the issue, is at fault. */
  readonly outage?: Outage;
  /** It is parked because its agent asked something. */
  readonly question?: boolean;
  /** The commit on which the steps have passed, where there is a branch. */
  readonly commit?: string;
  /** The step that waits for approval. */
  readonly step?: string;
  /** Bare `react` used up its turns, and the issue may still be active. */
  readonly goesOn?: boolean;
  /** The issue as the run last read it, if nothing of the run's can have changed it since. */
  readonly lastSeen?: Issue;
  /** Where a template failed. The run stores it as an event, and leaves it out of the outcome that it returns. */
  readonly templateError?: Omit<EventOf<"template_render_error">, "type">;
}

export interface Outage {
  /** When a limit resets, in epoch milliseconds, if the service says. */
  readonly resetAt: number | null;
  /** The agent whose service it is; absent if it concerns all runs. */
  readonly agent?: string;
  /** The agent's login, quota or billing, which only a person or a long wait mends. */
  readonly account?: boolean;
}

/** The reason that a run's abort signals carry: whatever is under way must stop, and this is how it ends. */
export class Interruption extends Error {
  readonly outcome: Outcome;

  constructor(status: RunStatus, error: string) {
    super(error);
    this.outcome = { status, error };
  }
}

export class PromptTooLargeError extends RostrumError {}

/** The outcome that an aborted signal stands for; undefined while it has not aborted. */
export function interruptionOf(signal: AbortSignal): Outcome | undefined {
  return signal.aborted ? outcomeOf(signal.reason) : undefined;
}

/** What it means for a run that a port or a template threw this. */
export function outcomeOf(error: unknown): Outcome {
  if (error instanceof Interruption) return error.outcome;
  const said = { error: messageOf(error), output: outputOf(error) };
  if (isOutOfDescriptors(error)) return { status: "failed", ...said, outage: { resetAt: null } };
  if (error instanceof WorkspaceError) return { status: "parked", ...said };
  if (error instanceof PromptTooLargeError) return { status: "template_render_error", ...said, permanent: true };
  if (error instanceof LocatedError) {
    if (!(error.cause instanceof TemplateRenderError)) return { status: "failed", ...said, permanent: true };
    const templateError = { problem: error.problem, variable: error.cause.variableName ?? null };
    return { status: "template_render_error", ...said, permanent: true, templateError };
  }
  return { status: codeOf(error) === "hook_timeout" ? "timed_out" : "failed", ...said };
}

export function isFailure({ status }: Pick<Outcome, "status">): boolean {
  return status === "failed" || status === "timed_out" || status === "stalled" || status === "template_render_error";
}

/** A failure of the step itself, which `on_error: continue` can pass over and asking again can mend. */
export function isStepFailure(outcome: Outcome): boolean {
  return isFailure(outcome) && !outcome.permanent && !outcome.outage;
}
