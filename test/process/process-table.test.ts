import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { nextProcessTable, ProcessTable } from "../../src/process/process-table.ts";

test("those who wait together share a table, which has what was started before the last of them asked", async () => {
  const earlier = await nextProcessTable();
  const first = nextProcessTable();
  const child = spawn("sleep", ["300"]);
  onTestFinished(() => child.kill());
  const table = await nextProcessTable();
  expect(table).toBe(await first);
  expect([earlier, table].map((each) => each.get(child.pid)?.parent)).toEqual([undefined, process.pid]);
});

test("a tree has its descendants and their groups, each once, and never this process", () => {
  const entry = (pid, parent, group, owners = []) => ({ pid, parent, group, owners, identity: `${pid}@0` });
  const table = new ProcessTable([
    entry(-2, 1, -2, ["ours"]),
    entry(-3, -2, -3),
    entry(-4, 1, -3),
    entry(-5, 1, -5, ["theirs"]),
    entry(process.pid, -2, -2, ["ours"]),
  ]);
  expect(table.withDescendants(table.ownedBy("ours")).map(({ pid }) => pid)).toEqual([-2, -3, -4]);
});
