// The agents, skills, steps, events and variables that a setting can name, and where each is defined.
// They are read from the text in the editor, since the last workflow that parsed may not have them yet.
import { dirname } from "node:path";
import { HOOK_EVENTS } from "../hooks/events.ts";
import type { KeyPath } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import { skillFile, skillNames, WORKER_AGENT } from "../workflow/agent-catalog.ts";
import { describeEvent } from "../workflow/json-schema.ts";
import type { NameKind } from "../workflow/schema.ts";
import { SettingsReader } from "../workflow/settings-reader.ts";
import { writtenSteps } from "../workflow/steps.ts";
import { canonicalKey } from "../workflow/syntax.ts";
import type { FileKind, Request } from "./assist.ts";
import { type Cursor, fileOrEmpty, readSettings, type Settings } from "./cursor.ts";
import { mapIn } from "./setting-schema.ts";

export interface Named {
  readonly name: string;
  /** A few words of plain text. */
  readonly detail?: string;
  /** Markdown. */
  readonly documentation?: string;
  /** What is built in has none. */
  readonly definition?: Span;
}

type SettingsFile = Settings & { readonly file: SourceFile };

export function namesOf(kind: NameKind, request: Request, cursor: Cursor): Named[] {
  if (kind === "event")
    return Object.entries(HOOK_EVENTS).map(([name, row]) => ({ name, documentation: describeEvent(row) }));
  if (kind === "skill") return skills(request);
  const isOwn = request.kind === "workflow";
  const workflow = isOwn ? { ...cursor, file: request.file } : read(request, request.workflowPath, "workflow");
  if (kind === "agent") return agents(request, workflow);
  return kind === "step" ? steps(request, workflow, isOwn ? cursor.path : []) : variables(request, workflow);
}

function skills({ files, workflowPath }: Request): Named[] {
  const dir = dirname(workflowPath);
  return skillNames(files, dir).flatMap((name) => {
    const path = skillFile(files, dir, name);
    return path === undefined ? [] : { name, definition: startOf(path) };
  });
}

function agents(request: Request, workflow: SettingsFile): Named[] {
  const tablesIn = (source: SettingsFile, tables: unknown, base: KeyPath): Named[] =>
    Object.entries(mapIn(tables)).map(([name, table]) => ({
      name,
      detail: [mapIn(table).kind, mapIn(table).model].filter((part) => typeof part === "string").join(", "),
      definition: placeOf(source, [...base, name]),
    }));
  const path = request.files.find(dirname(request.workflowPath), "agents.toml");
  const toml = path === undefined ? undefined : read(request, path, "agents");
  const [key, inline] = sectionOf(workflow, "agents");
  const defined = [...(toml ? tablesIn(toml, toml.settings, []) : []), ...tablesIn(workflow, inline, [key])];
  return defined.some(({ name }) => name === WORKER_AGENT) ? defined : [...defined, { name: WORKER_AGENT }];
}

/** From within a step, only those before it can be named. */
function steps(request: Request, workflow: SettingsFile, from: KeyPath): Named[] {
  const [key, value] = sectionOf(workflow, "steps", "task");
  // The reader's problems are those that the diagnostics already show.
  const reader = new SettingsReader({ file: workflow.file, data: {}, locate: () => startOf(workflow.file.path) }, []);
  const written = writtenSteps(reader, key, value);
  const own = written.map(({ name, path }) => ({ name, definition: placeOf(workflow, path) }));
  if (from[0] === key) {
    const current = written.findIndex(({ path }) => path[1] === from[1]);
    // A step that has no name yet is not among them, and then its index tells what comes before it.
    return own.filter((_, index) =>
      current === -1 ? Number(written[index]?.path[1]) < Number(from[1]) : index < current,
    );
  }
  const [verify, command] = sectionOf(workflow, "verify");
  const last = command === undefined ? [] : [{ name: "verify", definition: placeOf(workflow, [verify]) }];
  const ofEngine = (request.workflow?.steps ?? []).filter(({ name }) => name !== last[0]?.name);
  return [...(own.length > 0 ? own : ofEngine.map(({ name }) => ({ name }))), ...last];
}

function variables({ overrides }: Request, workflow: SettingsFile): Named[] {
  const [key, vars] = sectionOf(workflow, "vars", "template_variables");
  return Object.entries({ ...mapIn(vars), ...overrides }).map(([name, value]) => ({
    name,
    detail: JSON.stringify(value),
    definition: placeOf(workflow, [key, name]),
  }));
}

/** The top-level key with one of these names, as it is spelt, and its value. */
function sectionOf({ settings }: Settings, usual: string, alias = usual): [key: string, value: unknown] {
  const found = Object.entries(settings).find(
    ([key, value]) => [usual, alias].includes(canonicalKey(key)) && value !== null,
  );
  return found ?? [usual, undefined];
}

function placeOf(source: SettingsFile, path: KeyPath): Span | undefined {
  const wanted = JSON.stringify(path);
  const entry = source.written.entries.find((other) => JSON.stringify(source.withoutMeta(other.path)) === wanted);
  const range = entry?.key ?? entry?.value;
  return range && { file: source.file, offset: range[0], length: range[1] - range[0] };
}

function read(request: Request, path: string, kind: FileKind): SettingsFile {
  const file = fileOrEmpty(request, path);
  return { ...readSettings(file, kind), file };
}

export function startOf(path: string): Span {
  return { file: { path, text: "" }, offset: 0, length: 0 };
}
