import type { Template } from "../model/source.ts";
import type { Scope } from "../template/scope.ts";
import { holds } from "../template/when.ts";
import { HOOK_EVENTS, type HookEvent } from "./events.ts";

/** The agent of a verdict that names none. */
export const DEFAULT_AGENT = "reviewer";

/** A hook that has an agent run a skill. */
export interface SkillHook {
  /** One that Rostrum does not know is carried, so that it can be reported, and has no effect. */
  readonly operation: string;
  readonly skill: string;
  readonly agent: string;
  /** False when `agent` is the default rather than a choice. */
  readonly agentDeclared: boolean;
  readonly verdict: boolean;
  /** An entry of `hooks`, or the top-level `<operation>: <skill>`. */
  readonly source: "hooks" | "shorthand";
}

/** A hook that runs a command. */
export interface CommandHook {
  readonly operation: string;
  readonly name: string;
  readonly command: string;
  readonly when: string | null;
  readonly timeoutMs: number;
  readonly continueOnError: boolean;
  readonly verdict: false;
  readonly source: "hooks";
}

export type Hook = SkillHook | CommandHook;

/** A command hook with the locations of its script and condition, for error messages. */
export interface RunnableHook extends CommandHook {
  readonly script: Template;
  readonly condition: Template | null;
  /** It runs in the workflow's sandbox. */
  readonly sandboxed: boolean;
}

export function declares(hooks: readonly Hook[], event: HookEvent): boolean {
  return hooks.some(({ operation }) => operation === event);
}

/** Whether the hook is to run. Throws if its `when` cannot be evaluated. */
export function conditionHolds({ condition }: RunnableHook, scope: Scope): boolean {
  return condition === null || holds(condition, scope);
}

/** Whether a failure of one of the event's hooks fails the run. */
export function canBlock(event: HookEvent): boolean {
  return HOOK_EVENTS[event].class === "gate" || HOOK_EVENTS[event].class === "transform";
}

/** The hook as the library and `--json` show it, without those locations. */
export function asDeclared({ script: _, condition: __, sandboxed: ___, ...hook }: RunnableHook): CommandHook {
  return hook;
}

/** What the hook runs with, and where that choice came from, in one phrase. */
export function describeHook(hook: Hook): string {
  const origin = hook.source === "hooks" ? "hooks" : `${hook.operation} shorthand`;
  if ("skill" in hook) return `agent=${hook.agent} (${hook.agentDeclared ? "declared" : "default"}, from ${origin})`;
  return `timeout=${hook.timeoutMs} ms (from ${origin})`;
}
