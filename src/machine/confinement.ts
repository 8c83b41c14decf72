// Where code that a model wrote or steers runs: in the run's sandbox if the workflow has one, and never with the tracker's secrets.
import type { AgentSettings } from "../agents/settings.ts";
import type { HookInvocation } from "../hooks/run-hooks.ts";
import type { Emit } from "../model/event.ts";
import type { WorkspaceRef } from "../model/record.ts";
import { type Env, type ExecContext, withoutSecrets } from "../process/environment.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Place } from "../sandbox/view.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { type Host, secretsIn, workspaceConfigOf } from "./host.ts";

/** The sandbox starts with the first command that needs it. */
export class Confinement {
  readonly #workflow: Workflow;
  readonly #host: Host;
  readonly #emit: Emit;
  #sandbox: Promise<Sandbox> | undefined;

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

  /** Gives the agent's settings too, since some of them do not hold inside. */
  async forAgent(agent: AgentSettings, place: Place): Promise<{ agent: AgentSettings; context: ExecContext }> {
    return { agent, context: await this.forCommand(place) };
  }

  /** Ends the sandbox, and every process in it. */
  async close(): Promise<void> {
    const sandbox = await this.#sandbox?.catch(() => undefined);
    this.#sandbox = undefined;
    await sandbox?.close();
  }

  #started(): Promise<Sandbox> | undefined {
    const { sandbox: settings } = this.#workflow;
    if (settings === null) return undefined;
    const config = workspaceConfigOf(this.#workflow, this.#host);
    const onRefusal = (host: string): void => this.#emit({ type: "host_refused", host });
    this.#sandbox ??= import("../sandbox/sandbox.ts").then(({ Sandbox }) =>
      Sandbox.start({ settings, config, onRefusal }),
    );
    return this.#sandbox;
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
  if (workflow.sandbox === null) return;
  await withConfinement(
    workflow,
    host,
    () => {},
    (confinement) => inTempFolder((cwd) => confinement.forCommand({ cwd, workspace: null, readOnly: false })),
  );
}
