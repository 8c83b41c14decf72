// Turns a scope into the data that prompts and conditions read.
import { Drop } from "liquidjs";
import { type IssueFields, normalizeIssue } from "../model/issue.ts";
import { isMap } from "../model/json.ts";
import { lazyMap, overlay, ownField } from "./lazy-map.ts";
import { isBuiltScope, type Scope } from "./scope.ts";
import { ANY, inferShape, lazyFields, type Shape } from "./shape.ts";

type Scalar = string | number | null;

/** A scalar that also has fields, so that both `attempt` and `attempt.number` work, or `label` and `label.name`. */
export class ScalarDrop extends Drop {
  readonly #scalar: Scalar;

  constructor(scalar: Scalar, fields: Scope) {
    super();
    this.#scalar = scalar;
    for (const [key, value] of Object.entries(fields)) {
      if (!(key in this)) Reflect.set(this, key, value);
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

/** A view of `scope` that holds only data, and in which `attempt` and each label are a `ScalarDrop`. */
export function prepareData(scope: object): Scope {
  if (!isBuiltScope(scope)) return copyMap(scope, withDrops);
  // It holds only data already, and a shallow copy is read many times faster than a view.
  const data: Record<string, unknown> = { ...scope, attempt: readAttempt(scope.attempt) };
  if (scope.issue) data.issue = withDrops("issue", scope.issue);
  return data;
}

function withDrops(key: string, value: unknown): unknown {
  if (key === "attempt") return readAttempt(value);
  if (key !== "issue" || !isMap(value) || !Array.isArray(value.labels)) return value;
  return { ...value, labels: value.labels.map(readLabel) };
}

const REQUIRED: IssueFields = { id: "", identifier: "", title: "", state: "" };
const OPTIONAL = Object.fromEntries(Object.entries(normalizeIssue(REQUIRED)).filter(([key]) => !(key in REQUIRED)));

/** Fills in what a caller of the library may leave out: the first attempt, and an issue's optional fields. */
export function withDefaults(context: object): Scope {
  const [issue, attempt] = [ownField(context, "issue"), ownField(context, "attempt") ?? null];
  if (!isMap(issue)) return overlay(context, { attempt });
  const given = Object.fromEntries(Object.entries(issue).filter(([, value]) => value !== undefined));
  const text = given.description ?? given.body ?? null;
  return overlay(context, { attempt, issue: { ...OPTIONAL, description: text, body: text, ...given } });
}

/**
 * The names that `data` declares. Real data says less than a description of it: a null may stand for a map, and
 * `native_ref` differs from issue to issue. Both are left open, so that a guarded use of them is not reported.
 */
export function shapeOfData(data: Scope): Shape {
  const fields = lazyFields(
    () => Object.keys(data),
    (name) => {
      const value = ownField(data, name);
      if (value === undefined) return undefined;
      return inferShape(name === "issue" && isMap(value) ? overlay(value, { native_ref: null }) : value, () => ANY);
    },
  );
  return { kind: "map", fields };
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

function copyMap(map: object, adapt = (_key: string, value: unknown): unknown => value): Scope {
  return lazyMap(
    () => Object.keys(map),
    (key) => {
      const value = ownField(map, key);
      return value === undefined || typeof value === "function" ? undefined : adapt(key, copy(value));
    },
  );
}

function copy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copy);
  if (value instanceof Date) return value.toJSON();
  if (isMap(value)) return copyMap(value);
  return value === undefined || typeof value === "function" ? null : value;
}
