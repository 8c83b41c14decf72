// `attach`: a person takes an issue and its agent's conversation over, and hands both back.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { launchOf } from "../agents/launch.ts";
import type { AgentSettings } from "../agents/settings.ts";
import { terminalSessionOf } from "../agents/terminal-session.ts";
import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { plainVariables } from "../hooks/run-script.ts";
import { placeAt, withConfinement } from "../machine/confinement.ts";
import { type Host, localHost, workspaceConfigOf } from "../machine/host.ts";
import { RunPortBlock } from "../machine/port-block.ts";
import { workspaceAt } from "../machine/ports.ts";
import { RostrumError } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import { normalizeIssue } from "../model/issue.ts";
import type { IssueBrief, SavedSession, WorkspaceRef } from "../model/record.ts";
import { headline } from "../model/text.ts";
import { type Env, ownedBy } from "../process/environment.ts";
import { startGuard } from "../process/guard.ts";
import { behindOwnTerminal, runInTerminal } from "../process/in-terminal.ts";
import { ProcessTree } from "../process/process-tree.ts";
import { scopeOf } from "../runner/render-context.ts";
import { isLocked, takeIssueLock } from "../store/lock.ts";
import { agentsOf } from "../workflow/workflow.ts";
import { isReady } from "../workspace/open.ts";
import { steer } from "./steer.ts";

const RECHECK_MS = 50;

export interface AttachOptions {
  readonly env: Env;
  /** Ends the wait for the issue, or the agent's session. */
  readonly signal: AbortSignal;
  /** Called just before the agent gets the terminal. */
  onOpen(agent: string, workspace: string): void;
  tell(message: string): void;
}

interface Target {
  readonly agent: AgentSettings;
  readonly session: SavedSession;
  readonly workspace: WorkspaceRef;
}

/** Holds the issue for as long as the agent's terminal session lasts. Gives its exit code; null if it was ended. */
export async function attachTo(
  context: WorkflowContext,
  issue: IssueBrief,
  options: AttachOptions,
): Promise<number | null> {
  const { store } = context;
  const hold = randomUUID();
  const host = localHost(store.id, ownedBy(options.env, hold));
  // A refusal must not cost a run its turn.
  targetOf(context, issue, host);
  const unlock = takeIssueLock(store.file, issue.id);
  if (!unlock) throw new RostrumError("not_steerable", `${issue.identifier} is held by another \`rostrum attach\``);
  const dismissGuard = startGuard(hold);
  try {
    const { hold: dead, standing } = store.journal.recordOrNew(issue);
    if (dead) await new ProcessTree(dead.id).end();
    store.journal.append(issue, { type: "attach_requested", hold });
    if (standing.kind === "running" && isLocked(store.file)) options.tell(`Stopping the run of ${issue.identifier}…`);
    const mustWait = (): boolean => isLocked(store.file) && !store.journal.storedRecord(issue.id)?.hold?.granted;
    while (mustWait() && !options.signal.aborted) await sleep(RECHECK_MS);
    return options.signal.aborted ? null : await takeOver(context, issue, { host, hold }, options);
  } finally {
    await new ProcessTree(hold).end();
    await dismissGuard();
    store.journal.append(issue, { type: "detached", hold });
    unlock();
  }
}

/** Throws if there is nothing that can be opened. */
function targetOf({ store, workflow }: WorkflowContext, issue: IssueBrief, host: Host): Target {
  const { workspace, conversation, progress, last_sessions } = store.journal.recordOrNew(issue);
  const refuse = (why: string): never => {
    throw new RostrumError("not_steerable", `${issue.identifier} ${why}`);
  };
  if (workspace === null || workspace.removed) return refuse("has no workspace, so there is nothing to attach to");
  if (workspace.host !== null)
    return refuse(`has its workspace and its conversation on the worker ${workspace.host}; use \`rostrum say --now\``);
  if (!isReady(workspace, workspaceConfigOf(workflow, host)))
    return refuse(`has no whole workspace at ${workspace.path}`);
  const session =
    conversation ??
    progress.sessions.at(-1) ??
    last_sessions?.at(-1) ??
    refuse(
      `has no conversation: its agent has not begun one, or is of kind \`command\`; its files are in ${workspace.path}`,
    );
  const agent =
    agentsOf(workflow).find(({ name }) => name === session.agent) ??
    refuse(`was worked on by the agent ${session.agent}, which the workflow no longer uses`);
  terminalSessionOf(agent, session.state, false);
  return { agent, session, workspace };
}

/** The session counts as a step of the work: if this process is killed, the next run commits what it has changed. */
async function takeOver(
  context: WorkflowContext,
  issue: IssueBrief,
  { host, hold }: { readonly host: Host; readonly hold: string },
  options: AttachOptions,
): Promise<number | null> {
  const { store, workflow } = context;
  const emit: Emit = (event) => void store.journal.append(issue, event);
  const { agent: written, session, workspace: ref } = targetOf(context, issue, host);
  const workspace = await workspaceAt(workspaceConfigOf(workflow, host), ref, options.tell);
  await workspace.beginStep();
  const before = await workspace.commitOfFiles();

  const processes = new ProcessTree(`${hold}.agent`);
  const marked = { ...host, env: ownedBy(host.env, `${hold}.agent`) };
  // The agent's `env` may name a run's variables, so it gets them here too.
  const record = store.journal.recordOrNew(issue);
  const scope = scopeOf({ workflow, issue: normalizeIssue(issue), record, batchId: null, step: null });
  const portBlock = new RunPortBlock(emit);
  const variables = { ...plainVariables(scope), ...(await portBlock.reserve()) };
  const code = await withConfinement(workflow, marked, emit, async (confinement) => {
    const { agent, context: place } = await confinement.forAgent(written, placeAt(ref.path, ref), variables);
    const { command, args } = terminalSessionOf(agent, session.state, place.sandbox !== undefined);
    const { TERM, COLORTERM } = host.env;
    const launch = launchOf({ ...agent, command }, { ...place, env: { ...place.env, TERM, COLORTERM } }, args);
    const inTerminal = place.sandbox ? behindOwnTerminal(launch) : launch;
    if (options.signal.aborted) return null;
    emit({ type: "attached", ...session });
    options.onOpen(agent.name, ref.path);
    options.signal.addEventListener("abort", () => void processes.end());
    return runInTerminal(inTerminal);
  }).finally(() => portBlock.release());
  // What the agent left in the background must have stopped writing before the commit.
  await processes.end();

  const subject = headline(`${issue.identifier}: ${issue.title}`);
  const result = await workspace.commit(`${subject}\n\nMade with a person, in \`rostrum attach\`.\n`);
  if ("sendBack" in result) options.tell(`The changes stay uncommitted in ${ref.path}, because ${result.sendBack}`);
  else if (result.commit && ref.branch) emit({ type: "committed", commit: result.commit, branch: ref.branch });
  await workspace.endRun();
  const changed = "sendBack" in result || before !== (await workspace.commitOfFiles());
  // Left complete, the work could land without these changes, or with no step having checked them.
  if (changed && store.journal.recordOrNew(issue).standing.kind === "complete")
    options.tell(await steer(store, async () => context, issue, { action: "retry" }));
  return code;
}
