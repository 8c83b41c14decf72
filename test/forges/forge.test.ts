import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { connectForge } from "../../src/forges/forge.ts";
import { ApiClients } from "../../src/http/client.ts";
import { runGit } from "../support/forge-server.ts";
import { startScriptedGitea } from "../support/gitea-server.ts";
import { startGithub } from "../support/github-server.ts";
import { startGitlab } from "../support/gitlab-server.ts";
import { startLinear } from "../support/linear-server.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { connected } from "../trackers/connected.ts";

vi.mock("node:timers/promises", () => ({ setTimeout: vi.fn(async () => {}) }));

const STARTS = { github: startGithub, gitlab: startGitlab, gitea: startScriptedGitea };
const HEAD = "rostrum/key-1";

async function world(kind) {
  const server = await STARTS[kind]();
  server.add({ labels: ["Bug"] });
  const connection = await connected(server);
  const issue = await connection.tracker.find("#1");
  return { server, issue, ...connection };
}

/** With one commit on the branch. Each `propose` connects anew, as after a crash. */
async function branched(kind) {
  const { server, issue, tracker, forge } = await world(kind);
  async function commit() {
    const sha = await runGit(server.gitDir(), ["commit-tree", "-m", `After ${server.tip(HEAD)}`, "main^{tree}"]);
    await runGit(server.gitDir(), ["update-ref", `refs/heads/${HEAD}`, sha]);
  }
  await commit();
  const request = {
    issue: tracker.referenceTo(issue, forge),
    head: HEAD,
    base: null,
    draft: false,
    title: "Title",
    body: "Summary",
  };
  const propose = async (changes, canceled) =>
    (await connected(server)).forge.propose({ ...request, ...changes }, canceled);
  return { server, commit, propose };
}

describe.each(Object.keys(STARTS))("%s", (kind) => {
  test("a rate limit that the tracker meets also pauses the forge", async () => {
    const { server, forge, active } = await world(kind);
    server.intercept = () => ({ status: 429 });
    await expect(active()).rejects.toMatchObject({ code: "tracker_rate_limited" });
    server.requests.length = 0;
    await expect(forge.remote()).rejects.toMatchObject({ code: "tracker_rate_limited" });
    expect(server.requests).toEqual([]);
  });

  test("a Linear issue has one pull request, which links to it", async () => {
    const linear = await startLinear();
    linear.add();
    const { tracker, active } = await connected(linear);
    const [issue] = await active();
    const { server, propose } = await branched(kind);
    const reference = tracker.referenceTo(issue, (await connected(server)).forge);
    const url = await propose({ issue: reference });
    expect(await propose({ issue: reference })).toBe(url);
    expect(server.pulls).toMatchObject([{ url, body: `Issue: ${issue.identifier} (${issue.url})\n\nSummary` }]);
  });

  test("an issue of another repository is linked to, never named by its number", async () => {
    const { issue, tracker } = await world(kind);
    const { forge } = await world(kind);
    expect(tracker.referenceTo(issue, forge)).toEqual({
      text: `Issue: ${issue.identifier} (${issue.url})`,
      number: null,
    });
  });

  test("git pushes with what the forge gives, and shows it to no hook", async () => {
    const { server, forge } = await world(kind);
    const dir = scratch();
    await runGit(dir, ["clone", server.gitDir(), "."]);
    writeFiles(dir, { ".git/hooks/pre-push": "#!/bin/sh\nenv > seen\n" });
    await runGit(dir, ["commit", "--allow-empty", "-m", "Work"]);
    const { url, env } = await forge.remote();
    expect(url).toBe(server.cloneUrl);
    await runGit(dir, ["push", url, `HEAD:refs/heads/${HEAD}`], env);
    expect(server.tip(HEAD)).toBe(await runGit(dir, ["rev-parse", "HEAD"]));
    expect(existsSync(join(dir, "seen"))).toBe(false);
  });

  test("a pull request that is closed just before its update stays closed", async () => {
    const { server, propose } = await branched(kind);
    await propose();
    server.intercept = ({ method }) => {
      if (method !== "GET") server.pulls[0].state = "closed";
    };
    await propose({ body: "More" });
    expect(server.pulls).toMatchObject([{ state: "closed", body: "Closes #1\n\nMore" }]);
  });

  test("a later proposal updates the pull request, reopens it if need be, and leaves a fork's alone", async () => {
    const { server, propose } = await branched(kind);
    const fork = server.openPull({ head: HEAD, base: "main", title: "Theirs", fork: true });
    const url = await propose({ draft: true });
    const pull = server.pulls[1];
    expect(pull).toMatchObject({ url, head: HEAD, base: "main", body: "Closes #1\n\nSummary" });
    pull.state = "closed";
    expect(await propose({ title: "Again", body: "More" })).toBe(url);
    const draft = {
      github: { title: "Again", draft: true },
      gitlab: { title: "Draft: Again" },
      gitea: { title: "WIP: Again" },
    };
    expect(server.pulls).toMatchObject([
      { title: "Theirs", url: fork.url },
      { ...draft[kind], state: "open", body: "Closes #1\n\nMore" },
    ]);
  });

  test("a lost answer, or two proposals at once, make one pull request", async () => {
    const { server, propose } = await branched(kind);
    const urls = await Promise.all([propose(), propose()]);
    expect(server.pulls).toHaveLength(1);
    for (const url of urls) expect(url).toBe(server.pulls[0].url);
    server.pulls.length = 0;
    server.intercept = ({ method }) => {
      if (method !== "POST") return;
      server.openPull({ head: HEAD, base: "main", title: "Title" });
      return { status: 502 };
    };
    expect(await propose()).toBe(server.pulls[0].url);
  });

  test("after a merge only new commits make a new pull request", async () => {
    const { server, commit, propose } = await branched(kind);
    const url = await propose();
    server.merge(server.pulls[0]);
    expect(await propose()).toBe(url);
    await commit();
    expect(await propose()).toBe(server.pulls[1].url);
  });

  test("nothing is opened when the earlier pull requests cannot be read, and a refusal is told", async () => {
    const { server, propose } = await branched(kind);
    await expect(propose({ base: "none" })).rejects.toMatchObject({ code: "tracker_status", retryable: false });
    server.intercept = ({ method }) => (method === "GET" ? { status: 500 } : undefined);
    await expect(propose({ base: "main" })).rejects.toMatchObject({ retryable: true });
    expect(server.pulls).toEqual([]);
  });
});

test("a title and a body are cut to what the forges take, between characters", async () => {
  const { server, propose } = await branched("github");
  await propose({ title: `a\n${"😀".repeat(200)}`, body: "x".repeat(70_000) });
  expect(server.pulls[0].title).toBe(`a ${"😀".repeat(121)}…`);
  expect(server.pulls[0].body).toHaveLength(65_000);
});

test.each(["github", "gitlab"])("%s's token is not offered to a clone address on another host", async (kind) => {
  const { server, forge } = await world(kind);
  server.cloneUrl = "https://elsewhere.example/acme/widgets.git";
  await expect(forge.remote()).rejects.toThrow(/not sent there/);
});

test("the operator's own git settings in the environment are kept", async () => {
  const server = await startGithub();
  const own = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "user.name", GIT_CONFIG_VALUE_0: "kept" };
  const { env } = await (await connected(server, {}, { ...server.env, ...own })).forge.remote();
  expect(await runGit(scratch(), ["config", "user.name"], { ...own, ...env })).toBe("kept");
});

test("a pull request's body never runs as a GitLab quick action", async () => {
  const { server, propose } = await branched("gitlab");
  await propose({ body: "/merge" });
  expect(server.pulls[0].body).toBe("Closes #1\n\n\\/merge");
});

test("a forge's missing token is reported under the section that configures it", async () => {
  const settings = { kind: "github", provider: { repo: "acme/widgets" }, section: "forge" };
  await expect(connectForge(settings, { env: {}, clients: new ApiClients(AbortSignal.abort()) })).rejects.toMatchObject(
    {
      code: "missing_tracker_secret",
      message: "the github forge has no token: set the variable GITHUB_TOKEN, or change `forge.provider.token`",
    },
  );
});

test("a closed pull request that GitHub will not reopen gets one successor", async () => {
  const { server, propose } = await branched("github");
  await propose();
  Object.assign(server.pulls[0], { state: "closed", recreated: true });
  const url = await propose({ title: "Again" });
  expect(await propose({ title: "Again" })).toBe(url);
  expect(server.pulls).toMatchObject([
    { state: "closed", title: "Title" },
    { state: "open", title: "Again", url },
  ]);
});

test.each([
  ["open", 422],
  ["closed", 500],
])("a pull request that is %s gets no successor after a %i", async (state, status) => {
  const { server, propose } = await branched("github");
  await propose();
  server.pulls[0].state = state;
  server.intercept = ({ method }) => (method === "PATCH" ? { status } : undefined);
  await expect(propose()).rejects.toMatchObject({ status });
  expect(server.pulls).toHaveLength(1);
});

test("GitLab is given time to see a branch that was pushed, also after a merge", async () => {
  const { server, commit, propose } = await branched("gitlab");
  server.lag = 3;
  expect(await propose()).toBe(server.pulls[0].url);
  server.merge(server.pulls[0]);
  await commit();
  server.lag = 3;
  expect(await propose()).toBe(server.pulls[1].url);
});

test("the wait for GitLab ends after a minute, or when the run is stopped, in an error that may pass", async () => {
  const { server, propose } = await branched("gitlab");
  server.lag = Infinity;
  const waited = async (canceled) => {
    sleep.mockClear();
    const error = { retryable: true, message: expect.stringContaining("does not yet see the branch") };
    await expect(propose({}, canceled)).rejects.toMatchObject(error);
    return sleep.mock.calls.reduce((sum, [ms]) => sum + ms, 0);
  };
  expect(await waited()).toBe(60_500);
  expect(await waited(AbortSignal.abort())).toBe(0);
});
