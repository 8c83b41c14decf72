import { openExecutor } from "../../cluster/open.ts";
import { runBatch } from "../../daemon/batch.ts";
import type { RunReport } from "../../daemon/batch-report.ts";
import { describeRefusal } from "../../model/refused-host.ts";
import { withContext } from "../context.ts";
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
    show(options, report, () =>
      [summary(report.runs), ...report.paused.map(({ message }) => `The batch has ended, since ${message}`)].join(
        "\n\n",
      ),
    );
    if (signal.aborted) return EXIT.interrupted;
    return report.paused.length > 0 ? EXIT.failed : exitCodeOf(report.runs);
  });
}

function exitCodeOf(runs: readonly RunReport[]): ExitCode {
  const unfinished = runs.filter(({ status }) => status !== "succeeded" && status !== "skipped");
  if (unfinished.length === 0) return EXIT.ok;
  return unfinished.every(({ status }) => status === "awaiting_approval") ? EXIT.waiting : EXIT.failed;
}

function summary(runs: readonly RunReport[]): string {
  if (runs.length === 0) return "No issue is ready. `rostrum status` shows where each one stands.";
  const rows = runs.map(({ issue, status, branch, duration_ms, usage, cost_usd }) => [
    issue ?? "-",
    status,
    branch ?? "-",
    duration(duration_ms),
    count(usage.total_tokens) + (cost_usd === null ? "" : ` ($${cost_usd.toFixed(2)})`),
  ]);
  return [table([["ISSUE", "STATUS", "BRANCH", "TIME", "TOKENS"], ...rows]), ...runs.flatMap(notesOn)].join("\n\n");
}

function notesOn(run: RunReport): string[] {
  const { issue, status, error, reason, denied, refused_hosts, changed, pull_request, landing } = run;
  const target = issue === null ? "" : ` ${issue}`;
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
    ...denied.map((tool) => `denied: ${tool}`),
    ...refused_hosts.map(({ host }) => describeRefusal(host)),
  ].filter((line) => line);
  return lines.length === 0 ? [] : [`${issue ?? "The run"}:\n${indent(lines.join("\n"), "  ")}`];
}
