// A checkout of a forge's repository, and `rostrum serve` in it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { CLI } from "./measure.mjs";
import { onTestFinished, testSupport } from "./test-support.mjs";

const { scratch } = await testSupport("scratch");

/** `forge` has `tracker`, `env` and `clone`. Each issue becomes a request, and `settings` add to that workflow. */
export async function checkoutOf(forge, { agent, ...settings }) {
  const home = scratch();
  const cwd = join(home, "checkout");
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, ...forge.env };
  mkdirSync(cwd);
  await forge.clone(cwd);
  const workflow = {
    tracker: { ...forge.tracker, comments: true, transitions: { success: "in review" } },
    workspace: { mode: "worktree", root: join(home, "workspaces") },
    pull_request: true,
    agents: { worker: { kind: "command", command: agent } },
    prompt: "Work on: {{ issue.title }}",
    ...settings,
  };
  writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify(workflow));

  async function output(...args) {
    const options = { cwd, env, maxBuffer: 2 ** 28 };
    return (await promisify(execFile)(process.execPath, [CLI, ...args, "--json"], options)).stdout;
  }

  /** `log` grows by each of the daemon's events. */
  function serve(...nodeFlags) {
    const stdio = ["ignore", "pipe", "pipe", "ipc"];
    const child = spawn(process.execPath, [...nodeFlags, CLI, "serve", "--json"], { cwd, env, stdio });
    const exited = once(child, "exit");
    const [log, other] = [[], []];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) =>
        line.startsWith("{") ? log.push(JSON.parse(line)) : other.push(line),
      );
    }
    async function kill(signal) {
      child.kill(signal);
      await exited;
    }
    onTestFinished(() => kill("SIGTERM"));
    function assertAlive() {
      if (child.exitCode !== null || child.signalCode !== null)
        throw new Error(`the daemon ended: ${other.join("\n")}${JSON.stringify(log.at(-1))}`);
    }
    return { child, log, kill, assertAlive };
  }

  return {
    home,
    serve,
    issues: async () => JSON.parse(await output("status")).issues,
    events: async () => (await output("logs", "-n", "1000000")).trim().split("\n").map(JSON.parse),
  };
}

/** Gives the first answer of `ask` that is truthy. */
export async function until(what, ask, { everyMs = 50, withinMs = 600_000 } = {}) {
  for (const end = performance.now() + withinMs; performance.now() < end; await sleep(everyMs)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`waited ${withinMs / 1000} s for ${what}`);
}

/** Gives `work` a real Gitea's team. Without one installed, it says so and gives no figures. */
export async function withGitea(work) {
  if (!existsSync(new URL("../../.real/servers/bin/gitea", import.meta.url))) {
    console.log("  Gitea is skipped: `node scripts/install-real.mjs` installs it");
    return [];
  }
  const gitea = await (await testSupport("gitea-team")).startGiteaTeam();
  onTestFinished(gitea.stop);
  return work(gitea);
}
