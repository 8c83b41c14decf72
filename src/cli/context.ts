import { existsSync } from "node:fs";
import { findIssue, openWorkflowContext, type WorkflowContext } from "../daemon/workflow-context.ts";
import { RostrumError } from "../model/error.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import { type IssueBrief, type IssueRecord, newRecord } from "../model/record.ts";
import { locateStore } from "../store/location.ts";
import { openStore, type Store } from "../store/store.ts";
import { STANDALONE_ID } from "../trackers/local.ts";
import { workflowPath } from "../workflow/files.ts";
import { loadWorkflowFile, requireWorkflow } from "../workflow/load.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { loadFrom, type Options } from "./options.ts";
import { warn } from "./terminal.ts";

/** The store and the tracker, for one command. */
export interface CommandContext {
  readonly store: Store;
  /** Throws if the workflow has errors. Commands that need only the store work without it. */
  openWorkflow(): Promise<WorkflowContext>;
  /** The issue that a person names; with no name, a standalone file's run. */
  issue(identifier: string | undefined): Promise<IssueBrief>;
}

/** With no identifier, that of a standalone file's run. */
export function recordNamed({ journal }: Store, identifier: string | null): IssueRecord | undefined {
  return identifier === null ? journal.record(STANDALONE_ID) : journal.recordByIdentifier(identifier);
}

export async function withContext<T>(options: Options, use: (context: CommandContext) => Promise<T>): Promise<T> {
  const path = workflowPath(options.file);
  if (!existsSync(path)) requireWorkflow(loadFrom(options));
  const store = openStore(await locateStore(path, process.env, warn), warn);
  const { signal } = new AbortController();
  let opened: Promise<WorkflowContext> | undefined;
  const openWorkflow = async (): Promise<WorkflowContext> => {
    opened ??= openWorkflowContext(workflowInUse(options, store), store, { env: process.env, warn, signal });
    return opened;
  };
  async function issue(identifier: string | undefined): Promise<IssueBrief> {
    const record = recordNamed(store, identifier ?? null);
    if (record) return record.issue;
    if (identifier !== undefined) return findIssue(await openWorkflow(), identifier);
    const standalone = (await openWorkflow()).workflow.standalone;
    throw new RostrumError("usage", standalone ? "this file has not been run yet" : "name an issue, such as R-1");
  }
  try {
    return await use({ store, openWorkflow, issue });
  } finally {
    store.close();
  }
}

/** A workflow may need `--var`s to load. Most commands take none, so those of its last start are used. */
export function workflowInUse(options: Options, store: Store): Workflow {
  const [last] = store.journal.latestDaemonEvents("workflow_loaded");
  const given = loadFrom(options);
  if (given.workflow !== null || last === undefined || options.var !== undefined) return requireWorkflow(given);
  return requireWorkflow(loadWorkflowFile(workflowPath(options.file), last.vars));
}

/** The issue to try a template or a hook on: a real one if it is named, and otherwise a sample. */
export async function issueToTry(
  context: CommandContext,
  { tracker }: Workflow,
  identifier: string | undefined,
): Promise<{ issue: Issue; record: IssueRecord }> {
  if (identifier !== undefined) {
    const issue = await findIssue(await context.openWorkflow(), identifier);
    return { issue, record: context.store.journal.recordOrNew(issue) };
  }
  const issue = normalizeIssue({
    id: "sample",
    identifier: "SAMPLE-1",
    number: 1,
    title: "Fix the redirect after login",
    description: "After signing in, people land on the home page instead of the page that they asked for.",
    state: tracker.activeStates[0] ?? "Todo",
    labels: [...tracker.requiredLabels, "bug", "ui"],
    priority: 2,
  });
  return { issue, record: newRecord(issue) };
}
