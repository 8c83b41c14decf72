import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { changedFiles, changedSince, patchOf } from "../../src/workspace/changed-files.ts";
import { workIn } from "../../src/workspace/diff.ts";
import { project } from "../support/project.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/** A repository whose workflow is in a subfolder, with the branch `work` and no worktree for it. */
function branched() {
  const repo = project({ "shared.txt": LINES, "gone.txt": "old\n", "sub/WORKFLOW.md": "" });
  repo.git("config", "user.name", "Test");
  repo.git("config", "user.email", "test@example.test");
  repo.git("branch", "work");
  const config = { workflowDir: join(repo.dir, "sub"), env: repo.env, host: null };
  const base = repo.git("rev-parse", "HEAD");
  const workspace = { mode: "worktree", branch: "work", base, base_ref: "refs/heads/main", host: null, removed: true };
  return {
    ...repo,
    commitOn(branch, files) {
      repo.git("switch", "-q", branch);
      repo.write(files);
      repo.commit();
      return repo.git("rev-parse", "HEAD");
    },
    /** The changed lines of each file. */
    async changes({ delivered, reviewed }) {
      const work = await workIn(config, workspace, delivered);
      const files = work && (await (reviewed ? changedSince(work, reviewed) : changedFiles(work.context, work)));
      const read = async (file) => [file.path, (await patchOf(work.context, file, 10_000)).patch.match(/^[-+].*/gm)];
      return files && Object.fromEntries(await Promise.all(files.map(read)));
    },
  };
}

test.each(["--no-ff", "--ff-only", "--squash"])(
  "work that was merged with %s still shows, and only it",
  async (how) => {
    const repo = branched();
    const accepted = repo.commitOn("work", { "work.txt": "mine\n" });
    repo.commitOn("main", { "base.txt": "theirs\n" });
    repo.git("switch", "-q", "work");
    repo.git("merge", "-q", "main");
    const delivered = repo.git("rev-parse", "HEAD");
    repo.git("switch", "-q", "main");
    repo.git("merge", "-q", how, "work");
    repo.commitOn("main", { "later.txt": "later\n" });
    expect(await repo.changes({ delivered })).toEqual({ "work.txt": ["+mine"] });
    repo.git("branch", "-D", "work");
    expect(await repo.changes({ delivered })).toEqual({ "work.txt": ["+mine"] });
    expect(await repo.changes({ delivered, reviewed: { head: accepted } })).toEqual({});
    expect(await repo.changes({ delivered: "1".repeat(40) })).toBe(null);
  },
);

test("the changes since a review leave out the base's own, and show how a conflict was resolved", async () => {
  const repo = branched();
  const reviewed = { head: repo.commitOn("work", { "shared.txt": LINES.replace("1", "mine"), "gone.txt": "new\n" }) };
  const bringUpToDate = (files) => {
    repo.git("switch", "-q", "work");
    repo.git("merge", "-q", "-X", "ours", "main");
    repo.commitOn("work", files);
  };
  repo.commitOn("main", { "shared.txt": LINES.replace("9", "nine"), "base.txt": "theirs\n" });
  bringUpToDate({ "answer.txt": "done\n" });
  expect(await repo.changes({ reviewed })).toEqual({ "answer.txt": ["+done"] });

  repo.commitOn("main", { "shared.txt": LINES.replace("9", "nine").replace("1", "theirs") });
  bringUpToDate({ "shared.txt": LINES.replace("9", "nine").replace("1", "both") });
  expect(await repo.changes({ reviewed })).toEqual({ "answer.txt": ["+done"], "shared.txt": ["-mine", "+both"] });

  for (const branch of ["main", "work"]) {
    repo.git("switch", "-q", branch);
    rmSync(join(repo.dir, "gone.txt"));
    repo.commit();
  }
  bringUpToDate({});
  expect(Object.keys(await repo.changes({ reviewed }))).toEqual(["answer.txt", "gone.txt", "shared.txt"]);
  expect(await repo.changes({ reviewed: { head: "1".repeat(40) } })).toBe(null);
});

test("a submodule shows its commit, even where the user's git ignores submodules", async () => {
  const repo = branched();
  repo.git("switch", "-q", "work");
  repo.git("update-index", "--add", "--cacheinfo", `160000,${"2".repeat(40)},lib`);
  repo.git("commit", "-q", "-m", "Add a submodule");
  repo.git("config", "diff.ignoreSubmodules", "all");
  repo.git("config", "diff.submodule", "log");
  expect(await repo.changes({})).toEqual({ lib: [`+Subproject commit ${"2".repeat(40)}`] });
});
