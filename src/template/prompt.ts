import { type Emitter, LiquidError, type Template as LiquidNode, toValueSync, UndefinedVariableError } from "liquidjs";
import { LIMITS } from "../model/limits.ts";
import type { Template } from "../model/source.ts";
import { cachedBySource } from "./cache.ts";
import { type TemplateProblem, TemplateRenderError, withLocation } from "./errors.ts";
import { analyzeParsed, analyzeTemplate, assignedIn } from "./liquid/analyze-template.ts";
import { parseLiquid, parseProblem, rangeOf, reasonOf, STRICT } from "./liquid/engine.ts";
import { type Marking, markOutputs } from "./liquid/mark-outputs.ts";
import { BoundedContext, TOO_LARGE } from "./liquid/render-limits.ts";
import { prepareData, printValue, shapeOfData, withDefaults } from "./prepare-data.ts";
import type { Scope } from "./scope.ts";
import { ANY, type Shape } from "./shape.ts";

/**
 * Renders a Liquid template strictly, or throws a `TemplateRenderError`. Labels may be names or `{ name }`, `attempt`
 * may be null, the count of retries or `{ number, prior_failure_reason? }`, and an issue may lack its optional fields.
 */
export function renderTemplate(source: string, context: object): string {
  return renderLiquid(source, withDefaults(context ?? {}));
}

/**
 * Renders a prompt of a workflow, whose names were checked when it was loaded. With `marking`, what it prints of some
 * values is set apart from its own words.
 */
export function render(template: Template, scope: Scope, marking?: Marking): string {
  return template.literal ? template.text : withLocation(template, (text) => renderChecked(text, scope, marking));
}

/** Every problem that does not depend on an issue's data. Nothing is rendered. */
export function checkPrompt(source: string, shape: Shape): TemplateProblem[] {
  return analyzeTemplate(source, shape).problems;
}

/** Whether any branch reads `path`, or a part of it. */
export function usesVariable(source: string, path: string): boolean {
  return pathsUsedBy(source).some((used) => `${used}.`.replaceAll("[", ".").startsWith(`${path}.`));
}

interface Parsed {
  readonly templates: LiquidNode[];
  /** A name that is assigned in a branch not taken is declared all the same, and null. */
  readonly assigned: Scope;
}

const parse = cachedBySource((source): Parsed => {
  const templates = parseLiquid(STRICT, source);
  return { templates, assigned: Object.fromEntries(assignedIn(templates).map((name) => [name, null])) };
});

const pathsUsedBy = cachedBySource((source) => [...analyzeTemplate(source, ANY).used]);

/** Renders strictly: a name that `scope` lacks is an error in a branch not taken too. */
export function renderLiquid(source: string, scope: Scope): string {
  const text = renderChecked(source, scope);
  const [problem] = analyzeParsed(parse(source).templates, shapeOfData(prepareData(scope))).problems;
  if (problem) throw new TemplateRenderError(source, problem);
  return text;
}

function renderChecked(source: string, scope: Scope, marking?: Marking): string {
  try {
    let parsed = parse(source);
    if (marking) {
      // Marking changes the nodes, so it must not be done to the cached ones.
      parsed = { ...parsed, templates: parseLiquid(STRICT, source) };
      markOutputs(parsed.templates, marking);
    }
    return run(parsed, prepareData(scope));
  } catch (cause) {
    if (!LiquidError.is(cause)) throw cause;
    // The analysis can suggest the name that was meant, so its message is better than the engine's.
    const [problem = engineProblem(cause)] = analyzeTemplate(source, shapeOfData(prepareData(scope))).problems;
    throw new TemplateRenderError(source, problem, { cause });
  }
}

function run({ templates, assigned }: Parsed, data: Scope): string {
  let bytes = 0;
  const emitter: Emitter = {
    buffer: "",
    write(value: unknown): void {
      const text = printValue(value);
      bytes += Buffer.byteLength(text);
      if (bytes > LIMITS.promptBytes) throw new Error(TOO_LARGE);
      this.buffer += text;
    },
  };
  toValueSync(STRICT.renderer.renderTemplates(templates, new BoundedContext(data, STRICT, assigned), emitter));
  return emitter.buffer;
}

function engineProblem(error: LiquidError): TemplateProblem {
  if (error.name === "ParseError" || error.name === "TokenizationError") return parseProblem(error);
  const location = { code: "template_render_error", ...rangeOf(error.token) } as const;
  if (!(error instanceof UndefinedVariableError)) return { ...location, message: reasonOf(error) };
  const variableName = error.token.getText();
  return { ...location, variableName, message: `\`${variableName}\` does not exist: there is no such item or field` };
}
