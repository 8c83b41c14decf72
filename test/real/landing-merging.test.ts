// When Rostrum merges a request, and when it does not, through the built command on a real Gitea.
import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { landingProject } from "../support/landing.ts";
import { startLinear } from "../support/linear-server.ts";
import { counted } from "../support/project.ts";

let gitea: Awaited<ReturnType<typeof startGiteaTeam>>;
beforeAll(async () => {
  gitea = await startGiteaTeam();
});
afterAll(() => gitea?.stop());

test("an approval outlasts a clean merge of the base, whose result is checked and verified before it is merged", async () => {
  const it = await landingProject(gitea, {
    tracker: { transitions: { success: "in review", merged: "shipped" } },
    landing: { merge: "approved" },
    verify: `git rev-parse 'HEAD^{tree}' >> "$OUT/verified"`,
    hooks: [{ event: "merged", command: `${counted("observer")}; cat > "$OUT/merged"` }],
  });
  await it.run();
  const first = await it.head();
  await it.owner.status(first, "test", "success");
  await it.stranger.approve(2);
  expect((await it.look()).landing.waiting).toBe("it waits for a trusted person's approval");

  await it.teammate.approve(2);
  await it.teammate.push("main", { other: "" });
  await it.run();
  const updated = await it.head();
  expect(updated).not.toBe(first);
  expect((await it.look()).landing.waiting).toContain("no check has reported");
  expect((await it.pull(2)).body).toContain(
    `for ${first}. Since then only the base has been merged in, up to ${updated}.`,
  );

  await it.owner.status(updated, "test", "success");
  await it.runUntilMerged();
  const { merge_commit_sha: commit, html_url: url, body } = await it.pull(2);
  expect(body).toContain(`\`verify\` last ran on ${updated}, and passed.`);
  await it.owner.git("fetch", "-q");
  expect(it.trace("verified").trim().split("\n").at(-1)).toBe(await it.owner.git("rev-parse", "origin/main^{tree}"));
  expect(JSON.parse(it.trace("merged"))).toMatchObject({ commit, url });
  expect((await it.look()).landing).toMatchObject({ state: "merged", commit });
  const { labels, state } = await it.owner.api("GET", "/issues/1");
  expect([state, labels.map(({ name }) => name).sort()]).toEqual(["closed", ["agent", "shipped"]]);
  expect([it.turns(), it.trace("observer")]).toEqual([1, "\n"]);
});

test("any other change asks for an approval again", async () => {
  const it = await landingProject(gitea, { landing: { merge: "approved" } });
  await it.run();
  await it.teammate.approve(2);
  await it.owner.status(await it.head(), "test", "failure");
  await it.run();
  await it.owner.status(await it.head(), "test", "success");
  const { landing } = await it.look();
  expect(landing.waiting).toBe("it waits for a trusted person's approval, since it has changed after the last");
  await it.teammate.approve(2);
  await it.stranger.requestChanges(2, "Never.");
  expect((await it.json("run", "--dry-run")).landing).toMatchObject([{ issue: "GT-1", action: "merge" }]);
  expect((await it.pull(2)).merged).toBe(false);
  await it.runUntilMerged();
  expect(await it.fileOn("main", "GT-1")).toBe("turn 1\nturn 2\n");
});

test("with no daemon and no landing, accept waits for the checks and then merges a local issue's request", async () => {
  const it = await landingProject(gitea, { tracker: { kind: "local" }, landing: false });
  await it.issue("Add a greeting");
  await it.run();
  await it.owner.status(await it.head("R-1"), "test", "pending");
  const early = await it.command("accept", "R-1");
  expect(early).toMatchObject({ code: 3, stdout: expect.stringContaining("it waits for the check test") });
  await it.owner.status(await it.head("R-1"), "test", "success");
  await expect.poll(async () => (await it.pull(1)).mergeable).toBe(true);
  expect(await it.json("accept", "R-1")).toMatchObject({ ok: true, landing: { state: "merged" } });
  expect([(await it.status("R-1")).state, await it.fileOn("main", "R-1")]).toEqual(["Done", "turn 1\n"]);
});

test("a daemon merges what is accepted, but not while the branch's protection refuses", async () => {
  const it = await landingProject(gitea);
  await it.protect("main", { required_approvals: 1 });
  await it.serve();
  await it.waitsFor("accept it");
  expect(await it.json("accept", "GT-1")).toMatchObject({ ok: true });
  await it.waitsFor("it could not be merged: Does not have enough approvals");
  expect((await it.json("explain", "GT-1")).message).toContain("Does not have enough approvals");
  expect(await it.head()).toBe((await it.pull(2)).head.sha);
  await it.teammate.approve(2);
  await it.merged();
  expect(it.turns()).toBe(1);
});

test("the oldest change is merged first, and each branch and workspace stays until its merge", async () => {
  const it = await landingProject(gitea, { landing: { merge: "approved" }, verify: "true" });
  const { workspace } = await it.look();
  await it.addIssue("Add a farewell");
  await it.run();
  await it.owner.status(await it.head(), "test", "pending");
  for (const number of [4, 2]) await it.teammate.approve(number);
  await it.serve();
  await it.waitsFor("it is merged after GT-1", "GT-3");
  expect([existsSync(workspace), await it.head()]).toEqual([true, (await it.pull(2)).head.sha]);

  const younger = await it.head("GT-3");
  await it.owner.status(await it.head(), "test", "success");
  await it.merged(4);
  const [first, second] = await it.pulls();
  const { parents } = await it.owner.api("GET", `/git/commits/${second.merge_commit_sha}`);
  expect(parents).toMatchObject([{ sha: first.merge_commit_sha }]);
  expect(second.head.sha).not.toBe(younger);
  await expect.poll(() => existsSync(workspace)).toBe(false);
  expect(it.turns()).toBe(2);
});

test("a person's merge is noticed without landing, and a red check starts nothing", async () => {
  const it = await landingProject(gitea, { landing: false });
  await it.run();
  await it.owner.status(await it.head(), "test", "failure");
  expect((await it.look()).landing.state).toBe("open");
  await it.teammate.merge(2);
  expect((await it.look()).landing).toMatchObject({ state: "merged", commit: await it.tip("main") });
  expect(it.turns()).toBe(1);
});

test("an issue on Linear has its request on Gitea, stays in review for a round, and is done once that is merged", async () => {
  const linear = await startLinear();
  const issue = linear.add({ title: "Add a greeting" });
  const tracker = { ...linear.tracker, transitions: { success: "Human Review", merged: "Done" } };
  const it = await landingProject(gitea, { tracker, landing: { merge: "approved" } }, { env: linear.env });
  await it.run();
  expect((await it.pull(1)).body).toContain("ENG-1");
  await it.teammate.requestChanges(1, "Say it twice.");
  await it.run();
  expect(issue.state).toBe("Human Review");
  await it.teammate.approve(1);
  await it.runUntilMerged("ENG-1");
  expect([issue.state, await it.fileOn("main", "ENG-1")]).toEqual(["Done", "turn 1\nturn 2\n"]);
});
