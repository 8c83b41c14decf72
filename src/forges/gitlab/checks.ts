// A commit's checks on GitLab: the jobs and outside statuses of its newest pipelines. A pipeline's own status is not
// enough, since `manual` can hide a failed job.

import * as z from "zod";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import type { Check } from "../../model/landing.ts";
import { remembered } from "../remembered.ts";
import type { RepositoryApi } from "../repository.ts";

const STATES = new Map<string, Check["state"]>([
  ["success", "passed"],
  ["skipped", "passed"],
  ["failed", "failed"],
  ["canceled", "not_run"],
  ["manual", "not_run"],
]);
/** The values of `failure_reason` that say nothing of the code. */
const NOT_RUN =
  /^(ci_quota_exceeded|no_matching_runner|stuck_pending_.*|runner_.*|(api|scheduler|data_integrity|archived|ip_restriction|protected_environment)_failure|stale_schedule|unmet_prerequisites|user_blocked|builds_disabled|deployment_rejected|failed_outdated_deployment_job|secrets_provider_not_found|.*_canceling|insufficient_.*)$/;
const REQUEST_REF = /^refs\/merge-requests\/\d+\/(head|merge|train)$/;

const pipelineSchema = z.object({
  id: z.int(),
  project_id: optional(z.int()),
  sha: requiredText,
  ref: requiredText,
  status: requiredText,
  source: optionalText,
  updated_at: optionalText,
  web_url: optionalText,
});
const resultSchema = z.object({
  id: z.int(),
  name: z.string(),
  status: requiredText,
  allow_failure: z.boolean().catch(false),
});
const statusSchema = resultSchema.extend({
  pipeline_id: optional(z.int()),
  description: optionalText,
  target_url: optionalText,
});
const jobSchema = resultSchema.extend({ failure_reason: optionalText, web_url: optionalText });
const triggerSchema = jobSchema.extend({ downstream_pipeline: optional(pipelineSchema) });

type Pipeline = z.infer<typeof pipelineSchema>;
type Status = z.infer<typeof statusSchema>;
type Job = z.infer<typeof jobSchema>;

/** Why a job failed, and where its log is. */
interface Failure {
  readonly id: number;
  readonly reason: string | null;
  readonly url: string | null;
  readonly logId: string | null;
}

export function gitlabChecks(repository: RepositoryApi): (commit: string, number?: number) => Promise<Check[]> {
  const parentsOf = remembered(Infinity, async (sha: string) => {
    const schema = z.object({ parent_ids: z.array(requiredText) });
    return (await repository.get(`/repository/commits/${encodeURIComponent(sha)}`, schema)).parent_ids;
  });
  // A job that is run again gets a new id, so what is known of a failed one holds for good.
  const failuresOf = remembered(Infinity, (pipeline: Pipeline, failed: number[]) =>
    failures(repository, pipeline, failed),
  );

  async function checksIn(pipeline: Pipeline): Promise<Check[]> {
    const statuses = await statusesIn(repository, pipeline);
    const failed = statuses.filter((status) => stateOf(status, pipeline) === "failed").map(({ id }) => id);
    const known = failed.length === 0 ? [] : await failuresOf(pipeline, failed);
    const byId = new Map(known.map((failure) => [failure.id, failure]));
    const checks = statuses.map((status) => toCheck(status, pipeline, byId.get(status.id)));
    return [...checks, ...(await pipelineCheck(repository, pipeline, checks))];
  }
  // Whatever could turn a passed pipeline's checks also changes the pipeline.
  const checksInPassed = remembered(Infinity, checksIn);

  async function tests({ ref, sha }: Pipeline, commit: string): Promise<boolean> {
    const kind = REQUEST_REF.exec(ref)?.[1];
    if (sha === commit) return kind !== "train";
    // A merged-results pipeline runs on a trial merge, whose second parent is the head that it tests.
    return kind === "merge" && (await parentsOf(sha)).at(-1) === commit;
  }

  return async (commit, number) => {
    const pipelines = await (number === undefined
      ? repository.all("/pipelines", pipelineSchema, { query: { sha: commit } })
      : repository.all(`/merge_requests/${number}/pipelines`, pipelineSchema));
    const newest = new Map<string, Pipeline>();
    for (const pipeline of pipelines.toSorted((a, b) => b.id - a.id)) {
      const series = seriesOf(pipeline);
      if (!newest.has(series) && (await tests(pipeline, commit))) newest.set(series, pipeline);
    }
    const checks: Check[] = [];
    for (const pipeline of [...newest.values()].toReversed()) {
      checks.push(...(await (pipeline.status === "success" ? checksInPassed : checksIn)(pipeline)));
    }
    return checks;
  };
}

export async function gitlabLog(repository: RepositoryApi, { logId }: Check): Promise<string | null> {
  if (logId === null) return null;
  const trace = await repository.api.log(`${repository.path}/jobs/${encodeURIComponent(logId)}/trace`);
  return plainTrace(trace ?? "") || null;
}

/** A pipeline replaces the earlier ones of its series. */
function seriesOf({ ref, source }: Pipeline): string {
  if (source === "merge_request_event" || REQUEST_REF.test(ref)) return "request";
  return `${source === "external" ? source : "branch"} ${ref}`;
}

/** Jobs, trigger jobs and the statuses of outside services, the latest of each name. */
async function statusesIn(repository: RepositoryApi, { id, sha }: Pipeline): Promise<Status[]> {
  const path = `/repository/commits/${encodeURIComponent(sha)}/statuses`;
  const all = await repository.all(path, statusSchema, { query: { pipeline_id: id } });
  // An older GitLab ignores the filter.
  const own = all.filter(({ pipeline_id }) => (pipeline_id ?? id) === id).toSorted((a, b) => a.id - b.id);
  return [...new Map(own.map((status) => [status.name, status])).values()];
}

function stateOf({ status, allow_failure }: Status, pipeline: Pipeline): Check["state"] {
  // The jobs behind a manual one wait for a person too.
  const state = STATES.get(status === "created" && pipeline.status === "manual" ? "manual" : status) ?? "pending";
  return allow_failure && state !== "pending" ? "passed" : state;
}

function toCheck(status: Status, pipeline: Pipeline, failure: Failure | undefined): Check {
  const state = NOT_RUN.test(failure?.reason ?? "") ? "not_run" : stateOf(status, pipeline);
  return {
    name: status.name,
    state,
    description: status.description ?? failure?.reason ?? (state === "not_run" ? status.status : null),
    url: failure?.url ?? status.target_url ?? pipeline.web_url,
    logId: failure?.logId ?? null,
  };
}

/** A trigger job has no log, so it is given that of the job which failed in its child pipeline. */
async function failures(repository: RepositoryApi, pipeline: Pipeline, failed: readonly number[]): Promise<Failure[]> {
  const query = { "scope[]": "failed" };
  const failedJobs = ({ id }: Pipeline): Promise<Job[]> =>
    repository.all(`/pipelines/${id}/jobs`, jobSchema, { query });
  const of = (job: Job): Failure => ({
    id: job.id,
    reason: job.failure_reason,
    url: job.web_url,
    logId: String(job.id),
  });
  const found = (await failedJobs(pipeline)).map(of);
  if (failed.every((id) => found.some((failure) => failure.id === id))) return found;
  for (const trigger of await repository.all(`/pipelines/${pipeline.id}/bridges`, triggerSchema, { query })) {
    const child = trigger.downstream_pipeline;
    const jobs = child !== null && child.project_id === pipeline.project_id ? await failedJobs(child) : [];
    const cause = jobs.find((job) => !job.allow_failure);
    found.push(cause === undefined ? { ...of(trigger), logId: null } : { ...of(cause), id: trigger.id });
  }
  return found;
}

/** A check for what the jobs do not show: that the pipeline is not over, or that it could not start them. */
async function pipelineCheck(repository: RepositoryApi, pipeline: Pipeline, jobs: readonly Check[]): Promise<Check[]> {
  const { id, status, web_url: url } = pipeline;
  const over = STATES.has(status);
  const shown = jobs.some(({ state }) => (over ? state !== "passed" : state === "pending"));
  if (status === "success" || shown) return [];
  const check = { name: "pipeline", description: status, url, logId: null };
  if (!over) return [{ ...check, state: "pending" }];
  const { yaml_errors } = await repository.get(`/pipelines/${id}`, z.object({ yaml_errors: optionalText }));
  return [
    yaml_errors === null ? { ...check, state: "not_run" } : { ...check, state: "failed", description: yaml_errors },
  ];
}

/** Without section marks and timestamps. A `+` after a timestamp says that the line goes on from the one before. */
function plainTrace(trace: string): string {
  return trace
    .replace(/(^|\n)\d{4}-\d\d-\d\dT[\d:.]+Z [\da-f]{2}[EO]([+ ])/g, (_, before, mark) => (mark === "+" ? "" : before))
    .replaceAll("\u001b[0K", "")
    .replace(/section_(start|end):\d+:[\w.-]+(\[[^\]\n]{0,200}\])?\r/g, "")
    .trimEnd();
}
