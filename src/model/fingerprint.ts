import { createHash, timingSafeEqual } from "node:crypto";
import { type Issue, normalizeName } from "./issue.ts";

/** 64 bits of SHA-256, in hexadecimal. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

/** A run asks for the same digest of the same issue at every step. */
function keptByIssue(fields: (issue: Issue) => unknown[]): (issue: Issue) => string {
  const kept = new WeakMap<Issue, string>();
  return (issue) => {
    const known = kept.get(issue) ?? digest(JSON.stringify(fields(issue)));
    kept.set(issue, known);
    return known;
  };
}

/** Differs exactly when the issue has changed in a way that calls for rework. Stored, so its form is fixed. */
export const fingerprint: (issue: Issue) => string = keptByIssue(({ title, description, state, labels }) => [
  title,
  description,
  normalizeName(state),
  labels.toSorted(),
]);

/** Identifies the words that `create_review` judged. Stored, so its form is fixed. */
export const wording: (issue: Issue) => string = keptByIssue(({ title, description }) => [title, description]);

/** Compares in constant time. `timingSafeEqual` needs inputs of equal length, which hashes are. */
export function isSameSecret(given: string, expected: string): boolean {
  const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(hashOf(given), hashOf(expected));
}
