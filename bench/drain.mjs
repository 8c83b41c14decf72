// How fast the daemon empties a tracker, against a bare loop that starts the same agent. Memory is read on Linux only.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI, inTempFolder, median } from "./support/measure.mjs";
import { buildRelease } from "./support/release.mjs";
import { AGENT, startTracker } from "./support/tracker.mjs";

const FIRST_RELEASE = "0f129c3";
const AT_ONCE = 10;

function withTracker(count, work) {
  return inTempFolder(async (dir, env) => {
    const tracker = await startTracker(count);
    const began = performance.now();
    const more = await work(tracker, dir, { ...env, TRACKER_PORT: String(tracker.port), LINEAR_API_KEY: "bench-key" });
    tracker.stop();
    return { ms: (await tracker.drained) - began, requests: tracker.requests, repeats: tracker.repeats, ...more };
  });
}

async function bareLoop({ issues }, dir, env) {
  const queue = [...issues];
  async function lane() {
    for (let issue = queue.shift(); issue; issue = queue.shift()) {
      const cwd = join(dir, issue.id);
      mkdirSync(cwd);
      const agent = spawn("bash", ["-lc", AGENT], { cwd, env });
      const closed = once(agent, "close");
      const methods = ["initialize", "thread/start", "turn/start"];
      const ask = () => agent.stdin.write(`${JSON.stringify({ id: methods.length, method: methods.shift() })}\n`);
      ask();
      for await (const line of createInterface({ input: agent.stdout })) {
        if (methods.length > 0) ask();
        else if (line.includes("turn/completed")) agent.stdin.end();
      }
      await closed;
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

async function daemon(tracker, cwd, env, cli = CLI) {
  const settings = {
    tracker: { kind: "linear", provider: { endpoint: `http://127.0.0.1:${tracker.port}`, project_slug: "bench" } },
    polling: { interval_ms: 1000 },
    agent: { max_concurrent_agents: AT_ONCE },
    codex: { command: AGENT },
  };
  writeFileSync(join(cwd, "WORKFLOW.md"), `---\n${JSON.stringify(settings)}\n---\nWork on {{ issue.title }}\n`);
  const child = spawn(process.execPath, [cli], { cwd, env, stdio: "ignore" });
  const exited = once(child, "exit");
  await Promise.race([tracker.drained, exited]);
  if (child.exitCode !== null) throw new Error(`the daemon exited with code ${child.exitCode}`);
  const status = `/proc/${child.pid}/status`;
  const peakMb = existsSync(status) ? /VmHWM:\s+(\d+)/.exec(readFileSync(status, "utf8"))[1] / 1024 : undefined;
  child.kill();
  await exited;
  return { peakMb };
}

export default function drain() {
  return inTempFolder((dir) => measure(buildRelease(FIRST_RELEASE, dir)));
}

async function measure(releaseCli) {
  const pairs = [];
  const release = (...where) => daemon(...where, releaseCli);
  for (let run = 0; run < 3; run++)
    pairs.push([
      await withTracker(200, daemon),
      await withTracker(200, bareLoop),
      releaseCli && (await withTracker(200, release)),
    ]);
  const small = (key) => median(pairs.map(([ours]) => ours[key]));
  const large = await withTracker(2000, daemon);
  const row = (what, value, unit, atMost) => ({
    what,
    value,
    unit,
    ...(atMost !== undefined && { target: { atMost } }),
  });
  return [
    row("200 issues, start-up included", small("ms") / 1000, "s"),
    row("the same against the bare loop", median(pairs.map(([ours, bare]) => ours.ms / bare.ms)), "×", 1.5),
    row(`the same for ${FIRST_RELEASE}`, releaseCli && median(pairs.map(([, bare, old]) => old.ms / bare.ms)), "×"),
    row("tracker requests", small("requests"), "", 250),
    row("peak memory", small("peakMb"), "MB", 130),
    row("2,000 issues: time for each, against 200", large.ms / 10 / small("ms"), "×", 1),
    row("2,000 issues: peak memory", large.peakMb, "MB", 200),
    row(
      "issues run twice, in all of these",
      pairs.reduce((sum, [ours]) => sum + ours.repeats, large.repeats),
      "",
      0,
    ),
  ].filter(({ value }) => value !== undefined);
}
