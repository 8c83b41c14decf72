// What each event says in the timeline.
import type { RostrumEvent } from "../model/event.ts";
import { describeLandingEvent, short } from "../model/landing.ts";
import { describeRefusal } from "../model/refused-host.ts";
import type { TimelineEntry } from "./api/timeline.ts";

/**
 * The fields that one event gives an entry. A step, a turn or a hook takes two events: one begins it, and one ends it.
 */
export type EntryFields = Pick<TimelineEntry, "kind" | "name"> & Partial<TimelineEntry>;

export function entryFieldsOf(event: RostrumEvent): EntryFields | undefined {
  switch (event.type) {
    case "step_started":
      return { kind: "step", name: event.step, status: "running" };
    case "step_finished": {
      const { step: name, status, duration_ms, reason: detail, output } = event;
      return { kind: "step", name, status, duration_ms, detail, ...(output !== null && { output }) };
    }
    case "turn_started":
      return { kind: "turn", name: event.agent, status: "running", has_prompt: true };
    case "turn_finished": {
      const { agent: name, status, duration_ms, error: detail, usage } = event;
      return { kind: "turn", name, status, duration_ms, detail, tokens: usage.total_tokens };
    }
    case "hook_started":
      return { kind: "hook", name: event.name, event: event.event, status: "running" };
    case "hook_finished": {
      const { name, failure: detail, duration_ms, output } = event;
      const status = detail === null ? "succeeded" : "failed";
      return { kind: "hook", name, event: event.event, status, duration_ms, detail, output };
    }
    case "command_finished":
      return { kind: "step", name: event.step, exit_code: event.exit_code, output: event.stdout, stderr: event.stderr };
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
      return note(`Committed ${short(event.commit)}`);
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
