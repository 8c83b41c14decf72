// Text that is being typed seldom parses. The ways to finish what stands at the cursor are tried on the real parser.
import { parse as parseToml } from "smol-toml";
import { type Entry, outlineToml, type Range } from "../workflow/toml-outline.ts";
import { NO_MISTAKE, type Outline, outlineYaml } from "./yaml-outline.ts";

/** Stands for the word that is not typed yet, so that the parser says where it would belong. */
const FILLER = "rostrum_cursor";
/** How many lines with mistakes of their own are set aside, at most. Each costs two parses. */
const MAX_BAD_LINES = 8;
/** The server answers nothing else meanwhile. */
const MAX_REPAIR_MS = 1000;

type Insertion = readonly [offset: number, text: string];
type Repair = readonly Insertion[];

/** What goes before and after the word at the cursor, and at the end of its line. */
type Ending = readonly [before: string, after: string, atLineEnd: string];

const SYNTAXES = {
  yaml: { read: outlineYaml, endings: yamlEndings },
  toml: { read: readToml, endings: tomlEndings },
};

type Syntax = keyof typeof SYNTAXES;
type Read = (text: string) => Outline;

/** Offsets are those of `text`. An entry for a word that is not typed yet has an empty range, and `""` for its name. */
export function outlineWhileTyping(text: string, syntax: Syntax, offset: number): Outline {
  const read = withDeadline(SYNTAXES[syntax].read);
  const repairs = repairsAt(text, offset, SYNTAXES[syntax].endings);
  const repaired = firstThatParses(text, repairs, read);
  if (repaired) return repaired;

  const line = lineAt(text, offset);
  const rest = withoutBadLines(blanked(text, line), read);
  const restored = rest.text.slice(0, line[0]) + text.slice(...line) + rest.text.slice(line[1]);
  return (restored === text ? undefined : firstThatParses(restored, repairs, read)) ?? rest;
}

/** For settings that the cursor is not in. */
export function outlineAsItIs(text: string, syntax: Syntax): Outline {
  return withoutBadLines(text, withDeadline(SYNTAXES[syntax].read));
}

/** One parse of a file that is all mistakes can take seconds. Once the time is up, nothing more is found in it. */
function withDeadline(read: Read): Read {
  const deadline = performance.now() + MAX_REPAIR_MS;
  return (text) => (performance.now() < deadline ? read(text) : { entries: [], data: {}, mistakeAt: 0 });
}

function yamlEndings(closers: string): Ending[] {
  return ["", closers, `${closers}]`, `${closers}}`].flatMap((end): Ending[] => [
    ["", "", end],
    ["", ": ", end],
  ]);
}

function tomlEndings(closers: string): Ending[] {
  const words = ["", closers, `${closers}]`, `${closers}}`].flatMap((end): Ending[] => [
    ["", "", end],
    ["", ' = ""', end],
    ['"', '"', end],
  ]);
  return [...words, ...['""', '"""', "'''"].map((end): Ending => ["", "", end])];
}

function repairsAt(text: string, offset: number, endings: (closers: string) => Ending[]): Repair[] {
  const line = lineAt(text, offset);
  let [start, end] = [offset, offset];
  while (/[\w-]/.test(text[start - 1] ?? "")) start--;
  while (/[\w-]/.test(text[end] ?? "")) end++;
  const filler = start === end ? FILLER : "";
  const distinct = new Map(endings(closersOf(text.slice(...line))).map((ending) => [ending.join("\n"), ending]));
  const repairs = [...distinct.values()].map(
    ([before, after, atLineEnd]): Repair => [
      [start, before],
      [end, filler + after],
      [Math.max(end, line[1]), atLineEnd],
    ],
  );
  // No word can stand in some places, such as right after a closing quote.
  return [...repairs, []];
}

/** What would close the quote and the brackets that a line leaves open. It is only a proposal to the parser. */
function closersOf(line: string): string {
  const open: string[] = [];
  for (const [token] of line.matchAll(/\\.|["'[\]{}]/g)) {
    const last = open.at(-1);
    if (token === last) open.pop();
    else if (last === '"' || last === "'") continue;
    else if (token === '"' || token === "'") open.push(token);
    else if (token === "[" || token === "{") open.push(token === "[" ? "]" : "}");
  }
  return open.reverse().join("");
}

function firstThatParses(text: string, repairs: readonly Repair[], read: Read): Outline | undefined {
  for (const repair of repairs) {
    const outline = read(repair.reduceRight((sum, [at, added]) => sum.slice(0, at) + added + sum.slice(at), text));
    if (outline.mistakeAt === NO_MISTAKE) return withoutRepair(outline, repair);
  }
  return undefined;
}

function withoutRepair({ entries, data, mistakeAt }: Outline, repair: Repair): Outline {
  const back = (offset: number): number =>
    repair.reduce((moved, [at, added]) => (moved > at ? Math.max(at, moved - added.length) : moved), offset);
  const original = moveEntries(entries, back).map((entry) => ({
    ...entry,
    path: entry.path.map((segment) => (typeof segment === "string" ? segment.replace(FILLER, "") : segment)),
  }));
  return { entries: original, data: JSON.parse(JSON.stringify(data ?? {}).replaceAll(FILLER, "")), mistakeAt };
}

export function moveEntries(entries: readonly Entry[], move: (offset: number) => number): Entry[] {
  const moved = (range?: Range): Range | undefined => range && [move(range[0]), move(range[1])];
  return entries.map(({ path, key, value, text }) => ({
    path,
    key: moved(key),
    value: moved(value),
    text: moved(text),
  }));
}

function readToml(text: string): Outline {
  const entries = outlineToml(text);
  if (!Array.isArray(entries)) return { entries: [], data: {}, mistakeAt: entries.mistakeAt };
  try {
    return { entries, data: JSON.parse(JSON.stringify(parseToml(text))), mistakeAt: NO_MISTAKE };
  } catch {
    // An integer that is too large, or endless nesting, passes the first parser only.
    return { entries, data: {}, mistakeAt: NO_MISTAKE };
  }
}

/** A mistake stops TOML's parser and misleads YAML's, so the lines with one are blanked, which keeps every offset. */
function withoutBadLines(whole: string, outline: Read): Outline & { readonly text: string } {
  const read = (text: string): Outline & { text: string } => ({ ...outline(text), text });
  let best = read(whole);
  for (let count = 0; count < MAX_BAD_LINES && best.mistakeAt !== NO_MISTAKE; count++) {
    const { text, mistakeAt } = best;
    const line = lineAt(text, mistakeAt);
    // A line that ends too early is noticed only on the next.
    const earlier = read(blanked(text, lineAt(text, text.slice(0, line[0]).trimEnd().length)));
    const same = read(blanked(text, line));
    best = same.mistakeAt > earlier.mistakeAt ? same : earlier;
  }
  return best;
}

function blanked(text: string, [start, end]: Range): string {
  return text.slice(0, start) + " ".repeat(end - start) + text.slice(end);
}

/** The line that holds an offset, without its line break. */
export function lineAt(text: string, offset: number): Range {
  const start = text.slice(0, offset).lastIndexOf("\n") + 1;
  return [start, start + text.slice(start).search(/\r?\n|$/)];
}
