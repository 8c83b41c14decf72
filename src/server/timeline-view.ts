import type { EventType, RostrumEvent } from "../model/event.ts";
import { eventTypesWhere } from "../model/event-table.ts";
import { describeRefusal } from "../model/refused-host.ts";
import { clip, firstAndLastLine } from "../model/text.ts";
import type { HistoryQueries } from "../store/history-queries.ts";
import type { Store } from "../store/store.ts";
import type { Attempt, EntryTexts, TimelineEntry, TimelineView } from "./api/timeline.ts";
import { entryFieldsOf } from "./timeline-fields.ts";
import { type CutOff, isObserver, TimelineTree } from "./timeline-tree.ts";

export const SUMMARY_LENGTH = 300;

/** An event's main text in brief; empty if it has none. */
export function summarizeEvent(event: RostrumEvent): string {
  const mayQuoteOutput = event.type === "warning" || "error" in event || "reason" in event;
  return (mayQuoteOutput ? firstAndLastLine : clip)(mainTextOf(event), SUMMARY_LENGTH);
}

function mainTextOf(event: RostrumEvent): string {
  if (event.type === "host_refused") return describeRefusal(event.host);
  if ("text" in event) return event.text ?? "";
  if ("message" in event) return event.message;
  if ("notes" in event) return event.notes;
  if ("detail" in event) return `${event.name}: ${event.detail}`;
  return ("error" in event && event.error) || ("reason" in event && event.reason) || "";
}

const PAGE_EVENTS = 600;

const SHOWN: readonly EventType[] = [...eventTypesWhere(({ shown }) => shown.includes("timeline")), "command_finished"];

/** The last event of each group before a page tells which attempt, step and turn the page begins in. */
const LEADING: readonly (readonly EventType[])[] = [
  ["attempt_started"],
  ["step_started", "step_finished", "run_finished"],
  ["command_finished"],
  ["turn_started", "turn_finished", "run_finished"],
];

/** The first event of each type after a page tells how the step and the turn that it leaves open went on. */
const TRAILING = [...new Set(LEADING.flat())];

interface TimelineRequest {
  /** Only entries that began before this `seq`. */
  readonly before?: number;
  /** When this daemon started. No observer of an earlier one is running still. */
  readonly startedAt?: number;
}

/** One page. An entry is on the page that has its first event, and is whole there even if it ends on a later one. */
export function timelineView(
  store: Store,
  issueId: string,
  { before, startedAt = 0 }: TimelineRequest = {},
): TimelineView {
  const { history, journal } = store;
  const { events, earlier } = pageOf(history.before(issueId, SHOWN, before, PAGE_EVENTS + 1));
  const tree = new TimelineTree();
  const leading = earlier === null ? [] : LEADING.flatMap((types) => history.before(issueId, types, earlier));
  for (const event of [...inOrder(leading), ...events]) tree.add(event);

  const last = events.at(-1)?.seq;
  if (before !== undefined && last !== undefined) {
    const hooks = tree.open.filter(({ kind }) => kind === "hook");
    const trailing = [
      ...TRAILING.flatMap((type) => history.next(issueId, type, last) ?? []),
      ...hooks.flatMap((hook) => history.nextOfHook(issueId, hook, last) ?? []),
    ];
    for (const event of inOrder(trailing)) tree.settle(event);
  }

  // A run on a cluster outlives the daemon that started it.
  const inRun = journal.record(issueId)?.standing.kind === "running";
  tree.cutOffWhere((entry) => Date.parse(entry.at) < startedAt && (!inRun || isObserver(entry)));
  for (const cutOff of tree.cutOffs) addWhatIsKnown(history, issueId, cutOff);
  for (const turn of tree.open.filter(({ kind }) => kind === "turn")) turn.tokens = history.tokens(issueId, turn.seq);
  return { attempts: attemptsFrom(earlier ?? 0, tree.attempts), truncated: earlier !== null, earlier };
}

/** The uncut texts of one event; undefined if the issue has no such event in its timeline. */
export function entryTexts({ history }: Store, issueId: string, seq: number): EntryTexts | undefined {
  const [event] = history.before(issueId, SHOWN, seq + 1);
  const fields = event?.seq === seq ? entryFieldsOf(event) : undefined;
  return fields && { detail: fields.detail ?? null, output: fields.output ?? null, stderr: fields.stderr ?? null };
}

/** A page begins with an attempt, unless that would halve it. */
function pageOf(found: RostrumEvent[]): { events: RostrumEvent[]; earlier: number | null } {
  if (found.length <= PAGE_EVENTS) return { events: found, earlier: null };
  const attempt = found.slice(1, PAGE_EVENTS / 2).findIndex(({ type }) => type === "attempt_started");
  const events = found.slice(1 + Math.max(0, attempt));
  return { events, earlier: events[0]?.seq ?? null };
}

function inOrder(events: readonly RostrumEvent[]): RostrumEvent[] {
  return [...new Map(events.map((event) => [event.seq, event])).values()].sort((a, b) => a.seq - b.seq);
}

/** An entry that never ended lasted at least until the last sign of life of the process that began it. */
function addWhatIsKnown(history: HistoryQueries, issueId: string, { entry, runEnd }: CutOff): void {
  const began = Date.parse(entry.at);
  const until = runEnd?.seq ?? history.next(null, "workflow_loaded", entry.seq)?.seq;
  // Earlier releases gave the run of a crash no `crashed`, and no duration.
  const orderly = runEnd !== undefined && !runEnd.crashed && runEnd.duration_ms > 0;
  const ended = orderly ? runEnd.at : history.lastSignOfLife(issueId, entry.seq, until);
  entry.duration_ms = ended !== undefined && ended > began ? ended - began : null;
  entry.at_least = !orderly;
  if (entry.kind === "turn") entry.tokens = history.tokens(issueId, entry.seq, until);
}

/** Of what began before `seq`, only the attempt and the step that hold later entries stay. */
function attemptsFrom(seq: number, attempts: readonly Attempt[]): Attempt[] {
  const kept = <T extends Attempt | TimelineEntry>(items: readonly T[]): T[] =>
    items
      .map((item) => ({ ...item, entries: kept(item.entries) }))
      .filter((item) => item.seq >= seq || item.entries.length > 0);
  return kept(attempts);
}
