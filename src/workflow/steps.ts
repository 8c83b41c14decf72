import type * as z from "zod";
import { DEFAULT_AGENT } from "../hooks/declaration.ts";
import { isMap } from "../model/json.ts";
import { didYouMean, type KeyPath } from "../model/problem.ts";
import { type AgentCatalog, WORKER_AGENT } from "./agent-catalog.ts";
import { DEFAULT_PROMPT, planSteps, reactSteps, verifyStep } from "./engines.ts";
import { routeEntrySchema, stepSchema, text } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import { canonicalKey } from "./syntax.ts";
import type { Action, AgentChoice, SkipIf, Step, Workflow } from "./workflow.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

export interface WrittenStep {
  readonly name: string;
  readonly body: unknown;
  readonly path: KeyPath;
}

type StepEntry = z.output<typeof stepSchema>;

const ACTIONS = ["prompt", "run", "skill"] as const;

/** The steps that the workflow runs: its own under `key`, or its engine's, and then `verify`. */
export function readSteps(
  document: WorkflowDocument,
  key: "steps" | "task" | null,
  engine: Workflow["engine"],
  catalog: AgentCatalog,
): Step[] {
  const { reader } = document;
  const command = document.has("verify") ? reader.parse(text, document.get("verify"), ["verify"], "error") : undefined;
  const verify = command === undefined ? null : reader.template(["verify"], command);
  const prompt = document.prompt ?? DEFAULT_PROMPT;
  if (engine === "plan") {
    if (key === null) return planSteps(prompt, verify, catalog);
    reader.error("conflicting_keys", ["engine"], `\`engine: plan\` is itself a list of steps; remove it or \`${key}\``);
  }

  const steps =
    key === null
      ? reactSteps(prompt, catalog)
      : customSteps(reader, writtenSteps(reader, key, document.get(key)), catalog);
  if (verify === null) return steps;
  if (steps.some(({ name }) => name === "verify")) {
    reader.error("duplicate_step", ["verify"], "`verify` adds a step of that name, so rename your own", "key");
  }
  return [...steps, verifyStep(verify, steps)];
}

/** Steps are a list of `- name: {…}`, a list of maps that have a `name`, or one map of them. */
export function writtenSteps(reader: SettingsReader, key: string, steps: unknown): WrittenStep[] {
  const entries = typeof steps === "object" && steps !== null ? Object.entries(steps) : [];
  if (entries.length === 0) reader.error("invalid_step", [key], `\`${key}\` must be a list of at least one step`);
  if (!Array.isArray(steps) && entries.some(([name]) => /^\d+$/.test(name))) {
    reader.error(
      "invalid_step",
      [key],
      "a map loses the order of steps that are named by numbers; write them as a list",
    );
  }
  if (!Array.isArray(steps)) return entries.map(([name, body]) => ({ name, body, path: [key, name] }));
  return steps.flatMap((item: unknown, index): WrittenStep[] => {
    const fields = isMap(item) ? Object.entries(item) : [];
    const [name, body] = fields[0] ?? [];
    if (name !== undefined && fields.length === 1 && isMap(body)) return [{ name, body, path: [key, index, name] }];
    const given = fields.find(([field]) => canonicalKey(field) === "name")?.[1];
    if (typeof given === "string") return [{ name: given, body: item, path: [key, index] }];
    const misindented = fields.length > 1 && (body === null || isMap(body));
    const message = misindented
      ? `indent the settings of the step \`${name}\` further, so that they are all under its name`
      : "a step is a name with its settings under it, such as `- test: { run: npm test }`";
    reader.error("invalid_step", [key, index], message);
    return [];
  });
}

function customSteps(reader: SettingsReader, written: readonly WrittenStep[], catalog: AgentCatalog): Step[] {
  const steps: Step[] = [];
  const names = new Set(written.map(({ name }) => name));
  const earlier = new Set<string>();
  let lastPrompt: string | undefined;
  for (const { name, body, path } of written) {
    if (earlier.has(name)) {
      reader.error("duplicate_step", path, `there is already a step named \`${name}\``, "key");
    }
    const before = reader.problems.length;
    const entry = reader.section(stepSchema, body, path, "error");
    // A key that was refused would only be reported again, as missing.
    if (reader.problems.length === before) checkEntry(reader, entry, path);
    if (entry.on_reject !== undefined && !earlier.has(entry.on_reject)) {
      const target = entry.on_reject;
      const message = names.has(target)
        ? `\`on_reject\` must name an earlier step, and \`${target}\` is not one`
        : `unknown step \`${target}\`${didYouMean(target, earlier)}`;
      reader.error("unknown_step", [...path, "on_reject"], message);
    }
    const action = actionOf(reader, entry, path, lastPrompt, catalog);
    if (action.kind === "prompt") lastPrompt = name;
    earlier.add(name);
    steps.push({
      name,
      phase: entry.phase,
      action,
      when: entry.when === undefined ? null : reader.template([...path, "when"], entry.when),
      skipIf: skipIfOf(reader, entry, [...path, "skip_if"]),
      timeoutMs: entry.timeout_ms ?? null,
      onError: entry.on_error,
      onReject: entry.on_reject ?? null,
      maxRounds: entry.max_rounds,
      approve: entry.approve,
      onlyAfterWork: false,
    });
  }
  return steps;
}

function checkEntry(reader: SettingsReader, entry: StepEntry, path: KeyPath): void {
  const refuse = (field: string, message: string): void =>
    reader.error("invalid_step", [...path, field], message, "key");
  const given = ACTIONS.filter((action) => entry[action] !== undefined);
  if (given.length !== 1) refuse(given[1] ?? "prompt", "a step must have exactly one of `prompt`, `run` and `skill`");
  if (entry.run !== undefined && entry.agent !== undefined) refuse("agent", "a `run` step has no agent");
  if (entry.run === undefined && entry.commit) {
    refuse(
      "commit",
      "`commit` is for `run` steps: an agent's work is always committed, and a reviewer changes nothing",
    );
  }
  if (entry.run === undefined && entry.sandbox !== undefined) {
    refuse("sandbox", "`sandbox` on a step is for `run` steps; the top-level `sandbox` decides for every agent");
  }
  if (entry.prompt !== undefined && entry.on_reject !== undefined && !entry.approve) {
    refuse("on_reject", "a `prompt` step rejects nothing; put `on_reject` on the `skill` or `run` step that judges it");
  }
}

function actionOf(
  reader: SettingsReader,
  entry: StepEntry,
  path: KeyPath,
  lastPrompt: string | undefined,
  catalog: AgentCatalog,
): Action {
  const literal = !entry.template;
  if (entry.skill !== undefined) {
    return {
      kind: "verdict",
      ...agentChoiceOf(
        reader,
        entry.agent ?? DEFAULT_AGENT,
        [...path, entry.agent === undefined ? "skill" : "agent"],
        catalog,
      ),
      parts: [{ ...catalog.skill(entry.skill, [...path, "skill"]), literal }],
      attachments:
        lastPrompt !== undefined
          ? [{ step: lastPrompt, title: `The agent's last reply in the step ${lastPrompt}` }]
          : [],
      script: null,
      showsDiff: true,
    };
  }
  if (entry.prompt === undefined) {
    return {
      kind: "run",
      script: reader.template([...path, "run"], entry.run ?? "", literal),
      commits: entry.commit,
      ...(entry.sandbox !== undefined && { unconfined: !entry.sandbox }),
    };
  }
  return {
    kind: "prompt",
    ...agentChoiceOf(reader, entry.agent ?? WORKER_AGENT, [...path, "agent"], catalog),
    parts: [reader.template([...path, "prompt"], entry.prompt, literal)],
    attachments: [],
  };
}

function agentChoiceOf(
  reader: SettingsReader,
  written: string | readonly unknown[],
  path: KeyPath,
  catalog: AgentCatalog,
): AgentChoice {
  if (typeof written === "string") return { agent: catalog.agent(written, path) };
  if (written.length === 0)
    reader.error("invalid_route", path, "a route needs at least one entry, such as `- use: worker`");
  const entries = written.flatMap((item, index) => {
    const at = [...path, index];
    const before = reader.problems.length;
    const entry = reader.parse(routeEntrySchema, item, at, "error");
    if (entry === undefined) return [];
    const isLast = index === written.length - 1;
    if (isLast && entry.when !== undefined) {
      const message =
        "the last entry of a route takes all that is left, so it has no `when`; remove it, or add an entry such as `- use: worker`";
      reader.error("invalid_route", [...at, "when"], message, "key");
    } else if (!isLast && !entry.when?.trim() && reader.problems.length === before) {
      reader.error(
        "invalid_route",
        at,
        "only the last entry of a route goes without a `when`; give this one a condition",
      );
    }
    return {
      when: reader.template([...at, "when"], entry.when ?? ""),
      agent: catalog.agent(entry.use, [...at, "use"]),
    };
  });
  const agent = entries.pop()?.agent ?? catalog.agent(WORKER_AGENT, path);
  return entries.length > 0 ? { route: entries, agent } : { agent };
}

function skipIfOf(reader: SettingsReader, { skip_if }: StepEntry, path: KeyPath): SkipIf[] {
  const { file_exists: exists, file_contains: contains } = skip_if ?? {};
  const conditions: SkipIf[] = [];
  if (exists) conditions.push({ path: reader.template([...path, "file_exists"], exists), text: null });
  if (contains) {
    conditions.push({
      path: reader.template([...path, "file_contains", "path"], contains.path),
      text: reader.template([...path, "file_contains", "text"], contains.text),
    });
  }
  return conditions;
}
