// What a run does next, decided from the workflow and the issue's record alone.
import type { AgentSettings } from "../agents/settings.ts";
import type { EventOf } from "../model/event.ts";
import { wording } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import type { IssueRecord, Progress, StepResult } from "../model/record.ts";
import { MINUTE_MS } from "../model/time.ts";
import { render } from "../template/prompt.ts";
import { holds } from "../template/when.ts";
import { isTerminal, whyIneligible } from "../workflow/eligibility.ts";
import type { AgentChoice, Budget, Step, Workflow } from "../workflow/workflow.ts";
import { approvalRequest, renamedStep } from "./approval.ts";
import { isFailure, isStepFailure, type Outcome, outcomeOf } from "./outcome.ts";
import type { Workspace } from "./ports.ts";
import { type RenderContext, scopeOf } from "./render-context.ts";

/** Where an issue's work stands when a run starts. It is read from the stored `Progress`. */
export type Stage =
  /** A new attempt starts at the step that is next. If the issue's words have changed, that is the first. */
  | { readonly kind: "between_attempts" }
  /** An attempt carries on: it stopped to ask for approval, or a message came as it ended. */
  | { readonly kind: "within_attempt" }
  /** The finished work is about to be merged, and only `verify` runs. */
  | { readonly kind: "verifying" }
  /** An earlier run got past its steps, and then crashed or failed to deliver. No step runs again. */
  | { readonly kind: "past_steps"; readonly outcome: Outcome };

export function stageOf({ workflow, issue, record }: RenderContext): Stage {
  const { progress } = record;
  if (progress.verifying && !progress.ending) return { kind: "verifying" };
  if (progress.wording !== wording(issue)) return { kind: "between_attempts" };
  if (progress.ending) return { kind: "past_steps", outcome: progress.ending };
  if (progress.finished && owesRound(workflow, record)) return { kind: "within_attempt" };
  if (progress.finished && !allSkipped(progress)) {
    return { kind: "past_steps", outcome: { status: "succeeded", error: null, goesOn: workflow.continuous } };
  }
  return { kind: progress.paused ? "within_attempt" : "between_attempts" };
}

/** How a step ended. */
export type StepEnd =
  | { readonly kind: "skipped"; readonly reason: string }
  /** `seen` is what the turns of bare `react` found out about the issue. */
  | { readonly kind: "succeeded"; readonly output: string; readonly seen?: Pick<Outcome, "goesOn" | "lastSeen"> }
  /** A reviewer turned the work down, or it could not be committed. */
  | { readonly kind: "rejected"; readonly reason: string; readonly output: string }
  /** The step's command failed. `outcome` ends the run, unless the work is sent back or the failure passed over. */
  | { readonly kind: "check_failed"; readonly reason: string; readonly output: string; readonly outcome: Outcome }
  /** The step did not reach its end, and so says nothing about the work. */
  | { readonly kind: "unfinished"; readonly outcome: Outcome };

export type NextAction =
  | { readonly kind: "finish"; readonly outcome: Outcome }
  /** The step is skipped, or one of its conditions cannot be evaluated. */
  | { readonly kind: "end_step"; readonly step: Step; readonly end: StepEnd }
  | { readonly kind: "ask_approval"; readonly step: Step; readonly request: EventOf<"approval_requested"> }
  | { readonly kind: "run_step"; readonly step: Step };

export function nextAction(run: RenderContext, hasFile: Workspace["hasFile"]): NextAction {
  const { workflow, issue, record, batchId } = run;
  const { progress } = record;
  const step = currentStep(workflow.steps, progress);
  if (step === undefined) {
    return { kind: "finish", outcome: { status: allSkipped(progress) ? "skipped" : "succeeded", error: null } };
  }
  const context = { workflow, issue, record, batchId, step };
  try {
    const reason = reasonToSkip(step, context, hasFile);
    if (reason !== undefined) return { kind: "end_step", step, end: { kind: "skipped", reason } };
  } catch (error) {
    return { kind: "end_step", step, end: { kind: "unfinished", outcome: outcomeOf(error) } };
  }
  const request = approvalRequest(step, context);
  return request ? { kind: "ask_approval", step, request } : { kind: "run_step", step };
}

/** The first agent of the route whose condition holds. Throws if a condition up to that one cannot be evaluated. */
export function chooseAgent({ route, agent }: AgentChoice, context: RenderContext): AgentSettings {
  if (route === undefined) return agent;
  const scope = scopeOf(context);
  return route.find(({ when }) => holds(when, scope))?.agent ?? agent;
}

/**
 * The first agent that the issue's next run, from the step `from`, is likely to call. A step's condition that cannot be
 * decided yet counts as true, and a route that cannot gives its last agent.
 */
export function firstAgentOf(before: RenderContext, from: string | null): string | undefined {
  const { workflow, record } = before;
  const attempts = record.attempts + (stageOf(before).kind === "between_attempts" ? 1 : 0);
  const start = workflow.steps.findIndex(({ name }) => name === from);
  for (const step of workflow.steps.slice(Math.max(0, start))) {
    const { action, when } = step;
    if (action.kind === "run") continue;
    const context = { ...before, record: { ...record, attempts }, step };
    const runs = orElse(() => when === null || holds(when, scopeOf(context)), true);
    if (runs) return orElse(() => chooseAgent(action, context), action.agent).name;
  }
  return undefined;
}

function orElse<T>(decide: () => T, undecided: T): T {
  try {
    return decide();
  } catch {
    return undecided;
  }
}

/** The prompt step to go back to for a message that comes now; undefined if one is still ahead, or none has run. */
export function stepForLateMessage(steps: readonly Step[], progress: Progress): string | undefined {
  const current = currentStep(steps, progress);
  const ahead = current ? steps.slice(steps.indexOf(current)) : [];
  if (ahead.some(({ action }) => action.kind === "prompt")) return undefined;
  const ran = (name: string): boolean => progress.steps.some((step) => step.name === name && step.status !== "skipped");
  return steps.findLast(({ name, action }) => action.kind === "prompt" && ran(name))?.name;
}

/** Whether finished work has a message that no agent has had, and a step that could answer it. */
export function owesRound({ steps, continuous }: Pick<Workflow, "steps" | "continuous">, record: IssueRecord): boolean {
  return record.messages.length > 0 && !continuous && stepForLateMessage(steps, record.progress) !== undefined;
}

/** The step to run now; undefined when all are done. If the workflow no longer has it, the work starts over. */
export function currentStep(steps: readonly Step[], progress: Progress): Step | undefined {
  if (progress.finished) return undefined;
  return steps.find(({ name }) => name === progress.next_step) ?? renamedStep(steps, progress) ?? steps[0];
}

function allSkipped({ steps }: Progress): boolean {
  return steps.every(({ status }) => status === "skipped");
}

function reasonToSkip(step: Step, context: RenderContext, hasFile: Workspace["hasFile"]): string | undefined {
  const { when, skipIf, onlyAfterWork } = step;
  if (context.record.progress.round_step === step.name) return undefined;
  if (onlyAfterWork && allSkipped(context.record.progress)) return "every step before it was skipped";
  if (when === null && skipIf.length === 0) return undefined;
  const scope = scopeOf(context);
  for (const condition of skipIf) {
    const path = render(condition.path, scope);
    if (path === "" || !hasFile(path, null)) continue;
    if (condition.text === null) return `skip-if: ${path} exists`;
    const text = render(condition.text, scope);
    if (hasFile(path, text)) return `skip-if: ${path} contains "${text}"`;
  }
  if (when === null || holds(when, scope)) return undefined;
  return when.text.trim() === "" ? "when: the condition is blank" : `when: ${when.text.trim()} is false`;
}

/** Where the work goes after a step. */
export type Route =
  /** `next` is null after the last step. */
  | { readonly kind: "on"; readonly next: string | null }
  | { readonly kind: "back"; readonly next: string }
  | { readonly kind: "end"; readonly outcome: Outcome };

export function routeAfter(steps: readonly Step[], step: Step, end: StepEnd, { rejections }: Progress): Route {
  const onwards = { kind: "on", next: stepAfter(steps, step) } as const;
  if (end.kind === "succeeded" || end.kind === "skipped") return onwards;
  const passedOver = step.onError === "continue";
  if (end.kind === "unfinished") {
    return passedOver && isStepFailure(end.outcome) ? onwards : { kind: "end", outcome: end.outcome };
  }
  const failure = end.kind === "check_failed" ? end.outcome : undefined;
  const park = (why: string): Route => ({
    kind: "end",
    outcome: { status: "parked", error: `the step ${step.name} ${why}: ${end.reason}`, output: failure?.output },
  });
  // A prompt step is rejected only when its work cannot be committed, and that is for its own agent to mend.
  const target = step.action.kind === "prompt" ? step.name : step.onReject;
  if (target !== null) {
    const rounds = rejections.filter((name) => name === step.name).length + 1;
    if (rounds < step.maxRounds) return { kind: "back", next: target };
    return park(`used up its ${step.maxRounds} round${rounds > 1 ? "s" : ""}`);
  }
  if (passedOver) return onwards;
  return failure ? { kind: "end", outcome: failure } : park("rejected the work");
}

/** The name of the step that follows; null after the last. */
export function stepAfter(steps: readonly Step[], step: Step): string | null {
  return steps[steps.indexOf(step) + 1]?.name ?? null;
}

/** What is stored of a step's end. A step that was cut off has no result, so the next run starts at it again. */
export function resultFrom(end: StepEnd): Required<Omit<StepResult, "name">> | undefined {
  switch (end.kind) {
    case "skipped":
      return { status: "skipped", reason: end.reason, output: null };
    case "succeeded":
      return { status: "succeeded", reason: null, output: end.output };
    case "rejected":
      return { status: "rejected", reason: end.reason, output: end.output };
    case "check_failed":
      return { status: "failed", reason: end.reason, output: end.output };
    case "unfinished":
      return isFailure(end.outcome) ? { status: "failed", reason: end.outcome.error, output: null } : undefined;
  }
}

/** Where a person's rejection of a waiting step sends the work; undefined if no agent could answer it. */
export function stepToRedo(steps: readonly Step[], progress: Progress): string | undefined {
  const waiting = currentStep(steps, progress);
  const index = waiting ? steps.indexOf(waiting) : 0;
  return steps[index]?.onReject ?? steps.slice(0, index).findLast(({ action }) => action.kind === "prompt")?.name;
}

/**
 * Nothing more is begun for an issue that has been closed or is gone (null), however long ago the last poll was.
 * Undefined stands for a tracker that cannot be reached, which stops nothing.
 */
export function endIfClosed(issue: Issue | null | undefined, { tracker }: Workflow): Outcome | undefined {
  if (issue === undefined || (issue !== null && !isTerminal(issue, tracker))) return undefined;
  return { status: "canceled", error: whyIneligible(issue, tracker) ?? null };
}

/** The limit of its budget that the issue has reached, in words, or undefined while it may go on. */
export function limitReached(budget: Budget, { spend, failures, idle_turns }: Progress): string | undefined {
  const reached = (key: keyof Budget, used: number | null): boolean =>
    (used ?? 0) >= (budget[key] ?? Number.POSITIVE_INFINITY);
  const say = (key: keyof Budget, what: string): string => `budget.${key} is ${budget[key]}, and ${what}`;
  const { usage, cost_usd } = spend;
  const minutes = spend.ms / MINUTE_MS;
  if (reached("max_tokens", usage.total_tokens)) return say("max_tokens", `it has used ${usage.total_tokens} tokens`);
  if (reached("max_cost_usd", cost_usd)) return say("max_cost_usd", `it has cost $${cost_usd?.toFixed(2)}`);
  if (reached("max_minutes", minutes)) return say("max_minutes", `it has run for ${minutes.toFixed(1)} minutes`);
  if (reached("max_attempts", failures))
    return say("max_attempts", `${failures} of its attempts failed or were rejected`);
  if (!reached("max_idle_turns", idle_turns)) return undefined;
  return say("max_idle_turns", `${idle_turns} turns in a row changed neither the workspace nor the issue`);
}
