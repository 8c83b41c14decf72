import { LocalIssues, type ReviewedIssue, type SavedIssue, SUPERSEDED } from "../daemon/local-issues.ts";
import { localTrackerOf, type WorkflowContext } from "../daemon/workflow-context.ts";
import { RostrumError } from "../model/error.ts";
import { wording } from "../model/fingerprint.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import type { Env } from "../process/environment.ts";
import { CANCELED_STATE, DRAFT_STATE, type IssueDraft } from "../trackers/local.ts";
import type { CanceledCreation, CreatedIssue } from "./api/issue.ts";

/** A canceled request matters only while it could still be on its way. */
const MOST_CANCELED = 1000;

/** Names a request to create an issue. Those with the same `key` make one issue between them. */
interface Creation {
  readonly key: string;
  /** Tells them apart, so that canceling one does not refuse the next. */
  readonly attempt?: string;
}

interface RunningReview {
  readonly issueId: string;
  readonly stop: AbortController;
  readonly result: Promise<ReviewedIssue>;
}

/** What outlasts one request about a local issue: the runs of `create_review`, and the creations that were canceled. */
export class LocalIssueRequests {
  readonly #env: Env;
  readonly #closing = new AbortController();
  readonly #reviews = new Set<RunningReview>();
  #canceled: readonly Creation[] = [];

  constructor(env: Env) {
    this.#env = env;
  }

  issuesOf(context: WorkflowContext): LocalIssues {
    return new LocalIssues(context, this.#env, this.#closing.signal);
  }

  /** An issue that the same key has made is given again or, if it was canceled unworked, taken up anew. */
  async create(context: WorkflowContext, draft: IssueDraft, creation?: Creation): Promise<CreatedIssue> {
    const { key, attempt } = creation ?? {};
    const issues = this.issuesOf(context);
    if (this.#canceled.some((each) => each.key === key && each.attempt === attempt)) {
      throw new RostrumError("not_steerable", "the creation was canceled, so no issue was made");
    }
    const earlier = key === undefined ? undefined : createdWith(context, key);
    if (earlier && !(earlier.state === CANCELED_STATE && !hasRun(context, earlier))) {
      const reviewed = await this.#reviewsOf(earlier.id).at(-1)?.result;
      return { issue: earlier, review: null, ...reviewed, differs: differs(earlier, draft) };
    }
    const saved = earlier ? issues.resubmit(earlier.id, draft) : issues.add(draft, key && sourceOf(key));
    return { ...(await this.review(context, saved)), differs: false };
  }

  /** Only a draft is certain not to have started, so for any other issue it is too late. */
  cancelCreation(context: WorkflowContext, creation: Creation): CanceledCreation {
    const tracker = localTrackerOf(context);
    const outcome = context.store.transaction((): CanceledCreation => {
      const issue = createdWith(context, creation.key);
      if (issue === undefined) return { canceled: true, issue: null };
      const canceled = (issue.state === DRAFT_STATE || issue.state === CANCELED_STATE) && !hasRun(context, issue);
      return { canceled, issue: canceled ? tracker.update(issue.id, { state: CANCELED_STATE }) : issue };
    });
    if (!outcome.canceled) return outcome;
    // The request to cancel may have overtaken the one to create.
    this.#canceled = [...this.#canceled, creation].slice(-MOST_CANCELED);
    if (outcome.issue) this.stopReviews(outcome.issue.identifier);
    return outcome;
  }

  /** A review of the issue that is under way is stopped, since this one judges newer words. */
  review(context: WorkflowContext, saved: SavedIssue): Promise<ReviewedIssue> {
    if (saved.wanted !== null) this.stopReviews(saved.issue.id);
    const stop = new AbortController();
    const issues = new LocalIssues(context, this.#env, AbortSignal.any([stop.signal, this.#closing.signal]));
    const running = { issueId: saved.issue.id, stop, result: issues.review(saved) };
    this.#reviews.add(running);
    return running.result.finally(() => this.#reviews.delete(running));
  }

  isReviewing(issueId: string): boolean {
    return this.#reviewsOf(issueId).length > 0;
  }

  stopReviews(issueId: string): void {
    for (const { stop } of this.#reviewsOf(issueId)) stop.abort(SUPERSEDED);
  }

  async end(): Promise<void> {
    this.#closing.abort("Rostrum is stopping");
    await Promise.allSettled([...this.#reviews].map(({ result }) => result));
  }

  #reviewsOf(issueId: string): RunningReview[] {
    return [...this.#reviews].filter((review) => review.issueId === issueId && !review.stop.signal.aborted);
  }
}

function sourceOf(key: string): string {
  return `request ${key}`;
}

function createdWith({ store }: WorkflowContext, key: string): Issue | undefined {
  return store.localIssues.importedFrom(sourceOf(key));
}

function hasRun({ store }: WorkflowContext, issue: Issue): boolean {
  return store.journal.recordOrNew(issue).attempts > 0;
}

function differs(issue: Issue, draft: IssueDraft): boolean {
  const fieldsOf = (each: Issue): string => JSON.stringify([wording(each), each.labels, each.priority]);
  return fieldsOf(issue) !== fieldsOf(normalizeIssue({ ...issue, ...draft, title: draft.title.trim() }));
}
