// The reads of the tracker that the scheduler asks for. Each tells it what came of the read, even a failure.
import { ApiError } from "../http/errors.ts";
import type { Coordination } from "./coordination.ts";

/** Reads every active issue. A batch that cannot do so once has nothing to work on, and fails. */
export async function poll({ current, state, batch, feed, warnings, report, fail }: Coordination): Promise<void> {
  const { tracker, workflow } = current().context;
  try {
    const issues = await tracker.inStates(workflow.tracker.activeStates);
    feed({ type: "polled", issues });
    warnings.noteRecovery("poll");
    // An issue that a poll has brought is not asked for again.
    const polled = new Set(issues.map(({ id }) => id));
    if ([...state().needsRefresh.keys()].every((id) => polled.has(id))) warnings.noteRecovery("refresh");
  } catch (error) {
    if (batch !== null && !state().hasPolled) return fail(error);
    report(null, "could not read the tracker", error, "poll");
    feed({ type: "poll_failed", permanent: error instanceof ApiError && !error.retryable });
  }
}

export async function refresh(
  { current, feed, warnings, report }: Coordination,
  ids: readonly string[],
): Promise<void> {
  const { tracker } = current().context;
  try {
    feed({ type: "refreshed", ids, issues: await tracker.byIds(ids) });
    warnings.noteRecovery("refresh");
  } catch (error) {
    report(null, "could not read issues again", error, "refresh");
    feed({ type: "refresh_failed", ids });
  }
}
