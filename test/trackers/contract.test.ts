import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startAsana } from "../support/asana-server.ts";
import { startScriptedGitea } from "../support/gitea-server.ts";
import { startGithub } from "../support/github-server.ts";
import { startGitlab } from "../support/gitlab-server.ts";
import { startJira } from "../support/jira-server.ts";
import { startLinear } from "../support/linear-server.ts";
import { listen } from "../support/tracker-server.ts";
import { connected, identifiers } from "./connected.ts";

const rest = (path) => ({ method: "GET", path });
const numbered = { isLater: ({ query }) => query.page > 1, done: "closed" };

/** `isLater` tells a request for a page after the first, and `pages` are replies with broken paging. */
const SERVICES = {
  linear: {
    start: startLinear,
    pageSize: 250,
    done: "Done",
    tool: "linear_graphql",
    input: { query: '{ issue(id: "ENG-1") { title } }' },
    isLater: ({ body }) => body.variables.after,
    endless: { body: { data: { issues: { nodes: [], pageInfo: { hasNextPage: true, endCursor: "same" } } } } },
    cursorless: { body: { data: { issues: { nodes: [], pageInfo: { hasNextPage: true, endCursor: null } } } } },
  },
  github: {
    ...numbered,
    start: startGithub,
    pageSize: 100,
    tool: "github_api",
    input: rest("/repos/acme/widgets/issues/1"),
  },
  gitlab: {
    ...numbered,
    start: startGitlab,
    pageSize: 100,
    tool: "gitlab_api",
    input: rest("/projects/acme%2Fwidgets/issues/1"),
  },
  gitea: {
    ...numbered,
    start: startScriptedGitea,
    pageSize: 50,
    tool: "gitea_api",
    input: rest("/repos/acme/widgets/issues/1"),
  },
  jira: {
    start: startJira,
    pageSize: 100,
    done: "Done",
    tool: "jira_rest",
    input: rest("/rest/api/3/issue/OPS-1"),
    isLater: ({ body }) => body.nextPageToken,
    endless: { body: { issues: [], isLast: false, nextPageToken: "same" } },
    cursorless: { body: { issues: [], isLast: false } },
  },
  asana: {
    start: startAsana,
    pageSize: 100,
    done: "Done",
    tool: "asana_api",
    input: rest("/tasks/5001"),
    isLater: ({ query }) => query.offset,
    endless: { body: { data: [], next_page: { offset: "same" } } },
    cursorless: { body: { data: [], next_page: {} } },
  },
};

const closed = { title: "T", state: "closed" };
const state = { name: "S" };
const BAREST = {
  linear: {
    data: {
      issues: { nodes: [{ id: "id-1", identifier: "ENG-1", title: "T", state }], pageInfo: { hasNextPage: false } },
    },
  },
  github: { ...closed, number: 1 },
  gitlab: { ...closed, iid: 1 },
  gitea: { ...closed, number: 1 },
  jira: { issues: [{ id: "10001", key: "OPS-1", fields: { summary: "T", status: state, project: { key: "OPS" } } }] },
  asana: {
    data: {
      gid: "5001",
      name: "T",
      completed: false,
      memberships: [{ project: { gid: "1200000000000001" }, section: { gid: "7", ...state } }],
    },
  },
};

describe.each(Object.keys(SERVICES))("%s", (kind) => {
  const {
    endless = { body: [], headers: { link: '<?page=2>; rel="next"' } },
    cursorless = { body: [], headers: { link: '<http://>; rel="next"' } },
    ...service
  } = SERVICES[kind];

  async function world(count = 1, fields = {}) {
    const server = await service.start();
    for (let n = 0; n < count; n++) server.add(fields);
    return { server, first: server.issues[0], ...(await connected(server)) };
  }

  test("connecting, and asking for nothing, make no request", async () => {
    const { server, tracker } = await world();
    expect(await tracker.inStates([])).toEqual([]);
    expect(await tracker.byIds([])).toEqual([]);
    expect(server.requests).toEqual([]);
  });

  test("a list and a refresh give the same normalized issue", async () => {
    const { first, tracker, active } = await world(1, { description: "Ünïcode ✓", labels: [" Bug ", "bug", "UI"] });
    const [issue] = await active();
    expect(issue).toMatchObject({
      id: first.id,
      identifier: first.identifier,
      title: "Issue 1",
      description: "Ünïcode ✓",
      state: first.state,
      labels: ["bug", "ui"],
      author: "author-1",
      assignee_id: null,
      blocked_by: [],
      dispatchable: true,
      url: expect.stringMatching(/^http/),
      created_at: "2026-01-01T00:00:01.000Z",
    });
    expect(await tracker.byIds([first.id, first.id])).toEqual([issue]);
  });

  test("unusable optional fields are null or empty, and do not hide the issue", async () => {
    const { active } = await world(1, { description: null, labels: [7, "ok"], author: null, createdAt: "soon" });
    const labels = kind === "linear" ? ["7", "ok"] : ["ok"];
    expect(await active()).toMatchObject([{ description: null, labels, author: null, created_at: null }]);
  });

  test("a record with nothing but its required fields is read", async () => {
    const { server, first, tracker } = await world();
    server.intercept = () => ({ body: BAREST[kind] });
    expect(await tracker.byIds([first.id])).toMatchObject([
      { id: first.id, title: "T", description: null, labels: [] },
    ]);
  });

  test("only the states that were asked for are listed, in any letter case", async () => {
    const { server, first, tracker } = await world();
    const finished = server.add({ state: service.done });
    expect(identifiers(await tracker.inStates([first.state.toUpperCase()]))).toEqual([first.identifier]);
    expect(identifiers(await tracker.inStates([service.done]))).toEqual([finished.identifier]);
    expect(await tracker.inStates([first.state, service.done])).toHaveLength(2);
  });

  test("several pages come whole, in the service's order, at its largest size", async () => {
    const { server, active } = await world(service.pageSize * 2 + 1);
    const listed = identifiers(await active());
    expect(kind === "gitea" ? listed.toReversed() : listed).toEqual(identifiers(server.issues));
    expect(server.requests.filter(service.isLater)).toHaveLength(2);
  });

  test("a refresh of more ids than a page holds gives them all", async () => {
    const { server, tracker } = await world(service.pageSize + 1, { state: service.done });
    expect(identifiers(await tracker.byIds(server.issues.map(({ id }) => id)))).toEqual(identifiers(server.issues));
  });

  test("a project without issues is an empty list", async () => {
    expect(await (await world(0)).active()).toEqual([]);
  });

  test.each([
    ["a 500", { status: 500, body: "oops" }, "tracker_status"],
    ["an empty body", { body: "" }, "tracker_response"],
    ["a login page", { body: "<html>Sign in</html>" }, "tracker_response"],
    ["an empty object", { body: {} }, "tracker_response"],
    ["a 404", { status: 404 }, "tracker_status"],
  ])("%s on a later page fails the list, and never shortens it", async (_, reply, code) => {
    const { server, active } = await world(service.pageSize + 1, { updatedAt: "2026-01-01T00:00:00Z" });
    server.intercept = (request) => (service.isLater(request) ? reply : undefined);
    await expect(active()).rejects.toMatchObject({ name: "TrackerError", code, retryable: reply.status === 500 });
  });

  test("a connection that breaks in the middle of a reply fails the call", async () => {
    const { server, active } = await world();
    server.intercept = (_, response) => {
      response.writeHead(200, { "content-length": 100 }).write("[]", () => response.destroy());
      return "hang";
    };
    await expect(active()).rejects.toMatchObject({ code: "tracker_request", retryable: true });
  });

  test("pages that never end, or do not say where the next starts, are a paging error", async () => {
    const { server, active } = await world();
    for (const reply of [endless, cursorless]) {
      server.intercept = ({ path }) => (path.endsWith("/statuses") ? undefined : reply);
      await expect(active()).rejects.toMatchObject({ code: "tracker_pagination" });
    }
  });

  test.each([
    ["a blank title", { title: " " }, /must not be blank/],
    ["a body over the limit", { description: "x".repeat(1024 * 1024 + 1) }, /over the limit of 1 MB/],
  ])("a record with %s is left out of a list with one warning, and fails a refresh", async (_, fields, reason) => {
    const { server, first, tracker, active, warnings } = await world();
    const bad = server.add(fields);
    await active();
    expect(identifiers(await active())).toEqual([first.identifier]);
    expect(warnings).toEqual([expect.stringMatching(reason)]);
    await expect(tracker.byIds([first.id, bad.id])).rejects.toMatchObject({ code: "tracker_response" });
  });

  test("a deleted issue is left out of a refresh", async () => {
    const { server, first, tracker } = await world();
    const gone = server.add({ deleted: true });
    expect(identifiers(await tracker.byIds([gone.id, first.id]))).toEqual([first.identifier]);
  });

  test("a project that is no longer found does not look like deleted issues", async () => {
    const { server, first, tracker } = await world();
    server.intercept = ({ path }) => (path.endsWith("bulkfetch") ? { body: { issues: [] } } : { status: 404 });
    await expect(tracker.byIds([first.id])).rejects.toMatchObject({ code: "tracker_status" });
  });

  test("an issue is found by its identifier in any state, and other text finds nothing", async () => {
    const { first, tracker } = await world(2, { state: service.done });
    expect(await tracker.find(` ${first.identifier.toLowerCase()} `)).toMatchObject({ id: first.id });
    for (const text of [`${first.identifier}99`, "../../user", ""]) expect(await tracker.find(text)).toBeUndefined();
  });

  test("an unfinished blocker holds an issue back until it is finished", async () => {
    const { server, first, tracker, active } = await world();
    const blocked = server.add({ blockedBy: [first] });
    const byId = Object.fromEntries((await active()).map((issue) => [issue.id, issue]));
    expect(byId[first.id]).toMatchObject({ dispatchable: true, blocked_by: [] });
    expect(byId[blocked.id]).toMatchObject({
      dispatchable: false,
      blocked_by: [{ id: first.id, identifier: first.identifier, state: first.state }],
    });
    first.state = service.done;
    expect((await active())[0]).toMatchObject({ id: blocked.id, dispatchable: true });
    expect(await tracker.byIds([blocked.id])).toMatchObject([{ dispatchable: true }]);
  });

  test("a transition moves the issue, twice over without harm, and a comment arrives as written", async () => {
    const { first, tracker, active } = await world();
    const [issue] = await active();
    await tracker.transition(issue, service.done.toUpperCase());
    await tracker.transition(issue, service.done);
    const text = 'Parked: "quotes" } $x \\ <b>\nsecond line\n\n✓';
    await tracker.comment(issue, text);
    expect(first).toMatchObject({ state: service.done, comments: [text] });
  });

  test("a login page in answer to a write is no transition and no comment", async () => {
    const { server, tracker, active } = await world();
    const [issue] = await active();
    server.intercept = ({ method }) => (method === "GET" ? undefined : { body: "<html>Sign in</html>" });
    await expect(tracker.transition(issue, service.done)).rejects.toMatchObject({ code: "tracker_response" });
    await expect(tracker.comment(issue, "x")).rejects.toMatchObject({ code: "tracker_response" });
  });

  test("a wrong token, and a plain 401, are errors of authentication", async () => {
    const { server, first, active } = await world();
    const wrong = await connected(server, {}, { [Object.keys(server.env)[0]]: "another-token" });
    await expect(wrong.active()).rejects.toMatchObject({ code: "tracker_auth", retryable: false });
    await expect(wrong.tracker.byIds([first.id])).rejects.toMatchObject({ code: "tracker_auth" });
    server.intercept = () => ({ status: 401 });
    await expect(active()).rejects.toMatchObject({ code: "tracker_auth" });
  });

  test.each([
    ["the service's own refusal", (server, time) => server.throttled(time)],
    ["a plain 429", () => ({ status: 429, headers: { "retry-after": "120" } })],
  ])("after %s nothing is sent until the reset, by tools either", async (_, refusal) => {
    const { server, tracker, active } = await world();
    const [issue] = await active();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.UTC(2026, 5, 1) });
    onTestFinished(() => vi.useRealTimers());
    const resetAt = Date.now() + 120_000;
    server.intercept = () => refusal(server, resetAt);
    await expect(active()).rejects.toMatchObject({ code: "tracker_rate_limited", retryable: true, resetAt });
    server.intercept = () => undefined;
    server.requests.length = 0;
    vi.setSystemTime(resetAt - 1);
    await expect(tracker.comment(issue, "x")).rejects.toMatchObject({ code: "tracker_rate_limited", resetAt });
    expect(await tracker.tools(issue)[0].call(service.input)).toMatchObject({ success: false });
    expect(server.requests).toEqual([]);
    vi.setSystemTime(resetAt);
    expect(await active()).toHaveLength(1);
  });

  test("a hung connection ends at the deadline", async () => {
    const { server, active } = await world();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    server.intercept = () => {
      vi.advanceTimersByTime(30_000);
      return "hang";
    };
    const message = expect.stringContaining("no answer within 30 s");
    await expect(active()).rejects.toMatchObject({ code: "tracker_request", retryable: true, message });
  });

  test("shutdown abandons a request that is under way", async () => {
    const { server, active, shutdown } = await world();
    server.intercept = () => {
      shutdown.abort();
      return "hang";
    };
    await expect(active()).rejects.toMatchObject({ code: "tracker_request", message: expect.stringMatching(/abort/) });
  });

  test("the tool calls the service with the token, and bad input is a result", async () => {
    const { server, tracker, active } = await world();
    const [tool] = tracker.tools((await active())[0]);
    expect(tool).toMatchObject({ name: service.tool, inputSchema: { type: "object" } });
    const result = await tool.call(service.input);
    expect(result.success).toBe(true);
    expect(JSON.stringify(result.output)).toContain("Issue 1");
    server.requests.length = 0;
    for (const input of [null, 3, {}, "", { query: " " }, { method: "TRACE", path: "/" }]) {
      expect(await tool.call(input)).toEqual({ success: false, output: { error: { message: expect.any(String) } } });
    }
    expect(server.requests).toEqual([]);
  });

  test("a redirect is never followed", async () => {
    const { server, tracker, active } = await world();
    const [tool] = tracker.tools((await active())[0]);
    const other = await listen(() => ({ body: [] }));
    server.intercept = () => ({ status: 307, headers: { location: other.url } });
    await expect(active()).rejects.toThrow(/Redirects are not followed/);
    expect(await tool.call(service.input)).toMatchObject({ success: false });
    expect(other.requests).toEqual([]);
  });

  test("a service that repeats the token gets it into no error and no tool result", async () => {
    const { server, tracker, active } = await world();
    const [tool] = tracker.tools((await active())[0]);
    for (const status of [200, 400, 401, 500]) {
      let sent = "";
      server.intercept = ({ headers }) => {
        sent = headers.authorization ?? headers["private-token"];
        return { status, body: { errors: [{ message: `you sent ${sent}, or ${server.token}` }] } };
      };
      const result = await tool.call(service.input);
      const seen = inspect([await active().catch((error) => error), result], { depth: null });
      expect(seen).toContain("[redacted]");
      expect(seen).not.toContain(server.token);
      expect(seen).not.toContain(sent.split(" ").at(-1));
    }
  });

  if (kind === "linear") return;

  test("the tool reaches nothing outside the configured API", async () => {
    const { server, tracker, active } = await world();
    const [tool] = tracker.tools((await active())[0]);
    const other = await listen(() => ({ body: {} }));
    const { host } = new URL(other.url);
    const root = kind === "jira" ? "/rest/api/3" : "";
    server.requests.length = 0;
    const climbs = ["/../x", "/a/../../x", "/%2e%2e/x", "/..%2fx", "/a%2F..%2F..%2Fx", "/..;/x", "/..\\x", "/.\t./x"];
    for (const path of [other.url, `//${host}/`, `@${host}/`, `/\\${host}`, ...climbs.map((climb) => root + climb)]) {
      expect(await tool.call(rest(path)), path).toMatchObject({ success: false, output: { error: {} } });
    }
    expect(server.requests).toEqual([]);
    expect(other.requests).toEqual([]);
  });

  test("the tool passes on a query and a body, and gives a refusal's status", async () => {
    const { server, tracker, active } = await world();
    const [tool] = tracker.tools((await active())[0]);
    const key = kind === "github" ? "params" : "query";
    expect(Object.keys(tool.inputSchema.properties)).toEqual(["method", "path", key, "body"]);
    const input = {
      method: "post",
      path: `${service.input.path}/none`,
      [key]: { q: "a&b", n: [1, 2] },
      body: { a: "é" },
    };
    expect(await tool.call(input)).toMatchObject({ success: false, output: { status: 404 } });
    expect(server.requests.at(-1)).toMatchObject({ method: "POST", body: { a: "é" } });
    expect(server.requests.at(-1).url.search).toBe("?q=a%26b&n=1&n=2");
  });
});
