import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import { ANY, listOf, mapOf, SCALAR, type Shape, shapeOf } from "./shape.ts";

export { type Shape, shapeOf } from "./shape.ts";

/** What a template can name, as plain data. */
export type Scope = Readonly<Record<string, unknown>>;

/** What the library's `renderHookTemplate` and `runHook` offer. */
export const HOOK_VARIABLES = ["task_id", "task_title", "task_status", "workspace_path", "batch_id", "engine"] as const;

/** Commands and agents also get these in their environment. */
export const PLAIN_VARIABLES = [...HOOK_VARIABLES, "workflow_dir"] as const;

/** The variables that a run adds to the environment of its commands and agents. */
export const RUN_VARIABLES: readonly string[] = [...PLAIN_VARIABLES, "port"].map(
  (name) => `ROSTRUM_${name.toUpperCase()}`,
);

const ISSUE_FIELDS: Record<keyof Issue | "body", Shape> = {
  id: SCALAR,
  identifier: SCALAR,
  number: SCALAR,
  title: SCALAR,
  description: SCALAR,
  body: SCALAR,
  state: SCALAR,
  priority: SCALAR,
  labels: listOf(mapOf({ name: SCALAR })),
  blocked_by: listOf(mapOf({ id: SCALAR, identifier: SCALAR, state: SCALAR })),
  author: SCALAR,
  assignee_id: SCALAR,
  branch_name: SCALAR,
  url: SCALAR,
  dispatchable: SCALAR,
  created_at: SCALAR,
  updated_at: SCALAR,
  native_ref: ANY,
};

const STEP = mapOf({ status: SCALAR, output: SCALAR });

const BUILT_IN = {
  task_id: SCALAR,
  task_title: SCALAR,
  task_status: SCALAR,
  workspace_path: SCALAR,
  batch_id: SCALAR,
  engine: SCALAR,
  workflow_dir: SCALAR,
  issue: mapOf(ISSUE_FIELDS),
  feedback: SCALAR,
  attempt: mapOf({ number: SCALAR, prior_failure_reason: SCALAR }),
  phase: SCALAR,
  steps: mapOf({}),
} satisfies Record<string, Shape>;

/** The names that a variable of the user's may not have. */
export const RESERVED_NAMES: readonly string[] = Object.keys(BUILT_IN);

/** Where a template stands in a workflow. */
interface ScopeDescription {
  readonly hasIssue: boolean;
  /** Why there is none, if not because the workflow is standalone. */
  readonly whyNoIssue?: string;
  readonly vars: JsonObject;
  readonly earlierSteps: readonly string[];
  readonly laterSteps: readonly string[];
  /** A sample of a hook's payload. */
  readonly payload?: JsonObject;
}

export function describeScope(description: ScopeDescription): Shape {
  const { hasIssue, whyNoIssue, vars, earlierSteps, laterSteps, payload } = description;
  const declared = Object.entries({ ...payload, ...vars }).map(([name, sample]) => [name, shapeOf(sample)] as const);
  const fields = new Map<string, Shape>([...declared, ...Object.entries(BUILT_IN)]);
  fields.set("steps", {
    kind: "map",
    fields: new Map(earlierSteps.map((name) => [name, STEP])),
    withheld: new Map(laterSteps.map((name) => [name, `step \`${name}\` has not run yet`])),
  });
  if (!hasIssue) fields.delete("issue");
  const withheld = new Map([["issue", whyNoIssue ?? "this workflow is standalone and has no issue; add a `tracker`"]]);
  return { kind: "map", fields, withheld, vars: ownNames(vars) };
}

interface ScopeValues {
  readonly issue: Issue | null;
  /** Stands in for the identifier and the title where there is no issue. */
  readonly stepName: string | null;
  readonly workspacePath: string | null;
  readonly workflowDir: string;
  readonly batchId: string | null;
  readonly engine: string;
  /** `number` counts from 1. */
  readonly attempt: { readonly number: number; readonly priorFailureReason: string | null };
  readonly phase: string;
  readonly feedback: string | null;
  readonly vars: JsonObject;
  /** Every step that `describeScope` was told is earlier, with nulls for one that did not run. */
  readonly steps: Readonly<Record<string, { readonly status: string | null; readonly output: string | null }>>;
  readonly payload?: JsonObject;
}

/** Tells the author's variables from a payload's fields, under a key that no template can name. */
const VARS = Symbol("vars");

export function buildScope(values: ScopeValues): Scope {
  const { issue, attempt } = values;
  const builtIn: Record<keyof typeof BUILT_IN, unknown> = {
    task_id: issue?.identifier ?? values.stepName,
    task_title: issue?.title ?? values.stepName,
    task_status: issue?.state ?? null,
    workspace_path: values.workspacePath,
    batch_id: values.batchId,
    engine: values.engine,
    workflow_dir: values.workflowDir,
    issue: issue && { ...issue, body: issue.description },
    feedback: values.feedback,
    attempt: { number: attempt.number, prior_failure_reason: attempt.priorFailureReason },
    phase: values.phase,
    steps: values.steps,
  };
  const scope = { ...values.payload, ...values.vars, ...builtIn, [VARS]: ownNames(values.vars) };
  if (issue === null) delete scope.issue;
  return scope;
}

/** The names in `scope` that came from the workflow's `vars`. */
export function varsIn(scope: Scope): readonly string[] {
  return VARS in scope && Array.isArray(scope[VARS]) ? scope[VARS] : [];
}

function ownNames(vars: JsonObject): string[] {
  return Object.keys(vars).filter((name) => !RESERVED_NAMES.includes(name));
}
