import { noSuchTool } from "../model/tool.ts";
import type { ExecContext } from "../process/environment.ts";
import type { Connect } from "./connection.ts";
import { ProtocolSession } from "./protocol-session.ts";
import type { Session, SessionOptions } from "./session.ts";
import type { AgentSettings } from "./settings.ts";

/** Starts an agent. Rejects with a `RostrumError` that says how to fix the cause, and leaves no process behind. */
export async function openSession(settings: AgentSettings, options: SessionOptions): Promise<Session> {
  if (settings.kind === "command") return (await import("./command-session.ts")).openCommandSession(settings, options);
  const session = new ProtocolSession(await connectorOf(settings), options);
  await session.open(options.signal);
  return session;
}

/** Proves that an agent can start, with no model call, and describes it. Rejects as `openSession` does. */
export async function probeAgent(settings: AgentSettings, context: ExecContext): Promise<string> {
  if (settings.kind === "command") return (await import("./command-session.ts")).findCommand(settings, context);
  const { signal } = new AbortController();
  const session = new ProtocolSession(await connectorOf(settings), {
    context,
    readOnly: true,
    tools: [],
    callTool: noSuchTool,
    onEvent: () => {},
    signal,
  });
  const description = await session.start(signal, (connection) => connection.initialize());
  await session.close();
  return description;
}

async function connectorOf(settings: AgentSettings): Promise<Connect> {
  if (settings.kind === "codex") {
    const { CodexConnection } = await import("./codex/connection.ts");
    return (options) => new CodexConnection(settings, options);
  }
  if (settings.kind === "claude") {
    const { ClaudeConnection } = await import("./claude/connection.ts");
    return (options) => new ClaudeConnection(settings, options);
  }
  const { AcpConnection } = await import("./acp/connection.ts");
  return (options) => new AcpConnection(settings, options);
}
