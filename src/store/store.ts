import { existsSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { digest } from "../model/fingerprint.ts";
import { DashboardQueries } from "./dashboard-queries.ts";
import { type BusyPolicy, Database } from "./database.ts";
import { HistoryQueries } from "./history-queries.ts";
import { Journal } from "./journal.ts";
import { LocalIssueTable } from "./local-issue-table.ts";
import { prepareFolder, STORE_EXTENSION } from "./location.ts";
import { migrate } from "./migrations.ts";
import { ReportQueries } from "./report-queries.ts";
import { ScheduleTable } from "./schedule-table.ts";

/** A wait for another process that is shorter than this is not worth a warning. */
const QUIET_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 30_000;

/** All that is kept for one workflow. Several processes may have it open. */
export interface Store {
  readonly file: string;
  /** Unique on this machine. It comes from the path, so that a copied repository is another store. */
  readonly id: string;
  readonly journal: Journal;
  readonly localIssues: LocalIssueTable;
  readonly schedules: ScheduleTable;
  readonly dashboard: DashboardQueries;
  readonly history: HistoryQueries;
  readonly reports: ReportQueries;
  transaction<T>(work: () => T): T;
  /**
   * From now on, waits without limit for another process that holds the store, where a command gives up. `onFree` gets
   * a warning after each long wait, at a time when it can be stored.
   */
  waitWithoutLimit(onFree: (warning: string) => void): void;
  close(): void;
}

/** Opens the store, making it if need be. */
export function openStore(file: string, warn: (message: string) => void): Store {
  if (!existsSync(file)) {
    const others = prepareFolder(dirname(file)).filter((name) => name.endsWith(STORE_EXTENSION));
    if (others.length > 0) {
      const advice = "if the workflow was renamed, rename its store too, to keep its issues";
      warn(`starting the new store ${file} beside ${others.join(", ")}; ${advice}`);
    }
  }
  const whenBusy = new WaitAndWarn(file, warn);
  const database = new Database(file, QUIET_WAIT_MS, whenBusy);
  try {
    migrate(database);
    // With a write-ahead log, this can lose the last moments to a power cut but never damages the file.
    database.exec("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000");
  } catch (error) {
    database.close();
    throw error;
  }
  return {
    file,
    id: digest(realpathSync(file)),
    journal: new Journal(database),
    localIssues: new LocalIssueTable(database),
    schedules: new ScheduleTable(database),
    dashboard: new DashboardQueries(database),
    history: new HistoryQueries(database),
    reports: new ReportQueries(database),
    transaction: (work) => database.transaction(work),
    waitWithoutLimit: (onFree) => whenBusy.removeLimit(onFree),
    close: () => database.close(),
  };
}

class WaitAndWarn implements BusyPolicy {
  readonly #file: string;
  readonly #warn: (message: string) => void;
  #limitMs = LONGEST_WAIT_MS;
  #report: ((warning: string) => void) | undefined;
  #warned = false;

  constructor(file: string, warn: (message: string) => void) {
    this.#file = file;
    this.#warn = warn;
  }

  removeLimit(report: (warning: string) => void): void {
    this.#limitMs = Number.POSITIVE_INFINITY;
    this.#report = report;
  }

  keepWaiting(waitedMs: number): boolean {
    if (!this.#warned) this.#warn(`another process holds ${this.#file}; waiting until it lets go`);
    this.#warned = waitedMs < this.#limitMs;
    return this.#warned;
  }

  onFree(waitedMs: number): void {
    this.#warned = false;
    const warning = `another process held ${this.#file} for ${Math.round(waitedMs / 1000)} s, and Rostrum waited`;
    setImmediate(() => this.#report?.(warning));
  }
}
