import { abilitiesOf } from "../agents/settings.ts";
import { problemAt, spansWithin } from "../model/source.ts";
import { checkPrompt } from "../template/prompt.ts";
import { checkScript } from "../template/shell.ts";
import { checkWhen } from "../template/when.ts";
import type { SettingsReader } from "./settings-reader.ts";
import { templateUses } from "./template-uses.ts";
import { agentsOf, type Workflow } from "./workflow.ts";

const CHECKERS = { prompt: checkPrompt, script: checkScript, condition: checkWhen };

/** Checks every prompt, script and condition against what will be in scope when it is rendered. */
export function checkTemplates(workflow: Workflow, { problems }: SettingsReader): void {
  for (const { template, language, scope } of templateUses(workflow)) {
    if (template.literal) continue;
    const spanOf = spansWithin(template);
    for (const { code, message, offset, length } of CHECKERS[language](template.text, scope)) {
      problems.push(problemAt(spanOf(offset, length), { severity: "error", code, message }));
    }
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
