import { escapeControls } from "../src/model/control-characters.ts";
import { splitAtCodes, withoutCodes, withPlainLineEnds } from "../src/model/terminal-codes.ts";

/** In the order of their codes. Black and white would vanish on one of the two themes, so they are not used. */
const COLOURS = ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", undefined] as const;

interface Look {
  readonly colour?: (typeof COLOURS)[number];
  readonly bold?: boolean;
}

export interface Span extends Look {
  readonly text: string;
}

/** Fields of the API that hold what a program printed, and those that may quote it. */
const OUTPUT_FIELDS = new Set(["output", "stdout", "stderr"]);
const QUOTING_FIELDS = new Set(["detail", "error", "failure", "message", "notes", "reason"]);

/** A string of the API with its control characters spelled out. Only a program's output keeps its colour codes. */
export function harmless(field: string, text: string): string {
  if (!OUTPUT_FIELDS.has(field)) return escapeControls(QUOTING_FIELDS.has(field) ? withoutCodes(text) : text);
  return splitAtCodes(withPlainLineEnds(text))
    .map((part, index) => (index % 2 === 0 ? escapeControls(part) : part.endsWith("m") ? part : ""))
    .join("");
}

/** The lines of a program's output. Codes other than colour and boldness are dropped. */
export function parseOutput(output: string): Span[][] {
  const lines: Span[][] = [[]];
  let look: Look = {};
  for (const [index, part] of splitAtCodes(withPlainLineEnds(output)).entries()) {
    if (index % 2 === 1) {
      if (part.endsWith("m")) look = lookAfter(look, part.slice(2, -1));
      continue;
    }
    for (const [row, text] of escapeControls(part).split("\n").entries()) {
      if (row > 0) lines.push([]);
      if (text !== "") lines.at(-1)?.push({ ...look, text });
    }
  }
  const lastWithText = lines.findLastIndex((line) => line.length > 0);
  return lines.slice(0, lastWithText + 1);
}

function lookAfter(before: Look, parameters: string): Look {
  let { colour, bold } = before;
  // A colour by number or by its parts is taken whole, or its numbers would read as further codes.
  for (const [parameter] of (parameters || "0").matchAll(/[345]8;5;\d+|[345]8;2(?:;\d+){3}|[\d:]+/g)) {
    const code = Number.parseInt(parameter, 10);
    if (code === 0) [colour, bold] = [undefined, undefined];
    else if (code === 1 || code === 22) bold = code === 1;
    else if ((code >= 30 && code <= 39) || (code >= 90 && code <= 97)) colour = COLOURS[code % 10];
  }
  return { colour, bold };
}
