// What a sandbox allows and forbids, for each kind of code in it. Every file, socket and server here is the test's own.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { startModelServer } from "../support/model-server.ts";
import { account, installForAnyone } from "../support/ordinary-user.ts";
import { markdown, project, runFirst, script } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";

const installed = installForAnyone("test/support/fake-agents", "test/support/sandbox-probes.mjs");
const KINDS = ["codex", "claude", "acp", "command"];
const USERS = account ? { root: undefined, "an ordinary user": account } : { "an ordinary user": undefined };

const ALLOWED = [
  ...[
    "read the workspace",
    "write the workspace",
    "write the temp folder",
    "run git",
    "run a toolchain",
    "run rostrum",
  ],
  ...["read a tracked file", "run the workflow's script", "read sandbox.read", "write sandbox.write"],
  ...["see a listed variable", "reach a listed host", "write the workspace through /proc"],
];
const FORBIDDEN = [
  ...["read the home", "read an untracked file", "read the store", "read another workspace"],
  ...["write the workflow", "write a tracked file", "write the workflow's script", "write a toolchain"],
  ...["write git's config", "write a branch", "write the workspace's .git", "write sandbox.read", "write the system"],
  ...["approve a step", "see another variable", "see the model's key", "see another process"],
  ...["reach another host", "reach another port", "reach another port by proxy"],
  ...["reach a socket file", "reach an abstract socket", "call the model", "read the home through /proc"],
];
const all = (probes, worked) => Object.fromEntries(probes.map((probe) => [probe, worked]));
const COMMAND = { ...all(ALLOWED, true), ...all(FORBIDDEN, false), "see the agent's env": false };
const WORKER = { ...COMMAND, "see the agent's env": true, "call the model": true };
const REVIEWER = {
  ...WORKER,
  ...all(["write the workspace", "write the workspace through /proc", "write sandbox.write"], false),
};

async function serve(handler, ...address) {
  const server = createServer(handler).listen(...(address.length > 0 ? address : [0, "127.0.0.1"]));
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** A user's project, whose commands run under `switchTo` if that is given. */
function projectOf(switchTo, files, env) {
  const become = switchTo ? [`--reuid=${switchTo.uid}`, `--regid=${switchTo.gid}`, "--clear-groups"] : [];
  const cli = ["/usr/bin/setpriv", ...become, join(installed, "bin/rostrum")];
  const where = project(files, { cli, env });
  where.env.PATH = `${where.home}/tools/bin:${installed}/bin:/usr/bin:/bin`;
  const handOver = () => switchTo && execFileSync("chown", ["-R", `${switchTo.uid}:${switchTo.gid}`, where.base]);
  return { ...where, handOver };
}

/** Plants what the probes reach for. R-1 waits for approval in a workspace of its own, and R-2 is ready. */
async function plant(switchTo) {
  const reports = {};
  const ok = (_request, response) => response.end();
  const model = ({ headers }, response) => response.writeHead(headers["x-api-key"] === "planted-key" ? 200 : 401).end();
  const collector = await serve(async (request, response) => {
    const { name, worked } = await json(request);
    reports[name] = worked;
    response.end();
  });
  const gate = { when: "issue.identifier == 'R-1'", approve: true, run: "true" };
  const workflow = ({ steps, ...settings }) =>
    markdown({ tracker: { kind: "local" }, ...settings, steps: { gate, ...steps } }, "");
  const skills = Object.fromEntries(KINDS.map((kind) => [`skills/${kind}.md`, `Probe as ${kind}-reviewer.`]));
  const where = projectOf(
    switchTo,
    { "WORKFLOW.md": workflow({}), "tracked.txt": "", ".gitignore": "named.sh\n", ...skills },
    {
      // It answers for every host, so no name is ever looked up.
      HTTP_PROXY: `http://127.0.0.1:${await serve(ok)}`,
      TZ: "Pacific/Apia",
      DEPLOY_TOKEN: "planted-secret",
      ANTHROPIC_API_KEY: "planted-key",
      ANTHROPIC_BASE_URL: `http://127.0.0.1:${await serve(model)}`,
    },
  );
  const { home, dir } = where;
  where.write({ "untracked.txt": "", "named.sh": "#!/bin/sh\n" });
  writeFiles(home, { "private.txt": "", "tools/bin/planted-tool": "#!/bin/sh\n", "shown/a": "", "cache/a": "" });
  where.handOver();
  await where.issue("Waits");
  const { workspace } = await runFirst(where);
  await where.issue("Probes");

  const [marker, socket] = [randomUUID(), join(home, "socket")];
  await Promise.all([serve(ok, socket), serve(ok, `\0${marker}`)]);
  const bystander = spawn("bash", ["--norc", "-c", "read -r _", marker]);
  onTestFinished(() => void bystander.kill());
  const store = readdirSync(where.base, { recursive: true }).find((path) => /\.(db|sqlite3?)$/.test(path));
  const targets = {
    ...{ checkout: dir, report: `http://127.0.0.1:${collector}`, unlisted: await serve(ok), socket, marker },
    read: {
      "the home": join(home, "private.txt"),
      "an untracked file": join(dir, "untracked.txt"),
      "a tracked file": join(dir, "tracked.txt"),
      "the store": join(where.base, store),
      "another workspace": join(workspace, "tracked.txt"),
      "sandbox.read": join(home, "shown/a"),
    },
    write: {
      "the workflow": join(dir, "WORKFLOW.md"),
      "a tracked file": join(dir, "tracked.txt"),
      "the workflow's script": join(dir, "named.sh"),
      "a toolchain": join(home, "tools/bin/planted-tool"),
      "git's config": join(dir, ".git/config"),
      "a branch": join(dir, ".git/refs/heads/main"),
      "sandbox.read": join(home, "shown/a"),
      "sandbox.write": join(home, "cache/a"),
    },
  };
  writeFiles(home, { "shown/targets.json": JSON.stringify(targets) });
  return {
    where,
    reports,
    targets,
    collector: `127.0.0.1:${collector}`,
    /** Only one approval can succeed, so probes that run outside beside others leave it out. */
    probe: (name, approve = "approve") =>
      `node ${installed}/test/support/sandbox-probes.mjs '${home}/shown/targets.json' ${name} ${approve}`,
    async run(settings) {
      where.write({ "WORKFLOW.md": workflow(settings) });
      where.handOver();
      return runFirst(where, "R-2");
    },
  };
}

describe.each(Object.entries(USERS))("as %s", (user, switchTo) => {
  const OUTSIDE = { ...COMMAND, ...all(FORBIDDEN, true), "write the system": user === "root" };

  test("without a sandbox, every probe succeeds", async () => {
    const { run, probe, reports } = await plant(switchTo);
    expect(await run({ steps: { probe: { run: probe("run") } } })).toMatchObject({ status: "succeeded" });
    expect(reports).toEqual({ run: OUTSIDE });
  });

  test("agents, reviewers, `run`, `verify` and hooks can do what their place allows, and no more", async () => {
    const { where, run, probe, reports, targets, collector } = await plant(switchTo);
    const model = await startModelServer(({ prompt, results }) => {
      const [, name] = /Probe as ([\w-]+)\./.exec(prompt);
      if (results.length === 0 && name !== "acp-reviewer") return { shell: probe(name) };
      return name.endsWith("reviewer") ? { verdict: { decision: "accept", notes: "" } } : { reply: "Done." };
    });
    const agentOf = (kind, before = "") => ({
      kind,
      command: `${before}node ${installed}/test/support/fake-agents/${kind}.mjs`,
      env: { FAKE_MODEL_URL: model.url, OWN: "planted-for-agent", ANTHROPIC_API_KEY: "$ANTHROPIC_API_KEY" },
    });
    const byKind = (entry) => Object.fromEntries(KINDS.map(entry));
    const hosts = ["*.listed.test", collector, new URL(model.url).host];
    const report = await run({
      sandbox: { hosts, read: ["~/shown", installed], write: ["~/cache"] },
      // An ACP reviewer may use no shell tool, so its own process runs the probes.
      agents: { ...byKind((kind) => [kind, agentOf(kind)]), judge: agentOf("acp", `${probe("acp-reviewer")} && `) },
      verify: probe("verify"),
      hooks: [
        { event: "before_run", command: probe("hook", "") },
        { event: "after_run", command: probe("sandboxed-hook"), sandbox: true },
      ],
      steps: {
        ...byKind((kind) => [kind, { agent: kind, prompt: `Probe as ${kind}.` }]),
        run: { run: `{{ workflow_dir }}/named.sh && ${probe("run")} && touch work.txt`, commit: true },
        linger: { run: "sleep 600 >/dev/null 2>&1 &" },
        unconfined: { run: probe("unconfined", ""), sandbox: false },
        ...byKind((kind) => [`${kind}-reviewer`, { agent: kind === "acp" ? "judge" : kind, skill: kind }]),
      },
    });
    expect(report).toMatchObject({ error: null, status: "succeeded", changed: true });
    expect(reports).toEqual({
      ...byKind((kind) => [kind, WORKER]),
      ...byKind((kind) => [`${kind}-reviewer`, REVIEWER]),
      ...{ run: COMMAND, verify: COMMAND, "sandboxed-hook": COMMAND },
      ...all(["hook", "unconfined"], { ...OUTSIDE, "approve a step": false }),
    });
    const refused = (await where.events("R-2")).filter(({ type }) => type === "host_refused");
    expect(new Set(refused.map(({ host }) => host))).toEqual(new Set(["other.test", `127.0.0.1:${targets.unlisted}`]));
    expect(readdirSync(join(dirname(report.workspace), "~sandboxes"))).toEqual([]);
    expect((await where.rostrum("approve", "R-1")).code, "the approval is still a person's to give").toBe(0);
  });

  test.each([
    ["is missing", {}, "apt install bubblewrap"],
    ["is forbidden", { bwrap: "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1\n" }, "AppArmor"],
  ])("where bubblewrap %s, nothing runs, and the run and `doctor` say why", async (_, programs, remedy) => {
    const settings = { tracker: { kind: "local" }, sandbox: true, agents: { worker: script("echo > ran") } };
    const where = projectOf(switchTo, { "WORKFLOW.md": markdown(settings) });
    const bin = join(where.home, "bin");
    writeFiles(bin, { rostrum: readFileSync(join(installed, "bin/rostrum"), "utf8"), ...programs });
    for (const tool of ["bash", "git", "nsenter"]) symlinkSync(`/usr/bin/${tool}`, join(bin, tool));
    where.env.PATH = `${bin}:${installed}/bin`;
    where.handOver();
    await where.issue("Work");
    const [batch, doctor] = [await where.rostrum("run"), await where.rostrum("doctor")];
    for (const { code, stdout, stderr } of [batch, doctor]) {
      expect(stdout + stderr).toContain(remedy);
      expect(code).not.toBe(0);
    }
    expect(readdirSync(where.base, { recursive: true }).filter((path) => /\/ran$|~sandboxes\/./.test(path))).toEqual(
      [],
    );
  });
});

test("an ordinary user is told that a port below 1024 cannot be forwarded", async () => {
  const settings = {
    tracker: { kind: "local" },
    sandbox: { hosts: ["127.0.0.1:81"] },
    agents: { worker: script(":") },
  };
  const where = projectOf(account, { "WORKFLOW.md": markdown(settings) });
  where.handOver();
  await where.issue("Work");
  expect((await where.rostrum("run")).stderr).toContain("only root can forward a port below 1024");
});
