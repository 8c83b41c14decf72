import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { applyEvent } from "../../src/model/event-table.ts";
import { newRecord } from "../../src/model/record.ts";
import { isStillLive, listProcesses } from "../../src/process/process-list.ts";
import { Database } from "../../src/store/database.ts";
import { openStore } from "../../src/store/store.ts";
import { markdown, project, script } from "../support/project.ts";
import { isAlive } from "../support/scratch.ts";

const ISSUES = 12;
const STEPS = ["one", "two", "three"];

test("killed at random moments, the daemon keeps its store whole and runs no finished step again", async () => {
  const trace = (step) => `echo "\${PWD##*/} ${step}" >> "$OUT/ran"; sleep 0.05; echo >> ${step}.txt`;
  const steps = [{ one: { prompt: "Go" } }, { two: { run: trace("two") } }, { three: { run: trace("three") } }];
  const settings = {
    tracker: { kind: "local" },
    steps,
    agents: { worker: script(trace("one")) },
    agent: { max_concurrent_agents: 3 },
  };
  const backlog = JSON.stringify(Array.from({ length: ISSUES }, (_, n) => ({ title: `Issue ${n}` })));
  const where = project({ "WORKFLOW.md": markdown(settings, ""), "backlog.json": backlog });
  await where.rostrum("issue", "import", "backlog.json");
  const read = (sql) => {
    const database = new Database(join(where.dir, ".git/rostrum/WORKFLOW.db"), 30_000);
    const rows = database.all(sql);
    database.close();
    return rows;
  };
  const events = () => read("SELECT json FROM events ORDER BY seq").map(({ json }) => JSON.parse(json));
  const runsOf = (key) =>
    where
      .trace("ran")
      .split("\n")
      .filter((line) => line === key).length;

  /** How often each step had run when the store was first seen to hold its end. */
  const finished = new Map();
  for (const delay of fc.sample(fc.noBias(fc.nat(250)), { seed: 7, numRuns: 10 })) {
    const daemon = await where.serve();
    await sleep(delay);
    await daemon.kill("SIGKILL");
    expect(read("PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
    for (const { type, issue_id, step, status } of events()) {
      const key = `${issue_id} ${step}`;
      if (type === "step_finished" && status === "succeeded" && !finished.has(key)) finished.set(key, runsOf(key));
    }
  }
  const last = await where.rostrum("run");
  expect(last.code, last.stdout).toBe(0);

  const all = events();
  expect(all.some(({ error }) => error?.includes("was ended before"))).toBe(true);
  expect([...finished].filter(([key, runs]) => runsOf(key) !== runs)).toEqual([]);
  expect(all.filter(({ type }) => type === "step_finished").map(({ status }) => status)).toEqual(
    Array(ISSUES * STEPS.length).fill("succeeded"),
  );
  const store = openStore(join(where.dir, ".git/rostrum/WORKFLOW.db"), () => {});
  const records = store.journal.records().map(({ issue }) => store.journal.record(issue.id));
  store.close();
  for (const record of records) {
    expect(record).toEqual(
      all.filter((event) => event.issue_id === record.issue.id).reduce(applyEvent, newRecord(record.issue)),
    );
    expect(record.issue.state).toBe("Review");
    expect(record.workspace.branch).toBe(`rostrum/${record.issue.id}`);
  }
}, 120_000);

test("a restart ends the orphans of a daemon that died with its guard, before it starts the issue again", async () => {
  const agent = `for pid in $(cat "$OUT/pids"); do ps -o state= -p $pid | grep -v Z >> "$OUT/overlap"; done; echo $$ >> "$OUT/pids"; sleep 300`;
  const where = project({ "WORKFLOW.md": markdown({ agents: { worker: script(agent) } }) });
  await where.issue("Anything");
  const first = await where.serve();
  await expect.poll(() => where.trace("pids")).not.toBe("");
  const orphan = Number(where.trace("pids"));
  const guards = listProcesses().filter(({ parent, pid }) => parent === first.child.pid && pid !== orphan);
  for (const { pid } of guards.filter(isStillLive)) process.kill(pid, "SIGKILL");
  await first.kill("SIGKILL");
  expect(isAlive(orphan)).toBe(true);

  const second = await where.serve();
  await expect.poll(() => where.trace("pids").trim().split("\n")).toHaveLength(2);
  expect(isAlive(orphan)).toBe(false);
  expect(where.trace("overlap")).toBe("");
  await expect.poll(() => second.stderr).toContain("an earlier Rostrum left");
});
