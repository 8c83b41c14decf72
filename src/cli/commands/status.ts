import type { RunReport } from "../../daemon/batch-report.ts";
import { type Cost, describeCost } from "../../model/cost.ts";
import { landingReportOf } from "../../model/landing.ts";
import { isError, type Problem } from "../../model/problem.ts";
import { describeAttempts, type IssueRecord, type RunStatus, type Standing } from "../../model/record.ts";
import { firstAndLastLine } from "../../model/text.ts";
import { iso } from "../../model/time.ts";
import { describeWait } from "../../scheduler/wait-reasons.ts";
import { describeLanding } from "../../scheduler/watching.ts";
import { isAttached, isLocked } from "../../store/lock.ts";
import type { Store } from "../../store/store.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { count, duration, oneLine, shortPath, show, table } from "../terminal.ts";
import { pauseReports } from "./pause.ts";

/** Of the finished issues, and of those not started, only this many are listed as text. */
const MAX_IDLE_ROWS = 20;

interface Row
  extends Pick<
    RunReport,
    "error" | "workspace" | "branch" | "changed" | "pull_request" | "landing" | "duration_ms" | "usage" | "cost_usd"
  > {
  readonly issue: string;
  readonly title: string;
  readonly state: string;
  /** `interrupted` is a run whose Rostrum is gone. */
  readonly standing: Standing["kind"] | "interrupted";
  readonly detail: string;
  /** Of the last run. */
  readonly status: RunStatus | null;
  /** Started, rework included. */
  readonly attempts: number;
  /** Those that count towards `budget.max_attempts`. */
  readonly charged_attempts: number;
  readonly host: string | null;
  readonly queued_messages: number;
}

export function status(identifier: string | undefined, options: Options): Promise<ExitCode> {
  return withContext(options, async ({ store, issue }) => {
    const running = isLocked(store.file);
    const only = identifier === undefined ? undefined : await issue(identifier);
    const records = only ? [store.journal.recordOrNew(only)] : store.journal.records();
    const recordOf = new Map(records.map((record) => [rowOf(record, running, isAttached(store.file, record)), record]));
    const issues = [...recordOf.keys()];
    // Whether a cost is whole takes a read of the issue's turns, so it is asked only of the rows that are shown.
    const withCost = (row: Row): Row & Cost => {
      const record = recordOf.get(row);
      return { ...row, cost_is_partial: record !== undefined && store.reports.costOf(record).cost_is_partial };
    };
    const finished = issues
      .filter((row) => row.standing === "complete" || row.standing === "skipped")
      .sort((a, b) => Number(b.landing?.state === "open") - Number(a.landing?.state === "open"));
    const untouched = issues.filter((row) => row.standing === "ready" && row.attempts === 0);
    const idle = new Set([...finished, ...untouched]);
    const listed = [
      ...issues.filter((row) => !idle.has(row)),
      ...[finished, untouched].flatMap((rows) => rows.slice(0, MAX_IDLE_ROWS)),
    ];
    const hidden = issues.length - listed.length;
    const paused = pauseReports(store, options);
    const workflow_refused = running ? refusedEdit(store) : null;
    show(options, { running, paused, workflow_refused, issues: options.json ? issues.map(withCost) : [] }, () =>
      [
        running ? "Rostrum is working this workflow." : "Rostrum is not running; this is the stored state.",
        ...(workflow_refused ? [describeRefusal(workflow_refused)] : []),
        ...paused.map(({ message }) => `Paused: ${oneLine(message, 500)}`),
        ...(listed.length === 0
          ? []
          : [
              table([
                ["ISSUE", "TITLE", "STATE", "STANDING", "ATTEMPTS", "TIME", "TOKENS", "COST", "DETAIL"],
                ...listed.map(withCost).map(cells),
              ]),
            ]),
        ...(hidden === 0 ? [] : [`${hidden} more are finished or not started; --json lists them all.`]),
      ].join("\n\n"),
    );
    return EXIT.ok;
  });
}

interface RefusedEdit {
  readonly at: string;
  readonly problems: readonly Problem[];
}

/** Null if the daemon works with the latest version of the workflow that it has seen. */
function refusedEdit(store: Store): RefusedEdit | null {
  const [last] = store.history.before(null, ["workflow_loaded", "workflow_refused"]);
  return last?.type === "workflow_refused" ? { at: iso(last.at), problems: last.problems } : null;
}

function describeRefusal({ problems }: RefusedEdit): string {
  const causes = problems.some(isError) ? problems.filter(isError) : problems;
  return [
    "An edit of the workflow was refused, and the last good version is still in use:",
    ...causes.map(({ file, line, message }) => `  ${shortPath(file)}:${line}: ${oneLine(message, 500)}`),
  ].join("\n");
}

function cells(row: Row & Cost): string[] {
  const { issue, standing, attempts, duration_ms, usage } = row;
  return [
    issue,
    oneLine(row.title, 30),
    row.state,
    standing === "ready" && attempts === 0 ? "not started" : standing,
    describeAttempts(attempts, row.charged_attempts),
    duration(duration_ms),
    count(usage.total_tokens),
    attempts === 0 && row.cost_usd === null && usage.total_tokens === null ? "-" : describeCost(row),
    oneLine(firstAndLastLine(row.detail, 140), 140),
  ];
}

function rowOf(record: IssueRecord, running: boolean, attached: boolean): Row {
  const { issue, standing, totals, workspace, last_run } = record;
  return {
    issue: issue.identifier,
    title: issue.title,
    state: issue.state,
    standing: standing.kind === "running" && !running ? "interrupted" : standing.kind,
    detail: attached ? describeWait({ kind: "attached" }) : detailOf(record),
    status: last_run?.status ?? null,
    error: last_run?.error ?? null,
    attempts: record.attempts,
    charged_attempts: record.progress.failures,
    duration_ms: totals.ms,
    usage: totals.usage,
    cost_usd: totals.cost_usd,
    workspace: workspace && !workspace.removed ? workspace.path : null,
    branch: workspace?.branch ?? null,
    changed: record.changed ?? null,
    host: workspace?.host ?? null,
    pull_request: record.pull_request,
    landing: landingReportOf(record.landing),
    queued_messages: record.messages.length,
  };
}

function detailOf(record: IssueRecord): string {
  const { standing, progress, last_run, workspace, pull_request } = record;
  switch (standing.kind) {
    case "ready":
      return last_run?.error ?? "";
    case "running":
      return progress.next_step === null ? "" : `at the step ${progress.next_step}`;
    case "retrying":
      return describeWait({ kind: "backoff", until: standing.due_at, error: standing.error });
    case "awaiting_approval":
      return describeWait(standing);
    default: {
      const where = [pull_request ?? workspace?.branch, describeLanding(record)];
      return standing.reason ?? where.filter((part) => part).join(": ");
    }
  }
}
