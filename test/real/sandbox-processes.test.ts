// The processes of a sandbox: runs do not meet each other's, and none outlives its step, its run or Rostrum.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listProcesses } from "../../src/process/process-list.ts";
import { oneIssue, runFirst, script } from "../support/project.ts";
import { isAlive, scratch, writeFiles } from "../support/scratch.ts";

const SERVER = `require("http").createServer((_, r) => r.end(process.argv[2])).listen(3000, () => require("fs").writeFileSync("/tmp/up", ""));`;
const files = { "server.cjs": SERVER };
/** Fails if the port is taken. */
const serve = (answer) =>
  `rm -f /tmp/up; node server.cjs ${answer} >/dev/null 2>&1 & until [ -e /tmp/up ]; do kill -0 $! || exit; sleep 0.05; done`;

function descendantsOf(pid) {
  const table = listProcesses();
  const found = [pid];
  for (const parent of found) found.push(...table.filter((each) => each.parent === parent).map((each) => each.pid));
  return found.slice(1);
}

/** A project with a step that ignores TERM and never ends, after it has started a process that nothing ties to it. */
async function stubborn(step = {}) {
  const [shared, root] = [scratch(), scratch()];
  const orphan = "(env -i setsid sleep 601 >/dev/null 2>&1 &)";
  const run = `[ ! -e '${shared}/end' ] || exit 0; trap '' TERM; ${orphan}; sleep 600`;
  const settings = { sandbox: { read: [shared] }, workspace: { root }, steps: { hang: { run, ...step } } };
  const where = await oneIssue("true", settings);
  return {
    ...where,
    shared,
    runFolders: () => readdirSync(join(root, "~sandboxes")),
    /** Gives all of the command's processes, once the orphan is among them. */
    async processesOf({ child }) {
      await expect.poll(() => descendantsOf(child.pid).map(commandLineOf)).toContain("sleep 601 ");
      return descendantsOf(child.pid);
    },
  };
}

function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

test("five runs at once each start a server on port 3000 in one step, and test it in the next", async () => {
  const shared = scratch();
  const allServing = `touch '${shared}'/{{ issue.identifier }}; until [ $(ls '${shared}' | wc -l) = 5 ]; do sleep 0.05; done`;
  const steps = {
    serve: { run: serve("{{ issue.identifier }}") },
    use: { run: `${allServing}; curl -fsS localhost:3000 > answer`, commit: true },
  };
  const where = await oneIssue(
    "true",
    { sandbox: { write: [shared] }, agent: { max_concurrent_agents: 5 }, steps },
    { files },
  );
  await Promise.all([2, 3, 4, 5].map((n) => where.issue(`Task ${n}`)));
  const { runs } = await where.json("run");
  expect(runs).toMatchObject(Array(5).fill({ status: "succeeded" }));
  for (const id of ["R-1", "R-2", "R-3", "R-4", "R-5"]) expect(where.git("show", `rostrum/${id}:answer`)).toBe(id);
});

test("a step that runs again does not meet its old server", async () => {
  const steps = {
    work: { prompt: "Work" },
    serve: { run: serve("$(wc -l < rounds)") },
    use: { run: "[ $(curl -fsS localhost:3000) = 2 ]", on_reject: "work" },
  };
  const where = await oneIssue("echo >> rounds", { sandbox: true, steps }, { files });
  expect(await runFirst(where)).toMatchObject({ error: null, status: "succeeded" });
  expect(where.git("cat-file", "-s", "rostrum/R-1:rounds")).toBe("2");
});

test("a timeout ends a sandboxed command, and all that it started", async () => {
  const where = await stubborn({ timeout_ms: 3000 });
  const batch = where.start("run");
  const pids = await where.processesOf(batch);
  expect((await batch.ended).stdout).toContain("timed out");
  expect([pids.filter(isAlive), where.runFolders()]).toEqual([[], []]);
});

test("`stop` ends a sandbox, while the daemon lives on", async () => {
  const where = await stubborn();
  const daemon = await where.serve();
  const pids = (await where.processesOf(daemon)).filter((pid) => !commandLineOf(pid).includes("sweep.mjs"));
  await where.json("stop", "R-1");
  await expect.poll(() => daemon.stderr).toContain("run_finished");
  expect([pids.filter(isAlive), where.runFolders(), isAlive(daemon.child.pid)]).toEqual([[], [], true]);
});

test.each([
  ["Rostrum", false],
  ["Rostrum and its guard", true],
])("after kill -9 of %s no process is left, and the next start leaves no folder", async (_, withGuard) => {
  const where = await stubborn();
  const batch = where.start("run");
  const pids = await where.processesOf(batch);
  const guards = pids.filter((pid) => commandLineOf(pid).includes("sweep.mjs"));
  expect(guards).not.toEqual([]);
  if (withGuard) for (const pid of guards) process.kill(pid, "SIGKILL");
  await batch.kill("SIGKILL");
  await expect.poll(() => pids.filter(isAlive).map(commandLineOf), { timeout: 20_000 }).toEqual([]);
  expect(where.runFolders()).toHaveLength(1);
  writeFiles(where.shared, { end: "" });
  expect(await runFirst(where)).toMatchObject({ status: "succeeded" });
  expect(where.runFolders()).toEqual([]);
});

test("bubblewrap's failure is not taken for the command's, nor a command's for bubblewrap's", async () => {
  const broken = join(scratch(), "broken");
  const bin = scratch({
    bwrap: `#!/bin/sh\n[ ! -e '${broken}' ] || { echo "bwrap: Can't mount" >&2; exit 1; }\nexec /usr/bin/bwrap "$@"\n`,
  });
  const steps = {
    pretend: { run: "echo 'bwrap: of the project' >&2; exit 1", on_error: "continue" },
    work: { prompt: "Work" },
    harm: { run: `touch '${broken}'`, sandbox: false },
    check: { run: "true", on_reject: "work" },
  };
  const where = await oneIssue("echo >> rounds", { sandbox: true, steps });
  where.env.PATH = `${bin}:${where.env.PATH}`;
  const report = await runFirst(where);
  expect(report.error).toMatch(/the sandbox cannot start.*Can't mount/);
  const events = await where.events("R-1");
  const started = events.filter(({ type }) => type === "step_started").map(({ step }) => step);
  expect(started).toEqual(["pretend", "work", "harm", "check"]);
});

test("the loader's variables reach an agent, and not the programs that confine it", async () => {
  const outside = scratch();
  const env = { LD_DEBUG: "statistics", LD_DEBUG_OUTPUT: join(outside, "log") };
  const agents = { worker: script('echo "$LD_DEBUG" > seen', { env }) };
  const where = await oneIssue("", { sandbox: true, agents });
  expect(await runFirst(where)).toMatchObject({ status: "succeeded" });
  expect([where.git("show", "rostrum/R-1:seen"), readdirSync(outside)]).toEqual(["statistics", []]);
});
