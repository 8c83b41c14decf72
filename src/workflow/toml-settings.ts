import { parse as parseToml, TomlError } from "smol-toml";
import { messageOf } from "../model/error.ts";
import type { Problem } from "../model/problem.ts";
import type { SourceFile } from "../model/source.ts";
import { type KeyFinder, keyFinder, type ParsedSettings, syntaxProblem } from "./syntax.ts";
import { type Entry, outlineToml, type Range } from "./toml-outline.ts";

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
