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
  const { number, start, end } = lineAt(file, offset);
  const column = Math.min(offset, file.text.length) - start + 1;
  const line = file.text.slice(start, end);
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

function lineAt(file: SourceFile, offset: number): { number: number; start: number; end: number } {
  const starts = lineStarts.get(file) ?? [0, ...Array.from(file.text.matchAll(/\n/g), ({ index }) => index + 1)];
  lineStarts.set(file, starts);
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((starts[middle] ?? 0) <= offset) low = middle;
    else high = middle;
  }
  return { number: low + 1, start: starts[low] ?? 0, end: (starts[low + 1] ?? file.text.length + 1) - 1 };
}

/**
 * Finds where parts of a template stand in its file. Quoting and indentation shift offsets, so a part is found by
 * counting its occurrences, from the part before it if there is one. One that escapes have disguised is given as the
 * template's start.
 */
export function spansWithin({ text, span }: Template): (offset: number, length: number) => Span {
  const { file } = span;
  // For a long text, comparing a slice is many times faster than `startsWith`.
  const isVerbatim = file.text.slice(span.offset, span.offset + text.length) === text;
  if (isVerbatim) return (offset, length) => ({ file, offset: span.offset + offset, length });
  const written = file.text.slice(span.offset, span.offset + span.length);
  const start = { inText: 0, inWritten: 0 };
  let last = start;
  return (offset, length) => {
    const [part = ""] = text.slice(offset, offset + length).split("\n", 1);
    if (part === "") return span;
    const from = last.inText <= offset ? last : start;
    let inWritten = from.inWritten - 1;
    const searched = text.slice(from.inText, offset + part.length);
    for (let seen = searched.indexOf(part); seen !== -1; seen = searched.indexOf(part, seen + 1)) {
      inWritten = written.indexOf(part, inWritten + 1);
      if (inWritten === -1) return span;
    }
    last = { inText: offset, inWritten };
    return { file, offset: span.offset + inWritten, length: part.length };
  };
}

export function spanWithin(template: Template, offset: number, length: number): Span {
  return spansWithin(template)(offset, length);
}
