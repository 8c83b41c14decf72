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
  /**
   * For each blocker's id, the numbers of the issues that may name it, which no index can tell. Nothing is ever taken
   * out, so a transaction that is rolled back leaves none missing.
   */
  readonly #mayBlock = new Map<string, Set<number>>();
  /** SQLite's `data_version` when all blockers were last noted. Only another connection's commit changes it. */
  #notedVersion: number | undefined;

  constructor(database: Database) {
    this.#database = database;
  }

  /** To be called in the transaction that adds the issue. */
  nextNumber(): number {
    return (this.#database.all<{ last: number | null }>("SELECT max(number) AS last FROM issues")[0]?.last ?? 0) + 1;
  }

  /** `source` says where an issue came from, if an import, a schedule or an agent made it; it is kept from the first save. */
  save(issue: Issue, source: string | null = null): void {
    const number = issue.number ?? 0;
    for (const { id } of [...(this.issue(number)?.blocked_by ?? []), ...issue.blocked_by])
      this.#noteBlocker(id, number);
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
    this.#noteAllBlockers();
    const numbers = [...(this.#mayBlock.get(id) ?? [])].sort((a, b) => a - b);
    const issues = numbers.flatMap((number) => this.issue(number) ?? []);
    return issues.filter(({ blocked_by }) => blocked_by.some((blocker) => blocker.id === id));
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

  #noteAllBlockers(): void {
    const version = this.#database.all<{ data_version: number }>("PRAGMA data_version")[0]?.data_version;
    if (version === this.#notedVersion) return;
    // As one row, since the driver takes longer over a row than SQLite does.
    const sql = `SELECT json_group_array(json_array(blocker.value ->> 'id', number)) AS json
      FROM issues, json_each(issues.json, '$.blocked_by') blocker WHERE json_array_length(issues.json, '$.blocked_by') > 0`;
    const [pairs = []] = this.#database.documents<[string | null, number][]>(sql);
    for (const [id, number] of pairs) this.#noteBlocker(id, number);
    this.#notedVersion = version;
  }

  #noteBlocker(id: string | null, number: number): void {
    if (id !== null) this.#mayBlock.set(id, (this.#mayBlock.get(id) ?? new Set<number>()).add(number));
  }
}
