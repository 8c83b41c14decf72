import * as z from "zod";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import { setNewest } from "../../model/grouping.ts";
import type { LineComment, Remark, Review } from "../../model/landing.ts";
import type { RepositoryApi } from "../repository.ts";

/** The account as which Actions jobs write. */
const ACTIONS_USER_ID = -2;
const CACHED_REQUESTS = 1000;

const DECISIONS = new Map<string, Review["decision"]>([
  ["APPROVED", "approved"],
  ["REQUEST_CHANGES", "changes_requested"],
  ["COMMENT", "commented"],
]);

/** Nobody can register the name that Gitea gives a deleted account. */
export const userSchema = optional(z.object({ id: z.int(), login: requiredText })).transform((user) => ({
  author: user?.login ?? "Ghost",
  byBot: user?.id === ACTIONS_USER_ID,
}));

const reviewSchema = z.object({
  id: z.int(),
  user: userSchema,
  state: z.string(),
  body: z.string(),
  commit_id: optionalText,
  dismissed: z.boolean(),
  comments_count: z.int(),
  updated_at: z.string(),
  html_url: optionalText,
});
const commentSchema = z.object({
  id: z.int(),
  user: userSchema,
  body: z.string(),
  path: z.string(),
  /** The line on the new side, or 0 for a comment on the old side. */
  position: z.int(),
  original_position: z.int(),
  /** The commit that last changed the line. */
  commit_id: optionalText,
  resolver: optional(z.object({})),
  pull_request_review_id: z.int(),
});
const eventSchema = z.object({ type: z.string(), review_id: optional(z.int()) });

type ReviewRecord = z.infer<typeof reviewSchema>;
type CommentRecord = z.infer<typeof commentSchema>;

/** What was read of one request. */
interface Known {
  /** By review, the one that was read longest ago first. */
  readonly comments: Map<number, { readonly version: string; readonly records: CommentRecord[] }>;
  /** By review, whether somebody dismissed it. */
  readonly dismissedByHand: Map<number, boolean>;
}

/** Reads reviews. Gitea gives each review's line comments in a call of their own, so those are kept between readings. */
export class ReviewReader {
  readonly #repository: RepositoryApi;
  readonly #known = new Map<number, Known>();

  constructor(repository: RepositoryApi) {
    this.#repository = repository;
  }

  async read(number: number): Promise<Review[]> {
    const all = await this.#repository.all(`/pulls/${number}/reviews`, reviewSchema);
    const submitted = all.filter((review) => DECISIONS.has(review.state));
    const known = this.#knownOf(number);
    const comments = await this.#comments(number, submitted, known);
    const replaced = await this.#replaced(number, submitted, known);
    return assemble(submitted, comments, (review) => !review.dismissed || replaced.includes(review));
  }

  async #comments(number: number, reviews: readonly ReviewRecord[], known: Known): Promise<CommentRecord[]> {
    const versionOf = (review: ReviewRecord): string => `${review.comments_count} ${review.updated_at}`;
    const commented = reviews.filter((review) => review.comments_count > 0);
    for (const id of known.comments.keys())
      if (!commented.some((review) => review.id === id)) known.comments.delete(id);
    // Resolving a conversation and editing a comment show nowhere else, so each reading also renews the oldest entry.
    const [oldest] = known.comments.keys();
    const comments: CommentRecord[] = [];
    for (const review of commented) {
      let entry = known.comments.get(review.id);
      if (entry?.version !== versionOf(review) || review.id === oldest) {
        const records = await this.#repository.get(
          `/pulls/${number}/reviews/${review.id}/comments`,
          z.array(commentSchema),
        );
        entry = { version: versionOf(review), records };
        known.comments.delete(review.id);
        known.comments.set(review.id, entry);
      }
      comments.push(...entry.records);
    }
    return comments.sort((a, b) => a.id - b.id);
  }

  /**
   * Gitea marks a person's decision as dismissed when they make another. If both ask for changes, what the first asked
   * for still stands. Only the timeline tells that from a dismissal by hand.
   */
  async #replaced(
    number: number,
    reviews: readonly ReviewRecord[],
    { dismissedByHand }: Known,
  ): Promise<ReviewRecord[]> {
    const asking = reviews.filter((review) => review.state === "REQUEST_CHANGES");
    const stillAsking = new Set(asking.filter((review) => !review.dismissed).map((review) => review.user.author));
    const candidates = asking.filter((review) => review.dismissed && stillAsking.has(review.user.author));
    if (candidates.some(({ id }) => !dismissedByHand.has(id))) {
      // Without a page, the whole timeline comes at once. Its pages could not be followed: it has no true count.
      const events = await this.#repository.get(`/issues/${number}/timeline`, z.array(eventSchema));
      const dismissed = events.filter((event) => event.type === "dismiss_review").map((event) => event.review_id);
      for (const { id } of candidates) dismissedByHand.set(id, dismissed.includes(id));
    }
    return candidates.filter(({ id }) => !dismissedByHand.get(id));
  }

  #knownOf(number: number): Known {
    const known = this.#known.get(number) ?? { comments: new Map(), dismissedByHand: new Map() };
    setNewest(this.#known, number, known, CACHED_REQUESTS);
    return known;
  }
}

/**
 * Gitea files a reply under the review that it answers, whoever wrote it and when. Here it becomes a review of its own,
 * so that it has its own author and a new id.
 */
function assemble(
  reviews: readonly ReviewRecord[],
  comments: readonly CommentRecord[],
  stands: (review: ReviewRecord) => boolean,
): Review[] {
  const entries: { readonly order: number; readonly review: Review }[] = [];
  const unresolved = (comment: CommentRecord): LineComment[] => lineComment(comment, comments);
  let order = 0;
  for (const record of reviews) {
    // A review's link names its entry in the timeline, whose id is from the same sequence as those of comments.
    const entryId = /#issuecomment-(\d+)$/.exec(record.html_url ?? "")?.[1];
    order = entryId === undefined ? order : Number(entryId);
    const filed = comments.filter((comment) => comment.pull_request_review_id === record.id);
    const isReply = (comment: CommentRecord): boolean =>
      comment.user.author !== record.user.author || (entryId !== undefined && comment.id > order);
    const decision = DECISIONS.get(record.state);
    if (decision !== undefined && stands(record)) {
      const own = filed.filter((comment) => !isReply(comment)).flatMap(unresolved);
      const commit = record.commit_id || null;
      entries.push({ order, review: { ...remark(record), id: `${record.id}`, decision, commit, comments: own } });
    }
    for (const reply of filed.filter(isReply)) {
      const review = { ...reply.user, text: "", id: `reply-${reply.id}`, commit: null, comments: unresolved(reply) };
      entries.push({ order: reply.id, review: { ...review, decision: "commented" } });
    }
  }
  return entries.sort((a, b) => a.order - b.order).map((entry) => entry.review);
}

/** Nothing if the comment's conversation is resolved. Gitea has no id for a conversation: it is a place in a file. */
function lineComment(comment: CommentRecord, all: readonly CommentRecord[]): LineComment[] {
  const { path, position, original_position } = comment;
  const here = all.filter(
    (other) => other.path === path && other.position === position && other.original_position === original_position,
  );
  // Once a line has changed, a new review's comment on it starts a conversation that an earlier resolving does not cover.
  const isSameLine = (other: CommentRecord): boolean =>
    other.commit_id === comment.commit_id || other.pull_request_review_id === comment.pull_request_review_id;
  if (here.some((other) => other.resolver !== null && other.id <= comment.id && isSameLine(other))) return [];
  const thread = here.filter((other) => other.id < comment.id).map(remark);
  return [{ path, line: position || original_position || null, text: comment.body, thread }];
}

function remark({ user, body }: ReviewRecord | CommentRecord): Remark {
  return { ...user, text: body };
}
