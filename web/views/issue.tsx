import type { JSX } from "preact";
import { describeCost } from "../../src/model/cost.ts";
import type { BudgetUse, IssueView } from "../../src/server/api/issue.ts";
import { issuePath, useLive } from "../api.ts";
import { Collapsible, Empty, ExternalLink, Loaded, LongText } from "../components/content.tsx";
import { capitalize, coarseDuration, compact, dollars, timeOfDay } from "../format.ts";
import { issueLink, TABS, type Tab } from "../router.ts";
import { Changes } from "./changes.tsx";
import { IssueHead } from "./issue-head.tsx";
import { Timeline } from "./timeline.tsx";
import { Transcript } from "./transcript.tsx";

const PANES = { timeline: Timeline, transcript: Transcript, changes: Changes };

const BUDGET_LABELS: Readonly<Record<string, readonly [label: string, format: (amount: number) => string]>> = {
  max_tokens: ["Tokens", compact],
  max_cost_usd: ["Cost", dollars],
  max_minutes: ["Running time", (minutes) => coarseDuration(minutes * 60_000).replace(/ 0[sm]$/, "")],
  max_attempts: ["Attempts charged", String],
};

export function IssuePage({ identifier, tab }: { identifier: string; tab: Tab }): JSX.Element {
  const fetched = useLive<IssueView>(issuePath(identifier), { polled: true });
  const Pane = PANES[tab];
  if (fetched.error && !fetched.data) {
    return (
      <>
        <h1>{identifier}</h1>
        <Empty icon="search" title={capitalize(fetched.error)}>
          <a href="#/board">Back to the board</a>
        </Empty>
      </>
    );
  }
  return (
    <Loaded fetched={fetched}>
      {(issue) => (
        <div class="issue">
          <IssueHead issue={issue} />
          <div class="issue-main">
            <nav class="tabs" aria-label="Parts of the issue">
              {TABS.map((name) => (
                <a key={name} href={issueLink(identifier, name)} aria-current={name === tab ? "page" : undefined}>
                  {capitalize(name)}
                </a>
              ))}
            </nav>
            <Pane issue={issue} />
          </div>
          <Sidebar issue={issue} />
        </div>
      )}
    </Loaded>
  );
}

function Sidebar({ issue }: { issue: IssueView }): JSX.Element {
  const { workspace, labels, totals, description, queued_messages, comments } = issue;
  const { input_tokens, cached_input_tokens, output_tokens } = totals.usage;
  const facts: readonly (readonly [string, JSX.Element | string | null | false])[] = [
    ["State", issue.state],
    ["Labels", labels.join(", ")],
    ["Tracker", issue.issue_url && <ExternalLink url={issue.issue_url}>{issue.issue_identifier}</ExternalLink>],
    ["Pull request", issue.pull_request && <ExternalLink url={issue.pull_request}>Open it</ExternalLink>],
    ["Branch", workspace.branch && <code>{workspace.branch}</code>],
    ["Worker", workspace.host],
    ["All tokens", input_tokens !== null && `${compact(input_tokens)} in, ${compact(output_tokens ?? 0)} out`],
    ["Cached", cached_input_tokens !== null && compact(cached_input_tokens)],
    ["All cost", totals.cost_usd !== null && describeCost({ ...totals, cost_is_partial: issue.cost_is_partial })],
  ];
  return (
    <div class="issue-side">
      {queued_messages.length > 0 && (
        <section>
          <h2>Queued for the agent</h2>
          {queued_messages.map((text) => (
            <div key={text} class="quote">
              <LongText text={text} />
            </div>
          ))}
        </section>
      )}
      {description && (
        <section>
          <h2>Description</h2>
          <LongText text={description} />
        </section>
      )}
      <section>
        <h2>Budget</h2>
        {issue.budget.map((use) => (
          <BudgetMeter key={use.name} {...use} />
        ))}
      </section>
      <section>
        <h2>Details</h2>
        <dl class="facts">
          {facts.flatMap(([name, value]) =>
            value ? [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>] : [],
          )}
        </dl>
        {workspace.path && (
          <Collapsible label="Workspace folder">
            <pre>{workspace.path}</pre>
          </Collapsible>
        )}
      </section>
      {comments.length > 0 && (
        <section>
          <h2>Comments</h2>
          {comments.map(({ author, text, created_at }) => (
            <div key={created_at + author} class="quote">
              <p class="muted">
                {author} · {timeOfDay(created_at)}
              </p>
              <LongText text={text} />
            </div>
          ))}
        </section>
      )}
    </div>
  );
}

function BudgetMeter({ name, used, limit }: BudgetUse): JSX.Element {
  const [label, format] = BUDGET_LABELS[name] ?? [name, String];
  const share = limit === null ? 0 : Math.min(1, (used ?? 0) / limit);
  return (
    <div class={`meter ${share >= 1 ? "bad" : share >= 0.8 ? "attention" : "active"}`}>
      <p>
        {label}
        <span>
          <b>{used === null ? "–" : format(used)}</b>
          <span class="muted">{limit === null ? " · no limit" : ` of ${format(limit)}`}</span>
        </span>
      </p>
      {limit !== null && (
        <div class="track">
          <div style={{ width: `${share * 100}%` }} />
        </div>
      )}
    </div>
  );
}
