// What the transcript is told of a tool call, whichever agent makes it. Pure.
import * as z from "zod";
import { isMap } from "../model/json.ts";
import { excerpt } from "../model/text.ts";
import type { ToolCallInput } from "./session.ts";

/** What is nested deeper in a tool's input is given as JSON. */
const DEEPEST_FIELD = 4;

/** A call's `detail` is its command, path, URL or pattern, or else the start of its input. */
export function describeToolInput(input: unknown): ToolCallInput {
  const fields = isMap(input) ? input : {};
  const command = fields.command ?? fields.cmd;
  if (typeof command === "string") return describeCommand(command);
  const telling = fields.file_path ?? fields.filePath ?? fields.url ?? fields.pattern;
  const detail = excerpt(typeof telling === "string" ? telling : JSON.stringify(input ?? {}));
  return { detail, input: linesOf(input ?? {}, []).join("\n") };
}

export function describeCommand(command: string): ToolCallInput {
  return { detail: excerpt(command), command };
}

/** A field a line. Strings are not escaped as in JSON, so that they can be read, and a secret in them is found. */
function linesOf(value: unknown, path: readonly string[]): string[] {
  if (typeof value === "object" && value !== null && path.length < DEEPEST_FIELD) {
    return Object.entries(value).flatMap(([name, field]) => linesOf(field, [...path, name]));
  }
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return [path.length === 0 ? text : `${path.join(".")}:${text.includes("\n") ? "\n" : " "}${text}`];
}

/** A tool's result as text. It is a string or a list of parts, of which one such as an image is only named. */
export const resultText = z
  .union([
    z.string(),
    z
      .array(z.object({ type: z.string(), text: z.string().optional() }))
      .transform((parts) => parts.map(({ type, text }) => text ?? `[${type}]`).join("\n")),
  ])
  .catch("");
