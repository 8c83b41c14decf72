import { isOutOfDescriptors, messageOf, outputOf, RostrumError } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { excerpt } from "../model/text.ts";
import { withTimeout } from "../process/child.ts";
import {
  type Connect,
  type Connection,
  ConversationLost,
  classifyFailure,
  type Retry,
  type TurnEnd,
} from "./connection.ts";
import { InnerSandboxWatch } from "./inner-sandbox.ts";
import type { AgentEvent, Session, SessionOptions, TurnResult } from "./session.ts";

const INTERRUPT_GRACE_MS = 1200;
const EXIT_GRACE_MS = 800;
/** How long an agent may go on retrying with no progress. */
export const RETRY_TIMEOUT_MS = 60_000;
/** Retries allowed after HTTP 401 to 403, or 429: enough for a token to be renewed, or a short rate limit to pass. */
const REFUSALS_ALLOWED = 2;
const CONVERSATION_LOST = "the agent no longer has its conversation; starting a new one";
const PROGRESS = new Set<AgentEvent["type"]>(["text", "tool", "tool_result", "progress"]);

/** The state of the current turn. */
interface Turn {
  reply: string;
  toolCount: number;
  /** The retries since the agent last made progress. */
  retries: number;
  /** When the first of those retries was announced, by `performance.now()`. */
  retryingSince: number;
  readonly commands: InnerSandboxWatch;
  /** Ends the turn from our side. */
  endEarly(end: TurnEnd): void;
}

/**
 * The session of an agent that speaks a protocol. Interrupting a turn ends the process, since nothing less stops every
 * command that the agent began; the next turn resumes the conversation in a new process.
 */
export class ProtocolSession implements Session {
  resumed = false;
  readonly #connect: Connect;
  readonly #options: SessionOptions;
  #closed = false;
  #state: JsonObject | undefined;
  #connection: Connection | undefined;
  #turn: Turn | undefined;
  #ended: Promise<unknown> = Promise.resolve();

  constructor(connect: Connect, options: SessionOptions) {
    this.#connect = connect;
    this.#options = options;
    this.#state = options.resume;
  }

  /** Starts a process and runs `prepare` on it. If that fails, the process is ended. */
  async start<T>(signal: AbortSignal, prepare: (connection: Connection) => Promise<T>): Promise<T> {
    if (signal.aborted || this.#closed) throw stoppedError();
    const connection = this.#connect({
      ...this.#options,
      resume: this.#state,
      onEvent: (event) => this.#onEvent(event),
      onRetry: (retry) => this.#onRetry(retry),
      onCommandOutput: (output) => this.#turn?.commands.onCommandOutput(output),
    });
    this.#connection = connection;
    const stop = (): void => void this.#disconnect(0);
    signal.addEventListener("abort", stop);
    try {
      return await prepare(connection);
    } catch (error) {
      await this.#disconnect(0);
      throw signal.aborted ? stoppedError() : error;
    } finally {
      signal.removeEventListener("abort", stop);
    }
  }

  async open(signal: AbortSignal): Promise<Connection> {
    try {
      return await this.start(signal, async (connection) => {
        this.resumed = await connection.startConversation();
        if (this.#state && !this.resumed) this.#notice(CONVERSATION_LOST);
        return connection;
      });
    } catch (error) {
      if (!(error instanceof ConversationLost)) throw error;
      this.#notice(CONVERSATION_LOST);
      this.#state = undefined;
      return this.open(signal);
    }
  }

  async turn(text: string, signal: AbortSignal): Promise<TurnResult> {
    const turn: Turn = {
      reply: "",
      toolCount: 0,
      retries: 0,
      retryingSince: 0,
      commands: new InnerSandboxWatch(),
      endEarly: () => {},
    };
    const cutShort = new Promise<TurnEnd>((resolve) => {
      turn.endEarly = resolve;
    });
    const onAbort = (): void => turn.endEarly({ status: "interrupted" });
    signal.addEventListener("abort", onAbort);
    let connection: Connection | undefined;
    let end: TurnEnd;
    try {
      if (signal.aborted) throw stoppedError();
      if (this.#connection?.process.failure) await this.#disconnect(0);
      connection = this.#connection ?? (await this.open(signal));
      this.#turn = turn;
      end = await this.#exchange(connection, text, cutShort);
      if (this.#options.context.sandbox) end = turn.commands.judge(end);
    } catch (error) {
      await this.#disconnect(0);
      const interrupted = signal.aborted || this.#closed;
      const fault = isOutOfDescriptors(error) ? "overloaded" : undefined;
      end = interrupted
        ? { status: "interrupted" }
        : { status: "failed", error: messageOf(error), errorOutput: outputOf(error), fault };
    }
    signal.removeEventListener("abort", onAbort);
    this.#turn = undefined;
    return { error: null, model: connection?.model ?? null, toolCount: turn.toolCount, reply: turn.reply, ...end };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#disconnect(EXIT_GRACE_MS);
  }

  async #exchange(connection: Connection, text: string, cutShort: Promise<TurnEnd>): Promise<TurnEnd> {
    const own = connection.turn(text);
    const early = await Promise.race([own.then(() => undefined), cutShort]);
    if (early === undefined) return own;
    connection.interrupt();
    // The wait lets the agent report what it has spent.
    const last = await withTimeout(
      own.catch(() => undefined),
      INTERRUPT_GRACE_MS,
    );
    if (last === undefined) await this.#disconnect(0);
    else if (connection.resumable) await this.#disconnect(EXIT_GRACE_MS);
    return early.status === "failed" && last?.status === "completed" ? last : early;
  }

  async #disconnect(graceMs: number): Promise<void> {
    const connection = this.#connection;
    this.#connection = undefined;
    if (connection) this.#ended = connection.process.close(graceMs);
    await this.#ended;
  }

  #onEvent(event: AgentEvent): void {
    if (event.type === "resumable") this.#state = event.state;
    const turn = this.#turn;
    if (turn && PROGRESS.has(event.type)) {
      if (event.type === "text") turn.reply = event.text;
      if (event.type === "tool") turn.toolCount += 1;
      turn.retries = 0;
    }
    this.#options.onEvent(event);
  }

  #onRetry(retry: Retry): void {
    const cause = excerpt(retry.cause);
    this.#notice(`retrying a model call: ${cause}`);
    const turn = this.#turn;
    if (turn === undefined) return;
    const resetAt = retry.delayMs === null ? null : Date.now() + retry.delayMs;
    const end: TurnEnd = {
      status: "failed",
      error: `the model call kept failing: ${cause}`,
      ...classifyFailure(retry.httpStatus, resetAt, retry.fault),
    };
    // Silence after a retry may be a healthy call, so only a further retry can end the turn.
    if (++turn.retries === 1) turn.retryingSince = performance.now();
    if (shouldGiveUp(retry, turn.retries, performance.now() - turn.retryingSince)) turn.endEarly(end);
  }

  #notice(message: string): void {
    this.#options.onEvent({ type: "notice", message });
  }
}

function stoppedError(): RostrumError {
  return new RostrumError("canceled", "stopped before the agent had started");
}

/** Whether to end the turn at this retry: the `count`th with no progress, `elapsedMs` after the first. */
function shouldGiveUp({ httpStatus, delayMs }: Retry, count: number, elapsedMs: number): boolean {
  const refused = httpStatus === 401 || httpStatus === 402 || httpStatus === 403 || httpStatus === 429;
  return (refused && count > REFUSALS_ALLOWED) || Math.max(delayMs ?? 0, elapsedMs) >= RETRY_TIMEOUT_MS;
}
