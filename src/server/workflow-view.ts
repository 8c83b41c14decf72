import { basename, relative } from "node:path";
import type { AgentSettings } from "../agents/settings.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { describeHook, type RunnableHook, type SkillHook } from "../hooks/declaration.ts";
import { HOOK_EVENTS, isKnownOperation } from "../hooks/events.ts";
import { iso } from "../model/time.ts";
import { COMMAND_TIMEOUT_MS } from "../runner/steps.ts";
import { type Action, agentsOf, type Step, templatesOf, type Workflow, writtenRoute } from "../workflow/workflow.ts";
import type { AgentView, HookView, StepView, WorkflowView } from "./api/workflow.ts";
import { agentSettingsOf, settingsOf } from "./workflow-settings.ts";

/** The result of the last load of the workflow file. */
export function lastLoad({ store, workflow }: WorkflowContext): Pick<WorkflowView, "refused" | "problems"> {
  const [last] = store.history.before(null, ["workflow_loaded", "workflow_refused"]);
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
  const [loaded] = context.store.history.before(null, ["workflow_loaded"]);
  return {
    file: basename(workflow.file),
    tracker: workflow.tracker.kind,
    workspace_mode: workflow.workspace.mode,
    continuous: workflow.continuous,
    ...lastLoad(context),
    loaded_at: loaded ? iso(loaded.at) : null,
    steps: workflow.steps.map((step) => stepView(step, workflow)),
    hooks: [...(createReview ? [createReview.hook] : []), ...hooks].map((hook) => hookView(hook, workflow)),
    agents: agentsOf(workflow).map(agentView),
    settings: settingsOf(workflow),
  };
}

function stepView({ action, ...step }: Step, { workspace, sandbox }: Workflow): StepView {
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
    check: (action.kind === "verdict" && action.script?.text.trim()) || null,
    timeout_ms: step.timeoutMs ?? (action.kind === "run" ? COMMAND_TIMEOUT_MS : null),
    commit: workspace.mode === "worktree" && (action.kind === "run" ? action.commits : action.kind === "prompt"),
    sandboxed: sandbox && !(action.kind === "run" && action.unconfined),
    attachments: action.kind === "run" ? [] : action.attachments.map(({ step }) => step),
    only_after_work: step.onlyAfterWork,
  };
}

function sourceOf(action: Action): string {
  return templatesOf(action)
    .map(({ text }) => text.trim())
    .join("\n\n");
}

function hookView(hook: SkillHook | RunnableHook, { createReview, sandbox }: Workflow): HookView {
  const { operation } = hook;
  const command = "skill" in hook ? undefined : hook;
  return {
    event: operation,
    class: isKnownOperation(operation) ? HOOK_EVENTS[operation].class : null,
    ...("skill" in hook ? { runs: `skill ${hook.skill}`, when: null } : { runs: hook.command, when: hook.when }),
    description: describeHook(hook),
    name: command?.name ?? operation,
    continue_on_error: command?.continueOnError ?? false,
    sandboxed: sandbox && (command?.sandboxed ?? true),
    source: hook === createReview?.hook ? sourceOf(createReview.action) : null,
  };
}

function agentView(agent: AgentSettings): AgentView {
  return { name: agent.name, kind: agent.kind, model: agent.model, settings: agentSettingsOf(agent) };
}
