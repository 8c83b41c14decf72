// What keeps git from running a workspace's programs and following its links, when sandboxed code has written there.

import { existsSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { isWithin } from "../model/paths.ts";
import { shellWord } from "../model/text.ts";
import type { Launch } from "./child.ts";
import { type CommandOptions, type CommandResult, runCommand } from "./command.ts";
import type { Env } from "./environment.ts";
import { findProgram, sandboxError, withRemedy } from "./namespaces.ts";

export interface GitGuard {
  /** Named, so that git does not find its repository through the files. Absent for the user's own repository. */
  readonly repository?: { readonly gitDir: string; readonly workTree: string };
  /** The folder that sandboxed code can write, and may be writing now. */
  readonly workspace?: string;
  /** The user's checkout, in which their filters and merge drivers run. Without one that is safe, none runs. */
  readonly checkout: string | null;
}

/** Matches the settings that name a program which `.gitattributes` can pick. */
export const DRIVER_SETTINGS = "^(filter\\..*\\.(clean|smudge|process|required)|merge\\..*\\.driver)$";

/** The commands that read and write the contents of no file in the work tree, and so run no driver either. */
export const WITHOUT_FILES: ReadonlySet<string | undefined> = new Set(
  `config rev-parse rev-list log merge-base symbolic-ref update-ref for-each-ref commit-tree diff-tree ls-files fetch
   ls-remote push bundle`.split(/\s+/),
);

/** `drivers` is what `git config -z --get-regexp` prints for `DRIVER_SETTINGS`. */
export function guardedEnv(env: Env, { repository, workspace, checkout }: GitGuard, drivers: string): Env {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const settings = [...drivers.matchAll(/([^\0\n]+)\n?([^\0]*)\0/g)].map(([, name = "", value = ""]) => ({
    name,
    value: checkout === null ? switchedOff(name) : runningIn(checkout, name, value),
  }));
  return {
    ...env,
    // A relative folder would be one of the workspace's too.
    PATH: env.PATH?.split(delimiter)
      .filter((dir) => isAbsolute(dir) && !(workspace && isWithin(dir, workspace)))
      .join(delimiter),
    ...(repository && { GIT_DIR: repository.gitDir, GIT_WORK_TREE: env.GIT_WORK_TREE ?? repository.workTree }),
    // A partial clone fetches what it lacks, by whatever program its settings name.
    ...(checkout === null && { GIT_ALLOW_PROTOCOL: "none" }),
    // Unlike `-c`, these take a name that holds `=`.
    GIT_CONFIG_COUNT: String(first + settings.length),
    ...Object.fromEntries(
      settings.flatMap(({ name, value }, index) => [
        [`GIT_CONFIG_KEY_${first + index}`, name],
        [`GIT_CONFIG_VALUE_${first + index}`, value],
      ]),
    ),
  };
}

const NOT_MOUNTED = 125;
const REMOUNT = `"$1" -o remount,bind,nosymfollow "$2" && cd "$3" || exit ${NOT_MOUNTED}; shift 3; exec "$@"`;

/**
 * Git looks at a path and then opens it, and a running process can put a link there in between. So git gets a mount of
 * the workspace on which the kernel follows no link. Links can still be made and read there.
 */
export async function runWithoutLinks(
  launch: Launch,
  workspace: string,
  options: CommandOptions,
): Promise<CommandResult> {
  const { program, args, cwd, env } = launch;
  // Elsewhere no sandbox has run.
  if (process.platform !== "linux" || !existsSync(workspace)) return runCommand(launch, options);
  const [bwrap, mount] = [findProgram("bwrap", "bubblewrap", env), findProgram("mount", "mount", env)];
  const view = ["--unshare-user", "--cap-add", "CAP_SYS_ADMIN", "--dev-bind", "/", "/", "--bind", workspace, workspace];
  const shell = ["/bin/sh", "-c", REMOUNT, "sh", mount, workspace, cwd, program, ...args];
  const result = await runCommand({ ...launch, program: bwrap, args: [...view, "--", ...shell], cwd: "/" }, options);
  // This failure must not pass for git's answer.
  if (result.exitCode === NOT_MOUNTED || (result.exitCode === 1 && result.stderr.startsWith("bwrap: ")))
    throw sandboxError(withRemedy(result.stderr.trim()));
  return result;
}

function switchedOff(name: string): string {
  return /\.(required|driver)$/.test(name) ? "false" : "";
}

/** There a driver finds the user's version of each script, module and settings file that it reads, such as `.lfsconfig`. */
function runningIn(checkout: string, name: string, command: string): string {
  if (name.endsWith(".required")) return command || "true";
  if (command === "") return command;
  const quoted = shellWord(checkout);
  // Git expands `%` in all but a filter's `process`.
  const folder = name.endsWith(".process") ? quoted : quoted.replaceAll("%", "%%");
  // A merge driver's three files are in the folder that git runs it in.
  const moved = name.endsWith(".driver") ? command.replace(/(["']?)(%[OAB])\1/g, '"$merging_in"/$2') : command;
  return `merging_in=$PWD; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ${folder} || exit; ${moved}`;
}
