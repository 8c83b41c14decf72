import { basename } from "node:path";
import { connectForge, type Forge } from "../forges/forge.ts";
import { ApiClients } from "../http/client.ts";
import { concealedIn } from "../machine/host.ts";
import { inBatches } from "../model/async.ts";
import { RostrumError } from "../model/error.ts";
import type { Issue } from "../model/issue.ts";
import type { Env } from "../process/environment.ts";
import type { Store } from "../store/store.ts";
import { LocalTracker, standaloneTracker } from "../trackers/local.ts";
import { connectTracker, type Tracker } from "../trackers/tracker.ts";
import type { Workflow } from "../workflow/workflow.ts";

/** One version of a workflow, with its tracker and its store. A task that is under way goes on using the version that it began with. */
export interface WorkflowContext {
  readonly workflow: Workflow;
  readonly tracker: Tracker;
  readonly forge: Forge | null;
  readonly store: Store;
}

export interface TrackerOptions {
  readonly env: Env;
  warn(message: string): void;
  /** Abandons the tracker's requests. */
  readonly signal: AbortSignal;
}

export async function openWorkflowContext(
  workflow: Workflow,
  store: Store,
  trackerOptions: TrackerOptions,
): Promise<WorkflowContext> {
  const { tracker: settings } = workflow;
  store.journal.redactSecrets(concealedIn(workflow, trackerOptions.env));
  const commands = { cwd: workflow.dir, onToken: (token: string) => store.journal.redactSecrets([token]) };
  const options = { ...trackerOptions, clients: new ApiClients(trackerOptions.signal, trackerOptions.env, commands) };
  const forge = workflow.forge && (await connectForge(workflow.forge, options));
  if (settings.kind !== "local") return { workflow, store, forge, tracker: await connectTracker(settings, options) };
  const local = new LocalTracker(store, settings);
  const tracker = workflow.standalone ? standaloneTracker(basename(workflow.file), local.readyState) : local;
  return { workflow, store, forge, tracker };
}

export async function findIssue({ tracker }: WorkflowContext, identifier: string): Promise<Issue> {
  const issue = await tracker.find(identifier);
  if (issue) return issue;
  const hint = tracker instanceof LocalTracker ? "; `rostrum issue list` shows them all" : " in the tracker";
  throw new RostrumError("issue_not_found", `there is no issue ${identifier}${hint}`);
}

export function localTrackerOf({ tracker, workflow }: WorkflowContext): LocalTracker {
  if (tracker instanceof LocalTracker) return tracker;
  throw new RostrumError(
    "not_local",
    workflow.standalone
      ? "this workflow is standalone and has no issues; add `tracker: { kind: local }`"
      : `this workflow's issues are kept in ${workflow.tracker.kind}; make and change them there`,
  );
}

/** Reads single issues, in batches. */
export class Refresher {
  readonly #read: (id: string) => Promise<Issue[]>;

  constructor(tracker: Tracker) {
    this.#read = inBatches((ids: string[]) => tracker.byIds(ids));
  }

  /** Null if the issue is gone. */
  async read(id: string): Promise<Issue | null> {
    return (await this.#read(id)).find((issue) => issue.id === id) ?? null;
  }
}
