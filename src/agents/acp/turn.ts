import type { SessionUpdate, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import * as z from "zod";
import { digest } from "../../model/fingerprint.ts";
import { excerpt } from "../../model/text.ts";
import type { ConnectionOptions, TurnEnd } from "../connection.ts";
import { QuietWork } from "../quiet-work.ts";
import type { ToolCallInput, ToolCallResult } from "../session.ts";
import { isZero, tokenCount, usageOf } from "../tokens.ts";
import { describeToolInput } from "../tool-calls.ts";
import { failedTurn } from "./failure.ts";
import { type AllowedKinds, hostToolNamed, isWithheld } from "./permissions.ts";

interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly kind: string;
  readonly hosted: boolean;
  input: ToolCallInput;
  /** An update replaces the content, and the last one need not repeat it. */
  output: string;
  finished: boolean;
  state: "pending" | "announced" | "denied";
}

const promptReply = z.object({
  stopReason: z.string(),
  /** Not yet a stable part of the protocol. */
  usage: z
    .object({
      totalTokens: tokenCount,
      outputTokens: tokenCount,
      thoughtTokens: tokenCount,
      cachedReadTokens: tokenCount,
    })
    .nullish()
    .catch(null),
});

/** The protocol leaves the shape of `rawOutput` to the agent. This is opencode's. */
const rawOutput = z
  .object({ output: z.string().optional(), metadata: z.object({ exit: z.int().nullish() }).optional() })
  .catch({});

const LONGEST_MESSAGE = 2 * 1024 * 1024;
/** These count as progress when they say something new. Others, such as the list of commands, never do. */
const WORK_UPDATES = new Set(["tool_call", "tool_call_update", "plan"]);

/** Gathers the fragments of one ACP turn into events. */
export class AcpTurn {
  /** Rejects if the agent uses a tool that it may not, without asking. */
  readonly usedForbiddenTool: Promise<never>;
  #onForbiddenTool: (error: Error) => void = () => {};
  readonly #options: Pick<ConnectionOptions, "onEvent" | "onCommandOutput" | "tools">;
  readonly #allowed: AllowedKinds;
  readonly #calls = new Map<string, ToolCall>();
  /** A command or a sub-agent may send nothing until it ends. */
  readonly #running: QuietWork<ToolCall>;
  /** The digest of the last update, by tool call or by kind. */
  readonly #lastUpdates = new Map<string, string>();
  #text = "";
  #messageId: string | null | undefined;

  constructor(options: Pick<ConnectionOptions, "onEvent" | "onCommandOutput" | "tools">, allowed: AllowedKinds) {
    this.#options = options;
    this.#allowed = allowed;
    this.#running = new QuietWork(options.onEvent);
    this.usedForbiddenTool = new Promise((_, reject) => {
      this.#onForbiddenTool = reject;
    });
  }

  onUpdate(update: SessionUpdate): void {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      if (update.messageId !== this.#messageId || this.#isTooLong(update.content.text)) this.#flush();
      this.#messageId = update.messageId;
      this.#text += update.content.text;
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      const call = this.#track(update);
      if (update.status && update.status !== "pending") this.#announce(call);
      if (update.status) this.#running.set(call, update.status === "in_progress");
      if (isWithheld(update.rawInput)) this.#deny(call);
      if (update.status === "completed" || update.status === "failed") this.#finish(call, update);
      if (update.status === "completed" && call.state !== "denied" && !this.#mayUse(call)) {
        const what = `the agent used \`${call.name}\`, a tool of kind \`${call.kind}\` that it is not allowed`;
        this.#onForbiddenTool(new Error(`${what}; set the agent to ask before it uses such tools`));
      }
    }
    if (this.#isProgress(update)) this.#options.onEvent({ type: "progress" });
  }

  /** Whether the agent may make this call. */
  permits(update: ToolCallUpdate): boolean {
    const call = this.#track(update);
    this.#announce(call);
    if (this.#mayUse(call)) return true;
    this.#deny(call);
    return false;
  }

  end(response: unknown): TurnEnd {
    this.#flush();
    const { stopReason, usage } = promptReply.parse(response);
    if (usage) {
      const output = usage.outputTokens + usage.thoughtTokens;
      const tokens = { input: Math.max(0, usage.totalTokens - output), cached: usage.cachedReadTokens, output };
      if (!isZero(tokens)) this.#options.onEvent({ type: "spent", usage: usageOf(tokens), cost_usd: null });
    }
    if (stopReason === "end_turn") {
      const names = this.#running.underWay.map(({ name }) => name).join(", ");
      const message = `the agent ended its turn while these tool calls were still running: ${excerpt(names)}`;
      if (names !== "") this.#options.onEvent({ type: "notice", message });
      return { status: "completed" };
    }
    if (stopReason === "cancelled") return { status: "interrupted" };
    return { status: "failed", error: `the agent stopped early: ${excerpt(stopReason)}` };
  }

  fail(cause: unknown): TurnEnd {
    this.#flush();
    return failedTurn(cause);
  }

  #isProgress(update: SessionUpdate): boolean {
    const kind = update.sessionUpdate;
    if (kind === "agent_message_chunk" || kind === "agent_thought_chunk") return true;
    if (!WORK_UPDATES.has(kind)) return false;
    const subject = "toolCallId" in update ? `call ${update.toolCallId}` : kind;
    const before = this.#lastUpdates.get(subject);
    this.#lastUpdates.set(subject, digest(JSON.stringify(update)));
    return before !== this.#lastUpdates.get(subject);
  }

  #mayUse({ kind, hosted }: ToolCall): boolean {
    return hosted || (this.#allowed?.includes(kind) ?? true);
  }

  #track({ toolCallId, title, kind, rawInput, content }: ToolCallUpdate): ToolCall {
    let call = this.#calls.get(toolCallId);
    if (call === undefined) {
      this.#flush();
      const hostTool = (kind ?? "other") === "other" ? hostToolNamed(title ?? "", this.#options.tools) : undefined;
      const name = hostTool ?? excerpt(title ?? kind ?? "tool");
      const blank = { state: "pending", input: { detail: "" }, output: "", finished: false } as const;
      call = { id: toolCallId, name, kind: kind ?? "other", hosted: hostTool !== undefined, ...blank };
      this.#calls.set(toolCallId, call);
    }
    if (rawInput !== undefined) call.input = describeToolInput(rawInput);
    if (content && !call.finished) call.output = outputOf(content);
    return call;
  }

  /** Reports the call once. Callers wait until it is past `pending`, since its input may arrive late. */
  #announce(call: ToolCall): void {
    if (call.state !== "pending") return;
    call.state = "announced";
    this.#options.onEvent({ type: "tool", id: call.id, name: call.name, ...call.input });
  }

  #finish(call: ToolCall, update: ToolCallUpdate): void {
    if (call.finished) return;
    const result = resultOf(update, call.output);
    // A long turn would otherwise hold every input and output until its end.
    [call.finished, call.input, call.output] = [true, { detail: call.input.detail }, ""];
    if (call.kind === "execute") this.#options.onCommandOutput(result.output);
    this.#options.onEvent({ type: "tool_result", id: call.id, ...result });
  }

  #deny(call: ToolCall): void {
    this.#running.set(call, false);
    if (call.state !== "denied") this.#options.onEvent({ type: "denied", name: call.name, detail: call.input.detail });
    call.state = "denied";
  }

  /** An endless message is passed on in parts. Where it can be, it is cut between words, so that no secret is split. */
  #isTooLong(next: string): boolean {
    return this.#text.length > (/^\s/.test(next) ? LONGEST_MESSAGE : 2 * LONGEST_MESSAGE);
  }

  #flush(): void {
    if (this.#text.trim() !== "") this.#options.onEvent({ type: "text", text: this.#text });
    this.#text = "";
  }
}

function outputOf(content: readonly ToolCallContent[]): string {
  const parts = content.map((part) => {
    if (part.type !== "content") return `[${part.type}]`;
    return part.content.type === "text" ? part.content.text : `[${part.content.type}]`;
  });
  return parts.join("\n");
}

/** A command that exits with an error is `completed` all the same, so its status decides. */
function resultOf(last: ToolCallUpdate, shown: string): ToolCallResult {
  const { output = "", metadata } = rawOutput.parse(last.rawOutput);
  const exitCode = metadata?.exit ?? null;
  return { output: shown || output, exitCode, failed: last.status === "failed" || (exitCode ?? 0) !== 0 };
}
