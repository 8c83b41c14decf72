// What the JSON Schemas say of one place in a file's settings.
import { isMap } from "../model/json.ts";
import type { KeyPath } from "../model/problem.ts";
import { testFileJsonSchema } from "../testing/json-schema.ts";
import { agentsJsonSchema, type JsonSchema, skillJsonSchema, workflowJsonSchema } from "../workflow/json-schema.ts";
import { NAME_KINDS, type NameKind } from "../workflow/schema.ts";
import { canonicalKey, type Format } from "../workflow/syntax.ts";
import type { FileKind } from "./assist.ts";

/** Every schema that applies at a place or may do so, with references followed and unions taken apart. */
export type Forms = readonly JsonSchema[];

const BUILDERS: Record<FileKind, () => JsonSchema> = {
  workflow: workflowJsonSchema,
  agents: agentsJsonSchema,
  skill: skillJsonSchema,
  tests: testFileJsonSchema,
};
const built = new Map<FileKind, JsonSchema>();

export function schemaOf(kind: FileKind, format: Format): JsonSchema {
  const schema = built.get(kind) ?? BUILDERS[kind]();
  built.set(kind, schema);
  if (kind !== "workflow") return schema;
  // One schema serves all three spellings, and each has only some of its top-level keys.
  const { meta, prompt, ...settings } = mapIn(schema.properties);
  const properties = { toml: { meta, prompt }, yaml: { ...settings, prompt }, markdown: settings };
  return { ...schema, properties: properties[format] };
}

/** `data` is the file's, since what a key may hold can depend on the keys beside it. */
export function formsAt(root: JsonSchema, data: unknown, path: KeyPath): Forms {
  let value = data;
  let forms = formsOf(root, value, root);
  for (const segment of path) {
    value = Array.isArray(value) ? value[Number(segment)] : mapIn(value)[segment];
    const children = forms.flatMap((form) => childOf(form, segment)).map((child) => formsOf(child, value, root));
    // In a list of steps, `run` is a step's name if it holds a map, and otherwise a step's key.
    const fitting = children.filter((child) => !isMap(value) || child.some(({ type }) => type === "object"));
    forms = (fitting.length > 0 ? fitting : children).flat();
  }
  return forms;
}

function childOf({ properties, additionalProperties, items }: JsonSchema, segment: string | number): JsonSchema[] {
  if (typeof segment === "number") return isMap(items) ? [items] : [];
  const known = Object.entries(mapIn(properties)).find(([key]) => canonicalKey(key) === canonicalKey(segment));
  return [known?.[1] ?? additionalProperties].filter(isMap);
}

function formsOf(schema: unknown, value: unknown, root: JsonSchema): JsonSchema[] {
  if (!isMap(schema) || Object.keys(mapIn(value)).length > Number(schema.maxProperties)) return [];
  const target = typeof schema.$ref === "string" ? mapIn(root.definitions)[schema.$ref.split("/").at(-1) ?? ""] : [];
  const either = listIn(schema.anyOf);
  const parts = [target, schema.allOf, schema.oneOf, isForAnotherKind(either[0], value) ? [] : either].flat();
  return [schema, ...parts.flatMap((part) => formsOf(part, value, root))];
}

/** "If `kind` is this, then that" is written as "either `kind` is not this, or that". */
function isForAnotherKind(condition: unknown, value: unknown): boolean {
  const wanted = Object.entries(mapIn(mapIn(mapIn(condition).not).properties));
  return wanted.some(([key, field]) => mapIn(field).const !== mapIn(value)[key]);
}

/** In every spelling. */
export function keysOf(forms: Forms): string[] {
  return forms.flatMap(({ properties }) => Object.keys(mapIn(properties)));
}

/** The values that are a closed list, in every spelling. */
export function choicesOf(forms: Forms): unknown[] {
  return forms.flatMap((form) =>
    form.type === "boolean" ? [true, false] : listIn(form.enum ?? [form.const ?? []].flat()),
  );
}

/** What the value is the name of. */
export function nameKindOf(forms: Forms): NameKind | undefined {
  return NAME_KINDS.find((kind) => forms.some(({ title }) => title === kind));
}

/** What the keys of the map are names of. */
export function keyKindOf(forms: Forms): NameKind | undefined {
  return nameKindOf(forms.map(({ propertyNames }) => mapIn(propertyNames)));
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text",
  integer: "whole number",
  number: "number",
  boolean: "true or false",
  array: "list",
  object: "map",
};

export function typeOf(forms: Forms): string {
  const names = forms.flatMap((form) => {
    // A schema also takes a number for a text, and the reverse. The type that is meant comes first.
    const [type] = [form.type].flat();
    return form.enum ? spellings(choicesOf([form]).map(String)).join(" | ") : (TYPE_NAMES[String(type)] ?? []);
  });
  return [...new Set(names)].join(", or ");
}

/** The meaning and the default, in Markdown. */
export function meaningOf(forms: Forms): string {
  const description = forms.find((form) => form.description !== undefined)?.description;
  const usual = forms.find((form) => form.default !== undefined)?.default;
  const shown = typeof usual === "string" ? usual : JSON.stringify(usual);
  return [description ?? [], usual === undefined ? [] : `Default: \`${shown}\``].flat().join("\n\n");
}

/** One of each name that is spelt with both `_` and `-`: that which goes on from what is typed, or else the first. */
export function spellings(names: readonly string[], typed = ""): string[] {
  const chosen = new Map<string, string>();
  for (const name of names) {
    const other = chosen.get(canonicalKey(name));
    if (other === undefined || (name.startsWith(typed) && !other.startsWith(typed)))
      chosen.set(canonicalKey(name), name);
  }
  return [...chosen.values()];
}

export function mapIn(value: unknown): Record<string, unknown> {
  return isMap(value) ? value : {};
}

function listIn(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
