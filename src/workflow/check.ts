import { abilitiesOf } from "../agents/settings.ts";
import { HOOK_EVENTS, hasIssue, isKnownOperation } from "../hooks/events.ts";
import type { JsonObject } from "../model/json.ts";
import { problemAt, spanWithin, type Template } from "../model/source.ts";
import type { TemplateProblem } from "../template/errors.ts";
import { checkPrompt } from "../template/prompt.ts";
import { describeScope, type Shape } from "../template/scope.ts";
import { checkScript } from "../template/shell.ts";
import { checkWhen } from "../template/when.ts";
import type { SettingsReader } from "./settings-reader.ts";
import { agentsOf, type Workflow } from "./workflow.ts";

type Checker = (source: string, shape: Shape) => TemplateProblem[];

/** Checks every prompt, script and condition against what will be in scope when it is rendered. */
export function checkTemplates(workflow: Workflow, { problems }: SettingsReader): void {
  const names = workflow.steps.map(({ name }) => name);
  const shapeAfter = (stepsRun: number, payload?: JsonObject): Shape =>
    describeScope({
      hasIssue: !workflow.standalone,
      vars: workflow.vars,
      earlierSteps: names.slice(0, stepsRun),
      laterSteps: names.slice(stepsRun),
      payload,
    });
  const check = (checker: Checker, shape: Shape, ...templates: (Template | null)[]): void => {
    for (const template of templates) {
      if (template === null || template.literal) continue;
      for (const { code, message, offset, length } of checker(template.text, shape)) {
        problems.push(problemAt(spanWithin(template, offset, length), { severity: "error", code, message }));
      }
    }
  };

  for (const [index, { action, when, skipIf }] of workflow.steps.entries()) {
    const shape = shapeAfter(index);
    check(checkWhen, shape, when);
    if (action.kind !== "run") check(checkWhen, shape, ...(action.route ?? []).map((entry) => entry.when));
    check(checkPrompt, shape, ...skipIf.flatMap(({ path, text }) => [path, text]));
    if (action.kind !== "run") check(checkPrompt, shape, ...action.parts);
    if (action.kind !== "prompt") check(checkScript, shape, action.script);
  }
  check(checkPrompt, shapeAfter(0), ...(workflow.createReview?.action.parts ?? []));
  for (const { operation, script, condition } of workflow.hooks) {
    if (!isKnownOperation(operation)) continue;
    const { class: kind, payload } = HOOK_EVENTS[operation];
    const fields = { event: operation, ...payload };
    const shape = hasIssue(operation)
      ? shapeAfter(kind === "gate" ? 0 : names.length, fields)
      : describeScope({
          hasIssue: false,
          whyNoIssue: `\`${operation}\` concerns the whole workflow, and has no issue`,
          vars: workflow.vars,
          earlierSteps: [],
          laterSteps: [],
          payload: fields,
        });
    check(checkWhen, shape, condition);
    check(checkScript, shape, script);
  }
}

/** A budget cannot stop an agent that does not say what it spends. */
export function checkBudget(workflow: Workflow, reader: SettingsReader): void {
  for (const [key, ability] of [
    ["max_tokens", "tokens"],
    ["max_cost_usd", "cost"],
    ["max_daily_tokens", "tokens"],
    ["max_daily_cost_usd", "cost"],
  ] as const) {
    if (workflow.budget[key] === undefined) continue;
    const agents = agentsOf(workflow);
    const unreported = agents.filter((agent) => !abilitiesOf(agent)[ability]);
    // An ACP agent may report a cost, which only running it would tell.
    const isBlind = unreported.length === agents.length && agents.every(({ kind }) => kind !== "acp");
    const severity = key === "max_daily_cost_usd" && isBlind ? "error" : "warning";
    for (const { name, kind } of unreported) {
      const other = ability === "cost" && kind === "codex" ? "give the agent a `price`" : "`max_minutes` does";
      const effect = severity === "error" ? "would never be reached" : "may not stop it";
      const remedy = severity === "error" && kind !== "codex" ? "limit each issue with `max_minutes`" : other;
      const message = `the agent \`${name}\` (kind ${kind}) does not report its full ${ability}, so \`${key}\` ${effect}; ${remedy}`;
      reader.report(severity, "unenforceable_budget", ["budget", key], message, "key");
    }
  }
}

/** A warning for a workflow that could give one issue turns for ever, or undefined if something ends them. */
export function whyUnbounded(workflow: Workflow): string | undefined {
  const { continuous, standalone, budget } = workflow;
  if (!continuous || standalone || budget.max_minutes !== undefined) return undefined;
  const reported = (ability: "tokens" | "cost"): boolean =>
    agentsOf(workflow).every((agent) => abilitiesOf(agent)[ability]);
  if (budget.max_tokens !== undefined && reported("tokens")) return undefined;
  if (budget.max_cost_usd !== undefined && reported("cost")) return undefined;
  return "nothing stops an agent that keeps changing files and never moves its issue on; set `budget.max_minutes`";
}
