import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { ApiClient } from "../../src/http/client.ts";
import { requestsContract } from "../forges/requests-contract.ts";
import { apiAs } from "../support/gitea.ts";
import { actionsWorkflow } from "../support/gitea-runner.ts";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { connected } from "../trackers/connected.ts";

const PATH = "work.txt";
const WORKFLOW = ".gitea/workflows/ci.yml";
const EVENTS = { approved: "APPROVED", changes_requested: "REQUEST_CHANGES", commented: "COMMENT" };
const STATES = { passed: "success", failed: "failure", pending: "pending", canceled: "cancelled" };

let gitea: Awaited<ReturnType<typeof startGiteaTeam>>;
beforeAll(async () => {
  gitea = await startGiteaTeam();
});
afterAll(() => gitea?.stop());

const forgeOf = async (repository, token = repository.rostrum.token) =>
  (await connected(repository, {}, { GITEA_TOKEN: token })).forge;

/** The driver that the contract describes, and the repository behind it. */
async function start(files) {
  const repository = await gitea.repository(files);
  const { owner, rostrum, teammate, stranger } = repository;
  const people = { self: rostrum, teammate, stranger };
  const branchOf = async (number) => (await repository.pull(number)).head.ref;
  const submit = (number, who, event, { text, comments = [] }) =>
    people[who].review(number, event, {
      body: text,
      comments: comments.map(({ text, ...place }) => ({ ...place, body: text })),
    });
  async function firstOn(number, { path, line }) {
    for (const { id } of await owner.api("GET", `/pulls/${number}/reviews`)) {
      const comments = await owner.api("GET", `/pulls/${number}/reviews/${id}/comments`);
      const first = comments.find((comment) => comment.path === path && comment.position === line);
      if (first) return first;
    }
  }
  const forge = await forgeOf(repository);
  let count = 0;
  return {
    repository,
    forge,
    requests: forge.requests,
    logins: { self: "rostrum", teammate: "teammate", stranger: "stranger" },
    async open({ draft } = {}) {
      const branch = `rostrum/work-${++count}`;
      const head = await rostrum.push(branch, { [PATH]: `one\ntwo\nthree\n${count}\n` });
      const { number } = await rostrum.open(branch, { title: draft ? "WIP: Work" : "Work" });
      return { number, head, path: PATH };
    },
    push: async (number) => teammate.push(await branchOf(number), { [`${++count}.txt`]: "more\n" }),
    tip: repository.tip,
    check: (commit, { name, state, ...details }) => teammate.status(commit, name, STATES[state], details),
    async job(number, { state, log }) {
      const runner = await repository.runner();
      const head = await teammate.push(await branchOf(number), {
        [WORKFLOW]: actionsWorkflow(undefined, { on: "push" }),
      });
      const job = await runner.take();
      await job.finish(STATES[state], log);
      return { name: job.name, head };
    },
    review: (number, who, review) => submit(number, who, EVENTS[review.decision], review),
    draftReview: (number, who, review) => submit(number, who, "PENDING", review),
    async reply(number, who, { path, line, text }) {
      await people[who].form(`/pulls/${number}/files/reviews/comments`, {
        origin: "timeline",
        side: "proposed",
        single_review: true,
        latest_commit_id: (await repository.pull(number)).head.sha,
        reply: (await firstOn(number, { path, line })).pull_request_review_id,
        path,
        line,
        content: text,
      });
    },
    resolve: async (number, place) => teammate.resolve((await firstOn(number, place)).id),
    async dismiss(number, who) {
      const reviews = await owner.api("GET", `/pulls/${number}/reviews`);
      const { id } = reviews.findLast(({ user }) => user.login === people[who].name);
      await owner.api("POST", `/pulls/${number}/reviews/${id}/dismissals`, { message: "Outdated." });
    },
    say: (number, who, text) => people[who].comment(number, text),
    close: teammate.close,
    shown: (number) => repository.pull(number).then(({ title, body }) => ({ title, body })),
    protect: () => repository.protect("main", { required_approvals: 1 }),
  };
}

async function opened(files) {
  const driver = await start(files);
  return { driver, ...driver.repository, requests: driver.requests, ...(await driver.open()) };
}

/** The requests that the adapter makes during `action`. */
async function callsOf(action) {
  const send = vi.spyOn(ApiClient.prototype, "send");
  onTestFinished(() => send.mockRestore());
  send.mockClear();
  await action();
  return send.mock.calls.map(([request]) => request);
}

const on = (line, body) => [{ path: PATH, line, body }];
const textsOf = (reviews) => reviews.map(({ author, comments }) => [author, ...comments.map(({ text }) => text)]);

describe("the contract", () => requestsContract(() => start(), { lacks: ["queue", "bots"] }));

describe("checks", () => {
  test("more statuses than a page holds are all read, and a state that is not known is pending", async () => {
    const { requests, teammate, head } = await opened();
    for (const state of ["error", "warning", "skipped", "unheard-of"]) await teammate.status(head, state, state);
    await teammate.status(head, "outside", "failure", { description: "Has been cancelled" });
    for (let n = 0; n < 50; n++) await teammate.status(head, `part ${n}`, "success");
    const states = Object.fromEntries((await requests.checks(head)).map(({ name, state }) => [name, state]));
    expect(Object.keys(states)).toHaveLength(55);
    expect(states).toMatchObject({
      error: "failed",
      warning: "passed",
      skipped: "passed",
      "unheard-of": "pending",
      outside: "failed",
    });
  });

  test("a job that waits for another is pending, and a run that waits for an approval has not run", async () => {
    const files = { [WORKFLOW]: actionsWorkflow({ build: {}, test: { needs: "build" } }) };
    const { requests, runner, stranger, head } = await opened(files);
    const states = async (commit) => (await requests.checks(commit)).map(({ state }) => state).sort();
    const jobs = await runner();
    await expect.poll(() => states(head)).toEqual(["pending", "pending"]);
    await (await jobs.take()).finish("success");
    await jobs.take();
    expect(await states(head)).toEqual(["passed", "pending"]);

    const { full_name } = await stranger.api("POST", "/forks", {});
    const file = { content: btoa("theirs"), new_branch: "theirs" };
    const api = apiAs(gitea.url, stranger.token);
    const { commit } = await api("POST", `/repos/${full_name}/contents/theirs.txt`, file);
    await stranger.open("stranger:theirs");
    await expect.poll(() => states(commit.sha)).toEqual(["not_run", "not_run"]);
  });

  test("each job has its own log among several runs and repositories, whoever reads it", async () => {
    const files = { [WORKFLOW]: actionsWorkflow({ lint: {}, test: {} }, { on: "push" }) };
    const [other, ours] = [await gitea.repository(), await gitea.repository()];
    const [otherRunner, runner] = [await other.runner(), await ours.runner()];
    const commits = [];
    for (const round of [1, 2, 3]) {
      for (let n = 0; n < 2; n++) await other.owner.push("main", files);
      // Only some of the other jobs get a task, so the ids of tasks and jobs drift apart.
      await (await otherRunner.take()).finish("failure", "another repository");
      commits.push(await ours.owner.push("main", files));
      for (const job of [await runner.take(), await runner.take()]) await job.finish("failure", `${job.name} ${round}`);
    }
    async function logs(token) {
      const { requests } = await forgeOf(ours, token);
      const texts = [];
      for (const commit of [commits[1], commits[2], commits[0]]) {
        const checks = (await requests.checks(commit)).sort((a, b) => a.name.localeCompare(b.name));
        for (const check of checks) texts.push((await requests.log(check))?.trim());
        expect(checks[0].url).toMatch(`${gitea.url}/${ours.repo}/actions/runs/`);
      }
      return texts;
    }
    const expected = ["lint 2", "test 2", "lint 3", "test 3", "lint 1", "test 1"];
    expect(await logs(ours.rostrum.token)).toEqual(expected);
    await ours.owner.api("PATCH", "", { private: true });
    expect(await logs(ours.owner.token)).toEqual(expected);
    expect(await logs(ours.rostrum.token)).toEqual(expected);
  });
});

describe("reviews", () => {
  test("a stranger's reply, which Gitea files under the teammate's review, stays the stranger's", async () => {
    const { driver, requests, teammate, number, path } = await opened();
    await teammate.requestChanges(number, "No.", on(2, "Rename."));
    await requests.reviews(number);
    await driver.reply(number, "stranger", { path, line: 2, text: "Delete it." });
    await driver.reply(number, "teammate", { path, line: 2, text: "Keep it." });
    const reviews = await requests.reviews(number);
    expect(textsOf(reviews)).toEqual([
      ["teammate", "Rename."],
      ["stranger", "Delete it."],
      ["teammate", "Keep it."],
    ]);
    expect(reviews[2].comments[0].thread.map(({ author }) => author)).toEqual(["teammate", "stranger"]);
    await driver.resolve(number, { path, line: 2 });
    expect((await requests.reviews(number)).flatMap(({ comments }) => comments)).toEqual([]);
  });

  test("a second request for changes leaves the first standing, unless that was dismissed by hand", async () => {
    const { driver, requests, teammate, number } = await opened();
    for (let n = 0; n < 51; n++) await teammate.comment(number, "More than a page of the timeline.");
    await teammate.requestChanges(number, "No.", on(1, "Dismissed"));
    await driver.dismiss(number, "teammate");
    await teammate.requestChanges(number, "No.", on(2, "First"));
    await teammate.requestChanges(number, "No.", on(3, "Second"));
    expect(textsOf(await requests.reviews(number))).toEqual([
      ["teammate", "First"],
      ["teammate", "Second"],
    ]);
    expect(await requests.comments(number)).toHaveLength(51);
  });

  test("a comment on a line that has changed is not hidden by a conversation that was resolved there", async () => {
    const { driver, requests, teammate, pull, number, path } = await opened();
    await teammate.review(number, "COMMENT", { comments: on(2, "Old") });
    await driver.resolve(number, { path, line: 2 });
    const { head } = await pull(number);
    const pushed = await teammate.push(head.ref, { [path]: "one\nTWO\nthree\n" });
    await expect.poll(() => teammate.git("ls-remote", "origin", `refs/pull/${number}/head`)).toContain(pushed);
    await teammate.review(number, "COMMENT", { comments: on(2, "New") });
    expect(textsOf(await requests.reviews(number))).toEqual([["teammate"], ["teammate", "New"]]);
  });
});

describe("calls", () => {
  test("a quiet request costs four, what changed one, and the remote none", async () => {
    const { driver, requests, teammate, number, head } = await opened();
    for (const line of [1, 2, 3]) await teammate.review(number, "COMMENT", { comments: on(line, "Hm.") });
    await teammate.status(head, "test", "success");
    const look = () => Promise.all([requests.read(number), requests.checks(head, number), requests.reviews(number)]);
    await Promise.all([look(), driver.forge.remote(), requests.self(), requests.mayPush("teammate")]);
    const [{ updated }] = await requests.changed(null);
    expect(await callsOf(look)).toHaveLength(4);
    expect(await callsOf(() => requests.changed(updated))).toHaveLength(1);
    const again = () => Promise.all([driver.forge.remote(), requests.self(), requests.mayPush("Teammate")]);
    expect(await callsOf(again)).toEqual([]);
  });

  test("a proposal for another tracker's issue finds its request without listing them all", async () => {
    const { forge, repository } = await start();
    const { rostrum, teammate } = repository;
    const proposal = { issue: { text: "Issue: A-1", number: null }, head: "rostrum/A-1", base: "release/1" };
    const propose = () => forge.propose({ ...proposal, draft: false, title: "Work", body: "" });
    const push = async (branch, file) => {
      const commit = await rostrum.push(branch, { [file]: "text\n" });
      await expect.poll(async () => (await rostrum.api("GET", `/branches/${branch}`)).commit.id).toBe(commit);
    };
    await push("release/1", "base.txt");
    await push("rostrum/A-1", "one.txt");
    const first = await callsOf(propose);
    expect(first.filter(({ query }) => query?.state === "all")).toEqual([]);
    expect(await callsOf(propose)).toMatchObject([{ path: expect.stringContaining("A-1") }, { method: "PATCH" }]);
    await teammate.close(1);
    expect(await propose()).toMatch(/pulls\/1$/);
    await teammate.merge(1, "merge");
    expect(await propose()).toMatch(/pulls\/1$/);
    await push("rostrum/A-1", "two.txt");
    expect(await propose()).toMatch(/pulls\/2$/);
    await teammate.api("PATCH", "/pulls/2", { base: "main" });
    expect(await propose()).toMatch(/pulls\/2$/);
    expect(await repository.pulls()).toHaveLength(2);
  });
});

describe("merging and rights", () => {
  const order = (head, base = "main") => ({ head, base, method: "rebase" });

  test("a conflict or another base is tried again, and a red check or a closed request is refused", async () => {
    const { requests, teammate, protect, pull, number, head, path } = await opened();
    await protect("main", { enable_status_check: true, status_check_contexts: ["test"] });
    await teammate.status(head, "test", "failure");
    const merge = () => requests.merge(number, order(head));
    await expect.poll(merge).toEqual({ kind: "refused", why: expect.stringMatching(/status checks/) });
    await teammate.status(head, "test", "success");
    expect(await requests.merge(number, order(head, "release"))).toEqual({ kind: "try_again" });
    await teammate.push("main", { [path]: "theirs\n" });
    expect(await merge()).toEqual({ kind: "try_again" });
    await expect.poll(async () => (await pull(number)).mergeable).toBe(false);
    expect(await merge()).toEqual({ kind: "try_again" });
    await teammate.close(number);
    expect(await merge()).toMatchObject({ kind: "refused" });
  });

  test("what a token lacks is named", async () => {
    const { driver, requests, protect, number, head } = await opened();
    const withScopes = async (scopes) =>
      (await forgeOf(driver.repository, await gitea.tokenFor("rostrum", scopes))).requests;
    const named = (...parts) => parts.map((part) => expect.stringContaining(part));
    const reader = await withScopes("read:repository");
    expect(await reader.missingRights(null, true)).toEqual(named("read:user", "read:issue", "write:repository"));
    expect(await reader.merge(number, order(head))).toEqual({ kind: "refused", why: expect.stringMatching(/scope/) });
    expect(await (await withScopes("read:user")).missingRights(null, false)).toEqual(named("read checks and reviews"));
    await protect("main", { enable_merge_whitelist: true, merge_whitelist_usernames: ["teammate"] });
    expect(await requests.missingRights(null, true)).toEqual(named("merge into main"));
    expect(await requests.missingRights(null, false)).toEqual([]);
  });

  test("the owner may push, and a collaborator who reads may not", async () => {
    const { requests, repository } = await start();
    await repository.owner.api("PUT", "/collaborators/stranger", { permission: "read" });
    expect([await requests.mayPush("owner"), await requests.mayPush("stranger")]).toEqual([true, false]);
  });

  test("a member of an organization's team that only reads may not push", async () => {
    const api = apiAs(gitea.url, gitea.accounts.owner.token);
    await api("POST", "/orgs", { username: "acme" });
    await api("POST", "/orgs/acme/repos", { name: "widgets", auto_init: true });
    async function addTeam(permission, members) {
      const units_map = { "repo.code": permission, "repo.issues": permission, "repo.pulls": permission };
      const team = { name: permission, permission, units_map, includes_all_repositories: true };
      const { id } = await api("POST", "/orgs/acme/teams", team);
      for (const member of members) await api("PUT", `/teams/${id}/members/${member}`);
    }
    const tracker = { kind: "gitea", provider: { base_url: gitea.url, repo: "acme/widgets" } };
    async function answers(token = gitea.accounts.rostrum.token) {
      const { requests } = await forgeOf({ tracker }, token);
      const missing = await requests.missingRights(null, true);
      return [await requests.mayPush("teammate"), await requests.mayPush("stranger"), ...missing];
    }
    await addTeam("write", ["rostrum", "teammate"]);
    expect(await answers()).toEqual([true, false]);
    await addTeam("read", ["stranger", "teammate"]);
    expect(await answers()).toEqual([false, false, expect.stringContaining("which reviewers may push")]);
    const token = await gitea.tokenFor("rostrum", "write:repository,write:issue,read:user,read:organization");
    expect(await answers(token)).toEqual([true, false, expect.stringContaining("which reviewers may push")]);
    await api("PUT", "/repos/acme/widgets/collaborators/rostrum", { permission: "admin" });
    expect(await answers(token)).toEqual([true, false]);
    expect(await (await forgeOf({ tracker }, token)).requests.mayPush("owner")).toBe(true);
  });
});

test("a request in a repository that the token may no longer see is not taken for deleted", async () => {
  const { owner, requests, number } = await opened();
  await owner.api("PATCH", "", { private: true });
  await owner.api("DELETE", "/collaborators/rostrum");
  await expect(requests.read(number)).rejects.toMatchObject({ status: 404 });
});
