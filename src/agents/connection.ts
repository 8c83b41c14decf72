import { RostrumError } from "../model/error.ts";
import type { AgentProcess } from "./agent-process.ts";
import type { Fault, SessionOptions, TurnResult } from "./session.ts";

/** How a turn ended. Without a `reply`, it is the turn's last message. */
export type TurnEnd = Pick<TurnResult, "status"> &
  Partial<Pick<TurnResult, "reply" | "error" | "errorOutput" | "rateLimit" | "fault" | "question">>;

/** The protocol adapter for one process of an agent. Codex, Claude Code and ACP each implement it. */
export interface Connection {
  readonly process: AgentProcess;
  readonly model: string | null;
  /** Performs the protocol's handshake, with no model call, and gives the agent's name and version. */
  initialize(): Promise<string>;
  /** Initializes, then resumes the conversation in `resume` or starts a new one. True if it resumed. */
  startConversation(): Promise<boolean>;
  /** Sends a prompt, and waits for the turn to end. Rejects if the process fails. */
  turn(text: string): Promise<TurnEnd>;
  /** Asks the agent to end the turn. */
  interrupt(): void;
  /** False if the conversation would not outlive this process. */
  readonly resumable: boolean;
}

/** An agent's report that a call to its model failed, and that it will try again. */
export interface Retry {
  readonly cause: string;
  readonly httpStatus: number | null;
  /** How long it will wait first, if it says. */
  readonly delayMs: number | null;
  /** Present if the agent knows more of the cause than `httpStatus` tells. */
  readonly fault?: Fault;
}

const FAULT_BY_STATUS = new Map<number | null, Fault>([
  [401, "login"],
  [402, "billing"],
  [503, "overloaded"],
  [529, "overloaded"],
]);

/** The class of a failed call to a model, as the fields of a `TurnEnd`. A known `fault` outranks the status. */
export function classifyFailure(
  httpStatus: number | null,
  resetAt: number | null,
  fault = FAULT_BY_STATUS.get(httpStatus),
): Pick<TurnEnd, "rateLimit" | "fault"> {
  if (fault !== undefined) return { fault };
  return httpStatus === 429 ? { rateLimit: { resetAt } } : {};
}

export interface ConnectionOptions extends Omit<SessionOptions, "signal"> {
  /** The agent's call to its model failed, and it will try again. */
  onRetry(retry: Retry): void;
  /** One of the agent's shell commands has ended. */
  onCommandOutput(output: string): void;
}

export type Connect = (options: ConnectionOptions) => Connection;

/** Thrown by `initialize` when the agent has lost the conversation and needs a new process to start another. */
export class ConversationLost extends RostrumError {
  constructor() {
    super("conversation_lost", "the agent no longer has the conversation");
  }
}

/** How Rostrum introduces itself. The version is that of its side of the protocols. */
export const CLIENT_INFO = { name: "rostrum", title: "Rostrum", version: "1" };
