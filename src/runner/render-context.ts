import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { IssueRecord, StepResult } from "../model/record.ts";
import { buildScope, type Scope } from "../template/scope.ts";
import type { Step, Workflow } from "../workflow/workflow.ts";

/** All that decides what a template sees. A run, a dry run and a preview each build one. */
export interface RenderContext {
  readonly workflow: Workflow;
  readonly issue: Issue;
  readonly record: IssueRecord;
  readonly batchId: string | null;
  /** Hooks that go around a run have none. */
  readonly step: Pick<Step, "name" | "phase"> | null;
}

export function scopeOf(context: RenderContext, payload?: JsonObject): Scope {
  const { workflow, issue, record, step } = context;
  const ended = new Map(record.progress.steps.map((result) => [result.name, result]));
  const results = workflow.steps.map(({ name }) => {
    const { status = null, output = null } = ended.get(name) ?? {};
    return [name, { status, output }];
  });
  return buildScope({
    issue: workflow.standalone ? null : issue,
    stepName: step?.name ?? record.progress.steps.at(-1)?.name ?? workflow.steps[0]?.name ?? null,
    workspacePath: record.workspace?.path ?? null,
    workflowDir: workflow.dir,
    batchId: context.batchId,
    engine: workflow.engine,
    attempt: { number: Math.max(1, record.attempts), priorFailureReason: record.progress.prior_failure },
    phase: step?.phase ?? "execute",
    feedback: feedbackOf(record),
    vars: varsOf(context),
    steps: Object.fromEntries(results),
    payload,
  });
}

/** The `--var`s of a run that waited for approval still hold, unless they are given anew. */
export function varsOf({ workflow, record }: RenderContext): JsonObject {
  return { ...workflow.vars, ...record.progress.vars, ...workflow.overrides };
}

export function feedbackOf({ feedback }: IssueRecord): string | null {
  return feedback.join("\n\n") || null;
}

export function resultOf({ progress }: IssueRecord, step: string | undefined): StepResult | undefined {
  return progress.steps.find(({ name }) => name === step);
}

/** What the agent last said of its work. */
export function lastReplyOf({ steps }: Workflow, record: IssueRecord): string | null {
  const results = steps.map(({ name, action }) => (action.kind === "prompt" ? resultOf(record, name) : undefined));
  return results.findLast((result) => result?.output)?.output ?? null;
}
