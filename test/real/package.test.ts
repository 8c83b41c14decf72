import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { oneIssue, ROOT, runFirst } from "../support/project.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

/** Node reports its own path with links resolved, and the `verify` command below compares against that. */
const CURRENT_NODE = realpathSync(join(ROOT, ".real/node/bin/node"));

/** Any attempt to compile a native module fails. */
const NO_COMPILER = { ...process.env, CC: "false", CXX: "false" };
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env: NO_COMPILER, encoding: "utf8", stdio: "pipe" });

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
  const packed = scratch();
  run(ROOT, "npm", "pack", "--ignore-scripts", "--pack-destination", packed);
  const dir = installed(join(packed, readdirSync(packed)[0]));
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
