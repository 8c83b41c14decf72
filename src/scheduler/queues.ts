// Which issues the scheduler has to think about. One that waits for a change leaves these queues, and the change puts it back.
import type { Issue } from "../model/issue.ts";
import type { SortedMap } from "./sorted-map.ts";
import { type Draft, dispatchOrder, newQueue } from "./state.ts";

/** The queue of the issues that have not been found to wait for anything. */
export const UNDECIDED = "";

/** Something that is known of the issue has changed, so all that was decided of it is decided anew. */
export function reconsider(state: Draft, id: string): void {
  const issue = state.seen.get(id)?.issue;
  state.changed.add(id);
  state.backoffs.delete(id);
  if (state.seen.has(id) && state.records.has(id)) state.upkeep.set(id, issue ?? null);
  else state.upkeep.delete(id);
  moveToQueue(state, id, issue ? UNDECIDED : undefined);
}

/** Without a name, the issue leaves the queues. */
export function moveToQueue({ queues, seen }: Draft, id: string, name: string | undefined): void {
  for (const [other, queue] of queues) if (other !== name) queue.delete(id);
  const issue = seen.get(id)?.issue;
  if (name === undefined || !issue) return;
  const queue = queues.get(name) ?? newQueue();
  queues.set(name, queue);
  queue.set(id, issue);
}

/** The first issue in the order of dispatch, of all the queues but those that are `blocked`. */
export function nextQueued(
  queues: ReadonlyMap<string, SortedMap<Issue>>,
  blocked: ReadonlySet<string>,
): Issue | undefined {
  const heads = [...queues].flatMap(([name, queue]) => (blocked.has(name) ? [] : (queue.first()?.[1] ?? [])));
  return heads.sort(dispatchOrder)[0];
}
