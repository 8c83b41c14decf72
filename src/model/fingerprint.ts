import { createHash, timingSafeEqual } from "node:crypto";
import { type Issue, normalizeName } from "./issue.ts";

/** 64 bits of SHA-256, in hexadecimal. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

const fingerprints = new WeakMap<Issue, string>();

/** Differs exactly when the issue has changed in a way that calls for rework. Stored, so its form is fixed. */
export function fingerprint(issue: Issue): string {
  const known =
    fingerprints.get(issue) ??
    digest(JSON.stringify([issue.title, issue.description, normalizeName(issue.state), issue.labels.toSorted()]));
  fingerprints.set(issue, known);
  return known;
}

/** Identifies the words that `create_review` judged. Stored, so its form is fixed. */
export function wording(issue: Issue): string {
  return digest(JSON.stringify([issue.title, issue.description]));
}

/** Compares in constant time. `timingSafeEqual` needs inputs of equal length, which hashes are. */
export function isSameSecret(given: string, expected: string): boolean {
  const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(hashOf(given), hashOf(expected));
}
