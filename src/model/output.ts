import { LIMITS } from "./limits.ts";
import { withoutFirstWord, withoutLastWord } from "./text.ts";

/** A text that is past the limit by less than this stays whole, as one that was cut already must. */
const MARK_BYTES = 64;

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
  const head = withoutLastWord(start);
  const tail = withoutFirstWord(end).replace(/^\n/, "");
  const dropped = Buffer.byteLength(start + end) - Buffer.byteLength(head + tail);
  return `${head}\n${cutMark(bytesBetween + dropped)}\n${tail}`;
}
