import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { oneIssue, runFirst, runUntil, waitFor } from "../support/project.ts";
import { movingBranch, repository, turns, WORK } from "../support/repository.ts";

async function remove(where, ...issues) {
  for (const issue of issues) issue.close();
  const { log } = await where.run();
  for (const issue of issues) expect(existsSync(issue.path), log).toBe(false);
  const worktrees = where.git("worktree", "list");
  for (const issue of issues) {
    expect(worktrees).not.toContain(issue.path);
    expect(worktrees).not.toContain(issue.branch);
  }
  return log;
}

test("uncommitted work goes to the branch, but not ignored files, missing ones, or the undoing of a person's commit", async () => {
  const where = await repository({}, { ".gitignore": "built\n" });
  const issues = [1, 2, 3, 4].map(() => where.add("echo c > c.txt"));
  const [edited, missing, readOnly, moved] = issues;
  await where.runTo("succeeded");
  edited.sh("echo late > late.txt; echo late > a.txt; touch built");
  missing.sh("rm b.txt c.txt");
  readOnly.sh("mkdir -p built/cache; touch built/cache/module; chmod -R a-w built");
  where.sh(movingBranch(moved.branch, "save c.txt theirs"));
  await remove(where, ...issues);
  expect(edited.work()).toEqual(["a.txt", "c.txt", "late.txt"]);
  expect(missing.work()).toEqual(["c.txt"]);
  expect(readOnly.work()).toEqual(["c.txt"]);
  expect(moved.show("c.txt")).toBe("theirs");
  for (const issue of issues) expect(issue.savedFolder(), issue.id).toBeUndefined();
});

test("a file that a step deleted before it was cut off is deleted on the branch", async () => {
  const where = await repository();
  const issue = where.add(`mv b.txt moved.txt; echo >> "$OUT/working"; ${waitFor("never")}`);
  await (await runUntil(where, "working")).kill("SIGKILL");
  await remove(where, issue);
  expect(issue.work()).toEqual(["b.txt", "moved.txt"]);
});

test("files that commands left are saved, but for those of after_create and copy", async () => {
  const where = await repository({
    workspace: { copy: ["local.env"] },
    hooks: { after_create: "echo made > made.txt" },
    steps: [WORK, { test: { run: "echo report > report.txt" } }],
  });
  where.write({ "local.env": "password\n" });
  const issue = where.add("echo c > c.txt");
  await where.runTo("succeeded");
  const log = await remove(where, issue);
  expect(issue.work()).toEqual(["c.txt"]);
  expect(issue.saved("report.txt")).toBe("report");
  expect(readdirSync(issue.savedFolder())).toEqual(["report.txt"]);
  expect(log).toContain(issue.savedFolder());
});

test("the whole folder is saved for work that the branch cannot take", async () => {
  const where = await repository({}, { ".gitignore": "vendor\n" });
  where.sh("git switch -qc other; save c.txt theirs; git switch -q main");
  const clone = (dir, then) => `git clone -q "$CHECKOUT" ${dir}; cd ${dir}; ${then}`;
  const cases = [
    ["git merge other || true; echo note > note.txt", "note.txt"],
    ["git init -q a/b/c/d/e/app; cd a/b/c/d/e/app; save note.txt note", "a/b/c/d/e/app/note.txt"],
    [clone("vendor/uncommitted", "echo note > a.txt"), "vendor/uncommitted/a.txt"],
    [clone("vendor/unpushed", "save a.txt note"), "vendor/unpushed/a.txt"],
    [clone("vendor/stashed", "echo note > a.txt; git stash -q"), "vendor/stashed/.git/refs/stash"],
  ].map(([commands, file]) => ({ commands, file, issue: where.add("echo c > c.txt") }));
  const clean = where.add(`(${clone("vendor/clean", "true")})`);
  await where.runTo("succeeded");
  for (const { issue, commands } of cases) issue.sh(commands);
  const log = await remove(where, clean, ...cases.map(({ issue }) => issue));
  for (const { issue, file } of cases) {
    expect(issue.saved(file), file).toBeDefined();
    expect(issue.saved("b.txt"), file).toBe("b");
    expect(issue.work(), file).toEqual(["c.txt"]);
    expect(issue.show("c.txt"), file).toBe("c");
    expect(log).toContain(issue.savedFolder());
  }
  expect(clean.savedFolder()).toBeUndefined();
});

test("a local issue's directory that has files and no git is saved", async () => {
  const settings = { workspace: { mode: "directory", root: "../root" }, steps: [WORK] };
  const where = await oneIssue("echo answer > answer.txt", settings);
  expect((await runFirst(where)).status).toBe("succeeded");
  await where.rostrum("issue", "move", "R-1", "Done");
  await where.rostrum("run");
  const saved = join(where.base, "root/~saved");
  expect(readdirSync(join(saved, readdirSync(saved)[0]))).toEqual(["answer.txt"]);
});

test("commits that were refused are checked again in the next workspace", async () => {
  const where = await repository({ workspace: { copy: [".env"] } });
  where.write({ ".env": "secret\n" });
  const secret = where.add(turns("echo c > c.txt; git add --all; git commit -qm all; git bisect start"));
  const markers = where.add(turns("save c.txt \"$(printf '<<<<<<< a\\n=======\\n>>>>>>> b')\""));
  await where.runTo("parked");
  for (const round of [1, 2]) {
    await remove(where, secret, markers);
    markers.rework();
    expect((await where.runTo("parked")).why, `round ${round}`).toContain("conflict markers in c.txt");
  }
  secret.rework();
  markers.rework("echo c > c.txt");
  await where.runTo("succeeded");
  expect(secret.touched()).toEqual(["c.txt"]);
  expect(markers.show("c.txt")).toBe("c");
});
