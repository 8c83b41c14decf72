import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { EventOf, RostrumEvent } from "../../src/model/event.ts";
import { describeRefusal } from "../../src/model/refused-host.ts";
import { Collapsible, LongText } from "../components/content.tsx";
import { Icon } from "../components/icon.tsx";
import { Markdown } from "../components/markdown.tsx";
import { Output } from "../components/output.tsx";
import { Status, statusStyle } from "../components/status.tsx";
import { useUnfolded } from "../components/use-unfolded.ts";
import { capitalize, duration, headOf, plural, timeOfDay } from "../format.ts";

/** Of an output that needs no attention, this much is in view. */
const QUIET_LINES = 3;
const COMMAND_LINES = 8;

type Result = EventOf<"tool_finished">;

interface Entry {
  readonly event: RostrumEvent;
  /** For a tool call: its result, or that it is still to come. */
  readonly result?: Result | "running";
  /** It comes right after a failed command, whose output a reason would only repeat. */
  readonly followsOutput?: boolean;
}

export function isShown(event: RostrumEvent): boolean {
  return contentOf({ event }) !== undefined;
}

/** What the transcript shows. A result goes with its call, and stands alone only if the call is not loaded. */
export function entriesOf(events: readonly RostrumEvent[], live: boolean): Entry[] {
  const calls = new Set(events.map((event) => event.type === "agent_tool" && event.call_id));
  const results = new Map(events.flatMap((event) => (event.type === "tool_finished" ? [[event.call_id, event]] : [])));
  const turnBegan = events.findLast(({ type }) => ["run_started", "turn_started", "turn_finished"].includes(type));
  const shown = events.filter((event) => (event.type === "tool_finished" ? !calls.has(event.call_id) : isShown(event)));
  return shown.map((event, index) => {
    if (event.type === "agent_tool" && event.call_id !== undefined) {
      const mayRun = live && event.seq > (turnBegan?.seq ?? 0);
      return { event, result: results.get(event.call_id) ?? (mayRun ? "running" : undefined) };
    }
    const before = shown[index - 1];
    return { event, followsOutput: before?.type === "command_finished" && before.failure !== null };
  });
}

export function TranscriptEntry(entry: Entry): JSX.Element {
  const { event, result, followsOutput } = entry;
  return useMemo(() => <div data-entry={event.seq}>{contentOf(entry)}</div>, [event, result, followsOutput]);
}

function contentOf({ event, result, followsOutput }: Entry): JSX.Element | undefined {
  const id = `event ${event.seq}`;
  switch (event.type) {
    case "attempt_started":
      return <h2 class="divider">Attempt {event.attempt}</h2>;
    case "step_started":
      return <p class="divider minor">{event.step}</p>;
    case "turn_started":
      return (
        <Collapsible id={id} label={`Prompt to ${event.agent}`}>
          <pre>{event.prompt}</pre>
        </Collapsible>
      );
    case "agent_text":
      return speech("plain", event.agent, event.at, <Markdown text={event.text} />);
    case "agent_tool":
      return <ToolCall id={id} call={event} result={result} />;
    case "tool_finished":
      return <ToolCall id={id} call={event} result={event} />;
    case "tool_denied":
      return (
        <div class="call attention">
          <CallHead tone="attention" name={`${event.name} denied`} detail={event.detail} />
        </div>
      );
    case "command_finished":
      return <Process id={id} name={`Command of ${event.step}`} {...event} />;
    case "agent_exited":
      if (event.failure === null && event.stderr.trim() === "") return undefined;
      return <Process id={id} name={`Process of ${event.agent}`} stdout="" {...event} />;
    case "host_refused":
      return speech("attention", "Refused a host", event.at, describeRefusal(event.host));
    case "agent_notice":
      return speech("attention", `Notice from ${event.agent}`, event.at, event.message);
    case "verdict": {
      const tone = event.decision === "accept" ? "good" : "attention";
      return speech(tone, `${event.agent} ${event.decision}s`, event.at, <Markdown text={event.notes} />);
    }
    case "feedback_given":
    case "message_sent":
      return speech("active", "A person", event.at, event.text);
    case "step_finished":
      if (event.status === "skipped" || event.status === "failed") {
        const reason = event.reason ?? "";
        const said = followsOutput ? headOf(reason) : <LongText id={id} text={reason} />;
        return speech(statusStyle(event.status).tone, `${event.step} ${event.status}`, event.at, said);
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

function speech(tone: string, who: string, at: number, said: JSX.Element | string): JSX.Element {
  return (
    <div class={`speech ${tone}`}>
      <p class="speaker">
        {who} <span class="muted">{timeOfDay(at)}</span>
      </p>
      {typeof said === "string" ? <p class="prose">{said}</p> : said}
    </div>
  );
}

interface CallHeadProps {
  readonly tone: "neutral" | "attention" | "bad";
  readonly name: string;
  readonly detail?: string;
  /** How it ended. */
  readonly children?: ComponentChildren;
}

function CallHead({ tone, name, detail, children }: CallHeadProps): JSX.Element {
  return (
    <p class="call-head">
      <Icon name={({ neutral: "terminal", attention: "warning", bad: "failed" } as const)[tone]} />
      <b>{name}</b>
      {detail && <code>{detail}</code>}
      {children && <span class="call-end">{children}</span>}
    </p>
  );
}

interface ToolCallProps extends Pick<Entry, "result"> {
  readonly id: string;
  readonly call: Omit<EventOf<"agent_tool">, "type">;
}

function ToolCall({ id, call: { name, detail, command, input }, result }: ToolCallProps): JSX.Element {
  const ended = result === "running" ? undefined : result;
  const tone = ended?.failed ? "bad" : "neutral";
  const block = command !== detail && command;
  return (
    <div class={`call ${tone}`}>
      <CallHead tone={tone} name={name} detail={block ? undefined : detail}>
        {result === "running" ? "Running" : ended && endingOf(ended.exit_code, ended.failed ? "failed" : null)}
      </CallHead>
      {block && <Command id={`${id} input`} text={block} />}
      {input && input !== detail && (
        <Collapsible id={`${id} input`} label="Input">
          <pre>{input}</pre>
        </Collapsible>
      )}
      {ended && <Output id={id} text={ended.output} lines={ended.failed ? undefined : QUIET_LINES} />}
    </div>
  );
}

/** A command of several lines. Unlike an output, it is read from its start. */
function Command({ id, text }: { id: string; text: string }): JSX.Element {
  const [whole, setWhole] = useUnfolded(id);
  const lines = text.trimEnd().split("\n");
  return (
    <div>
      <pre class="command">{lines.slice(0, whole ? undefined : COMMAND_LINES).join("\n")}</pre>
      {lines.length > COMMAND_LINES && (
        <button type="button" class="more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? "Show only the start" : `Show the whole command, ${plural(lines.length, "line")}`}
        </button>
      )}
    </div>
  );
}

type ProcessProps = { id: string; name: string } & Pick<
  EventOf<"command_finished">,
  "exit_code" | "failure" | "stdout" | "stderr"
>;

function Process({ id, name, exit_code, failure, stdout, stderr }: ProcessProps): JSX.Element {
  const [tone, lines] = failure === null ? (["neutral", QUIET_LINES] as const) : (["bad", undefined] as const);
  return (
    <div class={`call ${tone}`}>
      <CallHead tone={tone} name={name}>
        {endingOf(exit_code, failure)}
      </CallHead>
      <Output id={`${id} stdout`} text={stdout} lines={lines} />
      {stderr.trim() !== "" && <p class="stream muted">stderr</p>}
      <Output id={`${id} stderr`} text={stderr} lines={lines} />
    </div>
  );
}

function endingOf(exitCode: number | null, failure: string | null): string {
  return exitCode === null ? capitalize(failure ?? "") : `Exit ${exitCode}`;
}
