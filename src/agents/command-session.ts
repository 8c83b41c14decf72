import { randomUUID } from "node:crypto";
import { runCommand } from "../process/command.ts";
import { type ExecContext, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { exitError, launchOf, notFoundError } from "./launch.ts";
import type { Session, SessionOptions, TurnResult } from "./session.ts";
import { type AgentSettings, programOf } from "./settings.ts";

/** Far more than a hook's output keeps, since a verdict may stand anywhere in a long reply. */
const REPLY_EDGE_BYTES = 1024 * 1024;

/** An agent that is one run of a command for each turn: the prompt on stdin, the reply on stdout. */
export function openCommandSession(settings: AgentSettings, { context, onEvent }: SessionOptions): Session {
  const sessionId = randomUUID();
  const processes = new ProcessTree(sessionId);
  const launch = launchOf(settings, { ...context, env: ownedBy(context.env, sessionId) });
  let turns = 0;
  let closed = false;

  async function turn(text: string, signal: AbortSignal): Promise<TurnResult> {
    const blank = { reply: "", error: null, model: settings.model, toolCount: null };
    if (signal.aborted || closed) return { ...blank, status: "interrupted" };
    onEvent({ type: "turn_accepted", sessionId, turnId: String(++turns) });
    const ran = await runCommand(launch, { stdin: text, signal, edgeBytes: REPLY_EDGE_BYTES });
    const reply = ran.stdout.trimEnd();
    if (reply !== "") onEvent({ type: "text", text: reply });
    onEvent({ type: "exited", exitCode: ran.exitCode, failure: ran.failure, stderr: ran.stderr });
    if (ran.failure === null) return { ...blank, reply, status: "completed" };
    if (signal.aborted || closed) return { ...blank, reply, status: "interrupted" };
    const { message, output } = exitError(settings, ran.exitCode, ran.failure, ran.stderr);
    return { ...blank, reply, status: "failed", error: message, errorOutput: output };
  }

  async function close(): Promise<void> {
    closed = true;
    if (turns > 0) await processes.end();
  }

  return { resumed: false, turn, close };
}

/** Finds the command's program without running it. */
export async function findCommand(settings: AgentSettings, context: ExecContext): Promise<string> {
  const program = programOf(settings.command);
  const lookUp = launchOf({ ...settings, command: "command -v --" }, context, [program ?? "bash"]);
  const found = await runCommand(lookUp);
  if (found.failure !== null) throw notFoundError(settings);
  return program === null ? "a shell script, whose programs are not known until it runs" : found.stdout.trim();
}
