import type { Problem } from "../../model/problem.ts";
import type { Phase } from "../../model/record.ts";

export interface StepView {
  readonly name: string;
  readonly phase: Phase;
  readonly kind: "prompt" | "verdict" | "run";
  /** For a route, its last agent. */
  readonly agent: string | null;
  /** Empty if the step has only one agent. The last entry has no `when`. */
  readonly route: readonly { readonly when: string | null; readonly use: string }[];
  /** Its template or command. */
  readonly source: string;
  readonly when: string | null;
  readonly skip_if: readonly string[];
  readonly approve: boolean;
  readonly on_error: "fail" | "continue";
  readonly on_reject: string | null;
  readonly max_rounds: number;
  /** The command that must pass before a verdict's reviewer is asked. `source` begins with it. */
  readonly check: string | null;
  /** Null for a prompt or a verdict that has no limit of its own. */
  readonly timeout_ms: number | null;
  /** What it changes is committed. */
  readonly commit: boolean;
  /** Null if the workflow has no sandbox. */
  readonly sandboxed: boolean | null;
  /** The earlier steps whose output is added to its prompt. */
  readonly attachments: readonly string[];
  /** It is skipped if every step before it was. */
  readonly only_after_work: boolean;
}

export interface HookView {
  readonly event: string;
  readonly class: string | null;
  readonly runs: string;
  readonly when: string | null;
  /** What it runs with, and where that choice came from. */
  readonly description: string;
  /** Its event, unless it was given a name. */
  readonly name: string;
  readonly continue_on_error: boolean;
  /** Null if the workflow has no sandbox. */
  readonly sandboxed: boolean | null;
  /** For a skill, what its agent is asked. */
  readonly source: string | null;
}

/** The settings in force under one heading, defaults included. Each is its key in the file, and its value in words. */
export interface SettingsGroup {
  readonly title: string;
  readonly settings: readonly (readonly [key: string, value: string])[];
}

export interface AgentView {
  readonly name: string;
  readonly kind: string;
  readonly model: string | null;
  readonly settings: SettingsGroup["settings"];
}

export interface WorkflowView {
  readonly file: string;
  readonly tracker: string;
  readonly workspace_mode: string;
  readonly continuous: boolean;
  /** The file as it is now has errors, and the rest describes the last good version. */
  readonly refused: boolean;
  /** With paths from the workflow's folder. */
  readonly problems: readonly Problem[];
  readonly steps: readonly StepView[];
  readonly hooks: readonly HookView[];
  readonly agents: readonly AgentView[];
  readonly settings: readonly SettingsGroup[];
  /** When the version that is running was loaded. */
  readonly loaded_at: string | null;
}
