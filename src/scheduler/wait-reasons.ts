import { fingerprint } from "../model/fingerprint.ts";
import { type Issue, includesName, normalizeName } from "../model/issue.ts";
import { describePause, type Pause } from "../model/pause.ts";
import { type AtRest, isAtRest, type Standing, wakesOnReturn } from "../model/record.ts";
import { iso } from "../model/time.ts";
import { whyIneligible, whyNotLanded } from "../workflow/eligibility.ts";
import { pauseHolding } from "./pauses.ts";
import { type RecordSummary, type SchedulerRules, type SchedulerState, standingOf } from "./state.ts";

export type WaitReason =
  | { readonly kind: "busy"; readonly task: "run" | "sync_tracker" | "remove" | "look" }
  | { readonly kind: "unwanted"; readonly why: string }
  | { readonly kind: "at_rest"; readonly standing: AtRest }
  | { readonly kind: "awaiting_approval"; readonly step: string; readonly why?: string }
  | { readonly kind: "attached" }
  | { readonly kind: "not_in_batch" }
  | { readonly kind: "backoff"; readonly until: number; readonly error: string | null }
  | { readonly kind: "paused"; readonly pause: Pause; readonly until?: number }
  /** `state` is null for the overall limit. */
  | { readonly kind: "no_slot"; readonly limit: number; readonly state: string | null };

/** Why an issue must wait, or undefined when it may start. The scheduler, `explain` and the dashboard all ask this. */
export function reasonToWait(
  issue: Issue,
  state: SchedulerState,
  rules: SchedulerRules,
  now: number,
): WaitReason | undefined {
  const task = state.tasks.get(issue.id);
  const standing = standingOf(state, issue.id);
  if (state.records.get(issue.id)?.attached) return { kind: "attached" };
  if (task?.kind === "look" && isAtRest(standing)) return { kind: "at_rest", standing };
  if (task) return { kind: "busy", task: task.kind };
  if (standing.kind === "running") return { kind: "busy", task: "run" };
  const isMoving = state.records.get(issue.id)?.isMoving;
  if (isAtRest(standing) && (isMoving || !wakes(standing, issue, rules))) return { kind: "at_rest", standing };
  const why = whyNotToRun(issue, state, rules);
  if (why !== undefined) return { kind: "unwanted", why };
  if (standing.kind === "awaiting_approval") return standing;

  const { batch } = state;
  const failed = standing.kind === "retrying" && standing.error !== null;
  if (batch && (!batch.members?.has(issue.id) || (failed && state.tried.has(issue.id))))
    return { kind: "not_in_batch" };
  // Starting a batch is itself a request to try again.
  if (standing.kind === "retrying" && standing.due_at > now && !(batch && failed)) {
    return { kind: "backoff", until: standing.due_at, error: standing.error };
  }
  const held = pauseHolding(issue, state, rules, now);
  return held ? { kind: "paused", ...held } : fullSlot(issue, state, rules);
}

/** Why the tracker does not call for a run of the issue. Null is an issue that is gone. */
export function whyNotToRun(
  issue: Issue | null,
  { records }: SchedulerState,
  { tracker }: SchedulerRules,
): string | undefined {
  return issue && records.get(issue.id)?.inRound ? whyNotLanded(issue, tracker) : whyIneligible(issue, tracker);
}

/**
 * Why an issue can no longer have the round or the merge that it is due. Left as it is, it would hold up the work behind
 * it, and nothing would notice that a person has merged it. Null is an issue that is gone.
 */
export function whyToCallOff(
  { inRound, inLine, writeDueAt }: RecordSummary,
  issue: Issue | null,
  { tracker }: Pick<SchedulerRules, "tracker">,
): string | undefined {
  if (issue === null) return inRound || inLine ? whyIneligible(issue, tracker) : undefined;
  // A pending write may be about to reopen it.
  return inRound && writeDueAt === undefined ? whyNotLanded(issue, tracker) : undefined;
}

/** Whether an issue at rest has changed since, or has a mended workflow. */
function wakes(standing: AtRest, issue: Issue, { digest }: SchedulerRules): boolean {
  if (standing.fingerprint === null) return false;
  const mendable = standing.kind === "broken" || standing.kind === "skipped";
  return hasChanged(standing, issue) || (mendable && standing.workflow_digest !== digest);
}

function fullSlot(issue: Issue, { tasks, seen }: SchedulerState, rules: SchedulerRules): WaitReason | undefined {
  let running = 0;
  for (const { kind } of tasks.values()) if (kind === "run") running++;
  if (running >= rules.maxConcurrent) return { kind: "no_slot", limit: rules.maxConcurrent, state: null };
  // With a `start` transition every run is about to be in that state, whichever it is in now.
  const start = normalizeName(rules.tracker.transitions.start ?? "");
  for (const [state, limit] of rules.maxConcurrentByState) {
    const counts = (name: string): boolean => normalizeName(name) === state || start === state;
    if (running < limit || !counts(issue.state)) continue;
    const inState = [...tasks].filter(
      ([id, task]) => task.kind === "run" && counts((seen.get(id)?.issue ?? task).state),
    );
    if (inState.length >= limit) return { kind: "no_slot", limit, state };
  }
  return undefined;
}

export function needsTrackerSync(standing: Standing): standing is AtRest {
  return isAtRest(standing) && standing.fingerprint === null;
}

/**
 * Whether a parked or stopped issue has left the active states, lost a required label or gained an excluded one, since
 * Rostrum last noted how it looks. That must be noted, or its return would look like no change.
 */
export function hasMovedAway(standing: Standing, issue: Issue, { tracker }: Pick<SchedulerRules, "tracker">): boolean {
  if (!wakesOnReturn(standing) || !hasChanged(standing, issue)) return false;
  return (
    !includesName(tracker.activeStates, issue.state) ||
    tracker.requiredLabels.some((name) => !issue.labels.includes(name)) ||
    tracker.excludedLabels.some((name) => issue.labels.includes(name))
  );
}

/** Whether an issue at rest looks other than Rostrum last noted. */
export function hasChanged(standing: Standing, issue: Issue): boolean {
  return isAtRest(standing) && standing.fingerprint !== fingerprint(issue);
}

const AT_REST: Readonly<Record<AtRest["kind"], string>> = {
  complete: "its work is complete",
  parked: "it is parked",
  skipped: "all its steps were skipped",
  stopped: "a person stopped it",
  broken: "a template or a condition fails on it",
};

const BUSY = {
  run: "it is running",
  sync_tracker: "the tracker is being updated",
  remove: "its workspace is being removed",
  look: "Rostrum is looking at its finished work",
};

/** A reason to wait, in words. */
export function describeWait(reason: WaitReason): string {
  switch (reason.kind) {
    case "busy":
      return BUSY[reason.task];
    case "unwanted":
      return reason.why;
    case "at_rest": {
      const { kind, reason: why } = reason.standing;
      return AT_REST[kind] + (why && kind !== "stopped" ? `: ${why}` : "");
    }
    case "awaiting_approval":
      return `the step ${reason.step} waits for approval${reason.why ? ` again: ${reason.why}` : ""}`;
    case "attached":
      return "a person holds it with `rostrum attach`";
    case "not_in_batch":
      return "it is not part of the batch that is running";
    case "backoff": {
      const when = iso(reason.until);
      return reason.error === null ? `it goes on at ${when}` : `it is tried again at ${when}, after: ${reason.error}`;
    }
    case "paused":
      return describePause(reason.pause);
    case "no_slot":
      return reason.state === null
        ? `it waits for a free slot: agent.max_concurrent_agents is ${reason.limit}`
        : `it waits for a free slot: agent.max_concurrent_agents_by_state is ${reason.limit} for ${reason.state}`;
  }
}
