import * as z from "zod";
import type { AgentEvent, Session, TurnResult } from "../agents/session.ts";
import { type AgentSettings, abilitiesOf } from "../agents/settings.ts";
import { declares } from "../hooks/declaration.ts";
import { VERDICT_SCHEMA } from "../hooks/verdict.ts";
import { withinOutputLimit } from "../model/output.ts";
import { blockedReason } from "../model/reasons.ts";
import { excerpt } from "../model/text.ts";
import { type ToolResult, type ToolSpec, toolFailure } from "../model/tool.ts";
import { addUsage, costOf, NO_USAGE, type Usage } from "../model/usage.ts";
import { interruptionOf, type Outcome, outcomeOf } from "./outcome.ts";
import type { SessionRequest } from "./ports.ts";
import { AFTER_URGENT, HANDED_BACK, RESUMPTION } from "./prompts.ts";
import { scopeOf } from "./render-context.ts";
import type { Run } from "./run.ts";
import { TranscriptWriter } from "./transcript.ts";
import { TurnLimit } from "./turn-limit.ts";
import { UrgentWatch } from "./urgent-messages.ts";
import { Watchdog } from "./watchdog.ts";

const REPORT_BLOCKED: ToolSpec = {
  name: "report_blocked",
  description:
    "Set the issue aside for a person, if you lack access or a decision, or the task contradicts itself. Then end your turn.",
  inputSchema: {
    type: "object",
    properties: { reason: { type: "string", description: "What they must do or decide." } },
    required: ["reason"],
  },
};

const blockedInput = z.object({ reason: z.string().trim().min(1) });

interface Turn {
  readonly watchdog: Watchdog;
  usage: Usage;
  /** The model has answered, so the prompt is sure to be in the conversation. */
  answered: boolean;
  ids: { readonly sessionId: string; readonly turnId: string } | null;
}

/** Runs when a turn has ended, before its observers do. An outcome that it gives takes the place of the reply. */
export type TurnCheck = () => Promise<Outcome | undefined>;

/** One agent's session in a run. The agent starts with the first turn, so a prompt that fails starts nothing. */
export class TurnRunner {
  readonly #run: Run;
  readonly #agent: AgentSettings;
  readonly #cwd: string;
  readonly #reviewing: boolean;
  readonly #limit: TurnLimit;
  readonly #transcript: TranscriptWriter;
  #session: Session | undefined;
  #turn: Turn | undefined;
  #blocked: string | undefined;
  /** An agent may report tokens and their cost in separate events, and its `price` must not count them again. */
  #reportsCost = false;

  constructor(run: Run, agent: AgentSettings, cwd: string, role: "worker" | "reviewer") {
    this.#run = run;
    this.#agent = agent;
    this.#cwd = cwd;
    this.#reviewing = role === "reviewer";
    this.#limit = new TurnLimit(agent.name, run.emit);
    this.#transcript = new TranscriptWriter(agent.name, this.#limit.emit);
  }

  /**
   * Takes one turn and, if `say --now` interrupts a worker's, another with that message. Gives the last reply, or the
   * outcome that says why there is none; it never rejects.
   */
  async turn(message: string, signal: AbortSignal, check?: TurnCheck): Promise<string | Outcome> {
    const run = this.#run;
    for (let text = message, known: number | null = null; ; known = 0) {
      const ended = run.mustEnd();
      if (ended) return ended;
      const { coordinator } = run.ports;
      const urgent = this.#reviewing || !coordinator.urgentMessages ? undefined : new UrgentWatch(coordinator, known);
      urgent?.start();
      const end = await this.#take(text, signal, urgent?.signal, check).catch(run.outcomeOf);
      urgent?.stop();
      if ("status" in end) return end;
      if (!urgent?.signal.aborted) return end.reply;
      for (const each of urgent.messages) run.emit({ type: "message_sent", text: each });
      const remembered = end.answered && abilitiesOf(this.#agent).memory;
      text = [...(remembered ? [] : [text]), ...urgent.messages, AFTER_URGENT].join("\n\n");
    }
  }

  /** A later turn starts the agent anew. */
  async close(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    await session?.close();
    this.#limit.endTurn();
  }

  async #take(
    message: string,
    signal: AbortSignal,
    urgent: AbortSignal | undefined,
    check?: TurnCheck,
  ): Promise<{ reply: string; answered: boolean } | Outcome> {
    const run = this.#run;
    const names = { step: run.step?.name ?? "", agent: this.#agent.name };
    const submitted = await run.runHooks("message_submit", { text: message, ...names });
    const interrupted = interruptionOf(signal);
    if (interrupted) return interrupted;
    const fresh = this.#session === undefined;
    const session = this.#session ?? (await run.ports.openSession(this.#agent, this.#options(signal)));
    this.#session = session;
    const prompt = `${fresh && session.resumed ? this.#preface() : ""}${submitted.text}`;

    run.emit({ type: "turn_started", ...names, prompt, ...(prompt !== message && { rendered: message }) });
    const began = performance.now();
    const turn: Turn = { watchdog: new Watchdog(this.#agent, signal), usage: NO_USAGE, answered: false, ids: null };
    this.#turn = turn;
    const watched = turn.watchdog.signal;
    const result = await session.turn(prompt, urgent ? AbortSignal.any([watched, urgent]) : watched);
    turn.watchdog.stop();
    this.#limit.endTurn();
    this.#turn = undefined;
    const failure = this.#failureOf(result, watched, urgent);
    const refused = await check?.().catch(outcomeOf);
    await this.#report(names, turn, result, failure, Math.round(performance.now() - began));
    return refused ?? failure ?? { reply: result.reply, answered: turn.answered };
  }

  /** What comes before the first prompt of a resumed conversation. */
  #preface(): string {
    const { progress, taken_over } = this.#run.request.record;
    if (taken_over?.agent === this.#agent.name) return `${HANDED_BACK}\n\n`;
    return progress.paused || progress.sessions_ended ? "" : `${RESUMPTION}\n\n`;
  }

  #failureOf(result: TurnResult, signal: AbortSignal, urgent?: AbortSignal): Outcome | undefined {
    if (result.status !== "completed" && signal.aborted) return interruptionOf(signal);
    if (this.#blocked !== undefined) return { status: "parked", error: blockedReason(this.#blocked), question: true };
    if (result.status === "interrupted" && urgent?.aborted) return undefined;
    if (result.status !== "completed") return outcomeOfFailedTurn(result, this.#agent.name);
    // A reviewer is judged by its verdict alone.
    if (result.question === undefined || this.#reviewing) return undefined;
    return { status: "parked", error: `the agent asks: ${withinOutputLimit(result.question)}`, question: true };
  }

  async #report(
    names: { step: string; agent: string },
    { usage, ids }: Turn,
    { status, model, toolCount }: TurnResult,
    failure: Outcome | undefined,
    duration_ms: number,
  ): Promise<void> {
    const run = this.#run;
    const ended = { ...names, status, error: status === "completed" ? null : (failure?.error ?? null), duration_ms };
    run.emit({ type: "turn_finished", ...ended, usage, session_id: ids && `${ids.sessionId}-${ids.turnId}` });
    if (!declares(run.workflow.hooks, "turn_end")) return;
    run.queueObservers("turn_end", {
      ...ended,
      session_id: ids?.sessionId ?? null,
      turn_id: ids?.turnId ?? null,
      workspace: this.#cwd,
      model,
      tool_count: toolCount,
      queued_message_count: (await run.ports.coordinator.queuedMessages()).length,
      usage: { ...usage },
      totals: { ...run.record.totals.usage },
    });
  }

  #options(signal: AbortSignal): SessionRequest {
    const run = this.#run;
    const title = excerpt(`${run.issue.identifier}: ${run.issue.title}`);
    const common = {
      cwd: this.#cwd,
      scope: scopeOf(run),
      title,
      signal,
      onEvent: (event: AgentEvent) => this.#onAgentEvent(event),
    };
    if (this.#reviewing) {
      const callTool = async (): Promise<ToolResult> => toolFailure("a reviewer has no tools on the host");
      return { ...common, readOnly: true, replySchema: VERDICT_SCHEMA, tools: [], callTool };
    }
    const { taken_over, progress } = run.request.record;
    return {
      ...common,
      readOnly: false,
      tools: [...run.request.tools, REPORT_BLOCKED],
      callTool: async (name, input) =>
        name === REPORT_BLOCKED.name ? this.#block(input) : run.ports.coordinator.callTool(name, input),
      resume: [taken_over, ...progress.sessions].find((each) => each?.agent === this.#agent.name)?.state,
    };
  }

  #block(input: unknown): ToolResult {
    const parsed = blockedInput.safeParse(input);
    if (!parsed.success) return toolFailure(z.prettifyError(parsed.error));
    this.#blocked = withinOutputLimit(parsed.data.reason);
    return { success: true, output: "Recorded. End your turn now." };
  }

  #onAgentEvent(event: AgentEvent): void {
    const { step } = this.#run;
    const { emit } = this.#limit;
    const agent = this.#agent.name;
    const turn = this.#turn;
    turn?.watchdog.note(event);
    if (turn && (event.type === "text" || event.type === "tool")) turn.answered = true;
    switch (event.type) {
      case "spent": {
        if (turn) turn.usage = addUsage(turn.usage, event.usage);
        this.#reportsCost ||= event.cost_usd !== null;
        const cost_usd = this.#reportsCost ? event.cost_usd : costOf(event.usage, this.#agent.price);
        return emit({ type: "spent", step: step?.name ?? "", agent, usage: event.usage, cost_usd });
      }
      case "resumable":
        return this.#reviewing ? undefined : emit({ type: "session_saved", agent, state: event.state });
      case "turn_accepted":
        if (turn) turn.ids = event;
        return emit({ type: "session_started", agent, session_id: `${event.sessionId}-${event.turnId}` });
      default:
        return this.#transcript.record(event);
    }
  }
}

function outcomeOfFailedTurn({ status, error, errorOutput, rateLimit, fault }: TurnResult, agent: string): Outcome {
  const why = error ?? `the turn of the agent ${agent} was ${status}`;
  const failed = { status: "failed", error: why, output: errorOutput } as const;
  const outage = { resetAt: null, agent, account: true };
  switch (fault) {
    case undefined:
      return { ...failed, outage: rateLimit && { ...rateLimit, agent } };
    case "overloaded":
      return { ...failed, outage: { resetAt: null, agent } };
    case "login":
      return { ...failed, outage, error: `${why}; check the login or key of the agent ${agent}` };
    case "billing":
      return {
        ...failed,
        outage,
        error: `the account of the agent ${agent} cannot pay: ${why}; add credit, or change its plan`,
      };
    case "input_too_large": {
      const remedy = "shorten the issue or the step's prompt";
      return { ...failed, permanent: true, error: `the prompt is too long for the agent ${agent}: ${why}; ${remedy}` };
    }
  }
}
