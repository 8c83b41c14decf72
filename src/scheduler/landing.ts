// What to do with finished work, decided from how things stand. The daemon, `explain` and `run --dry-run` all ask this.
import { wording } from "../model/fingerprint.ts";
import { type Issue, includesName } from "../model/issue.ts";
import { type Cause, type Check, type Landing, type LandingWait, type Review, short } from "../model/landing.ts";
import type { IssueRecord } from "../model/record.ts";
import { excerpt, listed } from "../model/text.ts";
import { resultOf } from "../runner/render-context.ts";
import { whyIneligible, whyNotLanded } from "../workflow/eligibility.ts";
import { type LandingSettings, verifyOf, type Workflow } from "../workflow/workflow.ts";
import { hasChanged } from "./wait-reasons.ts";

/** For how many polling intervals a head's checks may still be starting. */
const CHECKS_START_POLLS = 4;
/** Without `landing`, only what a person has accepted is merged, and no token is spent on it. */
const ACCEPT_ONLY: LandingSettings = {
  reactTo: [],
  merge: "manual",
  method: "squash",
  bots: [],
  maxRounds: 0,
  step: null,
};
/** The name under which a failure of `verify` counts as a check. */
const VERIFY_CHECK = "verify";

export type LandingFacts =
  | { readonly kind: "ended"; readonly state: "merged" | "closed"; readonly commit: string | null }
  /** It is open, and either no more needs to be known or no more can be. */
  | { readonly kind: "waiting"; readonly wait: LandingWait }
  | OpenWork;

export interface OpenWork {
  readonly kind: "open";
  readonly head: string;
  /** The head, and the commits that it differs from only by clean merges of the base. */
  readonly sameWork: readonly string[];
  readonly base: { readonly commit: string; readonly ref: string; readonly name: string };
  readonly upToDate: boolean;
  readonly conflicts: readonly string[];
  readonly empty: boolean;
  /** The branch here has commits that the forge lacks. */
  readonly unpushed: boolean;
  /** Null for a local branch. */
  readonly request: { readonly draft: boolean; readonly queued: boolean; readonly hasQueue: boolean } | null;
  readonly checks: readonly Check[];
  /** The checks on the base's tip, and on the commit where the work parts from it. Read only if one fails or none ran. */
  readonly baseChecks: { readonly tip: readonly Check[]; readonly mergeBase: readonly Check[] };
  /** Only those of trusted people and of `landing.bots`, the oldest first. */
  readonly reviews: readonly Review[];
}

export interface RoundDue {
  readonly kind: "round";
  readonly step: string;
  readonly causes: readonly Cause[];
  readonly checks: readonly Check[];
  readonly reviews: readonly Review[];
  readonly inLine: boolean;
  /** A cause that has used up its rounds, so that the issue is parked instead. */
  readonly spent: Cause | undefined;
}

export type LandingAction =
  | Exclude<LandingFacts, OpenWork>
  | RoundDue
  /** Somebody has changed the work since its verdicts, so the steps run again from this one. */
  | { readonly kind: "judge"; readonly step: string }
  /** `update` merges the base into the branch, and pushes it. */
  | { readonly kind: "update" | "verify" | "merge" };

export interface LandingSubject {
  readonly workflow: Workflow;
  readonly issue: Issue;
  /** With the facts' head already noted in it. */
  readonly record: IssueRecord & { readonly landing: Landing };
  /** The identifier of the oldest issue that is ahead in line. */
  readonly ahead: string | undefined;
  readonly now: number;
}

type Situation = LandingSubject & { readonly work: OpenWork; readonly settings: LandingSettings };

export function landingSettingsOf({ landing }: Workflow): LandingSettings {
  return landing ?? ACCEPT_ONLY;
}

/** Whether the issue is parked because a cause has come back after its last round. */
export function isOutOfRounds({ standing, landing }: IssueRecord, workflow: Workflow): boolean {
  if (standing.kind !== "parked" || !landing?.round || workflow.landing === null) return false;
  const { maxRounds } = workflow.landing;
  return landing.round.causes.some((cause) => (landing.rounds[cause] ?? 0) > maxRounds);
}

export function decideLanding(facts: LandingFacts, subject: LandingSubject): LandingAction {
  if (facts.kind !== "open") return facts;
  const situation = { ...subject, work: facts, settings: landingSettingsOf(subject.workflow) };
  const held = whyHeld(situation);
  if (held !== undefined) return wait("issue", held);
  const unwanted = whyNotToMerge(situation);
  const round = roundDue(situation, unwanted === undefined);
  if (round) return round;
  if (facts.request?.queued) return wait("queue", "it is in the forge's merge queue");
  const obstacle = obstacleIn(situation, unwanted === undefined);
  if (obstacle) return obstacle;
  if (unwanted === undefined) return nextStepToMerge(situation);
  const unfinished = whyChecksUnfinished(situation);
  return unfinished === undefined ? wait("person", unwanted) : wait("checks", `${unfinished}; ${unwanted}`);
}

export function wait(kind: LandingWait["kind"], message: string, in_line = false): LandingFacts & { kind: "waiting" } {
  return { kind: "waiting", wait: { kind, message, in_line } };
}

/** What has happened to the issue itself that keeps Rostrum from its work. */
function whyHeld(situation: Situation): string | undefined {
  const { issue, record, workflow } = situation;
  const called = whyNotLanded(issue, workflow.tracker);
  if (called !== undefined) return `Rostrum leaves it alone, since ${called}`;
  if (hasChanged(record.standing, issue) && whyIneligible(issue, workflow.tracker) === undefined)
    return "the issue has changed, and is worked again first";
  if (record.progress.wording === wording(issue) || isAccepted(situation)) return undefined;
  return "the issue was edited after the work was done; retry it, or accept the work as it is";
}

function isAccepted({ work, record: { landing } }: Situation): boolean {
  return landing.accepted !== null && work.sameWork.includes(landing.accepted);
}

/** Why Rostrum is not to merge the work as it is, however its checks turn out. */
function whyNotToMerge(situation: Situation): string | undefined {
  const { work, settings, record } = situation;
  if (work.empty) return "it no longer changes anything; close it, or reject it with notes";
  if (work.request?.draft) return "it is a draft";
  if (isAccepted(situation)) return undefined;
  const accept = record.landing.accepted === null ? "accept it" : "accept it again, since it has changed";
  if (settings.merge === "manual") return `it waits for a person to merge it or ${accept}`;

  const decisions = work.reviews.filter(({ decision }) => decision !== "commented");
  const latest = [...new Map(decisions.map((review) => [review.author, review])).values()];
  const isOnThisWork = ({ commit }: Review): boolean => commit !== null && work.sameWork.includes(commit);
  const objection = latest.find(
    (review) =>
      review.decision === "changes_requested" &&
      (isOnThisWork(review) || (review.commit === null && !record.landing.answered_reviews.includes(review.id))),
  );
  if (objection) return `${objection.author} has asked for changes to it`;
  if (settings.merge === "green") return undefined;
  const approvals = latest.filter((review) => review.decision === "approved" && !isBot(review, settings));
  if (approvals.some(isOnThisWork)) return undefined;
  if (work.request === null) return `it waits for a person to ${accept}`;
  return `it waits for a trusted person's approval${approvals.length > 0 ? ", since it has changed after the last" : ""}`;
}

export function isBot({ author, byBot }: Review, { bots }: LandingSettings): boolean {
  return byBot || includesName(bots, author);
}

function roundDue(situation: Situation, wanted: boolean): RoundDue | undefined {
  const { work, settings, record, ahead } = situation;
  const { reactTo, step, maxRounds } = settings;
  const { answered_head, answered_reviews, rounds } = record.landing;
  const checks = reactTo.includes("checks") && answered_head !== work.head ? ownFailures(situation) : [];
  const reviews = work.reviews.filter(
    ({ id, decision, comments }) =>
      reactTo.includes("reviews") &&
      !answered_reviews.includes(id) &&
      (decision === "changes_requested" || comments.length > 0),
  );
  const forOthers = checks.length + reviews.length > 0;
  // Work that is about to be merged resolves its conflicts in its turn, or each merge ahead of it would cost a round.
  const conflicts =
    reactTo.includes("conflicts") && work.conflicts.length > 0 && (forOthers || !wanted || ahead === undefined);
  const causes = [
    ...(checks.length > 0 ? ["checks" as const] : []),
    ...(reviews.length > 0 ? ["reviews" as const] : []),
    ...(conflicts ? ["conflicts" as const] : []),
  ];
  if (step === null || causes.length === 0) return undefined;
  const spent = causes.find((cause) => (rounds[cause] ?? 0) >= maxRounds);
  return { kind: "round", step, causes, checks, reviews, inLine: wanted && !forOthers, spent };
}

function failures({ work, record: { verified } }: Situation): Check[] {
  const failed = work.checks.filter(({ state }) => state === "failed");
  if (verified?.commit !== work.head || verified.failure === null) return failed;
  return [...failed, { name: VERIFY_CHECK, state: "failed", description: verified.failure, url: null, logId: null }];
}

function stateOf(name: string, checks: readonly Check[]): Check["state"] | undefined {
  return checks.find((check) => check.name === name)?.state;
}

/** The failed checks that the base is not, and will not turn out to be, to blame for. */
function ownFailures(situation: Situation): Check[] {
  const { tip, mergeBase } = situation.work.baseChecks;
  return failures(situation).filter(({ name }) => {
    const before = stateOf(name, mergeBase);
    return before !== "failed" && before !== "pending" && stateOf(name, tip) !== "failed";
  });
}

/** What is wrong with the work, and calls for no round. */
function obstacleIn(situation: Situation, wanted: boolean): LandingAction | undefined {
  const { work, settings, ahead } = situation;
  const { conflicts, base, baseChecks, head } = work;
  if (conflicts.length > 0) {
    const conflict = `it conflicts with ${base.name} in ${listed(conflicts)}`;
    const inTurn = wanted && ahead !== undefined && settings.reactTo.includes("conflicts");
    return inTurn ? wait("turn", `${conflict}, which is resolved after ${ahead}`, true) : wait("conflict", conflict);
  }
  const own = ownFailures(situation);
  if (own.length > 0) {
    const tried = settings.reactTo.includes("checks") ? ", and a round has not mended that" : "";
    return wait("checks", `${named(own)} failed on ${short(head)}${tried}`);
  }
  const inherited = failures(situation);
  if (inherited.length > 0) {
    const stillRed = inherited.filter(({ name }) => stateOf(name, baseChecks.tip) === "failed");
    if (stillRed.length > 0) return wait("base", `${named(stillRed)} fails on ${base.name} too`);
    const mended = inherited.every(({ name }) => stateOf(name, baseChecks.tip) === "passed");
    if (mended && !work.upToDate) return { kind: "update" };
    return wait("base", `${named(inherited)} failed, and has yet to pass on ${base.name}`);
  }
  const [notRun] = work.checks.filter(({ state }) => state === "not_run");
  const why = notRun?.description ? `: ${excerpt(notRun.description, 200)}` : "";
  return notRun && wait("checks", `${named([notRun])} did not run on ${short(head)}${why}`);
}

function named(checks: readonly Pick<Check, "name">[]): string {
  return `the check ${listed(checks.map(({ name }) => excerpt(name, 80)))}`;
}

/** A forge says nothing of a check that has yet to start, so those that are missing count for a while too. */
function whyChecksUnfinished(situation: Situation): string | undefined {
  const { work, record, workflow, now } = situation;
  const { checks, head, baseChecks } = work;
  if (work.request === null) return undefined;
  const pending = checks.filter(({ state }) => state === "pending");
  if (pending.length > 0) return `it waits for ${named(pending)} on ${short(head)}`;
  const { earlier_checks, head_at } = record.landing;
  const starting = now - head_at < CHECKS_START_POLLS * workflow.pollMs;
  if (checks.length > 0) {
    const missing = earlier_checks.filter((name) => stateOf(name, checks) === undefined).map((name) => ({ name }));
    return starting && missing.length > 0 ? `it waits for ${named(missing)} to start on ${short(head)}` : undefined;
  }
  const expected = earlier_checks.length > 0 || (!isAccepted(situation) && (starting || baseChecks.tip.length > 0));
  return expected ? `no check has reported on ${short(head)} yet` : undefined;
}

/** Only a result that was tested is merged: up to date, then checked, then judged and verified. */
function nextStepToMerge(situation: Situation): LandingAction {
  const { work, record, workflow, settings, ahead } = situation;
  const hasQueue = work.request?.hasQueue ?? false;
  const verify = verifyOf(workflow);
  const unfinished = whyChecksUnfinished(situation);
  const isTested = verify !== undefined || work.checks.length > 0 || unfinished !== undefined;
  if (!isTested && settings.merge === "green" && !isAccepted(situation))
    return wait("person", "it has no checks and no `verify`, so it is not green; a person may accept it");
  if (ahead !== undefined && !hasQueue) return wait("turn", `it is merged after ${ahead}`, true);
  if (work.unpushed || (!work.upToDate && !hasQueue)) return { kind: "update" };
  if (unfinished !== undefined) return wait("checks", unfinished, true);
  const step = isAccepted(situation) ? undefined : stepToJudgeAgain(situation);
  if (step !== undefined) return { kind: "judge", step };
  if (verify !== undefined && record.verified?.commit !== work.head) return { kind: "verify" };
  if (record.landing.queued !== work.head) return { kind: "merge" };
  return wait("refused", "the forge's merge queue has dropped it; push to it, or put it in the queue again");
}

/** The first verdict on the finished work, if somebody has changed that work since. */
function stepToJudgeAgain({ workflow: { steps }, record, work }: Situation): string | undefined {
  const { finished } = record.landing;
  if (finished === null || work.sameWork.includes(finished)) return undefined;
  return steps
    .slice(steps.findLastIndex(({ action }) => action.kind === "prompt") + 1)
    .find(({ name, action }) => action.kind === "verdict" && resultOf(record, name)?.status === "succeeded")?.name;
}

/** An action, in words. */
export function describeLandingAction(action: LandingAction): string {
  switch (action.kind) {
    case "ended":
      if (action.state === "closed") return "its work was closed without being merged";
      return `its work is merged${action.commit ? ` as ${short(action.commit)}` : ""}`;
    case "waiting":
      return action.wait.message;
    case "round":
      return action.spent
        ? `it is due to be parked, since its rounds for ${action.spent} are used up`
        : `a round is due for ${action.causes.join(" and ")}`;
    case "judge":
      return `it is due to be judged again from the step ${action.step}, since somebody has changed it`;
    case "update":
      return "it is due to be brought up to date with its base";
    case "verify":
      return "it is due to be verified, and then merged";
    case "merge":
      return "it is due to be merged";
  }
}
