// Which issues at rest Rostrum goes on watching, how often it looks, and whose turn it is to merge.
import { type Landing, newLanding } from "../model/landing.ts";
import { type IssueRecord, isAtRest } from "../model/record.ts";
import { HOUR_MS } from "../model/time.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { describeLandingAction } from "./landing.ts";
import { ascending } from "./sorted-map.ts";

/** The longest wait between two looks, in polling intervals. At the default interval it is an hour. */
const MOST_POLLS_BETWEEN_LOOKS = 120;
/** The shortest, for work that waits for something which prompts a look when it comes. */
const FEWEST_POLLS_BETWEEN_PROMPTED_LOOKS = 4;
/** The wait for an issue that waits for a comment, which no cheaper question would bring to light. */
const POLLS_BETWEEN_COMMENT_LOOKS = 4;
/** Work that has not moved for this long, as when a check hangs, lets younger work pass. */
const LONGEST_TURN_MS = HOUR_MS;

/** An issue's landing, also for work that was finished before Rostrum kept one. */
export function landingOf({ landing, standing, workspace, changed }: IssueRecord): Landing | undefined {
  return (
    landing ?? (standing.kind === "complete" && workspace?.branch && changed !== false ? newLanding(0) : undefined)
  );
}

/** The number at the end of a request's address. Undefined if the work stays on a local branch. */
export function requestNumberOf({ pull_request }: IssueRecord): number | undefined {
  return Number(pull_request?.match(/\/(\d+)\/?$/)?.[1]) || undefined;
}

/** Whether a trusted comment has the issue worked again: its agent asked a question, or changed nothing. */
export function awaitsComment({ standing, changed, workspace, landing }: IssueRecord, { tracker }: Workflow): boolean {
  if (!tracker.comments || !isAtRest(standing) || workspace?.removed) return false;
  return standing.question === true || (standing.kind === "complete" && changed === false && !landing);
}

/**
 * How long until the next look, if nothing prompts one sooner; undefined if only a prompt will. It grows with the time
 * for which nothing has happened. What people do on a request prompts a look, so a wait for them grows fastest.
 */
export function timeToNextLook(record: IssueRecord, workflow: Workflow, now: number): number | undefined {
  const { pollMs } = workflow;
  if (awaitsComment(record, workflow)) return POLLS_BETWEEN_COMMENT_LOOKS * pollMs;
  const landing = landingOf(record);
  if (landing?.state !== "open" || !isAtRest(record.standing)) return undefined;
  const kind = landing.waiting?.kind ?? "person";
  // Whom work waits behind changes with each merge, which is no reason to look at all the line again.
  const quiet = now - (kind === "turn" ? landing.head_at : landing.changed_at);
  const isChecking = landing.checks.some(({ state }) => state === "pending");
  const isPrompted = !isChecking && (kind === "person" || kind === "turn" || kind === "conflict");
  const delay = isPrompted ? Math.max(quiet * 8, FEWEST_POLLS_BETWEEN_PROMPTED_LOOKS * pollMs) : quiet / 8;
  return Math.min(delay, MOST_POLLS_BETWEEN_LOOKS * pollMs);
}

/** The `updated` of each request that a forge has listed, by its number. */
export type Listing = ReadonlyMap<number, string>;

/** The requests that have changed from one listing to the next. With nothing listed before, any may have. */
export function changedBetween(before: Listing, after: Listing): Set<number> {
  const [oldest = ""] = [...before.values()].sort();
  // A listing may reach further back than the one before it, and what only that brings in is not news.
  const isNews = (number: number, updated: string): boolean =>
    before.has(number) ? updated !== before.get(number) : updated >= oldest;
  return new Set([...after].flatMap(([number, updated]) => (isNews(number, updated) ? number : [])));
}

/** The commits of an issue's branch and of its base; undefined for one that is gone. */
export interface Tips {
  readonly head: string | undefined;
  readonly base: string | undefined;
}

/**
 * Whether a move of the branch or its base calls for a look. A base that moves under many requests must not cost a look
 * at the forge for each, so for work that is not about to be merged, git is asked first whether it conflicts.
 */
export function lookAfterMove(
  { landing, pull_request }: IssueRecord,
  before: Tips | undefined,
  now: Tips,
): "yes" | "no" | "if_conflicting" | "unless_conflicting" {
  if (now.head !== landing?.head && (before === undefined || now.head !== before.head)) return "yes";
  const waiting = landing?.waiting;
  if (now.base === before?.base || waiting?.kind === "turn") return "no";
  if (pull_request === null || waiting?.in_line) return "yes";
  if (waiting?.kind === "conflict") return "unless_conflicting";
  return waiting?.kind === "person" || waiting?.kind === "checks" ? "if_conflicting" : "yes";
}

/** Of records that come oldest first, the one whose turn it is to merge. */
export function firstInLine(records: Iterable<IssueRecord>, now: number): IssueRecord | undefined {
  for (const record of records) if (holdsPlace(record, now)) return record;
  return undefined;
}

/** The identifier of the first in line, if that is older than `record`. */
export function aheadOf(record: IssueRecord, first: IssueRecord | undefined): string | undefined {
  return first && first.issue.id !== record.issue.id && byAge(first, record) < 0 ? first.issue.identifier : undefined;
}

/** Whether it can hold a place in line, which it may since have lost by standing still. */
export function isInLine({ landing }: IssueRecord): boolean {
  return Boolean(landing?.waiting?.in_line || landing?.round?.in_line);
}

function holdsPlace({ landing, standing }: IssueRecord, now: number): boolean {
  if (landing?.state !== "open") return false;
  const { waiting, round, changed_at } = landing;
  if (waiting?.kind !== "turn" && now - changed_at > LONGEST_TURN_MS) return false;
  if (standing.kind === "complete") return waiting?.in_line ?? false;
  return (standing.kind === "ready" || standing.kind === "running") && (round?.in_line ?? false);
}

export function byAge(a: IssueRecord, b: IssueRecord): number {
  return (a.landing?.opened_at ?? 0) - (b.landing?.opened_at ?? 0) || ascending(a.issue.id, b.issue.id);
}

/** Whether open work goes no further until a person acts. A check that has failed, and has had no round, stays failed. */
export function waitsForPerson({ waiting, checks }: Landing): boolean {
  if (waiting === null || waiting.in_line) return false;
  if (waiting.kind !== "checks") return ["person", "conflict", "refused", "issue"].includes(waiting.kind);
  const states = checks.map(({ state }) => state);
  return states.includes("failed") || states.includes("not_run") || !states.includes("pending");
}

/** How an issue's complete work stood at the last look, in words. */
export function describeLanding({ landing, standing }: IssueRecord): string | undefined {
  if (landing === undefined || standing.kind !== "complete") return undefined;
  const { state, commit, waiting } = landing;
  return state === "open" ? waiting?.message : describeLandingAction({ kind: "ended", state, commit });
}
