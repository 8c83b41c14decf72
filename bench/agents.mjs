// What 1,000 agents at once cost the daemon: starting them, working beside them, and stopping them. Linux only.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { until } from "./support/daemon.mjs";
import { CLI, cpuOf, inTempFolder } from "./support/measure.mjs";

const AGENTS = 1000;
const SHORT_RUNS = 50;
/** It notes its start. One with a long task then waits for a child, as a real agent does for a tool. */
const AGENT = 'read -r task _; echo "$task" >> "$HOME/started"; [ "$task" = short ] || { sleep 900 & wait; }';

async function elapsed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

function readProc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** Gives `work` a daemon with room for one run more than the agents. */
function withDaemon(work) {
  return inTempFolder(async (cwd, env) => {
    const workflow = {
      tracker: { kind: "local" },
      workspace: { mode: "directory", root: join(cwd, "workspaces") },
      agent: { max_concurrent_agents: AGENTS + 1 },
      agents: { worker: { kind: "command", command: AGENT } },
      prompt: "{{ issue.title }}",
    };
    writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify(workflow));
    writeFileSync(join(cwd, "started"), "");
    const rostrum = (...args) => promisify(execFile)(process.execPath, [CLI, ...args], { cwd, env });
    const child = spawn(process.execPath, [CLI, "serve", "--json", "--port", "0"], { cwd, env });
    const exited = once(child, "exit");
    let [url, finished, made] = [undefined, 0, 0];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        url ??= /http:\/\/[\w.:]+/.exec(line)?.[0];
        if (line.includes('"run_finished"')) finished++;
      });
    }
    function stop(signal) {
      child.kill(signal);
      return exited;
    }
    async function add(task, count) {
      const issues = Array.from({ length: count }, () => ({ title: `${task} ${++made}` }));
      writeFileSync(join(cwd, "issues.json"), JSON.stringify(issues));
      await rostrum("issue", "import", "issues.json");
    }
    const started = () => readFileSync(join(cwd, "started"), "utf8").match(/long/g)?.length ?? 0;
    const processes = () => readdirSync("/proc").filter((pid) => readProc(pid, "environ").includes(`HOME=${cwd}\0`));
    try {
      await until("the daemon's address", () => url, { withinMs: 30_000 });
      return await work({ pid: child.pid, url, rostrum, add, stop, started, processes, finished: () => finished });
    } finally {
      await stop("SIGTERM");
    }
  });
}

/** From `resume` until every agent runs, with one request to the API always under way. */
async function startAgents({ url, rostrum, add, started }) {
  await rostrum("pause");
  await add("long", AGENTS);
  await rostrum("resume");
  let silence = 0;
  const ask = async () => (await fetch(`${url}/healthz`)).text();
  async function allRun() {
    silence = Math.max(silence, await elapsed(ask));
    return started() >= AGENTS;
  }
  const ms = await elapsed(() => until("the agents to start", allRun, { everyMs: 10 }));
  return { ms, silence };
}

/** The daemon's CPU time for some runs that end at once. */
async function cpuOfShortRuns({ pid, add, finished }) {
  const [before, count] = [cpuOf(pid).own, finished() + SHORT_RUNS];
  await add("short", SHORT_RUNS);
  await until("the short runs", () => finished() >= count);
  return cpuOf(pid).own - before;
}

export default async function agents() {
  if (process.platform !== "linux") return [];
  const row = (what, value, unit, atMost) => ({ what, value, unit, target: atMost === undefined ? {} : { atMost } });
  const stopped = await withDaemon(async (daemon) => {
    const alone = await cpuOfShortRuns(daemon);
    const { ms, silence } = await startAgents(daemon);
    const beside = await cpuOfShortRuns(daemon);
    const peakMb = /VmHWM:\s+(\d+)/.exec(readProc(daemon.pid, "status"))[1] / 1024;
    return [
      row("starting 1,000 agents", ms / 1000, "s"),
      row("the API's longest silence, of that time", (100 * silence) / ms, "%", 10),
      row("peak memory", peakMb, "MB", 250),
      row("CPU for 50 short runs beside them, against alone", beside / alone, "×"),
      row("stopping them, against starting them", (await elapsed(() => daemon.stop("SIGTERM"))) / ms, "×", 1),
      row("processes left", daemon.processes().length, "", 0),
    ];
  });
  const paused = await withDaemon(async (daemon) => {
    const { ms } = await startAgents(daemon);
    await daemon.rostrum("pause", "--now");
    const pausing = await elapsed(() => until("the runs to end", () => daemon.finished() >= AGENTS));
    return row("`pause --now`, against starting them", pausing / ms, "×", 1);
  });
  const killed = await withDaemon(async (daemon) => {
    const { ms } = await startAgents(daemon);
    await daemon.stop("SIGKILL");
    const sweeping = await elapsed(() => until("the sweep", () => daemon.processes().length === 0));
    return row("the sweep after `kill -9`, against starting them", sweeping / ms, "×", 1);
  });
  return [...stopped, paused, killed];
}
