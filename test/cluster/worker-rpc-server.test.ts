import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Outbox } from "../../src/cluster/outbox.ts";
import { WorkerRpcServer } from "../../src/cluster/worker-rpc-server.ts";
import { parseEvent } from "../../src/cluster/worker-schemas.ts";
import { eventTypesWhere } from "../../src/model/event-table.ts";
import { normalizeIssue } from "../../src/model/issue.ts";
import { openStore } from "../../src/store/store.ts";
import { unbundle } from "../../src/workspace/bundle.ts";
import { diverged } from "../support/merging.ts";
import { scratch } from "../support/scratch.ts";

const issue = normalizeIssue({ id: "1", identifier: "R-1", title: "First", state: "Todo", url: null });
const ticket = { id: randomUUID(), issueId: "1", runId: "run", taskQueue: "rostrum", worker: null };
const said = (text) => ({ type: "agent_text", agent: "worker", text });
const stepFinished = {
  type: "step_finished",
  step: "work",
  status: "succeeded",
  reason: null,
  output: null,
  duration_ms: 1,
  next_step: null,
  sent_back: false,
};

function running() {
  const store = openStore(join(scratch(), "state.db"), () => {});
  onTestFinished(() => store.close());
  store.journal.append(issue, { type: "run_started", run_id: "run", batch_id: null, issue });
  return {
    store,
    stored: () => store.journal.eventsAfter(1).map((event) => event.text ?? event.message ?? event.type),
  };
}

/** A coordinator whose one job is with the worker `build3`. */
function serving(ports = null) {
  const { store, stored } = running();
  const server = new WorkerRpcServer(store);
  const job = { worker: "build3", ports };
  server.activeJobs.set(ticket.id, job);
  server.markReattached(issue.id);
  return { store, stored, server, job };
}

async function call(server, method, given) {
  return JSON.parse(await server.handle(Buffer.from(JSON.stringify({ ticket, method, given }))));
}

test("a restarted coordinator makes a worker wait until it has reattached, and stores no event twice", async () => {
  const { store, stored } = running();
  for (const events of [
    [said("a")],
    [said("a"), said("b"), { type: "step_started", step: "work", phase: "execute" }],
  ]) {
    const server = new WorkerRpcServer(store);
    const reply = call(server, "record", { first: 0, events });
    await new Promise(setImmediate);
    server.activeJobs.set(ticket.id, {});
    server.markReattached(issue.id);
    expect(await reply).toEqual({ answer: true });
  }
  expect(stored()).toEqual(["a", "b", "step_started"]);
});

test("a worker that has lost its job can tell what it spent, but cannot finish a step or use the tracker", async () => {
  const { server, stored } = serving();
  server.activeJobs.delete(ticket.id);
  const events = [{ type: "time_spent", ms: 5 }, stepFinished];
  expect(await call(server, "record", { first: 0, events })).toEqual({ answer: false });
  expect(stored()).toEqual(["time_spent"]);
  const calls = {
    callTool: { name: "comment", input: {} },
    upload: { from: null, to: "a".repeat(40), bundle: null },
    finish: { outcome: { status: "succeeded", error: null }, observing: false },
  };
  for (const [method, given] of Object.entries(calls)) {
    expect(await call(server, method, given)).toMatchObject({ error: { code: "job_withdrawn" } });
  }
});

test("a worker's tool calls and their results are stored whole", async () => {
  const { server, store } = serving();
  const named = { agent: "worker", name: "shell", detail: "a b", call_id: "1" };
  const events = [
    { type: "agent_tool", ...named, command: "a\nb", input: "c" },
    { type: "tool_finished", ...named, failed: true, exit_code: 3, output: "\x1b[31mno" },
    { type: "agent_exited", agent: "worker", exit_code: null, failure: "was stopped", stderr: "why" },
  ];
  await call(server, "record", { first: 0, events });
  expect(store.journal.eventsAfter(1)).toMatchObject(events);
});

const NOT_A_WORKERS = eventTypesWhere(({ from }) => from === "person" || from === "coordinator");

test.each([
  ...NOT_A_WORKERS.map((type) => [{ type, step: "work" }, `only a person or the coordinator may cause \`${type}\``]),
  [{ type: "issue_cleared", wording: "w", override: true }, "only a person may override `create_review`"],
  [{ ...stepFinished, status: "splendid" }, "in `step_finished`, `status`"],
  [{ type: "time_spent", ms: "5" }, "in `time_spent`, `ms`"],
  [{ type: "constructor" }, "there is no event `constructor`"],
  [null, "it has no type"],
])("the event %j is stored as one warning, and changes nothing", async (event, reason) => {
  const { server, store, stored } = serving();
  const before = store.journal.record(issue.id);
  for (const _delivery of ["first", "repeated"]) {
    expect(await call(server, "record", { first: 0, events: [said("a"), event, said("b")] })).toEqual({ answer: true });
  }
  expect(stored()).toEqual(["a", expect.stringContaining(reason), "b"]);
  expect(store.journal.eventsAfter(2)[0]).toMatchObject({
    type: "warning",
    issue_id: issue.id,
    message: expect.stringContaining("refused an event from the worker build3"),
  });
  expect(store.journal.record(issue.id)).toEqual(before);
});

test("a worker's outbox goes on after a refused event", async () => {
  const { server, stored } = serving();
  const outbox = new Outbox({
    sendCommits: async () => {},
    sendEvents: async (first, events) => (await call(server, "record", { first, events })).answer,
  });
  for (const event of [{ type: "approved", step: "work" }, stepFinished]) {
    outbox.emit(event);
    await outbox.flush();
  }
  expect(stored()).toEqual([expect.stringContaining("may cause `approved`"), "step_finished"]);
  expect(outbox.broken.aborted).toBe(false);
});

test("a worker may pass an issue through `create_review`", async () => {
  const { server, store } = serving();
  await call(server, "record", { first: 0, events: [{ type: "issue_cleared", wording: "w", override: false }] });
  expect(store.journal.record(issue.id).cleared_wording).toBe("w");
});

test("unknown fields are dropped, so they cannot replace those that the store adds", async () => {
  const { server, store } = serving();
  const event = { ...said("a"), newer: true, seq: 99, issue_id: "2" };
  expect(await call(server, "record", { first: 0, events: [event], newer: true })).toEqual({ answer: true });
  expect(store.journal.eventsAfter(1)).toEqual([
    { ...said("a"), seq: 2, at: expect.any(Number), issue_id: "1", issue_identifier: "R-1" },
  ]);
});

test("an outcome arrives with all its fields", async () => {
  const { server, job } = serving();
  const outcome = {
    status: "failed",
    error: "exit 1: no",
    output: "no",
    permanent: false,
    outage: { resetAt: null },
    step: "work",
    goesOn: false,
    lastSeen: issue,
  };
  await call(server, "finish", { outcome: { ...outcome, newer: true }, observing: false });
  expect(job.outcome).toEqual(outcome);
});

test("a worker is sent the base's commit only for a round that merges it", async () => {
  const [it, worker] = [await diverged({ base: "save b.txt theirs" }), await diverged()];
  const { store, server, job } = serving();
  store.journal.append(issue, { type: "workspace_claimed", workspace: it.ref });
  Object.assign(job, { config: it.config, request: { issue } });
  expect((await call(server, "downloadBase", { have: [] })).error.message).toContain("no merge");
  const round = { causes: ["conflicts"], merge: it.tip("main"), reviews: [], in_line: false };
  const rest = { next_step: "work", text: null, renews_budget: false, summary: null, time: 0 };
  store.journal.append(issue, { type: "landing_round", round, ...rest });
  await unbundle(worker.config, (await call(server, "downloadBase", { have: [] })).answer);
  expect(worker.sh(`git show ${it.tip("main")}:b.txt`)).toBe("theirs");
});

test("a tool can be called without input", async () => {
  const { server } = serving({ callTool: async (name) => ({ success: true, output: name }) });
  expect(await call(server, "callTool", { name: "list" })).toEqual({ answer: { success: true, output: "list" } });
});

test.each([
  ["finish", { outcome: { status: "splendid", error: null }, observing: false }, "`outcome.status`"],
  ["upload", { from: null, to: "main", bundle: null }, "`to`: expected a full commit id"],
  ["download", { have: ["main"] }, "`have.0`: expected a full commit id"],
  ["record", { first: -1, events: [] }, "`first`"],
  ["approve", null, "`method`"],
])("the call %s with %j is an error for the worker and a warning on the coordinator", async (method, given, reason) => {
  const { server, stored, job } = serving();
  const { error } = await call(server, method, given);
  expect(error).toEqual({ code: "invalid_call", message: expect.stringContaining(reason) });
  expect(stored()).toEqual([error.message]);
  expect(job.outcome).toBeUndefined();
});

test("a call that is not JSON gets an answer", async () => {
  const { error } = JSON.parse(await serving().server.handle(Buffer.from("{")));
  expect(error).toEqual({ code: "invalid_call", message: expect.stringContaining("it is not JSON") });
});

test("a request for approval keeps its step's route, or the approval would never be found to hold", () => {
  const basis = { wording: "w", action: "a", route: "r", vars: {}, steps: ["work"] };
  const request = { type: "approval_requested", step: "work", terms: "t", vars: {}, basis };
  expect(parseEvent(request)).toEqual(request);
});
