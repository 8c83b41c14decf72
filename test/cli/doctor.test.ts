import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BARE_HOME, barePath } from "../support/bare-path.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { startScriptedGitea } from "../support/gitea-server.ts";
import { startGithub } from "../support/github-server.ts";
import { startLinear } from "../support/linear-server.ts";
import { startModelServer } from "../support/model-server.ts";
import { markdown, project, ROOT, script } from "../support/project.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const agents = { worker: script('touch "$OUT/ran"') };

function patient(settings, { env, ...options } = {}) {
  const files = { "WORKFLOW.md": markdown({ agents, ...settings }) };
  const it = project(files, { ...options, env: { PATH: barePath(), ...env } });
  writeFiles(it.home, BARE_HOME);
  /** Each check's status and detail, by its name. */
  async function doctor() {
    const { code, stdout } = await it.rostrum("doctor", "--json");
    const { ok, checks } = JSON.parse(stdout);
    expect(code).toBe(ok ? 0 : 1);
    return { ok, ...Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`])) };
  }
  return { ...it, doctor };
}

const like = (pattern) => expect.stringMatching(pattern);

test("each kind of agent shakes hands, with no model call, no work and nothing left behind", async () => {
  const model = await startModelServer();
  const tables = { ...fakeAgents(model).tables, ...agents };
  const steps = Object.keys(tables).map((agent) => ({ name: agent, agent, prompt: "Work" }));
  const { doctor, git, home, out } = patient({ tracker: { kind: "local" }, agents: tables, steps });
  expect(await doctor()).toMatchObject({
    ok: true,
    git: like(/^ok: git version/),
    ...Object.fromEntries(Object.keys(tables).map((name) => [`agent ${name}`, like(/^ok: \S/)])),
    tracker: "ok: local, with 0 issues to work on",
  });
  expect(model.requests).toEqual([]);
  expect(readdirSync(out)).toEqual([]);
  expect(git("status", "--porcelain")).toBe("");
  expect(readdirSync(home)).toEqual(Object.keys(BARE_HOME));
});

test("every failure is shown in one pass, each with its remedy", async () => {
  const { rostrum } = patient({
    tracker: { kind: "gitea", provider: { base_url: (await startScriptedGitea()).url, repo: "a/b" } },
    workspace: { mode: "worktree", base: "develop", root: "WORKFLOW.md/below" },
    agents: { worker: { kind: "claude" } },
    cluster: { api_key: "$CLUSTER_KEY" },
  });
  const { code, stdout } = await rostrum("doctor");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAILED +git .*`workspace.base` is `develop`/m);
  expect(stdout).toMatch(/^FAILED +agent worker .*npm install -g @anthropic-ai\/claude-code/m);
  expect(stdout).toMatch(/^FAILED +cluster .*\$CLUSTER_KEY, which is not set; export it/m);
  expect(stdout).toMatch(/^FAILED +secrets .*set the variable GITEA_TOKEN/m);
  expect(stdout).toMatch(/^FAILED +workspaces .*name another in `workspace.root`/m);
  expect(stdout).toMatch(/^skipped +tracker/m);
  expect(stdout).toContain("5 problems to mend.");
});

test("a repository with no commit and a damaged store are named", async () => {
  const { doctor, git, dir } = patient({}, { git: false });
  git("init", "-q");
  writeFiles(dir, { ".git/rostrum/WORKFLOW.db": "This is no database, though it has the name of one." });
  expect(await doctor()).toMatchObject({
    git: like(/^failed: .*commit something first/),
    store: like(/^failed: .*damaged.*move it aside/),
  });
});

test("a forge must answer and take a push, and nothing is pushed", async () => {
  const forge = await startScriptedGitea();
  forge.add({ labels: ["agent"] });
  forge.add();
  const settings = { tracker: { ...forge.tracker, required_labels: ["agent"] }, pull_request: true };
  const { doctor } = patient(settings, { env: forge.env });
  expect(await doctor()).toMatchObject({ ok: true, tracker: "ok: gitea, with 1 issue to work on", push: like(/^ok/) });
  expect(forge.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  expect(forge.tip("rostrum/doctor")).toBe("");

  forge.intercept = ({ query }) => (query.service === "git-receive-pack" ? { status: 403 } : undefined);
  expect(await doctor()).toMatchObject({ ok: false, push: like(/^failed: .*403.*right to push/s) });
});

test("a local landing needs a local branch, and a webhook its secret", async () => {
  const { doctor, git } = patient({ landing: true, server: { port: 0, webhook_secret: "$HOOK" } });
  expect(await doctor()).toMatchObject({
    landing: "ok: work is merged into main on `rostrum accept`",
    webhook: like(/^failed: .*\$HOOK, which is not set/),
  });
  git("checkout", "-q", "--detach");
  expect((await doctor()).landing).toMatch(/^failed: .*no branch is checked out/);

  const tagged = patient({ landing: true, workspace: { base: "v1" } });
  tagged.git("tag", "v1");
  expect((await tagged.doctor()).landing).toMatch(/^failed: .*`v1` is not one/);
});

test("landing on a forge needs the token's rights, and is told what would hold up a merge", async () => {
  const forge = await startGithub();
  const settings = { tracker: forge.tracker, pull_request: { draft: true }, landing: { merge: "green" } };
  const { doctor } = patient(settings, { env: forge.env });
  expect((await doctor()).landing).toMatch(/^ok: .*once it is green\nwarning: .*drafts.*\nwarning: .*has no checks/);

  const verified = patient({ ...settings, pull_request: true, verify: "true" }, { env: forge.env });
  expect((await verified.doctor()).landing).toBe("ok: work is merged into the forge's default branch once it is green");

  forge.intercept = ({ path }) => (path.endsWith("/check-runs") ? { status: 403 } : undefined);
  expect((await doctor()).landing).toBe(
    "failed: the token must be able to read check runs (Checks: read, which no fine-grained token has)",
  );
});

test("a tracker's warning is part of its check", async () => {
  const { tracker, env } = await startLinear();
  const { doctor } = patient(
    { tracker: { ...tracker, provider: { ...tracker.provider, project_slug: "dmeo" } } },
    { env },
  );
  expect((await doctor()).tracker).toMatch(/0 issues to work on\nwarning: Linear has no such project/);
});

test("a refused token is named, and never shown", async () => {
  const forge = await startScriptedGitea();
  const { doctor } = patient({ tracker: forge.tracker, pull_request: true }, { env: { GITEA_TOKEN: "stale-token" } });
  const found = await doctor();
  expect(found).toMatchObject({ ok: false, tracker: like(/^failed: .*401/), push: like(/^skipped/) });
  expect(JSON.stringify(found)).not.toContain("stale-token");
});

test("an install without Temporal's packages is told how to get them", async () => {
  const install = scratch();
  cpSync(join(ROOT, "dist"), join(install, "dist"), { recursive: true });
  writeFileSync(join(install, "package.json"), '{ "type": "module" }');
  mkdirSync(join(install, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((entry) => entry !== "@temporalio")) {
    symlinkSync(join(ROOT, "node_modules", name), join(install, "node_modules", name));
  }
  const { doctor } = patient({ cluster: {} }, { cli: [process.execPath, join(install, "dist/cli.js")] });
  expect((await doctor()).cluster).toMatch(/^failed: .*npm install @temporalio\/client/);
});

test("a workflow with an error gets its problems, and exit code 2", async () => {
  const { rostrum } = patient({ verfy: "true" });
  expect(await rostrum("doctor")).toMatchObject({ code: 2, stdout: "", stderr: like(/did you mean `verify`/) });
});

describe("bare react", () => {
  const WARNING = /nothing stops an agent that keeps changing files.*`budget.max_minutes`/;

  test.each([
    ["no budget", {}, true],
    ["a limit on tokens that its agent does not report", { budget: { max_tokens: 1000 } }, true],
    ["a limit on minutes", { budget: { max_minutes: 5 } }, false],
    ["a tracker whose transition ends the work", { tracker: { kind: "local" } }, false],
  ])("with %s gets a warning from doctor only if it is unbounded", async (_what, settings, warned) => {
    const { tracker, env } = await startLinear();
    const { ok, budget = "" } = await patient({ tracker, ...settings }, { env }).doctor();
    expect([ok, WARNING.test(budget)]).toEqual([true, warned]);
  });

  test("with no budget is warned of when the daemon starts", async () => {
    const { tracker, env } = await startLinear();
    const daemon = await patient({ tracker }, { env }).serve();
    await expect.poll(() => daemon.stderr + daemon.stdout).toMatch(WARNING);
  });
});
