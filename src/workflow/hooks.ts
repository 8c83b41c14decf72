import type * as z from "zod";
import { asDeclared, DEFAULT_AGENT, type Hook, type RunnableHook, type SkillHook } from "../hooks/declaration.ts";
import { isKnownOperation, isVerdict, operations, unknownEventMessage } from "../hooks/events.ts";
import { DEFAULT_HOOK_TIMEOUT_MS } from "../hooks/run-script.ts";
import { isMap } from "../model/json.ts";
import type { KeyPath, Problem } from "../model/problem.ts";
import { hookSchema, hookTimeoutSchema, TOP_LEVEL_KEYS, text } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import { canonicalKey, type Format, QUOTE_BRACES_MESSAGE } from "./syntax.ts";
import { readWorkflowDocument, type WorkflowDocument } from "./workflow-document.ts";

/** A skill hook, and where its skill and its agent are named. */
export interface LocatedSkillHook {
  readonly hook: SkillHook;
  readonly skillPath: KeyPath;
  readonly agentPath: KeyPath;
}

interface DeclaredHooks {
  readonly commands: RunnableHook[];
  readonly skills: LocatedSkillHook[];
}

/** One entry as written. In the map form its key is its event, and it may be a bare text. */
interface WrittenHook {
  readonly value: unknown;
  readonly path: KeyPath;
  readonly key?: string;
}

type HookEntry = z.output<typeof hookSchema>;

const COMMAND_ONLY = ["name", "when", "timeout_ms", "continue_on_error", "template", "sandbox"] as const;

/** Every hook that a workflow's text declares, in the order of their operations, and every problem with them. */
export function parseHooks(body: string): { hooks: Hook[]; problems: Problem[] } {
  const file = { path: "WORKFLOW", text: body.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n") };
  const problems: Problem[] = [];
  const document = readWorkflowDocument(file, formatOfText(file.text), problems);
  const { commands, skills } = document ? readHooks(document) : { commands: [], skills: [] };
  const hooks = [...skills.map(({ hook }) => hook), ...commands.map(asDeclared)];
  return {
    hooks: hooks.sort((a, b) => Number(a.operation > b.operation) - Number(a.operation < b.operation)),
    problems: problems.filter(({ severity }) => severity === "error"),
  };
}

/** The hook that governs an operation; of several commands, the first. */
export function hookFor(body: string, operation: string): Hook | undefined {
  return parseHooks(body).hooks.find((hook) => hook.operation === operation);
}

/** With no file name to go by, a text that opens with a setting is YAML. */
function formatOfText(body: string): Format {
  const first = body.split("\n").find((line) => /^\s*[^#\s]/.test(line)) ?? "";
  if (first.trim() === "---") return "markdown";
  if (/^[ \t]*\[\[?[ \t]*meta\b/im.test(body)) return "toml";
  const key = canonicalKey(first.split(":")[0] ?? "");
  return key === "prompt" || Object.hasOwn(TOP_LEVEL_KEYS, key) ? "yaml" : "markdown";
}

export function readHooks(document: WorkflowDocument): DeclaredHooks {
  const { reader } = document;
  const declared: DeclaredHooks = { commands: [], skills: [] };
  const { entries, timeoutMs } = writtenEntries(reader, document.get("hooks"));
  for (const written of entries) readEntry(reader, written, timeoutMs, declared);

  const path = ["create_review"];
  const skill = document.has("create_review")
    ? reader.parse(text, document.get("create_review"), path, "error")
    : undefined;
  if (skill !== undefined) {
    const hook = skillHook("create_review", { skill }, "shorthand");
    addSkillHook(reader, declared, { hook, skillPath: path, agentPath: path });
  }
  return declared;
}

function writtenEntries(reader: SettingsReader, hooks: unknown): { entries: WrittenHook[]; timeoutMs: number } {
  const listed = (values: unknown[], path: KeyPath, key?: string): WrittenHook[] =>
    values.map((value, index) => ({ value, path: [...path, index], key }));
  let timeoutMs = DEFAULT_HOOK_TIMEOUT_MS;
  if (Array.isArray(hooks)) return { entries: listed(hooks, ["hooks"]), timeoutMs };
  if (hooks !== undefined && !isMap(hooks)) {
    reader.error("invalid_hook", ["hooks"], "`hooks` must be a list of entries, or a map from events to commands");
  }
  const entries = Object.entries(isMap(hooks) ? hooks : {}).flatMap(([key, value]): WrittenHook[] => {
    const path = ["hooks", key];
    if (canonicalKey(key) !== "timeout_ms")
      return Array.isArray(value) ? listed(value, path, key) : [{ value, path, key }];
    timeoutMs = reader.parse(hookTimeoutSchema, value ?? undefined, path, "error") ?? timeoutMs;
    return [];
  });
  return { entries, timeoutMs };
}

function readEntry(
  reader: SettingsReader,
  { value, path, key }: WrittenHook,
  timeoutMs: number,
  declared: DeclaredHooks,
): void {
  const isShorthand = key !== undefined && !isMap(value);
  // An empty command is no hook, as in Symphony; an empty verdict would be a gate that is off.
  if (isShorthand && String(value ?? "").trim() === "" && !isVerdict(canonicalKey(key))) return;
  const { file, offset } = reader.source.locate(path, "value");
  if (file.text.startsWith("{{", offset)) return reader.error("invalid_value", path, QUOTE_BRACES_MESSAGE);

  const at = (field: keyof HookEntry): KeyPath => (isShorthand ? path : [...path, field]);
  const before = reader.problems.length;
  const entry: HookEntry | undefined = isShorthand
    ? { [isVerdict(canonicalKey(key)) ? "skill" : "command"]: reader.parse(text, value ?? undefined, path, "error") }
    : reader.parse(hookSchema, value, path, "error");
  if (entry === undefined) return;

  const names = [key, entry.event, entry.operation].filter((name) => name !== undefined);
  const [name] = names;
  if (name === undefined || names.some((other) => canonicalKey(other) !== canonicalKey(name))) {
    return reader.error("invalid_hook", path, `a hook must name one \`event\`: ${operations().join(", ")}`);
  }
  const operation = isKnownOperation(canonicalKey(name)) ? canonicalKey(name) : name;
  if (!isKnownOperation(operation)) {
    const place = key === undefined ? at(entry.event === undefined ? "operation" : "event") : ["hooks", key];
    reader.error("unknown_operation", place, unknownEventMessage(name, canonicalKey(name)), key ? "key" : "value");
  }

  const wrong = wrongField(operation, entry);
  // A key that was refused above would only be reported again, as missing.
  if (wrong && reader.problems.length === before) reader.error("invalid_hook", at(wrong.field), wrong.message, "key");
  const { skill, command, when } = entry;
  if (skill !== undefined) {
    const hook = skillHook(operation, { ...entry, skill }, "hooks");
    addSkillHook(reader, declared, { hook, skillPath: at("skill"), agentPath: at("agent") });
  } else if (command !== undefined && !isVerdict(operation)) {
    declared.commands.push({
      operation,
      name: entry.name ?? operation,
      command,
      when: when ?? null,
      timeoutMs: entry.timeout_ms ?? timeoutMs,
      continueOnError: entry.continue_on_error ?? false,
      verdict: false,
      source: "hooks",
      script: reader.template(at("command"), command, entry.template === false),
      sandboxed: entry.sandbox ?? false,
      condition: when === undefined ? null : reader.template(at("when"), when),
    });
  }
}

function wrongField(operation: string, entry: HookEntry): { field: keyof HookEntry; message: string } | undefined {
  if (!isVerdict(operation)) {
    const field = (["skill", "agent"] as const).find((key) => entry[key] !== undefined);
    if (field)
      return { field, message: `\`${operation}\` gives no verdict, so it takes a \`command\` and no \`${field}\`` };
    return entry.command ? undefined : { field: "command", message: `this \`${operation}\` hook needs a \`command\`` };
  }
  if (entry.command !== undefined) {
    return {
      field: "command",
      message: `\`${operation}\` gives a verdict, so it takes a \`skill\` and no \`command\``,
    };
  }
  if (entry.skill === undefined) return { field: "skill", message: `this \`${operation}\` hook needs a \`skill\`` };
  const field = COMMAND_ONLY.find((key) => entry[key] !== undefined);
  return (
    field && { field, message: `a hook with a \`skill\` takes no \`${field}\`; its agent's table says how it runs` }
  );
}

function skillHook(
  operation: string,
  entry: { skill: string; agent?: string },
  source: SkillHook["source"],
): SkillHook {
  const { skill, agent } = entry;
  const agentDeclared = agent !== undefined;
  return { operation, skill, agent: agent ?? DEFAULT_AGENT, agentDeclared, verdict: isVerdict(operation), source };
}

function addSkillHook(reader: SettingsReader, { skills }: DeclaredHooks, located: LocatedSkillHook): void {
  const { operation, source } = located.hook;
  if (skills.some(({ hook }) => hook.operation === operation)) {
    const winner = source === "shorthand" ? "the entry in `hooks` wins over this shorthand" : "the first entry wins";
    reader.error(
      "duplicate_hook",
      located.skillPath,
      `\`${operation}\` is declared twice; ${winner}, so remove this one`,
    );
  } else skills.push(located);
}
