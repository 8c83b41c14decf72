import { basename, relative } from "node:path";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { describeHook, type Hook } from "../hooks/declaration.ts";
import { HOOK_EVENTS, isKnownOperation } from "../hooks/events.ts";
import { type Action, agentsOf, type Step, templatesOf, writtenRoute } from "../workflow/workflow.ts";
import type { HookView, StepView, WorkflowView } from "./api/workflow.ts";

/** The result of the last load of the workflow file. */
export function lastLoad({ store, workflow }: WorkflowContext): Pick<WorkflowView, "refused" | "problems"> {
  const [last] = store.dashboard.recentEvents(null, ["workflow_loaded", "workflow_refused"], 1);
  const problems = last && "problems" in last ? last.problems : [];
  return {
    refused: last?.type === "workflow_refused",
    problems: problems.map((problem) => ({ ...problem, file: relative(workflow.dir, problem.file) })),
  };
}

/** Fields are picked one by one, since the tracker's and the agents' settings can hold secrets. */
export function workflowView(context: WorkflowContext): WorkflowView {
  const { workflow } = context;
  const { createReview, hooks } = workflow;
  return {
    file: basename(workflow.file),
    tracker: workflow.tracker.kind,
    workspace_mode: workflow.workspace.mode,
    continuous: workflow.continuous,
    ...lastLoad(context),
    steps: workflow.steps.map(stepView),
    hooks: [...(createReview ? [createReview.hook] : []), ...hooks].map(hookView),
    agents: agentsOf(workflow).map(({ name, kind, model }) => ({ name, kind, model })),
  };
}

function stepView({ action, ...step }: Step): StepView {
  return {
    name: step.name,
    phase: step.phase,
    kind: action.kind,
    agent: action.kind === "run" ? null : action.agent.name,
    route: writtenRoute(action),
    source: sourceOf(action),
    when: step.when?.text ?? null,
    skip_if: step.skipIf.map(({ path, text }) => (text ? `${path.text} contains ${text.text}` : `${path.text} exists`)),
    approve: step.approve,
    on_error: step.onError,
    on_reject: step.onReject,
    max_rounds: step.maxRounds,
  };
}

function sourceOf(action: Action): string {
  return templatesOf(action)
    .map(({ text }) => text.trim())
    .join("\n\n");
}

function hookView(hook: Hook): HookView {
  const { operation } = hook;
  return {
    event: operation,
    class: isKnownOperation(operation) ? HOOK_EVENTS[operation].class : null,
    ...("skill" in hook ? { runs: `skill ${hook.skill}`, when: null } : { runs: hook.command, when: hook.when }),
    description: describeHook(hook),
  };
}
