import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ScheduleKeeper } from "../../src/daemon/schedule-keeper.ts";
import { openWorkflowContext } from "../../src/daemon/workflow-context.ts";
import { openStore } from "../../src/store/store.ts";
import { loadWorkflowFile, requireWorkflow } from "../../src/workflow/load.ts";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { markdown, project } from "../support/project.ts";

test("a schedule makes one issue on Gitea though the answer is lost, and the next once that is closed", async () => {
  const gitea = await startGiteaTeam();
  onTestFinished(() => gitea.stop());
  const { tracker, env, owner } = await gitea.repository();
  const schedules = [{ name: "tidy", cron: "* * * * *", title: "Tidy", body: "Up", labels: ["chore"] }];
  const where = project({ "WORKFLOW.md": markdown({ tracker, schedules }) });
  const store = openStore(join(where.base, "store.db"), () => {});
  onTestFinished(() => store.close());
  const workflow = requireWorkflow(loadWorkflowFile(join(where.dir, "WORKFLOW.md")));
  const context = await openWorkflowContext(workflow, store, { env, warn() {}, signal: new AbortController().signal });
  async function openAfter(minutes) {
    const now = () => Date.now() + minutes * 60_000;
    await new ScheduleKeeper({ context: () => context, now, warn() {}, onCreated() {} }).catchUp();
    return context.tracker.inStates(["open"]);
  }

  expect(await openAfter(0)).toEqual([]);
  const { creator } = context.tracker;
  const { create } = creator;
  creator.create = (...args) => create(...args).then(() => Promise.reject(new Error("lost")));
  expect(await openAfter(2)).toMatchObject([{ identifier: "GT-1", title: "Tidy", labels: ["chore"] }]);
  creator.create = create;
  expect(await openAfter(4)).toHaveLength(1);
  expect(await openAfter(6)).toHaveLength(1);
  await owner.close(1);
  expect(await openAfter(8)).toMatchObject([{ identifier: "GT-2" }]);
});
