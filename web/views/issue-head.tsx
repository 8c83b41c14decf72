// The top of an issue's page: how it stands, what waits for a decision, and the buttons that decide.

import type { JSX } from "preact";
import type { IssueView, PendingStep } from "../../src/server/api/issue.ts";
import { Code } from "../components/code.tsx";
import { LongText, Notice } from "../components/content.tsx";
import { LandingSummary } from "../components/landing.tsx";
import { Status, StepBar, statusStyle, Timing } from "../components/status.tsx";
import { capitalize, sentence } from "../format.ts";
import { useSteering } from "./issue-actions.tsx";

export function IssueHead({ issue }: { issue: IssueView }): JSX.Element {
  const { until, landing, pending_step } = issue;
  // A canceled issue keeps its standing for when it is reopened, but nothing of that waits for a person.
  const canceled = issue.local_actions.includes("reopen") && issue.status !== "running";
  const status = canceled ? "canceled" : issue.status;
  const { buttons, quietButtons, feedback } = useSteering(issue);
  return (
    <div class="issue-head">
      <div class="issue-top">
        <p class="crumbs">
          <a href="#/board">Board</a> / <span class="identifier">{issue.issue_identifier}</span>
        </p>
        {quietButtons}
      </div>
      <h1>{issue.title}</h1>
      <section class={`panel standing ${statusStyle(status).tone}`} aria-label="Standing">
        <div class="standing-words">
          <p>
            <Status of={status} />
            <span class="muted">
              {until && "starts "}
              <Timing {...issue} />
            </span>
          </p>
          {canceled ? <p>Nothing runs for it until it is reopened.</p> : <Detail issue={issue} />}
          {landing && <LandingSummary landing={landing} />}
        </div>
        {buttons}
        {pending_step && !canceled && <WhatWouldRun step={pending_step} />}
        {feedback}
        {issue.steps.length > 1 && <StepBar steps={issue.steps} named />}
      </section>
    </div>
  );
}

function Detail({ issue: { status, detail, review } }: { issue: IssueView }): JSX.Element | null {
  if (review) return <LongText text={review.notes} />;
  if (!detail) return null;
  return status === "running" ? <p class="latest">{detail}</p> : <LongText text={capitalize(detail)} />;
}

/** Nothing is folded or cut, since this is what the person approves. */
function WhatWouldRun({ step: { agent, prompt, command, env, obstacle } }: { step: PendingStep }): JSX.Element {
  const values = Object.entries(env);
  return (
    <section class="pending-step" aria-label="What would run">
      {obstacle && <Notice tone="attention" title={sentence(obstacle)} />}
      {command !== null && (
        <>
          <h2>Command</h2>
          <Code text={command.trimEnd()} language="bash" />
        </>
      )}
      {values.length > 0 && (
        <dl aria-label="The values of its placeholders">
          {values.flatMap(([name, value]) => [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>])}
        </dl>
      )}
      {prompt !== null && (
        <>
          <h2>Prompt to {agent}</h2>
          <pre>{prompt}</pre>
        </>
      )}
    </section>
  );
}
