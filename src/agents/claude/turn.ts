import * as z from "zod";
import type { TurnEnd } from "../connection.ts";
import { QuietWork } from "../quiet-work.ts";
import type { AgentEvent } from "../session.ts";
import type { StreamEvent, WorkMessage } from "./messages.ts";

/** This tool is withheld, since nobody can answer it, but a model may call it all the same. */
const QUESTION_TOOL = "AskUserQuestion";
const questionInput = z.object({ questions: z.array(z.object({ question: z.string() })).min(1) });

/** Follows the work of one turn, to tell whether some is under way in silence, and when all of it is over. */
export class ClaudeTurn {
  readonly ended: Promise<TurnEnd>;
  #end: (end: TurnEnd) => void = () => {};
  readonly #onEvent: (event: AgentEvent) => void;
  /** `thinking`, `compacting`, and the ids of running sub-agents, whose model calls are not streamed. */
  readonly #quiet: QuietWork<string>;
  /** Null until the turn has had a task in the background. */
  #background: readonly string[] | null = null;
  #reportsIdle = false;
  #held: TurnEnd | undefined;
  #question: string | undefined;

  constructor(onEvent: (event: AgentEvent) => void) {
    this.#onEvent = onEvent;
    this.#quiet = new QuietWork(onEvent);
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
  }

  onWork(message: WorkMessage): void {
    switch (message.subtype) {
      case "status":
        return this.#quiet.set("compacting", message.status === "compacting");
      case "task_started":
        return this.#quiet.set(message.task_id, message.task_type === "local_agent");
      case "task_notification":
        return this.#quiet.set(message.task_id, false);
      case "background_tasks_changed":
        this.#background = message.tasks.map(({ description }) => description);
        return;
      case "session_state_changed":
        this.#reportsIdle = true;
        if (message.state === "idle" && this.#held && this.#background?.length === 0) this.#end(this.#held);
    }
  }

  onStream({ type, content_block: block }: StreamEvent): void {
    if (type === "ping") return;
    if (type !== "content_block_delta") this.#quiet.set("thinking", block?.type.endsWith("thinking") === true);
    this.#onEvent({ type: "progress" });
  }

  onRetry(): void {
    this.#quiet.set("thinking", false);
  }

  /** A question stands unless the agent goes on working after it. */
  onToolCall(name: string, input: unknown): void {
    const asked = name === QUESTION_TOOL ? questionInput.safeParse(input).data : undefined;
    this.#question = asked?.questions.map(({ question }) => question).join("\n");
  }

  /** When a background task ends, Claude Code calls the model again and gives another result. The last one counts. */
  onResult(end: TurnEnd): void {
    if (end.status !== "completed") return this.#end(end);
    this.#held = { ...end, ...(this.#question !== undefined && { question: this.#question }) };
    if (this.#background?.length) {
      this.#onEvent({ type: "notice", message: `waiting for work in the background: ${this.#background.join(", ")}` });
    } else if (this.#background === null || !this.#reportsIdle) this.#end(this.#held);
  }
}
