import { delimiter } from "node:path";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { capture, describeExit, type Launch, startChild, withTimeout } from "./child.ts";
import { whenDescriptorsAllow } from "./descriptors.ts";
import type { Env } from "./environment.ts";

/** Runs that each hold some descriptors and wait for more could wait for ever, so in the end one must give up. */
const DESCRIPTOR_WAIT_MS = 60_000;

export interface CommandOptions {
  readonly stdin?: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** How much to keep from each end of stdout, where the usual limit is too small. */
  readonly edgeBytes?: number;
}

export interface CommandResult {
  /** Null when a signal ended the command. */
  readonly exitCode: number | null;
  readonly stdout: string;
  readonly stderr: string;
  readonly timedOut: boolean;
  readonly durationMs: number;
  /** What went wrong, to follow the command's name in a sentence; null when it succeeded. */
  readonly failure: string | null;
}

/**
 * Runs a command to its end. A timeout or an abort ends its whole process tree. After a normal exit its background
 * children live on, until their owner's `ProcessTree` is ended.
 */
export async function runCommand(launch: Launch, options: CommandOptions = {}): Promise<CommandResult> {
  const { stdin = "", timeoutMs = MAX_TIMER_MS, signal, edgeBytes } = options;
  const asked = performance.now();
  const child = await whenDescriptorsAllow(
    () => startChild(launch),
    () => !signal?.aborted && performance.now() - asked < DESCRIPTOR_WAIT_MS,
  );
  const began = performance.now();
  const stdout = capture(child.stdout, edgeBytes);
  const stderr = capture(child.stderr);
  child.stdin.end(stdin);

  let cutShort: { readonly timedOut: boolean; readonly stopped: Promise<void> } | undefined;
  const stop = (timedOut: boolean): void => {
    cutShort ??= { timedOut, stopped: child.stop() };
  };
  const onAbort = (): void => stop(false);
  signal?.addEventListener("abort", onAbort);
  if (signal?.aborted) onAbort();

  await withTimeout(child.exited, timeoutMs);
  if (child.isRunning()) stop(true);
  const exit = await child.exited;
  signal?.removeEventListener("abort", onAbort);
  await cutShort?.stopped;

  if (exit.code !== 0 && !cutShort) await launch.checkFailure?.(stderr());

  let failure = exit.code === 0 ? null : describeExit(exit);
  if (cutShort) failure = cutShort.timedOut ? `timed out after ${timeoutMs} ms` : "was stopped";
  return {
    exitCode: cutShort ? null : exit.code,
    stdout: stdout(),
    stderr: stderr(),
    timedOut: cutShort?.timedOut ?? false,
    durationMs: Math.round(performance.now() - began),
    failure,
  };
}

/** The system's folders come first, since `PATH` may name one that an agent can write. */
export function runSystemProgram(program: string, args: readonly string[], env: Env): Promise<CommandResult> {
  const PATH = ["/usr/bin", "/bin", env.PATH ?? []].flat().join(delimiter);
  const launch = { program, args, cwd: "/", env: { ...env, PATH }, essential: true };
  return runCommand(launch, { edgeBytes: Number.POSITIVE_INFINITY });
}
