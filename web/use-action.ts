// Steering from the page. An action applies only to the state of the issue that the person has seen.
import { useEffect, useState } from "preact/hooks";
import type { IssueView } from "../src/server/api/issue.ts";
import { issuePath, request } from "./api.ts";

/** Longer than the two clicks of a slow double click are apart. */
const SETTLE_MS = 1000;

/**
 * Asks for an action on the issue as it was `seen`, and gives what was done, in words. It throws if the issue has
 * changed since, so a form passes the issue as it was when the form opened.
 */
export async function act(seen: IssueView, action: string, body: object = {}): Promise<string> {
  const path = `${issuePath(seen.issue_identifier)}/${action}`;
  return (await request<{ message: string }>(path, { ...body, version: seen.version })).message;
}

/** False for a moment after `shown` changes: a click that comes then was aimed at what was there before. */
export function useSettled(shown: string): boolean {
  const [settled, setSettled] = useState<string | null>(shown);
  useEffect(() => {
    if (settled === shown) return;
    setSettled(null);
    const timer = setTimeout(() => setSettled(shown), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return settled === shown;
}
