import type { Json, JsonObject } from "../model/json.ts";
import type { ToolResult, ToolSpec } from "../model/tool.ts";
import type { Usage } from "../model/usage.ts";
import type { ExecContext } from "../process/environment.ts";

/** What a tool is called with. `detail` is one short line. The whole is in `command` for a shell, and else in `input`. */
export interface ToolCallInput {
  readonly detail: string;
  readonly command?: string;
  readonly input?: string;
}

export interface ToolCallResult {
  readonly output: string;
  /** Null unless it was a command, and the agent gives its status. */
  readonly exitCode: number | null;
  readonly failed: boolean;
}

/** What an agent does, as it happens. */
export type AgentEvent =
  /** A whole message, not a fragment of one. */
  | { readonly type: "text"; readonly text: string }
  | ({ readonly type: "tool"; readonly id: string; readonly name: string } & ToolCallInput)
  /** The call with this `id` has ended. Calls may overlap, and one that is interrupted may never end. */
  | ({ readonly type: "tool_result"; readonly id: string } & ToolCallResult)
  /** The process of a `command` agent has ended. `failure` says how, unless it succeeded. */
  | {
      readonly type: "exited";
      readonly exitCode: number | null;
      readonly failure: string | null;
      readonly stderr: string;
    }
  | { readonly type: "denied"; readonly name: string; readonly detail: string }
  /** What was spent since the last such event, sent as early as the agent allows. */
  | { readonly type: "spent"; readonly usage: Usage; readonly cost_usd: number | null }
  /** What `resume` needs to continue this session in another process. Sent again whenever it changes. */
  | { readonly type: "resumable"; readonly state: JsonObject }
  | { readonly type: "turn_accepted"; readonly sessionId: string; readonly turnId: string }
  /** Work that leaves no other event, such as streamed text or a command's output. */
  | { readonly type: "progress" }
  /** Work that sends nothing while it lasts, such as thinking or sleeping, has begun; or the last of it has ended. */
  | { readonly type: "quiet_work"; readonly underWay: boolean }
  /** A retry or a warning: a sign of life, but not of progress. */
  | { readonly type: "notice"; readonly message: string }
  | { readonly type: "rate_limits"; readonly snapshot: Json };

export interface SessionOptions {
  readonly context: ExecContext;
  /** Names the session in the agent's own history, such as `R-1: Fix the parser`. */
  readonly title?: string;
  /** A reviewer's session: the agent is kept from writing, where it can be. */
  readonly readOnly: boolean;
  /** A JSON Schema that each reply should follow, for agents that have structured output. */
  readonly replySchema?: JsonObject;
  readonly tools: readonly ToolSpec[];
  /** Never rejects; an unknown name gives a failed result. */
  callTool(name: string, input: unknown): Promise<ToolResult>;
  /** The last `resumable` state of an earlier session. If the agent has lost it, a new session starts. */
  readonly resume?: JsonObject;
  onEvent(event: AgentEvent): void;
  /** Aborts the start of the session. Each turn has a signal of its own. */
  readonly signal: AbortSignal;
}

type TurnStatus = "completed" | "interrupted" | "failed";

/** A cause of a failed turn that decides whether, and when, trying again can help. */
export type Fault =
  /** The model's service has no capacity for now. */
  | "overloaded"
  /** The account's key or login was refused. */
  | "login"
  /** The account has no credit, or no plan that covers the model. Unlike a rate limit, this does not reset. */
  | "billing"
  /** The prompt is more than the agent or its model can take, even in a new conversation. */
  | "input_too_large";

export interface TurnResult {
  readonly status: TurnStatus;
  /** The last message, or the structured output as JSON. */
  readonly reply: string;
  readonly error: string | null;
  /** The part of `error` that quotes what the agent's process printed. */
  readonly errorOutput?: string;
  readonly model: string | null;
  /** Null if the agent does not report its tool calls. */
  readonly toolCount: number | null;
  /** Present when a limit that resets failed the turn. `resetAt` is in epoch milliseconds, if the agent says. */
  readonly rateLimit?: { readonly resetAt: number | null };
  /** Present when the turn failed for one of these causes. Never together with `rateLimit`. */
  readonly fault?: Fault;
  /** What the agent asked a person, if the turn completed with that still unanswered. */
  readonly question?: string;
}

/** One conversation with one agent. */
export interface Session {
  /** Whether the agent still had the conversation that `resume` named. */
  readonly resumed: boolean;
  /**
   * One exchange; never rejects. An abort interrupts it, and it then settles within about two seconds even if the
   * agent takes no notice.
   */
  turn(text: string, signal: AbortSignal): Promise<TurnResult>;
  /** Ends the agent and all that it started. Never rejects. */
  close(): Promise<void>;
}
