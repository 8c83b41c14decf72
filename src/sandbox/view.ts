// Decides which of this machine's files a sandboxed command sees.
import { lstatSync, mkdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { WorkspaceRef } from "../model/record.ts";
import { isInRepository } from "../process/git.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { commonDir } from "../workspace/git-objects.ts";
import type { Mount } from "./mounts.ts";
import type { SandboxSettings } from "./sandbox.ts";

const SYSTEM = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/** What all of a run's commands have in common. */
export interface ViewSources {
  readonly settings: SandboxSettings;
  readonly config: WorkspaceConfig;
  /** A folder of Rostrum's that lasts as long as the sandbox, and is not shown inside. */
  readonly runDir: string;
}

/** Where one command works. */
export interface Place {
  readonly cwd: string;
  /** Null if `cwd` is only an empty folder. */
  readonly workspace: WorkspaceRef | null;
  readonly readOnly: boolean;
}

export function homeOf({ env }: WorkspaceConfig): string {
  return env.HOME || homedir();
}

/** The system, the toolchains, the repository, and what `sandbox.read` and `sandbox.write` add. */
export async function commonMounts({ settings, config }: ViewSources): Promise<Mount[]> {
  const expand = (path: string): string => resolve(config.workflowDir, path.replace(/^~(?=\/|$)/, homeOf(config)));
  const system = SYSTEM.map(
    (path): Mount =>
      lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
        ? { kind: "link", path, target: readlinkSync(path) }
        : { kind: "read", path },
  );
  const git = isInRepository(config.workflowDir) ? await commonDir(repositoryOf(config)) : undefined;
  for (const path of settings.write) mkdirSync(expand(path), { recursive: true });
  return [
    ...system,
    { kind: "read", path: dirname(process.execPath) },
    ...(git
      ? [{ kind: "read", path: git } as const, { kind: "hide_folder", path: join(git, "rostrum") } as const]
      : []),
    ...settings.read.map((path) => ({ kind: "read", path: expand(path) }) as const),
    ...settings.write.map((path) => ({ kind: "write", path: expand(path) }) as const),
  ];
}

/** The workspace, with what must stay read-only in it. It is asked anew for each command. */
export async function placeMounts(_sources: ViewSources, { cwd, readOnly }: Place): Promise<Mount[]> {
  return [
    { kind: readOnly ? "read" : "write", path: cwd },
    { kind: "read", path: join(cwd, ".git") },
  ];
}
