import { existsSync, readFileSync } from "node:fs";
import { buildSchema, getVariableValues, parse, validate } from "graphql";
import { expect, test } from "vitest";
import * as queries from "../../src/trackers/linear-graphql.ts";
import { startLinear } from "../support/linear-server.ts";
import { connected, identifiers } from "./connected.ts";

const SCHEMA = "../shared/data/linear-schema.graphql";
const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));

test.skipIf(!existsSync(SCHEMA))(
  "every query, with the variables that it is sent with, fits Linear's schema",
  async () => {
    const server = await startLinear();
    const { tracker, active } = await connected(server, { assignee: "me" });
    await active();
    server.add({ labels: many(30, String) });
    const [issue] = await active();
    await tracker.find("ENG-1");
    await tracker.transition(issue, "Done");
    await tracker.comment(issue, "text");
    await tracker.trustedComments(issue);
    const written = Object.values(queries).filter((value) => typeof value === "string");
    expect(new Set(server.requests.map(({ body }) => body.query))).toEqual(new Set(written));
    const schema = buildSchema(readFileSync(SCHEMA, "utf8"), { assumeValid: true });
    for (const { body } of server.requests) {
      const document = parse(body.query);
      expect(validate(schema, document)).toEqual([]);
      expect(
        getVariableValues(schema, document.definitions[0].variableDefinitions, body.variables).errors,
      ).toBeUndefined();
    }
  },
);

test("labels and blockers past a page's room are still seen, within the complexity limit", async () => {
  const server = await startLinear();
  const other = server.add({ state: "Backlog" });
  many(96, () => server.add({ labels: many(13, String) }));
  many(9, () => server.add({ related: many(30, () => other), blockedBy: [other] }));
  const issues = await (await connected(server)).active();
  expect(identifiers(issues)).toEqual(identifiers(server.issues.slice(1)));
  expect(issues.filter(({ labels }) => labels.length === 13)).toHaveLength(96);
  expect(issues.filter(({ dispatchable }) => !dispatchable)).toHaveLength(9);
  expect(Math.max(...server.requests.map(({ complexity }) => complexity))).toBeLessThanOrEqual(10_000);
});

test("a short list is polled with a small page, and is still whole when it grows", async () => {
  const server = await startLinear();
  server.add();
  const { active } = await connected(server);
  await active();
  await active();
  expect(server.requests[1].complexity).toBeLessThan(1000);
  many(40, () => server.add());
  expect(await active()).toHaveLength(41);
});

test("an issue of another project is neither listed, refreshed nor found", async () => {
  const server = await startLinear();
  const { id, identifier } = server.add({ project: "other" });
  const { tracker, active } = await connected(server);
  expect(await active()).toEqual([]);
  expect(await tracker.byIds([id])).toEqual([]);
  expect(await tracker.find(identifier)).toBeUndefined();
});

test("a misspelt project is looked up once and warned of at each poll, and an empty one is not", async () => {
  const server = await startLinear();
  const [misspelt, empty] = [await connected(server, { provider: { project_slug: "dmeo" } }), await connected(server)];
  for (const { active } of [misspelt, misspelt, empty]) expect(await active()).toEqual([]);
  expect(misspelt.warnings).toEqual(Array(2).fill(expect.stringContaining("project_slug")));
  expect(empty.warnings).toEqual([]);
  expect(server.requests.filter(({ body }) => body.query === queries.PROJECT)).toHaveLength(2);
});

test("only the assignee's issues are dispatchable, and `me` is looked up once", async () => {
  const server = await startLinear();
  for (const assignee of ["user-me", "user-2", null]) server.add({ assignee });
  const dispatchable = async ({ active }) => (await active()).map((issue) => issue.dispatchable);
  const mine = await connected(server, { assignee: "me" });
  await mine.active();
  expect(await dispatchable(mine)).toEqual([true, false, false]);
  expect(server.requests.filter(({ body }) => body.query === queries.VIEWER)).toHaveLength(1);
  expect(await dispatchable(await connected(server, {}, { ...server.env, LINEAR_ASSIGNEE: "user-2" }))).toEqual([
    false,
    true,
    false,
  ]);
  const unset = await connected(server, { assignee: "$WHO" });
  expect(await dispatchable(unset)).toEqual([true, true, true]);
  expect(unset.warnings).toEqual([expect.stringContaining("$WHO")]);
});

test("a blocker does not hold back work that has begun", async () => {
  const server = await startLinear();
  server.add({ state: "In Progress", blockedBy: [server.add({ state: "Backlog" })], priority: 2 });
  expect(await (await connected(server)).active()).toMatchObject([
    { dispatchable: true, priority: 2, blocked_by: [{}] },
  ]);
});

test("a transition to a state that the team lacks lists those that it has", async () => {
  const server = await startLinear();
  server.add();
  const { tracker, active } = await connected(server);
  await expect(tracker.transition((await active())[0], "Shipped")).rejects.toMatchObject({
    code: "invalid_tracker_config",
    message: expect.stringMatching(/"Shipped".*"Human Review"/),
  });
});

test.each([
  [{ code: "INPUT_ERROR", type: "invalid input" }, "tracker_response", false],
  [{ code: "INTERNAL_SERVER_ERROR", type: "internal error" }, "tracker_response", true],
  [{ code: "FORBIDDEN" }, "tracker_auth", false],
  [{ code: "RATELIMITED" }, "tracker_rate_limited", true],
])("an error %j inside a 200 fails the call, even beside data", async (extensions, code, retryable) => {
  const server = await startLinear();
  const data = { issues: { nodes: [], pageInfo: { hasNextPage: false } } };
  server.intercept = () => ({ body: { data, errors: [{ message: "No", extensions }] } });
  await expect((await connected(server)).active()).rejects.toMatchObject({ code, retryable });
});

test("the tool takes a bare query or variables, and keeps the body of a GraphQL error", async () => {
  const server = await startLinear();
  server.add({ title: '"code":"RATELIMITED"' });
  const [tool] = (await connected(server)).tracker.tools();
  expect(await tool.call("{ viewer { id } }")).toEqual({
    success: true,
    output: { data: { viewer: { id: "user-me" } } },
  });
  const query = "query ($id: String!) { issue(id: $id) { title } }";
  expect(await tool.call({ query, variables: { id: "ENG-1" } })).toMatchObject({ success: true });
  expect(await tool.call({ query, variables: { id: "ENG-2" } })).toMatchObject({
    success: false,
    output: { errors: [{ message: "Entity not found: Issue" }] },
  });
});
