import type { RostrumEvent } from "../model/event.ts";
import { describeLandingEvent, short } from "../model/landing.ts";
import { describePause, pauseOf } from "../model/pause.ts";
import { describeRefusal } from "../model/refused-host.ts";
import { withoutCodes, withPlainLineEnds } from "../model/terminal-codes.ts";
import { firstAndLastLine } from "../model/text.ts";
import { count, duration, oneLine } from "./terminal.ts";

/** How much a reader wants to see: what a run's owner must know, or all that the agents say and do. */
type Detail = "progress" | "transcript";

/** An event as text, or undefined if it is not shown at this level of detail. */
export function formatEvent(event: RostrumEvent, detail: Detail): string | undefined {
  return progressLine(event) ?? (detail === "transcript" ? transcriptLine(event) : undefined);
}

function because(reason: string | null): string {
  return reason ? `: ${oneLine(firstAndLastLine(reason, 200))}` : "";
}

/** A program's output, without its colours, on the lines that follow. */
function printed(output: string): string {
  const text = withPlainLineEnds(withoutCodes(output)).trimEnd();
  return text && `\n${text}`;
}

function wholeCall(text: string): string {
  return text && `:${text.includes("\n") ? "\n" : " "}${text}`;
}

function progressLine(event: RostrumEvent): string | undefined {
  switch (event.type) {
    case "run_started":
      return `started: ${oneLine(event.issue.title)}`;
    case "attempt_started":
      return event.attempt > 1 ? `attempt ${event.attempt}` : undefined;
    case "step_started":
      return `${event.step} started`;
    case "step_finished": {
      const time = event.status === "skipped" ? "" : ` in ${duration(event.duration_ms)}`;
      const back = event.sent_back ? `, back to ${event.next_step}` : "";
      return `${event.step} ${event.status}${time}${back}${because(event.reason)}`;
    }
    case "tool_denied":
      return `${event.agent} was denied ${event.name}${because(event.detail)}`;
    case "host_refused":
      return describeRefusal(event.host);
    case "agent_notice":
      return `${event.agent}: ${oneLine(event.message)}`;
    case "committed":
      return `committed ${short(event.commit)} to ${event.branch}`;
    case "approval_requested":
      return `${event.step} waits for approval${event.why ? ` again: ${event.why}` : ""}`;
    case "round_started":
      return `a message came, so the work goes back to ${event.next_step}`;
    case "attached":
      return `a person attached to the conversation of ${event.agent}`;
    case "detached":
      return "the hold of `rostrum attach` has ended";
    case "pull_request_opened":
      return `pull request: ${event.url}`;
    case "run_finished": {
      if (event.status === "canceled") return `canceled${because(event.error)}`;
      const remark = event.standing.kind === "complete" ? because(event.standing.reason) : "";
      return `${event.status} in ${duration(event.duration_ms)}${remark}`;
    }
    case "work_verified":
      return `verify ${event.failure === null ? "passed" : "failed"} on ${short(event.commit)}`;
    case "landing_waits":
      return event.waiting ? oneLine(event.waiting.message, 500) : undefined;
    case "workspace_removed":
      return `removed the workspace${event.saved ? `; its unsaved work is in ${event.saved}` : ""}`;
    case "paused":
      return oneLine(describePause(pauseOf(event)), 500);
    case "resumed":
      return event.agent === null ? "the pause has ended" : `the pause of the agent ${event.agent} has ended`;
    case "recovered":
      return `no longer holds: ${oneLine(event.message, 500)}`;
    case "warning":
      return `warning: ${oneLine(firstAndLastLine(event.message, 500), 500)}`;
    default:
      return describeLandingEvent(event);
  }
}

function transcriptLine(event: RostrumEvent): string | undefined {
  switch (event.type) {
    case "hook_finished":
      return `hook ${event.name} ${event.failure ?? "succeeded"}${printed(event.output)}`;
    case "command_finished":
      return `the command of ${event.step} ${event.failure ?? "succeeded"}${printed(event.stdout)}${printed(event.stderr)}`;
    case "agent_exited":
      if (event.failure === null && event.stderr.trim() === "") return undefined;
      return `${event.agent} ${event.failure ?? "wrote to stderr"}${printed(event.stderr)}`;
    case "turn_started":
      return `to ${event.agent}:\n${event.prompt}`;
    case "agent_text":
      return `${event.agent}:\n${event.text}`;
    case "agent_tool":
      return `${event.agent} used ${event.name}${wholeCall(event.command ?? event.input ?? event.detail)}`;
    case "tool_finished": {
      const status =
        event.exit_code === null ? (event.failed ? "failed" : "finished") : `exited with code ${event.exit_code}`;
      return `${event.name} ${status}: ${oneLine(event.detail, 80)}${printed(event.output)}`;
    }
    case "turn_finished": {
      const tokens = event.usage.total_tokens === null ? "" : `, ${count(event.usage.total_tokens)} tokens`;
      return `turn ${event.status} in ${duration(event.duration_ms)}${tokens}${because(event.error)}`;
    }
    case "verdict":
      return `${event.agent} gave the verdict ${event.decision}${event.notes && `\n${event.notes}`}`;
    case "template_render_error":
      return `template_render_error: ${event.problem.message}`;
    case "issue_saved":
      return `saved, in the state ${event.issue.state}`;
    case "issue_scheduled":
      return `created by the schedule ${event.schedule}`;
    case "issue_cleared":
      return event.override ? "create_review was overridden by hand" : undefined;
    case "rework_started":
      return `starting over: ${event.cause}`;
    case "feedback_given":
    case "message_queued":
      return `a person said:\n${event.text}`;
    case "approved":
    case "rejected":
      return `a person ${event.type} ${event.step}`;
    case "stop_requested":
      return "a person asked it to stop";
    case "workflow_refused":
      return `kept the last good workflow: ${event.problems.map(({ message }) => message).join("; ")}`;
    default:
      return undefined;
  }
}
