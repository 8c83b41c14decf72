// A commit's checks on GitHub, which come as check runs, as statuses, and as workflows that have no check run to show.

import * as z from "zod";
import { unlessNotFound } from "../../http/errors.ts";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import type { Check } from "../../model/landing.ts";
import type { RepositoryApi } from "../repository.ts";

/** By a check run's or a workflow's conclusion, or a status's state. */
const STATES = new Map<string | null, Check["state"]>([
  ["success", "passed"],
  ["neutral", "passed"],
  ["skipped", "passed"],
  ["failure", "failed"],
  ["error", "failed"],
  ["timed_out", "failed"],
  ["cancelled", "not_run"],
  ["action_required", "not_run"],
  ["stale", "not_run"],
  ["startup_failure", "not_run"],
]);
/** A job that billing holds back concludes as a `failure`. Only this annotation tells it from one that ran. */
const NOT_STARTED = /^The job was not started because/;

const progress = { id: z.int(), status: optionalText, conclusion: optionalText, html_url: optionalText };
const workflowSchema = z.object({
  ...progress,
  name: optionalText,
  workflow_id: z.int(),
  event: requiredText,
  head_branch: optionalText,
  check_suite_id: optional(z.int()),
});
const runSchema = z.object({
  ...progress,
  name: z.string(),
  app: optional(z.object({ slug: optionalText })),
  check_suite: optional(z.object({ id: z.int() })),
  output: z.object({ title: optionalText, summary: optionalText, text: optionalText, annotations_count: z.int() }),
});
const statusSchema = z.object({
  context: z.string(),
  state: optionalText,
  description: optionalText,
  target_url: optionalText,
});
const annotationSchema = z.object({
  path: optionalText,
  start_line: optional(z.int()),
  annotation_level: optionalText,
  message: optionalText,
});

type Workflow = z.infer<typeof workflowSchema>;
type Run = z.infer<typeof runSchema>;
type Annotation = z.infer<typeof annotationSchema>;

export async function githubChecks(repository: RepositoryApi, commit: string): Promise<Check[]> {
  const path = `/commits/${encodeURIComponent(commit)}`;
  // Workflows are read first, so that one which is seen as complete has all its jobs in the next answer.
  const workflows = await workflowsOn(repository, commit);
  const runs = await repository.all(`${path}/check-runs`, runSchema, { key: "check_runs" });
  const statuses = await repository.all(`${path}/status`, statusSchema, { key: "statuses" });

  // A workflow that ran again on the same commit leaves the check runs of its earlier run behind.
  const isReplaced = (old: Workflow): boolean => workflows.some((later) => replaces(later, old));
  const isIn = (workflow: Workflow, run: Run): boolean => run.check_suite?.id === workflow.check_suite_id;
  const replaced = workflows.filter(isReplaced);
  const checks: Check[] = [];
  for (const run of runs) {
    if (!replaced.some((workflow) => isIn(workflow, run))) checks.push(await runCheck(repository, run));
  }
  for (const workflow of workflows.filter((each) => !replaced.includes(each))) {
    const jobs = runs.filter((run) => isIn(workflow, run));
    checks.push(...workflowCheck(workflow, jobs));
  }
  for (const { context, state, description, target_url } of statuses) {
    checks.push({ name: context, state: STATES.get(state) ?? "pending", description, url: target_url, logId: null });
  }
  return checks;
}

export async function githubLog(repository: RepositoryApi, { logId }: Check): Promise<string | null> {
  const run =
    logId === null ? undefined : await repository.lookUp(`/check-runs/${encodeURIComponent(logId)}`, runSchema);
  if (run === undefined) return null;
  // A job of Actions has the id of its check run.
  const log = isJob(run) ? await repository.api.log(`${repository.path}/actions/jobs/${run.id}/logs`) : null;
  const annotations = (await annotationsOf(repository, run)).map(
    ({ path, start_line, annotation_level, message }) =>
      `${path ?? ""}:${start_line ?? 1}: ${annotation_level ?? "notice"}: ${message ?? ""}`,
  );
  const parts = [run.output.summary, run.output.text, log && plainLog(log), annotations.join("\n")];
  return parts.filter((part) => part?.trim()).join("\n\n") || null;
}

async function workflowsOn(repository: RepositoryApi, head_sha: string): Promise<Workflow[]> {
  const query = { head_sha, exclude_pull_requests: true };
  // An Enterprise Server may have no Actions.
  return (await unlessNotFound(repository.all("/actions/runs", workflowSchema, { query, key: "workflow_runs" }))) ?? [];
}

/** A run that was skipped, as one that a new label starts often is, says nothing against the result before it. */
function replaces(later: Workflow, old: Workflow): boolean {
  const isSame =
    later.workflow_id === old.workflow_id && later.event === old.event && later.head_branch === old.head_branch;
  return isSame && later.id > old.id && later.conclusion !== "skipped";
}

function stateOf({ status, conclusion }: Run | Workflow): Check["state"] {
  return (status === "completed" ? STATES.get(conclusion) : undefined) ?? "pending";
}

function isJob(run: Run): boolean {
  return run.app?.slug === "github-actions";
}

async function runCheck(repository: RepositoryApi, run: Run): Promise<Check> {
  const state = stateOf(run);
  const description = run.output.title ?? (state === "not_run" ? run.conclusion : null);
  const check = { name: run.name, state, description, url: run.html_url, logId: String(run.id) };
  if (state !== "failed" || !isJob(run)) return check;
  const excuse = (await annotationsOf(repository, run)).find(({ message }) => NOT_STARTED.test(message ?? ""));
  return excuse === undefined ? check : { ...check, state: "not_run", description: excuse.message };
}

/** A check for what the jobs do not show: that more jobs are to come, or that the workflow could not start them. */
function workflowCheck(workflow: Workflow, jobs: readonly Run[]): Check[] {
  const state = stateOf(workflow);
  const shown = jobs.map(stateOf).some((job) => (state === "pending" ? job === "pending" : job !== "passed"));
  if (state === "passed" || shown) return [];
  const { name, status, conclusion, html_url: url } = workflow;
  const check = { name: name ?? "workflow", description: conclusion ?? status, url, logId: null };
  return [{ ...check, state: state === "pending" ? state : "not_run" }];
}

async function annotationsOf(repository: RepositoryApi, { id, output }: Run): Promise<Annotation[]> {
  return output.annotations_count === 0 ? [] : repository.all(`/check-runs/${id}/annotations`, annotationSchema);
}

/** Without timestamps and group marks, and without the clean-up steps that follow the last error. */
function plainLog(log: string): string {
  const text = log.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z ?/gm, "").replace(/^##\[(group\]|endgroup\]\r?\n?)/gm, "");
  const lastError = text.lastIndexOf("##[error]");
  const cleanUp = lastError === -1 ? -1 : text.indexOf("\nPost job cleanup.", lastError);
  return (cleanUp === -1 ? text : text.slice(0, cleanUp)).trimEnd();
}
