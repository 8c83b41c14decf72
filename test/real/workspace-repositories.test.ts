import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addSubmodules, REVIEW, repository, WORK, withOrigin } from "../support/repository.ts";

describe("names", () => {
  test("a branch name that is taken here or on the forge gets a suffix, and the other branch is left alone", async () => {
    const where = await withOrigin({ pull_request: true });
    const [here, there, above] = [1, 2, 3].map(() => where.add("echo c > c.txt"));
    where.sh(`git branch ${here.branch}; git branch ${above.branch}/old`);
    const theirs = where.person(
      `save old.txt old; git push -q origin HEAD:refs/heads/${there.branch}; git rev-parse HEAD`,
    );
    await where.runTo("succeeded");
    const heads = where.github.pulls.map(({ head }) => head).sort();
    expect(heads).toEqual(["rostrum/GH-1_2", "rostrum/GH-2_2", "rostrum/GH-3_2"]);
    for (const head of heads) expect(where.git("diff", "--name-only", "main", head)).toBe("c.txt");
    expect(here.work()).toEqual([]);
    expect(where.github.tip(there.branch)).toBe(theirs);
  });

  test("beside a branch named rostrum, the name has a dash", async () => {
    const where = await repository();
    where.git("branch", "rostrum");
    where.add("echo c > c.txt");
    expect((await where.runTo("succeeded")).branch).toBe("rostrum-GH-1");
    expect(where.git("show", "rostrum-GH-1:c.txt")).toBe("c");
  });

  test("two workflows that start together never share a branch", async () => {
    const where = await repository();
    const names = ["one", "two"];
    for (const name of names) {
      const steps = [WORK, { sign: { run: `touch ${name}`, commit: true } }];
      where.write({ [`${name}.md`]: where.workflow({ steps, workspace: { root: `../${name}` } }) });
    }
    for (let count = 0; count < 3; count++) where.add("true");
    const batches = await Promise.all(names.map((name) => where.runTo("succeeded", "-f", `${name}.md`)));
    for (const [index, { runs }] of batches.entries()) {
      expect(runs).toHaveLength(3);
      for (const { branch } of runs) expect(where.git("diff", "--name-only", "main", branch)).toBe(names[index]);
    }
  });

  test("a folder that another workflow has parks the issue, and is left to its owner", async () => {
    const where = await repository();
    where.write({ "second.md": where.workflow() });
    const issue = where.add("echo c >> c.txt");
    await where.runTo("succeeded");
    expect((await where.runTo("parked", "-f", "second.md")).why).toContain("workspace.root");
    expect(issue.turns()).toBe(1);
    issue.close();
    await where.run("-f", "second.md");
    expect(issue.sh("git symbolic-ref --short HEAD")).toBe(issue.branch);
    expect(issue.sh("cat c.txt")).toBe("c");
  });
});

describe("submodules", () => {
  test("are set up at any depth from the checkout's copies, without their remotes", async () => {
    const where = await repository();
    addSubmodules(where);
    where.sh("rm -rf ../lib ../deep");
    const issue = where.add("cat lib/lib.txt lib/deep/deep.txt > c.txt");
    await where.runTo("succeeded");
    expect(issue.show("c.txt")).toBe("v1\ndeep");
    expect(issue.work()).toEqual(["c.txt"]);

    issue.close();
    await where.run();
    expect(existsSync(issue.path)).toBe(false);
    expect(issue.savedFolder()).toBeUndefined();
    expect(where.git("status", "--short")).toBe("");
    expect(where.sh("git -C lib/deep rev-parse --show-toplevel")).toBe(join(where.dir, "lib/deep"));
  });

  test("that the checkout lacks are named by doctor, and a file written into one is not lost", async () => {
    const where = await repository();
    addSubmodules(where);
    where.sh("git submodule -q deinit -f lib; rm -rf .git/modules");
    expect((await where.rostrum("doctor")).stdout).toMatch(/submodule.*\blib\b|\blib\b.*submodule/);
    const issue = where.add("echo new > lib/new.txt");
    expect((await where.runTo("parked")).why).toContain("lib");
    issue.close();
    await where.run();
    expect(issue.saved("lib/new.txt")).toBe("new");
  });

  test("park the issue if the agent works in one, and that work outlives the workspace", async () => {
    const where = await repository();
    addSubmodules(where);
    const [edited, added, committed] = [
      "echo v2 > lib/lib.txt",
      "echo new > lib/deep/new.txt",
      "(cd lib; save lib.txt v2)",
    ].map(where.add);
    const { runs } = await where.runTo("parked");
    for (const { why } of runs) expect(why).toContain("lib");
    const commit = committed.sh("git -C lib rev-parse HEAD");
    for (const issue of [edited, added, committed]) issue.close();
    await where.run();
    expect(edited.saved("lib/lib.txt")).toBe("v2");
    expect(added.saved("lib/deep/new.txt")).toBe("new");
    expect(committed.work()).toEqual([]);
    where.git("worktree", "prune");
    expect(where.sh("git -C lib show HEAD:lib.txt", committed.savedFolder())).toBe("v2");
    expect(where.sh("git -C lib rev-parse HEAD", committed.savedFolder())).toBe(commit);
  });

  test("can be moved to a commit of their remote, and are not moved back after a merge of the base", async () => {
    const where = await repository();
    addSubmodules(where);
    const newer = where.sh("cd ../lib; save lib.txt v2; git rev-parse HEAD");
    const bump = `git -C lib fetch -q origin; git -C lib checkout -q ${newer}`;
    const [bumping, merging] = [bump, "echo c > c.txt"].map(where.add);
    await where.runTo("succeeded");
    expect(where.git("rev-parse", `${bumping.branch}:lib`)).toBe(newer);

    where.sh(`${bump}; git commit -qam bump`);
    merging.rework("git merge -q main; echo d > d.txt");
    await where.runTo("succeeded");
    expect(where.git("rev-parse", `${merging.branch}:lib`)).toBe(newer);
    expect(merging.work()).toEqual(["c.txt", "d.txt"]);
  });
});

test("a sparse checkout gives a sparse workspace, whose absent files are not deleted and whose new ones are work", async () => {
  const where = await repository({}, { "in/x.txt": "x\n", "out/y.txt": "y\n" });
  where.git("sparse-checkout", "set", "in", "skills");
  const issue = where.add("echo mine > in/x.txt; mkdir new; echo z > new/z.txt");
  await where.runTo("succeeded");
  expect(existsSync(join(issue.path, "out"))).toBe(false);
  expect(issue.work()).toEqual(["in/x.txt", "new/z.txt"]);
  issue.close();
  await where.run();
  expect(issue.work()).toEqual(["in/x.txt", "new/z.txt"]);
});

test.each([
  ["shallow", "--depth=1", "rev-parse --is-shallow-repository"],
  ["partial", "--filter=blob:none", "config remote.origin.promisor"],
])("a %s clone takes an issue to a pull request from the newest base, and stays one", async (_name, flag, question) => {
  const where = await withOrigin({ pull_request: true, steps: [WORK, REVIEW] });
  where.person("save second.txt second; git push -q");
  where.sh(`origin=$(git remote get-url origin); git -C "$origin" config uploadpack.allowFilter true
    cd ..; rm -rf "$CHECKOUT"; git clone -q ${flag} "file://$origin" "$CHECKOUT"`);
  where.person("save newer.txt newer; git push -q");
  const issue = where.add("cp newer.txt c.txt");
  await where.runTo("succeeded");
  expect(where.person(`git diff --name-only origin/main...origin/${issue.branch}`)).toBe("c.txt");
  expect(issue.review()).toContain("+newer");
  expect(issue.sh(`git ${question}`)).toBe("true");
});

test("filters apply as in the checkout", async () => {
  const where = await repository({}, { ".gitattributes": "*.secret filter=rot\n" });
  where.sh("for side in clean smudge; do git config filter.rot.$side 'tr a-z n-za-m'; done; save old.secret plain");
  const issue = where.add("cp old.secret c.txt; echo plain > new.secret");
  await where.runTo("succeeded");
  expect(issue.work()).toEqual(["c.txt", "new.secret"]);
  expect(issue.show("c.txt")).toBe("plain");
  expect(issue.show("new.secret")).toBe("cynva");
});

test("a workflow in a subfolder works on the whole repository, and copies from its top", async () => {
  const where = await repository();
  const workflow = where.workflow({ workspace: { root: "../../../root", copy: ["apps/web/.env"] } });
  where.write({ "apps/web/WORKFLOW.md": workflow, "apps/web/app.js": "" });
  where.commit();
  where.write({ "apps/web/.env": "local\n" });
  const issue = where.add("cp apps/web/.env apps/web/app.js; echo mine > a.txt");
  await where.runTo("succeeded", "-f", "apps/web/WORKFLOW.md");
  expect(issue.work()).toEqual(["a.txt", "apps/web/app.js"]);
  expect(issue.show("apps/web/app.js")).toBe("local");
});

test("odd file names are only names, in the agent's work and in what commands leave", async () => {
  const left = ["*", ":(top)left", "left\nline", "[m]ine", "é left"];
  const mine = ["-rf", ":!mine", "HEAD", 'a "quoted" \\ name', "main", "mine", "new\nline", "tab\tname", "日本語"];
  const touch = (names) => `touch -- ${names.map((name) => `'${name}'`).join(" ")}`;
  const where = await repository({ hooks: { after_create: touch(left) }, steps: [WORK, REVIEW] });
  const issues = ["true", "git add -A; git commit -qm all"].map((then) => where.add(`${touch(mine)}; ${then}`));
  await where.runTo("succeeded");
  for (const issue of issues) {
    expect(issue.work(), issue.id).toEqual(mine);
    expect(issue.review(), issue.id).toContain("-rf");
  }
});
