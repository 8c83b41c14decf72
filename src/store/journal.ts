import type { EventOf, EventPayload, EventType, RostrumEvent } from "../model/event.ts";
import { applyEvent, EVENTS, eventTypesWhere } from "../model/event-table.ts";
import { type Pause, pauseOf } from "../model/pause.ts";
import { type IssueBrief, type IssueRecord, isAtRest, newRecord, type Standing } from "../model/record.ts";
import { serializeWithout } from "../model/redaction.ts";
import { DAY_MS, HOUR_MS } from "../model/time.ts";
import { addSpend, NO_SPEND, type Spend } from "../model/usage.ts";
import type { Database } from "./database.ts";

const TRANSCRIPT_DAYS = 30;
const PAGE = 1000;

/**
 * A record is written again with each change, so of a step it stores only the name and the status. The reason and the
 * output are read from the step's latest `step_finished`, which never expires.
 */
const WHOLE_RECORDS = `SELECT iif(json_array_length(records.json, '$.progress.steps') = 0, records.json,
  json_set(records.json, '$.progress.steps', json((
    SELECT json_group_array(json_set(step.value, '$.reason', ended.json -> '$.reason', '$.output', ended.json -> '$.output')
      ORDER BY step.key)
    FROM json_each(records.json, '$.progress.steps') step LEFT JOIN events ended ON ended.seq = (
      SELECT max(seq) FROM events INDEXED BY events_by_step
      WHERE issue_id = records.issue_id AND type = 'step_finished' AND json ->> '$.step' = step.value ->> '$.name')
  )))) AS json FROM records`;

/** An event that is yet to be stored. */
export interface PendingEvent {
  readonly issue: IssueBrief | null;
  readonly event: EventPayload;
  readonly at: number;
}

/** Every event, and each issue's record. An event and its effect on the record are one transaction. */
export class Journal {
  readonly #database: Database;
  readonly #listeners = new Set<(event: RostrumEvent) => void>();
  readonly #secrets = new Set<string>();
  /** A record is often read several times in a row, and parsing it costs more than the query. */
  #lastRead: { readonly json: string; readonly record: IssueRecord } | undefined;
  #delivered = 0;
  #delivering = false;
  #behind = false;

  constructor(database: Database) {
    this.#database = database;
  }

  /** From now on these values are blanked in the free text that is stored, and so in every log and page. */
  redactSecrets(secrets: readonly string[]): void {
    for (const secret of secrets) this.#secrets.add(secret);
  }

  /** For what is shown without being stored. */
  withoutSecrets<T extends object>(value: T): T {
    return JSON.parse(serializeWithout(this.#secrets, value));
  }

  append(issue: IssueBrief | null, event: EventPayload): void {
    this.appendAll([{ issue, event, at: Date.now() }]);
  }

  /** Each issue's record is read and written once, however many of the events are its own. */
  appendAll(entries: readonly PendingEvent[]): void {
    this.#database.transaction(() => {
      const rows = entries.map((entry) => this.#insert(entry));
      const changes = new Map<string, Change>();
      for (const { issue, event, at } of entries) {
        if (issue === null || EVENTS[event.type].apply === null) continue;
        const earlier = changes.get(issue.id);
        const before = earlier?.before ?? this.recordWithoutOutputs(issue);
        changes.set(issue.id, { before, after: applyEvent(earlier?.after ?? before, event), at });
      }
      for (const change of changes.values()) if (change.after !== change.before) this.#save(change);
      this.#database.afterCommit(() => this.deliverNewEvents(rows));
    });
  }

  /**
   * Of a sender's events, numbered from `first`, gives those that it has not sent before. Store them in the same
   * transaction.
   */
  skipRepeated<T>(sender: string, first: number, events: readonly T[]): T[] {
    const seen =
      this.#database.all<{ events: number }>("SELECT events FROM senders WHERE id = ?", sender)[0]?.events ?? 0;
    this.#database.run("REPLACE INTO senders VALUES (?, ?)", sender, Math.max(seen, first + events.length));
    return events.slice(Math.max(0, seen - first));
  }

  record(issueId: string): IssueRecord | undefined {
    return this.#database.documents<IssueRecord>(`${WHOLE_RECORDS} WHERE issue_id = ?`, issueId)[0];
  }

  /** A blank one, if nothing has been stored for the issue. */
  recordOrNew(issue: IssueBrief): IssueRecord {
    return this.record(issue.id) ?? newRecord(issue);
  }

  /** Like `record`, but without the steps' reasons and outputs, which are most of the cost of reading one. */
  storedRecord(issueId: string): IssueRecord | undefined {
    const [row] = this.#database.all<{ json: string }>("SELECT json FROM records WHERE issue_id = ?", issueId);
    if (row === undefined) return undefined;
    if (row.json !== this.#lastRead?.json) this.#lastRead = { json: row.json, record: JSON.parse(row.json) };
    return this.#lastRead.record;
  }

  /** Like `recordOrNew`, for what is asked often and renders no template. */
  recordWithoutOutputs(issue: IssueBrief): IssueRecord {
    return this.storedRecord(issue.id) ?? newRecord(issue);
  }

  /** Gives unfinished work its outputs, since they may decide which agent it needs next. */
  forScheduling(stored: IssueRecord): IssueRecord {
    return isAtRest(stored.standing) || stored.progress.steps.length === 0 ? stored : this.recordOrNew(stored.issue);
  }

  /** The record of the issue that a person means by this identifier. */
  recordByIdentifier(identifier: string): IssueRecord | undefined {
    const sql = `${WHOLE_RECORDS} WHERE identifier = ? ORDER BY updated_at DESC LIMIT 1`;
    return this.#database.documents<IssueRecord>(sql, identifier)[0];
  }

  /** The ids of the issues that the tracker is still owed a write for, the most recently changed first. */
  idsWithPendingWrites(): string[] {
    const sql = `SELECT issue_id FROM records WHERE json_array_length(json, '$.pending_writes') > 0
      ORDER BY updated_at DESC`;
    return this.#database.all<{ issue_id: string }>(sql).map(({ issue_id }) => issue_id);
  }

  /** The records of the issues whose finished work is neither merged nor closed, without their outputs. */
  recordsInLanding(): IssueRecord[] {
    return this.#database.documents("SELECT json FROM records WHERE json_extract(json, '$.landing.state') = 'open'");
  }

  /** Without their outputs, the most recently changed first. */
  records(kind?: Standing["kind"], limit = -1): IssueRecord[] {
    const [where, values] = kind === undefined ? ["", []] : ["WHERE standing = ?", [kind]];
    const sql = `SELECT json FROM records ${where} ORDER BY updated_at DESC LIMIT +?`;
    return this.#database.documents(sql, ...values, limit);
  }

  identifiersWithWorkspace(): string[] {
    const sql = "SELECT identifier FROM records WHERE json ->> '$.workspace.removed' = 0";
    return this.#database.all<{ identifier: string }>(sql).map(({ identifier }) => identifier);
  }

  /** Up to `limit` events after `seq`, oldest first. */
  eventsAfter(seq: number, issueId?: string, limit: number = PAGE): RostrumEvent[] {
    return this.#events("seq > ?", seq, issueId, "ASC", limit);
  }

  /** An issue's events of these types, oldest first. */
  eventsOf(issueId: string, types: readonly EventType[]): RostrumEvent[] {
    const sql =
      "SELECT seq, json FROM events WHERE issue_id = ? AND type IN (SELECT value FROM json_each(?)) ORDER BY seq";
    return this.#database.all<Row>(sql, issueId, JSON.stringify(types)).map(eventOf);
  }

  /** The loading of the workflow that was in force at this event. */
  workflowLoadedBefore(seq: number): EventOf<"workflow_loaded"> | undefined {
    const sql = `SELECT json FROM events WHERE issue_id IS NULL AND type = 'workflow_loaded' AND seq < ?
      ORDER BY seq DESC LIMIT 1`;
    return this.#database.documents<EventOf<"workflow_loaded">>(sql, seq)[0];
  }

  /** The last `limit` events before `seq`, oldest first. */
  eventsBefore(seq: number, issueId: string | undefined, limit: number): RostrumEvent[] {
    return this.#events("seq < ?", seq, issueId, "DESC", limit).reverse();
  }

  /** The latest events of one type that concern no issue, newest first. */
  latestDaemonEvents<T extends EventType>(type: T, limit = 1): EventOf<T>[] {
    const sql = "SELECT json FROM events WHERE issue_id IS NULL AND type = +? ORDER BY seq DESC LIMIT +?";
    return this.#database.documents(sql, type, limit);
  }

  /** The latest pause of each cause and agent, unless it was ended. Its time may have passed. */
  pauses(): Pause[] {
    const sql = `SELECT json, max(seq) FROM events WHERE issue_id IS NULL AND type IN ('paused', 'resumed')
      GROUP BY coalesce(json ->> 'cause', replace(json ->> 'what', 'agents', 'rate_limit')), json ->> 'agent'`;
    const latest = this.#database.documents<EventOf<"paused" | "resumed">>(sql);
    return latest.flatMap((event) => (event.type === "paused" ? pauseOf(event) : []));
  }

  /** What all issues have spent from this time on. */
  spentSince(time: number): Spend {
    const sql = `SELECT json FROM events WHERE type = 'spent' AND at >= ?
      AND seq > coalesce((SELECT seq FROM events WHERE at < ? ORDER BY seq DESC LIMIT 1), 0)`;
    // A day's margin, since a clock that was set back leaves the events out of order.
    const events = this.#database.documents<EventOf<"spent">>(sql, time, time - DAY_MS);
    return events.reduce<Spend>((sum, event) => addSpend(sum, event), NO_SPEND);
  }

  /** The start of an issue's last run, and the loading of the workflow that it ran under. */
  lastRunStart(issueId: string): { started?: EventOf<"run_started">; loaded?: EventOf<"workflow_loaded"> } {
    const sql = "SELECT seq, json FROM events WHERE issue_id = ? AND type = 'run_started' ORDER BY seq DESC LIMIT 1";
    const [started] = this.#database.all<Row>(sql, issueId).map(eventOf);
    return started?.type === "run_started" ? { started, loaded: this.workflowLoadedBefore(started.seq) } : {};
  }

  lastSeq(): number {
    return this.#database.all<{ seq: number | null }>("SELECT max(seq) AS seq FROM events")[0]?.seq ?? 0;
  }

  /** Delivers each later event, in order: this process's as they are stored, other processes' at the next `deliverNewEvents`. */
  subscribe(listener: (event: RostrumEvent) => void): () => void {
    if (this.#listeners.size === 0) this.#delivered = this.lastSeq();
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Delivers the events that listeners have not had. `known` are rows just written, which saves reading them back. */
  deliverNewEvents(known: readonly Row[] = []): void {
    this.#behind = this.#listeners.size > 0;
    // A listener may append; the loop below then delivers that event in its turn.
    if (this.#delivering) return;
    this.#delivering = true;
    try {
      while (this.#behind) {
        const events = known[0]?.seq === this.#delivered + 1 ? known.map(eventOf) : this.eventsAfter(this.#delivered);
        this.#behind = events.length === PAGE;
        for (const event of events) {
          this.#delivered = event.seq;
          for (const listener of this.#listeners) listener(event);
        }
      }
    } finally {
      this.#delivering = false;
    }
  }

  expireTranscripts(now: number = Date.now()): void {
    // The last event always stays, since the next one's `seq` follows from it. The type is asked as well as the flag,
    // because older stores have the flag on events that a record is built from.
    const sql = `DELETE FROM events WHERE transcript AND at < ? AND seq < (SELECT max(seq) FROM events)
      AND type IN (SELECT value FROM json_each(?))`;
    const types = eventTypesWhere(({ stored }) => stored === "transcript");
    const before = now - TRANSCRIPT_DAYS * DAY_MS;
    this.#database.run(sql, before, JSON.stringify(types));
    // A command keeps its exit status and its stderr. Its stdout is also in the event that ends its step or check.
    const withoutStdout = `UPDATE events SET transcript = 0, json = json_set(json, '$.stdout', '')
      WHERE transcript AND at < ? AND type = 'command_finished'`;
    this.#database.run(withoutStdout, before);
  }

  #insert({ issue, event, at }: PendingEvent): Row {
    const issue_id = issue?.id ?? null;
    const { type } = event;
    const json = serializeWithout(this.#secrets, {
      at,
      issue_id,
      issue_identifier: issue?.identifier ?? null,
      ...event,
    });
    const sql = "INSERT INTO events (at, issue_id, type, transcript, json) VALUES (?, ?, ?, ?, ?)";
    const expires = EVENTS[type].stored === "transcript" || type === "command_finished";
    const seq = this.#database.run(sql, at, issue_id, type, Number(expires), json);
    if (event.type === "spent") this.#addSpend(event, at);
    return { seq, json };
  }

  #save({ before, after, at }: Change): void {
    const { issue, standing, progress } = after;
    const steps = progress.steps.map(({ name, status }) => ({ name, status }));
    const json = serializeWithout(this.#secrets, { ...after, progress: { ...progress, steps } });
    // In mid-run the indexed columns stay as they are, and leaving the indexes alone halves the pages written.
    if (standing.kind === "running" && standing === before.standing && issue === before.issue) {
      this.#database.run("UPDATE records SET json = ? WHERE issue_id = ?", json, issue.id);
    } else {
      const sql = "REPLACE INTO records VALUES (?, ?, ?, ?, ?)";
      this.#database.run(sql, issue.id, issue.identifier, standing.kind, at, json);
    }
  }

  #events(range: string, seq: number, issueId: string | undefined, order: string, limit: number): RostrumEvent[] {
    const [where, values] = issueId === undefined ? ["", []] : ["AND issue_id = ?", [issueId]];
    const sql = `SELECT seq, json FROM events WHERE ${range} ${where} ORDER BY seq ${order} LIMIT +?`;
    return this.#database.all<Row>(sql, seq, ...values, limit).map(eventOf);
  }

  #addSpend({ agent, step, usage, cost_usd }: EventOf<"spent">, at: number): void {
    this.#database.run(
      `INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
         input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens,
         total_tokens = total_tokens + excluded.total_tokens, cost_usd = cost_usd + excluded.cost_usd`,
      ...[at - (at % HOUR_MS), agent, step],
      ...[usage.input_tokens, usage.output_tokens, usage.total_tokens].map((count) => Math.round(count ?? 0)),
      cost_usd ?? 0,
    );
  }
}

interface Change {
  readonly before: IssueRecord;
  readonly after: IssueRecord;
  readonly at: number;
}

interface Row {
  readonly seq: number;
  readonly json: string;
}

function eventOf({ seq, json }: Row): RostrumEvent {
  return { seq, ...JSON.parse(json) };
}
