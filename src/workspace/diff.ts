// The work, as a diff or as a yes or no. There is one definition: the difference from the merge base, as of now.

import { createReadStream, existsSync } from "node:fs";
import { cp, open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { type IssueRecord, isAtRest, type WorkspaceRef } from "../model/record.ts";
import { type GitContext, git, gitFailure, gitList, tryGit } from "../process/git.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { baseRefOf, forkPointOf, mergeBaseOf } from "./base.ts";
import { repositoryOf, type WorkspaceConfig } from "./config.ts";
import { applyDelta, commitOf, type Delta, haveSameTree, pathsBetween } from "./git-objects.ts";
import { operationIn } from "./inspect.ts";
import { allBut, leftoversIn, PATHS_ON_STDIN, stageWork } from "./leftover-files.ts";
import { inspectHistory } from "./reflogs.ts";
import { checksumOfFolder } from "./status.ts";
import { folderRepository, hasGit, stageGitlinks } from "./trust.ts";
import { findWorktree } from "./worktree.ts";

/** Files that programs write, besides those with the attribute `linguist-generated`. */
const GENERATED =
  /(\.lock|\.lockb|-lock\.(json|ya?ml)|\.min\.(js|css)|\.map|\.snap|(^|\/)(go\.sum|npm-shrinkwrap\.json))$/;

/** Unlike `git diff`, this ignores the user's settings for colour, prefixes and external tools. */
export const COMPARE = ["diff-tree", "-r", "--find-renames", "--ignore-submodules=none"] as const;
/** The settings that it does heed, and that would change how its output reads. */
export const PLAIN_OUTPUT = ["core.quotePath=false", "diff.suppressBlankEmpty=false"] as const;

/** A value that changes when the workspace's files or commits do. Files that git ignores do not count. */
export async function snapshot(config: WorkspaceConfig, workspace: WorkspaceRef): Promise<string> {
  const context =
    config.sandbox && workspace.branch !== null
      ? await findWorktree(config, workspace, () => {})
      : folderRepository(config, workspace);
  if (context === undefined) return checksumOfFolder(workspace.path);
  return `${await commitOf(context, "HEAD")} ${await treeOfAllFiles(context)}`;
}

/** Whether the branch, or without one the folder, holds any work. Null where there is no git to ask. */
export async function hasWork(config: WorkspaceConfig, workspace: WorkspaceRef): Promise<boolean | null> {
  const work = await workIn(config, { ...workspace, removed: workspace.removed || workspace.branch !== null });
  return work && (await pathsBetween(work.context, work.from, work.to)).length > 0;
}

export interface Diff {
  /** The commit that it is measured against. */
  readonly base: string;
  readonly text: string;
}

/** The work of `workIn`; null where there is no git to ask. Past `mostBytes`, files lose their bodies. */
export async function diffOf(
  config: WorkspaceConfig,
  workspace: WorkspaceRef,
  mostBytes: number,
  delivered?: string,
): Promise<Diff | null> {
  const work = await workIn(config, workspace, delivered);
  if (work === null) return null;
  const { from, to } = work;
  const context = { ...work.context, gitConfig: PLAIN_OUTPUT };
  return inTempFolder(async (dir) => {
    const file = join(dir, "diff");
    const compare = [...COMPARE, from, to];
    await git(context, [...compare, "--patch", `--output=${file}`]);
    const sections = await sectionsOf(file);
    const fits = sections.reduce((sum, { end, start }) => sum + end - start, 0) <= mostBytes;
    const generated = fits
      ? []
      : await areGenerated(context, await gitList(context, [...compare, "--name-only", "-z"]));
    return { base: from, text: await readSections(file, sections, bodiesToCut(sections, generated, mostBytes)) };
  });
}

export interface Work extends Delta {
  readonly context: GitContext;
  /** With the base's name filled in. */
  readonly workspace: WorkspaceRef;
}

/** The last commit of an issue's finished work, unless the issue is being worked again. */
export function deliveredCommitOf({ landing, standing, changed }: IssueRecord): string | undefined {
  const isCurrent = isAtRest(standing) && (changed !== false || landing?.state === "merged");
  return (isCurrent && (landing?.head ?? landing?.finished)) || undefined;
}

/** The work so far, committed or not. Once its branch is gone or is a part of the base, it is the commit `delivered`. */
export async function workIn(config: WorkspaceConfig, stored: WorkspaceRef, delivered?: string): Promise<Work | null> {
  const { base, branch } = stored;
  if (base === null) return null;
  const isHere = !stored.removed && stored.host === config.host && hasGit(stored);
  if (branch === null) {
    const context = isHere && folderRepository(config, stored);
    if (!context) return null;
    const from = await mergeBaseOf(context, stored, "HEAD");
    return { context, workspace: stored, from, to: await treeOfAllFiles(context) };
  }

  const context = repositoryOf(config);
  const workspace = { ...stored, base_ref: await baseRefOf(config, stored) };
  const tip = await commitOf(context, `refs/heads/${branch}`);
  const current = tip && {
    from: await mergeBaseOf(context, workspace, tip),
    to: isHere ? await withUncommitted(config, workspace, tip) : tip,
  };
  const isSpent = delivered && (!current || (current.from === tip && (await haveSameTree(context, tip, current.to))));
  const last = isSpent && (await commitOf(context, delivered));
  if (last) return { context, workspace, from: await forkPointOf(context, workspace, last), to: last };
  return current ? { context, workspace, ...current } : null;
}

/** What the branch would hold if its worktree's files were committed now. */
async function withUncommitted(config: WorkspaceConfig, workspace: WorkspaceRef, tip: string): Promise<string> {
  const worktree = await findWorktree(config, workspace, () => {});
  if (worktree === undefined || operationIn(worktree) !== null) return tip;
  const leftovers = await leftoversIn(worktree);
  let { tree } = await withScratchIndex(worktree, (scratch) => stageWork(scratch, leftovers));
  for (const move of (await inspectHistory(worktree, tip)).outsideMoves) {
    const merged = await applyDelta(worktree, tree, move);
    tree = "tree" in merged ? merged.tree : tree;
  }
  return tree;
}

function treeOfAllFiles(context: GitContext): Promise<string> {
  return withScratchIndex(context, async (scratch) => {
    const args = ["add", "--all", "--ignore-errors", ...PATHS_ON_STDIN];
    const whole = { ...scratch, gitConfig: ["core.sparseCheckout=false"] };
    const result = await tryGit(whole, args, allBut(await stageGitlinks(scratch)));
    if (result.exitCode === null) throw gitFailure(args, result);
    return git(scratch, ["write-tree"]);
  });
}

/** Lends a copy of the index, so that the real one stays as its owner left it. */
function withScratchIndex<T>(context: GitContext, use: (scratch: GitContext) => Promise<T>): Promise<T> {
  return inTempFolder(async (dir) => {
    const scratch = { ...context, index: join(dir, "index") };
    const index = resolve(context.cwd, await git(context, ["rev-parse", "--git-path", "index"]));
    // Git tells a file that changed just after it was staged by the index's own time.
    if (existsSync(index)) await cp(index, scratch.index, { preserveTimestamps: true });
    return use(scratch);
  });
}

/** One file's part of a diff, by its offsets in bytes. */
interface Section {
  readonly start: number;
  /** Where its header ends; null for a file with no changed lines, such as a binary one. */
  body: number | null;
  end: number;
  added: number;
  removed: number;
}

/** Reads the diff line by line, since it can be larger than memory. */
async function sectionsOf(file: string): Promise<Section[]> {
  const sections: Section[] = [];
  let [offset, heading] = [0, ""];
  // Readline also splits at a carriage return, so those are made spaces, which keeps the offsets.
  const input = createReadStream(file, "latin1").map((chunk: string) => chunk.replaceAll("\r", " "));
  for await (const line of createInterface({ input })) {
    // A file that became a link has two parts under one heading.
    if (line.startsWith("diff --git ") && line !== heading) {
      heading = line;
      sections.push({ start: offset, body: null, end: offset, added: 0, removed: 0 });
    }
    const section = sections.at(-1);
    if (section === undefined) continue;
    if (section.body === null && line.startsWith("@@")) section.body = offset;
    if (section.body !== null && line.startsWith("+")) section.added++;
    if (section.body !== null && line.startsWith("-")) section.removed++;
    offset += line.length + 1;
    section.end = offset;
  }
  return sections;
}

export async function areGenerated(context: GitContext, paths: readonly string[]): Promise<boolean[]> {
  const top = { ...context, cwd: await git(context, ["rev-parse", "--show-toplevel"]) };
  const answers = await gitList(top, ["check-attr", "--stdin", "-z", "linguist-generated"], paths.join("\0"));
  return paths.map((path, index) => GENERATED.test(path) || ["set", "true"].includes(answers[3 * index + 2] ?? ""));
}

function noteOfCut({ added, removed }: Section): string {
  return `[Left out, since the diff is too long: ${added} lines added and ${removed} removed. Read the file for them.]\n`;
}

/** Generated files go first, and then the largest, until the rest fits. */
function bodiesToCut(sections: readonly Section[], generated: readonly boolean[], mostBytes: number): Set<Section> {
  let size = sections.at(-1)?.end ?? 0;
  const cut = new Set<Section>();
  const ranked = sections
    .map((section, index) => ({
      section,
      saving: section.end - (section.body ?? section.end) - noteOfCut(section).length,
      rank: Number(generated[index] ?? false),
    }))
    .sort((a, b) => b.rank - a.rank || b.saving - a.saving);
  for (const { section, saving } of ranked) {
    if (size <= mostBytes || saving <= 0) continue;
    size -= saving;
    cut.add(section);
  }
  return cut;
}

async function readSections(file: string, sections: readonly Section[], cut: ReadonlySet<Section>): Promise<string> {
  const handle = await open(file);
  try {
    const parts: string[] = [];
    for (const section of sections) {
      const { start, body, end } = section;
      const buffer = Buffer.alloc((cut.has(section) ? (body ?? end) : end) - start);
      await handle.read(buffer, 0, buffer.length, start);
      parts.push(buffer.toString(), cut.has(section) ? noteOfCut(section) : "");
    }
    return parts.join("").replace(/\n$/, "");
  } finally {
    await handle.close();
  }
}
