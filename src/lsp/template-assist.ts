// Completion, hover and definition within prompts, placeholders and conditions.
import { isMap } from "../model/json.ts";
import type { KeyPath } from "../model/problem.ts";
import type { Span } from "../model/source.ts";
import { clip, fenced } from "../model/text.ts";
import { namesInCondition } from "../template/names/in-condition.ts";
import { namesInPrompt } from "../template/names/in-prompt.ts";
import { namesInScript, safeInScript } from "../template/names/in-script.ts";
import { type Name, nameAround } from "../template/names/names.ts";
import { writtenSteps } from "../workflow/steps.ts";
import { canonicalKey } from "../workflow/syntax.ts";
import { keyOrAlias } from "../workflow/workflow-document.ts";
import type { Completion, CompletionKind, Hover, Request } from "./assist.ts";
import { type Draft, type TemplateAtCursor, templateAt } from "./template-at.ts";

const NAMES_IN = { prompt: namesInPrompt, script: namesInScript, condition: namesInCondition };

/** How much of a variable's value is shown. */
const LONGEST_VALUE = 500;

const KINDS: Record<Name["kind"], CompletionKind> = {
  variable: "variable",
  field: "field",
  filter: "filter",
  test: "filter",
  method: "filter",
  tag: "keyword",
};

export function completeTemplate(request: Request): Completion[] | undefined {
  const template = templateAt(request);
  if (template === undefined) return undefined;
  const { text, language, scope, draft } = template;
  const word = nameAround(text, template.offset);
  const names = NAMES_IN[language](text, word.offset, scope);
  const offered = language === "script" ? safeInScript(names, text, word.offset, scope) : names;
  return offered.map((name) => ({
    label: name.name,
    kind: name.path?.length === 2 && name.path[0] === "steps" ? "step" : KINDS[name.kind],
    detail: name.detail,
    documentation: meaningOf(name, draft),
    span: template.spanOf(word),
  }));
}

export function hoverTemplate(request: Request): Hover | undefined {
  const found = nameAt(request);
  if (found === undefined) return undefined;
  const { name, span, template } = found;
  const paragraphs = [`\`${name.name}\`: ${name.detail}`, meaningOf(name, template.draft) ?? []];
  return { text: paragraphs.flat().join("\n\n"), span };
}

export function defineTemplate(request: Request): Span | undefined {
  const found = nameAt(request);
  if (found === undefined) return undefined;
  const { name, template } = found;
  if (name.definition) return template.spanOf(name.definition);
  const { draft } = template;
  const [root, step] = name.path ?? [];
  if (root === "steps" && step !== undefined) return keyAt(draft, pathOfStep(draft, step));
  if (variableAt(name, draft) === undefined) return undefined;
  return keyAt(draft, [keyOrAlias(draft.document, "vars", "template_variables"), ...(name.path ?? [])]);
}

function nameAt(request: Request): { name: Name; span: Span; template: TemplateAtCursor } | undefined {
  const template = templateAt(request);
  if (template === undefined) return undefined;
  const { text, language, scope } = template;
  const word = nameAround(text, template.offset);
  const written = text.slice(word.offset, word.offset + word.length);
  const name = NAMES_IN[language](text, word.offset, scope).find((each) => each.name === written);
  return name && { name, span: template.spanOf(word), template };
}

function meaningOf(name: Name, draft: Draft): string | undefined {
  if (name.definition) return ["A variable of this template.", name.meaning ?? []].flat().join(" ");
  const value = variableAt(name, draft);
  if (value === undefined) return name.meaning;
  return `From the workflow's variables.\n\n${fenced(clip(JSON.stringify(value), LONGEST_VALUE), "json")}`;
}

/** The value of one of the workflow's variables, or of a part of one. */
function variableAt({ path, meaning }: Name, { workflow }: Draft): unknown {
  // A name that has a meaning is Rostrum's, even if a variable tries to take it.
  if (path === undefined || meaning !== undefined) return undefined;
  return path.reduce<unknown>((value, key) => {
    if (Array.isArray(value)) return value[Number(key)];
    return isMap(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }, workflow.vars);
}

/** A step that is not written out comes from `verify` or from the engine. */
function pathOfStep({ document }: Draft, name: string): KeyPath {
  const key = keyOrAlias(document, "steps", "task");
  const step = writtenSteps(document.reader, key, document.get(key)).find((each) => each.name === name);
  if (step === undefined) return [name === "verify" && document.has("verify") ? "verify" : "engine"];
  return typeof step.path.at(-1) === "number" ? [...step.path, "name"] : step.path;
}

/** Where the last key of a path is written. An exact spelling goes first, since variables may differ only by that. */
function keyAt({ file, settings }: Draft, path: KeyPath): Span | undefined {
  const wanted = settings.format === "toml" ? ["meta", ...path] : path;
  const spelt = (spell: (key: string) => string): readonly [number, number] | undefined =>
    settings.written.entries.find(
      (entry) =>
        entry.key !== undefined &&
        entry.path.length === wanted.length &&
        entry.path.every((key, depth) => spell(String(key)) === spell(String(wanted[depth]))),
    )?.key;
  const range = spelt(String) ?? spelt(canonicalKey);
  return range && { file, offset: range[0], length: range[1] - range[0] };
}
