import { expect, test } from "vitest";
import { commitsWithSameWork, compareWithBase, mergeBaseIntoBranch } from "../../src/workspace/update-branch.ts";
import { BRANCH, diverged } from "../support/merging.ts";

test("a comparison tells empty, up-to-date, behind and conflicting work apart", async () => {
  const it = await diverged();
  const mergeBase = it.tip();
  const compare = () => compareWithBase(it.context, it.tip(), it.tip("main"));
  expect(await compare()).toEqual({ mergeBase, upToDate: true, conflicts: [], empty: true });
  it.agent("save a.txt ours");
  expect(await compare()).toEqual({ mergeBase, upToDate: true, conflicts: [], empty: false });
  it.sh("save b.txt theirs");
  expect(await compare()).toEqual({ mergeBase, upToDate: false, conflicts: [], empty: false });
  it.sh("save a.txt theirs");
  expect(await compare()).toEqual({ mergeBase, upToDate: false, conflicts: ["a.txt"], empty: false });
  const before = it.tip();
  expect(await mergeBaseIntoBranch(it.config, it.ref, it.base())).toEqual({ conflicts: ["a.txt"] });
  expect(it.tip()).toBe(before);
});

test("the base is merged once, never under a person's checkout, and the worktree follows at its next run", async () => {
  const it = await diverged({ work: "save a.txt ours", base: "save b.txt theirs" });
  const work = it.tip();
  it.sh(`git checkout -q --ignore-other-worktrees ${BRANCH}`);
  await expect(mergeBaseIntoBranch(it.config, it.ref, it.base())).rejects.toMatchObject({ code: "branch_checked_out" });
  it.sh("git checkout -q main");

  const merged = await mergeBaseIntoBranch(it.config, it.ref, it.base());
  expect(merged).toEqual({ commit: it.tip() });
  expect(it.sh(`git log -1 --format='%P %s' ${BRANCH}`)).toBe(`${work} ${it.tip("main")} Merge main into ${BRANCH}`);
  expect(await mergeBaseIntoBranch(it.config, it.ref, it.base())).toEqual(merged);
  expect(await it.workspace.commitOfFiles()).toBe(work);
  await it.workspace.prepare();
  expect(await it.workspace.commitOfFiles()).toBe(merged.commit);
  expect(it.agent("cat a.txt b.txt; git status --porcelain")).toBe("ours\ntheirs");
  expect(it.warnings).toEqual([]);
});

test("only clean merges of the base leave the work the same", async () => {
  const it = await diverged({ work: "save a.txt ours", base: "save b.txt one" });
  const same = () => commitsWithSameWork(it.context, it.tip(), it.tip("main"));
  const work = it.tip();
  it.agent("git merge -q main");
  const byPerson = it.tip();
  it.sh("save b.txt two");
  const { commit } = await mergeBaseIntoBranch(it.config, it.ref, it.base());
  it.sh("save c.txt later");
  expect(await same()).toEqual([commit, byPerson, work]);

  it.sh("git checkout -qb other; save d.txt other; git checkout -q main; git checkout -qb clash; save a.txt theirs");
  for (const merge of [
    "git merge --no-commit main; echo more > more.txt; all",
    "git merge -s ours main",
    "git merge other",
    "git branch -f main clash; git merge -X ours main",
  ]) {
    it.agent(`git reset -q --hard ${commit}; ${merge}`);
    expect(await same(), merge).toEqual([it.tip()]);
  }
});
