// Where each key and value of a TOML file is written. smol-toml, which reads and writes the data, keeps no positions.
import { type AST, ParseError, parseTOML } from "toml-eslint-parser";
import type { KeyPath } from "../model/problem.ts";

/** Each entry has its whole path, so without a limit their size would grow as the square of the depth. */
const MAX_DEPTH = 64;

export type Range = readonly [start: number, end: number];

/** One mention of a key, or one item of a list. A table's key is mentioned by every header and dotted key below it. */
export interface Entry {
  readonly path: KeyPath;
  /** Without its quotes. An item of a list has none. */
  readonly key?: Range;
  /** As written, with its quotes or brackets. A key that only leads to other keys has none. */
  readonly value?: Range;
  /** For a value that is neither a map nor a list: its text, without its quotes. */
  readonly text?: Range;
}

/** The entries in the file's order, or the offset of the first mistake. */
export function outlineToml(text: string): Entry[] | { readonly mistakeAt: number } {
  try {
    const [top] = parseTOML(text, { tomlVersion: "1.1" }).body;
    return top.body.flatMap((node) => (node.type === "TOMLTable" ? tableEntries(node) : pairEntries(node, [])));
  } catch (error) {
    // The parser also fails in other ways: a very long string overflows its stack.
    return { mistakeAt: error instanceof ParseError ? error.index : text.length };
  }
}

function tableEntries({ key, resolvedKey, body }: AST.TOMLTable): Entry[] {
  // The resolved key is the header's, with an index after each name that is a list of tables.
  let names = 0;
  const header = resolvedKey.slice(0, MAX_DEPTH).map((segment, depth): Entry => {
    if (typeof segment === "string") names++;
    return { path: resolvedKey.slice(0, depth + 1), key: keyRange(key.keys[names - 1] ?? key) };
  });
  return [...header, ...body.flatMap((pair) => pairEntries(pair, resolvedKey))];
}

function pairEntries({ key: { keys }, value }: AST.TOMLKeyValue, table: KeyPath): Entry[] {
  const names = keys.map((key) => (key.type === "TOMLBare" ? key.name : key.value));
  return keys.slice(0, Math.max(0, MAX_DEPTH - table.length)).flatMap((key, depth) => {
    const entry = { path: [...table, ...names.slice(0, depth + 1)], key: keyRange(key) };
    return depth < keys.length - 1 ? entry : valueEntries(value, entry);
  });
}

function valueEntries(node: AST.TOMLContentNode, place: Entry): Entry[] {
  const entry = { ...place, value: node.range };
  if (place.path.length >= MAX_DEPTH) return [entry];
  if (node.type === "TOMLInlineTable") return [entry, ...node.body.flatMap((pair) => pairEntries(pair, entry.path))];
  if (node.type === "TOMLArray") {
    return [entry, ...node.elements.flatMap((item, index) => valueEntries(item, { path: [...entry.path, index] }))];
  }
  const quotes = node.kind !== "string" ? 0 : node.multiline ? 3 : 1;
  return [{ ...entry, text: within(node.range, quotes) }];
}

function keyRange({ type, range }: AST.TOMLNode): Range {
  return within(range, type === "TOMLQuoted" ? 1 : 0);
}

/** The range without so many characters at each end. */
export function within([start, end]: Range, margin: number): Range {
  return [start + margin, end - margin];
}
