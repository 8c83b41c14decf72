import { isMap } from "../../model/json.ts";
import { OperandError, WhenConditionError } from "../errors.ts";
import { ownField } from "../lazy-map.ts";
import { printValue } from "../prepare-data.ts";
import type { Scope } from "../scope.ts";
import { type Builtin, bindArguments, FILTERS, findBuiltin, METHODS, TESTS, text } from "./builtins.ts";
import { calculate, compare, joinText, slice } from "./operators.ts";
import type { Call, Node } from "./syntax.ts";
import {
  asNumber,
  describe,
  fromData,
  isList,
  isTruthy,
  Missing,
  memberOf,
  plain,
  str,
  Tuple,
  type Value,
} from "./values.ts";

const BUILTINS = { filter: FILTERS, test: TESTS, method: METHODS };

export function builtinOf({ kind, name }: Call): Builtin {
  return findBuiltin(BUILTINS[kind], kind, name);
}

/** Whether a parsed condition holds. `source` is its text, for messages. */
export function evaluateCondition(condition: Node, source: string, data: Scope): boolean {
  const written = ({ offset, length }: Node): string => source.slice(offset, offset + length);
  const missing = (node: Node): Missing =>
    new Missing(new WhenConditionError(`\`${written(node)}\` does not exist; guard it with \`is defined\``, node));

  function locatingErrors<Result>(node: Node, work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw error instanceof OperandError
        ? new WhenConditionError(`in \`${written(node)}\`: ${error.message}`, node)
        : error;
    }
  }

  function evaluate(node: Node): Value {
    return locatingErrors(node, () => step(node));
  }

  function step(node: Node): Value {
    const named = dataAt(node, data);
    if (named !== undefined) return fromData(named);
    switch (node.kind) {
      case "literal":
        return node.value;
      case "name":
        return missing(node);
      case "list":
        return node.items.map(evaluate);
      case "tuple":
        return new Tuple(node.items.map(evaluate));
      case "map":
        return toDictionary(node.items.map(evaluate));
      case "text":
        return joinText(node.items.map(evaluate).map(inserted), "");
      case "member": {
        const member = memberOf(evaluate(node.subject), evaluate(node.key));
        return member === undefined ? missing(node) : member;
      }
      case "slice":
        return slice(
          evaluate(node.subject),
          node.bounds.map((bound) => (bound ? evaluate(bound) : null)),
        );
      case "not":
        return !isTruthy(evaluate(node.subject));
      case "negative":
      case "positive":
        return withSign(node.kind, evaluate(node.subject));
      case "and":
      case "or": {
        const left = evaluate(node.left);
        return isTruthy(left) === (node.kind === "or") ? left : evaluate(node.right);
      }
      case "arithmetic":
        return calculate(node.operator, evaluate(node.left), evaluate(node.right));
      case "compare": {
        let right = evaluate(node.first);
        return node.rest.every(({ operator, operand }) => {
          const left = right;
          right = evaluate(operand);
          return compare(operator, left, right);
        });
      }
      case "if":
        if (isTruthy(evaluate(node.test))) return evaluate(node.chosen);
        return node.otherwise ? evaluate(node.otherwise) : null;
      default: {
        const builtin = builtinOf(node);
        const subject = evaluate(node.subject);
        return builtin.run(subject, ...bindArguments(node.name, builtin, node.args).map((arg) => arg && evaluate(arg)));
      }
    }
  }

  return locatingErrors(condition, () => isTruthy(evaluate(condition)));
}

/** What a path such as `steps.test.status` leads to. Evaluating it part by part would convert all of `steps`. */
function dataAt(node: Node, data: Scope): unknown {
  if (node.kind === "name") return ownField(data, node.name);
  if (node.kind !== "member" || node.key.kind !== "literal" || typeof node.key.value !== "string") return undefined;
  const holder = dataAt(node.subject, data);
  return isMap(holder) ? ownField(holder, node.key.value) : undefined;
}

function withSign(sign: "negative" | "positive", value: Value): Value {
  const number = asNumber(value);
  if (number === undefined) throw new OperandError(`expected a number, found ${describe(value)}`);
  return sign === "negative" ? -number : number;
}

function toDictionary(items: readonly Value[]): Value {
  const keys = items.filter((_, index) => index % 2 === 0);
  return new Map(keys.map((key, index) => [text(key), items[2 * index + 1] ?? null]));
}

/** A `{{ }}` in a quoted string prints as it does in a prompt. */
function inserted(value: Value): string {
  const given = plain(value);
  if (isList(given)) return given.map(inserted).join(", ");
  return given instanceof Map || given instanceof Tuple ? str(given) : printValue(given);
}
