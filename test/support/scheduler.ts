import { normalizeIssue } from "../../src/model/issue.ts";

export const RULES = {
  tracker: {
    activeStates: ["Todo", "In Progress"],
    terminalStates: ["Done"],
    requiredLabels: [],
    excludedLabels: [],
    allowedAuthors: null,
    transitions: { start: null, success: null, parked: null, merged: null },
  },
  digest: "first",
  pollMs: 30_000,
  maxConcurrent: 2,
  maxConcurrentByState: [],
  maxBackoffMs: 300_000,
  budget: { max_attempts: 10, max_idle_turns: 5 },
};

export function issue(id, fields = {}) {
  return normalizeIssue({ id, identifier: id, title: id, state: "Todo", ...fields });
}

/** The scheduler's input for a pause of all agents. */
export function paused(cause, until, more = {}) {
  return { type: "paused", pause: { cause, agent: null, reason: "A reason", until, interrupts: false, ...more } };
}
