import { carriesOn, namedIssues } from "../../daemon/batch.ts";
import { landingActionDue } from "../../daemon/landing-due.ts";
import { landingSourcesOf } from "../../daemon/landing-facts.ts";
import { showsOwnTransition } from "../../daemon/sync-tracker.ts";
import type { WorkflowContext } from "../../daemon/workflow-context.ts";
import { localHost } from "../../machine/host.ts";
import { plannedWorkspace } from "../../machine/ports.ts";
import { applyEvent } from "../../model/event-table.ts";
import { type Issue, includesName } from "../../model/issue.ts";
import { isAtRest } from "../../model/record.ts";
import { type DryRunStep, dryRunSteps } from "../../runner/dry-run.ts";
import { describeLandingAction, type LandingAction } from "../../scheduler/landing.ts";
import { dispatchOrder } from "../../scheduler/state.ts";
import { describeWait, reasonToWait } from "../../scheduler/wait-reasons.ts";
import { byAge } from "../../scheduler/watching.ts";
import { storedSchedulerState } from "../../steering/stored-scheduler-state.ts";
import { isTerminal } from "../../workflow/eligibility.ts";
import { describeDryRunStep } from "../format-dry-run.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { indent, show } from "../terminal.ts";

interface Planned {
  readonly issue: string | null;
  readonly status: "would_run" | "skipped" | "failed";
  /** Why the issue would not be started. */
  readonly reason: string | null;
  readonly steps: readonly DryRunStep[];
  /** What `rostrum retry` would start. Only for an issue that was named, and is at rest or closed. */
  readonly retry?: { readonly needs_reopening: boolean; readonly steps: readonly DryRunStep[] };
}

interface LandingDue {
  readonly issue: string;
  readonly action: LandingAction["kind"];
  readonly message: string;
}

export async function dryRun(
  context: WorkflowContext,
  identifiers: readonly string[],
  options: Options,
): Promise<ExitCode> {
  const named = await namedIssues(context, identifiers);
  const issues = named.length > 0 ? named : await candidates(context);
  const state = storedSchedulerState(context, issues, {
    members: new Set(issues.map(({ id }) => id)),
  });
  const planning = issues.toSorted(dispatchOrder).map(async (issue): Promise<Planned> => {
    const wait = context.workflow.standalone ? undefined : reasonToWait(issue, state, context.workflow, Date.now());
    if (wait === undefined || wait.kind === "no_slot") return planned(context, issue);
    const finished = named.length > 0 && (wait.kind === "at_rest" || isTerminal(issue, context.workflow.tracker));
    const retry = finished ? await plannedRetry(context, issue) : undefined;
    return { issue: issue.identifier, status: "skipped", reason: describeWait(wait), steps: [], retry };
  });
  const runs = await Promise.all(planning);
  const landing = await landingsDue(context, named);
  const lines = [...runs.map(describe), ...landing.map(({ issue, message }) => `${issue} is complete: ${message}`)];
  show(options, { batch_id: null, dry_run: true, runs, landing }, () => lines.join("\n\n") || "No issue is ready.");
  return runs.some(({ status }) => status === "failed") ? EXIT.failed : EXIT.ok;
}

/** The active issues, and those in review whose round has yet to run. */
async function candidates({ tracker, workflow, store }: WorkflowContext): Promise<Issue[]> {
  const active = await tracker.inStates(workflow.tracker.activeStates);
  const inRound = store.journal.recordsInLanding().flatMap(({ issue, landing }) => (landing?.round ? issue.id : []));
  const found = new Set(active.map(({ id }) => id));
  const missing = inRound.filter((id) => !found.has(id));
  return missing.length > 0 ? [...active, ...(await tracker.byIds(missing))] : active;
}

/** What is due for the finished work that Rostrum is to land, or what it waits for. */
async function landingsDue(context: WorkflowContext, named: readonly Issue[]): Promise<LandingDue[]> {
  const { workflow, tracker, store } = context;
  if (named.length > 0 && !named.some(({ id }) => store.journal.record(id)?.landing?.state === "open")) return [];
  const inLanding = store.journal.recordsInLanding().sort(byAge);
  const ids = inLanding
    .filter(({ landing }) => workflow.landing !== null || landing?.accepted)
    .map(({ issue }) => issue.id)
    .filter((id) => named.length === 0 || named.some((issue) => issue.id === id));
  const sources = landingSourcesOf(context, process.env);
  const due: LandingDue[] = [];
  for (const issue of ids.length > 0 ? await tracker.byIds(ids) : []) {
    const action = await landingActionDue(sources, issue, inLanding);
    if (action) due.push({ issue: issue.identifier, action: action.kind, message: describeLandingAction(action) });
  }
  return due;
}

async function planned({ workflow, store }: WorkflowContext, issue: Issue): Promise<Planned> {
  const { standalone } = workflow;
  const stored = store.journal.recordOrNew(issue);
  const startsOver = standalone ? !carriesOn(stored) : isAtRest(stored.standing);
  const record = startsOver ? applyEvent(stored, { type: "rework_started", cause: "", afresh: standalone }) : stored;
  const start = { workflow, issue, record, batchId: standalone ? null : "[the batch's id]" };
  const steps = await dryRunSteps(start, plannedWorkspace(start, localHost(store.id, process.env)));
  const status = (["failed", "would_run"] as const).find((each) => steps.some((step) => step.status === each));
  return { issue: standalone ? null : issue.identifier, status: status ?? "skipped", reason: null, steps };
}

/** `retry` undoes Rostrum's own transition, and an issue that a person closed is theirs to reopen. */
async function plannedRetry(context: WorkflowContext, issue: Issue): Promise<Planned["retry"]> {
  const { workflow } = context;
  const { activeStates } = workflow.tracker;
  const isActive = includesName(activeStates, issue.state);
  const { steps } = await planned(context, isActive ? issue : { ...issue, state: activeStates[0] ?? issue.state });
  return { needs_reopening: !isActive && !showsOwnTransition(issue, workflow), steps };
}

function describe({ issue, reason, steps, retry }: Planned): string {
  if (retry) {
    const lead = retry.needs_reopening ? "Once it is reopened, a retry would do this:" : "A retry would do this:";
    return `${issue} would not run now: ${reason}\n${lead}\n${indent(retry.steps.map(describeDryRunStep).join("\n"), "  ")}`;
  }
  if (reason !== null) return `${issue} would not run: ${reason}`;
  const text = steps.map(describeDryRunStep).join("\n");
  return issue === null ? text : `${issue}\n${indent(text, "  ")}`;
}
