import type { Template } from "../model/source.ts";
import { cachedBySource } from "./cache.ts";
import { type TemplateProblem, WhenConditionError, withLocation } from "./errors.ts";
import { prepareData, shapeOfData } from "./prepare-data.ts";
import type { Scope } from "./scope.ts";
import type { Shape } from "./shape.ts";
import { findProblems } from "./when/check.ts";
import { evaluateCondition } from "./when/evaluator.ts";
import { parseCondition } from "./when/parser.ts";

export { WhenConditionError };

const parsed = cachedBySource(parseCondition);

/**
 * Whether a Jinja2 expression holds; a blank one does not. Throws a `WhenConditionError` if it cannot be evaluated, or
 * if any branch uses a name that `variables` lacks.
 */
export function evaluateWhen(expression: string, variables: object): boolean {
  const condition = parsed(expression);
  if (condition === undefined) return false;
  const data = prepareData(variables ?? {});
  const [problem] = findProblems(condition, shapeOfData(data));
  if (problem) throw new WhenConditionError(problem.message, problem);
  return evaluateCondition(condition, expression, data);
}

/** As `evaluateWhen`, for a condition of a workflow, whose names were checked when it was loaded. */
export function holds(when: Template, scope: Scope): boolean {
  return withLocation(when, (text) => {
    const condition = parsed(text);
    return condition !== undefined && evaluateCondition(condition, text, prepareData(scope));
  });
}

/** Every problem that does not depend on the values. Nothing is evaluated. */
export function checkWhen(source: string, shape: Shape): TemplateProblem[] {
  try {
    const condition = parseCondition(source);
    return condition ? findProblems(condition, shape) : [];
  } catch (error) {
    if (!(error instanceof WhenConditionError)) throw error;
    return [{ code: "when_error", message: error.message, offset: error.offset, length: error.length }];
  }
}
