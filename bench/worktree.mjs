// The daemon's own CPU for a workspace of many files, against git's for making and removing a worktree of as many.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import { until } from "./support/daemon.mjs";
import { CLI, cpuOf, inTempFolder, median } from "./support/measure.mjs";

const FOLDERS = 1000;
const FILES_IN_EACH = 20;
const ROUNDS = 3;

/** A process's own CPU time, once it and its children have stopped using any. */
async function cpuAtRest(pid) {
  let last;
  const isAtRest = () => {
    const earlier = last;
    last = cpuOf(pid);
    return isDeepStrictEqual(earlier, last);
  };
  await until("the daemon to rest", isAtRest, { everyMs: 500, withinMs: 60_000 });
  return last.own;
}

function checkoutIn(dir, env) {
  const cwd = join(dir, "checkout");
  const run = (program, ...args) => execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: "pipe" });
  for (let folder = 0; folder < FOLDERS; folder++) {
    const path = join(cwd, "src", `package${folder % 40}`, `module${folder}`);
    mkdirSync(path, { recursive: true });
    for (let file = 0; file < FILES_IN_EACH; file++)
      writeFileSync(join(path, `file${file}.js`), `export const value = "${folder} ${file}";\n`.repeat(30));
  }
  run("git", "init", "--quiet");
  run("git", "add", "--all");
  const settings = ["user.name=Bench", "user.email=bench@example.test", "gc.auto=0"].flatMap((each) => ["-c", each]);
  run("git", ...settings, "commit", "--quiet", "-m", "Files");
  return { cwd, env, run };
}

function gitAlone({ cwd, run }) {
  const before = cpuOf(process.pid).children;
  run("git", "worktree", "add", "--quiet", "--detach", `${cwd}-plain`);
  run("git", "worktree", "remove", `${cwd}-plain`);
  return cpuOf(process.pid).children - before;
}

/** One daemon works an issue in each round, and removes its workspace when it is closed. */
async function serve(checkout, command) {
  const { cwd, env, run } = checkout;
  const workflow = {
    tracker: { kind: "local" },
    workspace: { mode: "worktree", root: `${cwd}-workspaces` },
    agents: { worker: { kind: "command", command } },
    prompt: "Work on: {{ issue.title }}",
  };
  writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify(workflow));
  const daemon = spawn(process.execPath, [CLI, "serve", "--json"], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(daemon, "exit");
  const log = [];
  createInterface({ input: daemon.stdout }).on("line", (line) => log.push(JSON.parse(line)));
  const next = (type) => until(type, () => log.find(({ event }) => event === type), { withinMs: 120_000 });
  try {
    await until("the daemon's start", () => log.length > 0);
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) {
      log.length = 0;
      const git = gitAlone(checkout);
      const before = await cpuAtRest(daemon.pid);
      const { identifier } = JSON.parse(run(process.execPath, CLI, "issue", "create", "--title", "Measure", "--json"));
      await next("turn_started");
      const made = cpuOf(daemon.pid).own;
      const ended = await next("run_finished");
      if (ended.status !== "succeeded") throw new Error(`the run did not succeed: ${JSON.stringify(ended)}`);
      const worked = await cpuAtRest(daemon.pid);
      run(process.execPath, CLI, "issue", "move", identifier, "done");
      await next("workspace_removed");
      const removed = cpuOf(daemon.pid).own;
      rounds.push({ git, daemon: made - before + (removed - worked), between: worked - made });
    }
    return rounds;
  } finally {
    daemon.kill();
    await exited;
  }
}

export default function measure() {
  return inTempFolder(async (dir, env) => {
    const rounds = await serve(checkoutIn(dir, env), "echo work > work.txt");
    const of = (figure) => median(rounds.map(figure));
    return [
      { what: "git's CPU for a worktree of 20,000 files, made and removed", value: of(({ git }) => git), unit: "ms" },
      {
        what: "the daemon's own for the same, against git's",
        value: of(({ git, daemon }) => daemon / git),
        unit: "times",
        target: { atMost: 0.1 },
      },
      {
        what: "with the turn, its commit and the first look at the branch",
        value: of(({ git, daemon, between }) => (daemon + between) / git),
        unit: "times",
      },
    ];
  });
}
