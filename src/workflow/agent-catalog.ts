import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import {
  type AgentSettings,
  type AgentTable,
  agentTableSchema,
  type CodexBlock,
  codexBlockSchema,
  codexBlockWarnings,
  localProgram,
  resolveAgent,
} from "../agents/settings.ts";
import { DEFAULT_AGENT } from "../hooks/declaration.ts";
import { messageOf } from "../model/error.ts";
import { isMap } from "../model/json.ts";
import { didYouMean, type KeyPath, type Problem } from "../model/problem.ts";
import type { SourceFile, Template } from "../model/source.ts";
import { RESERVED_NAMES, RUN_VARIABLES } from "../template/scope.ts";
import type { WorkflowFiles } from "./files.ts";
import { splitMarkdown } from "./markdown.ts";
import { SettingsReader } from "./settings-reader.ts";
import { fileProblem, syntaxProblem } from "./syntax.ts";
import { parseTomlSettings } from "./toml-settings.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

/** The agent that a prompt step uses when it names none. */
export const WORKER_AGENT = "worker";

/**
 * The agents and skills that steps and hooks can name. Both come from beside the workflow file, never from a
 * workspace. A name that is not found is reported and given a placeholder, so that the rest can still be checked.
 */
export class AgentCatalog {
  readonly #reader: SettingsReader;
  readonly #files: WorkflowFiles;
  readonly #dir: string;
  readonly #codex: CodexBlock;
  /** Undefined for a table with errors, so that a step that names it is not reported too. */
  readonly #tables = new Map<string, AgentTable | undefined>();
  #agentsUnreadable = false;

  constructor(document: WorkflowDocument, files: WorkflowFiles, dir: string) {
    const { reader } = document;
    this.#reader = reader;
    this.#files = files;
    this.#dir = dir;
    this.#codex = reader.section(codexBlockSchema, document.get("codex"), ["codex"], "warning");
    for (const { path, message } of codexBlockWarnings(this.#codex)) {
      reader.report("warning", "translated_setting", ["codex", ...path], message);
    }

    const path = files.find(dir, "agents.toml");
    const toml = path === undefined ? undefined : this.#parse(path, parseTomlSettings);
    if (toml) this.#addTables(new SettingsReader(toml, reader.problems), toml.data, []);
    this.#agentsUnreadable = path !== undefined && toml === undefined;
    const inline = document.get("agents") ?? {};
    if (isMap(inline)) this.#addTables(reader, inline, ["agents"]);
    else reader.error("invalid_value", ["agents"], "`agents` must be a map from names to agents");
  }

  agent(name: string, path: KeyPath): AgentSettings {
    if (name !== WORKER_AGENT && !this.#tables.has(name) && !this.#agentsUnreadable) {
      const define = `; define \`[${name}]\` in agents.toml, beside the workflow file`;
      const hint = name === DEFAULT_AGENT ? `, the default for verdicts${define}` : "";
      const message = `unknown agent \`${name}\`${hint || didYouMean(name, this.#names()) || define}`;
      this.#reader.error("unknown_agent", path, message);
    }
    return resolveAgent(name, this.#tables.get(name), this.#codex, this.#dir);
  }

  *#names(): Generator<string> {
    yield WORKER_AGENT;
    yield* this.#tables.keys();
  }

  skill(name: string, path: KeyPath): Template {
    const found = /^[^/\\.][^/\\]*$/.test(name) ? this.optionalSkill(name) : undefined;
    if (found) return found;
    const hint =
      didYouMean(name, skillNames(this.#files, this.#dir)) || `; write skills/${name}.md, beside the workflow file`;
    this.#reader.error("unknown_skill", path, `unknown skill \`${name}\`${hint}`);
    return this.#reader.template(path, "");
  }

  optionalSkill(name: string): Template | undefined {
    const path = skillFile(this.#files, this.#dir, name);
    if (path === undefined) return undefined;
    // A skill's front matter is for other tools, and is not sent to the agent.
    const body = this.#parse(path, splitMarkdown)?.body;
    if (body?.text === "") this.#reader.problems.push(syntaxProblem(body.span, "this skill is empty", "empty_skill"));
    return body ?? this.#reader.template([], "");
  }

  #parse<T extends object>(path: string, parse: (file: SourceFile) => T | Problem[]): T | undefined {
    let parsed: T | Problem[];
    try {
      parsed = parse(this.#files.read(path));
    } catch (error) {
      parsed = [fileProblem(path, messageOf(error))];
    }
    if (!Array.isArray(parsed)) return parsed;
    this.#reader.problems.push(...parsed);
    return undefined;
  }

  #addTables(reader: SettingsReader, tables: Record<string, unknown>, base: KeyPath): void {
    for (const [name, value] of Object.entries(tables)) {
      const path = [...base, name];
      if (this.#tables.has(name)) {
        reader.error("duplicate_agent", path, `the agent \`${name}\` is also defined in agents.toml; keep one`, "key");
      }
      if (name !== WORKER_AGENT && name.toLowerCase() === WORKER_AGENT && !Object.hasOwn(tables, WORKER_AGENT)) {
        reader.error(
          "unknown_agent",
          path,
          `steps use \`${WORKER_AGENT}\`, in lower case, and would not use this agent; rename it`,
          "key",
        );
      }
      const table = reader.parse(agentTableSchema, value, path, "error");
      this.#tables.set(name, table);
      for (const [variable, written] of Object.entries(table?.env ?? {})) {
        const message = templateInEnv(variable, String(written));
        if (message) reader.report("warning", "env_not_a_template", [...path, "env", variable], message);
      }
      const reason = table && whyNotExecutable(localProgram(table, this.#dir));
      if (reason) reader.error("missing_agent_command", [...path, "command"], reason);
    }
  }
}

/** What is in `skills/`, beside the workflow file. Not all of it need be a skill. */
export function skillNames(files: WorkflowFiles, dir: string): string[] {
  return files.list(join(dir, "skills")).map((entry) => entry.replace(/\.md$/i, ""));
}

export function skillFile(files: WorkflowFiles, dir: string, name: string): string | undefined {
  const skills = join(dir, "skills");
  return files.find(skills, `${name}.md`) ?? files.find(join(skills, name), "SKILL.md");
}

const SAME_AS: ReadonlyMap<string, string> = new Map([
  ["issue.identifier", "task_id"],
  ["issue.title", "task_title"],
  ["issue.state", "task_status"],
]);

/** The warning for a value of an agent's `env` that uses a built-in variable. Other braces may be another program's. */
function templateInEnv(variable: string, value: string): string | undefined {
  const isOurs = (word: string): boolean => word === "port" || RESERVED_NAMES.includes(word);
  const tag = value.match(/\{\{.*?\}\}|\{%.*?%\}/gs)?.find((each) => each.match(/(?<![\w.])\w+/g)?.some(isOurs));
  if (tag === undefined) return undefined;
  const warning = `an agent's \`env\` is not a template, so \`${variable}\` gets its braces as they are`;
  const [, name = ""] = /\{\{-?\s*([\w.]+)/.exec(tag) ?? [];
  const instead = `ROSTRUM_${(SAME_AS.get(name) ?? name).toUpperCase()}`;
  if (!RUN_VARIABLES.includes(instead)) return warning;
  return tag === value.trim()
    ? `${warning}; write \`$${instead}\``
    : `${warning}; use \`$${instead}\`, as a whole value or in the agent's \`command\``;
}

function whyNotExecutable(program: string | null): string | undefined {
  if (program === null) return undefined;
  try {
    accessSync(program, constants.X_OK);
    return undefined;
  } catch {
    return existsSync(program) ? `${program} is not executable; run \`chmod +x\` on it` : `there is no file ${program}`;
  }
}
