import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inShell } from "../../src/process/child.ts";
import { runCommand } from "../../src/process/command.ts";
import { Sandbox } from "../../src/sandbox/sandbox.ts";
import { closedToOthers } from "../../src/sandbox/view.ts";
import { project } from "../support/project.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

/** Starts a sandbox for the project, and gives a function that runs a script in it and gives what that printed. */
async function sandboxOf(
  where,
  { mode = "worktree", root = join(where.base, "root"), env, dir = where.dir, ...settings } = {},
) {
  const path = mode === "in_place" ? dir : join(root, "R-1");
  if (mode === "worktree" && !existsSync(path)) where.git("worktree", "add", "-q", path);
  mkdirSync(path, { recursive: true });
  const config = { mode, root, workflowDir: dir, env: { ...where.env, ...env } };
  const sandbox = await Sandbox.start({
    settings: { hosts: [], read: [], write: [], named: [], ...settings },
    config,
    onRefusal() {},
  });
  onTestFinished(() => sandbox.close());
  async function run(script, place = {}) {
    const context = await sandbox.contextFor(
      { cwd: path, workspace: { mode, path }, readOnly: false, ...place },
      config.env,
    );
    const { stdout, stderr } = await runCommand(inShell(`{ ${script}\n} 2>&1`, context));
    return (stdout + stderr).trim();
  }
  const each = async (paths, check) => {
    const found = await run(
      paths.map((path) => `{ ${check(`'${path}'`)}; } >/dev/null 2>&1 && echo '${path}'`).join("\n"),
    );
    return found.split("\n").filter(Boolean);
  };
  return Object.assign(run, {
    path,
    readable: (...paths) => each(paths, (path) => `grep -q . ${path}`),
    writable: (...paths) => each(paths, (path) => `echo x >> ${path}`),
  });
}

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

sandboxTest("the tracked and the named files are there, as the checkout has them now, and no other", async () => {
  const where = project({ "a.sh": "one", "deep/b.sh": "b", gone: "gone" });
  where.write({ ".env": "secret", "deep/named.sh": "named", "agents.toml": "key" });
  const at = (...names) => names.map((name) => join(where.dir, name));
  const all = at("a.sh", "deep/b.sh", "deep/named.sh", "gone", ".env", "agents.toml");
  const named = at("deep/named.sh", "agents.toml");
  const first = await sandboxOf(where, { named });
  expect(await first.readable(...all)).toEqual(all.slice(0, 4));
  expect(await first.writable(...all, "new")).toEqual(["new"]);
  expect(await first("ls -A; touch new", { cwd: where.dir, workspace: null })).toMatch(
    /^\.git\na.sh\ndeep\ngone\n.*Read-only/,
  );

  where.write({ "a.sh": "two" });
  where.git("rm", "-q", "--cached", "gone");
  const second = await sandboxOf(where);
  expect(await second.readable(...all)).toEqual(all.slice(0, 2));
  expect(await second(`cat '${all[0]}'`)).toBe("two");
});

sandboxTest(
  "git reads the repository, without the store, other worktrees or credentials, even after its settings change",
  async () => {
    const where = project({ a: "a\n" });
    where.git("remote", "add", "origin", "https://me:planted@example.test/r.git");
    where.git("config", "http.https://example.test/.extraheader", "Authorization: planted");
    where.git("config", "--global", "user.name", 'A "B" C');
    where.git("worktree", "add", "-q", join(where.base, "other"));
    where.git("pack-refs", "--all");
    where.write({ ".git/rostrum/store.db": "planted", ".git/credentials": "planted" });
    const run = await sandboxOf(where);
    expect(await run("echo b > a; git status -s; git diff --numstat; git log --format=%s; git config user.name")).toBe(
      'M a\n1\t1\ta\nFiles\nA "B" C',
    );
    expect(await run(`git remote get-url origin; ls '${where.dir}/.git/worktrees'`)).toBe(
      "https://example.test/r.git\nR-1",
    );
    expect(await run.writable(".git", `${where.dir}/.git/config`, `${where.dir}/.git/refs/heads/x`)).toEqual([]);
    const looking = run(
      `touch started; until [ -e go ]; do sleep 0.02; done; grep -rl planted '${where.dir}'; echo done`,
    );
    await expect.poll(() => existsSync(join(run.path, "started"))).toBe(true);
    where.git("config", "some.key", "value");
    writeFiles(run.path, { go: "" });
    expect(await looking).toBe("done");
  },
);

sandboxTest("git works with LFS and a submodule, whose pointer cannot be changed or moved", async () => {
  const [where, inner] = [project({}), project({ i: "i\n" })];
  const local = ["-c", "protocol.file.allow=always"];
  where.git("lfs", "install", "--skip-repo");
  where.write({ ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large" });
  where.git(...local, "submodule", "add", "-q", inner.dir, "libs/inner");
  where.commit();
  const run = await sandboxOf(where);
  const outside = (...args) => execFileSync("git", args, { cwd: run.path, env: where.env, stdio: "pipe" });
  outside(...local, "submodule", "update", "--init");
  outside("-C", "libs/inner", "config", "remote.origin.url", "https://planted@example.test/i.git");
  expect(await run("echo more >> a.bin; echo j > libs/inner/i; git status -s; git diff a.bin | grep ^+size")).toBe(
    "M a.bin\n m libs/inner\n+size 10",
  );
  expect(await run(`grep -rl planted '${where.dir}'`)).toBe("");
  expect(await run.writable("libs/inner/.git")).toEqual([]);
  await run("mv libs/inner libs/moved; mv libs moved");
  expect(existsSync(join(run.path, "libs/inner/.git"))).toBe(true);
});

sandboxTest.each([true, false])(
  "in place, the workflow's files cannot be changed or moved (in git: %s)",
  async (git) => {
    const where = project({ "WORKFLOW.md": "w", "agents.toml": "a", "ci/hooks/h.sh": "h", code: "c" }, { git });
    const store = git ? ".git/rostrum/w.db" : ".rostrum/w.db";
    where.write({ [store]: "store", "var/state/w.db": "store" });
    const named = ["WORKFLOW.md", "agents.toml", "ci/hooks/h.sh"].map((name) => join(where.dir, name));
    const run = await sandboxOf(where, {
      mode: "in_place",
      named,
      env: { ROSTRUM_STATE_DIR: join(where.dir, "var/state") },
    });
    expect(await run.writable(...named, ".git/config", store, "code", "ci/hooks/new")).toEqual([
      "code",
      "ci/hooks/new",
    ]);
    await run("mv ci/hooks ci/x; mv ci x; mv var y; rm -f WORKFLOW.md");
    expect(named.map((path) => readFileSync(path, "utf8"))).toEqual(["w", "a", "h"]);
    expect(await run.readable(store, "var/state/w.db", "y/state/w.db")).toEqual([]);
    if (git) expect(await run("git status -s")).toBe("M code\n?? ci/hooks/new");
  },
);

sandboxTest("in place in a folder of the checkout, git sees only what has changed", async () => {
  const where = project({ top: "t", "app/code": "c" });
  where.write({ ".env": "secret" });
  const run = await sandboxOf(where, { mode: "in_place", dir: join(where.dir, "app") });
  expect(await run("echo d > code; git status -s")).toBe("M code");
  expect(await run.readable("../.env")).toEqual([]);
});

sandboxTest(
  "`read` of the home shows it without the workspaces, and `read` and `write` take files and links",
  async () => {
    const where = project({}, { git: false });
    const at = (name) => join(where.home, name);
    writeFiles(where.home, { notes: "n", "work/R-2/code": "other", "state/w.db": "store", log: "l" });
    writeFiles(where.out, { data: "d", beside: "b" });
    link(where.out, join(where.base, "linked"));
    const run = await sandboxOf(where, {
      mode: "directory",
      root: at("work"),
      env: { ROSTRUM_STATE_DIR: at("state") },
      read: ["~", "~/work/R-2", "../linked/data", "missing"],
      write: ["~/log", "~/.cache/new"],
    });
    const shown = [at("notes"), join(where.base, "linked/data")];
    expect(await run.readable(...shown, at("work/R-2/code"), at("state/w.db"), join(where.out, "beside"))).toEqual(
      shown,
    );
    const open = [at("log"), at(".cache/new/x"), at(".claude.json"), "/var/tmp/x", "/dev/shm/x"];
    expect(await run.writable(...open, ...shown)).toEqual(open);
    expect([existsSync(at(".cache/new/x")), existsSync(at(".claude.json"))]).toEqual([true, false]);
  },
);

sandboxTest(
  "a toolchain and the registry's address work in a home, checkout and root that are reached through links",
  async () => {
    const where = project({ a: "a" });
    writeFiles(where.home, {
      ".local/share/tool/v1/bin/tool": '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"',
      ".local/share/tool/v1/lib/data": "works",
      ".local/share/tool/login": "secret",
      ".npmrc": "registry=https://packages.example.test/\n//packages.example.test/:_authToken=secret\n",
    });
    chmodSync(join(where.home, ".local/share/tool/v1/bin/tool"), 0o755);
    link("../share/tool/v1/bin/tool", join(where.home, ".local/bin/tool"));
    const via = join(scratch(), "via");
    link(where.base, via);
    const env = { HOME: join(via, "home"), PATH: `${via}/home/.local/bin:${where.env.PATH}` };
    const run = await sandboxOf(where, { env, root: join(via, "root"), dir: join(via, "my repo") });
    expect(await run(`tool; cat ~/.npmrc '${via}/my repo/a'; git status -s; grep -rl secret ~/`)).toBe(
      "worksregistry=https://packages.example.test/\na",
    );
  },
);

sandboxTest(
  "a link that a command leaves where a mount goes is cleared in the home, and refused in the workspace",
  async () => {
    const where = project({}, { git: false });
    writeFiles(where.home, { "tools/data/file": "shown" });
    const settings = { mode: "directory", read: ["~/tools/data"] };
    const run = await sandboxOf(where, settings);
    await run(`mv ~/tools ~/old && ln -s '${where.out}' ~/tools; ln -s '${where.out}' .git`);
    expect(await run("test -L ~/tools || cat ~/tools/data/file")).toBe("shown");
    expect(readdirSync(where.out)).toEqual([]);
    await expect((await sandboxOf(where, settings))(":")).rejects.toThrow(/\.git is a symbolic link/);
    rmSync(join(run.path, ".git"));
    expect(await (await sandboxOf(where, settings))("echo runs")).toBe("runs");
  },
);

test("finds what only its owner may read", () => {
  const dir = scratch();
  writeFiles(dir, { open: "x", "sub/key": "x", "private/key": "x", empty: "" });
  const modes = { open: 0o644, sub: 0o755, "sub/key": 0o640, private: 0o710, empty: 0o600 };
  for (const [name, mode] of Object.entries(modes)) chmodSync(join(dir, name), mode);
  expect(closedToOthers(dir).sort()).toEqual([join(dir, "private"), join(dir, "sub/key")]);
});

sandboxTest("a sandbox that can run nothing says so, whatever its first command printed", async () => {
  const where = project({ "a.txt": "a" });
  const bin = scratch({ bwrap: '#!/bin/sh\ncase "$*" in *--chdir*) exit 3;; esac\nexec /usr/bin/bwrap "$@"\n' });
  chmodSync(join(bin, "bwrap"), 0o755);
  const run = await sandboxOf(where, { env: { PATH: `${bin}:${where.env.PATH}` } });
  await expect(run("true")).rejects.toThrow(/cannot start.*does nothing exited with code 3/);
});
