// Which workflows a file belongs to. Editors send every Markdown, YAML and TOML file, and most belong to none.
import { basename, dirname, join } from "node:path";
import { RostrumError } from "../model/error.ts";
import type { SourceFile } from "../model/source.ts";
import { isTestFile, testFilePath } from "../testing/test-file.ts";
import { WORKFLOW_FILE_NAMES, type WorkflowFiles } from "../workflow/files.ts";
import { TOP_LEVEL_KEYS, type TopLevelKey } from "../workflow/schema.ts";
import { canonicalKey, formatOf } from "../workflow/syntax.ts";
import type { FileKind } from "./assist.ts";

export interface Membership {
  readonly kind: FileKind;
  /** Never empty. The workflows in one folder share its skills and agents. */
  readonly workflows: readonly string[];
}

/** `named` is the workflow of `-f`, which counts as one whatever it holds. */
export function membershipOf(path: string, files: WorkflowFiles, named?: string): Membership | undefined {
  const isWorkflow = (candidate: string): boolean => candidate === named || looksLikeWorkflow(candidate, files);
  const filesIn = (dir: string): string[] => files.list(dir).map((name) => join(dir, name));
  const among = (kind: FileKind, workflows: string[]): Membership | undefined =>
    workflows.length === 0 ? undefined : { kind, workflows };

  const dir = dirname(path);
  if (isTestFile(path)) {
    const tested = filesIn(dir).filter((other) => testFilePath(other) === path && isWorkflow(other));
    return among("tests", tested);
  }
  if (basename(path).toLowerCase() === "agents.toml") return among("agents", filesIn(dir).filter(isWorkflow));
  const home = /^(.*[\\/])skills[\\/](?:[^\\/]+\.md|[^\\/]+[\\/]skill\.md)$/i.exec(path)?.[1];
  const asSkill = home === undefined ? undefined : among("skill", filesIn(home).filter(isWorkflow));
  return asSkill ?? among("workflow", [path].filter(isWorkflow));
}

/** Keys are picked from the lines, since a workflow must be recognised also while it does not parse. */
function looksLikeWorkflow(path: string, files: WorkflowFiles): boolean {
  if (WORKFLOW_FILE_NAMES.includes(basename(path))) return true;
  if (!/\.(md|markdown|ya?ml|toml)$/i.test(path)) return false;
  try {
    return hasWorkflowKeys(files.read(path));
  } catch (error) {
    if (error instanceof RostrumError) return false;
    throw error;
  }
}

/** Keys that other tools' files seldom have at the top, unlike `server` or `hooks`. */
const TELLING_KEYS: readonly TopLevelKey[] = ["tracker", "engine", "agents", "codex", "verify", "create_review"];

function hasWorkflowKeys(file: SourceFile): boolean {
  const keys = topLevelKeys(file).map(canonicalKey);
  const known = keys.filter((key) => key === "prompt" || Object.hasOwn(TOP_LEVEL_KEYS, key));
  // The files of several CI services have `steps` too, but not steps of these kinds.
  const hasSteps = known.some((key) => /^(steps|task)$/.test(key)) && /\b(prompt|run|skill) *[:=]/.test(file.text);
  return known.length * 2 > keys.length && (hasSteps || TELLING_KEYS.some((key) => known.includes(key)));
}

function topLevelKeys({ path, text }: SourceFile): string[] {
  const keysIn = (part: string | undefined, pattern: RegExp): string[] => part?.match(pattern) ?? [];
  const yamlKey = /^[\w-]+(?= *:)/gm;
  switch (formatOf(path)) {
    case "yaml":
      return keysIn(text, yamlKey);
    case "markdown":
      return keysIn(/^\s*---/.test(text) ? text.split(/^---/m, 2)[1] : undefined, yamlKey);
    case "toml": {
      const meta = text.split(/^(?=\[)/m).find((table) => table.startsWith("[meta]"));
      return [...keysIn(meta, /^[\w-]+(?= *[=.])/gm), ...keysIn(text, /(?<=^\[{0,2}meta\.)[\w-]+/gm)];
    }
  }
}
