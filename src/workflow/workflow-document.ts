import { distance } from "fastest-levenshtein";
import { isMap } from "../model/json.ts";
import type { Problem } from "../model/problem.ts";
import type { SourceFile, Template } from "../model/source.ts";
import { settingsOutsideFrontMatter, splitMarkdown } from "./markdown.ts";
import { TOP_LEVEL_KEYS, type TopLevelKey, text } from "./schema.ts";
import { SettingsReader } from "./settings-reader.ts";
import { canonicalKey, type Format, type ParsedSettings } from "./syntax.ts";
import { parseTomlSettings } from "./toml-settings.ts";
import { parseYamlSettings } from "./yaml-settings.ts";

/** A workflow file's top-level keys and its prompt, the same for Markdown, YAML and TOML. */
export interface WorkflowDocument {
  readonly reader: SettingsReader;
  readonly prompt: Template | null;
  /** Undefined if the key is absent or null. */
  get(key: TopLevelKey): unknown;
  /** Whether the key is written at all, even with nothing after it. */
  has(key: TopLevelKey): boolean;
}

const KEYS = Object.keys(TOP_LEVEL_KEYS);

/** A misspelling of one of these would silently switch a safeguard off. */
const SAFETY_KEYS: readonly TopLevelKey[] = ["create_review", "verify", "hooks", "budget", "sandbox", "steps"];

/** Adds what is wrong to `problems`. Undefined if the file cannot be parsed at all. */
export function readWorkflowDocument(
  file: SourceFile,
  format: Format,
  problems: Problem[],
): WorkflowDocument | undefined {
  const parsed = parse(file, format, problems);
  if (Array.isArray(parsed)) {
    problems.push(...parsed);
    return undefined;
  }
  const reader = new SettingsReader(parsed.settings, problems);
  const { data } = parsed.settings;
  const keys = format === "markdown" ? KEYS : [...KEYS, "prompt"];
  const values = reader.known(data, keys, [], (key) => reportUnknown(reader, key, keys));
  const written = new Set(Object.keys(data).map(canonicalKey));
  return {
    reader,
    prompt: parsed.prompt ?? promptIn(reader, values.get("prompt")),
    get: (key) => values.get(key),
    has: (key) => written.has(key),
  };
}

/** The one of two keys with the same meaning that the file uses. */
export function keyOrAlias(document: WorkflowDocument, usual: TopLevelKey, alias: TopLevelKey): TopLevelKey {
  if (document.get(alias) === undefined) return usual;
  if (document.get(usual) === undefined) return alias;
  document.reader.error(
    "duplicate_key",
    [alias],
    `\`${alias}\` is another name for \`${usual}\`; keep one of them`,
    "key",
  );
  return usual;
}

type Parsed = { readonly settings: ParsedSettings; readonly prompt: Template | null } | Problem[];

function parse(file: SourceFile, format: Format, problems: Problem[]): Parsed {
  if (format === "toml") {
    const whole = parseTomlSettings(file);
    return Array.isArray(whole) ? whole : tomlSettings(new SettingsReader(whole, problems));
  }
  const markdown = format === "markdown" ? splitMarkdown(file) : undefined;
  if (Array.isArray(markdown)) return markdown;
  if (markdown) problems.push(...settingsOutsideFrontMatter(markdown, KEYS));
  const settings = parseYamlSettings(markdown?.frontMatter ?? { file, offset: 0, length: file.text.length });
  return Array.isArray(settings) ? settings : { settings, prompt: markdown?.body.text ? markdown.body : null };
}

function tomlSettings(whole: SettingsReader): Parsed {
  const { file, data, locate } = whole.source;
  const keys = ["meta", "prompt"];
  const values = whole.known(data, keys, [], (key) => {
    if (!KEYS.includes(canonicalKey(key))) reportUnknown(whole, key, keys);
    else whole.error("misplaced_key", [key], `\`${key}\` belongs under \`[meta]\`, where the settings are`, "key");
  });
  const meta = values.get("meta") ?? {};
  if (!isMap(meta)) whole.error("workflow_front_matter_not_a_map", ["meta"], "`meta` must be a table: `[meta]`");
  return {
    settings: { file, data: isMap(meta) ? meta : {}, locate: (path, part) => locate(["meta", ...path], part) },
    prompt: promptIn(whole, values.get("prompt")),
  };
}

function promptIn(reader: SettingsReader, value: unknown): Template | null {
  if (value === undefined || value === "") return null;
  const prompt = reader.parse(text, value, ["prompt"], "error")?.trim();
  return prompt ? reader.template(["prompt"], prompt) : null;
}

function reportUnknown(reader: SettingsReader, key: string, keys: readonly string[]): void {
  const value = reader.source.data[key];
  const hosts = canonicalKey(key) === "worker" && isMap(value) ? (value.ssh_hosts ?? value["ssh-hosts"]) : undefined;
  if (hosts && String(hosts) !== "") {
    const message = "Rostrum does not run agents over SSH; use `cluster` to run them on other machines";
    reader.error("unsupported_setting", [key, "ssh_hosts"], message, "key");
  } else {
    const name = canonicalKey(key);
    const isNearMiss = /^sandbox(e[ds]|ing)$/.test(name) || SAFETY_KEYS.some((guarded) => isOneEdit(name, guarded));
    reader.unknownKey(isNearMiss ? "error" : "warning", [], key, keys);
  }
}

/** Swapping two letters counts as one edit. */
function isOneEdit(a: string, b: string): boolean {
  const edits = distance(a, b);
  return edits <= 1 || (edits === 2 && [...a].sort().join("") === [...b].sort().join(""));
}
