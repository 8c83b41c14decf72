import { applyEvent } from "../model/event-table.ts";
import type { IssueRecord } from "../model/record.ts";
import { possibleAgents, type Step, type Workflow } from "../workflow/workflow.ts";
import { isFailure } from "./outcome.ts";
import type { RenderContext } from "./render-context.ts";
import { runScripted, type Script, verdictReply } from "./scripted.ts";
import { currentStep, owesRound, stepAfter } from "./sequence.ts";

/** What a step would do. */
export interface DryRunStep {
  readonly name: string;
  readonly status: "would_run" | "skipped" | "failed";
  readonly reason: string | null;
  readonly agent: string | null;
  readonly prompt: string | null;
  /** As the shell would get it, with the variables that carry its placeholders' values. */
  readonly command: string | null;
  readonly env: Readonly<Record<string, string>>;
}

/** The workspace that the issue has or would get, and what `skip-if` would find there. */
export type DryRunWorkspace = Pick<Script, "workspace" | "hasFile">;

/**
 * Runs the steps in memory from where the issue has got to, supposing that each one is approved and succeeds. It goes
 * on past a step whose template fails, so that all of those show at once.
 */
export async function dryRunSteps(start: Omit<RenderContext, "step">, where: DryRunWorkspace): Promise<DryRunStep[]> {
  const workflow = stepsOnly(start.workflow);
  const noted = new Map<string, Partial<DryRunStep>>();
  const note = (step: string, more: Partial<DryRunStep>): void => void noted.set(step, { ...noted.get(step), ...more });
  const script: Script = {
    ...where,
    turn({ step, agent, prompt, session }) {
      note(step, { agent, prompt });
      const notes = sampleOutput(step);
      return { reply: session.readOnly ? verdictReply({ decision: "accept", notes }) : notes };
    },
    command({ step, command, env }) {
      note(step, { command, env });
      return { output: sampleOutput(step) };
    },
  };

  // A message that starts a round shows in that round's prompt. Any other would be a turn of its own, and hide the step's.
  let record = owesRound(workflow, start.record) ? start.record : { ...start.record, messages: [] };
  for (;;) {
    const run = await runScripted({ ...start, workflow, record }, script);
    for (const event of run.events) {
      if (event.type !== "step_finished") continue;
      const { step, status, reason } = event;
      if (status === "skipped" || status === "failed") noted.set(step, { status, reason });
    }
    const step = currentStep(workflow.steps, run.record.progress);
    if (step && run.outcome.status === "awaiting_approval") {
      note(step.name, { reason: "waits for approval first" });
      record = applyEvent(run.record, { type: "approved", step: step.name });
    } else if (step && isFailure(run.outcome) && noted.has(step.name)) record = passOver(run.record, workflow, step);
    else return workflow.steps.flatMap((each) => (noted.has(each.name) ? describe(each, noted.get(each.name)) : []));
  }
}

function stepsOnly(workflow: Workflow): Workflow {
  const budget = { max_attempts: Number.POSITIVE_INFINITY, max_idle_turns: Number.POSITIVE_INFINITY };
  // `preview` also shows the steps of an issue that is closed.
  const tracker = { ...workflow.tracker, terminalStates: [] };
  return { ...workflow, budget, tracker, hooks: [], createReview: null, continuous: false };
}

function sampleOutput(step: string): string {
  return `[the output of the step ${step}]`;
}

/** The record as if the step had succeeded, within the same attempt. */
function passOver(record: IssueRecord, { steps }: Workflow, step: Step): IssueRecord {
  const passed = applyEvent(record, {
    type: "step_finished",
    step: step.name,
    status: "succeeded",
    reason: null,
    output: sampleOutput(step.name),
    duration_ms: 0,
    next_step: stepAfter(steps, step),
    sent_back: false,
  });
  return { ...passed, progress: { ...passed.progress, ending: null, paused: true } };
}

function describe({ name, action }: Step, noted: Partial<DryRunStep> | undefined): DryRunStep {
  // A route chooses only for a step that runs.
  const [only, another] = possibleAgents(action);
  const agent = only && !another ? only.name : null;
  return { name, agent, reason: null, prompt: null, command: null, env: {}, status: "would_run", ...noted };
}
