import * as z from "zod";
import { optional, optionalText, requiredText, timeSchema } from "../../http/fields.ts";
import type { LineComment, Remark, Review } from "../../model/landing.ts";
import type { RepositoryApi } from "../repository.ts";
import type { GithubGraphql } from "./graphql.ts";

/** The other states are `PENDING` and `DISMISSED`. */
const DECISIONS = new Map<string, Review["decision"]>([
  ["APPROVED", "approved"],
  ["CHANGES_REQUESTED", "changes_requested"],
  ["COMMENTED", "commented"],
]);

export const writtenSchema = z.object({
  user: z.object({ login: requiredText, type: requiredText }).nullable(),
  body: optionalText,
});
const reviewSchema = writtenSchema
  .extend({
    id: z.int(),
    state: requiredText,
    commit_id: optionalText,
    submitted_at: optional(timeSchema),
  })
  .refine(({ state, submitted_at }) => state === "PENDING" || submitted_at !== null, {
    path: ["submitted_at"],
    error: "a submitted review must have a time",
  });
const commentSchema = writtenSchema.extend({
  id: z.int(),
  pull_request_review_id: optional(z.int()),
  /** The first comment of its thread. */
  in_reply_to_id: optional(z.int()),
  path: z.string(),
  /** Null once the line has changed. */
  line: optional(z.int()),
  original_line: optional(z.int()),
});

export async function githubReviews(
  repository: RepositoryApi,
  graphql: GithubGraphql,
  number: number,
): Promise<Review[]> {
  // Reviews are read before comments, so that none is seen without its comments.
  const reviews = await repository.all(`/pulls/${number}/reviews`, reviewSchema);
  if (reviews.length === 0) return [];
  const comments = await repository.all(`/pulls/${number}/comments`, commentSchema);
  const resolved = new Set(comments.length === 0 ? [] : await graphql.resolvedThreads(number));
  const submitted = new Set<number | null>(reviews.filter(({ state }) => state !== "PENDING").map(({ id }) => id));

  const threads = new Map<number, readonly Remark[]>();
  const byReview = new Map<number | null, LineComment[]>();
  for (const comment of comments.toSorted((a, b) => a.id - b.id)) {
    const { id, in_reply_to_id, pull_request_review_id: review, path, line, original_line } = comment;
    const first = in_reply_to_id ?? id;
    if (resolved.has(first) || !submitted.has(review)) continue;
    const [thread, remark] = [threads.get(first) ?? [], toRemark(comment)];
    threads.set(first, [...thread, remark]);
    const lineComment = { path, line: line ?? original_line, text: remark.text, thread };
    byReview.set(review, [...(byReview.get(review) ?? []), lineComment]);
  }
  const inOrder = reviews
    .filter(({ id }) => submitted.has(id))
    .toSorted((a, b) => (a.submitted_at ?? 0) - (b.submitted_at ?? 0));
  return inOrder.flatMap(({ id, state, commit_id: commit, ...written }, index) => {
    // An approval does not come back when its author's later decision is dismissed. Its comments still stand.
    const isWithdrawn =
      state === "APPROVED" &&
      inOrder
        .slice(index + 1)
        .some((later) => later.user?.login === written.user?.login && !DECISIONS.has(later.state));
    const decision = isWithdrawn ? "commented" : DECISIONS.get(state);
    if (decision === undefined) return [];
    return [{ ...toRemark(written), id: String(id), decision, commit, comments: byReview.get(id) ?? [] }];
  });
}

/** An app's login ends in `[bot]`, which no person's can. A deleted account is shown as `ghost`. */
export function toRemark({ user, body }: z.infer<typeof writtenSchema>): Remark {
  return { author: user?.login ?? "ghost", byBot: user?.type === "Bot", text: body ?? "" };
}
