import type { Decision, Input } from "../scheduler/state.ts";

type RunDecision = Extract<Decision, { type: "run" }>;

/** After this long the scheduler must decide again, since what it knew of the issue may be too old to start on. */
const LONGEST_WAIT_MS = 2000;

/**
 * Runs that are decided and not yet started. Each start holds up the process for some milliseconds, so they are taken
 * a few at a time. A decision that may no longer hold goes back to the scheduler, which alone knows the rules.
 */
export class StartQueue {
  /** By issue id, the oldest first. */
  readonly #waiting = new Map<string, { readonly decision: RunDecision; readonly since: number }>();

  get isEmpty(): boolean {
    return this.#waiting.size === 0;
  }

  add(decision: RunDecision, now: number): void {
    this.#waiting.set(decision.issue.id, { decision, since: now });
  }

  take(): RunDecision | undefined {
    const [first] = this.#waiting.values();
    if (first) this.#waiting.delete(first.decision.issue.id);
    return first?.decision;
  }

  /** Drops the runs that these inputs, or the time, put in doubt. Gives the inputs that tell the scheduler so. */
  withdraw(inputs: readonly Input[], now: number): Input[] {
    const [first] = this.#waiting.values();
    if (first === undefined) return [];
    if (now - first.since > LONGEST_WAIT_MS || inputs.some(concernsAll)) return this.withdrawAll();
    return this.#drop(inputs.flatMap(issuesChangedBy));
  }

  withdrawAll(): Input[] {
    return this.#drop([...this.#waiting.keys()]);
  }

  #drop(ids: readonly string[]): Input[] {
    return ids.flatMap((id) => (this.#waiting.delete(id) ? { type: "run_withdrawn", id } : []));
  }
}

function concernsAll({ type }: Input): boolean {
  return type === "paused" || type === "polled" || type === "clock_stepped_back";
}

function issuesChangedBy(input: Input): readonly string[] {
  if (input.type === "refreshed") return input.ids;
  return input.type === "record_changed" || input.type === "issue_changed" ? [input.id] : [];
}
