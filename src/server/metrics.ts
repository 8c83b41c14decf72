import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { RostrumEvent } from "../model/event.ts";
import { type DaemonSnapshot, pausesOf } from "./daemon-snapshot.ts";
import { lanesOf } from "./lanes.ts";
import { lastLoad } from "./workflow-view.ts";

const SECONDS = [1, 5, 15, 60, 300, 900, 1800, 3600];

/** The Prometheus metrics. No label names an issue, so the number of series stays small. */
export class Metrics {
  readonly #registry = new Registry();
  readonly contentType: string = this.#registry.contentType;
  readonly #issues = this.#gauge("issues", "Issues in each open lane of the board.", ["lane"]);
  readonly #slots = this.#gauge("slots", "How many issues may run at once.");
  readonly #valid = this.#gauge("workflow_valid", "0 while the workflow file has errors, and else 1.");
  readonly #paused = this.#gauge("paused", "1 for each pause that is in force.", ["cause", "agent"]);
  readonly #runs = this.#counter("runs_total", "Runs that have ended.", ["status"]);
  readonly #tokens = this.#counter("tokens_total", "Tokens, as agents report them.", ["agent", "step", "kind"]);
  readonly #cost = this.#counter("cost_usd_total", "Cost, as agents report it.", ["agent", "step"]);
  readonly #hookFailures = this.#counter("hook_failures_total", "Hooks that failed or timed out.", ["event"]);
  readonly #steps = this.#histogram("step_duration_seconds", "How long steps took.", ["step", "status"]);
  readonly #turns = this.#histogram("turn_duration_seconds", "How long turns took.", ["agent", "status"]);

  onEvent(event: RostrumEvent): void {
    if (event.type === "run_finished") this.#runs.inc({ status: event.status });
    if (event.type === "hook_finished" && event.failure !== null) this.#hookFailures.inc({ event: event.event });
    if (event.type === "step_finished") this.#steps.labels(event.step, event.status).observe(event.duration_ms / 1000);
    if (event.type === "turn_finished") this.#turns.labels(event.agent, event.status).observe(event.duration_ms / 1000);
    if (event.type !== "spent") return;
    const { agent, step, usage, cost_usd } = event;
    // A counter throws on a negative amount, and these come from an agent.
    for (const kind of ["input", "cached_input", "output"] as const) {
      this.#tokens.inc({ agent, step, kind }, Math.max(0, usage[`${kind}_tokens`] ?? 0));
    }
    if (cost_usd !== null) this.#cost.inc({ agent, step }, Math.max(0, cost_usd));
  }

  report(snapshot: DaemonSnapshot): Promise<string> {
    const lanes = lanesOf(snapshot);
    for (const lane of ["waiting", "running", "needs_person", "review"] as const)
      this.#issues.set({ lane }, lanes[lane].length);
    this.#slots.set(snapshot.workflow.maxConcurrent);
    this.#valid.set(lastLoad(snapshot).refused ? 0 : 1);
    this.#paused.reset();
    for (const { cause, agent } of pausesOf(snapshot)) this.#paused.set({ cause, agent: agent ?? "" }, 1);
    return this.#registry.metrics();
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `rostrum_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `rostrum_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #histogram(name: string, help: string, labelNames: string[]): Histogram {
    return new Histogram({ name: `rostrum_${name}`, help, labelNames, buckets: SECONDS, registers: [this.#registry] });
  }
}
