// How the events of landing change an issue's record. `event-table.ts` says which event uses which.
import type { EventOf } from "./event.ts";
import { type Landing, newLanding } from "./landing.ts";
import { type IssueRecord, isAtRest, type Progress } from "./record.ts";
import { NO_SPEND } from "./usage.ts";

/** Stands in `rejections` for all that came before the round, so that each step has its own rounds anew. */
const EARLIER = "(before the round)";

export function withLanding(record: IssueRecord, change: Partial<Landing>): IssueRecord {
  return { ...record, landing: { ...(record.landing ?? newLanding(0)), ...change } };
}

/** Work that follows a merge or a closed request lands anew. */
export function afterDelivery(record: IssueRecord, { commit, time }: EventOf<"work_delivered">): IssueRecord {
  const { landing } = record;
  const answered_reviews = landing?.answered_reviews ?? [];
  const open = { ...record, landing: landing?.state === "open" ? landing : { ...newLanding(time), answered_reviews } };
  const moved = open.landing.head === commit ? open : afterHeadSeen(open, { head: commit, pushed: false, time });
  return withLanding(moved, { finished: commit, changed_at: time, described: null });
}

export function afterHeadSeen(
  record: IssueRecord,
  { head, pushed, time }: Omit<EventOf<"head_seen">, "type">,
): IssueRecord {
  const { checks, earlier_checks, rounds } = record.landing ?? newLanding(0);
  return withLanding(record, {
    head,
    head_at: time,
    changed_at: time,
    checks: [],
    earlier_checks: checks.length > 0 ? checks.map(({ name }) => name) : earlier_checks,
    rounds: pushed ? {} : rounds,
  });
}

export function afterLandingRound(record: IssueRecord, event: EventOf<"landing_round">): IssueRecord {
  const { round, next_step, text, renews_budget, summary, time } = event;
  const landing = record.landing ?? newLanding(0);
  const { spend, failures, rejections } = record.progress;
  const budget = renews_budget
    ? { spend: NO_SPEND, failures: 0, rejections: [] }
    : { spend, failures: failures + 1, rejections: [...rejections, EARLIER].fill(EARLIER) };
  const progress: Progress = {
    ...record.progress,
    ...budget,
    next_step,
    round_step: next_step,
    finished: false,
    prior_failure: null,
    sessions: record.last_sessions ?? [],
    sessions_ended: true,
  };
  const counts = round.causes.map((cause) => [cause, (landing.rounds[cause] ?? 0) + 1]);
  return withLanding(
    { ...record, progress, standing: { kind: "ready" }, feedback: [...record.feedback, ...(text ? [text] : [])] },
    {
      round,
      rounds: { ...landing.rounds, ...Object.fromEntries(counts) },
      answered_head: round.causes.includes("checks") ? landing.head : landing.answered_head,
      answered_reviews: [...landing.answered_reviews, ...round.reviews],
      summary: landing.summary ?? summary,
      waiting: null,
      changed_at: time,
    },
  );
}

export function afterVerifyRequested(record: IssueRecord, { time }: EventOf<"verify_requested">): IssueRecord {
  return withLanding(
    { ...record, standing: { kind: "ready" }, progress: { ...record.progress, verifying: true } },
    { round: { causes: [], merge: null, reviews: [], in_line: true }, waiting: null, changed_at: time },
  );
}

/** The work is complete again. It keeps its place in line until Rostrum has looked at it. */
export function afterRound(landing: Landing): Landing {
  const { round, reply_to } = landing;
  const message = "Rostrum has yet to look at it";
  return {
    ...landing,
    round: null,
    reply_to: [...reply_to, ...(round?.reviews ?? [])],
    waiting: round?.in_line ? { kind: "forge", message, in_line: true } : null,
  };
}

/**
 * A round that was parked stays, so that the rework takes up its merge and replies to its reviews. An accept is taken
 * back, even if the rework then changes nothing.
 */
export function landingAfterRework(landing: Landing): Landing {
  const { round } = landing;
  return {
    ...landing,
    rounds: {},
    waiting: null,
    summary: null,
    accepted: null,
    round: round && { ...round, in_line: false },
  };
}

/** Work that is merged is complete, even if its issue was parked or stopped. */
export function afterLandingEnded(record: IssueRecord, { state, commit }: EventOf<"landing_ended">): IssueRecord {
  const { standing } = record;
  const ended = withLanding(record, { state, commit, waiting: null, round: null, accepted: null });
  if (state !== "merged" || !isAtRest(standing)) return ended;
  const { fingerprint, workflow_digest } = standing;
  return { ...ended, standing: { kind: "complete", reason: null, fingerprint, workflow_digest } };
}
