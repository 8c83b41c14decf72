import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { isMerged } from "../../src/workspace/base.ts";
import { openWorkspace } from "../../src/workspace/open.ts";
import { reflogOf, reflogsOf } from "../../src/workspace/reflogs.ts";
import { BRANCH, diverged } from "../support/merging.ts";

test("reflogs that are read together stay apart, and one that is missing is empty", async () => {
  const it = await diverged({ start: "git config log.date iso", work: "save c.txt c" });
  const [start, work] = [it.tip("main"), it.tip()];
  it.agent("git checkout -q --detach; save d.txt d");
  const context = { ...it.context, cwd: it.ref.path };
  const { headLog, branchLog } = await reflogsOf(context, BRANCH);
  expect(branchLog).toEqual([
    { commit: work, message: "commit: c.txt" },
    { commit: start, message: "rostrum: create" },
  ]);
  expect(headLog[0]).toEqual({ commit: it.agent("git rev-parse HEAD"), message: "commit: d.txt" });
  expect(await reflogsOf(context, "gone")).toEqual({ headLog, branchLog: [] });
  expect(await reflogsOf(it.context, BRANCH, "worktrees/R-1/HEAD")).toEqual({ headLog, branchLog });
  expect(await reflogOf(context, "refs/stash")).toEqual([]);
});

test("work on a base that has not moved is merged only if it changes nothing", async () => {
  const it = await diverged({ work: "save c.txt c" });
  expect(await isMerged(it.context, it.tip(), it.tip("main"))).toBe(false);
  it.agent("git rm -q c.txt; all");
  expect(await isMerged(it.context, it.tip(), it.tip("main"))).toBe(true);
});

test("moving a submodule is work, even if `.gitmodules` has git ignore it", async () => {
  const moveTo = (digit) => `git update-index --add --cacheinfo 160000,${digit.repeat(40)},lib`;
  const declare =
    "git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.ignore all";
  const it = await diverged({
    start: `${declare}; mkdir lib; ${moveTo("1")}`,
    work: `${moveTo("2")}; git commit -q --allow-empty -m moved`,
  });
  expect(await it.workspace.hasWork()).toBe(true);
});

test("what an agent writes between two hooks is work, however closely they follow each other", async () => {
  const { workspace, agent, ref } = await diverged();
  await workspace.withoutCommitting(async () => agent("echo left > first.txt"));
  await workspace.withoutCommitting(async () => agent("echo left > second.txt"));
  await workspace.beginStep();
  await workspace.withoutCommitting(async () => {});
  writeFileSync(join(ref.path, "work.txt"), "work\n");
  await workspace.withoutCommitting(async () => {});
  await workspace.commit("Work\n");
  expect(agent("git diff --name-only main HEAD")).toBe("work.txt");
});

test("a worktree counts as untouched only if its branch is new and no hook has run in it", async () => {
  const { config, ref, warn } = await diverged();
  const isUntouched = async (options) => {
    const onUntouched = vi.fn();
    await openWorkspace(config, { known: null, claim() {}, afterCreate: null, warn, onUntouched, ...options });
    return onUntouched.mock.calls.length > 0;
  };
  expect(await isUntouched({ identifier: "R-2" })).toBe(true);
  expect(await isUntouched({ identifier: "R-3", afterCreate: async () => {} })).toBe(false);
  expect(await isUntouched({ identifier: "R-1", known: ref })).toBe(false);
  rmSync(ref.path, { recursive: true });
  expect(await isUntouched({ identifier: "R-1", known: ref })).toBe(false);
});
