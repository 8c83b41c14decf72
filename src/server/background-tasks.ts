import { randomUUID } from "node:crypto";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";

/** Runs the requests that start git, and ends it when the server closes. */
export class BackgroundTasks {
  readonly #owner = randomUUID();
  readonly #env: Env;
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(env: Env) {
    this.#env = ownedBy(env, this.#owner);
  }

  /** Work that only reads, so its git is ended rather than waited for. */
  withGit<T>({ workflow, store }: WorkflowContext, read: (config: WorkspaceConfig) => Promise<T>): Promise<T> {
    const config = workspaceConfigOf(workflow, localHost(store.id, this.#env));
    return this.#track(read(config));
  }

  async end(): Promise<void> {
    if (this.#inFlight.size > 0) await new ProcessTree(this.#owner).end();
    await Promise.allSettled(this.#inFlight);
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
