// What the three formats of a workflow file have in common.
import { extname } from "node:path";
import type { KeyPath, Problem } from "../model/problem.ts";
import { problemAt, type SourceFile, type Span } from "../model/source.ts";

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

export type KeyFinder<T> = (name: string) => T | undefined;

/** Finds the first key that is spelt as asked, or else the first that means the same. */
export function keyFinder<T>(entries: readonly (readonly [string, T])[]): KeyFinder<T> {
  const exact = new Map(entries.toReversed());
  const canonical = new Map(entries.toReversed().map(([key, value]) => [canonicalKey(key), value]));
  return (name) => exact.get(name) ?? canonical.get(canonicalKey(name));
}
