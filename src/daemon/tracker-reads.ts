// The reads of the tracker that the scheduler asks for. Each tells it what came of the read, even a failure.
import { ApiError } from "../http/errors.ts";
import type { Input, SchedulerState } from "../scheduler/state.ts";
import { noteRecovery } from "./warnings.ts";
import type { WorkflowContext } from "./workflow-context.ts";

export interface TrackerReader {
  context(): WorkflowContext;
  state(): SchedulerState;
  feed(input: Input): void;
  /** Work goes on, and the read is tried again. */
  report(what: string, error: unknown, subject: string): void;
  /** All work ends. */
  fail(error: unknown): void;
}

/** Reads every active issue. A batch that cannot do so once has nothing to work on, and fails. */
export async function poll({ context, state, feed, report, fail }: TrackerReader): Promise<void> {
  const { tracker, workflow, store } = context();
  try {
    const issues = await tracker.inStates(workflow.tracker.activeStates);
    feed({ type: "polled", issues });
    noteRecovery(store, "poll");
    // An issue that a poll has brought is not asked for again.
    const polled = new Set(issues.map(({ id }) => id));
    if ([...state().needsRefresh.keys()].every((id) => polled.has(id))) noteRecovery(store, "refresh");
  } catch (error) {
    if (state().batch !== null && !state().hasPolled) return fail(error);
    report("could not read the tracker", error, "poll");
    feed({ type: "poll_failed", permanent: error instanceof ApiError && !error.retryable });
  }
}

export async function refresh({ context, feed, report }: TrackerReader, ids: readonly string[]): Promise<void> {
  const { tracker, store } = context();
  try {
    feed({ type: "refreshed", ids, issues: await tracker.byIds(ids) });
    noteRecovery(store, "refresh");
  } catch (error) {
    report("could not read issues again", error, "refresh");
    feed({ type: "refresh_failed", ids });
  }
}
