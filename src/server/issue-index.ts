// A few facts of every stored issue, kept in memory, so that the board and a search can go through all of them.
import type { RostrumEvent } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import { briefOf, type IssueBrief, type IssueRecord, newRecord, type Standing } from "../model/record.ts";
import { landingOf, waitsForPerson } from "../scheduler/watching.ts";
import type { Store } from "../store/store.ts";
import { searchTextOf } from "./issue-search.ts";

export interface IndexedIssue {
  readonly issue: IssueBrief;
  readonly labels: readonly string[];
  readonly standing: Standing["kind"];
  readonly attempted: boolean;
  readonly workspace: "none" | "present" | "removed";
  /** Of its finished work. `with_person` is open, and goes no further by itself. */
  readonly landing: "none" | "open" | "with_person" | "ended";
  /** Whether `issue` is the tracker's last word, and not only what was stored at the time of a run. */
  readonly current: boolean;
  /** Null if nothing is stored for it. */
  readonly updatedAt: number | null;
  readonly searchText: string;
}

export class IssueIndex {
  readonly #store: Store;
  readonly #stored = new Map<string, IndexedIssue>();
  readonly #changed = new Set<string>();
  /** The scheduler replaces an issue with each reading, so what is worked out from one holds as long as it is used. */
  readonly #searchTexts = new WeakMap<Issue, string>();

  constructor(store: Store) {
    this.#store = store;
    this.#read();
  }

  onEvent({ issue_id }: RostrumEvent): void {
    if (issue_id !== null) this.#changed.add(issue_id);
  }

  /** Every issue that is stored or `seen` in a remote tracker, each once. */
  issues(seen: ReadonlyMap<string, { readonly issue: Issue | null }>): IndexedIssue[] {
    // A command's change is to show as soon as the command has returned.
    this.#store.journal.deliverNewEvents();
    if (this.#changed.size > 0) this.#read([...this.#changed]);
    this.#changed.clear();
    const issues: IndexedIssue[] = [];
    for (const [id, stored] of this.#stored) if (!seen.get(id)?.issue) issues.push(stored);
    for (const [id, { issue }] of seen) {
      if (!issue) continue;
      const stored = this.#stored.get(id) ?? { ...factsOf(newRecord(issue)), updatedAt: null };
      const searchText = this.#searchTexts.get(issue) ?? searchTextOf(issue);
      this.#searchTexts.set(issue, searchText);
      issues.push({ ...stored, issue, labels: issue.labels, current: true, searchText });
    }
    return issues;
  }

  #read(ids?: readonly string[]): void {
    for (const { record, updatedAt, local, labels } of this.#store.dashboard.storedIssues(ids)) {
      const issue = briefOf(local ?? record.issue);
      const searchText = searchTextOf({ ...issue, labels });
      this.#stored.set(issue.id, { ...factsOf(record), issue, labels, current: local !== null, updatedAt, searchText });
    }
  }
}

function factsOf(record: IssueRecord): Pick<IndexedIssue, "standing" | "attempted" | "workspace" | "landing"> {
  const { standing, attempts, workspace } = record;
  const landing = landingOf(record);
  const open = landing && waitsForPerson(landing) ? "with_person" : "open";
  return {
    standing: standing.kind,
    attempted: attempts > 0,
    workspace: workspace === null || workspace.mode === "in_place" ? "none" : workspace.removed ? "removed" : "present",
    landing: landing === undefined ? "none" : landing.state === "open" ? open : "ended",
  };
}
