import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import { oneAtATime } from "../model/async.ts";
import { describeFailure, OperationError } from "../model/error.ts";
import type { Report } from "../model/report-types.ts";
import { runCommand } from "../process/command.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { ProcessTree } from "../process/process-tree.ts";
import type { HourlySpend } from "../store/report-queries.ts";
import type { Store } from "../store/store.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";

/** What `store/summaries.ts` prints. */
interface Summaries {
  readonly report: Report;
  readonly spend: HourlySpend[];
}

/** Runs the requests that start a process, and ends those when the server closes. */
export class BackgroundTasks {
  readonly #owner = randomUUID();
  readonly #env: Env;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  readonly #inOrder = oneAtATime();

  constructor(env: Env) {
    this.#env = ownedBy(env, this.#owner);
  }

  /** Work that only reads, so its git is ended rather than waited for. */
  withGit<T>({ workflow, store }: WorkflowContext, read: (config: WorkspaceConfig) => Promise<T>): Promise<T> {
    const config = workspaceConfigOf(workflow, localHost(store.id, this.#env));
    return this.#track(read(config));
  }

  /** In another process, since it takes seconds on a large store. One at a time, however many ask. */
  summarize<K extends keyof Summaries>(store: Store, kind: K, since: number, now: number): Promise<Summaries[K]> {
    const script = fileURLToPath(new URL("./summaries.mjs", import.meta.url));
    const args = [script, store.file, kind, String(since), String(now)];
    const { signal } = this.#closing;
    const summary = this.#inOrder(async () => {
      signal.throwIfAborted();
      const launch = { program: process.execPath, args, cwd: "/", env: this.#env };
      const result = await runCommand(launch, { signal, edgeBytes: Number.POSITIVE_INFINITY });
      if (result.failure === null) return JSON.parse(result.stdout);
      throw new OperationError("store_error", describeFailure("reading the store", { ...result, stdout: "" }).message);
    });
    return this.#track(summary);
  }

  async end(): Promise<void> {
    this.#closing.abort();
    if (this.#inFlight.size > 0) await new ProcessTree(this.#owner).end();
    await Promise.allSettled(this.#inFlight);
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
