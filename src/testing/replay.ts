// Runs an issue's recorded outcomes through a workflow, and finds where it would now do something else.
import { endOf, type IssueRecord, type RunStatus } from "../model/record.ts";
import { isFailure } from "../runner/outcome.ts";
import { withPlainTags } from "../runner/prompts.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { hasRun, type PathEntry, pathOf } from "./path.ts";
import { playRun, type World } from "./play.ts";
import { endedByItsSteps, type RecordedRun } from "./recording.ts";

export interface Difference {
  /** Of the issue's runs, counted from 1. */
  readonly run: number;
  readonly kind: "path" | "agent" | "prompt" | "status";
  /** Null for the path and the status, which are the whole run's. */
  readonly step: string | null;
  readonly recorded: string;
  readonly replayed: string;
}

export interface Replay {
  /** Null if no run could be replayed. */
  readonly differs: boolean | null;
  readonly differences: readonly Difference[];
  /** What is missing from the recording, and what was supposed in its place. */
  readonly missing: readonly string[];
}

/**
 * Each run starts from the record that it really had, so what people and forges did between the runs stands as it was.
 * Once a run takes another path, those after it say nothing.
 */
export async function replayIssue(workflow: Workflow, runs: readonly RecordedRun[]): Promise<Replay> {
  const differences: Difference[] = [];
  const missing: string[] = [];
  let replayed: IssueRecord | undefined;
  for (const [index, run] of runs.entries()) {
    const note = (text: string): void => void missing.push(runs.length > 1 ? `run ${index + 1}: ${text}` : text);
    if (run.issue === undefined) {
      const kept = run.path.some(({ prompt }) => prompt !== null);
      note(
        kept
          ? "the issue's text is missing, since an earlier version made this run"
          : "its recording has expired, or is missing",
      );
      continue;
    }
    const record = startingRecord(run, workflow, replayed);
    const overrides = { ...run.overrides, ...workflow.overrides };
    const start = {
      workflow: { ...workflow, overrides },
      issue: run.issue.first,
      record,
      batchId: run.started.batch_id,
    };
    const unknown = new Set<string>();
    const played = await playRun(start, worldOf(run, run.issue.started, workflow, unknown));
    replayed = played.record;
    const found = compare(run, pathOf(played.events), endOf(replayed).status);
    differences.push(...found.map((difference) => ({ run: index + 1, ...difference })));
    if (endedByItsSteps(run) || found.length > 0) unknown.forEach(note);
    if (!endedByItsSteps(run))
      note("something other than its steps ended it, so what would have followed is not recorded");
    for (const { step } of run.path.filter(({ agent, prompt }) => agent !== null && prompt === null))
      note(`the prompt of ${step} has expired`);
    if (found.some(({ kind }) => kind === "path" || kind === "status")) break;
  }
  return { differs: replayed ? differences.length > 0 : null, differences, missing };
}

/** The stored record, with what the workflow decided between the runs decided anew. */
function startingRecord(
  { record, before, events }: RecordedRun,
  { landing }: Workflow,
  replayed: IssueRecord | undefined,
): IssueRecord {
  let { progress } = record;
  // What a person approved is the step as the replay has asked for it.
  if (progress.last_request && replayed?.progress.last_request)
    progress = { ...progress, last_request: replayed.progress.last_request };
  const causes = before.findLast((event) => event.type === "landing_round")?.round.causes ?? [];
  if (causes.length > 0 && progress.round_step !== undefined) {
    const step = causes.some((cause) => landing?.reactTo.includes(cause)) ? (landing?.step ?? null) : null;
    progress = { ...progress, next_step: step, round_step: step ?? undefined, finished: step === null };
  }
  // Each of the other messages is given again at the step in which it was sent.
  const firstStep = events.findIndex(({ type }) => type === "step_started");
  const early = firstStep === -1 ? events : events.slice(0, firstStep);
  const messages = early.flatMap((event) => (event.type === "message_sent" ? event.text : []));
  return { ...record, progress, messages };
}

/** Adds to `unknown` each question that the recording cannot answer. */
function worldOf(
  { path, events, record }: RecordedRun,
  started: World["started"],
  workflow: Workflow,
  unknown: Set<string>,
): World {
  const steps = path.filter(hasRun);
  const checks = events.filter((event) => event.type === "file_checked");
  const claimed = events.find((event) => event.type === "workspace_claimed")?.workspace ?? record.workspace;
  const names = new Set(workflow.steps.map(({ name }) => name));
  return {
    started,
    workspace: claimed ?? {
      mode: "in_place",
      path: workflow.dir,
      branch: null,
      base: null,
      host: null,
      removed: false,
    },
    nextOutcome(name) {
      const outcome = takeFirst(steps, ({ step }) => step === name)?.outcome;
      if (outcome === undefined && names.has(name))
        unknown.add(`the outcome of ${name} is missing from the recording, and is supposed to be good`);
      return outcome ?? {};
    },
    hasFile(name, text) {
      const found = takeFirst(checks, (check) => check.path === name && check.text === text)?.found;
      if (found === undefined)
        unknown.add(`what \`skip-if\` finds in ${name} is missing from the recording, and is supposed to be nothing`);
      return found ?? false;
    },
  };
}

function takeFirst<T>(items: T[], holds: (item: T) => boolean): T | undefined {
  const index = items.findIndex(holds);
  return index === -1 ? undefined : items.splice(index, 1)[0];
}

function compare(run: RecordedRun, path: readonly PathEntry[], status: RunStatus): Omit<Difference, "run">[] {
  const whole = endedByItsSteps(run);
  const recorded = run.path.filter(hasRun);
  const replayed = path.filter(hasRun).slice(0, whole ? undefined : recorded.length);
  const differences: Omit<Difference, "run">[] = [];
  const add = (kind: Difference["kind"], step: string | null, was: string, now: string): void =>
    void (was !== now && differences.push({ kind, step, recorded: was, replayed: now }));

  for (const [index, was] of recorded.entries()) {
    const now = replayed[index];
    if (now?.step !== was.step) break;
    // A step that failed or was cut off may not have got as far as its agent.
    if (was.agent !== null || (was.status !== "unfinished" && was.outcome.error === undefined))
      add("agent", was.step, was.agent ?? "none", now.agent ?? "none");
    if (was.prompt !== null && now.prompt !== null)
      add("prompt", was.step, withPlainTags(was.prompt), withPlainTags(now.prompt));
  }
  const names = (entries: readonly PathEntry[]): string => entries.map(({ step }) => step).join(", ") || "no step";
  add("path", null, names(recorded), names(replayed));
  // A recording does not say whether a turn failed by itself, or for a time limit.
  const kindOf = (ending: RunStatus): string =>
    ending !== "template_render_error" && isFailure({ status: ending }) ? "failed" : ending;
  if (whole && run.finished) add("status", null, kindOf(run.finished.status), kindOf(status));
  return differences;
}
