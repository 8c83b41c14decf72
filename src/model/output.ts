import { LIMITS } from "./limits.ts";

/** A text that is past the limit by less than this stays whole, as one that was cut already must. */
const MARK_BYTES = 64;
/** A secret is blanked only where it is whole, so a cut also takes the word that it falls in, up to this length. */
const LONGEST_WORD = 256;

/** The line that stands for what was cut from an output. */
export function cutMark(bytes: number): string {
  return `[… ${bytes} bytes left out …]`;
}

/** The text, or its two ends if it is past the limit on output. No character is cut in half. */
export function withinOutputLimit(text: string): string {
  const edge = LIMITS.outputEdgeBytes;
  const total = Buffer.byteLength(text);
  if (total <= 2 * edge + MARK_BYTES) return text;
  // A character that is cut in half decodes as U+FFFD, and goes with its word.
  const start = Buffer.from(text.slice(0, edge)).subarray(0, edge).toString();
  const end = Buffer.from(text.slice(-edge)).subarray(-edge).toString();
  return joinEnds(start, total - Buffer.byteLength(start + end), end);
}

/** The two ends of an output, without the words that were cut in two, and between them the mark for all that is gone. */
export function joinEnds(start: string, bytesBetween: number, end: string): string {
  const lastWord = /\s\S*$|[\w+/=.~\uFFFD-]+$/.exec(start.slice(-LONGEST_WORD));
  const firstWord = /^\S*(?=\s)|^[\w+/=.~\uFFFD-]+/.exec(end.slice(0, LONGEST_WORD));
  const head = start.slice(0, start.length - (lastWord?.[0].length ?? 0));
  const tail = end.slice(firstWord?.[0].length).replace(/^\n/, "");
  const dropped = Buffer.byteLength(start + end) - Buffer.byteLength(head + tail);
  return `${head}\n${cutMark(bytesBetween + dropped)}\n${tail}`;
}
