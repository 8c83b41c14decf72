import { parse } from "unbash";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { cachedBySource } from "./cache.ts";
import { inSourceOrder, type TemplateProblem, TemplateRenderError } from "./errors.ts";
import { analyzeTemplate } from "./liquid/analyze-template.ts";
import { checkPrompt, renderLiquid } from "./prompt.ts";
import { HOOK_VARIABLES, isVar, type Scope, varsIn } from "./scope.ts";
import { ANY, type Shape } from "./shape.ts";
import { HAZARDS } from "./shell/hazard-table.ts";
import { findPlaceholders, mark, marksIn, type Placeholder, splice } from "./shell/placeholders.ts";
import { findQuoting, type Quoting, variableReference } from "./shell/quoting.ts";
import { type Exposure, findExposures } from "./shell/taint-analysis.ts";

/** What the library's `renderHookTemplate` and `runHook` take. A value that is absent or null is empty. */
export type HookContext = { readonly [Name in (typeof HOOK_VARIABLES)[number]]?: string | number | null };

/** A script whose placeholders have become references to `env`. */
interface BoundScript {
  readonly script: string;
  readonly env: Record<string, string>;
}

export function hookScope(context: HookContext): Scope {
  return Object.fromEntries(HOOK_VARIABLES.map((name) => [name, context[name] ?? null]));
}

/** Pastes the values into the script, once. The result is for display: it is not safe to run. */
export function renderHookTemplate(script: string, context: HookContext): string {
  const scope = hookScope(context);
  return splice(
    script,
    findPlaceholders(script).map((found) => ({ ...found, text: renderPlaceholder(found, script, scope) })),
  );
}

const usesIn = cachedBySource((source) => {
  const placeholders = findPlaceholders(source);
  return placeholders.length === 0 ? [] : analyzePlaceholders(source, placeholders);
});

/** Makes a script safe to run with any values, or throws a `TemplateRenderError`. */
export function bindScript(source: string, scope: Scope): BoundScript {
  const uses = usesIn(source);
  if (!Array.isArray(uses)) throw new TemplateRenderError(source, uses);
  const names = new Map<string, string>();
  const edits = uses.flatMap((use) => {
    const value = renderPlaceholder(use, source, scope);
    const problem = safetyProblem(use, varsIn(scope), value) ?? environmentProblem(use, value);
    if (problem) throw new TemplateRenderError(source, problem);
    if (typeof use.quoting !== "object") return [];
    // The `$` moves into the value, where it is plain text under any quoting.
    const dollar = use.quoting.afterDollar ? "$" : "";
    const held = dollar + (use.isFormat ? escapeFormat(value) : value);
    const name = names.get(held) ?? `ROSTRUM_VALUE_${names.size + 1}`;
    names.set(held, name);
    return {
      offset: use.offset - dollar.length,
      length: use.length + dollar.length,
      text: variableReference(name, use.quoting),
    };
  });
  return { script: splice(source, edits), env: Object.fromEntries([...names].map(([value, name]) => [name, value])) };
}

/** Every problem that does not depend on the values. */
export function checkScript(source: string, shape: Shape): TemplateProblem[] {
  const placeholders = findPlaceholders(source);
  if (placeholders.length === 0) return [];
  const unknown = placeholders.flatMap((found) =>
    checkPrompt(found.text, shape).map((problem) => problemInScript(found, problem)),
  );
  const uses = analyzePlaceholders(source, placeholders);
  const vars = (shape.kind === "map" && shape.vars) || {};
  const unsafe = Array.isArray(uses) ? uses.flatMap((use) => safetyProblem(use, vars) ?? []) : [uses];
  return inSourceOrder([...unknown, ...unsafe]);
}

function renderPlaceholder(placeholder: Placeholder, script: string, scope: Scope): string {
  try {
    return renderLiquid(placeholder.text, scope);
  } catch (error) {
    if (!(error instanceof TemplateRenderError)) throw error;
    throw new TemplateRenderError(script, problemInScript(placeholder, error), { cause: error.cause });
  }
}

/** Moves a placeholder's problem to its offset in the script. An unfamiliar name may be another program's template. */
function problemInScript(
  placeholder: Placeholder,
  { code, message, offset, length, variableName }: TemplateProblem,
): TemplateProblem {
  const isForeign = /^unknown variable `[^`]*`$/.test(message) || variableName === "end" || variableName === "else";
  const hint = isForeign ? " (if the braces are meant for the command, set `template: false`)" : "";
  return { code, message: message + hint, offset: placeholder.offset + offset, length, variableName };
}

/** Why the environment cannot carry a value. */
function environmentProblem(
  { text, quoting, offset, length }: PlaceholderUse,
  value: string,
): TemplateProblem | undefined {
  const isLarge = Buffer.byteLength(value) > LIMITS.placeholderBytes;
  if (quoting === undefined || !(isLarge || value.includes("\0"))) return undefined;
  const cause = isLarge ? `passes the limit of ${formatBytes(LIMITS.placeholderBytes)}` : "holds a NUL character";
  const message = `the value of \`${text}\` ${cause}; read it from the JSON on stdin instead`;
  return { code: "template_render_error", message, offset, length };
}

function escapeFormat(value: string): string {
  return value.replace(/[%\\]/g, "$&$&").replace(/^-/, "\\055");
}

/** A placeholder, and what the script does with it. */
interface PlaceholderUse extends Placeholder {
  /** How it is quoted; or, as a string, why it cannot be used there; or undefined inside a comment. */
  readonly quoting: Quoting | string | undefined;
  readonly exposures: readonly Exposure[];
  /** It is written in `printf`'s format, where its value must be escaped to come out unchanged. */
  readonly isFormat: boolean;
}

/** What Rostrum itself chooses, or what can only be a number. */
const TRUSTED =
  /^(workflow_dir|workspace_path|batch_id|engine|phase|attempt|attempt\.number|issue\.(number|priority)|steps\.[^.]+\.status)$/;
const IDENTIFIER = /^(task_id|issue\.(id|identifier))$/;

/** Parses the script around its placeholders. Where it is not valid bash, quoting cannot be known. */
function analyzePlaceholders(script: string, placeholders: readonly Placeholder[]): PlaceholderUse[] | TemplateProblem {
  const marked = mark(script, placeholders);
  const tree = parse(marked);
  const { quotings, errors } = findQuoting(tree);
  const [error] = errors;
  if (error) {
    const offset = Math.min(error.pos, script.trimEnd().length - 1);
    return { code: "template_parse_error", message: `invalid bash: ${error.message}`, offset, length: 1 };
  }
  const found = findExposures(tree);
  if (found === undefined) {
    const message =
      "this script passes its placeholders around too much to be checked; move it to a file, and give that the values as arguments";
    return {
      code: "unsafe_placeholder",
      message,
      offset: placeholders[0]?.offset ?? 0,
      length: placeholders[0]?.length ?? 1,
    };
  }
  const commented = inComments(marked);
  const exposed = placeholders.map((): Exposure[] => []);
  for (const exposure of found) exposed[exposure.index]?.push(exposure);
  return placeholders.map((placeholder, index) => {
    const reached = exposed[index] ?? [];
    const exposures = reached.filter(({ hazard, direct }) => !(direct && hazard === HAZARDS.format));
    const quoting =
      quotings.get(index) ?? (commented.has(index) ? undefined : "cannot stand here; use it as an argument");
    return { ...placeholder, quoting, exposures, isFormat: exposures.length < reached.length };
  });
}

/** The placeholders that follow a `#` on their line. The parser gives comments no node. */
function inComments(marked: string): Set<number> {
  const comments = marked.match(/(?<=^|[\s;&|()])#[^\n]*/g) ?? [];
  return new Set(comments.flatMap(marksIn).map(({ index }) => index));
}

/** Why the value cannot safely go where it is used. Without a `value`, only what holds for every value counts. */
function safetyProblem(use: PlaceholderUse, vars: Scope, value?: string): TemplateProblem | undefined {
  const exposure = use.exposures.find((candidate) => !isTolerated(candidate, use, vars, value));
  const reason = exposure ? exposure.hazard.advice : use.quoting;
  if (typeof reason !== "string") return undefined;
  const route = exposure?.direct === false ? ", by way of a variable or another command," : "";
  const message = `\`${use.text}\`${route} ${reason.replaceAll("{{name}}", () => use.text)}`;
  return { code: "unsafe_placeholder", message, offset: use.offset, length: use.length };
}

function isTolerated({ hazard, direct }: Exposure, use: PlaceholderUse, vars: Scope, value = ""): boolean {
  if (hazard.allows === "nothing" && direct) return false;
  const paths = [...analyzeTemplate(use.text, ANY).used];
  const foreign = paths.filter((path) => !TRUSTED.test(path) && !isVar(vars, path.split(/[.[]/)[0] ?? ""));
  if (foreign.length === 0) return true;
  if (hazard.allows === "operand") return !value.startsWith("-");
  return hazard.allows === "identifier" && foreign.every((path) => IDENTIFIER.test(path)) && /^[\w.#-]*$/.test(value);
}
