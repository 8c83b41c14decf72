// All that is true of each type of event. A new event does not compile until it has its row, here or in `event-rows/`.
import type { EventOf, EventPayload, EventType } from "./event.ts";
import { BETWEEN_RUNS_ROWS } from "./event-rows/between-runs.ts";
import { LANDING_ROWS } from "./event-rows/landing.ts";
import type { EventFacts, EventRow, Trigger } from "./event-rows/row.ts";
import { RUN_ROWS } from "./event-rows/run.ts";
import { STEERING_ROWS } from "./event-rows/steering.ts";
import type { IssueRecord } from "./record.ts";

const ROWS = {
  ...RUN_ROWS,
  ...BETWEEN_RUNS_ROWS,
  ...LANDING_ROWS,
  ...STEERING_ROWS,
  workflow_loaded: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  workflow_refused: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  paused: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  resumed: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  recovered: { from: "coordinator", stored: "at_once", shown: ["log"], triggers: [], apply: null },
  warning: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
} satisfies { readonly [T in EventType]: EventRow<T> };

export const EVENTS: { readonly [T in EventType]: EventRow<T> } = ROWS;

/** The types of event that a run, and so a cluster's worker, may cause. */
export type RunEventType = {
  [T in EventType]: (typeof ROWS)[T]["from"] extends "run" | "run_report" ? T : never;
}[EventType];

/** The record after an event; the same object if the event changes nothing. The runner and the store both use it. */
export function applyEvent<T extends EventType>(record: IssueRecord, event: EventOf<T> & { type: T }): IssueRecord {
  const row: EventRow<T> = EVENTS[event.type];
  return row.apply === null ? record : row.apply(record, event);
}

export function applyEvents(record: IssueRecord, events: readonly EventPayload[]): IssueRecord {
  return events.reduce((each, event) => applyEvent(each, event), record);
}

export function triggers({ type }: Pick<EventPayload, "type">, trigger: Trigger): boolean {
  return EVENTS[type].triggers.includes(trigger);
}

export function eventTypesWhere(holds: (facts: EventFacts) => boolean): EventType[] {
  return Object.keys(EVENTS)
    .filter(isEventType)
    .filter((type) => holds(EVENTS[type]));
}

function isEventType(name: string): name is EventType {
  return Object.hasOwn(EVENTS, name);
}
