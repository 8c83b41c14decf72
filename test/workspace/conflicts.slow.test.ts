import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { removeWorkspace } from "../../src/workspace/remove.ts";
import { BRANCH, diverged } from "../support/merging.ts";

const CLASH = { work: "save a.txt ours", base: "save a.txt theirs; save b.txt theirs" };

/** Begins an attempt as the runner does. */
async function attempt(it) {
  await it.workspace.prepare();
  await it.workspace.beginStep();
  return it.workspace.startMerge(it.tip("main"));
}

async function expectConcluded(it, parent = it.tip()) {
  expect(await it.workspace.commit("Resolve\n")).toEqual({ commit: it.tip() });
  expect(it.agent("git log -1 --format=%P; git status --porcelain")).toBe(`${parent} ${it.tip("main")}`);
  expect(await it.workspace.checkFinished()).toEqual({ commit: null });
}

test("an agent that only edits files resolves a merge, over as many attempts as it needs", async () => {
  const fixture = "printf '<<<<<<< x\\n=======\\n>>>>>>> y\\n' > fixture.txt; all";
  const it = await diverged({ ...CLASH, base: `${CLASH.base}; ${fixture}; git config merge.ff only` });
  expect(await attempt(it)).toEqual(["a.txt"]);
  const before = await it.workspace.snapshot();
  expect(await it.workspace.diff(10_000)).toContain("+ours");
  it.agent("sed -i '/^[<>]/d' a.txt; echo half > notes.txt");
  expect(await it.workspace.snapshot()).not.toBe(before);
  const { sendBack } = await it.workspace.commit("Resolve\n");
  expect(sendBack).toContain("markers in a.txt");
  expect(sendBack).not.toContain("git");
  await it.workspace.endRun();
  expect(await attempt(it)).toEqual(["a.txt"]);
  it.agent("echo both > a.txt");
  expect(await attempt(it)).toEqual([]);
  await expectConcluded(it);
  expect(await attempt(it)).toEqual([]);
  expect(it.agent("cat a.txt b.txt; git diff --name-only main")).toBe("both\ntheirs\na.txt\nnotes.txt");
  expect(it.warnings).toEqual([]);
});

test("a conflict without markers stays open until its file is changed, deleted or touched", async () => {
  const it = await diverged({
    start: "printf '\\0start' > bin; seq 20 > old",
    work: "printf '\\0ours' > bin; git rm -q b.txt; git mv old mine; save a.txt ours",
    base: "printf '\\0theirs' > bin; git rm -q a.txt; git mv old yours; echo theirs > b.txt; all",
  });
  it.agent("all");
  expect(await attempt(it)).toEqual(["a.txt", "b.txt", "bin", "mine", "yours"]);
  const { sendBack } = await it.workspace.commit("Resolve\n");
  expect(await it.workspace.commit("Resolve\n")).toEqual({ sendBack });
  const [, baseVersion] = /- bin: .* is (.+)/.exec(sendBack);
  expect(readFileSync(baseVersion, "utf8")).toBe("\0theirs");
  it.agent(`cp "${baseVersion}" bin; touch a.txt mine; rm yours`);
  expect(await attempt(it)).toEqual(["b.txt"]);
  it.agent("rm b.txt");
  await expectConcluded(it);
  expect(it.agent("git ls-files; cat bin")).toBe("a.txt\nbin\nmine\n\0theirs");
});

test("a submodule that both sides moved is the agent's to decide, and one that only the base moved is taken", async () => {
  const link = (path, digit) => `git update-index --add --cacheinfo 160000,${digit.repeat(40)},${path}`;
  const declare = (path) =>
    `mkdir ${path}; git config -f .gitmodules submodule.${path}.path ${path}; ${link(path, "1")}`;
  const it = await diverged({
    start: `${declare("both")}; ${declare("one")}`,
    work: `${link("both", "2")}; git commit -qm ours`,
    base: `${link("both", "3")}; ${link("one", "3")}; git commit -qm theirs`,
  });
  expect(await attempt(it)).toEqual(["both"]);
  expect((await it.workspace.commit("Resolve\n")).sendBack).toContain("submodule");
  expect(await it.workspace.hasWork()).toBe(true);
  it.agent("touch both");
  await expectConcluded(it);
  expect([it.tip(`${BRANCH}:both`), it.tip(`${BRANCH}:one`)]).toEqual(["2".repeat(40), "3".repeat(40)]);
});

test.each([
  ["Rostrum", "echo ours > a.txt"],
  ["the agent", "echo ours > a.txt; git commit -qam merged"],
])("to keep our side of the base's only change is a resolution, when %s commits it", async (_who, resolve) => {
  const it = await diverged({ ...CLASH, base: "save a.txt theirs" });
  await attempt(it);
  it.agent(resolve);
  expect(await it.workspace.commit("Resolve\n")).toHaveProperty("commit");
  expect(it.tip(`${BRANCH}^2`)).toBe(it.tip("main"));
});

test("a merge that the agent aborts, or whose clean changes it undoes, starts again", async () => {
  const it = await diverged(CLASH);
  const work = it.tip();
  await attempt(it);
  it.agent("git merge --abort");
  expect(await it.workspace.commit("Resolve\n")).toEqual({ commit: null });
  expect(await attempt(it)).toEqual(["a.txt"]);
  it.agent("echo ours > a.txt; echo b > b.txt");
  expect((await it.workspace.commit("Resolve\n")).sendBack).toContain("b.txt");
  expect(it.tip()).toBe(work);
  expect(await attempt(it)).toEqual(["a.txt"]);
  expect(it.agent("cat b.txt")).toBe("theirs");
});

test("a person's push during the merge is taken in", async () => {
  const it = await diverged(CLASH);
  await attempt(it);
  const pushed = it.push("save pushed.txt pushed");
  expect(await attempt(it)).toEqual(["a.txt"]);
  it.agent("echo both > a.txt");
  await expectConcluded(it, pushed);
  expect(it.agent("cat a.txt b.txt pushed.txt")).toBe("both\ntheirs\npushed");
});

test.each([
  ["changes the same lines", "save a.txt person", ["a.txt"]],
  ["resolves the conflict too", "git merge main || save a.txt person", []],
])("when a person's push %s, the agent's resolution is kept beside it", async (_what, script, conflicts) => {
  const it = await diverged(CLASH);
  await attempt(it);
  it.agent("echo both > a.txt");
  const pushed = it.push(script);
  const result = await it.workspace.commit("Resolve\n").catch(({ code }) => code);
  expect(result).toEqual(conflicts.length > 0 ? "branch_conflict" : { commit: null });
  expect(it.tip()).toBe(pushed);
  expect(it.agent("cat a.txt; git status --porcelain")).toBe("person");
  expect(it.sh(`git show ${/kept on (\S+)/.exec(it.warnings[0])[1]}:a.txt`)).toBe("both");
  expect(await attempt(it)).toEqual(conflicts);
});

test("a newer base replaces a merge that is still open, and follows one that is resolved", async () => {
  const it = await diverged(CLASH);
  await attempt(it);
  it.sh("save c.txt newer");
  expect(await attempt(it)).toEqual(["a.txt"]);
  it.agent("echo both > a.txt");
  it.sh("save d.txt newest");
  expect(await attempt(it)).toEqual([]);
  await expectConcluded(it);
  expect(it.agent("cat a.txt c.txt d.txt")).toBe("both\nnewer\nnewest");
  expect(it.warnings).toEqual([]);
});

test("leftovers in the merge's way are saved, others stay off the branch, and uncommitted work is kept", async () => {
  const it = await diverged({ ...CLASH, base: `${CLASH.base}; save report theirs` });
  await it.workspace.prepare();
  await it.workspace.withoutCommitting(async () => it.agent("echo left | tee b.txt report other"));
  it.agent("echo work > c.txt");
  expect(await attempt(it)).toEqual(["a.txt"]);
  it.agent("echo both > a.txt");
  await it.workspace.commit("Resolve\n");
  expect(it.agent("git diff --name-only main HEAD; git status --porcelain")).toBe("a.txt\nc.txt\n?? other");
  expect(it.sh(`cd "${/moved to (.+)/.exec(it.warnings[0])[1]}"; cat b.txt report`)).toBe("left\nleft");
});

test("a workspace that is removed in mid-merge is saved whole, and no marker is committed", async () => {
  const it = await diverged(CLASH);
  const work = it.tip();
  await attempt(it);
  it.agent("echo half >> a.txt");
  const saved = await removeWorkspace(it.config, it.ref, false, it.warn);
  expect(it.sh(`tail -n 1 "${saved}/a.txt"`)).toBe("half");
  expect(it.tip()).toBe(work);
});
