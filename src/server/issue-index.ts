// A few facts of every stored issue, kept in memory, so that the board and a search can go through all of them.
import type { RostrumEvent } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import { briefOf, type IssueBrief, type IssueRecord, newRecord, type Standing } from "../model/record.ts";
import type { ReadonlySortedMap } from "../scheduler/sorted-map.ts";
import { landingOf, waitsForPerson } from "../scheduler/watching.ts";
import type { Store } from "../store/store.ts";
import { searchTextOf } from "./issue-search.ts";

interface RecordFacts {
  readonly standing: Standing["kind"];
  readonly attempted: boolean;
  readonly workspace: "none" | "present" | "removed";
  /** Of its finished work. `with_person` is open, and goes no further by itself. */
  readonly landing: "none" | "open" | "with_person" | "ended";
  /** Null if nothing is stored for it. */
  readonly updatedAt: number | null;
}

export interface IndexedIssue extends RecordFacts {
  readonly issue: IssueBrief;
  readonly labels: readonly string[];
  readonly searchText: string;
  /** Whether `issue` is the tracker's last word, and not only what was stored at the time of a run. */
  readonly current: boolean;
}

export class IssueIndex {
  readonly #store: Store;
  readonly #stored = new Map<string, IndexedIssue>();
  readonly #changed = new Set<string>();
  /** The entry for each reading of a remote issue, and the stored one that it was made from. */
  readonly #seen = new WeakMap<Issue, { readonly stored?: IndexedIssue; readonly indexed: IndexedIssue }>();

  constructor(store: Store) {
    this.#store = store;
    this.#read();
  }

  onEvent({ issue_id }: RostrumEvent): void {
    if (issue_id !== null) this.#changed.add(issue_id);
  }

  /** Every issue that is stored or `seen` in a remote tracker, each once. */
  issues(seen: ReadonlySortedMap<{ readonly issue: Issue | null }>): IndexedIssue[] {
    // A command's change is to show as soon as the command has returned.
    this.#store.journal.deliverNewEvents();
    if (this.#changed.size > 0) this.#read([...this.#changed]);
    this.#changed.clear();
    const issues: IndexedIssue[] = [];
    for (const [id, stored] of this.#stored) if (!seen.get(id)?.issue) issues.push(stored);
    for (const [, { issue }] of seen) if (issue) issues.push(this.#asSeen(issue));
    return issues;
  }

  #asSeen(issue: Issue): IndexedIssue {
    const stored = this.#stored.get(issue.id);
    const known = this.#seen.get(issue);
    if (known && known.stored === stored) return known.indexed;
    const indexed = indexedOf(issue, true, stored ?? factsOf(newRecord(issue), null));
    this.#seen.set(issue, { stored, indexed });
    return indexed;
  }

  #read(ids?: readonly string[]): void {
    for (const { record, updatedAt, local, labels } of this.#store.dashboard.storedIssues(ids)) {
      const issue = { ...(local ?? record.issue), labels };
      this.#stored.set(issue.id, indexedOf(issue, local !== null, factsOf(record, updatedAt)));
    }
  }
}

/** Written out without a spread, so that V8 gives all entries one shape, which makes a pass over them several times faster. */
function indexedOf(issue: IssueBrief & Pick<Issue, "labels">, current: boolean, facts: RecordFacts): IndexedIssue {
  const { standing, attempted, workspace, landing, updatedAt } = facts;
  const { labels } = issue;
  const searchText = searchTextOf(issue);
  return { issue: briefOf(issue), labels, searchText, current, standing, attempted, workspace, landing, updatedAt };
}

function factsOf(record: IssueRecord, updatedAt: number | null): RecordFacts {
  const { standing, attempts, workspace } = record;
  const landing = landingOf(record);
  const open = landing && waitsForPerson(landing) ? "with_person" : "open";
  return {
    standing: standing.kind,
    attempted: attempts > 0,
    workspace: workspace === null || workspace.mode === "in_place" ? "none" : workspace.removed ? "removed" : "present",
    landing: landing === undefined ? "none" : landing.state === "open" ? open : "ended",
    updatedAt,
  };
}
