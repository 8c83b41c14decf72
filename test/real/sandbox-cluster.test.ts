import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { script } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";
import { clusterProject } from "../support/temporal.ts";
import { startTemporal } from "../support/temporal-server.mjs";

const temporal = await startTemporal();
afterAll(() => temporal.stop());

const CONFINED = '[ "$ROSTRUM_SANDBOX" = 1 ] && [ ! -e ~/private.txt ] && [ -z "$OUT" ]';
/** Adds the issue's name to a shared list, and resolves a conflict by keeping both sides. */
const APPEND = `if grep -q '^<<<<<<<' list; then grep -v '^[<=>]\\{7\\}' list > new; mv new list; touch resolved; else basename "$PWD" >> list; fi`;

test("a worker runs agents and `verify` in a sandbox, through a conflict and up to the merge", async () => {
  const settings = {
    sandbox: true,
    landing: { merge: "green" },
    agents: { worker: script(`${CONFINED} || exit; curl -s http://other.test; ${APPEND}`) },
    verify: CONFINED,
  };
  const it = clusterProject(temporal, settings, { files: { list: "first\n" } });
  writeFiles(it.home, { "private.txt": "" });
  const worker = await it.worker("a");
  await it.issues(2);
  const { runs } = await it.json("run");
  expect(runs).toMatchObject(Array(2).fill({ error: null, status: "succeeded", landing: { state: "merged" } }));
  expect(it.git("show", "main:list").split("\n").sort()).toEqual(["R-1", "R-2", "first"]);
  expect(it.git("ls-tree", "--name-only", "main")).toContain("resolved");
  expect(await it.states()).toEqual(["Done", "Done"]);
  expect((await it.eventsOf("host_refused"))[0]).toMatchObject({ host: "other.test" });
  expect(readdirSync(join(worker.root, "~sandboxes"))).toEqual([]);
});
