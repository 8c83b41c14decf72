// The Linux namespaces that one run's sandboxed commands share: a loopback network, and a table of processes.
import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { Server } from "node:net";
import { delimiter, isAbsolute, join } from "node:path";
import { WorkspaceError } from "../model/error.ts";
import { excerpt } from "../model/text.ts";
import { capture, describeExit, type Launch, startChild } from "./child.ts";
import { runCommand } from "./command.ts";
import type { Env } from "./environment.ts";

export interface Namespaces {
  /** Makes a launch run in them, under a bubblewrap of its own with these options, which decide what files it sees. */
  enter(launch: Launch, options: readonly string[]): Launch;
  /** Runs a command that does nothing under these options, and rejects with the cause if that fails. */
  check(cwd: string, options: readonly string[]): Promise<void>;
  /** Listens on these addresses of their loopback, from this process. Port 0 takes a free one. */
  listen(addresses: readonly Address[]): Promise<Server[]>;
  /** Ends every process in them. */
  close(): Promise<void>;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

/**
 * A shell is their first process. As such it reaps orphans, no process inside can signal it, and all end when it does,
 * which it does when its stdin closes or Rostrum dies. It sees the whole machine, and so that it stays out of reach, each
 * command has a user namespace of its own below this one.
 */
const HOLDER = [
  ...["user", "net", "pid", "ipc", "uts", "cgroup-try"].map((kind) => `--unshare-${kind}`),
  ...["--cap-drop", "ALL", "--die-with-parent", "--as-pid-1", "--dev-bind", "/", "/", "--proc", "/proc"],
  ...["--info-fd", "1", "bash", "--norc", "-c", "echo ready >&2; read -r _"],
];

/** Opens the sockets inside, hands them over and exits, so that no relay has to stay there. */
const LISTEN = `
const addresses = JSON.parse(process.argv[1]);
(function next() {
  if (addresses.length === 0) return process.exit();
  const server = require("node:net").createServer().on("error", (error) => { console.error(error.message); process.exit(1); });
  server.listen(addresses.shift(), () => process.send(null, server, next));
})();`;

/** They make a program load other code, so they must not reach `nsenter` and `bwrap`, which see the whole machine. */
const LOADER_VARIABLES = /^(LD_\w+|GCONV_PATH)$/;

export function sandboxError(why: string): WorkspaceError {
  return new WorkspaceError("sandbox_failed", `the sandbox cannot start, so nothing is run: ${why}`);
}

/** `env` finds the programs, and marks the processes. */
export async function openNamespaces(env: Env): Promise<Namespaces> {
  if (process.platform !== "linux")
    throw sandboxError("it needs Linux or WSL 2; remove `sandbox`, or run Rostrum there");
  const [bwrap, nsenter] = [findProgram("bwrap", "bubblewrap", env), findProgram("nsenter", "util-linux", env)];
  const holder = startChild({ program: bwrap, args: HOLDER, cwd: "/", env });
  const [info, said] = [capture(holder.stdout), capture(holder.stderr)];
  const pid = await new Promise<string>((resolve, reject) => {
    const check = (): void => {
      const found = /"child-pid": (\d+)\D/.exec(info())?.[1];
      if (found && said().endsWith("ready\n")) resolve(found);
    };
    holder.stdout.on("data", check);
    holder.stderr.on("data", check);
    void holder.exited.then((exit) => reject(sandboxError(withRemedy(said().trim() || `bwrap ${describeExit(exit)}`))));
  });

  function joining(...kinds: string[]): string[] {
    // The id of a process that has ended may by now be another's.
    if (!holder.isRunning()) throw sandboxError("its first process has been ended from outside");
    return ["--target", pid, "--preserve-credentials", "--user", ...kinds, "--"];
  }

  function inside({ program, args, cwd, env: given, ...launch }: Launch, options: readonly string[]): Launch {
    const variables = Object.entries(given);
    const setInside = variables.flatMap(([name, value]) =>
      LOADER_VARIABLES.test(name) && value !== undefined ? ["--setenv", name, value] : [],
    );
    return {
      ...launch,
      program: nsenter,
      args: [
        ...joining("--net", "--pid", "--mount", "--ipc", "--uts"),
        ...[bwrap, "--unshare-user", "--cap-drop", "ALL", ...options, ...setInside],
        ...["--chdir", cwd, "--", program, ...args],
      ],
      cwd: "/",
      env: Object.fromEntries(variables.filter(([name]) => !LOADER_VARIABLES.test(name))),
    };
  }

  async function check(cwd: string, options: readonly string[]): Promise<void> {
    const nothing = { program: "bash", args: ["--norc", "-c", ":"], cwd, env };
    const { failure, stderr } = await runCommand(inside(nothing, options));
    if (failure !== null) throw sandboxError(withRemedy(stderr.trim() || `a command that does nothing ${failure}`));
  }

  return {
    enter: (launch, options) => ({
      ...inside(launch, options),
      // The command can print the same words, so they are only a reason to check.
      async checkFailure(stderr) {
        if (/^(bwrap|nsenter): /.test(stderr) || !holder.isRunning()) await check(launch.cwd, options);
      },
    }),
    check,
    async listen(addresses) {
      const args = [...joining("--net"), process.execPath, "-e", LISTEN, JSON.stringify(addresses)];
      return receiveServers(nsenter, args, addresses.length);
    },
    close: () => holder.stop(1000),
  };
}

function receiveServers(program: string, args: readonly string[], count: number): Promise<Server[]> {
  const child = spawn(program, args, { cwd: "/", env: {}, stdio: ["ignore", "ignore", "pipe", "ipc"] });
  const said = child.stderr ? capture(child.stderr) : () => "";
  const servers: Server[] = [];
  child.on("message", (_message, handle) => void (handle instanceof Server && servers.push(handle)));
  return new Promise((resolve, reject) => {
    child.on("error", (error) => reject(sandboxError(error.message)));
    child.on("close", (code) => {
      if (code === 0 && servers.length === count) return resolve(servers);
      for (const server of servers) server.close();
      const remedy = said().includes("EACCES") ? "; only root can forward a port below 1024, so use a higher one" : "";
      reject(sandboxError(`could not listen on its loopback: ${excerpt(said()) || "a socket was lost"}${remedy}`));
    });
  });
}

/** Never in a relative folder of `PATH`, which could be a workspace. */
export function findProgram(name: string, debianPackage: string, { PATH = "" }: Env): string {
  const found = PATH.split(delimiter)
    .filter(isAbsolute)
    .map((dir) => join(dir, name))
    .find(isExecutable);
  if (found) return found;
  throw sandboxError(`\`${name}\` is not installed; install it, as with \`apt install ${debianPackage}\``);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Adds what to do, where bubblewrap's words show that the system forbids it. */
export function withRemedy(said: string): string {
  const remedies = [
    [
      /RTM_NEWADDR|uid map: Permission denied/,
      "AppArmor forbids user namespaces, as on Ubuntu 24.04; load a profile in /etc/apparmor.d that gives /usr/bin/bwrap `userns,`",
    ],
    [
      /namespace|unshare/i,
      "the system forbids user namespaces; allow them with `sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1`, or start a container with `--security-opt seccomp=unconfined`",
    ],
    [/mount proc/, "a container hides parts of /proc; start it with `--security-opt systempaths=unconfined`"],
  ] as const;
  const remedy = remedies.find(([pattern]) => pattern.test(said))?.[1];
  return excerpt(said) + (remedy ? `; ${remedy}` : "");
}
