import type { JSX } from "preact";
import type { Problem } from "../../src/model/problem.ts";
import type { HookView, SettingsGroup, StepView, WorkflowView } from "../../src/server/api/workflow.ts";
import { type Fetched, useLive } from "../api.ts";
import { Collapsible, Loaded, Notice } from "../components/content.tsx";
import { Icon } from "../components/icon.tsx";
import { duration, plural, timeOfDay } from "../format.ts";

const STEP_ICONS = { prompt: "message", verdict: "scales", run: "terminal" } as const;
/** Of a long line, this much is shown on each side of the problem. */
const AROUND = 120;

function useWorkflow(): Fetched<WorkflowView> {
  return useLive("/api/workflow", { refreshOn: ({ type }) => type.startsWith("workflow_") });
}

export function WorkflowPage(): JSX.Element {
  return <Loaded fetched={useWorkflow()}>{(workflow) => <Workflow {...workflow} />}</Loaded>;
}

/** For the top of every page: the saved file is not what runs, or it is empty. */
export function WorkflowBanner({ linked }: { linked: boolean }): JSX.Element | null {
  const workflow = useWorkflow().data;
  const empty = workflow?.problems.some(({ code }) => code === "empty_workflow");
  if (workflow === undefined || !(workflow.refused || empty)) return null;
  const { file, refused, problems, steps, loaded_at } = workflow;
  const errors = problems.filter(({ severity }) => severity === "error").length;
  const title = empty ? `${file} is empty.` : `The workflow file has ${plural(errors, "error")}.`;
  const loaded = loaded_at ? `, loaded at ${timeOfDay(loaded_at)},` : "";
  return (
    <Notice tone={refused ? "bad" : "attention"} title={title}>
      {refused
        ? `The file as saved was refused. The last good version${loaded} is still running`
        : "Every setting has its default, and the default workflow is running"}
      : {steps.map(({ name }) => name).join(" → ")}. {linked && <a href="#/workflow">See what is wrong</a>}
    </Notice>
  );
}

function Workflow({
  file,
  tracker,
  workspace_mode,
  continuous,
  problems,
  steps,
  hooks,
  agents,
  settings,
}: WorkflowView): JSX.Element {
  return (
    <>
      <div class="page-head">
        <div>
          <h1>{file}</h1>
          <p class="muted">
            {plural(steps.length, "step")} · {tracker} tracker · {workspace_mode.replace("_", "-")} workspaces
          </p>
        </div>
        {problems.length === 0 && (
          <span class="status good">
            <Icon name="done" /> No problems
          </span>
        )}
      </div>
      {problems.length > 0 && (
        <section class="problems" aria-label="Problems">
          {problems.map((problem) => (
            <ProblemPanel key={`${problem.line}:${problem.column}:${problem.message}`} {...problem} />
          ))}
        </section>
      )}
      <div class="workflow">
        <section>
          <h2>Steps</h2>
          <Diagram steps={steps} />
          {continuous && <p class="muted">Turn follows turn for as long as the issue is active.</p>}
        </section>
        <div>
          <section>
            <h2>Hooks</h2>
            <div class="panel rows">
              {hooks.length === 0 && <p class="muted">No hook is declared.</p>}
              {hooks.map((hook) => (
                <HookRow key={hook.event + hook.runs} {...hook} />
              ))}
            </div>
          </section>
          <section>
            <h2>Agents</h2>
            <div class="panel rows">
              {agents.length === 0 && <p class="muted">No step uses an agent.</p>}
              {agents.map((agent) => (
                <div key={agent.name}>
                  <p class="row-head">
                    <b>{agent.name}</b>
                    <span class="muted">{agent.model}</span>
                    <span class="chip">{agent.kind}</span>
                  </p>
                  <Settings settings={agent.settings} />
                </div>
              ))}
            </div>
          </section>
        </div>
      </div>
      <section class="workflow-settings">
        <h2>Settings</h2>
        <div>
          {settings.map((group) => (
            <div key={group.title} class="panel">
              <h3>{group.title}</h3>
              <Settings settings={group.settings} />
            </div>
          ))}
        </div>
      </section>
    </>
  );
}

function Settings({ settings }: Pick<SettingsGroup, "settings">): JSX.Element | null {
  if (settings.length === 0) return null;
  return (
    <dl class="settings">
      {settings.map(([key, value]) => (
        <div key={key}>
          <dt>
            <code>{key}</code>
          </dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function ProblemPanel({ severity, code, message, file, line, column, source_line, length }: Problem): JSX.Element {
  const [start, end] = [column - 1, column - 1 + length];
  return (
    <div class={`panel problem ${severity === "error" ? "bad" : "attention"}`}>
      <p class="problem-message">
        <span class="status">{severity}</span>
        <span>
          {message.split("`").map((part, index) => (index % 2 === 1 ? <code key={part}>{part}</code> : part))}
        </span>
      </p>
      {source_line.trim() !== "" && (
        <pre>
          <span class="muted">{line} │ </span>
          {source_line.slice(Math.max(0, start - AROUND), start)}
          <mark>{source_line.slice(start, end)}</mark>
          {source_line.slice(end, end + AROUND)}
        </pre>
      )}
      <p class="muted">
        <code>
          {file}:{line}:{column} · {code}
        </code>
      </p>
    </div>
  );
}

/** Steps go down the first column of a grid. Each way back is an arc in a column of its own, the shortest innermost. */
function Diagram({ steps }: { steps: readonly StepView[] }): JSX.Element {
  const arcs = steps
    .flatMap(({ on_reject }, from) =>
      on_reject ? { from, to: steps.findIndex(({ name }) => name === on_reject) } : [],
    )
    .sort((a, b) => a.from - a.to - (b.from - b.to));
  return (
    <div class="diagram" style={{ gridTemplateColumns: `minmax(0, 1fr) ${"1.25rem ".repeat(arcs.length)}` }}>
      {steps.map((step, index) => (
        <StepNode key={step.name} step={step} row={index + 1} />
      ))}
      {arcs.map(({ from, to }, lane) => (
        <div key={from} class="arc" style={{ gridRow: `${to + 1} / ${from + 1}`, gridColumn: `2 / ${lane + 3}` }} />
      ))}
    </div>
  );
}

function StepNode({ step, row }: { step: StepView; row: number }): JSX.Element {
  const { name, kind, route, source, when, skip_if, approve, on_error, on_reject, max_rounds } = step;
  const agent = route.length > 0 ? [...new Set(route.map(({ use }) => use))].join(" or ") : step.agent;
  return (
    <div class="panel node" style={{ gridRow: `${row} / ${row + 1}` }}>
      <span class={`node-icon ${kind === "run" ? "neutral" : "active"}`}>
        <Icon name={STEP_ICONS[kind]} />
      </span>
      <div class="row-head">
        <h3>{name}</h3>
        <span class="muted">
          {{ run: "command", prompt: `prompt to ${agent}`, verdict: `verdict of ${agent}` }[kind]}
        </span>
        {approve && (
          <span class="status attention">
            <Icon name="person" /> Needs approval
          </span>
        )}
      </div>
      {kind === "run" && <pre>{source}</pre>}
      {step.check && (
        <>
          <p class="muted">First this command must pass</p>
          <pre>{step.check}</pre>
        </>
      )}
      {when && (
        <p class="muted">
          Only when <code>{when}</code>
        </p>
      )}
      {route.map((entry) => (
        <p key={`${entry.use} ${entry.when}`} class="muted">
          Uses {entry.use}{" "}
          {entry.when === null ? (
            "otherwise"
          ) : (
            <>
              when <code>{entry.when}</code>
            </>
          )}
        </p>
      ))}
      {skip_if.map((test) => (
        <p key={test} class="muted">
          Skipped if <code>{test}</code>
        </p>
      ))}
      {step.only_after_work && <p class="muted">Skipped if every step before it was</p>}
      {step.attachments.length > 0 && <p class="muted">Is given the output of {step.attachments.join(", ")}</p>}
      {on_error === "continue" && <p class="muted">A failure does not stop the run</p>}
      <p class="muted">
        {[
          step.commit ? "Commits its changes" : "Commits nothing",
          step.timeout_ms !== null && `stopped after ${duration(step.timeout_ms)}`,
          step.sandboxed !== null && (step.sandboxed ? "in the sandbox" : "outside the sandbox"),
        ]
          .filter(Boolean)
          .join(" · ")}
      </p>
      {on_reject && (
        <p class="way-back attention">
          <Icon name="back" /> Back to {on_reject} if it {kind === "run" ? "fails" : "rejects"}, for up to{" "}
          {plural(max_rounds, "round")}
        </p>
      )}
      {kind !== "run" && (
        <Collapsible label="Template" id={`template of ${name}`}>
          <pre>{source.slice(step.check?.length).trim()}</pre>
        </Collapsible>
      )}
    </div>
  );
}

function HookRow(hook: HookView): JSX.Element {
  const { name, event, class: kind, runs, when, description, sandboxed, source } = hook;
  return (
    <div>
      <p class="row-head">
        <b>{name}</b>
        {name !== event && <span class="muted">on {event}</span>}
        <span class="chip">{kind}</span>
      </p>
      <pre>{runs.trim()}</pre>
      {when && (
        <p class="muted">
          Only when <code>{when}</code>
        </p>
      )}
      {hook.continue_on_error && (
        <p class="muted">
          A failure does not stop the run (<code>continue_on_error</code>)
        </p>
      )}
      {sandboxed !== null && <p class="muted">Runs {sandboxed ? "in" : "outside"} the sandbox</p>}
      <p class="muted">{description}</p>
      {source && (
        <Collapsible label="Template" id={`template of hook ${name}`}>
          <pre>{source}</pre>
        </Collapsible>
      )}
    </div>
  );
}
