import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { REPO } from "../support/forge-server.ts";
import { startGithub } from "../support/github-server.ts";
import { inOrder, startModelServer, usageOf } from "../support/model-server.ts";
import { waitFor } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { isAlive, scratch } from "../support/scratch.ts";
import { cable, clusterProject, watchedAgent } from "../support/temporal.ts";
import { startTemporal } from "../support/temporal-server.mjs";

const temporal = await startTemporal();
afterAll(() => temporal.stop());

const WRITES = 'echo "$ISSUE" > work.txt';

test("work spreads over two workers, and its commits reach the coordinator", async () => {
  const it = clusterProject(temporal, { agents: { worker: watchedAgent(`${waitFor("go")}; ${WRITES}`) } });
  const [a, b] = await Promise.all([it.worker("a", { slots: 2 }), it.worker("b", { slots: 2 })]);
  it.write({ "later.txt": "The workers' clones lack this commit." });
  it.commit();
  await it.issues(6);
  const run = it.start("run", "--json");
  await expect.poll(() => run.stderr).toContain("waiting for a worker with a free slot");
  await expect
    .poll(() =>
      it
        .starts()
        .map((start) => start.split(" ")[1])
        .sort(),
    )
    .toEqual(["a", "a", "b", "b"]);
  it.release("go");

  const { code, stdout } = await run.ended;
  expect(JSON.parse(stdout).runs).toMatchObject(Array(6).fill({ status: "succeeded", error: null }));
  expect(code).toBe(0);
  expect(it.starts()).toHaveLength(6);
  for (const start of it.starts()) {
    const [issue, label] = start.split(" ");
    expect(existsSync(join({ a, b }[label].root, issue, "later.txt"))).toBe(true);
    expect(it.git("show", `rostrum/${issue}:work.txt`)).toBe(issue);
  }
  expect((await it.rostrum("diff", "R-1")).stdout).toContain("+R-1");
});

test("a command of the real Codex on a worker is stored with its status and its output's ends, without secrets", async () => {
  const shell = "seq 1 40000\necho known-only-to-the-worker; exit 3";
  const { env, tables } = realAgents(await startModelServer(inOrder({ shell }, { reply: "Done." })));
  const it = clusterProject(temporal, { agents: { worker: tables.codex } }, { env });
  await it.worker("a", { env: { MODEL_API_KEY: "known-only-to-the-worker" } });
  await it.issue("First");
  await it.rostrum("run");
  const [call] = await it.eventsOf("agent_tool");
  expect(call.command).toBe("seq 1 40000\necho [secret]; exit 3");
  const output = expect.stringMatching(/^1\n2\n.*bytes left out.*\n40000\n\[secret]\n$/s);
  expect(await it.eventsOf("tool_finished")).toMatchObject([{ call_id: call.call_id, exit_code: 3, output }]);
});

test("an issue returns to the worker that has its workspace, even a full one, and is cleaned up there", async () => {
  const it = clusterProject(temporal, {
    agents: { worker: watchedAgent(`[ $ISSUE = R-1 ] || ${waitFor("go")}; cat > prompt.txt; ls > files.txt`) },
    hooks: { before_remove: 'echo "$WORKER" > "$OUT/removed"; echo hook > hook.txt' },
  });
  const a = await it.worker("a", { slots: 1 });
  const daemon = await it.serve();
  await it.issue("First");
  await expect.poll(it.states).toEqual(["Review"]);
  await it.issue("Second");
  await expect.poll(it.starts).toEqual(["R-1 a", "R-2 a"]);
  await it.worker("b");

  it.git("checkout", "-q", "rostrum/R-1");
  it.write({ "by-hand.txt": "A reviewer's commit." });
  it.commit();
  await it.json("reject", "R-1", "--notes", "Once more");
  await expect.poll(() => daemon.stderr).toContain(`waiting for the worker ${a.name}`);
  it.release("go");
  await expect.poll(it.starts).toEqual(["R-1 a", "R-2 a", "R-1 a"]);
  await expect.poll(it.states).toEqual(["Review", "Review"]);
  expect(it.git("show", "rostrum/R-1:files.txt")).toContain("by-hand.txt");
  expect(it.git("show", "rostrum/R-1:prompt.txt")).toContain("Once more");
  expect(it.git("status", "--porcelain")).toBe("");

  writeFileSync(join(a.root, "R-1", "left.txt"), "left");
  await it.json("issue", "move", "R-1", "Done");
  await expect.poll(() => daemon.stderr).toContain("event=workspace_removed");
  expect(it.trace("removed")).toBe("a\n");
  expect(existsSync(join(a.root, "R-1"))).toBe(false);
  expect(it.git("show", "rostrum/R-1:left.txt")).toBe("left");
  expect(it.git("ls-tree", "--name-only", "rostrum/R-1")).not.toContain("hook.txt");
});

test("`say` and `stop` reach an agent on a worker, `stop` within 3 s", async () => {
  const work = `if grep -q "Use tabs"; then touch "$OUT/heard"; ${waitFor("never")}; else ${waitFor("go")}; fi`;
  const it = clusterProject(temporal, { agents: { worker: watchedAgent(`${WRITES}; ${work}`) } });
  await Promise.all([it.worker("a"), it.serve(), it.issue("First")]);
  await expect.poll(it.starts).toHaveLength(1);
  await it.json("say", "R-1", "Use tabs");
  it.release("go");
  await expect.poll(() => existsSync(join(it.out, "heard"))).toBe(true);

  await it.json("stop", "R-1");
  await expect.poll(() => isAlive(it.trace("pid-R-1")), { interval: 20 }).toBe(false);
  const goneAt = Date.now();
  await expect.poll(() => it.eventsOf("run_finished")).toHaveLength(1);
  expect(await it.eventsOf("run_finished")).toMatchObject([
    { status: "canceled", error: "a person stopped it", standing: { kind: "stopped" } },
  ]);
  expect(goneAt - (await it.eventsOf("stop_requested"))[0].at).toBeLessThan(3000);
  expect(await it.eventsOf("message_sent")).toHaveLength(1);
  expect(it.git("show", "rostrum/R-1:work.txt")).toBe("R-1");
});

test("tools, spend, observers and pull requests work, and Temporal keeps no secret and no transcript", async () => {
  const github = await startGithub();
  github.add({ title: "A confidential title", description: "private words ".repeat(60_000) });
  const model = await startModelServer(
    inOrder(
      { tool: "github_api", input: { method: "GET", path: `/repos/${REPO}/issues/1` } },
      { shell: 'echo "key: $TEMPORAL_KEY." > work.txt; head -c 3000000 /dev/urandom > large.bin' },
      { reply: "A confidential reply" },
    ),
  );
  const it = clusterProject(
    temporal,
    {
      tracker: { ...github.tracker, active_states: ["open"], terminal_states: ["closed"] },
      workspace: { mode: "worktree" },
      cluster: { api_key: "$TEMPORAL_KEY", tls: false },
      agents: { worker: fakeAgents(model).tables.codex },
      pull_request: true,
      hooks: {
        before_run: 'echo "hook saw $TEMPORAL_KEY and $MODEL_API_KEY"',
        turn_end: 'sleep 1; cat > "$OUT/turn"',
        after_run: 'echo "$TEMPORAL_KEY" >&2; exit 1',
      },
    },
    { env: { ...github.env, TEMPORAL_KEY: "the-coordinators-key" } },
  );
  it.git("fetch", "-q", github.gitDir(), "main");
  it.git("reset", "-q", "--soft", "FETCH_HEAD");
  it.commit();
  const own = { GITHUB_TOKEN: "", TEMPORAL_KEY: "the-workers-key", MODEL_API_KEY: "known-only-to-the-worker" };
  const a = await it.worker("a", { env: own });

  const [run] = (await it.json("run")).runs;
  expect(run).toMatchObject({ status: "succeeded", usage: usageOf(3), pull_request: github.pulls[0].url });
  expect(JSON.stringify(model.requests.at(-1).results)).toContain("A confidential title");
  expect(github.tip("rostrum/GH-1")).toBe(a.git("rev-parse", "rostrum/GH-1"));
  expect(it.git("show", "rostrum/GH-1:work.txt")).toBe("key: .");
  expect(JSON.parse(it.trace("turn"))).toMatchObject({ status: "completed", totals: usageOf(3) });
  const events = JSON.stringify(await it.events("GH-1"));
  expect(events).toContain("hook saw [secret] and [secret]");
  expect(events).toContain("A confidential reply");
  expect(events + a.stderr).not.toMatch(/the-workers-key|known-only/);

  const stored = temporal.stored();
  expect(stored.includes(it.queue)).toBe(true);
  const hidden = [github.token, "the-coordinators-key", "the-workers-key", "confidential", "private words", "hook saw"];
  expect(hidden.filter((text) => stored.includes(text))).toEqual([]);
});

test("a worker whose workflow differs refuses, and works once its checkout is updated", async () => {
  const it = clusterProject(temporal, { vars: { word: "usual" }, steps: [{ note: { run: "echo old" } }] });
  const a = await it.worker("a");
  it.write({ "WORKFLOW.md": it.workflow({ steps: [{ note: { run: 'echo {{ word }} > "$OUT/word"' } }] }) });
  it.commit();
  await it.issue("First");
  const run = it.start("run", "--var", "word=given");
  await expect.poll(() => run.stderr).toContain(`the worker ${a.name} refuses work: its WORKFLOW.md`);
  a.git("pull", "-q");
  expect((await run.ended).code).toBe(0);
  expect(it.trace("word")).toBe("given\n");
  expect(await it.eventsOf("attempt_started")).toHaveLength(1);
});

test("`run` says that it waits for a worker, and SIGTERM ends it with or without one", async () => {
  const it = clusterProject(temporal, {
    agents: { worker: watchedAgent(waitFor("never")) },
    hooks: { after_run: 'echo ran >> "$OUT/after"' },
  });
  await it.issue("First");
  const alone = it.start("run");
  await expect.poll(() => alone.stderr).toContain("`rostrum worker` starts one");
  expect(await alone.kill()).toMatchObject({ code: 130, stdout: expect.stringContaining("canceled") });

  await it.worker("a", { shared: true });
  const run = it.start("run");
  await expect.poll(it.starts).toHaveLength(1);
  expect((await run.kill()).code).toBe(130);
  expect(isAlive(it.trace("pid-R-1"))).toBe(false);
  expect(it.trace("after")).toBe("ran\n");
  expect(it.starts()).toHaveLength(1);
});

test("a namespace that is missing, and a second worker in one place, are refused by name", async () => {
  const lost = clusterProject(temporal, { cluster: { namespace: "nowhere" } });
  expect(await lost.rostrum("run")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no namespace `nowhere`"),
  });
  expect((await lost.rostrum("doctor")).stdout).toMatch(/^FAILED +cluster .*no namespace `nowhere`/m);

  const it = clusterProject(temporal, {}, { env: { XDG_STATE_HOME: scratch() } });
  await it.worker("a", { shared: true, env: { XDG_STATE_HOME: it.env.XDG_STATE_HOME } });
  expect(await it.rostrum("worker")).toMatchObject({ code: 2, stderr: expect.stringContaining("another worker") });
  expect((await it.rostrum("doctor")).stdout).toMatch(/^ok +cluster /m);
});

test("`tls` connects with a client certificate", async () => {
  const keys = scratch();
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(keys, name));
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, "-keyout", key, "-out", cert], {
    stdio: "pipe",
  });
  const pems = { ca: readFileSync(cert), cert: readFileSync(cert), key: readFileSync(key) };
  const wire = await cable(temporal, { ...pems, requestCert: true, ALPNProtocols: ["h2"] });
  const address = wire.address.replace("127.0.0.1", "localhost");
  const settings = (tls) => ({ tracker: undefined, steps: [{ note: { run: "true" } }], cluster: { address, tls } });

  const unknown = await clusterProject(temporal, settings({ ca: cert })).rostrum("run");
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot reach Temporal") });
  const it = clusterProject(temporal, settings({ ca: cert, cert, key }));
  await it.worker("a");
  expect((await it.rostrum("run")).code).toBe(0);
});

test("say --now interrupts a turn on a worker, which keeps its files and is not charged", async () => {
  const work = `if grep -q "Use tabs"; then cp work.txt heard.txt; else echo R-1 > work.txt; touch "$OUT/begun"; ${waitFor("never")}; fi`;
  const it = clusterProject(temporal, { agents: { worker: { kind: "command", command: work } } });
  await Promise.all([it.worker("a"), it.serve(), it.issue("First")]);
  await expect.poll(() => existsSync(join(it.out, "begun"))).toBe(true);
  await it.json("say", "--now", "R-1", "Use tabs");
  await expect.poll(() => it.eventsOf("run_finished")).toMatchObject([{ status: "succeeded", charged: false }]);
  expect(await it.eventsOf("turn_finished")).toMatchObject([{ status: "interrupted" }, { status: "completed" }]);
  expect(it.git("show", "rostrum/R-1:heard.txt")).toBe("R-1");
});
