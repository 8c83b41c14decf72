import { landingAfterRework } from "../landing-changes.ts";
import { briefOf, isAtRest, NO_PROGRESS } from "../record.ts";
import { afterIssueSaved, withProgress, writesOtherThan } from "../record-changes.ts";
import type { EventRows } from "./row.ts";

export const BETWEEN_RUNS_ROWS = {
  announced: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { issue, fingerprint }) => ({
      ...record,
      issue: briefOf(issue),
      standing: isAtRest(record.standing) ? { ...record.standing, fingerprint } : record.standing,
    }),
  },
  write_pending: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: ["reschedule"],
    apply: (record, { write, failures, due_at }) => ({
      ...record,
      pending_writes: [...writesOtherThan(write.kind, record), { write, failures, due_at }],
    }),
  },
  write_settled: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: ["reschedule", "reread_issue"],
    apply: (record, { kind }) => ({ ...record, pending_writes: writesOtherThan(kind, record) }),
  },
  rework_started: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reread_issue", "reschedule"],
    apply: (record, { afresh }) => ({
      ...record,
      standing: { kind: "ready" },
      progress: NO_PROGRESS,
      attempts: afresh ? 0 : record.attempts,
      landing: record.landing && landingAfterRework(record.landing),
    }),
  },
  retry_moved: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { due_at }) =>
      record.standing.kind === "retrying" ? { ...record, standing: { ...record.standing, due_at } } : record,
  },
  workspace_removed: {
    from: "run",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["upload_commits"],
    apply: (record) => ({
      ...withProgress(record, { sessions: [] }),
      last_sessions: undefined,
      conversation: undefined,
      taken_over: undefined,
      workspace: record.workspace && { ...record.workspace, removed: true },
    }),
  },
  issue_saved: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reread_issue", "reschedule"],
    apply: afterIssueSaved,
  },
  issue_held: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record) => ({ ...record, held: true }),
  },
  issue_cleared: {
    from: "run",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { wording }) => ({ ...record, cleared_wording: wording, held: false }),
  },
  issue_scheduled: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { wording }) => ({ ...record, cleared_wording: wording ?? record.cleared_wording }),
  },
  comments_read: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { ids }) => ({ ...record, comments_read: [...(record.comments_read ?? []), ...ids] }),
  },
} satisfies EventRows;
