// `workspace.copy`: untracked files of the user's checkout that each new workspace gets.
import { renameSync } from "node:fs";
import { cp, lstat, mkdtemp, realpath, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { gitList } from "../process/git.ts";
import { atPath, makeFoldersFor } from "../process/safe-files.ts";
import { checkoutOf, repositoryOf, type Warn, type WorkspaceConfig } from "./config.ts";

/** The untracked files of the user's checkout that `workspace.copy` names. */
export async function filesToCopy(
  config: Pick<WorkspaceConfig, "workflowDir" | "env" | "copy">,
  warn: Warn,
): Promise<string[]> {
  const files = new Set<string>();
  for (const pattern of config.copy) {
    const pathspecs = [pattern, `${pattern.replace(/\/$/, "")}/**`].map((glob) => `:(top,glob)${glob}`);
    const found = await gitList(repositoryOf(config), [
      "ls-files",
      "--others",
      "--full-name",
      "-z",
      "--",
      ...pathspecs,
    ]);
    if (found.length === 0) warn(`\`workspace.copy\` has ${pattern}, which matches no untracked file of the checkout`);
    for (const file of found) files.add(file.replace(/\/$/, ""));
  }
  return [...files];
}

/** Copies those files into a workspace, and gives the ones that it copied. It replaces nothing and follows no link out. */
export async function copyFiles(config: WorkspaceConfig, workspace: string, warn: Warn): Promise<string[]> {
  if (config.copy.length === 0) return [];
  const checkout = await checkoutOf(config);
  const copied: string[] = [];
  for (const file of await filesToCopy(config, warn)) {
    const target = join(workspace, file);
    if (await isFree(target)) {
      // A link such as `.env -> ../secrets` would lead nowhere from the workspace, so its file is copied.
      const source = await realpath(join(checkout, file)).catch(() => join(checkout, file));
      if (config.sandbox) await copyPastProcesses(source, workspace, file);
      else await cp(source, target, { recursive: true });
      copied.push(file);
    } else warn(`\`workspace.copy\` left out ${file}, since the branch has a file or a link in its place`);
  }
  return copied;
}

/** A process of a sandboxed hook may still be making links. So the copy is made beside the workspace, and moved in. */
async function copyPastProcesses(source: string, workspace: string, file: string): Promise<void> {
  const dir = await mkdtemp(`${workspace}~copy-`);
  try {
    await cp(source, join(dir, "copy"), { recursive: true });
    makeFoldersFor(workspace, file);
    atPath(workspace, file, (name) => renameSync(join(dir, "copy"), name));
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Whether nothing is at the path, and all that exists on the way to it is plain folders. */
async function isFree(path: string): Promise<boolean> {
  if (await lstat(path).catch(() => undefined)) return false;
  const parent = dirname(path);
  const stats = await lstat(parent).catch(() => undefined);
  return stats ? stats.isDirectory() && (await realpath(parent)) === parent : isFree(parent);
}
