import { afterDelivery } from "../landing-changes.ts";
import { briefOf } from "../record.ts";
import {
  afterAttemptStarted,
  afterClaim,
  afterMessageSent,
  afterRun,
  afterSpending,
  afterStep,
  withProgress,
} from "../record-changes.ts";
import type { EventRows } from "./row.ts";

export const RUN_ROWS = {
  run_started: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { issue, run_id }) => ({
      ...record,
      issue: briefOf(issue),
      standing: { kind: "running", run_id, stop_requested: false },
      pending_writes: undefined,
    }),
  },
  issue_read: { from: "coordinator", stored: "transcript", shown: [], triggers: [], apply: null },
  attempt_started: {
    from: "run",
    stored: "batched",
    shown: ["log", "timeline"],
    triggers: [],
    apply: afterAttemptStarted,
  },
  workspace_claimed: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { workspace }) => ({ ...record, progress: afterClaim(record, workspace), workspace }),
  },
  hook_started: { from: "run_report", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  hook_finished: { from: "run_report", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  step_started: { from: "run", stored: "batched", shown: ["log", "timeline"], triggers: [], apply: null },
  file_checked: { from: "run_report", stored: "transcript", shown: [], triggers: [], apply: null },
  command_finished: { from: "run_report", stored: "batched", shown: [], triggers: [], apply: null },
  session_saved: {
    from: "run",
    stored: "batched",
    shown: [],
    triggers: [],
    apply: (record, { agent, state }) => {
      const others = record.progress.sessions.filter((session) => session.agent !== agent);
      return {
        ...withProgress(record, { sessions: [...others, { agent, state }], sessions_ended: undefined }),
        conversation: { agent, state },
        ...(record.taken_over?.agent === agent && { taken_over: undefined }),
      };
    },
  },
  turn_started: { from: "run_report", stored: "transcript", shown: ["log", "timeline"], triggers: [], apply: null },
  session_started: { from: "run", stored: "batched", shown: ["log"], triggers: [], apply: null },
  agent_text: { from: "run_report", stored: "transcript", shown: [], triggers: ["refresh_diff"], apply: null },
  agent_tool: { from: "run_report", stored: "transcript", shown: [], triggers: [], apply: null },
  tool_finished: { from: "run_report", stored: "transcript", shown: [], triggers: [], apply: null },
  agent_exited: { from: "run_report", stored: "transcript", shown: [], triggers: [], apply: null },
  tool_denied: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  host_refused: { from: "run_report", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  agent_notice: { from: "run", stored: "transcript", shown: ["log"], triggers: [], apply: null },
  rate_limits: { from: "run", stored: "transcript", shown: [], triggers: [], apply: null },
  spent: { from: "run_report", stored: "at_once", shown: [], triggers: ["send_now"], apply: afterSpending },
  time_spent: { from: "run_report", stored: "batched", shown: [], triggers: [], apply: afterSpending },
  turn_finished: {
    from: "run_report",
    stored: "batched",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff"],
    apply: null,
  },
  feedback_sent: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { count }) => ({ ...record, feedback_seen: record.feedback_seen + count }),
  },
  message_sent: { from: "run", stored: "at_once", shown: ["log"], triggers: [], apply: afterMessageSent },
  continued: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { idle }) =>
      withProgress(record, { continuing: true, idle_turns: idle ? record.progress.idle_turns + 1 : 0 }),
  },
  committed: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff", "upload_commits"],
    apply: null,
  },
  work_checked: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { changed }) => ({ ...record, changed }),
  },
  work_verified: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { commit, failure }) => ({ ...record, verified: { commit, failure } }),
  },
  verdict: { from: "run", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  template_render_error: { from: "run", stored: "at_once", shown: ["log", "timeline"], triggers: [], apply: null },
  step_finished: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff", "upload_commits", "send_now"],
    apply: (record, event) => ({ ...record, progress: afterStep(record.progress, event) }),
  },
  round_started: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { next_step }) =>
      withProgress(record, {
        next_step,
        round_step: next_step,
        finished: false,
        approval: null,
        paused: false,
        prior_failure: null,
      }),
  },
  approval_requested: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { step, terms, vars, basis, why }) =>
      withProgress(record, {
        paused: true,
        vars,
        approval: { terms, given: false },
        last_request: basis && { step, basis, why, used: false },
      }),
  },
  approval_used: {
    from: "run",
    stored: "at_once",
    shown: [],
    triggers: ["send_now"],
    apply: (record) => {
      const { last_request } = record.progress;
      return withProgress(record, {
        approval: null,
        last_request: last_request && { ...last_request, used: true },
      });
    },
  },
  run_ending: {
    from: "run",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { status, error, permanent, output, question }) =>
      withProgress(record, { ending: { status, error, permanent, output, question } }),
  },
  pull_request_opened: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { url }) => ({ ...record, pull_request: url }),
  },
  work_delivered: { from: "coordinator", stored: "at_once", shown: [], triggers: [], apply: afterDelivery },
  run_finished: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "refresh_diff"],
    apply: afterRun,
  },
} satisfies EventRows;
