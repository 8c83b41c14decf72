import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { deleteFolder, repositoriesIn } from "../../src/workspace/folders.ts";
import { commonDir } from "../../src/workspace/git-objects.ts";
import { scratch } from "../support/scratch.ts";

const env = { PATH: process.env.PATH };

function folderAfter(script: string, cwd = scratch()): string {
  execFileSync("bash", ["--norc", "-ec", script], { cwd, env, stdio: "pipe" });
  return cwd;
}

describe.each([1, 200])("in a folder with %i more files", (count) => {
  const filesIn = (dir) => `touch ${dir}/file{1..${count}}`;

  test("deleting takes read-only folders, and changes nothing that a link leads to", async () => {
    const dir = folderAfter(`mkdir -p kept gone/cache; ${filesIn("gone")}; touch kept/file; ln kept/file gone/cache/hard
    ln -s ../../kept gone/cache/soft; ln -s kept link; chmod 444 kept/file; chmod 555 gone/cache`);
    for (const name of ["gone", "link"]) {
      await deleteFolder(join(dir, name), env);
      expect(existsSync(join(dir, name))).toBe(false);
    }
    expect(statSync(join(dir, "kept/file")).mode & 0o777).toBe(0o444);
  });

  test("repositories are found at any depth, but not through links or by an empty .git", async () => {
    const dir = folderAfter(
      `git init -q outside; git init -q $'in/a\\nb/c'; mkdir in/.git; ln -s ../outside in/link; ${filesIn("in")}`,
    );
    expect(await repositoriesIn(join(dir, "in"), env)).toEqual([join(dir, "in/a\nb/c")]);
  });

  test.runIf(process.platform === "linux")("a repository whose name is not UTF-8 is not passed over", async () => {
    expect(await repositoriesIn(folderAfter(`git init -q $'\\xff'; ${filesIn(".")}`), env)).toBeUndefined();
  });
});

test("the shared git folder is found anew when a checkout's .git changes", async () => {
  const dir = folderAfter("git init -q a; git init -q b; mkdir a/work");
  const context = { cwd: join(dir, "a/work"), env };
  expect(await commonDir(context)).toBe(join(dir, "a/.git"));
  for (const name of ["b", "a"]) {
    folderAfter(`echo "gitdir: $PWD/${name}/.git" > a/work/.git`, dir);
    expect(await commonDir(context)).toBe(join(dir, name, ".git"));
  }
});
