import type { JsonObject } from "../model/json.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import { NO_USAGE } from "../model/usage.ts";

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
  /** What the event adds to `event` and `issue`, with sample values. */
  readonly payload: JsonObject;
}

const SAMPLE_USAGE = { ...NO_USAGE, input_tokens: 1200, output_tokens: 300, total_tokens: 1500 };

/** All that the code knows about each event. A new event is a row here and a call site. */
export const HOOK_EVENTS = {
  create_review: { class: "verdict", when: "When an issue is new or edited", login: false, payload: {} },
  after_create: { class: "gate", when: "After a workspace is made", login: true, payload: {} },
  before_run: { class: "gate", when: "Before each run", login: true, payload: {} },
  message_submit: {
    class: "transform",
    when: "Before each turn",
    login: false,
    payload: { text: "A sample prompt.", step: "execute", agent: "worker" },
  },
  turn_end: {
    class: "observer",
    when: "After each turn, however it ended",
    login: false,
    payload: {
      session_id: "sample-session",
      turn_id: "1",
      workspace: "/sample/workspace",
      step: "execute",
      agent: "worker",
      model: null,
      status: "completed",
      error: null,
      duration_ms: 4200,
      tool_count: 3,
      queued_message_count: 0,
      usage: SAMPLE_USAGE,
      totals: SAMPLE_USAGE,
    },
  },
  after_run: {
    class: "cleanup",
    when: "After each run, however it ended",
    login: true,
    payload: { status: "succeeded", error: null },
  },
  approval_requested: {
    class: "observer",
    when: "When a step waits for approval",
    login: false,
    payload: { step: "deploy" },
  },
  pull_request_opened: {
    class: "observer",
    when: "When a pull request is opened",
    login: false,
    payload: { url: "https://example.com/acme/widgets/pull/1" },
  },
  parked: { class: "observer", when: "When an issue is parked", login: false, payload: { reason: "A sample reason." } },
  merged: {
    class: "observer",
    when: "When an issue's work is merged",
    login: false,
    payload: { commit: "0123456789abcdef0123456789abcdef01234567", url: "https://example.com/acme/widgets/pull/1" },
  },
  paused: {
    class: "observer",
    when: "When a pause begins",
    login: false,
    noIssue: true,
    payload: {
      what: "agents",
      cause: "rate_limit",
      agent: "worker",
      reason: "A sample reason.",
      until: "2026-01-01T12:00:00.000Z",
    },
  },
  before_remove: { class: "cleanup", when: "Before a workspace is removed", login: true, payload: {} },
} as const satisfies Record<string, EventRow>;

export type HookEvent = keyof typeof HOOK_EVENTS;

/** The fields that a call site must give. */
export type PayloadOf<E extends HookEvent> = JsonObject &
  Record<keyof (typeof HOOK_EVENTS)[E]["payload"], JsonObject[string]>;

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
