import { expect, test } from "vitest";
import { mergeIntoLocalBase } from "../../src/workspace/local-merge.ts";
import { diverged } from "../support/merging.ts";
import { scratch } from "../support/scratch.ts";

async function attempt(it) {
  await it.workspace.prepare();
  await it.workspace.beginStep();
  return it.workspace.startMerge(it.tip("main"));
}

async function expectConcluded(it) {
  expect(await it.workspace.commit("Resolve\n")).toEqual({ commit: it.tip() });
  expect(it.agent("git rev-parse HEAD^2; git status --porcelain")).toBe(it.tip("main"));
}

test("submodules that the base has moved or added follow a merge, also one that starts again", async () => {
  const library = scratch();
  const add = (path) => `git -c protocol.file.allow=always submodule -q add "${library}" ${path}`;
  const it = await diverged({
    start: `(cd "${library}"; git init -q -b main; save lib.txt one); ${add("lib")}`,
    work: "save a.txt ours",
    base: `(cd "${library}"; save lib.txt two); git -C lib pull -q; ${add("added")}; echo theirs > a.txt; all`,
  });
  for (const name of ["c.txt", "d.txt"]) {
    it.sh(`save ${name} newer`);
    expect(await attempt(it)).toEqual(["a.txt"]);
    expect(it.agent("cat lib/lib.txt added/lib.txt")).toBe("two\ntwo");
  }
  it.agent("echo both > a.txt");
  await expectConcluded(it);
  expect(it.agent("git diff --name-only main; git rev-list --count HEAD ^main")).toBe("a.txt\n2");
});

test("a sparse checkout stays sparse through a conflict outside it and a local merge", async () => {
  const it = await diverged({
    start: "mkdir in out; echo x | tee in/x out/x out/y",
    work: "save out/x ours; save in/x ours; git sparse-checkout set in",
    base: "save out/x theirs; save out/y theirs; git sparse-checkout set in",
  });
  expect(await attempt(it)).toEqual(["out/x"]);
  it.agent("echo both > out/x");
  await expectConcluded(it);
  const merge = { head: it.tip(), base: it.base(), method: "squash", message: "The work\n" };
  expect((await mergeIntoLocalBase(it.config, merge)).kind).toBe("merged");
  expect(it.sh("git show main:out/x main:out/y; cat in/x; test ! -e out; git status --porcelain")).toBe(
    "both\ntheirs\nours",
  );
});

test("a file against a folder, two links, and longer markers are all left to the agent", async () => {
  const it = await diverged({
    start: "echo 'a.txt conflict-marker-size=12' > .gitattributes",
    work: "ln -s ours link; echo ours | tee a.txt thing; all",
    base: "ln -s theirs link; echo theirs > a.txt; save thing/inner theirs; all",
  });
  expect(await attempt(it)).toEqual(["a.txt", "link", "thing~HEAD"]);
  it.agent("echo more >> a.txt; mv thing~HEAD thing/ours; ln -sf both link");
  expect((await it.workspace.commit("Resolve\n")).sendBack).toContain("markers in a.txt");
  it.agent("echo both > a.txt");
  await expectConcluded(it);
  expect(it.agent("git diff --name-only main")).toBe("a.txt\nlink\nthing/ours");
});
