// Which agent takes a step. Pure.
import type { AgentSettings } from "../agents/settings.ts";
import { withLocation } from "../template/errors.ts";
import { evaluateWhen } from "../template/when.ts";
import type { AgentChoice } from "../workflow/workflow.ts";
import { type RenderContext, scopeOf } from "./render-context.ts";

/** The first agent of the route whose condition holds. Throws if a condition up to that one cannot be evaluated. */
export function chooseAgent({ route, agent }: AgentChoice, context: RenderContext): AgentSettings {
  if (route === undefined) return agent;
  const scope = scopeOf(context);
  return route.find(({ when }) => withLocation(when, (text) => evaluateWhen(text, scope)))?.agent ?? agent;
}
