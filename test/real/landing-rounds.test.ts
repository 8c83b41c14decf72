// What sends finished work back to its agent, and what does not, through the built command on a real Gitea.
import { afterAll, beforeAll, expect, test } from "vitest";
import { actionsWorkflow } from "../support/gitea-runner.ts";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { landingProject } from "../support/landing.ts";
import { counted, keepPrompt, script, verdict } from "../support/project.ts";

let gitea: Awaited<ReturnType<typeof startGiteaTeam>>;
beforeAll(async () => {
  gitea = await startGiteaTeam();
});
afterAll(() => gitea?.stop());

const withJob = { files: { ".gitea/workflows/ci.yml": actionsWorkflow() } };

test("a failed job starts a round with the end of its log, without colour codes or secrets", async () => {
  const DEPLOY_KEY = "dummy-deploy-key-0123456789";
  const it = await landingProject(gitea, {}, { ...withJob, env: { DEPLOY_KEY } });
  const runner = await it.runner();
  await it.run();
  const job = await runner.take();
  const log = [
    "the very first line",
    ...Array(300).fill("a test that passed, and is of no interest"),
    `token ${it.rostrum.token}`,
    `key ${DEPLOY_KEY.slice(0, 9)}\u001b[1m${DEPLOY_KEY.slice(9)}`,
    "\u001b[31mFAIL\u001b[0m expected a greeting",
  ];
  await job.finish("failure", log.join("\n"));

  expect((await it.json("explain", "GT-1")).landing.message).toBe("a round is due for checks");
  expect((await it.json("run", "--dry-run")).landing).toMatchObject([{ issue: "GT-1", action: "round" }]);
  expect(it.turns()).toBe(1);

  expect((await it.look()).landing).toMatchObject({ state: "open", rounds: { checks: 1 } });
  const prompt = it.trace("prompt.2");
  expect(prompt).toMatch(/<(data-\w+)>\nCheck: CI \/ test \(pull_request\)\n.*FAIL expected a greeting\n<\/\1>/s);
  expect(prompt).toMatch(/token \[secret\]\n.*key \[secret\]\n/);
  for (const text of ["\u001b", it.rostrum.token, DEPLOY_KEY, "the very first line"])
    expect(prompt).not.toContain(text);
  expect(await it.fileOn("rostrum/GT-1", "GT-1")).toBe("turn 1\nturn 2\n");
});

test("a check has one round for each head, however it flickers and however often Rostrum starts", async () => {
  const it = await landingProject(gitea, { agents: { worker: script(`${keepPrompt()}; echo same > file`) } });
  await it.run();
  const head = await it.head();
  await it.owner.status(head, "lint", "failure", { description: "Two unused imports" });
  await it.run();
  expect(it.trace("prompt.2")).toContain("Check: lint\nTwo unused imports");
  await it.owner.status(head, "lint", "pending");
  expect((await it.look()).landing.waiting).toContain("it waits for the check lint");
  await it.owner.status(head, "lint", "failure");
  const { landing } = await it.look();
  expect(landing).toMatchObject({ head, rounds: { checks: 1 }, waiting: expect.stringContaining("has not mended") });
  expect(it.turns()).toBe(2);
});

test("a check that is red on the base too costs no round, and the mended base is merged in", async () => {
  const it = await landingProject(gitea);
  await it.run();
  for (const commit of [await it.tip("main"), await it.head()]) await it.owner.status(commit, "test", "failure");
  expect((await it.look()).landing.waiting).toBe("the check test fails on main too");

  const mended = await it.teammate.push("main", { mended: "yes\n" });
  expect((await it.look()).landing.waiting).toContain("has yet to pass on main");
  await it.owner.status(mended, "test", "success");
  await it.run();
  expect([await it.fileOn("rostrum/GT-1", "mended"), it.turns()]).toEqual(["yes\n", 1]);
});

test("a job that was canceled costs no round, and is not green", async () => {
  // At this interval the job has time to start.
  const settings = { landing: { merge: "green" }, verify: "true", polling: { interval_ms: 60_000 } };
  const it = await landingProject(gitea, settings, withJob);
  const runner = await it.runner();
  await it.run();
  await (await runner.take()).finish("cancelled");
  const { landing } = await it.look();
  expect(landing).toMatchObject({ state: "open", waiting: expect.stringMatching(/did not run on \w+: .*cancel/i) });
  expect(it.turns()).toBe(1);
});

test("a teammate's review makes one round and one reply, and a stranger's words reach nobody", async () => {
  const it = await landingProject(gitea, {}, { env: { FILE: "greeting" } });
  await it.run();
  await it.stranger.requestChanges(2, "STRANGER body", [{ path: "greeting", line: 1, body: "STRANGER line" }]);
  await it.stranger.comment(2, "STRANGER comment");
  await it.teammate.comment(2, "A plain comment");
  await it.run();
  expect(it.turns()).toBe(1);

  const remarks = ["Say hello", "And say it politely"].map((body) => ({ path: "greeting", line: 1, body }));
  await it.teammate.requestChanges(2, "Not quite.", remarks);
  await it.owner.review(2, "COMMENT", { comments: [{ path: "greeting", line: 1, body: "In English, please" }] });
  await it.run();
  const prompt = it.trace("prompt.2");
  expect(prompt).toContain("teammate requests changes:\nNot quite.\n\nOn greeting, line 1:\nteammate: Say hello");
  expect(prompt).toContain("teammate: And say it politely\nowner: In English, please");
  expect(prompt).not.toContain("STRANGER");

  expect((await it.look()).landing.rounds).toEqual({ reviews: 1 });
  const replies = (await it.comments(2)).filter(({ author }) => author === "rostrum");
  expect(replies).toHaveLength(1);
  expect(replies[0].body).toMatch(new RegExp(`pushed ${await it.head()}.*Did turn 2\\.`, "s"));
  expect(it.turns()).toBe(2);
});

test("a conflict is found with git while no check reports, and is resolved by a merge that rewrites nothing", async () => {
  const it = await landingProject(gitea, {}, { files: { list: "first\n" }, env: { FILE: "list" } });
  await it.serve();
  await it.waitsFor("a person");
  const before = await it.head();
  const theirs = await it.teammate.push("main", { list: "first\ntheirs\n" });
  await expect.poll(it.head).not.toBe(before);
  expect(it.trace("prompt.2")).toMatch(/Resolve the conflicts.*\n<data-\w+>\nlist\n/);
  expect(await it.fileOn("rostrum/GT-1", "list")).toBe("first\nturn 1\ntheirs\n");
  const { parents } = await it.owner.api("GET", `/git/commits/${await it.head()}`);
  expect(parents.map(({ sha }) => sha)).toEqual([before, theirs]);
  await expect.poll(async () => (await it.pull(2)).mergeable).toBe(true);
});

test("causes that are due together make one round", async () => {
  const it = await landingProject(gitea, {}, { files: { list: "first\n" }, env: { FILE: "list" } });
  await it.run();
  await it.owner.status(await it.head(), "lint", "failure");
  await it.teammate.requestChanges(2, "Sort the list.");
  await it.teammate.push("main", { list: "first\ntheirs\n" });
  expect((await it.look()).landing.rounds).toEqual({ checks: 1, reviews: 1, conflicts: 1 });
  expect(it.trace("prompt.2")).toMatch(/Check: lint.*Sort the list\..*Resolve the conflicts/s);
  expect(it.turns()).toBe(2);
});

test("a person's push is taken in, the rounds count anew, and the description says what its results are for", async () => {
  const it = await landingProject(gitea, { landing: { max_rounds: 1 }, verify: "true" });
  await it.run();
  await it.owner.status(await it.head(), "test", "failure");
  expect((await it.look()).landing.rounds).toEqual({ checks: 1 });
  const finished = await it.head();
  expect((await it.pull(2)).body).toMatch(new RegExp(`turn 1.*turn 2.*These results are for ${finished}\\.$`, "s"));

  const pushed = await it.teammate.push("rostrum/GT-1", { theirs: "by hand\n" });
  expect((await it.look()).landing).toEqual(expect.objectContaining({ head: pushed, rounds: {} }));
  expect((await it.pull(2)).body).toContain(`they do not hold for ${pushed}`);

  await it.owner.status(pushed, "test", "failure");
  await it.run();
  expect([await it.fileOn("rostrum/GT-1", "theirs"), it.turns()]).toEqual(["by hand\n", 3]);
  expect((await it.pull(2)).body).toMatch(new RegExp(`These results are for ${await it.head()}\\.$`));

  await it.owner.status(await it.head(), "test", "failure");
  await it.run();
  expect((await it.json("explain", "GT-1")).message).toContain("landing.max_rounds is 1");
  expect(it.turns()).toBe(3);
});

test("a person's push voids the verdicts, which are asked for again before the merge", async () => {
  const it = await landingProject(gitea, {
    landing: { merge: "approved" },
    agents: { judge: script(`${counted("judge")}; ${verdict("accept")}`) },
    steps: { work: { prompt: "Work" }, review: { skill: "review", agent: "judge" } },
  });
  it.write({ "skills/review.md": "Judge it." });
  await it.run();
  const commit = await it.teammate.push("rostrum/GT-1", { theirs: "by hand\n" });
  await it.owner.approve(2, { commit });
  await it.runUntilMerged();
  expect([it.trace("judge"), it.turns(), await it.fileOn("main", "theirs")]).toEqual(["\n\n", 1, "by hand\n"]);
});

test("a closed request is left alone, and what was said on it is answered once it is reopened", async () => {
  const it = await landingProject(gitea);
  await it.run();
  await it.teammate.requestChanges(2, "Once more.");
  await it.teammate.close(2);
  expect((await it.look()).landing.state).toBe("closed");
  expect((await it.json("explain", "GT-1")).message).toContain("closed without being merged");
  expect([(await it.pulls()).map(({ state }) => state), it.turns()]).toEqual([["closed"], 1]);

  await it.teammate.reopen(2);
  expect((await it.look()).landing).toMatchObject({ state: "open", rounds: { reviews: 1 } });
  expect(it.trace("prompt.2")).toContain("Once more.");
  expect(await it.comments(2)).toMatchObject([{ author: "rostrum", body: expect.stringContaining("Did turn 2.") }]);
});
