import { expect, test } from "vitest";
import * as z from "zod";
import { isForgeKind } from "../../src/forges/forge.ts";
import { ApiClients } from "../../src/http/client.ts";
import { providerSecrets } from "../../src/http/providers.ts";
import { resolveTracker, trackerBlockSchema } from "../../src/trackers/settings.ts";
import { connectTracker } from "../../src/trackers/tracker.ts";

const resolve = (block) => resolveTracker(trackerBlockSchema.parse(block));
const connect = (block, env) =>
  connectTracker(resolve(block).settings, { env, warn() {}, clients: new ApiClients(AbortSignal.abort()) });

const linear = { kind: "linear", project_slug: "demo" };
const github = { kind: "github", provider: { repo: "acme/widgets" } };
const states = { active_states: ["To Do"], terminal_states: ["Done"] };

test("the default is the local tracker, with its transitions", () => {
  expect(resolve({})).toEqual({
    problems: [],
    settings: {
      kind: "local",
      provider: {},
      activeStates: ["Todo", "In Progress"],
      terminalStates: ["Done", "Canceled"],
      requiredLabels: [],
      allowedAuthors: null,
      comments: false,
      excludedLabels: [],
      transitions: { start: "In Progress", success: "Review", parked: null, merged: null },
    },
  });
});

test("a local default gives way to the workflow's own states and transitions", () => {
  const { settings, problems } = resolve({ active_states: ["Todo"], transitions: { success: "", parked: "Draft" } });
  expect(problems).toEqual([]);
  expect(settings.transitions).toEqual({ start: null, success: null, parked: "Draft", merged: null });
});

test("provider wins over the flat keys, numbers become text, and variables stay as written", () => {
  const provider = { "project-slug": 123456789012, assignee: null };
  const { settings, problems } = resolve({ ...linear, kind: " Linear", api_key: "$KEY", assignee: "me", provider });
  expect(problems).toEqual([]);
  expect(settings.provider).toEqual({ project_slug: "123456789012", api_key: "$KEY", assignee: "me" });
  expect(settings.terminalStates).toEqual(["Closed", "Cancelled", "Canceled", "Duplicate", "Done"]);
  expect(settings.transitions).toEqual({ start: null, success: null, parked: null, merged: null });
});

test("a list may be one text with commas", () => {
  const block = {
    ...linear,
    active_states: "Todo, Rework",
    required_labels: [" Agent ", "agent", 2026],
    allowed_authors: "a",
  };
  expect(resolve(block).settings).toMatchObject({
    activeStates: ["Todo", "Rework"],
    requiredLabels: ["agent", "2026"],
    allowedAuthors: ["a"],
  });
});

test.each([
  { kind: "linear", project_slug: "$SLUG", endpoint: "http://linear.example/graphql" },
  { kind: "github", provider: { repo: "acme/widgets", token: "$GITHUB_TOKEN" }, active_states: ["Open"] },
  { kind: "github", transitions: { start: "working", success: "closed", parked: "stuck" } },
  { kind: "gitlab", provider: { project_path: "group/sub/name", api_url: "http://localhost:8080/api/v4" } },
  { kind: "gitea", provider: { base_url: "http://git.example:3000", repo: "acme/widgets" } },
  { kind: "jira", provider: { project_key: "OPS" }, ...states },
  { kind: "asana", provider: { project_gid: 12 }, ...states },
])("a good block has no problems, with no environment: %j", (block) => {
  expect(resolve(block).problems).toEqual([]);
});

test.each([
  [{ kind: "trello" }, "kind", /`trello`; use one of local, linear/, "unsupported_tracker_kind"],
  [{ kind: "githb" }, "kind", /did you mean `github`/, "unsupported_tracker_kind"],
  [{ kind: "constructor" }, "kind", /unknown/, "unsupported_tracker_kind"],
  [{ kind: "linear" }, "provider.project_slug", /needs `tracker.provider.project_slug`/],
  [{ ...linear, project_slug: " " }, "project_slug", /is empty/],
  [{ kind: "linear", provider: { project_slug: ["a"] } }, "provider.project_slug", /must be text/],
  [{ ...linear, endpoint: "api.linear.app" }, "endpoint", /starts with https/],
  [{ ...linear, endpoint: "https://user:word@linear.example" }, "endpoint", /no user name/],
  [{ ...linear, transitions: { start: "In Progres" } }, "transitions.start", /stop itself; did you mean `In Progress`/],
  [{ kind: "github", provider: { repo: "https://github.com/a/b" } }, "provider.repo", /owner\/name/],
  [{ kind: "github", provider: { repo: "a/.." } }, "provider.repo", /owner\/name/],
  [{ kind: "github", provider: { api_url: "http://127.0.0.1.example" } }, "provider.api_url", /https/],
  [{ ...github, active_states: ["open", "Todo"] }, "active_states.1", /only `open`/],
  [{ ...github, transitions: { start: "closed" } }, "transitions.start", /stop itself/],
  [{ ...github, transitions: { start: "Agent", parked: "agent" } }, "transitions.start", /stop itself/],
  [{ ...github, required_labels: ["ok"], transitions: { success: "OK" } }, "transitions.success", /required/],
  [{ kind: "gitlab", transitions: { parked: "a,b" } }, "transitions.parked", /comma/],
  [{ kind: "jira", provider: { project_key: "A" }, active_states: ["A"] }, "terminal_states", /needs/],
])("%j is an error at %s", (block, path, message, code = "invalid_tracker_config") => {
  const found = resolve(block).problems.map((finding) => ({ ...finding, path: finding.path.join(".") }));
  expect(found).toEqual([{ severity: "error", code, path, message: expect.stringMatching(message) }]);
});

test.each([
  [{ kind: "github", provider: { rep: "a/b" } }, "provider.rep", /did you mean `repo`/],
  [{ ...github, project_slug: "demo" }, "project_slug", /ignores/],
  [{ project_slug: "demo" }, "project_slug", /set `tracker.kind`/],
  [{ ...linear, api_key: "lin_api_abc" }, "api_key", /^(?!.*lin_api_abc).*write `\$LINEAR_API_KEY`/],
  [{ ...linear, active_states: ["Done"] }, "active_states.0", /also a terminal/],
  [{ ...linear, active_states: [] }, "active_states", /no issue/],
  [{ ...linear, required_labels: [" "] }, "required_labels", /blank/],
  [{ ...linear, allowed_authors: [] }, "allowed_authors", /no issue/],
])("%j is a warning at %s", (block, path, message) => {
  const found = resolve(block).problems.map((finding) => ({ ...finding, path: finding.path.join(".") }));
  expect(found).toMatchObject([{ severity: "warning", path, message: expect.stringMatching(message) }]);
});

test("every key is described in the JSON Schema", () => {
  const { properties } = z.toJSONSchema(trackerBlockSchema, { io: "input" });
  const keys = Object.entries({ ...properties, ...properties.transitions.properties });
  expect(keys.filter(([, schema]) => !schema.description)).toEqual([]);
});

test("only the three forges host code", () => {
  const kinds = ["local", "linear", "github", "gitlab", "jira", "asana", "gitea"];
  expect(kinds.filter(isForgeKind)).toEqual(["github", "gitlab", "gitea"]);
});

test("secrets are the default variable, the configured one and a literal token", () => {
  const env = { LINEAR_API_KEY: "one\n", MINE: "two", SLUG: "demo", GITLAB_ACCESS_TOKEN: "three" };
  const secrets = (block) => providerSecrets(resolve(block).settings, env);
  expect(secrets({ ...linear, api_key: "${MINE}", project_slug: "$SLUG" })).toEqual({
    names: ["LINEAR_API_KEY", "MINE"],
    values: ["one", "two"],
  });
  expect(secrets({ kind: "github", provider: { token: "four" } })).toEqual({
    names: ["GITHUB_TOKEN"],
    values: ["four"],
  });
  expect(secrets({ kind: "gitlab" })).toEqual({ names: ["GITLAB_ACCESS_TOKEN", "GITLAB_PAT"], values: ["three"] });
  expect(secrets({})).toEqual({ names: [], values: [] });
});

test.each([
  [linear, {}, "missing_tracker_secret", /set the variable LINEAR_API_KEY/],
  [{ ...linear, api_key: "$MINE" }, { MINE: "", LINEAR_API_KEY: "k" }, "missing_tracker_secret", /MINE/],
  [{ ...linear, project_slug: "$SLUG" }, { LINEAR_API_KEY: "k" }, "invalid_tracker_config", /SLUG/],
  [{ ...linear, endpoint: "$URL" }, { LINEAR_API_KEY: "k" }, "invalid_tracker_config", /URL/],
  [linear, { LINEAR_API_KEY: "top\nsecret" }, "invalid_tracker_config", /^(?!.*secret).*one line/s],
  [{ kind: "github" }, { GITHUB_TOKEN: "k" }, "invalid_tracker_config", /GITHUB_REPO/],
  [
    { kind: "jira", ...states },
    { JIRA_BASE_URL: "http://jira.example" },
    "invalid_tracker_config",
    /JIRA_BASE_URL.*https/,
  ],
])("connecting %j with %j says what to set", async (block, env, code, message) => {
  await expect(connect(block, env)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});
