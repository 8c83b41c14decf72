import { type Issue, normalizeName } from "../model/issue.ts";
import type { Database } from "./database.ts";

export interface Comment {
  readonly author: string;
  readonly text: string;
  readonly created_at: string;
}

/** The local tracker's issues and comments. */
export class LocalIssueTable {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** To be called in the transaction that adds the issue. */
  nextNumber(): number {
    return (this.#database.all<{ last: number | null }>("SELECT max(number) AS last FROM issues")[0]?.last ?? 0) + 1;
  }

  /** `source` says where an issue came from, if an import, a schedule or an agent made it; it is kept from the first save. */
  save(issue: Issue, source: string | null = null): void {
    this.#database.run(
      "INSERT INTO issues VALUES (?, ?, ?, ?) ON CONFLICT (number) DO UPDATE SET state = excluded.state, json = excluded.json",
      ...[issue.number, normalizeName(issue.state), source && JSON.stringify(source), JSON.stringify(issue)],
    );
  }

  issue(number: number): Issue | undefined {
    return this.#database.documents<Issue>("SELECT json FROM issues WHERE number = ?", number)[0];
  }

  importedFrom(source: string): Issue | undefined {
    return this.#database.documents<Issue>("SELECT json FROM issues WHERE source = ?", JSON.stringify(source))[0];
  }

  sourceOf({ number }: Issue): string | undefined {
    const sql = "SELECT source AS json FROM issues WHERE number = ? AND source IS NOT NULL";
    return this.#database.documents<string>(sql, number)[0];
  }

  /** The issues that name this one as a blocker. */
  blockedBy(id: string): Issue[] {
    // Searching the text first spares the parsing of nearly every issue.
    const sql = `SELECT json FROM issues WHERE json_array_length(json, '$.blocked_by') > 0 AND instr(json, json_quote(?1))
      AND EXISTS (SELECT 1 FROM json_each(issues.json, '$.blocked_by') WHERE value ->> 'id' = ?1)`;
    return this.#database.documents(sql, id);
  }

  /** Oldest first. */
  issues(states?: readonly string[]): Issue[] {
    if (states === undefined) return this.#database.documents("SELECT json FROM issues ORDER BY number");
    const sql = "SELECT json FROM issues WHERE state IN (SELECT value FROM json_each(?)) ORDER BY number";
    return this.#database.documents(sql, JSON.stringify(states.map(normalizeName)));
  }

  addComment(issueId: string, comment: Comment): void {
    this.#database.run("INSERT INTO comments (issue_id, json) VALUES (?, ?)", issueId, JSON.stringify(comment));
  }

  comments(issueId: string): Comment[] {
    return this.#database.documents("SELECT json FROM comments WHERE issue_id = ? ORDER BY id", issueId);
  }
}
