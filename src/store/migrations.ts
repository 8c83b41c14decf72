import { OperationError } from "../model/error.ts";
import type { Database } from "./database.ts";

/** A store's format version is the number of these that it has had. Append; never edit one that is released. */
const MIGRATIONS: readonly string[] = [
  `CREATE TABLE events (
     seq INTEGER PRIMARY KEY,
     at INTEGER NOT NULL,
     issue_id TEXT,
     type TEXT NOT NULL,
     transcript INTEGER NOT NULL,
     json TEXT NOT NULL
   ) STRICT;
   CREATE INDEX events_by_issue ON events (issue_id, seq);
   CREATE INDEX events_by_type ON events (issue_id, type, seq);
   CREATE INDEX events_to_expire ON events (at) WHERE transcript;

   CREATE TABLE records (
     issue_id TEXT PRIMARY KEY,
     identifier TEXT NOT NULL COLLATE NOCASE,
     standing TEXT NOT NULL,
     updated_at INTEGER NOT NULL,
     json TEXT NOT NULL
   ) STRICT;
   CREATE INDEX records_by_identifier ON records (identifier);
   CREATE INDEX records_by_standing ON records (standing, updated_at);
   CREATE INDEX records_still_open ON records (standing, updated_at, json ->> '$.issue.state')
     WHERE standing <> 'running' AND json ->> '$.workspace.removed' IS NOT 1;
   CREATE INDEX records_called_off ON records (updated_at)
     WHERE standing IN ('ready', 'retrying') AND json ->> '$.attempts' > 0
       OR standing IN ('awaiting_approval', 'parked', 'broken') AND json ->> '$.workspace.removed' IS 1;

   CREATE TABLE spend (
     hour INTEGER NOT NULL,
     agent TEXT NOT NULL,
     step TEXT NOT NULL,
     input_tokens INTEGER NOT NULL,
     output_tokens INTEGER NOT NULL,
     total_tokens INTEGER NOT NULL,
     cost_usd REAL NOT NULL,
     PRIMARY KEY (hour, agent, step)
   ) STRICT, WITHOUT ROWID;

   CREATE TABLE issues (
     number INTEGER PRIMARY KEY,
     state TEXT NOT NULL,
     source TEXT UNIQUE,
     json TEXT NOT NULL
   ) STRICT;
   CREATE INDEX issues_by_state ON issues (state);

   CREATE TABLE comments (
     id INTEGER PRIMARY KEY,
     issue_id TEXT NOT NULL,
     json TEXT NOT NULL
   ) STRICT;
   CREATE INDEX comments_by_issue ON comments (issue_id);

   CREATE TABLE senders (id TEXT PRIMARY KEY, events INTEGER NOT NULL) STRICT, WITHOUT ROWID;`,

  `CREATE TABLE schedules (name TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT, WITHOUT ROWID;
   CREATE INDEX issues_with_blockers ON issues (number) WHERE json_array_length(json, '$.blocked_by') > 0;`,

  `DROP INDEX records_still_open;
   DROP INDEX records_called_off;
   CREATE INDEX events_by_step ON events (issue_id, json ->> '$.step', seq) WHERE type = 'step_finished';
   UPDATE records SET json = json_set(json, '$.progress.steps', json((
     SELECT json_group_array(json_remove(step.value, '$.reason', '$.output') ORDER BY step.key)
     FROM json_each(records.json, '$.progress.steps') step)));`,
];

/** Brings a store up to date. One from a newer version is refused before anything is written to it. */
export function migrate(database: Database): void {
  const pending = (): readonly string[] => {
    const version = database.all<{ user_version: number }>("PRAGMA user_version")[0]?.user_version ?? 0;
    if (version <= MIGRATIONS.length) return MIGRATIONS.slice(version);
    throw new OperationError(
      "store_too_new",
      `${database.file} has format ${version}, and this Rostrum knows only up to ${MIGRATIONS.length}; upgrade Rostrum`,
    );
  };
  if (pending().length === 0) return;
  // A commit writes a few short rows to many indexes, and each takes a whole page of the log.
  database.exec("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL");
  database.transaction(() => {
    // Asked again under the write lock, since another process may have been first.
    for (const migration of pending()) database.exec(migration);
    database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
  });
}
