// How each kind of agent opens its own terminal interface on a conversation that Rostrum began.
import { basename } from "node:path";
import * as z from "zod";
import { RostrumError } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { type AgentSettings, programOf } from "./settings.ts";

/** The agent chose the id, so it must not pass for an option. */
const conversationId = z.string().regex(/^\w[\w-]*$/);

interface TerminalSession {
  readonly command: string;
  readonly args: readonly string[];
}

/** `state` is the session's last `resumable` one. Throws if the agent has no terminal interface that Rostrum knows. */
export function terminalSessionOf(agent: AgentSettings, state: JsonObject, sandboxed: boolean): TerminalSession {
  const { name, kind, command, model, effort } = agent;
  const refuse = (why: string): never => {
    throw new RostrumError("not_steerable", `the agent ${name} ${why}; use \`rostrum say\`, or work in its workspace`);
  };
  const id = conversationId.safeParse(state.threadId ?? state.sessionId).data ?? refuse("has no usable conversation");
  const option = (flag: string, value: string | null): string[] => (value === null ? [] : [`--${flag}=${value}`]);
  const replacing = (subcommand: string, by: string): string => {
    const word = new RegExp(String.raw`(?<=\s)${subcommand}(?=\s|$)`);
    if (word.test(command)) return command.replace(word, by);
    return refuse(`has no \`${subcommand}\` in its \`command\`, so Rostrum cannot tell how to open it in a terminal`);
  };
  if (kind === "codex") {
    // Codex's own sandbox cannot start inside Rostrum's.
    const args = [...option("model", model), ...option("sandbox", sandboxed ? "danger-full-access" : null), id];
    // A shared background server would go on with the conversation after the issue has been handed back.
    return { command: replacing("app-server", "resume"), args: ["--no-daemon", ...args] };
  }
  if (kind === "claude") {
    // As in a run, the repository's settings are left out: the agent may have written hooks there.
    const args = ["--setting-sources=user", ...option("model", model), ...option("effort", effort), `--resume=${id}`];
    return { command, args };
  }
  if (kind === "acp" && basename(programOf(command) ?? "") === "opencode")
    return { command: replacing("acp", ""), args: [`--session=${id}`] };
  return refuse("has no terminal session that Rostrum can open; Codex, Claude Code and opencode do");
}
