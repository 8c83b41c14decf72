import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer, USAGE_PER_CALL } from "../support/model-server.ts";
import { CLI, counted, markdown, oneIssue, project, runFirst, waitFor } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { scratch } from "../support/scratch.ts";

const like = (pattern) => expect.stringMatching(pattern);
const DONE = { reply: "Done." };
const OBSERVER = { paused: 'cat >> "$OUT/paused"; echo >> "$OUT/paused"' };

const heard = (where) => where.trace("paused").split("\n").filter(Boolean).map(JSON.parse);
const standings = async (where) => (await where.json("status")).issues.map(({ standing }) => standing);
const count = (daemon, event) => daemon.stderr.split(`event=${event} `).length - 1;
const eventsOf = async (where, type) => (await where.events()).filter((event) => event.type === type);

describe("a person's pause", () => {
  test("is made with no daemon, ends `run`, outlasts restarts and is shown everywhere", async () => {
    const where = await oneIssue(counted("turns"), { engine: "react", verify: "true" });
    const paused = [{ cause: "person", agent: null, reason: "release freeze", until: null }];
    expect(await where.json("pause", "--reason", "release freeze")).toMatchObject({ ok: true, paused });
    expect(await where.rostrum("run")).toMatchObject({ code: 1, stdout: like(/batch has ended.*release freeze/) });
    expect(await runFirst(where, "R-1")).toMatchObject({ code: 1, status: "canceled", error: like(/release freeze/) });
    await (await where.serve()).kill("SIGKILL");

    const daemon = await where.serve("--port", "0");
    const address = () => /http:\/\/127\.0\.0\.1:\d+/.exec(daemon.stderr + daemon.stdout)?.[0];
    await expect.poll(address).toBeDefined();
    const get = (path) => fetch(address() + path);
    await expect.poll(async () => (await get("/api/v1/state")).json()).toMatchObject({ paused });
    expect(await (await get("/api/board")).json()).toMatchObject({ paused });
    expect(await (await get("/metrics")).text()).toContain('rostrum_paused{cause="person",agent=""} 1');
    expect((await where.rostrum("status")).stdout).toMatch(/Paused: .*release freeze/);
    expect(await where.json("explain", "R-1")).toMatchObject({ reason: "paused", message: like(/release freeze/) });
    expect(where.trace("turns")).toBe("");

    expect(await where.json("resume")).toMatchObject({ message: "resumed", paused: [] });
    await expect.poll(() => standings(where)).toEqual(["complete"]);
    expect(await (await get("/metrics")).text()).not.toContain("rostrum_paused{");
    expect((await where.json("resume")).message).toBe("nothing is paused");
  });

  test("lets a turn end, starts nothing, and is heard once", async () => {
    const steps = [{ work: { prompt: "Go" } }];
    const where = await oneIssue(`${counted("turns")}; ${waitFor("go")}`, { steps, hooks: OBSERVER });
    const daemon = await where.serve();
    await expect.poll(() => where.trace("turns")).toBe("\n");
    for (const reason of ["first", "again"]) await where.rostrum("pause", "--reason", reason);
    await where.issue("Second");
    where.release("go");
    await expect.poll(() => count(daemon, "run_finished")).toBe(1);
    expect((await where.status("R-1")).standing).toBe("complete");
    expect(await where.json("explain", "R-2")).toMatchObject({ reason: "paused" });
    await daemon.kill();
    expect(where.trace("turns")).toBe("\n");
    expect(heard(where)).toMatchObject([{ cause: "person", reason: "first" }]);
  });

  test("with --now interrupts a turn, which resumes in its session, and leaves a command to end", async () => {
    const model = await startModelServer(() => ({ hang: true }));
    const steps = [
      { work: { prompt: "Work" } },
      { deploy: { run: `${counted("deploy")}; ${waitFor("go")}; echo ended > "$OUT/ended"` } },
      { tell: { prompt: "Tell" } },
    ];
    const agents = { worker: fakeAgents(model).tables.codex };
    const where = await oneIssue("", { agents, steps, budget: { max_attempts: 1 } });
    const daemon = await where.serve();
    await expect.poll(() => model.requests.length).toBe(1);
    await where.rostrum("pause", "--now");
    await expect.poll(() => count(daemon, "run_finished")).toBe(1);
    model.script = () => DONE;
    await where.rostrum("resume");
    await expect.poll(() => where.trace("deploy")).toBe("\n");
    expect(model.requests[1].prompts).toEqual([like(/Work/), like(/Work/)]);

    await where.rostrum("pause", "--now");
    await expect.poll(() => count(daemon, "paused")).toBe(2);
    where.release("go");
    await expect.poll(() => count(daemon, "run_finished")).toBe(2);
    expect([where.trace("ended"), model.requests.length]).toEqual(["ended\n", 2]);
    await where.rostrum("resume");
    await expect.poll(() => standings(where)).toEqual(["complete"]);
    expect([where.trace("deploy"), model.requests.length]).toEqual(["\n", 3]);
  });
});

/** The local tracker, where an issue goes to Claude Code if it has that label, and otherwise to Codex. */
function twoAgents({ claude, codex }, more) {
  const steps = [
    {
      by_claude: { agent: "claude", when: '"claude" in issue.labels', prompt: "Work on {{ issue.identifier }}." },
    },
    { by_codex: { agent: "codex", when: '"codex" in issue.labels', prompt: "Work on {{ issue.identifier }}." } },
  ];
  const agents = { claude: { ...claude, allowed_tools: ["Bash"] }, codex };
  return { "WORKFLOW.md": markdown({ tracker: { kind: "local" }, agents, steps, hooks: OBSERVER, ...more }, "") };
}

const agentOf = ({ body }) => ("messages" in body ? "claude" : "codex");

/** The command, on a clock that starts at noon today in UTC and moves on a day at SIGUSR2. */
function onMovableClock() {
  const offset = new Date().setUTCHours(12, 0, 0, 0) - Date.now();
  const code = `const { now } = Date; let offset = ${offset}; Date.now = () => now() + offset;
    process.on("SIGUSR2", () => { offset += 86400e3; });`;
  return [process.execPath, "-r", join(scratch({ "clock.cjs": code }), "clock.cjs"), CLI];
}

test("ten agents stop within a call each of the daily limit, and go on when it is raised and the next day", async () => {
  const AGENTS = 10;
  const issueOf = ({ prompts }) => /Work on (R-\d+)/.exec(prompts.join())[1];
  let release;
  const allAsked = new Promise((resolve) => {
    release = resolve;
  });
  const model = await startModelServer(async (request) => {
    if (new Set(model.requests.map(issueOf)).size === AGENTS) release();
    await allAsked;
    // A model takes time to answer. With none, an agent could make many calls while its interruption is on the way.
    await new Promise((resolve) => setTimeout(resolve, 2000));
    return { shell: `echo ${issueOf(request)} >> work.txt` };
  });
  const { env, tables } = realAgents(model);
  const limitOf = (calls) =>
    twoAgents(tables, {
      agent: { max_concurrent_agents: AGENTS },
      budget: { max_attempts: 1, max_daily_tokens: calls * USAGE_PER_CALL.total_tokens },
    });
  const where = project(limitOf(25), { env: { ...env, TZ: "UTC" }, cli: onMovableClock() });
  for (let n = 0; n < AGENTS; n++) await where.issue(`Issue ${n}`, "--label", n % 2 ? "claude" : "codex");

  /** Gives how many calls were cut off, and so never reported. `unreported` is that number from before. */
  async function expectStopAt(calls, unreported) {
    const stopped = { paused: [{ reason: like(`is ${calls * USAGE_PER_CALL.total_tokens},`) }] };
    const issues = Array(AGENTS).fill({ standing: "ready" });
    await expect.poll(() => where.json("status"), { interval: 1000 }).toMatchObject({ ...stopped, issues });
    const { issues: rows } = await where.json("status");
    const counted = rows.reduce((sum, { usage }) => sum + usage.total_tokens, 0) / USAGE_PER_CALL.total_tokens;
    expect(counted).toBeGreaterThanOrEqual(calls);
    expect(model.requests.length - unreported).toBeLessThanOrEqual(calls + AGENTS);
    return model.requests.length - counted;
  }

  const first = await where.serve();
  const unreported = await expectStopAt(25, 0);
  await first.kill("SIGKILL");
  const asked = model.requests.length;
  expect(await where.rostrum("run")).toMatchObject({ code: 1, stdout: like(/max_daily_tokens is 3000/) });
  const daemon = await where.serve();
  expect(await where.json("explain", "R-1")).toMatchObject({ reason: "paused" });
  expect([count(daemon, "run_started"), model.requests.length]).toEqual([0, asked]);

  where.write(limitOf(45));
  await expectStopAt(45, unreported);

  const beforeMidnight = model.requests.length;
  model.script = () => DONE;
  daemon.child.kill("SIGUSR2");
  await expect.poll(() => standings(where), { interval: 1000 }).toEqual(Array(AGENTS).fill("complete"));
  const resumed = model.requests.slice(beforeMidnight);
  expect(new Set(resumed.map(issueOf)).size).toBe(AGENTS);
  for (const request of resumed) {
    const name = issueOf(request);
    expect(JSON.stringify(request.body)).toContain(`echo ${name} >> work.txt`);
    expect(where.git("show", `rostrum/${name}:work.txt`)).toContain(name);
  }
  expect(heard(where)).toMatchObject(Array(2).fill({ cause: "daily_limit" }));
}, 300_000);

test.each([
  ["claude", "a 401", { status: 401 }],
  [
    "claude",
    "a spent quota",
    { status: 400, type: "invalid_request_error", message: "Your credit balance is too low" },
  ],
  ["codex", "a 401", { status: 401 }],
  ["codex", "a spent quota", { status: 429, type: "insufficient_quota" }],
])("%s is paused by %s, while the other agent works, until its model answers", async (agent, _, refusal) => {
  const other = agent === "claude" ? "codex" : "claude";
  const model = await startModelServer((request) => (agentOf(request) === agent ? refusal : DONE));
  const { env, tables } = realAgents(model);
  const settings = { polling: { interval_ms: 500 }, budget: { max_attempts: 1 } };
  const where = project(twoAgents(tables, settings), { env });
  for (const label of [agent, agent, other]) await where.issue("An issue", "--label", label);
  const paused = [{ cause: "account", agent }];

  const batch = await where.rostrum("run", "--json");
  expect({ code: batch.code, ...JSON.parse(batch.stdout) }).toMatchObject({ code: 1, paused });
  expect((await where.status("R-3")).standing).toBe("complete");

  const daemon = await where.serve();
  await expect.poll(() => count(daemon, "paused")).toBeGreaterThan(1);
  await where.issue("Filed during the pause", "--label", other);
  await expect.poll(async () => (await where.status("R-4"))?.standing, { interval: 500 }).toBe("complete");
  expect(await where.json("status")).toMatchObject({ paused });
  expect(await standings(where)).not.toContain("parked");

  model.script = () => DONE;
  await expect.poll(() => standings(where), { interval: 500 }).toEqual(Array(4).fill("complete"));
  expect((await where.json("status")).paused).toEqual([]);
  expect((await eventsOf(where, "run_finished")).filter(({ charged }) => charged)).toEqual([]);
  expect(heard(where)).toMatchObject([...paused, ...paused]);
});
