// Whose comments and reviews may reach an agent. Adapters report what their service says, and the rule is only here.
import { includesName } from "../model/issue.ts";
import type { IssueComment } from "./tracker.ts";

/** A comment as a service gave it, whoever wrote it. */
export interface UncheckedComment extends Omit<IssueComment, "author"> {
  /** Null when the service names no account. */
  readonly author: string | null;
  /** False for a system note, for what a bot or an app posted, and for what was imported, synced or mailed in. */
  readonly byPerson: boolean;
}

/** What a service knows of its accounts. A question that it cannot answer rejects. */
export interface Accounts {
  /** The name of the token's own account. */
  self(): Promise<string>;
  /** On a forge, whether the account may push. Elsewhere, whether it is a full member. */
  isMember(author: string): Promise<boolean>;
  /** For a service whose comments do not show it. */
  isBot?(author: string): Promise<boolean>;
}

/** The comments that trusted people wrote, in the order given. */
export async function keepTrusted(
  comments: readonly UncheckedComment[],
  accounts: Accounts,
  allowedAuthors: readonly string[] | null,
): Promise<IssueComment[]> {
  const written = comments.flatMap(({ id, author, text, byPerson }) =>
    byPerson && author !== null && text.trim() !== "" ? [{ id, author, text }] : [],
  );
  const authors = written.map(({ author }) => author);
  const trusted = await trustedAuthors(authors, accounts, allowedAuthors);
  // A comment can come twice if the list changes while it is paged.
  const byId = new Map(written.map((comment) => [comment.id, comment]));
  return [...byId.values()].filter(({ author }) => trusted.has(author));
}

/** Those of these authors whose words may reach an agent. Each is asked about once. */
export async function trustedAuthors(
  authors: readonly string[],
  accounts: Accounts,
  allowedAuthors: readonly string[] | null,
): Promise<Set<string>> {
  const trusted = new Set<string>();
  if (authors.length === 0) return trusted;
  const self = await accounts.self();
  for (const author of new Set(authors)) {
    // Rostrum and its agents write through the token, so an agent could otherwise instruct itself.
    if (includesName([self], author)) continue;
    const admitted = allowedAuthors === null ? await accounts.isMember(author) : includesName(allowedAuthors, author);
    if (admitted && !(await accounts.isBot?.(author))) trusted.add(author);
  }
  return trusted;
}
