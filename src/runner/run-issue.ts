import { declares } from "../hooks/declaration.ts";
import { wording } from "../model/fingerprint.ts";
import { type Step, verifyOf, type Workflow } from "../workflow/workflow.ts";
import { interruptionOf, isFailure, type Outcome, outcomeOf } from "./outcome.ts";
import type { RunPorts, RunRequest, Workspace } from "./ports.ts";
import { reviewIssue } from "./review.ts";
import { Run } from "./run.ts";
import {
  endIfClosed,
  nextAction,
  type Route,
  resultFrom,
  routeAfter,
  type StepEnd,
  stageOf,
  stepForLateMessage,
} from "./sequence.ts";
import { runCheck, runStep, type StepContext } from "./steps.ts";

/** Runs an issue's steps in its workspace. It never rejects, and leaves no process behind. */
export async function runIssue(
  workflow: Workflow,
  request: RunRequest,
  ports: RunPorts,
  canceled: AbortSignal,
): Promise<Outcome> {
  const run = new Run(workflow, request, ports, canceled);
  try {
    return await run.timed(async () => reportTemplateError(run, await runFromStage(run).catch(run.outcomeOf)));
  } finally {
    await ports.commands.endProcesses();
  }
}

async function runFromStage(run: Run): Promise<Outcome> {
  const stage = stageOf(run);
  if (stage.kind === "past_steps") {
    const { workspace } = run.record;
    run.workspace = workspace ? await run.ports.workspaces.find(workspace, run.warn) : undefined;
    // `after_run` has run, or recovery has run it, unless the run was on a worker that was lost.
    const afterRun = run.request.afterLoss ?? false;
    return run.workspace ? finish(run, run.workspace, stage.outcome, { afterRun }) : stage.outcome;
  }

  const refused = run.mustEnd() ?? (stage.kind === "verifying" ? undefined : await reviewIfNew(run));
  if (refused) return refused;
  if (stage.kind === "between_attempts") run.startAttempt();

  const workspace = await openWorkspace(run);
  const context: StepContext = { run, workspace, workers: new Map() };
  const work = stage.kind === "verifying" ? verifyAgain : runSteps;
  const outcome = reportTemplateError(run, await work(context).catch(run.outcomeOf));
  // Stored before the cleanup, in which a crash must not give a rejected or failed step another go.
  if (outcome.status === "parked" || (isFailure(outcome) && !outcome.outage)) {
    const { status, error, permanent = false, output, question } = outcome;
    run.emit({ type: "run_ending", status, error, permanent, output, question });
  }
  await Promise.all([...context.workers.values()].map((worker) => worker.close()));
  run.step = null;
  return finish(run, workspace, outcome, { afterRun: true });
}

/** The main loop: asks what is next, does it, and stores how it went, until the run ends. */
async function runSteps(context: StepContext): Promise<Outcome> {
  const { run, workspace } = context;
  run.noteCommit(await workspace.prepare());
  await run.runHooks("before_run", {});
  let started = false;
  let seen: Pick<Outcome, "goesOn" | "lastSeen"> = {};
  const hasFile: Workspace["hasFile"] = (path, text) => {
    const found = workspace.hasFile(path, text);
    run.emit({ type: "file_checked", path, text, found });
    return found;
  };

  for (;;) {
    const overBudget = await goBackForMessages(run);
    if (overBudget) return overBudget;
    const action = nextAction(run, hasFile);
    if (action.kind === "finish") {
      // A hook that is still to run may change the issue.
      return { ...action.outcome, ...seen, ...(run.workflow.hooks.length > 0 && { lastSeen: undefined }) };
    }
    const interrupted = run.mustEnd();
    if (interrupted) return interrupted;
    const { step } = action;
    if (action.kind === "ask_approval") {
      run.emit(action.request);
      return { status: "awaiting_approval", error: null, step: step.name };
    }

    run.step = step;
    const began = performance.now();
    if (action.kind === "run_step") {
      if (step.approve) run.emit({ type: "approval_used", step: step.name });
      const calledOff = await confirmIssue(run, started);
      if (calledOff) return calledOff;
      started = true;
    }
    const end = action.kind === "run_step" ? await runStep(context, step) : action.end;
    if (end.kind === "succeeded") seen = end.seen ?? seen;

    const route = recordStep(run, step, end, Math.round(performance.now() - began));
    if (route.kind === "end") return route.outcome;
    const ended = route.kind === "back" ? await goBack(run, route.next) : undefined;
    if (ended) return ended;
  }
}

/** The run succeeds once `verify` has given its answer. What follows from a failure is for landing to decide. */
async function verifyAgain(context: StepContext): Promise<Outcome> {
  const { run, workspace } = context;
  run.noteCommit(await workspace.prepare());
  await run.runHooks("before_run", {});
  const verify = verifyOf(run.workflow);
  run.step = verify?.step ?? null;
  const end = verify && (await runCheck(context, verify.step, verify.script));
  return end?.kind === "unfinished" ? end.outcome : { status: "succeeded", error: null };
}

/** `create_review`, for words that it has not seen. Gives the outcome unless it accepts them. */
async function reviewIfNew(run: Run): Promise<Outcome | undefined> {
  const { createReview } = run.workflow;
  if (createReview === null || run.record.cleared_wording === wording(run.issue)) return undefined;
  const verdict = await reviewIssue(run, createReview.action);
  if ("status" in verdict) return verdict;
  if (verdict.decision === "accept") return undefined;
  return { status: "parked", error: `create_review rejected the issue: ${verdict.notes}` };
}

async function openWorkspace(run: Run): Promise<Workspace> {
  run.workspace = await run.ports.workspaces.open({
    start: run.request.start,
    warn: run.warn,
    identifier: run.issue.identifier,
    known: run.record.workspace,
    claim(claimed) {
      if (JSON.stringify(claimed) === JSON.stringify(run.record.workspace)) return;
      run.emit({ type: "workspace_claimed", workspace: claimed });
    },
    afterCreate: declares(run.workflow.hooks, "after_create") ? () => run.runHooks("after_create", {}) : null,
  });
  return run.workspace;
}

/**
 * Before the first step that runs, makes the `start` transition: an issue whose steps all skip is left as it is.
 * Before any other, asks whether the issue is still open. Gives the outcome if the step must not start.
 */
async function confirmIssue(run: Run, started: boolean): Promise<Outcome | undefined> {
  const { coordinator } = run.ports;
  if (!started) run.issue = await coordinator.markStarted();
  const latest = started ? await coordinator.refreshIssue().catch(() => undefined) : undefined;
  return interruptionOf(run.signal) ?? endIfClosed(latest, run.workflow);
}

function recordStep(run: Run, step: Step, end: StepEnd, duration_ms: number): Route {
  const route = routeAfter(run.workflow.steps, step, end, run.record.progress);
  const result = resultFrom(end);
  const where = { next_step: route.kind === "end" ? step.name : route.next, sent_back: route.kind === "back" };
  if (result) run.emit({ type: "step_finished", step: step.name, ...result, duration_ms, ...where });
  return route;
}

/** A message that came after the last prompt step starts another round from it. Gives the outcome if none may start. */
async function goBackForMessages(run: Run): Promise<Outcome | undefined> {
  const target = stepForLateMessage(run.workflow.steps, run.record.progress);
  // A prompt step that has just ended has taken all that was queued.
  const messages =
    target === undefined || target === run.step?.name ? [] : await run.ports.coordinator.queuedMessages();
  if (target === undefined || messages.length === 0) return undefined;
  run.emit({ type: "round_started", next_step: target });
  // Each becomes feedback, which the step's prompt shows.
  for (const text of messages) run.emit({ type: "message_sent", text });
  return goBack(run, target);
}

/** Starts a new attempt at the step `target`. Gives the outcome if the budget allows none. */
async function goBack(run: Run, target: string): Promise<Outcome | undefined> {
  const ended = run.mustEnd();
  if (ended) return ended;
  // A step that runs again must not meet its own server from the last attempt.
  const { steps } = run.workflow;
  for (const { name } of steps.slice(steps.findIndex(({ name }) => name === target))) {
    await run.ports.commands.endProcesses(name);
  }
  run.startAttempt();
  return undefined;
}

/** Checks the work one last time, before `after_run` and after it. */
async function finish(
  run: Run,
  workspace: Workspace,
  outcome: Outcome,
  { afterRun }: { readonly afterRun: boolean },
): Promise<Outcome> {
  const checking = async (before: Outcome, check: () => Promise<void>): Promise<Outcome> =>
    before.status === "succeeded" ? check().then(() => before, outcomeOf) : before;
  const checked = await checking(outcome, async () => run.noteCommit(await workspace.checkFinished()));
  const commit = checked.status === "succeeded" ? await workspace.commitOfFiles() : null;
  if (afterRun) await run.runHooks("after_run", { status: checked.status, error: checked.error });
  const changed = await workspace.hasWork().catch(() => null);
  if (changed !== null && changed !== run.record.changed) run.emit({ type: "work_checked", changed });
  await workspace.endRun().catch(() => {});
  return checking({ ...checked, ...(commit && { commit }) }, () => workspace.checkHistory());
}

function reportTemplateError(run: Run, { templateError, ...outcome }: Outcome): Outcome {
  if (templateError) run.emit({ type: "template_render_error", ...templateError });
  return outcome;
}
