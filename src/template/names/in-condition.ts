import { WhenConditionError } from "../errors.ts";
import type { Shape } from "../shape.ts";
import { FILTERS, METHODS, TESTS } from "../when/builtins.ts";
import { shapeOfExpression } from "../when/check.ts";
import { parseCondition } from "../when/parser.ts";
import { CONDITION_FILTER_MEANINGS, CONDITION_TEST_MEANINGS, TEXT_METHOD_MEANINGS } from "./meanings.ts";
import { builtinNames, fieldNames, isText, keysOf, lastOperand, type Name } from "./names.ts";

const STRING = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/sy;

/** What a value may follow: nothing, an operator, or an opening bracket. */
const BEFORE_VALUE = /(?:^|(?<![\w.-])(?:and|or|not|in|if|else) |[-+*/%~<>=,:([{]) ?$/;

/** The names that can start at `offset` in a condition, which need not parse. */
export function namesInCondition(text: string, offset: number, scope: Shape): Name[] {
  const code = codeAtEnd(text.slice(0, offset))?.replace(/\s+/g, " ");
  if (code === undefined) return [];
  if (/\| ?$/.test(code)) return builtinNames("filter", FILTERS.keys(), CONDITION_FILTER_MEANINGS);
  if (/(?<![\w.-])is (?:not )?$/.test(code)) return builtinNames("test", TESTS.keys(), CONDITION_TEST_MEANINGS);
  if (code.endsWith(".")) return fieldsOf(lastOperand(code.slice(0, -1)), scope);
  return BEFORE_VALUE.test(code) ? fieldNames({ shape: scope, path: [] }) : [];
}

/** The expression that `text` ends in. Within a string there is none, except after a `{{`. */
function codeAtEnd(text: string): string | undefined {
  const quotes = /['"]/g;
  for (let quote = quotes.exec(text); quote !== null; quote = quotes.exec(text)) {
    STRING.lastIndex = quote.index;
    if (!STRING.test(text)) return /\{\{([^{}]*)$/.exec(text.slice(quote.index))?.[1];
    quotes.lastIndex = STRING.lastIndex;
  }
  return text;
}

function fieldsOf(operand: string, scope: Shape): Name[] {
  try {
    const expression = parseCondition(operand);
    if (expression === undefined) return [];
    const shape = shapeOfExpression(expression, scope);
    if (!isText(shape)) return fieldNames({ shape, path: keysOf(operand) });
    // The other methods are a map's, where they would bury its fields.
    const methods = [...METHODS.keys()].filter((name) => TEXT_METHOD_MEANINGS.has(name));
    return builtinNames("method", methods, TEXT_METHOD_MEANINGS);
  } catch (error) {
    if (!(error instanceof WhenConditionError)) throw error;
    return [];
  }
}
