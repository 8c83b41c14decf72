import type { RostrumEvent } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import { type LandingReport, landingReportOf } from "../model/landing.ts";
import type { PauseReport } from "../model/pause.ts";
import { endOf, type IssueRecord, type RunStatus, type StepStatus } from "../model/record.ts";
import { adviceOnHost } from "../model/refused-host.ts";
import { addSpend, NO_SPEND, type Spend, type Usage } from "../model/usage.ts";
import { describeWait, type WaitReason } from "../scheduler/wait-reasons.ts";

/** What a batch did with one issue. */
export interface RunReport {
  /** The identifier; null for a standalone file. */
  readonly issue: string | null;
  readonly status: RunStatus;
  readonly workspace: string | null;
  readonly error: string | null;
  readonly steps: readonly { readonly name: string; readonly status: StepStatus; readonly reason: string | null }[];
  /** Why the issue was not run, or what it waits for. */
  readonly reason: string | null;
  readonly branch: string | null;
  /** Whether the branch holds any work; null where there is no git. */
  readonly changed: boolean | null;
  readonly pull_request: string | null;
  /** What has become of the finished work; null if there is none. */
  readonly landing: LandingReport | null;
  readonly duration_ms: number;
  readonly usage: Usage;
  readonly cost_usd: number | null;
  /** The tools and commands that an agent was refused. */
  readonly denied: readonly string[];
  /** The hosts that the sandbox refused, each with what would allow it. */
  readonly refused_hosts: readonly { readonly host: string; readonly advice: string }[];
}

export interface BatchReport {
  readonly batch_id: string | null;
  readonly runs: readonly RunReport[];
  /** The pauses at which it ended. */
  readonly paused: readonly PauseReport[];
}

/** What one issue has spent, and been refused, in this batch. */
export interface Tally {
  readonly spend: Spend;
  readonly denied: readonly string[];
  readonly hosts: readonly string[];
}

export const NO_TALLY: Tally = { spend: NO_SPEND, denied: [], hosts: [] };

export function tallied(tally: Tally, event: RostrumEvent): Tally {
  if (event.type === "spent" || event.type === "time_spent") return { ...tally, spend: addSpend(tally.spend, event) };
  if (event.type === "host_refused") return { ...tally, hosts: [...new Set([...tally.hosts, event.host])] };
  if (event.type !== "tool_denied") return tally;
  return { ...tally, denied: [...new Set([...tally.denied, `${event.name} ${event.detail}`.trim()])] };
}

export function reportOf(record: IssueRecord, { spend, denied, hosts }: Tally): RunReport {
  const { standing, workspace } = record;
  const { status, error } = endOf(record);
  return {
    issue: record.issue.identifier,
    status,
    workspace: workspace?.path ?? null,
    error,
    steps: record.progress.steps.map(({ name, status, reason = null }) => ({ name, status, reason })),
    reason: standing.kind === "awaiting_approval" ? describeWait(standing) : null,
    branch: workspace?.branch ?? null,
    changed: record.changed ?? null,
    pull_request: record.pull_request,
    landing: landingReportOf(record.landing),
    duration_ms: spend.ms,
    usage: spend.usage,
    cost_usd: spend.cost_usd,
    denied,
    refused_hosts: hosts.map((host) => ({ host, advice: adviceOnHost(host) })),
  };
}

/** The report on an issue that was asked for and not run. Without a reason to wait, it was never reached. */
export function reportOfWaiting(issue: Issue, record: IssueRecord, wait: WaitReason | undefined): RunReport {
  const report = { ...reportOf(record, NO_TALLY), issue: issue.identifier };
  if (wait === undefined) return { ...report, status: "canceled", error: "it was not started", steps: [] };
  const reason = describeWait(wait);
  if (wait.kind === "paused") return { ...report, status: "canceled", error: reason, steps: [], reason };
  if (wait.kind === "awaiting_approval") return { ...report, reason };
  if (wait.kind === "at_rest" && wait.standing.kind === "parked") {
    return { ...report, status: "parked", error: wait.standing.reason, reason };
  }
  const unresolved = wait.kind === "at_rest" && wait.standing.kind === "broken";
  return unresolved ? { ...report, reason } : { ...report, status: "skipped", error: null, steps: [], reason };
}
