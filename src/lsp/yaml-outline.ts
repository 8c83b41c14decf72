import * as YAML from "yaml";
import type { KeyPath } from "../model/problem.ts";
import { type Entry, type Range, within } from "../workflow/toml-outline.ts";
import { parseYaml } from "../workflow/yaml-settings.ts";

/** What can be read of some settings, whatever mistakes they have. */
export interface Outline {
  readonly entries: readonly Entry[];
  readonly data: unknown;
  /** The offset of the first. */
  readonly mistakeAt: number;
}

/** Further into a text than any mistake. */
export const NO_MISTAKE = Number.POSITIVE_INFINITY;

export function outlineYaml(text: string): Outline {
  // A key that is being typed may for a moment be the same as another.
  const documents = parseYaml(text);
  if (typeof documents === "number") return { entries: [], data: {}, mistakeAt: documents };
  const [tree] = documents;
  return {
    entries: entriesOf(tree.contents, { path: [] }, text),
    data: dataOf(tree),
    mistakeAt: tree.errors[0]?.pos[0] ?? NO_MISTAKE,
  };
}

function dataOf(tree: YAML.Document): unknown {
  try {
    return JSON.parse(JSON.stringify(tree.toJS()));
  } catch {
    // An alias names no anchor, or contains itself.
    return {};
  }
}

function entriesOf(node: unknown, place: Entry, source: string): Entry[] {
  if (!YAML.isNode(node) || !node.range || node.range[0] === node.range[1]) return [place];
  const entry: Entry = { ...place, value: [node.range[0], node.range[1]] };
  if (YAML.isScalar(node)) return [{ ...entry, text: textRange(node, source) }];
  if (YAML.isMap(node)) return [entry, ...node.items.flatMap((pair) => pairEntries(pair, place.path, source))];
  const items = YAML.isSeq(node) ? node.items : [];
  return [entry, ...items.flatMap((item, index) => entriesOf(item, { path: [...place.path, index] }, source))];
}

function pairEntries({ key, value }: YAML.Pair, map: KeyPath, source: string): Entry[] {
  if (!YAML.isScalar(key)) return [];
  return entriesOf(value, { path: [...map, key.source ?? ""], key: textRange(key, source) }, source);
}

function textRange({ type, range }: YAML.Scalar, source: string): Range {
  const [start = 0, end = 0] = range ?? [];
  if (type === "PLAIN") return [start, end];
  if (type === "QUOTE_DOUBLE" || type === "QUOTE_SINGLE") return within([start, end], 1);
  // A block's text starts on the line after its `|` or `>`, and its last line break belongs to the next line.
  const first = source.indexOf("\n", start) + 1 || end;
  return [first, Math.max(first, source[end - 1] === "\n" ? end - 1 : end)];
}
