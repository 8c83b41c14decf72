// The path that a run took, read from its events. Scripted and stored runs are read alike.
import type { EventPayload } from "../model/event.ts";
import type { StepStatus } from "../model/record.ts";

/** The review of a new issue stands in a path as a step does. */
export const CREATE_REVIEW = "create_review";

/** One time that a step ran or was skipped. */
export interface PathEntry {
  readonly step: string;
  /** `unfinished`: the run ended in the middle of it. */
  readonly status: StepStatus | "unfinished";
  readonly reason: string | null;
  /** The step that it sent the work back to. */
  readonly back_to: string | null;
  readonly agent: string | null;
  /** As its templates gave it. Null for a command, and where the transcript has expired. */
  readonly prompt: string | null;
}

/** The events of each entry of the path, with those that follow it up to the next. */
export function splitByStep(events: readonly EventPayload[]): { step: string; events: EventPayload[] }[] {
  const parts: { step: string; events: EventPayload[] }[] = [];
  let open = false;
  for (const event of events) {
    const reviewsIssue = event.type.startsWith("turn_") && "step" in event && event.step === CREATE_REVIEW;
    if (reviewsIssue && parts.length === 0) parts.push({ step: CREATE_REVIEW, events: [] });
    if (event.type === "step_started" || (event.type === "step_finished" && !open))
      parts.push({ step: event.step, events: [] });
    if (event.type === "step_started" || event.type === "step_finished") open = event.type === "step_started";
    parts.at(-1)?.events.push(event);
  }
  return parts;
}

export function entryOf({ step, events }: { step: string; events: readonly EventPayload[] }): PathEntry {
  const started = events.find((event) => event.type === "turn_started");
  const agent = (started ?? events.find((event) => event.type === "turn_finished"))?.agent ?? null;
  const sent = { step, agent, prompt: started?.rendered ?? started?.prompt ?? null };
  const finished = events.find((event) => event.type === "step_finished");
  if (finished) {
    const { status, reason, sent_back, next_step } = finished;
    return { ...sent, status, reason, back_to: sent_back ? next_step : null };
  }
  const verdict = step === CREATE_REVIEW ? events.find((event) => event.type === "verdict") : undefined;
  if (verdict === undefined) return { ...sent, status: "unfinished", reason: null, back_to: null };
  const accepted = verdict.decision === "accept";
  return {
    ...sent,
    status: accepted ? "succeeded" : "rejected",
    reason: accepted ? null : verdict.notes,
    back_to: null,
  };
}

export function pathOf(events: readonly EventPayload[]): PathEntry[] {
  return splitByStep(events).map(entryOf);
}

export function hasRun({ status }: PathEntry): boolean {
  return status !== "skipped";
}

/** The names of the steps that ran, in order. */
export function stepsRun(path: readonly PathEntry[]): string[] {
  return path.filter((entry) => hasRun(entry) && entry.step !== CREATE_REVIEW).map(({ step }) => step);
}

export function stepsSkipped(path: readonly PathEntry[]): string[] {
  return [...new Set(path.filter((entry) => !hasRun(entry)).map(({ step }) => step))];
}
