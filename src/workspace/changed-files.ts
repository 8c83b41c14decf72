// A diff taken file by file: the list of its files, and one file's lines.
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Reviewed } from "../model/record.ts";
import { askGit, type GitContext, git } from "../process/git.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { forkPointOf } from "./base.ts";
import { areGenerated, COMPARE, PLAIN_OUTPUT, type Work } from "./diff.ts";
import { type Delta, mergeTrees, pathsBetween, SUBMODULE_MODE } from "./git-objects.ts";

/** A file as a tree holds it. */
export interface Entry {
  readonly path: string;
  readonly mode: string;
  readonly object: string;
}

export interface FileChange {
  /** Its new name, unless it was deleted. */
  readonly path: string;
  readonly before: Entry | null;
  readonly after: Entry | null;
  /** Null for a binary file. */
  readonly lines: { readonly added: number; readonly removed: number } | null;
  readonly generated: boolean;
}

export async function changedFiles(context: GitContext, { from, to }: Delta): Promise<FileChange[]> {
  const files = parseChanges(await git(context, [...COMPARE, "-z", "--raw", "--no-abbrev", "--numstat", from, to]));
  const paths = files.map(({ path }) => path);
  const generated = paths.length > 0 ? await areGenerated(context, paths) : [];
  return files.map((file, index) => ({ ...file, generated: generated[index] ?? false }));
}

/** Git lists each file's modes and objects, and then, in the same order, each file's counts. */
function parseChanges(output: string): Omit<FileChange, "generated">[] {
  const fields = output.split("\0").reverse();
  const next = (): string => fields.pop() ?? "";
  const entry = (path: string, mode = "", object = ""): Entry | null => (Number(mode) ? { path, mode, object } : null);
  const files: Pick<FileChange, "path" | "before" | "after">[] = [];
  while (fields.at(-1)?.startsWith(":")) {
    const [oldMode, newMode, oldObject, newObject, status] = next().slice(1).split(" ");
    const oldPath = next();
    const path = status?.startsWith("R") ? next() : oldPath;
    files.push({ path, before: entry(oldPath, oldMode, oldObject), after: entry(path, newMode, newObject) });
  }
  return files.map((file) => {
    const counts = next();
    // A renamed file's two names follow as fields of their own.
    if (/^\S+\t\S+\t$/.test(counts)) fields.length -= 2;
    const [added, removed] = counts.split("\t");
    return { ...file, lines: added === "-" ? null : { added: Number(added), removed: Number(removed) } };
  });
}

export interface Patch {
  /** Git's hunks, with no header. */
  readonly patch: string;
  readonly truncated: boolean;
}

/** Compares two trees that hold this file alone, so that git is never given its name, nor matches it to others. */
export async function patchOf(context: GitContext, file: FileChange, mostBytes: number): Promise<Patch> {
  if (file.lines === null) return { patch: "", truncated: false };
  const listing = (entry: Entry | null): string =>
    entry ? `${entry.mode} ${entry.mode === SUBMODULE_MODE ? "commit" : "blob"} ${entry.object}\tfile\n\n` : "\n";
  const trees = await git(context, ["mktree", "--batch", "--missing"], listing(file.before) + listing(file.after));
  return inTempFolder(async (dir) => {
    const output = join(dir, "patch");
    const args = [...COMPARE, "--patch", "--text", `--output=${output}`, ...trees.split("\n")];
    await git({ ...context, gitConfig: PLAIN_OUTPUT }, args);
    const start = await text(createReadStream(output, { end: mostBytes - 1 }));
    // A file that became a link has two headers.
    const hunks = start.split("\n").filter((line, index, all) => isHunkLine(line, all[index - 1], all[index - 2]));
    return { patch: hunks.map((line) => `${line}\n`).join(""), truncated: (await stat(output)).size > mostBytes };
  });
}

/** A header's `---` and `+++` look like lines of a hunk, but they follow its `index`. */
function isHunkLine(line: string, previous = "", beforeThat = ""): boolean {
  const namesFile = previous.startsWith("index ") || (line.startsWith("+++") && beforeThat.startsWith("index "));
  return /^[-+ @\\]/.test(line) && !namesFile;
}

/** What has changed in the work since a review, apart from what came from the base. Null if git no longer has that. */
export async function changedSince(work: Work, reviewed: Reviewed): Promise<FileChange[] | null> {
  const { context, workspace, from, to } = work;
  for (const object of [reviewed.head, reviewed.base ?? from]) {
    if ((await askGit(context, ["rev-parse", "--verify", "--quiet", `${object}^{tree}`])) === null) return null;
  }
  const base = reviewed.base ?? (await forkPointOf(context, workspace, reviewed.head));
  if (base === from) return changedFiles(context, { from: reviewed.head, to });
  // Where the two conflict, the reviewed lines stay, so that the way the conflict was resolved shows as a change.
  const updated = await mergeTrees(context, [base], reviewed.head, from, "--ours");
  if ("tree" in updated) return changedFiles(context, { from: updated.tree, to });
  // A file that one side deleted cannot be merged. Then at least the files that only the base changed are left out.
  const own = new Set([
    ...(await pathsBetween(context, base, reviewed.head)),
    ...(await pathsBetween(context, from, to)),
  ]);
  return (await changedFiles(context, { from: reviewed.head, to })).filter(({ path }) => own.has(path));
}
