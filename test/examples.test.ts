import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BARE_HOME, barePath } from "./support/bare-path.ts";
import { demo, EXAMPLES, example, examplePaths } from "./support/examples.ts";
import { project } from "./support/project.ts";
import { scratch } from "./support/scratch.ts";

const WORKFLOWS = examplePaths(/WORKFLOW\.\w+$/);

function copyOf(name) {
  const it = project(example(name), { env: { PATH: barePath() } });
  return { ...it, read: (file) => existsSync(join(it.dir, file)) && readFileSync(join(it.dir, file), "utf8") };
}

test("the index links every example, and nothing else", () => {
  const index = readFileSync(join(EXAMPLES, "README.md"), "utf8");
  expect([...index.matchAll(/^\| \[.*?\]\((.*?)\)/gm)].map(([, path]) => path).sort()).toEqual(WORKFLOWS);
});

test.each(WORKFLOWS)("%s passes `check --strict`", async (path) => {
  const { json } = project(example(join(path, "..")));
  expect(await json("check", "--strict")).toEqual({ ok: true, problems: [] });
});

test("the demo merges three issues, one through a conflict, and leaves nothing in the home folder", async () => {
  const env = { PATH: barePath(), HOME: scratch() };
  const { code, stdout, stderr, repository } = await demo(env);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("The agent is a small script");
  expect(stderr).toMatch(/R-3 verify failed.*back to execute/);
  expect(stderr.match(/R-[12] the work goes back to execute for conflicts/g)).toHaveLength(1);
  expect(stderr).not.toContain("warning");

  const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, env, encoding: "utf8" }).trim();
  const subjects = run(repository, "git", "log", "--format=%s", "main").split("\n");
  expect(subjects.map((subject) => subject.split(":")[0]).sort()).toEqual(["Add wordsmith", "R-1", "R-2", "R-3"]);
  const changes = run(repository, "git", "show", "main:CHANGELOG.md").split("\n").slice(3);
  expect(changes.sort()).toEqual(["- Fixed countWords.", "- Fixed slug."]);
  const clone = scratch();
  run(clone, "git", "clone", "--quiet", repository, ".");
  expect(run(clone, "node", "--test", "--test-reporter=tap")).toContain("# pass 6");
  expect(run(repository, "git", "status", "--porcelain")).toBe("");
  expect(readdirSync(env.HOME)).toEqual([]);
});

test("the demo on a Codex that is not there says how to install it, and leaves nothing", async () => {
  const env = { PATH: barePath(), HOME: scratch(BARE_HOME), TMPDIR: scratch() };
  const { code, stdout } = await demo(env, "--codex");
  expect(code).toBe(1);
  expect(stdout).toContain("npm install -g @openai/codex");
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test("conditions: builds once, and deploys only to production", async () => {
  const { json, read } = copyOf("conditions");
  const statuses = async (...args) => (await json("run", ...args)).runs[0].steps.map(({ status }) => status);
  expect(await statuses()).toEqual(["succeeded", "skipped"]);
  expect(await statuses("--var", "environment=production")).toEqual(["skipped", "succeeded"]);
  expect(read("deployed.txt")).toBe("2 replicas in production\n");
});

test("approval: publishes only once approved", async () => {
  const { rostrum, read } = copyOf("approval");
  expect((await rostrum("run")).code).toBe(3);
  expect(read("published.txt")).toBe(false);
  await rostrum("approve");
  expect((await rostrum("run")).code).toBe(0);
  expect(read("published.txt")).toBe("Release 1.4.0\n");
});

test("hooks: prepares the workspace, redacts the prompt and logs the turn", async () => {
  const { rostrum, issue, git, read } = copyOf("hooks");
  await issue("Mail bounces", "--body", "Ask someone@example.test");
  expect((await rostrum("run")).code).toBe(0);
  expect(git("show", "rostrum/R-1:NOTES.txt")).toBe("R-1 Mail bounces\nAsk [address]");
  expect(JSON.parse(read("turns.jsonl"))).toMatchObject({ event: "turn_end", status: "completed" });
  expect(read("trouble.log")).toBe(false);
});

test("issue-gate: keeps an unclear issue as a draft", async () => {
  const { issue } = copyOf("issue-gate");
  expect(await issue("Make it better")).toMatchObject({ state: "Draft" });
  expect(await issue("Trim names", "--body", "Done when ' a ' gives 'a'.")).toMatchObject({ state: "Todo" });
});
