// Turns a scope into the data that prompts and conditions read.
import { Drop } from "liquidjs";
import { type IssueFields, normalizeIssue } from "../model/issue.ts";
import { isMap } from "../model/json.ts";
import type { Scope } from "./scope.ts";
import { ANY, inferShape, type Shape } from "./shape.ts";

type Scalar = string | number | null;

/** A scalar that also has fields, so that both `attempt` and `attempt.number` work, or `label` and `label.name`. */
export class ScalarDrop extends Drop {
  readonly #scalar: Scalar;

  constructor(scalar: Scalar, fields: Scope) {
    super();
    this.#scalar = scalar;
    for (const [key, value] of Object.entries(fields)) {
      if (!(key in this)) Object.assign(this, { [key]: value });
    }
  }

  override valueOf(): Scalar {
    return this.#scalar;
  }

  override toString(): string {
    return String(this.#scalar ?? "");
  }

  toJSON(): Scalar {
    return this.#scalar;
  }
}

/** A copy of `scope` that holds only data, and in which `attempt` and each label are a `ScalarDrop`. */
export function prepareData(scope: Scope): Scope {
  const data = copyMap(scope);
  if ("attempt" in data) data.attempt = readAttempt(data.attempt);
  if (isMap(data.issue) && Array.isArray(data.issue.labels)) data.issue.labels = data.issue.labels.map(readLabel);
  return data;
}

const REQUIRED: IssueFields = { id: "", identifier: "", title: "", state: "" };
const OPTIONAL = Object.fromEntries(Object.entries(normalizeIssue(REQUIRED)).filter(([key]) => !(key in REQUIRED)));

/** Fills in what a caller of the library may leave out: the first attempt, and an issue's optional fields. */
export function withDefaults(context: Scope): Scope {
  const scope = { ...context, attempt: context.attempt ?? null };
  if (!isMap(context.issue)) return scope;
  const given = Object.fromEntries(Object.entries(context.issue).filter(([, value]) => value !== undefined));
  const text = given.description ?? given.body ?? null;
  return { ...scope, issue: { ...OPTIONAL, description: text, body: text, ...given } };
}

/**
 * The names that `data` declares. Real data says less than a description of it: a null may stand for a map, and
 * `native_ref` differs from issue to issue. Both are left open, so that a guarded use of them is not reported.
 */
export function shapeOfData(data: Scope): Shape {
  return inferShape(isMap(data.issue) ? { ...data, issue: { ...data.issue, native_ref: null } } : data, () => ANY);
}

/** A value as it appears in a prompt or a command. */
export function printValue(value: unknown): string {
  if (typeof value === "string") return value;
  if (value instanceof Drop) return printValue(value.valueOf());
  if (Array.isArray(value)) return value.map(printValue).join(", ");
  return isMap(value) ? JSON.stringify(value) : String(value ?? "");
}

/** Symphony counts retries, from null; `attempt.number` counts tries, from 1. */
function readAttempt(attempt: unknown): unknown {
  if (attempt === null || typeof attempt === "number") {
    return new ScalarDrop(attempt, { number: (attempt ?? 0) + 1, prior_failure_reason: null });
  }
  if (!isMap(attempt) || typeof attempt.number !== "number") return attempt;
  return new ScalarDrop(attempt.number > 1 ? attempt.number - 1 : null, { prior_failure_reason: null, ...attempt });
}

function readLabel(label: unknown): unknown {
  if (typeof label === "string") return new ScalarDrop(label, { name: label });
  return isMap(label) && typeof label.name === "string" ? new ScalarDrop(label.name, label) : label;
}

function copyMap(map: Scope): Record<string, unknown> {
  const entries = Object.entries(map).filter(([, value]) => value !== undefined && typeof value !== "function");
  return Object.fromEntries(entries.map(([key, value]) => [key, copy(value)]));
}

function copy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copy);
  if (value instanceof Date) return value.toJSON();
  if (isMap(value)) return copyMap(value);
  return value === undefined || typeof value === "function" ? null : value;
}
