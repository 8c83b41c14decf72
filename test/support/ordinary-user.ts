import { execFileSync } from "node:child_process";
import { copyFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { ROOT } from "./project.ts";
import { writeFiles } from "./scratch.ts";

const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));

/** `nobody` under root. Undefined if the tests run as an ordinary user already. */
export const account = process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;

/**
 * A copy of Node, the built command and these further files of the project, since `nobody` may not be able to enter
 * their folders. It lasts as long as the test file.
 */
export function installForAnyone(...more) {
  const installed = mkdtempSync(join(tmpdir(), "rostrum-installed-"));
  afterAll(() => rmSync(installed, { recursive: true, force: true }));
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  const needed = Object.keys(packages).filter((path) => path && !packages[path].dev && !/@temporalio|@swc/.test(path));
  for (const path of ["package.json", "dist", ...needed, ...more].filter((name) => existsSync(join(ROOT, name)))) {
    cpSync(realpathSync(join(ROOT, path)), join(installed, path), { recursive: true });
  }
  mkdirSync(join(installed, "bin"));
  copyFileSync(process.execPath, join(installed, "bin/node"));
  writeFiles(installed, { "bin/rostrum": `#!/bin/sh\nexec node '${installed}/dist/cli.js' "$@"\n` });
  execFileSync("chmod", ["-R", "a+rX", installed]);
  return installed;
}
