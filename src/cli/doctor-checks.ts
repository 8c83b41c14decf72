import { existsSync, mkdtempSync, rmdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { probeAgent } from "../agents/open.ts";
import { withTemporal } from "../cluster/open.ts";
import { openWorkflowContext, type WorkflowContext } from "../daemon/workflow-context.ts";
import type { Forge } from "../forges/forge.ts";
import { providerKeys, providerValue } from "../http/providers.ts";
import { localHost, requireWebhookSecret, secretsIn, workspaceConfigOf } from "../machine/host.ts";
import { messageOf, OperationError, RostrumError } from "../model/error.ts";
import { short } from "../model/landing.ts";
import { listed } from "../model/text.ts";
import { type Env, withoutSecrets } from "../process/environment.ts";
import { git, requireGit } from "../process/git.ts";
import { locateStore } from "../store/location.ts";
import { openStore, type Store } from "../store/store.ts";
import { whyUnbounded } from "../workflow/check.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import { agentsOf, type ClusterSettings, servicesOf, type Workflow } from "../workflow/workflow.ts";
import { localBase, remoteBase, whyStale } from "../workspace/base.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { filesToCopy } from "../workspace/copy-files.ts";
import { commitOf } from "../workspace/git-objects.ts";
import { hasLfs, usesLfs } from "../workspace/lfs.ts";
import { withForgeLogin } from "../workspace/remote.ts";
import { emptySubmodules } from "../workspace/submodules.ts";
import { checkForgeLanding, checkLocalLanding } from "./doctor-landing.ts";
import { checkSandbox, probeConfined } from "./doctor-sandbox.ts";
import { plural, warn } from "./terminal.ts";

const PUSH_TIMEOUT_MS = 30_000;

/**
 * Checks all that the workflow needs of this machine, by the code that a run uses. It changes nothing of the user's.
 */
export async function runChecks(workflow: Workflow, env: Env, report: DoctorReport): Promise<void> {
  const { cluster, landing, sandbox } = workflow;
  const exec = withoutSecrets(workflow.dir, env, secretsIn(workflow, env));
  if (workflow.workspace.mode === "worktree") await report.check("git", () => checkGit(workflow, exec.env));
  if (sandbox === null) {
    for (const agent of agentsOf(workflow)) await report.check(`agent ${agent.name}`, () => probeAgent(agent, exec));
  }
  const unbounded = whyUnbounded(workflow);
  if (unbounded !== undefined)
    await report.check("budget", () => `no limit on an issue's turns\nwarning: ${unbounded}`);
  if (cluster !== null) await report.check("cluster", () => checkCluster(cluster, workflow.dir, env));
  const secrets =
    servicesOf(workflow).length === 0 || (await report.check("secrets", () => checkSecrets(workflow, env)));
  if (workflow.server.webhookSecret !== null) await report.check("webhook", () => checkWebhook(workflow, env));

  const open = async (): Promise<Store> => openStore(await locateStore(workflow.file, env, warn), warn);
  const store = await report.check("store", open, ({ file }) => file);
  try {
    const config = store
      ? await report.check("workspaces", () => checkWorkspaces(workflow, store, env), describeWorkspaces)
      : report.skip("workspaces", "the store");
    if (sandbox !== null) {
      // A sandbox keeps its folders with the workspaces.
      const host = store && config && localHost(store.id, env);
      const starts = host
        ? await report.check("sandbox", () => checkSandbox(workflow, sandbox, host))
        : report.skip("sandbox", "the workspaces");
      for (const agent of agentsOf(workflow)) {
        if (host && starts) await report.check(`agent ${agent.name}`, () => probeConfined(agent, workflow, host));
        else report.skip(`agent ${agent.name}`, "the sandbox");
      }
    }
    if (workflow.standalone) return;
    const trackerStatus =
      store && secrets
        ? await report.check("tracker", () => checkTracker(workflow, store, env), describeTracker)
        : report.skip("tracker", store ? "the secrets" : "the store");
    if (workflow.pullRequest === null) {
      if (landing && config) await report.check("landing", () => checkLocalLanding(landing, config));
      else if (landing) report.skip("landing", "the workspaces");
      return;
    }
    const forge = trackerStatus?.context.forge;
    if (forge && config) {
      await report.check("push", () => checkPush(forge, config));
      if (landing) await report.check("landing", () => checkForgeLanding(workflow, landing, forge, config));
    } else {
      for (const name of landing ? ["push", "landing"] : ["push"])
        report.skip(name, forge ? "the workspaces" : "the tracker");
    }
  } finally {
    store?.close();
  }
}

async function checkGit({ dir, workspace, pullRequest }: Workflow, env: Env): Promise<string> {
  const repository = { cwd: dir, env };
  const version = await requireGit(repository);
  // Git's own error says how to fix a repository that it distrusts or cannot read.
  const top = { cwd: await git(repository, ["rev-parse", "--show-toplevel"]), env };
  const config = { workflowDir: dir, base: workspace.base, copy: workspace.copy, env };
  const isFetched = (pullRequest !== null && !workspace.baseDeclared) || (await remoteBase(config)) !== undefined;
  const base = isFetched ? null : await localBase(config);

  const warnings = [(base && (await whyStale(config, base))) ?? []].flat();
  const empty = await emptySubmodules(top);
  if (empty.length > 0) {
    warnings.push(
      `the submodule ${listed(empty)} will be empty in workspaces, as it is here; \`git submodule update --init --recursive\` fills it`,
    );
  }
  if ((await commitOf(top, "HEAD")) !== null && (await usesLfs(top, "HEAD")) && !(await hasLfs(top))) {
    warnings.push(
      "the repository uses Git LFS, but git-lfs is not installed, so workspaces get pointers in place of those files",
    );
  }
  await filesToCopy(config, (warning) => warnings.push(warning));
  const name =
    workspace.baseDeclared || !pullRequest ? workspace.base : (pullRequest.base ?? "the forge's default branch");
  const start = `${name}${base ? ` (${short(base.commit)})` : ", freshly fetched"}`;
  return [`${version}; branches start from ${start}`, ...warnings].join("\nwarning: ");
}

function checkSecrets(workflow: Workflow, env: Env): string {
  const services = servicesOf(workflow);
  const errors = services.flatMap(({ kind, provider, section }) =>
    [...providerKeys(kind).keys()].flatMap((name) => {
      try {
        providerValue(kind, provider, name, env, section);
        return [];
      } catch (error) {
        return messageOf(error);
      }
    }),
  );
  if (errors.length > 0) throw new RostrumError("missing_tracker_secret", errors.join("\n"));
  return services
    .map(
      ({ kind, section, provider }) =>
        `the ${kind} ${section}'s token ${provider.token_command ? "comes from a command" : "is set"}`,
    )
    .join("; ");
}

function checkWebhook(workflow: Workflow, env: Env): string {
  requireWebhookSecret(workflow, env);
  const hint = workflow.server.port === null ? ", if `serve` is given `--port`" : "";
  return `its secret is set; deliveries go to /webhooks/forge${hint}`;
}

interface TrackerStatus {
  readonly context: WorkflowContext;
  readonly eligible: number;
  readonly warnings: readonly string[];
}

async function checkTracker(workflow: Workflow, store: Store, env: Env): Promise<TrackerStatus> {
  const warnings: string[] = [];
  const { signal } = new AbortController();
  const context = await openWorkflowContext(workflow, store, {
    env,
    signal,
    warn: (message) => warnings.push(message),
  });
  const issues = await context.tracker.inStates(workflow.tracker.activeStates).catch((cause: unknown) => {
    const advice = "check the address and the project under `tracker.provider`, and that the token may read them";
    throw new OperationError("tracker_request", `${messageOf(cause)}\n${advice}`, { cause });
  });
  const eligible = issues.filter((issue) => whyIneligible(issue, workflow.tracker) === undefined).length;
  return { context, eligible, warnings };
}

function describeTracker({ context, eligible, warnings }: TrackerStatus): string {
  const { kind } = context.workflow.tracker;
  // To most trackers a misspelt state or label is just one with no issues.
  const hint =
    eligible === 0 && kind !== "local" && warnings.length === 0
      ? "; if there should be some, check the names of the states and labels"
      : "";
  return [`${kind}, with ${plural(eligible, "issue")} to work on${hint}`, ...warnings].join("\nwarning: ");
}

function checkWorkspaces(workflow: Workflow, store: Store, env: Env): WorkspaceConfig {
  const config = workspaceConfigOf(workflow, localHost(store.id, env));
  let folder = config.mode === "in_place" ? config.workflowDir : config.root;
  while (!existsSync(folder)) folder = dirname(folder);
  try {
    rmdirSync(mkdtempSync(join(folder, ".rostrum-doctor-")));
  } catch (cause) {
    const advice = "make it a folder that you may write, or name another in `workspace.root`";
    throw new RostrumError("invalid_workspace_root", `cannot write in ${folder} (${messageOf(cause)}); ${advice}`);
  }
  return config;
}

function describeWorkspaces({ mode, root, workflowDir }: WorkspaceConfig): string {
  return `${mode}, in ${mode === "in_place" ? workflowDir : root}`;
}

/** A dry run is refused as a real push would be if the token may only read, and sends nothing. */
async function checkPush(forge: Forge, config: WorkspaceConfig): Promise<string> {
  const remote = await forge.remote();
  const exec = { ...withForgeLogin(config, remote), signal: AbortSignal.timeout(PUSH_TIMEOUT_MS) };
  const refspec = "HEAD:refs/heads/rostrum/doctor";
  await git(exec, ["push", "--dry-run", "--quiet", "--", remote.url, refspec]).catch((cause: unknown) => {
    throw new RostrumError("push_failed", `${messageOf(cause)}\ngive the token the right to push to ${remote.url}`);
  });
  return `${remote.url} takes pushes`;
}

async function checkCluster(settings: ClusterSettings, dir: string, env: Env): Promise<string> {
  const { Temporal } = await withTemporal(import("../cluster/temporal.ts"));
  const temporal = await Temporal.connect(settings, { identity: "doctor", dir, env, warn });
  await temporal.close();
  return `Temporal answers, and has the namespace ${settings.namespace}`;
}

/** The check of one thing that a run needs. A failure's detail says how to fix it. */
export interface CheckResult {
  readonly name: string;
  readonly status: "ok" | "failed" | "skipped";
  readonly detail: string;
}

/** The results of `doctor`'s checks. A failure is recorded and not thrown, so that one pass finds them all. */
export class DoctorReport {
  readonly results: CheckResult[] = [];
  readonly #onResult: (result: CheckResult) => void;

  constructor(onResult: (result: CheckResult) => void) {
    this.#onResult = onResult;
  }

  /** Returns what `run` found, for the checks that build on it; undefined if it failed. */
  async check<T>(
    name: string,
    run: () => Promise<T> | T,
    describe: (found: T) => string = String,
  ): Promise<T | undefined> {
    try {
      const found = await run();
      this.#add({ name, status: "ok", detail: describe(found) });
      return found;
    } catch (error) {
      this.#add({ name, status: "failed", detail: messageOf(error) });
      return undefined;
    }
  }

  skip(name: string, needed: string): undefined {
    this.#add({ name, status: "skipped", detail: `it needs ${needed}, above` });
  }

  #add(result: CheckResult): void {
    this.results.push(result);
    this.#onResult(result);
  }
}
