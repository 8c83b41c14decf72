import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { registryHosts } from "../../src/cli/init/registries.ts";
import { describeRefusal } from "../../src/model/refused-host.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { BARE_HOME, barePath, SANDBOX_TOOLS } from "../support/bare-path.ts";
import { markdown, oneIssue, project, script } from "../support/project.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const like = (pattern) => expect.stringMatching(pattern);
const FORBIDDEN = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n";
const NODE_PROJECT = {
  "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
  ".npmrc": "registry=https://me:hunter2@packages.example.com/npm/\n",
};

function withPath(PATH, files) {
  const it = project(files, { env: { PATH } });
  writeFiles(it.home, BARE_HOME);
  async function doctor() {
    const { checks } = await it.json("doctor");
    return Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`]));
  }
  return { ...it, doctor, read: (name) => readFileSync(join(it.dir, name), "utf8") };
}

sandboxTest("init switches the sandbox on, with the project's registry and without its login", async () => {
  const { json, read, dir, home } = withPath(barePath({}, SANDBOX_TOOLS), NODE_PROJECT);
  const { sandbox, notes } = await json("init");
  expect(sandbox).toEqual({ on: true, hosts: ["packages.example.com"], reason: null });
  expect(notes).toEqual([like(/not on PATH/)]);
  const loaded = loadWorkflowFile(join(dir, "WORKFLOW.md"));
  expect(loaded).toMatchObject({ problems: [], workflow: { sandbox: { hosts: ["packages.example.com"] } } });
  expect(read("WORKFLOW.md") + read("agents.toml")).not.toMatch(/hunter2|network =/);
  expect(readdirSync(home)).toEqual(Object.keys(BARE_HOME));
});

test.runIf(process.platform === "linux")("where the system forbids it, init, doctor and worker say so", async () => {
  const it = withPath(barePath({ bwrap: FORBIDDEN, nsenter: FORBIDDEN }), NODE_PROJECT);
  expect((await it.json("init")).sandbox).toMatchObject({ on: false, reason: like(/AppArmor/) });
  expect(loadWorkflowFile(join(it.dir, "WORKFLOW.md"))).toMatchObject({ problems: [], workflow: { sandbox: null } });
  expect(it.read("agents.toml")).toContain("network = true");

  const uncommented = it.read("WORKFLOW.md").replace(/^# (?=sandbox:| {2})/gm, "");
  it.write({ "WORKFLOW.md": uncommented });
  expect(await it.doctor()).toMatchObject({ sandbox: like(/^failed.*AppArmor/), "agent worker": like(/^skipped/) });

  const temporal = createServer().listen(0, "127.0.0.1");
  await once(temporal, "listening");
  onTestFinished(() => void temporal.close());
  it.write({
    "WORKFLOW.md": markdown({ sandbox: true, cluster: { address: `127.0.0.1:${temporal.address().port}` } }),
  });
  const { code, stderr } = await it.rostrum("worker");
  expect(stderr).toMatch(/sandbox cannot start.*AppArmor/);
  expect(code).not.toBe(0);
});

sandboxTest("doctor probes agents inside, and warns of a missing path and of an old bubblewrap", async () => {
  const real = process.env.PATH.split(":")
    .map((folder) => join(folder, "bwrap"))
    .find(existsSync);
  const bwrap = `#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.9.0 || exec ${real} "$@"\n`;
  const elsewhere = scratch({ "agent.sh": "#!/bin/sh\n" });
  const agents = { worker: script("./agent.sh"), hidden: script(join(elsewhere, "agent.sh")) };
  const steps = Object.keys(agents).map((agent) => ({ name: agent, agent, prompt: "Work" }));
  const { doctor, write } = withPath(barePath({ bwrap }, SANDBOX_TOOLS), {
    "WORKFLOW.md": markdown({ sandbox: { read: ["~/absent"] }, tracker: { kind: "local" }, agents, steps }, ""),
  });
  write({ "agent.sh": "#!/bin/sh\n" });
  expect(await doctor()).toMatchObject({
    sandbox: like(/^ok: .*\nwarning: .*home\/absent, which does not exist\nwarning: bubblewrap 0.9.0 .*CVE-2026-87766/),
    "agent worker": like(/^ok: .*agent.sh, in the sandbox/),
    "agent hidden": like(/^failed/),
  });
});

sandboxTest("a refused host is shown everywhere with the line to add", async () => {
  const server = createServer((_request, response) => response.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const advice = `if you trust it, add the line \`- "${host}"\` under \`sandbox.hosts\``;
  const where = await oneIssue(`curl -s --noproxy '' ${host} > answer`, { sandbox: true, verify: "true" });

  const { stdout, stderr } = await where.rostrum("run");
  for (const shown of [stdout, stderr]) expect(shown).toContain(`the sandbox refused ${host}; ${advice}`);
  await where.issue("Second");
  expect((await where.json("run")).runs).toMatchObject([{ refused_hosts: [{ host, advice }] }]);

  await where.issue("Third");
  const daemon = await where.serve("--port", "0", "--json");
  const log = () => daemon.stdout.split("\n").slice(0, -1).map(JSON.parse);
  await expect
    .poll(() => log().find(({ event }) => event === "host_refused"))
    .toMatchObject({ level: "warning", advice });
  const url = new URL(log().find((line) => line.url).url);
  url.pathname = "/api/v1/R-3/timeline";
  expect(await (await fetch(url)).text()).toContain(JSON.stringify(advice).slice(1, -1));
});

test.each(["*.com", 'a.example"]', "`id`.example", "a\x1b[2J", "a".repeat(5000)])(
  "a refused name that is no plain host is never offered as a line (%#)",
  (host) => {
    const text = describeRefusal(host);
    expect(text).toMatch(/^the sandbox refused "[ -~]{1,110}"; .* do not add it/);
  },
);

const [OURS, OTHER] = ["packages.example.com", "other.example.com"];

test.each([
  ["no package manager", { Makefile: "" }, {}, []],
  ["npm's default", { "package.json": "" }, {}, ["registry.npmjs.org"]],
  [
    "the project's .npmrc before the user's, and scopes from both",
    {
      "package.json": "",
      ".npmrc": `; registry=https://old.example.com\nregistry = "https://${OURS}:8443/npm"`,
      "~/.npmrc": `registry=https://unused.example.com\n@acme:registry=https://${OTHER}\n//${OTHER}/:_authToken=hunter2`,
    },
    {},
    [`${OURS}:8443`, OTHER],
  ],
  [
    "a variable before a file",
    { "package.json": "", ".npmrc": `registry=https://${OTHER}` },
    { NPM_CONFIG_REGISTRY: "http://localhost:4873" },
    ["localhost:4873"],
  ],
  ["a password with a slash", { "package.json": "", ".npmrc": `registry=https://me:a/b@${OURS}/` }, {}, [OURS]],
  ["yarn", { "package.json": "", "yarn.lock": "", ".yarnrc.yml": `npmRegistryServer: "https://${OURS}"` }, {}, [OURS]],
  ["pip's default", { "setup.py": "" }, {}, ["pypi.org", "files.pythonhosted.org"]],
  [
    "pip.conf",
    { "setup.py": "", "~/.config/pip/pip.conf": `index-url = https://${OURS}\nextra-index-url =\n  https://${OTHER}` },
    {},
    [OURS, OTHER],
  ],
  ["requirements", { "requirements.txt": `-i https://${OURS}/simple` }, { PIP_INDEX_URL: `https://${OTHER}` }, [OURS]],
  [
    "uv",
    { "uv.lock": "", "pyproject.toml": `[[tool.uv.index]]\nurl = "https://${OURS}"\ndefault = true` },
    { UV_INDEX: `more=https://${OTHER}` },
    [OURS, OTHER],
  ],
  ["poetry", { "poetry.lock": "", "pyproject.toml": `[[tool.poetry.source]]\nurl = "https://${OURS}"` }, {}, [OURS]],
  ["cargo's default", { "Cargo.toml": "", ".cargo/config.toml": "[" }, {}, ["index.crates.io", "static.crates.io"]],
  [
    "cargo's replacement",
    {
      "Cargo.toml": "",
      "~/.cargo/config.toml": `[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+https://${OURS}/"`,
    },
    {},
    [OURS],
  ],
  ["go's default", { "go.mod": "" }, {}, ["proxy.golang.org", "sum.golang.org"]],
  ["go's list", { "go.mod": "", "~/.config/go/env": `GOPROXY=https://${OURS}|${OTHER},direct` }, {}, [OURS, OTHER]],
  ["bundler", { Gemfile: `source "https://${OURS}"` }, {}, [OURS]],
])("the hosts of %s", (_what, files, env, hosts) => {
  const text = (path) => files[path.replace("/project/", "").replace("/user/", "~/")] ?? "";
  expect(registryHosts({ env, home: "/user", folders: ["/project"], has: (name) => name in files, text })).toEqual(
    hosts,
  );
});
