import { statSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { distinctProblems, isError, type Problem } from "../model/problem.ts";
import { problemAt, type SourceFile } from "../model/source.ts";
import { limitingSuggestions } from "../model/suggestion-limit.ts";
import { isCheckout, isInRepository } from "../process/git.ts";
import { checkBudget, checkTemplates } from "./check.ts";
import { compile } from "./compile.ts";
import { findFile, WORKFLOW_FILE_NAMES, WorkflowFiles } from "./files.ts";
import { fileProblem, formatOf } from "./syntax.ts";
import type { Workflow } from "./workflow.ts";
import { readWorkflowDocument } from "./workflow-document.ts";

export interface LoadResult {
  /** Null if any problem is an error. */
  readonly workflow: Workflow | null;
  /** The same even with errors, where defaults stand in for what is wrong. Never to be run. Null if it does not parse. */
  readonly draft: Workflow | null;
  readonly problems: readonly Problem[];
  readonly files: WorkflowFiles;
}

/** A workflow has errors. */
export class WorkflowError extends RostrumError {
  override readonly name: string = "WorkflowError";
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const errors = problems.filter(isError);
    const lines = errors.map(({ file, line, column, message }) => `${file}:${line}:${column}: ${message}`);
    super(errors[0]?.code ?? "invalid_workflow", lines.join("\n"));
    this.problems = problems;
  }
}

/** Reads and checks a workflow file. It runs nothing, and needs no network or secret. */
export function loadWorkflowFile(
  path: string,
  overrides: JsonObject = {},
  files: WorkflowFiles = new WorkflowFiles(),
): LoadResult {
  return limitingSuggestions(() => load(path, overrides, files));
}

function load(path: string, overrides: JsonObject, files: WorkflowFiles): LoadResult {
  const found: Problem[] = [];
  const file = read(path, files, found);
  if (file?.text.trim() === "") {
    const message = "the file is empty, so every setting has its default";
    found.push(problemAt({ file, offset: 0, length: 0 }, { severity: "warning", code: "empty_workflow", message }));
  }
  const document = file && readWorkflowDocument(file, formatOf(path), found);
  const workflow = document && compile(document, files, overrides);
  if (document && workflow) {
    checkTemplates(workflow, document.reader);
    checkBudget(workflow, document.reader);
  }
  const problems = sortedAndUnique(found, path).map(withPastingHint);
  const draft = workflow ?? null;
  return { workflow: problems.some(isError) ? null : draft, draft, problems, files };
}

export function requireWorkflow({ workflow, problems }: LoadResult): Workflow {
  if (workflow === null) throw new WorkflowError(problems);
  return workflow;
}

function read(path: string, files: WorkflowFiles, problems: Problem[]): SourceFile | undefined {
  try {
    return files.read(path);
  } catch (error) {
    problems.push(
      codeOf(error) === "missing_file"
        ? fileProblem(path, `${messageOf(error)}; ${missingWorkflowHint(dirname(path))}`, "missing_workflow_file")
        : fileProblem(path, messageOf(error)),
    );
    return undefined;
  }
}

/** By position, the workflow's own file first. There are duplicates because a prompt is checked once for each phase. */
function sortedAndUnique(problems: readonly Problem[], path: string): Problem[] {
  const rank = ({ file }: Problem): string => (file === path ? "" : file);
  return distinctProblems(problems).sort(
    (a, b) => Number(rank(a) > rank(b)) - Number(rank(a) < rank(b)) || a.line - b.line || a.column - b.column,
  );
}

/** How far from a problem its line is searched. A very long line may have thousands of problems. */
const NEARBY = 500;

/** Settings pasted from a web page or a chat often bring a code fence or invisible characters with them. */
export function withPastingHint(problem: Problem): Problem {
  const { code, column, source_line: line } = problem;
  const fence = code === "workflow_parse_error" && line.startsWith("```");
  const nearby = line.slice(Math.max(0, column - NEARBY), column + NEARBY);
  const unseen = !code.startsWith("template_") && /[\u00a0\u200b]/.test(nearby);
  const hint = fence ? "remove the ``` lines around the settings" : "this line has a no-break or zero-width space";
  return fence || unseen ? { ...problem, message: `${problem.message} (${hint})` } : problem;
}

/** In a subfolder, the repository's own workflow is more likely meant than a new one. */
function missingWorkflowHint(dir: string): string {
  if (isCheckout(dir) || !isInRepository(dir)) return "`rostrum init` writes one";
  const above = findFile(dirname(dir), WORKFLOW_FILE_NAMES);
  return above === undefined
    ? missingWorkflowHint(dirname(dir))
    : `to use ${above}, run this in its folder or pass it with -f`;
}

const POLL_MS = 200;

/**
 * Loads the workflow again when any of its files changes, and returns a function that stops watching. It polls,
 * so that editors that rename, links that are swapped and network disks all work alike.
 */
export function watchWorkflow(
  path: string,
  overrides: JsonObject,
  first: LoadResult,
  onLoad: (loaded: LoadResult) => void,
): () => void {
  let paths = [...first.files.watched];
  let loadedStamps = "";
  let lastStamps = "";
  let digest = first.files.digest() + JSON.stringify(first.problems);
  const timer = setInterval(() => {
    const stamps = paths.map(fileStamp).join();
    // A file is read only once it has stopped changing: half of a workflow can be a valid one.
    const settled = stamps === lastStamps;
    lastStamps = stamps;
    if (!settled || stamps === loadedStamps) return;
    loadedStamps = stamps;
    const loaded = loadWorkflowFile(path, overrides);
    paths = [...loaded.files.watched];
    const previous = digest;
    digest = loaded.files.digest() + JSON.stringify(loaded.problems);
    if (digest !== previous) onLoad(loaded);
  }, POLL_MS);
  return () => clearInterval(timer);
}

function fileStamp(path: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return "absent";
  }
}
