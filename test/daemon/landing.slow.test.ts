// Landing on a local branch, through the built command and real git.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { counted, keepPrompt, oneIssue, verdict } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";

/** Adds the issue's name to a shared list, and resolves a conflict by keeping both sides. */
const APPEND = `${keepPrompt()}; if grep -q '^<<<<<<<' list; then grep -v '^[<=>]\\{7\\}' list > new; mv new list; else basename "$PWD" >> list; fi`;
const OWN_FILE = `${keepPrompt()}; echo $n > "$(basename "$PWD")"`;
const files = { list: "first\n" };
const fast = { polling: { interval_ms: 50 } };

test("green work is merged oldest first, through a conflict, and each result is verified", async () => {
  const verify = `git rev-parse 'HEAD^{tree}' >> "$OUT/verified"`;
  const where = await oneIssue(APPEND, { landing: { merge: "green" }, verify }, { files });
  await where.issue("Second");
  const { runs } = await where.json("run");
  expect(runs.map(({ status, landing }) => [status, landing.state])).toEqual(Array(2).fill(["succeeded", "merged"]));
  expect(readFileSync(join(where.dir, "list"), "utf8").trim().split("\n").sort()).toEqual(["R-1", "R-2", "first"]);
  expect(where.git("status", "--porcelain")).toBe("");
  expect(where.trace("prompt.3")).toMatch(/Resolve the conflicts.*\n<data-\w+>\nlist\n/);
  for (const tree of where.git("log", "-2", "--format=%T").split("\n")) expect(where.trace("verified")).toContain(tree);
  expect((await where.json("status")).issues.map(({ state }) => state)).toEqual(["Done", "Done"]);
});

test("a base that breaks the work without a conflict costs a round, and the merged observer hears of the merge", async () => {
  const hooks = [{ event: "merged", command: `cat > "$OUT/merged"` }];
  const verify = "! [ -e strict ] || grep -qx 2 R-1 || { echo R-1 is too lax; exit 1; }";
  const where = await oneIssue(OWN_FILE, { landing: true, verify, hooks });
  await where.json("run");
  where.write({ strict: "" });
  where.commit();
  expect(await where.json("accept", "R-1")).toMatchObject({ landing: { state: "open", rounds: { checks: 1 } } });
  expect(where.trace("prompt.2")).toContain("R-1 is too lax");
  expect((await where.json("explain", "R-1")).message).toContain("accept it again, since it has changed");
  expect(await where.json("accept", "R-1")).toMatchObject({ ok: true, landing: { state: "merged" } });
  expect(JSON.parse(where.trace("merged"))).toMatchObject({ commit: where.git("rev-parse", "main"), url: null });
});

test("accept needs no landing, outlasts a clean merge of the base, and waits for an uncommitted change", async () => {
  const where = await oneIssue(APPEND, { verify: counted("verify") }, { files });
  await where.json("run");
  expect((await where.status("R-1")).landing.state).toBe("open");
  where.write({ other: "" });
  where.commit();
  where.write({ list: "mine\n" });
  const refused = await where.rostrum("accept", "R-1");
  expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining("uncommitted changes to list") });
  expect((await where.json("explain", "R-1")).message).toContain("uncommitted changes to list");
  where.git("checkout", "list");
  expect((await where.json("run", "--dry-run")).landing).toMatchObject([{ issue: "R-1" }]);
  await where.json("run");
  expect(await where.status("R-1")).toMatchObject({ state: "Done", attempts: 1, landing: { state: "merged" } });
  expect([where.trace("prompt"), where.trace("verify")]).toEqual(["\n", "\n\n"]);
});

test("without landing a conflict spends nothing, and a merge by hand is noticed and moves nothing", async () => {
  const where = await oneIssue(APPEND, fast, { files });
  await where.json("run");
  where.write({ list: "first\nmine\n" });
  where.commit();
  expect((await where.json("accept", "R-1")).message).toContain("it conflicts with main in list");
  await where.issue("Second");
  await where.serve();
  await expect.poll(async () => (await where.status("R-2")).landing?.waiting).toContain("a person");
  where.git("merge", "-q", "rostrum/R-2");
  await expect.poll(async () => (await where.status("R-2")).landing.state).toBe("merged");
  expect([(await where.status("R-2")).state, where.trace("prompt")]).toEqual(["Review", "\n\n"]);
});

/** R-1 has had its one round for a conflict, and the base conflicts with it again. */
async function withSecondConflict() {
  const where = await oneIssue(APPEND, { landing: { max_rounds: 1 } }, { files });
  for (const line of ["a", "b"]) {
    await where.json("run");
    where.write({ list: `first\n${line}\n` });
    where.commit();
  }
  return where;
}

test("a cause that keeps coming back parks the issue, and a retry takes it up", async () => {
  const where = await withSecondConflict();
  const [run] = (await where.json("run")).runs;
  expect(run).toMatchObject({ status: "parked", error: expect.stringContaining("landing.max_rounds is 1") });
  await where.json("retry", "R-1");
  await where.json("run");
  expect(where.git("show", "rostrum/R-1:list").split("\n").sort()).toEqual(["R-1", "a", "b", "first"]);
});

test("an issue that a round parks is not said to wait for `accept`, which would refuse it", async () => {
  const settings = { landing: true, budget: { max_attempts: 2 }, agent: { max_retry_backoff_ms: 50 } };
  const where = await oneIssue(`[ -e "$OUT/fail" ] && exit 1; ${APPEND}`, settings, { files });
  await where.json("run");
  where.write({ list: "first\nother\n" });
  where.commit();
  where.release("fail");
  await where.json("run");
  await where.json("run");
  expect(await where.status("R-1")).toMatchObject({
    standing: "parked",
    landing: { waiting: "it waits for a person to merge it or retry it" },
  });
});

test("a person's commit takes up an issue that was parked for its rounds, and they count anew", async () => {
  const where = await withSecondConflict();
  const [{ workspace }] = (await where.json("run")).runs;
  await where.json("run");
  expect((await where.status("R-1")).standing).toBe("parked");
  writeFiles(workspace, { mine: "" });
  where.git("-C", workspace, "add", "mine");
  where.git("-C", workspace, "-c", "user.name=T", "-c", "user.email=t@example.test", "commit", "-qm", "Mine");
  await where.json("run");
  const { standing, state, landing } = await where.status("R-1");
  expect([standing, state, landing.rounds]).toEqual(["complete", "Review", {}]);
  expect(where.git("show", "rostrum/R-1:list").split("\n").sort()).toEqual(["R-1", "a", "b", "first"]);
});

test("a person's commit voids the verdicts, which are asked for again before a merge", async () => {
  const settings = {
    landing: { merge: "green" },
    verify: "true",
    agents: { judge: { kind: "command", command: `${counted("judge")}; ${verdict("accept")}` } },
    steps: { work: { prompt: "Work" }, review: { skill: "review", agent: "judge" } },
  };
  const where = await oneIssue(APPEND, settings, { files: { ...files, "skills/review.md": "Judge it." } });
  where.write({ list: "in the way\n" });
  const [{ workspace }] = (await where.json("run")).runs;
  where.git("-C", workspace, "rm", "-q", "skills/review.md");
  where.git("-C", workspace, "-c", "user.name=T", "-c", "user.email=t@example.test", "commit", "-qm", "Mine");
  where.git("checkout", "list");
  await where.json("run");
  expect([(await where.status("R-1")).state, where.trace("judge"), where.trace("prompt")]).toEqual([
    "Done",
    "\n\n",
    "\n",
  ]);
});

test("a canceled issue is not merged, and one that changed nothing is closed by accept", async () => {
  const where = await oneIssue(`[ "$(basename "$PWD")" = R-2 ] || echo x > x`, { landing: true });
  await where.issue("A question");
  await where.json("run");
  await where.json("issue", "move", "R-1", "Canceled");
  expect(await where.json("accept", "R-1")).toMatchObject({ ok: false, landing: { state: "closed" } });
  expect((await where.json("accept", "R-2")).message).toBe("R-2 has nothing to merge, and is now Done");
  expect(where.git("rev-list", "--count", "main")).toBe("1");
});

test("with tracker.comments, a comment wakes an issue that changed nothing", async () => {
  const agent = `${keepPrompt()}; [ $n = 1 ] || echo x > x`;
  const where = await oneIssue(agent, { tracker: { kind: "local", comments: true } });
  await where.json("run");
  await where.json("issue", "comment", "R-1", "Please do change it.");
  expect((await where.json("run")).runs).toMatchObject([{ status: "succeeded", changed: true }]);
  expect(where.trace("prompt.2")).toContain("Please do change it.");
});

test("a hook that commits after every run cannot have the work verified without end", async () => {
  const commit = "git -c user.name=T -c user.email=t@example.test commit -qm Log";
  const where = await oneIssue(OWN_FILE, {
    ...fast,
    landing: { merge: "green" },
    verify: "true",
    budget: { max_attempts: 2 },
    agent: { max_retry_backoff_ms: 50 },
    hooks: { after_run: `echo ran >> log; git add log; ${commit}` },
  });
  await where.serve();
  await expect
    .poll(() => where.status("R-1"))
    .toMatchObject({ standing: "parked", detail: expect.stringContaining("while it was being verified") });
});

test("work that was stored with no base branch merges into `workspace.base`, if that has the commit it started from", async () => {
  const where = await oneIssue("echo new > list");
  where.git("branch", "older");
  where.commit();
  where.git("checkout", "--detach");
  await where.json("run");
  for (const branch of ["older", "rostrum/R-1", "rostrum/R-1^0"]) {
    where.git("checkout", "--ignore-other-worktrees", branch);
    expect((await where.json("accept", "R-1")).landing.waiting).toContain("its base is no local branch");
  }
  where.git("checkout", "main");
  expect((await where.json("accept", "R-1")).landing.state).toBe("merged");
  expect(where.git("show", "main:list")).toBe("new");
});
