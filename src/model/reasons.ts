// Reasons that are stored only as words, and that `replay` and the report take apart again. Stores that exist hold
// these words, so each reader must go on matching them.

export function blockedReason(said: string): string {
  return `the agent is blocked: ${said}`;
}

/** What the agent said, if `blockedReason` made this; otherwise all of it. */
export function saidInBlocked(reason: string): string {
  return reason.replace(/^the agent is blocked: /, "");
}

export function uncommittedReason(workspace: string, problem: string): string {
  return `nothing was committed in ${workspace}, because ${problem}`;
}

/** Undefined unless `uncommittedReason` made this. */
export function problemInUncommitted(reason: string): string | undefined {
  return /^nothing was committed in .*?, because (.*)/s.exec(reason)?.[1];
}

export function noVerdictReason(reviewer: string, tries: number, error: string | null): string {
  return `the reviewer ${reviewer} gave no verdict in ${tries} tries: ${error}`;
}

/** The last try's error, if `noVerdictReason` made this; otherwise all of it. */
export function errorInNoVerdict(reason: string): string {
  return reason.replace(/^the reviewer .*? gave no verdict in \d+ tries: /, "");
}

/** A failed run has used up the budget. `limit` says which, and starts with its key. */
export function overBudgetReason(limit: string, error: string | null): string {
  return `${limit}; the last error: ${error}`;
}

/** The run's error, if `overBudgetReason` made this; otherwise all of it. */
export function errorInOverBudget(reason: string): string {
  return reason.replace(/^budget\..*?; the last error: /, "");
}

/** Whether it names a limit that the steps' outcomes reach by themselves, with no clock and no failed run. */
export function isCountedLimit(reason: string): boolean {
  return /^budget\.max_(attempts|tokens|cost_usd) /.test(reason) && errorInOverBudget(reason) === reason;
}
