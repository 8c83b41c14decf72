import { openExecutor } from "../../cluster/open.ts";
import { runBatch } from "../../daemon/batch.ts";
import type { BatchReport, RunReport } from "../../daemon/batch-report.ts";
import { describeCost } from "../../model/cost.ts";
import { describeRefusal } from "../../model/refused-host.ts";
import type { Store } from "../../store/store.ts";
import { recordNamed, withContext } from "../context.ts";
import { EXIT, type ExitCode, loadFrom, type Options, workflowFrom } from "../options.ts";
import { RunProgress } from "../run-progress.ts";
import { count, duration, indent, interruption, show, table } from "../terminal.ts";

export function run(issues: readonly string[], options: Options & { readonly dryRun?: boolean }): Promise<ExitCode> {
  const loaded = loadFrom(options);
  workflowFrom(loaded);
  return withContext(options, async ({ store, openWorkflow }) => {
    if (options.dryRun) return (await import("./dry-run.ts")).dryRun(await openWorkflow(), issues, options);
    const progress = new RunProgress(process.stderr);
    const signal = interruption(() => progress.stop());
    const report = await runBatch(loaded, store, {
      issues,
      env: process.env,
      openExecutor,
      signal,
      onEvent: (event) => progress.onEvent(event),
    }).finally(() => progress.stop());
    show(options, report, () => summary(report, store));
    if (signal.aborted) return EXIT.interrupted;
    return report.paused.length > 0 ? EXIT.failed : exitCodeOf(report.runs);
  });
}

function exitCodeOf(runs: readonly RunReport[]): ExitCode {
  const unfinished = runs.filter(({ status }) => status !== "succeeded" && status !== "skipped");
  if (unfinished.length === 0) return EXIT.ok;
  return unfinished.every(({ status }) => status === "awaiting_approval") ? EXIT.waiting : EXIT.failed;
}

function summary({ runs, paused }: BatchReport, store: Store): string {
  const pauses = paused.map(({ message }) => message);
  const endings = pauses.map((message) => `The batch has ended, since ${message}`);
  if (runs.length === 0)
    return endings.join("\n\n") || "No issue is ready. `rostrum status` shows where each one stands.";
  const rows = runs.map((run) => [
    run.issue ?? "-",
    run.status,
    run.branch ?? "-",
    duration(run.duration_ms),
    spending(run, store),
  ]);
  const notes = runs.flatMap((run) => notesOn(run, store, pauses));
  return [table([["ISSUE", "STATUS", "BRANCH", "TIME", "TOKENS"], ...rows]), ...notes, ...endings].join("\n\n");
}

function spending(run: RunReport, store: Store): string {
  const { usage, cost_usd } = run;
  if (cost_usd === null) return count(usage.total_tokens);
  const record = recordNamed(store, run.issue);
  const cost_is_partial = record !== undefined && store.reports.costOf(record).cost_is_partial;
  return `${count(usage.total_tokens)} (${describeCost({ cost_usd, cost_is_partial })})`;
}

/** The summary ends with the `pauses`, so they are left out here. */
function notesOn(run: RunReport, store: Store, pauses: readonly string[]): string[] {
  const { issue, status, error, reason, denied, refused_hosts, changed, pull_request, landing } = run;
  const target = issue === null ? "" : ` ${issue}`;
  const waitsForPerson = landing?.waiting && recordNamed(store, run.issue)?.landing?.waiting?.kind === "person";
  const lines = [
    error ?? reason,
    status === "awaiting_approval" &&
      `Run \`rostrum approve${target}\` or \`rostrum reject${target} --notes …\`, then run again.`,
    status === "parked" && issue !== null && `\`rostrum retry${target}\` runs it again.`,
    status === "succeeded" && changed === false && "It changed nothing.",
    status === "succeeded" && pull_request,
    status === "succeeded" &&
      landing &&
      (landing.waiting ?? (landing.state !== "open" && `Its work is ${landing.state}.`)),
    status === "succeeded" &&
      waitsForPerson &&
      `Read \`rostrum diff${target}\`, then run \`rostrum accept${target}\` or \`rostrum reject${target} --notes …\`.`,
    ...denied.map((tool) => `denied: ${tool}`),
    ...refused_hosts.map(({ host }) => describeRefusal(host)),
  ].filter((line) => line && !pauses.includes(line));
  return lines.length === 0 ? [] : [`${issue ?? "The run"}:\n${indent(lines.join("\n"), "  ")}`];
}
