// Gathers which of this machine's files a sandboxed command sees.
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import type { WorkspaceRef } from "../model/record.ts";
import { isInRepository } from "../process/git.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { commonDir } from "../workspace/git-objects.ts";
import { follow, hide, readDisk, show } from "./disk.ts";
import type { Mount } from "./mounts.ts";
import type { SandboxSettings } from "./sandbox.ts";
import { type Bounds, mountsOfProgram, SYSTEM, toolchainMounts } from "./toolchains.ts";
import { refreshTrackedCopy } from "./tracked-copy.ts";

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

/** What one program needs to run inside. A name without a folder needs nothing, since `PATH` is shown. */
export function programMounts(program: string, config: WorkspaceConfig): Mount[] {
  return isAbsolute(program) ? mountsOfProgram(readDisk(), boundsOf(config), program) : [];
}

function boundsOf(config: WorkspaceConfig): Bounds {
  const disk = readDisk();
  const home = follow(disk, homeOf(config)).real;
  return { home, personal: [home, follow(disk, config.workflowDir).real], untrusted: [follow(disk, config.root).real] };
}

/** The system, the toolchains, the repository, and what `sandbox.read` and `sandbox.write` add. */
export async function commonMounts({ settings, config }: ViewSources): Promise<Mount[]> {
  const expand = (path: string): string => resolve(config.workflowDir, path.replace(/^~(?=\/|$)/, homeOf(config)));
  const git = isInRepository(config.workflowDir) ? await commonDir(repositoryOf(config)) : undefined;
  for (const path of settings.write) mkdirSync(expand(path), { recursive: true });
  const disk = readDisk();
  return [
    ...SYSTEM.flatMap((path) => show(disk, path)),
    ...toolchainMounts(disk, boundsOf(config), config.env),
    ...programMounts(process.execPath, config),
    ...(git ? [...show(disk, git), ...hide(disk, join(git, "rostrum"))] : []),
    ...(git ? [{ kind: "read", path: config.workflowDir, from: await refreshTrackedCopy(config) } as const] : []),
    ...[...settings.named, ...settings.read.map(expand)].flatMap((path) => show(disk, path)),
    ...settings.write.flatMap((path) => show(disk, expand(path), "write")),
  ];
}

/** The workspace, with what must stay read-only in it. It is asked anew for each command. */
export async function placeMounts(_sources: ViewSources, { cwd, readOnly }: Place): Promise<Mount[]> {
  return [
    { kind: readOnly ? "read" : "write", path: cwd },
    { kind: "read", path: join(cwd, ".git") },
  ];
}
