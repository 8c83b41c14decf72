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
}

export interface HookView {
  readonly event: string;
  readonly class: string | null;
  readonly runs: string;
  readonly when: string | null;
  /** What it runs with, and where that choice came from. */
  readonly description: string;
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
  readonly agents: readonly { readonly name: string; readonly kind: string; readonly model: string | null }[];
}
