// Gathers which of this machine's files a sandboxed command sees. `layout.ts` and `toolchains.ts` decide.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf } from "../model/error.ts";
import { resolveSetting } from "../model/paths.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { checkoutAround, isCheckout, isInRepository, tryGit } from "../process/git.ts";
import { sandboxError } from "../process/namespaces.ts";
import { statOf } from "../process/safe-files.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { commonDir } from "../workspace/git-objects.ts";
import { stateFolder } from "../workspace/paths.ts";
import { type Disk, follow, orMissing, readDisk, show } from "./disk.ts";
import { GIT_SETTINGS } from "./environment.ts";
import { findGitData, gitView, sharedGitData } from "./git-view.ts";
import { boundsOf, commonLayout, type Locations } from "./layout.ts";
import type { Mount } from "./mounts.ts";
import type { SandboxSettings } from "./sandbox.ts";
import { mountsOfProgram, toolchainMounts } from "./toolchains.ts";
import { refreshTrackedCopy } from "./tracked-copy.ts";
import { certificatesIn, settingsFiles, userGitConfig } from "./user-settings.ts";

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

/** The system, the toolchains, the workflow's files, and what `sandbox.read` and `sandbox.write` add. */
export async function commonMounts(sources: ViewSources): Promise<Mount[]> {
  const { settings, config, runDir } = sources;
  const [temp, untracked, gitSettings] = [join(runDir, "var-tmp"), join(runDir, "no-files"), join(runDir, "gitconfig")];
  const top = checkoutAround(config.workflowDir);
  // In place, git would otherwise take the files above the workspace for deleted.
  const path = (config.mode === "in_place" && top) || config.workflowDir;
  const [common, from, listed] = await Promise.all([
    memoryOf(sources).common,
    top ? refreshTrackedCopy({ ...config, workflowDir: path }) : untracked,
    tryGit(repositoryOf(config), ["config", "--list", "-z"]),
  ]);
  const where = locationsOf(config, settings, common);
  for (const folder of [temp, untracked]) mkdirSync(folder, { recursive: true });
  for (const folder of where.write) makeWritable(folder);
  writeFileSync(gitSettings, userGitConfig(listed.stdout));
  const disk = readDisk();
  const bounds = boundsOf(disk, where);
  const toolchains = [...toolchainMounts(disk, bounds, config.env), ...mountsOfProgram(disk, bounds, process.execPath)];
  return [
    { kind: "write", path: "/var/tmp", from: temp },
    { kind: "read", path: GIT_SETTINGS, from: gitSettings },
    ...commonLayout(disk, where, {
      toolchains,
      settings: copySettings(disk, sources),
      rootOnly: process.getuid?.() === 0 ? rootOnlyFiles() : [],
      tracked: { path, from },
    }),
  ];
}

/** The workspace and its git data. It is asked anew for each command. */
export async function placeMounts(sources: ViewSources, { cwd, readOnly }: Place): Promise<Mount[]> {
  const { config, runDir } = sources;
  const { common: asked, hadGit } = memoryOf(sources);
  const common = await asked;
  const disk = readDisk();
  const { real } = follow(disk, cwd);
  const isUsers = real === follow(disk, config.workflowDir).real;
  // A hook that has no workspace starts in the workflow's folder, and gets no more of it than any other command.
  const isWorkspace = !isUsers || config.mode === "in_place";
  const checkout = (isUsers && checkoutAround(real)) || real;
  // A `.git` that appears during the run was made inside, where a process could still swap links into it.
  if (!hadGit.has(real)) hadGit.set(real, disk.entry(join(checkout, ".git")) !== undefined);
  const data = isWorkspace && hadGit.get(real) ? findGitData(disk, checkout, common) : sharedGitData(common);
  return [
    ...(isWorkspace ? show(disk, cwd, readOnly ? "read" : "write") : []),
    ...(isUsers && isWorkspace && !isCheckout(real) ? [blockRepositoryIn(real)] : []),
    ...(await gitView(disk, checkout, data, runDir, config.env)),
  ];
}

/** A repository that was made there would be taken for the workflow's, and could bring a store of its own. */
function blockRepositoryIn(workflowDir: string): Mount {
  const path = join(workflowDir, ".git");
  // Git passes over an empty folder of this name.
  mkdirSync(path, { recursive: true });
  return { kind: "hide_folder", path };
}

/** What is asked once for each sandbox. */
interface Memory {
  /** The real path of the repository's git folder. */
  readonly common: Promise<string | undefined>;
  /** For each workspace, whether it had a `.git` before its first command. */
  readonly hadGit: Map<string, boolean>;
}

const memories = new WeakMap<ViewSources, Memory>();

function memoryOf(sources: ViewSources): Memory {
  const find = async ({ config }: ViewSources) =>
    isInRepository(config.workflowDir) ? follow(readDisk(), await commonDir(repositoryOf(config))).real : undefined;
  const memory = memories.get(sources) ?? { common: find(sources), hadGit: new Map() };
  memories.set(sources, memory);
  return memory;
}

function locationsOf(config: WorkspaceConfig, settings: SandboxSettings, common: string | undefined): Locations {
  const { workflowDir, root, env } = config;
  const home = homeOf(config);
  const expand = (entry: string): string => resolveSetting(entry, workflowDir, home);
  const main = common && basename(common) === ".git" ? [dirname(common)] : [];
  return {
    home,
    workflowDir,
    checkouts: [checkoutAround(workflowDir) ?? workflowDir, ...main],
    root,
    state: [
      join(workflowDir, ".rostrum"),
      stateFolder(env),
      ...(env.ROSTRUM_STATE_DIR ? [resolve(env.ROSTRUM_STATE_DIR)] : []),
    ],
    inPlace: config.mode === "in_place",
    read: settings.read.map(expand),
    write: settings.write.map(expand),
    named: settings.named,
  };
}

/** A cache is often named before its program has made it. */
function makeWritable(path: string): void {
  try {
    if (!existsSync(path)) mkdirSync(path, { recursive: true });
  } catch (error) {
    throw sandboxError(`\`sandbox.write\` names ${path}, which cannot be made: ${messageOf(error)}`);
  }
}

/** The package managers' settings without their tokens, and the certificates that they name. */
function copySettings(disk: Disk, { config, runDir }: ViewSources): Mount[] {
  const home = follow(disk, homeOf(config)).real;
  const copies = settingsFiles(config.env).flatMap(({ name, moved, filter }, index): Mount[] => {
    const text = orMissing(() => filter(readFileSync(moved ?? join(home, name), "utf8")));
    if (!text?.trim()) return [];
    const from = join(runDir, `settings-${index}`);
    writeFileSync(from, text);
    const certificates = certificatesIn(text).filter((path) => follow(disk, path).kind !== "folder");
    return [{ kind: "read", path: join(home, name), from }, ...certificates.flatMap((path) => show(disk, path))];
  });
  const ignored = join(config.env.XDG_CONFIG_HOME || join(home, ".config"), "git", "ignore");
  return existsSync(ignored)
    ? [...copies, { kind: "read", path: join(home, ".config/git/ignore"), from: ignored }]
    : copies;
}

const ROOT_ONLY_KEPT_MS = 60_000;
let rootOnly: { readonly paths: readonly string[]; readonly until: number } | undefined;

/** Root needs no capability to read them, since it owns them. */
function rootOnlyFiles(): readonly string[] {
  if (!rootOnly || rootOnly.until < Date.now())
    rootOnly = { paths: closedToOthers("/etc"), until: Date.now() + ROOT_ONLY_KEPT_MS };
  return rootOnly.paths;
}

/** What in a folder, at any depth, an ordinary user may not read. An empty file tells nothing, and is left out. */
export function closedToOthers(folder: string): string[] {
  return (orMissing(() => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    const stats = entry.isSymbolicLink() ? undefined : statOf(path);
    if (stats?.isDirectory()) return stats.mode & 0o001 ? closedToOthers(path) : path;
    return stats && stats.size > 0 && !(stats.mode & 0o004) ? path : [];
  });
}
