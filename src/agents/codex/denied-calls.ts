// Codex reports no item for a call that its sandbox or its policy stops at once. Only the model's raw traffic shows one.
import * as z from "zod";
import { excerpt } from "../../model/text.ts";
import { parseJson } from "../agent-process.ts";
import type { AgentEvent, ToolCallInput } from "../session.ts";
import { describeCommand, describeToolInput } from "../tool-calls.ts";
import type { Item } from "./messages.ts";

const textParts = z.array(z.object({ text: z.string().default("") }));
const rawItemUpdate = z.object({
  item: z.object({
    type: z.string(),
    call_id: z.string(),
    name: z.string().optional(),
    arguments: z.string().catch(""),
    input: z.string().catch(""),
    output: z.union([z.string(), textParts.transform((parts) => parts.map(({ text }) => text).join("\n"))]).catch(""),
  }),
});
const waitArguments = z.object({ cell_id: z.string() });

const WATCHED_TOOLS = new Map([
  ["exec_command", "shell"],
  ["apply_patch", "edit"],
]);

/** What a command prints when the sandbox stops it, on Linux and on macOS. */
const SANDBOX_REFUSAL = /Read-only file system|Operation not permitted/i;
/** What a script is told when the approval policy or `allowed_tools` stops a call. */
const POLICY_REFUSAL = /Script error:\n.*(reject|tools\.(exec_command|apply_patch) is not a function)/i;
const STILL_RUNNING = /^Script running with cell ID (\S+)/;

interface Call extends ToolCallInput {
  readonly name: string;
}

/** A call of `exec`, the one tool through which most models run commands: JavaScript that calls the other tools. */
interface Script {
  readonly source: string;
  /** The commands and edits that Codex reported while it ran. */
  readonly reported: Item[];
  /** Its output has told of a refusal. */
  refused: boolean;
  /** A command that Codex reported printed a refusal, so the script's output proves no other. */
  explained: boolean;
}

/** Finds the refused calls of one thread. */
export class DeniedCalls {
  readonly #sandboxed: boolean;
  readonly #unreported = new Map<string, Call>();
  /** By the id of the call that waits for the script, or between such calls by the script's cell. */
  readonly #scripts = new Map<string, Script>();

  readonly #onUnreported: (output: string) => void;

  /** `onUnreported` is given what the model was told of commands that Codex did not report. */
  constructor(sandboxed: boolean, onUnreported: (output: string) => void = () => {}) {
    this.#onUnreported = onUnreported;
    this.#sandboxed = sandboxed;
  }

  onItemStarted(item: Item): void {
    this.#unreported.delete(item.id ?? "");
    if (item.type !== "commandExecution" && item.type !== "fileChange") return;
    for (const script of this.#scripts.values()) script.reported.push(item);
  }

  /** A command that has run for a moment before the sandbox stops it is reported, as a failure like any other. */
  onItemCompleted({ command, status, aggregatedOutput }: Item): AgentEvent[] {
    if (command === undefined || !SANDBOX_REFUSAL.test(aggregatedOutput ?? "")) return [];
    for (const script of this.#scripts.values()) script.explained = true;
    return this.#sandboxed && status === "failed" ? [{ type: "denied", name: "shell", detail: excerpt(command) }] : [];
  }

  onRawItem(params: unknown): AgentEvent[] {
    const item = rawItemUpdate.safeParse(params).data?.item;
    if (item === undefined) return [];
    if (item.type.endsWith("_output")) {
      const denied = this.#onOutput(item.call_id, item.output);
      if (denied.some(({ name }) => name === "shell")) this.#onUnreported(item.output);
      return denied.flatMap((call, index): AgentEvent[] => {
        const id = `${item.call_id} ${index}`;
        // The calls of one script share its output.
        const output = index === denied.length - 1 ? item.output : "";
        return [
          { type: "tool", id, ...call },
          { type: "denied", name: call.name, detail: call.detail },
          { type: "tool_result", id, output, exitCode: null, failed: true },
        ];
      });
    }
    const name = WATCHED_TOOLS.get(item.name ?? "");
    if (name !== undefined) {
      const input = name === "edit" ? describePatch(item.input) : describeToolInput(parseJson(item.arguments));
      this.#unreported.set(item.call_id, { name, ...input });
    } else if (item.name === "exec") {
      this.#scripts.set(item.call_id, { source: item.input, reported: [], refused: false, explained: false });
    } else if (item.name === "wait") {
      this.#moveScript(`cell ${waitArguments.safeParse(parseJson(item.arguments)).data?.cell_id}`, item.call_id);
    }
    return [];
  }

  #onOutput(callId: string, output: string): Call[] {
    const call = this.#unreported.get(callId);
    this.#unreported.delete(callId);
    if (call) return [call];
    const script = this.#scripts.get(callId);
    // A script's `notify` sends an output too, with no such heading.
    if (script === undefined || !/^(Script|aborted)/.test(output)) return [];
    script.refused ||= POLICY_REFUSAL.test(output) || (SANDBOX_REFUSAL.test(output) && !script.explained);
    const cell = STILL_RUNNING.exec(output)?.[1];
    if (cell !== undefined) {
      this.#moveScript(callId, `cell ${cell}`);
      return [];
    }
    this.#scripts.delete(callId);
    return deniedIn(script, output.startsWith("Script completed"));
  }

  #moveScript(from: string, to: string): void {
    const script = this.#scripts.get(from);
    this.#scripts.delete(from);
    if (script) this.#scripts.set(to, script);
  }
}

/** A call that was not reported may also never have been reached, so it counts only with proof of one or the other. */
function deniedIn({ source, reported, refused }: Script, completed: boolean): Call[] {
  const { calls, branches } = readScript(source);
  const wasReported = ({ name, command }: Call): boolean =>
    name === "edit"
      ? reported.some(({ type }) => type === "fileChange")
      : command !== undefined && reported.some((item) => unquoted(item.command ?? "").includes(unquoted(command)));
  const unreported = calls.filter((call) => !wasReported(call));
  if (completed && !branches) {
    const missing = calls.length - reported.length;
    if (missing <= 0) return [];
    if (missing === unreported.length) return unreported;
  } else if (!refused) return [];
  const [first, second] = unreported;
  if (first === undefined || second === undefined) return unreported;
  const detail = excerpt(`one or more of: ${unreported.map((call) => call.detail).join("; ")}`);
  return [{ name: first.name, detail, input: source }];
}

const STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|\/\/[^\n]*|\/\*.*?\*\//gs;
const WATCHED_CALL = /\btools\.(exec_command|apply_patch)\s*\(([^)]*)/g;
const COMMAND_FIELD = /\bcmd\s*:\s*#(\d+)\s*[,}]/;
const BRANCH = /\b(if|for|while|switch|try|catch|function|exit)\b|=>|&&|\|\||\?/;

/** The commands and edits that a script names, and whether it might skip or repeat one. The script is never run. */
function readScript(source: string): { calls: Call[]; branches: boolean } {
  const strings: string[] = [];
  const code = source.replace(STRING_OR_COMMENT, (token) => {
    if (token.startsWith("/")) return "";
    return token.slice(1, -1) === "cmd" ? "cmd" : `#${strings.push(token) - 1}`;
  });
  const calls = [...code.matchAll(WATCHED_CALL)].map(([, tool, args = ""]): Call => {
    if (tool === "apply_patch") return { name: "edit", ...describePatch(strings.map(unescaped).join("\n")) };
    const literal = strings[Number(COMMAND_FIELD.exec(args)?.[1])];
    if (literal === undefined || /^`.*\$\{/s.test(literal))
      return { name: "shell", detail: excerpt(source), input: source };
    return { name: "shell", ...describeCommand(unescaped(literal)) };
  });
  return { calls, branches: BRANCH.test(code) };
}

/** The text of a JavaScript string literal. */
function unescaped(literal: string): string {
  return literal.slice(1, -1).replace(/\\(u[\da-fA-F]{4}|.)/gs, (sequence, character: string) => {
    const decoded = parseJson(`"${sequence}"`);
    return typeof decoded === "string" ? decoded : character;
  });
}

/** Codex reports a command quoted for the shell that runs it. */
function unquoted(command: string): string {
  return command.replace(/["'\\]/g, "");
}

function describePatch(patch: string): ToolCallInput {
  const detail = excerpt([...patch.matchAll(/^\*\*\* \w+ File: (.+)/gm)].map(([, path]) => path).join(", "));
  return { detail, input: patch };
}
