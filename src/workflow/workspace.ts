// Reads the `workspace` key, and checks the steps and hooks that depend on its mode.
import { dirname, posix } from "node:path";
import { declares, type RunnableHook } from "../hooks/declaration.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { problemAt } from "../model/source.ts";
import { isInRepository } from "../process/git.ts";
import { TRACKER_DEFAULTS, type TrackerSettings } from "../trackers/settings.ts";
import * as schema from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import type { Step, Workflow } from "./workflow.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

/** `branchKey` is the key, if any, that needs each issue to have a branch. */
export function readWorkspace(
  document: WorkflowDocument,
  tracker: TrackerSettings,
  hooks: readonly RunnableHook[],
  branchKey: "pull_request" | "landing" | null,
): Workflow["workspace"] {
  const { reader } = document;
  const written = reader.section(schema.workspaceSchema, document.get("workspace"), ["workspace"], "warning");
  const dir = dirname(reader.source.file.path);
  const inGit = isInRepository(dir);
  const userMakesWorkspace = written.root !== undefined || declares(hooks, "after_create");
  const defaultMode =
    (branchKey || (TRACKER_DEFAULTS[tracker.kind]?.prefersWorktrees && inGit)) && !userMakesWorkspace
      ? "worktree"
      : "directory";
  const mode = written.mode ?? defaultMode;
  if (mode === "worktree" && !inGit) {
    const message = `${dir} is not in a git repository, which \`worktree\` mode needs; run \`git init\` and commit, or use \`mode: directory\``;
    reader.error("not_a_repository", written.mode || !branchKey ? ["workspace", "mode"] : [branchKey], message);
  }
  if (branchKey && mode !== "worktree") {
    const verb = branchKey === "landing" ? "merges" : "pushes";
    const message = `\`${branchKey}\` ${verb} the issue's branch, so it needs \`workspace: { mode: worktree }\``;
    reader.error("conflicting_keys", [branchKey], message, "key");
  }
  const copy = readCopy(reader, written.copy ?? [], mode, inGit);
  return {
    mode,
    root: written.root ?? null,
    base: written.base ?? "HEAD",
    baseDeclared: written.base !== undefined,
    copy,
  };
}

function readCopy(
  reader: SettingsReader,
  written: string | string[],
  mode: WorkspaceRef["mode"],
  inGit: boolean,
): string[] {
  const path = ["workspace", "copy"];
  const patterns = [written].flat();
  if (patterns.length > 0 && (mode === "in_place" || !inGit)) {
    const why = inGit ? "`in_place` mode makes no workspace" : "the workflow is not in a git repository";
    reader.error(
      "conflicting_keys",
      path,
      `\`copy\` brings files from your git checkout into a new workspace, and ${why}`,
      "key",
    );
  }
  for (const [index, pattern] of patterns.entries()) {
    if (!/^[/~]|(^|\/)\.(\.|git)(\/|$)|\0/.test(pattern)) continue;
    const message = `\`${pattern}\` is not among the checkout's files; write a path from its top folder, or copy it in \`after_create\``;
    reader.error("invalid_value", Array.isArray(written) ? [...path, index] : path, message);
  }
  return patterns.map((pattern) => posix.normalize(pattern));
}

export function refuseCommits({ problems }: SettingsReader, steps: readonly Step[]): void {
  for (const { name, action } of steps) {
    if (action.kind !== "run" || !action.commits) continue;
    const message = `the step ${name} has \`commit: true\`, but Rostrum commits only with \`workspace: { mode: worktree }\``;
    problems.push(problemAt(action.script.span, { severity: "error", code: "conflicting_keys", message }));
  }
}

export function warnOfUnusedHooks(reader: SettingsReader, hooks: readonly RunnableHook[]): void {
  for (const { operation, script } of hooks) {
    if (operation !== "after_create" && operation !== "before_remove") continue;
    const message = `\`${operation}\` never runs, since this workflow works in its own folder, which is neither made nor removed`;
    reader.problems.push(problemAt(script.span, { severity: "warning", code: "unused_hook", message }));
  }
}
