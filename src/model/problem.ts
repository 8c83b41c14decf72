import { distance } from "fastest-levenshtein";
import { candidatesAmong } from "./suggestion-limit.ts";
import { listed } from "./text.ts";

/** Something wrong in a file that the user wrote. Lines and columns count from 1. */
export interface Problem {
  readonly severity: "error" | "warning";
  readonly code: string;
  /** The cause and, where there is one, the remedy. */
  readonly message: string;
  readonly file: string;
  readonly line: number;
  readonly column: number;
  /** The line as written, and how many of its characters to underline. */
  readonly source_line: string;
  readonly length: number;
}

/** The keys and indexes that lead to a setting. */
export type KeyPath = readonly (string | number)[];

export function isError(problem: Problem): boolean {
  return problem.severity === "error";
}

const LONGEST_LINE = 1000;

/** For JSON, where a long line would be written out again for each of its problems. */
export function withShortLine(problem: Problem): Problem {
  return { ...problem, source_line: problem.source_line.slice(0, LONGEST_LINE) };
}

export function distinctProblems(problems: readonly Problem[]): Problem[] {
  return [
    ...new Map(problems.map((each) => [`${each.file}:${each.line}:${each.column}:${each.message}`, each])).values(),
  ];
}

/** Comparing two texts costs the product of their lengths, and nobody types a name this long. */
const LONGEST_NAME = 256;

/** The known name that `name` is most likely a misspelling of. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  if (name.length > LONGEST_NAME) return undefined;
  const typed = name.toLowerCase();
  const swaps = swapsOf(typed);
  let best: string | undefined;
  let least = (name.length <= 3 ? 1 : Math.max(2, Math.floor(name.length / 3))) + 1;
  for (const candidate of candidatesAmong(known)) {
    const meant = candidate.toLowerCase();
    if (Math.abs(typed.length - meant.length) >= least) continue;
    const edits = typed !== meant && swaps.includes(meant) ? 1 : distance(typed, meant);
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

/** Two letters in the wrong order count as two edits, which is more than a name of three letters is allowed. */
function swapsOf(name: string): string[] {
  return name.length === 3 ? [name.replace(/(.)(.)/, "$2$1"), name.replace(/(.)(.)$/, "$2$1")] : [];
}

/** The end of a message about an unknown name: the nearest known one, or nothing. */
export function didYouMean(name: string, known: Iterable<string>): string {
  const match = nearest(name, known);
  return match === undefined ? "" : `; did you mean \`${match}\`?`;
}

/** Takes apart a message that `didYouMean` ended. */
export function splitSuggestion(message: string): { cause: string; suggestion: string } | undefined {
  const [, cause, suggestion] = /^(.*); did you mean `([^`]+)`\?/s.exec(message) ?? [];
  return cause === undefined || suggestion === undefined ? undefined : { cause, suggestion };
}

const MOST_LISTED = 50;

/** The same as `didYouMean`, or else the known names, under the plural `noun`. */
export function didYouMeanOrList(name: string, known: readonly string[], noun: string): string {
  return didYouMean(name, known) || `; the ${noun} are ${listed(known, MOST_LISTED)}`;
}
