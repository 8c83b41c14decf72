// Schedules, excluded labels and blockers, through the built command.
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, counted, markdown, oneIssue, project, script, waitFor } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const fast = { polling: { interval_ms: 50 } };

test("a missed time is made up once by `run` and by `serve`, and not while the last issue is open", async () => {
  const clock = "const now = Date.now; Date.now = () => now() + Number(process.env.DAYS) * 86_400_000;";
  const cli = [process.execPath, "--require", join(scratch({ "clock.cjs": clock }), "clock.cjs"), CLI];
  const schedules = [{ name: "nightly", cron: "0 3 * * *", timezone: "UTC", title: "Update the dependencies" }];
  const settings = { tracker: { kind: "local" }, schedules, agents: { worker: script(counted("runs")) }, ...fast };
  const where = project({ "WORKFLOW.md": markdown(settings) }, { cli });
  const issuesRunAfter = async (days) => {
    where.env.DAYS = String(days);
    return (await where.json("run")).runs.map(({ issue }) => issue);
  };
  expect(await issuesRunAfter(0)).toEqual([]);
  expect(await issuesRunAfter(3)).toEqual(["R-1"]);
  expect(await issuesRunAfter(5)).toEqual([]);

  await where.json("issue", "move", "R-1", "Done");
  where.env.DAYS = "8";
  await where.serve();
  await expect.poll(async () => (await where.status("R-2"))?.standing).toBe("complete");
  expect([(await where.json("status")).issues.length, where.trace("runs")]).toEqual([2, "\n\n"]);
});

test("an excluded label stops a run, and taking it off has the issue finished", async () => {
  const tracker = { kind: "local", excluded_labels: ["hold"] };
  const where = await oneIssue(`${counted("runs")}; ${waitFor("go")}`, { tracker, ...fast });
  await where.serve();
  await expect.poll(() => where.trace("runs")).toBe("\n");
  await where.json("issue", "edit", "R-1", "--label", "hold");
  await expect.poll(async () => (await where.status("R-1")).status).toBe("canceled");
  expect((await where.json("explain", "R-1")).message).toContain("hold");
  where.release("go");
  await where.json("issue", "edit", "R-1", "--remove-label", "hold");
  await expect.poll(async () => (await where.status("R-1")).standing).toBe("complete");
});

test("a daemon works a blocked issue once its blocker is closed, or is taken off", async () => {
  const where = await oneIssue('basename "$PWD" >> "$OUT/order"', fast);
  await where.issue("Second", "--blocked-by", "R-1");
  await where.issue("Third", "--blocked-by", "R-1");
  await where.serve();
  await expect.poll(async () => (await where.status("R-1")).state).toBe("Review");
  await where.json("issue", "edit", "R-3", "--remove-blocked-by", "R-1");
  await expect.poll(() => where.trace("order")).toBe("R-1\nR-3\n");
  expect((await where.json("explain", "R-2")).message).toBe("it is blocked by R-1");
  await where.json("issue", "move", "R-1", "Done");
  await expect.poll(() => where.trace("order")).toBe("R-1\nR-3\nR-2\n");
});
