import { type Problem, splitSuggestion } from "../model/problem.ts";

/** A change within the line of a problem. Its column counts from 1, as the problem's does. */
export interface Fix {
  readonly title: string;
  readonly column: number;
  readonly length: number;
  readonly text: string;
}

/** Names that mean the same with any quotes around them, or none. Any other might break the line that it is put in. */
const PLAIN_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_ ./-]*$/u;
const PLAIN_PATH = /^[\p{L}\p{N}_.-]+$/u;

/**
 * The change that a problem suggests. What is underlined is often more than the misspelt name, such as its quotes or a
 * whole tag, so the name is looked for from there on. Undefined if it is not there as such, as behind a YAML alias.
 */
export function fixOf({ message, column, length, source_line: line }: Problem): Fix | undefined {
  const { cause, suggestion } = splitSuggestion(message) ?? {};
  if (cause === undefined || suggestion === undefined) return undefined;
  const rest = line.slice(column - 1);
  const written = cause.includes("` must be one of ")
    ? /^(["']*)([\w .-]+)\1$/.exec(rest.slice(0, length))?.[2]
    : /`([^`]+)`[^`]*$/.exec(cause)?.[1];
  if (written === undefined || written === suggestion) return undefined;

  // Of a path such as `issue.titel`, only the last name is wrong.
  const isPath = /unknown variable|no field/.test(cause);
  const parent = isPath ? written.slice(0, written.lastIndexOf(".") + 1) : "";
  const wrong = written.slice(parent.length);
  const text = suggestion.startsWith(parent) ? suggestion.slice(parent.length) : suggestion;
  if (!(isPath ? PLAIN_PATH : PLAIN_NAME).test(text)) return undefined;

  const underlined = rest.slice(0, length);
  const inPath = indexOfName(underlined, written);
  const at = inPath === undefined ? indexOfName(isPath ? underlined : rest, wrong) : inPath + parent.length;
  // In `a["b"]` there is room for one name only.
  if (at === undefined || (inPath === undefined && isPath && text.includes("."))) return undefined;
  return { title: `Change to \`${suggestion}\``, column: column + at, length: wrong.length, text };
}

/** Where `name` first stands whole, and not as a part of a longer one. */
function indexOfName(text: string, name: string): number | undefined {
  for (let at = text.indexOf(name); at !== -1 && name !== ""; at = text.indexOf(name, at + 1)) {
    if (!/\w/.test(text.charAt(at - 1) + text.charAt(at + name.length))) return at;
  }
  return undefined;
}
