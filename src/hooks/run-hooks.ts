import * as z from "zod";
import { describeFailure, messageOf, printedBy, RostrumError } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import type { JsonObject } from "../model/json.ts";
import { LIMITS } from "../model/limits.ts";
import { withinOutputLimit } from "../model/output.ts";
import type { CommandResult } from "../process/command.ts";
import type { Env, ExecContext } from "../process/environment.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import { withLocation } from "../template/errors.ts";
import type { Scope } from "../template/scope.ts";
import { canBlock, conditionHolds, type RunnableHook } from "./declaration.ts";
import { HOOK_EVENTS, type HookEvent } from "./events.ts";
import { runScript } from "./run-script.ts";

/** One occurrence of an event. */
export interface HookInvocation {
  readonly event: HookEvent;
  /** The hooks declared for it, in order. */
  readonly hooks: readonly RunnableHook[];
  readonly payload: JsonObject;
  /** The scope, given the payload's fields and the folder that the hooks run in. */
  scopeWith(payload: JsonObject, cwd: string): Scope;
  /** Null if the issue has none on this machine. */
  readonly workspace: string | null;
  readonly env: Env;
  /** Gives `work` the context in which a hook with `sandbox: true` runs. */
  inSandbox<T>(cwd: string, env: Env, work: (context: ExecContext) => Promise<T>): Promise<T>;
  readonly emit: Emit;
  readonly signal?: AbortSignal;
  /** Reports the stdout of an observer that succeeds too, for a person who is trying it. */
  readonly verbose?: boolean;
}

const replacement = z.object({ text: z.string().refine((text) => text.trim() !== "") });

/**
 * Runs an event's hooks in order, and gives the payload as they left it. Only a gate or a transform can reject; any
 * other failure is a warning, and later hooks still run.
 */
export async function runHooks(invocation: HookInvocation): Promise<JsonObject> {
  if (invocation.hooks.length === 0) return invocation.payload;
  // Hooks are written for a workspace: one that commits or cleans must never land in the user's checkout.
  return invocation.workspace === null
    ? inTempFolder((dir) => runHooksIn(dir, invocation))
    : runHooksIn(invocation.workspace, invocation);
}

async function runHooksIn(cwd: string, invocation: HookInvocation): Promise<JsonObject> {
  const { class: kind } = HOOK_EVENTS[invocation.event];
  let { payload } = invocation;
  for (const hook of invocation.hooks) {
    try {
      const result = await runOne(hook, { ...invocation, payload }, cwd);
      if (kind === "transform" && result?.stdout.trim()) payload = { ...payload, text: replacementIn(result, hook) };
    } catch (error) {
      if (canBlock(invocation.event) && (!hook.continueOnError || invocation.signal?.aborted)) throw error;
      invocation.emit({ type: "warning", message: messageOf(error) });
    }
  }
  return payload;
}

/** Undefined when its `when` is false. */
async function runOne(hook: RunnableHook, invocation: HookInvocation, cwd: string): Promise<CommandResult | undefined> {
  const { event, env, emit, signal } = invocation;
  const { name, timeoutMs } = hook;
  const payload = { event, ...invocation.payload };
  const scope = invocation.scopeWith(payload, cwd);
  if (!conditionHolds(hook, scope)) return undefined;

  const { login, class: kind } = HOOK_EVENTS[event];
  const stdin = `${JSON.stringify({ ...payload, issue: scope.issue ?? null })}\n`;
  // A transform's output is a whole prompt, so it must not be cut.
  const edgeBytes = kind === "transform" ? LIMITS.promptBytes : undefined;
  const run = (context: ExecContext): Promise<CommandResult> =>
    withLocation(hook.script, () =>
      runScript(hook.script, scope, context, { login, stdin, timeoutMs, signal, edgeBytes }),
    );
  const running = hook.sandboxed ? invocation.inSandbox(cwd, env, run) : run({ cwd, env, hidden: [] });
  emit({ type: "hook_started", event, name });
  const began = performance.now();
  const result = await running.catch((error: unknown) => {
    // A hook that could not start is ended too, or it would seem to be running still.
    const duration_ms = Math.round(performance.now() - began);
    emit({ type: "hook_finished", event, name, failure: "could not run", output: "", duration_ms });
    throw error;
  });
  const { failure, durationMs, stderr } = result;
  const quiet = failure === null && (kind === "transform" || (kind === "observer" && !invocation.verbose));
  const whole = kind === "transform" ? withinOutputLimit(result.stdout) : result.stdout;
  const printed = printedBy({ stdout: quiet ? "" : whole, stderr });
  emit({ type: "hook_finished", event, name, failure, output: printed, duration_ms: durationMs });
  if (failure === null) return result;
  // A transform's stdout may be a prompt, which has no place in an error that the next prompt quotes.
  const { message, output } = describeFailure(
    `hook ${name}`,
    kind === "transform" ? { ...result, stdout: "" } : result,
  );
  throw new RostrumError(result.timedOut ? "hook_timeout" : "hook_failed", message, { output });
}

function replacementIn({ stdout }: CommandResult, { name }: RunnableHook): string {
  try {
    return replacement.parse(JSON.parse(stdout)).text;
  } catch {
    throw new RostrumError("hook_failed", `hook ${name} must print nothing, or {"text": "…"} with the new prompt`);
  }
}
