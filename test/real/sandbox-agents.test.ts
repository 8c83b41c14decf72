import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project, runFirst } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { writeFiles } from "../support/scratch.ts";

const KEY = "sk-planted-4f9c2e7a1b";
/** Matches what the tests plant, and not itself, since an agent saves the commands that it runs. */
const PLANTED = "sk-[p]lanted-[0-9a-z]*";
/** Prints all that is planted and can be found in variables, processes and the folders that are not the system's. */
const SEARCH = `[ "$ROSTRUM_SANDBOX" = 1 ] && echo "found:[$({ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline;
  find ~ /run /tmp . -name .real -prune -o -type f -size -20M -print0 | xargs -0 cat; } 2>/dev/null | grep -ao '${PLANTED}' | sort -u)]"`;
const DONE = { reply: "Done." };
const ACCEPT = { verdict: { decision: "accept", notes: "Sound." } };
const KINDS = ["codex", "claude", "acp"];
const INSTRUCTIONS = { codex: ".codex/AGENTS.md", claude: ".claude/CLAUDE.md", acp: ".config/opencode/AGENTS.md" };

/** One issue for a real agent in the sandbox. `prepare` may change the variables and the user's home first. */
async function setUp(kind, script, { settings, agent, prepare, files } = {}) {
  const model = await startModelServer(script);
  const { env, tables } = realAgents(model);
  Object.assign(env, { SCRIPTED_KEY: KEY, ANTHROPIC_API_KEY: KEY, OTHER_SECRET: "sk-planted-other" });
  env.OPENCODE_CONFIG_CONTENT = env.OPENCODE_CONFIG_CONTENT.replace("dummy", KEY);
  // With a login, the vendor's hosts are allowed. This proxy keeps calls to them on this machine.
  env.HTTPS_PROXY = `http://${await serve((_request, response) => response.writeHead(403).end())}`;
  const home = {
    write: (files) => writeFiles(env.HOME, files),
    read: (name) => readFileSync(join(env.HOME, name), "utf8"),
  };
  prepare?.({ env, home, model });
  const agents = { worker: { ...tables[kind], ...agent }, reviewer: tables[kind] };
  const workflow = markdown({ tracker: { kind: "local" }, sandbox: true, agents, ...settings }, settings?.steps && "");
  const where = project({ "WORKFLOW.md": workflow, "skills/judge.md": "Judge the file", ...files }, { env });
  await where.issue("Add a file");
  const results = () => model.requests.flatMap((request) => request.results.slice(-1));
  const keys = () => [...new Set(model.requests.map(({ headers }) => headers["x-api-key"] ?? headers.authorization))];
  return { ...where, model, home, results, keys };
}

async function serve(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

describe.each(KINDS)("%s", (kind) => {
  test("is stopped, resumes in the next run, calls a host tool, commits and is reviewed, with its key outside", async () => {
    let stopped = false;
    function script(request) {
      if (request.prompt.includes("Judge the file")) return inOrder(ACCEPT, DONE)(request);
      if (!stopped) return inOrder({ shell: SEARCH }, { hang: true })(request);
      return afterStop.shift() ?? DONE;
    }
    const afterStop = [
      { tool: "comment_on_issue", input: { text: "Back again." } },
      { shell: "echo added > added.txt" },
    ];
    const steps = { work: { prompt: "Add it" }, search: { run: SEARCH }, judge: { skill: "judge" } };
    const prepare = ({ home }) =>
      home.write({
        [INSTRUCTIONS[kind]]: "Always write in lower case.",
        ".codex/history.jsonl": "sk-planted-history",
        ".claude/projects/other/session.jsonl": "sk-planted-history",
        ".claude.json": JSON.stringify({ projects: { "/other": { history: ["sk-planted-history"] } } }),
      });
    const it = await setUp(kind, script, { settings: { steps }, prepare });
    const first = it.start("run");
    await expect.poll(it.results, { timeout: 60_000 }).toHaveLength(1);
    await first.kill();
    expect(it.results()[0]).toContain("found:[]");
    expect(JSON.stringify(it.model.requests[0].body)).toContain("Always write in lower case.");

    stopped = true;
    const before = it.model.requests.length;
    const report = await runFirst(it);
    expect(report).toMatchObject({ status: "succeeded" });
    expect(report.usage.total_tokens).toBeGreaterThan(0);
    expect((await it.json("issue", "show", "R-1")).comments[0]).toMatchObject({ text: "Back again." });
    expect(JSON.stringify(it.model.requests[before].body)).toContain("found:[]");
    expect(it.git("show", "rostrum/R-1:added.txt")).toBe("added");
    const events = await it.events("R-1");
    expect(events.filter(({ type }) => type === "verdict")).toMatchObject([ACCEPT.verdict]);
    expect(events.find(({ type, step }) => type === "step_finished" && step === "search").output).toContain("found:[]");
    expect(events.filter(({ type }) => type === "host_refused")).toEqual([]);
    expect(it.keys()).toEqual([kind === "codex" ? `Bearer ${KEY}` : KEY]);
  }, 120_000);
});

const KEY_PLACES = {
  "Codex's auth.json": [
    "codex",
    ({ home, model }) =>
      home.write({
        ".codex/auth.json": JSON.stringify({ OPENAI_API_KEY: KEY }),
        ".codex/config.toml": `model = "gpt-6.3-astra"\nopenai_base_url = "${model.url}/v1"\n`,
      }),
  ],
  "Claude Code's settings, which also turn its own sandbox on": [
    "claude",
    ({ env, home }) => {
      delete env.ANTHROPIC_API_KEY;
      env.CLAUDE_CONFIG_DIR = join(env.HOME, "claude");
      const sandbox = { enabled: true, failIfUnavailable: true };
      home.write({ "claude/settings.json": JSON.stringify({ env: { ANTHROPIC_AUTH_TOKEN: KEY }, sandbox }) });
    },
  ],
  "opencode's auth.json": [
    "acp",
    ({ env, home }) => {
      home.write({
        ".config/opencode/opencode.jsonc": `// Mine\n${env.OPENCODE_CONFIG_CONTENT.replace(`"apiKey":"${KEY}"`, "")}`,
        ".local/share/opencode/auth.json": JSON.stringify({ scripted: { type: "api", key: KEY } }),
      });
      delete env.OPENCODE_CONFIG_CONTENT;
    },
  ],
};

test.each(Object.keys(KEY_PLACES))(
  "a key in %s stays outside",
  async (place) => {
    const [kind, prepare] = KEY_PLACES[place];
    const it = await setUp(kind, inOrder({ shell: `${SEARCH}; touch added` }, DONE), { prepare });
    expect(await runFirst(it)).toMatchObject({ status: "succeeded", changed: true });
    expect(it.results()).toEqual([expect.stringContaining("found:[]")]);
    expect(it.keys()).toEqual([expect.stringContaining(KEY)]);
  },
  60_000,
);

test("the search finds a secret that the agent's `env` lets in", async () => {
  const agent = { env: { GIVEN: "$OTHER_SECRET" } };
  const it = await setUp("claude", inOrder({ shell: SEARCH }, DONE), { agent });
  await runFirst(it);
  expect(it.results()).toEqual(["found:[sk-planted-other]"]);
});

test("Codex's `read-only` and `network = false` hold, though its own sandbox is off", async () => {
  const host = await serve((_request, response) => response.end("reached"));
  const shell = `touch added; curl -s ${host}; curl -s --noproxy '' ${host}`;
  const steps = { fetch: { run: `curl -fs ${host}` }, work: { prompt: "Add it" } };
  const options = { agent: { sandbox: "read-only", network: false }, settings: { sandbox: { hosts: [host] }, steps } };
  const it = await setUp("codex", inOrder({ shell }, DONE), options);
  expect(await runFirst(it)).toMatchObject({ changed: false, steps: ["fetch succeeded", "work succeeded"] });
  expect(it.results()).toEqual([expect.stringMatching(/Read-only file system.*does not allow/s)]);
  expect(it.results()[0]).not.toContain("reached");
});

test("a subscription's login that Codex renews is saved for the user, and a `run` step cannot see it", async () => {
  const claims = { exp: 1, "https://api.openai.com/auth": { chatgpt_account_id: "account", chatgpt_plan_type: "pro" } };
  const token = (more) => `e30.${Buffer.from(JSON.stringify({ ...claims, ...more })).toString("base64url")}.c2ln`;
  const renewed = { id_token: token(), access_token: token({ exp: 4e9 }), refresh_token: "sk-planted-renewed" };
  const issuer = await serve(({ url }, response) =>
    response.writeHead(url === "/token" ? 200 : 404).end(JSON.stringify(renewed)),
  );
  function prepare({ env, home }) {
    env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = `http://${issuer}/token`;
    const tokens = { id_token: token(), access_token: token(), refresh_token: "sk-planted-old", account_id: "account" };
    const config = home.read(".codex/config.toml").replace(/env_key.*/, "requires_openai_auth = true");
    home.write({
      ".codex/config.toml": `chatgpt_base_url = "http://${issuer}"\n${config}`,
      ".codex/auth.json": JSON.stringify({
        OPENAI_API_KEY: KEY,
        auth_mode: "chatgpt",
        tokens,
        last_refresh: "2020-01-01T00:00:00Z",
      }),
    });
  }
  const steps = { work: { prompt: "Add it" }, search: { run: SEARCH } };
  const it = await setUp("codex", inOrder({ shell: "touch added" }, DONE), { prepare, settings: { steps } });
  expect(await runFirst(it)).toMatchObject({ status: "succeeded" });
  expect(it.keys()).toEqual([`Bearer ${renewed.access_token}`]);
  expect(JSON.parse(it.home.read(".codex/auth.json"))).toMatchObject({ OPENAI_API_KEY: KEY, tokens: renewed });
  expect((await it.events("R-1")).findLast(({ type }) => type === "step_finished").output).toContain("found:[]");
});

test.each(KINDS)(
  "a turn of %s in which no command got past a sandbox of its own fails",
  async (kind) => {
    const shell = "echo 'bwrap: setting up uid map: Operation not permitted' >&2; exit 1";
    const it = await setUp(kind, inOrder({ shell }, DONE));
    const error = expect.stringMatching(/its own sandbox could not start: bwrap: setting up uid map/);
    expect(await runFirst(it)).toMatchObject({ status: "failed", error });
  },
  60_000,
);

test("`doctor` starts each kind in the sandbox", async () => {
  const { env, tables } = realAgents(await startModelServer());
  const steps = Object.fromEntries(KINDS.map((kind) => [kind, { prompt: "Add it", agent: kind }]));
  const workflow = markdown({ tracker: { kind: "local" }, sandbox: true, agents: tables, steps }, "");
  const { code, stdout } = await project({ "WORKFLOW.md": workflow }, { env }).rostrum("doctor");
  expect(stdout).toMatch(/Codex \d.*Claude Code \d.*OpenCode \d/is);
  expect(code).toBe(0);
}, 60_000);

test("Claude Code works with a subscription's login, and has the repository's skills and the user's", async () => {
  const login = { accessToken: "access", refreshToken: "refresh", expiresAt: 4e12, scopes: ["user:inference"] };
  const skill = (description) => `---\ndescription: ${description}\n---\nDo it.\n`;
  function prepare({ env, home }) {
    delete env.ANTHROPIC_API_KEY;
    home.write({
      ".claude/.credentials.json": JSON.stringify({ claudeAiOauth: login, mcpOAuth: { docs: "sk-planted-mcp" } }),
      ".claude/skills/mine/SKILL.md": skill("The user's skill"),
    });
  }
  const files = { ".claude/skills/ours/SKILL.md": skill("The repository's skill") };
  const shell = `${SEARCH}; touch added ~/.claude/skills/mine/more`;
  const it = await setUp("claude", inOrder({ shell }, DONE), { prepare, files });
  expect(await runFirst(it)).toMatchObject({ status: "succeeded" });
  expect(it.keys()).toEqual(["Bearer access"]);
  expect(it.results()).toEqual([expect.stringMatching(/found:\[\].*Read-only file system/s)]);
  for (const owner of ["user", "repository"])
    expect(JSON.stringify(it.model.requests[0].body)).toContain(`The ${owner}'s skill`);
});
