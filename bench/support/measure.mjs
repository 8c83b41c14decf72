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

/** In ms: the CPU time of a living process's own threads, and of the children that it has waited for. Linux only. */
export function cpuOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  const [user, system, childUser, childSystem] = fields.slice(11, 15).map((ticks) => ticks * 10);
  return { own: user + system, children: childUser + childSystem };
}
