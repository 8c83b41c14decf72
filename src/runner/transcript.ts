import { randomUUID } from "node:crypto";
import type { AgentEvent } from "../agents/session.ts";
import type { Emit } from "../model/event.ts";
import { LIMITS } from "../model/limits.ts";
import { withinOutputLimit } from "../model/output.ts";
import { withoutCodes } from "../model/terminal-codes.ts";
import { excerpt } from "../model/text.ts";

/** Turns what one agent says and does into the events of the transcript, each within the limit on output. */
export class TranscriptWriter {
  readonly #agent: string;
  readonly #emit: Emit;
  /** By the agent's own id, which another of its sessions may use again. */
  readonly #openCalls = new Map<string, { call_id: string; name: string; detail: string }>();

  constructor(agent: string, emit: Emit) {
    this.#agent = agent;
    this.#emit = emit;
  }

  record(event: AgentEvent): void {
    const agent = this.#agent;
    switch (event.type) {
      case "text":
        return this.#emit({ type: "agent_text", agent, text: withinOutputLimit(withoutCodes(event.text)) });
      case "tool": {
        const { id, name, detail, command, input } = event;
        const call = { call_id: randomUUID(), name: excerpt(name), detail };
        this.#openCalls.set(id, call);
        const whole = {
          ...(command && { command: withinOutputLimit(command) }),
          ...(input && { input: withinOutputLimit(input) }),
        };
        return this.#emit({ type: "agent_tool", agent, ...call, ...whole });
      }
      case "tool_result": {
        const { id, failed, exitCode: exit_code, output } = event;
        const call = this.#openCalls.get(id);
        this.#openCalls.delete(id);
        return (
          call &&
          this.#emit({ type: "tool_finished", agent, ...call, failed, exit_code, output: withinOutputLimit(output) })
        );
      }
      case "denied":
        return this.#emit({ type: "tool_denied", agent, name: excerpt(event.name), detail: event.detail });
      case "exited": {
        const { exitCode: exit_code, failure, stderr } = event;
        return this.#emit({ type: "agent_exited", agent, exit_code, failure, stderr: withinOutputLimit(stderr) });
      }
      case "notice":
        return this.#emit({ type: "agent_notice", agent, message: withinOutputLimit(event.message) });
      case "rate_limits": {
        const fits = JSON.stringify(event.snapshot).length <= 2 * LIMITS.outputEdgeBytes;
        return fits ? this.#emit({ type: "rate_limits", agent, snapshot: event.snapshot }) : undefined;
      }
    }
  }
}
