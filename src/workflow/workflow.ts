import type { AgentSettings } from "../agents/settings.ts";
import type { ForgeSettings } from "../forges/forge.ts";
import type { RunnableHook, SkillHook } from "../hooks/declaration.ts";
import type { ProviderSettings, Section } from "../http/providers.ts";
import type { JsonObject } from "../model/json.ts";
import type { Cause, MergeMethod } from "../model/landing.ts";
import type { Phase, WorkspaceRef } from "../model/record.ts";
import type { Template } from "../model/source.ts";
import type { SandboxSettings } from "../sandbox/sandbox.ts";
import type { TrackerSettings } from "../trackers/settings.ts";
import type { NewIssue } from "../trackers/tracker.ts";
import type { Timing } from "./cron.ts";

/** An earlier step's output, which Rostrum adds to a prompt. */
interface PromptAttachment {
  readonly step: string;
  readonly title: string;
}

/** Who takes a step. `chooseAgent` decides for one issue, and `possibleAgents` lists them all. */
export interface AgentChoice {
  /** The entries of a route that have a condition, in order. Absent if the step has only one agent. */
  readonly route?: readonly { readonly when: Template; readonly agent: AgentSettings }[];
  /** Takes the step when no condition of `route` holds. */
  readonly agent: AgentSettings;
}

export interface PromptAction extends AgentChoice {
  readonly kind: "prompt";
  /** Rendered one by one, and joined. */
  readonly parts: readonly Template[];
  readonly attachments: readonly PromptAttachment[];
}

export interface VerdictAction extends Omit<PromptAction, "kind"> {
  readonly kind: "verdict";
  /** Must pass before the reviewer is asked. */
  readonly script: Template | null;
  readonly showsDiff: boolean;
}

export interface RunAction {
  readonly kind: "run";
  readonly script: Template;
  /** Whether what the command changes is committed. */
  readonly commits: boolean;
  /** It runs outside the workflow's sandbox. Absent if the step does not say. */
  readonly unconfined?: boolean;
}

export type Action = PromptAction | VerdictAction | RunAction;

/** Skips a step when the file exists and, if `text` is given, holds it. */
export interface SkipIf {
  readonly path: Template;
  readonly text: Template | null;
}

export interface Step {
  readonly name: string;
  readonly phase: Phase;
  readonly action: Action;
  readonly when: Template | null;
  readonly skipIf: readonly SkipIf[];
  readonly timeoutMs: number | null;
  readonly onError: "fail" | "continue";
  /** The earlier step that a rejection goes back to. */
  readonly onReject: string | null;
  readonly maxRounds: number;
  readonly approve: boolean;
  /** Skipped when every step before it was skipped. It is set for `verify`, which then has nothing to check. */
  readonly onlyAfterWork: boolean;
}

/** Per issue, across attempts and restarts. */
export interface Budget {
  readonly max_tokens?: number;
  readonly max_cost_usd?: number;
  readonly max_minutes?: number;
  /** These two are for all issues together. */
  readonly max_daily_cost_usd?: number;
  readonly max_daily_tokens?: number;
  readonly max_attempts: number;
  readonly max_idle_turns: number;
}

export interface LandingSettings {
  readonly reactTo: readonly Cause[];
  readonly merge: "manual" | "approved" | "green";
  readonly method: MergeMethod;
  /** The logins of the bots whose reviews count. */
  readonly bots: readonly string[];
  /** For each cause. */
  readonly maxRounds: number;
  /** The prompt step at which a round starts. Null if the workflow has none. */
  readonly step: string | null;
}

export interface Schedule extends Timing, NewIssue {
  readonly name: string;
}

export interface ClusterSettings {
  readonly address: string;
  readonly namespace: string;
  readonly task_queue: string;
  readonly tls?: boolean | { readonly ca?: string; readonly cert?: string; readonly key?: string };
  /** As written; it may be `$NAME`. */
  readonly api_key?: string;
}

/** A workflow with no errors, its aliases resolved and its defaults filled in. Plain data that never changes. */
export interface Workflow {
  readonly file: string;
  readonly dir: string;
  /** Changes with any file that it was read from, and with `overrides`. */
  readonly digest: string;
  /** The file has steps and no tracker. It runs once, in its own folder, with no issue. */
  readonly standalone: boolean;
  readonly tracker: TrackerSettings;
  /** Null if the workflow has none. With `pullRequest` there always is one. */
  readonly forge: ForgeSettings | null;
  readonly pollMs: number;
  readonly workspace: {
    readonly mode: WorkspaceRef["mode"];
    /** As written; null for the default. */
    readonly root: string | null;
    readonly base: string;
    /** False when `base` is the default, which gives way to the base of `pullRequest`. */
    readonly baseDeclared: boolean;
    readonly copy: readonly string[];
  };
  readonly maxConcurrent: number;
  /** By state, in lower case. */
  readonly maxConcurrentByState: readonly (readonly [state: string, limit: number])[];
  readonly maxTurns: number;
  readonly maxBackoffMs: number;
  readonly budget: Budget;
  /** With `overrides` applied. */
  readonly vars: JsonObject;
  /** From `--var`. */
  readonly overrides: JsonObject;
  readonly engine: "react" | "plan";
  readonly steps: readonly Step[];
  /** The agent is given further turns for as long as the issue stays active, since nothing else ends the work. */
  readonly continuous: boolean;
  readonly hooks: readonly RunnableHook[];
  readonly createReview: { readonly hook: SkillHook; readonly action: VerdictAction } | null;
  readonly pullRequest: { readonly base: string | null; readonly draft: boolean } | null;
  readonly landing: LandingSettings | null;
  readonly schedules: readonly Schedule[];
  readonly server: {
    readonly port: number | null;
    readonly host: string;
    /** As `$NAME`. */
    readonly token: string | null;
    /** As written; it may be `$NAME`. */
    readonly webhookSecret: string | null;
  };
  readonly cluster: ClusterSettings | null;
  readonly sandbox: SandboxSettings | null;
}

/** An action's script, if it has one, and then its prompts. */
export function templatesOf(action: Action): Template[] {
  return [
    ...(action.kind !== "prompt" && action.script ? [action.script] : []),
    ...(action.kind === "run" ? [] : action.parts),
  ];
}

/** Every agent that could take the action, in the order of its route. */
export function possibleAgents(action: Action): AgentSettings[] {
  return action.kind === "run" ? [] : [...(action.route ?? []).map(({ agent }) => agent), action.agent];
}

/** An action's route as it is written; empty if it has none. */
export function writtenRoute(action: Action): { when: string | null; use: string }[] {
  if (action.kind === "run" || action.route === undefined) return [];
  const conditional = action.route.map(({ when, agent }) => ({ when: when.text.trim(), use: agent.name }));
  return [...conditional, { when: null, use: action.agent.name }];
}

/** Those of the steps, and that of `create_review`. */
export function actionsOf({ steps, createReview }: Pick<Workflow, "steps" | "createReview">): Action[] {
  return [...steps.map(({ action }) => action), ...(createReview ? [createReview.action] : [])];
}

/** The agents that the workflow uses, each once. */
export function agentsOf(workflow: Pick<Workflow, "steps" | "createReview">): AgentSettings[] {
  const agents = actionsOf(workflow).flatMap(possibleAgents);
  return [...new Map(agents.map((agent) => [agent.name, agent])).values()];
}

/** The tracker and the forge, as far as each has settings of its own to connect with. */
export function servicesOf({ tracker, forge }: Workflow): (ProviderSettings & { readonly section: Section })[] {
  const own = tracker.kind === "local" ? [] : [{ ...tracker, section: "tracker" as const }];
  return forge?.section === "forge" ? [...own, forge] : own;
}

/** The step that runs `verify`, and that command. */
export function verifyOf({ steps }: Pick<Workflow, "steps">): { step: Step; script: Template } | undefined {
  const step = steps.find(({ onlyAfterWork }) => onlyAfterWork);
  return step && step.action.kind !== "prompt" && step.action.script ? { step, script: step.action.script } : undefined;
}
