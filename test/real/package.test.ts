import { exec, execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { account } from "../support/ordinary-user.ts";
import { oneIssue, ROOT, runFirst } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

/** Node reports its own path with links resolved, and the `verify` command below compares against that. */
const CURRENT_NODE = realpathSync(join(ROOT, ".real/node/bin/node"));

/** Any attempt to compile a native module fails. */
const NO_COMPILER = { ...process.env, CC: "false", CXX: "false" };
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env: NO_COMPILER, encoding: "utf8", stdio: "pipe" });

function pack() {
  const dir = scratch();
  run(ROOT, "npm", "pack", "--ignore-scripts", "--pack-destination", dir);
  return join(dir, readdirSync(dir)[0]);
}

function installed(source) {
  const dir = scratch({ "package.json": '{ "type": "module" }' });
  run(dir, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source);
  return dir;
}

async function worksAnIssueAndServesTheDashboard(dir, node) {
  const options = { cli: [join(dir, "node_modules/.bin/rostrum")], env: { PATH: `${dirname(node)}:/usr/bin:/bin` } };
  const where = await oneIssue(
    "cat > prompt.txt",
    { verify: 'test "$(node -p process.execPath)" = "$(command -v node)"' },
    options,
  );
  expect(await runFirst(where)).toMatchObject({ status: "succeeded", error: null });
  expect(where.git("show", "rostrum/R-1:prompt.txt")).toBe("Work on R-1: Fix it");

  const daemon = await where.serve("--port", "0");
  const address = () => /http:\/\/127\.0\.0\.1:\d+/.exec(daemon.stderr + daemon.stdout)?.[0];
  await expect.poll(address).toBeDefined();
  expect(await (await fetch(address())).text()).toContain("<title>");
  expect(await (await fetch(`${address()}/api/v1/R-1`)).json()).toMatchObject({ issue_identifier: "R-1" });
  const { code, stderr } = await daemon.kill();
  expect(code).toBe(0);
  expect(stderr.match(/Warning:.*/)).toBe(null);
  return where;
}

test("the packed package is small, typed, and works on this Node and on a current one", async () => {
  const dir = installed(pack());
  expect(Number.parseInt(run(dir, "du", "-sm", "node_modules"), 10)).toBeLessThanOrEqual(120);
  expect(Number(run(dir, CURRENT_NODE, "-p", "process.versions.node.split('.')[0]"))).toBeGreaterThanOrEqual(24);

  for (const node of [process.execPath, CURRENT_NODE]) {
    const where = await worksAnIssueAndServesTheDashboard(dir, node);
    where.write({ "WORKFLOW.md": "---\ncluster: { address: '127.0.0.1:1' }\n---\n" });
    expect(await where.rostrum("run")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("@temporalio/client"),
    });
  }

  writeFiles(dir, {
    "use.ts": `import { evaluateWhen, type RunReport, loadWorkflow, runWorkflow } from "rostrum";
      export const runs = async (): Promise<readonly RunReport[]> => (await runWorkflow(await loadWorkflow())).runs;
      // @ts-expect-error: it gives a boolean.
      export const wrong: string = evaluateWhen("true", {});`,
  });
  const typeRoots = ["--typeRoots", join(ROOT, "node_modules/@types"), "--types", "node"];
  run(dir, join(ROOT, "node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext", ...typeRoots, "use.ts");
  const rendered = run(
    dir,
    "node",
    "--input-type=module",
    "-e",
    'console.log((await import("rostrum")).renderTemplate("{{ a }}", { a: 1 }))',
  );
  expect(rendered).toBe("1\n");
  expect(JSON.parse(readFileSync(join(dir, "node_modules/rostrum/dist/workflow.schema.json"), "utf8"))).toHaveProperty(
    "properties.steps",
  );
  expect(JSON.parse(readFileSync(join(dir, "node_modules/rostrum/dist/test.schema.json"), "utf8"))).toHaveProperty(
    "items.properties.expect",
  );
}, 300_000);

test("an install from a git URL builds itself and works", async () => {
  await worksAnIssueAndServesTheDashboard(installed(`git+${pathToFileURL(ROOT)}`), process.execPath);
}, 300_000);

const SLUG_PROJECT = {
  "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }',
  "slug.js": 'export const slug = (text) => text.toLowerCase().split(" ").join("-");\n',
  "slug.test.js": `import assert from "node:assert";
    import { slug } from "./slug.js";
    assert.equal(slug("Hi, you!"), "hi-you");`,
};

/** Copies Node, npm and two agents into a user's own npm prefix, since `nobody` may not be able to enter their folders. */
function copyToolsTo(prefix) {
  const modules = join(prefix, "lib/node_modules");
  const npm = realpathSync(run(ROOT, "sh", "-c", "command -v npm").trim());
  const real = realpathSync(join(ROOT, ".real/node_modules"));
  cpSync(process.execPath, join(prefix, "bin/node"));
  cpSync(join(npm, "../.."), join(modules, "npm"), { recursive: true, dereference: true });
  symlinkSync(join(modules, "npm/bin/npm-cli.js"), join(prefix, "bin/npm"));
  for (const scope of ["@openai", "@anthropic-ai"])
    cpSync(join(real, scope), join(modules, scope), { recursive: true });
  for (const name of ["codex", "claude"]) {
    symlinkSync(join(modules, relative(real, realpathSync(join(real, ".bin", name)))), join(prefix, "bin", name));
  }
}

/** The commands of the README's first example, each with the lines of output that it shows. */
function readmeExample() {
  const [, text] = /^```console\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "README.md"), "utf8"));
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((part) => part.split("\n").filter((line) => line !== "" && line !== "…"))
    .map(([command, ...shown]) => ({ command, shown }));
}

const withoutTimesOrCommits = (line) => line.replace(/\b[0-9a-f]{8}\b|(\d+m )?[\d.]+s\b/g, "_");

sandboxTest(
  "five commands take an ordinary user from the install to a merged change, as the README shows",
  async () => {
    const fix = {
      shell: `sed -i 's|split(" ")|match(/\\\\w+/g)|' slug.js; echo "user $(id -u), sandbox $ROSTRUM_SANDBOX"`,
    };
    const accept = { verdict: { decision: "accept", notes: "Sound." } };
    let planned = false;
    const model = await startModelServer((request) => {
      if (request.structured) return inOrder(accept, { reply: "Done." })(request);
      if (planned) return inOrder(fix, { reply: "It keeps only the words." })(request);
      planned = true;
      return { reply: "Keep only the words." };
    });
    const { env } = realAgents(model);
    const [prefix, cwd] = [join(env.HOME, ".npm-global"), join(env.HOME, "slug")];
    Object.assign(env, { PATH: `${prefix}/bin:/usr/bin:/bin`, GIT_CONFIG_NOSYSTEM: "1" });
    const shell = async (line) => (await promisify(exec)(`exec 2>&1; ${line}`, { ...account, cwd, env })).stdout;
    writeFiles(cwd, SLUG_PROJECT);
    copyToolsTo(prefix);

    // The install has this machine's settings for the registry, and its cache.
    run(ROOT, "npm", "install", "-g", "--prefix", prefix, "--no-audit", "--no-fund", "--prefer-offline", pack());
    if (account) run(ROOT, "chown", "-hR", `${account.uid}:${account.gid}`, dirname(env.HOME));
    await shell("git init -qb main; git add .; git -c user.name=Test -c user.email=test@example.test commit -qm Slug");
    await expect(shell("npm test")).rejects.toMatchObject({ code: 1 });

    const example = readmeExample();
    expect(example.map(({ command }) => command.split(" ")[1])).toEqual(["init", "issue", "run", "accept"]);
    for (const { command, shown } of example) {
      const output = await shell(command).catch(({ stdout }) => expect.unreachable(stdout));
      const lines = output.split("\n").map(withoutTimesOrCommits);
      expect(lines).toEqual(expect.arrayContaining(shown.map(withoutTimesOrCommits)));
    }

    expect(model.requests.flatMap(({ results }) => results).join()).toMatch(/user [1-9]\d*, sandbox 1/);
    expect(await shell("git log --format=%s main")).toBe("R-1: slug() keeps punctuation\nSlug\n");
    await shell("npm test");
    expect(await shell("rostrum issue list")).toMatch(/^R-1 +Done/m);
  },
  600_000,
);
