// The two commands that read real runs: `replay`, and `test --from`.
import { dirname } from "node:path";
import { stringify } from "yaml";
import { RostrumError } from "../../model/error.ts";
import type { IssueBrief } from "../../model/record.ts";
import { caseFromRuns } from "../../testing/case-from-runs.ts";
import { mismatchesOf } from "../../testing/expectations.ts";
import { playCase } from "../../testing/play-case.ts";
import { recordedRuns } from "../../testing/recording.ts";
import { type Difference, type Replay, replayIssue } from "../../testing/replay.ts";
import { workflowPath } from "../../workflow/files.ts";
import { withContext, workflowInUse } from "../context.ts";
import { EXIT, type ExitCode, type Options, overridesFrom } from "../options.ts";
import { indent, oneLine, plural, print, printJson, show, warn } from "../terminal.ts";

/** Of each side of a prompt's difference, this many lines are shown. */
const MOST_LINES = 10;

export function replay(
  identifiers: readonly string[],
  options: Options & { readonly with?: string },
): Promise<ExitCode> {
  return withContext(options, async ({ store, issue }) => {
    const loaded = workflowInUse({ ...options, file: options.with ?? options.file }, store);
    // Each run has the `--var`s that it had, and the other file stands where the workflow does.
    const overrides = overridesFrom(options);
    const workflow = { ...loaded, overrides, dir: dirname(workflowPath(options.file)) };
    const named: IssueBrief[] = [];
    for (const identifier of new Set(identifiers)) named.push(await issue(identifier));
    const stored = (): IssueBrief[] =>
      store.journal
        .records()
        .map((record) => record.issue)
        .sort((a, b) => a.identifier.localeCompare(b.identifier, "en", { numeric: true }));

    const issues: (Replay & { issue: string })[] = [];
    for (const brief of named.length > 0 ? named : stored()) {
      const runs = recordedRuns(store.journal, brief);
      if (runs.length > 0) issues.push({ issue: brief.identifier, ...(await replayIssue(workflow, runs)) });
      else if (named.length > 0)
        issues.push({ issue: brief.identifier, differs: null, differences: [], missing: ["it has not run"] });
    }
    show(options, { issues }, () => [...issues.flatMap(describe), summaryOf(issues)].join("\n"));
    return EXIT.ok;
  });
}

function describe({ issue, differs, differences, missing }: Replay & { issue: string }): string[] {
  if (differs === false && missing.length === 0) return [];
  const verdict = differs === null ? "cannot be replayed" : differs ? "differs" : "does not differ";
  const lines = [...differences.map(describeDifference), ...missing.map((text) => `note: ${oneLine(text)}`)];
  return [`${oneLine(issue)} ${verdict}`, indent(lines.join("\n"), "  "), ""];
}

function describeDifference({ run, kind, step, recorded, replayed }: Difference): string {
  const [was, now] = [recorded.split("\n"), replayed.split("\n")];
  const common = (a: readonly string[], b: readonly string[]): number => {
    const index = a.findIndex((line, at) => line !== b[at]);
    return index === -1 ? a.length : index;
  };
  const before = common(was, now);
  const after = common(was.slice(before).reverse(), now.slice(before).reverse());
  const side = (sign: string, lines: readonly string[]): string[] => {
    const changed = lines.slice(before, lines.length - after);
    const rest = changed.length - MOST_LINES;
    return [...changed.slice(0, MOST_LINES), ...(rest > 0 ? [`[${plural(rest, "more line")}]`] : [])].map(
      (line) => `  ${sign} ${line}`,
    );
  };
  const subject = `run ${run}, the ${kind}${step === null ? "" : ` of ${step}`}${kind === "prompt" ? `, from line ${before + 1}` : ""}:`;
  return [subject, ...side("-", was), ...side("+", now)].join("\n");
}

function summaryOf(issues: readonly Replay[]): string {
  const where = (differs: boolean | null): number => issues.filter((each) => each.differs === differs).length;
  const unknown = where(null) > 0 ? `, ${where(null)} cannot be replayed` : "";
  return issues.length === 0
    ? "No issue has run yet."
    : `${plural(issues.length, "issue")}: ${where(true)} would differ, ${where(false)} would not${unknown}`;
}

/** Exits 1 if the case would fail, as it does when the workflow has changed since. */
export function printCase(identifier: string, options: Options): Promise<ExitCode> {
  return withContext(options, async ({ store, issue }) => {
    const workflow = workflowInUse(options, store);
    const brief = await issue(workflow.standalone ? undefined : identifier);
    const data = caseFromRuns(workflow, recordedRuns(store.journal, brief));
    if (typeof data === "string")
      throw new RostrumError("usage", `no case can be made from ${brief.identifier}: ${data}`);
    const mismatches = mismatchesOf(data, await playCase(workflow, data));
    if (options.json) printJson([data]);
    else print(stringify([data], { lineWidth: 0, aliasDuplicateObjects: false }).trimEnd());
    for (const { message } of mismatches)
      warn(`this case fails (${message}): the workflow has changed, or the run met something that a case cannot give`);
    return mismatches.length === 0 ? EXIT.ok : EXIT.failed;
  });
}
