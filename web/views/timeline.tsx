import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import { setNewest } from "../../src/model/grouping.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import type { Attempt, TimelineView } from "../../src/server/api/timeline.ts";
import { issuePath, request, useLive } from "../api.ts";
import { Empty, Loaded, Notice } from "../components/content.tsx";
import { duration, sentence, timeOfDay } from "../format.ts";
import { catchUp, joinPages } from "../timeline-pages.ts";
import { Entries, type Scale } from "./timeline-entries.tsx";

const MOST_HELD = 20;

/** What has been loaded of the timelines last read, by the issue's path, so that Back finds it all there. */
const held = new Map<string, TimelineView>();

function hold(path: string, view: TimelineView): TimelineView {
  const known = held.get(path);
  const whole = known ? joinPages(known, view) : view;
  setNewest(held, path, whole, MOST_HELD);
  return whole;
}

function readPage(path: string, before?: number): Promise<TimelineView> {
  return request(`${path}/timeline${before === undefined ? "" : `?before=${before}`}`);
}

export function Timeline({ issue }: { issue: IssueView }): JSX.Element {
  const path = issuePath(issue.issue_identifier);
  const fetched = useLive<TimelineView>(`${path}/timeline`, {
    refreshOn: ({ issue_id }) => issue_id === issue.issue_id,
    read: async () => hold(path, await catchUp(held.get(path), (before) => readPage(path, before))),
  });
  const { showEarlier, error } = useEarlierPages(path);
  return (
    <Loaded fetched={{ ...fetched, data: held.get(path) }}>
      {({ attempts, earlier }) => {
        if (attempts.length === 0) {
          return (
            <Empty icon="clock" title="Not started yet">
              <p>Attempts, steps, turns and hooks appear here as they happen.</p>
            </Empty>
          );
        }
        const longest = attempts
          .flatMap(({ entries }) => entries)
          .reduce((most, entry) => Math.max(most, entry.duration_ms ?? 0), 1);
        const more = earlier !== null && (
          <div class="earlier-entries">
            {error && <Notice tone="bad" title={sentence(error)} />}
            <button type="button" class="button" onClick={({ currentTarget }) => showEarlier(earlier, currentTarget)}>
              Show earlier
            </button>
          </div>
        );
        // The button stands where the entries are missing: within an attempt that began earlier, or after the last.
        const partial = attempts.find(({ seq }) => seq < (earlier ?? 0));
        return (
          <>
            {attempts.toReversed().map((attempt) => (
              <AttemptPanel
                key={attempt.seq}
                attempt={attempt}
                more={attempt === partial && more}
                path={path}
                longest={longest}
              />
            ))}
            {!partial && more}
          </>
        );
      }}
    </Loaded>
  );
}

/** Loads a page so that the entry beside the button stays where it is on the screen, and takes the keyboard's focus. */
function useEarlierPages(path: string): { showEarlier(before: number, button: Element): void; error?: string } {
  const [result, setResult] = useState<{ error?: string; anchor?: HTMLElement; top?: number }>({});
  const loading = useRef(false);
  useLayoutEffect(() => {
    const { anchor, top = 0 } = result;
    if (anchor === undefined) return;
    scrollBy({ top: anchor.getBoundingClientRect().top - top, behavior: "instant" });
    anchor.tabIndex = -1;
    anchor.focus({ preventScroll: true });
  }, [result]);

  const showEarlier = async (before: number, button: Element): Promise<void> => {
    if (loading.current) return;
    loading.current = true;
    const anchor = entryBeside(button);
    try {
      hold(path, await readPage(path, before));
      setResult({ anchor, top: anchor?.getBoundingClientRect().top });
    } catch (error) {
      setResult({ error: messageOf(error) });
    }
    loading.current = false;
  };
  return { showEarlier, error: result.error };
}

/** Within an attempt, the first entry that holds no others, since earlier ones may be added to a step. */
function entryBeside(button: Element): HTMLElement | undefined {
  const within = button.closest(".attempt")?.querySelector<HTMLElement>(".entry:not(:has(.entry))");
  return within ?? [...document.querySelectorAll<HTMLElement>(".attempt .entry")].at(-1);
}

function AttemptPanel({
  attempt,
  more,
  ...scale
}: Scale & { attempt: Attempt; more: JSX.Element | false }): JSX.Element {
  const { number, at, entries } = attempt;
  const worked = entries.reduce((sum, entry) => sum + (entry.duration_ms ?? 0), 0);
  const least = more || entries.some(({ at_least }) => at_least) ? "≥ " : "";
  return (
    <section class="panel attempt">
      <header>
        <h2>{number === null ? "Before the first attempt" : `Attempt ${number}`}</h2>
        <span class="muted">
          {timeOfDay(at)}
          {worked > 0 && !entries.some(({ status }) => status === "running") && ` · ${least}${duration(worked)}`}
        </span>
      </header>
      {more}
      <Entries entries={entries} {...scale} />
    </section>
  );
}
