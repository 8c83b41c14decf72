import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { RostrumEvent } from "../../src/model/event.ts";
import { describeRefusal } from "../../src/model/refused-host.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { issuePath, request, useLive } from "../api.ts";
import { Collapsible, Empty, Loaded, Notice } from "../components/content.tsx";
import { Icon } from "../components/icon.tsx";
import { Status, statusStyle } from "../components/status.tsx";
import { duration, timeOfDay } from "../format.ts";

const PAGE = 300;
/** A reader this near the end is following along. */
const NEAR_END_PX = 60;

async function page(path: string, range: string): Promise<RostrumEvent[]> {
  return (await request<{ events: RostrumEvent[] }>(`${path}?limit=${PAGE}${range}`)).events;
}

async function withNewer(path: string, known: readonly RostrumEvent[] = []): Promise<readonly RostrumEvent[]> {
  const last = known.at(-1);
  if (last === undefined) return page(path, "");
  const newer = await page(path, `&after=${last.seq}`);
  return newer.length < PAGE ? [...known, ...newer] : withNewer(path, [...known, ...newer]);
}

export function Transcript({ issue }: { issue: IssueView }): JSX.Element {
  const path = `${issuePath(issue.issue_identifier)}/events`;
  const fetched = useLive<readonly RostrumEvent[]>(path, {
    refreshOn: ({ issue_id }) => issue_id === issue.issue_id,
    read: (known) => withNewer(path, known),
  });
  return (
    <Loaded fetched={fetched}>
      {(events) => <Log path={path} latest={events} live={issue.status === "running"} />}
    </Loaded>
  );
}

function Log({ path, latest, live }: { path: string; latest: readonly RostrumEvent[]; live: boolean }): JSX.Element {
  const [earlier, setEarlier] = useState({ events: latest.slice(0, 0), more: latest.length >= PAGE });
  const [error, setError] = useState<string>();
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [latest]);

  const events = [...earlier.events, ...latest];
  const lines = events.flatMap((event) => {
    const line = lineOf(event);
    return line ? <div key={event.seq}>{line}</div> : [];
  });
  const loadEarlier = (): void => {
    page(path, `&before=${events[0]?.seq}`).then(
      (found) => setEarlier({ events: [...found, ...earlier.events], more: found.length === PAGE }),
      (cause: unknown) => setError(messageOf(cause)),
    );
  };
  if (lines.length === 0 && !earlier.more) {
    return (
      <Empty icon="message" title="Nothing said yet">
        <p>Prompts, replies and tool calls appear here as the agent works.</p>
      </Empty>
    );
  }
  return (
    <div
      class="panel transcript"
      role="log"
      aria-label="Transcript"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
      tabIndex={0}
      ref={box}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {earlier.more && (
        <button type="button" class="button quiet" onClick={loadEarlier}>
          Show earlier
        </button>
      )}
      {error && <Notice tone="bad" title={error} />}
      {lines}
      {live && <Status of="running" />}
    </div>
  );
}

function messageBlock(tone: string, who: string, at: number, text: string): JSX.Element {
  return (
    <div class={`speech ${tone}`}>
      <p class="speaker">
        {who} <span class="muted">{timeOfDay(at)}</span>
      </p>
      <p class="prose">{text}</p>
    </div>
  );
}

function lineOf(event: RostrumEvent): JSX.Element | undefined {
  switch (event.type) {
    case "attempt_started":
      return <h2 class="divider">Attempt {event.attempt}</h2>;
    case "step_started":
      return <p class="divider minor">{event.step}</p>;
    case "turn_started":
      return (
        <Collapsible label={`Prompt to ${event.agent}`}>
          <pre>{event.prompt}</pre>
        </Collapsible>
      );
    case "agent_text":
      return messageBlock("plain", event.agent, event.at, event.text);
    case "agent_tool":
    case "tool_denied":
      return (
        <p class={`tool ${event.type === "tool_denied" ? "attention" : "neutral"}`}>
          <Icon name={event.type === "tool_denied" ? "warning" : "terminal"} />
          <b>{event.type === "tool_denied" ? `${event.name} denied` : event.name}</b>
          <code>{event.detail}</code>
        </p>
      );
    case "host_refused":
      return messageBlock("attention", "Refused a host", event.at, describeRefusal(event.host));
    case "agent_notice":
      return messageBlock("attention", `Notice from ${event.agent}`, event.at, event.message);
    case "verdict":
      return messageBlock(
        event.decision === "accept" ? "good" : "attention",
        `${event.agent} ${event.decision}s`,
        event.at,
        event.notes,
      );
    case "feedback_given":
    case "message_sent":
      return messageBlock("active", "A person", event.at, event.text);
    case "step_finished":
      if (event.status === "skipped" || event.status === "failed") {
        return messageBlock(
          statusStyle(event.status).tone,
          `${event.step} ${event.status}`,
          event.at,
          event.reason ?? "",
        );
      }
      return (
        <p class="ending muted">
          <Status of={event.status} /> {duration(event.duration_ms)}
        </p>
      );
    default:
      return undefined;
  }
}
