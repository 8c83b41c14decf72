import * as z from "zod";
import { isMap } from "../../model/json.ts";
import { excerpt } from "../../model/text.ts";
import { classifyFailure, type Retry, type TurnEnd } from "../connection.ts";
import type { Fault } from "../session.ts";
import { resultText } from "../tool-calls.ts";

const turnError = z.object({
  message: z.string(),
  codexErrorInfo: z.unknown().optional(),
  additionalDetails: z.string().nullish(),
});
type TurnError = z.output<typeof turnError>;

const errorNotification = z.object({ error: turnError, willRetry: z.literal(true) });

export function retryOf(params: unknown): Retry | undefined {
  const error = errorNotification.safeParse(params).data?.error;
  return error && { cause: causeOf(error), httpStatus: httpStatusOf(error), delayMs: null, fault: faultOf(error) };
}

function causeOf({ message, additionalDetails }: TurnError): string {
  return excerpt(additionalDetails ? `${message} (${additionalDetails})` : message);
}

function httpStatusOf({ codexErrorInfo: info }: TurnError): number | null {
  if (typeof info === "string") return /LimitExceeded$/.test(info) ? 429 : null;
  const [detail] = isMap(info) ? Object.values(info) : [];
  return isMap(detail) && typeof detail.httpStatusCode === "number" ? detail.httpStatusCode : null;
}

const FAULT_BY_CODE = new Map<unknown, Fault>([
  ["serverOverloaded", "overloaded"],
  ["flexUnavailable", "overloaded"],
  ["unauthorized", "login"],
  ["apiKeySpendLimitExceeded", "billing"],
  ["projectSpendLimitExceeded", "billing"],
  ["organizationSpendLimitExceeded", "billing"],
]);

/** Codex has one code for a usage limit that resets and for an account that cannot pay. Only the text differs. */
const CANNOT_PAY = /^Quota exceeded|^To use Codex with your ChatGPT plan|out of credits|spend cap/;

function faultOf({ codexErrorInfo: code, message }: TurnError): Fault | undefined {
  return code === "usageLimitExceeded" && CANNOT_PAY.test(message) ? "billing" : FAULT_BY_CODE.get(code);
}

const maybeError = turnError.nullish().catch(null);
const turnEnded = z
  .object({ turn: z.object({ status: z.string().optional(), error: maybeError }).optional(), error: maybeError })
  .catch({ error: null });

/** Older app-servers name the outcome in the method; today's end every turn with `turn/completed` and a status. */
export const TURN_ENDS = new Map([
  ["turn/completed", "completed"],
  ["turn/failed", "failed"],
  ["turn/cancelled", "interrupted"],
]);

interface ThreadFacts {
  /** When a spent usage limit resets, if Codex has said. */
  readonly resetAt: number | null;
  /** The model has answered nothing yet, so there is no history that compacting or a new thread could shed. */
  readonly isEmpty: boolean;
}

export function turnEndOf(method: string, params: unknown, { resetAt, isEmpty }: ThreadFacts): TurnEnd {
  const ended = turnEnded.parse(params);
  const status = ended.turn?.status ?? TURN_ENDS.get(method);
  if (status === "completed" || status === "interrupted") return { status };
  const error = ended.turn?.error ?? ended.error;
  if (!error) return { status: "failed", error: `Codex ended the turn as \`${status}\`` };
  const httpStatus = httpStatusOf(error);
  const tooLarge = error.codexErrorInfo === "contextWindowExceeded" || httpStatus === 413;
  const fault = tooLarge && isEmpty ? "input_too_large" : faultOf(error);
  return { status: "failed", error: causeOf(error), ...classifyFailure(httpStatus, resetAt, fault) };
}

const limitWindow = z.object({ usedPercent: z.number(), resetsAt: z.number() }).nullish().catch(null);
const limitWindows = z.object({ primary: limitWindow, secondary: limitWindow });
export const limitsUpdate = z.object({ rateLimits: z.json() });

/** When the last spent quota comes back, in epoch milliseconds. */
export function resetOf(snapshot: unknown): number | null {
  const windows = Object.values(limitWindows.safeParse(snapshot).data ?? {});
  const resets = windows.flatMap((each) => (each && each.usedPercent >= 100 ? [each.resetsAt * 1000] : []));
  return resets.length > 0 ? Math.max(...resets) : null;
}

const itemUpdate = z.object({
  item: z.object({
    type: z.string(),
    id: z.string().optional(),
    status: z.string().nullish(),
    text: z.string().optional(),
    questions: z.array(z.object({ title: z.string() })).nullish(),
    command: z.string().optional(),
    aggregatedOutput: z.string().nullish(),
    changes: z.array(z.object({ path: z.string(), diff: z.string().nullish() })).optional(),
    exitCode: z.int().nullish().catch(null),
    /** The result of a host's tool. The next two are those of an MCP server's. */
    contentItems: resultText.nullish(),
    result: z.object({ content: resultText }).nullish().catch(null),
    error: z.object({ message: z.string() }).nullish().catch(null),
    tool: z.string().optional(),
    arguments: z.unknown().optional(),
    query: z.string().nullish(),
    path: z.string().optional(),
    kind: z.string().optional(),
    agentThreadId: z.string().optional(),
  }),
});

/** A part of a turn, such as a message, a command or a sub-agent's start. */
export type Item = z.output<typeof itemUpdate>["item"];

export function itemOf(params: unknown): Item {
  return itemUpdate.safeParse(params).data?.item ?? { type: "unknown" };
}
