import { DatabaseSync } from "@photostructure/sqlite";
import { messageOf, OperationError } from "../model/error.ts";
import { requireDescriptors } from "../process/descriptors.ts";

type Value = string | number | null;
type Statement = ReturnType<InstanceType<typeof DatabaseSync>["prepare"]>;

/** An error of SQLite's, with advice. */
export class StoreError extends OperationError {
  override readonly name: string = "StoreError";

  constructor(file: string, cause: unknown) {
    const reason = messageOf(cause);
    if (/is locked/.test(reason)) super("store_busy", `another process holds ${file}`, { cause });
    else if (/disk is full|disk I\/O error/.test(reason)) {
      super("store_unwritable", `cannot write to ${file} (${reason}); free some disk space, then start again`, {
        cause,
      });
    } else if (/malformed|not a database/.test(reason)) {
      const advice = "restore it from a backup, or move it aside to start afresh";
      super("store_damaged", `${file} is damaged (${reason}) and was left as it is; ${advice}`, { cause });
    } else super("store_error", `cannot use ${file}: ${reason}`, { cause });
  }
}

/** What a connection does when another process holds the file for longer than SQLite itself waits. */
export interface BusyPolicy {
  /** Whether to try again, after `waitedMs` in all. The wait blocks the thread, so nothing unrecorded can happen. */
  keepWaiting(waitedMs: number): boolean;
  /** The statement has succeeded after a wait. This must not use the connection. */
  onFree(waitedMs: number): void;
}

/**
 * One SQLite connection. SQLite cuts a text at a NUL, so users' text is stored inside JSON. It also compiles a statement
 * again for each value of a parameter that is a `LIMIT`, or that could select a partial index. Writing `+?` prevents that.
 */
export class Database {
  readonly file: string;
  readonly #connection: InstanceType<typeof DatabaseSync>;
  readonly #whenBusy: BusyPolicy | undefined;
  readonly #statements = new Map<string, Statement>();
  /** What to call once the current transaction has committed. Undefined outside a transaction. */
  #afterCommit: (() => void)[] | undefined;

  constructor(file: string, busyTimeoutMs: number, whenBusy?: BusyPolicy) {
    this.file = file;
    this.#whenBusy = whenBusy;
    try {
      this.#connection = new DatabaseSync(file, { timeout: busyTimeoutMs });
    } catch (error) {
      // SQLite does not say why it could not open a file, and a lack of descriptors is no fault of the store's.
      requireDescriptors(1);
      throw new StoreError(file, error);
    }
  }

  exec(sql: string): void {
    this.#execute(() => this.#connection.exec(sql));
  }

  /** Gives the id of the row inserted, if any. */
  run(sql: string, ...values: Value[]): number {
    return this.#execute(() => Number(this.#prepare(sql).run(...values).lastInsertRowid));
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#execute(() => this.#prepare(sql).all(...values));
  }

  /** The parsed `json` column of each row. */
  documents<T>(sql: string, ...values: Value[]): T[] {
    return this.all<{ json: string }>(sql, ...values).map(({ json }) => JSON.parse(json));
  }

  /** All of `work` or none of it, with other writers kept out. An inner transaction joins the outer one. */
  transaction<T>(work: () => T): T {
    if (this.#afterCommit) return work();
    this.run("BEGIN IMMEDIATE");
    const callbacks: (() => void)[] = [];
    this.#afterCommit = callbacks;
    let result: T;
    try {
      result = work();
      this.run("COMMIT");
    } catch (error) {
      // After some errors, a full disk among them, SQLite has rolled back by itself.
      if (this.#connection.isTransaction) this.exec("ROLLBACK");
      throw error;
    } finally {
      this.#afterCommit = undefined;
    }
    for (const callback of callbacks) callback();
    return result;
  }

  /** To be called in a transaction. `callback` is not called if that is rolled back. */
  afterCommit(callback: () => void): void {
    this.#afterCommit?.push(callback);
  }

  close(): void {
    try {
      // The driver closes only once its statements are collected. Until then the file alone would not be a backup.
      this.#connection.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Another process is using the write-ahead log. It stays, and the next connection reads it.
    }
    this.#connection.close();
  }

  #prepare(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #execute<T>(work: () => T): T {
    const began = performance.now();
    for (let waited = false; ; waited = true) {
      try {
        const result = work();
        if (waited) this.#whenBusy?.onFree(performance.now() - began);
        return result;
      } catch (cause) {
        const error = new StoreError(this.file, cause);
        // Inside a transaction we hold a lock ourselves, which the other process may be waiting for.
        const canWait = error.code === "store_busy" && !this.#connection.isTransaction;
        if (!canWait || !this.#whenBusy?.keepWaiting(performance.now() - began)) throw error;
      }
    }
  }
}
