import { expect, onTestFinished, test, vi } from "vitest";
import { withRequest } from "./scripted.ts";

function passTime(ms) {
  onTestFinished(() => vi.useRealTimers());
  vi.setSystemTime(Date.now() + ms);
}

test("a manual pipeline hides no failed job, and what says nothing of the code has not run", async () => {
  const { team, number, states } = await withRequest("gitlab");
  const job = (name, state, fields) => team.job(number, { name, state, fields });
  job("unit", "failed");
  job("flaky", "failed", { allow_failure: true });
  job("optional", "passed", { status: "manual", allow_failure: true });
  job("gate", "passed", { status: "manual" });
  job("deploy", "passed", { status: "created" });
  job("minutes", "failed", { failure_reason: "ci_quota_exceeded" });
  job("outdated", "failed", { failure_reason: "failed_outdated_deployment_job" });
  expect(await states()).toEqual({
    ...{ unit: "failed", flaky: "passed", optional: "passed" },
    ...{ gate: "not_run", deploy: "not_run", minutes: "not_run", outdated: "not_run" },
  });
});

test.each([
  [{ status: "created" }, { state: "pending" }],
  [{ status: "skipped" }, { state: "not_run" }],
  [{ status: "failed" }, { state: "not_run" }],
  [
    { status: "failed", yaml_errors: "unknown key" },
    { state: "failed", description: "unknown key" },
  ],
])("a pipeline without jobs that is %j is a check itself", async (pipeline, check) => {
  const { team, head, checks } = await withRequest("gitlab");
  team.check(head, { pipeline });
  expect(await checks()).toMatchObject([{ name: "pipeline", ...check }]);
});

test("a merged-results pipeline counts for the head that it merged, and a train's for none", async () => {
  const { team, requests, number, head, states } = await withRequest("gitlab");
  const runOn = (name, state) => {
    const commit = team.git(["commit-tree", "-p", "main", "-p", head, "-m", name, `${head}^{tree}`]);
    const pipeline = { ref: `refs/merge-requests/${number}/${name}`, source: "merge_request_event" };
    team.job(number, { name, state, commit, pipeline });
  };
  runOn("merge", "passed");
  runOn("train", "failed");
  expect(await states()).toEqual({ merge: "passed" });
  expect(await requests.checks(team.push(number), number)).toEqual([]);
});

test("a later pipeline replaces an earlier one, and a failed trigger has its child's log", async () => {
  const { team, requests, number, checks } = await withRequest("gitlab");
  team.job(number, { name: "old", state: "failed", pipeline: { id: 1 } });
  team.job(number, { name: "trigger", state: "failed", child: 3, pipeline: { id: 2, source: "web" } });
  team.job(number, { state: "failed", log: "one\ntwo", pipeline: { id: 3, source: "parent_pipeline" } });
  expect(await checks()).toMatchObject([{ name: "trigger", state: "failed" }]);
  expect(await requests.log((await checks())[0])).toBe("one\ntwo");
});

test("an approval without a time has no commit if a push came just before its note", async () => {
  const { server, team, requests, number, head } = await withRequest("gitlab");
  server.lacks = ["approved_at"];
  const approvedOn = async () => {
    team.review(number, "teammate", { decision: "approved" });
    return (await requests.reviews(number)).map((review) => review.commit);
  };
  expect(await approvedOn()).toEqual([head]);
  const pushed = team.push(number);
  expect(await approvedOn()).toEqual([null]);
  passTime(11_000);
  expect(await approvedOn()).toEqual([pushed]);
});

test("a person's note that reads like GitLab's own is no decision", async () => {
  const { team, requests, number } = await withRequest("gitlab");
  team.say(number, "teammate", "approved this merge request");
  expect(await requests.reviews(number)).toEqual([]);
});

test("a request changes once more after the minute in which a note goes unrecorded", async () => {
  const { team, requests, number } = await withRequest("gitlab");
  team.unrecordedMs = 60_000;
  const [{ updated }] = await requests.changed(null);
  team.review(number, "teammate", { decision: "approved" });
  expect(await requests.changed(updated)).toEqual([{ number, updated }]);
  passTime(76_000);
  const later = await requests.changed(updated);
  expect(later[0].updated > updated).toBe(true);
  passTime(76_000);
  expect(await requests.changed(later[0].updated)).toEqual(later);
});

test.each([
  ["never", "squash", "merge"],
  ["always", "rebase", "squash"],
  ["default_on", "merge", "merge"],
])("where squashing is %s, a %s is made as a %s", async (squash_option, asked, made) => {
  const { server, team, number, merge } = await withRequest("gitlab");
  server.settings = { squash_option };
  team.pullAt(number).squash = squash_option !== "never";
  expect(await merge(asked)).toEqual({ kind: "merged" });
  expect(team.pullAt(number).method).toBe(made);
});

test("a hand-over to the train that is put off until later is canceled", async () => {
  const { server, team, merge } = await withRequest("gitlab");
  team.useQueue();
  server.intercept = ({ method }) => (method === "POST" ? { status: 202, body: [] } : undefined);
  expect(await merge()).toEqual({ kind: "try_again" });
  expect(server.requests.at(-1).path).toMatch(/cancel_merge_when_pipeline_succeeds$/);
});

test("a comment or a description never runs as a quick action", async () => {
  const { team, requests, number } = await withRequest("gitlab");
  await requests.comment(number, "Done.\n/close");
  await requests.describe(number, "/merge");
  expect(team.pullAt(number)).toMatchObject({ state: "open", body: "\\/merge" });
});

test("a token that may only read the API cannot merge", async () => {
  const { server, requests } = await withRequest("gitlab");
  server.scopes = ["read_api"];
  expect(await requests.missingRights(null, true)).toEqual(["merge (the api scope)"]);
});

test("a request for changes stands until it is withdrawn, whatever else its author's state is", async () => {
  const { server, team, requests, number } = await withRequest("gitlab");
  const decisions = async () => (await requests.reviews(number)).map((review) => review.decision);
  team.review(number, "teammate", { decision: "changes_requested" });
  team.draftReview(number, "teammate", {});
  expect(await decisions()).toEqual(["changes_requested"]);
  team.review(number, "teammate", { decision: "commented", text: "One more thing." });
  expect(await decisions()).toEqual(["changes_requested"]);
  server.intercept = ({ path }) => (path.endsWith("/reviewers") ? { body: [] } : undefined);
  expect(await decisions()).toEqual(["changes_requested"]);
});

test("a reviewer's state that changes without a note is noticed", async () => {
  const { team, requests, number } = await withRequest("gitlab");
  team.review(number, "teammate", { decision: "changes_requested" });
  expect(await requests.reviews(number)).toHaveLength(1);
  team.dismiss(number, "teammate");
  expect(await requests.reviews(number)).toEqual([]);
});

test("a later pipeline for another head does not hide the head's own", async () => {
  const { team, requests, number, head: old } = await withRequest("gitlab");
  const head = team.push(number);
  const pipeline = { ref: `refs/merge-requests/${number}/merge`, source: "merge_request_event" };
  const trial = (sha) => team.git(["commit-tree", "-p", "main", "-p", sha, "-m", "Trial", `${sha}^{tree}`]);
  team.job(number, { state: "failed", commit: trial(head), pipeline });
  team.job(number, { state: "passed", commit: trial(old), pipeline });
  expect(await requests.checks(head, number)).toMatchObject([{ state: "failed" }]);
});

test("a member who awaits approval is not trusted", async () => {
  const { server, team, requests } = await withRequest("gitlab");
  const body = { access_level: 30, state: "active", membership_state: "awaiting" };
  server.intercept = ({ path }) => (path.includes("/members/") ? { body } : undefined);
  expect(await requests.mayPush(team.logins.teammate)).toBe(false);
});

test("a project without the train's settings has none, and unreadable ones merge nothing", async () => {
  const { server, team, requests, number, merge } = await withRequest("gitlab");
  server.settings = { merge_trains_enabled: undefined, merge_pipelines_enabled: undefined };
  expect(await requests.hasQueue("main")).toBe(false);
  server.settings = { merge_trains_enabled: "yes", merge_pipelines_enabled: true };
  await expect(merge()).rejects.toMatchObject({ code: "tracker_response" });
  expect(team.pullAt(number).state).toBe("open");
});

test("an approval that is reset without a note no longer counts", async () => {
  const { server, team, requests, number } = await withRequest("gitlab");
  team.review(number, "teammate", { decision: "approved" });
  expect(await requests.reviews(number)).toMatchObject([{ decision: "approved" }]);
  server.intercept = ({ path }) => (path.endsWith("/approvals") ? { body: { approved_by: [] } } : undefined);
  expect(await requests.reviews(number)).toEqual([]);
});
