import { eventually } from "./gitea.ts";

/** The text of a workflow whose jobs the runner below takes. `jobs` maps each job's name to its further keys. */
export function actionsWorkflow(jobs = { test: {} }, { name = "CI", on = "pull_request" } = {}) {
  const job = (keys) => ({ "runs-on": "scripted", steps: [{ run: "npm test" }], ...keys });
  const entries = Object.entries(jobs).map(([id, keys]) => `  ${id}: ${JSON.stringify(job(keys))}\n`);
  return `name: ${name}\non: ${JSON.stringify(on)}\njobs:\n${entries.join("")}`;
}

/**
 * Plays an Actions runner, through the calls that a real one makes. It runs nothing: the test says how a job ends.
 * `api` calls a path below the repository, as its owner.
 */
export async function registerRunner(url, api) {
  let login = {};
  async function call(method, body) {
    const headers = { "content-type": "application/json", ...login };
    const address = `${url}/api/actions/runner.v1.RunnerService/${method}`;
    const reply = await fetch(address, { method: "POST", headers, body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(`${method}: ${reply.status} ${await reply.text()}`);
    return reply.json();
  }
  const { token } = await api("POST", "/actions/runners/registration-token");
  const registration = { name: "scripted", token, labels: ["scripted"], version: "1" };
  const { runner } = await call("Register", registration);
  login = { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token };

  /** Gitea offers a job before it writes its first status, which would then replace the result of a job that is quick. */
  async function isJobReady() {
    const { jobs } = await api("GET", "/actions/jobs?status=queued&limit=50");
    const [next] = jobs.sort((a, b) => a.id - b.id);
    if (next === undefined) return false;
    const { statuses } = await api("GET", `/commits/${next.head_sha}/status?limit=50`);
    return statuses?.some((status) => url + status.target_url === next.html_url);
  }

  /** Starts the job that has waited longest. Undefined if none waits. */
  async function poll() {
    if (!(await isJobReady())) return undefined;
    const { task } = await call("FetchTask", {});
    if (task === undefined) return undefined;
    return {
      name: task.context.job,
      commit: task.context.event.pull_request?.head.sha ?? task.context.sha,
      /** `result` is `success`, `failure`, `cancelled` or `skipped`. */
      async finish(result, log = "Done.") {
        const time = new Date().toISOString();
        const rows = log.split("\n").map((content) => ({ time, content }));
        await call("UpdateLog", { taskId: task.id, index: 0, rows, noMore: true });
        await call("UpdateTask", { state: { id: task.id, result: `RESULT_${result.toUpperCase()}`, stoppedAt: time } });
      },
    };
  }

  /** Waits for a job, and starts it. */
  const take = () => eventually(async () => (await poll()) ?? Promise.reject(new Error("no job is waiting")));
  return { poll, take };
}
