import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { Observers } from "../hooks/observers.ts";
import { trySandbox } from "../machine/confinement.ts";
import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { isError } from "../model/problem.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { isInRepository } from "../process/git.ts";
import { startGuard } from "../process/guard.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { takeLock } from "../store/lock.ts";
import { loadWorkflowFile } from "../workflow/load.ts";
import type { ClusterSettings, Workflow } from "../workflow/workflow.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { workspaceRoot } from "../workspace/paths.ts";
import { type JobDetails, VERSION } from "./protocol.ts";

/** The workflow that a job uses, and where it runs. */
export interface JobSetup {
  readonly workflow: Workflow;
  readonly host: Host;
  readonly config: WorkspaceConfig;
}

/** What a worker owns on its machine: its name, its workspaces, its copy of the workflow and its processes. */
export class WorkerHost {
  readonly name: string;
  readonly root: string;
  readonly #host: Host;
  readonly #instance = randomBytes(12).toString("hex");
  readonly #unlock: () => void;
  readonly #dismissGuard: () => Promise<void>;
  #workflow: Workflow;

  constructor(workflow: Workflow, { namespace, task_queue }: ClusterSettings, env: Env) {
    // Not the id of a store: a coordinator in the same folder ends every process that has its store's.
    const storeId = digest(`worker ${realpathSync(workflow.file)}`);
    this.root = workspaceRoot(workflow.workspace.root, workflow.dir, storeId, env);
    mkdirSync(this.root, { recursive: true });
    // The name is kept with the workspaces, since it stands for them: a container's host name may change.
    const nameFile = join(this.root, `~worker-${digest(`${namespace} ${task_queue}`)}`);
    this.#unlock = lock(nameFile, this.root);
    const saved = existsSync(nameFile) ? readFileSync(nameFile, "utf8").trim() : "";
    this.name = saved || `${hostname().replace(/\..*|[^\w-]/g, "")}-${randomBytes(3).toString("hex")}`;
    if (!saved) writeFileSync(nameFile, `${this.name}\n`);

    const marked = ownedBy(ownedBy(env, this.#mark), this.#instance);
    this.#host = { storeId, name: this.name, env: marked, observers: new Observers() };
    this.#workflow = workflow;
    this.#dismissGuard = startGuard(this.#instance);
  }

  /** Marks this worker's processes. It is the same after a restart, so that orphans can be found. */
  get #mark(): string {
    return digest(`${this.name} ${this.root}`);
  }

  /** Rejects if the workflow has a sandbox that cannot start here, since every job would then fail. */
  requireSandbox(): Promise<void> {
    return trySandbox(this.#workflow, this.#host);
  }

  endOrphans(): Promise<number> {
    return new ProcessTree(this.#mark).end();
  }

  /** The coordinator's workflow, read from the checkout here; or why that cannot be had. */
  setupFor({ version, digest: wanted, vars, mode }: JobDetails): JobSetup | string {
    if (version !== VERSION) return `it runs Rostrum ${VERSION}, and the coordinator ${version}`;
    if (mode === "worktree" && !isInRepository(this.#workflow.dir))
      return `${this.#workflow.dir} is not in a git clone`;
    if (this.#workflow.digest !== wanted) {
      const { file } = this.#workflow;
      const { workflow, problems } = loadWorkflowFile(file, vars);
      if (workflow?.digest !== wanted) {
        const error = problems.find(isError);
        const how = error ? `has an error (${error.message})` : "differs from the coordinator's";
        return `its ${basename(file)}, with the agents and skills beside it, ${how}; update its checkout`;
      }
      this.#workflow = workflow;
    }
    try {
      const workflow = { ...this.#workflow, workspace: { ...this.#workflow.workspace, mode } };
      return { workflow, host: this.#host, config: workspaceConfigOf(workflow, this.#host) };
    } catch (error) {
      return messageOf(error);
    }
  }

  async close(): Promise<void> {
    await this.#host.observers.drain();
    await new ProcessTree(this.#instance).end();
    await this.#dismissGuard();
    this.#unlock();
  }
}

function lock(file: string, root: string): () => void {
  try {
    return takeLock(file);
  } catch (error) {
    if (codeOf(error) !== "already_running") throw error;
    const advice = "give that one more `--slots`, or this one its own checkout or `workspace.root`";
    throw new RostrumError("already_running", `another worker already keeps its workspaces in ${root}; ${advice}`);
  }
}
