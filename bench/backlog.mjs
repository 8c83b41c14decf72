// What an issue costs the daemon with a backlog of 20,000, against one of 2,000. Linux only.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI, cpuOf, inTempFolder } from "./support/measure.mjs";
import { AGENT, startTracker } from "./support/tracker.mjs";

const [SMALL, LARGE] = [2000, 20_000];

/** The daemon's CPU for each run, from its `from`th finished run to its `to`th. From 0, its start counts too. */
async function cpuForEach(cwd, env, { from, to }) {
  const child = spawn(process.execPath, [CLI, "serve", "--json"], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  let [finished, before, after] = [0, 0, undefined];
  for await (const line of createInterface({ input: child.stdout })) {
    if (!line.includes('"run_finished"')) continue;
    if (++finished === from) before = cpuOf(child.pid).own;
    if (finished !== to) continue;
    after = cpuOf(child.pid).own;
    child.kill();
  }
  await exited;
  if (after === undefined) throw new Error(`the daemon ended after ${finished} runs`);
  return (after - before) / (to - from);
}

function writeWorkflow(cwd, settings) {
  const common = { workspace: { mode: "directory" }, budget: { max_minutes: 10 }, prompt: "Work on {{ issue.title }}" };
  writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify({ ...common, ...settings }));
}

/** The whole backlog is worked, so the finished issues pile up as the waiting ones go. */
function local(count) {
  return inTempFolder((cwd, env) => {
    writeWorkflow(cwd, { tracker: { kind: "local" }, agents: { worker: { kind: "command", command: "true" } } });
    const issues = Array.from({ length: count }, (_, index) => ({ title: `Issue ${index + 1}` }));
    writeFileSync(join(cwd, "issues.json"), JSON.stringify(issues));
    execFileSync(process.execPath, [CLI, "issue", "import", "issues.json"], { cwd, env, stdio: "ignore" });
    return cpuForEach(cwd, env, { from: 0, to: count });
  });
}

function linear(count) {
  return inTempFolder(async (cwd, env) => {
    const { port, stop } = await startTracker(count);
    const provider = { endpoint: `http://127.0.0.1:${port}`, project_slug: "bench" };
    writeWorkflow(cwd, { tracker: { kind: "linear", provider }, codex: { command: AGENT } });
    const withTracker = { ...env, TRACKER_PORT: String(port), LINEAR_API_KEY: "bench-key" };
    return cpuForEach(cwd, withTracker, { from: 1, to: SMALL }).finally(stop);
  });
}

export default async function backlog() {
  const rows = [];
  for (const [name, measure] of Object.entries({ linear, local })) {
    const [small, large] = [await measure(SMALL), await measure(LARGE)];
    rows.push(
      { what: `${name}: CPU for each issue, with a backlog of 2,000`, value: small, unit: "ms" },
      { what: `${name}: with 20,000, against that`, value: large / small, unit: "×", target: { atMost: 1.5 } },
    );
  }
  return rows;
}
