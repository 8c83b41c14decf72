import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Database } from "../../src/store/database.ts";
import { openStore } from "../../src/store/store.ts";
import { project, ROOT } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const STORES = join(ROOT, "test/compatibility/stores");

function query(file, sql) {
  const database = new Database(file, 0);
  const rows = database.all(sql);
  database.close();
  return rows;
}

test("there is a store of today's format", () => {
  const store = openStore(join(scratch(), "new.db"), () => {});
  store.close();
  expect(readdirSync(STORES)).toContain(String(query(store.file, "PRAGMA user_version")[0].user_version));
});

// Each folder holds a store, its workflow, and what the commands of the version that wrote it showed of it.
// ed11aad wrote format 1, c65c08f format 2 and 90c369a format 3. From format 2 on, a bundle has the repository's branches.
describe.each(readdirSync(STORES))("a store of format %s", (format) => {
  const read = (name) => readFileSync(join(STORES, format, name));
  const bundle = join(STORES, format, "repository.bundle");
  const inGit = existsSync(bundle);

  function restored() {
    const where = project(inGit ? {} : { "WORKFLOW.yaml": read("WORKFLOW.yaml") }, { git: false });
    if (inGit) {
      where.git("clone", "--quiet", "--branch", "main", bundle, ".");
      where.git("fetch", "--quiet", "origin", "refs/heads/rostrum/*:refs/heads/rostrum/*");
      where.git("remote", "remove", "origin");
    }
    const path = inGit ? ".git/rostrum/WORKFLOW.db" : ".rostrum/WORKFLOW.db";
    // The workflow names this agent, whose steps are all finished.
    where.write({ [path]: read("WORKFLOW.db"), "planner.sh": "#!/bin/sh\nexit 1\n" });
    return { ...where, file: join(where.dir, path) };
  }

  test("has data in every table", () => {
    const { file } = restored();
    const tables = query(file, "SELECT name FROM sqlite_schema WHERE type = 'table'").map(({ name }) => name);
    expect(tables.length).toBeGreaterThan(0);
    expect(tables.filter((name) => query(file, `SELECT 1 FROM ${name}`).length === 0)).toEqual([]);
  });

  test("opens whole", async () => {
    const where = restored();
    const { commands, events, spend } = JSON.parse(read("shown.json"));
    for (const [command, shown] of Object.entries(commands))
      expect(await where.json(...command.split(" "))).toMatchObject(shown);
    expect(await where.events()).toMatchObject(events);
    const store = openStore(where.file, () => {});
    expect(store.reports.hourlySpend(0)).toMatchObject(spend);
    expect(store.journal.skipRepeated("worker", 0, ["stored", "new"])).toEqual(["new"]);
    store.close();
  });

  test("keeps the results of its steps", () => {
    const { file } = restored();
    const before = query(file, "SELECT json FROM records").map(({ json }) => JSON.parse(json));
    const store = openStore(file, () => {});
    expect(before.map(({ issue }) => store.journal.record(issue.id))).toMatchObject(before);
    expect(store.journal.record("R-3").progress.steps.find(({ name }) => name === "work").output).toBe("Done.");
    store.close();
  });

  test("has a report that agrees with what its release showed", async () => {
    const { commands, spend } = JSON.parse(read("shown.json"));
    const standing = (kind) => commands.status.issues.filter((row) => row.standing === kind).length;
    expect(await restored().json("report", "--since", "2020-01-01")).toMatchObject({
      finished: standing("complete"),
      parked: standing("parked"),
      total_tokens: spend.reduce((sum, row) => sum + row.total_tokens, 0),
    });
  });

  test("carries on: the approved step runs, and no issue at rest or imported one is taken for new", async () => {
    const where = restored();
    where.write({ "backlog.csv": "title,state\nImported,Done\n" });
    expect(await where.json("issue", "import", "backlog.csv")).toEqual([]);
    await where.rostrum("resume");
    await where.rostrum("approve", "R-3");
    const before = (await where.events("R-3")).length;
    expect((await where.json("run")).runs).toMatchObject([{ issue: "R-3" }]);
    // In git, a round for a conflict follows that run.
    const kinds = ["attempt_started", "step_finished", "run_finished"];
    const events = (await where.events("R-3")).slice(before).filter(({ type }) => kinds.includes(type));
    expect(events[0]).toMatchObject({ step: "ship", status: "succeeded" });
    expect(events.find(({ type }) => type === "run_finished").status).toBe("succeeded");
  });

  if (!inGit) return;

  test("keeps its schedule, its pause and its blocker", async () => {
    const where = restored();
    const [stored] = query(where.file, "SELECT json FROM schedules");
    const store = openStore(where.file, () => {});
    expect(store.schedules.get("tidy")).toMatchObject({ ...JSON.parse(stored.json), last: { id: "R-7" } });
    store.close();
    await where.rostrum("issue", "move", "R-2", "Done");
    expect((await where.json("run", "R-6")).runs).toMatchObject([{ error: expect.stringContaining("An upgrade") }]);
    await where.rostrum("resume");
    expect((await where.json("run", "R-6")).runs).toMatchObject([{ status: "succeeded" }]);
  });

  test("merges the work that has had a round, and knows what is merged already", async () => {
    const where = restored();
    await where.rostrum("resume");
    expect((await where.json("accept", "R-5")).message).toContain("is merged already");
    expect((await where.json("accept", "R-1")).landing).toMatchObject({ state: "merged", rounds: { conflicts: 1 } });
    expect(where.git("show", "main:work.txt")).toBe("R-1");
    expect(await where.status("R-1")).toMatchObject({ state: "Done", attempts: 2 });
  });
});
