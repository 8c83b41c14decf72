// One handler for each kind of step.

import { abilitiesOf } from "../agents/settings.ts";
import { describeFailure, messageOf, printedBy } from "../model/error.ts";
import { fingerprint } from "../model/fingerprint.ts";
import { withinOutputLimit } from "../model/output.ts";
import { uncommittedReason } from "../model/reasons.ts";
import type { Template } from "../model/source.ts";
import { headline } from "../model/text.ts";
import { HOUR_MS } from "../model/time.ts";
import type { CommandResult } from "../process/command.ts";
import { withLocation } from "../template/errors.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import type { AgentChoice, PromptAction, RunAction, Step, VerdictAction } from "../workflow/workflow.ts";
import { Interruption, interruptionOf, type Outcome, outcomeOf } from "./outcome.ts";
import type { Workspace } from "./ports.ts";
import { CONTINUATION, workPrompt } from "./prompts.ts";
import { scopeOf } from "./render-context.ts";
import { reviewWork } from "./review.ts";
import type { Run } from "./run.ts";
import { chooseAgent, type StepEnd } from "./sequence.ts";
import { TurnRunner } from "./turns.ts";

/** A command has no sign of life to watch, so it always has a limit. */
export const COMMAND_TIMEOUT_MS = HOUR_MS;

export interface StepContext {
  readonly run: Run;
  readonly workspace: Workspace;
  /** By the agent's name. Each agent that does the work keeps one session across the run's prompt steps. */
  readonly workers: Map<string, TurnRunner>;
}

/** Never rejects. */
export async function runStep(context: StepContext, step: Step): Promise<StepEnd> {
  const { run } = context;
  run.emit({ type: "step_started", step: step.name, phase: step.phase });
  const end = await handle(context, step).catch(unfinishedBy);
  return end.kind === "unfinished" ? unfinished(interruptionOf(run.signal) ?? end.outcome) : end;
}

function handle(context: StepContext, step: Step): Promise<StepEnd> {
  const { action } = step;
  const routed = <A extends AgentChoice>(choice: A): A => ({
    ...choice,
    route: undefined,
    agent: chooseAgent(choice, context.run),
  });
  switch (action.kind) {
    case "prompt":
      return withDeadline(context.run, step, async (signal) => promptStep(context, step, routed(action), signal));
    case "verdict":
      return withDeadline(context.run, step, async (signal) => verdictStep(context, step, routed(action), signal));
    case "run":
      return commandStep(context, step, action);
  }
}

function promptStep(context: StepContext, step: Step, action: PromptAction, signal: AbortSignal): Promise<StepEnd> {
  const { run, workspace, workers } = context;
  const { agent } = action;
  const worker = workers.get(agent.name) ?? new TurnRunner(run, agent, workspace.ref.path, "worker");
  workers.set(agent.name, worker);
  return committing(context, step, async () => {
    const base = run.record.landing?.round?.merge;
    if (base) await workspace.startMerge(base);
    const end = await converse(context, action, (text) => worker.turn(text, signal)).catch(unfinishedBy);
    const unsent = run.record.feedback.length - run.record.feedback_seen;
    // The agent's commands must have stopped writing before their work is committed.
    if (end.kind !== "succeeded") await worker.close();
    else if (unsent > 0) run.emit({ type: "feedback_sent", count: unsent });
    return end;
  });
}

/** Sends the prompt, and then what people have queued. Bare `react` goes on while the issue is active. */
async function converse(
  { run, workspace }: StepContext,
  action: PromptAction,
  takeTurn: (text: string) => Promise<string | Outcome>,
): Promise<StepEnd> {
  const prompt = workPrompt(action, run);
  const followUp = (text: string): string => (abilitiesOf(action.agent).memory ? text : `${prompt}\n\n${text}`);
  const snapshot = async (): Promise<string> => `${fingerprint(run.issue)} ${await workspace.snapshot()}`;

  for (let turn = 1; ; turn++) {
    const before = run.record.progress.continuing ? await snapshot() : null;
    let reply = await takeTurn(turn === 1 ? prompt : followUp(CONTINUATION));
    while (typeof reply === "string") {
      const [text] = await run.ports.coordinator.queuedMessages();
      if (text === undefined) break;
      const ended = run.mustEnd();
      if (ended) return unfinished(ended);
      run.emit({ type: "message_sent", text });
      reply = await takeTurn(followUp(text));
    }
    if (typeof reply !== "string") return unfinished(reply);
    const done = { kind: "succeeded", output: withinOutputLimit(reply) } as const;
    if (!run.workflow.continuous) return done;

    const seen = await rereadIssue(run);
    if (!seen.goesOn) return { ...done, seen };
    run.emit({ type: "continued", idle: before !== null && before === (await snapshot()) });
    const ended = run.mustEnd();
    if (ended) return unfinished(ended);
    if (!seen.lastSeen?.dispatchable || turn >= run.workflow.maxTurns) return { ...done, seen };
  }
}

/**
 * An issue that is only blocked or reassigned is not complete, and an unreachable tracker is no fault of the issue's:
 * both go on, when the scheduler has looked again.
 */
async function rereadIssue(run: Run): Promise<Pick<Outcome, "goesOn" | "lastSeen">> {
  try {
    const issue = await run.ports.coordinator.refreshIssue();
    run.issue = issue ?? run.issue;
    const goesOn = whyIneligible(issue && { ...issue, dispatchable: true }, run.workflow.tracker) === undefined;
    return { goesOn, lastSeen: issue ?? undefined };
  } catch (error) {
    run.warn(`could not read the issue again: ${messageOf(error)}`);
    return { goesOn: true };
  }
}

async function verdictStep(
  context: StepContext,
  step: Step,
  action: VerdictAction,
  signal: AbortSignal,
): Promise<StepEnd> {
  const checked = action.script && (await runCheck(context, step, action.script));
  if (checked && checked.kind !== "succeeded") return checked;
  const verdict = await reviewWork(context.run, action, context.workspace, signal);
  if ("status" in verdict) return unfinished(verdict);
  const output = withinOutputLimit(verdict.notes);
  if (verdict.decision === "accept") return { kind: "succeeded", output };
  return { kind: "rejected", reason: output || "no reason was given", output };
}

/** Runs a command that is not the step's own result, as before a review, and so is recorded as a gate hook is. */
export async function runCheck(context: StepContext, step: Step, script: Template): Promise<StepEnd> {
  const { run, workspace } = context;
  const names = { event: step.name, name: script.text.trim() };
  const began = performance.now();
  run.emit({ type: "hook_started", ...names });
  return workspace.withoutCommitting(() =>
    runCommand(context, step, script, (result) => {
      const duration_ms = Math.round(performance.now() - began);
      run.emit({
        type: "hook_finished",
        ...names,
        failure: result.failure,
        output: printedBy(result).trimEnd(),
        duration_ms,
      });
    }),
  );
}

function commandStep(context: StepContext, step: Step, { script, commits }: RunAction): Promise<StepEnd> {
  const work = (): Promise<StepEnd> => runCommand(context, step, script);
  return commits ? committing(context, step, work) : context.workspace.withoutCommitting(work);
}

async function runCommand(
  { run, workspace }: StepContext,
  step: Step,
  script: Template,
  onExit?: (result: CommandResult) => void,
): Promise<StepEnd> {
  const { signal } = run;
  const unconfined = step.action.kind === "run" && step.action.unconfined === true;
  const command = { step: step.name, script, scope: scopeOf(run), cwd: workspace.ref.path, unconfined, signal };
  const timeoutMs = step.timeoutMs ?? COMMAND_TIMEOUT_MS;
  const verified = step.onlyAfterWork ? await workspace.commitOfFiles() : null;
  const result = await withLocation(script, () => run.ports.commands.run({ ...command, timeoutMs }));
  const { exitCode: exit_code, failure, timedOut: timed_out, stderr } = result;
  const stdout = result.stdout.trimEnd();
  run.emit({ type: "command_finished", step: step.name, exit_code, failure, timed_out, stdout, stderr });
  onExit?.(result);
  const noteVerified = (why: string | null): void =>
    verified === null ? undefined : run.emit({ type: "work_verified", commit: verified, failure: why });
  if (failure === null) {
    noteVerified(null);
    return { kind: "succeeded", output: stdout };
  }
  const interrupted = interruptionOf(signal);
  if (interrupted) return unfinished(interrupted);
  const lines = script.text.trim().split("\n");
  const { message, output } = describeFailure(`\`${lines[0]}${lines.length > 1 ? " …" : ""}\``, result);
  noteVerified(message);
  const error = `the step ${step.name} failed: ${message}`;
  const outcome: Outcome = { status: timed_out ? "timed_out" : "failed", error, output };
  return { kind: "check_failed", reason: message, output: stdout, outcome };
}

/** Commits what `work` changes, however it ends. Work that is not sound is turned down. */
async function committing(context: StepContext, step: Step, work: () => Promise<StepEnd>): Promise<StepEnd> {
  const { run, workspace } = context;
  const { path } = workspace.ref;
  /** Gives what keeps the work from being committed, if anything. */
  const commit = async (prefix: string): Promise<string | undefined> => {
    const subject = headline(`${prefix}${run.issue.identifier}: ${run.issue.title}`);
    const result = await workspace.commit(`${subject}\n\nStep ${step.name}, attempt ${run.record.attempts}.\n`);
    run.noteCommit(result);
    return "sendBack" in result ? result.sendBack : undefined;
  };

  await workspace.beginStep();
  const end = await work().catch(unfinishedBy);
  if (end.kind !== "succeeded") {
    // What needs a person comes before the step's own failure, but not before a reason to stop.
    const problem = await commit("Unfinished: ").catch((error: unknown) =>
      run.signal.aborted ? messageOf(error) : Promise.reject(error),
    );
    if (problem !== undefined) run.warn(`the unfinished work stays uncommitted in ${path}: ${problem}`);
    return end;
  }
  const problem = await commit("");
  if (problem === undefined) return end;
  const reason = uncommittedReason(path, problem);
  if (step.action.kind === "prompt") return { kind: "rejected", reason, output: end.output };
  return unfinished({ status: "parked", error: `after the step ${step.name}, ${reason}` });
}

/** Gives `work` a signal that also aborts when the step's `timeout` has passed. */
async function withDeadline(run: Run, step: Step, work: (signal: AbortSignal) => Promise<StepEnd>): Promise<StepEnd> {
  if (step.timeoutMs === null) return work(run.signal);
  const deadline = new AbortController();
  const expire = (): void =>
    deadline.abort(new Interruption("timed_out", `the step ${step.name} timed out after ${step.timeoutMs} ms`));
  const timer = setTimeout(expire, step.timeoutMs);
  const end = await work(AbortSignal.any([run.signal, deadline.signal])).catch(unfinishedBy);
  clearTimeout(timer);
  return end.kind === "unfinished" ? unfinished(interruptionOf(deadline.signal) ?? end.outcome) : end;
}

function unfinished(outcome: Outcome): StepEnd {
  return { kind: "unfinished", outcome };
}

function unfinishedBy(error: unknown): StepEnd {
  return unfinished(outcomeOf(error));
}
