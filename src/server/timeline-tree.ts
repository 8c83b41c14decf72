import { HOOK_EVENTS, isKnownOperation } from "../hooks/events.ts";
import type { RostrumEvent } from "../model/event.ts";
import { clipMiddle } from "../model/text.ts";
import { iso } from "../model/time.ts";
import { type Attempt, ENTRY_TEXTS, type TimelineEntry } from "./api/timeline.ts";
import { type EntryFields, entryFieldsOf } from "./timeline-fields.ts";

const LONGEST_TEXT = 8000;

/** An entry that has no event to end it. */
export interface CutOff {
  readonly entry: TimelineEntry;
  /** The end of its run, if that is what showed it. */
  readonly runEnd?: Extract<RostrumEvent, { type: "run_finished" }>;
}

/** Arranges events, oldest first, into attempts and their entries. It does no I/O. */
export class TimelineTree {
  readonly attempts: Attempt[] = [];
  readonly cutOffs: CutOff[] = [];
  /** The entries that have begun and not ended. */
  open: TimelineEntry[] = [];

  add(event: RostrumEvent): void {
    const position = { seq: event.seq, at: iso(event.at) };
    if (event.type === "attempt_started") {
      this.attempts.push({ ...position, number: event.attempt, reason: shortened(event.reason), entries: [] });
    }
    const fields = entryFieldsOf(event);
    if (this.settle(event) || fields === undefined) return;
    // These belong to an entry of an earlier page. A skipped step has no start, and a turn's start expires.
    if (event.type === "hook_finished" || event.type === "command_finished") return;

    const entry: TimelineEntry = { ...position, ...BLANK, kind: fields.kind, name: fields.name, entries: [] };
    fill(entry, fields, event.seq);
    if (this.attempts.length === 0) this.attempts.push({ ...position, number: null, reason: null, entries: [] });
    (this.open.findLast(({ kind }) => kind === "step") ?? this.attempts.at(-1))?.entries.push(entry);
    if (entry.status === "running") this.open.push(entry);
  }

  /** Applies the event to the open entries, and begins none. True if it was a part of one of them. */
  settle(event: RostrumEvent): boolean {
    // An observer may outlast its run, and still ends its own entry.
    if (event.type === "run_finished") this.cutOffWhere((entry) => !isObserver(entry), event);
    const fields = entryFieldsOf(event);
    if (fields === undefined) return false;
    const begun = this.open.find(
      (entry) => entry.kind === fields.kind && entry.name === fields.name && entry.event === (fields.event ?? null),
    );
    if (begun === undefined) return false;
    if (fields.status === "running") {
      this.cutOffWhere((entry) => entry === begun);
      return false;
    }
    // The command that runs before a review has an entry of its own, as a hook of the step.
    const isCheck = event.type === "command_finished" && this.open.some((entry) => entry.event === event.step);
    if (!isCheck) fill(begun, fields, event.seq);
    this.open = this.open.filter(({ status }) => status === "running");
    return true;
  }

  cutOffWhere(holds: (entry: TimelineEntry) => boolean, runEnd?: CutOff["runEnd"]): void {
    for (const entry of this.open.filter(holds)) {
      entry.status = "interrupted";
      this.cutOffs.push({ entry, runEnd });
    }
    this.open = this.open.filter(({ status }) => status === "running");
  }
}

export function isObserver({ event }: TimelineEntry): boolean {
  return event !== null && isKnownOperation(event) && HOOK_EVENTS[event].class === "observer";
}

const BLANK = {
  event: null,
  status: null,
  duration_ms: null,
  at_least: false,
  exit_code: null,
  detail: null,
  output: null,
  stderr: null,
  cut: {},
  tokens: null,
  has_prompt: false,
};

function fill(entry: TimelineEntry, fields: EntryFields, seq: number): void {
  Object.assign(entry, fields);
  for (const name of ENTRY_TEXTS) {
    const text = fields[name];
    if (text === undefined) continue;
    entry[name] = shortened(text);
    if (text && text.trimEnd().length > LONGEST_TEXT) entry.cut = { ...entry.cut, [name]: seq };
  }
}

function shortened(text: string | null): string | null {
  return text?.trim() ? clipMiddle(text.trimEnd(), LONGEST_TEXT) : null;
}
