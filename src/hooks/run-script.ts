import { randomUUID } from "node:crypto";
import { LIMITS } from "../model/limits.ts";
import type { Template } from "../model/source.ts";
import { clip } from "../model/text.ts";
import { inShell } from "../process/child.ts";
import { type CommandOptions, type CommandResult, runCommand } from "../process/command.ts";
import { type Env, type ExecContext, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { PLAIN_VARIABLES, type Scope } from "../template/scope.ts";
import { bindScript, type HookContext, hookScope } from "../template/shell.ts";

/** Runs a hook's, a step's or `verify`'s script. A placeholder that cannot be filled throws before anything starts. */
export function runScript(
  { text, literal }: Pick<Template, "text" | "literal">,
  scope: Scope,
  context: ExecContext,
  options: CommandOptions & { readonly login?: boolean },
): Promise<CommandResult> {
  const { script, env } = literal ? { script: text, env: {} } : bindScript(text, scope);
  const launch = inShell(script, { ...context, env: { ...context.env, ...plainVariables(scope), ...env } }, options);
  return runCommand(launch, options);
}

/** The `ROSTRUM_*` variables. Every script and agent gets them, used or not, so an oversized value is cut rather than refused. */
export function plainVariables(scope: Scope): Env {
  const passable = (value: unknown): string =>
    clip(String(value ?? "").replaceAll("\0", ""), LIMITS.placeholderBytes / 4);
  return Object.fromEntries(PLAIN_VARIABLES.map((name) => [`ROSTRUM_${name.toUpperCase()}`, passable(scope[name])]));
}

export interface HookOptions {
  /** By default, this process's. */
  readonly cwd?: string;
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** One minute by default. */
  readonly timeoutMs?: number;
  readonly stdin?: string;
  readonly signal?: AbortSignal;
}

export type HookResult = Pick<CommandResult, "exitCode" | "stdout" | "stderr" | "timedOut" | "durationMs">;

export const DEFAULT_HOOK_TIMEOUT_MS = 60_000;

/** Runs a script in bash with its placeholders filled safely. Nothing that it started outlives the call. */
export async function runHook(script: string, context: HookContext, options: HookOptions = {}): Promise<HookResult> {
  const { cwd = process.cwd(), timeoutMs = DEFAULT_HOOK_TIMEOUT_MS, stdin, signal } = options;
  const owner = randomUUID();
  const exec = { cwd, env: ownedBy({ ...process.env, ...options.env }, owner), hidden: [] };
  const { failure: _, ...result } = await runScript({ text: script, literal: false }, hookScope(context), exec, {
    timeoutMs,
    stdin,
    signal,
  });
  await new ProcessTree(owner).end();
  return result;
}
