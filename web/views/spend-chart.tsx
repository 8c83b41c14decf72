import type { JSX } from "preact";
import { describeCost } from "../../src/model/cost.ts";
import type { Report } from "../../src/model/report-types.ts";
import { type Spending, sumOfSpending } from "../../src/model/spending.ts";
import { SegmentedControl } from "../components/segmented-control.tsx";
import { compact } from "../format.ts";
import { rememberedState } from "../history.ts";

export type Measure = "total_tokens" | "cost_usd";
export type Grouping = "agent" | "step";

const COLOURS = 6;
const MAX_TICKS = 7;
const MEASURES = [
  ["total_tokens", "Tokens"],
  ["cost_usd", "Cost"],
] as const;
const GROUPINGS = [
  ["agent", "By agent"],
  ["step", "By step"],
] as const;
const FORMATS = { total_tokens: tokensOf, cost_usd: describeCost };
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

const useGrouping = rememberedState<Grouping>();

export function tokensOf({ total_tokens }: Spending): string {
  return total_tokens === null ? "unknown" : compact(total_tokens);
}

/** Work that belongs to no step has an empty name, or none. */
export function nameOrOutside(name: string | null): string {
  return name || "outside the steps";
}

interface Props {
  readonly report: Report;
  readonly measure: Measure;
  onMeasure(measure: Measure): void;
}

export function OverTime({ report, measure, onMeasure }: Props): JSX.Element {
  const [by, setBy] = useGrouping("agent");
  const { unit, intervals } = report.over_time;
  const names = by === "agent" ? report.by_agent.map(({ agent }) => agent) : report.by_step.map(({ step }) => step);
  const format = FORMATS[measure];
  const top = axisMaximum(Math.max(...intervals.map(({ parts }) => sumOfSpending(parts)[measure] ?? 0)));
  const every = Math.ceil(intervals.length / MAX_TICKS);
  return (
    <section class="panel over-time">
      <header>
        <h2>{unit === "hour" ? "Hour by hour" : "Day by day"}</h2>
        <SegmentedControl label="Measure" value={measure} onChange={onMeasure} options={MEASURES} />
        <SegmentedControl label="Split" value={by} onChange={setBy} options={GROUPINGS} />
      </header>
      <div class="chart">
        <div class="axis" aria-hidden="true">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{format({ total_tokens: value, cost_usd: value, cost_is_partial: false })}</span>
          ))}
        </div>
        <ol class="columns">
          {intervals.map(({ start, parts }, index) => {
            // The start is already in the daemon's time, and must not be moved to the reader's.
            const when = unit === "hour" ? start.slice(11, 16) : DAY.format(new Date(start.slice(0, 10)));
            const series = names.flatMap((name, rank) => {
              const own = parts.filter((part) => part[by] === name);
              return own.length === 0 ? [] : { name, rank, spent: sumOfSpending(own) };
            });
            const amounts = series.map(({ name, spent }) => `${nameOrOutside(name)} ${format(spent)}`);
            const words = `${when}: ${amounts.join(", ") || "nothing"}`;
            const lacking = isLacking(parts, measure);
            return (
              <li key={start} title={words}>
                <span class="unseen">{words}</span>
                {series.map(({ name, rank, spent }) => {
                  const height = ((spent[measure] ?? 0) / top) * 100;
                  return (
                    height > 0 && <div key={name} class={`series-${rank % COLOURS}`} style={{ height: `${height}%` }} />
                  );
                })}
                {lacking && <span aria-hidden="true">?</span>}
                {(intervals.length - 1 - index) % every === 0 && (
                  <span class="tick" aria-hidden="true">
                    {when}
                  </span>
                )}
              </li>
            );
          })}
        </ol>
      </div>
      <p class="legend">
        {names.map((name, rank) => (
          <span key={name}>
            <i class={`series-${rank % COLOURS}`} /> {nameOrOutside(name)}
          </span>
        ))}
        {intervals.some(({ parts }) => isLacking(parts, measure)) && <span class="muted">? more, of unknown size</span>}
      </p>
    </section>
  );
}

function isLacking(parts: readonly Spending[], measure: Measure): boolean {
  return parts.some((part) => part[measure] === null || (measure === "cost_usd" && part.cost_is_partial));
}

/** The top of an axis: a round number, no less than `most`, that has a round half. */
function axisMaximum(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit;
}
