// Decides what a schedule does next. `daemon/schedule-keeper.ts` carries it out.
import type { Issue } from "../model/issue.ts";
import { DAY_MS, MINUTE_MS } from "../model/time.ts";
import type { ScheduleState } from "../store/schedule-table.ts";
import type { TrackerSettings } from "../trackers/settings.ts";
import { isTerminal } from "../workflow/eligibility.ts";
import type { Schedule } from "../workflow/workflow.ts";

/** A request that got no answer may still take effect for this long, so it is not sent again sooner. */
export const SETTLE_MS: number = MINUTE_MS;

export type ScheduleAction =
  /** Counts times from now on. */
  | { readonly kind: "begin"; readonly state: ScheduleState }
  | { readonly kind: "wait"; readonly until: number }
  /** It is due, and a person has paused all work. */
  | { readonly kind: "held" }
  /** One or more of its times have come. They make one issue, unless the last one is open. */
  | { readonly kind: "fire"; readonly state: ScheduleState }
  /** Nobody knows whether the last request made an issue. It is looked for and, with `mayCreate`, asked for again. */
  | { readonly kind: "recover"; readonly state: ScheduleState; readonly request: Request; readonly mayCreate: boolean };

type Request = NonNullable<ScheduleState["request"]>;

/** `nextTime` gives the first of the schedule's times after another, or null. */
export function decideSchedule(
  timing: Pick<Schedule, "cron" | "timezone">,
  nextTime: (after: number) => number | null,
  state: ScheduleState | undefined,
  { now, paused }: { readonly now: number; readonly paused: boolean },
): ScheduleAction {
  if (state?.request) {
    const mayCreate = !paused && Math.abs(now - state.request.sent_at) >= SETTLE_MS;
    return { kind: "recover", state, request: state.request, mayCreate };
  }
  const key = `${timing.cron} ${timing.timezone ?? ""}`;
  // A clock that was once far ahead must not silence the schedule until that date.
  if (state?.timing !== key || state.done_until > now + DAY_MS) {
    return { kind: "begin", state: { timing: key, done_until: now, request: null, last: state?.last ?? null } };
  }
  const due = nextTime(state.done_until) ?? Number.POSITIVE_INFINITY;
  if (due > now) return { kind: "wait", until: due };
  return paused ? { kind: "held" } : { kind: "fire", state };
}

/** Whether `found`, which has the id of the schedule's last issue, is that issue and is still open. */
export function isLastOpen({ last }: ScheduleState, found: Issue, tracker: TrackerSettings): boolean {
  // After a move to another repository, the same id is another issue's.
  return found.created_at === last?.created_at && !isTerminal(found, tracker);
}
