import type { JSX } from "preact";
import type { RostrumEvent } from "../../src/model/event.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import type { Attempt, TimelineEntry, TimelineView } from "../../src/server/api/timeline.ts";
import { issuePath, useLive } from "../api.ts";
import { Collapsible, Empty, Loaded, LongText } from "../components/content.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { RelativeTime, statusStyle } from "../components/status.tsx";
import { compact, duration, timeOfDay } from "../format.ts";

const ICONS: Partial<Record<TimelineEntry["kind"], IconName>> = {
  turn: "message",
  hook: "bolt",
  verdict: "scales",
  person: "person",
};
const KINDS: Partial<Record<TimelineEntry["kind"], string>> = {
  turn: "Turn of ",
  hook: "Hook ",
  verdict: "Verdict of ",
};

export function Timeline({ issue }: { issue: IssueView }): JSX.Element {
  const path = issuePath(issue.issue_identifier);
  const fetched = useLive<TimelineView>(`${path}/timeline`, {
    refreshOn: ({ issue_id }) => issue_id === issue.issue_id,
  });
  return (
    <Loaded fetched={fetched}>
      {({ attempts, truncated }) => {
        if (attempts.length === 0) {
          return (
            <Empty icon="clock" title="Not started yet">
              <p>Attempts, steps, turns and hooks appear here as they happen.</p>
            </Empty>
          );
        }
        const longest = Math.max(
          1,
          ...attempts.flatMap(({ entries }) => entries.map((entry) => entry.duration_ms ?? 0)),
        );
        return (
          <>
            {attempts.toReversed().map((attempt) => (
              <AttemptPanel
                key={attempt.seq}
                attempt={attempt}
                unnumbered={truncated ? "Earlier" : "Before the first attempt"}
                path={path}
                longest={longest}
              />
            ))}
            {truncated && <p class="muted">Earlier work is left out here. The transcript reaches further back.</p>}
          </>
        );
      }}
    </Loaded>
  );
}

interface Scale {
  /** The issue's path in the API. */
  readonly path: string;
  /** The duration that fills a bar. */
  readonly longest: number;
}

function AttemptPanel({
  attempt,
  unnumbered,
  ...scale
}: Scale & { attempt: Attempt; unnumbered: string }): JSX.Element {
  const { number, at, entries } = attempt;
  const worked = entries.reduce((sum, entry) => sum + (entry.duration_ms ?? 0), 0);
  return (
    <section class="panel attempt">
      <header>
        <h2>{number === null ? unnumbered : `Attempt ${number}`}</h2>
        <span class="muted">
          {timeOfDay(at)}
          {worked > 0 && !entries.some(({ status }) => status === "running") && ` · ${duration(worked)}`}
        </span>
      </header>
      <Entries entries={entries} {...scale} />
    </section>
  );
}

function Entries({ entries, ...scale }: Scale & { entries: readonly TimelineEntry[] }): JSX.Element {
  return (
    <ol class="entries">
      {entries.map((entry) => (
        <Row key={entry.seq} entry={entry} {...scale} />
      ))}
    </ol>
  );
}

function Row({ entry, ...scale }: Scale & { entry: TimelineEntry }): JSX.Element {
  const { kind, name, status, detail, output, tokens, duration_ms, entries } = entry;
  const look = status === null ? undefined : statusStyle(status);
  const usual = status === "succeeded" || status === "completed";
  const timed = duration_ms !== null && status !== "skipped";
  // A verdict's notes are also its step's reason and output.
  const fresh = (text: string | null): boolean => text !== null && !entries.some((inner) => inner.detail === text);
  return (
    <li class={`entry entry-${kind} ${look?.tone ?? (kind === "person" ? "active" : "neutral")}`}>
      <Icon name={status === "running" ? "spinner" : (ICONS[kind] ?? look?.icon ?? "dot")} />
      <p class="entry-name">
        <span class="muted">{KINDS[kind]}</span>
        {name}
        {look && <span class={usual && kind !== "note" ? "unseen" : "entry-status"}> {look.label.toLowerCase()}</span>}
        {tokens !== null && <span class="muted"> · {compact(tokens)} tokens</span>}
      </p>
      <div class="track">{timed && <div style={{ width: `${(duration_ms / scale.longest) * 100}%` }} />}</div>
      <span class="entry-time">
        {status === "running" ? <RelativeTime at={entry.at} as="elapsed" /> : timed && duration(duration_ms)}
      </span>
      <div class="entry-body">
        {detail && fresh(detail) && (
          <div class="reason">
            <LongText text={detail} />
          </div>
        )}
        {entry.has_prompt && (
          <Collapsible label="Exact prompt">
            <Prompt path={`${scale.path}/events?after=${entry.seq - 1}&before=${entry.seq + 1}&limit=1`} />
          </Collapsible>
        )}
        {entries.length > 0 && <Entries entries={entries} {...scale} />}
        {fresh(output) && (
          <Collapsible label="Output">
            <pre>{output}</pre>
          </Collapsible>
        )}
      </div>
    </li>
  );
}

function Prompt({ path }: { path: string }): JSX.Element {
  const fetched = useLive<{ events: RostrumEvent[] }>(path, { refreshOn: () => false });
  return (
    <Loaded fetched={fetched}>
      {({ events: [event] }) => <pre>{event?.type === "turn_started" ? event.prompt : "It has expired."}</pre>}
    </Loaded>
  );
}
