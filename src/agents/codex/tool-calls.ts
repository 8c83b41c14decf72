// Codex's items for commands, edits and other tools, as events. Pure.
import { excerpt } from "../../model/text.ts";
import type { AgentEvent, ToolCallInput } from "../session.ts";
import { describeCommand, describeToolInput } from "../tool-calls.ts";
import type { Item } from "./messages.ts";

const TOOL_ITEMS = new Map([
  ["commandExecution", "shell"],
  ["fileChange", "edit"],
  ["webSearch", "web_search"],
  ["imageView", "view_image"],
]);

const SHELL_PREFIX = /^\S*\b(?:ba|z|da)?sh -l?c /;
const WORD_PART = /'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|\\(.)|([^\s'"\\]+)/gsy;

function toolNameOf(item: Item): string | undefined {
  return item.tool ?? TOOL_ITEMS.get(item.type);
}

export function startedEvent(threadId: string, item: Item): AgentEvent {
  const name = toolNameOf(item);
  return name === undefined
    ? { type: "progress" }
    : { type: "tool", id: `${threadId} ${item.id}`, name, ...inputOf(item) };
}

export function completedEvent(threadId: string, item: Item): AgentEvent {
  if (toolNameOf(item) === undefined) return { type: "progress" };
  return {
    type: "tool_result",
    id: `${threadId} ${item.id}`,
    output: item.aggregatedOutput ?? item.error?.message ?? item.result?.content ?? item.contentItems ?? "",
    exitCode: item.exitCode ?? null,
    failed: item.status === "failed" || item.status === "declined",
  };
}

function inputOf({ command, changes, query, path, arguments: input }: Item): ToolCallInput {
  if (command !== undefined) return describeCommand(withoutShell(command));
  if (changes !== undefined) {
    const detail = excerpt(changes.map((change) => change.path).join(", "));
    return { detail, input: changes.map((change) => `${change.path}:\n${change.diff ?? ""}`).join("\n") };
  }
  const subject = query ?? path;
  return subject === undefined ? describeToolInput(input) : { detail: excerpt(subject), input: subject };
}

/** Codex reports `/bin/bash -c` and the model's command, quoted as one word. This gives that command as it was written. */
function withoutShell(line: string): string {
  const word = line.replace(SHELL_PREFIX, "");
  if (word === line) return line;
  let [command, read] = ["", 0];
  for (const [part, single, double, escaped, bare] of word.matchAll(WORD_PART)) {
    command += single ?? double?.replace(/\\([$`"\\])/g, "$1") ?? escaped ?? bare;
    read += part.length;
  }
  return read === word.length ? command : line;
}
