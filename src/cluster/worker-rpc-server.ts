import { codeOf, messageOf, OperationError, RostrumError } from "../model/error.ts";
import type { EventOf } from "../model/event.ts";
import type { IssueBrief } from "../model/record.ts";
import type { Outcome } from "../runner/outcome.ts";
import type { CoordinatorPort, RunRequest } from "../runner/ports.ts";
import type { Store } from "../store/store.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { bundleOf } from "../workspace/bundle.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { planBranch } from "../workspace/open.ts";
import { branchTipForWorker, bundleOfBase, receiveCommits } from "../workspace/worker-transfer.ts";
import {
  type IssueBranch,
  isRunReport,
  type JobTicket,
  type Method,
  type Params,
  type Reply,
  type Result,
  VERSION,
} from "./protocol.ts";
import { parseEnvelope, parseEvent, parseParams } from "./worker-schemas.ts";

/** How long a shutdown waits to hear from a worker's observers. */
const OBSERVERS_MS = 60_000;

/** A run or a cleanup to hand to a worker, with all that the coordinator needs to answer that worker's calls. */
export interface JobSpec {
  readonly workflow: Workflow;
  readonly config: WorkspaceConfig;
  readonly request: RunRequest;
  /** Null for a cleanup. */
  readonly ports: CoordinatorPort | null;
}

/** A job that is under way, and what its worker has reported so far. */
export interface ActiveJob extends JobSpec {
  worker?: string;
  refusal?: string;
  outcome?: Outcome;
}

/** How long a worker's question about urgent messages is kept open. It must end before Temporal gives the query up. */
const URGENT_WAIT_MS = 3000;

type Handlers = { readonly [M in Method]: (ticket: JobTicket, given: Params<M>) => Result<M> | Promise<Result<M>> };

/** The coordinator's side of the calls in `protocol.ts`. */
export class WorkerRpcServer {
  /** By ticket id. A worker whose job is not here can only report what was said and spent. */
  readonly activeJobs = new Map<string, ActiveJob>();
  readonly #store: Store;
  /** By issue: the runs that the previous coordinator left. Their workers' calls wait for `markReattached`. */
  readonly #inherited = new Map<string, Latch & { readonly runId: string }>();
  readonly #observing = new Map<string, Latch>();

  constructor(store: Store) {
    this.#store = store;
    for (const { issue, standing } of store.journal.records("running")) {
      if (standing.kind === "running") this.#inherited.set(issue.id, { ...latch(), runId: standing.run_id });
    }
  }

  isInherited({ issue, runId }: RunRequest): boolean {
    return this.#inherited.get(issue.id)?.runId === runId;
  }

  /** To be called once `activeJobs` has the issue's job, or it is known to have none. Its worker's calls then go on. */
  markReattached(issueId: string): void {
    this.#inherited.get(issueId)?.open();
    this.#inherited.delete(issueId);
  }

  /** Waits for the observers that are still running on workers. */
  async drain(): Promise<void> {
    await Promise.all([...this.#observing.values()].map(({ opened }) => opened));
  }

  readonly handle = async (request: Buffer): Promise<Buffer> => {
    const reply = await this.#answer(request).then(
      (answer): Reply => ({ answer }),
      (error: unknown): Reply => ({ error: { code: codeOf(error) ?? "internal_error", message: messageOf(error) } }),
    );
    return Buffer.from(JSON.stringify(reply));
  };

  async #answer(request: Buffer): Promise<Result<Method>> {
    const { ticket, method, given } = this.#parseOrRefuse(null, "a call", () => parseEnvelope(request));
    await this.#inherited.get(ticket.issueId)?.opened;
    return this.#dispatch(ticket, method, given);
  }

  #dispatch<M extends Method>(ticket: JobTicket, method: M, given: unknown): Result<M> | Promise<Result<M>> {
    const params = this.#parseOrRefuse(ticket, `the call \`${method}\``, () => parseParams(method, given));
    return this.#handlers[method](ticket, params);
  }

  /** A call that does not parse is a warning here, and an error on its worker. */
  #parseOrRefuse<T>(ticket: JobTicket | null, what: string, parse: () => T): T {
    try {
      return parse();
    } catch (cause) {
      const warning = this.#refusal(ticket, what, messageOf(cause));
      this.#store.journal.append(ticket && this.#issueOf(ticket), warning);
      throw new RostrumError("invalid_call", warning.message, { cause });
    }
  }

  #refusal(ticket: JobTicket | null, what: string, reason: string): EventOf<"warning"> {
    const name = ticket && this.activeJobs.get(ticket.id)?.worker;
    const sender = name ? `the worker ${name}` : "a worker";
    const advice = "check that it runs the same Rostrum, and who else can use the Temporal namespace";
    return { type: "warning", message: `the coordinator refused ${what} from ${sender} (${reason}); ${advice}` };
  }

  /** A refused event keeps its number and is stored as a warning, so that the events after it still arrive. */
  #record(ticket: JobTicket, { first, events }: Params<"record">): boolean {
    const { journal } = this.#store;
    const active = this.activeJobs.has(ticket.id);
    const issue = this.#issueOf(ticket);
    const at = Date.now();
    this.#store.transaction(() => {
      const accepted = journal
        .skipRepeated(ticket.id, first, events)
        .map(parseEvent)
        .map((parsed) => ("refused" in parsed ? this.#refusal(ticket, "an event", parsed.refused) : parsed))
        .filter((event) => active || isRunReport(event));
      journal.appendAll(accepted.map((event) => ({ issue, event, at })));
    });
    return active;
  }

  #issueOf({ issueId }: JobTicket): IssueBrief | null {
    return this.#store.journal.storedRecord(issueId)?.issue ?? null;
  }

  readonly #handlers: Handlers = {
    join: (ticket, { worker }) => {
      const job = this.#job(ticket);
      const { workflow, request } = job;
      job.worker = worker;
      const { digest, overrides: vars, workspace } = workflow;
      const record = this.#store.journal.recordOrNew(request.issue);
      return { version: VERSION, digest, vars, mode: workspace.mode, request: { ...request, record } };
    },
    refuse: (ticket, { reason }) => {
      this.#job(ticket).refusal = reason;
      return null;
    },
    branch: (ticket, given) => this.#issueBranch(this.#job(ticket), given),
    download: (ticket, { have }) => {
      const job = this.#job(ticket);
      return bundleOf(job.config, `refs/heads/${this.#branchOf(job)}`, have);
    },
    downloadBase: (ticket, { have }) => {
      const job = this.#job(ticket);
      const { issue } = job.request;
      const commit = this.#store.journal.recordOrNew(issue).landing?.round?.merge;
      if (!commit) throw new OperationError("git_failed", `${issue.identifier} has no merge of its base to make`);
      return bundleOfBase(job.config, this.#branchOf(job), commit, have);
    },
    upload: (ticket, commits) => {
      const job = this.#job(ticket);
      const warn = (message: string): void =>
        this.#store.journal.append(job.request.issue, { type: "warning", message });
      return receiveCommits(job.config, this.#branchOf(job), commits, warn);
    },
    record: (ticket, given) => this.#record(ticket, given),
    markStarted: (ticket) => this.#ports(ticket).markStarted(),
    refreshIssue: (ticket) => this.#ports(ticket).refreshIssue(),
    queuedMessages: (ticket) => this.#ports(ticket).queuedMessages(),
    urgentMessages: async (ticket, { known }) =>
      (await this.#ports(ticket).urgentMessages?.(known, AbortSignal.timeout(URGENT_WAIT_MS))) ?? [],
    callTool: (ticket, { name, input }) => this.#ports(ticket).callTool(name, input),
    finish: (ticket, { outcome, observing }) => {
      this.#job(ticket).outcome = outcome;
      if (observing) {
        this.#observing.set(ticket.id, latch());
        setTimeout(() => this.#handlers.leave(ticket, null), OBSERVERS_MS).unref();
      }
      return null;
    },
    leave: ({ id }) => {
      this.#observing.get(id)?.open();
      this.#observing.delete(id);
      return null;
    },
  };

  #job({ id }: JobTicket): ActiveJob {
    const job = this.activeJobs.get(id);
    if (job) return job;
    throw new RostrumError("job_withdrawn", "the coordinator has taken the issue back");
  }

  #ports(ticket: JobTicket): CoordinatorPort {
    const { ports } = this.#job(ticket);
    if (ports) return ports;
    throw new RostrumError("job_withdrawn", "a cleanup cannot reach the tracker");
  }

  #branchOf({ request: { issue } }: ActiveJob): string {
    const branch = this.#store.journal.recordOrNew(issue).workspace?.branch;
    if (branch) return branch;
    throw new OperationError("git_failed", `${issue.identifier} has no branch`);
  }

  async #issueBranch(
    { config, request: { issue, start }, worker }: ActiveJob,
    { refs, path }: Params<"branch">,
  ): Promise<IssueBranch> {
    const known = this.#store.journal.recordOrNew(issue).workspace;
    if (known?.branch && known.base) {
      const tip = await branchTipForWorker(config, known.branch, known.removed ? known.base : null);
      return { workspace: known, branch: known.branch, tip, fresh: false };
    }
    const planned = await planBranch(config, { identifier: issue.identifier, start }, refs);
    const { branch, base } = planned;
    // So far only the branch exists, as when a worktree has been removed.
    const workspace = { mode: config.mode, path, ...planned, host: worker ?? null, removed: true };
    this.#store.journal.append(issue, { type: "workspace_claimed", workspace });
    return { workspace, branch, tip: await branchTipForWorker(config, branch, base), fresh: true };
  }
}

interface Latch {
  readonly opened: Promise<void>;
  open(): void;
}

function latch(): Latch {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
