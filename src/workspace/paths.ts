import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { resolveSetting } from "../model/paths.ts";
import type { Env } from "../process/environment.ts";

const LONGEST_KEY = 180;

/** Symphony's key, so that its workspaces are found. A key never holds `~`, which our own files in the root do. */
export function workspaceKey(identifier: string): string {
  const safe = identifier
    .replace(/[^A-Za-z0-9._-]/g, "_")
    .replace(/^(\.{0,2}|\.git)$/i, "_")
    .slice(0, LONGEST_KEY);
  return safe === identifier ? safe : `${safe}--${digest(identifier)}`;
}

/** Exists beside a workspace from before it is made until `after_create` has succeeded. */
export function unreadyMark(path: string): string {
  return `${path}~unready`;
}

/** A file beside a workspace, which names the workflow file that the workspace belongs to. */
export function ownerMark(path: string): string {
  return `${path}~owner`;
}

/** What a workspace is renamed to before it is deleted. */
export function removalPath(path: string): string {
  return `${path}~removed`;
}

/** What a workspace's sandboxed commands have as their home folder. */
export function sandboxHome(path: string): string {
  return `${path}~home`;
}

/** A file beside a workspace, which names the repository that it had before any sandboxed code ran there. */
export function repositoryMark(path: string): string {
  return `${path}~repository`;
}

export function savedFolder(path: string): string {
  return join(dirname(path), "~saved");
}

/** A new folder for what is saved of a workspace. */
export function savedPath(path: string): string {
  return join(savedFolder(path), `${basename(path)}-${new Date().toISOString().replace(/\D/g, "")}`);
}

/** The folders that lead to a path, the outermost first. */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** Holds the workspaces of every workflow that sets no `workspace.root`. */
export function stateFolder(env: Env): string {
  return resolve(env.XDG_STATE_HOME || join(env.HOME || homedir(), ".local", "state"), "rostrum");
}

/** The absolute folder that `workspace.root` names, or the store's own one if it is not set. */
export function workspaceRoot(written: string | null, workflowDir: string, storeId: string, env: Env): string {
  if (written === null) return join(stateFolder(env), `${basename(workflowDir).replace(/[^\w-]/g, "_")}-${storeId}`);
  const expanded = written.replace(/\$(\w+)|\$\{(\w+)\}/g, (_match, bare?: string, braced?: string) => {
    const name = bare ?? braced ?? "";
    const value = env[name];
    if (value) return value;
    throw new RostrumError(
      "invalid_workspace_root",
      `\`workspace.root\` uses $${name}, which is not set; export it before starting Rostrum`,
    );
  });
  return resolveSetting(expanded, workflowDir, env.HOME || homedir());
}
