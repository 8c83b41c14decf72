import { execFileSync, spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Builds an earlier commit in an empty folder, with today's libraries. Gives its command, if git has that commit. */
export function buildRelease(commit, dir) {
  const archive = spawnSync("git", ["archive", commit], { cwd: ROOT, maxBuffer: 2 ** 28 });
  if (archive.status !== 0) return undefined;
  execFileSync("tar", ["-x"], { cwd: dir, input: archive.stdout });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  execFileSync(process.execPath, ["scripts/build.mjs", "--code-only"], { cwd: dir });
  return join(dir, "dist", "cli.js");
}
