import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export function timed(work) {
  const began = performance.now();
  work();
  return performance.now() - began;
}

/** Gives `work` a folder, and an environment with nothing of the user's that could slow Node's start. */
export async function inTempFolder(work) {
  const dir = mkdtempSync(join(tmpdir(), "rostrum-bench-"));
  try {
    return await work(dir, { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: dir });
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** The CPU time that a living process has used itself. Linux only. */
export function cpuMsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * 10;
}
