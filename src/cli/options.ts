import { statSync } from "node:fs";
import { RostrumError } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { workflowPath } from "../workflow/files.ts";
import { type LoadResult, loadWorkflowFile, requireWorkflow } from "../workflow/load.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { parseVar } from "../workflow/yaml-settings.ts";
import { printProblems } from "./terminal.ts";

/** What every command takes. */
export interface Options {
  readonly file?: string;
  readonly json?: boolean;
  readonly var?: readonly string[];
}

export const EXIT = { ok: 0, failed: 1, usage: 2, waiting: 3, interrupted: 130 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** Distinguishes a workflow file from an issue or a misspelt command. */
export function looksLikeFile(word: string): boolean {
  return /\.(md|markdown|ya?ml|toml)$|\//i.test(word) || statSync(word, { throwIfNoEntry: false })?.isFile() === true;
}

/** The options, with a workflow file that was given as an argument. */
export function withFile<T extends Options>(options: T, file: string | undefined): T {
  if (file === undefined) return options;
  if (options.file === undefined) return { ...options, file };
  throw new RostrumError("usage", `two workflow files are given, ${options.file} and ${file}`);
}

export function overridesFrom(options: Options): JsonObject {
  return Object.fromEntries((options.var ?? []).map(parseVar));
}

export function loadFrom(options: Options): LoadResult {
  return loadWorkflowFile(workflowPath(options.file), overridesFrom(options));
}

/** The workflow, for a command that is about to act on it. Its warnings are shown; its errors throw. */
export function workflowFrom(loaded: LoadResult): Workflow {
  const workflow = requireWorkflow(loaded);
  printProblems(process.stderr, loaded.problems);
  return workflow;
}
