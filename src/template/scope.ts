import type { Issue } from "../model/issue.ts";
import { isMap, type JsonObject } from "../model/json.ts";
import { ANY, fieldOf, lazyFields, listOf, mapOf, type Shape, scalar, shapeOf } from "./shape.ts";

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

const IDENTIFIED = {
  id: scalar("text", "The tracker's own id of the issue."),
  identifier: scalar("text", "The name that people use for the issue, such as `ENG-12`."),
  state: scalar("text", "The issue's state in the tracker."),
};

const LABEL = mapOf(
  { name: scalar("text", "The label's name, in lower case.") },
  "It prints and compares as its name.",
);

const ISSUE_FIELDS: Record<keyof Issue | "body", Shape> = {
  id: IDENTIFIED.id,
  identifier: IDENTIFIED.identifier,
  number: scalar("number or null", "The issue's number, if it has one."),
  title: scalar("text", "The issue's title."),
  description: scalar("text or null", "The issue's text; null when empty."),
  body: scalar("text or null", "The same as `description`."),
  state: IDENTIFIED.state,
  priority: scalar("number or null", "The issue's priority, a whole number."),
  labels: listOf({ ...LABEL, type: "label" }, "The issue's labels, in lower case."),
  blocked_by: listOf(mapOf(IDENTIFIED, "An issue that blocks this one."), "The issues that block this one."),
  author: scalar("text or null", "Who wrote the issue."),
  assignee_id: scalar("text or null", "The tracker's id of the person to whom the issue is assigned."),
  branch_name: scalar("text or null", "The branch that the tracker names for the issue."),
  url: scalar("text or null", "The issue's address in the tracker."),
  dispatchable: scalar("boolean", "False when a rule of the tracker holds the issue back."),
  created_at: scalar("text or null", "When the issue was made, as an ISO 8601 time."),
  updated_at: scalar("text or null", "When the issue last changed, as an ISO 8601 time."),
  native_ref: { ...ANY, meaning: "The tracker's own references, or null. Its fields are not checked ahead of a run." },
};

const STEP = mapOf(
  {
    status: scalar("text or null", "How the step ended; null if it has not run."),
    output: scalar("text or null", "The agent's last reply, the verdict's notes, or what the command printed."),
  },
  "The result of an earlier step.",
);

const BUILT_IN = {
  task_id: scalar("text", "The issue's identifier. In a standalone workflow, the step's name."),
  task_title: scalar("text", "The issue's title. In a standalone workflow, the step's name."),
  task_status: scalar("text or null", "The issue's state; null in a standalone workflow."),
  workspace_path: scalar("text or null", "The absolute path of the workspace; null where there is none yet."),
  batch_id: scalar("text or null", "The batch's id; null outside a `rostrum run` over issues."),
  engine: scalar("text", "`react` or `plan`."),
  workflow_dir: scalar("text", "The folder of the workflow file."),
  issue: mapOf(ISSUE_FIELDS, "The issue that is being worked on."),
  feedback: scalar("text or null", "What people have said through Rostrum since the last attempt."),
  attempt: {
    ...mapOf(
      {
        number: scalar("number", "1 on the first try, then 2, 3, …"),
        prior_failure_reason: scalar("text or null", "Why the last try failed or was rejected."),
      },
      "By itself, null on the first try and then 1, 2, …, so it is true on a retry.",
    ),
    type: "number or null, with fields",
  },
  phase: scalar("text", "`plan`, `review`, `execute` or `verify`."),
  steps: mapOf({}, "The results of the earlier steps, by name."),
} satisfies Record<string, Shape>;

/** The names that a variable of the user's may not have. */
export const RESERVED_NAMES: readonly string[] = Object.keys(BUILT_IN);

/** Where a template stands in a workflow. */
interface ScopeDescription {
  readonly hasIssue: boolean;
  /** Why there is none, if not because the workflow is standalone. */
  readonly whyNoIssue?: string;
  readonly vars: JsonObject;
  /** Each step's position in the workflow, in order. */
  readonly steps: ReadonlyMap<string, number>;
  readonly stepsRun: number;
  /** The fields of a hook's payload. */
  readonly payload?: Readonly<Record<string, Shape>>;
}

/** The shape of each workflow's variables, which all of its scopes share. */
const varShapes = new WeakMap<JsonObject, Shape>();

/** Costs only what is then asked of it, since a workflow has a scope for every step and hook. */
export function describeScope(description: ScopeDescription): Shape {
  const { hasIssue, whyNoIssue, vars, payload = {} } = description;
  const declared = varShapes.get(vars) ?? shapeOf(vars);
  varShapes.set(vars, declared);
  const builtIn = new Map<string, Shape>(Object.entries({ ...BUILT_IN, steps: describeSteps(description) }));
  const fields = lazyFields(
    () => new Set([...Object.keys(payload), ...Object.keys(vars), ...RESERVED_NAMES]),
    (name) => {
      if (name === "issue" && !hasIssue) return undefined;
      return builtIn.get(name) ?? fieldOf(declared, name) ?? (Object.hasOwn(payload, name) ? payload[name] : undefined);
    },
  );
  const withheld = new Map([["issue", whyNoIssue ?? "this workflow is standalone and has no issue; add a `tracker`"]]);
  return { kind: "map", fields, withheld, vars };
}

function describeSteps({ steps, stepsRun }: ScopeDescription): Shape {
  const hasRun = (name: string): boolean => (steps.get(name) ?? stepsRun) < stepsRun;
  function* earlier(): Generator<string> {
    for (const name of steps.keys()) {
      if (!hasRun(name)) return;
      yield name;
    }
  }
  return {
    ...BUILT_IN.steps,
    fields: lazyFields(earlier, (name) => (hasRun(name) ? STEP : undefined)),
    withheld: { get: (name) => (steps.has(name) && !hasRun(name) ? `step \`${name}\` has not run yet` : undefined) },
  };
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
  const scope = { ...values.payload, ...values.vars, ...builtIn, [VARS]: values.vars };
  if (issue === null) delete scope.issue;
  return scope;
}

/** Whether `buildScope` made it, rather than a caller of the library. */
export function isBuiltScope(scope: object): scope is Scope {
  return VARS in scope;
}

/** The workflow's `vars`, as `scope` was built with them. */
export function varsIn(scope: Scope): Scope {
  return VARS in scope && isMap(scope[VARS]) ? scope[VARS] : {};
}

/** Whether `name` stands for one of the author's variables. */
export function isVar(vars: Scope, name: string): boolean {
  return Object.hasOwn(vars, name) && !RESERVED_NAMES.includes(name);
}
