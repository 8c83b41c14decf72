import * as z from "zod";
import { excerpt } from "../../model/text.ts";
import { classifyFailure, type TurnEnd } from "../connection.ts";
import type { Fault } from "../session.ts";
import { resultText } from "../tool-calls.ts";
import { callUsage, modelUsage } from "./usage.ts";

const block = z.object({
  type: z.string(),
  text: z.string().optional(),
  id: z.string().default(""),
  name: z.string().default(""),
  input: z.unknown().optional(),
  tool_use_id: z.string().default(""),
  content: resultText.default(""),
  is_error: z.boolean().catch(false),
});

const result = z.object({
  type: z.literal("result"),
  is_error: z.boolean().catch(true),
  subtype: z.string().catch("error"),
  terminal_reason: z.string().nullish(),
  api_error_status: z.number().nullish(),
  result: z.string().nullish(),
  errors: z.array(z.string()).catch([]),
  structured_output: z.unknown().optional(),
  total_cost_usd: z.number().catch(0),
  modelUsage: modelUsage.optional(),
});
export type Result = z.output<typeof result>;

const system = z.discriminatedUnion("subtype", [
  z.object({ type: z.literal("system"), subtype: z.literal("init"), session_id: z.string(), model: z.string() }),
  z.object({
    type: z.literal("system"),
    subtype: z.literal("api_retry"),
    error: z.string(),
    error_status: z.number().nullable(),
    retry_delay_ms: z.number(),
  }),
  z.object({
    type: z.literal("system"),
    subtype: z.literal("permission_denied"),
    tool_name: z.string(),
    tool_use_id: z.string(),
  }),
]);
export type SystemMessage = z.output<typeof system>;

/** The `system` messages that tell of work under way. */
export const workMessage = z.discriminatedUnion("subtype", [
  z.object({ subtype: z.literal("status"), status: z.string().nullish() }),
  z.object({ subtype: z.literal("task_started"), task_id: z.string(), task_type: z.string().optional() }),
  z.object({ subtype: z.literal("task_notification"), task_id: z.string() }),
  z.object({
    subtype: z.literal("background_tasks_changed"),
    tasks: z.array(
      z.object({
        description: z
          .string()
          .catch("a task")
          .transform((text) => excerpt(text)),
      }),
    ),
  }),
  z.object({ subtype: z.literal("session_state_changed"), state: z.string() }),
]);
export type WorkMessage = z.output<typeof workMessage>;

const streamEvent = z.object({
  type: z.string(),
  content_block: z.object({ type: z.string() }).optional(),
  message: z.object({ id: z.string(), usage: callUsage }).optional(),
  usage: callUsage.optional(),
});
export type StreamEvent = z.output<typeof streamEvent>;

const assistant = z.object({
  type: z.literal("assistant"),
  /** Set on a sub-agent's messages. */
  parent_tool_use_id: z.string().nullish(),
  /** Set when the text is Claude Code's account of a failed call. */
  error: z.string().nullish(),
  message: z.object({ id: z.string(), content: z.array(block), usage: callUsage.optional() }),
});
export type AssistantMessage = z.output<typeof assistant>;

const user = z.object({
  type: z.literal("user"),
  message: z.object({ content: z.array(block) }),
  tool_use_result: z.unknown().optional(),
});
export type UserMessage = z.output<typeof user>;

/** The parts of Claude Code's stream-json output that we read, beside its control messages. */
export const outputMessage = z.discriminatedUnion("type", [
  system,
  assistant,
  result,
  user,
  z.object({ type: z.literal("stream_event"), event: streamEvent }),
  z.object({ type: z.literal("tool_progress"), tool_name: z.string() }),
  z.object({ type: z.literal("rate_limit_event"), rate_limit_info: z.record(z.string(), z.json()) }),
]);

/** By the name that Claude Code gives a failed call, on the message that tells of it and on each retry. */
export const FAULT_BY_ERROR = new Map<string | undefined, Fault>([
  ["authentication_failed", "login"],
  ["billing_error", "billing"],
  ["overloaded", "overloaded"],
]);

function faultOf(end: Result, callError: string | undefined): Fault | undefined {
  // Claude Code has already tried to compact the conversation, if there was one.
  if (end.terminal_reason === "prompt_too_long" || end.terminal_reason === "blocking_limit") return "input_too_large";
  if (end.api_error_status === 413) return "input_too_large";
  if (end.terminal_reason !== "api_error") return undefined;
  // Claude Code has no name for an account's own limit on spending, and an error in mid-stream has no status.
  if (/specified (workspace )?API usage limits/.test(end.result ?? "")) return "billing";
  return FAULT_BY_ERROR.get(callError) ?? (/overloaded/i.test(end.result ?? "") ? "overloaded" : undefined);
}

/** `subtype` says `success` even after a failed model call, so it cannot give the status. */
export function turnEndOf(end: Result, resetAt: number | null, callError: string | undefined): TurnEnd {
  if (end.terminal_reason?.startsWith("aborted")) return { status: "interrupted" };
  if (end.is_error) {
    const error = excerpt(end.result || end.errors.join("; ") || end.subtype);
    return {
      status: "failed",
      error,
      ...classifyFailure(end.api_error_status ?? null, resetAt, faultOf(end, callError)),
    };
  }
  const reply = end.structured_output == null ? end.result : JSON.stringify(end.structured_output);
  return { status: "completed", ...(reply && { reply }) };
}
