import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer } from "../support/model-server.ts";
import { counted, keepPrompt, oneIssue, waitFor } from "../support/project.ts";
import { isAlive } from "../support/scratch.ts";
import { symphony } from "../support/symphony.ts";

/** An agent that ignores its stdin and TERM, with a command in a group of its own. */
const STUBBORN = `set -m; sleep 300 & trap '' TERM; echo $$ $! >> "$OUT/pids"; wait; sleep 300`;
const pidsOf = (where) => where.trace("pids").split(/\s+/).filter(Boolean);

describe("bare react", () => {
  test("goes on in one thread while the issue is active, and logs with the spec's fields", async () => {
    const model = await startModelServer();
    const { tables, received } = fakeAgents(model);
    const where = await symphony(tables.codex, { agent: { max_turns: 2 } }, "{{ issue.title }} [{{ attempt }}]");
    const issue = where.linear.add({ title: "Task" });
    model.script = () => {
      if (model.requests.length === 3) issue.state = "Done";
      return { reply: "Done" };
    };
    const daemon = where.start(
      "WORKFLOW.md",
      "--i-understand-that-this-will-be-running-without-the-usual-guardrails",
      "--logs-root",
      "log",
    );
    await expect.poll(() => daemon.stderr).toContain("event=workspace_removed");
    expect(model.requests.map(({ prompts }) => prompts)).toEqual([
      ["Task []"],
      ["Task []", expect.stringContaining("still active")],
      ["Task [1]"],
    ]);
    expect(model.requests[0].tools).toEqual(["linear_graphql", "report_blocked"]);
    expect(received().find(({ method }) => method === "thread/name/set").params.name).toBe(`${issue.identifier}: Task`);
    expect(daemon.stderr).toMatch(
      new RegExp(
        `event=turn_finished issue_id=${issue.id} issue_identifier=${issue.identifier} .*session_id=\\S+-\\S+`,
      ),
    );
    expect((await daemon.kill()).code).toBe(0);
    expect(existsSync(where.workspace(issue))).toBe(false);
    expect(readFileSync(join(where.dir, "log/rostrum.log"), "utf8")).toContain("event=run_finished");
  });

  test("parks an issue whose turns change nothing, across sessions, until a person changes it", async () => {
    const where = await symphony(`${counted("turns")}; [ $n -gt 2 ] || touch file$((n))`, {
      agent: { max_turns: 3 },
      budget: { max_idle_turns: 2 },
    });
    const issue = where.linear.add();
    const daemon = await where.serve();
    await expect.poll(() => daemon.stderr).toContain("event=announced");
    expect(await where.json("explain", issue.identifier)).toMatchObject({
      running: false,
      message: expect.stringContaining("max_idle_turns is 2"),
    });
    expect(where.trace("turns").length).toBe(4);
    expect(issue.comments).toEqual([]);
    issue.description = "More to go on";
    await expect.poll(() => where.trace("turns").length).toBe(7);
  });

  test("waits while an issue is blocked, and goes on when it no longer is", async () => {
    const where = await symphony(`${counted("turns")}; ${waitFor("go")}`, { polling: { interval_ms: 500 } });
    const [issue, blocker] = [where.linear.add({ state: "Todo" }), where.linear.add({ state: "Backlog" })];
    const daemon = await where.serve();
    await expect.poll(() => where.trace("turns")).toBe("\n");
    issue.blockedBy = [blocker];
    where.release("go");
    await expect.poll(() => daemon.stderr).toContain("event=run_finished");
    expect(where.trace("turns")).toBe("\n");
    blocker.state = "Done";
    await expect.poll(() => where.trace("turns").length).toBeGreaterThan(1);
  });

  test("a spent quota pauses every issue, and is charged to none", async () => {
    const model = await startModelServer(() => ({ status: 429 }));
    const where = await symphony(fakeAgents(model).tables.codex, {
      agent: { max_concurrent_agents: 1 },
      budget: { max_attempts: 1 },
    });
    const [first, second] = [where.linear.add(), where.linear.add()];
    const daemon = await where.serve();
    await expect.poll(() => daemon.stderr).toContain("event=run_finished");
    expect(await where.json("explain", second.identifier)).toMatchObject({ reason: "paused" });
    expect((await where.status(first.identifier)).standing).toBe("retrying");
    expect(model.requests.length).toBe(1);
  });
});

describe("the daemon", () => {
  test("stops the agent of a canceled issue, then runs after_run, before_remove and the cleanup, in that order", async () => {
    const where = await symphony(STUBBORN, {
      hooks: { after_run: 'echo after >> "$OUT/log"', before_remove: 'echo remove >> "$OUT/log"; exit 1' },
    });
    const issue = where.linear.add();
    const daemon = await where.serve();
    await expect.poll(() => pidsOf(where)).toHaveLength(2);
    issue.state = "Canceled";
    await expect.poll(() => daemon.stderr).toContain("event=workspace_removed");
    expect(pidsOf(where).some(isAlive)).toBe(false);
    expect(where.trace("log")).toBe("after\nremove\n");
    expect(existsSync(where.workspace(issue))).toBe(false);
  });

  test("on SIGTERM ends its agents, runs after_run and exits 0; meanwhile a second one is refused", async () => {
    const where = await symphony(STUBBORN, { hooks: { after_run: counted("after") } });
    where.linear.add();
    const daemon = await where.serve();
    await expect.poll(() => pidsOf(where)).toHaveLength(2);
    for (const command of ["serve", "run"]) {
      expect(await where.rostrum(command)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("already working"),
      });
    }
    expect(pidsOf(where).map(isAlive)).toEqual([true, true]);
    expect((await daemon.kill()).code).toBe(0);
    expect(pidsOf(where).some(isAlive)).toBe(false);
    expect(where.trace("after")).toBe("\n");
  });

  test("takes its agents with it on kill -9", async () => {
    const where = await symphony(STUBBORN);
    where.linear.add();
    const daemon = await where.serve();
    await expect.poll(() => pidsOf(where)).toHaveLength(2);
    await daemon.kill("SIGKILL");
    await expect.poll(() => pidsOf(where).some(isAlive)).toBe(false);
  });

  test("retries a failure with backoff, and moves and comments on the issue that it parks", async () => {
    const tracker = { transitions: { start: "In Progress", parked: "Backlog" } };
    const where = await symphony(
      `${keepPrompt()}; echo '@all \`\`\`' >&2; exit 1`,
      { tracker, agent: { max_retry_backoff_ms: 50 }, budget: { max_attempts: 2 } },
      "{{ issue.state }} {{ attempt }}",
    );
    const issue = where.linear.add();
    await where.serve();
    await expect.poll(() => issue.comments).toHaveLength(1);
    expect(issue.state).toBe("Backlog");
    expect(where.trace("prompt.1")).toBe("In Progress ");
    expect(where.trace("prompt.2")).toBe("In Progress 1");
    expect(JSON.stringify(issue.comments)).toMatch(/```text.*max_attempts is 2.*exited with code 1\\n```/);
    await where.rostrum("retry", issue.identifier);
    await expect.poll(() => issue.comments).toHaveLength(2);
  });

  test("outlasts a tracker that is down, says so once, and a log folder that it cannot make", async () => {
    const where = await symphony(`${counted("agent")}; sleep 300`);
    where.linear.add();
    where.linear.intercept = () => ({ status: 500, body: "down" });
    const daemon = await where.serve("--logs-root", "WORKFLOW.md/log");
    await expect.poll(() => where.linear.requests.length).toBeGreaterThan(4);
    where.linear.intercept = () => undefined;
    await expect.poll(() => where.trace("agent")).toBe("\n");
    expect([
      daemon.stderr.match(/event=warning.*could not read the tracker/g),
      daemon.stderr.match(/cannot write the log/g),
    ]).toMatchObject([{ length: 1 }, { length: 1 }]);
  });

  test("works an issue that was reopened while its workspace was being removed, in a new workspace", async () => {
    const hooks = { before_remove: `${counted("removing")}; ${waitFor("go")}` };
    const where = await oneIssue(counted("turns"), { hooks, polling: { interval_ms: 3_600_000 } }, { git: false });
    const daemon = await where.serve();
    await expect.poll(() => daemon.stderr).toContain("event=announced");
    await where.rostrum("issue", "move", "R-1", "Done");
    await expect.poll(() => where.trace("removing")).toBe("\n");
    await where.rostrum("issue", "move", "R-1", "Todo");
    await expect.poll(() => daemon.stderr).toMatch(/event=hook_started.*event=issue_saved/s);
    where.release("go");
    await expect.poll(() => daemon.stderr.match(/event=run_finished/g)).toHaveLength(2);
    const types = (await where.events("R-1")).map(({ type }) => type).filter((type) => /^(run|workspace)_/.test(type));
    const run = ["run_started", "workspace_claimed", "run_finished"];
    expect(types).toEqual([...run, "workspace_removed", ...run]);
    expect(where.trace("turns")).toBe("\n\n");
  });

  test("reloads the workflow, and keeps the last good one while it is broken", async () => {
    const where = await oneIssue(keepPrompt(), { polling: { interval_ms: 3_600_000 } }, { prompt: "First version" });
    const good = readFileSync(join(where.dir, "WORKFLOW.md"), "utf8");
    const daemon = await where.serve();
    await expect.poll(() => where.trace("prompt.1")).toBe("First version");
    await where.rostrum("issue", "create", "--title", "Later", "--state", "Draft");
    await where.rostrum("issue", "create", "--title", "Waits", "--state", "Draft");

    where.write({ "WORKFLOW.md": good.replace("First version", "{{ issue.titel }}"), "WORKFLOW.yaml": "" });
    await expect
      .poll(() => daemon.stderr)
      .toMatch(/level=error event=problem code=template_render_error .*issue.titel/);
    await where.rostrum("-f", "WORKFLOW.yaml", "issue", "move", "R-2", "Todo");
    await expect.poll(() => where.trace("prompt.2")).toBe("First version");

    where.write({ "WORKFLOW.md": "" });
    await expect.poll(() => daemon.stderr).toContain("code=empty_workflow");
    where.write({ "WORKFLOW.md": good.replace("First version", "Second version") });
    await expect.poll(() => daemon.stderr.match(/workflow_loaded/g)).toHaveLength(2);
    await where.rostrum("issue", "move", "R-3", "Todo");
    await expect.poll(() => where.trace("prompt.3")).toBe("Second version");
  });

  test("takes steering from a second terminal, whatever the polling interval", async () => {
    const steps = [{ work: { prompt: "Work" } }, { ship: { run: counted("shipped"), approve: true } }];
    const settings = { steps, polling: { interval_ms: 3_600_000 }, agent: { max_concurrent_agents: 1 } };
    const where = await oneIssue(`${keepPrompt()}; ${waitFor("go")}`, settings);
    const standing = (id) => expect.poll(async () => (await where.status(id)).standing);
    const first = await where.serve();
    const logs = where.start("logs", "-F", "R-1");
    await expect.poll(() => where.trace("prompt.1")).toBe("Work");
    await where.issue("Second");
    expect(await where.json("explain", "R-2")).toMatchObject({ reason: "no_slot" });

    await where.rostrum("stop", "R-1");
    await standing("R-1").toBe("stopped");
    where.release("go");
    await standing("R-2").toBe("awaiting_approval");
    await where.rostrum("retry", "R-1");
    await standing("R-1").toBe("awaiting_approval");

    await first.kill("SIGKILL");
    await where.serve();
    await where.rostrum("reject", "R-1", "--notes", "Rename it");
    await expect.poll(() => where.trace("prompt.4")).toContain("Rename it");
    await standing("R-1").toBe("awaiting_approval");
    expect(where.trace("shipped")).toBe("");
    await where.rostrum("approve", "R-1");
    await standing("R-1").toBe("complete");
    expect(where.trace("shipped")).toBe("\n");
    expect((await where.status("R-2")).standing).toBe("awaiting_approval");
    await expect.poll(() => logs.stdout).toMatch(/asked it to stop.*Rename it.*approved ship/s);
  });
});
