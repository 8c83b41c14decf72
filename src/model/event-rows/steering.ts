import { withLanding } from "../landing-changes.ts";
import { withProgress } from "../record-changes.ts";
import type { EventRows } from "./row.ts";

export const STEERING_ROWS = {
  accepted: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { commit }) => ({
      ...withLanding(record, { accepted: commit, waiting: null }),
      reviewed: { head: commit },
    }),
  },
  feedback_given: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { text, reviewed }) => ({
      ...record,
      feedback: [...record.feedback, text],
      ...(reviewed && { reviewed }),
    }),
  },
  message_queued: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { text, now, reviewed }) => ({
      ...record,
      ...(reviewed && { reviewed }),
      messages: [...record.messages, text],
      ...(now && { urgent_messages: [...(record.urgent_messages ?? []), text] }),
    }),
  },
  approved: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record) => {
      const { approval } = record.progress;
      return {
        ...withProgress(record, { approval: approval && { ...approval, given: true } }),
        standing: { kind: "ready" },
      };
    },
  },
  rejected: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { next_step, notes }) => ({
      ...withProgress(record, { next_step, prior_failure: notes, paused: false }),
      standing: { kind: "ready" },
    }),
  },
  stop_requested: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record) =>
      record.standing.kind === "running"
        ? { ...record, standing: { ...record.standing, stop_requested: true } }
        : record,
  },
  standing_set: {
    from: "person",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: (record, { standing }) => ({ ...record, standing }),
  },
  attach_requested: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { hold }) => ({ ...record, hold: { id: hold, granted: false } }),
  },
  attach_granted: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { hold }) => (record.hold?.id === hold ? { ...record, hold: { id: hold, granted: true } } : record),
  },
  attached: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record, { agent, state }) => ({ ...record, taken_over: { agent, state } }),
  },
  detached: {
    from: "person",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule", "reread_issue", "refresh_diff"],
    apply: (record, { hold }) => (record.hold?.id === hold ? { ...record, hold: undefined } : record),
  },
} satisfies EventRows;
