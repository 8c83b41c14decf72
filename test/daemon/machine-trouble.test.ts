import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Database } from "../../src/store/database.ts";
import { openStore } from "../../src/store/store.ts";
import { CLI, counted, markdown, oneIssue, project, runFirst, script, waitFor } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const warnings = async (where) =>
  (await where.events()).filter(({ type }) => type === "warning").map(({ message }) => message);

/** The command, with this code run before it. */
function withPreload(code) {
  return [process.execPath, "-r", join(scratch({ "preload.cjs": code }), "preload.cjs"), CLI];
}

test("a retry and a write to the tracker that wait when the clock steps back an hour are moved with it", async () => {
  const cli = withPreload(`const { now } = Date; process.on("SIGUSR2", () => { Date.now = () => now() - 3600e3; });`);
  const where = await oneIssue("false", {}, { cli });
  const daemon = await where.serve();
  await expect.poll(() => daemon.stderr).toContain("run_finished");
  const store = openStore(join(where.dir, ".git/rostrum/WORKFLOW.db"), () => {});
  onTestFinished(() => store.close());
  const write = { write: { kind: "comment", text: "Later" }, failures: 3, due_at: Date.now() + 600_000 };
  store.journal.append(store.journal.record("R-1").issue, { type: "write_pending", ...write });
  daemon.child.kill("SIGUSR2");
  await expect.poll(() => daemon.stderr).toContain("retry_moved");

  const events = await where.events("R-1");
  const { standing } = events.find(({ type }) => type === "run_finished");
  expect((standing.due_at - events.find(({ type }) => type === "retry_moved").due_at) / 60_000).toBeCloseTo(60, 1);
  const [moved] = store.journal.record("R-1").pending_writes;
  expect((write.due_at - moved.due_at) / 60_000).toBeCloseTo(60, 1);
  expect(await warnings(where)).toEqual([expect.stringContaining("clock stepped back by 3600 s")]);
});

test("while another process holds the store, the daemon warns and starts nothing; then it goes on and has lost nothing", async () => {
  // To this daemon each wait seems a hundred times as long, and so far past the time after which a command gives up.
  const cli = withPreload("const now = performance.now.bind(performance); performance.now = () => now() * 100;");
  const steps = [{ first: { run: `${counted("first")}; ${waitFor("go")}` } }, { second: { run: counted("second") } }];
  const where = await oneIssue("true", { steps }, { cli });
  const daemon = await where.serve();
  await expect.poll(() => daemon.stderr).toContain("step_started");

  const other = new Database(join(where.dir, ".git/rostrum/WORKFLOW.db"), 5000);
  onTestFinished(() => other.close());
  other.exec("BEGIN IMMEDIATE");
  where.release("go");
  await expect.poll(() => daemon.stderr).toContain("waiting until it lets go");
  expect(where.trace("second")).toBe("");
  other.exec("ROLLBACK");

  await expect.poll(() => daemon.stderr).toContain("run_finished");
  const finished = (await where.events("R-1")).filter(({ type }) => type === "step_finished");
  expect(finished.map(({ step, status }) => `${step} ${status}`)).toEqual(["first succeeded", "second succeeded"]);
  expect([where.trace("first"), where.trace("second")]).toEqual(["\n", "\n"]);
  expect(await warnings(where)).toContainEqual(expect.stringMatching(/held .* and Rostrum waited/));
  expect((await daemon.kill()).code).toBe(0);
});

/** A project with this many issues, all of which may run at once, and a command that may have only 100 files open. */
async function shortOfDescriptors(worker, issues) {
  const settings = {
    tracker: { kind: "local", transitions: { success: "Done" } },
    agent: { max_concurrent_agents: issues },
    agents: { worker },
    verify: "true",
  };
  const rows = Array.from({ length: issues }, (_, index) => `Issue ${index}\n`).join("");
  const cli = ["bash", "-c", 'ulimit -n 100; exec "$@"', "bash", process.execPath, CLI];
  const where = project({ "WORKFLOW.md": markdown(settings), "issues.csv": `title\n${rows}` }, { cli, git: false });
  expect(await where.json("issue", "import", "issues.csv")).toHaveLength(issues);
  return where;
}

test("commands that find too few file descriptors wait for them, with a warning, and all succeed", async () => {
  const where = await shortOfDescriptors(script(waitFor("go")), 30);
  const batch = where.start("run", "--json");
  await expect.poll(() => warnings(where)).toEqual([expect.stringMatching(/too many files open; raise `ulimit -n`/)]);
  where.release("go");
  const { runs } = JSON.parse((await batch.ended).stdout);
  expect(runs.map(({ status }) => status)).toEqual(Array(30).fill("succeeded"));
});

test("an agent that cannot start for lack of file descriptors pauses new runs, and its issue is not charged", async () => {
  const where = await shortOfDescriptors({ kind: "acp", command: "sleep 300" }, 30);
  const daemon = await where.serve();
  await expect.poll(() => daemon.stderr).toMatch(/event=paused.*too many files open/);
  expect((await daemon.kill()).code).toBe(0);
  const finished = (await where.events()).filter(({ type }) => type === "run_finished");
  // The pause holds back those that had yet to start.
  expect(finished).toHaveLength((await where.events()).filter(({ type }) => type === "run_started").length);
  expect(finished).not.toEqual([]);
  expect(finished.filter(({ charged }) => charged)).toEqual([]);
});

test("an issue can be reworked when its workspace's path holds a value that is taken for a secret", async () => {
  const name = "customer-portal-web";
  const options = { env: { SONAR_PROJECT_KEY: name } };
  const where = await oneIssue("pwd | tee -a notes", { workspace: { root: `../${name}` } }, options);
  expect(await runFirst(where)).toMatchObject({ status: "succeeded", workspace: join(where.base, name, "R-1") });
  await where.rostrum("retry", "R-1");
  expect(await runFirst(where)).toMatchObject({ status: "succeeded" });
  const replies = (await where.events("R-1")).filter(({ type }) => type === "agent_text").map(({ text }) => text);
  expect(replies).toEqual(Array(2).fill(join(where.base, "[secret]", "R-1")));
});
