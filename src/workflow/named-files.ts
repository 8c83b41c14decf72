// The files beside a workflow that its confined commands need, and which the sandbox therefore shows.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { programOf } from "../agents/settings.ts";
import { isWithin } from "../model/paths.ts";
import { actionsOf, agentsOf, templatesOf, type Workflow } from "./workflow.ts";

const FOLDER = String.raw`\{\{-?\s*workflow_dir\s*-?\}\}|\$ROSTRUM_WORKFLOW_DIR\b|\$\{ROSTRUM_WORKFLOW_DIR(?::?\?[^}]*)?\}`;
/** The rest of the line is only looked at, since it may name another file. */
const REFERENCE = new RegExp(`(?:${FOLDER})(?=["']?/(.*))`, "g");
const WORD = /^(?:[^\s'"`\\;&|<>(),:]|\\.)*/;
const UP_TO_QUOTE = /^["']?([^"'`]*)["'`]/;

/** As much of a workflow as its sandbox depends on. */
export type Parts = Pick<Workflow, "dir" | "steps" | "createReview" | "hooks">;

/** What only a hook or a step outside the sandbox names is left out, since that may well be a secret. */
export function namedFiles(workflow: Parts): string[] {
  const { dir, hooks } = workflow;
  const templates = [
    ...actionsOf(workflow).flatMap((action) => (action.kind === "run" && action.unconfined ? [] : templatesOf(action))),
    ...hooks.flatMap(({ sandboxed, script }) => (sandboxed ? script : [])),
  ];
  const commands = agentsOf(workflow).map(({ command }) => command);
  const programs = commands.flatMap((command) => programOf(command) ?? []).filter((path) => isWithin(path, dir));
  const referred = [...templates.map(({ text }) => text), ...commands].flatMap((text) => referencesIn(text, dir));
  // The folder as a whole would bring every untracked file of the user's with it.
  return [...programs, ...referred].map((path) => resolve(path)).filter((path) => !isWithin(dir, path));
}

function referencesIn(text: string, dir: string): string[] {
  return [...text.matchAll(REFERENCE)].flatMap(([, rest = ""]) => {
    // A name may have spaces in it, and then a quote ends it.
    const quoted = UP_TO_QUOTE.exec(rest)?.[1];
    if (quoted && existsSync(join(dir, quoted))) return join(dir, quoted);
    const word = WORD.exec(rest)?.[0] ?? "";
    // Only a run could tell what such a name stands for.
    if (/[$*{]/.test(word)) return [];
    // In a prompt, a sentence may end after it.
    return join(dir, word.replace(/\\(.)/g, "$1").replace(/(?<=[^./])[.!?\]]+$/, ""));
  });
}
