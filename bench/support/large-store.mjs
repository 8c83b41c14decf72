// A large store, made from one real run.
import { DatabaseSync } from "@photostructure/sqlite";

/**
 * Copies the one issue that has really been run. Of every 20, 16 are closed, 2 are in review, 1 is parked and 1 waits.
 * An issue's events lie spread through the whole journal.
 */
export function multiply(file, issues, eventsAnIssue = 100) {
  const database = new DatabaseSync(file);
  const own = database.prepare("SELECT count(*) AS count FROM events WHERE issue_id = 'R-1'").get().count;
  database.exec(`BEGIN;
    CREATE TEMP TABLE copies AS WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${issues})
      SELECT n, 'R-' || n AS id, CASE WHEN n % 20 = 0 THEN 'Todo' WHEN n % 20 < 4 THEN 'Review' ELSE 'Done' END AS state,
        CASE n % 20 WHEN 0 THEN 'ready' WHEN 1 THEN 'parked' ELSE 'complete' END AS kind FROM numbers;
    UPDATE events SET json = json_replace(json, '$.text', 'A line of a reply.', '$.output', 'A reply.');
    INSERT INTO events (at, issue_id, type, transcript, json)
      WITH RECURSIVE more(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < ${eventsAnIssue - own})
      SELECT at, issue_id, type, transcript, json FROM more, (SELECT * FROM events WHERE type = 'agent_text' LIMIT 1);
    INSERT INTO events (at, issue_id, type, transcript, json)
      SELECT at, id, type, transcript, replace(json, 'R-1', id) FROM events CROSS JOIN copies WHERE issue_id = 'R-1' ORDER BY seq;
    INSERT INTO issues SELECT n, lower(copies.state), NULL,
      json_set(replace(json, 'R-1', id), '$.number', n, '$.state', copies.state, '$.labels', json('[]')) FROM issues, copies;
    INSERT INTO records SELECT id, id, kind, updated_at - n, json_set(replace(json, 'R-1', id),
      '$.issue.state', state, '$.workspace.removed', json(iif(state = 'Review', 'false', 'true')),
      '$.attempts', iif(kind = 'ready', 0, 1),
      '$.standing', iif(kind = 'ready', json_object('kind', kind), json_set(json -> '$.standing', '$.kind', kind)))
      FROM records, copies;
    COMMIT`);
  const { count } = database.prepare("SELECT count(*) AS count FROM events WHERE issue_id IS NOT NULL").get();
  database.close();
  if (count !== issues * eventsAnIssue) throw new Error(`the store has ${count} events for ${issues} issues`);
}
