import { spawn } from "node:child_process";
import { messageOf, RostrumError } from "../model/error.ts";
import { shellWord } from "../model/text.ts";
import type { Launch } from "./child.ts";
import { findProgram } from "./namespaces.ts";

/** Runs a program in this process's terminal, and gives its exit code; null if a signal ended it. */
export function runInTerminal({ program, args, cwd, env }: Launch): Promise<number | null> {
  return new Promise((resolve, reject) => {
    spawn(program, args, { cwd, env, stdio: "inherit" })
      .on("error", (error) => reject(new RostrumError("agent_exit", `could not start ${program}: ${messageOf(error)}`)))
      .on("exit", resolve);
  });
}

/**
 * Gives a launch a pseudo-terminal of its own, which `script` relays to ours. A program can push input into its terminal
 * (TIOCSTI), and in the user's own their shell would run that afterwards, outside any sandbox.
 */
export function behindOwnTerminal({ program, args, cwd, env }: Launch): Launch {
  // `script` runs its command with $SHELL, which need not understand this quoting.
  const shell = env.SHELL === undefined ? "unset SHELL" : `SHELL=${shellWord(env.SHELL)}`;
  const command = `${shell}; exec ${[program, ...args].map(shellWord).join(" ")}`;
  return {
    program: findProgram("script", "bsdutils", env),
    args: ["--quiet", "--return", "--command", command, "/dev/null"],
    cwd,
    env: { ...env, SHELL: "/bin/sh" },
  };
}
