// GitLab has no record of a review. Each note on a line is given as one, and so is each decision that still stands.

import * as z from "zod";
import { optional, optionalText, requiredText, timeSchema } from "../../http/fields.ts";
import type { Remark, Review } from "../../model/landing.ts";
import { remembered } from "../remembered.ts";
import type { RepositoryApi } from "../repository.ts";

/** By the text of the system note that GitLab writes, which is not translated. */
const DECISIONS = new Map<string, Review["decision"]>([
  ["approved this merge request", "approved"],
  ["requested changes", "changes_requested"],
]);
/** A reviewer's states after a request for changes was withdrawn or replaced, or a new review was asked for. */
const WITHDRAWN = ["unreviewed", "approved", "unapproved"];
/** The note of an approval is written in the background, and so may follow a push that the approval came before. */
const NOTE_DELAY_MS = 10_000;

export const userSchema = z.object({ id: z.int(), username: requiredText });
export const noteSchema = z.object({
  id: z.int(),
  body: z.string(),
  author: userSchema,
  created_at: timeSchema,
  system: z.boolean(),
  internal: z.boolean().catch(false),
  resolved: z.boolean().catch(false),
  position: optional(
    z.object({
      new_path: optionalText,
      old_path: optionalText,
      new_line: optional(z.int()),
      old_line: optional(z.int()),
    }),
  ),
});
const discussionSchema = z.object({ notes: z.array(noteSchema) });
const versionSchema = z.object({ head_commit_sha: optionalText, created_at: timeSchema });
const approvalsSchema = z.object({
  approved_by: z.array(z.object({ user: userSchema, approved_at: optional(timeSchema) })),
});
const reviewerSchema = z.object({ user: userSchema, state: optionalText });

type Note = z.infer<typeof noteSchema>;
type Version = z.infer<typeof versionSchema>;

/** What the notes do not say. */
interface Facts {
  /** The heads that the request has had, the oldest first. */
  readonly versions: readonly Version[];
  readonly approvals: z.infer<typeof approvalsSchema>["approved_by"];
  readonly reviewers: readonly z.infer<typeof reviewerSchema>[];
}

export function gitlabReviews(repository: RepositoryApi): (number: number) => Promise<Review[]> {
  // Versions matter only for the time of a note, so they are read again only after a new one.
  const versionsAfter = remembered(Infinity, async (path: string, _lastNote: number) =>
    (await repository.all(`${path}/versions`, versionSchema)).toSorted((a, b) => a.created_at - b.created_at),
  );
  const isBot = remembered(Infinity, async (id: number) => {
    const user = await repository.api.call({ path: `/users/${id}` }, z.object({ bot: z.boolean() }));
    return user.bot;
  });
  const toRemark = async ({ author, body }: Note): Promise<Remark> => ({
    author: author.username,
    byBot: await isBot(author.id),
    text: body,
  });

  return async (number) => {
    const path = `/merge_requests/${number}`;
    const discussions = await repository.all(`${path}/discussions`, discussionSchema);
    const notes = discussions.flatMap((discussion) => discussion.notes).toSorted((a, b) => a.id - b.id);
    const threads = discussions
      .map((discussion) => discussion.notes.filter((note) => !note.system && !note.internal))
      .filter((thread) => !thread.every((note) => note.resolved));
    const onLines = threads.filter(([first]) => first?.position);
    const decided = notes.filter((note) => note.system && DECISIONS.has(note.body));
    if (onLines.length === 0 && decided.length === 0) return [];

    const latest = [...new Map(decided.map((note) => [note.author.id, note])).values()];
    // An approval can be reset, and a request for changes withdrawn, without a note. So neither is remembered.
    const facts: Facts = {
      approvals: latest.every(asksForChanges)
        ? []
        : (await repository.get(`${path}/approvals`, approvalsSchema)).approved_by,
      reviewers: latest.some(asksForChanges) ? await repository.all(`${path}/reviewers`, reviewerSchema) : [],
      versions: await versionsAfter(path, notes.at(-1)?.id ?? 0),
    };
    const reviews: Review[] = [];
    for (const thread of onLines) {
      const position = thread[0]?.position;
      const place = {
        path: position?.new_path ?? position?.old_path ?? "",
        line: position?.new_line ?? position?.old_line ?? null,
      };
      const before: Remark[] = [];
      for (const note of thread) {
        const remark = await toRemark(note);
        const comments = [{ ...place, text: note.body, thread: [...before] }];
        const commit = headAt(facts, note.created_at);
        reviews.push({ ...remark, text: "", id: String(note.id), decision: "commented", commit, comments });
        before.push(remark);
      }
    }
    const general = threads.filter((thread) => !onLines.includes(thread)).flat();
    for (const note of latest) {
      const decision = decisionInForce(note, facts);
      if (decision === undefined) continue;
      const text = decision.decision === "approved" ? "" : reasonsFor(note, decided, general);
      reviews.push({ ...(await toRemark(note)), ...decision, text, id: String(note.id), comments: [] });
    }
    return reviews.toSorted((a, b) => Number(a.id) - Number(b.id));
  };
}

function asksForChanges({ body }: Note): boolean {
  return DECISIONS.get(body) === "changes_requested";
}

/** Undefined if the decision was withdrawn or reset. */
function decisionInForce(note: Note, facts: Facts): Pick<Review, "decision" | "commit"> | undefined {
  const { author, created_at } = note;
  if (asksForChanges(note)) {
    // Its author need not be listed as a reviewer, and may have gone on to write more comments.
    const withdrawn = facts.reviewers.some(
      ({ user, state }) => user.id === author.id && WITHDRAWN.includes(state ?? ""),
    );
    return withdrawn ? undefined : { decision: "changes_requested", commit: headAt(facts, created_at) };
  }
  const approval = facts.approvals.find(({ user }) => user.id === author.id);
  if (approval === undefined) return undefined;
  if (approval.approved_at !== null) return { decision: "approved", commit: headAt(facts, approval.approved_at) };
  // An older GitLab does not say when it was given.
  const [earliest, latest] = [headAt(facts, created_at - NOTE_DELAY_MS), headAt(facts, created_at)];
  const certain = latest === (earliest ?? facts.versions[0]?.head_commit_sha);
  return { decision: "approved", commit: certain ? latest : null };
}

function headAt({ versions }: Facts, time: number): string | null {
  return versions.findLast(({ created_at }) => created_at < time)?.head_commit_sha ?? null;
}

/** A review's summary is a plain note. So the reasons are the plain notes of its author since their decision before. */
function reasonsFor({ id, author }: Note, decided: readonly Note[], general: readonly Note[]): string {
  const earlier = (note: Note): boolean => note.author.id === author.id && note.id < id;
  const since = decided.findLast(earlier)?.id ?? 0;
  return general
    .filter((note) => earlier(note) && note.id > since)
    .map((note) => note.body)
    .join("\n\n");
}
