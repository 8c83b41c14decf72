import type { Issue } from "../model/issue.ts";
import type { Database } from "./database.ts";

/** How far a schedule has come. */
export interface ScheduleState {
  /** The cron line and zone that `done_until` counts for. Null once the workflow no longer has the schedule. */
  readonly timing: string | null;
  /** Its times up to here have been dealt with. */
  readonly done_until: number;
  /** Stored before an issue is asked for, and cleared with the answer. The issue carries `key`. */
  readonly request: { readonly key: string; readonly sent_at: number } | null;
  readonly last: Pick<Issue, "id" | "created_at"> | null;
}

/** Each schedule's state, by its name. */
export class ScheduleTable {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  get(name: string): ScheduleState | undefined {
    const sql = "SELECT json FROM schedules WHERE name = ?";
    return this.#database.documents<ScheduleState>(sql, JSON.stringify(name))[0];
  }

  save(name: string, state: ScheduleState): void {
    this.#database.run("REPLACE INTO schedules VALUES (?, ?)", JSON.stringify(name), JSON.stringify(state));
  }

  /** A schedule that is taken out and later put back is new again, but still knows its last issue. */
  retireAllBut(names: readonly string[]): void {
    const rows = this.#database.all<{ name: string; json: string }>("SELECT name, json FROM schedules");
    for (const row of rows) {
      const [name, state]: [string, ScheduleState] = [JSON.parse(row.name), JSON.parse(row.json)];
      if (state.timing !== null && !names.includes(name)) this.save(name, { ...state, timing: null });
    }
  }
}
