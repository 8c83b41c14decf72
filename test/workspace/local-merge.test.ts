import { join } from "node:path";
import { expect, test } from "vitest";
import { isMerged } from "../../src/workspace/base.ts";
import { mergeIntoLocalBase } from "../../src/workspace/local-merge.ts";
import { diverged } from "../support/merging.ts";

const merge = (it, method = "squash", base = it.base()) =>
  mergeIntoLocalBase(it.config, { head: it.tip(), base, method, message: "The work\n" });

test.each([
  ["squash", ["test The work"]],
  ["merge", ["test The work"]],
  ["rebase", ["test c.txt", "Second Author a.txt"]],
])("%s gives the tested tree, moves the checkout's files and leaves other changes", async (method, log) => {
  const work = "GIT_AUTHOR_NAME='Second Author' save a.txt ours; save c.txt new";
  const it = await diverged({ start: "mkdir sub; touch sub/keep", work, base: "save b.txt theirs" });
  it.config.workflowDir = join(it.dir, "sub");
  it.agent("git merge -q main");
  it.sh("echo staged > b.txt; git add b.txt; echo edited > b.txt; touch notes a.txt");
  const base = it.base();
  const result = await merge(it, method);
  expect(result).toEqual({ kind: "merged", commit: it.tip("main") });
  expect(it.tip("main^{tree}")).toBe(it.tip(`${it.tip()}^{tree}`));
  expect(it.sh(`git log --first-parent --format='%an %s' ${base.commit}..main`).split("\n")).toEqual(log);
  expect(it.sh("git log -1 --format=%P").split(" ")).toHaveLength(method === "merge" ? 2 : 1);
  expect(it.sh("cat a.txt b.txt c.txt; git status --porcelain")).toBe("ours\nedited\nnew\nMM b.txt\n?? notes");
  expect(await merge(it, method, base)).toEqual(result);
  it.sh("save a.txt later; save c.txt later");
  expect(await isMerged(it.context, it.tip(), it.tip("main"))).toBe(true);
});

test("a rebase keeps commits that are in line already, and squashes those that cannot be replayed", async () => {
  const it = await diverged({ work: "save a.txt one" });
  expect(await merge(it, "rebase")).toEqual({ kind: "merged", commit: it.tip() });
  it.sh("save a.txt theirs; git checkout -q --detach");
  it.agent("save a.txt ours; git merge main || save a.txt both");
  const { commit } = it.base();
  await merge(it, "rebase");
  expect(it.sh("git log -1 --format='%P %s' main; git show main:a.txt; cat a.txt")).toBe(
    `${commit} The work\nboth\ntheirs`,
  );
});

test("a base that has moved is left alone, and so is one that is not local", async () => {
  const it = await diverged({ work: "save a.txt ours" });
  const old = it.base();
  it.sh("save b.txt theirs");
  const moved = it.base();
  expect(await merge(it, "squash", old)).toEqual({ kind: "try_again" });
  expect(await merge(it, "squash", moved)).toEqual({ kind: "try_again" });
  expect((await merge(it, "squash", { ...old, ref: "refs/remotes/origin/main" })).why).toContain("origin/main");
  expect(it.base()).toEqual(moved);
});

test("whatever of a person's is in the way is named, and stays as it is", async () => {
  const it = await diverged({
    start: "echo '*.log' > .gitignore",
    work: "save a.txt ours; save new.txt new; save kept.log ours; save dir/file ours",
  });
  it.sh("git checkout -qb other; save b.txt other; git checkout -q main");
  const base = it.base();
  const state = () => it.sh("git status --porcelain --ignored; grep -r . --exclude-dir=.git . | sort");
  for (const [act, named, undo] of [
    ["echo mine > a.txt", /a\.txt \(commit or stash/, "git checkout a.txt"],
    ["rm a.txt", /a\.txt/, "git checkout a.txt"],
    ["echo mine > new.txt", /new\.txt, which git does not track/, "rm new.txt"],
    ["echo mine > kept.log", /kept\.log/, "rm kept.log"],
    ["mkdir new.txt; echo mine > new.txt/x.log", /new\.txt\/x\.log/, "rm -r new.txt"],
    ["echo mine > dir", /dir, which/, "rm dir"],
    ["git update-index --assume-unchanged a.txt; : > a.txt", /a\.txt/, "echo a > a.txt"],
    ["git merge --no-ff --no-commit other", /git merge --abort/, "git merge --abort"],
    ["GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", /git rebase --abort/, "git rebase --abort"],
    ["git bisect start; git checkout -q --detach", /git bisect reset/, "git bisect reset"],
    ["touch .git/index.lock", /index\.lock/, "rm .git/index.lock"],
    ["git worktree add -qf gone main; rm -r gone", /git worktree prune/, "git worktree prune"],
  ]) {
    it.sh(act);
    const before = state();
    expect(await merge(it), act).toEqual({ kind: "refused", why: expect.stringMatching(named) });
    expect([state(), it.base()], act).toEqual([before, base]);
    it.sh(undo);
  }
  expect((await merge(it)).kind).toBe("merged");
});

test("a file can become a folder and a folder a file, in whichever checkout has the base", async () => {
  const it = await diverged({
    start: "mkdir dir; echo x > dir/x",
    work: "git rm -qr dir a.txt; save dir file; save a.txt/inner inner",
    base: "git checkout -q --detach; git worktree add -q linked main",
  });
  expect((await merge(it)).kind).toBe("merged");
  expect(it.sh("cat a.txt; cd linked; cat dir a.txt/inner; git status --porcelain")).toBe("a\nfile\ninner");
});

test("files that git fails to write are put back", async () => {
  const it = await diverged({
    start: "echo 'z.txt filter=broken' > .gitattributes",
    work: "save a.txt ours; save z.txt z",
  });
  it.sh(
    "git config filter.broken.smudge false; git config filter.broken.clean cat; git config filter.broken.required true",
  );
  expect(await merge(it)).toEqual({ kind: "refused", why: expect.stringContaining("z.txt") });
  expect(it.sh("cat a.txt; git status --porcelain")).toBe("a");
});
