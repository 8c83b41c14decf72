import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { describeCost, sumOfCosts } from "../../src/model/cost.ts";
import { HOUR_MS } from "../../src/model/time.ts";
import type { SpendRow } from "../../src/server/api/spend.ts";
import { useLive } from "../api.ts";
import { Empty, Loaded } from "../components/content.tsx";
import { compact, dollars } from "../format.ts";

const COLOURS = 6;
const PERIODS = [
  [1, "24 hours"],
  [7, "7 days"],
  [30, "30 days"],
] as const;
const MEASURES = [
  ["total_tokens", "Tokens"],
  ["cost_usd", "Cost"],
] as const;
const GROUPINGS = [
  ["agent", "By agent"],
  ["step", "By step"],
] as const;
const FORMATS = { total_tokens: compact, cost_usd: dollars };

export function SpendPage(): JSX.Element {
  const [days, setDays] = useState(7);
  const fetched = useLive<{ rows: SpendRow[] }>(`/api/spend?hours=${days * 24 + 1}`, {
    refreshOn: ({ type }) => type === "spent",
  });
  return (
    <>
      <div class="page-head">
        <div>
          <h1>Spend</h1>
          <p class="muted">As agents report it; not all of them report a cost</p>
        </div>
        <SegmentedControl label="Period" value={days} onChange={setDays} options={PERIODS} />
      </div>
      <Loaded fetched={fetched}>
        {({ rows }) => <Report periods={periodsOf(rows, days, new Date())} hourly={days === 1} />}
      </Loaded>
    </>
  );
}

function Report({ periods, hourly }: { periods: readonly Period[]; hourly: boolean }): JSX.Element {
  const [measure, setMeasure] = useState<Measure>("total_tokens");
  const [by, setBy] = useState<Grouping>("agent");
  const rows = periods.flatMap((period) => period.rows);
  if (rows.length === 0) {
    return (
      <Empty icon="bolt" title="Nothing spent in this period">
        <p>Tokens and cost appear here, by agent and by step, as soon as an agent reports them.</p>
      </Empty>
    );
  }
  const figures = [
    ["Tokens", compact(sum(rows, "total_tokens"))],
    ["Cost", costOf(rows)],
    ["Input tokens", compact(sum(rows, "input_tokens"))],
    ["Output tokens", compact(sum(rows, "output_tokens"))],
  ];
  return (
    <div class="spend">
      <dl class="figures">
        {figures.map(([name, value]) => (
          <div key={name} class="panel">
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <section class="panel over-time">
        <header>
          <h2>{hourly ? "Hour by hour" : "Day by day"}</h2>
          <SegmentedControl label="Measure" value={measure} onChange={setMeasure} options={MEASURES} />
          <SegmentedControl label="Split" value={by} onChange={setBy} options={GROUPINGS} />
        </header>
        <Chart periods={periods} hourly={hourly} measure={measure} by={by} />
      </section>
      <Shares rows={rows} by="agent" measure={measure} />
      <Shares rows={rows} by="step" measure={measure} />
    </div>
  );
}

interface ChartProps {
  readonly periods: readonly Period[];
  readonly hourly: boolean;
  readonly measure: Measure;
  readonly by: Grouping;
}

function Chart({ periods, hourly, measure, by }: ChartProps): JSX.Element {
  const format = FORMATS[measure];
  const names = sharesOf(
    periods.flatMap(({ rows }) => rows),
    by,
  ).map(({ name }) => name);
  const top = axisMaximum(Math.max(...periods.map(({ rows }) => sum(rows, measure))));
  const every = Math.ceil(periods.length / 7);
  return (
    <>
      <div class="chart">
        <div class="axis" aria-hidden="true">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{format(value)}</span>
          ))}
        </div>
        <ol class="columns">
          {periods.map(({ start, rows }, index) => {
            const when = start.toLocaleString(
              undefined,
              hourly ? { timeStyle: "short", hourCycle: "h23" } : { month: "short", day: "numeric" },
            );
            const parts = names.map((name) => ({
              name,
              value: sum(
                rows.filter((row) => row[by] === name),
                measure,
              ),
            }));
            const words = `${when}: ${parts.map(({ name, value }) => `${name} ${format(value)}`).join(", ")}`;
            return (
              <li key={start.getTime()} title={words}>
                <span class="unseen">{words}</span>
                {parts.map(
                  ({ name, value }, rank) =>
                    value > 0 && (
                      <div
                        key={name}
                        class={`series-${rank % COLOURS}`}
                        style={{ height: `${(value / top) * 100}%` }}
                      />
                    ),
                )}
                {(periods.length - 1 - index) % every === 0 && (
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
            <i class={`series-${rank % COLOURS}`} /> {name}
          </span>
        ))}
      </p>
    </>
  );
}

function Shares({ rows, by, measure }: { rows: readonly SpendRow[]; by: Grouping; measure: Measure }): JSX.Element {
  const total = sum(rows, measure) || 1;
  return (
    <section class="panel shares">
      <h2>By {by}</h2>
      <table>
        <thead>
          <tr>
            <th scope="col">Name</th>
            <th scope="col">Share</th>
            <th scope="col">Tokens</th>
            <th scope="col">Cost</th>
          </tr>
        </thead>
        <tbody>
          {sharesOf(rows, by).map((share) => {
            const percent = `${Math.round((share[measure] / total) * 100)}%`;
            return (
              <tr key={share.name}>
                <th scope="row">{share.name}</th>
                <td>
                  <div class="track active" title={percent}>
                    <div style={{ width: percent }} />
                  </div>
                  <span class="unseen">{percent}</span>
                </td>
                <td>{compact(share.total_tokens)}</td>
                <td>{share.cost_usd > 0 ? dollars(share.cost_usd) : "unknown"}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

interface ChoiceProps<T> {
  readonly label: string;
  readonly value: T;
  readonly options: readonly (readonly [T, string])[];
  onChange(value: NoInfer<T>): void;
}

function SegmentedControl<T extends string | number>({ label, value, options, onChange }: ChoiceProps<T>): JSX.Element {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, name]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}

type Measure = "total_tokens" | "cost_usd";
type Grouping = "agent" | "step";

interface Share {
  readonly name: string;
  readonly total_tokens: number;
  readonly cost_usd: number;
}

interface Period {
  readonly start: Date;
  readonly rows: readonly SpendRow[];
}

function sum(rows: readonly SpendRow[], field: Measure | "input_tokens" | "output_tokens"): number {
  return rows.reduce((total, row) => total + row[field], 0);
}

/** A row has a cost of zero when its agent reported none. */
function costOf(rows: readonly SpendRow[]): string {
  const costs = sharesOf(rows, "agent").map(({ cost_usd }) => ({ cost_usd: cost_usd || null, cost_is_partial: false }));
  return describeCost(sumOfCosts(costs));
}

/** The largest first. */
function sharesOf(rows: readonly SpendRow[], by: Grouping): Share[] {
  const shares = [...new Set(rows.map((row) => row[by]))].map((name) => {
    const own = rows.filter((row) => row[by] === name);
    return { name, total_tokens: sum(own, "total_tokens"), cost_usd: sum(own, "cost_usd") };
  });
  return shares.sort((a, b) => b.total_tokens - a.total_tokens);
}

/** The last 24 hours for one day, and otherwise the last `days` days of the reader's own calendar. */
function periodsOf(rows: readonly SpendRow[], days: number, now: Date): Period[] {
  const startOf = (back: number): Date =>
    days === 1
      ? new Date((Math.floor(now.getTime() / HOUR_MS) - back) * HOUR_MS)
      : new Date(now.getFullYear(), now.getMonth(), now.getDate() - back);
  const timed = rows.map((row) => ({ row, time: Date.parse(row.hour) }));
  return Array.from({ length: days === 1 ? 24 : days }, (_, back) => {
    const [start, end] = [startOf(back), startOf(back - 1)];
    return {
      start,
      rows: timed.flatMap(({ row, time }) => (time >= start.getTime() && time < end.getTime() ? row : [])),
    };
  }).reverse();
}

/** The top of an axis: a round number, no less than `most`, that has a round half. */
function axisMaximum(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit;
}
