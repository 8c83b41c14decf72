import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { workspaceAt } from "../../src/machine/ports.ts";
import { withTimeout } from "../../src/process/child.ts";
import { bundleOf, unbundle } from "../../src/workspace/bundle.ts";
import { mergeBaseIntoBranch } from "../../src/workspace/update-branch.ts";
import {
  branchTipForWorker,
  bundleOfBase,
  pullBase,
  pullFromCoordinator,
  pushToCoordinator,
  receiveCommits,
} from "../../src/workspace/worker-transfer.ts";
import { withWorktreeLock } from "../../src/workspace/worktree.ts";
import { GIT_ENV } from "../support/forge-server.ts";
import { LFS_ATTRIBUTES, oidOf, pointerTo } from "../support/lfs.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const BRANCH = "rostrum/R-1";

function git(cwd, ...args) {
  return execFileSync("git", args, { cwd, env: GIT_ENV, encoding: "utf8", stdio: "pipe" }).trim();
}

function commit(cwd, name, ...flags) {
  writeFiles(cwd, { [name]: name });
  git(cwd, "add", "--all");
  git(cwd, "commit", "-qm", name, ...flags);
  return git(cwd, "rev-parse", "HEAD");
}

/** A coordinator's repository, and a worker's that has none of its commits. */
function pair() {
  const [coordinator, worker] = [null, "w"].map((host) => ({
    workflowDir: scratch(),
    root: scratch(),
    host,
    env: GIT_ENV,
  }));
  for (const { workflowDir } of [coordinator, worker]) git(workflowDir, "init", "-q", "-b", "main");
  const base = commit(coordinator.workflowDir, "base");
  const path = join(worker.root, "R-1");
  const ref = { mode: "worktree", path, branch: BRANCH, base, host: "w", removed: false };
  const warnings = [];
  const warn = (message) => warnings.push(message);
  return {
    coordinator: coordinator.workflowDir,
    worker: worker.workflowDir,
    root: worker.root,
    path,
    warnings,
    tip: (branch = BRANCH) => git(coordinator.workflowDir, "rev-parse", branch),
    async borrow(holds) {
      const download = (have) => bundleOf(coordinator, `refs/heads/${BRANCH}`, have);
      const tip = await branchTipForWorker(coordinator, BRANCH, base);
      await pullFromCoordinator(worker, { branch: BRANCH, tip, path, holds, download, warn });
      if (!existsSync(path)) git(worker.workflowDir, "worktree", "add", "-q", path, BRANCH);
    },
    open: () => workspaceAt(worker, ref, warn),
    update: (commit) => mergeBaseIntoBranch(coordinator, ref, { commit }),
    borrowBase: (commit) => pullBase(worker, commit, (have) => bundleOfBase(coordinator, BRANCH, commit, have)),
    send: () => pushToCoordinator(worker, BRANCH, (commits) => receiveCommits(coordinator, BRANCH, commits, warn)),
    byHand(name) {
      git(coordinator.workflowDir, "checkout", "-q", BRANCH);
      const id = commit(coordinator.workflowDir, name);
      git(coordinator.workflowDir, "checkout", "-q", "main");
      return id;
    },
  };
}

test("the coordinator's branch follows what an agent commits, amends and resets", async () => {
  const it = pair();
  await it.borrow("nothing");
  const base = it.tip();
  for (const flags of [[], ["--amend"]]) {
    const id = commit(it.path, `work${flags}`, ...flags);
    await it.send();
    expect(it.tip()).toBe(id);
  }
  git(it.path, "reset", "-q", "--hard", base);
  await it.send();
  expect(it.tip()).toBe(base);
  expect(it.warnings).toEqual([]);
});

test("a person's commit on the branch is never overwritten, and the worker's is kept beside it", async () => {
  const it = pair();
  await it.borrow("nothing");
  const [theirs, ours] = [it.byHand("theirs"), commit(it.path, "ours")];
  const kept = `${BRANCH}-kept-${ours.slice(0, 12)}`;
  await expect(it.send()).rejects.toThrow(kept);
  expect(it.tip()).toBe(theirs);
  expect(it.tip(kept)).toBe(ours);
  await it.borrow("current");
  expect(git(it.path, "rev-parse", "HEAD")).toBe(theirs);
});

test("a workspace catches up with the coordinator's branch, and keeps its unsaved files", async () => {
  const it = pair();
  await it.borrow("nothing");
  writeFiles(it.path, { unsaved: "" });
  it.byHand("theirs");
  await it.borrow("current");
  expect(git(it.path, "status", "--porcelain")).toBe("?? unsaved");
  expect(existsSync(join(it.path, "theirs"))).toBe(true);
});

test("a worker that gets an issue back starts from the coordinator's branch, and loses nothing of its own", async () => {
  const it = pair();
  await it.borrow("nothing");
  const unsent = commit(it.path, "unsent");
  writeFiles(it.path, { unsaved: "half done" });
  const theirs = it.byHand("theirs");
  await it.borrow("stale");
  expect(git(it.path, "rev-parse", "HEAD")).toBe(theirs);
  expect(git(it.worker, "rev-parse", `${BRANCH}-kept-${unsent.slice(0, 12)}`)).toBe(unsent);
  const [saved] = readdirSync(join(it.root, "~saved"));
  expect(readFileSync(join(it.root, "~saved", saved, "unsaved"), "utf8")).toBe("half done");
  expect(it.warnings).toHaveLength(2);
});

test("a worker's workspace follows a merge of the base that the coordinator made", async () => {
  const it = pair();
  await it.borrow("nothing");
  commit(it.path, "work");
  const workspace = await it.open();
  await workspace.prepare();
  await it.send();
  const merged = await it.update(commit(it.coordinator, "later"));
  await it.borrow("current");
  await workspace.prepare();
  expect(await workspace.commitOfFiles()).toBe(merged.commit);
  expect(git(it.path, "status", "--porcelain")).toBe("");
  expect(readdirSync(it.path).sort()).toEqual([".git", "base", "later", "work"]);
  expect(it.warnings).toEqual([]);
});

test("a worker gets the base's commit and its LFS objects, resolves the conflict, and sends the merge back", async () => {
  const it = pair();
  await it.borrow("nothing");
  writeFiles(it.path, { base: "ours" });
  const work = commit(it.path, "work");
  await it.send();
  const object = join(".git/lfs/objects", oidOf("large").replace(/^(..)(..)/, "$1/$2/$&"));
  writeFiles(it.coordinator, { ...LFS_ATTRIBUTES, base: "theirs", "a.bin": pointerTo("large"), [object]: "large" });
  const base = commit(it.coordinator, "later");

  await it.borrow("current");
  await it.borrowBase(base);
  expect(readFileSync(join(it.worker, object), "utf8")).toBe("large");
  const workspace = await it.open();
  await workspace.beginStep();
  expect(await workspace.startMerge(base)).toEqual(["base"]);
  await it.borrow("current");
  writeFiles(it.path, { base: "both" });
  await workspace.commit("Resolve\n");
  await it.send();
  expect(git(it.coordinator, "log", "-1", "--format=%P", BRANCH)).toBe(`${work} ${base}`);
  expect((await workspace.diff(10_000)).match(/(?<=^\+\+\+ b\/).+/gm)).toEqual(["base", "work"]);
});

test("a branch of the same name that Rostrum did not make is left alone", async () => {
  const it = pair();
  const own = commit(it.worker, "own");
  git(it.worker, "branch", BRANCH);
  await expect(it.borrow("stale")).rejects.toMatchObject({ code: "branch_in_the_way" });
  expect(git(it.worker, "rev-parse", BRANCH)).toBe(own);
});

test("a branch that was merged and deleted does not come back unless there is new work", async () => {
  const it = pair();
  await it.borrow("nothing");
  commit(it.path, "work");
  await it.send();
  git(it.coordinator, "branch", "-D", BRANCH);
  await it.send();
  expect(git(it.coordinator, "branch", "--list", BRANCH)).toBe("");
  const more = commit(it.path, "more");
  await it.send();
  expect(it.tip()).toBe(more);
});

test.each([
  ["borrowing a branch", (it) => it.borrow("nothing")],
  ["taking a bundle", (it, bundle) => unbundle({ workflowDir: it.worker, env: GIT_ENV }, bundle)],
])("%s waits for a worktree that is being made beside it", async (_name, work) => {
  const it = pair();
  git(it.worker, "pull", "-q", it.coordinator, "main");
  commit(it.coordinator, "later");
  git(it.coordinator, "branch", BRANCH);
  const bundle = await bundleOf({ workflowDir: it.coordinator, env: GIT_ENV }, "main", ["main~1"]);
  git(it.worker, "worktree", "add", "-q", join(it.root, "other"));
  const head = ".git/worktrees/other/HEAD";
  const made = readFileSync(join(it.worker, head), "utf8");

  let working;
  await withWorktreeLock({ workflowDir: it.worker, env: GIT_ENV }, async () => {
    // As `git worktree add` leaves it for a moment. Work that does not wait fails, and so ends the race.
    writeFiles(it.worker, { [head]: `${"0".repeat(40)}\n` });
    working = work(it, bundle);
    await withTimeout(working, 500);
    writeFiles(it.worker, { [head]: made });
  });
  await working;
  expect(git(it.worker, "show", `${it.tip()}:later`)).toBe("later");
});
