import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { BoardView, DailyLimit } from "../../src/server/api/board.ts";
import { Empty, Notice } from "../components/content.tsx";
import { RelativeTime } from "../components/status.tsx";
import { capitalize, compact, dollars, plural } from "../format.ts";
import { type Outcome, PauseControls, RetryParked } from "./board-controls.tsx";
import { LaneColumn } from "./board-lane.tsx";
import { IssueSearch } from "./board-search.tsx";

export function Board({ board, onCreate }: { board: BoardView; onCreate?: () => void }): JSX.Element {
  const { lanes, slots, paused, warnings } = board;
  const [outcome, setOutcome] = useState<Outcome>();
  const unused = Object.values(lanes).every(({ count }) => count === 0);
  return (
    <>
      <div class="page-head">
        <div>
          <h1>{headline(board)}</h1>
          <p class="muted">
            {lanes.running.count} of {plural(slots, "slot")} in use · {board.tracker} tracker
          </p>
          <DailyUse limits={board.daily_limits} />
        </div>
        <div class="buttons board-tools">
          {!unused && <IssueSearch />}
          <RetryParked board={board} onOutcome={setOutcome} />
          <PauseControls board={board} onOutcome={setOutcome} />
        </div>
      </div>
      {outcome && (
        <Notice tone={outcome.tone} title={outcome.title}>
          {outcome.detail}{" "}
          <button type="button" class="more" onClick={() => setOutcome(undefined)}>
            Dismiss
          </button>
        </Notice>
      )}
      {paused.map(({ cause, agent, reason, until }) => (
        <Notice key={`${cause} ${agent}`} tone="attention" title={agent ? `The agent ${agent} is paused.` : "Paused."}>
          {capitalize(reason)}
          {until && (
            <>
              {" "}
              · {cause === "account" ? "One run is tried" : "Work goes on"} <RelativeTime at={until} as="due" />.
            </>
          )}
        </Notice>
      ))}
      {warnings.map(({ at, message }) => (
        <Notice key={at + message} tone="attention" title={capitalize(message)}>
          · <RelativeTime at={at} as="ago" />
        </Notice>
      ))}
      {unused ? (
        <Empty icon="bolt" title="No issues yet">
          <p>
            {onCreate
              ? "Describe a change, and an agent starts on it. You can watch it work, and review the result, from here."
              : `Issues appear here as soon as they are in an active state in ${board.tracker}.`}
          </p>
          {onCreate && (
            <button type="button" class="button primary" onClick={onCreate}>
              Write the first issue
            </button>
          )}
        </Empty>
      ) : (
        <Lanes board={board} />
      )}
    </>
  );
}

function headline({ needs_person, lanes: { running, waiting, review } }: BoardView): string {
  if (needs_person > 0) return `${plural(needs_person, "issue")} ${needs_person === 1 ? "needs" : "need"} you`;
  if (running.count > 0) return `Working on ${plural(running.count, "issue")}`;
  if (waiting.count > 0) return `${plural(waiting.count, "issue")} in the queue`;
  return review.count > 0 ? `Landing ${plural(review.count, "issue")}` : "All quiet";
}

/** What may wait for the reader comes first. */
function Lanes({ board: { lanes, needs_person } }: { board: BoardView }): JSX.Element {
  const nothing = needs_person > 0 ? "Nothing besides reviews" : "Nothing waits for you";
  return (
    <div class="lanes">
      <LaneColumn name="needs_person" lane={lanes.needs_person} empty={nothing} />
      <LaneColumn name="review" lane={lanes.review} empty="No finished work is open" />
      <LaneColumn name="running" lane={lanes.running} empty="No agent is at work" />
      <div class="lane-stack">
        <LaneColumn name="waiting" lane={lanes.waiting} empty="The queue is empty" />
        {lanes.inactive.count > 0 && <LaneColumn name="inactive" lane={lanes.inactive} />}
      </div>
      <LaneColumn name="done" lane={lanes.done} empty="Nothing is merged or closed" />
    </div>
  );
}

function DailyUse({ limits }: { limits: readonly DailyLimit[] }): JSX.Element | null {
  const [first] = limits;
  if (!first) return null;
  return (
    <p class="muted">
      Daily cap: {limits.map(describeUse).join(" · ")} · resets <RelativeTime at={first.resets_at} as="due" />
    </p>
  );
}

function describeUse({ name, used, limit }: DailyLimit): string {
  if (name === "max_daily_tokens") return `${compact(used ?? 0)} of ${compact(limit)} tokens`;
  return used === null ? `${dollars(limit)}, with no cost reported yet` : `${dollars(used)} of ${dollars(limit)}`;
}
