import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { markdown, project } from "../support/project.ts";
import { REVIEW, repository, turns, WORK, withOrigin } from "../support/repository.ts";

async function errorsOf(settings) {
  const { problems } = await project({ "WORKFLOW.md": markdown({ tracker: { kind: "local" }, ...settings }, "") }).json(
    "check",
  );
  return problems.filter(({ severity }) => severity === "error").map(({ message }) => message);
}

describe("files that commands leave", () => {
  test("stay off the branch and out of the diff, in later rounds and runs too", async () => {
    const where = await repository(
      {
        hooks: {
          after_create: 'ln -s "$CHECKOUT/skills" modules; echo left > created.env; echo left >> b.txt',
          before_run: "echo left >> before.log",
          after_run: "echo left >> after.log",
        },
        steps: [
          WORK,
          { test: { run: "mkdir -p cov; echo left >> cov/report; [ -e done.txt ]", on_reject: "work" } },
          REVIEW,
        ],
      },
      { ".gitignore": "modules/\n" },
    );
    const issue = where.add(turns("echo mine > a.txt", "touch done.txt"));
    await where.runTo("succeeded");
    issue.rework("echo c > c.txt");
    await where.runTo("succeeded");
    expect(issue.touched()).toEqual(["a.txt", "c.txt", "done.txt"]);
    expect(issue.review()).toContain("+mine");
    expect(issue.review()).not.toContain("+left");
    const { stdout } = await where.rostrum("diff", issue.id);
    expect(stdout).toContain("+mine");
    expect(stdout).not.toContain("+left");
    expect(issue.sh("cat created.env")).toBe("left");
  });

  test("stay off the branch after a verify that failed", async () => {
    const where = await repository({ verify: "echo left >> report.txt; [ -e done.txt ]" });
    const issue = where.add(turns("echo mine > a.txt", "touch done.txt"));
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["a.txt", "done.txt"]);
  });

  test("stay off the branch when the agent stops git from ignoring them", async () => {
    const hooks = { after_create: "mkdir modules; echo left > modules/a.js" };
    const where = await repository({ hooks }, { ".gitignore": "modules/\n" });
    const issue = where.add("echo '*.log' > .gitignore");
    await where.runTo("succeeded");
    expect(issue.touched()).toEqual([".gitignore"]);
  });

  test("are work once the agent changes them, or the command stages or commits them", async () => {
    const where = await repository({
      hooks: {
        after_create: "touch edited left staged committed; git add committed; git commit -qm hook; git add staged",
      },
    });
    const issue = where.add("echo mine > edited");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["committed", "edited", "staged"]);
  });

  test("are work if a check rewrote a tracked file, and the agent writes it again", async () => {
    const check = { run: "echo generated > b.txt; [ -e done.txt ]", on_reject: "work" };
    const where = await repository({ steps: [WORK, { check }] });
    const issue = where.add(turns("true", "echo generated > b.txt; touch done.txt"));
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["b.txt", "done.txt"]);
  });

  test("are taken out of an agent's commits, or sent back if those include a merge", async () => {
    const where = await repository({ hooks: { after_create: "echo password > local.env" } });
    where.sh("git switch -qc other; save other.txt other; git switch -q main");
    const plain = where.add("echo c > c.txt; git add -A; git commit -qm all; save d.txt d");
    const merging = where.add(
      turns("git add -A; git commit -qm all; git merge -q other", "git reset -q main; rm other.txt; echo c > c.txt"),
    );
    await where.runTo("succeeded");
    expect(plain.turns()).toBe(1);
    expect(plain.touched()).toEqual(["c.txt", "d.txt"]);
    expect(plain.sh("cat local.env")).toBe("password");
    expect(merging.prompt(2)).toContain("local.env");
    expect(merging.touched()).toEqual(["c.txt"]);
  });
});

describe("a merge that a command leaves unfinished", () => {
  const MERGE = { update: { run: "git merge other || true" } };
  const OTHER_BRANCH = "git switch -qc other; save a.txt theirs; git switch -q main";

  test("can be finished by the next prompt step", async () => {
    const where = await repository({ steps: [WORK, MERGE, { resolve: { prompt: "Resolve" } }] });
    where.sh(OTHER_BRANCH);
    const issue = where.add(turns("echo mine > a.txt", "echo both > a.txt; git commit -qam resolved"));
    await where.runTo("succeeded");
    expect(issue.show("a.txt")).toBe("both");
    expect(issue.subjects()).toContain("theirs");
  });

  test("parks the issue if no prompt step follows", async () => {
    const where = await repository({ steps: [WORK, MERGE] });
    where.sh(OTHER_BRANCH);
    const issue = where.add("echo mine > a.txt");
    expect((await where.runTo("parked")).why).toContain("merge");
    expect(issue.show("a.txt")).toBe("mine");
  });
});

describe("commit: true", () => {
  test("commits what its own command changed, and not what others left", async () => {
    const format = { format: { run: "echo formatted > c.txt; touch made.txt; rm b.txt", commit: true } };
    const where = await repository({ steps: [WORK, { test: { run: "touch report.txt" } }, format] });
    const issue = where.add("echo rough > c.txt");
    await where.runTo("succeeded");
    expect(issue.work()).toEqual(["b.txt", "c.txt", "made.txt"]);
    expect(issue.show("c.txt")).toBe("formatted");
  });

  test.each([
    ["on a prompt step", { steps: [{ work: { prompt: "Go", commit: true } }] }, /commit.*run|run.*commit/],
    [
      "outside worktree mode",
      { workspace: { mode: "directory" }, steps: [{ format: { run: "true", commit: true } }] },
      /worktree/,
    ],
  ])("is refused %s", async (_name, settings, words) => {
    expect(await errorsOf(settings)).toEqual([expect.stringMatching(words)]);
  });
});

describe("workspace.copy", () => {
  const LOCAL = {
    ".env.test": "password\n",
    "config/a.local.json": "1\n",
    "config/b.local.json": "2\n",
    "config/other.json": "3\n",
  };

  test("brings files before after_create, warns of a pattern that matches none, and never commits them", async () => {
    const where = await repository(
      {
        workspace: { copy: [".env.test", "config/*.local.json", "certs", "missing.*"] },
        hooks: { after_create: 'cat .env.test config/* certs/deep/key > "$OUT/seen"' },
      },
      { ".gitignore": "b.local.json\n" },
    );
    where.write({ ...LOCAL, "certs/deep/key": "key\n" });
    const issues = ["echo changed >> .env.test", "git add -A; git commit -qm all", "git add -Af"].map((then) =>
      where.add(`echo c > c.txt; ${then}`),
    );
    const { log } = await where.runTo("succeeded");
    expect(where.trace("seen")).toBe("password\n1\n2\nkey\n");
    expect(log).toMatch(/warning.*missing\.\*/);
    for (const issue of issues) expect(issue.touched(), issue.id).toEqual(["c.txt"]);
    expect(where.sh("cat .env.test")).toBe("password");

    for (const issue of issues) issue.close();
    await where.run();
    for (const issue of issues) {
      expect(existsSync(issue.path), issue.id).toBe(false);
      expect(issue.touched(), issue.id).toEqual(["c.txt"]);
    }
  });

  test("parks the issue before any push if a command commits such a file", async () => {
    const steps = [WORK, { release: { run: "git add -A; git commit -qm all" } }];
    const where = await withOrigin({ pull_request: true, workspace: { copy: [".env.test"] }, steps });
    where.write(LOCAL);
    const issue = where.add("echo c > c.txt");
    expect((await where.runTo("parked")).why).toContain(".env.test");
    expect(where.github.tip(issue.branch)).toBe("");
  });

  test("leaves tracked files as the branch has them", async () => {
    const where = await repository({ workspace: { copy: ["*.txt"] } });
    where.write({ "a.txt": "half done\n", "local.txt": "local\n" });
    const issue = where.add('cat a.txt local.txt > "$OUT/seen"; echo mine > b.txt');
    await where.runTo("succeeded");
    expect(where.trace("seen")).toBe("a\nlocal\n");
    expect(issue.work()).toEqual(["b.txt"]);
  });

  test("comes after after_create in a directory, so that a clone finds the folder empty", async () => {
    const where = await repository({
      workspace: { mode: "directory", copy: [".env.test"] },
      hooks: { after_create: 'git clone -q "$CHECKOUT" .' },
    });
    where.write(LOCAL);
    const issue = where.add("true");
    await where.runTo("succeeded");
    expect(existsSync(join(issue.path, ".env.test"))).toBe(true);
  });

  test("is refused for paths outside the checkout", async () => {
    const copy = ["../x", "/outside/x", "config/../../x"];
    expect(await errorsOf({ workspace: { copy }, steps: [WORK] })).toEqual(
      copy.map(() => expect.stringContaining("copy")),
    );
  });
});
