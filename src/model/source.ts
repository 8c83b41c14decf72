import type { Problem } from "./problem.ts";

export interface SourceFile {
  readonly path: string;
  readonly text: string;
}

/** A stretch of a file. */
export interface Span {
  readonly file: SourceFile;
  readonly offset: number;
  readonly length: number;
}

/** A prompt, a script or a condition, with where it was written. */
export interface Template {
  readonly text: string;
  /** Set by `template: false`: braces mean nothing. */
  readonly literal: boolean;
  readonly span: Span;
}

export function problemAt(
  { file, offset, length }: Span,
  what: Pick<Problem, "severity" | "code" | "message">,
): Problem {
  const { number, start } = lineAt(file, offset);
  const column = Math.min(offset, file.text.length) - start + 1;
  const end = file.text.indexOf("\n", offset);
  const line = file.text.slice(start, end === -1 ? undefined : end);
  return {
    severity: what.severity,
    code: what.code,
    message: what.message,
    file: file.path,
    line: number,
    column,
    source_line: line,
    length: Math.max(1, Math.min(length, line.length - column + 1)),
  };
}

/** Kept for each file, or one with a problem on every line would take time by the square of its size. */
const lineStarts = new WeakMap<SourceFile, readonly number[]>();

function lineAt(file: SourceFile, offset: number): { number: number; start: number } {
  const starts = lineStarts.get(file) ?? [0, ...Array.from(file.text.matchAll(/\n/g), ({ index }) => index + 1)];
  lineStarts.set(file, starts);
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((starts[middle] ?? 0) <= offset) low = middle;
    else high = middle;
  }
  return { number: low + 1, start: starts[low] ?? 0 };
}

/**
 * Where a part of a template stands in its file. Quoting and indentation shift offsets, so the part is found by
 * counting its occurrences. One that escapes have disguised is given as the template's start.
 */
export function spanWithin({ text, span }: Template, offset: number, length: number): Span {
  // For a long text, comparing a slice is many times faster than `startsWith`.
  const isVerbatim = span.file.text.slice(span.offset, span.offset + text.length) === text;
  if (isVerbatim) return { file: span.file, offset: span.offset + offset, length };
  const [part = ""] = text.slice(offset, offset + length).split("\n");
  if (part === "") return span;
  let inFile = span.offset - 1;
  for (let seen = text.indexOf(part); seen !== -1 && seen <= offset; seen = text.indexOf(part, seen + 1)) {
    inFile = span.file.text.indexOf(part, inFile + 1);
    if (inFile === -1 || inFile > span.offset + span.length) return span;
  }
  return { file: span.file, offset: inFile, length: part.length };
}
