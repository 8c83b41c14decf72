import { basename } from "node:path";
import { codeOf, messageOf } from "../../model/error.ts";
import type { Json } from "../../model/json.ts";
import { isError, type Problem } from "../../model/problem.ts";
import { problemAt, type SourceFile } from "../../model/source.ts";
import { type Uncovered, uncoveredBy } from "../../testing/coverage.ts";
import { type Mismatch, mismatchesOf, unusedOutcomes } from "../../testing/expectations.ts";
import type { PathEntry } from "../../testing/path.ts";
import { type PlayedCase, playCase } from "../../testing/play-case.ts";
import {
  isTestFile,
  loadWithCaseVars,
  readTestFile,
  type TestCase,
  testFilePath,
  testFilesOf,
  workflowTestedBy,
} from "../../testing/test-file.ts";
import { workflowPath } from "../../workflow/files.ts";
import { type LoadResult, WorkflowError } from "../../workflow/load.ts";
import { fileProblem } from "../../workflow/syntax.ts";
import type { Workflow } from "../../workflow/workflow.ts";
import { EXIT, type ExitCode, loadFrom, type Options, workflowFrom } from "../options.ts";
import { indent, oneLine, plural, print, printJson, printProblems, printStyled, table } from "../terminal.ts";

/** Of a prompt that is not as expected, this many lines are shown. */
const MOST_LINES = 40;

interface Result {
  readonly name: string;
  readonly played: PlayedCase;
  readonly failures: readonly (Mismatch & { readonly problem: Problem })[];
}

export async function test(options: Options & { readonly coverage?: boolean }): Promise<ExitCode> {
  const { workflow, cases } = load(options);
  const results: Result[] = [];
  for (const each of cases) {
    const played = await playCase(workflow, each);
    const failures = mismatchesOf(each, played).map((mismatch) => {
      const what = { severity: "error", code: "failed_case", message: mismatch.message } as const;
      return { ...mismatch, problem: problemAt(each.locate(mismatch.key), what) };
    });
    const warnings = unusedOutcomes(each, played).map(({ key, message }) =>
      problemAt(each.locate(key), { severity: "warning", code: "unused_outcome", message }),
    );
    printProblems(process.stderr, warnings);
    results.push({ name: each.name, played, failures });
  }
  const failed = results.filter(({ failures }) => failures.length > 0);
  const uncovered = options.coverage
    ? uncoveredBy(
        results.map(({ played }) => played),
        workflow,
      )
    : undefined;
  if (options.json) printJson({ ok: failed.length === 0, cases: results.map(jsonOf), uncovered });
  else {
    for (const { name, failures } of results)
      printStyled(failures.length > 0 ? ["red", "FAIL"] : ["green", "ok  "], oneLine(name));
    failed.forEach(printFailure);
    if (uncovered) print(`\n${describeCoverage(uncovered)}`);
    print(`\n${plural(results.length, "case")}: ${results.length - failed.length} passed, ${failed.length} failed`);
  }
  return failed.length === 0 ? EXIT.ok : EXIT.failed;
}

/** Throws if the workflow or its test file has errors. */
function load(options: Options): { workflow: Workflow; cases: TestCase[] } {
  const paths = pathsFrom(options);
  const first = loadFrom({ ...options, file: paths.workflow });
  const file = readTests(paths.tests, first);
  const { loaded, needed } = loadWithCaseVars(paths.workflow, first, file);
  const workflow = workflowFrom(loaded);
  const { cases, problems } = readTestFile(file, workflow, needed);
  if (problems.some(isError)) throw new WorkflowError(problems);
  printProblems(process.stderr, problems);
  return { workflow, cases };
}

/** The file that is named may be the workflow, or its test file. */
function pathsFrom({ file }: Options): { workflow: string; tests: string } {
  const path = workflowPath(file);
  if (isTestFile(path)) {
    const workflow = workflowTestedBy(path);
    if (workflow !== undefined) return { workflow, tests: path };
    const message = "there is no workflow of this name beside it; the tests of NAME.md are in NAME.test.yaml";
    throw new WorkflowError([fileProblem(path, message, "missing_workflow_file")]);
  }
  const [, second] = testFilesOf(path);
  if (second === undefined) return { workflow: path, tests: testFilePath(path) };
  const message = `the workflow also has ${basename(testFilePath(path))}; put all the cases in one file`;
  throw new WorkflowError([fileProblem(second, message, "duplicate_test_file")]);
}

function readTests(path: string, loaded: LoadResult): SourceFile {
  try {
    return loaded.files.read(path);
  } catch (error) {
    const missing = codeOf(error) === "missing_file";
    const advice = missing ? "; write one, or start from `rostrum test --from ISSUE`" : "";
    const problem = fileProblem(path, `${messageOf(error)}${advice}`, missing ? "missing_test_file" : undefined);
    throw new WorkflowError(loaded.draft ? [problem] : loaded.problems);
  }
}

function jsonOf({ name, played, failures }: Result): object {
  return {
    name,
    ok: failures.length === 0,
    failures: failures.map(({ key, message, expected, actual, problem: { file, line, column } }) => ({
      key: key.join("."),
      message,
      expected,
      actual,
      file,
      line,
      column,
    })),
    status: played.status,
    reason: played.reason,
    steps: played.trace.filter((entry) => typeof entry !== "string"),
  };
}

function printFailure({ name, played, failures }: Result): void {
  print("");
  printStyled(["red", "FAIL"], oneLine(name));
  for (const { problem, expected, actual } of failures) {
    printProblems(process.stdout, [problem]);
    print(`  expected:${shown(expected)}\n  got:     ${shown(actual)}\n`);
  }
  const ending = ["end", played.status, played.reason ?? ""];
  const rows = played.trace.map((entry) => (typeof entry === "string" ? ["then", "", entry] : rowOf(entry)));
  print(`  The run:\n${indent(table([...rows, ending]))}`);
}

function describeCoverage(uncovered: readonly Uncovered[]): string {
  if (uncovered.length === 0) return "The cases reach every step, condition and way back.";
  return ["Not covered:", ...uncovered.map(({ message }) => `  ${oneLine(message)}`)].join("\n");
}

function rowOf({ step, status, agent, back_to, reason }: PathEntry): string[] {
  const remarks = [agent && `by ${agent}`, back_to && `back to ${back_to}`, reason];
  return [step, status, remarks.filter((remark) => remark).join("; ")];
}

function shown(value: Json): string {
  if (value === null) return " nothing";
  if (Array.isArray(value)) return ` [${value.join(", ")}]`;
  if (typeof value !== "string") return ` ${JSON.stringify(value)}`;
  const lines = value.split("\n");
  if (lines.length === 1) return ` ${value}`;
  const rest = lines.length - MOST_LINES;
  const more = rest > 0 ? [`[${plural(rest, "more line")}; --json has them all]`] : [];
  return `\n${[...lines.slice(0, MOST_LINES), ...more].map((line) => `    | ${line}`).join("\n")}`;
}
