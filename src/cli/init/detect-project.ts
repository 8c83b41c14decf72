import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { RostrumError } from "../../model/error.ts";
import { shellWord } from "../../model/text.ts";
import type { Env } from "../../process/environment.ts";
import { askGit, type GitContext, git, isInRepository } from "../../process/git.ts";
import { findFile, readText } from "../../workflow/files.ts";
import { WorkflowError } from "../../workflow/load.ts";
import { parseTomlSettings } from "../../workflow/toml-settings.ts";
import { AGENT_NAMES, type AgentName } from "./choices.ts";
import { type DetectedSandbox, detectSandbox } from "./detect-sandbox.ts";
import { detectToolchain, type ProjectFiles, TOOLCHAIN_FILES, type Toolchain } from "./detect-toolchain.ts";
import { detectRemote, type Remote } from "./remote.ts";

/** What `init` finds out by itself. It runs no agent and none of the project's code. */
export interface DetectedProject {
  readonly committed: boolean;
  readonly remote: Remote | undefined;
  readonly agents: readonly AgentName[];
  /** The tables of an agents.toml that is already there; null if there is none. */
  readonly definedAgents: readonly string[] | null;
  /** Its commands are written to run at the top of a worktree. */
  readonly toolchain: Toolchain;
  readonly sandbox: DetectedSandbox;
}

export async function detectProject(dir: string, env: Env): Promise<DetectedProject> {
  if (!existsSync(dir)) throw new RostrumError("usage", `there is no folder ${dir}`);
  if (!isInRepository(dir)) {
    const advice = "each issue is worked on a branch, so run `git init` and commit first";
    throw new RostrumError("not_a_repository", `${dir} is not in a git repository; ${advice}`);
  }
  const repository = { cwd: dir, env };
  const [prefix, head, remote] = await Promise.all([
    git(repository, ["rev-parse", "--show-prefix"]),
    askGit(repository, ["rev-parse", "--verify", "--quiet", "HEAD"]),
    detectRemote(repository),
  ]);
  const folders = (env.PATH ?? "").split(delimiter);
  const files = await projectFilesOf(repository, head !== null);
  const toolchain = detectToolchain(files);
  return {
    committed: head !== null,
    remote,
    agents: AGENT_NAMES.filter((name) => folders.some((folder) => existsSync(join(folder, name)))),
    definedAgents: agentsDefinedIn(dir),
    toolchain: fromRepositoryRoot(prefix, await ignoringInstallFolder(repository, toolchain)),
    sandbox: await detectSandbox(dir, files, env),
  };
}

/** A worktree has only what is committed. Before the first commit, this is what that commit would take. */
async function projectFilesOf(repository: GitContext, committed: boolean): Promise<ProjectFiles> {
  const list = committed
    ? ["ls-tree", "--name-only", "HEAD"]
    : ["ls-files", "--cached", "--others", "--exclude-standard"];
  const names = new Set((await git(repository, list)).split("\n"));
  const texts = new Map<string, string>();
  for (const name of TOOLCHAIN_FILES.filter((file) => names.has(file))) {
    const text = committed ? await git(repository, ["show", `HEAD:./${name}`]) : readText(join(repository.cwd, name));
    texts.set(name, text.trim());
  }
  return { has: (name) => names.has(name), text: (name) => texts.get(name) ?? "" };
}

/** Rostrum commits all that git does not ignore, which must not include the installed packages. */
async function ignoringInstallFolder(repository: GitContext, toolchain: Toolchain): Promise<Toolchain> {
  const { setup, installsInto: folder } = toolchain;
  if (folder === undefined || (await askGit(repository, ["check-ignore", `${folder}/`])) !== null) return toolchain;
  return { ...toolchain, setup: `${setup} && mkdir -p ${folder} && echo '*' > ${folder}/.gitignore` };
}

function fromRepositoryRoot(prefix: string, toolchain: Toolchain): Toolchain {
  if (prefix === "") return toolchain;
  const folder = /^\w[\w./-]*$/.test(prefix) ? prefix : shellWord(`./${prefix}`);
  const within = (command: string | undefined): string | undefined => command && `cd ${folder} && ${command}`;
  return { ...toolchain, setup: within(toolchain.setup), verify: within(toolchain.verify) };
}

function agentsDefinedIn(dir: string): string[] | null {
  const path = findFile(dir, ["agents.toml"]);
  if (path === undefined) return null;
  const document = parseTomlSettings({ path, text: readText(path) });
  if (Array.isArray(document)) throw new WorkflowError(document);
  return Object.keys(document.data);
}
