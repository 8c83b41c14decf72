import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../src/store/database.ts";
import { Journal } from "../../src/store/journal.ts";
import { locateStore } from "../../src/store/location.ts";
import { isLocked, takeLock } from "../../src/store/lock.ts";
import { openStore } from "../../src/store/store.ts";
import { project } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const ISSUE = { id: "1", identifier: "R-1", title: "A title", state: "Todo", url: null };
const said = (text) => ({ type: "feedback_given", text });

function opened(file = join(scratch(), "WORKFLOW.db"), warn = () => {}) {
  const store = openStore(file, warn);
  onTestFinished(() => store.close());
  return store;
}

function closedStore() {
  const store = openStore(join(scratch(), "WORKFLOW.db"), () => {});
  store.journal.append(ISSUE, said("kept"));
  store.close();
  return store.file;
}

test("the store is named for the workflow's path, inside git's own folder", async () => {
  const { dir, env, git, base } = project({ "ops/night.yaml": "" });
  git("worktree", "add", "-q", join(base, "other"));
  expect(await locateStore(join(dir, "WORKFLOW.md"), env)).toBe(join(dir, ".git/rostrum/WORKFLOW.db"));
  expect(await locateStore(join(base, "other/ops/night.yaml"), env)).toBe(join(dir, ".git/rostrum/ops%2Fnight.db"));
  expect(await locateStore(join(base, "WORKFLOW.toml"), env)).toBe(join(base, ".rostrum/WORKFLOW.db"));
  expect(await locateStore(join(dir, "WORKFLOW.md"), { ...env, ROSTRUM_STATE_DIR: base })).toBe(
    join(base, "WORKFLOW.db"),
  );
});

test("a new store beside an older one says so", () => {
  const warnings = [];
  opened(closedStore().replace("WORKFLOW", "RENAMED"), (text) => warnings.push(text));
  expect(warnings).toEqual([expect.stringMatching(/beside WORKFLOW.db.*renamed/)]);
});

test("text is stored whole, but for secrets", () => {
  const { journal } = opened();
  journal.redactSecrets(['tok"en-12345']);
  journal.append(ISSUE, said("a\0b \ud800 '); DROP TABLE events; -- tok\"en-12345"));
  const expected = "a\0b \ud800 '); DROP TABLE events; -- [secret]";
  expect(journal.eventsAfter(0)[0].text).toBe(expected);
  expect(journal.record("1").feedback[0]).toBe(expected);
});

test("a secret's value is blanked in free text at any depth, and kept in paths, branches, ids and names", () => {
  const { journal } = opened();
  const name = "customer-portal-web";
  journal.redactSecrets([name, `${name}-and-more`]);
  const issue = { id: `${name}#1`, identifier: `${name}-1`, title: name, state: name, url: `https://a.test/${name}/1` };
  const workspace = { mode: "worktree", path: `/ws/${name}/1`, branch: `${name}-1`, base_ref: name, host: name };
  const kept = [
    { type: "workspace_claimed", workspace },
    { type: "session_saved", agent: name, state: { text: name } },
    { type: "committed", commit: "abc", branch: name },
    { type: "pull_request_opened", url: issue.url },
  ];
  const step = { type: "step_finished", step: name, status: "rejected", next_step: name, sent_back: true };
  const asked = { type: "approval_requested", step: name, terms: "t" };
  const events = (text) => [
    ...kept,
    { ...step, reason: text, output: text },
    { ...asked, vars: { path: [{ id: text }] } },
  ];
  for (const event of events(`${name}, ${name}-and-more`)) journal.append(issue, event);

  const ids = { issue_id: issue.id, issue_identifier: issue.identifier };
  expect(journal.eventsAfter(0)).toMatchObject(events("[secret], [secret]").map((event) => ({ ...event, ...ids })));
  expect(journal.record(issue.id)).toMatchObject({
    issue: { ...issue, title: "[secret]" },
    workspace,
    pull_request: issue.url,
    progress: { next_step: name, rejections: [name], prior_failure: "[secret], [secret]", steps: [{ name }] },
  });
});

test("a follower hears its own and another connection's events once, in order, and none that were rolled back", () => {
  const ours = opened();
  const heard = [];
  ours.journal.subscribe(({ text }) => heard.push(text));
  opened(ours.file).journal.append(ISSUE, said("theirs"));
  const doomed = () => {
    ours.journal.append(ISSUE, said("undone"));
    throw new Error("no");
  };
  expect(() => ours.transaction(doomed)).toThrow("no");
  ours.journal.append(ISSUE, said("ours"));
  ours.journal.deliverNewEvents();
  expect(heard).toEqual(["theirs", "ours"]);
  expect(ours.journal.record("1").feedback).toEqual(heard);
});

test("events that are stored together give the records and the events that they give one by one", () => {
  const other = { ...ISSUE, id: "2", identifier: "R-2" };
  const entries = [
    [ISSUE, { type: "run_started", run_id: "run", batch_id: null, issue: ISSUE }],
    [other, said("a secret-word")],
    [
      { ...ISSUE, id: "3" },
      { type: "warning", message: "makes no record" },
    ],
    [null, { type: "warning", message: "concerns no issue" }],
    [ISSUE, { type: "time_spent", ms: 5 }],
    [other, said("more")],
  ].map(([issue, event], at) => ({ issue, event, at }));
  const [together, apart] = [[entries], entries.map((entry) => [entry])].map((batches) => {
    const { journal } = opened();
    const heard = [];
    journal.redactSecrets(["secret-word"]);
    journal.subscribe((event) => heard.push(event));
    for (const batch of batches) journal.appendAll(batch);
    expect(heard).toEqual(journal.eventsAfter(0));
    return { heard, records: journal.records() };
  });
  expect(together).toEqual(apart);
  expect(together.records).toMatchObject([{ feedback: ["a [secret]", "more"] }, { totals: { ms: 5 } }]);
});

test("what a follower stores is heard in its turn, after the rest of the transaction", () => {
  const { journal, transaction } = opened();
  const heard = [];
  journal.subscribe(({ text }) => heard.push(text) === 1 && journal.append(ISSUE, said("answer")));
  transaction(() => {
    for (const text of ["first", "second"]) journal.append(ISSUE, said(text));
  });
  expect(heard).toEqual(["first", "second", "answer"]);
});

test("transcripts expire after 30 days, and nothing else does", () => {
  const { journal } = opened();
  const daysAgo = (days) => Date.now() - days * 86_400_000;
  journal.appendAll([
    { issue: ISSUE, event: { type: "agent_text", text: "old" }, at: daysAgo(31) },
    { issue: ISSUE, event: { type: "agent_text", text: "recent" }, at: daysAgo(29) },
    { issue: ISSUE, event: said("old, but no transcript"), at: daysAgo(400) },
  ]);
  journal.expireTranscripts();
  expect(journal.eventsAfter(0).map(({ text }) => text)).toEqual(["recent", "old, but no transcript"]);
});

test("a store from a newer version is refused and not changed", () => {
  const file = closedStore();
  const database = new Database(file, 0);
  database.exec("PRAGMA user_version = 999");
  database.close();
  const before = readFileSync(file);
  expect(() => opened(file)).toThrow(/format 999.*upgrade Rostrum/);
  expect(readFileSync(file).equals(before)).toBe(true);
});

test.each([
  ["overwritten", () => Buffer.from("These are my notes, and no database.".repeat(50))],
  ["cut short", (bytes) => bytes.subarray(0, 6000)],
  ["scribbled on", (bytes) => bytes.fill(7, 4096)],
])("a store that was %s gives a clear error and is left as it is", (_name, damage) => {
  const file = closedStore();
  const damaged = damage(readFileSync(file));
  writeFileSync(file, damaged);
  expect(() => opened(file).journal.append(ISSUE, said("more"))).toThrow(/is damaged.*move it aside/);
  expect(readFileSync(file).equals(damaged)).toBe(true);
});

test("a full disk gives a clear error, and what was stored stays whole", () => {
  const database = new Database(closedStore(), 0);
  onTestFinished(() => database.close());
  database.exec("PRAGMA max_page_count = 1");
  const journal = new Journal(database);
  expect(() => journal.append(ISSUE, said("x".repeat(100_000)))).toThrow(/free some disk space/);
  expect(journal.eventsAfter(0)).toHaveLength(1);
  expect(journal.record("1").feedback).toEqual(["kept"]);
});

test("the lock has one holder at a time", () => {
  const file = closedStore();
  const release = takeLock(file);
  expect(isLocked(file)).toBe(true);
  expect(() => takeLock(file)).toThrow("already working");
  release();
  expect(isLocked(file)).toBe(false);
});

test("a record has each step's latest output, from whichever process, and a list has none", () => {
  const [{ journal, file }, ended] = [
    opened(),
    { type: "step_finished", duration_ms: 1, next_step: "z", sent_back: false },
  ];
  const other = opened(file).journal;
  const results = [
    { name: "b", status: "succeeded", reason: null, output: '{"looks":"like JSON"}' },
    { name: "7", status: "skipped", reason: "when", output: null },
    { name: "a", status: "rejected", reason: "No", output: 'A \0 and "é😀"\n' },
  ];
  journal.append(ISSUE, { ...ended, step: "a", status: "failed", reason: "Old", output: "Old" });
  for (const { name, ...result } of results) journal.append(ISSUE, { ...ended, step: name, ...result });
  other.append({ ...ISSUE, id: "2", identifier: "R-2" }, { ...ended, step: "a", ...results[0] });
  other.append(ISSUE, said("Meanwhile"));
  journal.expireTranscripts(Number.MAX_SAFE_INTEGER);
  const listed = (records) => records.find(({ issue }) => issue.id === ISSUE.id);
  for (const record of [
    journal.record(ISSUE.id),
    other.recordByIdentifier("R-1"),
    journal.forScheduling(listed(journal.records())),
  ])
    expect(record.progress.steps).toEqual(results);
  expect(listed(journal.records()).progress.steps).toEqual(results.map(({ name, status }) => ({ name, status })));
});

test("of a command's end, only the second copy of its stdout expires", () => {
  const { journal } = opened();
  const ended = { type: "command_finished", step: "a", exit_code: 3, stdout: "Out", stderr: "Error" };
  journal.append(ISSUE, ended);
  journal.expireTranscripts();
  expect(journal.eventsAfter(0)).toMatchObject([ended]);
  journal.expireTranscripts(Number.MAX_SAFE_INTEGER);
  expect(journal.eventsAfter(0)).toMatchObject([{ ...ended, stdout: "" }]);
});
