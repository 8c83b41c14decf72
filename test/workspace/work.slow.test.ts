import { describe, expect, test } from "vitest";
import { REVIEW, repository, WORK, withOrigin } from "../support/repository.ts";

describe("changed", () => {
  test("says whether the branch holds work, and a run with none says so and posts the reply", async () => {
    const where = await withOrigin({ pull_request: true, tracker: { transitions: { success: "in-review" } } });
    const [worked, answered, undone] = [
      "echo c > c.txt; echo I wrote it",
      "echo It is the cache",
      "save c.txt c; git rm -q c.txt",
    ].map(where.add);
    const { runs, log } = await where.runTo("succeeded");
    const expected = { [worked.id]: true, [answered.id]: false, [undone.id]: false };
    const byIssue = (rows) => Object.fromEntries(rows.map(({ issue, changed }) => [issue, changed]));
    expect(byIssue(runs)).toEqual(expected);
    expect(byIssue((await where.json("status")).issues)).toEqual(expected);
    const saysSo = /GH-2.*(nothing|no change)/i;
    expect(log).toMatch(saysSo);
    expect((await where.rostrum("status")).stdout).toMatch(saysSo);
    expect(answered.subject.comments).toEqual([expect.stringContaining("It is the cache")]);
    expect(worked.subject.comments.join()).not.toContain("I wrote it");
    expect(where.github.pulls.map(({ head }) => head)).toEqual([worked.branch]);
  });

  test("stays true after rework that adds nothing, and no reply is posted without a transition", async () => {
    const where = await repository();
    const [worked, answered] = ["echo c > c.txt", "echo It is the cache"].map(where.add);
    await where.runTo("succeeded");
    expect(answered.subject.comments).toEqual([]);
    worked.rework();
    expect((await where.runTo("succeeded")).changed).toBe(true);
  });

  test("is null where there is no git", async () => {
    const where = await repository({ workspace: { mode: "directory" } });
    const issue = where.add("echo c > c.txt");
    expect((await where.runTo("succeeded")).changed).toBeNull();
    expect((await where.status(issue.id)).changed).toBeNull();
  });
});

describe("the diff", () => {
  test("that is too long loses the bodies of generated and large files, and no name or count", async () => {
    const where = await repository({ steps: [WORK, REVIEW] }, { "tests/old.js": "test\n" });
    const issue = where.add(
      "seq 60000 > package-lock.json; seq 100001 170000 > data.csv; mkdir src; echo small > src/app.js; rm tests/old.js",
    );
    await where.runTo("succeeded");
    const review = issue.review();
    expect(review.length).toBeLessThan(300_000);
    expect(review).toMatch(/package-lock\.json\n.*\b60000 /);
    expect(review).toMatch(/data\.csv\n.*\b70000 /);
    expect(review).toContain("tests/old.js");
    expect(review).toContain("+small");
  });

  test("leaves out the base's newer commits, whether or not the branch has merged them", async () => {
    const where = await repository({ steps: [WORK, REVIEW] });
    const [merging, behind] = [1, 2].map(() => where.add("echo mine > c.txt"));
    await where.runTo("succeeded");
    where.sh("save other.txt other");
    merging.rework("git merge -q main");
    behind.rework();
    await where.runTo("succeeded");
    expect(merging.show("other.txt")).toBe("other");
    for (const diff of [merging.review(), behind.review(), (await where.rostrum("diff", merging.id)).stdout]) {
      expect(diff).toContain("+mine");
      expect(diff).not.toContain("other.txt");
    }
  });
});

describe("the base", () => {
  test("of a pull request is fetched for each new branch, and the checkout is left as it is", async () => {
    const where = await withOrigin({ pull_request: true, steps: [WORK, REVIEW], polling: { interval_ms: 100 } });
    const head = where.sh("save unpushed.txt unpushed; git rev-parse HEAD");
    await where.serve();
    for (const [index, text] of ["monday", "tuesday"].entries()) {
      where.person(`save day.txt ${text}; git push -q`);
      const issue = where.add("cp day.txt c.txt");
      await expect.poll(() => where.github.pulls.length).toBe(index + 1);
      expect(issue.show("c.txt")).toBe(text);
      expect(where.person(`git diff --name-only origin/main...origin/${issue.branch}`)).toBe("c.txt");
      expect(issue.review()).not.toContain("day.txt");
    }
    expect(where.git("rev-parse", "HEAD")).toBe(head);
  });

  test("that names a remote's branch is fetched, once for runs that are due together", async () => {
    const where = await withOrigin({ workspace: { base: "origin/main" } });
    where.person("save newer.txt newer; git push -q");
    where.git("config", "remote.origin.uploadpack", 'echo >> "$OUT/fetches"; git-upload-pack');
    const issues = [1, 2, 3].map(() => where.add("cp newer.txt c.txt"));
    await where.runTo("succeeded");
    for (const issue of issues) expect(issue.show("c.txt")).toBe("newer");
    expect(where.trace("fetches")).toHaveLength(1);
  });

  test("that is local is used as it is, with a warning when it is behind", async () => {
    const where = await withOrigin({ workspace: { base: "main" } });
    where.person("save newer.txt newer; git push -q");
    where.git("fetch", "-q");
    const issue = where.add("echo c > c.txt");
    expect((await where.runTo("succeeded")).log).toMatch(/warning.*behind/);
    expect(issue.subjects()).not.toContain("newer");
  });
});
