import type { JSX } from "preact";
import type { BoardView, Card, Lane, LaneName } from "../../src/server/api/board.ts";
import { Empty, Notice } from "../components/content.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { RelativeTime, Status, StepBar, statusStyle, Timing, type Tone } from "../components/status.tsx";
import { capitalize, compact, dollars, plural } from "../format.ts";
import { issueLink } from "../router.ts";

interface LaneStyle {
  readonly name: LaneName;
  readonly title: string;
  readonly tone: Tone;
  readonly icon: IconName;
  readonly empty: string;
}

/** What needs a person comes first, since nothing else on the board waits for its reader. */
const LANES: readonly LaneStyle[] = [
  { name: "needs_person", title: "Needs a person", tone: "attention", icon: "person", empty: "Nothing waits for you" },
  { name: "running", title: "Running", tone: "active", icon: "bolt", empty: "No agent is at work" },
  { name: "waiting", title: "Waiting", tone: "neutral", icon: "clock", empty: "The queue is empty" },
  { name: "done", title: "Done", tone: "good", icon: "done", empty: "Nothing has finished yet" },
];

interface Props {
  readonly board: BoardView;
  readonly onCreate?: () => void;
  readonly onMore?: () => void;
}

export function Board({ board, onCreate, onMore }: Props): JSX.Element {
  const { lanes, slots, paused, warnings } = board;
  const unused = LANES.every(({ name }) => lanes[name].count === 0);
  return (
    <>
      <div class="page-head">
        <div>
          <h1>{headline(board)}</h1>
          <p class="muted">
            {lanes.running.count} of {plural(slots, "slot")} in use · {board.tracker} tracker
          </p>
        </div>
        {!unused && <IssueSearch />}
      </div>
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
        <div class="lanes">
          {LANES.map((look) => (
            <LaneColumn key={look.name} look={look} lane={lanes[look.name]} onMore={onMore} />
          ))}
        </div>
      )}
    </>
  );
}

function headline({ lanes: { needs_person, running, waiting } }: BoardView): string {
  if (needs_person.count > 0)
    return `${plural(needs_person.count, "issue")} ${needs_person.count === 1 ? "needs" : "need"} you`;
  if (running.count > 0) return `Working on ${plural(running.count, "issue")}`;
  return waiting.count > 0 ? `${plural(waiting.count, "issue")} in the queue` : "All quiet";
}

/** The lanes show only their first cards, and this reaches any issue. */
function IssueSearch(): JSX.Element {
  return (
    <form
      class="finder"
      onSubmit={(event) => {
        event.preventDefault();
        location.hash = issueLink(String(new FormData(event.currentTarget).get("id")).trim());
      }}
    >
      <Icon name="search" />
      <input name="id" required autocomplete="off" aria-label="Go to an issue" placeholder="Go to an issue by its ID" />
    </form>
  );
}

function LaneColumn({ look, lane, onMore }: { look: LaneStyle; lane: Lane; onMore?: () => void }): JSX.Element {
  const { count, capped, cards } = lane;
  return (
    <section class={`lane lane-${look.name}`} aria-label={look.title}>
      <h2 class={look.tone}>
        <Icon name={look.icon} />
        {look.title}
        <span class="count">
          {count.toLocaleString("en")}
          {capped && "+"}
        </span>
      </h2>
      {cards.length === 0 && <p class="vacant">{look.empty}</p>}
      {cards.map((card) => (
        <IssueCard key={card.issue_id} card={card} brief={look.name === "done"} />
      ))}
      {count > cards.length && onMore && (
        <button type="button" class="button quiet" onClick={onMore}>
          Show more
        </button>
      )}
    </section>
  );
}

function IssueCard({ card, brief }: { card: Card; brief: boolean }): JSX.Element {
  const { status, detail, since, until, steps, totals } = card;
  const running = status === "running";
  // Where the lane already says the status, the tracker's state says more.
  const showsStatus = brief ? status === "skipped" || status === "stopped" : status !== "waiting";
  const tokens = totals.usage.total_tokens;
  const begun = steps.some((step) => step.status !== "pending");
  const current = steps.find((step) => step.status === "running");
  return (
    <article class={`card ${statusStyle(status).tone}`}>
      <p class="card-line">
        <span class="identifier">{card.issue_identifier}</span>
        {showsStatus ? <Status of={status} /> : <span class="chip">{card.state}</span>}
      </p>
      <h3>
        <a href={issueLink(card.issue_identifier)}>{card.title}</a>
      </h3>
      {detail && !brief && <p class="card-detail">{running ? detail : capitalize(detail)}</p>}
      {begun && !brief && steps.length > 1 && <StepBar steps={steps} />}
      {(since || until) && (
        <p class="card-line">
          <span>
            {current && <b>{current.name} · </b>}
            {until && "Starts "}
            <Timing {...card} />
          </span>
          <span>
            {tokens !== null && `${compact(tokens)} tokens`}
            {totals.cost_usd !== null && ` · ${dollars(totals.cost_usd)}`}
          </span>
        </p>
      )}
    </article>
  );
}
