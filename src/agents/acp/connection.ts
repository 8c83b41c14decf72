import { randomUUID } from "node:crypto";
import { setImmediate as nextTask } from "node:timers/promises";
import {
  type AgentCapabilities,
  type AnyMessage,
  type ClientContext,
  client,
  type InitializeResponse,
  type NewSessionRequest,
  PROTOCOL_VERSION,
  RequestError,
  type SessionConfigOption,
  type SessionNotification,
  type SetSessionConfigOptionResponse,
} from "@agentclientprotocol/sdk";
import * as z from "zod";
import { RostrumError } from "../../model/error.ts";
import { excerpt } from "../../model/text.ts";
import { NO_USAGE } from "../../model/usage.ts";
import { type AgentProcess, startAgentProcess } from "../agent-process.ts";
import { CLIENT_INFO, type Connection, type ConnectionOptions, type TurnEnd } from "../connection.ts";
import { launchOf } from "../launch.ts";
import type { AgentSettings } from "../settings.ts";
import { describeRefusal } from "./failure.ts";
import { type AllowedKinds, allowedKinds, opencodeEnv, permissionResponse } from "./permissions.ts";
import type { ToolServer } from "./tool-server.ts";
import { AcpTurn } from "./turn.ts";

const savedState = z.object({ sessionId: z.string(), cost: z.number() });
/** The SDK checks the rest of each message. */
const rpcMessage = z.custom<AnyMessage>(
  (message) => z.object({ jsonrpc: z.literal("2.0") }).safeParse(message).success,
);

/** ACP does not report retries, so a long silence is all that we can show of them. */
const QUIET_MS = 30_000;

const TOOLS_NOT_LOADED = `the agent did not load Rostrum's tools, so it cannot use the tracker or report that it is blocked; \
check that its settings allow MCP servers (Gemini CLI loads none in a folder that it does not trust)`;

interface OpenedSession {
  readonly sessionId: string;
  readonly configOptions?: SessionConfigOption[] | null;
}

/** Any agent that speaks the Agent Client Protocol. */
export class AcpConnection implements Connection {
  readonly process: AgentProcess;
  model: string | null = null;
  readonly #settings: AgentSettings;
  readonly #options: ConnectionOptions;
  readonly #allowed: AllowedKinds;
  readonly #agent: ClientContext;
  #capabilities: AgentCapabilities = {};
  #sessionId = "";
  /** The session's running cost, as far as we have reported it. */
  #cost = 0;
  #turn: AcpTurn | undefined;
  /** Kept until the first completed turn, by when the agent must have connected to it. */
  #toolServer: ToolServer | undefined;
  #quiet: NodeJS.Timeout | undefined;

  constructor(settings: AgentSettings, options: ConnectionOptions) {
    const { context, onEvent } = options;
    this.#settings = settings;
    this.#options = options;
    this.#allowed = allowedKinds(settings.allowedTools, options.readOnly);
    const launch = launchOf(settings, {
      ...context,
      env: { ...context.env, ...opencodeEnv(this.#allowed, context.cwd) },
    });
    let deliver: (message: AnyMessage) => void;
    const readable = new ReadableStream<AnyMessage>({
      start: (controller) => {
        deliver = (message) => controller.enqueue(message);
      },
    });
    const onMessage = (message: unknown): void => {
      const parsed = rpcMessage.safeParse(message);
      if (parsed.success) deliver(parsed.data);
    };
    this.process = startAgentProcess(settings, launch, { onMessage, onEvent });
    this.#agent = client({ name: CLIENT_INFO.name })
      .onNotification("session/update", ({ params }) => this.#onUpdate(params))
      .onRequest("session/request_permission", ({ params }) =>
        permissionResponse(params.options, this.#turn?.permits(params.toolCall) ?? false),
      )
      .connect({ readable, writable: new WritableStream({ write: (message) => this.process.send(message) }) }).agent;
  }

  get resumable(): boolean {
    return Boolean(this.#capabilities.loadSession || this.#capabilities.sessionCapabilities?.resume);
  }

  async initialize(): Promise<string> {
    const request = { protocolVersion: PROTOCOL_VERSION, clientInfo: CLIENT_INFO, clientCapabilities: {} };
    const reply = await this.#answer("initialize", this.#agent.request<InitializeResponse>("initialize", request));
    if (reply.protocolVersion !== PROTOCOL_VERSION) {
      const what = `agent \`${this.#settings.name}\` speaks ACP version ${reply.protocolVersion}`;
      throw new RostrumError("response_error", `${what}; use a release of it that speaks version ${PROTOCOL_VERSION}`);
    }
    this.#capabilities = reply.agentCapabilities ?? {};
    return reply.agentInfo ? excerpt(`${reply.agentInfo.name} ${reply.agentInfo.version}`) : "an ACP agent";
  }

  async startConversation(): Promise<boolean> {
    await this.initialize();
    const { context, tools } = this.#options;
    const setup: NewSessionRequest = { cwd: context.cwd, mcpServers: [] };
    if (tools.length > 0) {
      const { serveTools, transportFor } = await import("./tool-server.ts");
      const transport = transportFor(this.#capabilities, { ...context.env, ...this.#settings.env });
      this.#toolServer = await serveTools(this.#options, transport, this.process.exited, context.sandbox);
      setup.mcpServers.push(this.#toolServer.address);
    }
    const resumed = await this.#resume(setup);
    const opened = resumed ?? (await this.#answer("session/new", this.#agent.request("session/new", setup)));
    this.#sessionId = opened.sessionId;
    const offered = await this.#select("model", "model", opened.configOptions ?? []);
    await this.#select("effort", "thought_level", offered);
    const model = offered.find(({ category }) => category === "model");
    this.model = model ? String(model.currentValue) : null;
    return resumed !== undefined;
  }

  async turn(text: string): Promise<TurnEnd> {
    const { onEvent } = this.#options;
    const sessionId = this.#sessionId;
    const turn = new AcpTurn(this.#options, this.#allowed);
    this.#turn = turn;
    onEvent({ type: "turn_accepted", sessionId, turnId: randomUUID() });
    this.#save();
    const message = "the agent has been quiet for 30 s; it may be running a long command or retrying a model call";
    this.#quiet = setTimeout(onEvent, QUIET_MS, { type: "notice", message });
    // In ACP a prompt that starts with a slash is a command to the agent.
    const prompt = [{ type: "text" as const, text: /^\s*\//.test(text) ? `Your task:\n${text}` : text }];
    // The SDK delivers a reply before the updates that arrived with it, so wait one task for those.
    const replied = this.#agent.request("session/prompt", { sessionId, prompt }).finally(nextTask);
    try {
      const end = turn.end(await this.process.wait(Promise.race([replied, turn.usedForbiddenTool])));
      if (end.status === "completed") {
        if (this.#toolServer?.wasReached() === false) onEvent({ type: "notice", message: TOOLS_NOT_LOADED });
        this.#toolServer = undefined;
      }
      return end;
    } catch (error) {
      if (error instanceof RequestError) return turn.fail(error);
      throw error;
    } finally {
      clearTimeout(this.#quiet);
      this.#turn = undefined;
    }
  }

  interrupt(): void {
    this.#agent.notify("session/cancel", { sessionId: this.#sessionId }).catch(() => {});
  }

  async #resume(setup: NewSessionRequest): Promise<OpenedSession | undefined> {
    const saved = savedState.safeParse(this.#options.resume).data;
    if (saved === undefined || !this.resumable) return undefined;
    const { sessionId } = saved;
    const method = this.#capabilities.sessionCapabilities?.resume ? "session/resume" : "session/load";
    try {
      // `session/load` replays the history, which must have passed before a turn listens.
      const reply = await this.process.waitForReply(
        this.#agent.request(method, { ...setup, sessionId }).finally(nextTask),
        method,
      );
      this.#cost = saved.cost;
      return { sessionId, configOptions: reply?.configOptions };
    } catch (error) {
      if (error instanceof RequestError) return undefined;
      throw error;
    }
  }

  /** Applies a setting, if it was given, and returns the options as they then stand. */
  async #select(
    key: "model" | "effort",
    category: string,
    offered: SessionConfigOption[],
  ): Promise<SessionConfigOption[]> {
    const { name, [key]: value } = this.#settings;
    if (value === null) return offered;
    const option = offered.find((each) => each.category === category);
    if (option === undefined) {
      const remedy = `remove \`${key}\`, and set it in the agent's \`command\` or its own settings`;
      throw new RostrumError("response_error", `agent \`${name}\` offers no choice of ${key} over ACP; ${remedy}`);
    }
    const choice = { sessionId: this.#sessionId, configId: option.id, value };
    const reply = this.#agent.request<SetSessionConfigOptionResponse>("session/set_config_option", choice);
    return (await this.#answer(`${key} = ${value}`, reply)).configOptions;
  }

  async #answer<T>(what: string, reply: Promise<T>): Promise<T> {
    try {
      return await this.process.waitForReply(reply, what);
    } catch (error) {
      if (error instanceof RostrumError) throw error;
      const output = `: ${describeRefusal(error)}`;
      const refusal = `agent \`${this.#settings.name}\` refused \`${what}\`${output}`;
      throw new RostrumError("response_error", `${refusal}; check its settings, and that it is signed in`, { output });
    }
  }

  #save(): void {
    this.#options.onEvent({ type: "resumable", state: { sessionId: this.#sessionId, cost: this.#cost } });
  }

  #onUpdate({ sessionId, update }: SessionNotification): void {
    if (sessionId !== this.#sessionId) return;
    if (update.sessionUpdate !== "usage_update") {
      if (this.#turn) this.#quiet?.refresh();
      this.#turn?.onUpdate(update);
    } else if (update.cost?.currency === "USD" && update.cost.amount > this.#cost) {
      const cost_usd = update.cost.amount - this.#cost;
      this.#cost = update.cost.amount;
      this.#options.onEvent({ type: "spent", usage: NO_USAGE, cost_usd });
      this.#save();
    }
  }
}
