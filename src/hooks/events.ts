import type { Json, JsonObject } from "../model/json.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import { NO_USAGE, type Usage } from "../model/usage.ts";
import { mapOf, type Shape, scalar } from "../template/shape.ts";

/**
 * - `verdict`: a skill, run by an agent, accepts or rejects.
 * - `gate`: a failure fails the attempt.
 * - `transform`: its output can replace a text, and a failure blocks it.
 * - `cleanup`: always run and awaited; a failure is a warning.
 * - `observer`: never awaited by the run; a failure is a warning.
 */
type HookClass = "verdict" | "gate" | "transform" | "cleanup" | "observer";

interface EventRow {
  readonly class: HookClass;
  readonly when: string;
  /** Symphony runs its hooks in a login shell. */
  readonly login: boolean;
  /** The event concerns the whole workflow. */
  readonly noIssue?: true;
  /** What the event adds to `event` and `issue`. */
  readonly payload: Readonly<Record<string, PayloadField>>;
}

interface PayloadField {
  readonly sample: Json;
  readonly shape: Shape;
}

function field(sample: Json, type: string, meaning: string): PayloadField {
  return { sample, shape: scalar(type, meaning) };
}

const USAGE_FIELDS: Record<keyof Usage, Shape> = {
  input_tokens: scalar("number or null", "The tokens read, cached ones included."),
  cached_input_tokens: scalar("number or null", "The tokens read from the cache."),
  output_tokens: scalar("number or null", "The tokens written."),
  total_tokens: scalar("number or null", "The tokens read and written."),
};

function usageField(meaning: string): PayloadField {
  const sample = { ...NO_USAGE, input_tokens: 1200, output_tokens: 300, total_tokens: 1500 };
  return { sample, shape: mapOf(USAGE_FIELDS, `${meaning} What the agent does not report is null.`) };
}

const STEP = field("execute", "text", "The name of the turn's step.");
const AGENT = field("worker", "text", "The name of the turn's agent.");
const SAMPLE_URL = "https://example.com/acme/widgets/pull/1";

/** All that the code knows about each event. A new event is a row here and a call site. */
export const HOOK_EVENTS = {
  create_review: { class: "verdict", when: "When an issue is new or edited", login: false, payload: {} },
  after_create: { class: "gate", when: "After a workspace is made", login: true, payload: {} },
  before_run: { class: "gate", when: "Before each run", login: true, payload: {} },
  message_submit: {
    class: "transform",
    when: "Before each turn",
    login: false,
    payload: {
      text: field("A sample prompt.", "text", "The prompt that is about to be sent."),
      step: STEP,
      agent: AGENT,
    },
  },
  turn_end: {
    class: "observer",
    when: "After each turn, however it ended",
    login: false,
    payload: {
      session_id: field("sample-session", "text or null", "The id of the agent's session."),
      turn_id: field("1", "text or null", "The id of the turn."),
      workspace: field("/sample/workspace", "text", "The folder in which the agent worked."),
      step: STEP,
      agent: AGENT,
      model: field(null, "text or null", "The agent's model, if it is known."),
      status: field("completed", "text", "`completed`, `interrupted` or `failed`."),
      error: field(null, "text or null", "Why the turn failed."),
      duration_ms: field(4200, "number", "How long the turn took, in milliseconds."),
      tool_count: field(3, "number", "How many tool calls the agent made in the turn."),
      queued_message_count: field(0, "number", "How many messages wait for the agent."),
      usage: usageField("The tokens of this turn."),
      totals: usageField("The tokens of this issue so far."),
    },
  },
  after_run: {
    class: "cleanup",
    when: "After each run, however it ended",
    login: true,
    payload: {
      status: field("succeeded", "text", "How the run is ending, such as `succeeded` or `failed`."),
      error: field(null, "text or null", "Why the run did not succeed."),
    },
  },
  approval_requested: {
    class: "observer",
    when: "When a step waits for approval",
    login: false,
    payload: { step: field("deploy", "text", "The name of the step that waits.") },
  },
  pull_request_opened: {
    class: "observer",
    when: "When a pull request is opened",
    login: false,
    payload: { url: field(SAMPLE_URL, "text", "The pull request's address.") },
  },
  parked: {
    class: "observer",
    when: "When an issue is parked",
    login: false,
    payload: { reason: field("A sample reason.", "text", "Why the issue is parked.") },
  },
  merged: {
    class: "observer",
    when: "When an issue's work is merged",
    login: false,
    payload: {
      commit: field("0123456789abcdef0123456789abcdef01234567", "text or null", "The commit of the merge."),
      url: field(SAMPLE_URL, "text or null", "The pull request's address, if there is one."),
    },
  },
  paused: {
    class: "observer",
    when: "When a pause begins",
    login: false,
    noIssue: true,
    payload: {
      what: field("agents", "text", "`agents` or `tracker`."),
      cause: field("rate_limit", "text", "The kind of pause, such as `rate_limit`, `daily_limit` or `person`."),
      agent: field("worker", "text or null", "The agent that is paused; null for all."),
      reason: field("A sample reason.", "text", "Why the pause began, in words."),
      until: field("2026-01-01T12:00:00.000Z", "text or null", "The pause's end as an ISO 8601 time, if one is set."),
    },
  },
  before_remove: { class: "cleanup", when: "Before a workspace is removed", login: true, payload: {} },
} as const satisfies Record<string, EventRow>;

export type HookEvent = keyof typeof HOOK_EVENTS;

/** The fields that a call site must give. */
export type PayloadOf<E extends HookEvent> = JsonObject &
  Record<keyof (typeof HOOK_EVENTS)[E]["payload"], JsonObject[string]>;

export function samplePayload(event: HookEvent): JsonObject {
  return Object.fromEntries(payloadFields(event).map(([name, { sample }]) => [name, sample]));
}

/** What the event's hooks can name besides the workflow's variables. */
export function payloadShapes(event: HookEvent): Record<string, Shape> {
  return {
    event: scalar("text", `The hook's event, here \`${event}\`.`),
    ...Object.fromEntries(payloadFields(event).map(([name, { shape }]) => [name, shape])),
  };
}

function payloadFields(event: HookEvent): [string, PayloadField][] {
  return Object.entries(HOOK_EVENTS[event].payload);
}

export function isKnownOperation(operation: string): operation is HookEvent {
  return Object.hasOwn(HOOK_EVENTS, operation);
}

/** False for an unknown operation, so that a misspelt one can never accept or reject work. */
export function isVerdict(operation: string): boolean {
  return isKnownOperation(operation) && HOOK_EVENTS[operation].class === "verdict";
}

export function hasIssue(event: HookEvent): boolean {
  return !("noIssue" in HOOK_EVENTS[event]);
}

export function operations(): string[] {
  return Object.keys(HOOK_EVENTS).sort();
}

/** `written` is the user's own spelling of `operation`. */
export function unknownEventMessage(written: string, operation: string): string {
  return `unknown hook event \`${written}\`${didYouMeanOrList(operation, operations(), "events")}`;
}
