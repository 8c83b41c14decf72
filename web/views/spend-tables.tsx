import type { ComponentChildren, JSX } from "preact";
import { describeCost } from "../../src/model/cost.ts";
import type { CostlyIssue, MergedIssue, StepFailures } from "../../src/model/report-types.ts";
import { type Spending, sumOfSpending } from "../../src/model/spending.ts";
import { coarseDuration } from "../format.ts";
import { rememberedState } from "../history.ts";
import { issueLink } from "../router.ts";
import { type Grouping, type Measure, nameOrOutside, tokensOf } from "./spend-chart.tsx";

const FIRST_MERGED = 10;

const useMergedShown = rememberedState<number>();

interface TableProps {
  readonly title: string;
  readonly heads: readonly string[];
  /** The first cell of each is its head. */
  readonly rows: readonly (readonly ComponentChildren[])[];
  readonly kind?: "shares";
  /** Shown below the table. */
  readonly children?: ComponentChildren;
}

function Table({ title, heads, rows, kind, children }: TableProps): JSX.Element | null {
  if (rows.length === 0) return null;
  return (
    <section class={`panel report-table ${kind ?? ""}`} aria-label={title}>
      <h2>{title}</h2>
      <table>
        <thead>
          <tr>
            {heads.map((head) => (
              <th key={head} scope="col">
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([head, ...cells], index) => (
            <tr key={index}>
              <th scope="row">{head}</th>
              {cells.map((cell, column) => (
                <td key={column}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {children}
    </section>
  );
}

function linkTo(issue: string, title?: string): JSX.Element {
  return (
    <a href={issueLink(issue)}>
      <span class="identifier">{issue}</span> {title}
    </a>
  );
}

interface SharesProps {
  readonly by: Grouping;
  readonly measure: Measure;
  readonly rows: readonly (readonly [name: string, Spending])[];
}

export function Shares({ by, measure, rows }: SharesProps): JSX.Element {
  const total = sumOfSpending(rows.map(([, spent]) => spent))[measure] || 1;
  const bar = (amount: number | null): JSX.Element | null => {
    if (amount === null) return null;
    const percent = `${Math.round((amount / total) * 100)}%`;
    return (
      <>
        <div class="track active" title={percent}>
          <div style={{ width: percent }} />
        </div>
        <span class="unseen">{percent}</span>
      </>
    );
  };
  return (
    <Table
      title={`By ${by}`}
      kind="shares"
      heads={["Name", "Share", "Tokens", "Cost"]}
      rows={rows.map(([name, spent]) => [
        nameOrOutside(name),
        bar(spent[measure]),
        tokensOf(spent),
        describeCost(spent),
      ])}
    />
  );
}

export function Costliest({ issues }: { issues: readonly CostlyIssue[] }): JSX.Element {
  const rows = issues.map((row) => [linkTo(row.issue, row.title), tokensOf(row), describeCost(row)]);
  return <Table title="Costliest issues" heads={["Issue", "Tokens", "Cost"]} rows={rows} />;
}

export function Merged({ issues, mean }: { issues: readonly MergedIssue[]; mean: string }): JSX.Element {
  const [shown, setShown] = useMergedShown(FIRST_MERGED);
  const rows = issues.slice(0, shown).map((row) => [
    <>
      {linkTo(row.issue, row.title)} {row.reworked && <span class="muted">reworked</span>}
    </>,
    coarseDuration(row.duration_ms),
    coarseDuration(row.elapsed_ms),
    describeCost(row),
  ]);
  return (
    <Table title="Merged issues" heads={["Issue", "Work", "To merge", "Cost"]} rows={rows}>
      <p class="muted">{mean}</p>
      {issues.length > shown && (
        <button type="button" class="button quiet" onClick={() => setShown(shown * 4)}>
          Show more
        </button>
      )}
    </Table>
  );
}

export function Failures({ steps }: { steps: readonly StepFailures[] }): JSX.Element {
  const rows = steps.flatMap(({ step, count: total, causes }) =>
    causes.map(({ cause, count, issue }) => [
      <>
        <b>{nameOrOutside(step)}</b> {cause}
      </>,
      `${count.toLocaleString("en")}\u00a0of\u00a0${total.toLocaleString("en")}`,
      linkTo(issue),
    ]),
  );
  return <Table title="Failures by step" heads={["Step and cause", "Times", "Latest"]} rows={rows} />;
}
