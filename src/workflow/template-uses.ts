import { HOOK_EVENTS, type HookEvent, hasIssue, isKnownOperation, payloadShapes } from "../hooks/events.ts";
import type { Template } from "../model/source.ts";
import { describeScope, type Shape } from "../template/scope.ts";
import type { Workflow } from "./workflow.ts";

export type Language = "prompt" | "script" | "condition";

/** A template, and what is in scope when it is rendered. A prompt or a skill may have several uses. */
export interface TemplateUse {
  readonly template: Template;
  readonly language: Language;
  readonly scope: Shape;
}

/** Every prompt, script and condition. Of a template's uses, the first has the least in scope. */
export function templateUses(workflow: Workflow): TemplateUse[] {
  const uses: TemplateUse[] = [];
  const add = (language: Language, scope: Shape, ...templates: (Template | null)[]): void => {
    for (const template of templates) if (template !== null) uses.push({ template, language, scope });
  };
  add("prompt", scopeAfter(workflow, 0), ...(workflow.createReview?.action.parts ?? []));
  for (const [index, { action, when, skipIf }] of workflow.steps.entries()) {
    const scope = scopeAfter(workflow, index);
    add("condition", scope, when);
    if (action.kind !== "run") add("condition", scope, ...(action.route ?? []).map((entry) => entry.when));
    add("prompt", scope, ...skipIf.flatMap(({ path, text }) => [path, text]));
    if (action.kind !== "run") add("prompt", scope, ...action.parts);
    if (action.kind !== "prompt") add("script", scope, action.script);
  }
  for (const { operation, script, condition } of workflow.hooks) {
    if (!isKnownOperation(operation)) continue;
    const scope = scopeOfHook(workflow, operation);
    add("condition", scope, condition);
    add("script", scope, script);
  }
  return uses;
}

/** What is in scope when this many steps have run. */
export function scopeAfter(workflow: Workflow, stepsRun: number, payload?: Record<string, Shape>): Shape {
  return describeScope({
    hasIssue: !workflow.standalone,
    vars: workflow.vars,
    steps: positionsOf(workflow),
    stepsRun,
    payload,
  });
}

/** Kept for each workflow, since every step and hook has a scope of its own. */
const positions = new WeakMap<Workflow, ReadonlyMap<string, number>>();

function positionsOf(workflow: Workflow): ReadonlyMap<string, number> {
  const known = positions.get(workflow);
  if (known) return known;
  const found = new Map<string, number>();
  for (const [index, { name }] of workflow.steps.entries()) if (!found.has(name)) found.set(name, index);
  positions.set(workflow, found);
  return found;
}

function scopeOfHook(workflow: Workflow, event: HookEvent): Shape {
  const payload = payloadShapes(event);
  if (hasIssue(event)) {
    return scopeAfter(workflow, HOOK_EVENTS[event].class === "gate" ? 0 : workflow.steps.length, payload);
  }
  return describeScope({
    hasIssue: false,
    whyNoIssue: `\`${event}\` concerns the whole workflow, and has no issue`,
    vars: workflow.vars,
    steps: new Map(),
    stepsRun: 0,
    payload,
  });
}
