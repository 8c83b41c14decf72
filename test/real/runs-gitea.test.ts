import { afterAll, beforeAll, expect, test } from "vitest";
import { barePath } from "../support/bare-path.ts";
import { startGitea } from "../support/gitea.ts";
import { startProxy } from "../support/gitea-proxy.ts";
import { markdown, project, script } from "../support/project.ts";

let gitea: Awaited<ReturnType<typeof startGitea>>;
beforeAll(async () => {
  gitea = await startGitea();
});
afterAll(() => gitea?.stop());

/** A clone of a new repository that has one labelled issue, and one without the label. */
async function setUp() {
  const [remote, proxy] = [await gitea.repository(), await startProxy(gitea.url)];
  await remote.add({ title: "Add a greeting", labels: ["agent"] });
  await remote.add({ title: "Not for an agent" });
  const it = project({}, { git: false, env: { ...remote.env, PATH: barePath() } });
  await remote.clone(it.dir);
  it.write({
    "WORKFLOW.md": markdown({
      tracker: { kind: "gitea", provider: { base_url: proxy.url, repo: remote.repo }, required_labels: ["agent"] },
      pull_request: true,
      agents: { worker: script('echo turn >> "$OUT/turns"; echo hello >> greeting.txt; echo Added a greeting.') },
    }),
  });
  return { ...it, remote, proxy };
}

test("a labelled issue becomes one pull request, which a second run leaves alone and rework updates", async () => {
  const { json, remote, git, trace } = await setUp();
  expect(await json("doctor")).toMatchObject({ ok: true });
  const { runs } = await json("run");
  const [pull] = await remote.pulls();
  expect(runs).toMatchObject([{ issue: "GT-1", status: "succeeded", pull_request: pull.html_url }]);
  expect(pull).toMatchObject({ title: "Add a greeting", head: { ref: "rostrum/GT-1" }, base: { ref: "main" } });
  expect(pull.body).toMatch(/^Closes #1.*Added a greeting\./s);

  expect((await json("run")).runs).toEqual([]);
  expect(trace("turns")).toBe("turn\n");

  await remote.api("PATCH", "/issues/1", { body: "Twice, please." });
  expect((await json("run")).runs).toMatchObject([{ status: "succeeded", pull_request: pull.html_url }]);
  expect(git("show", "rostrum/GT-1:greeting.txt")).toBe("hello\nhello");
  const heads = async () => (await remote.pulls()).map(({ head }) => head.sha);
  await expect.poll(heads).toEqual([git("rev-parse", "rostrum/GT-1")]);
});

test.each([
  ["request", 0],
  ["answer", 1],
])("after a kill -9 with the branch pushed and the %s held, there is one pull request", async (hold, before) => {
  const { start, json, remote, proxy, git, trace } = await setUp();
  proxy.hold = ({ method, path }) => (method === "POST" && path.endsWith("/pulls") ? hold : undefined);
  const first = start("run");
  await expect.poll(() => proxy.held).toHaveLength(1);
  proxy.hold = () => undefined;
  await first.kill("SIGKILL");
  const pushed = async () => (await remote.api("GET", "/branches/rostrum/GT-1")).commit.id;
  await expect.poll(pushed).toBe(git("rev-parse", "rostrum/GT-1"));
  expect(await remote.pulls()).toHaveLength(before);

  const { runs } = await json("run");
  const pulls = await remote.pulls();
  expect(pulls).toMatchObject([{ state: "open", head: { ref: "rostrum/GT-1" } }]);
  expect(runs).toMatchObject([{ status: "succeeded", pull_request: pulls[0].html_url }]);
  expect((await json("run")).runs).toEqual([]);
  expect(trace("turns")).toBe("turn\n");
});

test("what `init --tracker gitea` writes passes `doctor` against the real server", async () => {
  const remote = await gitea.repository();
  await remote.add({ labels: ["rostrum"] });
  const { dir, json, write } = project({}, { git: false, env: { ...remote.env, PATH: barePath() } });
  await remote.clone(dir);
  write({ "agents.toml": '[worker]\nkind = "command"\ncommand = "echo hello > greeting.txt"\n' });
  await json("init", "--tracker", "gitea", "--reviewer", "none");
  expect(await json("doctor")).toMatchObject({ ok: true });
  expect((await json("run")).runs).toMatchObject([{ status: "succeeded" }]);
  expect(await remote.pulls()).toHaveLength(1);
  const { labels } = await remote.api("GET", "/issues/1");
  expect(labels.map(({ name }) => name).sort()).toEqual(["needs review", "rostrum"]);
});
