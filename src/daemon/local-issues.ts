import { localHost } from "../machine/host.ts";
import { type Review, reviewOutsideRun } from "../machine/outside-run.ts";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import { wording } from "../model/fingerprint.ts";
import { type Issue, includesName } from "../model/issue.ts";
import type { Env } from "../process/environment.ts";
import { askGit } from "../process/git.ts";
import type { ImportedIssue } from "../trackers/import.ts";
import { DRAFT_STATE, type IssueDraft, type LocalTracker } from "../trackers/local.ts";
import { eventsForComment } from "./comments.ts";
import { localTrackerOf, type WorkflowContext } from "./workflow-context.ts";

/** A local issue after `create_review`, if the workflow has one. */
export interface ReviewedIssue {
  readonly issue: Issue;
  /** Null if no review was called for. */
  readonly review: Review | null;
}

/** A local issue that is stored, and has yet to be given to `review`. */
export interface SavedIssue {
  readonly issue: Issue;
  /** The state that it is on its way to. Null if its change calls for no review. */
  readonly wanted: string | null;
}

/** How the comment and the warning about a review that failed begin. */
export const NO_VERDICT = "create_review gave no verdict";

/** The reason with which to abort a review whose verdict is no longer wanted. That is not recorded as a failure. */
export const SUPERSEDED = "the issue has changed";

/** Who the operator is, as the author of issues and comments. */
export async function currentAuthor({ workflow }: WorkflowContext, env: Env): Promise<string> {
  return (await askGit({ cwd: workflow.dir, env }, ["config", "user.email"])) || env.USER || "you";
}

/** Makes and changes local issues. One that needs a review is a draft first, so a crash cannot let it through. */
export class LocalIssues {
  readonly #context: WorkflowContext;
  readonly #tracker: LocalTracker;
  readonly #env: Env;
  readonly #signal: AbortSignal;

  constructor(context: WorkflowContext, env: Env, signal: AbortSignal) {
    this.#context = context;
    this.#tracker = localTrackerOf(context);
    this.#env = env;
    this.#signal = signal;
  }

  /** `origin` is for an issue that no person made. */
  async create(draft: IssueDraft, origin?: { source: string; comment: string }): Promise<ReviewedIssue> {
    const saved = this.#context.store.transaction(() => {
      const added = this.add(draft, origin?.source);
      if (origin) this.#tracker.addComment(added.issue, "rostrum", origin.comment);
      return added;
    });
    return this.review(saved);
  }

  async edit(identifier: string, change: Partial<IssueDraft>): Promise<ReviewedIssue> {
    return this.review(this.change(identifier, change));
  }

  /** The part of `create` that can share a caller's transaction. */
  add(draft: IssueDraft, source?: string): SavedIssue {
    const wanted = draft.state === undefined ? this.#tracker.readyState : this.#tracker.stateNamed(draft.state);
    return this.#context.store.transaction(() => {
      const issue = this.#tracker.create({ ...draft, state: wanted }, source);
      return { issue: this.#needsReview(wanted) ? this.#hold(issue, wanted) : issue, wanted };
    });
  }

  /** The part of `edit` that can share a caller's transaction. A held draft is due a review even if nothing changes. */
  change(identifier: string, change: Partial<IssueDraft>): SavedIssue {
    return this.#context.store.transaction(() => {
      const before = this.#tracker.get(identifier);
      const edited = this.#tracker.update(before.id, change);
      const draft = this.#isHeld(before);
      if (!draft && wording(edited) === wording(before)) return { issue: edited, wanted: null };
      const wanted = draft ? this.#tracker.readyState : before.state;
      return { issue: this.#hold(edited, wanted), wanted };
    });
  }

  /** Sends an issue on its way to work, as if it were new. */
  resubmit(identifier: string, change: Partial<IssueDraft> = {}): SavedIssue {
    const wanted = this.#tracker.readyState;
    return this.#context.store.transaction(() => ({
      issue: this.#hold(this.#tracker.update(identifier, change), wanted),
      wanted,
    }));
  }

  /** Adds all the issues or none. Those that an earlier import added are left as they are. */
  async import(rows: readonly ImportedIssue[]): Promise<{ added: ReviewedIssue[]; known: number }> {
    const { store } = this.#context;
    const made = store.transaction(() =>
      rows.flatMap(({ source, row, state, ...fields }) => {
        if (store.localIssues.importedFrom(source)) return [];
        try {
          return this.add({ ...fields, state: state === "Todo" ? undefined : state }, source);
        } catch (error) {
          throw codeOf(error) === "invalid_issue"
            ? new RostrumError("invalid_issue", `${row}: ${messageOf(error)}`)
            : error;
        }
      }),
    );
    const added: ReviewedIssue[] = [];
    for (const saved of made) added.push(await this.review(saved));
    return { added, known: rows.length - made.length };
  }

  /** Moving a held draft on by hand overrides `create_review`, and is recorded so. */
  move(identifier: string, state: string): Issue {
    const { store } = this.#context;
    return store.transaction(() => {
      const held = this.#isHeld(this.#tracker.get(identifier));
      const issue = this.#tracker.update(identifier, { state });
      if (held && this.#needsReview(issue.state)) {
        store.journal.append(issue, { type: "issue_cleared", wording: wording(issue), override: true });
        this.#tracker.addComment(issue, "rostrum", `Moved to ${issue.state} by hand, as an override of create_review.`);
      }
      return issue;
    });
  }

  /** A person's comment is also feedback for the next attempt. */
  comment(identifier: string, author: string, text: string): Issue {
    const { store, workflow } = this.#context;
    return store.transaction(() => {
      const issue = this.#tracker.get(identifier);
      this.#tracker.addComment(issue, author, text);
      const record = store.journal.recordOrNew(issue);
      for (const event of eventsForComment(text, record, workflow, record.standing.kind === "running")) {
        store.journal.append(issue, event);
      }
      return issue;
    });
  }

  /** Runs `create_review`, if that is called for, and lets the issue go on if it accepts. */
  async review({ issue, wanted }: SavedIssue): Promise<ReviewedIssue> {
    const { workflow, store } = this.#context;
    if (workflow.createReview === null || wanted === null || !this.#needsReview(wanted)) return { issue, review: null };
    const host = localHost(store.id, this.#env);
    const record = store.journal.recordOrNew(issue);
    const emit: Emit = (event) => store.journal.append(issue, event);
    const review = await reviewOutsideRun(
      host,
      workflow.createReview.action,
      { workflow, issue, record, emit },
      this.#signal,
    );
    return store.transaction(() => {
      const now = this.#tracker.get(issue.id);
      if (this.#signal.reason === SUPERSEDED) return { review, issue: now };
      if (review.decision === "accept") {
        const untouched = now.state === DRAFT_STATE && wording(now) === wording(issue);
        return { review, issue: untouched ? this.#tracker.update(issue.id, { state: wanted }) : now };
      }
      if (review.decision === "reject") {
        this.#tracker.addComment(issue, "rostrum", `create_review rejected this issue: ${review.notes}`);
      } else {
        const message = `${NO_VERDICT}: ${review.notes}`;
        this.#tracker.addComment(issue, "rostrum", message);
        emit({ type: "warning", message });
      }
      return { review, issue: now };
    });
  }

  /** Puts an issue in the state that it keeps, on its way to `wanted`, until it has been reviewed. */
  #hold(issue: Issue, wanted: string): Issue {
    const held = this.#needsReview(wanted);
    if (held) this.#context.store.journal.append(issue, { type: "issue_held" });
    return this.#tracker.update(issue.id, { state: held ? DRAFT_STATE : wanted });
  }

  /** A draft that a person chose stays one. */
  #isHeld({ id, state }: Issue): boolean {
    return state === DRAFT_STATE && this.#context.store.journal.storedRecord(id)?.held === true;
  }

  #needsReview(state: string): boolean {
    const { createReview, tracker } = this.#context.workflow;
    return createReview !== null && includesName(tracker.activeStates, state);
  }
}
