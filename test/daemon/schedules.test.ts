import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createIssueTools } from "../../src/daemon/create-issue-tool.ts";
import { ScheduleKeeper } from "../../src/daemon/schedule-keeper.ts";
import { openWorkflowContext } from "../../src/daemon/workflow-context.ts";
import { pausedEvent } from "../../src/model/pause.ts";
import { openStore } from "../../src/store/store.ts";
import { LocalTracker } from "../../src/trackers/local.ts";
import { BY_OPERATOR, whyIneligible } from "../../src/workflow/eligibility.ts";
import { loadWorkflowFile, requireWorkflow } from "../../src/workflow/load.ts";
import { markdown, project, script, verdict } from "../support/project.ts";

const DAILY = { name: "daily", cron: "30 2 * * *", timezone: "Europe/Berlin", title: "Tidy" };
const { signal } = new AbortController();

function load(settings) {
  const where = project(
    { "WORKFLOW.md": markdown({ tracker: { kind: "local" }, ...settings }), "skills/clear.md": "Is it clear?" },
    { git: false },
  );
  return { where, ...loadWorkflowFile(join(where.dir, "WORKFLOW.md")) };
}

async function world(settings = { schedules: [DAILY] }) {
  const loaded = load(settings);
  const store = openStore(join(loaded.where.base, "store.db"), () => {});
  onTestFinished(() => store.close());
  const context = await openWorkflowContext(requireWorkflow(loaded), store, { env: {}, warn() {}, signal });
  /** Each call is a new keeper, as after a restart. Gives the issues that it made. */
  async function at(time) {
    const made = [];
    const now = () => new Date(time).getTime();
    await new ScheduleKeeper({ context: () => context, now, warn() {}, onCreated: (it) => made.push(it) }).catchUp();
    return made;
  }
  return { ...context, context, at };
}

test("missed times are made up once, and none while the last issue is open", async () => {
  const { at, tracker } = await world();
  expect(await at("2027-01-01T12:00Z")).toEqual([]);
  expect(await at("2027-01-05T12:00Z")).toMatchObject([{ id: "R-1", state: "Todo" }]);
  expect(await at("2027-01-06T12:00Z")).toEqual([]);
  tracker.update("R-1", { state: "Done" });
  expect(await at("2027-01-06T13:00Z")).toEqual([]);
  expect(await at("2027-01-07T01:30Z")).toMatchObject([{ id: "R-2" }]);
});

test.each(["2027-03-28", "2027-10-31"])("it fires once on %s, when daylight saving changes", async (day) => {
  const { at, tracker } = await world();
  let count = 0;
  for (let minute = -60; minute < 300; minute += 10) {
    for (const { id } of await at(Date.parse(day) + minute * 60_000)) {
      count++;
      tracker.update(id, { state: "Done" });
    }
  }
  expect(count).toBe(1);
});

test("an issue whose answer was lost is found, and not made again", async () => {
  const { at, tracker, store } = await world();
  await at("2027-01-01T12:00Z");
  const { create } = tracker.creator;
  tracker.creator.create = (...args) => create(...args).then(() => Promise.reject(new Error("lost")));
  expect(await at("2027-01-02T12:00Z")).toEqual([]);
  expect(await at("2027-01-02T13:00Z")).toMatchObject([{ id: "R-1" }]);
  expect(store.localIssues.issues()).toHaveLength(1);
});

test.each([
  [{ schedules: [{ ...DAILY, cron: "0 0 30 2 *" }] }, /never fires/],
  [{ schedules: [{ ...DAILY, cron: "0 0 0 * * *" }] }, /seconds/],
  [{ schedules: [{ ...DAILY, timezone: "Mars/Base" }] }, /no time zone/],
  [{ schedules: [DAILY, DAILY] }, /already a schedule/],
  [{ schedules: [DAILY], tracker: { required_labels: ["agent"] } }, /required label agent/],
  [{ tracker: { required_labels: ["a"], excluded_labels: ["A"] } }, /also a required label/],
])("%j is refused", (settings, why) => {
  expect(() => requireWorkflow(load(settings))).toThrow(why);
});

test("a blocker and an excluded label hold an issue back, and a cycle is refused", async () => {
  const { tracker, workflow } = await world({ tracker: { excluded_labels: ["hold"] } });
  const why = () => whyIneligible(tracker.get("R-2"), workflow.tracker);
  tracker.create({ title: "First" });
  tracker.create({ title: "Second", blockedBy: ["R-1"] });
  expect(why()).toBe("it is blocked by R-1");
  expect(() => tracker.update("R-1", { blockedBy: ["R-2"] })).toThrow("R-1 → R-2 → R-1");
  expect(() => tracker.update("R-1", { blockedBy: ["R-1"] })).toThrow("itself");
  expect(() => tracker.update("R-1", { blockedBy: ["R-9"] })).toThrow("no issue R-9");
  tracker.update("R-1", { state: "Done" });
  expect(why()).toBeUndefined();
  tracker.update("R-2", { labels: ["Hold"] });
  expect(why()).toBe("it has the excluded label hold");
});

test("a long cycle is named in order, and a move reaches only the issues that it blocks", async () => {
  const { tracker } = await world({});
  for (let n = 0; n < 11; n++) tracker.create({ title: 'Like "R-1"', blockedBy: n === 0 ? [] : [`R-${n}`] });
  tracker.update("R-2", { blockedBy: ["R-1"] });
  expect(() => tracker.update("R-2", { blockedBy: ["R-1", "R-5"] })).toThrow(
    "R-2 cannot be blocked by R-5: that makes the cycle R-2 → R-5 → R-4 → R-3 → R-2",
  );
  tracker.update("R-1", { state: "Done" });
  const free = (await tracker.inStates(["Todo"])).filter(({ dispatchable }) => dispatchable);
  expect(free.map(({ id }) => id)).toEqual(["R-2"]);
});

test("a move frees an issue whose blocker another process added, or a failed change would have taken off", async () => {
  const { tracker, context, workflow } = await world({});
  const otherStore = openStore(context.store.file, () => {});
  const other = new LocalTracker(otherStore, workflow.tracker);
  other.create({ title: "First" });
  other.create({ title: "Second", blockedBy: ["R-1"] });
  const failedChange = () => {
    tracker.update("R-2", { blockedBy: [], state: "Draft" });
    throw new Error("the disk is full");
  };
  expect(() => context.store.transaction(failedChange)).toThrow("the disk is full");
  tracker.update("R-1", { state: "Done" });
  expect(tracker.get("R-2").dispatchable).toBe(true);

  other.create({ title: "Third", blockedBy: ["R-2"] });
  tracker.update("R-2", { state: "Done" });
  expect(tracker.get("R-3").dispatchable).toBe(true);
  otherStore.close();
});

test("`create_issue` makes at most ten drafts, which can make none", async () => {
  const { tracker, context } = await world({});
  const [tool] = createIssueTools(context, tracker.create({ title: "Large" }), {}, signal);
  for (let n = 0; n < 10; n++) expect((await tool.call({ title: `Part ${n}` })).output.state).toBe("Draft");
  expect((await tool.call({ title: "More" })).success).toBe(false);
  expect(createIssueTools(context, tracker.get("R-2"), {}, signal)).toEqual([]);
});

test("an operator's issue passes `allowed_authors`, and one that its agent creates does not", async () => {
  const { tracker, context } = await world({ tracker: { kind: "local", allowed_authors: ["ada"] } });
  const parent = tracker.create({ title: "Large", author: "bob", native_ref: BY_OPERATOR });
  await createIssueTools(context, parent, {}, signal)[0].call({ title: "Part" });
  const why = (id) => whyIneligible(tracker.update(id, { state: "Todo" }), context.workflow.tracker);
  expect(why("R-1")).toBeUndefined();
  expect(why("R-2")).toBe("its author, bob, is not in `allowed_authors`");
});

test("a person's pause holds a schedule until it ends", async () => {
  const { at, store } = await world();
  await at("2027-01-01T12:00Z");
  store.journal.append(null, pausedEvent({ cause: "person", agent: null, reason: "", until: null, interrupts: false }));
  expect(await at("2027-01-02T12:00Z")).toEqual([]);
  store.journal.append(null, { type: "resumed", cause: "person", agent: null });
  expect(await at("2027-01-02T12:01Z")).toHaveLength(1);
});

test.each([
  ["accept", "Todo"],
  ["reject", "Draft"],
])("when `create_review` says %s, an agent's issue is in %s", async (decision, state) => {
  const agents = { worker: script("true"), reviewer: script(verdict(decision, "Notes")) };
  const { tracker, context } = await world({ create_review: "clear", agents });
  const [tool] = createIssueTools(context, tracker.create({ title: "Large" }), { PATH: process.env.PATH }, signal);
  expect((await tool.call({ title: "Part" })).output).toMatchObject({ state, review: { decision } });
});
