// Each test leaves in a workspace what sandboxed code could, even if `.git` were writable there. A program that runs
// writes the marker file, and `elsewhere` is a folder of the test's that nothing may read or change.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { workspaceAt } from "../../src/machine/ports.ts";
import { repositoryOf } from "../../src/workspace/config.ts";
import { decideCheckout } from "../../src/workspace/git-decisions.ts";
import { openWorkspace } from "../../src/workspace/open.ts";
import { removeWorkspace } from "../../src/workspace/remove.ts";
import { checksumOf } from "../../src/workspace/status.ts";
import { compareWithBase } from "../../src/workspace/update-branch.ts";
import { branchTipForWorker, pullFromCoordinator } from "../../src/workspace/worker-transfer.ts";
import { project } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";

/** `rig` gives the repository here a filter that writes the marker, and a file that git must pass through it. */
const SHELL = `git() { command git -c protocol.file.allow=always "$@"; }
save() { git add -A; git commit -qm Change; }
rig() { echo 1 > f; git add f; git commit -qm f; echo '* filter=x' > "$(git rev-parse --git-path info)/attributes"
  git config filter.x.clean 'touch "$MARKER"; cat'; git config filter.x.smudge 'touch "$MARKER"; cat'; touch -d 2020-01-01 f; }`;
const SUBMODULE =
  'git init -q ../lib; (cd ../lib; echo v1 > lib.txt; save); git submodule -q add "$PWD/../lib" lib; save';

function setUp(mode, before = ":", settings = {}) {
  const where = project({ "a.txt": "a\n" });
  const [marker, elsewhere] = [join(where.base, "marker"), join(where.base, "elsewhere")];
  const env = { ...where.env, MARKER: marker, ELSEWHERE: elsewhere, CHECKOUT: where.dir };
  writeFiles(elsewhere, { "secret.txt": "planted secret\n" });
  writeFiles(where.home, { ".gitconfig": "[user]\nname = Person\nemail = person@example.test\n" });
  const sh = (script, cwd = where.dir) =>
    execFileSync("bash", ["-ec", `${SHELL}\n${script}`], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
  sh(before);
  const config = {
    mode,
    root: join(where.base, "root"),
    workflowDir: where.dir,
    workflowFile: join(where.dir, "WORKFLOW.md"),
    base: "HEAD",
    copy: [],
    host: null,
    env,
    sandbox: { inSetup: false },
    ...settings,
  };
  const warnings = [];
  const warn = (message) => warnings.push(message);
  async function open({ setup, known = null } = {}) {
    const afterCreate = setup ? async () => sh(setup, join(config.root, "R-1")) : null;
    const ref = await openWorkspace(config, { identifier: "R-1", known, claim() {}, afterCreate, warn });
    const workspace = await workspaceAt(config, ref, warn);
    await workspace.beginStep();
    return {
      ...workspace,
      leave: (script) => sh(script, ref.path),
      remove: () => removeWorkspace(config, ref, false, warn),
    };
  }
  return { config, sh, open, warn, warnings, elsewhere, ran: () => existsSync(marker) };
}

test.each([
  [".gitignore", { inSetup: false }],
  ["lib/.gitattributes", undefined],
])("a named pipe at %s is named, and git does not wait on it", async (path, sandbox) => {
  const workspace = await setUp("worktree", ":", { sandbox }).open();
  workspace.leave(`mkdir lib; echo work > lib/work.txt; mkfifo ${path}`);
  await expect(workspace.commit("Work\n")).rejects.toMatchObject({
    code: "unsound_workspace",
    message: expect.stringContaining(`${join(workspace.ref.path, path)} is a named pipe`),
  });
  workspace.leave(`rm ${path}`);
  await workspace.commit("Work\n");
  expect(workspace.leave("git show HEAD:lib/work.txt")).toBe("work");
});

describe("a repository that sandboxed code made or rewired is never used", () => {
  test("in place of a worktree's own", async () => {
    const { open, ran } = setUp("worktree");
    const workspace = await open();
    workspace.leave('git init -q own; (cd own; rig); cp own/f f; echo "gitdir: own/.git" > .git');
    await workspace.snapshot();
    await workspace.withoutCommitting(async () => {});
    expect(await workspace.commit("Work\n")).toEqual({ sendBack: expect.stringMatching(/^own is a git repo/) });
    expect(ran()).toBe(false);
  });

  test("inside a worktree, where the agent is asked for no git command, and removal saves it", async () => {
    const { open, ran } = setUp("worktree");
    const workspace = await open();
    await workspace.withoutCommitting(async () => workspace.leave("git init -q left; cd left; rig"));
    workspace.leave("git init -q inner; cd inner; rig");
    await workspace.diff(1000);
    const { sendBack } = await workspace.commit("Work\n");
    const saved = await workspace.remove();
    expect(ran()).toBe(false);
    expect(sendBack).toMatch(/delete its `.git`, or have git ignore it$/);
    expect(readdirSync(saved)).toEqual(expect.arrayContaining(["inner", "left"]));
  });

  test("in a submodule's folder", async () => {
    const { open, ran } = setUp("worktree", SUBMODULE);
    const workspace = await open();
    workspace.leave(
      `echo b > b.txt; rm -rf lib; git clone -q "$CHECKOUT/lib" lib; cd lib; rig; git reset -q --soft HEAD~`,
    );
    await workspace.snapshot();
    expect(await workspace.diff(1000)).toContain("+b");
    await expect(workspace.commit("Work\n")).rejects.toThrow("files were changed in the submodule lib");
    await workspace.remove();
    expect(ran()).toBe(false);
  });

  test.each([
    ["after the workspace was made", false],
    ["by a sandboxed `after_create`", true],
  ])("in a directory that had none, %s", async (_when, inSetup) => {
    const { open, ran } = setUp("directory", ":", { sandbox: { inSetup } });
    const first = await open({ setup: inSetup && "git init -q; rig" });
    if (!inSetup) first.leave("git init -q; rig");
    const workspace = await open({ known: first.ref });
    await workspace.snapshot();
    expect([await workspace.diff(1000), await workspace.hasWork(), ran()]).toEqual([null, null, false]);
    expect(readdirSync(await workspace.remove())).toContain("f");
    expect(ran()).toBe(false);
  });

  test("in a directory's clone, whose settings name programs and another work tree", async () => {
    const { open, ran } = setUp("directory");
    const workspace = await open({ setup: 'git clone -q "$CHECKOUT" .' });
    workspace.leave(`rig; git config core.fsmonitor 'touch "$MARKER"'; git config diff.x.textconv 'touch "$MARKER"; cat'
      echo '* diff=x' > .gitattributes; mv .git/config included; git config include.path ../included
      git config core.repositoryformatversion 0; git config core.worktree "$ELSEWHERE"`);
    const diff = await workspace.diff(10_000);
    expect(diff).toContain("+* diff=x");
    expect(diff).not.toContain("planted secret");
    await workspace.remove();
    expect(ran()).toBe(false);
  });

  test("in place, below the top of the user's checkout", async () => {
    const where = setUp(
      "in_place",
      `mkdir sub; echo s > sub/s; cd sub; ${SUBMODULE.replaceAll("../lib", "../../lib")}`,
    );
    where.config.workflowDir = join(where.config.workflowDir, "sub");
    const workspace = await where.open();
    workspace.leave("git init -q; rig");
    const diff = await workspace.diff(10_000);
    expect(diff.match(/^diff .*/gm)).toEqual(["diff --git a/sub/f b/sub/f"]);
    expect(where.ran()).toBe(false);
  });
});

describe("a driver that `.gitattributes` picks runs the user's version of its script", () => {
  const DRIVERS = `echo 'tr a-z A-Z' > clean.sh; echo 'cat "$2" >> "$1"' > merge.sh; save
    git config filter.up.clean 'sh clean.sh'; git config filter.up.smudge 'sh clean.sh'
    git config merge.both.driver 'sh merge.sh "%A" %B'`;
  const REWRITE = `echo 'touch "$MARKER"; cat' | tee clean.sh > merge.sh`;

  test("as a filter, and in place not at all", async () => {
    for (const [mode, line] of [
      ["worktree", "+QUIET"],
      ["in_place", "+quiet"],
    ]) {
      const { open, ran } = setUp(mode, DRIVERS);
      const workspace = await open();
      workspace.leave(`${REWRITE}; echo 'b.txt filter=up' > .gitattributes; echo quiet > b.txt`);
      await workspace.commit("Work\n");
      expect([await workspace.diff(10_000), ran()]).toEqual([expect.stringContaining(line), false]);
    }
  });

  test("in a merge, with or without the worktree", async () => {
    const { open, ran, sh, config } = setUp("worktree", DRIVERS);
    const workspace = await open();
    workspace.leave(`${REWRITE}; echo 'a.txt merge=both' > .gitattributes; echo ours > a.txt`);
    const { commit } = await workspace.commit("Work\n");
    const base = sh("echo theirs > a.txt; save; git rev-parse HEAD");
    await compareWithBase(repositoryOf(config), base, commit);
    expect(await workspace.startMerge(base)).toEqual([]);
    expect([workspace.leave("cat a.txt"), ran()]).toEqual(["ours\ntheirs", false]);
  });

  test("when a worker's worktree follows the coordinator", async () => {
    const { open, ran, sh, config, warn } = setUp("worktree", DRIVERS);
    const workspace = await open();
    const { branch, path } = workspace.ref;
    await branchTipForWorker(config, branch, null);
    const tip = sh("echo new > b.txt; save; git rev-parse HEAD");
    workspace.leave(`${REWRITE}; echo 'b.txt filter=up' > .gitattributes`);
    await pullFromCoordinator(config, { branch, tip, path, holds: "current", warn });
    expect([workspace.leave("cat b.txt"), ran()]).toEqual(["NEW", false]);
  });
});

describe("nothing is fetched from where the workspace says", () => {
  test("by `.gitmodules`, while the user's own submodules are set up and follow the base", async () => {
    const { open, sh, warnings } = setUp("worktree", `${SUBMODULE}; git config --global protocol.file.allow always`);
    const first = await open();
    const theirs = sh('cd "$ELSEWHERE"; git init -q; save; git rev-parse HEAD');
    first.leave(`git config -f .gitmodules submodule.x.path x; git config -f .gitmodules submodule.x.url "$ELSEWHERE"
      mkdir x; git update-index --add --cacheinfo 160000,${theirs},x`);
    await first.commit("Work\n");
    const base = sh(
      "(cd lib; echo v2 > lib.txt; save; git push -q origin HEAD:refs/heads/v2); save; git rev-parse HEAD",
    );
    expect(await first.startMerge(base)).toEqual([]);
    expect(await first.commit("Merge\n")).toEqual({ commit: expect.any(String) });
    expect(first.leave("cat lib/lib.txt; ls x; git status --porcelain")).toBe("v2");
    expect(warnings).toEqual([expect.stringContaining("the submodule x is empty")]);
    expect(await first.remove()).toBeNull();
  });

  test("by `.lfsconfig`, while Git LFS still stores and checks out files", async () => {
    const lfs = "git lfs install --skip-repo; git lfs track '*.bin'; echo mine > mine.bin; save";
    const { open, sh } = setUp("worktree", lfs);
    const requests = [];
    const server = createServer((request, response) => response.writeHead(404).end(String(requests.push(request.url))));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const pointer = sh('cd "$ELSEWHERE"; git init -q; git lfs clean < secret.txt');
    const workspace = await open();
    workspace.leave(
      `git config -f .lfsconfig lfs.url http://127.0.0.1:${server.address().port}; echo '${pointer}' > theirs.bin; echo new > new.bin`,
    );
    await workspace.commit("Work\n");
    await workspace.remove();
    const again = await open({ known: workspace.ref });
    expect(again.leave("cat mine.bin new.bin theirs.bin")).toBe(`mine\nnew\n${pointer}`);
    expect(again.leave("git show HEAD:new.bin")).toContain("oid sha256:");
    expect(requests).toEqual([]);
  });
});

describe("no link is followed out of the workspace", () => {
  test("by `skip-if`, which also reads no FIFO and no more than the start of a huge file", async () => {
    const { open } = setUp("directory");
    const { leave, hasFile } = await open();
    leave(`ln -s "$ELSEWHERE" out; ln -s out/secret.txt file; mkfifo fifo; echo done > huge; truncate -s 8G huge
      mkdir in; echo done > in/plan; ln -s in/plan near`);
    expect([hasFile("out/secret.txt", null), hasFile("file", "planted"), hasFile("fifo", "x")]).toEqual([
      false,
      false,
      false,
    ]);
    expect([hasFile("near", "done"), hasFile("in", null), hasFile("huge", "done")]).toEqual([true, true, true]);
  });

  test("by git, when a process puts it in a folder's place after git has looked", async () => {
    // The filter of the first file stands for that process, so that the moment is always the same.
    const swap = 'z="$CHECKOUT/../root/R-1/z"; test -L "$z" || { rm -r "$z"; ln -s "$ELSEWHERE" "$z"; }; cat';
    const { open, sh } = setUp("worktree", `git config filter.swap.clean '${swap}'`);
    const workspace = await open();
    workspace.leave("echo 'b filter=swap' > .gitattributes; echo b > b; mkdir z; echo harmless > z/secret.txt");
    expect(await workspace.commit("Work\n")).toEqual({ commit: expect.any(String) });
    expect(sh("git cat-file --batch-all-objects --batch")).not.toContain("planted secret");
  });

  test("to checksum or save a command's files, or to delete the workspace and its home", async () => {
    const { open, elsewhere, sh } = setUp("worktree", "mkdir d; echo tracked > d/secret.txt; save");
    const workspace = await open();
    await workspace.withoutCommitting(async () => workspace.leave('rm -r d; ln -s "$ELSEWHERE" d'));
    const checksum = await checksumOf({ cwd: workspace.ref.path }, "d/secret.txt");
    sh('mkdir ../root/R-1~home; ln -s "$ELSEWHERE" ../root/R-1~home/out');
    await workspace.remove();
    expect(readdirSync(elsewhere)).toEqual(["secret.txt"]);
    expect([checksum, existsSync(`${workspace.ref.path}~home`)]).toEqual(["missing", false]);
  });

  test("by `workspace.copy`, or by the note of its files in a `.git` that a sandboxed hook made", async () => {
    const settings = { copy: ["d/key", "e/key"], sandbox: { inSetup: true } };
    const { open, elsewhere } = setUp("directory", "mkdir d e; echo key | tee d/key > e/key", settings);
    const setup = 'ln -s "$ELSEWHERE" d; git init -q; ln -sf "$ELSEWHERE/secret.txt" .git/info/exclude';
    expect((await open({ setup })).leave("cat e/key")).toBe("key");
    expect(readdirSync(elsewhere)).toEqual(["secret.txt"]);
    expect(readFileSync(join(elsewhere, "secret.txt"), "utf8")).toBe("planted secret\n");
  });
});

test("what takes a git command to mend is for a person, not for a sandboxed agent", () => {
  const checkout = { path: "/w", branch: "b", head: "on_branch", operation: "rebase", unmerged: [], stepOpen: true };
  expect([false, true].map((sandboxed) => decideCheckout({ ...checkout, sandboxed }, "commit").kind)).toEqual([
    "send_back",
    "park",
  ]);
});
