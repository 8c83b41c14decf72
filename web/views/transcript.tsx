import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { RostrumEvent } from "../../src/model/event.ts";
import { setNewest } from "../../src/model/grouping.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { issuePath, request, useLive } from "../api.ts";
import { Empty, Loaded, Notice } from "../components/content.tsx";
import { Status } from "../components/status.tsx";
import { isAtEnd, type Place, useReadingPlace } from "../components/use-reading-place.ts";
import { sentence } from "../format.ts";
import { entriesOf, isShown, TranscriptEntry } from "./transcript-entry.tsx";

const PAGE = 300;
const TRANSCRIPTS_KEPT = 10;

/** What was loaded of an issue's transcript, and the reader's place in it. It outlives the view, for Back. */
interface Reading {
  events?: readonly RostrumEvent[];
  hasEarlier: boolean;
  place: Place;
}

/** By issue, the most recently shown last. */
const readings = new Map<string, Reading>();

function readingOf(issueId: string): Reading {
  const reading = readings.get(issueId) ?? { hasEarlier: false, place: "end" };
  setNewest(readings, issueId, reading, TRANSCRIPTS_KEPT);
  return reading;
}

async function page(path: string, range: string): Promise<RostrumEvent[]> {
  return (await request<{ events: RostrumEvent[] }>(`${path}?limit=${PAGE}${range}`)).events;
}

/** Goes on until there is something more to show, since a whole page can be of events that the transcript omits. */
async function loadEarlier(path: string, reading: Reading): Promise<void> {
  const first = reading.events?.[0];
  const found = await page(path, first ? `&before=${first.seq}` : "");
  if (reading.events?.[0] !== first) return;
  reading.events = [...found, ...(reading.events ?? [])];
  reading.hasEarlier = found.length === PAGE;
  if (reading.hasEarlier && !found.some(isShown)) await loadEarlier(path, reading);
}

async function loadNewer(path: string, reading: Reading): Promise<void> {
  const last = reading.events?.at(-1);
  if (last === undefined) return loadEarlier(path, reading);
  const found = await page(path, `&after=${last.seq}`);
  // A view that was closed and opened again may have two requests under way.
  const known = reading.events ?? [];
  reading.events = [...known, ...found.filter(({ seq }) => seq > (known.at(-1)?.seq ?? 0))];
  if (found.length === PAGE) await loadNewer(path, reading);
}

export function Transcript({ issue }: { issue: IssueView }): JSX.Element {
  const path = `${issuePath(issue.issue_identifier)}/events`;
  const reading = readingOf(issue.issue_id);
  const { error } = useLive(path, {
    refreshOn: ({ issue_id }) => issue_id === issue.issue_id,
    read: () => loadNewer(path, reading).then(() => reading.events),
  });
  return (
    <Loaded fetched={{ data: reading.events, error }}>
      {() => <Log path={path} reading={reading} live={issue.status === "running"} />}
    </Loaded>
  );
}

function Log({ path, reading, live }: { path: string; reading: Reading; live: boolean }): JSX.Element {
  const [earlier, setEarlier] = useState<{ loading?: boolean; error?: string }>({});
  const [atEnd, setAtEnd] = useState(reading.place === "end");
  const box = useReadingPlace(reading);
  const entries = entriesOf(reading.events ?? [], live);

  const showEarlier = async (): Promise<void> => {
    if (earlier.loading) return;
    setEarlier({ loading: true });
    try {
      await loadEarlier(path, reading);
      // The button is about to go, and would take the keyboard's place with it.
      if (!reading.hasEarlier) box.current?.focus({ preventScroll: true });
      setEarlier({});
    } catch (cause) {
      setEarlier({ error: messageOf(cause) });
    }
  };
  const showLatest = (): void => {
    box.current?.scrollTo(0, box.current.scrollHeight);
    box.current?.focus({ preventScroll: true });
  };
  if (entries.length === 0 && !reading.hasEarlier) {
    return (
      <Empty icon="message" title="Nothing said yet">
        <p>Prompts, replies and tool calls appear here as the agent works.</p>
      </Empty>
    );
  }
  return (
    <div class="transcript-frame">
      {earlier.error && <Notice tone="bad" title={sentence(earlier.error)} />}
      <div
        class="panel transcript"
        role="log"
        aria-label="Transcript"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        tabIndex={0}
        ref={box}
        onScroll={({ currentTarget }) => setAtEnd(isAtEnd(currentTarget))}
      >
        {reading.hasEarlier && (
          <button type="button" class="button quiet" aria-disabled={earlier.loading} onClick={showEarlier}>
            Show earlier
          </button>
        )}
        {entries.map((entry) => (
          <TranscriptEntry key={entry.event.seq} {...entry} />
        ))}
        {live && <Status of="running" />}
      </div>
      {!atEnd && (
        <button type="button" class="button to-latest" onClick={showLatest}>
          Go to latest
        </button>
      )}
    </div>
  );
}
