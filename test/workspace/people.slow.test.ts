import { describe, expect, test } from "vitest";
import { addSubmodules, asPerson, movingBranch, repository, turns, WORK, withOrigin } from "../support/repository.ts";

const BRANCH = "rostrum/GH-1";

/** One issue that has succeeded, with `c.txt` as its work. */
async function worked(made) {
  const where = await made;
  const issue = where.add("echo c > c.txt");
  await where.runTo("succeeded");
  return { where, issue };
}

describe("in the repository", () => {
  test("a person's edits and commits are taken in: in the workspace, on the branch, and in mid-run", async () => {
    const where = await repository();
    const issues = [1, 2, 3, 4].map(() => where.add("echo c > c.txt"));
    const [edited, moved, both, during] = issues;
    await where.runTo("succeeded");
    const agent = "cp theirs.txt seen.txt";
    edited.sh("save theirs.txt theirs; echo edit > a.txt; rm b.txt");
    where.sh(movingBranch(moved.branch, "git rm -q b.txt; save theirs.txt theirs"));
    both.sh("echo edit > a.txt");
    where.sh(movingBranch(both.branch, "save theirs.txt theirs"));
    for (const issue of [edited, moved, both]) issue.rework(agent);
    during.rework(`echo d > d.txt; ${movingBranch(during.branch, "save theirs.txt theirs")}`);
    await where.runTo("succeeded");
    expect(edited.work()).toEqual(["a.txt", "c.txt", "seen.txt", "theirs.txt"]);
    expect(edited.sh("cat b.txt")).toBe("b");
    expect(moved.work()).toEqual(["b.txt", "c.txt", "seen.txt", "theirs.txt"]);
    expect(both.work()).toEqual(["a.txt", "c.txt", "seen.txt", "theirs.txt"]);
    expect(during.work()).toEqual(["c.txt", "d.txt", "theirs.txt"]);
    for (const issue of issues) expect(issue.subjects(), issue.id).toContain("theirs");
  });

  test("a commit in conflict with the agent's work parks the issue, and both survive", async () => {
    const where = await repository();
    const issue = where.add(`echo mine > a.txt; ${movingBranch(BRANCH, "save a.txt theirs")}`);
    const { why, log } = await where.runTo("parked");
    expect(why).toContain("a.txt");
    expect(issue.subjects()[0]).toBe("theirs");
    expect(issue.kept()).toHaveLength(1);
    expect(where.git("show", `${issue.kept()[0]}:a.txt`)).toBe("mine");
    expect(log).toContain(issue.kept()[0]);
  });

  test("a commit made in mid-run stays, whatever the agent's git does before and after it", async () => {
    const where = await repository();
    const issues = [1, 2, 3, 4].map(() => where.add("echo c > c.txt"));
    const [fromInside, failedMerge, amendedBefore, amendedAfter] = issues;
    await where.runTo("succeeded");
    const tips = issues.map((issue) => issue.tip());
    // The agents run at once, so each person needs a folder of their own.
    const theirs = (issue) =>
      movingBranch(issue.branch, "save theirs.txt theirs").replaceAll("../side", `../${issue.id}`);
    const prepared = where.sh(`git switch -q --detach ${fromInside.branch}; save theirs.txt theirs
      git rev-parse HEAD; git switch -q main`);
    const amend = "echo d > d.txt; git add d.txt; git commit -q --amend -m amended";
    fromInside.rework(`git update-ref HEAD ${prepared}; echo d > d.txt`);
    failedMerge.rework(
      `${theirs(failedMerge)}; git merge $(git commit-tree -p main -m side main^{tree}); save d.txt d`,
    );
    amendedBefore.rework(`${amend}; ${theirs(amendedBefore)}`);
    amendedAfter.rework(`${theirs(amendedAfter)}; ${amend}`);
    await where.runTo("succeeded");
    for (const [index, issue] of issues.entries()) {
      expect(issue.work(), issue.id).toEqual(["c.txt", "d.txt", "theirs.txt"]);
      expect(issue.subjects(), issue.id).toContain("theirs");
      expect(where.git("rev-list", issue.branch), issue.id).toContain(tips[index]);
      expect(issue.turns(), issue.id).toBe(2);
    }
  });

  test.each([
    ["a retry", (issue) => issue.sh("git -C lib checkout -q .")],
    ["a removal", (issue, where) => issue.close() && where.run()],
    ["the loss of the workspace", (issue) => issue.sh('rm -rf "$PWD"')],
  ])("a commit that parked work had reverted is back after %s", async (_name, then) => {
    const where = await repository();
    addSubmodules(where);
    const issue = where.add(`${movingBranch(BRANCH, "save theirs.txt theirs")}; save c.txt c; echo edit > lib/lib.txt`);
    await where.runTo("parked");
    expect(issue.sh("cat theirs.txt")).toBe("theirs");
    await then(issue, where);
    issue.rework();
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["c.txt", "theirs.txt"]);
  });

  test("a removal puts back a commit that refused work had dropped or overwritten", async () => {
    const where = await repository();
    const issues = [1, 2].map(() => where.add("echo c > c.txt"));
    const [dropped, overwritten] = issues;
    await where.runTo("succeeded");
    dropped.sh("save a.txt theirs");
    dropped.rework(turns("true", "git reset -q --hard HEAD~; save d.txt d"));
    const overwrite = `${movingBranch(overwritten.branch, "save a.txt theirs")}; save a.txt mine; git init -q inner`;
    overwritten.rework(turns("true", overwrite));
    await where.runTo("parked");
    for (const issue of issues) issue.close();
    const { log } = await where.run();
    for (const issue of issues) expect(issue.show("a.txt"), issue.id).toBe("theirs");
    expect(dropped.work()).toEqual(["a.txt", "c.txt", "d.txt"]);
    expect(where.git("show", `${overwritten.kept()[0]}:a.txt`)).toBe("mine");
    expect(log).toContain(overwritten.kept()[0]);
  });

  test("a rewritten branch is taken as it is, and the old commits are kept", async () => {
    const { where, issue } = await worked(repository());
    const old = issue.tip();
    where.sh(movingBranch(BRANCH, "git reset -q --hard main; save theirs.txt theirs"));
    issue.rework("echo d > d.txt");
    const { log } = await where.runTo("succeeded");
    expect(issue.work()).toEqual(["d.txt", "theirs.txt"]);
    expect(where.git("rev-parse", issue.kept()[0])).toBe(old);
    expect(log).toContain(issue.kept()[0]);
  });

  test("a person's commit is taken in after git has expired the reflogs", async () => {
    const { where, issue } = await worked(repository());
    where.sh(`${movingBranch(BRANCH, "save theirs.txt theirs")}; git reflog expire --expire=all --all`);
    issue.rework("echo d > d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["c.txt", "d.txt", "theirs.txt"]);
  });

  test("a branch that is checked out elsewhere parks the issue before any agent, until it is free", async () => {
    const { where, issue } = await worked(repository());
    const tip = issue.tip();
    where.git("switch", "-q", "--ignore-other-worktrees", BRANCH);
    issue.rework("echo d > d.txt");
    expect((await where.runTo("parked")).why).toContain(where.dir);
    expect(issue.turns()).toBe(1);
    expect(where.git("rev-parse", "HEAD")).toBe(tip);
    expect(where.git("status", "--short")).toBe("");

    where.git("switch", "-q", "main");
    issue.rework("echo d > d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["c.txt", "d.txt"]);
  });

  test("a deleted branch, workspace or link to the repository is restored from what is left", async () => {
    const where = await repository();
    const issues = [1, 2, 3, 4, 5].map(() => where.add("echo c > c.txt"));
    const [branch, folder, pruned, link, entry] = issues;
    await where.runTo("succeeded");
    pruned.sh('rm -rf "$PWD"');
    where.git("worktree", "prune");
    where.git("update-ref", "-d", `refs/heads/${branch.branch}`);
    folder.sh('rm -rf "$PWD"');
    link.sh("echo note > note.txt; rm .git");
    entry.sh('echo note > note.txt; rm -rf "$(git rev-parse --git-dir)"');
    for (const issue of issues) issue.rework("cp c.txt d.txt");
    await where.runTo("succeeded");
    for (const issue of issues) {
      expect(
        issue.work().filter((file) => file !== "note.txt"),
        issue.id,
      ).toEqual(["c.txt", "d.txt"]);
    }
    for (const issue of [link, entry]) expect(issue.saved("note.txt") ?? issue.show("note.txt"), issue.id).toBe("note");
  });

  test("with the branch and the workspace both gone, rework starts from today's base", async () => {
    const { where, issue } = await worked(repository());
    where.sh(`git worktree remove --force ../root/GH-1; git branch -qD ${BRANCH}; save newer.txt newer`);
    issue.rework("cp newer.txt d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["d.txt"]);
  });

  test("a run whose finished steps were lost with the branch is parked, and does not resume", async () => {
    const where = await repository({ steps: [WORK, { test: { run: '[ -e "$OUT/pass" ]' } }] });
    const issue = where.add("echo c > c.txt");
    await where.runTo("failed");
    where.sh(`git worktree remove --force ../root/GH-1; git branch -qD ${BRANCH}`);
    where.release("pass");
    expect((await where.runTo("parked")).why).toContain(BRANCH);

    issue.rework("echo d > d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["d.txt"]);
  });

  test("an issue that is reopened after a merge of any kind goes on from today's base", async () => {
    const where = await repository();
    const issues = [1, 2, 3, 4].map((n) => where.add(`save ${n}.txt draft; save ${n}.txt first`));
    const [merged, squashed, rebased, neverClosed] = issues;
    await where.runTo("succeeded");
    where.sh(`git merge -q --no-ff ${merged.branch}; git cherry-pick main..${rebased.branch}
      for branch in ${squashed.branch} ${neverClosed.branch}; do git merge -q --squash $branch; git commit -qm squashed; done
      save 2.txt improved; save newer.txt newer`);
    for (const issue of [merged, squashed, rebased]) issue.close();
    await where.run();
    for (const issue of issues) issue.rework("cat 2.txt newer.txt > again.txt");
    await where.runTo("succeeded");
    for (const issue of issues) {
      expect(issue.work(), issue.id).toEqual(["again.txt"]);
      expect(issue.show("again.txt"), issue.id).toBe("improved\nnewer");
    }
  });
});

describe("on the forge", () => {
  const forge = () => withOrigin({ pull_request: true });
  const pushing = (commands, flags = "") => `git switch -q ${BRANCH}; git pull -q; ${commands}; git push -q ${flags}`;

  test("a person's push is taken in, before a run and in the middle of one", async () => {
    const { where, issue } = await worked(forge());
    where.person(pushing("save before.txt before"));
    issue.rework(`cp before.txt seen.txt; ${asPerson(pushing("save during.txt during"))}`);
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["before.txt", "c.txt", "during.txt", "seen.txt"]);
    expect(where.github.tip(BRANCH)).toBe(issue.tip());
    expect(issue.turns()).toBe(2);
    expect(where.github.pulls).toHaveLength(1);
  });

  test("a push in conflict with the agent's work parks the issue, and stays", async () => {
    const { where, issue } = await worked(forge());
    issue.rework(`echo mine > c.txt; ${asPerson(pushing("save c.txt theirs"))}`);
    expect((await where.runTo("parked")).why).toContain("c.txt");
    expect(where.github.tip(BRANCH)).toBe(where.person("git rev-parse HEAD"));
    expect(issue.show("c.txt")).toBe("mine");
  });

  test("a forced push is taken as it is, and the old commits are kept", async () => {
    const { where, issue } = await worked(forge());
    const old = issue.tip();
    where.person(pushing("git reset -q --hard main; save theirs.txt theirs", "--force"));
    issue.rework("echo d > d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["d.txt", "theirs.txt"]);
    expect(where.github.tip(BRANCH)).toBe(issue.tip());
    expect(where.git("rev-list", BRANCH)).not.toContain(old);
    expect(where.git("rev-parse", issue.kept()[0])).toBe(old);
  });

  test("a commit that was forced away in mid-run is not pushed again", async () => {
    const { where, issue } = await worked(forge());
    const old = issue.tip();
    issue.rework(`echo d > d.txt; ${asPerson(pushing("git reset -q --hard main; save theirs.txt theirs", "--force"))}`);
    await where.runTo("parked");
    expect(where.person(`git rev-list origin/${BRANCH}`)).not.toContain(old);
    expect(where.git("log", "--branches", "--format=%H", "--", "d.txt")).not.toBe("");
  });

  test("a local rewrite of pushed commits parks the issue before any agent, and forces nothing", async () => {
    const { where, issue } = await worked(forge());
    const pushed = issue.tip();
    where.sh(movingBranch(BRANCH, "git reset -q --hard main; save theirs.txt theirs"));
    issue.rework("echo d > d.txt");
    expect((await where.runTo("parked")).why).toContain(BRANCH);
    expect(issue.turns()).toBe(1);
    expect(issue.subjects()[0]).toBe("theirs");
    expect(where.github.tip(BRANCH)).toBe(pushed);
  });

  test("a branch that is left only on the forge is restored from there", async () => {
    const { where, issue } = await worked(forge());
    where.sh(`git worktree remove --force ../root/GH-1; git branch -qD ${BRANCH}`);
    issue.rework("cp c.txt d.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["c.txt", "d.txt"]);
    expect(where.github.tip(BRANCH)).toBe(issue.tip());
  });

  test.each([
    ["is deleted", `git push -q origin :${BRANCH}`],
    ["stays", "true"],
  ])("after a squash merge whose branch %s, reopening gives a request with only the new work", async (_name, then) => {
    const { where, issue } = await worked(forge());
    where.github.merge(where.github.pulls[0]);
    where.person(
      `git merge -q --squash origin/${BRANCH}; git commit -qm squashed; save c.txt improved; git push -q; ${then}`,
    );
    issue.close();
    await where.run();
    issue.rework("cp c.txt d.txt");
    await where.runTo("succeeded");
    expect(where.github.pulls).toHaveLength(2);
    const head = `origin/${where.github.pulls[1].head}`;
    expect(where.person(`git diff --name-only origin/main...${head}`)).toBe("d.txt");
    expect(where.person(`git show ${head}:d.txt`)).toBe("improved");
  });
});
