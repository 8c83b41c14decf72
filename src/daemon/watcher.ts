// Watches issues at rest for what becomes of their work, and for comments. It says when each is worth a look.
import { workspaceConfigOf } from "../machine/host.ts";
import { inBatches, oneAtATime } from "../model/async.ts";
import { messageOf } from "../model/error.ts";
import type { Issue } from "../model/issue.ts";
import { type IssueRecord, isAtRest } from "../model/record.ts";
import { SortedMap } from "../scheduler/sorted-map.ts";
import {
  awaitsComment,
  byAge,
  changedBetween,
  firstInLine,
  isInLine,
  type Listing,
  landingOf,
  lookAfterMove,
  requestNumberOf,
  type Tips,
  timeToNextLook,
} from "../scheduler/watching.ts";
import { StoreError } from "../store/database.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { refsMatching } from "../workspace/git-objects.ts";
import { compareWithBase } from "../workspace/update-branch.ts";
import { readComments } from "./comments.ts";
import type { Coordination } from "./coordination.ts";
import { Look } from "./land.ts";
import type { LandingSources } from "./landing-facts.ts";

/** A forge's times are in whole seconds, so a second change within this time may not show in its list. */
const SETTLING_MS = 1000;
const POLLS_AFTER_FAILURE = 4;

export class Watcher {
  readonly #coordination: Coordination;
  /** The issues whose work is not merged, and those that wait for a comment. */
  readonly #records = new Map<string, IssueRecord>();
  /** Those of them that are to be merged, the oldest first. */
  readonly #line = SortedMap.orderedBy(byAge);
  /** When each is to be looked at again, by `performance.now`. */
  readonly #nextLook = new Map<string, number>();
  /** Issues whose request has just changed, each with the time from which a look will see all of that change. */
  readonly #settlesAt = new Map<string, number>();
  /** What the last survey found. */
  #listing: Listing = new Map();
  readonly #tips = new Map<string, Tips>();
  readonly #inMergeOrder = oneAtATime();

  constructor(coordination: Coordination) {
    this.#coordination = coordination;
  }

  /** Takes in records that are new or have changed, and gives the issues that are to be looked at for it. */
  note(records: readonly IssueRecord[]): string[] {
    const { batch, current } = this.#coordination;
    const { workflow } = current().context;
    const line = this.#firstToWaitItsTurn();
    const due = records.filter((record) => {
      const { id } = record.issue;
      const before = this.#records.get(id);
      const state = landingOf(record)?.state;
      // A request that was closed may be reopened, which only the forge's list of changes tells.
      const isWatched = state === "open" || (state === "closed" && record.pull_request !== null);
      const wanted = awaitsComment(record, workflow);
      if ((!isWatched && !wanted) || batch?.members?.has(id) === false) {
        for (const map of [this.#records, this.#line, this.#nextLook, this.#settlesAt, this.#tips]) map.delete(id);
        return false;
      }
      this.#records.set(id, record);
      if (isInLine(record)) this.#line.set(id, record);
      else this.#line.delete(id);
      return (wanted || state === "open") && isAtRest(record.standing) && (!before || keyOf(before) !== keyOf(record));
    });
    const first = this.#firstToWaitItsTurn();
    return this.#markDue(first && first.issue.id !== line?.issue.id ? [...due, first] : due);
  }

  /** Finds, at the cost of one call and one fetch, which issues have something new. It never rejects. */
  readonly survey: (key: null) => Promise<void> = inBatches(async () => {
    const now = performance.now();
    const first = this.#firstToWaitItsTurn();
    const timely = [...this.#records.values()].filter(({ issue }) =>
      [this.#nextLook, this.#settlesAt].some((times) => (times.get(issue.id) ?? Number.POSITIVE_INFINITY) <= now),
    );
    this.#askFor(first ? [...timely, first] : timely);
    try {
      await this.#surveyRequests();
      await this.#surveyBranches();
      this.#coordination.warnings.noteRecovery("survey");
    } catch (error) {
      this.#report("could not ask what has become of finished work", error, "survey");
    }
  });

  /** A webhook has named these commits. */
  lookAt(commits: ReadonlySet<string>): void {
    this.#askFor([...this.#records.values()].filter(({ landing }) => commits.has(landing?.head ?? "")));
  }

  async look(issue: Issue): Promise<undefined> {
    const { host, over: signal, warnings } = this.#coordination;
    const sources = this.#sources();
    const { workflow, store } = sources.context;
    this.#forgetTimes(issue.id);
    const finished = await new Look(
      { ...sources, host, signal, first: this.#first, inMergeOrder: this.#inMergeOrder },
      issue,
    ).take();
    if (awaitsComment(store.journal.recordOrNew(issue), workflow)) {
      await readComments(sources.context, issue, false).then(
        () => warnings.noteRecovery("comments"),
        (error) => this.#report("could not read comments", error, "comments"),
      );
    }
    // A closed request has no next look, but the one that failed may have been prompted by its reopening.
    const retry = finished ? undefined : POLLS_AFTER_FAILURE * workflow.pollMs;
    const delay = timeToNextLook(store.journal.recordOrNew(issue), workflow, Date.now()) ?? retry;
    if (delay !== undefined) this.#nextLook.set(issue.id, performance.now() + delay);
  }

  /** Unlike the coordinator's `report`, it pauses nothing: a forge's rate limit must not hold up the tracker. */
  #report(what: string, error: unknown, subject: string): void {
    if (error instanceof StoreError) this.#coordination.fail(error);
    else this.#coordination.warnings.warn(null, `${what}: ${messageOf(error)}`, subject);
  }

  #sources(): LandingSources {
    const { context, fetcher } = this.#coordination.current();
    return { context, fetcher, config: workspaceConfigOf(context.workflow, this.#coordination.host) };
  }

  #askFor(records: readonly IssueRecord[]): void {
    const ids = this.#markDue(records);
    if (ids.length > 0) this.#coordination.feed({ type: "look_due", ids });
  }

  /** Gives the ids of those that are at rest, the oldest first. */
  #markDue(records: readonly IssueRecord[]): string[] {
    const resting = records.filter(({ standing }) => isAtRest(standing)).sort(byAge);
    for (const { issue } of resting) this.#forgetTimes(issue.id);
    return resting.map(({ issue }) => issue.id);
  }

  /** A look that starts now, or later, makes these times needless. */
  #forgetTimes(id: string): void {
    this.#nextLook.delete(id);
    if ((this.#settlesAt.get(id) ?? 0) <= performance.now()) this.#settlesAt.delete(id);
  }

  readonly #first = (): IssueRecord | undefined => firstInLine(this.#line.values(), Date.now());

  /** The first in line, if it has yet to learn that. */
  #firstToWaitItsTurn(): IssueRecord | undefined {
    const first = this.#first();
    return first?.landing?.waiting?.kind === "turn" ? first : undefined;
  }

  async #surveyRequests(): Promise<void> {
    const { forge, workflow } = this.#coordination.current().context;
    const hasRequests = [...this.#records.values()].some(({ pull_request }) => pull_request !== null);
    if (!forge || !workflow.pullRequest || !hasRequests) {
      // The next listing would otherwise go back through all that has changed while nothing was watched.
      this.#listing = new Map();
      return;
    }
    const listed = await forge.requests.changed([...this.#listing.values()].sort().at(-1) ?? null);
    const listing = new Map(listed.map(({ number, updated }) => [number, updated]));
    const changed = changedBetween(this.#listing, listing);
    this.#listing = listing;
    // The records are taken anew, since a request may have been opened and looked at during the call.
    const due = [...this.#records.values()].filter((record) => changed.has(requestNumberOf(record) ?? 0));
    for (const { issue } of due) this.#settlesAt.set(issue.id, performance.now() + SETTLING_MS);
    this.#askFor(due);
  }

  /** Asks git, which costs no quota, whose branch or base has moved. */
  async #surveyBranches(): Promise<void> {
    const { context, config, fetcher } = this.#sources();
    const { pullRequest, landing } = context.workflow;
    const open = [...this.#records.values()].filter(
      (record) => landingOf(record)?.state === "open" && isAtRest(record.standing),
    );
    if (open.length === 0 || (pullRequest && !landing)) return;
    const fetched = pullRequest && (await fetcher(null)).fetched;
    const refs = fetched ? undefined : await refsMatching(repositoryOf(config), ["refs/heads", "refs/remotes"]);
    for (const record of open) {
      const { issue, workspace } = record;
      const head = fetched ? fetched.tips.get(workspace?.branch ?? "") : refs?.get(`refs/heads/${workspace?.branch}`);
      const base = fetched ? fetched.base.commit : refs?.get(workspace?.base_ref ?? "");
      const look = lookAfterMove(record, this.#tips.get(issue.id), { head, base });
      this.#tips.set(issue.id, { head, base });
      if (look === "no") continue;
      const conflicting = look === "yes" ? undefined : await isConflicting(config, { head, base });
      if (conflicting === undefined || conflicting === (look === "if_conflicting")) this.#askFor([record]);
    }
  }
}

/** Undefined if git cannot tell. The look that follows then says why. */
async function isConflicting(config: WorkspaceConfig, { head, base }: Tips): Promise<boolean | undefined> {
  if (head === undefined || base === undefined) return undefined;
  const compared = await compareWithBase(repositoryOf(config), head, base).catch(() => undefined);
  return compared && compared.conflicts.length > 0;
}

/** Differs when something has happened to an issue here that calls for a look. */
function keyOf({ standing, landing, issue }: IssueRecord): string {
  return `${standing.kind} ${landing?.accepted ?? null} ${issue.state}`;
}
