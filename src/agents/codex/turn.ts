import type { TurnEnd } from "../connection.ts";
import { QuietWork } from "../quiet-work.ts";
import type { AgentEvent } from "../session.ts";
import type { Item } from "./messages.ts";

/** Between the start and the end of such an item, Codex may send nothing for many minutes. */
const QUIET_ITEMS = new Set(["reasoning", "sleep", "contextCompaction", "collabAgentToolCall", "commandExecution"]);

/** One turn of Rostrum's: a turn of its own thread, and those of the sub-agents, which can outlast it. */
export class CodexTurn {
  readonly ended: Promise<TurnEnd>;
  /** The sub-agents at work, by thread, each with its turn's id once that is known. */
  readonly subAgents = new Map<string, string | undefined>();
  readonly #threadId: string;
  readonly #onEvent: (event: AgentEvent) => void;
  /** Each is its thread, its type and its id, with spaces between. */
  readonly #quiet: QuietWork<string>;
  readonly #questions: string[] = [];
  /** How the turn will end, once its own thread is done. */
  #end: TurnEnd | undefined;
  #resolve: (end: TurnEnd) => void = () => {};

  constructor(threadId: string, onEvent: (event: AgentEvent) => void) {
    this.#threadId = threadId;
    this.#onEvent = onEvent;
    this.#quiet = new QuietWork(onEvent);
    this.ended = new Promise((resolve) => {
      this.#resolve = resolve;
    });
  }

  onTurnStarted(threadId: string, turnId: string | undefined): void {
    if (threadId !== this.#threadId) this.subAgents.set(threadId, turnId);
  }

  onItemStarted(threadId: string, { id, type, kind, agentThreadId }: Item): void {
    // This comes before the sub-agent's own `turn/started`, which the end of its parent's turn could overtake.
    if (kind === "started" && agentThreadId && !this.subAgents.has(agentThreadId)) {
      this.subAgents.set(agentThreadId, undefined);
    }
    if (id !== undefined && QUIET_ITEMS.has(type)) this.#quiet.set(`${threadId} ${type} ${id}`, true);
  }

  onItemCompleted(threadId: string, { id, type, text, questions }: Item): void {
    if (threadId === this.#threadId && questions?.length) {
      this.#questions.push(text || questions.map(({ title }) => title).join("\n"));
    }
    this.#quiet.set(`${threadId} ${type} ${id}`, false);
  }

  /** The reasoning of a model call that broke off is never completed. */
  onRetry(threadId: string): void {
    this.#forgetQuiet(`${threadId} reasoning `);
  }

  onTurnEnded(threadId: string, end: TurnEnd): void {
    this.#forgetQuiet(`${threadId} `);
    if (threadId === this.#threadId) this.#onOwnEnd(end);
    else if (this.subAgents.delete(threadId) && end.status === "failed" && this.#end?.status === "completed") {
      // Its parent has finished, and so will never hear that this part of the work is missing.
      this.#end = { ...end, error: `a sub-agent failed: ${end.error}` };
    }
    if (this.#end && (this.#end.status !== "completed" || this.subAgents.size === 0)) this.#resolve(this.#end);
  }

  /** A turn whose sub-agents are cut off has not completed, even if its own thread has. */
  onInterrupt(): void {
    if (this.#end?.status === "completed") this.#end = { status: "interrupted" };
  }

  #onOwnEnd(end: TurnEnd): void {
    this.#end = end;
    if (end.status !== "completed") return;
    if (this.#questions.length > 0) this.#end = { ...end, question: this.#questions.join("\n") };
    if (this.subAgents.size > 0) this.#onEvent({ type: "notice", message: "waiting for its sub-agents to finish" });
  }

  #forgetQuiet(prefix: string): void {
    for (const work of this.#quiet.underWay) if (work.startsWith(prefix)) this.#quiet.set(work, false);
  }
}
