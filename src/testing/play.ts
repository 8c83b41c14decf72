// One run of the real step logic, in which each step has the outcome that it is given. `test` and `replay` both use it.
import type { TurnResult } from "../agents/session.ts";
import { canBlock, conditionHolds, type RunnableHook } from "../hooks/declaration.ts";
import { describeFailure, RostrumError } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import { applyEvent } from "../model/event-table.ts";
import type { Issue } from "../model/issue.ts";
import type { Verdict } from "../model/record.ts";
import { NO_USAGE } from "../model/usage.ts";
import { Interruption } from "../runner/outcome.ts";
import type { HookCall } from "../runner/ports.ts";
import { type RenderContext, scopeOf } from "../runner/render-context.ts";
import {
  runScripted,
  type Script,
  type ScriptedResult,
  type ScriptedRun,
  type ScriptedTurn,
  verdictReply,
} from "../runner/scripted.ts";
import { standingAfterRun } from "../scheduler/standing-after-run.ts";
import { withLocation } from "../template/errors.ts";
import { bindScript } from "../template/shell.ts";
import { CREATE_REVIEW } from "./path.ts";

/** Past this many steps in one run, a loop is taken to have no end. */
const MOST_STEPS = 1000;

/** How one time of a step goes. Whatever is left out goes well. */
export interface StepOutcome extends ScriptedResult, Partial<Verdict> {
  readonly reply?: string;
  /** The agent's turn fails with this. */
  readonly error?: string;
  /** The agent reports that it is blocked, for this reason. */
  readonly blocked?: string;
  readonly tokens?: number;
  readonly cost_usd?: number;
  /** A recorded turn that had ended by the time its spending was known, so no budget interrupts it. */
  readonly ended?: boolean;
  /** What people say while it runs. */
  readonly say?: readonly string[];
  /** What keeps its work from being committed. */
  readonly uncommitted?: string;
  /** What its reviewer is shown; null where there is no git. */
  readonly diff?: string | null;
}

export interface World extends Pick<Script, "workspace" | "hasFile"> {
  /** The issue after the `start` transition. */
  readonly started: Issue;
  /** Asked once each time that a step starts, or that an event's hooks could block the run. */
  nextOutcome(name: string): StepOutcome;
  /** Told of each hook whose event occurs, and whether its `when` holds. */
  onHook?(hook: RunnableHook, fires: boolean): void;
}

/** The record that it gives has the run's end in it, and so the issue's new standing. */
export async function playRun(start: Omit<RenderContext, "step">, world: World): Promise<ScriptedRun> {
  const { workflow } = start;
  let outcome: StepOutcome = {};
  let turns = 0;
  let steps = 0;
  const begin = (step: string): readonly string[] | undefined => {
    if (++steps > MOST_STEPS) throw new Interruption("canceled", `it had not ended after ${MOST_STEPS} steps`);
    outcome = world.nextOutcome(step);
    turns = 0;
    return outcome.say;
  };
  const run = await runScripted(start, {
    workspace: world.workspace,
    hasFile: world.hasFile,
    onEvent(event) {
      const reviewsIssue = event.type === "turn_started" && event.step === CREATE_REVIEW && steps === 0;
      return event.type === "step_started" || reviewsIssue ? begin(event.step) : undefined;
    },
    turn: (turn) => takeTurn(turn, outcome, turns++ === 0),
    command: () => outcome,
    refuseCommit: () => outcome.uncommitted,
    diff: () => outcome.diff,
    hook: (call) => playHooks(call, world),
    markStarted: () => world.started,
    // The agent of bare `react` has done well when it has moved the issue out of the active states.
    refreshIssue: () => (workflow.continuous ? { ...world.started, state: "" } : world.started),
  });
  const conclusion = standingAfterRun(run.outcome, run.record, workflow, 0);
  const finished: EventPayload = { type: "run_finished", ...conclusion, duration_ms: 0 };
  return { outcome: run.outcome, record: applyEvent(run.record, finished), events: [...run.events, finished] };
}

async function takeTurn(
  { session, signal }: ScriptedTurn,
  outcome: StepOutcome,
  first: boolean,
): Promise<Partial<TurnResult>> {
  const { reply = "", error, blocked, decision = "accept", notes = "", tokens = null, cost_usd = null } = outcome;
  if (first && (tokens !== null || cost_usd !== null))
    session.onEvent({ type: "spent", usage: { ...NO_USAGE, total_tokens: tokens }, cost_usd });
  if (signal.aborted && !outcome.ended) return { status: "interrupted" };
  if (error !== undefined) return { status: "failed", error };
  if (blocked !== undefined) await session.callTool("report_blocked", { reason: blocked });
  return { reply: session.readOnly ? verdictReply({ decision, notes }) : reply };
}

/** Does all that comes before a hook's command. Throws where a hook would block the run. */
export function playHooks(
  { context, event, payload }: Omit<HookCall, "emit">,
  world: Pick<World, "nextOutcome" | "onHook">,
): void {
  const hooks = context.workflow.hooks.filter(({ operation }) => operation === event);
  if (hooks.length === 0) return;
  const scope = scopeOf(context, { event, ...payload });
  const { exit = 0, output = "" } = canBlock(event) ? world.nextOutcome(event) : {};
  for (const hook of hooks) {
    try {
      const fires = conditionHolds(hook, scope);
      world.onHook?.(hook, fires);
      if (fires && !hook.script.literal) withLocation(hook.script, (text) => bindScript(text, scope));
      if (!fires || exit === 0) continue;
      const result = { failure: `exited with code ${exit}`, stdout: output, stderr: "" };
      const { message, ...quoted } = describeFailure(`hook ${hook.name}`, result);
      throw new RostrumError("hook_failed", message, quoted);
    } catch (error) {
      if (canBlock(event) && !hook.continueOnError) throw error;
    }
  }
}
