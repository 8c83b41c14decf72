import { expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer } from "../support/model-server.ts";
import { markdown, project } from "../support/project.ts";
import { symphony } from "../support/symphony.ts";

test("a pause that two runs meet is observed once, with no issue", async () => {
  let release;
  const bothAsked = new Promise((resolve) => {
    release = resolve;
  });
  const model = await startModelServer(async () => {
    if (model.requests.length === 2) release();
    await bothAsked;
    return { status: 429 };
  });
  const where = await symphony(fakeAgents(model).tables.codex, { hooks: { paused: 'cat >> "$OUT/paused"' } });
  where.linear.add();
  where.linear.add();
  const daemon = await where.serve();
  await expect.poll(() => daemon.stderr.match(/event=run_finished/g)).toHaveLength(2);
  await daemon.kill();

  const events = await where.events();
  const pauses = events.filter(({ type }) => type === "paused");
  const until = new Date(pauses[0].until).toISOString();
  expect(where.trace("paused").trim().split("\n").map(JSON.parse)).toEqual([
    {
      event: "paused",
      issue: null,
      what: "agents",
      cause: "rate_limit",
      agent: "worker",
      reason: pauses[0].reason,
      until,
    },
  ]);
  expect(events.filter(({ type }) => type === "hook_finished")).toMatchObject([{ issue_id: null, failure: null }]);
});

test("`hooks run paused` tries the hook with no issue, outside the checkout", async () => {
  const hooks = { paused: 'echo "{{ what }} [{{ task_id }}] [$(ls)]"; cat' };
  const { json, rostrum } = project({ "WORKFLOW.md": markdown({ hooks, workspace: { mode: "in_place" } }) });
  expect((await json("hooks", "run", "paused")).hooks).toMatchObject([
    { failure: null, output: expect.stringMatching(/^agents \[\] \[\]\n.*"issue":null/) },
  ]);
  expect(await rostrum("hooks", "run", "paused", "--issue", "R-1")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("paused has no issue"),
  });
});
