// test/real/testing-replay.test.ts has the slower ones: people, crashes, landing and each kind of edit.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY_MS } from "../../src/model/time.ts";
import { openStore } from "../../src/store/store.ts";
import { counted, oneIssue, project, ROOT } from "../support/project.ts";
import { expectReproduced, replayed, storeOf } from "../support/replay.ts";

test("a run is reproduced, differs once its prompt is edited, and is not guessed at once it has expired", async () => {
  const where = await oneIssue("echo Done.", { verify: `${counted("verify")}; echo 2 failed; [ $n -gt 1 ]` });
  await where.json("run");
  expect(await expectReproduced(where, ["execute", "verify", "execute", "verify"])).toMatchObject({ missing: [] });

  where.write({ "WORKFLOW.md": readFileSync(join(where.dir, "WORKFLOW.md"), "utf8").replace("Work on", "Solve") });
  const { stdout } = await where.rostrum("replay");
  expect(stdout).toMatch(
    /R-1 differs\n +run 1, the prompt of execute, from line 1:\n +- Work on R-1.*\n +\+ Solve R-1/,
  );
  expect(stdout).toContain("1 issue: 1 would differ, 0 would not");

  const store = openStore(await storeOf(where), () => {});
  store.journal.expireTranscripts(Date.now() + 1000 * DAY_MS);
  store.close();
  const [replay, made] = await Promise.all([replayed(where), where.rostrum("test", "--from", "R-1")]);
  expect(replay).toMatchObject({ differs: null, missing: [expect.stringContaining("has expired")] });
  expect(made).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("has expired") });
});

test("the runs in a store of format 1 cannot be replayed, and each says why", async () => {
  const folder = join(ROOT, "test/compatibility/stores/1");
  const read = (name) => readFileSync(join(folder, name));
  const files = { "WORKFLOW.yaml": read("WORKFLOW.yaml"), ".rostrum/WORKFLOW.db": read("WORKFLOW.db") };
  const { issues } = await project(files, { git: false }).json("replay");
  expect(issues.length).toBeGreaterThan(0);
  for (const issue of issues) expect(issue).toMatchObject({ differs: null, differences: [] });
  expect(issues.flatMap(({ missing }) => missing)).toContainEqual(expect.stringContaining("an earlier version"));
  expect(issues.filter(({ missing }) => missing.length === 0)).toEqual([]);
});
