import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import type { IssueRecord } from "../model/record.ts";
import { Database } from "./database.ts";

/** Long enough to outlast another process's `isLocked`. */
const LOCK_TIMEOUT_MS = 1000;
const RETRY_MS = 20;
const EXCLUSIVE = "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE";

/**
 * Takes the one lock that `run` and `serve` share, and returns a function that releases it. It is a lock on a file, so
 * the system frees it when its holder dies.
 */
export function takeLock(storeFile: string): () => void {
  const lock = tryLock(storeFile, LOCK_TIMEOUT_MS, EXCLUSIVE);
  if (lock) return () => lock.close();
  throw new RostrumError(
    "already_running",
    "another Rostrum is already working this workflow; `rostrum status` shows what it is doing",
  );
}

/** Takes the lock by which `attach` holds an issue, and returns a function that releases it. Undefined if it is taken. */
export function takeIssueLock(storeFile: string, issueId: string): (() => void) | undefined {
  const lock = tryLock(issueLockName(storeFile, issueId), LOCK_TIMEOUT_MS, EXCLUSIVE);
  return lock && (() => lock.close());
}

/** Whether an `attach` that is still alive holds the issue. */
export function isAttached(storeFile: string, { issue, hold }: IssueRecord): boolean {
  return hold !== undefined && isLocked(issueLockName(storeFile, issue.id));
}

function issueLockName(storeFile: string, issueId: string): string {
  return `${storeFile}.attach-${digest(issueId)}`;
}

/** Does `work` once no other process holds the lock of this name. */
export async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
  for (; ; await sleep(RETRY_MS)) {
    const lock = tryLock(name, 0, EXCLUSIVE);
    if (lock) return work().finally(() => lock.close());
  }
}

/** Only reads, so two processes that check at once do not mistake each other for the holder. */
export function isLocked(storeFile: string): boolean {
  const probe = tryLock(storeFile, 0, "SELECT 1 FROM sqlite_schema");
  probe?.close();
  return probe === undefined;
}

function tryLock(storeFile: string, timeoutMs: number, sql: string): Database | undefined {
  const lock = new Database(`${storeFile}.lock`, timeoutMs);
  try {
    lock.exec(sql);
    return lock;
  } catch (error) {
    lock.close();
    if (codeOf(error) === "store_busy") return undefined;
    throw error;
  }
}
