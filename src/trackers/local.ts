import * as z from "zod";
import { RostrumError } from "../model/error.ts";
import { type Blocker, type Issue, normalizeIssue, normalizeName } from "../model/issue.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import { briefOf } from "../model/record.ts";
import { type Tool, toolFailure } from "../model/tool.ts";
import type { Comment } from "../store/local-issue-table.ts";
import type { Store } from "../store/store.ts";
import { isBlocked } from "./issue-parser.ts";
import { SCHEDULE_AUTHOR, type TrackerSettings } from "./settings.ts";
import { type IssueComment, type IssueCreator, linkToIssue, type Tracker } from "./tracker.ts";

export type IssueDraft = Pick<Issue, "title"> &
  Partial<Pick<Issue, "description" | "labels" | "priority" | "state" | "author" | "url" | "native_ref">> & {
    /** The identifiers of all its blockers. */
    readonly blockedBy?: readonly string[];
  };

export const DRAFT_STATE = "Draft";
export const DONE_STATE = "Done";
export const CANCELED_STATE = "Canceled";
const STATES = [DRAFT_STATE, "Todo", "In Progress", "Review", DONE_STATE, CANCELED_STATE];
const TITLE_LENGTH = 1000;

/** Issues kept in the store. Each change is also an event, which is how a running daemon learns of it. */
export class LocalTracker implements Tracker {
  readonly #store: Store;
  readonly #terminalStates: readonly string[];
  /** The usual states, and any others that the workflow names. */
  readonly states: readonly string[];
  /** Where an issue goes when it is ready for work. */
  readonly readyState: string;

  constructor(store: Store, { activeStates, terminalStates, transitions }: TrackerSettings) {
    this.#store = store;
    this.#terminalStates = terminalStates;
    const named = [
      ...STATES,
      ...activeStates,
      ...terminalStates,
      ...Object.values(transitions).flatMap((s) => s ?? []),
    ];
    this.states = named.filter(
      (state, index) => named.findIndex((other) => normalizeName(other) === normalizeName(state)) === index,
    );
    this.readyState = this.stateNamed(activeStates[0] ?? "Todo");
  }

  readonly creator: IssueCreator = {
    create: async ({ title, body, labels }, key) =>
      this.create({ title, description: body, labels, author: SCHEDULE_AUTHOR }, key),
    find: async (key) => this.#store.localIssues.importedFrom(key),
  };

  async inStates(states: readonly string[]): Promise<Issue[]> {
    return this.#store.localIssues.issues(states).map((issue) => this.#judged(issue));
  }

  async byIds(ids: readonly string[]): Promise<Issue[]> {
    return [...new Set(ids)].flatMap((id) => this.#lookUp(id) ?? []);
  }

  async find(identifier: string): Promise<Issue | undefined> {
    return this.#lookUp(identifier);
  }

  async transition(issue: Issue, state: string): Promise<void> {
    this.update(issue.id, { state });
  }

  async comment(issue: Issue, text: string): Promise<void> {
    this.addComment(issue, "rostrum", text);
  }

  /** `rostrum issue comment` stores its text as feedback, so there is nothing more to read. */
  async trustedComments(): Promise<IssueComment[]> {
    return [];
  }

  readonly referenceTo = linkToIssue;

  tools(issue: Issue): Tool[] {
    const commentInput = z.object({
      text: z
        .string()
        .trim()
        .min(1)
        .max(LIMITS.issueBodyBytes / 4),
    });
    return [
      {
        name: "read_issue",
        description: "Read the issue that you are working on, as it is now, with its comments.",
        inputSchema: { type: "object", properties: {} },
        call: async () => {
          const { identifier, title, description, state, labels } = this.get(issue.id);
          const comments = this.comments(issue).map((comment) => ({ ...comment }));
          return { success: true, output: { identifier, title, description, state, labels, comments } };
        },
      },
      {
        name: "comment_on_issue",
        description: "Leave a comment for people on the issue that you are working on.",
        inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
        call: async (input) => {
          const parsed = commentInput.safeParse(input);
          if (!parsed.success) return toolFailure(z.prettifyError(parsed.error));
          this.addComment(issue, "agent", parsed.data.text);
          return { success: true, output: { commented: true } };
        },
      },
    ];
  }

  get(identifier: string): Issue {
    const issue = this.#lookUp(identifier);
    if (issue) return issue;
    throw new RostrumError("issue_not_found", `there is no issue ${identifier}; \`rostrum issue list\` shows them all`);
  }

  create(draft: IssueDraft, source?: string): Issue {
    return this.#store.transaction(() => {
      const number = this.#store.localIssues.nextNumber();
      const id = `R-${number}`;
      const blank = { id, identifier: id, number, title: "", state: this.readyState };
      return this.#save(normalizeIssue({ ...blank, created_at: new Date().toISOString() }), draft, source);
    });
  }

  update(identifier: string, change: Partial<IssueDraft>): Issue {
    return this.#store.transaction(() => this.#save(this.get(identifier), change));
  }

  addComment(issue: Issue, author: string, text: string): void {
    if (text.trim() === "") throw new RostrumError("invalid_issue", "a comment cannot be empty");
    refuseOversized("comment", text);
    this.#store.localIssues.addComment(issue.id, { author, text, created_at: new Date().toISOString() });
  }

  comments(issue: Issue): Comment[] {
    return this.#store.localIssues.comments(issue.id);
  }

  /** The state's proper spelling. `in-progress` is `In Progress`. */
  stateNamed(name: string): string {
    const letters = (state: string): string => normalizeName(state).replace(/[\s_-]/g, "");
    const state = this.states.find((known) => letters(known) === letters(name));
    if (state !== undefined) return state;
    const hint = didYouMeanOrList(name, this.states, "states");
    throw new RostrumError("unknown_state", `there is no state \`${name}\`${hint}`);
  }

  #lookUp(identifier: string): Issue | undefined {
    const number = /^(?:R-|#)?(\d{1,15})$/i.exec(identifier.trim())?.[1];
    const issue = number === undefined ? undefined : this.#store.localIssues.issue(Number(number));
    return issue && this.#judged(issue);
  }

  /** Asked at each read as well, since the workflow may have changed which states are terminal. */
  #judged(issue: Issue): Issue {
    return { ...issue, dispatchable: !isBlocked(issue.blocked_by, this.#terminalStates) };
  }

  #blockersOf(issue: Issue, identifiers: readonly string[]): Blocker[] {
    const blockers = new Map(identifiers.map((each) => this.get(each)).map((blocker) => [blocker.id, blocker]));
    // The stored issues make no cycle, so only a blocker that is added to one of them can.
    const had = new Set(issue.blocked_by.map(({ id }) => id));
    const added = [...blockers.keys()].filter((id) => !had.has(id));
    if (isStored(issue)) this.#refuseCycle(issue.id, added);
    return [...blockers.values()].map(({ id, identifier, state }) => ({ id, identifier, state }));
  }

  #refuseCycle(id: string, blockers: readonly string[]): void {
    // Each issue that would have to finish first, with one that waits for it. The loop also visits what it adds.
    const waiting = new Map(blockers.map((blocker) => [blocker, id]));
    for (const [reached, last] of waiting) {
      if (reached === id) {
        const way = [id];
        for (let each = last; each !== id; each = waiting.get(each) ?? id) way.push(each);
        way.reverse();
        const why = way.length === 1 ? "itself" : `${way[0]}: that makes the cycle ${[id, ...way].join(" → ")}`;
        throw new RostrumError("invalid_issue", `${id} cannot be blocked by ${why}`);
      }
      for (const { id: next } of this.get(reached).blocked_by) {
        if (next !== null && !waiting.has(next)) waiting.set(next, reached);
      }
    }
  }

  #save(before: Issue, { blockedBy, ...change }: Partial<IssueDraft>, source?: string): Issue {
    const given = Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined));
    const title = (change.title ?? before.title).trim();
    if (title === "") throw new RostrumError("invalid_issue", "an issue needs a title");
    if (title.length > TITLE_LENGTH) {
      throw new RostrumError("invalid_issue", `the title is past the limit of ${TITLE_LENGTH} characters`);
    }
    refuseOversized("body", change.description ?? "");
    const state = change.state === undefined ? before.state : this.stateNamed(change.state);
    const blocked_by = blockedBy === undefined ? before.blocked_by : this.#blockersOf(before, blockedBy);
    const updated_at = new Date().toISOString();
    const issue = this.#write(normalizeIssue({ ...before, ...given, title, state, blocked_by, updated_at }), source);
    // The issues that it blocks hold its state, and their events have a running daemon read them again.
    const moved = isStored(before) && state !== before.state;
    for (const blocked of moved ? this.#store.localIssues.blockedBy(issue.id) : []) {
      const blockers = blocked.blocked_by.map((each) => (each.id === issue.id ? { ...each, state } : each));
      this.#write({ ...blocked, blocked_by: blockers });
    }
    return issue;
  }

  #write(fields: Issue, source?: string): Issue {
    const issue = this.#judged(fields);
    this.#store.localIssues.save(issue, source);
    this.#store.journal.append(issue, { type: "issue_saved", issue: briefOf(issue) });
    return issue;
  }
}

/** False of the blank that `create` fills in, which no other issue can name yet. */
function isStored({ updated_at }: Issue): boolean {
  return updated_at !== null;
}

function refuseOversized(what: string, text: string): void {
  if (Buffer.byteLength(text) <= LIMITS.issueBodyBytes) return;
  throw new RostrumError("invalid_issue", `the ${what} is past the limit of ${formatBytes(LIMITS.issueBodyBytes)}`);
}

export const STANDALONE_ID = "standalone";

/** A standalone file is scheduled, stored and steered as the one issue of this tracker. Templates get no `issue`. */
export function standaloneTracker(name: string, activeState: string): Tracker {
  const issue = normalizeIssue({ id: STANDALONE_ID, identifier: name, title: name, state: activeState });
  return {
    inStates: async (states) => (states.includes(activeState) ? [issue] : []),
    byIds: async (ids) => (ids.includes(issue.id) ? [issue] : []),
    find: async (identifier) => (identifier === name ? issue : undefined),
    transition: async () => {},
    comment: async () => {},
    trustedComments: async () => [],
    referenceTo: linkToIssue,
    tools: () => [],
  };
}
