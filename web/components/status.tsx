import type { JSX } from "preact";
import type { Card, StepProgress } from "../../src/server/api/board.ts";
import { useNow } from "../api.ts";
import { ago, capitalize, coarseDuration } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "good" | "bad" | "attention" | "active" | "neutral";

/** The statuses of issues, runs, steps, turns and verdicts. Each has a shape, so that colour is never the only sign. */
const STATUS_STYLES: Readonly<Record<string, readonly [Tone, IconName]>> = {
  running: ["active", "spinner"],
  waiting: ["neutral", "clock"],
  retrying: ["neutral", "retry"],
  awaiting_approval: ["attention", "person"],
  waits_for_you: ["attention", "person"],
  landing: ["active", "clock"],
  draft: ["attention", "pencil"],
  parked: ["bad", "paused"],
  broken: ["bad", "warning"],
  complete: ["good", "done"],
  completed: ["good", "done"],
  succeeded: ["good", "done"],
  accepted: ["good", "done"],
  passed: ["good", "done"],
  merged: ["good", "done"],
  closed: ["neutral", "skipped"],
  not_run: ["attention", "skipped"],
  rejected: ["attention", "back"],
  warning: ["attention", "warning"],
  denied: ["attention", "warning"],
  failed: ["bad", "failed"],
  timed_out: ["bad", "clock"],
  stalled: ["bad", "clock"],
  template_render_error: ["bad", "warning"],
  skipped: ["neutral", "skipped"],
  stopped: ["neutral", "stop"],
  canceled: ["neutral", "stop"],
  interrupted: ["neutral", "stop"],
};

export function statusStyle(status: string): { tone: Tone; icon: IconName; label: string } {
  const [tone, icon] = STATUS_STYLES[status] ?? ["neutral", "ring"];
  return { tone, icon, label: capitalize(status.replaceAll("_", " ")) };
}

export function Status({ of }: { of: string }): JSX.Element {
  const { tone, icon, label } = statusStyle(of);
  return (
    <span class={`status ${tone}`}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

/** How far the work has come, one segment a step. */
export function StepBar({ steps, named }: { steps: readonly StepProgress[]; named?: boolean }): JSX.Element {
  return (
    <ol class={`step-bar ${named ? "named" : ""}`} aria-label="Steps">
      {steps.map(({ name, status }) => {
        const { tone, icon, label } = statusStyle(status);
        return (
          <li key={name} class={`${tone} is-${status}`} title={`${name}: ${label}`}>
            {named && <Icon name={icon} />}
            <span class={named ? undefined : "unseen"}>{name}</span>
            <span class="unseen">: {label}</span>
          </li>
        );
      })}
    </ol>
  );
}

/** When an issue starts, or else how long it has been running or at rest. */
export function Timing({ status, since, until }: Pick<Card, "status" | "since" | "until">): JSX.Element | null {
  if (until) return <RelativeTime at={until} as="due" />;
  return since ? <RelativeTime at={since} as={status === "running" ? "elapsed" : "ago"} /> : null;
}

/** A time against now: how long it has been going, how long ago it was, or how soon it is. */
export function RelativeTime({ at, as }: { at: string; as: "elapsed" | "ago" | "due" }): JSX.Element {
  const passed = useNow() - Date.parse(at);
  const words = {
    elapsed: coarseDuration(passed),
    ago: ago(passed),
    due: passed >= 0 ? "now" : `in ${coarseDuration(-passed)}`,
  };
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {words[as]}
    </time>
  );
}
