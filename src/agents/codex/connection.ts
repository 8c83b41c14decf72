import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { codeOf, messageOf } from "../../model/error.ts";
import { isMap, type JsonObject } from "../../model/json.ts";
import { excerpt } from "../../model/text.ts";
import type { AgentProcess } from "../agent-process.ts";
import { CLIENT_INFO, type Connection, type ConnectionOptions, type TurnEnd } from "../connection.ts";
import { launchOf } from "../launch.ts";
import type { SessionOptions } from "../session.ts";
import type { CodexSettings } from "../settings.ts";
import { isZero, type Tokens, usageOf } from "../tokens.ts";
import { DeniedCalls } from "./denied-calls.ts";
import { type Item, itemOf, limitsUpdate, resetOf, retryOf, TURN_ENDS, turnEndOf } from "./messages.ts";
import { Rpc } from "./rpc.ts";
import { answerRequest } from "./server-requests.ts";
import { type CodexPolicy, codexLimits } from "./settings.ts";
import { completedEvent, startedEvent } from "./tool-calls.ts";
import { CodexTurn } from "./turn.ts";
import { totalsSchema, UsageCounter } from "./usage.ts";

const initializeReply = z.object({ userAgent: z.string().optional() }).nullish();
const threadReply = z.object({ thread: z.object({ id: z.string() }), model: z.string().nullish() });
const turnReply = z.object({ turn: z.object({ id: z.string() }) });
const savedState = z.object({ threadId: z.string(), totals: totalsSchema });

const PROGRESS = /^(item|turn|hook)\//;

/** Codex, through `codex app-server`. */
export class CodexConnection implements Connection {
  readonly process: AgentProcess;
  readonly resumable = true;
  model: string | null;
  readonly #settings: CodexSettings;
  readonly #options: ConnectionOptions;
  readonly #rpc: Rpc;
  readonly #deniedByThread = new Map<string, DeniedCalls>();
  #threadId = "";
  #usage = new UsageCounter({});
  #resetAt: number | null = null;
  #accepted: Promise<string> | undefined;
  #turn: CodexTurn | undefined;
  #isEmpty = true;

  constructor(settings: CodexSettings, options: ConnectionOptions) {
    this.#settings = settings;
    this.#options = options;
    this.model = settings.model;
    const approves = settings.policy.approval === "never" && mayWrite(settings, options);
    this.#rpc = new Rpc(settings, launchOf(settings, options.context), {
      onNotification: (method, params) => this.#onNotification(method, params),
      onRequest: (method, params) => answerRequest(method, params, { ...options, approves }),
      onEvent: options.onEvent,
    });
    this.process = this.#rpc.agentProcess;
  }

  async initialize(): Promise<string> {
    const capabilities = { experimentalApi: true };
    const reply = await this.#rpc.request("initialize", { clientInfo: CLIENT_INFO, capabilities }, initializeReply);
    this.process.send({ method: "initialized", params: {} });
    const version = /\/(\d\S*)/.exec(reply?.userAgent ?? "")?.[1];
    return version === undefined ? "Codex" : `Codex ${version}`;
  }

  async startConversation(): Promise<boolean> {
    const { tools, title } = this.#options;
    const params = threadParams(this.#settings, this.#options);
    await this.initialize();
    const resumed = await this.#resume(params);
    const dynamicTools = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    const start = { ...params, dynamicTools, experimentalRawEvents: true };
    const reply =
      resumed ?? (await this.#rpc.request("thread/start", start, threadReply, this.#settings.startTimeoutMs));
    this.#threadId = reply.thread.id;
    this.#isEmpty = resumed === undefined;
    this.model = reply.model ?? this.model;
    if (title && !resumed) this.#rpc.post("thread/name/set", { threadId: this.#threadId, name: title });
    return resumed !== undefined;
  }

  async turn(text: string): Promise<TurnEnd> {
    const { context, replySchema, onEvent } = this.#options;
    const { approval, turnSandbox } = policyFor(this.#settings, this.#options);
    // The turn's end may come in the same read as the reply that starts it.
    const turn = new CodexTurn(this.#threadId, onEvent);
    this.#turn = turn;
    const params = {
      threadId: this.#threadId,
      input: [{ type: "text", text }],
      cwd: context.cwd,
      approvalPolicy: approval,
      sandboxPolicy: turnSandbox,
      effort: this.#settings.effort ?? undefined,
      outputSchema: replySchema,
    };
    const first = this.#isEmpty || this.#accepted === undefined;
    this.#accepted = this.#rpc.request("turn/start", params, turnReply).then((reply) => reply.turn.id);
    try {
      onEvent({ type: "turn_accepted", sessionId: this.#threadId, turnId: await this.#accepted });
    } catch (error) {
      if (codeOf(error) !== "input_too_large") throw error;
      return { status: "failed", error: messageOf(error), fault: "input_too_large" };
    }
    if (first) this.#save();
    const end = await this.process.wait(turn.ended);
    this.#interruptSubAgents();
    this.#turn = undefined;
    return end;
  }

  interrupt(): void {
    this.#turn?.onInterrupt();
    this.#interruptSubAgents();
    this.#accepted?.then(
      (turnId) => this.#rpc.post("turn/interrupt", { threadId: this.#threadId, turnId }),
      () => {},
    );
  }

  #interruptSubAgents(): void {
    for (const [threadId, turnId] of this.#turn?.subAgents ?? []) {
      if (turnId !== undefined) this.#rpc.post("turn/interrupt", { threadId, turnId });
    }
  }

  async #resume(params: object): Promise<z.output<typeof threadReply> | undefined> {
    const saved = savedState.safeParse(this.#options.resume).data;
    if (saved === undefined) return undefined;
    [this.#threadId, this.#usage] = [saved.threadId, new UsageCounter(saved.totals)];
    try {
      const resume = { ...params, threadId: saved.threadId, excludeTurns: true };
      return await this.#rpc.request("thread/resume", resume, threadReply, this.#settings.startTimeoutMs);
    } catch (error) {
      if (codeOf(error) !== "response_error") throw error;
      this.#usage = new UsageCounter({});
      return undefined;
    }
  }

  #save(): void {
    this.#options.onEvent({ type: "resumable", state: { threadId: this.#threadId, totals: this.#usage.totals } });
  }

  #onNotification(method: string, params: unknown): void {
    const { onEvent, onRetry } = this.#options;
    const fields = isMap(params) ? params : {};
    const threadId = typeof fields.threadId === "string" ? fields.threadId : this.#threadId;
    if (TURN_ENDS.has(method)) {
      const facts = { resetAt: this.#resetAt, isEmpty: this.#isEmpty };
      this.#turn?.onTurnEnded(threadId, turnEndOf(method, params, facts));
    } else if (method === "turn/started")
      this.#turn?.onTurnStarted(threadId, turnReply.safeParse(params).data?.turn.id);
    else if (method === "rawResponse/completed") this.#onSpent(this.#usage.onCall(threadId, params));
    else if (method === "thread/tokenUsage/updated") {
      this.#onSpent(this.#usage.onTotal(threadId, params));
      this.#save();
    } else if (method === "account/rateLimits/updated") this.#onLimits(params);
    else if (method === "error") {
      const retry = retryOf(params);
      if (retry === undefined) return;
      this.#turn?.onRetry(threadId);
      onRetry(retry);
    } else if (method === "warning" || method === "configWarning") {
      onEvent({ type: "notice", message: excerpt(String(fields.message ?? fields.summary)) });
    } else if (method === "item/started") this.#onItemStarted(threadId, itemOf(params));
    else if (method === "item/completed") this.#onItemCompleted(threadId, itemOf(params));
    else if (method === "rawResponseItem/completed") {
      for (const event of this.#deniedCalls(threadId).onRawItem(params)) onEvent(event);
    } else if (PROGRESS.test(method)) onEvent({ type: "progress" });
  }

  #onItemStarted(threadId: string, item: Item): void {
    this.#deniedCalls(threadId).onItemStarted(item);
    this.#options.onEvent(startedEvent(threadId, item));
    this.#turn?.onItemStarted(threadId, item);
  }

  #onItemCompleted(threadId: string, item: Item): void {
    const { onEvent } = this.#options;
    const text = threadId === this.#threadId && item.type === "agentMessage" ? item.text : undefined;
    onEvent(text ? { type: "text", text } : completedEvent(threadId, item));
    for (const event of this.#deniedCalls(threadId).onItemCompleted(item)) onEvent(event);
    if (item.type === "commandExecution") this.#options.onCommandOutput(item.aggregatedOutput ?? "");
    this.#turn?.onItemCompleted(threadId, item);
  }

  #deniedCalls(threadId: string): DeniedCalls {
    const sandboxed = policyFor(this.#settings, this.#options).turnSandbox.type !== "dangerFullAccess";
    const calls = this.#deniedByThread.get(threadId) ?? new DeniedCalls(sandboxed, this.#options.onCommandOutput);
    this.#deniedByThread.set(threadId, calls);
    return calls;
  }

  #onSpent(tokens: Tokens): void {
    if (isZero(tokens)) return;
    this.#isEmpty = false;
    this.#options.onEvent({ type: "spent", usage: usageOf(tokens), cost_usd: null });
  }

  #onLimits(params: unknown): void {
    const snapshot = limitsUpdate.safeParse(params).data?.rateLimits;
    if (snapshot === undefined) return;
    this.#resetAt = resetOf(snapshot);
    this.#options.onEvent({ type: "rate_limits", snapshot });
  }
}

type ThreadOptions = Pick<SessionOptions, "context" | "readOnly">;

function allows({ allowedTools }: CodexSettings, tool: string): boolean {
  return allowedTools?.includes(tool) ?? true;
}

function mayWrite(settings: CodexSettings, { readOnly }: ThreadOptions): boolean {
  return !readOnly && allows(settings, "edit");
}

function policyFor(settings: CodexSettings, options: ThreadOptions): CodexPolicy {
  if (options.context.sandbox) {
    const networkAccess = codexLimits(settings).offline ? "restricted" : "enabled";
    const approval = mayWrite(settings, options) ? settings.policy.approval : "never";
    return { approval, threadSandbox: "danger-full-access", turnSandbox: { type: "externalSandbox", networkAccess } };
  }
  if (mayWrite(settings, options)) return settings.policy;
  const networkAccess = settings.policy.turnSandbox.networkAccess === true;
  return { approval: "never", threadSandbox: "read-only", turnSandbox: { type: "readOnly", networkAccess } };
}

/** What both `thread/start` and `thread/resume` take. */
function threadParams(settings: CodexSettings, options: ThreadOptions): JsonObject {
  const { approval, threadSandbox } = policyFor(settings, options);
  const { cwd } = options.context;
  const config = {
    // With a goal, Codex would start turns of its own, outside the run's limits.
    "features.goals": false,
    // A reviewer takes neither settings nor instructions from the work that it reviews.
    ...(options.readOnly && { projects: { [cwd]: { trust_level: "untrusted" } } }),
    ...(!allows(settings, "shell") && { "features.shell_tool": false }),
    ...(!allows(settings, "web_search") && { web_search: "disabled" }),
    // Codex starts from a login shell already. Another, or its snapshot of one, would read the hidden variables back
    // from the user's profile, and could reset PATH.
    allow_login_shell: false,
    "features.shell_snapshot": false,
  };
  return {
    // Naming a folder here makes Codex trust it, and run the programs that its `.codex` settings list outside the
    // sandbox. Left out, it is still the process's own folder and that of each turn.
    ...(!existsSync(join(cwd, ".codex")) && { cwd }),
    approvalPolicy: approval,
    sandbox: threadSandbox,
    config,
    ...(settings.model !== null && { model: settings.model }),
  };
}
