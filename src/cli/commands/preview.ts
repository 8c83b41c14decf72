import { localHost } from "../../machine/host.ts";
import { plannedWorkspace } from "../../machine/ports.ts";
import { OperationError, RostrumError } from "../../model/error.ts";
import { didYouMeanOrList } from "../../model/problem.ts";
import { NO_PROGRESS } from "../../model/record.ts";
import { type DryRunStep, dryRunSteps } from "../../runner/dry-run.ts";
import { possibleAgents, type Step, type Workflow } from "../../workflow/workflow.ts";
import { issueToTry, withContext } from "../context.ts";
import { describeCommand } from "../format-dry-run.ts";
import { EXIT, type ExitCode, loadFrom, type Options, workflowFrom } from "../options.ts";
import { show, tell, warn } from "../terminal.ts";

interface PreviewOptions extends Options {
  readonly issue?: string;
  readonly step?: string;
  readonly attempt?: number;
}

export function preview(options: PreviewOptions): Promise<ExitCode> {
  const loaded = workflowFrom(loadFrom(options));
  const { name, action } = chosenStep(loaded.steps, options.step);
  // The step is shown even if it would be skipped.
  const steps = loaded.steps.map((step) =>
    step.name === name ? { ...step, when: null, skipIf: [], onlyAfterWork: false } : step,
  );
  const workflow = { ...loaded, steps };
  return withContext(options, async (context) => {
    const { issue, record: stored } = await issueToTry(context, workflow, options.issue);
    const attempts = options.attempt === undefined ? stored.attempts : options.attempt - 1;
    const sampleFailure = options.attempt === undefined ? null : "[why the last attempt failed]";
    const prior_failure = attempts === 0 ? null : (stored.progress.prior_failure ?? sampleFailure);
    const record = { ...stored, attempts, progress: { ...NO_PROGRESS, prior_failure } };
    const start = { workflow, issue, record, batchId: null };
    const where = plannedWorkspace(start, localHost(context.store.id, process.env));
    const stepIn = async (version: Workflow): Promise<DryRunStep | undefined> =>
      (await dryRunSteps({ ...start, workflow: version }, where)).find((each) => each.name === name);
    const step = await stepIn(workflow);
    if (step?.status !== "would_run") throw new OperationError("template_render_error", step?.reason ?? "");
    const { agent, prompt, command, env } = step;
    const asWritten = await stepIn(loaded);
    const skipped = asWritten?.status === "skipped" ? asWritten.reason : null;
    const who = loaded.standalone ? "a run" : options.issue === undefined ? "the sample issue" : issue.identifier;
    // Notes go to stderr, so that stdout is the prompt alone.
    if (asWritten?.status === "failed") warn(`${who} would fail at the step ${name}: ${asWritten.reason}`);
    if (!options.json && skipped !== null) tell(`note: ${who} would skip the step ${name} (${skipped})`);
    if (!options.json && possibleAgents(action).length > 1)
      tell(`note: for ${who}, the route chooses the agent ${agent}`);
    show(options, { step: name, agent, prompt, command, env, skipped }, () => prompt ?? describeCommand(step));
    return EXIT.ok;
  });
}

function chosenStep(steps: readonly Step[], name: string | undefined): Step {
  const step = steps.find((each) => (name === undefined ? each.action.kind !== "run" : each.name === name));
  const chosen = step ?? (name === undefined ? steps[0] : undefined);
  if (chosen) return chosen;
  const names = steps.map((each) => each.name);
  throw new RostrumError("usage", `there is no step \`${name}\`${didYouMeanOrList(`${name}`, names, "steps")}`);
}
