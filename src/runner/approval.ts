// What a person approves, and whether an approval still holds.
import type { EventOf } from "../model/event.ts";
import { digest, wording } from "../model/fingerprint.ts";
import type { ApprovalBasis, ApprovalRequest, Progress } from "../model/record.ts";
import { listed } from "../model/text.ts";
import { type Step, templatesOf, writtenRoute } from "../workflow/workflow.ts";
import { type RenderContext, varsOf } from "./render-context.ts";

/** The request to store; undefined if the step may start. A step's name is no part of what was approved. */
export function approvalRequest(step: Step, context: RenderContext): EventOf<"approval_requested"> | undefined {
  if (!step.approve) return undefined;
  const { progress } = context.record;
  const { approval, last_request } = progress;
  const terms = termsOf(step, context);
  const basis = basisOf(step, context);
  const isOwn = last_request !== undefined && isRequestOf(step, last_request, context.workflow.steps);
  const why = isOwn ? whatChanged(last_request, basis) : undefined;
  if (approval?.given && (last_request ? isOwn && why === undefined : approval.terms === terms)) return undefined;
  const vars = { ...progress.vars, ...context.workflow.overrides };
  return { type: "approval_requested", step: step.name, terms, vars, basis, why };
}

/** The step that asked for approval under a name that the workflow no longer has. */
export function renamedStep(steps: readonly Step[], { next_step, last_request }: Progress): Step | undefined {
  return last_request?.step === next_step ? steps.find((step) => isRequestOf(step, last_request, steps)) : undefined;
}

/** Whether this is the step that asked: by its name or, if that name is gone, as a new name for the same action. */
function isRequestOf(step: Step, { step: asked, basis }: ApprovalRequest, steps: readonly Step[]): boolean {
  if (steps.some(({ name }) => name === asked)) return step.name === asked;
  return step.approve && !basis.steps.includes(step.name) && actionDigest(step) === basis.action;
}

function whatChanged({ basis: before, used }: ApprovalRequest, now: ApprovalBasis): string | undefined {
  const vars = Object.keys({ ...before.vars, ...now.vars }).filter((name) => before.vars[name] !== now.vars[name]);
  const changes = [
    used && "it was approved and started, but was cut off before it ended",
    before.wording !== now.wording && "the issue was edited",
    before.action !== now.action && "the step's command or prompt has changed",
    before.route !== now.route && "the route that chooses the step's agent has changed",
    vars.length > 0 && `the value of ${listed(vars)} has changed`,
  ];
  return changes.filter((change) => change).join("; ") || undefined;
}

function basisOf(step: Step, context: RenderContext): ApprovalBasis {
  const vars = Object.entries(varsOf(context)).map(([name, value]) => [name, digest(JSON.stringify(value))]);
  const route = writtenRoute(step.action);
  return {
    wording: wording(context.issue),
    action: actionDigest(step),
    ...(route.length > 0 && { route: digest(JSON.stringify(route)) }),
    vars: Object.fromEntries(vars),
    steps: context.workflow.steps.map(({ name }) => name),
  };
}

function actionDigest({ action }: Step): string {
  return digest(JSON.stringify(templatesOf(action).map(({ text }) => text)));
}

/** One digest of the step and its variables. A stored request that has no `basis` has only this, so its form is fixed. */
function termsOf({ name, action }: Step, context: RenderContext): string {
  const vars = Object.entries(varsOf(context)).sort(([a], [b]) => (a < b ? -1 : 1));
  return digest(JSON.stringify([name, templatesOf(action).map(({ text }) => text), vars, ...writtenRoute(action)]));
}
