import type { TextRange } from "../errors.ts";
import { type Shape, typeOf } from "../shape.ts";

/** A name that may be written at some place in a template. */
export interface Name {
  readonly name: string;
  readonly kind: "variable" | "field" | "filter" | "test" | "method" | "tag";
  /** A value's type, or what else the name is. */
  readonly detail: string;
  /** Markdown. */
  readonly meaning?: string | undefined;
  readonly shape?: Shape;
  /** The keys that lead to the value from the scope, if it is known to come from there. */
  readonly path?: readonly string[] | undefined;
  /** Where in the template one of its own variables is given its value. */
  readonly definition?: TextRange | undefined;
}

/** A value that has fields. */
export interface Holder {
  readonly shape: Shape;
  readonly path?: readonly string[] | undefined;
}

const NAME_CHARACTER = /[\p{L}\p{M}\p{N}_-]/u;

/** Any other key can only be written in brackets. */
const PLAIN_NAME = /^[\p{L}_][\p{L}\p{M}\p{N}_]*(?:-[\p{L}\p{M}\p{N}_]+)*$/u;

export function valueName(name: string, kind: Name["kind"], { shape, path }: Holder): Name {
  return { name, kind, detail: typeOf(shape), meaning: shape.meaning, shape, path };
}

export function isText({ type }: Shape): boolean {
  return type === "text" || type === "text or null";
}

export function fieldNames({ shape, path }: Holder): Name[] {
  if (shape.kind !== "map") return [];
  const kind = path?.length === 0 ? "variable" : "field";
  return [...shape.fields]
    .filter(([name]) => PLAIN_NAME.test(name))
    .map(([name, field]) => valueName(name, kind, { shape: field, path: path && [...path, name] }));
}

export function builtinNames(
  kind: Name["kind"],
  names: Iterable<string>,
  meanings: ReadonlyMap<string, string>,
): Name[] {
  return [...names]
    .filter((name) => PLAIN_NAME.test(name))
    .map((name) => ({ name, kind, detail: kind, meaning: meanings.get(name) }));
}

/** The name that `offset` is in or touches. It is empty between names. */
export function nameAround(text: string, offset: number): TextRange {
  let [start, end] = [offset, offset];
  while (NAME_CHARACTER.test(text.charAt(start - 1))) start--;
  while (NAME_CHARACTER.test(text.charAt(end))) end++;
  // In `{{-name-}}` the hyphens trim white space.
  while (start < offset && text[start] === "-") start++;
  while (end > offset && text[end - 1] === "-") end--;
  return { offset: start, length: end - start };
}

/** The operand that `code` ends with, such as `issue.labels[0]` or `(a | first).b`. */
export function lastOperand(code: string): string {
  let depth = 0;
  let start = code.length;
  for (; start > 0; start--) {
    const character = code.charAt(start - 1);
    if (")]".includes(character)) depth++;
    else if (depth > 0) depth -= Number("([".includes(character));
    // Two dots make a range.
    else if (character === "." ? code[start - 2] === "." : !NAME_CHARACTER.test(character)) break;
  }
  return code.slice(start).replace(/^-/, "");
}

/** The keys of an operand that is nothing but a path. */
export function keysOf(operand: string): string[] | undefined {
  return operand.includes("(") ? undefined : (operand.match(/[^.[\]'"]+/g) ?? undefined);
}
