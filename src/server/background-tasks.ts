import { randomUUID } from "node:crypto";
import { LocalIssues, type ReviewedIssue } from "../daemon/local-issues.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import type { IssueDraft } from "../trackers/local.ts";
import { diffOf } from "../workspace/diff.ts";

const LONGEST_DIFF_BYTES = 2 * 1024 * 1024;

/** Runs the requests that start processes, a diff and `create_review`, and ends those when the server closes. */
export class BackgroundTasks {
  readonly #owner = randomUUID();
  readonly #env: Env;
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #diffs = new Map<string, Promise<string | null>>();

  constructor(env: Env) {
    this.#env = ownedBy(env, this.#owner);
  }

  createIssue(context: WorkflowContext, draft: IssueDraft): Promise<ReviewedIssue> {
    return this.#track(new LocalIssues(context, this.#env, this.#closing.signal).create(draft));
  }

  /** Concurrent requests for one diff share one run of git. */
  diff({ workflow, store }: WorkflowContext, workspace: WorkspaceRef): Promise<string | null> {
    const key = JSON.stringify(workspace);
    const start = (): Promise<string | null> =>
      this.#track(
        diffOf(workspaceConfigOf(workflow, localHost(store.id, this.#env)), workspace, LONGEST_DIFF_BYTES)
          .then((diff) => diff?.text ?? null)
          .finally(() => this.#diffs.delete(key)),
      );
    const diff = this.#diffs.get(key) ?? start();
    this.#diffs.set(key, diff);
    return diff;
  }

  async end(): Promise<void> {
    this.#closing.abort("Rostrum is stopping");
    if (this.#diffs.size > 0) await new ProcessTree(this.#owner).end();
    await Promise.allSettled(this.#inFlight);
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
