import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer, type Server, type Socket } from "node:net";
import type { AgentCapabilities, McpServer } from "@agentclientprotocol/sdk";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { isSameSecret } from "../../model/fingerprint.ts";
import type { Env, SandboxAccess } from "../../process/environment.ts";
import { CLIENT_INFO } from "../connection.ts";
import { type HostTools, mcpServerOf } from "../mcp-server.ts";

const LOOPBACK = "127.0.0.1";
const MOST_CONNECTIONS = 64;

/** An agent that is offered stdio starts this to reach us. */
const BRIDGE = `
const socket = require("node:net").connect(Number(process.env.ROSTRUM_TOOLS_PORT), "${LOOPBACK}");
socket.write(process.env.ROSTRUM_TOOLS_KEY);
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("close", () => process.exit());
`;

export interface ToolServer {
  /** What the agent is told in `mcpServers`. */
  readonly address: McpServer;
  /** ACP does not say whether an agent took a server, so this is the only sign. */
  wasReached(): boolean;
}

type Admit = (transport: Transport) => Promise<void>;

/**
 * ACP requires stdio of every agent, yet Copilot ignores such a server, so HTTP goes first where the agent has it. It is
 * not used if the agent might send its requests, and the key, through a proxy.
 */
export function transportFor({ mcpCapabilities }: AgentCapabilities, env: Env): "http" | "stdio" {
  const valuesOf = (pattern: RegExp): string[] =>
    Object.entries(env).flatMap(([name, value]) => (pattern.test(name) && value ? value : []));
  const exceptions = valuesOf(/^no_proxy$/i);
  const isExempt = exceptions.length > 0 && exceptions.every((list) => list.split(/[\s,]+/).includes(LOOPBACK));
  const isDirect = valuesOf(/^(https?|all)_proxy$/i).length === 0 || isExempt;
  return mcpCapabilities?.http && isDirect ? "http" : "stdio";
}

/** Serves the host's tools on the agent's loopback, to whoever has this session's key, until `ended`. */
export async function serveTools(
  tools: HostTools,
  transport: "http" | "stdio",
  ended: Promise<unknown>,
  sandbox?: SandboxAccess,
): Promise<ToolServer> {
  const key = randomBytes(32).toString("hex");
  let reached = false;
  const admit: Admit = (client) => {
    reached = true;
    return mcpServerOf(tools).connect(client);
  };
  const server =
    transport === "http"
      ? createHttpServer((request, response) => {
          answer(request, response, key, admit).catch(() => response.destroy());
        })
      : createServer((socket) => readKey(socket, key, admit));
  const port = await listenUntil(server, ended, sandbox);
  return { address: addressOf(transport, port, key), wasReached: () => reached };
}

function addressOf(transport: "http" | "stdio", port: number, key: string): McpServer {
  const { name } = CLIENT_INFO;
  if (transport === "http") {
    const headers = [{ name: "Authorization", value: `Bearer ${key}` }];
    return { type: "http", name, url: `http://${LOOPBACK}:${port}/mcp`, headers };
  }
  const env = [
    { name: "ROSTRUM_TOOLS_PORT", value: String(port) },
    { name: "ROSTRUM_TOOLS_KEY", value: key },
  ];
  return { name, command: process.execPath, args: ["-e", BRIDGE], env };
}

async function listenUntil(
  server: Server,
  ended: Promise<unknown>,
  sandbox: SandboxAccess | undefined,
): Promise<number> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  });
  const listener = (await sandbox?.listen())?.on("connection", (socket) => server.emit("connection", socket)) ?? server;
  if (listener === server) await once(server.listen(0, LOOPBACK), "listening");
  // Code in a sandbox must not be able to use up Rostrum's descriptors.
  else listener.maxConnections = MOST_CONNECTIONS;
  void ended.then(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  const address = listener.address();
  return typeof address === "object" && address ? address.port : 0;
}

function readKey(socket: Socket, key: string, admit: Admit): void {
  const offered: Buffer | null = socket.read(key.length);
  if (offered === null) socket.once("readable", () => readKey(socket, key, admit));
  else if (isSameSecret(offered.toString(), key)) void admit(new StdioServerTransport(socket, socket));
  else socket.destroy();
}

/** Each request stands alone, since the server keeps no state and sends nothing unasked. */
async function answer(request: IncomingMessage, response: ServerResponse, key: string, admit: Admit): Promise<void> {
  if (!isSameSecret(request.headers.authorization ?? "", `Bearer ${key}`)) response.writeHead(403).end();
  else if (request.method !== "POST") response.writeHead(405, { allow: "POST" }).end();
  else {
    const transport = new StreamableHTTPServerTransport();
    response.on("close", () => void transport.close());
    await admit(transport);
    await transport.handleRequest(request, response);
  }
}
