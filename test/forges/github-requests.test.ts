import { expect, test } from "vitest";
import { graphqlUrl } from "../../src/forges/github/graphql.ts";
import { listen } from "../support/tracker-server.ts";
import { withRequest } from "./scripted.ts";

const workflow = (head_sha, id, fields) => ({
  ...{ id, head_sha, name: "CI", workflow_id: 1, event: "pull_request", check_suite_id: id, status: "completed" },
  ...fields,
});

test("each conclusion has its meaning, and a job held back by billing has not run", async () => {
  const { team, number, states, checks } = await withRequest("github");
  const meanings = {
    ...{ success: "passed", neutral: "passed", skipped: "passed", failure: "failed", timed_out: "failed" },
    ...{ cancelled: "not_run", action_required: "not_run", stale: "not_run", startup_failure: "not_run" },
  };
  for (const name of Object.keys(meanings)) team.job(number, { name, state: "passed", fields: { conclusion: name } });
  const message = "The job was not started because your account is locked due to a billing issue.";
  team.job(number, { name: "billing", state: "failed", annotations: [{ path: ".github", message }] });
  expect(await states()).toEqual({ ...meanings, billing: "not_run" });
  expect((await checks()).at(-1).description).toBe(message);
});

test.each([
  [
    { status: "in_progress", conclusion: null },
    { unit: "passed", CI: "pending" },
  ],
  [{ conclusion: "startup_failure" }, { unit: "passed", CI: "not_run" }],
  [{ conclusion: "action_required" }, { unit: "passed", CI: "not_run" }],
  [{ conclusion: "success" }, { unit: "passed" }],
])("a workflow that is %j shows what its jobs do not", async (fields, expected) => {
  const { server, team, number, head, states } = await withRequest("github");
  team.job(number, { state: "passed", suite: 1 });
  server.workflows = [workflow(head, 1, fields)];
  expect(await states()).toEqual(expected);
});

test("a workflow's later run replaces its earlier one, but not another workflow's job of the same name", async () => {
  const { server, team, number, head, checks } = await withRequest("github");
  for (const [index, state] of ["canceled", "failed", "passed"].entries())
    team.job(number, { state, suite: index + 1 });
  server.workflows = [
    workflow(head, 1, { conclusion: "cancelled" }),
    workflow(head, 2, { conclusion: "failure", workflow_id: 2 }),
    workflow(head, 3, { conclusion: "success" }),
  ];
  expect(await checks()).toMatchObject([{ state: "failed" }, { state: "passed" }]);
});

test("a log ends at its error, and has its annotations last", async () => {
  const { team, requests, number, checks } = await withRequest("github");
  const annotations = [{ path: "a.ts", start_line: 3, annotation_level: "failure", message: "Unused" }];
  const log = "##[group]Run lint\n##[endgroup]\n##[error]Exit code 1.\nPost job cleanup.\ngit version";
  team.job(number, { state: "failed", log, annotations });
  const output = { title: "Coverage fell", summary: "By 2%", annotations_count: 0 };
  team.job(number, { name: "coverage", state: "failed", fields: { app: { slug: "coverage" }, output } });
  team.job(number, { name: "expired", state: "failed" });
  expect(await Promise.all((await checks()).map(requests.log))).toEqual([
    "Run lint\n##[error]Exit code 1.\n\na.ts:3: failure: Unused",
    "By 2%",
    null,
  ]);
});

test("a log's link gets no token, is followed only over HTTP and not for ever, and is in no message", async () => {
  const { server, team, requests, number, checks } = await withRequest("github");
  team.job(number, { state: "failed", log: "" });
  const [check] = await checks();
  const answers = { "/log": { body: "Stored" }, "/loop": { status: 302, headers: { location: "/loop" } } };
  const storage = await listen(({ path }) => answers[path] ?? { status: 403 });
  const logAt = (location) => {
    server.intercept = ({ path }) => (path.endsWith("/logs") ? { status: 302, headers: { location } } : undefined);
    return requests.log(check);
  };
  expect(await logAt(`${storage.url}/log`)).toBe("Stored");
  await expect(logAt(`${storage.url}/loop`)).rejects.toThrow(/not followed/);
  await expect(logAt("data:text/plain,log")).rejects.toThrow(/not followed/);
  const message = `${new URL(storage.url).host} answered 403 for a log of GitHub`;
  await expect(logAt(`${storage.url}/expired?sig=signed`)).rejects.toMatchObject({ message, retryable: true });
  expect(JSON.stringify(storage.requests)).not.toContain(server.token);
});

test("a comment on a line that has since changed keeps the line that it had", async () => {
  const { team, requests, number, path } = await withRequest("github");
  team.review(number, "teammate", {
    decision: "commented",
    comments: [{ path, line: 2, text: "Hm.", outdated: true }],
  });
  expect(await requests.reviews(number)).toMatchObject([{ comments: [{ line: 2 }] }]);
});

test("GraphQL's spent quota pauses GraphQL alone, and a server without queues has none", async () => {
  const { server, requests, checks } = await withRequest("github");
  const failWith = (error) => {
    server.intercept = ({ path }) => (path === "/api/graphql" ? { body: { errors: [error] } } : undefined);
  };
  failWith({ message: "Field 'mergeQueue' doesn't exist", extensions: { code: "undefinedField" } });
  expect(await requests.hasQueue("main")).toBe(false);
  failWith({ type: "RATE_LIMITED", message: "API rate limit exceeded" });
  await expect(requests.self()).rejects.toMatchObject({ code: "tracker_rate_limited" });
  expect(await checks()).toEqual([]);
});

test("GraphQL is found beside the REST API", () => {
  expect(graphqlUrl("https://api.github.com")).toBe("https://api.github.com/graphql");
  expect(graphqlUrl("https://git.example.com/api/v3/")).toBe("https://git.example.com/api/graphql");
});

test.each([{ conclusion: "skipped" }, { conclusion: "success", head_branch: "other" }])(
  "a later run with %j hides no failure",
  async (fields) => {
    const { server, team, number, head, states } = await withRequest("github");
    team.job(number, { state: "failed", suite: 1 });
    server.workflows = [
      workflow(head, 1, { conclusion: "failure", head_branch: "change" }),
      workflow(head, 2, { head_branch: "change", ...fields }),
    ];
    expect(await states()).toEqual({ unit: "failed" });
  },
);

test("statuses past the first page are found by their count", async () => {
  const { team, head, states } = await withRequest("github");
  for (let index = 0; index < 100; index++) team.check(head, { name: `check ${index}`, state: "passed" });
  team.check(head, { name: "last", state: "failed" });
  expect(await states()).toMatchObject({ last: "failed" });
});

test.each(["approved", "changes_requested"])("dismissing a later %s brings no approval back", async (decision) => {
  const { team, requests, number } = await withRequest("github");
  team.review(number, "teammate", { decision: "approved" });
  team.review(number, "teammate", { decision });
  team.dismiss(number, "teammate");
  expect(await requests.reviews(number)).toMatchObject([{ decision: "commented" }]);
});

test.each([{ submitted_at: "soon" }, { submitted_at: undefined }, { user: {} }, { user: { login: "ci[bot]" } }])(
  "a review with %o is refused, since its order or its author would be a guess",
  async (fields) => {
    const { server, requests, number } = await withRequest("github");
    const user = { login: "someone", type: "User" };
    const review = { id: 1, user, state: "CHANGES_REQUESTED", submitted_at: "2026-01-01T00:00:00Z", ...fields };
    server.intercept = ({ path }) => (path.endsWith("/reviews") ? { body: [review] } : undefined);
    await expect(requests.reviews(number)).rejects.toMatchObject({ code: "tracker_response" });
  },
);

test("a queue that has yet to work out whether it can merge is tried again", async () => {
  const { team, merge } = await withRequest("github");
  team.useQueue().undecided = true;
  expect(await merge()).toEqual({ kind: "try_again" });
});
