// The runner's ports in memory: the real step logic runs, and no agent, command or hook does.
import type { TurnResult } from "../agents/session.ts";
import type { EventPayload } from "../model/event.ts";
import { applyEvent } from "../model/event-table.ts";
import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { IssueRecord, Verdict, WorkspaceRef } from "../model/record.ts";
import { noSuchTool } from "../model/tool.ts";
import type { CommandResult } from "../process/command.ts";
import { bindScript } from "../template/shell.ts";
import type { Outcome } from "./outcome.ts";
import type { CommandPort, HookCall, MachinePorts, SessionRequest, Workspace } from "./ports.ts";
import type { RenderContext } from "./render-context.ts";
import { runIssue } from "./run-issue.ts";

export interface ScriptedTurn {
  readonly step: string;
  readonly agent: string;
  readonly prompt: string;
  /** For a script that reports spending or calls a tool. `readOnly` marks a reviewer. */
  readonly session: SessionRequest;
  /** Aborts when the turn is to stop, as when what it has spent reaches a budget. */
  readonly signal: AbortSignal;
}

export interface ScriptedCommand {
  readonly step: string;
  /** As the shell would get it, with the variables that carry its placeholders' values. */
  readonly command: string;
  readonly env: Readonly<Record<string, string>>;
}

/** `failure` and `timedOut` are for a command that did not end by itself. */
export type ScriptedResult = { readonly exit?: number; readonly output?: string } & Partial<
  Pick<CommandResult, "stderr" | "failure" | "timedOut">
>;

/** What the world answers. Wherever it gives no answer, all goes well. */
export interface Script {
  readonly workspace: WorkspaceRef;
  turn?(turn: ScriptedTurn): Partial<TurnResult> | undefined | Promise<Partial<TurnResult> | undefined>;
  command?(command: ScriptedCommand): ScriptedResult | undefined;
  /** What keeps a step's work from being committed. */
  refuseCommit?(): string | undefined;
  diff?(): string | null | undefined;
  /** Told of each event that has hooks. It throws for a hook that blocks the run. */
  hook?(call: HookCall): void;
  hasFile?(path: string, text: string | null): boolean;
  /** The issue as the tracker has it now. */
  refreshIssue?(): Issue | null;
  /** The issue after the `start` transition. */
  markStarted?(): Issue;
  /** Told of each event of the run. It gives what people say at that moment. */
  onEvent?(event: EventPayload): readonly string[] | undefined;
}

export interface ScriptedRun {
  readonly outcome: Outcome;
  readonly record: IssueRecord;
  readonly events: readonly EventPayload[];
}

/** A reviewer's reply. */
export function verdictReply(verdict: Verdict): string {
  return JSON.stringify(verdict);
}

/** One run, from where the record has got to. */
export async function runScripted(start: Omit<RenderContext, "step">, script: Script): Promise<ScriptedRun> {
  const { workflow, issue, batchId } = start;
  const events: EventPayload[] = [];
  let { record } = start;
  function emit(event: EventPayload): void {
    events.push(event);
    record = applyEvent(record, event);
    for (const text of script.onEvent?.(event) ?? []) emit({ type: "message_queued", text });
  }
  const coordinator = {
    emit,
    markStarted: async () => script.markStarted?.() ?? issue,
    refreshIssue: async () => (script.refreshIssue ? script.refreshIssue() : issue),
    queuedMessages: async () => record.messages,
    callTool: noSuchTool,
  };
  const currentStep = (): string => events.findLast((event) => event.type === "turn_started")?.step ?? "";
  const ports = { coordinator, ...scriptedMachine(script, currentStep) };
  const request = { runId: "scripted", batchId, issue, record, tools: [] };
  const outcome = await runIssue(workflow, request, ports, new AbortController().signal);
  return { outcome, record, events };
}

function scriptedMachine(script: Script, currentStep: () => string): MachinePorts {
  const workspace = scriptedWorkspace(script);
  return {
    commands: scriptedCommands(script),
    openSession: async ({ name: agent }, session) => ({
      resumed: false,
      close: async () => {},
      async turn(prompt, signal) {
        const reply = session.readOnly ? verdictReply({ decision: "accept", notes: "" }) : "";
        const given = await script.turn?.({ step: currentStep(), agent, prompt, session, signal });
        return { status: "completed", reply, error: null, model: null, toolCount: null, ...given };
      },
    }),
    workspaces: {
      find: async () => workspace,
      async open({ known, claim, afterCreate }) {
        claim(workspace.ref);
        if (known !== null && !known.removed) return workspace;
        await afterCreate?.().catch((error: unknown) => {
          // As a real one is, it is made anew next time.
          claim({ ...workspace.ref, removed: true });
          throw error;
        });
        return workspace;
      },
    },
  };
}

function scriptedCommands(script: Script): CommandPort {
  return {
    // Not `async`: like the real one, it throws at once for a placeholder that cannot be filled.
    run({ step, script: { text, literal }, scope }) {
      const { script: command, env } = literal ? { script: text, env: {} } : bindScript(text, scope);
      const { exit = 0, output = "", ...rest } = script.command?.({ step, command, env }) ?? {};
      const { stderr = "", timedOut = false, failure = exit === 0 ? null : `exited with code ${exit}` } = rest;
      return Promise.resolve({ exitCode: exit, stdout: output, stderr, timedOut, durationMs: 0, failure });
    },
    async runHooks(call): Promise<JsonObject> {
      script.hook?.(call);
      return call.payload;
    },
    queueObservers: (call) => script.hook?.(call),
    endProcesses: async () => {},
    inEmptyFolder: (work) => work(script.workspace.path),
  };
}

function scriptedWorkspace(script: Script): Workspace {
  const { workspace: ref, hasFile = () => false } = script;
  const nothing = async (): Promise<void> => {};
  const noCommit = async (): Promise<{ commit: null }> => ({ commit: null });
  return {
    ref,
    prepare: noCommit,
    beginStep: nothing,
    startMerge: async () => [],
    async commit() {
      const sendBack = script.refuseCommit?.();
      return sendBack === undefined ? { commit: null } : { sendBack };
    },
    commitOfFiles: async () => null,
    withoutCommitting: (work) => work(),
    checkFinished: noCommit,
    checkHistory: nothing,
    endRun: nothing,
    snapshot: async () => "",
    async diff() {
      const diff = script.diff?.();
      return diff === undefined ? "[the diff of the work]" : diff;
    },
    hasWork: async () => null,
    hasFile,
  };
}
