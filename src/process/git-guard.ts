// What keeps git from running a program of the workspace's, when sandboxed code has written that workspace. Pure.
import { delimiter, isAbsolute } from "node:path";
import type { Env } from "./environment.ts";

export interface GitGuard {
  /** Named, so that git does not find its repository through the files. Absent for the user's own repository. */
  readonly repository?: { readonly gitDir: string; readonly workTree: string };
  /** The user's checkout, in which their filters and merge drivers run. Without one that is safe, none runs. */
  readonly checkout: string | null;
}

/** Matches the settings that name a program which `.gitattributes` can pick. */
export const DRIVER_SETTINGS = "^(filter\\..*\\.(clean|smudge|process|required)|merge\\..*\\.driver)$";

/** The commands that convert and merge no file, and so run no driver. */
export const WITHOUT_DRIVERS: ReadonlySet<string | undefined> = new Set(
  `config rev-parse rev-list log merge-base symbolic-ref update-ref for-each-ref commit-tree diff-tree ls-files fetch
   ls-remote push bundle`.split(/\s+/),
);

/** `drivers` is what `git config -z --get-regexp` prints for `DRIVER_SETTINGS`. */
export function guardedEnv(env: Env, { repository, checkout }: GitGuard, drivers: string): Env {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const settings = [...drivers.matchAll(/([^\0\n]+)\n?([^\0]*)\0/g)].map(([, name = "", value = ""]) => ({
    name,
    value: checkout === null ? switchedOff(name) : runningIn(checkout, name, value),
  }));
  return {
    ...env,
    // A relative folder would be one of the workspace's.
    PATH: env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter),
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

function switchedOff(name: string): string {
  return /\.(required|driver)$/.test(name) ? "false" : "";
}

/** There a driver finds the user's version of each script, module and settings file that it reads, such as `.lfsconfig`. */
function runningIn(checkout: string, name: string, command: string): string {
  if (name.endsWith(".required")) return command || "true";
  if (command === "") return command;
  const quoted = `'${checkout.replaceAll("'", "'\\''")}'`;
  // Git expands `%` in all but a filter's `process`.
  const folder = name.endsWith(".process") ? quoted : quoted.replaceAll("%", "%%");
  // A merge driver's three files are in the folder that git runs it in.
  const moved = name.endsWith(".driver") ? command.replace(/(["']?)(%[OAB])\1/g, '"$merging_in"/$2') : command;
  return `merging_in=$PWD; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ${folder} || exit; ${moved}`;
}
