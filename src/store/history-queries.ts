import type { EventType, RostrumEvent } from "../model/event.ts";
import { eventTypesWhere } from "../model/event-table.ts";
import type { Database } from "./database.ts";

const END = Number.MAX_SAFE_INTEGER;
/** A hook's end is looked for among this many of the hooks that follow it. */
const HOOKS_SEARCHED = 1000;

/** What a run stores as it works. A warning is left out, since a later daemon may add one. */
const SIGNS_OF_LIFE = eventTypesWhere(({ from }) => from === "run" || from === "run_report").filter(
  (type) => type !== "warning",
);

/** Reads around one place in an issue's events, at a cost that does not depend on how many it has. */
export class HistoryQueries {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The last `limit` events of these types before `seq`, oldest first, with prompts left empty. A null issue means the daemon. */
  before(issueId: string | null, types: readonly EventType[], seq: number = END, limit = 1): RostrumEvent[] {
    const sql = "SELECT seq FROM events WHERE issue_id IS ? AND type = +? AND seq < ? ORDER BY seq DESC LIMIT +?";
    const seqs = types.flatMap((type) => this.#seqs(sql, issueId, type, seq, limit));
    return this.#events(seqs.sort((a, b) => b - a).slice(0, limit));
  }

  /** The first event of this type after `seq`. */
  next(issueId: string | null, type: EventType, seq: number): RostrumEvent | undefined {
    const sql = "SELECT seq FROM events WHERE issue_id IS ? AND type = +? AND seq > ? ORDER BY seq LIMIT 1";
    return this.#events(this.#seqs(sql, issueId, type, seq))[0];
  }

  /** The first start or end of this hook after `seq`. */
  nextOfHook(issueId: string, hook: { name: string; event: string | null }, seq: number): RostrumEvent | undefined {
    const sql = `SELECT seq FROM (
        SELECT seq, json FROM events WHERE issue_id = ? AND type = +? AND seq > ? ORDER BY seq LIMIT ${HOOKS_SEARCHED}
      ) WHERE json ->> 'name' = ? AND json ->> 'event' = ? LIMIT 1`;
    const types = ["hook_started", "hook_finished"];
    return this.#events(types.flatMap((type) => this.#seqs(sql, issueId, type, seq, hook.name, hook.event)))[0];
  }

  /** When a run last stored something between these two events. */
  lastSignOfLife(issueId: string, after: number, before: number = END): number | undefined {
    const [last] = this.before(issueId, SIGNS_OF_LIFE, before);
    return last && last.seq > after ? last.at : undefined;
  }

  /** The tokens that were reported between these two events; null if none were. */
  tokens(issueId: string, after: number, before: number = END): number | null {
    const sql = `SELECT sum(json ->> '$.usage.total_tokens') AS tokens FROM events INDEXED BY events_by_type
      WHERE issue_id = ? AND type = 'spent' AND seq > ? AND seq < ?`;
    return this.#database.all<{ tokens: number | null }>(sql, issueId, after, before)[0]?.tokens ?? null;
  }

  #seqs(sql: string, ...values: (string | number | null)[]): number[] {
    return this.#database.all<{ seq: number }>(sql, ...values).map(({ seq }) => seq);
  }

  #events(seqs: readonly number[]): RostrumEvent[] {
    const sql = `SELECT json_set(json_replace(json, '$.prompt', ''), '$.seq', seq) AS json FROM events
      WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq`;
    return this.#database.documents(sql, JSON.stringify(seqs));
  }
}
