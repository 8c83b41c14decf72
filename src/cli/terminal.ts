// All that commands print, and their handling of Ctrl-C. Control characters in users' text are escaped here.
import { isAbsolute, relative } from "node:path";
import { styleText } from "node:util";
import { escapeControls } from "../model/control-characters.ts";
import type { Problem } from "../model/problem.ts";

type Style = Parameters<typeof styleText>[0];

/** Plain text on one line of at most `width` characters. */
export function oneLine(text: string, width = 200): string {
  const characters = [
    ...escapeControls(
      text
        .slice(0, width * 8)
        .replace(/\s+/g, " ")
        .trim(),
    ),
  ];
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : characters.join("");
}

export function paint(stream: NodeJS.WriteStream, style: Style, text: string): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}

/** A result, on stdout. */
export function print(text: string): void {
  process.stdout.write(`${escapeControls(text)}\n`);
}

/** A result that starts with a coloured word. */
export function printStyled([style, word]: readonly [Style, string], text: string): void {
  process.stdout.write(`${paint(process.stdout, style, word)} ${escapeControls(text)}\n`);
}

/** Progress or advice, on stderr. */
export function tell(text: string): void {
  process.stderr.write(`${escapeControls(text)}\n`);
}

export function warn(message: string): void {
  tell(`warning: ${message}`);
}

/** The escapes that `escapeControls` writes are JSON's own, so the value is unchanged. */
export function printJson(value: unknown, indent = 2): void {
  print(JSON.stringify(value, null, indent));
}

/** Prints `value` under `--json`, and otherwise its text. */
export function show({ json }: { readonly json?: boolean }, value: unknown, text: () => string): void {
  if (json) printJson(value);
  else print(text());
}

export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const line = (row: readonly string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}

export function indent(text: string, by = "    "): string {
  return text.replace(/^(?=.)/gm, by);
}

export function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith("..") || isAbsolute(short) ? path : short || ".";
}

export function duration(ms: number): string {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60 ? `${minutes}m ${Math.floor(ms / 1000) % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** With thousands separators; a dash for a count that the agent did not report. */
export function count(value: number | null): string {
  return value === null ? "-" : String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Aborts on Ctrl-C, SIGTERM or a closed terminal. A second one exits at once, and the guard process ends the agents.
 */
export function interruption(onFirst?: () => void): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      // npm passes a terminal's Ctrl-C on, so one key press can arrive twice.
      if (controller.signal.aborted && performance.now() - firstAt > 250) process.exit(130);
      if (controller.signal.aborted) return;
      firstAt = performance.now();
      onFirst?.();
      tell("Stopping the agents and running the last hooks. Interrupt again to exit at once.");
      controller.abort("Rostrum is stopping");
    });
  }
  return controller.signal;
}

const WIDEST_LINE = 160;

/** Prints problems as a compiler does: the cause, the place, and the way out under the offending text. */
export function printProblems(stream: NodeJS.WriteStream, problems: readonly Problem[]): void {
  for (const problem of problems) stream.write(`${formatProblem(stream, problem)}\n\n`);
}

function formatProblem(stream: NodeJS.WriteStream, problem: Problem): string {
  const { severity, code, message, file, line, column, source_line: source, length } = problem;
  const colour = severity === "error" ? "red" : "yellow";
  const label = paint(stream, [colour, "bold"], `${severity}[${code}]`);
  if (source.trim() === "")
    return `${label}: ${escapeControls(message)}\n  --> ${escapeControls(shortPath(file))}:${line}:${column}`;

  const [, cause = message, hint = ""] = /^(.*?); (did you mean .*)$/s.exec(message) ?? [];
  const from = column > WIDEST_LINE ? column - WIDEST_LINE / 2 : 0;
  const shown = (start: number, end: number): string => escapeControls(source.slice(start, end)).replaceAll("\t", " ");
  const gutter = " ".repeat(String(line).length);
  const carets = paint(stream, colour, "^".repeat(Math.min(length, WIDEST_LINE)));
  return [
    `${label}: ${escapeControls(cause)}`,
    `${gutter}--> ${escapeControls(shortPath(file))}:${line}:${column}`,
    `${line} | ${shown(from, from + 2 * WIDEST_LINE)}`,
    `${gutter} | ${" ".repeat(shown(from, column - 1).length)}${carets} ${escapeControls(hint)}`.trimEnd(),
  ].join("\n");
}
