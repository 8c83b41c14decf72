import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { account, installForAnyone } from "../support/ordinary-user.ts";
import { markdown, script } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

// Root may read and delete anything, so under root these tests run as `nobody`.

const installed = installForAnyone();

/** The user's repository, with a submodule and one issue for a worker that is this shell command. */
function setUp(command) {
  const HOME = scratch({
    ".gitconfig": "[user]\nname = Person\nemail = person@example.test\n[init]\ndefaultBranch = main\n",
    "library/lib.txt": "library\n",
    "repo/.gitignore": "cache/\n",
    "repo/docs/guide.txt": "guide\n",
    "repo/WORKFLOW.md": markdown({ tracker: { kind: "local" }, agents: { worker: script(command) } }),
  });
  onTestFinished(() => void execFileSync("chmod", ["-R", "u+rwX", HOME]));
  if (account) execFileSync("chown", ["-R", `${account.uid}:${account.gid}`, HOME]);
  const env = { PATH: `${installed}/bin:/usr/bin:/bin`, HOME, GIT_CONFIG_NOSYSTEM: "1" };
  const options = { ...account, cwd: join(HOME, "repo"), env, encoding: "utf8", stdio: "pipe" };
  const sh = (line, cwd = options.cwd) => execFileSync("sh", ["-ec", line], { ...options, cwd }).trim();
  sh("git init -q; git add .; git commit -qm Library", join(HOME, "library"));
  sh('git init -q; git -c protocol.file.allow=always submodule -q add "$HOME/library" lib');
  sh("git add .; git commit -qm Files; rostrum issue create --title Work");
  function run() {
    const { stdout, stderr } = spawnSync("rostrum", ["run", "--json"], options);
    expect(stdout, stderr).not.toBe("");
    return { stderr, ...JSON.parse(stdout).runs[0] };
  }
  function runIn(state) {
    sh(`rostrum issue move R-1 ${state}`);
    return run();
  }
  return { sh, run, runIn, work: () => sh("git diff --name-status main rostrum/R-1") };
}

/** What is left in the root of the workspaces, at any depth, with this name. */
function leftOver(workspace, name) {
  const root = dirname(workspace);
  execFileSync("chmod", ["-R", "u+rwX", root]);
  return readdirSync(root, { recursive: true }).filter((path) => path.endsWith(name));
}

test("an ordinary user's run has the submodule, and its workspace is removed with it", () => {
  const { sh, run, runIn, work } = setUp("cp lib/lib.txt copy.txt; id -u > uid.txt");
  const { workspace, ...report } = run();
  expect(report).toMatchObject({ error: null, status: "succeeded" });
  expect(sh("git show rostrum/R-1:uid.txt")).not.toBe("0");
  expect(sh("git show rostrum/R-1:copy.txt")).toBe("library");
  runIn("Done");
  expect(leftOver(workspace, ".txt")).toEqual([]);
  expect(work()).toBe("A\tcopy.txt\nA\tuid.txt");
  expect(sh("git status --porcelain; cat lib/lib.txt")).toBe("library");
});

test("read-only folders are deleted at removal, and no deletion reaches the branch", () => {
  const { run, runIn, work } = setUp("mkdir -p cache/mod; touch cache/mod/a.txt work.txt; chmod -R a-w cache docs lib");
  const { workspace, status } = run();
  expect(status).toBe("succeeded");
  runIn("Done");
  expect(leftOver(workspace, ".txt")).toEqual([]);
  expect(work()).toBe("A\twork.txt");
});

test("an unreadable folder that git ignores stops neither the run nor the removal", () => {
  const { run, runIn, work } = setUp("mkdir cache; touch cache/a.txt work.txt; chmod 0 cache");
  const { workspace, status } = run();
  expect(status).toBe("succeeded");
  runIn("Done");
  expect(existsSync(workspace)).toBe(false);
  expect(work()).toBe("A\twork.txt");
});

test("work in an unreadable folder is committed or the run does not succeed, and removal keeps it", () => {
  const { run, runIn, work } = setUp("mkdir -p new; echo work > new/work.txt; chmod 0 new docs");
  const { workspace, status } = run();
  if (status === "succeeded") expect(work()).toBe("A\tnew/work.txt");
  runIn("Done");
  expect(work()).not.toContain("docs/guide.txt");
  expect([work(), ...leftOver(workspace, "work.txt")].join()).toContain("new/work.txt");
});

test("locks that a killed git left are cleared", () => {
  const { sh, run, runIn } = setUp("echo turn >> turns.txt");
  const { workspace } = run();
  sh(
    'for file in index HEAD refs/heads/rostrum/R-1; do touch "$(git rev-parse --git-path $file).lock"; done',
    workspace,
  );
  expect(runIn("Todo")).toMatchObject({ error: null, status: "succeeded" });
  expect(sh("git show rostrum/R-1:turns.txt")).toBe("turn\nturn");
});
