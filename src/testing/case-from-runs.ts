// A test case that does what an issue's real runs did.

import { HOOK_EVENTS, isKnownOperation } from "../hooks/events.ts";
import type { EventPayload } from "../model/event.ts";
import { wording } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import type { Cause } from "../model/landing.ts";
import type { RunStatus } from "../model/record.ts";
import { clip } from "../model/text.ts";
import { isFailure } from "../runner/outcome.ts";
import { varsSchema } from "../workflow/schema.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { CREATE_REVIEW, hasRun, stepsRun, stepsSkipped } from "./path.ts";
import type { StepOutcome } from "./play.ts";
import type { RecordedRun, RecordedStep } from "./recording.ts";
import type { CaseData, GivenOutcome, Happening } from "./test-file.ts";

/** Of a long output, a case keeps the start and the end. */
const LONGEST_TEXT = 4000;

/** The store has a round's causes only as one text for the agent, so a case names them in general words. */
const ROUNDS: Record<Cause, Happening> = {
  checks: { check_failed: "A check failed." },
  reviews: { review: "A review asked for changes." },
  conflicts: { conflict: "a-file" },
};

/** It takes the runs since the issue was last changed, and gives the reason if it can make no case. The case may not pass. */
export function caseFromRuns(workflow: Workflow, all: readonly RecordedRun[]): CaseData | string {
  const runs = all.slice(
    Math.max(
      0,
      all.findLastIndex((run, index) => startsAnew(run, all[index - 1])),
    ),
  );
  const issue = runs[0]?.issue?.first;
  const status = runs.at(-1)?.finished?.status;
  if (runs.length === 0 || status === undefined) return "it has not run, or is still running";
  if (status === "canceled") return "its last run was cut off, so its end is not known";
  if (issue === undefined) return "the recording of its run has expired, or is missing";
  // A step that a crash or a stop cut off ran again, so a case needs it only once.
  const path = runs.flatMap((run) =>
    run.path.filter(
      (entry) => entry.status !== "unfinished" || run === runs.at(-1) || run.finished?.status !== "canceled",
    ),
  );
  const ran = path.filter(hasRun);
  const outcomes = new Map(ran.map((entry) => [entry, givenOf(entry.outcome)]));
  const files = placeFiles(runs, outcomes);
  for (const run of runs) placeComments(run, outcomes);
  const lastAgents = [...new Map(ran.map(({ step, agent }) => [step, agent]))];
  const given = new Map<string, GivenOutcome[]>();
  for (const [name, outcome] of [
    ...runs.flatMap(gateOutcomes),
    ...ran.map((entry) => [entry.step, outcomes.get(entry) ?? {}] as const),
  ])
    given.set(name, [...(given.get(name) ?? []), outcome]);
  const then = unlessEmpty(runs.slice(1).flatMap((run, index) => happeningBefore(run, runs[index]?.finished?.status)));
  const { identifier, number, title, description, state, labels, priority, author, assignee_id, branch_name, url } =
    issue;
  const fields = { identifier, number, title, description, state, priority, author, assignee_id, branch_name, url };
  return {
    name: workflow.standalone ? `the last run of ${identifier}` : `${identifier}: ${title}`,
    issue: workflow.standalone ? undefined : { ...withoutNulls(fields), labels: [...labels] },
    vars: unlessEmpty(varsSchema.parse(runs[0]?.overrides)),
    files: unlessEmpty(files),
    given: unlessEmpty(Object.fromEntries([...given].flatMap(([name, list]) => shortened(name, list)))),
    then,
    expect: {
      // A case has no clock, so what ran out of time fails in it.
      status: status === "timed_out" || status === "stalled" ? "failed" : status,
      path: stepsRun(path),
      skipped: stepsSkipped(path),
      agents: unlessEmpty(Object.fromEntries(lastAgents.flatMap(([step, agent]) => (agent ? [[step, agent]] : [])))),
    },
  };
}

function startsAnew({ before, issue }: RecordedRun, earlier: RecordedRun | undefined): boolean {
  const words = (of: Issue | undefined): string | undefined => of && wording(of);
  if (words(issue?.first) !== words(earlier?.issue?.first)) return true;
  // A case cannot stop a run halfway, so it leaves out one that a person stopped and then started over.
  const stopped = earlier?.finished?.status === "canceled";
  return before.some(
    (event) => event.type === "rework_started" && (stopped || event.afresh || !event.cause.startsWith("a person")),
  );
}

function givenOf(outcome: StepOutcome): GivenOutcome {
  const { reply, blocked, decision, notes, error, tokens, cost_usd, exit, output, stderr, say = [] } = outcome;
  const printed = [output, exit === 0 ? "" : stderr?.trim()].filter((text) => text).join("\n");
  const texts = { reply, blocked, notes, error, output: printed };
  return {
    ...withoutNulls({ exit: exit || null, decision, tokens: tokens && Math.round(tokens), cost_usd }),
    ...Object.fromEntries(Object.entries(texts).flatMap(([key, text]) => (text ? [[key, ends(text)]] : []))),
    ...(say.length > 0 && { say: [...say] }),
  };
}

function ends(text: string): string {
  if (text.length <= LONGEST_TEXT) return text;
  return `${clip(text, LONGEST_TEXT / 2)}\n${text.slice(-LONGEST_TEXT / 2).replace(/^\p{Surrogate}/u, "")}`;
}

/** One outcome for each time that a gate's hooks could have blocked the run. A failure that was passed over is none. */
function gateOutcomes({ events, finished, path }: RecordedRun): (readonly [string, GivenOutcome])[] {
  if (finished === undefined || finished.status === "canceled") return [];
  const steps = path.filter(({ step }) => step !== CREATE_REVIEW);
  const gotPast = steps.length > 0 || finished.status === "awaiting_approval";
  const last = events.filter((event) => event.type === "hook_finished").findLast(({ event }) => isGate(event));
  if (gotPast || !last?.failure || finished.status === "succeeded") return gotPast ? [["before_run", {}]] : [];
  return [[last.event, { exit: 1, output: ends(last.output) }]];
}

function isGate(name: string): boolean {
  return isKnownOperation(name) && HOOK_EVENTS[name].class === "gate";
}

/** A case cannot give comments on the issue, but what is said to the run's first agent becomes feedback too. */
function placeComments({ before, events, path }: RecordedRun, outcomes: Map<RecordedStep, GivenOutcome>): void {
  const comments = [...before, ...events].flatMap((event, index, all) =>
    event.type === "feedback_given" && !isRejection(all, index) ? event.text : [],
  );
  const first = path.find(({ outcome }) => outcome.reply !== undefined);
  const outcome = first && outcomes.get(first);
  if (outcome && comments.length > 0) outcome.say = [comments, outcome.say ?? []].flat();
}

/** Gives the files that `skip-if` found from the start. One that was not there at first goes to the step before it appeared. */
function placeFiles(runs: readonly RecordedRun[], outcomes: Map<RecordedStep, GivenOutcome>): Record<string, string> {
  const fromStart: Record<string, string> = {};
  const missed = new Set<string>();
  const texts = new Map<string, Set<string>>();
  let last: GivenOutcome | undefined;
  for (const { events, path } of runs) {
    const steps = path.filter((entry) => hasRun(entry) && entry.step !== CREATE_REVIEW);
    for (const event of events) {
      const step = event.type === "step_started" ? steps.shift() : undefined;
      // A reviewer leaves no files.
      if (step && step.outcome.decision === undefined) last = outcomes.get(step) ?? last;
      if (event.type !== "file_checked") continue;
      if (!event.found) {
        missed.add(event.path);
        continue;
      }
      const held = (texts.get(event.path) ?? new Set()).add(event.text ?? "");
      texts.set(event.path, held);
      const file = { [event.path]: [...held].join(" ").trim() };
      if (last && missed.has(event.path)) last.files = { ...last.files, ...file };
      else Object.assign(fromStart, file);
    }
  }
  return fromStart;
}

/** What started a run, given how the one before it ended. */
function happeningBefore({ before }: RecordedRun, earlier: RunStatus | undefined): Happening[] {
  const happenings = before.flatMap((event, index): Happening[] => {
    if (event.type === "approved") return ["approve"];
    if (event.type === "feedback_given") return isRejection(before, index) ? [{ reject: event.text }] : [];
    if (event.type === "rework_started") return isRejection(before, index - 1) ? [] : ["retry"];
    if (event.type !== "landing_round" || event.round.causes.length === 0) return [];
    return [Object.assign({}, ...event.round.causes.map((cause) => ROUNDS[cause]))];
  });
  return happenings.length === 0 && earlier !== undefined && isFailure({ status: earlier }) ? ["retry"] : happenings;
}

/** Whether the event at `index` is feedback that sent the work back or parked it, and so more than a comment. */
function isRejection(events: readonly EventPayload[], index: number): boolean {
  const [event, next] = [events[index], events[index + 1]];
  const parks = next?.type === "standing_set" && next.standing.kind === "parked";
  return event?.type === "feedback_given" && (parks || next?.type === "rejected" || next?.type === "rework_started");
}

/** Without the outcomes at the end of the list that only say that all went well. */
function shortened(name: string, outcomes: readonly GivenOutcome[]): [string, GivenOutcome[]][] {
  const kept = outcomes.slice(0, outcomes.findLastIndex((outcome) => Object.keys(outcome).length > 0) + 1);
  return kept.length === 0 ? [] : [[name, kept]];
}

function withoutNulls<T extends object>(fields: T): { [K in keyof T]?: NonNullable<T[K]> } {
  return Object.assign(
    {},
    ...Object.entries(fields).map(([key, value]) => (value ?? null) !== null && { [key]: value }),
  );
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length === 0 ? undefined : value;
}
