// Where code that a model wrote or steers runs: in the run's sandbox if the workflow has one, and never with the tracker's secrets.
import { codexLimits } from "../agents/codex/settings.ts";
import type { AgentSettings } from "../agents/settings.ts";
import type { HookInvocation } from "../hooks/run-hooks.ts";
import type { Emit } from "../model/event.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { type Env, type ExecContext, withoutSecrets } from "../process/environment.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Place } from "../sandbox/view.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { type Host, secretsIn, workspaceConfigOf } from "./host.ts";

/** The sandbox starts with the first command that needs it. */
export class Confinement {
  readonly #workflow: Workflow;
  readonly #host: Host;
  readonly #emit: Emit;
  /** A Codex that may not use the network has a sandbox of its own, which allows no host. */
  readonly #sandboxes = new Map<"shared" | "offline", Promise<Sandbox>>();
  readonly #beforeClose: (() => void)[] = [];

  constructor(workflow: Workflow, host: Host, emit: Emit) {
    this.#workflow = workflow;
    this.#host = host;
    this.#emit = emit;
  }

  /** For a step that has `sandbox: false`. */
  outside(cwd: string, env: Env = this.#host.env): ExecContext {
    return withoutSecrets(cwd, env, secretsIn(this.#workflow, this.#host.env));
  }

  async forCommand(place: Place, env?: Env): Promise<ExecContext> {
    const outside = this.outside(place.cwd, env);
    return (await this.#started())?.contextFor(place, outside.env) ?? outside;
  }

  /** Gives the agent's settings too, since some of them do not hold inside. `variables` are the run's, and always pass. */
  async forAgent(
    agent: AgentSettings,
    place: Place,
    variables: Env = {},
  ): Promise<{ agent: AgentSettings; context: ExecContext }> {
    const withVariables = (context: ExecContext): ExecContext => ({
      ...context,
      env: { ...context.env, ...variables },
    });
    const outside = withVariables(this.outside(place.cwd));
    const starting = this.#started(agent.kind === "codex" && codexLimits(agent).offline ? "offline" : "shared");
    if (starting === undefined) return { agent, context: outside };
    const [sandbox, { admitAgent }] = await Promise.all([starting, import("../sandbox/admit-agent.ts")]);
    const config = workspaceConfigOf(this.#workflow, this.#host);
    const admitted = await admitAgent(agent, {
      sandbox,
      config,
      place,
      outside,
      beforeClose: (work) => this.#beforeClose.push(work),
    });
    return { agent: admitted.agent, context: withVariables(admitted.context) };
  }

  /** Starts the sandbox, if the workflow has one, and rejects unless it can run a command. */
  async check(): Promise<void> {
    await (await this.#started())?.check();
  }

  /** Ends the sandbox, and every process in it. */
  async close(): Promise<void> {
    const sandboxes = await Promise.all([...this.#sandboxes.values()].map((each) => each.catch(() => undefined)));
    this.#sandboxes.clear();
    for (const work of this.#beforeClose.splice(0)) work();
    await Promise.all(sandboxes.map((sandbox) => sandbox?.close()));
  }

  #started(which: "shared" | "offline" = "shared"): Promise<Sandbox> | undefined {
    const { sandbox: written } = this.#workflow;
    if (written === null) return undefined;
    const settings = which === "offline" ? { ...written, hosts: [] } : written;
    const config = workspaceConfigOf(this.#workflow, this.#host);
    // No line in `sandbox.hosts` would help an agent that is offline.
    const onRefusal = (host: string): void => void (which === "shared" && this.#emit({ type: "host_refused", host }));
    const sandbox =
      this.#sandboxes.get(which) ??
      import("../sandbox/sandbox.ts").then(({ Sandbox }) => Sandbox.start({ settings, config, onRefusal }));
    this.#sandboxes.set(which, sandbox);
    return sandbox;
  }
}

/** Gives `work` a sandbox of its own, outside any run. */
export async function withConfinement<T>(
  workflow: Workflow,
  host: Host,
  emit: Emit,
  work: (confinement: Confinement) => Promise<T>,
): Promise<T> {
  const confinement = new Confinement(workflow, host, emit);
  return work(confinement).finally(() => confinement.close());
}

export function placeAt(cwd: string, workspace: WorkspaceRef | null, readOnly = false): Place {
  return { cwd, workspace: workspace?.path === cwd ? workspace : null, readOnly };
}

interface HookSurroundings {
  readonly workflow: Workflow;
  readonly host: Host;
  readonly workspace: WorkspaceRef | null;
  readonly emit: Emit;
  /** The run's. An observer may outlast its run, and so has none. */
  readonly confinement?: Confinement;
}

export function sandboxForHooks({
  workflow,
  host,
  workspace,
  emit,
  confinement,
}: HookSurroundings): HookInvocation["inSandbox"] {
  return (cwd, env, work) => {
    const run = async (own: Confinement) => work(await own.forCommand(placeAt(cwd, workspace), env));
    return confinement ? run(confinement) : withConfinement(workflow, { ...host, env }, emit, run);
  };
}

/** Really starts the workflow's sandbox, if it has one, and rejects with the cause and the remedy if that fails. */
export async function trySandbox(workflow: Workflow, host: Host): Promise<void> {
  await withConfinement(
    workflow,
    host,
    () => {},
    (confinement) => confinement.check(),
  );
}
