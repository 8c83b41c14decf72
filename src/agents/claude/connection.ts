import { randomUUID } from "node:crypto";
import * as z from "zod";
import { codeOf, messageOf } from "../../model/error.ts";
import type { AgentProcess } from "../agent-process.ts";
import { type Connection, type ConnectionOptions, ConversationLost, type TurnEnd } from "../connection.ts";
import type { AgentSettings } from "../settings.ts";
import { maxTokens, NO_TOKENS, type Tokens } from "../tokens.ts";
import { describeToolInput } from "../tool-calls.ts";
import { ControlRequests } from "./control-requests.ts";
import { startClaude } from "./launch.ts";
import {
  type AssistantMessage,
  FAULT_BY_ERROR,
  outputMessage,
  type Result,
  type StreamEvent,
  type SystemMessage,
  turnEndOf,
  type UserMessage,
  workMessage,
} from "./messages.ts";
import { commandResult } from "./tool-results.ts";
import { ClaudeTurn } from "./turn.ts";
import { modelUsage, type Totals, UsageCounter } from "./usage.ts";

const savedState = z.object({ sessionId: z.string() });
const initializeReply = z.object({ claude_code_version: z.string() });
const usageReply = z.object({
  session: z.object({ total_cost_usd: z.number(), model_usage: modelUsage }),
  rate_limits_available: z.boolean().optional(),
});

/** The model gives a structured reply by calling this tool, so such a call is not reported as a tool call. */
const REPLY_TOOL = "StructuredOutput";

/** Claude Code, in its stream-json mode. */
export class ClaudeConnection implements Connection {
  readonly process: AgentProcess;
  readonly resumable = true;
  model: string | null;
  readonly #options: ConnectionOptions;
  readonly #control: ControlRequests;
  readonly #usage: UsageCounter;
  readonly #resumeId: string | undefined;
  readonly #toolCalls = new Map<string, { name: string; detail: string }>();
  #streaming: { id: string; usage: Tokens } | undefined;
  #mayAskTotals = true;
  #resetAt: number | null = null;
  /** The name of the error, if the last model call failed. */
  #callError: string | undefined;
  #turn: ClaudeTurn | undefined;

  constructor(settings: AgentSettings, options: ConnectionOptions) {
    this.#options = options;
    this.model = settings.model;
    this.#resumeId = savedState.safeParse(options.resume).data?.sessionId;
    this.#usage = new UsageCounter(this.#resumeId !== undefined, options.onEvent);
    this.process = startClaude(settings, { ...options, onMessage: (each) => this.#receive(each) }, this.#resumeId);
    this.#control = new ControlRequests(this.process, options);
  }

  async initialize(): Promise<string> {
    try {
      const version = initializeReply.safeParse(await this.#control.ask("initialize")).data?.claude_code_version;
      return version === undefined ? "Claude Code" : `Claude Code ${version}`;
    } catch (error) {
      // Claude Code exits when it cannot resume. Any other cause of an exit will show again in the new process.
      throw this.#resumeId !== undefined && codeOf(error) === "agent_exit" ? new ConversationLost() : error;
    }
  }

  async startConversation(): Promise<boolean> {
    await this.initialize();
    if (this.#resumeId === undefined) return false;
    const totals = await this.#askTotals();
    if (totals) this.#usage.endTurn(totals);
    return true;
  }

  turn(text: string): Promise<TurnEnd> {
    this.#turn = new ClaudeTurn(this.#options.onEvent);
    // Unless it is marked as composed, a prompt could run a slash command or pull in any file as `@path`.
    this.process.send({ type: "user", message: { role: "user", content: text }, client_composed: true });
    return this.process.wait(this.#turn.ended);
  }

  interrupt(): void {
    this.#control.ask("interrupt").catch(() => {});
  }

  #receive(raw: Record<string, unknown>): void {
    const { onEvent } = this.#options;
    if (raw.type === "control_response") this.#control.onResponse(raw);
    else if (raw.type === "control_request") {
      this.#control.onRequest(raw).catch((error) => onEvent({ type: "notice", message: messageOf(error) }));
    }
    const work = raw.type === "system" ? workMessage.safeParse(raw).data : undefined;
    if (work) return this.#turn?.onWork(work);
    const message = outputMessage.safeParse(raw).data;
    if (message?.type === "system") this.#onSystem(message);
    else if (message?.type === "stream_event") this.#onStream(message.event);
    else if (message?.type === "assistant") this.#onAssistant(message);
    else if (message?.type === "result") this.#onResult(message);
    else if (message?.type === "user") this.#onToolResults(message);
    else if (message?.type === "tool_progress") {
      // This only counts the seconds. Claude Code ends a command that takes too long, but other tools can hang.
      if (message.tool_name === "Bash") onEvent({ type: "progress" });
    } else if (message?.type === "rate_limit_event") {
      const { status, resetsAt } = message.rate_limit_info;
      this.#resetAt = status === "rejected" && typeof resetsAt === "number" ? resetsAt * 1000 : null;
      onEvent({ type: "rate_limits", snapshot: message.rate_limit_info });
    }
  }

  #onSystem(message: SystemMessage): void {
    const { onEvent, onRetry } = this.#options;
    if (message.subtype === "init") {
      this.model = message.model;
      onEvent({ type: "turn_accepted", sessionId: message.session_id, turnId: randomUUID() });
      onEvent({ type: "resumable", state: { sessionId: message.session_id } });
    } else if (message.subtype === "api_retry") {
      const { error, error_status: httpStatus, retry_delay_ms: delayMs } = message;
      this.#turn?.onRetry();
      onRetry({
        cause: httpStatus === null ? "no answer from the API" : `${httpStatus} ${error}`,
        httpStatus,
        delayMs,
        fault: FAULT_BY_ERROR.get(error),
      });
    } else this.#onDenied(message.tool_use_id, message.tool_name);
  }

  #onToolResults({ message, tool_use_result: facts }: UserMessage): void {
    const { onEvent, onCommandOutput } = this.#options;
    for (const { tool_use_id: id, content, is_error: failed } of message.content) {
      const name = this.#toolCalls.get(id)?.name;
      if (content.startsWith("<tool_use_error>Error: No such tool")) this.#onDenied(id, "");
      else if (name === "Bash") onCommandOutput(content);
      if (!this.#toolCalls.delete(id)) continue;
      const result =
        name === "Bash" ? commandResult(content, failed, facts) : { output: content, exitCode: null, failed };
      onEvent({ type: "tool_result", id, ...result });
    }
    onEvent({ type: "progress" });
  }

  #onDenied(id: string, name: string): void {
    this.#options.onEvent({ type: "denied", name, detail: "", ...this.#toolCalls.get(id) });
  }

  #onStream(event: StreamEvent): void {
    const { type, message, usage } = event;
    if (type === "message_start") this.#streaming = message;
    else if (type === "message_delta") {
      this.#countStreamed(usage);
      this.#followTotals();
    }
    this.#turn?.onStream(event);
  }

  #countStreamed(closing: Tokens = NO_TOKENS): void {
    if (this.#streaming) this.#usage.onCall(this.#streaming.id, maxTokens(this.#streaming.usage, closing));
    this.#streaming = undefined;
  }

  #onAssistant({ message, parent_tool_use_id: parent, error }: AssistantMessage): void {
    const { onEvent } = this.#options;
    if (!parent) this.#callError = error ?? undefined;
    for (const { type, text, id, name, input } of message.content) {
      if (type === "text" && text && !parent && !error) onEvent({ type: "text", text });
      if (type !== "tool_use" || name === REPLY_TOOL) continue;
      const call = { name: name.replace(/^mcp__rostrum__/, ""), ...describeToolInput(input) };
      this.#toolCalls.set(id, { name: call.name, detail: call.detail });
      if (!parent) this.#turn?.onToolCall(name, input);
      onEvent({ type: "tool", id, ...call });
    }
    if (parent && message.usage) {
      this.#usage.onCall(message.id, message.usage);
      this.#followTotals();
    }
  }

  #onResult(result: Result): void {
    this.#countStreamed();
    if (result.modelUsage) this.#usage.endTurn({ tokens: result.modelUsage, cost: result.total_cost_usd });
    this.#turn?.onResult(turnEndOf(result, this.#resetAt, this.#callError));
    this.#callError = undefined;
  }

  /** Nothing in the stream gives the cost before the turn's end. */
  #followTotals(): void {
    if (this.#mayAskTotals) void this.#askTotals().then((totals) => totals && this.#usage.onTotals(totals));
  }

  async #askTotals(): Promise<Totals | undefined> {
    const answer = await this.#control.ask("get_usage", { skip_behaviors: true }).catch(() => undefined);
    const reply = usageReply.safeParse(answer).data;
    // On a subscription each `get_usage` is also a request to the vendor, and the cost is only notional.
    this.#mayAskTotals = reply !== undefined && reply.rate_limits_available !== true;
    return reply && { tokens: reply.session.model_usage, cost: reply.session.total_cost_usd };
  }
}
