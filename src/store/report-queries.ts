import { type Cost, costOfTurns } from "../model/cost.ts";
import { type Intervals, intervalsOf, QUARTER_HOUR_MS } from "../model/period.ts";
import type { IssueRecord } from "../model/record.ts";
import { type Failure, type IssueFacts, type IssueSpend, reportFrom } from "../model/report.ts";
import type { Report } from "../model/report-types.ts";
import type { DatedSpend, DatedTurn } from "../model/spending.ts";
import { HOUR_MS, startOfDay } from "../model/time.ts";
import type { Database } from "./database.ts";

/** The records that may have an event since `?1`. In mid-run, `updated_at` stays at the run's start. */
const RECENT = "(r.updated_at >= ?1 OR r.standing = 'running')";

/** The events of these types that belong to the record `r`. They are found by index, so no transcript is read. */
function eventsOfRecord(alias: string, ...types: string[]): string {
  return `events ${alias} INDEXED BY events_by_type
    WHERE ${alias}.issue_id = r.issue_id AND ${alias}.type IN (${types.map((type) => `'${type}'`).join(", ")})`;
}

const MERGES = `${eventsOfRecord("m", "landing_ended")} AND m.at >= ?1 AND m.json ->> 'state' = 'merged'`;

const WAS_REWORKED = `EXISTS (SELECT 1 FROM
  ${eventsOfRecord("e", "rework_started", "rejected", "round_started", "landing_round", "step_finished", "run_finished")}
  AND e.seq < merged.seq AND CASE e.type
    WHEN 'step_finished' THEN e.json ->> 'sent_back'
    WHEN 'run_finished' THEN e.json ->> 'charged'
    WHEN 'landing_round' THEN json_array_length(e.json, '$.round.causes') > 0
    ELSE 1 END)`;

const ISSUES = `SELECT json_object(
    'id', r.issue_id, 'identifier', r.identifier, 'title', r.json -> '$.issue.title', 'standing', r.standing,
    'attempts', r.json -> '$.attempts', 'cost_usd', r.json -> '$.totals.cost_usd', 'duration_ms', r.json -> '$.totals.ms',
    'merge', CASE WHEN merged.seq THEN json_object(
      'at', merged.at,
      'started_at', coalesce((SELECT e.at FROM ${eventsOfRecord("e", "run_started")} ORDER BY e.seq LIMIT 1), merged.at),
      'reworked', json(iif(${WAS_REWORKED}, 'true', 'false'))) END) AS json
  FROM records r LEFT JOIN events merged ON merged.seq = (SELECT m.seq FROM ${MERGES} ORDER BY m.seq DESC LIMIT 1)
  WHERE ${RECENT} AND (merged.seq OR r.standing IN ('complete', 'parked')
    AND EXISTS (SELECT 1 FROM ${eventsOfRecord("e", "run_finished", "standing_set")} AND e.at >= ?1))`;

/** A turn's `spent` events are those since the turn before it. */
const TURNS = `SELECT json_object(
    'issue_id', r.issue_id, 'at', t.at, 'agent', t.json -> 'agent', 'step', t.json -> 'step',
    'worked', json(iif(t.json ->> 'status' = 'completed' OR t.json ->> '$.usage.total_tokens' > 0, 'true', 'false')),
    'has_cost', json(iif(EXISTS (SELECT 1 FROM ${eventsOfRecord("s", "spent")} AND s.seq < t.seq
      AND s.seq > coalesce((SELECT max(p.seq) FROM ${eventsOfRecord("p", "turn_finished")} AND p.seq < t.seq), 0)
      AND s.json ->> 'cost_usd' IS NOT NULL), 'true', 'false'))) AS json
  FROM records r CROSS JOIN ${eventsOfRecord("t", "turn_finished")}`;

/**
 * A step that fails or rejects says so itself. Any other failure shows only at the end of its run, and belongs to the
 * step that was under way, if one was.
 */
const FAILURES = `SELECT json_object(
    'issue', r.identifier,
    'step', CASE WHEN f.type = 'step_finished' THEN f.json ->> 'step' WHEN last.type = 'step_started' THEN last.json ->> 'step' END,
    'rejected', json(iif(f.json ->> 'status' = 'rejected', 'true', 'false')),
    'reason', f.json -> iif(f.type = 'step_finished', 'reason', 'error')) AS json
  FROM records r
  CROSS JOIN events f INDEXED BY events_by_type ON f.issue_id = r.issue_id AND f.type IN ('step_finished', 'run_finished')
    AND f.at >= ?1 AND CASE f.type
      WHEN 'step_finished' THEN f.json ->> 'status' IN ('failed', 'rejected')
      ELSE f.json ->> 'charged' OR f.json ->> '$.standing.kind' IN ('parked', 'broken') END
  LEFT JOIN events last ON last.seq =
    (SELECT max(e.seq) FROM ${eventsOfRecord("e", "run_started", "step_started", "step_finished")} AND e.seq < f.seq)
  WHERE ${RECENT} AND (f.type = 'step_finished' OR last.type IS NOT 'step_finished'
    OR last.json ->> 'status' NOT IN ('failed', 'rejected'))
  ORDER BY f.seq`;

const COSTLIEST_ISSUES = 10;

/** A record has the sum of all its spend, so only an issue that also spent before the period is added up anew. */
function spentInPeriod(field: string): string {
  return `iif(first.at >= ?1, r.json ->> '$.totals.${field}',
    (SELECT sum(s.json ->> '$.${field}') FROM ${eventsOfRecord("s", "spent")} AND s.at >= ?1))`;
}

const COSTLIEST = `SELECT r.issue_id AS id, r.identifier, r.json ->> '$.issue.title' AS title,
    ${spentInPeriod("cost_usd")} AS cost_usd, nullif(${spentInPeriod("usage.total_tokens")}, 0) AS total_tokens
  FROM records r CROSS JOIN events first ON first.seq = (SELECT min(e.seq) FROM ${eventsOfRecord("e", "spent")})
  WHERE ${RECENT} AND (SELECT e.at FROM ${eventsOfRecord("e", "spent")} ORDER BY e.seq DESC LIMIT 1) >= ?1
  ORDER BY nullif(cost_usd, 0) DESC, total_tokens DESC LIMIT ${COSTLIEST_ISSUES}`;

interface SpendKey {
  readonly hour: number;
  readonly agent: string;
  readonly step: string;
}

interface StoredSpend extends SpendKey {
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly total_tokens: number;
  readonly cost_usd: number;
}

export interface HourlySpend extends StoredSpend {
  readonly cost_known: boolean;
}

/** The reads behind `rostrum report`. They need no workflow, and no table or index of their own. */
export class ReportQueries {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  report(since: number, now: number): Report {
    const turns = `${TURNS} AND ${RECENT} AND (t.at >= ?1 OR EXISTS (SELECT 1 FROM ${MERGES}))`;
    const intervals = intervalsOf(since, now);
    return reportFrom({
      since,
      until: now,
      issues: this.#database.documents<IssueFacts>(ISSUES, since),
      turns: this.#database.documents<DatedTurn>(turns, since),
      spend: this.#spend(since, intervals),
      intervals,
      costliest: this.#database.all<IssueSpend>(COSTLIEST, since),
      failures: this.#database.documents<Failure>(FAILURES, since),
    });
  }

  /** What all of an issue's work has cost. */
  costOf({ issue, totals: { cost_usd } }: IssueRecord): Cost {
    const turns =
      cost_usd === null ? [] : this.#database.documents<DatedTurn>(`${TURNS} AND r.issue_id = ?1`, issue.id);
    return costOfTurns(cost_usd, turns);
  }

  /** From the hour that begins at or after `since`, oldest first. */
  hourlySpend(since: number): HourlySpend[] {
    const rows = this.#database.all<StoredSpend>("SELECT * FROM spend WHERE hour >= ? ORDER BY hour", since);
    const firstZero = rows.find((row) => row.cost_usd === 0);
    const wasFree = firstZero ? this.#freeHours(firstZero.hour) : () => false;
    return rows.map((row) => ({ ...row, cost_known: row.cost_usd > 0 || wasFree(row) }));
  }

  /** Whether an agent reported a cost of zero for a step in this hour. The stored sums cannot tell that from none. */
  #freeHours(since: number): (row: SpendKey) => boolean {
    const sql = `SELECT DISTINCT at - at % ${HOUR_MS} AS hour, json ->> 'agent' AS agent, json ->> 'step' AS step
      FROM events WHERE seq >= ? AND type = 'spent' AND json ->> 'cost_usd' = 0`;
    const keyOf = ({ hour, agent, step }: SpendKey): string => JSON.stringify([hour, agent, step]);
    const free = new Set(this.#database.all<SpendKey>(sql, this.#seqAt(since - HOUR_MS)).map(keyOf));
    return (row) => free.has(keyOf(row));
  }

  /** Spend is stored by the hour of UTC. Only an hour within which a day or an interval begins is read event by event. */
  #spend(since: number, { starts }: Intervals): DatedSpend[] {
    const sql = "SELECT hour AS at, agent, step, total_tokens, cost_usd FROM spend WHERE hour > ?";
    const hours = this.#database.all<DatedSpend>(sql, since - HOUR_MS);
    const isSplit = ({ at }: DatedSpend): boolean =>
      at < since || startOfDay(at + HOUR_MS - 1) > at || starts.some((start) => start > at && start < at + HOUR_MS);
    const split = new Set(hours.filter(isSplit).map(({ at }) => at));
    return [
      ...hours.filter(({ at }) => !split.has(at)),
      ...[...split].flatMap((hour) => this.#spentBetween(Math.max(hour, since), hour + HOUR_MS)),
    ];
  }

  #spentBetween(from: number, to: number): DatedSpend[] {
    const sql = `SELECT min(at) AS at, json ->> 'agent' AS agent, json ->> 'step' AS step,
        total(json ->> '$.usage.total_tokens') AS total_tokens, total(json ->> 'cost_usd') AS cost_usd
      FROM events WHERE seq BETWEEN ? AND ? AND type = 'spent' AND at >= ? AND at < ?
      GROUP BY at / ${QUARTER_HOUR_MS}, agent, step`;
    // An hour's margin, since a clock that was set back leaves the events out of order.
    return this.#database.all(sql, this.#seqAt(from - HOUR_MS), this.#seqAt(to + HOUR_MS), from, to);
  }

  /** Where the events from this time on begin. No index has their times, but they are stored in order. */
  #seqAt(time: number): number {
    let low = 0;
    let high = this.#database.all<{ seq: number | null }>("SELECT max(seq) AS seq FROM events")[0]?.seq ?? 0;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const [next] = this.#database.all<{ at: number }>(
        "SELECT at FROM events WHERE seq >= ? ORDER BY seq LIMIT 1",
        middle,
      );
      if (next && next.at < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
