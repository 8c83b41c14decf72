// A status links to its job by the run's number in the repository and the job's position in the run. The API gives a log
// by the job's id, and lists runs only for the repository's owner. Any other account has to look for the run's id.
import * as z from "zod";
import { type ApiClient, type ApiRequest, isSuccess } from "../../http/client.ts";
import type { RepositoryApi } from "../repository.ts";
import { FULL_PAGE, JOB_PAGE } from "./checks.ts";

/** How many ids each of the two searches asks for, before the log is given up. */
const MOST_PROBES = 100;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z /gm;

/** Ids count the runs of the whole server, and numbers those of one repository. Both only grow. */
interface Run {
  readonly id: number;
  readonly number: number;
}

const runNumber = z
  .string()
  .transform((url) => Number(/\/actions\/runs\/(\d+)(\/jobs\/\d+)?$/.exec(url)?.[1]))
  .pipe(z.int());
const runSchema = z
  .object({ id: z.int(), html_url: runNumber })
  .transform((run) => ({ id: run.id, number: run.html_url }));
const runOfJobSchema = z
  .object({ run_id: z.int(), html_url: runNumber })
  .transform((job) => ({ id: job.run_id, number: job.html_url }));
const runsSchema = z.object({ workflow_runs: z.array(runSchema) });
const tasksSchema = z.object({ workflow_runs: z.array(z.object({ id: z.int() })) });
const jobsSchema = z.object({ jobs: z.array(z.object({ id: z.int(), html_url: z.string() })), total_count: z.int() });

/** The logs of a repository's Actions jobs. */
export class JobLogs {
  readonly #repository: RepositoryApi;
  readonly #pages: ApiClient;
  /** The run that was seen last. The next that is wanted is likely to be near it. */
  #lastSeen: Run | undefined;

  /** `pages` reads the repository's web pages, without a token. */
  constructor(repository: RepositoryApi, pages: ApiClient) {
    this.#repository = repository;
    this.#pages = pages;
  }

  /** `logId` is a commit, followed by the path of the job's page. */
  async read(logId: string): Promise<string | null> {
    const match = JOB_PAGE.exec(logId);
    if (match === null) return null;
    const [page, number] = [match[0], Number(match[1])];
    const listed = await this.#ifAllowed("/actions/runs", runsSchema, { head_sha: logId.slice(0, match.index) });
    let run = listed?.workflow_runs.find((run) => run.number === number);
    if (run === undefined) {
      // Anybody may download a log of a public repository.
      const reply = await this.#pages.send({ path: `${page}/logs` });
      if (isSuccess(reply) && reply.headers["content-type"]?.startsWith("text/plain")) return cleaned(reply.text);
      run = await this.#findRun(number);
    }
    const job = run && (await this.#jobId(run, page));
    if (job === undefined) return null;
    const { api, path } = this.#repository;
    const request = { path: `${path}/actions/jobs/${job}/logs` };
    const reply = await api.send(request);
    if (reply.status === 404) return null;
    if (!isSuccess(reply)) throw api.statusError(request, reply);
    return cleaned(reply.text);
  }

  /** Each run that is met narrows the range, and says how far off the wanted one is likely to be. */
  async #findRun(number: number): Promise<Run | undefined> {
    let seen = this.#lastSeen ?? (await this.#run(number)) ?? (await this.#anyRun());
    let [low, high, idsPerRun] = [number, Number.POSITIVE_INFINITY, 1];
    const tried = new Set<number>();
    while (seen !== undefined) {
      this.#lastSeen = seen;
      const ahead = number - seen.number;
      if (ahead === 0) return seen;
      if (ahead > 0) low = Math.max(low, seen.id + ahead);
      else high = Math.min(high, seen.id + ahead);
      const guess = Math.min(Math.max(Math.round(seen.id + ahead * idsPerRun), low), high);
      let next: Run | undefined;
      for (const id of around(guess, (step) => step)) {
        if (id < low || id > high || tried.has(id) || tried.size >= MOST_PROBES) continue;
        tried.add(id);
        next = await this.#run(id);
        if (next !== undefined) break;
      }
      if (next !== undefined) idsPerRun = (next.id - seen.id) / (next.number - seen.number);
      seen = next;
    }
    // The search may have started too far off, so the next starts afresh.
    this.#lastSeen = undefined;
    return undefined;
  }

  /** A recent run. Tasks can be listed, and since most jobs get one task, the ids of the two stay close together. */
  async #anyRun(): Promise<Run | undefined> {
    const task = (await this.#ifAllowed("/actions/tasks", tasksSchema, { limit: 1 }))?.workflow_runs[0];
    if (task === undefined) return undefined;
    const ids = around(task.id, (step) => Math.max(step, Math.round(step ** 3 / 30))).filter((id) => id > 0);
    for (const id of ids.slice(0, MOST_PROBES)) {
      const run = await this.#ifAllowed(`/actions/jobs/${id}`, runOfJobSchema);
      if (run !== undefined) return run;
    }
    return undefined;
  }

  #run(id: number): Promise<Run | undefined> {
    return this.#ifAllowed(`/actions/runs/${id}`, runSchema);
  }

  async #jobId(run: Run, jobPage: string): Promise<number | undefined> {
    for (let [page, seen] = [1, 0]; ; page++) {
      const list = await this.#ifAllowed(`/actions/runs/${run.id}/jobs`, jobsSchema, { ...FULL_PAGE, page });
      if (!list?.jobs.length) return undefined;
      const job = list.jobs.find((job) => job.html_url.endsWith(jobPage));
      seen += list.jobs.length;
      if (job !== undefined || seen >= list.total_count) return job?.id;
    }
  }

  /** Undefined for what is not there, is another repository's, or is only for the owner. */
  async #ifAllowed<T>(below: string, schema: z.ZodType<T>, query: ApiRequest["query"] = {}): Promise<T | undefined> {
    const { api, path } = this.#repository;
    const request = { path: path + below, query };
    const reply = await api.send(request);
    return reply.status === 403 || reply.status === 404 ? undefined : api.read(request, reply, schema);
  }
}

/** `middle`, then the numbers above and below it in turn, ever farther off. */
function around(middle: number, distance: (step: number) => number): number[] {
  const distances = Array.from({ length: MOST_PROBES }, (_, index) => distance(index + 1));
  return [middle, ...distances.flatMap((far) => [middle + far, middle - far])];
}

function cleaned(log: string): string | null {
  return log.replace(TIMESTAMP, "") || null;
}
