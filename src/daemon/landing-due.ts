// What a look at an issue's finished work would do, for `explain` and `run --dry-run`.
import { messageOf } from "../model/error.ts";
import type { EventOf } from "../model/event.ts";
import { applyEvent } from "../model/event-table.ts";
import type { Issue } from "../model/issue.ts";
import type { IssueRecord } from "../model/record.ts";
import { decideLanding, type LandingAction, type LandingFacts, wait } from "../scheduler/landing.ts";
import { aheadOf, byAge, firstInLine, landingOf } from "../scheduler/watching.ts";
import { type LandingRecord, type LandingSources, readLandingFacts } from "./landing-facts.ts";

/**
 * What is due for an issue's finished work, with nothing done or stored. Undefined if it has none that is open. A caller
 * that asks of many issues passes the records `inLanding`, oldest first, so that they are read once.
 */
export async function landingActionDue(
  sources: LandingSources,
  issue: Issue,
  inLanding?: readonly IssueRecord[],
): Promise<LandingAction | undefined> {
  const { workflow, store } = sources.context;
  const stored = store.journal.recordOrNew(issue);
  const landing = landingOf(stored);
  if (!landing || stored.standing.kind !== "complete") return undefined;
  if (landing.state === "merged") return { kind: "ended", state: "merged", commit: landing.commit };
  const facts = await readLandingFacts(sources, issue, { ...stored, landing }).catch((error: unknown) =>
    wait("forge", messageOf(error)),
  );
  const seen = headSeen(facts, { ...stored, landing });
  const after = seen ? applyEvent(stored, seen) : stored;
  const record = { ...after, landing: after.landing ?? landing };
  const now = Date.now();
  const ahead = aheadOf(record, firstInLine(inLanding ?? store.journal.recordsInLanding().sort(byAge), now));
  const action = decideLanding(facts, { workflow, issue, record, ahead, now });
  // Only trying tells whether a merge is refused, and the last try has told.
  const { waiting } = landing;
  return action.kind === "merge" && !seen && waiting?.kind === "refused" ? { kind: "waiting", wait: waiting } : action;
}

/** The event that notes the facts' head in the record, if that head is new. */
export function headSeen(facts: LandingFacts, { landing }: LandingRecord): EventOf<"head_seen"> | undefined {
  if (facts.kind !== "open" || facts.head === landing.head) return undefined;
  const pushed = landing.head !== null && !facts.sameWork.includes(landing.head);
  return { type: "head_seen", head: facts.head, pushed, time: Date.now() };
}
