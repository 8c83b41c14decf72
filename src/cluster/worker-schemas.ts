// Parses all that a worker sends. A field that is not listed here is dropped, so a newer worker may send more.
import * as z from "zod";
import { describeZodError } from "../http/fields.ts";
import { RostrumError } from "../model/error.ts";
import type { EventOf } from "../model/event.ts";
import { EVENTS, type RunEventType } from "../model/event-table.ts";
import type { Blocker, Issue } from "../model/issue.ts";
import type { Problem } from "../model/problem.ts";
import { type ApprovalBasis, RUN_STATUSES, type WorkspaceRef } from "../model/record.ts";
import type { Usage } from "../model/usage.ts";
import type { Outage, Outcome } from "../runner/outcome.ts";
import { type Call, type Method, type Params, ticketSchema } from "./protocol.ts";

/** A schema for every field of `T`. Without this, a new optional field would compile and then be dropped. */
type FieldSchemas<T> = { readonly [K in keyof T]-?: z.ZodType<T[K]> };

const text = z.string();
const optionalText = text.optional();
const nullableText = text.nullable();
const nullableNumber = z.number().nullable();
const count = z.int().nonnegative();
const jsonObject = z.record(text, z.json());
const commitId = text.regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "expected a full commit id");

const runStatus = z.enum(RUN_STATUSES);

const usage = z.object({
  input_tokens: nullableNumber,
  cached_input_tokens: nullableNumber,
  output_tokens: nullableNumber,
  total_tokens: nullableNumber,
} satisfies FieldSchemas<Usage>);

const workspace = z.object({
  mode: z.enum(["directory", "worktree", "in_place"]),
  path: text,
  branch: nullableText,
  base: nullableText,
  base_ref: optionalText,
  host: nullableText,
  removed: z.boolean(),
} satisfies FieldSchemas<WorkspaceRef>);

const problem = z.object({
  severity: z.enum(["error", "warning"]),
  code: text,
  message: text,
  file: text,
  line: z.number(),
  column: z.number(),
  source_line: text,
  length: z.number(),
} satisfies FieldSchemas<Problem>);

const blocker = z.object({
  id: nullableText,
  identifier: nullableText,
  state: nullableText,
} satisfies FieldSchemas<Blocker>);

const issue = z.object({
  id: text,
  native_ref: jsonObject.nullable(),
  identifier: text,
  number: nullableNumber,
  title: text,
  description: nullableText,
  priority: nullableNumber,
  state: text,
  branch_name: nullableText,
  url: nullableText,
  assignee_id: nullableText,
  author: nullableText,
  labels: z.array(text),
  blocked_by: z.array(blocker),
  dispatchable: z.boolean(),
  created_at: nullableText,
  updated_at: nullableText,
} satisfies FieldSchemas<Issue>);

const approvalBasis = z.object({
  route: optionalText,
  wording: text,
  action: text,
  vars: z.record(text, text),
  steps: z.array(text),
} satisfies FieldSchemas<ApprovalBasis>);

const outage = z.object({
  resetAt: nullableNumber,
  agent: optionalText,
  account: z.boolean().optional(),
} satisfies FieldSchemas<Outage>);

/** A template's error reaches the coordinator as an event, so the outcome's copy of it is dropped. */
const outcome = z.object({
  status: runStatus,
  error: nullableText,
  output: optionalText,
  permanent: z.boolean().optional(),
  outage: outage.optional(),
  question: z.boolean().optional(),
  commit: commitId.optional(),
  step: optionalText,
  goesOn: z.boolean().optional(),
  lastSeen: issue.optional(),
} satisfies FieldSchemas<Omit<Outcome, "templateError">>);

function event<T extends RunEventType, F extends FieldSchemas<Omit<EventOf<T>, "type">> & z.ZodRawShape>(
  type: T,
  fields: F,
) {
  return z.object({ type: z.literal(type) }).extend(fields);
}

/** An event whose row in `event-table.ts` lets a run cause it does not compile until it is here too. */
const EVENT_SCHEMAS: { readonly [T in RunEventType]: z.ZodType<EventOf<T>> } = {
  attempt_started: event("attempt_started", { attempt: count, reason: nullableText, wording: text }),
  workspace_claimed: event("workspace_claimed", { workspace }),
  hook_started: event("hook_started", { event: text, name: text }),
  hook_finished: event("hook_finished", {
    event: text,
    name: text,
    failure: nullableText,
    output: text,
    duration_ms: z.number(),
  }),
  step_started: event("step_started", { step: text, phase: z.enum(["plan", "review", "execute", "verify"]) }),
  session_saved: event("session_saved", { agent: text, state: jsonObject }),
  turn_started: event("turn_started", { step: text, agent: text, prompt: text, rendered: optionalText }),
  file_checked: event("file_checked", { path: text, text: nullableText, found: z.boolean() }),
  command_finished: event("command_finished", {
    step: text,
    exit_code: z.int().nullable(),
    failure: nullableText,
    timed_out: z.boolean(),
    stdout: text,
    stderr: text,
  }),
  session_started: event("session_started", { agent: text, session_id: text }),
  agent_text: event("agent_text", { agent: text, text }),
  agent_tool: event("agent_tool", {
    agent: text,
    name: text,
    detail: text,
    call_id: optionalText,
    command: optionalText,
    input: optionalText,
  }),
  tool_finished: event("tool_finished", {
    agent: text,
    name: text,
    detail: text,
    call_id: text,
    failed: z.boolean(),
    exit_code: z.int().nullable(),
    output: text,
  }),
  agent_exited: event("agent_exited", {
    agent: text,
    exit_code: z.int().nullable(),
    failure: nullableText,
    stderr: text,
  }),
  tool_denied: event("tool_denied", { agent: text, name: text, detail: text }),
  host_refused: event("host_refused", { host: text }),
  agent_notice: event("agent_notice", { agent: text, message: text }),
  rate_limits: event("rate_limits", { agent: text, snapshot: z.json() }),
  spent: event("spent", { step: text, agent: text, usage, cost_usd: nullableNumber }),
  time_spent: event("time_spent", { ms: z.number() }),
  turn_finished: event("turn_finished", {
    step: text,
    agent: text,
    session_id: nullableText,
    status: z.enum(["completed", "interrupted", "failed"]),
    error: nullableText,
    usage,
    duration_ms: z.number(),
  }),
  feedback_sent: event("feedback_sent", { count }),
  message_sent: event("message_sent", { text }),
  continued: event("continued", { idle: z.boolean() }),
  committed: event("committed", { commit: text, branch: text }),
  work_checked: event("work_checked", { changed: z.boolean() }),
  work_verified: event("work_verified", { commit: commitId, failure: nullableText }),
  verdict: event("verdict", { step: text, agent: text, decision: z.enum(["accept", "reject"]), notes: text }),
  template_render_error: event("template_render_error", { problem, variable: nullableText }),
  step_finished: event("step_finished", {
    step: text,
    status: z.enum(["succeeded", "skipped", "failed", "rejected"]),
    reason: nullableText,
    output: nullableText,
    duration_ms: z.number(),
    next_step: nullableText,
    sent_back: z.boolean(),
  }),
  round_started: event("round_started", { next_step: text }),
  approval_requested: event("approval_requested", {
    step: text,
    terms: text,
    vars: jsonObject,
    basis: approvalBasis.optional(),
    why: optionalText,
  }),
  approval_used: event("approval_used", { step: text }),
  run_ending: event("run_ending", {
    status: runStatus,
    error: nullableText,
    permanent: z.boolean(),
    output: optionalText,
    question: z.boolean().optional(),
  }),
  workspace_removed: event("workspace_removed", { saved: nullableText }),
  issue_cleared: event("issue_cleared", {
    wording: text,
    override: z.literal(false, "only a person may override `create_review`"),
  }),
  warning: event("warning", { message: text, subject: optionalText }),
};

const PARAM_SCHEMAS: { readonly [M in Method]: z.ZodType<Params<M>> } = {
  join: z.object({ worker: text.min(1) }),
  refuse: z.object({ reason: text }),
  branch: z.object({ refs: z.array(text), path: text }),
  download: z.object({ have: z.array(commitId) }),
  downloadBase: z.object({ have: z.array(commitId) }),
  upload: z.object({ from: commitId.nullable(), to: commitId, bundle: nullableText }),
  record: z.object({ first: count, events: z.array(z.unknown()) }),
  markStarted: z.null(),
  refreshIssue: z.null(),
  queuedMessages: z.null(),
  urgentMessages: z.object({ known: count.nullable() }),
  callTool: z.object({ name: text, input: z.unknown().default(undefined) }),
  finish: z.object({ outcome, observing: z.boolean() }),
  leave: z.null(),
};

const envelope = z.object({ ticket: ticketSchema, method: z.object(PARAM_SCHEMAS).keyof(), given: z.unknown() });

/** A call whose ticket and method are known, and whose parameters are yet to be parsed. */
export type Envelope = Omit<Call, "given"> & { readonly given?: unknown };

export function parseEnvelope(request: Buffer): Envelope {
  let json: unknown;
  try {
    json = JSON.parse(request.toString());
  } catch (cause) {
    throw new RostrumError("invalid_call", "it is not JSON", { cause });
  }
  return parse(envelope, json);
}

export function parseParams<M extends Method>(method: M, given: unknown): Params<M> {
  return parse(PARAM_SCHEMAS[method], given);
}

const typed = z.object({ type: text });

/** The event, or why it must not be stored. */
export function parseEvent(sent: unknown): EventOf<RunEventType> | { readonly refused: string } {
  const type = typed.safeParse(sent).data?.type;
  if (type === undefined) return { refused: "it has no type" };
  if (!isRunEventType(type)) {
    const known = Object.hasOwn(EVENTS, type);
    return {
      refused: known ? `only a person or the coordinator may cause \`${type}\`` : `there is no event \`${type}\``,
    };
  }
  const parsed = EVENT_SCHEMAS[type].safeParse(sent);
  return parsed.success ? parsed.data : { refused: `in \`${type}\`, ${describeZodError(parsed.error)}` };
}

function isRunEventType(type: string): type is RunEventType {
  return Object.hasOwn(EVENT_SCHEMAS, type);
}

function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new RostrumError("invalid_call", describeZodError(parsed.error));
}
