import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ProcessTree } from "../../src/process/process-tree.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, oneIssue, project, runFirst } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { writeFiles } from "../support/scratch.ts";
import { inTerminal } from "../support/terminal.ts";

const DONE = { reply: "Done." };
const BEGIN = inOrder({ shell: "echo first > first.txt" }, { hang: true });
/** The key that leads to yes, by the question. Claude Code's cursor starts on no. */
const TRUST = {
  Trustandcontinue: () => "\r",
  Trustthisrepository: (text) => (text.split("❯").at(-1).startsWith("No") ? "\x1b[B" : "\r"),
};
const SLOW = { timeout: 30_000 };

async function setUp(kind, script, settings = {}) {
  const model = await startModelServer(script);
  const { env, tables } = realAgents(model);
  const workflow = markdown({ tracker: { kind: "local" }, agents: { worker: tables[kind] }, ...settings });
  const it = project({ "WORKFLOW.md": workflow }, { env });
  await it.issue("Add a file");
  const eventsOf = async (type) => (await it.events("R-1")).filter((event) => event.type === type);
  const midTurn = () => expect.poll(() => model.requests.at(-1)?.results.length, SLOW).toBe(1);
  const complete = () => expect.poll(async () => (await it.status("R-1")).standing, SLOW).toBe("complete");

  /** Attaches as a person who has used the agent before, and waits until it shows `history`. */
  async function attach(history) {
    const { workspace } = await it.status("R-1");
    const trusted = { hasTrustDialogAccepted: true };
    const used = {
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: ["dummy"] },
      projects: { [workspace]: trusted, [it.dir]: trusted },
    };
    writeFiles(env.HOME, { ".claude.json": JSON.stringify(used) });
    const terminal = inTerminal(it, "attach", "R-1");
    function shown() {
      const text = terminal.shown();
      // In a sandbox an agent has a home of its own, and so asks whether to trust the folder.
      const [, keys] = Object.entries(TRUST).find(([question]) => text.includes(question)) ?? [];
      if (keys && !text.includes(history)) terminal.type(keys(text));
      return text;
    }
    await expect.poll(shown, { ...SLOW, interval: 400 }).toContain(history);
    return { ...terminal, workspace };
  }
  return { ...it, model, eventsOf, midTurn, complete, attach };
}

/** An agent takes an Enter that follows text at once for part of a paste, so it is pressed until it counts. */
async function enter(terminal, text, hasEffect) {
  terminal.type(text);
  await expect.poll(() => hasEffect() || void terminal.type("\r"), { ...SLOW, interval: 400 }).toBe(true);
}

async function leave(terminal) {
  await enter(terminal, "/exit", () => terminal.shown().includes("ishandedback"));
  return terminal.ended;
}

test.each(["codex", "claude", "acp"])(
  "say --now is the next thing that %s reads, and no work is lost",
  async (kind) => {
    const it = await setUp(kind, (request) => (request.prompts.join().includes("Use tabs") ? DONE : BEGIN(request)));
    const batch = it.start("run");
    await it.midTurn();
    await it.json("say", "R-1", "Then tidy up");
    await it.json("say", "--now", "R-1", "Use tabs");
    expect((await batch.ended).code).toBe(0);

    const [urgent, plain, ...more] = it.model.requests.slice(2);
    expect(urgent.prompt).toContain("Use tabs");
    expect(urgent.prompts.join()).not.toContain("Then tidy up");
    expect(JSON.stringify(urgent.body)).toContain("echo first");
    expect(plain.prompt).toContain("Then tidy up");
    expect(more).toEqual([]);
    expect(it.git("show", "rostrum/R-1:first.txt")).toBe("first");
    expect(await it.status("R-1")).toMatchObject({ standing: "complete", attempts: 1, queued_messages: 0 });
  },
);

describe.each(["codex", "claude"])("attach, with %s", (kind) => {
  test("stops the run, and the next one goes on from what the person said and changed", async () => {
    const it = await setUp(kind, (request) => {
      if (request.prompt.includes("handed it back")) return inOrder({ shell: "cat mine.txt" }, DONE)(request);
      return request.prompts.join().includes("Use tabs") ? { reply: "Tabs it is." } : BEGIN(request);
    });
    await it.serve();
    await it.midTurn();
    const terminal = await it.attach("WorkonR-1");
    expect(await it.json("explain", "R-1")).toMatchObject({ running: false, reason: "attached" });
    expect((await it.status("R-1")).detail).toContain("rostrum attach");
    await enter(terminal, "Use tabs", () => terminal.shown().includes("Tabsitis."));
    writeFiles(terminal.workspace, { "mine.txt": "by a person" });
    expect(await it.eventsOf("run_started")).toHaveLength(1);
    expect(await leave(terminal)).toBe(0);

    await it.complete();
    const last = it.model.requests.at(-1);
    expect(last.prompts.join()).toContain("Use tabs");
    expect(last.results.join()).toContain("by a person");
    expect(it.git("show", "rostrum/R-1:mine.txt")).toBe("by a person");
    expect(await it.eventsOf("run_finished")).toMatchObject([
      { status: "canceled", charged: false },
      { status: "succeeded" },
    ]);
  });

  test.each(["the terminal closes", "it gets kill -9"])("strands nothing when %s", async (how) => {
    const it = await setUp(kind, (request) => (request.prompt.includes("handed it back") ? DONE : BEGIN(request)));
    await it.serve();
    await it.midTurn();
    const terminal = await it.attach("WorkonR-1");
    const [{ hold }] = await it.eventsOf("attach_requested");
    expect(new ProcessTree(hold).members()).not.toEqual([]);
    writeFiles(terminal.workspace, { "mine.txt": "by a person" });
    if (how === "the terminal closes") await terminal.close();
    else process.kill(terminal.pid(), "SIGKILL");

    await it.complete();
    expect(new ProcessTree(hold).members()).toEqual([]);
    expect(it.git("show", "rostrum/R-1:mine.txt")).toBe("by a person");
    expect(JSON.stringify(it.model.requests.at(-1).body)).toContain("echo first");
  });
});

test.each([
  ["codex", "parked", false],
  ["acp", "complete", false],
  ["codex", "complete", true],
  ["claude", "complete", true],
])("attach opens %s on an issue that is %s, with no daemon (sandbox: %s)", async (kind, standing, sandbox) => {
  const blocked = { tool: "report_blocked", input: { reason: "Tabs or spaces?" } };
  const first = standing === "parked" ? inOrder(blocked, DONE) : () => DONE;
  const script = (request) => (request.prompts.join().includes("Use tabs") ? { reply: "Tabs it is." } : first(request));
  const it = await setUp(kind, script, { sandbox });
  await runFirst(it);
  expect((await it.status("R-1")).standing).toBe(standing);
  const terminal = await it.attach("Done.");
  await enter(terminal, "Use tabs", () => terminal.shown().includes("Tabsitis."));
  writeFiles(terminal.workspace, { "mine.txt": "by a person" });
  expect(await leave(terminal)).toBe(0);
  if (standing === "parked") await it.json("retry", "R-1");

  expect(await runFirst(it)).toMatchObject({ status: "succeeded" });
  expect(it.model.requests.at(-1).prompt).toContain("handed it back");
  expect(it.model.requests.at(-1).prompts.join()).toContain("Use tabs");
  expect(it.git("show", "rostrum/R-1:mine.txt")).toBe("by a person");
});

const LEFT = ["a file", "a commit", "nothing"];

test.each(LEFT)("kill -9 of attach has a complete issue retried if it changed the work: %s", async (left) => {
  const changes = left !== "nothing";
  const it = await setUp("codex", () => DONE);
  await runFirst(it);
  const terminal = await it.attach("Done.");
  if (changes) writeFiles(terminal.workspace, { "mine.txt": "by a person" });
  if (left === "a commit") {
    it.git("-C", terminal.workspace, "add", "mine.txt");
    it.git("-C", terminal.workspace, "-c", "user.name=T", "-c", "user.email=t@example.test", "commit", "-qm", "Mine");
  }
  process.kill(terminal.pid(), "SIGKILL");
  await it.serve();
  await expect.poll(() => it.eventsOf("detached")).toHaveLength(1);
  await it.complete();
  expect(await it.eventsOf("run_finished")).toHaveLength(changes ? 2 : 1);
  expect(it.git("diff", "--name-only", "main", "rostrum/R-1")).toBe(changes ? "mine.txt" : "");
});

test("in a sandbox, the attached agent is confined and has a terminal other than the person's", async () => {
  const report = 'echo "$ROSTRUM_SANDBOX $(cut -d" " -f7 /proc/self/stat)" > seen.txt; read -r _';
  const command = `agent() { case "$*" in *--print*) exec claude "$@" ;; *) ${report} ;; esac; }; agent`;
  const it = await setUp("claude", () => DONE, { sandbox: true, agents: { worker: { kind: "claude", command } } });
  await runFirst(it);
  const terminal = await it.attach("Openingtheagent");
  const seen = join(terminal.workspace, "seen.txt");
  await expect.poll(() => existsSync(seen) && readFileSync(seen, "utf8")).toMatch(/^1 [1-9]\d*\n/);
  const persons = readFileSync(`/proc/${terminal.pid()}/stat`, "utf8").split(" ")[6];
  expect(readFileSync(seen, "utf8")).not.toBe(`1 ${persons}\n`);
  terminal.type("\r");
  expect(await terminal.ended).toBe(0);
});

test("attach refuses an agent that has no conversation, and a script that has no terminal", async () => {
  const it = await oneIssue("echo done > done.txt");
  await runFirst(it);
  const terminal = inTerminal(it, "attach", "R-1");
  expect(await terminal.ended).not.toBe(0);
  expect(terminal.shown()).toContain("hasnoconversation");
  expect(await it.rostrum("attach", "R-1")).toMatchObject({ code: 2, stderr: expect.stringContaining("a terminal") });
});
