import type { RostrumEvent } from "../model/event.ts";
import { eventTypesWhere } from "../model/event-table.ts";
import { describeLandingEvent } from "../model/landing.ts";
import { describeRefusal } from "../model/refused-host.ts";
import { clip } from "../model/text.ts";
import { iso } from "../model/time.ts";
import type { Store } from "../store/store.ts";
import type { Attempt, TimelineEntry, TimelineView } from "./api/timeline.ts";

export const SUMMARY_LENGTH = 300;

/** The start of an event's main text; empty if it has none. */
export function summarizeEvent(event: RostrumEvent): string {
  return clip(mainTextOf(event), SUMMARY_LENGTH);
}

function mainTextOf(event: RostrumEvent): string {
  if (event.type === "host_refused") return describeRefusal(event.host);
  if ("text" in event) return event.text ?? "";
  if ("message" in event) return event.message;
  if ("notes" in event) return event.notes;
  if ("detail" in event) return `${event.name}: ${event.detail}`;
  return ("error" in event && event.error) || ("reason" in event && event.reason) || "";
}

const MAX_EVENTS = 600;
const LONGEST_TEXT = 8000;

const SHOWN = eventTypesWhere(({ shown }) => shown.includes("timeline"));

/**
 * The fields that one event gives an entry. A step, a turn or a hook takes two events: one begins it, and one ends it.
 */
type EntryFields = Pick<TimelineEntry, "kind" | "name"> & Partial<TimelineEntry>;

export function timelineView({ dashboard }: Store, issueId: string): TimelineView {
  const events = dashboard.recentEvents(issueId, SHOWN, MAX_EVENTS);
  return { attempts: attemptsOf(events), truncated: events.length === MAX_EVENTS };
}

function attemptsOf(events: readonly RostrumEvent[]): Attempt[] {
  const attempts: Attempt[] = [];
  let open: TimelineEntry[] = [];
  for (const event of events) {
    const position = { seq: event.seq, at: iso(event.at) };
    if (event.type === "attempt_started") {
      attempts.push({ ...position, number: event.attempt, reason: clipped(event.reason), entries: [] });
    }
    if (event.type === "run_finished") {
      // An observer may outlast its run, and still ends its own entry.
      for (const entry of open) {
        entry.status = "interrupted";
        entry.duration_ms = Math.min(event.at - Date.parse(entry.at), event.duration_ms);
      }
      open = open.filter(({ kind }) => kind === "hook");
    }
    const fields = entryFieldsOf(event);
    if (fields === undefined) continue;
    const clippedFields = { ...fields, detail: clipped(fields.detail), output: clipped(fields.output) };
    const ends = fields.duration_ms !== undefined;
    const begun = ends ? open.findLast(({ kind, name }) => kind === fields.kind && name === fields.name) : undefined;
    if (begun) {
      Object.assign(begun, clippedFields);
      open = open.filter((entry) => entry !== begun);
      continue;
    }
    const entry = {
      ...position,
      status: null,
      duration_ms: null,
      tokens: null,
      has_prompt: false,
      entries: [],
      ...clippedFields,
    };
    if (attempts.length === 0) attempts.push({ ...position, number: null, reason: null, entries: [] });
    (open.findLast(({ kind }) => kind === "step") ?? attempts.at(-1))?.entries.push(entry);
    if (entry.status === "running") open.push(entry);
  }
  return attempts;
}

function clipped(text: string | null | undefined): string | null {
  return text?.trim() ? clip(text.trimEnd(), LONGEST_TEXT) : null;
}

function entryFieldsOf(event: RostrumEvent): EntryFields | undefined {
  switch (event.type) {
    case "step_started":
      return { kind: "step", name: event.step, status: "running" };
    case "step_finished": {
      const { step: name, status, duration_ms, reason: detail, output } = event;
      return { kind: "step", name, status, duration_ms, detail, output };
    }
    case "turn_started":
      return { kind: "turn", name: event.agent, status: "running", has_prompt: true };
    case "turn_finished": {
      const { agent: name, status, duration_ms, error: detail, usage } = event;
      return { kind: "turn", name, status, duration_ms, detail, tokens: usage.total_tokens };
    }
    case "hook_started":
      return { kind: "hook", name: event.name, status: "running" };
    case "hook_finished": {
      const { name, failure: detail, duration_ms, output } = event;
      return { kind: "hook", name, status: detail === null ? "succeeded" : "failed", duration_ms, detail, output };
    }
    case "verdict":
      return {
        kind: "verdict",
        name: event.step === "create_review" ? event.step : event.agent,
        status: `${event.decision}ed`,
        detail: event.notes,
      };
    default:
      return personEntry(event) ?? noteEntry(event);
  }
}

function personEntry(event: RostrumEvent): EntryFields | undefined {
  const person = (name: string, detail: string | null = null): EntryFields => ({ kind: "person", name, detail });
  switch (event.type) {
    case "feedback_given":
      return person("Notes for the agent", event.text);
    case "message_queued":
      return person("Message for the agent", event.text);
    case "approved":
      return person(`Approved ${event.step}`);
    case "rejected":
      return person(`Rejected ${event.step}, back to ${event.next_step}`);
    case "stop_requested":
      return person("Asked it to stop");
    case "standing_set":
      return "reason" in event.standing ? person("Set aside", event.standing.reason) : person("Asked for a retry");
    default:
      return undefined;
  }
}

function noteEntry(event: RostrumEvent): EntryFields | undefined {
  const note = (name: string, detail: string | null = null, status: string | null = null): EntryFields => ({
    kind: "note",
    name,
    detail,
    status,
  });
  switch (event.type) {
    case "run_finished":
      return event.status === "awaiting_approval" ? undefined : note("Run ended", event.error, event.status);
    case "approval_requested":
      return note(`Asked for approval of ${event.step}`, event.why);
    case "round_started":
      return note(`A message came, so the work goes back to ${event.next_step}`);
    case "committed":
      return note(`Committed ${event.commit.slice(0, 8)}`);
    case "tool_denied":
      return note(`${event.agent} was denied ${event.name}`, event.detail, "denied");
    case "host_refused":
      return note("Refused a host", describeRefusal(event.host), "denied");
    case "template_render_error": {
      const { message, line, source_line } = event.problem;
      return note("A template failed", `${message}\n${line} | ${source_line}`, "failed");
    }
    case "pull_request_opened":
      return note("Opened a pull request", event.url);
    case "workspace_removed":
      return note("Removed the workspace", event.saved && `Its unsaved work is in ${event.saved}`);
    case "rework_started":
      return note("Started over", event.cause);
    case "warning":
      return note("Warning", event.message, "warning");
    default: {
      const words = describeLandingEvent(event);
      return words === undefined
        ? undefined
        : note(words.charAt(0).toUpperCase() + words.slice(1), "text" in event ? event.text : null);
    }
  }
}
