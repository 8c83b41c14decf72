import type { EventPayload } from "./event.ts";
import { isMap } from "./json.ts";
import { SHORTEST_SECRET } from "./limits.ts";
import type { IssueRecord } from "./record.ts";

/** Fields that hold what a person, an agent or a program said. Secrets are blanked in all that is inside them. */
const FREE_TEXT = [
  "cause",
  "command",
  "description",
  "detail",
  "error",
  "failure",
  "feedback",
  "input",
  "message",
  "messages",
  "notes",
  "output",
  "prior_failure",
  "prompt",
  "public_reason",
  "reason",
  "rendered",
  "snapshot",
  "source_line",
  "stderr",
  "stdout",
  "summary",
  "text",
  "title",
  "urgent_messages",
  "vars",
  "why",
] as const;

/**
 * Fields by which something is found or compared. They are kept whole: a value that is taken for a secret may also be
 * the name of the repository, and so a part of every path.
 */
const STRUCTURAL = [
  "accepted",
  "agent",
  "answered_head",
  "answered_reviews",
  "assignee_id",
  "author",
  "base",
  "base_ref",
  "basis",
  "batch_id",
  "branch",
  "branch_name",
  "call_id",
  "causes",
  "cleared_wording",
  "code",
  "comments_read",
  "commit",
  "created_at",
  "decision",
  "described",
  "digest",
  "earlier_checks",
  "event",
  "file",
  "fingerprint",
  "finished",
  "head",
  "hold",
  "host",
  "id",
  "identifier",
  "ids",
  "issue_id",
  "issue_identifier",
  "kind",
  "labels",
  "merge",
  "mode",
  "name",
  "native_ref",
  "next_step",
  "path",
  "phase",
  "pull_request",
  "queued",
  "rejections",
  "reply_to",
  "reviews",
  "round_step",
  "run_id",
  "saved",
  "schedule",
  "session_id",
  "severity",
  "state",
  "status",
  "step",
  "subject",
  "terms",
  "to",
  "type",
  "updated_at",
  "url",
  "variable",
  "what",
  "wording",
  "workflow_digest",
  // In a worker's calls. `lastSeen` is not stored, and its fingerprint must match the tracker's issue.
  "lastSeen",
  "method",
  "ticket",
] as const;

type Listed = (typeof FREE_TEXT | typeof STRUCTURAL)[number];

/** The names of the fields in `T`, at any depth, that can hold a string and are in neither list. */
type Unlisted<T> = T extends readonly (infer Item)[]
  ? Unlisted<Item>
  : T extends object
    ? { [Key in Exclude<keyof T, Listed>]: UnlistedIn<Key, NonNullable<T[Key]>> }[Exclude<keyof T, Listed>]
    : never;
type UnlistedIn<Key, Value> = Value extends string | readonly string[]
  ? Key
  : string extends keyof Value
    ? Key
    : Unlisted<Value>;

/** A new field of an event or a record does not compile until it is in one of the lists above. */
const IS_FREE_TEXT: ReadonlyMap<string, boolean> & Record<Unlisted<EventPayload | IssueRecord>, never> = new Map([
  ...FREE_TEXT.map((name) => [name, true] as const),
  ...STRUCTURAL.map((name) => [name, false] as const),
]);

/** The JSON of an event, a record or a call that holds them, with these values blanked in its free text. */
export function serializeWithout(secrets: Iterable<string>, value: object): string {
  const json = JSON.stringify(value);
  const present = [...secrets].filter(
    (secret) => secret.length >= SHORTEST_SECRET && json.includes(JSON.stringify(secret).slice(1, -1)),
  );
  if (present.length === 0) return json;
  // The longest first, or blanking a secret that is part of another would leave the rest of that one.
  present.sort((a, b) => b.length - a.length);

  function blank(part: unknown, inFreeText: boolean): unknown {
    if (typeof part === "string") return present.reduce((text, secret) => text.replaceAll(secret, "[secret]"), part);
    if (Array.isArray(part)) return part.map((item) => blank(item, inFreeText));
    if (!isMap(part)) return part;
    const fields = Object.entries(part).map(([name, field]) => {
      const isFreeText = inFreeText || IS_FREE_TEXT.get(name);
      return [name, isFreeText === false ? field : blank(field, isFreeText ?? false)];
    });
    return Object.fromEntries(fields);
  }
  return JSON.stringify(blank(value, false));
}
