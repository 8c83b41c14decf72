// Completion, hover and definitions for the keys and values of settings, all from the schemas.
import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as YAML from "yaml";
import type { KeyPath } from "../model/problem.ts";
import type { Span } from "../model/source.ts";
import type { NameKind } from "../workflow/schema.ts";
import { canonicalKey } from "../workflow/syntax.ts";
import type { Completion, Hover, Request } from "./assist.ts";
import { type Cursor, cursorAt } from "./cursor.ts";
import { lineAt } from "./repair.ts";
import { type Named, namesOf, startOf } from "./setting-names.ts";
import * as schema from "./setting-schema.ts";

export function completeSetting(request: Request): Completion[] | undefined {
  const cursor = cursorAt(request);
  const { writtenPath: path, span } = cursor;
  // In `kind:`, with no space after it yet, YAML sees one word.
  if (/\n|:$/.test(textOf(span))) return undefined;
  if (cursor.in === "key") return keysIn(path.slice(0, -1), request, cursor);
  if (cursor.in !== "value") return undefined;
  const keys = cursor.mayBeKey ? keysIn(path, request, cursor) : [];
  // On a line of its own below a key, a word is seldom that key's value.
  const offered = keys.length > 0 && typeof path.at(-1) === "string" ? keys : [...keys, ...valuesAt(request, cursor)];
  return offered.length > 0 ? offered : undefined;
}

export function hoverSetting(request: Request): Hover | undefined {
  const cursor = cursorAt(request);
  const { writtenPath: path, span } = cursor;
  if (cursor.in !== "key" && cursor.in !== "value") return undefined;
  const named = namedAt(request, cursor);
  // Over a prompt or a command, the key's meaning would only be in the way.
  if (cursor.in === "value" && !named && /\s/.test(textOf(span))) return undefined;
  const forms = formsAt(path, request, cursor);
  const key = path.findLast((segment) => typeof segment === "string");
  const type = schema.typeOf(forms);
  const paragraphs = [
    named ? [code(named.name), named.detail && code(named.detail)].filter(Boolean).join(": ") : "",
    named?.documentation,
    type && key !== undefined && !named ? `${code(key)}: ${type}` : "",
    // An item of a list is explained by the list's key.
    schema.meaningOf(forms) ||
      (typeof path.at(-1) === "number" ? schema.meaningOf(formsAt(path.slice(0, -1), request, cursor)) : ""),
  ].filter(Boolean);
  return paragraphs.length > 0 ? { text: paragraphs.join("\n\n"), span } : undefined;
}

export function defineSetting(request: Request): Span | undefined {
  const cursor = cursorAt(request);
  if (nameKindAt(request, cursor)) return namedAt(request, cursor)?.definition;
  return cursor.in === "value" ? fileAt(request, cursor.span) : undefined;
}

function keysIn(map: KeyPath, request: Request, cursor: Cursor): Completion[] {
  const { span, format } = cursor;
  const forms = formsAt(map, request, cursor);
  const kind = schema.keyKindOf(forms);
  const present = presentKeys(map, cursor);
  const separator = separatorAfter(cursor);
  const known = schema.spellings(schema.keysOf(forms), typedOf(request, span)).map((label): Completion => {
    const field = formsAt([...map, label], request, cursor);
    return { label, kind: "key", detail: schema.typeOf(field), documentation: schema.meaningOf(field), span };
  });
  return [...known, ...namedCompletions(kind, request, cursor)]
    .filter(({ label }) => !present.has(canonicalKey(label)))
    .map((item) => ({ ...item, text: (format === "toml" ? item.label : written(item.label, cursor)) + separator }));
}

/** Besides the one at the cursor. A TOML table can be named again, to add to it, unless it is written as a value. */
function presentKeys(map: KeyPath, { written, format, span }: Cursor): Set<string> {
  const siblings = written.entries.filter(
    ({ path, key, value }) =>
      path.length === map.length + 1 &&
      map.every((segment, depth) => segment === path[depth]) &&
      key?.[0] !== span.offset &&
      (format !== "toml" || value !== undefined),
  );
  return new Set(siblings.map(({ path }) => canonicalKey(String(path.at(-1)))));
}

/** Nothing in a table's header, or where the key already has what follows it. */
function separatorAfter({ span: { file, offset, length }, format }: Cursor): string {
  const [start, end] = lineAt(file.text, offset);
  if (/^["']?\s*[:=.]/.test(file.text.slice(offset + length, end))) return "";
  if (format !== "toml") return ": ";
  return file.text.slice(start, offset).trimStart().startsWith("[") ? "" : " = ";
}

function valuesAt(request: Request, cursor: Cursor): Completion[] {
  const { span, writtenPath: path } = cursor;
  const forms = formsAt(path, request, cursor);
  const named = namedCompletions(schema.nameKindOf(forms), request, cursor);
  if (named.length > 0) return named.map((item) => ({ ...item, text: written(item.label, cursor) }));
  // In quotes, `true` would be a text.
  const choices = schema.choicesOf(forms).filter((choice) => !cursor.quoted || typeof choice === "string");
  return schema.spellings(choices.map(String), typedOf(request, span)).map((label) => ({
    label,
    kind: "value",
    text: choices.includes(label) ? written(label, cursor) : label,
    span,
  }));
}

function namedCompletions(kind: NameKind | undefined, request: Request, cursor: Cursor): Completion[] {
  if (kind === undefined) return [];
  return namesOf(kind, request, cursor).map(({ name, detail, documentation }) => ({
    label: name,
    kind,
    detail,
    documentation,
    span: cursor.span,
  }));
}

/** A text as it must be written at the cursor to be read as that text. */
function written(text: string, { format, quoted, span }: Cursor): string {
  const before = span.file.text[span.offset - 1];
  if (before === '"') return JSON.stringify(text).slice(1, -1);
  if (before === "'") return format === "toml" ? text : text.replaceAll("'", "''");
  if (quoted) return text;
  const isPlain = format !== "toml" && /^\w[\w -]*$/.test(text) && YAML.parse(text) === text;
  return isPlain ? text : JSON.stringify(text);
}

function nameKindAt(request: Request, cursor: Cursor): NameKind | undefined {
  const path = cursor.writtenPath;
  if (cursor.in === "key") return schema.keyKindOf(formsAt(path.slice(0, -1), request, cursor));
  return cursor.in === "value" ? schema.nameKindOf(formsAt(path, request, cursor)) : undefined;
}

function namedAt(request: Request, cursor: Cursor): Named | undefined {
  const kind = nameKindAt(request, cursor);
  const text = textOf(cursor.span);
  const wanted = kind === "event" ? canonicalKey(text) : text;
  return kind && namesOf(kind, request, cursor).find(({ name }) => name === wanted);
}

/** The file that the whole value names, or the word at the cursor, as in `./agent.sh` and `{{ workflow_dir }}/a.sh`. */
function fileAt({ file, offset, workflowPath }: Request, value: Span): Span | undefined {
  const dir = dirname(workflowPath);
  const [start, end] = lineAt(file.text, offset);
  const word = [...file.text.slice(start, end).matchAll(/[\p{L}\p{N}_./@+-]+/gu)].find(
    ({ 0: text, index }) => start + index + text.length >= offset && start + index <= offset,
  );
  const inFolder = join(dir, word?.[0].replace(/^ROSTRUM_WORKFLOW_DIR\b/, "") ?? "");
  const path = [resolve(dir, textOf(value)), inFolder].find(isFile);
  return path === undefined ? undefined : startOf(path);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function formsAt(path: KeyPath, { kind }: Request, { format, written }: Cursor): schema.Forms {
  return schema.formsAt(schema.schemaOf(kind, format), written.data, path);
}

function textOf({ file, offset, length }: Span): string {
  return file.text.slice(offset, offset + length);
}

function typedOf({ file, offset }: Request, span: Span): string {
  return file.text.slice(span.offset, offset);
}

/** A user's text as Markdown code, so that it cannot become markup. */
function code(text: string): string {
  return `\`${text.replace(/[`\s]+/g, " ")}\``;
}
