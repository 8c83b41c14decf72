import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { InnerSandboxWatch } from "../../src/agents/inner-sandbox.ts";
import { describeNeeds } from "../../src/agents/needs/describe.ts";
import { codexBlockSchema, resolveAgent } from "../../src/agents/settings.ts";

const KEY = "sk-planted-key";
const RELAY = "http://127.0.0.1:1";
const OPENCODE = { kind: "acp", command: "opencode acp" };

/** `files` are by their paths in the home folder. `inside` is all that the sandbox is given. */
function needsOf(table, env = {}, files = {}) {
  const relayed = [];
  const needs = describeNeeds(resolveAgent("worker", table, codexBlockSchema.parse({}), "/repo"), {
    env: { ...env, ...table.env },
    home: "/home/me",
    projectDirs: ["/repo"],
    read(path) {
      const file = files[path.replace("/home/me/", "")];
      return typeof file === "object" ? JSON.stringify(file) : file;
    },
    relay: (endpoint) => ({ url: RELAY, key: `placeholder-${relayed.push(endpoint)}` }),
  });
  return { ...needs, relayed, inside: JSON.stringify(needs) };
}

const provider = (line) => ({
  ".codex/config.toml": `model_provider = "own"\n[model_providers.own]\nbase_url = "https://own.test/v1"\n${line}`,
});
const opencodeProvider = (options) => ({
  ".config/opencode/opencode.json": {
    model: "own/m",
    provider: { own: { options: { baseURL: "https://own.test/v1", ...options } } },
  },
  "key.txt": `${KEY}\n`,
});

test.each([
  ["Codex's `env_key`", { kind: "codex", env: { MINE: KEY } }, {}, provider('env_key = "MINE"')],
  ["Codex's bearer token", { kind: "codex" }, {}, provider(`experimental_bearer_token = "${KEY}"`)],
  ["Codex's header", { kind: "codex" }, { MINE: KEY }, provider('env_http_headers = { api-key = "MINE" }')],
  [
    "Claude Code's Console login",
    { kind: "claude" },
    { ANTHROPIC_BASE_URL: "https://own.test/v1" },
    { ".claude.json": { primaryApiKey: KEY } },
  ],
  ["opencode's `{env:…}`", OPENCODE, { MINE: KEY }, opencodeProvider({ apiKey: "{env:MINE}" })],
  ["opencode's `{file:…}`", OPENCODE, {}, opencodeProvider({ apiKey: "{file:~/key.txt}" })],
  [
    "a command's `env`",
    { kind: "command", command: "x", env: { OPENAI_API_KEY: KEY, COPY: KEY } },
    { OPENAI_BASE_URL: "https://own.test/v1" },
    {},
  ],
])("a key in %s goes to a relay, and not inside", (_place, table, env, files) => {
  const { relayed, inside, urls } = needsOf(table, env, files);
  expect(relayed).toEqual([{ url: "https://own.test/v1", key: KEY }]);
  expect(inside).not.toContain(KEY);
  expect(inside).toContain("placeholder-1");
  expect(inside).toContain(RELAY);
  expect(urls).toEqual([]);
});

test("a command gets no key that its `env` does not name", () => {
  expect(needsOf({ kind: "command", command: "x" }, { OPENAI_API_KEY: KEY })).toMatchObject({ relayed: [], env: {} });
});

test("settings go in without other credentials and other projects", () => {
  const config = `model = "m"\n[projects."/repo"]\ntrust_level = "trusted"\n[projects."/other"]\ntrust_level = "trusted"
[mcp_servers.docs]\ncommand = "docs"\nenv = { DOCS_TOKEN = "${KEY}", LEVEL = "2" }`;
  const { projects, mcp_servers, model } = parse(
    needsOf({ kind: "codex" }, {}, { ".codex/config.toml": config }).folders[0].files["config.toml"],
  );
  expect([model, Object.keys(projects), { ...mcp_servers.docs.env }]).toEqual(["m", ["/repo"], { LEVEL: "2" }]);
  const env = { CLAUDE_CODE_MAX_OUTPUT_TOKENS: "9", MCP_CLIENT_SECRET: KEY, AWS_PROFILE: KEY };
  const claude = needsOf({ kind: "claude" }, env, { ".claude/settings.json": { env: { GH_TOKEN: KEY } } });
  expect(claude.env.CLAUDE_CODE_MAX_OUTPUT_TOKENS).toBe("9");
  expect(claude.inside).not.toContain(KEY);
});

test("a permission rule that is named like a credential is kept", () => {
  const permission = { read: { "*.key": "deny" } };
  const { folders } = needsOf(OPENCODE, { OPENCODE_CONFIG_CONTENT: JSON.stringify({ permission }) });
  expect(JSON.parse(folders[0].files["opencode.json"]).permission).toEqual(permission);
});

test("a login goes in only if it is the one in use", () => {
  const files = { ".claude/.credentials.json": { claudeAiOauth: {}, mcpOAuth: {} } };
  const subscribed = needsOf({ kind: "claude" }, {}, files);
  expect(subscribed.folders[0].login.fields).toEqual(["claudeAiOauth"]);
  expect(subscribed.urls).toContain("https://api.anthropic.com");
  expect(needsOf({ kind: "claude" }, { ANTHROPIC_API_KEY: KEY }, files).folders[0].login).toBeUndefined();
  const auth = {
    ".local/share/opencode/auth.json": { openai: { type: "oauth" }, "github-copilot": { type: "oauth" } },
  };
  expect(needsOf({ ...OPENCODE, model: "openai/m" }, {}, auth).folders[1].login.fields).toEqual(["openai"]);
});

test.each([
  [/CLAUDE_CODE_USE_BEDROCK.*agent's `env`/, { kind: "claude" }, { CLAUDE_CODE_USE_BEDROCK: "1" }, {}],
  [/apiKeyHelper/, { kind: "claude" }, {}, { ".claude/settings.json": { apiKeyHelper: "pass show key" } }],
  [/not an HTTP address/, { kind: "claude" }, { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: "own.test" }, {}],
  [/keyring/, { kind: "codex" }, {}, { ".codex/config.toml": 'cli_auth_credentials_store = "keyring"' }],
  [
    /config.toml has a syntax error at line 1; correct it$/,
    { kind: "codex" },
    {},
    { ".codex/config.toml": `a = ${KEY}` },
  ],
  [/provider `amazon-bedrock`/, { ...OPENCODE, model: "amazon-bedrock/m" }, {}, {}],
])("what cannot work inside is refused with %s", (message, table, env, files) => {
  expect(() => needsOf(table, env, files)).toThrow(message);
});

test("a turn fails for its own sandbox only if no command ran", () => {
  const statusAfter = (...outputs) => {
    const watch = new InnerSandboxWatch();
    for (const output of outputs) watch.onCommandOutput(output);
    return watch.judge({ status: "completed" }).status;
  };
  const refused = "Exit code 1\nbwrap: No permissions to create new namespace";
  expect([statusAfter(), statusAfter(refused), statusAfter("ok", refused)]).toEqual([
    "completed",
    "failed",
    "completed",
  ]);
});
