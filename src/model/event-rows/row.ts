// What a row of the event table says.
import type { EventOf, EventType } from "../event.ts";
import type { IssueRecord } from "../record.ts";

/** What must follow when an event occurs. */
export type Trigger =
  /** The scheduler looks at the issue's record again. */
  | "reschedule"
  /** The scheduler reads the issue from the tracker again. */
  | "reread_issue"
  /** The dashboard loads the diff again. */
  | "refresh_diff"
  /** The event says that work is safe, so a cluster's worker uploads its commits before it sends the event. */
  | "upload_commits"
  /** A cluster's worker sends it without delay, so that it is not lost if the worker is killed. */
  | "send_now";

export interface EventFacts {
  /**
   * Who may cause it. A cluster's worker may send only the first two.
   * - `run`: a run, or the removal of a workspace.
   * - `run_report`: the same, but it only tells what was said or spent, which stays true if the run's work is discarded.
   * - `coordinator`: the process that has the store.
   * - `person`: a command or the dashboard.
   */
  readonly from: "run" | "run_report" | "coordinator" | "person";
  /**
   * - `at_once`: before anything else happens.
   * - `batched`: with the next write. Nothing is decided on it, and a crash that loses it loses no work and no spend.
   * - `transcript`: batched, and bulky, so it is deleted after a time.
   */
  readonly stored: "at_once" | "batched" | "transcript";
  /** `log` is the daemon's output, and `timeline` an issue's page. `rostrum logs` can show any event. */
  readonly shown: readonly ("log" | "timeline")[];
  readonly triggers: readonly Trigger[];
}

/** `apply` gives the record after the event. An event that expires has none, so a record can always be rebuilt. */
export type EventRow<T extends EventType> = EventFacts &
  (
    | { readonly apply: null }
    | { readonly stored: "at_once" | "batched"; apply(record: IssueRecord, event: EventOf<T>): IssueRecord }
  );

/** Some of the table. */
export type EventRows = { readonly [T in EventType]?: EventRow<T> };
