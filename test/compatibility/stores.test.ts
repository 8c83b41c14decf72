import { readdirSync, readFileSync } from "node:fs";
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

// Each folder holds a store as its release wrote it, its workflow, and what that release's commands showed of it.
describe.each(readdirSync(STORES))("a store of format %s", (format) => {
  const read = (name) => readFileSync(join(STORES, format, name));
  const restored = () =>
    project({ "WORKFLOW.yaml": read("WORKFLOW.yaml"), ".rostrum/WORKFLOW.db": read("WORKFLOW.db") }, { git: false });

  test("has data in every table", () => {
    const file = join(restored().dir, ".rostrum/WORKFLOW.db");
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
    const store = openStore(join(where.dir, ".rostrum/WORKFLOW.db"), () => {});
    expect(store.reports.hourlySpend(0)).toMatchObject(spend);
    expect(store.journal.skipRepeated("worker", 0, ["stored", "new"])).toEqual(["new"]);
    store.close();
  });

  test("keeps the results of its steps", () => {
    const file = join(restored().dir, ".rostrum/WORKFLOW.db");
    const before = query(file, "SELECT json FROM records").map(({ json }) => JSON.parse(json));
    const store = openStore(file, () => {});
    expect(before.map(({ issue }) => store.journal.record(issue.id))).toMatchObject(before);
    expect(store.journal.record("R-3").progress.steps[0].output).toBe("Done.");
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
    await where.rostrum("approve", "R-3");
    expect((await where.json("run")).runs).toMatchObject([{ issue: "R-3", status: "succeeded" }]);
    expect((await where.status("R-3")).attempts).toBe(1);
  });
});
