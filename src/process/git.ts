import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { OperationError, type RostrumError } from "../model/error.ts";
import { MINUTE_MS } from "../model/time.ts";
import { type CommandResult, runCommand } from "./command.ts";
import type { Env } from "./environment.ts";
import { DRIVER_SETTINGS, type GitGuard, guardedEnv, runWithoutLinks, WITHOUT_FILES } from "./git-guard.ts";
import { unlessHeldByPipe } from "./git-pipes.ts";

export interface GitContext {
  readonly cwd: string;
  readonly env: Env;
  /** The git folder that all the repository's worktrees share, where that is known already. */
  readonly commonDir?: string;
  /** An index file to use in place of the repository's own. */
  readonly index?: string;
  /** A folder to use in place of the checkout's own. */
  readonly workTree?: string;
  /** Settings for this command alone, each as `name=value`. None may name a filter or a merge driver. */
  readonly gitConfig?: readonly string[];
  readonly signal?: AbortSignal;
  /** Set where sandboxed code has written the files or the commits. */
  readonly guard?: GitGuard;
}

const TIMEOUT_MS = 10 * MINUTE_MS;
/** Lists of files are acted on, so they must not be cut. */
const OUTPUT_EDGE_BYTES = 256 * 1024 * 1024;

/** The first git that takes settings from the environment, which is how a token reaches it. */
const OLDEST_GIT = [2, 31] as const;

const CONFIG = [
  // An agent can write the scripts that hooks and file monitors point to, so our git runs none.
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  // Nor may it make a folder pass for a repository by putting a repository's files in it.
  "safe.bareRepository=explicit",
  // Housekeeping goes on in the background, where the end of a run would cut it off.
  "gc.auto=0",
  "maintenance.auto=false",
  "submodule.recurse=false",
  "log.showSignature=false",
  // The reflogs tell who moved a branch.
  "core.logAllRefUpdates=true",
];

/** When Rostrum is started from a git hook or alias, these point at the user's checkout or change what a path means. */
const UNSET = Object.fromEntries(
  ["DIR", "COMMON_DIR", "PREFIX", "LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"].map(
    (name) => [`GIT_${name}`, undefined],
  ),
);

export async function tryGit(context: GitContext, args: readonly string[], stdin?: string): Promise<CommandResult> {
  const usual = {
    ...context.env,
    ...UNSET,
    GIT_WORK_TREE: context.workTree,
    GIT_INDEX_FILE: context.index,
    GIT_TERMINAL_PROMPT: "0",
    GIT_OPTIONAL_LOCKS: "0",
    // A push to a server that has stopped answering fails after a minute.
    GIT_HTTP_LOW_SPEED_LIMIT: "1",
    GIT_HTTP_LOW_SPEED_TIME: "60",
  };
  const { cwd, guard } = context;
  const usesFiles = !WITHOUT_FILES.has(args[0]);
  const env = guard ? guardedEnv(usual, guard, usesFiles ? await driversOf(context) : "") : usual;
  const config = [...CONFIG, ...(context.gitConfig ?? [])].flatMap((setting) => ["-c", setting]);
  const launch = { program: "git", args: [...config, ...args], cwd, env, essential: true };
  const run = (signal: AbortSignal | undefined): Promise<CommandResult> => {
    const options = { stdin, signal, timeoutMs: TIMEOUT_MS, edgeBytes: OUTPUT_EDGE_BYTES };
    return usesFiles && guard?.workspace
      ? runWithoutLinks(launch, guard.workspace, options)
      : runCommand(launch, options);
  };
  // `ls-files` reads no file but those that say what to ignore.
  return usesFiles || args[0] === "ls-files" ? unlessHeldByPipe(launch, context.signal, run) : run(context.signal);
}

/** No sandbox can write the settings, so commands that follow each other closely share one reading of them. */
const DRIVERS_KEPT_MS = 1000;
const recentDrivers = new Map<string, Promise<string>>();

function driversOf(context: GitContext): Promise<string> {
  // Only these variables decide which files of settings git reads, or add settings.
  const variables = Object.entries(context.env).filter(([name]) => /^(GIT_|XDG_|HOME$|PATH$)/.test(name));
  const key = JSON.stringify([context.guard?.repository?.gitDir ?? context.cwd, variables]);
  const known = recentDrivers.get(key);
  if (known !== undefined) return known;
  const asked = readDrivers({ ...context, gitConfig: [], signal: undefined });
  const forget = (): void => void recentDrivers.delete(key);
  recentDrivers.set(key, asked);
  asked.then(() => setTimeout(forget, DRIVERS_KEPT_MS).unref(), forget);
  return asked;
}

async function readDrivers(context: GitContext): Promise<string> {
  const args = ["config", "-z", "--get-regexp", DRIVER_SETTINGS];
  const result = await tryGit(context, args);
  // 1 says that there are none.
  if (result.exitCode !== 0 && result.exitCode !== 1) throw gitFailure(args, result);
  return result.stdout;
}

/** The command's output without its last line break. A failure is an error that quotes git's stderr. */
export async function git(context: GitContext, args: readonly string[], stdin?: string): Promise<string> {
  const result = await tryGit(context, args, stdin);
  if (result.failure !== null) throw gitFailure(args, result);
  return result.stdout.replace(/\n$/, "");
}

/** The command's output, or null if it exits with a failure. A git that was killed has not answered, so that is an error. */
export async function askGit(context: GitContext, args: readonly string[]): Promise<string | null> {
  const result = await tryGit(context, args);
  if (result.exitCode === null) throw gitFailure(args, result);
  return result.failure === null ? result.stdout.trim() : null;
}

/** The output of a command that is given `-z`, as a list. */
export async function gitList(context: GitContext, args: readonly string[], stdin?: string): Promise<string[]> {
  return (await git(context, args, stdin)).split("\0").filter((entry) => entry !== "");
}

export async function gitLines(context: GitContext, args: readonly string[]): Promise<string[]> {
  return (await git(context, args)).split("\n").filter((line) => line !== "");
}

export function gitFailure([command]: readonly string[], { failure, stderr }: CommandResult): RostrumError {
  const output = stderr.trim() && `: ${stderr.trim()}`;
  return new OperationError("git_failed", `git ${command} ${failure}${output}`, { output });
}

/** What `git --version` says. It is an error if git is missing, or too old for worktrees. */
export async function requireGit(context: GitContext): Promise<string> {
  const { failure, stdout } = await tryGit(context, ["--version"]);
  if (failure !== null) throw new OperationError("git_failed", `git ${failure}; install git, and put it on PATH`);
  const [major = 0, minor = 0] = stdout.match(/\d+/g)?.map(Number) ?? [];
  if (major > OLDEST_GIT[0] || (major === OLDEST_GIT[0] && minor >= OLDEST_GIT[1])) return stdout.trim();
  const message = `this is ${stdout.trim()}, and \`worktree\` mode needs ${OLDEST_GIT.join(".")} or later; upgrade git`;
  throw new OperationError("git_too_old", message);
}

/** Whether a checkout starts here. An empty `.git` folder, as Codex's sandbox can leave, is none. */
export function isCheckout(dir: string): boolean {
  const entry = statSync(join(dir, ".git"), { throwIfNoEntry: false });
  return entry !== undefined && (entry.isFile() || existsSync(join(dir, ".git", "HEAD")));
}

/** Starts no process, so that `check` can ask. */
export function isInRepository(dir: string): boolean {
  return checkoutAround(dir) !== null;
}

/** The top folder of the checkout that holds `dir`. */
export function checkoutAround(dir: string): string | null {
  if (isCheckout(dir)) return dir;
  return dirname(dir) === dir ? null : checkoutAround(dirname(dir));
}
