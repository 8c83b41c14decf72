// What a sandbox adds to a run: the same workflow is served with one and without, in turn.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "./support/daemon.mjs";
import { CLI, inTempFolder, median, timed } from "./support/measure.mjs";

const ROUNDS = 7;
const FURTHER = 10;

/** In MB, of a process and all below it. A page that several processes share is divided among them. */
function memoryOfTree(root) {
  const read = (pid, name) => readFileSync(`/proc/${pid}/${name}`, "utf8");
  const children = readdirSync(`/proc/${root}/task`).flatMap(
    (task) => read(root, `task/${task}/children`).match(/\d+/g) ?? [],
  );
  const own = Number(/^Pss:\s+(\d+)/m.exec(read(root, "smaps_rollup"))?.[1] ?? 0) / 1024;
  return children.reduce((sum, child) => sum + memoryOfTree(child), own);
}

async function serveOnce(dir, env, sandbox) {
  const cwd = join(dir, "checkout");
  const root = join(dir, "workspaces");
  const run = (program, ...args) => execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: "pipe" });
  const steps = Array.from({ length: 1 + FURTHER }, (_, index) => ({ name: `step${index}`, run: "true" }));
  steps.push({ name: "wait", run: ": > waiting; exec sleep 600" });
  mkdirSync(cwd);
  const workflow = { tracker: { kind: "local" }, workspace: { mode: "worktree", root }, sandbox, steps };
  writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify(workflow));
  run("git", "init", "--quiet");
  run("git", "add", "--all");
  run("git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "commit", "--quiet", "-m", "Workflow");
  run(process.execPath, CLI, "issue", "create", "--title", "Measure");

  const daemon = spawn(process.execPath, [CLI, "serve"], { cwd, env, stdio: "ignore" });
  const exited = once(daemon, "exit");
  try {
    await until("the last step; `rostrum doctor` tests the sandbox", () => existsSync(join(root, "R-1/waiting")), {
      withinMs: 60_000,
    });
    const events = run(process.execPath, CLI, "logs", "--json", "-n", "1000").trim().split("\n").map(JSON.parse);
    const ends = events.filter(({ type }) => type === "step_finished").map(({ at }) => at);
    const first = ends[0] - events.find(({ type }) => type === "run_started").at;
    return { first, further: (ends[FURTHER] - ends[0]) / FURTHER, memory: memoryOfTree(daemon.pid) };
  } finally {
    daemon.kill();
    await exited;
  }
}

export default async function measure() {
  if (spawnSync("bwrap", ["--version"]).error) {
    console.log("  The sandbox is skipped: bubblewrap is not installed");
    return [];
  }
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const without = await inTempFolder((dir, env) => serveOnce(dir, env, false));
    const within = await inTempFolder((dir, env) => serveOnce(dir, env, true));
    const node = median(
      [0, 1, 2, 3, 4].map(() => timed(() => execFileSync(process.execPath, ["-e", "0"], { env: {} }))),
    );
    const added = (key) => within[key] - without[key];
    rounds.push({ node, start: added("first") / node, further: added("further") / node, memory: added("memory") });
  }
  const of = (key) => median(rounds.map((round) => round[key]));
  return [
    { what: `\`node -e 0\`, median of ${ROUNDS} rounds`, value: of("node"), unit: "ms" },
    {
      what: "a sandbox's start and first command, in `node -e 0`",
      value: of("start"),
      unit: "times",
      target: { atMost: 5 },
    },
    {
      what: "added to each further command, in `node -e 0`",
      value: of("further"),
      unit: "times",
      target: { atMost: 1 },
    },
    { what: "its processes and the daemon's growth", value: of("memory"), unit: "MB", target: { atMost: 60 } },
  ];
}
