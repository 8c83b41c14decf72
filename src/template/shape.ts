import { groupBy } from "../model/grouping.ts";
import { isMap, type Json, type JsonObject } from "../model/json.ts";
import { nearest } from "../model/problem.ts";
import { candidatesAmong } from "../model/suggestion-limit.ts";
import { ownField } from "./lazy-map.ts";

/** What is known of a value before it exists: enough to tell a field from a typo. */
export type Shape =
  | (Described & { readonly kind: "any" })
  | (Described & { readonly kind: "scalar" })
  | (Described & { readonly kind: "list"; readonly item: Shape })
  | MapShape;

/** What an editor shows of a value. */
interface Described {
  /** In words, such as "text or null". */
  readonly type?: string;
  /** Markdown. */
  readonly meaning?: string;
}

/** A map's fields, in order. A `Map` will do. */
export interface Fields extends Iterable<readonly [string, Shape]> {
  get(name: string): Shape | undefined;
  keys(): Iterable<string>;
}

interface MapShape extends Described {
  readonly kind: "map";
  readonly fields: Fields;
  /** Names that exist elsewhere, each with why it cannot be used here. */
  readonly withheld?: Pick<ReadonlyMap<string, string>, "get">;
  /** What the workflow's author declared under `vars`. */
  readonly vars?: JsonObject;
}

export const ANY: Shape = { kind: "any" };
export const SCALAR: Shape = { kind: "scalar" };

export function scalar(type: string, meaning: string): Shape {
  return { kind: "scalar", type, meaning };
}

export function listOf(item: Shape, meaning?: string): Shape {
  return { kind: "list", item, meaning };
}

export function mapOf(fields: Readonly<Record<string, Shape>>, meaning?: string): MapShape {
  return { kind: "map", fields: new Map(Object.entries(fields)), meaning };
}

/** Fields that are worked out one by one, when asked for. `names` may list some that `shapeFor` does not know. */
export function lazyFields(names: () => Iterable<string>, shapeFor: (name: string) => Shape | undefined): Fields {
  const known = new Map<string, Shape>();
  const get = (name: string): Shape | undefined => {
    const shape = known.get(name) ?? shapeFor(name);
    if (shape) known.set(name, shape);
    return shape;
  };
  function* entries(): Generator<[string, Shape]> {
    for (const name of names()) {
      const shape = get(name);
      if (shape) yield [name, shape];
    }
  }
  function* keys(): Generator<string> {
    for (const [name] of entries()) yield name;
  }
  return { get, keys, [Symbol.iterator]: entries };
}

export function shapeOf(sample: Json): Shape {
  return inferShape(sample, (leaf) => ({ kind: "scalar", type: typeOfLeaf(leaf) }));
}

function typeOfLeaf(leaf: unknown): string {
  if (leaf === null) return "null";
  return typeof leaf === "string" ? "text" : typeof leaf;
}

/** The type in words. */
export function typeOf(shape: Shape): string {
  return shape.type ?? { any: "any value", scalar: "single value", list: "list", map: "map" }[shape.kind];
}

/** The shape of `value`, with what `leaf` gives for all that is neither a list nor a map. */
export function inferShape(value: unknown, leaf: (value: unknown) => Shape): Shape {
  if (Array.isArray(value)) {
    return listOf(value.length === 0 ? ANY : unionOfAll(value.map((item) => inferShape(item, leaf))));
  }
  if (!isMap(value)) return leaf(value);
  let keys: string[] | undefined;
  const fields = lazyFields(
    () => {
      keys ??= Object.keys(value);
      return keys;
    },
    (key) => {
      const field = ownField(value, key);
      return field === undefined ? undefined : inferShape(field, leaf);
    },
  );
  return { kind: "map", fields };
}

/** A shape that has whatever `a` or `b` has. */
export function unionOf(a: Shape, b: Shape): Shape {
  return unionOfAll([a, b]);
}

function unionOfAll(shapes: readonly Shape[]): Shape {
  const [first = ANY] = shapes;
  const nested = [...new Set(shapes.filter(({ kind }) => kind !== "scalar"))];
  if (nested.length <= 1) return nested[0] ?? (shapes.every(({ type }) => type === first.type) ? first : SCALAR);
  if (nested.every((shape) => shape.kind === "list")) return listOf(unionOfAll(nested.map(itemOf)));
  if (!nested.every((shape) => shape.kind === "map")) return ANY;
  const byName = groupBy(
    nested.flatMap(({ fields }) => [...fields]),
    ([name]) => name,
  );
  const fields = new Map(Array.from(byName, ([name, found]) => [name, unionOfAll(found.map(([, field]) => field))]));
  return { kind: "map", fields };
}

export function itemOf(shape: Shape): Shape {
  return shape.kind === "list" ? shape.item : ANY;
}

/** The shape of a field or an item, or undefined where there can be none. */
export function fieldOf(shape: Shape, key: string | number): Shape | undefined {
  if (shape.kind === "any") return ANY;
  if (shape.kind === "map") return shape.fields.get(String(key));
  if (typeof key === "string") return undefined;
  return shape.kind === "list" ? shape.item : SCALAR;
}

export function joinPath(parent: string, key: string | number): string {
  if (typeof key === "number") return `${parent}[${key}]`;
  return parent === "" ? key : `${parent}.${key}`;
}

/** Says why `shape`, written as `parent` (empty for the scope itself), has no `key`. `others` are also in reach. */
export function describeUnknown(
  shape: Shape,
  parent: string,
  key: string | number,
  others: Iterable<string> = [],
): string {
  const path = joinPath(parent, key);
  const reason = shape.kind === "map" ? shape.withheld?.get(String(key)) : undefined;
  if (reason !== undefined) return `\`${path}\` cannot be used here: ${reason}`;
  return `unknown variable \`${path}\`${suggestion(shape, parent, String(key), others)}`;
}

/** Past this many, a list of names is more noise than help. */
const MOST_FIELDS_LISTED = 6;

function suggestion(shape: Shape, parent: string, key: string, others: Iterable<string>): string {
  const match = nearest(key, namesInReach(shape, others));
  if (match !== undefined) return `; did you mean \`${joinPath(parent, match)}\`?`;
  if (shape.kind === "list") return `; \`${parent}\` is a list`;
  if (shape.kind !== "map") return `; \`${parent}\` has no fields`;
  for (const [name, field] of candidatesAmong(shape.fields)) {
    if (field.kind === "map" && field.fields.get(key))
      return `; did you mean \`${joinPath(joinPath(parent, name), key)}\`?`;
  }
  if (parent === "") return "";
  const listed: string[] = [];
  for (const name of shape.fields.keys()) if (listed.push(`\`${name}\``) > MOST_FIELDS_LISTED) return "";
  return listed.length === 0 ? "" : `; \`${parent}\` has ${listed.join(", ")}`;
}

function* namesInReach(shape: Shape, others: Iterable<string>): Generator<string> {
  if (shape.kind === "map") yield* shape.fields.keys();
  yield* others;
}
