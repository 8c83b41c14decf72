import {
  afterHeadSeen,
  afterLandingEnded,
  afterLandingRound,
  afterVerifyRequested,
  withLanding,
} from "../landing-changes.ts";
import type { EventRows } from "./row.ts";

export const LANDING_ROWS = {
  head_seen: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "refresh_diff"],
    apply: afterHeadSeen,
  },
  landing_waits: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: ["reschedule"],
    apply: (record, { waiting, checks, time }) =>
      withLanding(record, { state: "open", waiting, checks, changed_at: time }),
  },
  landing_round: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: afterLandingRound,
  },
  branch_updated: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["refresh_diff"],
    apply: null,
  },
  verify_requested: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule"],
    apply: afterVerifyRequested,
  },
  request_described: {
    from: "coordinator",
    stored: "at_once",
    shown: [],
    triggers: [],
    apply: (record, { digest }) => withLanding(record, { described: digest }),
  },
  reviews_answered: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log"],
    triggers: [],
    apply: (record) => withLanding(record, { reply_to: [] }),
  },
  merge_queued: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: [],
    apply: (record, { commit }) => withLanding(record, { queued: commit }),
  },
  landing_ended: {
    from: "coordinator",
    stored: "at_once",
    shown: ["log", "timeline"],
    triggers: ["reschedule", "reread_issue"],
    apply: afterLandingEnded,
  },
} satisfies EventRows;
