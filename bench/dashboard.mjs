// How the dashboard's calls grow with the store, and what readers that have stalled cost a run.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { multiply } from "./support/large-store.mjs";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const ROUNDS = 41;
const RUNS = 21;
const STALLED_READERS = 20;

const WORKFLOW = `tracker: { kind: local, required_labels: [agent] }
polling: { interval_ms: 3600000 }
agents: { worker: { kind: command, command: "cat; seq 10000" } }
prompt: "Work on {{ issue.title }}"
`;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

async function startDaemon(issues, cleanups) {
  const dir = mkdtempSync(join(tmpdir(), "rostrum-bench-"));
  cleanups.push(() => rmSync(dir, { recursive: true, force: true }));
  writeFileSync(join(dir, "WORKFLOW.yaml"), WORKFLOW);
  const options = { cwd: dir, env: { PATH: process.env.PATH, HOME: dir }, stdio: ["ignore", "pipe", "ignore"] };
  execFileSync(process.execPath, [CLI, "issue", "create", "--title", "A sample", "--label", "agent"], options);
  execFileSync(process.execPath, [CLI, "run"], options);
  multiply(join(dir, ".rostrum", "WORKFLOW.db"), issues);

  const child = spawn(process.execPath, [CLI, "serve", "--port", "0"], options);
  const closed = once(child, "close");
  cleanups.push(() => child.kill() && closed);
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
  const { origin, searchParams } = new URL(/http\S+/.exec(line)[0]);
  const call = async (path, body) => {
    const headers = { authorization: `Bearer ${searchParams.get("token")}` };
    const response = await fetch(origin + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  };
  while ((await call("/api/board")).lanes.waiting.count < issues / 20) await sleep(100);
  return { origin, call };
}

/** The two daemons take turns, so that a busy machine slows both alike. */
async function growthOf(what, path, daemons, before = async () => {}) {
  const times = daemons.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, daemon] of daemons.entries()) {
      await before(daemon);
      times[index].push(await timed(() => daemon.call(path)));
    }
  }
  const [small, large] = times.map(median);
  return [
    { what: `${what}, 1,000 issues and 100,000 events`, value: small, unit: "ms" },
    { what: `${what}, 10,000 issues and 1,000,000 events`, value: large, unit: "ms", target: { atMost: 100 } },
    { what: `${what}, growth`, value: large / small, unit: "times", target: { atMost: 3 } },
  ];
}

/** The duration of one more run, as the daemon itself measured it. */
async function runMs({ call }) {
  const { issue } = await call("/api/issues", { title: "Timed", labels: ["agent"] });
  for (;;) {
    await sleep(100);
    const { events } = await call(`/api/v1/${issue.identifier}/events?limit=3`);
    const finished = events.find(({ type }) => type === "run_finished");
    if (finished) return finished.duration_ms;
  }
}

async function costOfStalledReaders(daemon) {
  const [alone, watched] = [[], []];
  for (let round = 0; round < RUNS; round++) {
    alone.push(await runMs(daemon));
    // Each asks for the whole journal and reads none of it, so the daemon is filling its socket during the run.
    const readers = Array.from({ length: STALLED_READERS }, () =>
      get(`${daemon.origin}/api/events?after=0`, { agent: false }),
    );
    await Promise.all(readers.map((reader) => once(reader, "response")));
    await sleep(200);
    watched.push(await runMs(daemon));
    for (const reader of readers) reader.on("error", () => {}).destroy();
  }
  return [
    { what: "a run with no reader", value: median(alone), unit: "ms" },
    { what: `a run with ${STALLED_READERS} stalled readers`, value: median(watched), unit: "ms" },
    {
      what: "a run, slowdown by stalled readers",
      value: median(watched) / median(alone),
      unit: "times",
      target: { atMost: 1.5 },
    },
  ];
}

export default async function dashboard() {
  const cleanups = [];
  try {
    const daemons = [await startDaemon(1000, cleanups), await startDaemon(10_000, cleanups)];
    // A poll gives the scheduler a new board, of which the server has worked nothing out yet.
    const poll = ({ call }) => call("/api/v1/refresh", {}).then(() => sleep(100));
    return [
      ...(await growthOf("board", "/api/board", daemons)),
      ...(await growthOf("board after a poll", "/api/board", daemons, poll)),
      ...(await growthOf("later page of Done", "/api/board/done?offset=775", daemons)),
      ...(await growthOf("search for one issue", "/api/issues?q=sample+r-502", daemons)),
      ...(await growthOf("search that finds all", "/api/issues?q=sample", daemons)),
      ...(await growthOf("state", "/api/v1/state", daemons)),
      ...(await growthOf("issue", "/api/v1/R-502", daemons)),
      ...(await growthOf("timeline", "/api/v1/R-502/timeline", daemons)),
      ...(await growthOf("transcript", "/api/v1/R-502/events", daemons)),
      ...(await costOfStalledReaders(daemons[0])),
    ];
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}
