import * as YAML from "yaml";
import * as z from "zod";
import { messageOf, RostrumError } from "../model/error.ts";
import { isMap, type Json } from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import type { KeyPath, Problem } from "../model/problem.ts";
import type { Span } from "../model/source.ts";
import {
  canonicalKey,
  type KeyFinder,
  keyFinder,
  type ParsedSettings,
  QUOTE_BRACES_MESSAGE,
  syntaxProblem,
} from "./syntax.ts";
import { indexDocument } from "./yaml-index.ts";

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
  const keepsNumberAsTyped = top === "map" ? isInTracker : isOutsideVars;
  let tagged: number | undefined;
  indexDocument(tree, (scalar, ancestors) => {
    if (scalar.tag?.startsWith("!")) tagged ??= scalar.range?.[0];
    if (typeof scalar.value === "number" && keepsNumberAsTyped(ancestors)) scalar.value = scalar.source;
  });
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
  // Without its `!`, a command such as `! grep TODO` would mean its opposite.
  if (tagged !== undefined) {
    return [syntaxProblem(at(tagged), "YAML drops a leading `!`, as a tag; put the whole value in quotes")];
  }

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

/** A project's slug can look like a number, and lose its leading zeros or last digits as one. */
function isInTracker([, pair]: readonly unknown[]): boolean {
  return hasKey(pair, "tracker");
}

/** In a test file, a text such as `1.10` must not become `1.1`. Only a variable's value may be meant as any number. */
function isOutsideVars(ancestors: readonly unknown[]): boolean {
  return !ancestors.some((node) => hasKey(node, "vars"));
}

function hasKey(node: unknown, key: string): boolean {
  return YAML.isPair(node) && canonicalKey(String(node.key)) === key;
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
