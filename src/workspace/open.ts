import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { RostrumError } from "../model/error.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { askGit } from "../process/git.ts";
import { hasGit } from "./contents.ts";
import { unreadyMark, workspaceKey } from "./paths.ts";
import { isRealFolder } from "./remove.ts";
import type { Site } from "./site.ts";
import { addWorktree, baseCommit, freeBranch, hasBranch, inTurn, repairWorktree } from "./worktree.ts";

interface Opening {
  readonly identifier: string;
  /** The workspace that the issue had before. */
  readonly known: WorkspaceRef | null;
  /** Stores the workspace as the issue's. It is called before anything is made, and again when more is known. */
  claim(workspace: WorkspaceRef): void;
  /** Runs in a workspace that has just been made. If it rejects, the workspace is made anew next time. */
  readonly afterCreate: (() => Promise<unknown>) | null;
}

/** The workspace, ready for work: made if need be, and otherwise left as it is. */
export async function openWorkspace(site: Site, opening: Opening): Promise<WorkspaceRef> {
  // An issue keeps its workspace, and its branch, when it is renamed or the workflow's root or mode changes.
  const kept =
    site.mode !== "in_place" && opening.known?.mode !== "in_place" && isHere(opening.known, site)
      ? opening.known
      : null;
  const mode = kept?.mode ?? site.mode;
  const known = opening.known?.mode === mode ? opening.known : null;
  const opened = mode === "in_place" ? inPlace(site) : await inRoot({ ...site, mode }, { ...opening, known });
  const needsBase = opened.base === null && hasGit(opened);
  const head = (): Promise<string | null> => askGit({ cwd: opened.path, env: site.env }, ["rev-parse", "HEAD"]);
  const workspace = needsBase ? { ...opened, base: known?.base ?? (await head()) } : opened;
  opening.claim(workspace);
  return workspace;
}

/** Whether a hook may run in a stored workspace without its being opened: it is still ours, and is not half made. */
export function isReady(workspace: WorkspaceRef | null, site: Site): boolean {
  if (!isHere(workspace, site)) return false;
  const { mode, path } = workspace;
  if (mode === "in_place") return site.mode === mode && site.home === path;
  return isRealFolder(path) && !existsSync(unreadyMark(path));
}

function isHere(workspace: WorkspaceRef | null, { host }: Site): workspace is WorkspaceRef {
  return workspace !== null && !workspace.removed && workspace.host === host && existsSync(workspace.path);
}

function inPlace({ home, host }: Site): WorkspaceRef {
  return { mode: "in_place", path: home, branch: null, base: null, host, removed: false };
}

async function inRoot(site: Site, { identifier, known, claim, afterCreate }: Opening): Promise<WorkspaceRef> {
  const key = workspaceKey(identifier);
  const kept = isHere(known, site) ? known.path : null;
  mkdirSync(site.root, { recursive: true });
  const path = kept ?? join(realpathSync.native(site.root), key);
  const { mode, host } = site;
  let workspace = { mode, path, branch: known?.branch ?? null, base: known?.base ?? null, host, removed: false };

  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found && !found.isDirectory()) throw inTheWay(path, found.isSymbolicLink() ? "is a link" : "is not a folder");
  if (found && !existsSync(unreadyMark(path))) {
    if (mode === "directory") return workspace;
    if (!kept) throw inTheWay(path, "is not a worktree of this workflow");
    await inTurn(() => repairWorktree(site, path));
    return workspace;
  }

  if (!found && mode === "directory" && afterCreate === null) {
    claim(workspace);
    mkdirSync(path);
    return workspace;
  }

  writeFileSync(unreadyMark(path), "");
  if (found) await rm(path, { recursive: true, force: true });
  if (mode === "worktree") {
    await inTurn(async () => {
      const branch = workspace.branch ?? (await freeBranch(site, key));
      // A branch that was merged and deleted starts again from today's code.
      const exists = await hasBranch(site, branch);
      const base = (exists ? workspace.base : null) ?? (await baseCommit(site));
      workspace = { ...workspace, branch, base };
      claim(workspace);
      await addWorktree(site, path, branch, exists ? null : base);
    });
  } else {
    claim(workspace);
    mkdirSync(path);
  }
  await afterCreate?.();
  rmSync(unreadyMark(path));
  return workspace;
}

function inTheWay(path: string, what: string): RostrumError {
  return new RostrumError("workspace_in_the_way", `the workspace ${path} ${what}; move it away, and try again`);
}
