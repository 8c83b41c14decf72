import { isUtf8 } from "node:buffer";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { codeOf, messageOf, OutOfDescriptorsError, RostrumError } from "../model/error.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { joinEnds } from "../model/output.ts";
import { requireDescriptors } from "./descriptors.ts";
import { type Env, type ExecContext, isVariableName, OWNERS, ownedBy } from "./environment.ts";
import { startGroupMarker } from "./group-marker.ts";
import { ProcessTree } from "./process-tree.ts";

export interface Launch {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: Env;
  /** It may use the descriptors that other children must leave free, as git must in order to save an agent's work. */
  readonly essential?: boolean;
  /** Rejects if a failure was not the program's own, but that of the sandbox around it. */
  checkFailure?(stderr: string): Promise<void>;
}

interface Exit {
  /** Null when a signal ended the process. 127 when it could not start, as in a shell. */
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  /** Why it could not start. */
  readonly startError?: string;
}

export interface Child {
  /** Writing never fails: a child is free to ignore its input. */
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles once the process has exited and what it wrote has been read. Its descendants may live on. */
  readonly exited: Promise<Exit>;
  /** False from the exit on, which comes before `exited` settles. */
  isRunning(): boolean;
  /** Closes stdin, gives the process `graceMs` to exit by itself, then ends it and all its descendants. */
  stop(graceMs?: number): Promise<void>;
}

/** How long to read on after an exit, when a descendant keeps the pipes open. */
const LINGER_MS = 100;

/** What a new child must leave free for git, the store, the tracker and the ending of processes. */
const RESERVED_DESCRIPTORS = 48;
/** What an essential child must leave free for the last three. */
const LAST_DESCRIPTORS = 16;
/** So few children are not what uses the descriptors up, and under a low limit a reserve would let none start. */
const FEW_CHILDREN = 4;

let runningChildren = 0;

interface ShellOptions {
  readonly login?: boolean;
  readonly args?: readonly string[];
}

/** Runs `script` in bash, in the context's sandbox. `args` become `"$@"`. A login shell reads the user's profile first. */
export function inShell(script: string, context: ExecContext, options: ShellOptions = {}): Launch {
  const launch = bash(script, context, options);
  return context.sandbox?.enter(launch) ?? launch;
}

function bash(script: string, { cwd, env, hidden }: ExecContext, { login = false, args = [] }: ShellOptions): Launch {
  const names = hidden.filter(isVariableName);
  const unset = names.length > 0 ? `unset ${names.join(" ")}; ` : "";
  // Without --norc, bash takes a socket on stdin for a remote login and reads ~/.bashrc.
  if (!login) return { program: "bash", args: ["--norc", "-c", unset + script, "bash", ...args], cwd, env };
  // With --posix, the outer shell reads no file at all.
  const outer = ["--norc", "--posix", "-c", BEFORE_PROFILE, "bash"];
  return {
    program: "bash",
    args: [...outer, AFTER_PROFILE + unset + script, "bash", ...args],
    cwd,
    env: { ...env, ROSTRUM_OWN_PATH: env.PATH ?? "" },
  };
}

/** Puts the script's stdin, stdout and folder aside. The profile reads nothing, and what it prints goes to stderr. */
const BEFORE_PROFILE =
  'set +o posix; export ROSTRUM_OWN_DIR="$PWD"; exec bash --norc -lc "$@" 61<&0 62>&1 </dev/null >&2';

const AFTER_PROFILE = [
  "exec <&61 >&62 61<&- 62>&-; ",
  'builtin cd -- "$ROSTRUM_OWN_DIR" || exit; ',
  // Debian's /etc/profile resets PATH, which would hide the programs that the operator's own shell finds.
  '[ -z "$ROSTRUM_OWN_PATH" ] || PATH="$PATH:$ROSTRUM_OWN_PATH"; ',
  "unset ROSTRUM_OWN_DIR ROSTRUM_OWN_PATH; ",
].join("");

/**
 * Starts a process in a session of its own, away from the terminal and its Ctrl-C. It throws if descriptors are short:
 * as an exit code, that would be taken for the program's answer.
 */
export function startChild({ program, args, cwd, env: given, essential }: Launch): Child {
  if (runningChildren > FEW_CHILDREN) requireDescriptors(essential ? LAST_DESCRIPTORS : RESERVED_DESCRIPTORS);
  const owner = randomUUID();
  const processes = new ProcessTree(owner);
  const env = ownedBy(given, owner);
  const child = spawn(program, args, { cwd, env, detached: true });
  // Node gives no pipes only when it had no descriptors for them.
  if (!child.stdin) {
    child.on("error", () => {});
    throw new OutOfDescriptorsError();
  }
  child.stdin.on("error", () => {});
  if (process.platform !== "linux" && program === "bash" && child.pid !== undefined) {
    startGroupMarker({ group: child.pid, owners: env[OWNERS]?.split(",") ?? [] });
  }

  const exited = new Promise<Exit>((resolve) => {
    child.on("error", (error) => resolve({ code: 127, signal: null, startError: whyNotStarted(error, program, cwd) }));
    child.on("exit", (code, signal) => {
      const finish = (): void => {
        clearTimeout(linger);
        for (const pipe of [child.stdout, child.stderr]) if (pipe instanceof Socket) pipe.unref();
        resolve({ code, signal });
      };
      // The extra turn of the event loop reads what is already in the pipes, however late the timer was.
      const linger = setTimeout(() => setImmediate(finish), LINGER_MS);
      child.on("close", finish);
    });
  });

  runningChildren++;
  void exited.then(() => runningChildren--);

  const isRunning = (): boolean => child.pid !== undefined && child.exitCode === null && child.signalCode === null;

  async function stop(graceMs = 0): Promise<void> {
    if (isRunning() && child.pid !== undefined) await processes.adopt(child.pid, isRunning);
    child.stdin.end();
    if (isRunning() && graceMs > 0) await withTimeout(exited, graceMs);
    await processes.end();
    await exited;
  }

  return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exited, isRunning, stop };
}

/** The promise's value, or undefined if it takes longer than `ms`. */
export async function withTimeout<T>(promise: Promise<T>, ms: number): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  try {
    const late = new Promise<undefined>((resolve) => {
      // If this process was held up, the answer may be waiting to be read. One more turn of the event loop reads it.
      timer = setTimeout(() => setImmediate(resolve, undefined), ms);
    });
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

export function describeExit({ code, signal, startError }: Exit): string {
  return startError ?? (signal ? `was ended by ${signal}` : `exited with code ${code}`);
}

function whyNotStarted(error: Error, program: string, cwd: string): string {
  if (codeOf(error) !== "ENOENT") return `could not start: ${messageOf(error)}`;
  return `could not start: ${existsSync(cwd) ? `\`${program}\` is not installed` : `the folder ${cwd} is missing`}`;
}

/** Drains a stream, keeping `edgeBytes` from each end. Returns a way to read what has come so far. */
export function capture(stream: Readable, edgeBytes: number = LIMITS.outputEdgeBytes): () => string {
  const head: Buffer[] = [];
  let tail: Buffer[] = [];
  let tailBytes = 0;
  let total = 0;
  stream.on("data", (chunk: Buffer) => {
    const room = Math.max(0, edgeBytes - total);
    total += chunk.length;
    if (room > 0) head.push(chunk.subarray(0, room));
    if (room >= chunk.length) return;
    tail.push(chunk.subarray(room));
    tailBytes += chunk.length - room;
    if (tailBytes > 2 * edgeBytes) [tail, tailBytes] = [[Buffer.concat(tail).subarray(-edgeBytes)], edgeBytes];
  });
  return () => {
    if (total <= 2 * edgeBytes) return Buffer.concat([...head, ...tail]).toString();
    const start = withoutLastPartialCharacter(Buffer.concat(head));
    let end = Buffer.concat(tail).subarray(-edgeBytes);
    for (let dropped = 0; dropped < 3 && continuesCharacter(end[0]); dropped++) end = end.subarray(1);
    return joinEnds(start.toString(), total - start.length - end.length, end.toString());
  };
}

function continuesCharacter(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}

function withoutLastPartialCharacter(bytes: Buffer): Buffer {
  const lastFew = bytes.subarray(-3);
  const last = lastFew.subarray(lastFew.findLastIndex((byte) => !continuesCharacter(byte)));
  const isPartial = !continuesCharacter(last[0]) && !isUtf8(last);
  return isPartial ? bytes.subarray(0, -last.length) : bytes;
}

/** Hands over each line of a stream. A line past the limit is reported, and the rest of the stream is dropped. */
export function readLines(
  stream: Readable,
  onLine: (line: string) => void,
  onOverflow: (error: RostrumError) => void,
): void {
  let pieces: Buffer[] = [];
  let size = 0;
  const flush = (): void => {
    const line = Buffer.concat(pieces).toString();
    [pieces, size] = [[], 0];
    if (line.trim() !== "") onLine(line);
  };
  const onData = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf("\n", start);
      const end = newline === -1 ? chunk.length : newline;
      pieces.push(chunk.subarray(start, end));
      size += end - start;
      if (size > LIMITS.agentLineBytes) {
        pieces = [];
        stream.off("data", onData).resume();
        const limit = formatBytes(LIMITS.agentLineBytes);
        onOverflow(
          new RostrumError(
            "line_too_long",
            `the agent wrote a line past the limit of ${limit}; check that its \`command\` prints one message a line`,
          ),
        );
        return;
      }
      if (newline !== -1) flush();
      start = end + 1;
    }
  };
  stream.on("data", onData).on("end", flush);
}
