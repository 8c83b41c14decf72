import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { describeCost } from "../../src/model/cost.ts";
import type { Card, Lane, LaneName } from "../../src/server/api/board.ts";
import { useLive } from "../api.ts";
import { Loaded } from "../components/content.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { LandingSummary } from "../components/landing.tsx";
import { Status, StepBar, statusStyle, Timing, type Tone } from "../components/status.tsx";
import { capitalize, compact } from "../format.ts";
import { issueLink } from "../router.ts";

const LANE_STYLES: Readonly<Record<LaneName, { title: string; tone: Tone; icon: IconName }>> = {
  needs_person: { title: "Needs a person", tone: "attention", icon: "person" },
  review: { title: "In review", tone: "attention", icon: "scales" },
  running: { title: "Running", tone: "active", icon: "bolt" },
  waiting: { title: "Waiting", tone: "neutral", icon: "clock" },
  inactive: { title: "Not active", tone: "neutral", icon: "skipped" },
  done: { title: "Done", tone: "good", icon: "done" },
};
/** As many as the board's own answer has of each lane. */
const PAGE = 25;

/** Kept while an issue is looked at, so that the way back leads to the same cards. */
const pagesShown = new Map<LaneName, number>();

export function LaneColumn({ name, lane, empty }: { name: LaneName; lane: Lane; empty?: string }): JSX.Element {
  const { title, tone, icon } = LANE_STYLES[name];
  const heading = useRef<HTMLHeadingElement>(null);
  const [wanted, setWanted] = useState(pagesShown.get(name) ?? 0);
  const pages = Math.ceil(lane.count / PAGE);
  const page = Math.max(0, Math.min(wanted, pages - 1));
  const turnTo = (next: number): void => {
    pagesShown.set(name, next);
    setWanted(next);
    heading.current?.focus();
  };
  const turn = (label: string, next: number): JSX.Element => (
    <button type="button" class="button quiet" disabled={next < 0 || next >= pages} onClick={() => turnTo(next)}>
      {label}
    </button>
  );
  return (
    <section class={`lane lane-${name}`} aria-label={title}>
      <h2 class={tone} ref={heading} tabIndex={-1}>
        <Icon name={icon} />
        {title}
        <span class="count">{lane.count.toLocaleString("en")}</span>
        {page > 0 && (
          <span class="count page">
            page {page + 1} of {pages}
          </span>
        )}
      </h2>
      {lane.count === 0 && <p class="vacant">{empty}</p>}
      {page === 0 ? (
        <Cards name={name} lane={lane} offset={0} />
      ) : (
        <LaterCards key={page} name={name} offset={page * PAGE} />
      )}
      {pages > 1 && (
        <div class="pager">
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
        </div>
      )}
    </section>
  );
}

function LaterCards({ name, offset }: { name: LaneName; offset: number }): JSX.Element {
  const fetched = useLive<Lane>(`/api/board/${name}?offset=${offset}&limit=${PAGE}`, { polled: true });
  return <Loaded fetched={fetched}>{(lane) => <Cards name={name} lane={lane} offset={offset} />}</Loaded>;
}

function Cards({ name, lane, offset }: { name: LaneName; lane: Lane; offset: number }): JSX.Element {
  return (
    <>
      {lane.cards.map((card, index) => (
        <IssueCard key={card.issue_id} card={card} lane={name} needsPerson={offset + index < lane.needs_person} />
      ))}
    </>
  );
}

interface CardProps {
  readonly card: Card;
  readonly lane: LaneName;
  readonly needsPerson: boolean;
}

function IssueCard({ card, lane, needsPerson }: CardProps): JSX.Element {
  const { status, since, until, steps, landing } = card;
  const brief = lane === "done" || lane === "inactive";
  const shown = statusShown({ card, lane, needsPerson });
  const detail = lane === "review" ? waitOf(card) : card.detail;
  const begun = steps.some((step) => step.status !== "pending");
  const current = steps.find((step) => step.status === "running");
  return (
    <article
      class={`card ${statusStyle(shown ?? status).tone} ${needsPerson ? "pressing" : ""} ${brief ? "brief" : ""}`}
    >
      <p class="card-line">
        <span class="identifier">{card.issue_identifier}</span>
        {shown ? <Status of={shown} /> : <span class="chip">{card.state}</span>}
      </p>
      <h3>
        <a href={issueLink(card.issue_identifier)}>{card.title}</a>
      </h3>
      {detail && !brief && <p class="card-detail">{status === "running" ? detail : capitalize(detail)}</p>}
      {landing?.state === "open" && !brief && <LandingSummary landing={landing} brief />}
      {begun && !brief && lane !== "review" && steps.length > 1 && <StepBar steps={steps} />}
      {(since || until) && (
        <p class="card-line">
          <span>
            {current && <b>{current.name} · </b>}
            {until && "Starts "}
            <Timing {...card} />
          </span>
          <span>{spendOf(card)}</span>
        </p>
      )}
    </article>
  );
}

/** Undefined where the lane already says the status, so that the tracker's state says more. */
function statusShown({ card: { status, landing }, lane, needsPerson }: CardProps): string | undefined {
  if (lane === "review") return needsPerson ? "waits_for_you" : "landing";
  if (lane !== "done") return status === "waiting" || status === "inactive" ? undefined : status;
  if (status === "skipped" || status === "stopped") return status;
  return landing?.state === "open" ? undefined : landing?.state;
}

function waitOf({ landing }: Card): string {
  if (landing === null) return "it has nothing to merge; close it, or reject it with notes";
  return (
    landing.waiting ?? (landing.accepted ? "it is accepted, and about to be merged" : "Rostrum has yet to look at it")
  );
}

/** What is not known is left out. */
function spendOf({ totals: { usage, cost_usd }, cost_is_partial }: Card): string {
  const tokens = usage.total_tokens === null ? [] : [`${compact(usage.total_tokens)} tokens`];
  if (cost_usd === null || (cost_usd === 0 && cost_is_partial)) return tokens.join("");
  return [...tokens, describeCost({ cost_usd, cost_is_partial })].join(" · ");
}
