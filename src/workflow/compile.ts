import { dirname } from "node:path";
import { type ForgeSettings, isForgeKind } from "../forges/forge.ts";
import type { RunnableHook } from "../hooks/declaration.ts";
import { readProvider } from "../http/providers.ts";
import { digest } from "../model/fingerprint.ts";
import { normalizeName } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import { problemAt } from "../model/source.ts";
import { variableIn } from "../process/environment.ts";
import { RESERVED_NAMES } from "../template/scope.ts";
import { resolveTracker, type TrackerSettings, trackerBlockSchema } from "../trackers/settings.ts";
import { AgentCatalog } from "./agent-catalog.ts";
import type { WorkflowFiles } from "./files.ts";
import { type LocatedSkillHook, readHooks } from "./hooks.ts";
import { checkLanding, readLanding } from "./landing.ts";
import { readSandbox } from "./sandbox.ts";
import { readSchedules } from "./schedules.ts";
import * as schema from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import { readSteps } from "./steps.ts";
import type { Step, Workflow } from "./workflow.ts";
import { keyOrAlias, type WorkflowDocument } from "./workflow-document.ts";
import { readWorkspace, refuseCommits, warnOfUnusedHooks } from "./workspace.ts";

/** Builds the `Workflow`. A wrong setting is reported and replaced by its default, so that checking can go on. */
export function compile(document: WorkflowDocument, files: WorkflowFiles, overrides: JsonObject): Workflow {
  const { reader } = document;
  const file = reader.source.file.path;
  const dir = dirname(file);
  const catalog = new AgentCatalog(document, files, dir);

  const stepsKey = keyOrAlias(document, "steps", "task") === "task" ? "task" : document.has("steps") ? "steps" : null;
  const standalone = stepsKey !== null && !document.has("tracker");
  const engine = reader.parse(schema.engineSchema, document.get("engine") ?? "react", ["engine"], "error") ?? "react";
  const steps = readSteps(document, stepsKey, engine, catalog);
  if (stepsKey !== null && document.prompt !== null) {
    const message = `this prompt is never sent, since \`${stepsKey}\` says what to do; move it into a step`;
    reader.problems.push(problemAt(document.prompt.span, { severity: "warning", code: "unused_prompt", message }));
  }

  const { commands: hooks, skills } = readHooks(document);
  const reviewHook = skills.find(({ hook }) => hook.verdict);
  const { tracker, forge, pullRequest, landing, workspace } = standalone
    ? standaloneSettings(document, reviewHook)
    : issueSettings(document, hooks, steps);
  if (workspace.mode === "in_place") warnOfUnusedHooks(reader, hooks);
  if (workspace.mode !== "worktree") refuseCommits(reader, steps);

  const limits = reader.section(schema.limitsSchema, document.get("agent"), ["agent"], "warning");
  const server = readServer(document);
  const cluster = document.get("cluster");
  const createReview = reviewHook ? readCreateReview(reviewHook, catalog) : null;
  const isPlainReact = engine === "react" && stepsKey === null && steps.length === 1;
  return {
    file,
    dir,
    standalone,
    tracker,
    forge,
    pollMs: reader.section(schema.pollingSchema, document.get("polling"), ["polling"], "warning").interval_ms,
    workspace,
    maxConcurrent: workspace.mode === "in_place" ? 1 : limits.max_concurrent_agents,
    maxConcurrentByState: limitsByState(reader, limits.max_concurrent_agents_by_state),
    maxTurns: limits.max_turns,
    maxBackoffMs: limits.max_retry_backoff_ms,
    budget: reader.section(schema.budgetSchema, document.get("budget"), ["budget"], "error"),
    vars: readVars(document, overrides),
    overrides,
    engine,
    steps,
    continuous: isPlainReact && tracker.transitions.success === null && pullRequest === null && landing === null,
    hooks,
    createReview,
    pullRequest,
    landing,
    schedules: standalone ? [] : readSchedules(document, tracker),
    server,
    cluster: cluster === undefined ? null : reader.section(schema.clusterSchema, cluster, ["cluster"], "warning"),
    sandbox: readSandbox(document, files, { dir, steps, createReview, hooks }),
    // Last, when every file has been read.
    digest: digest(files.digest() + JSON.stringify(overrides)),
  };
}

/** The settings in which a standalone file differs from a workflow that has issues. */
type IssueSettings = Pick<Workflow, "tracker" | "forge" | "pullRequest" | "landing" | "workspace">;

function issueSettings(
  document: WorkflowDocument,
  hooks: readonly RunnableHook[],
  steps: readonly Step[],
): IssueSettings {
  const landing = readLanding(document, steps);
  const tracker = readTracker(document, landing !== null);
  const forge = readForge(document, tracker);
  const pullRequest = readPullRequest(document);
  if (pullRequest !== null && forge === null && document.get("forge") === undefined) {
    const message = `the ${tracker.kind} tracker has no pull requests; say where the code is, as in \`forge: { kind: github, provider: { repo: acme/widgets } }\``;
    document.reader.error("unsupported_setting", ["pull_request"], message);
  }
  if (pullRequest === null && document.get("forge") !== undefined) {
    const message = "`forge` is not used, since no pull request is opened; add `pull_request: true`";
    document.reader.report("warning", "unused_forge", ["forge"], message, "key");
  }
  const branchKey = pullRequest ? "pull_request" : landing ? "landing" : null;
  const settings = {
    tracker,
    forge,
    pullRequest,
    landing,
    workspace: readWorkspace(document, tracker, hooks, branchKey),
  };
  if (landing) checkLanding(document, landing, settings);
  return settings;
}

function standaloneSettings(document: WorkflowDocument, reviewHook: LocatedSkillHook | undefined): IssueSettings {
  refuseIssueSettings(document, reviewHook);
  // Only for its problems: a value of the wrong form is reported here too.
  readPullRequest(document);
  return {
    tracker: {
      ...readTracker(document, false),
      transitions: { start: null, success: null, parked: null, merged: null },
    },
    forge: null,
    pullRequest: null,
    landing: null,
    workspace: { mode: "in_place", root: null, base: "HEAD", baseDeclared: false, copy: [] },
  };
}

function readForge(document: WorkflowDocument, tracker: TrackerSettings): ForgeSettings | null {
  const { reader } = document;
  if (document.get("forge") === undefined) {
    return isForgeKind(tracker.kind) ? { kind: tracker.kind, provider: tracker.provider, section: "tracker" } : null;
  }
  const written = reader.parse(schema.forgeSchema, document.get("forge"), ["forge"], "error");
  if (written === undefined) return null;
  const entries = Object.entries(written.provider).map(([name, value]) => ({ name, value, path: ["provider", name] }));
  const { provider, problems } = readProvider(written.kind, "forge", entries);
  reader.reportAll(["forge"], problems);
  return { kind: written.kind, provider, section: "forge" };
}

function readTracker(document: WorkflowDocument, lands: boolean): TrackerSettings {
  const { reader } = document;
  const { settings, problems } = resolveTracker(
    reader.section(trackerBlockSchema, document.get("tracker"), ["tracker"], "warning"),
    lands,
  );
  reader.reportAll(["tracker"], problems);
  return settings;
}

function readCreateReview(
  { hook, skillPath, agentPath }: LocatedSkillHook,
  catalog: AgentCatalog,
): Workflow["createReview"] {
  const agent = catalog.agent(hook.agent, hook.agentDeclared ? agentPath : skillPath);
  const parts = [catalog.skill(hook.skill, skillPath)];
  return { hook, action: { kind: "verdict", agent, parts, attachments: [], script: null, showsDiff: false } };
}

function readPullRequest(document: WorkflowDocument): Workflow["pullRequest"] {
  const path = ["pull_request"];
  const written = document.reader.parse(
    schema.pullRequestSchema,
    document.get("pull_request") ?? false,
    path,
    "warning",
  );
  if (!written) return null;
  return written === true ? { base: null, draft: false } : { base: written.base ?? null, draft: written.draft };
}

function readServer(document: WorkflowDocument): Workflow["server"] {
  const { reader } = document;
  const { port, host, token, webhook_secret } = reader.section(
    schema.serverSchema,
    document.get("server"),
    ["server"],
    "warning",
  );
  if (webhook_secret !== undefined && variableIn(webhook_secret) === undefined) {
    const message =
      "the secret is written in the file, where agents can read it; write `$WEBHOOK_SECRET` and set that variable";
    reader.report("warning", "literal_webhook_secret", ["server", "webhook_secret"], message, "key");
  }
  return { port: port ?? null, host, token: token ?? null, webhookSecret: webhook_secret ?? null };
}

function refuseIssueSettings(document: WorkflowDocument, reviewHook: LocatedSkillHook | undefined): void {
  const uses = [
    ...(["workspace", "forge", "pull_request", "landing", "schedules"] as const)
      .filter((key) => document.get(key))
      .map((key) => ({ key, path: [key] })),
    ...(reviewHook ? [{ key: reviewHook.hook.operation, path: reviewHook.skillPath }] : []),
  ];
  for (const { key, path } of uses) {
    const message = `\`${key}\` is for issues, and a file with steps and no tracker is standalone; add a \`tracker\`, such as \`tracker: { kind: local }\``;
    document.reader.error("needs_tracker", path, message, "key");
  }
}

function limitsByState(reader: SettingsReader, written: Record<string, unknown>): Workflow["maxConcurrentByState"] {
  return Object.entries(written).flatMap(([state, value]) => {
    const limit = typeof value === "string" ? Number(value) : value;
    if (typeof limit === "number" && Number.isInteger(limit) && limit > 0)
      return [[normalizeName(state), limit] as const];
    const path = ["agent", "max_concurrent_agents_by_state", state];
    reader.report(
      "warning",
      "invalid_value",
      path,
      `the limit for \`${state}\` is not a positive whole number, and is ignored`,
    );
    return [];
  });
}

function readVars(document: WorkflowDocument, overrides: JsonObject): JsonObject {
  const { reader } = document;
  const key = keyOrAlias(document, "vars", "template_variables");
  const vars = reader.section(schema.varsSchema, document.get(key), [key], "error");
  for (const [name, value] of Object.entries(vars)) {
    if (typeof value !== "string" || !/^(no|off)$/i.test(value)) continue;
    const { file, offset } = reader.source.locate([key, name], "value");
    if (file.text.startsWith(value, offset)) {
      const message = `\`${value}\` is text, and any text is true in a condition; write false, or quote it`;
      reader.report("warning", "ambiguous_value", [key, name], message);
    }
  }
  const all = { ...vars, ...overrides };
  for (const name of RESERVED_NAMES.filter((reserved) => Object.hasOwn(all, reserved))) {
    const message = `Rostrum defines \`${name}\` itself, so a variable cannot have that name`;
    reader.error("reserved_variable", [key, name], message, "key");
  }
  return all;
}
