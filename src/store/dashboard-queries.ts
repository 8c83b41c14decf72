import type { IssueBrief, IssueRecord } from "../model/record.ts";
import type { Database } from "./database.ts";

export interface StoredIssue {
  /** Without its outputs. */
  readonly record: IssueRecord;
  readonly updatedAt: number;
  /** As the local tracker has it; null for a remote issue. */
  readonly local: IssueBrief | null;
  readonly labels: readonly string[];
}

/** A remote issue's labels are those of its last run, for as long as that run's transcript is kept. */
const STORED_ISSUES = `SELECT json_object(
    'record', json(r.json), 'updatedAt', r.updated_at, 'local', json(json_remove(i.json, '$.description')),
    'labels', json(coalesce(i.json -> 'labels', (SELECT e.json -> '$.issue.labels' FROM events e INDEXED BY events_by_type
      WHERE e.issue_id = r.issue_id AND e.type = 'issue_read' ORDER BY e.seq DESC LIMIT 1), '[]'))) AS json
  FROM records r LEFT JOIN issues i
    ON i.number = CAST(substr(r.issue_id, 3) AS INTEGER) AND r.issue_id = 'R-' || i.number`;

/** The dashboard's reads. None of them takes longer as events pile up. */
export class DashboardQueries {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Those with these ids or, without any, all. */
  storedIssues(ids?: readonly string[]): StoredIssue[] {
    if (ids === undefined) return this.#database.documents(STORED_ISSUES);
    const sql = `${STORED_ISSUES} WHERE r.issue_id IN (SELECT value FROM json_each(?))`;
    return this.#database.documents(sql, JSON.stringify(ids));
  }
}
