import * as z from "zod";
import { FORGE_KINDS } from "../forges/forge.ts";
import { DEFAULT_HOOK_TIMEOUT_MS } from "../hooks/run-script.ts";
import { CAUSES, MERGE_METHODS } from "../model/landing.ts";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { variableIn } from "../process/environment.ts";
import { names } from "../trackers/settings.ts";

export const DEFAULT_ROUNDS = 3;

export const text = z.string().min(1);

/** What a text can be the name of. As a schema's `title`, it tells the language server what to offer and where to go. */
export const NAME_KINDS = ["agent", "skill", "step", "event", "variable"] as const;
export type NameKind = (typeof NAME_KINDS)[number];

export function nameOf(kind: NameKind): z.ZodString {
  return text.meta({ title: kind });
}

const count = z.int().positive();
const milliseconds = count.max(MAX_TIMER_MS);

export const engineSchema = z.enum(["react", "plan"]).describe("The built-in list of steps.");

export const varsSchema = z.record(z.string(), z.json());

export const pollingSchema = z.strictObject({
  interval_ms: milliseconds.default(30_000).describe("The time between two reads of the tracker."),
});

export const workspaceSchema = z.strictObject({
  mode: z.enum(["directory", "worktree", "in_place"]).optional().describe("What kind of folder an issue is worked in."),
  root: text.optional().describe("The folder that holds the workspaces. `~` and `$NAME` are expanded."),
  base: text.optional().describe("In `worktree` mode, what an issue's branch starts from."),
  copy: z
    .union([text, z.array(text)], { error: "must be a path or a glob, or a list of them" })
    .optional()
    .describe("Untracked files of the checkout to copy into each new workspace. They are never committed."),
});

export const limitsSchema = z.strictObject({
  max_concurrent_agents: count.default(10).describe("How many issues are worked at once."),
  max_concurrent_agents_by_state: z
    .record(z.string(), z.unknown())
    .default({})
    .describe("A lower limit for the issues in some states."),
  max_turns: count.default(20).describe("How many turns one session of bare `react` takes."),
  max_retry_backoff_ms: milliseconds.default(300_000).describe("The longest wait before a retry."),
});

export const budgetSchema = z.strictObject({
  max_tokens: count.optional().describe("Tokens for one issue, cached input included."),
  max_cost_usd: z
    .number()
    .positive()
    .optional()
    .describe("Cost for one issue, as its agents report it or by their `price`."),
  max_minutes: z.number().positive().optional().describe("Running time for one issue."),
  max_daily_cost_usd: z.number().positive().optional().describe("Cost for all issues in one calendar day."),
  max_daily_tokens: count.optional().describe("Tokens for all issues in one calendar day."),
  max_attempts: count.default(10).describe("Failures and rejections before an issue is parked."),
  max_idle_turns: count.default(5).describe("Continuation turns in a row that change neither workspace nor issue."),
});

export const serverSchema = z.strictObject({
  port: z.int().min(0).max(65_535).optional().describe("Serves the dashboard and the API. 0 takes a free port."),
  host: text.default("127.0.0.1").describe("The address to listen on."),
  token: z
    .string()
    .refine(
      (value) => variableIn(value) !== undefined,
      "must name a variable, as `$ROSTRUM_TOKEN` does, since agents can read this file",
    )
    .optional()
    .describe("The dashboard's token, as `$NAME`, so that it outlasts restarts."),
  webhook_secret: text.optional().describe("The secret of the forge's webhook, as `$NAME`."),
});

export const forgeSchema = z.strictObject({
  kind: z.enum(FORGE_KINDS).describe("Which forge hosts the code."),
  provider: z
    .record(z.string(), z.unknown())
    .default({})
    .describe("The forge's address, repository and token, as for a tracker of that kind."),
});

export const pullRequestSchema = z.union(
  [
    z.boolean(),
    z.strictObject({
      base: text.optional().describe("The branch to merge into; by default, the repository's default branch."),
      draft: z.boolean().default(false).describe("Opens it as a draft."),
    }),
  ],
  { error: "must be true, false, or a map with `base` and `draft`" },
);

export const landingBlockSchema = z.strictObject({
  react_to: z
    .array(z.enum(CAUSES))
    .default([...CAUSES])
    .describe("What sends finished work back to the agent."),
  merge: z
    .enum(["manual", "approved", "green"])
    .default("manual")
    .describe("When Rostrum merges: on `rostrum accept`, also on a trusted approval, or as soon as the checks pass."),
  method: z.enum(MERGE_METHODS).default("squash").describe("How the work is merged."),
  bots: z.array(text).default([]).describe("The logins of the bots whose reviews count, besides people's."),
  max_rounds: count.default(DEFAULT_ROUNDS).describe("Rounds for each cause, after which the issue is parked."),
  step: nameOf("step").optional().describe("The prompt step at which a round starts; by default the last."),
});

export const landingSchema = z.union([z.boolean(), landingBlockSchema], {
  error: "must be true, false, or a map such as `{ merge: approved }`",
});

export const sandboxSchema = z.strictObject({
  hosts: z
    .array(text)
    .default([])
    .describe("The hosts that may be reached, such as `*.example.org` or `127.0.0.1:5432`."),
  read: z.array(text).default([]).describe("Further files and folders that may be read."),
  write: z.array(text).default([]).describe("Further folders that may be written."),
});

export const scheduleSchema = z.strictObject({
  name: text.describe("What the schedule is known by, across restarts and edits."),
  cron: text.describe("Minute, hour, day of the month, month and day of the week, such as `0 9 * * MON`."),
  timezone: text.optional().describe("A zone such as `Europe/Berlin`; by default the machine's."),
  title: text.describe("The issue's title."),
  body: z.string().optional().describe("The issue's description."),
  labels: names.describe("The issue's labels."),
});

const tlsFilesSchema = z.strictObject({
  ca: text.optional().describe("The PEM file of the authority that signed the server's certificate."),
  cert: text.optional().describe("The PEM file of the client's certificate."),
  key: text.optional().describe("The PEM file of the client's private key."),
});

export const clusterSchema = z.strictObject({
  address: text.default("127.0.0.1:7233").describe("The Temporal server, as `host:port` or `$NAME`."),
  namespace: text.default("default").describe("The Temporal namespace."),
  task_queue: text.default("rostrum").describe("The queue that this workflow's workers listen on."),
  tls: z
    .union([z.boolean(), tlsFilesSchema], {
      error: "must be true, false, or a map with the paths `ca`, `cert` and `key`",
    })
    .optional()
    .describe("Connects with TLS; as a map, with these PEM files."),
  api_key: text.optional().describe("The key for Temporal, as `$NAME`."),
});

const when = z.string().optional().describe("A Jinja2 expression. When it is false or blank, this is skipped.");
const template = z.boolean().default(true).describe("With false, `{{ }}` is left as it is.");
const agent = nameOf("agent").optional().describe("A table of `agents.toml`.");

export const routeEntrySchema = z.strictObject({
  when: z.string().optional().describe("A Jinja2 expression. Every entry but the last has one."),
  use: nameOf("agent").describe("A table of `agents.toml`."),
});

export const stepSchema = z.strictObject({
  name: text.optional().describe("The step's name, where it is not the key above it."),
  prompt: text.optional().describe("A Liquid template to send to the agent."),
  run: text.optional().describe("A shell command."),
  skill: nameOf("skill").optional().describe("A file in `skills/`, by which a reviewer gives a verdict."),
  // A route's entries are read one by one, so that each problem has its own place.
  agent: z
    .union([nameOf("agent"), z.array(z.unknown())], { error: "must be an agent's name, or a list of `{ when, use }`" })
    .optional()
    .describe("A table of `agents.toml`, or a list of `{ when, use }`, of which the first that holds is used."),
  when,
  skip_if: z
    .strictObject({
      file_exists: text.optional().describe("A path in the workspace."),
      file_contains: z
        .strictObject({ path: text.describe("A path in the workspace."), text: text.describe("The text to find.") })
        .optional()
        .describe("A file, and a text to find in it."),
    })
    .optional()
    .describe("Skips the step when a file exists or holds a text."),
  phase: z.enum(["plan", "review", "execute", "verify"]).default("execute").describe("The value of `phase`."),
  timeout_ms: milliseconds.optional().describe("How long the step may take."),
  on_error: z.enum(["fail", "continue"]).default("fail").describe("Whether later steps run after this one fails."),
  on_reject: nameOf("step").optional().describe("The earlier step that a rejection, or a failed `run`, goes back to."),
  max_rounds: count.default(DEFAULT_ROUNDS).describe("How often this step may reject before the issue is parked."),
  commit: z.boolean().default(false).describe("Commits what a `run` step's command changed."),
  sandbox: z.boolean().optional().describe("With false, a `run` step runs outside the sandbox."),
  approve: z.boolean().default(false).describe("Waits for `rostrum approve` first."),
  template,
});

export const hookTimeoutSchema = milliseconds.default(DEFAULT_HOOK_TIMEOUT_MS).describe("How long a hook may take.");

export const hookSchema = z.strictObject({
  event: text.optional().describe("When the hook runs; `rostrum hooks events` lists them."),
  operation: text.optional().describe("The same as `event`."),
  command: text.optional().describe("A shell command."),
  skill: nameOf("skill").optional().describe("For a verdict event, a file in `skills/`."),
  agent,
  name: text.optional().describe("What logs call the hook."),
  when,
  timeout_ms: milliseconds.optional().describe("How long the command may take."),
  sandbox: z.boolean().optional().describe("With true, the command runs in the sandbox."),
  continue_on_error: z.boolean().optional().describe("Makes a gate's or a transform's failure a warning."),
  template: z.boolean().optional().describe("With false, `{{ }}` is left as it is."),
});

/** Each top-level key, with what it is for. */
export const TOP_LEVEL_KEYS = {
  tracker: "Where issues come from.",
  forge: "Where pull requests are opened; by default the tracker, if that is a forge.",
  polling: "How often the tracker is read.",
  workspace: "Where issues are worked.",
  hooks: "Commands and skills that run on events.",
  create_review: "The skill by which the reviewer accepts or rejects a new issue.",
  agent: "Limits on agents as a whole.",
  codex: "Settings for every agent of kind `codex`.",
  agents: "The same tables as `agents.toml`.",
  vars: "Typed values for every template.",
  template_variables: "The same as `vars`.",
  engine: "The built-in list of steps.",
  steps: "Your own steps, in place of an engine's.",
  task: "The same as `steps`.",
  verify: "A command that must pass after the work.",
  sandbox: "Confines agents, `run` steps and `verify`.",
  budget: "What one issue may use before it is parked.",
  pull_request: "Opens a pull request on success.",
  landing: "Takes finished work through checks, reviews and conflicts until it is merged.",
  schedules: "Issues that are created at set times.",
  server: "The dashboard and the HTTP API.",
  cluster: "Runs attempts on Temporal workers.",
} as const;

export type TopLevelKey = keyof typeof TOP_LEVEL_KEYS;
