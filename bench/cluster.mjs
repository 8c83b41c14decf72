// What a cluster adds to an attempt, how it scales, and what a running agent costs. It needs `npm run test:real`'s Temporal.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { hasTemporal, startTemporal } from "../test/support/temporal-server.mjs";
import { CLI, cpuOf, inTempFolder, median } from "./support/measure.mjs";

const ATTEMPTS = 40;
const ROUNDS = 3;
const SLEEPERS = 24;
const SLEEP_SECONDS = 10;
const HELD = 50;
const HOLD_SECONDS = 10;

/** Runs a batch, on this machine if there are no `workers`. `meanwhile` gets the pids. Gives the runs' reports. */
function batch(temporal, { issues, agent, mode, atOnce, workers = 0, slots, meanwhile }) {
  return inTempFolder(async (base, env) => {
    const dir = join(base, "coordinator");
    const run = (program, ...args) => execFileSync(program, args, { cwd: dir, env, stdio: "pipe", maxBuffer: 2 ** 28 });
    const workflow = {
      tracker: { kind: "local" },
      workspace: { mode },
      agent: { max_concurrent_agents: atOnce },
      agents: { worker: { kind: "command", command: agent } },
      cluster: workers > 0 ? { address: temporal.address, task_queue: randomUUID() } : undefined,
      prompt: "{{ issue.title }}",
    };
    mkdirSync(dir);
    mkdirSync(join(base, "started"));
    writeFileSync(join(dir, "WORKFLOW.yaml"), JSON.stringify(workflow));
    writeFileSync(
      join(base, "issues.csv"),
      `title\n${Array.from({ length: issues }, (_, n) => `Task ${n}\n`).join("")}`,
    );
    run("git", "init", "-q");
    run("git", "add", "--all");
    run("git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "commit", "-qm", "Start");
    run(process.execPath, CLI, "issue", "import", "../issues.csv");

    const crew = [];
    try {
      for (let n = 0; n < workers; n++) {
        const cwd = join(base, `worker-${n}`);
        run("git", "clone", "-q", ".", cwd);
        const child = spawn(process.execPath, [CLI, "worker", "--slots", String(slots)], { cwd, env });
        crew.push({ child, exited: once(child, "exit") });
        await once(child.stderr, "data");
      }
      const child = spawn(process.execPath, [CLI, "run", "--json"], {
        cwd: dir,
        env,
        stdio: ["ignore", "pipe", "ignore"],
      });
      const output = text(child.stdout);
      await meanwhile?.(base, { coordinator: [child.pid], workers: crew.map((each) => each.child.pid) });
      const { runs } = JSON.parse(await output);
      const done = runs.filter(({ status }) => status === "succeeded").length;
      if (done !== issues) throw new Error(`only ${done} of ${issues} issues succeeded`);
      const events = String(run(process.execPath, CLI, "logs", "--json", "-n", "100000"))
        .trim()
        .split("\n")
        .map(JSON.parse);
      const attempts = events.filter(({ type }) => type === "attempt_started").length;
      if (attempts !== issues) throw new Error(`${issues} issues took ${attempts} attempts`);
      const began = events.find(({ type }) => type === "run_started").at;
      const ms = events.findLast(({ type }) => type === "run_finished").at - began;
      return { ms, each: median(runs.map((each) => each.duration_ms)) };
    } finally {
      for (const { child } of crew) child.kill();
      await Promise.all(crew.map(({ exited }) => exited));
    }
  });
}

/** The two take turns and each keeps its best round, since other load on the machine only ever adds time. */
async function overhead(temporal, mode) {
  const work = { issues: ATTEMPTS / 2, agent: "echo done > work.txt", mode, atOnce: 1 };
  let [local, cluster] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let round = 0; round < ROUNDS; round++) {
    local = Math.min(local, (await batch(temporal, work)).each);
    cluster = Math.min(cluster, (await batch(temporal, { ...work, workers: 1, slots: 1 })).each);
  }
  return [
    { what: `one attempt in ${mode} mode, locally`, value: local, unit: "ms" },
    { what: "  added by the cluster", value: cluster - local, unit: "ms", target: { atMost: 300 } },
  ];
}

async function scaling(temporal) {
  const work = { issues: SLEEPERS, agent: `sleep ${SLEEP_SECONDS}`, mode: "worktree", atOnce: SLEEPERS, slots: 4 };
  const one = await batch(temporal, { ...work, workers: 1 });
  const three = await batch(temporal, { ...work, workers: 3 });
  return [
    {
      what: `${SLEEPERS} agents that sleep ${SLEEP_SECONDS} s, one worker of 4 slots`,
      value: one.ms / 1000,
      unit: "s",
    },
    { what: "  three workers", value: three.ms / 1000, unit: "s" },
    { what: "  as fast by", value: one.ms / three.ms, unit: "times", target: { atLeast: 2.5 } },
  ];
}

/** Linux counts a process's time in hundredths of a second. */
function cpuMs(pids) {
  return pids.reduce((sum, pid) => sum + cpuOf(pid).own, 0);
}

/** The coordinator's figure includes its start. */
async function cost(temporal) {
  const before = cpuMs([temporal.pid()]);
  let own = 0;
  async function meanwhile(_base, { coordinator }) {
    for (; existsSync(`/proc/${coordinator[0]}`); await sleep(50)) own = cpuMs(coordinator);
  }
  const work = { issues: ATTEMPTS, agent: "echo done > work.txt", mode: "worktree", atOnce: 4 };
  await batch(temporal, { ...work, workers: 1, slots: 4, meanwhile });
  return [
    { what: "one attempt, CPU of Temporal", value: (cpuMs([temporal.pid()]) - before) / ATTEMPTS, unit: "ms" },
    { what: "one attempt, CPU of the coordinator", value: own / ATTEMPTS, unit: "ms" },
  ];
}

async function upkeep(temporal) {
  const rows = [];
  async function meanwhile(base, { coordinator, workers }) {
    const parts = Object.entries({
      Temporal: [temporal.pid()],
      "the coordinator": coordinator,
      "the workers": workers,
    });
    while (readdirSync(join(base, "started")).length < HELD) await sleep(100);
    await sleep(1000);
    const before = parts.map(([, pids]) => cpuMs(pids));
    await sleep(HOLD_SECONDS * 1000);
    for (const [index, [name, pids]] of parts.entries()) {
      const value = (cpuMs(pids) - before[index]) / (HOLD_SECONDS * 10);
      rows.push({ what: `${HELD} quiet agents at once, CPU of ${name}`, value, unit: "% of a core" });
    }
    const [, kilobytes] = /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${coordinator[0]}/status`, "utf8"));
    rows.push({ what: "  memory of the coordinator", value: kilobytes / 1024, unit: "MB" });
    for (const pid of readdirSync(join(base, "started"))) process.kill(Number(pid));
  }
  const agent = 'sleep 600 & touch "$HOME/started/$!"; wait $! || true';
  await batch(temporal, {
    issues: HELD,
    agent,
    mode: "directory",
    atOnce: HELD,
    workers: 2,
    slots: HELD / 2,
    meanwhile,
  });
  return rows;
}

export default async function () {
  if (!hasTemporal()) {
    console.log("  skipped: `node scripts/install-real.mjs` installs the Temporal server");
    return [];
  }
  const temporal = await startTemporal();
  try {
    return [
      { what: "load average before measuring", value: loadavg()[0], unit: "" },
      ...(await overhead(temporal, "directory")),
      ...(await overhead(temporal, "worktree")),
      ...(await scaling(temporal)),
      ...(existsSync("/proc/self/stat") ? [...(await cost(temporal)), ...(await upkeep(temporal))] : []),
      { what: "load average after", value: loadavg()[0], unit: "" },
    ];
  } finally {
    await temporal.stop();
  }
}
