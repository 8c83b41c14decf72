// Claude Code loads a repository's skills, commands and sub-agents only together with its settings, hooks included.
// So they are copied into a plugin, without anything that runs a program unasked or widens a permission.
import { mkdirSync, readdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { parseDocument } from "yaml";
import { codeOf, messageOf } from "../../model/error.ts";
import { isMap } from "../../model/json.ts";
import { readPlainFile } from "../../process/safe-files.ts";

/** Claude Code puts this before each name, as in `project:deploy`. */
const PLUGIN_NAME = "project";
const LONGEST_FILE_BYTES = 1024 * 1024;

/** The keys of front matter that are kept. Among the others are `hooks`, `mcpServers` and `allowed-tools`. */
const KEPT_KEYS = new Set(
  `name description when_to_use argument-hint arguments disable-model-invocation user-invocable paths context agent
   model effort tools disallowedTools skills maxTurns`.split(/\s+/),
);

interface Definition {
  /** From `.claude`, and from the plugin's folder. */
  readonly path: string;
  readonly settings: Readonly<Record<string, unknown>>;
  readonly body: string;
}

type Warn = (message: string) => void;

/** The plugin's files by their paths; empty if the workspace defines nothing. */
export function projectPlugin(cwd: string, warn: Warn): Map<string, string> {
  const definitions = readDefinitions(cwd, warn);
  const agents: unknown[] = definitions
    .filter(({ path }) => path.startsWith("agents/"))
    .map(({ path, settings }) => settings.name ?? basename(path, ".md"));
  const files = new Map<string, string>();
  for (const { path, settings, body } of definitions) {
    const own = agents.includes(settings.agent) && { agent: `${PLUGIN_NAME}:${settings.agent}` };
    const text = path.startsWith("skills/") ? pointingTo(join(cwd, ".claude", dirname(path)), body) : body;
    files.set(path, frontMatter({ ...settings, ...own }) + text);
  }
  if (files.size > 0) files.set(".claude-plugin/plugin.json", JSON.stringify({ name: PLUGIN_NAME }));
  return files;
}

export function writePlugin(dir: string, files: ReadonlyMap<string, string>): void {
  for (const [path, text] of files) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

function readDefinitions(cwd: string, warn: Warn): Definition[] {
  const definitions: Definition[] = [];

  function visit(path: string, parents: readonly string[]): void {
    try {
      const real = realpathSync(join(cwd, ".claude", path));
      if (!real.startsWith(realpathSync(cwd) + sep)) throw new Error("it links to a place outside the workspace");
      const stats = statSync(real);
      if (stats.isDirectory() && !parents.includes(real)) {
        const names = /^skills\/[^/]+$/.test(path) ? ["SKILL.md"] : readdirSync(real);
        for (const name of names) visit(`${path}/${name}`, [...parents, real]);
      } else if (stats.isFile() && /^(skills\/[^/]+\/SKILL|(commands|agents)\/.+)\.md$/.test(path)) {
        if (stats.size > LONGEST_FILE_BYTES) throw new Error("it is larger than 1 MB");
        // A running command may have put a link or a pipe there since, so the file is read without following any.
        const text = readPlainFile(cwd, relative(realpathSync(cwd), real), LONGEST_FILE_BYTES)?.toString();
        if (text !== undefined) definitions.push({ path, ...parseDefinition(text) });
      }
    } catch (error) {
      if (codeOf(error) !== "ENOENT") warn(`.claude/${path} is not loaded: ${messageOf(error)}`);
    }
  }

  for (const folder of ["skills", "commands", "agents"]) visit(folder, []);
  return definitions;
}

function parseDefinition(text: string): Omit<Definition, "path"> {
  const [head = "", yaml = ""] = /^\uFEFF?---[ \t]*\r?\n(.*?)^---[ \t]*$\r?\n?/msy.exec(text) ?? [];
  const document = parseDocument(yaml);
  // Claude Code also takes lines that are not valid YAML, such as a description with a colon in it.
  const written: unknown =
    document.errors.length === 0
      ? document.toJS()
      : Object.fromEntries(
          Array.from(yaml.matchAll(/^([\w-]+): +(.+)$/gm), ([, key, value]) => [key, looseValue(value)]),
        );
  const kept = Object.entries(isMap(written) ? written : {}).filter(([key]) => KEPT_KEYS.has(key));
  return { settings: Object.fromEntries(kept), body: text.slice(head.length) };
}

function looseValue(text = ""): unknown {
  const document = parseDocument(text);
  const value: unknown = document.errors.length === 0 ? document.toJS() : text;
  return isMap(value) ? text : value;
}

/** Always written, so that the body cannot pass for it. No value can end it or begin another key. */
function frontMatter(settings: Definition["settings"]): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const lines = Object.entries(settings).map(
    ([key, value]) => `${key}: ${JSON.stringify(value).replace(/(?<=--)-|[\u0085\u2028\u2029]/g, escaped)}`,
  );
  return `---\n${["# From the repository.", ...lines].join("\n")}\n---\n`;
}

/** A skill's scripts and references stay in the workspace, where the agent may read and run them. */
function pointingTo(folder: string, body: string): string {
  const text = body.replace(/\$\{CLAUDE_SKILL_DIR\}/g, () => folder);
  return `${text}\n\nThis skill's other files are not in the base directory above, but in ${folder}\n`;
}
