import type { WorkflowContext } from "../daemon/workflow-context.ts";
import type { Issue } from "../model/issue.ts";
import { pauseKey } from "../model/pause.ts";
import { standingAfterRun } from "../scheduler/standing-after-run.ts";
import { type Batch, initialState, type SchedulerState, summaryOf } from "../scheduler/state.ts";
import { isAttached, isLocked } from "../store/lock.ts";
import { pausesInForce } from "./pause.ts";

/** The state as another process can know it: from the store, and from what the tracker says of `issues`. */
export function storedSchedulerState(
  { store, workflow }: WorkflowContext,
  issues: readonly Issue[],
  batch: Batch | null = null,
): SchedulerState {
  const { journal } = store;
  const live = isLocked(store.file);
  const running = live ? journal.records("running") : [];
  const summaries = issues.flatMap(({ id }) => {
    const stored = journal.record(id);
    const record = stored?.hold && !isAttached(store.file, stored) ? { ...stored, hold: undefined } : stored;
    if (record?.standing.kind !== "running") return record ? [[id, summaryOf(record)] as const] : [];
    // With no daemon, a run that the store shows was cut off. It will be closed as recovery closes it.
    const { standing } = standingAfterRun({ status: "canceled", error: null }, record, workflow, Date.now());
    return [[id, summaryOf({ ...record, standing })] as const];
  });
  return {
    ...initialState(new Map(summaries), batch),
    tasks: new Map(
      running.map(({ issue }) => [issue.id, { kind: "run", state: issue.state, leaveAt: null, stopping: false }]),
    ),
    pauses: new Map(pausesInForce(store, Date.now(), workflow.budget).map((pause) => [pauseKey(pause), pause])),
  };
}
