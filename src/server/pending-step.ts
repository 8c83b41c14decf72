// What a step that waits for approval would run, from a dry run that starts where the issue stands.
import { localHost } from "../machine/host.ts";
import { plannedWorkspace } from "../machine/ports.ts";
import { applyEvent } from "../model/event-table.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import type { IssueRecord } from "../model/record.ts";
import type { Env } from "../process/environment.ts";
import { approvalRequest } from "../runner/approval.ts";
import { type DryRunStep, dryRunSteps } from "../runner/dry-run.ts";
import { currentStep } from "../runner/sequence.ts";
import type { PendingStep } from "./api/issue.ts";
import { lastSeenIssue } from "./card-view.ts";
import type { DaemonSnapshot } from "./daemon-snapshot.ts";

/** Null unless a step waits. */
export async function pendingStepOf(
  snapshot: DaemonSnapshot,
  waiting: IssueRecord,
  env: Env,
): Promise<PendingStep | null> {
  const { workflow, store } = snapshot;
  const { standing } = waiting;
  if (standing.kind !== "awaiting_approval") return null;
  const record = applyEvent(waiting, { type: "approved", step: standing.step });
  const start = { workflow, issue: issueOf(snapshot, record), record, batchId: null };
  const step = currentStep(workflow.steps, record.progress);
  const steps = await dryRunSteps(start, plannedWorkspace(start, localHost(store.id, env)));
  const planned = steps.find(({ name }) => name === step?.name);
  const request = step && approvalRequest(step, { ...start, step });
  const { name = standing.step, agent = null, prompt = null, command = null, env: values = {} } = planned ?? {};
  const obstacle = request
    ? `it will ask again before it runs, because ${request.why ?? "the workflow has changed"}`
    : obstacleTo(planned);
  return store.journal.withoutSecrets({
    name,
    agent,
    prompt,
    command,
    env: values,
    why: standing.why ?? null,
    obstacle,
  });
}

function obstacleTo(step: DryRunStep | undefined): string | null {
  if (step === undefined) return "the work would not reach this step";
  if (step.status === "would_run") return null;
  return `it would ${step.status === "failed" ? "fail" : "be skipped"}: ${step.reason}`;
}

/** The tracker is not asked. If the last poll did not have the issue, it is taken as its last run read it. */
function issueOf(snapshot: DaemonSnapshot, { issue }: IssueRecord): Issue {
  const seen = lastSeenIssue(snapshot, issue.id);
  if (seen) return seen;
  const [read] = snapshot.store.history.before(issue.id, ["issue_read"]);
  return read?.type === "issue_read" ? read.issue : normalizeIssue(issue);
}
