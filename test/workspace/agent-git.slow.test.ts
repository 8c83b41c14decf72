import { describe, expect, test } from "vitest";
import { repository, turns, WORK } from "../support/repository.ts";

const MARKERS = "<<<<<<< ours\nx\n=======\ny\n>>>>>>> theirs\n";
const OTHER_BRANCH = "git switch -qc other; save a.txt theirs; git switch -q main";

describe("an agent that leaves git's work unfinished", () => {
  test("is sent back from each kind of operation, and can then finish it", async () => {
    const where = await repository();
    where.sh(OTHER_BRANCH);
    const resolve = "echo both > a.txt; git add a.txt";
    const cases = [
      ["merge", "git merge other", "git commit --no-edit"],
      ["rebase", "git rebase other", "git rebase --continue"],
      ["cherry-pick", "git cherry-pick other", "git cherry-pick --continue"],
      ["revert", "save a.txt later; git revert HEAD~", "git revert --continue"],
      ["am", "git format-patch -1 --stdout other | git am -3", "git am --continue"],
    ].map(([name, begin, finish]) => ({
      name,
      issue: where.add(turns(`save a.txt mine; ${begin}`, `${resolve}; ${finish}`)),
    }));
    await where.runTo("succeeded");
    for (const { name, issue } of cases) {
      expect(issue.turns(), name).toBe(2);
      expect(issue.prompt(2)).toMatch(new RegExp(`\\b${name}\\b`));
      expect(issue.show("a.txt"), name).toBe("both");
      expect(where.git("log", "-p", issue.branch), name).not.toContain("<<<<<<<");
    }
  });

  test("is parked after max_rounds, with no marker committed", async () => {
    const where = await repository({ steps: [{ work: { ...WORK.work, max_rounds: 2 } }] });
    where.sh(OTHER_BRANCH);
    const issue = where.add(turns("save a.txt mine; git merge other; echo c > c.txt"));
    const { why, steps } = await where.runTo("parked");
    expect(why).toContain("merge");
    expect(steps.at(-1).status).toBe("rejected");
    expect(issue.turns()).toBe(2);
    expect(issue.show("a.txt")).toBe("mine");
    expect(issue.work()).toEqual(["a.txt"]);
  });

  test("is sent back for markers that it staged or committed, but not for those that a file is meant to hold", async () => {
    const where = await repository(
      {},
      { ".gitattributes": "sample.txt conflict-marker-size=32\n", "old.txt": MARKERS },
    );
    where.sh(OTHER_BRANCH);
    const mended = [
      "save a.txt mine; git merge other; git commit -qam merged",
      "save a.txt mine; git cherry-pick -n other; git add a.txt",
      "cp old.txt a.txt",
    ].map((agent) => where.add(turns(agent, "echo both > a.txt")));
    const allowed = [
      "cp old.txt sample.txt",
      "printf 'Heading\\n=======\\n' > notes.md; echo 'trailing space ' >> a.txt",
    ].map(where.add);
    await where.runTo("succeeded");
    for (const issue of mended) {
      expect(issue.prompt(2), issue.id).toContain("a.txt");
      expect(issue.show("a.txt"), issue.id).toBe("both");
    }
    for (const issue of allowed) {
      expect(issue.turns(), issue.id).toBe(1);
      expect(issue.work(), issue.id).not.toEqual([]);
    }
  });

  test("is not sent back for markers that a file had before", async () => {
    const where = await repository({}, { "fixture.txt": MARKERS });
    const issue = where.add("echo more >> fixture.txt");
    await where.runTo("succeeded");
    expect(issue.turns()).toBe(1);
  });

  test("is sent back for more markers in such a file", async () => {
    const where = await repository({}, { "fixture.txt": MARKERS });
    const issue = where.add(turns("cat fixture.txt fixture.txt > two; mv two fixture.txt", "git checkout HEAD ."));
    await where.runTo("succeeded");
    expect(issue.prompt(2)).toContain("conflict markers in fixture.txt");
  });
});

test.each([
  ["by hand", "git merge other; git checkout --ours a.txt; git commit -qam merged"],
  ["by option", "git merge -q -X ours other"],
  ["by strategy", "git merge -q -s ours other"],
])("a merge that drops all of the other side %s parks the issue, until retry accepts it", async (_name, merge) => {
  const where = await repository();
  where.sh(OTHER_BRANCH);
  const issue = where.add(turns(`save a.txt mine; ${merge}`));
  expect((await where.runTo("parked")).why).toContain("merge");
  await where.rostrum("retry", issue.id);
  await where.runTo("succeeded");
  expect(issue.subjects()).toContain("theirs");
  expect(issue.show("a.txt")).toBe("mine");
});

describe("an agent that moves HEAD", () => {
  test("has its commits on the issue's branch, from a new branch and a detached HEAD too", async () => {
    const where = await repository();
    const issues = ["true", "git switch -qc own", "git switch -q --detach"].map((move) =>
      where.add(`${move}; save c.txt mine; echo d > d.txt`),
    );
    await where.runTo("succeeded");
    for (const issue of issues) {
      expect(issue.turns(), issue.id).toBe(1);
      expect(issue.subjects(), issue.id).toContain("mine");
      expect(issue.work(), issue.id).toEqual(["c.txt", "d.txt"]);
    }
    expect(where.git("status", "--short")).toBe("");
  });

  test("is sent back from a commit that lacks the branch's own", async () => {
    const where = await repository();
    const issue = where.add(turns("save c.txt mine; git switch -q --detach main", "git switch -q rostrum/GH-1"));
    await where.runTo("succeeded");
    expect(issue.prompt(2)).toContain(issue.branch);
    expect(issue.work()).toEqual(["c.txt"]);
  });

  test("has the commits that it left elsewhere kept", async () => {
    const where = await repository();
    const issue = where.add("git switch -q --detach; save aside.txt aside; git switch -q -; echo c > c.txt");
    const { log } = await where.runTo("succeeded");
    expect(issue.work()).toEqual(["c.txt"]);
    expect(issue.kept()).toHaveLength(1);
    expect(where.git("show", `${issue.kept()[0]}:aside.txt`)).toBe("aside");
    expect(log).toContain(issue.kept()[0]);
  });
});

describe("an agent that rewrites commits from before its step", () => {
  test("has the history restored if their changes are all still there", async () => {
    const where = await repository();
    const rewrites = ["git commit -q --amend -m reworded", "git rebase -q main", "git reset -q --soft HEAD~"];
    const issues = rewrites.map(() => where.add("echo c > c.txt"));
    await where.runTo("succeeded");
    const tips = issues.map((issue) => issue.tip());
    where.sh("save newer.txt newer");
    for (const [index, issue] of issues.entries()) issue.rework(`${rewrites[index]}; echo d > d.txt`);
    await where.runTo("succeeded");
    for (const [index, issue] of issues.entries()) {
      expect(issue.turns(), rewrites[index]).toBe(2);
      expect(where.git("rev-list", issue.branch), rewrites[index]).toContain(tips[index]);
      expect(issue.work(), rewrites[index]).toEqual(["c.txt", "d.txt"]);
    }
  });

  test("is sent back if changes are gone, and those commits are kept", async () => {
    const where = await repository();
    const issue = where.add("echo c > c.txt");
    await where.runTo("succeeded");
    const tip = issue.tip();
    issue.rework(turns("true", "git reset -q --hard main", `git merge -q ${tip}`));
    const { log } = await where.runTo("succeeded");
    expect(issue.turns()).toBe(3);
    expect(issue.prompt(3)).toContain(tip.slice(0, 7));
    expect(where.git("rev-parse", issue.kept()[0])).toBe(tip);
    expect(log).toContain(issue.kept()[0]);
    expect(issue.work()).toEqual(["c.txt"]);
  });
});

describe("the stash, which all worktrees share", () => {
  const STASH = "echo private > a.txt; git stash push -qm personal; git rev-parse stash";

  test.each(["pop", "apply"])(
    "keeps a person's entry after an agent's %s, and it stays off the branch",
    async (verb) => {
      const where = await repository();
      const entry = where.sh(STASH);
      const issue = where.add(turns(`git stash; git stash ${verb}; echo c > c.txt`, "git checkout -q HEAD a.txt"));
      await where.runTo("succeeded");
      expect(issue.prompt(2)).toContain("stash");
      expect(where.git("stash", "list", "--format=%H")).toBe(entry);
      expect(where.git("stash", "list")).toContain("personal");
      expect(issue.touched()).toEqual(["c.txt"]);
    },
  );

  test("is never committed by an agent that leaves a popped entry's changes in place", async () => {
    const where = await repository();
    where.sh(STASH);
    const issue = where.add(turns("git stash pop"));
    await where.runTo("parked");
    expect(issue.show("a.txt")).toBe("a");
  });

  test("has a dropped entry, and one that the agent left, named in warnings", async () => {
    const where = await repository();
    const dropped = where.sh(STASH);
    where.add("git stash drop -q; echo mine > b.txt; git stash -q");
    const { log } = await where.runTo("succeeded");
    expect(log).toMatch(new RegExp(`warning.*${dropped.slice(0, 7)}`));
    expect(log).toMatch(new RegExp(`warning.*${where.git("rev-parse", "stash").slice(0, 7)}`));
  });

  test("is the agent's to push to and pop from", async () => {
    const where = await repository();
    const entry = where.sh(STASH);
    const issue = where.add("echo mine > b.txt; git stash -q; git stash pop -q");
    const { log } = await where.runTo("succeeded");
    expect(issue.turns()).toBe(1);
    expect(issue.work()).toEqual(["b.txt"]);
    expect(where.git("stash", "list", "--format=%H")).toBe(entry);
    expect(log).not.toContain("stash");
  });
});

test("an agent that makes a repository in the workspace is sent back, unless git ignores it", async () => {
  const where = await repository({}, { ".gitignore": "cache\n" });
  const inner = (dir, then) => `git init -q ${dir}; (cd ${dir}; ${then} )`;
  const issues = [
    [inner("x/app", "save main.js code"), "true"],
    [inner("x/app", "echo code > main.js"), "true"],
    [`${inner("x/app", "save main.js code")}; git add -A; git commit -qm app`, "git rm -q --cached x/app"],
  ].map(([make, unstage]) => where.add(turns(make, `rm -rf x/app/.git; ${unstage}`)));
  const ignored = where.add(inner("cache", "save main.js code"));
  await where.runTo("succeeded");
  for (const issue of issues) {
    expect(issue.prompt(2), issue.id).toContain("x/app");
    expect(issue.work(), issue.id).toEqual(["x/app/main.js"]);
  }
  expect(ignored.turns()).toBe(1);
});

test("work that the agent stashed is named in the log, wherever its HEAD was and even if it was sent back", async () => {
  const where = await repository();
  const stash = "echo c > c.txt; git stash -qu";
  const agents = [
    turns(`git switch -q --detach; save d.txt detached; ${stash}`),
    turns(`git switch -qc topic; ${stash}`),
    turns(`${stash}; git bisect start`, "git bisect reset"),
  ];
  for (const [index, agent] of agents.entries()) {
    where.add(agent);
    const { log } = await where.runTo("succeeded");
    expect(where.git("stash", "list").split("\n")).toHaveLength(index + 1);
    expect(log, agent).toContain(where.git("rev-parse", "refs/stash"));
  }
});
