// How a daemon hears of comments and of the forge, and lives through its outages, on a real Gitea.
import { afterAll, beforeAll, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { landingProject, WORKER } from "../support/landing.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { script, waitFor } from "../support/project.ts";

let gitea: Awaited<ReturnType<typeof startGiteaTeam>>;
beforeAll(async () => {
  gitea = await startGiteaTeam();
});
afterAll(() => gitea?.stop());

const WORK = inOrder({ shell: "echo more >> greeting" }, { reply: "Done." });

/** Waits until Rostrum has made this many more calls to a path with this end. */
async function moreCalls({ proxy }, end, count) {
  const made = () => proxy.calls.filter(({ path }) => path.endsWith(end)).length;
  const before = made();
  await expect.poll(made).toBeGreaterThanOrEqual(before + count);
}

test("an outage, and an answer that cannot be read, only delay a round and a merge", async () => {
  const it = await landingProject(gitea, { landing: { merge: "approved" } });
  await it.serve();
  await it.waitsFor("approval");
  const first = await it.head();
  it.proxy.answer = () => [503, "Down for maintenance"];
  await it.teammate.requestChanges(2, "Said during the outage.");
  await moreCalls(it, "", 6);
  expect((await it.status("GT-1")).landing.state).toBe("open");
  it.proxy.answer = () => undefined;
  await expect.poll(() => it.comments(2)).toHaveLength(1);
  expect(it.trace("prompt.2")).toContain("Said during the outage.");
  expect(await it.head()).not.toBe(first);

  it.proxy.answer = ({ path }) => (path.endsWith("/status") ? [200, "<html>Please log in</html>"] : undefined);
  await it.waitsFor("Gitea sent an unexpected answer");
  await it.teammate.approve(2);
  await moreCalls(it, "/status", 2);
  expect((await it.pull(2)).merged).toBe(false);
  it.proxy.answer = () => undefined;
  await it.merged();
  expect([it.turns(), (await it.comments(2)).length]).toEqual([2, 1]);
});

test.for([
  { what: "reply", method: "GET", path: "/issues/2/comments", body: "<html>Please log in</html>" },
  { what: "reply", method: "POST", path: "/issues/2/comments", body: "<html>Please log in</html>" },
  { what: "reply", method: "POST", path: "/issues/2/comments", body: '{"state":"success"}' },
  { what: "description", method: "PATCH", path: "/pulls/2", body: "<html>Please log in</html>" },
])("the answer $body to $method $path only delays the $what", async ({ what, method, path, body }) => {
  const it = await landingProject(gitea, { verify: "true" });
  await it.look();
  if (what === "reply") await it.teammate.requestChanges(2, "Say more.");
  else await it.teammate.push("rostrum/GT-1", { note: "A note\n" });
  const written = async () =>
    what === "reply" ? (await it.comments(2)).length : (await it.pull(2)).body.split("do not hold").length - 1;

  it.proxy.answer = (call) => (call.method === method && call.path.endsWith(path) ? [200, body] : undefined);
  await it.look();
  await it.look();
  expect(await written()).toBe(0);
  expect((await it.command("logs", "GT-1")).stdout).toMatch(/sent an unexpected answer.*; it is tried again later/);
  it.proxy.answer = () => undefined;
  await it.look();
  await it.look();
  expect(await written()).toBe(1);
});

test("a quiet request is read less and less often, and at once when somebody reviews it", async () => {
  const it = await landingProject(gitea, { polling: { interval_ms: 100 } });
  await it.serve();
  await it.waitsFor("a person");
  await moreCalls(it, "/pulls", 10);
  const start = it.proxy.calls.length;
  await moreCalls(it, "/pulls", 30);
  expect(it.proxy.calls.slice(start).filter(({ path }) => path.endsWith("/pulls/2")).length).toBeLessThan(6);
  await it.teammate.requestChanges(2, "Wake up.");
  await expect.poll(() => it.trace("prompt.2")).toContain("Wake up.");
});

test("a webhook that is delivered twice starts one round, with no poll", async () => {
  const secret = "dummy-webhook-secret-0123456789";
  const settings = { polling: { interval_ms: 3_600_000 }, server: { port: 0, webhook_secret: "$WEBHOOK_SECRET" } };
  const it = await landingProject(gitea, settings, { env: { WEBHOOK_SECRET: secret } });
  await it.run();
  const daemon = await it.serve();
  const address = () => /http:\/\/(?:127\.0\.0\.1|localhost):\d+/.exec(daemon.stdout + daemon.stderr)?.[0];
  await expect.poll(address).toBeDefined();
  for (const _ of ["once", "again"]) await it.webhook(`${address()}/webhooks/forge`, secret);
  const first = await it.head();
  await it.owner.status(first, "test", "failure");
  await expect.poll(it.head).not.toBe(first);
  await it.owner.status(await it.head(), "test", "pending");
  await it.waitsFor("it waits for the check test");
  expect([(await it.status("GT-1")).landing.rounds, it.turns()]).toEqual([{ checks: 1 }, 2]);
});

test.each(["claude", "codex"])("a round resumes the session of %s", async (kind) => {
  const model = await startModelServer(WORK);
  const it = await landingProject(gitea, { agents: { worker: fakeAgents(model).tables[kind] } });
  await it.run();
  await it.teammate.requestChanges(2, "Say it twice.");
  await it.run();
  const { prompts } = model.requests.at(-1);
  expect(prompts).toEqual([expect.stringContaining("Add a greeting"), expect.stringContaining("Say it twice.")]);
  expect(await it.fileOn("rostrum/GT-1", "greeting")).toBe("more\nmore\n");
});

test("a teammate's answer to the agent's question wakes the issue, and a stranger's does not", async () => {
  const model = await startModelServer(
    inOrder({ tool: "report_blocked", input: { reason: "Which language?" } }, { reply: "I have asked." }),
  );
  const it = await landingProject(gitea, {
    tracker: { comments: true },
    agents: { worker: fakeAgents(model).tables.claude },
  });
  await it.serve();
  await expect.poll(() => it.comments(1)).toMatchObject([{ body: expect.stringContaining("Which language?") }]);
  const asked = model.requests.length;
  model.script = WORK;
  await it.stranger.comment(1, "STRANGER says Latin.");
  await moreCalls(it, "/issues/1/comments", 2);
  expect(model.requests).toHaveLength(asked);

  await it.teammate.comment(1, "French, please.");
  await expect.poll(it.pulls).toHaveLength(1);
  expect(model.requests.at(-1).prompt).toMatch(/Which language\?.*teammate wrote on the issue:\nFrench, please\./s);
  expect(JSON.stringify(model.requests)).not.toContain("STRANGER");
});

test("a teammate's comment joins a run under way", async () => {
  const it = await landingProject(gitea, {
    tracker: { comments: true },
    agents: { worker: script(`${WORKER}; ${waitFor("commented")}`) },
  });
  await it.teammate.comment(1, "Said before the run.");
  await it.serve();
  await expect.poll(() => it.trace("prompt.1")).toContain("Said before the run.");
  await it.stranger.comment(1, "STRANGER says stop.");
  await it.teammate.comment(1, "Add a farewell too.");
  it.release("commented");
  await it.waitsFor("a person");
  expect(it.trace("prompt.2")).toContain("teammate wrote on the issue:\nAdd a farewell too.");
  expect(it.trace("prompt.2")).not.toContain("STRANGER");
  expect([(await it.status("GT-1")).attempts, it.turns()]).toEqual([1, 2]);
});
