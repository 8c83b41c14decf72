import type { JSX } from "preact";
import type { RostrumEvent } from "../../src/model/event.ts";
import type { EntryText, EntryTexts, TimelineEntry } from "../../src/server/api/timeline.ts";
import { useLive } from "../api.ts";
import { Collapsible, Loaded, LongText } from "../components/content.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { Output } from "../components/output.tsx";
import { RelativeTime, statusStyle } from "../components/status.tsx";
import { compact, duration, headOf } from "../format.ts";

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

export interface Scale {
  /** The issue's path in the API. */
  readonly path: string;
  /** The duration that fills a bar. */
  readonly longest: number;
}

export function Entries({ entries, ...scale }: Scale & { entries: readonly TimelineEntry[] }): JSX.Element {
  return (
    <ol class="entries">
      {entries.map((entry, index) => (
        <Row key={entry.seq} entry={entry} previous={entries[index - 1]} {...scale} />
      ))}
    </ol>
  );
}

function Row({ entry, previous, ...scale }: Scale & { entry: TimelineEntry; previous?: TimelineEntry }): JSX.Element {
  const { seq, kind, name, status, detail, output, stderr, exit_code, tokens, duration_ms, entries } = entry;
  const look = status === null ? undefined : statusStyle(status);
  const usual = status === "succeeded" || status === "completed";
  const timed = duration_ms !== null && status !== "skipped";
  const least = entry.at_least ? "≥\u00a0" : "";
  // A verdict's notes are also its step's reason and output.
  const fresh = (text: string | null): boolean => text !== null && !entries.some((inner) => inner.detail === text);
  const text = (field: EntryText): JSX.Element => <Text entry={entry} field={field} path={scale.path} />;
  const folded = (field: EntryText, label: string): JSX.Element => (
    <Collapsible label={label} id={`entry ${seq} ${label}`}>
      {text(field)}
    </Collapsible>
  );
  return (
    <li class={`entry entry-${kind} ${look?.tone ?? (kind === "person" ? "active" : "neutral")}`}>
      <Icon name={status === "running" ? "spinner" : (ICONS[kind] ?? look?.icon ?? "dot")} />
      <p class="entry-name">
        <span class="muted">{KINDS[kind]}</span>
        {name}
        {look && status !== "warning" && (
          <span class={usual && kind !== "note" ? "unseen" : "entry-status"}> {look.label.toLowerCase()}</span>
        )}
        {exit_code !== null && <span class="muted"> · exit status {exit_code}</span>}
        {tokens !== null && <span class="muted"> · {least + compact(tokens)} tokens</span>}
      </p>
      <div class="track">{timed && <div style={{ width: `${(duration_ms / scale.longest) * 100}%` }} />}</div>
      <span class="entry-time">
        {status === "running" ? <RelativeTime at={entry.at} as="elapsed" /> : timed && least + duration(duration_ms)}
      </span>
      <div class="entry-body">
        {detail && fresh(detail) && (repeats(entry, previous) ? <Reason text={headOf(detail)} /> : text("detail"))}
        {entry.has_prompt && (
          <Collapsible label="Exact prompt" id={`entry ${seq} prompt`}>
            <Prompt path={`${scale.path}/events?after=${seq - 1}&before=${seq + 1}&limit=1`} />
          </Collapsible>
        )}
        {entries.length > 0 && <Entries entries={entries} {...scale} />}
        {fresh(output) && (kind === "hook" && status === "failed" ? text("output") : folded("output", "Output"))}
        {stderr !== null && folded("stderr", "Standard error")}
      </div>
    </li>
  );
}

/** The warning or the end of the run that follows a failure quotes the output that is shown just above it. */
function repeats({ kind, detail }: TimelineEntry, previous: TimelineEntry | undefined): boolean {
  if (kind !== "note" || previous?.status !== "failed" || !detail?.includes("\n")) return false;
  const lastLine = detail.slice(detail.lastIndexOf("\n") + 1);
  return (previous.kind === "hook" ? previous.output : previous.detail)?.endsWith(lastLine) ?? false;
}

interface TextProps {
  readonly entry: TimelineEntry;
  readonly field: EntryText;
  readonly path: string;
}

function Text(props: TextProps): JSX.Element {
  const seq = props.entry.cut[props.field];
  return seq === undefined ? <ShownText {...props} /> : <UncutText {...props} path={`${props.path}/timeline/${seq}`} />;
}

/** The timeline has both ends of a long text, which stand in until all of it has come. */
function UncutText({ entry, field, path }: TextProps): JSX.Element {
  const { data } = useLive<EntryTexts>(path, { refreshOn: () => false });
  return <ShownText entry={data ? { ...entry, [field]: data[field] } : entry} field={field} />;
}

function ShownText({ entry, field }: Omit<TextProps, "path">): JSX.Element {
  const text = entry[field] ?? "";
  const id = `entry ${entry.seq} ${field}`;
  if (field !== "detail") return <Output text={text} id={id} />;
  const quotesOutput = entry.kind !== "verdict" && entry.kind !== "person" && /^.*:\n/.test(text);
  if (!quotesOutput) return <Reason text={text} id={id} />;
  return (
    <>
      <Reason text={headOf(text)} />
      <Output text={text.slice(text.indexOf("\n") + 1)} id={id} />
    </>
  );
}

function Reason({ text, id }: { text: string; id?: string }): JSX.Element {
  return (
    <div class="reason">
      <LongText text={text} id={id} />
    </div>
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
