import { randomUUID } from "node:crypto";
import { LocalIssues, type ReviewedIssue } from "../daemon/local-issues.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import type { IssueDraft } from "../trackers/local.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";

/** Runs the requests that start processes, a diff and `create_review`, and ends those when the server closes. */
export class BackgroundTasks {
  readonly #owner = randomUUID();
  readonly #env: Env;
  readonly #closing = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #reading = 0;

  constructor(env: Env) {
    this.#env = ownedBy(env, this.#owner);
  }

  createIssue(context: WorkflowContext, draft: IssueDraft): Promise<ReviewedIssue> {
    return this.#track(new LocalIssues(context, this.#env, this.#closing.signal).create(draft));
  }

  /** Work that only reads, so its git is ended rather than waited for. */
  withGit<T>({ workflow, store }: WorkflowContext, read: (config: WorkspaceConfig) => Promise<T>): Promise<T> {
    this.#reading++;
    const config = workspaceConfigOf(workflow, localHost(store.id, this.#env));
    return this.#track(read(config).finally(() => this.#reading--));
  }

  async end(): Promise<void> {
    this.#closing.abort("Rostrum is stopping");
    if (this.#reading > 0) await new ProcessTree(this.#owner).end();
    await Promise.allSettled(this.#inFlight);
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
