import { LiquidError, Value } from "liquidjs";
import { analyzeValue, type ExpressionInfo, pseudoFields } from "../liquid/analyze-expression.ts";
import { TOLERANT } from "../liquid/engine.ts";
import type { Shape } from "../shape.ts";
import { isVerbatim, type LiquidSoFar, localsOf, readLiquid } from "./liquid-statements.ts";
import { LIQUID_FILTER_MEANINGS, LIQUID_TAG_MEANINGS } from "./meanings.ts";
import { builtinNames, fieldNames, isText, keysOf, lastOperand, type Name, valueName } from "./names.ts";

/** The tags that divide a block. */
const BRANCHES = new Map(
  Object.entries({ if: ["elsif", "else"], unless: ["elsif", "else"], case: ["when", "else"], for: ["else"] }),
);

/** What a value may follow: a tag that takes one, an operator, or the start of an argument. */
const BEFORE_VALUE =
  /(?:^\s*(?:if|unless|elsif|case|when|echo|cycle)\s|\s(?:and|or|not|contains|in)\s|[=<>:,([]|\.\.)\s*$/;

/** The names that can start at `offset` in a Liquid template, which need not parse. */
export function namesInPrompt(text: string, offset: number, scope: Shape): Name[] {
  const soFar = readLiquid(text.slice(0, offset));
  const { current, open } = soFar;
  if (current === undefined) return [];
  const { isTag, code } = current;
  if (isTag && code.trim() === "") return builtinNames("tag", tagsWithin(open), LIQUID_TAG_MEANINGS);
  const unquoted = code.replace(/"[^"]*"|'[^']*'/g, "0").replace(/\s+/g, " ");
  if (isVerbatim(open.at(-1)) || /["']|^ ?#/.test(unquoted)) return [];
  if (/\| ?$/.test(unquoted)) {
    const takesFilters = !isTag || /^ ?(?:assign|echo|if|unless|elsif|case) /.test(unquoted);
    return takesFilters ? builtinNames("filter", Object.keys(TOLERANT.filters), LIQUID_FILTER_MEANINGS) : [];
  }
  if (/(?<!\.)\.$/.test(code)) return fieldsOf(lastOperand(code.slice(0, -1)), scope, localsOf(soFar, scope));
  return code.trim() === "" || BEFORE_VALUE.test(unquoted) ? variablesOf(soFar, scope) : [];
}

function tagsWithin(open: readonly string[]): string[] {
  const block = open.at(-1);
  if (isVerbatim(block)) return [`end${block}`];
  const anywhere = Object.keys(TOLERANT.tags).filter((tag) => open.includes("for") || !/^(break|continue)$/.test(tag));
  return block === undefined ? anywhere : [`end${block}`, ...(BRANCHES.get(block) ?? []), ...anywhere];
}

function variablesOf(soFar: LiquidSoFar, scope: Shape): Name[] {
  const locals = localsOf(soFar, scope);
  return [
    ...Array.from(locals, ([name, { shape }]) => ({
      ...valueName(name, "variable", { shape }),
      definition: soFar.definitions.get(name),
    })),
    ...fieldNames({ shape: scope, path: [] }).filter(({ name }) => !locals.has(name)),
  ];
}

function fieldsOf(operand: string, scope: Shape, locals: Map<string, ExpressionInfo>): Name[] {
  if (!/^[\p{L}_]/u.test(operand)) return [];
  let holder: ExpressionInfo;
  try {
    holder = analyzeValue(new Value(operand, TOLERANT), { scope, locals, problems: [], used: new Set() });
  } catch (error) {
    if (!LiquidError.is(error)) throw error;
    return [];
  }
  const { shape, path } = holder;
  if (shape.kind === "map") return fieldNames({ shape, path: path === undefined ? undefined : keysOf(path) });
  // Of a value that is not known, or not text, `size` would be a guess.
  if (shape.kind !== "list" && !isText(shape)) return [];
  return Array.from(pseudoFields(shape), ([name, field]) => valueName(name, "field", { shape: field }));
}
