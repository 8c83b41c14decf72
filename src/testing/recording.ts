// An issue's stored events, read as runs whose steps had outcomes.

import type { EventOf, EventPayload, EventType, RostrumEvent } from "../model/event.ts";
import { applyEvents, eventTypesWhere } from "../model/event-table.ts";
import type { Issue } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import { errorInNoVerdict, isCountedLimit, problemInUncommitted, saidInBlocked } from "../model/reasons.ts";
import { type IssueBrief, type IssueRecord, newRecord } from "../model/record.ts";
import { addSpend, NO_SPEND, type Spend } from "../model/usage.ts";
import { isFailure } from "../runner/outcome.ts";
import { diffIn } from "../runner/prompts.ts";
import type { Journal } from "../store/journal.ts";
import { entryOf, hasRun, type PathEntry, splitByStep } from "./path.ts";
import type { StepOutcome } from "./play.ts";

export interface RecordedStep extends PathEntry {
  readonly outcome: StepOutcome;
}

export interface RecordedRun {
  readonly started: EventOf<"run_started">;
  /** Its `--var`s. */
  readonly overrides: JsonObject;
  /** Undefined while it goes on. */
  readonly finished: EventOf<"run_finished"> | undefined;
  /** What happened between the run before it and its start. */
  readonly before: readonly EventPayload[];
  readonly events: readonly EventPayload[];
  /** As the steps found it. */
  readonly record: IssueRecord;
  /** As the run got it, and after the `start` transition. Undefined if it has expired, or was never kept. */
  readonly issue: { readonly first: Issue; readonly started: Issue } | undefined;
  readonly path: readonly RecordedStep[];
}

/** What comes before a run's first event of its own is the coordinator's preparation, such as reading comments. */
const PREPARATION: readonly EventType[] = ["run_started", "issue_read", "feedback_given", "comments_read", "warning"];

/** What agents said and did within a turn is most of a store, and says nothing of the path. */
const NOT_READ: readonly EventType[] = [
  "agent_text",
  "agent_tool",
  "tool_finished",
  "agent_exited",
  "agent_notice",
  "rate_limits",
];

export function recordedRuns(journal: Journal, brief: IssueBrief): RecordedRun[] {
  const events = journal.eventsOf(
    brief.id,
    eventTypesWhere(() => true).filter((type) => !NOT_READ.includes(type)),
  );
  const runs: RecordedRun[] = [];
  let record = newRecord(brief);
  let between: RostrumEvent[] = [];
  let current: RostrumEvent[] = [];
  const close = (): void => {
    const [started] = current;
    if (started?.type !== "run_started") return;
    record = applyEvents(record, between);
    const firstOwn = current.findIndex(({ type }) => !PREPARATION.includes(type));
    const prepared = current.slice(0, firstOwn === -1 ? undefined : firstOwn);
    const overrides = journal.workflowLoadedBefore(started.seq)?.vars ?? {};
    runs.push({ started, overrides, before: between, record: applyEvents(record, prepared), ...contentOf(current) });
    record = applyEvents(record, current);
    [between, current] = [[], []];
  };
  for (const event of events) {
    if (event.type === "run_started") close();
    (event.type === "run_started" || current.length > 0 ? current : between).push(event);
    if (event.type === "run_finished") close();
  }
  close();
  return runs;
}

function contentOf(events: readonly EventPayload[]): Pick<RecordedRun, "finished" | "events" | "issue" | "path"> {
  const readings = events.filter((event) => event.type === "issue_read").map(({ issue }) => issue);
  const [first] = readings;
  const parts = splitByStep(events);
  // A message that starts a round is sent after the last step, which may have been skipped.
  for (const [index, part] of parts.entries()) {
    const earlier = hasRun(entryOf(part)) ? undefined : parts.slice(0, index).findLast((each) => hasRun(entryOf(each)));
    earlier?.events.push(...part.events.filter(({ type }) => type === "message_sent"));
  }
  return {
    finished: events.find((event) => event.type === "run_finished"),
    events,
    issue: first && { first, started: readings.at(-1) ?? first },
    path: parts.map((part) => ({ ...entryOf(part), outcome: outcomeIn(entryOf(part), part.events) })),
  };
}

function outcomeIn({ status, reason, prompt, agent }: PathEntry, events: readonly EventPayload[]): StepOutcome {
  const command = events.find((event) => event.type === "command_finished");
  const verdict = events.find((event) => event.type === "verdict");
  const spend = events.filter((event) => event.type === "spent").reduce<Spend>(addSpend, NO_SPEND);
  // An agent may fail before its turn starts, as when it is not installed or a hook blocks its prompt.
  const faultOfWorkflow = events.some((event) => event.type === "run_ending" && event.permanent);
  const failedTurn = status === "failed" && (agent !== null || !(command?.failure || faultOfWorkflow));
  const blockage = events.filter((event) => event.type === "run_ending").find(({ question }) => question);
  return {
    ...(command && {
      exit: command.exit_code ?? 1,
      output: command.stdout,
      stderr: command.stderr,
      failure: command.failure,
      timedOut: command.timed_out,
    }),
    ...(verdict && { decision: verdict.decision, notes: verdict.notes }),
    reply:
      agent === null || verdict
        ? undefined
        : (events.find((event) => event.type === "step_finished")?.output ?? undefined),
    error: failedTurn ? errorInNoVerdict(reason ?? "") : undefined,
    blocked: blockage?.error ? saidInBlocked(blockage.error) : undefined,
    tokens: spend.usage.total_tokens ?? undefined,
    cost_usd: spend.cost_usd ?? undefined,
    ended: status !== "unfinished",
    say: events.filter((event) => event.type === "message_sent").map(({ text }) => text),
    uncommitted: verdict ? undefined : problemInUncommitted(reason ?? ""),
    diff: prompt === null ? undefined : diffIn(prompt),
  };
}

/**
 * Whether the run's end follows from its steps' outcomes. If not, a crash, a person, a hook, git, a service or the clock
 * ended it, and how it would have gone on is not known.
 */
export function endedByItsSteps({ finished, path, events }: RecordedRun): boolean {
  if (finished === undefined || finished.status === "canceled") return false;
  if (!isFailure(finished) && finished.status !== "parked") return true;
  if (events.some(({ type }) => type === "template_render_error")) return true;
  if (isFailure(finished) && !finished.charged) return false;
  const last = path.at(-1);
  if (last === undefined || last.status === "unfinished") return last?.outcome.blocked !== undefined;
  if (last.agent === null && last.outcome.error !== undefined) return false;
  if (isCountedLimit(finished.error ?? "")) return true;
  const lastEnd = events.findLast((event) => event.type === "step_finished");
  return lastEnd === undefined ? last.status === "rejected" : lastEnd.next_step === lastEnd.step && !lastEnd.sent_back;
}
