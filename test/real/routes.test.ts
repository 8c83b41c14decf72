import { expect, test } from "vitest";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { BARE_HOME } from "../support/bare-path.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project, script } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { writeFiles } from "../support/scratch.ts";

test("labels route issues to each real agent, whose commands see their own run's variables", async () => {
  const model = await startModelServer(
    inOrder({ shell: 'echo "$ROSTRUM_TASK_ID $ROSTRUM_PORT" > seen' }, { reply: "Done." }),
  );
  const { env, tables } = realAgents(model);
  writeFiles(env.HOME, BARE_HOME);
  const agent = [
    { when: "'codex' in issue.labels", use: "codex" },
    { when: "'claude' in issue.labels", use: "claude" },
    { use: "acp" },
  ];
  const steps = {
    work: { prompt: "Work", agent },
    compare: { run: 'test "$(cat seen)" = "$ROSTRUM_TASK_ID $ROSTRUM_PORT" && echo $ROSTRUM_PORT' },
  };
  const it = project({ "WORKFLOW.md": markdown({ tracker: { kind: "local" }, agents: tables, steps }, "") }, { env });
  for (const label of ["codex", "claude", "other"]) await it.issue("Fix it", "--label", label);

  const { runs } = await it.json("run");
  expect(runs.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "succeeded"]);
  const ports = new Set();
  for (const [id, name] of Object.entries({ "R-1": "codex", "R-2": "claude", "R-3": "acp" })) {
    const events = await it.events(id);
    expect(events.filter(({ type }) => type === "turn_started")).toMatchObject([{ agent: name }]);
    ports.add(events.findLast(({ type }) => type === "step_finished").output);
  }
  expect(ports.size).toBe(3);
});

test("the dashboard's workflow page shows a route", async () => {
  const agent = [{ when: "attempt.number > 1", use: "strong" }, { use: "worker" }];
  const settings = { agents: { strong: script("true") }, steps: { fix: { prompt: "Fix", agent } } };
  const api = await served(worked("true", settings, {}, ""));
  const { page, faults } = await browse(api.url);
  await page.goto(`${api.origin}/#/workflow`);
  for (const words of ["prompt to strong or worker", "Uses strong when attempt.number > 1", "Uses worker otherwise"]) {
    await page.getByText(words).waitFor();
  }
  await inspect(page, "route-workflow");
  expect(faults).toEqual([]);
});
