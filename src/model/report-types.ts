// What `rostrum report --json` and `GET /api/report` give. The dashboard reads it too, so nothing here may need Node.
import type { Cost } from "./cost.ts";
import type { Spending, SpendingReport } from "./spending.ts";

export interface CostlyIssue extends Spending {
  readonly issue: string;
  readonly title: string;
}

export interface MergedIssue extends Cost {
  readonly issue: string;
  readonly title: string;
  readonly merged_at: string;
  readonly reworked: boolean;
  readonly attempts: number;
  /** The time that its runs took. */
  readonly duration_ms: number;
  /** From its first run to its merge. */
  readonly elapsed_ms: number;
}

export interface StepFailures {
  readonly step: string | null;
  readonly count: number;
  /** The commonest first, each with the latest issue that had it. */
  readonly causes: readonly { readonly cause: string; readonly count: number; readonly issue: string }[];
}

export interface Report extends SpendingReport {
  readonly since: string;
  readonly until: string;
  /** The zone whose days and hours are meant, which is this machine's. Null if it has no name. */
  readonly time_zone: string | null;
  readonly finished: number;
  readonly merged: number;
  readonly parked: number;
  readonly merged_without_rework: number;
  /** From 0 to 1; null if nothing was merged. */
  readonly share_without_rework: number | null;
  /** Means; null if nothing was merged. */
  readonly per_merged_issue: (Cost & Pick<MergedIssue, "duration_ms" | "elapsed_ms">) | null;
  /** The latest first. */
  readonly merged_issues: readonly MergedIssue[];
  /** The step that failed most often first. */
  readonly failures: readonly StepFailures[];
  /** By what they spent within the period: by known cost, and then by tokens. */
  readonly costliest_issues: readonly CostlyIssue[];
}
