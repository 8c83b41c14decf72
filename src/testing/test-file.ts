// Finds and reads a workflow's test file.
import { basename, dirname, extname } from "node:path";
import { isMap, type JsonObject } from "../model/json.ts";
import type { KeyPath, Problem } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import { limitingSuggestions } from "../model/suggestion-limit.ts";
import { RESERVED_NAMES } from "../template/scope.ts";
import { findFile } from "../workflow/files.ts";
import { type LoadResult, loadWorkflowFile, withPastingHint } from "../workflow/load.ts";
import { varsSchema } from "../workflow/schema.ts";
import { SettingsReader } from "../workflow/settings-reader.ts";
import { canonicalKey, fileProblem, type ParsedSettings } from "../workflow/syntax.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { parseYamlSettings } from "../workflow/yaml-settings.ts";
import { type CaseData, CaseReader } from "./case-reader.ts";

export type { CaseData, GivenOutcome, Happening } from "./case-reader.ts";

export interface TestCase extends CaseData {
  /** Where a key of the case is written. */
  locate(path: KeyPath): Span;
}

const ENDING = /\.test\.ya?ml$/i;

export function isTestFile(path: string): boolean {
  return ENDING.test(path);
}

/** The test files that are beside a workflow, in any letter case. More than one is a mistake. */
export function testFilesOf(workflowPath: string): string[] {
  const stem = basename(workflowPath, extname(workflowPath));
  return ["yaml", "yml"].flatMap((extension) => findFile(dirname(workflowPath), [`${stem}.test.${extension}`]) ?? []);
}

/** Where a workflow's test file is, or else would be written. */
export function testFilePath(workflowPath: string): string {
  const withoutExtension = workflowPath.slice(0, workflowPath.length - extname(workflowPath).length);
  return testFilesOf(workflowPath)[0] ?? `${withoutExtension}.test.yaml`;
}

/** Undefined unless this is the name of a test file, with a workflow beside it. */
export function workflowTestedBy(path: string): string | undefined {
  if (!isTestFile(path)) return undefined;
  const names = ["md", "yaml", "yml", "toml"].map((extension) => basename(path).replace(ENDING, `.${extension}`));
  return findFile(dirname(path), names);
}

/** The cases are whole only if no problem is an error. Each must set the variables that are `needed`. */
export function readTestFile(
  file: SourceFile,
  workflow: Workflow,
  needed: readonly string[] = [],
): { cases: TestCase[]; problems: Problem[] } {
  const source = parse(file);
  if (Array.isArray(source)) return { cases: [], problems: source.map(withPastingHint) };
  const reader = new SettingsReader(source, []);
  const names = new Set<string>();
  const readCase = (value: unknown, index: number): TestCase | [] => {
    const data = new CaseReader(reader, workflow, index).read(value, needed);
    if (data === undefined) return [];
    if (names.has(data.name)) reader.error("duplicate_case", [index, "name"], "another case has this name");
    names.add(data.name);
    return { ...data, locate: (path: KeyPath) => source.locate([index, ...path], "key") };
  };
  const cases = limitingSuggestions(() => Object.values(source.data).flatMap(readCase));
  const problems = reader.problems.toSorted((a, b) => a.line - b.line || a.column - b.column);
  return { cases, problems: problems.map(withPastingHint) };
}

/**
 * Loads again a workflow that failed for want of `--var`s, with those of the cases. Only the variables that it cannot do
 * without are taken, or a misspelt one would become known.
 */
export function loadWithCaseVars(
  path: string,
  first: LoadResult,
  tests: SourceFile,
): { loaded: LoadResult; needed: string[] } {
  const { workflow, draft, files } = first;
  if (workflow !== null || draft === null) return { loaded: first, needed: [] };
  const source = parse(tests);
  if (Array.isArray(source)) return { loaded: { ...first, problems: source.map(withPastingHint) }, needed: [] };
  const offered = Object.entries(varsIn(source)).filter(
    ([name]) => !Object.hasOwn(draft.vars, name) && !RESERVED_NAMES.includes(name),
  );
  const load = (vars: typeof offered): LoadResult =>
    loadWorkflowFile(path, { ...Object.fromEntries(vars), ...draft.overrides }, files);
  // Halving finds the few that are needed without loading once for each that is offered.
  const neededBetween = (start: number, end: number): typeof offered => {
    if (load(offered.toSpliced(start, end - start)).workflow !== null) return [];
    if (end - start <= 1) return offered.slice(start, end);
    const middle = (start + end) >> 1;
    return [...neededBetween(start, middle), ...neededBetween(middle, end)];
  };
  const needed = load(offered).workflow === null ? offered : neededBetween(0, offered.length);
  return { loaded: load(needed), needed: needed.map(([name]) => name) };
}

function parse(file: SourceFile): ParsedSettings | Problem[] {
  const source = parseYamlSettings({ file, offset: 0, length: file.text.length }, "list");
  const isEmpty = !Array.isArray(source) && Object.keys(source.data).length === 0;
  return isEmpty ? [fileProblem(file.path, "the file has no cases", "no_cases")] : source;
}

function varsIn({ data }: ParsedSettings): JsonObject {
  const entries = Object.values(data).filter(isMap).flatMap(Object.entries);
  const maps = entries.flatMap(
    ([key, value]) => (canonicalKey(key) === "vars" && varsSchema.safeParse(value).data) || [],
  );
  return Object.assign({}, ...maps);
}
