import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { localExecutor } from "../../src/daemon/execute-run.ts";
import { Service } from "../../src/daemon/service.ts";
import { StartQueue } from "../../src/daemon/start-queue.ts";
import { pausedEvent } from "../../src/model/pause.ts";
import { openStore } from "../../src/store/store.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { markdown, project, script } from "../support/project.ts";

const PAUSE = { cause: "person", agent: null, reason: "asked", until: null, interrupts: false };

const ALL = Array.from({ length: 12 }, (_, index) => `R-${index + 1}`);
const PATIENTLY = { timeout: 30_000 };
const FIRST = ALL.slice(0, 10);

/** Works on twelve issues that are decided together, and calls `meanwhile` once the first ten have started. */
function twelveRuns(meanwhile, batch = null) {
  const settings = {
    tracker: { kind: "local" },
    workspace: { root: "../ws" },
    agent: { max_concurrent_agents: 12 },
    agents: { worker: script("true") },
  };
  const where = project({ "WORKFLOW.md": markdown(settings) }, { git: false });
  const store = openStore(join(where.base, "store.db"), () => {});
  const stop = new AbortController();
  const runs = { store, stop, started: [], issues: [], coordinator: undefined };
  store.journal.subscribe(({ type, issue_id }) => {
    if (type === "run_started" && runs.started.push(issue_id) === 1) queueMicrotask(() => meanwhile(runs));
  });
  const plan = async ({ tracker }) => {
    runs.issues = ALL.map((title) => tracker.create({ title, state: "Todo" }));
    return batch;
  };
  const service = new Service(store, where.env, async (_context, host) => localExecutor(host));
  const working = service.work(loadWorkflowFile(join(where.dir, "WORKFLOW.md")), stop.signal, plan, async (started) => {
    runs.coordinator = started;
  });
  onTestFinished(async () => {
    stop.abort();
    await working;
    store.close();
  });
  return Object.assign(runs, { working });
}

test("a pause holds back the runs that wait to start, until it ends", async () => {
  const runs = twelveRuns(({ store }) => store.journal.append(null, pausedEvent(PAUSE)));
  await expect.poll(() => runs.started.length > 0 && runs.coordinator.state.tasks.size, PATIENTLY).toBe(0);
  expect(runs.started).toEqual(FIRST);
  runs.store.journal.append(null, { type: "resumed", cause: "person", agent: null });
  await expect.poll(() => runs.started, PATIENTLY).toEqual(ALL);
});

test("a batch still runs the issues that a short pause has held back", async () => {
  const pause = () => pausedEvent({ ...PAUSE, cause: "tracker", until: Date.now() + 50 });
  const runs = twelveRuns(({ store }) => store.journal.append(null, pause()), {
    id: "b",
    members: null,
  });
  await runs.working;
  expect(runs.started).toEqual(ALL);
});

test("a shutdown starts none of the runs that wait", async () => {
  const runs = twelveRuns(({ stop }) => stop.abort());
  await runs.working;
  expect(runs.started).toEqual(FIRST);
});

test("an issue that is stopped while it waits to start is not run", async () => {
  const standing = { kind: "stopped", reason: "a person stopped it", fingerprint: null, workflow_digest: "" };
  const runs = twelveRuns(({ store, issues }) => store.journal.append(issues[10], { type: "standing_set", standing }));
  await expect.poll(() => runs.started.length > 0 && runs.coordinator.state.tasks.size, PATIENTLY).toBe(0);
  expect(runs.started).toEqual([...FIRST, "R-12"]);
});

test.each([
  ["nothing new", [{ type: "poll_requested" }], 0, []],
  ["a change to one", [{ type: "issue_changed", id: "b" }], 0, ["b"]],
  ["a new reading of one", [{ type: "refreshed", ids: ["a", "z"], issues: [] }], 0, ["a"]],
  ["a poll", [{ type: "polled", issues: [] }], 0, ["a", "b"]],
  ["a long wait", [], 60_000, ["a", "b"]],
])("after %s, the runs in doubt go back to the scheduler", (_what, inputs, now, withdrawn) => {
  const queue = new StartQueue();
  for (const id of ["a", "b"]) queue.add({ type: "run", issue: { id }, standing: { kind: "ready" } }, 0);
  expect(queue.withdraw(inputs, now)).toEqual(withdrawn.map((id) => ({ type: "run_withdrawn", id })));
  expect(queue.take()?.issue.id).toBe(["a", "b"].find((id) => !withdrawn.includes(id)));
});
