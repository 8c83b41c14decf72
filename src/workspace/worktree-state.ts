// What Rostrum must remember about a worktree, since git cannot say. It is a file in the worktree's git folder.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { replaceFile } from "../process/safe-files.ts";
import type { Worktree } from "./worktree.ts";

const STATE_FILE = "rostrum.json";

/** `setup` is `after_create`, whose files come again with each new workspace. */
const sourceSchema = z.enum(["copy", "setup", "command"]);
export const leftoverSchema = z.object({
  path: z.string(),
  checksum: z.string(),
  source: sourceSchema,
  tracked: z.boolean(),
});

export const inheritedSchema = z.object({
  since: z.string(),
  madeHere: z.array(z.string()),
  theirs: z.array(z.string()),
});

const conflictSchema = z.object({
  path: z.string(),
  /** Which sides have the file. */
  kind: z.enum(["both", "ours", "theirs", "submodule"]),
  /** The length of git's markers, and how many lines of the file's own look like them. Null if git wrote none. */
  markers: z.object({ size: z.int(), own: z.int() }).nullable(),
  /** Of the file as the merge left it. */
  fingerprint: z.string(),
});

const mergeSchema = z.object({
  /** The base's commit, and the branch's that it is merged into. */
  commit: z.string(),
  from: z.string(),
  /** The files as the merge left them, and the paths that it merged cleanly. Null while it is being begun or undone. */
  started: z.object({ tree: z.string(), conflicts: z.array(conflictSchema), clean: z.array(z.string()) }).nullable(),
});

const stateSchema = z.object({
  /** The last commit at which the worktree passed every check, and how long the reflogs of `HEAD` and the branch were then. */
  sound: z.object({ commit: z.string(), headLog: z.int(), branchLog: z.int() }).nullable().default(null),
  /** A step's work has begun, and is not committed yet. */
  stepOpen: z.boolean().default(false),
  /** That work began in an earlier worktree of the branch. */
  inherited: inheritedSchema.nullable().default(null),
  /** Where the branch was when a run last ended with a step open. A later rewrite is a person's. */
  tipAtRest: z.string().nullable().default(null),
  /** The merge of the base that Rostrum began for that step. */
  merge: mergeSchema.nullable().default(null),
  /** The stash before that step. */
  stash: z.array(z.object({ commit: z.string(), message: z.string() })).default([]),
  /** Files that a hook, a command or `workspace.copy` left. They are not committed while they stay unchanged. */
  leftovers: z.array(leftoverSchema).default([]),
  /** The ignored folders that `after_create` left, and when it ended, in epoch milliseconds. */
  ignored: z.object({ folders: z.array(z.string()), at: z.number() }).default({ folders: [], at: 0 }),
  /** While a hook or a command runs: each change from before it, as its path and checksum. */
  command: z
    .object({ source: sourceSchema, before: z.array(z.tuple([z.string(), z.string()])) })
    .nullable()
    .default(null),
});

export type WorktreeState = z.infer<typeof stateSchema>;
export type BaseMerge = z.infer<typeof mergeSchema>;
export type Conflict = z.infer<typeof conflictSchema>;
export type Leftover = z.infer<typeof leftoverSchema>;

export function readState({ gitDir }: Pick<Worktree, "gitDir">): WorktreeState {
  const file = join(gitDir, STATE_FILE);
  // A power cut can leave the file empty.
  return stateSchema.parse(JSON.parse((existsSync(file) && readFileSync(file, "utf8")) || "{}"));
}

export function updateState(worktree: Worktree, change: Partial<WorktreeState>): void {
  const state = readState(worktree);
  const text = JSON.stringify({ ...state, ...change });
  if (text !== JSON.stringify(state)) replaceFile(join(worktree.gitDir, STATE_FILE), text);
}
