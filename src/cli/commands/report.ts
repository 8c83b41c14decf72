import { describeCost } from "../../model/cost.ts";
import { DEFAULT_PERIOD, localIso, startOfPeriod } from "../../model/period.ts";
import type { Report } from "../../model/report-types.ts";
import type { Spending } from "../../model/spending.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { count, duration, oneLine, show, table } from "../terminal.ts";

/** Only this many merged issues are listed as text. */
const MAX_MERGED_ROWS = 20;

export function report(options: Options & { readonly since?: string }): Promise<ExitCode> {
  const now = Date.now();
  const since = startOfPeriod(options.since ?? DEFAULT_PERIOD, now);
  return withContext(options, async ({ store }) => {
    const result = store.reports.report(since, now);
    show(options, result, () => formatReport(result));
    return EXIT.ok;
  });
}

function formatReport(report: Report): string {
  const { merged_issues, failures, by_day, by_agent } = report;
  const spending = (row: Spending): string[] => [describeCost(row), count(row.total_tokens)];
  const hidden = merged_issues.length - MAX_MERGED_ROWS;
  const mergedRows = merged_issues
    .slice(0, MAX_MERGED_ROWS)
    .map((row) => [
      row.issue,
      oneLine(row.title, 30),
      row.reworked ? "yes" : "no",
      describeCost(row),
      duration(row.duration_ms),
      duration(row.elapsed_ms),
    ]);
  const failureRows = failures.flatMap(({ step, count: total, causes }) =>
    causes.map(({ cause, count: times, issue }, index) => [
      index === 0 ? `${step ?? "outside the steps"} (${count(total)})` : "",
      count(times),
      issue,
      oneLine(cause, 100),
    ]),
  );
  return [
    `Since ${localTime(report.since)}`,
    table(summaryOf(report)),
    section(["MERGED", "TITLE", "REWORKED", "COST", "TIME", "START TO MERGE"], mergedRows),
    hidden > 0 ? `${count(hidden)} more were merged; --json lists them all.` : "",
    section(["FAILURES BY STEP", "TIMES", "LATEST", "CAUSE"], failureRows),
    section(
      ["COSTLIEST", "TITLE", "COST", "TOKENS"],
      report.costliest_issues.map((row) => [row.issue, oneLine(row.title, 30), ...spending(row)]),
    ),
    section(
      ["DAY", "COST", "TOKENS"],
      by_day.map((row) => [row.day, ...spending(row)]),
    ),
    section(
      ["AGENT", "COST", "TOKENS"],
      by_agent.map((row) => [row.agent, ...spending(row)]),
    ),
    report.cost_usd === null || report.cost_is_partial
      ? "Some turns reported no cost. An agent that reports only tokens can be given a `price`."
      : "",
  ]
    .filter((part) => part !== "")
    .join("\n\n");
}

function summaryOf(report: Report): string[][] {
  const { total_tokens, share_without_rework: share, per_merged_issue: mean } = report;
  const withoutRework = `, ${count(report.merged_without_rework)} with no rework (${Math.round((share ?? 0) * 100)}%)`;
  const rows = [
    ["Finished", count(report.finished)],
    ["Merged", count(report.merged) + (share === null ? "" : withoutRework)],
    ["Parked", count(report.parked)],
    ["Cost", describeCost(report)],
    ["Tokens", total_tokens === null ? "unknown" : count(total_tokens)],
  ];
  if (mean === null) return rows;
  const times = `${duration(mean.duration_ms)} of work, ${duration(mean.elapsed_ms)} from start to merge`;
  return [...rows, ["Mean for a merged issue", `cost ${describeCost(mean)}, ${times}`]];
}

function section(heads: readonly string[], rows: readonly (readonly string[])[]): string {
  return rows.length === 0 ? "" : table([heads, ...rows]);
}

function localTime(time: string): string {
  return localIso(Date.parse(time)).slice(0, 16).replace("T", " ");
}
