// The page of `rostrum report`.
import type { JSX } from "preact";
import { describeCost } from "../../src/model/cost.ts";
import { DEFAULT_PERIOD } from "../../src/model/period.ts";
import type { Report } from "../../src/model/report-types.ts";
import { useLive } from "../api.ts";
import { Empty, Loaded, Notice } from "../components/content.tsx";
import { SegmentedControl } from "../components/segmented-control.tsx";
import { capitalize, coarseDuration } from "../format.ts";
import { rememberedState } from "../history.ts";
import { type Measure, OverTime, tokensOf } from "./spend-chart.tsx";
import { Costliest, Failures, Merged, Shares } from "./spend-tables.tsx";

const PERIODS = [
  ["today", "Today"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
] as const;
const COUNTED = ["spent", "turn_finished", "step_finished", "run_finished", "standing_set", "landing_ended"];

const usePeriod = rememberedState<string>();
const useMeasure = rememberedState<Measure>();

export function SpendPage(): JSX.Element {
  const [period, setPeriod] = usePeriod(DEFAULT_PERIOD);
  const fetched = useLive<Report>(`/api/report?since=${period}`, {
    refreshOn: ({ type }) => COUNTED.includes(type),
    // A period also moves on with the clock.
    polled: true,
    costly: true,
  });
  return (
    <>
      <div class="page-head">
        <div>
          <h1>Spend</h1>
          <p class="muted">{fetched.data ? describePeriod(fetched.data) : "What was finished, merged and spent"}</p>
        </div>
        <SegmentedControl label="Period" value={period} onChange={setPeriod} options={PERIODS} />
      </div>
      <Loaded fetched={fetched}>{(report) => <Sections report={report} />}</Loaded>
    </>
  );
}

function describePeriod({ over_time, time_zone }: Report): string {
  const start = over_time.intervals[0]?.start ?? "";
  const zone = time_zone === "UTC" ? time_zone : [time_zone, `UTC${start.slice(16)}`].filter(Boolean).join(", ");
  return `Since ${start.slice(0, 16).replace("T", " ")} in the daemon's time zone (${zone}), which the daily cap uses too`;
}

function Sections({ report }: { report: Report }): JSX.Element {
  const [measure, setMeasure] = useMeasure("total_tokens");
  const { cost_usd, cost_is_partial, by_agent, by_step } = report;
  const worked = by_agent.length > 0;
  return (
    <div class="spend">
      <Figures report={report} />
      {(cost_usd === null || cost_is_partial) && (
        <Notice tone="neutral" title="Some turns reported no cost.">
          An agent that reports only tokens can be given a <code>price</code>.
        </Notice>
      )}
      {worked ? (
        <>
          <OverTime report={report} measure={measure} onMeasure={setMeasure} />
          <Shares by="agent" measure={measure} rows={by_agent.map((row) => [row.agent, row])} />
          <Shares by="step" measure={measure} rows={by_step.map((row) => [row.step, row])} />
        </>
      ) : (
        <Empty icon="bolt" title="Nothing spent in this period">
          <p>Tokens and cost appear here, by agent and by step, as soon as an agent reports them.</p>
        </Empty>
      )}
      <Costliest issues={report.costliest_issues} />
      <Merged issues={report.merged_issues} mean={describeMeans(report)} />
      <Failures steps={report.failures} />
    </div>
  );
}

function Figures({ report }: { report: Report }): JSX.Element {
  const { merged_without_rework: clean, share_without_rework: share } = report;
  const figures = [
    ["Cost", capitalize(describeCost(report))],
    ["Tokens", capitalize(tokensOf(report))],
    ["Finished", report.finished.toLocaleString("en")],
    [
      "Merged",
      report.merged.toLocaleString("en"),
      share !== null && `${clean.toLocaleString("en")} with no rework (${Math.round(share * 100)}%)`,
    ],
    ["Parked", report.parked.toLocaleString("en")],
  ] as const;
  return (
    <dl class="figures">
      {figures.map(([name, value, note]) => (
        <div key={name} class="panel">
          <dt>{name}</dt>
          <dd>
            {value} {note && <small class="muted">{note}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function describeMeans({ per_merged_issue: mean }: Report): string {
  if (mean === null) return "";
  const [work, elapsed] = [mean.duration_ms, mean.elapsed_ms].map(coarseDuration);
  return `Mean for a merged issue: cost ${describeCost(mean)}, ${work} of work, ${elapsed} from start to merge`;
}
