import type { LandingSources } from "../daemon/landing-facts.ts";
import { RostrumError } from "../model/error.ts";
import { short } from "../model/landing.ts";
import type { IssueBrief, IssueRecord } from "../model/record.ts";
import { landingOf, requestNumberOf } from "../scheduler/watching.ts";
import { DONE_STATE, LocalTracker } from "../trackers/local.ts";
import { repositoryOf } from "../workspace/config.ts";
import { commitOf } from "../workspace/git-objects.ts";

export interface Acceptance {
  /** What was done, in words. */
  readonly message: string;
  /** The commit that is now to be merged; null if there was none, and the issue has only been closed. */
  readonly commit: string | null;
}

/** What the person has looked at. */
interface Seen {
  /** Without it, the work is accepted as it is now. */
  readonly commit?: string;
  /** Runs in the transaction that stores the effect, and throws to refuse. */
  readonly precondition?: () => void;
}

/** A person's yes to finished work. */
export async function accept(sources: LandingSources, issue: IssueBrief, seen: Seen = {}): Promise<Acceptance> {
  const { store, tracker, workflow } = sources.context;
  const name = issue.identifier;
  const refuse = (why: string): never => {
    throw new RostrumError("not_steerable", `${name} ${why}`);
  };
  const finished = (): IssueRecord => {
    seen.precondition?.();
    const record = store.journal.recordOrNew(issue);
    const { kind } = record.standing;
    if (kind === "awaiting_approval") refuse("has a step that waits for `rostrum approve`");
    return kind === "complete"
      ? record
      : refuse(`has no finished work to accept; \`rostrum explain ${name}\` says why`);
  };

  const record = finished();
  const state = landingOf(record)?.state;
  if (state === "closed") refuse("has work that was closed without being merged; reopen it, or retry the issue");
  if (state !== "open") {
    const why = state === "merged" ? "is merged already" : "has nothing to merge";
    if (!(tracker instanceof LocalTracker)) return refuse(why);
    const closed = store.transaction(() => {
      finished();
      return tracker.update(issue.id, { state: workflow.tracker.transitions.merged ?? DONE_STATE });
    });
    return { message: `${name} ${why}, and is now ${closed.state}`, commit: null };
  }
  // A commit that Rostrum knows as the head needs no forge, which may be down. Landing checks it again before a merge.
  const known = seen.commit !== undefined && seen.commit === record.landing?.head ? seen.commit : undefined;
  const commit = known ?? (await headOf(sources, record)) ?? refuse("no longer has its branch or its pull request");
  if (seen.commit !== undefined && seen.commit !== commit) {
    throw new RostrumError("stale", `${name} is now at ${short(commit)}, not ${short(seen.commit)}; look at it first`);
  }
  store.transaction(() => {
    if (finished().attempts !== record.attempts) refuse("has just been worked on again; look at it first");
    store.journal.append(issue, { type: "accepted", commit });
  });
  return { message: `accepted ${short(commit)} of ${name}; it is merged once it is up to date and tested`, commit };
}

async function headOf({ context: { forge }, config }: LandingSources, record: IssueRecord): Promise<string | null> {
  const number = requestNumberOf(record);
  if (forge && number !== undefined) return (await forge.requests.read(number))?.head ?? null;
  // A branch that a person has merged and deleted is still theirs to accept.
  const tip = await commitOf(repositoryOf(config), `refs/heads/${record.workspace?.branch}`);
  return tip ?? record.landing?.head ?? null;
}
