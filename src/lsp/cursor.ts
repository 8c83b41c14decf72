// Where the cursor is among a file's settings, also while the text does not parse.
import { RostrumError } from "../model/error.ts";
import { isMap } from "../model/json.ts";
import type { KeyPath } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import { splitMarkdown } from "../workflow/markdown.ts";
import { canonicalKey, type Format, formatOf } from "../workflow/syntax.ts";
import type { Entry, Range } from "../workflow/toml-outline.ts";
import type { FileKind, Request } from "./assist.ts";
import { lineAt, moveEntries, outlineAsItIs, outlineWhileTyping } from "./repair.ts";

/** A file's settings, as far as they can be read. */
export interface Settings {
  readonly format: Format;
  /** For a TOML workflow, what is under `meta`, and `prompt`. */
  readonly settings: Record<string, unknown>;
  /** The data and the entries as the file has them, so in a TOML workflow with `meta`. */
  readonly written: { readonly data: unknown; readonly entries: readonly Entry[] };
  /** From a path in `written` to the one in `settings`. */
  readonly withoutMeta: (path: KeyPath) => KeyPath;
}

interface Place {
  /** `nothing` is a comment, a fence of `---`, or a place where no word can stand. */
  readonly in: "key" | "value" | "body" | "nothing";
  /** With keys as they are spelt. On a key it ends with that key, which is `""` if nothing is typed yet. */
  readonly path: KeyPath;
  /** The same, but in a TOML workflow with its leading `meta`. */
  readonly writtenPath: KeyPath;
  /** The text of the key, the value or the body, without quotes or the line of a `|`. It holds the cursor. */
  readonly span: Span;
  /** The value has quotes around it, or is a block. */
  readonly quoted: boolean;
  /** YAML reads a lone word on a line, or in a list, as a value until a `:` follows it. */
  readonly mayBeKey: boolean;
}

export type Cursor = Settings & Place;

export function cursorAt({ file, offset, kind }: Pick<Request, "file" | "offset" | "kind">): Cursor {
  const { settings, body } = partsOf(file, offset);
  const read = readSettings(file, kind, holds(settings, offset) ? offset : undefined);
  const place = (where: Place["in"], [start, end]: Range, writtenPath: KeyPath = []): Cursor => ({
    ...read,
    in: where,
    path: read.withoutMeta(writtenPath),
    writtenPath,
    span: { file, offset: start, length: end - start },
    quoted: false,
    mayBeKey: false,
  });
  if (body && holds(body, offset)) return place("body", body);

  for (const { path, key, value, text } of read.written.entries) {
    if (key && holds(key, offset)) return place("key", key, path);
    if (!text || !holds(text, offset)) continue;
    const quoted = value?.[0] !== text[0];
    const isAlone = key === undefined || key[1] < lineAt(file.text, text[0])[0];
    const isWord = /^[\w-]*$/.test(file.text.slice(...text));
    return { ...place("value", text, path), quoted, mayBeKey: read.format !== "toml" && !quoted && isAlone && isWord };
  }
  return place("nothing", [offset, offset]);
}

/** `offset` is that of the cursor, if it is among them. */
export function readSettings(file: SourceFile, kind: FileKind, offset?: number): Settings {
  const format = formatOf(file.path);
  const [start, end] = partsOf(file, offset ?? 0).settings;
  const text = file.text.slice(start, end);
  const syntax = format === "toml" ? "toml" : "yaml";
  const { data, entries } =
    offset === undefined ? outlineAsItIs(text, syntax) : outlineWhileTyping(text, syntax, offset - start);
  const whole = isMap(data) ? data : {};
  const meta = Object.entries(whole).find(([key]) => isMeta(key))?.[1];
  const prompt = whole.prompt === undefined ? {} : { prompt: whole.prompt };
  const hasMeta = kind === "workflow" && format === "toml";
  return {
    format,
    settings: hasMeta ? { ...(isMap(meta) ? meta : {}), ...prompt } : whole,
    written: { data, entries: moveEntries(entries, (at) => at + start) },
    withoutMeta: (path) => (hasMeta && isMeta(path[0]) ? path.slice(1) : path),
  };
}

/** A file that cannot be read defines nothing, and the diagnostics say why. */
export function fileOrEmpty({ files }: Request, path: string): SourceFile {
  try {
    return files.read(path);
  } catch (error) {
    if (!(error instanceof RostrumError)) throw error;
    return { path, text: "" };
  }
}

/** A range that holds no offset. */
const NOWHERE: Range = [1, 0];

function partsOf(file: SourceFile, offset: number): { settings: Range; body?: Range } {
  const { text } = file;
  if (formatOf(file.path) !== "markdown") return { settings: [0, text.length] };
  const markdown = splitMarkdown(file);
  if (Array.isArray(markdown)) {
    // The front matter is not closed. It is taken to end with the paragraph that the cursor is in.
    const start = lineAt(text, text.indexOf("---"))[1] + 1;
    const from = Math.max(start, offset);
    return { settings: [start, from + text.slice(from).search(/\n[^\S\n]*\n|$/)] };
  }
  const { offset: start, length } = markdown.frontMatter;
  if (start === 0) return { settings: NOWHERE, body: [0, text.length] };
  const closing = lineAt(text, start + length);
  return { settings: [start, closing[0] - 1], body: [closing[1] + 1, text.length] };
}

function holds([start, end]: Range, offset: number): boolean {
  return start <= offset && offset <= end;
}

function isMeta(key: KeyPath[number] | undefined): boolean {
  return canonicalKey(String(key)) === "meta";
}
