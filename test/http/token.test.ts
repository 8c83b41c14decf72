import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { worked } from "../server/daemon.ts";
import { runGit } from "../support/forge-server.ts";
import { startGithub } from "../support/github-server.ts";
import { counted, markdown, project, script } from "../support/project.ts";

async function withCommand(token_command, settings = {}) {
  const github = await startGithub();
  const { token: _, ...provider } = github.tracker.provider;
  const tracker = { ...github.tracker, provider: { ...provider, token_command } };
  const where = project({}, { git: false });
  await runGit(where.dir, ["clone", "-q", github.gitDir(), "."]);
  const agents = { worker: script('echo x > x; cat "$OUT/token"') };
  where.write({ "WORKFLOW.md": markdown({ tracker, agents, polling: { interval_ms: 50 }, ...settings }) });
  return { github, where };
}

test("a token that has expired is renewed once, for the API and for git, and is never stored", async () => {
  const { github, where } = await withCommand(`${counted("asked")}; cat "$OUT/token"`, { pull_request: true });
  const rotate = (token) => {
    writeFileSync(join(where.out, "token"), `${token}\n`);
    github.token = token;
  };
  rotate("the-first-token-of-two");
  const daemon = await where.serve();
  rotate("the-second-token-of-two");
  github.add();
  await expect.poll(() => daemon.stderr).toContain("pull_request_opened");
  await daemon.kill();
  expect(where.trace("asked")).toBe("\n\n");
  const stored = JSON.stringify(await where.events());
  expect(stored).toContain("[secret]");
  expect(stored).not.toContain("token-of-two");
});

test.each([
  ["echo no login >&2; exit 3", "exited with code 3: no login"],
  ["printf 'one\\ntwo\\n'", "must print the token alone"],
])("a command that gives no token is named: %s", async (command, message) => {
  const { where } = await withCommand(command);
  expect(await where.rostrum("run")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`token_command\` ${message}`),
  });
});

test("`server.token` is the dashboard's token, is not printed, and /healthz needs none", async () => {
  const where = worked("true", { server: { token: "$DASHBOARD" } });
  expect((await where.rostrum("serve", "--port", "0")).stderr).toContain("$DASHBOARD, which is not set");
  where.env.DASHBOARD = "a-token-that-outlasts-restarts";
  const daemon = await where.serve("--port", "0");
  await expect.poll(() => daemon.stdout).toMatch(/^Dashboard: http:\S+\/\n/);
  const url = /http:\S+/.exec(daemon.stdout)[0];
  const resume = async (token) => (await fetch(`${url}api/resume?token=${token}`, { method: "POST" })).status;
  expect([await resume("wrong"), await resume(where.env.DASHBOARD)]).toEqual([401, 200]);
  expect(await (await fetch(`${url}healthz`)).json()).toEqual({ ok: true });
});
