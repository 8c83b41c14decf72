// The conflicts of a merge that Rostrum began for an agent, and which of them are still open.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { listed } from "../model/text.ts";
import { git, isCheckout, tryGit } from "../process/git.ts";
import { readPlainFile, statOf } from "../process/safe-files.ts";
import { type Stages, SUBMODULE_MODE, unmergedIn } from "./git-objects.ts";
import { checksumOf } from "./status.ts";
import type { Worktree } from "./worktree.ts";
import type { Conflict } from "./worktree-state.ts";

/** In the worktree's git folder, which a sandboxed agent can read. */
const BASE_VERSIONS = "rostrum-base";

/** Describes the conflicts that a merge of `commit` has just left. */
export async function findConflicts(worktree: Worktree, commit: string): Promise<Conflict[]> {
  const conflicts: Conflict[] = [];
  for (const [path, stages] of await unmergedIn(worktree)) {
    // The old name of a file that both sides renamed leaves nothing to decide.
    if (!stages.has("2") && !stages.has("3")) continue;
    const text = textOf(worktree, path);
    const closers = text.match(new RegExp(`^>+(?= ${commit})`, "gm")) ?? [];
    const size = closers[0]?.length ?? 0;
    const markers = size > 0 ? { size, own: countMarkers(text, size) - 3 * closers.length } : null;
    conflicts.push({ path, kind: kindOf(stages), markers, fingerprint: await fingerprintOf(worktree, path) });
  }
  const unmarked = conflicts.filter(({ kind, markers }) => kind === "both" && markers === null).map(({ path }) => path);
  const folder = join(worktree.gitDir, BASE_VERSIONS);
  rmSync(folder, { recursive: true, force: true });
  if (unmarked.length > 0)
    await tryGit(
      worktree,
      ["checkout-index", "--stage=3", `--prefix=${folder}/`, "-z", "--stdin"],
      unmarked.join("\0"),
    );
  return conflicts;
}

/**
 * Those that still have markers, and those without any that nobody has touched. Git leaves one side's version of such a
 * file, so to accept it unseen would drop the other side's change.
 */
export async function openConflicts(worktree: Worktree, conflicts: readonly Conflict[]): Promise<Conflict[]> {
  const unmerged = await unmergedIn(worktree);
  const open: Conflict[] = [];
  for (const conflict of conflicts) {
    const { path, markers, fingerprint } = conflict;
    const isOpen = markers
      ? countMarkers(textOf(worktree, path), markers.size) > markers.own
      : unmerged.has(path) && statOf(join(worktree.cwd, path)) && (await fingerprintOf(worktree, path)) === fingerprint;
    if (isOpen) open.push(conflict);
  }
  return open;
}

/** What the agent has to do. It names no git command, since a sandboxed agent cannot write git's folders. */
export function describeConflicts({ gitDir }: Worktree, open: readonly Conflict[]): string {
  const marked = open.filter(({ markers }) => markers !== null).map(({ path }) => path);
  const unmarked = open.filter(({ markers }) => markers === null);
  const causeOf = ({ kind, path }: Conflict): string =>
    ({
      both: `both sides changed it; the base's version is ${join(gitDir, BASE_VERSIONS, path)}`,
      ours: "this branch changed or moved it, and the base deleted it or moved it elsewhere",
      theirs: "the base changed or moved it, and this branch deleted it or moved it elsewhere",
      submodule: "the two sides have this submodule at different commits, and the folder has this branch's",
    })[kind];
  return [
    marked.length > 0 &&
      `there are conflict markers in ${listed(marked)}; edit each file to what it should hold, with no marker left`,
    unmarked.length > 0 &&
      "these conflicts have no markers, and are not decided yet; change or delete each file, or `touch` it to keep it as it is:",
    ...unmarked.map((conflict) => `- ${conflict.path}: ${causeOf(conflict)}`),
  ]
    .filter(Boolean)
    .join("\n");
}

/** `git add` cannot resolve a submodule that is not checked out. Its empty folder stands for the branch's commit. */
export async function stageEmptySubmodules(worktree: Worktree): Promise<void> {
  for (const [path, stages] of await unmergedIn(worktree)) {
    const side = stages.get("2") ?? stages.get("3");
    const dir = join(worktree.cwd, path);
    if (side?.mode === SUBMODULE_MODE && statOf(dir)?.isDirectory() && !isCheckout(dir))
      await git(worktree, ["update-index", "--add", "--cacheinfo", side.mode, side.object, path]);
  }
}

function kindOf(stages: Stages): Conflict["kind"] {
  if (!stages.has("3")) return "ours";
  if (!stages.has("2")) return "theirs";
  return stages.get("2")?.mode === SUBMODULE_MODE ? "submodule" : "both";
}

function countMarkers(text: string, size: number): number {
  return text.match(new RegExp(`^(<{${size}}( |$)|={${size}}$|>{${size}}( |$))`, "gm"))?.length ?? 0;
}

/** A larger file may not fit in a string. */
const LARGEST_TEXT = 256 * 1024 * 1024;

function textOf({ cwd }: Worktree, path: string): string {
  const stats = statOf(join(cwd, path));
  return (stats && stats.size <= LARGEST_TEXT && readPlainFile(cwd, path, LARGEST_TEXT)?.toString("latin1")) || "";
}

async function fingerprintOf(worktree: Worktree, path: string): Promise<string> {
  return `${await checksumOf(worktree, path)} ${statOf(join(worktree.cwd, path))?.mtimeMs}`;
}
