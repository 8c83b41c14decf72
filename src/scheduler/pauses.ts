// When a pause begins and how long it lasts, and which issues it holds back.
import type { Issue } from "../model/issue.ts";
import { isInForce, type Pause } from "../model/pause.ts";
import { newRecord } from "../model/record.ts";
import { MINUTE_MS, startOfDay } from "../model/time.ts";
import type { Spend } from "../model/usage.ts";
import type { Outage } from "../runner/outcome.ts";
import { firstAgentOf } from "../runner/sequence.ts";
import { type Budget, possibleAgents, type Workflow } from "../workflow/workflow.ts";
import type { RecordSummary, SchedulerState } from "./state.ts";

const USUAL_PAUSE_MS = MINUTE_MS;
const SHORTEST_PAUSE_MS = 1000;
/** An account is tried at least this often. A limit that resets later than this is a quota, which a person may raise. */
const LONGEST_TRY_MS = 15 * MINUTE_MS;
/** The issue that was refused last lets another try first, in case the refusal had to do with that issue. */
const GIVE_WAY_MS = 1000;

/** When to try again after a rate limit. */
export function pauseEnd(resetAt: number | null, now: number): number {
  return resetAt === null ? now + USUAL_PAUSE_MS : Math.max(resetAt, now + SHORTEST_PAUSE_MS);
}

export function isAccountFault({ agent, resetAt, account }: Outage, now: number): boolean {
  return agent !== undefined && (account === true || (resetAt ?? now) - now > LONGEST_TRY_MS);
}

interface Refusal {
  readonly outage: Outage;
  readonly reason: string;
  readonly issueId: string;
}

/** The pause that follows a refusal by a model's service. Undefined if runs that began together have all met the same one. */
export function pauseAfter(
  { outage, reason, issueId }: Refusal,
  pauses: readonly Pause[],
  { pollMs }: Pick<Workflow, "pollMs">,
  now: number,
): Pause | undefined {
  const common = { agent: outage.agent ?? null, reason, interrupts: false };
  if (!isAccountFault(outage, now)) return { ...common, cause: "rate_limit", until: pauseEnd(outage.resetAt, now) };
  const earlier = pauses.find(({ cause, agent }) => cause === "account" && agent === common.agent);
  if ((earlier?.until ?? 0) > now) return undefined;
  const count = (earlier?.refusals?.count ?? 0) + 1;
  const until = now + Math.min(pollMs * 2 ** (count - 1), LONGEST_TRY_MS);
  return { ...common, cause: "account", until, refusals: { count, id: issueId } };
}

export function hasDailyLimit({ max_daily_cost_usd, max_daily_tokens }: Budget): boolean {
  return max_daily_cost_usd !== undefined || max_daily_tokens !== undefined;
}

/** The pause for the rest of the day, if today's spending has reached a daily limit. */
export function dailyPause(budget: Budget, { usage, cost_usd }: Spend, now: number): Pause | undefined {
  const limits = [
    ["max_daily_cost_usd", cost_usd ?? 0, `today has cost $${cost_usd?.toFixed(2)}`],
    ["max_daily_tokens", usage.total_tokens ?? 0, `today has used ${usage.total_tokens} tokens`],
  ] as const;
  const [key, , what] = limits.find(([name, used]) => used >= (budget[name] ?? Number.POSITIVE_INFINITY)) ?? [];
  if (key === undefined) return undefined;
  const reason = `budget.${key} is ${budget[key]}, and ${what}`;
  return { cause: "daily_limit", agent: null, reason, until: startOfDay(now, 1), interrupts: true };
}

export function trackerPausedUntil({ pauses }: SchedulerState): number {
  return pauses.get("tracker")?.until ?? 0;
}

/** The pause that keeps an issue from starting, and when that may change: never by itself, if `until` is undefined. */
export function pauseHolding(
  issue: Issue,
  state: SchedulerState,
  workflow: Workflow,
  now: number,
): { readonly pause: Pause; readonly until?: number } | undefined {
  const inForce = [...state.pauses.values()].filter((pause) => isInForce(pause, now));
  // The one that lasts longest, since the end of any other changes nothing.
  const [general] = inForce.filter(({ agent }) => agent === null).sort((a, b) => endOf(b) - endOf(a));
  if (general) return { pause: general, until: general.until ?? undefined };
  const agent = inForce.length > 0 ? nextAgentOf(issue, state, workflow) : undefined;
  for (const pause of inForce.filter((each) => each.agent === agent)) {
    const until = (pause.until ?? 0) + (pause.refusals?.id === issue.id ? GIVE_WAY_MS : 0);
    if (until > now) return { pause, until };
    // One run at a time finds out whether the account works again, and a batch does not try at all.
    const isBeingTried = [...state.tasks.values()].some((task) => task.kind === "run" && task.tries === agent);
    if (isBeingTried || state.batch) return { pause };
  }
  return undefined;
}

function endOf({ until }: Pause): number {
  return until ?? Number.MAX_SAFE_INTEGER;
}

/** The agent whose account a run of the issue would try, if that account is paused. */
export function accountTriedBy(issue: Issue, state: SchedulerState, workflow: Workflow): string | undefined {
  const paused = [...state.pauses.values()].flatMap(({ cause, agent }) => (cause === "account" ? agent : []));
  const agent = paused.length > 0 ? nextAgentOf(issue, state, workflow) : undefined;
  return agent !== undefined && paused.includes(agent) ? agent : undefined;
}

interface ExpectedAgent {
  readonly digest: string;
  readonly summary: RecordSummary | undefined;
  readonly agent: string | undefined;
}

const expectedAgents = new WeakMap<Issue, ExpectedAgent>();

/** The first agent that the issue's next run is expected to call. */
function nextAgentOf(issue: Issue, { records }: SchedulerState, workflow: Workflow): string | undefined {
  const summary = records.get(issue.id);
  const { standing, nextStep = null, earlier } = summary ?? {};
  const refusing = standing?.kind === "retrying" ? standing.agent : undefined;
  if (refusing !== undefined && !mayBeRoutedAway(refusing, nextStep, workflow)) return refusing;
  const known = expectedAgents.get(issue);
  if (known?.digest === workflow.digest && known.summary === summary) return known.agent;
  const record = { ...newRecord(issue), ...earlier };
  const agent = firstAgentOf({ workflow, issue, record, batchId: null, step: null }, nextStep);
  expectedAgents.set(issue, { digest: workflow.digest, summary, agent });
  return agent;
}

/** Whether the step at which an agent refused the issue could give it to another agent next time. */
function mayBeRoutedAway(agent: string, nextStep: string | null, { steps, createReview }: Workflow): boolean {
  const step = steps.find(({ name }) => name === nextStep) ?? steps[0];
  const names = step ? possibleAgents(step.action).map(({ name }) => name) : [];
  return names.length > 1 && names.includes(agent) && createReview?.action.agent.name !== agent;
}
