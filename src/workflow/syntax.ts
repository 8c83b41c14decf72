import { extname } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import * as YAML from "yaml";
import * as z from "zod";
import { messageOf, RostrumError } from "../model/error.ts";
import type { Json } from "../model/json.ts";
import { isMap } from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import type { KeyPath, Problem } from "../model/problem.ts";
import { problemAt, type SourceFile, type Span, type Template } from "../model/source.ts";
import { type Entry, outlineToml, type Range } from "./toml-outline.ts";
import { indexDocument } from "./yaml-index.ts";

export type Format = "markdown" | "yaml" | "toml";

/** A file's YAML or TOML as plain data, and where in the file each value is written. */
export interface ParsedSettings {
  readonly file: SourceFile;
  readonly data: Record<string, unknown>;
  /** For a path that is not in the file, the last key on it that is. */
  locate(path: KeyPath, part: "key" | "value"): Span;
}

export const QUOTE_BRACES_MESSAGE = "YAML reads a value that starts with `{{` as a map; put the whole value in quotes";

export function formatOf(path: string): Format {
  const extension = extname(path).toLowerCase();
  if (extension === ".toml") return "toml";
  return extension === ".yaml" || extension === ".yml" ? "yaml" : "markdown";
}

/** A workflow key in lower case and with `_` for `-`, the form in which keys are compared. */
export function canonicalKey(key: string): string {
  return key.toLowerCase().replaceAll("-", "_");
}

export function syntaxProblem(span: Span, message: string, code = "workflow_parse_error"): Problem {
  return problemAt(span, { severity: "error", code, message });
}

/** A problem with a whole file, rather than with a place in it. */
export function fileProblem(path: string, message: string, code?: string): Problem {
  return syntaxProblem({ file: { path, text: "" }, offset: 0, length: 0 }, message, code);
}

/** Parses the YAML in a part of a file. A list's items are given under their indexes. */
export function parseYamlSettings(
  { file, offset, length }: Span,
  top: "map" | "list" = "map",
): ParsedSettings | Problem[] {
  const at = (start: number, end: number = start): Span => ({ file, offset: offset + start, length: end - start });
  const text = file.text.slice(offset, offset + length);
  const documents = parseYaml(text);
  if (typeof documents === "number")
    return [syntaxProblem(at(documents), `the nesting is past the limit of ${LIMITS.yamlDepth} levels`)];
  const [tree, second] = documents;
  indexDocument(tree);
  // Later errors mostly follow from the first.
  const [error] = tree.errors;
  if (error) {
    const span = at(...error.pos);
    return [syntaxProblem(span, explainYamlError(error, syntaxProblem(span, "").source_line))];
  }
  if (second) {
    const message = "this starts a second YAML document, and a file holds one; remove the `---`";
    return [syntaxProblem(at(second.range[0], second.range[1]), message)];
  }
  const tagged = firstTagged(tree);
  if (tagged !== undefined) {
    return [syntaxProblem(at(tagged), "YAML drops a leading `!`, as a tag; put the whole value in quotes")];
  }
  if (top === "map") keepTrackerNumbersAsText(tree);
  else keepNumbersAsTyped(tree);

  let data: unknown;
  try {
    // Through JSON, so that the data is plain and no part of it is shared. `indexDocument` has bounded what aliases copy.
    data = JSON.parse(JSON.stringify(tree.toJS({ maxAliasCount: -1 }) ?? (top === "list" ? [] : {})));
  } catch (cause) {
    return [syntaxProblem(at(0), `invalid YAML: ${messageOf(cause).split("\n")[0]}`)];
  }
  if (top === "list") {
    const message = "the file must be a list, in which each item starts with `- `";
    if (!Array.isArray(data)) return [syntaxProblem(at(tree.contents?.range?.[0] ?? 0), message)];
    data = { ...data };
  }
  if (!isMap(data)) {
    const message = "the settings must be a map of `key: value` lines";
    return [syntaxProblem(at(tree.contents?.range?.[0] ?? 0), message, "workflow_front_matter_not_a_map")];
  }

  function locate(path: KeyPath, part: "key" | "value"): Span {
    const spanOf = (node: unknown): Span | undefined =>
      YAML.isNode(node) && node.range && node.range[1] > node.range[0] ? at(node.range[0], node.range[1]) : undefined;
    let key = at(0);
    let node: unknown = tree.contents;
    for (const segment of path) {
      const parent = YAML.isAlias(node) ? node.resolve(tree) : node;
      const pair = YAML.isMap(parent) ? pairNamed(parent, String(segment)) : undefined;
      node = YAML.isSeq(parent) ? parent.items[Number(segment)] : pair?.value;
      key = spanOf(pair?.key ?? node) ?? key;
    }
    return (part === "value" && spanOf(node)) || key;
  }
  return { file, data, locate };
}

type Documents = readonly [first: YAML.Document, ...others: YAML.Document.Parsed[]];

/**
 * A text's documents, or the offset at which it passes the limit on nesting. The library would recover from overflowing
 * the stack, but V8 aborts the process if that happens while it compiles a regular expression. Keys may repeat.
 */
export function parseYaml(text: string): Documents | number {
  const parser = new YAML.Parser();
  const tokens: YAML.CST.Token[] = [];
  for (const lexeme of new YAML.Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (parser.stack.length > LIMITS.yamlDepth) return parser.stack.at(-1)?.offset ?? 0;
  }
  const composer = new YAML.Composer({ merge: true, logLevel: "error", uniqueKeys: false });
  const [first = new YAML.Document(), ...others] = composer.compose([...tokens, ...parser.end()], true, text.length);
  return [first, ...others];
}

type KeyFinder<T> = (name: string) => T | undefined;

/** Finds the first key that is spelt as asked, or else the first that means the same. */
function keyFinder<T>(entries: readonly (readonly [string, T])[]): KeyFinder<T> {
  const exact = new Map(entries.toReversed());
  const canonical = new Map(entries.toReversed().map(([key, value]) => [canonicalKey(key), value]));
  return (name) => exact.get(name) ?? canonical.get(canonicalKey(name));
}

const pairFinders = new WeakMap<YAML.YAMLMap, KeyFinder<YAML.Pair>>();

function pairNamed(map: YAML.YAMLMap, name: string): YAML.Pair | undefined {
  const find = pairFinders.get(map) ?? keyFinder(map.items.map((pair) => [String(pair.key), pair]));
  pairFinders.set(map, find);
  return find(name);
}

function explainYamlError({ code, message }: YAML.YAMLError, line: string): string {
  if (/(:|^\s*-)\s+\{[{%]/.test(line)) return QUOTE_BRACES_MESSAGE;
  if (/^ *\t/.test(line)) return `invalid YAML: ${message}; this line is indented with a tab, where YAML needs spaces`;
  const hint = code === "BLOCK_AS_IMPLICIT_KEY" ? "; check the indentation, and quote a value that holds `: `" : "";
  return `invalid YAML: ${message}${hint}`;
}

/** Without its `!`, a command such as `! grep TODO` would mean its opposite. */
function firstTagged(tree: YAML.Document): number | undefined {
  let offset: number | undefined;
  YAML.visit(tree, {
    Scalar(_key, { tag, range }) {
      if (tag?.startsWith("!")) offset ??= range?.[0];
    },
  });
  return offset;
}

/** A text such as `1.10` must not become `1.1`. Only a variable's value may be meant as a number of any form. */
function keepNumbersAsTyped(tree: YAML.Document): void {
  YAML.visit(tree, {
    Pair: (_key, { key }) => (canonicalKey(String(key)) === "vars" ? YAML.visit.SKIP : undefined),
    Scalar(_key, node) {
      if (typeof node.value === "number") node.value = node.source;
    },
  });
}

/** A project's slug can look like a number, and lose its leading zeros or last digits as one. */
function keepTrackerNumbersAsText(tree: YAML.Document): void {
  const tracker = YAML.isMap(tree.contents) ? pairNamed(tree.contents, "tracker")?.value : undefined;
  if (!YAML.isNode(tracker)) return;
  YAML.visit(tracker, {
    Scalar(_key, node) {
      if (typeof node.value === "number") node.value = node.source;
    },
  });
}

export function parseTomlSettings(file: SourceFile): ParsedSettings | Problem[] {
  try {
    const data = JSON.parse(JSON.stringify(parseToml(file.text)));
    return { file, data, locate: tomlLocator(file) };
  } catch (error) {
    const { line, column } = error instanceof TomlError ? error : { line: 1, column: 1 };
    const offset = file.text.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, column - 1);
    return [syntaxProblem({ file, offset, length: 1 }, messageOf(error).replace(/\n[\s\S]*/, ""))];
  }
}

/** The positions are read when the first is asked for, which for a sound `agents.toml` is never. */
function tomlLocator(file: SourceFile): ParsedSettings["locate"] {
  let root: KeyTree | undefined;
  return (path, part) => {
    root ??= keyTree(file.text);
    let node: KeyTree | undefined = root;
    let key: Range = [0, 0];
    for (const segment of path) {
      node = node && childNamed(node, String(segment));
      key = node?.entry?.key ?? node?.entry?.value ?? key;
    }
    const [start, end] = (part === "value" && node?.entry?.value) || key;
    return { file, offset: start, length: end - start };
  };
}

/** Each key's first mention, with the keys and items below it. */
interface KeyTree {
  readonly entry?: Entry;
  readonly children: Map<string, KeyTree>;
  find?: KeyFinder<KeyTree>;
}

function childNamed(node: KeyTree, name: string): KeyTree | undefined {
  node.find ??= keyFinder([...node.children]);
  return node.find(name);
}

function keyTree(toml: string): KeyTree {
  const root: KeyTree = { children: new Map() };
  const entries = outlineToml(toml);
  // Only smol-toml accepts 30 February, or a very long string. Such a file still loads, with its problems at its start.
  for (const entry of Array.isArray(entries) ? entries : []) {
    let node = root;
    for (const name of entry.path.map(String)) {
      const child = node.children.get(name) ?? { entry, children: new Map() };
      node.children.set(name, child);
      node = child;
    }
  }
  return root;
}

interface Markdown {
  /** Empty if there is none. */
  readonly frontMatter: Span;
  readonly body: Template;
}

export function splitMarkdown(file: SourceFile): Markdown | Problem[] {
  const { text } = file;
  const opening = /^\s*---[^\S\n]*(?:\n|$)/.exec(text)?.[0];
  if (opening === undefined) return { frontMatter: { file, offset: 0, length: 0 }, body: bodyFrom(file, 0) };
  const closing = /^---[^\S\n]*$/m.exec(text.slice(opening.length));
  if (closing === null) {
    const span = { file, offset: opening.indexOf("-"), length: 3 };
    return [syntaxProblem(span, "this front matter is never closed; end it with a line of only `---`")];
  }
  return {
    frontMatter: { file, offset: opening.length, length: closing.index },
    body: bodyFrom(file, opening.length + closing.index + closing[0].length),
  };
}

/** Settings that a title above them, a missing `---` or another kind of fence has turned into prompt text. */
export function settingsOutsideFrontMatter({ frontMatter, body }: Markdown, keys: readonly string[]): Problem[] {
  if (frontMatter.length > 0) return [];
  const { text, span } = body;
  const setting = new RegExp(`^(?:(?:${keys.join("|").replaceAll("_", "[-_]")})[ \\t]*[:=]|\\[meta[\\].])`, "m");
  // An example in a code block is prompt text, unless the block is the very first thing in the file.
  const prose = text.replace(/^```[\s\S]*?^```/gm, (block, at: number) =>
    at === 0 ? block : " ".repeat(block.length),
  );
  const found = setting.exec(prose);
  if (found === null) return [];
  const fenced = /^[ \t]*[-–—+]{2,}\w*[ \t]*$|^—$/m.test(prose);
  const afterProse = /^(?!#|```)\S/m.test(prose.slice(0, found.index));
  if (afterProse && !fenced) return [];
  const message =
    "this looks like a setting, but would be sent as prompt text; settings go between two `---` lines at the very top of the file";
  return [syntaxProblem({ file: span.file, offset: span.offset + found.index, length: found[0].length }, message)];
}

function bodyFrom(file: SourceFile, start: number): Template {
  const rest = file.text.slice(start).trimStart();
  const text = rest.trimEnd();
  return { text, literal: false, span: { file, offset: file.text.length - rest.length, length: text.length } };
}

/** Reads `name=value` as `--var` takes it. The value is a YAML scalar; anything else is the text as typed. */
export function parseVar(assignment: string): [name: string, value: Json] {
  const [, name, typed = ""] = /^([^=\s]+)=(.*)$/s.exec(assignment) ?? [];
  if (name === undefined) throw new RostrumError("usage", `--var takes name=value, not \`${assignment}\``);
  const { contents, errors } = YAML.parseDocument(typed, { logLevel: "error" });
  const whole =
    errors.length === 0 && YAML.isScalar(contents) && !contents.tag && contents.range[1] >= typed.trimEnd().length;
  if (!whole || (contents.type === "PLAIN" && typeof contents.value === "string")) return [name, typed];
  return [name, z.json().safeParse(contents.value).data ?? (contents.value === null ? null : typed)];
}
