// What opencode needs in a sandbox.
import { dirname, join, resolve } from "node:path";
import { isMap } from "../../model/json.ts";
import { resolveSetting } from "../../model/paths.ts";
import type { AgentSettings } from "../settings.ts";
import { isKeyHeader, settingsIn, withoutCredentials } from "./keys.ts";
import {
  cannotConfine,
  type Needs,
  type Outside,
  parseSettings,
  pathsIn,
  SETTINGS_ROOT,
  type Table,
  tableOf,
  textOf,
} from "./needs.ts";

const SHOWN = [
  "AGENTS.md",
  ...["agent", "command", "mode", "plugin", "skill", "tool"].flatMap((name) => [name, `${name}s`]),
];
/** opencode also reads the instructions and skills of other agents. */
const SHOWN_IN_HOME = [".claude/CLAUDE.md", ".claude/skills", ".agents/skills"];
const CONFIG_FILES = ["config.json", "opencode.json", "opencode.jsonc"];
const VARIABLES = /^OPENCODE_(?!CONFIG|AUTH_CONTENT|MODELS_PATH)/;

/** The providers that work with a key alone: the variable of the key, and the address. */
const PROVIDERS: Record<string, readonly [string, string]> = {
  anthropic: ["ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"],
  openai: ["OPENAI_API_KEY", "https://api.openai.com/v1"],
  google: ["GOOGLE_GENERATIVE_AI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"],
  opencode: ["OPENCODE_API_KEY", "https://opencode.ai/zen/v1"],
  openrouter: ["OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"],
  deepseek: ["DEEPSEEK_API_KEY", "https://api.deepseek.com"],
  groq: ["GROQ_API_KEY", "https://api.groq.com/openai/v1"],
  mistral: ["MISTRAL_API_KEY", "https://api.mistral.ai/v1"],
  xai: ["XAI_API_KEY", "https://api.x.ai/v1"],
};
const LOGIN_URLS: Record<string, readonly string[]> = {
  openai: ["https://chatgpt.com", "https://auth.openai.com"],
  "github-copilot": ["https://api.githubcopilot.com"],
};

export function opencodeNeeds(agent: AgentSettings, outside: Outside): Needs {
  const { env, home, read } = outside;
  const dir = join(env.XDG_CONFIG_HOME || join(home, ".config"), "opencode");
  const extraDir = env.OPENCODE_CONFIG_DIR && resolve(env.OPENCODE_CONFIG_DIR);
  const config = mergedConfig(dir, extraDir, outside);
  const authFile = join(env.XDG_DATA_HOME || join(home, ".local/share"), "opencode/auth.json");
  const auth = parseSettings(authFile, env.OPENCODE_AUTH_CONTENT || read(authFile));
  const configured = tableOf(config.provider);
  const chosen = (agent.model ?? textOf(config.model))?.split("/")[0];

  const provider: Table = {};
  const logins: string[] = [];
  const urls: string[] = [];
  for (const id of new Set([configured, auth, PROVIDERS].flatMap(Object.keys).concat(chosen ?? []))) {
    const [own, saved] = [tableOf(configured[id]), tableOf(auth[id])];
    const options = tableOf(own.options);
    const [variable, usualUrl] = PROVIDERS[id] ?? [];
    const variables = [...(Array.isArray(own.env) ? own.env.map(String) : []), ...(variable ? [variable] : [])];
    const key = textOf(options.apiKey) ?? textOf(saved.key) ?? variables.map((name) => env[name]).find(Boolean);
    const fromEnv = id === "anthropic" || id === "openai" ? env[`${id.toUpperCase()}_BASE_URL`] : undefined;
    const url = textOf(options.baseURL) ?? textOf(own.api) ?? textOf(fromEnv) ?? usualUrl;
    const wanted = chosen === undefined || chosen === id;
    const inside = withoutCredentials(own);
    const swapped =
      saved.type === "oauth" || url === undefined ? undefined : relayedOptions(options, url, key, outside);
    if (id in configured || swapped) provider[id] = swapped ? { ...inside, options: swapped } : inside;
    if (swapped || !wanted) continue;
    if (saved.type === "oauth") {
      logins.push(id);
      urls.push(...(LOGIN_URLS[id] ?? []));
    }
    if (url !== undefined && (id === chosen || id in configured || logins.includes(id))) urls.push(url);
    else if (id === chosen && !logins.includes(id) && Object.keys(agent.env).length === 0) {
      const remedy = `give it \`options.baseURL\` and \`options.apiKey\` in opencode's settings, or put its credentials in the agent's \`env\` and its hosts in \`sandbox.hosts\``;
      throw cannotConfine(agent, `no relay knows the address of its provider \`${id}\`; ${remedy}`);
    }
  }

  const path = join(SETTINGS_ROOT, "opencode");
  const state = join(home, ".local/state/opencode");
  const links = extraDir ? pathsIn(extraDir, SHOWN) : {};
  const models = env.OPENCODE_MODELS_PATH || join(env.XDG_CACHE_HOME || join(home, ".cache"), "opencode/models.json");
  const catalog = read(models);
  const files = {
    "opencode.json": JSON.stringify({ ...withoutCredentials(config), provider }),
    ...(catalog && { "models.json": catalog }),
  };
  const login = env.OPENCODE_AUTH_CONTENT
    ? { files: { "auth.json": JSON.stringify(Object.fromEntries(logins.map((id) => [id, auth[id]]))) } }
    : { login: { file: authFile, fields: logins } };
  return {
    env: {
      // Both go to hosts that are not the model's.
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      ...settingsIn(env, VARIABLES),
      OPENCODE_CONFIG: join(path, "opencode.json"),
      OPENCODE_CONFIG_DIR: extraDir && path,
      OPENCODE_MODELS_PATH: catalog && join(path, "models.json"),
      OPENCODE_DB: join(state, "sessions.db"),
      ...{ OPENCODE_CONFIG_CONTENT: undefined, OPENCODE_AUTH_CONTENT: undefined },
      ...{ XDG_CONFIG_HOME: undefined, XDG_DATA_HOME: undefined },
    },
    urls,
    folders: [
      { path, files, links },
      ...(logins.length > 0 ? [{ path: join(home, ".local/share/opencode"), ...login }] : []),
    ],
    shown: [
      ...SHOWN.map((name) => ({ path: join(home, ".config/opencode", name), from: join(dir, name) })),
      ...[...Object.values(links), ...SHOWN_IN_HOME.map((name) => join(home, name))].map((each) => ({ path: each })),
    ],
    stateDirs: [state],
  };
}

/** A provider's options with a placeholder for each key; undefined if it has none. */
function relayedOptions(options: Table, url: string, key: string | undefined, { relay }: Outside): Table | undefined {
  const inside = withoutCredentials(options);
  let relayed = false;
  const swap = (secret: string): string => {
    const endpoint = relay({ url, key: secret });
    [inside.baseURL, relayed] = [endpoint.url, true];
    return endpoint.key;
  };
  if (key) inside.apiKey = swap(key);
  for (const [name, value] of Object.entries(tableOf(options.headers))) {
    if (isKeyHeader(name) && textOf(value))
      inside.headers = { ...tableOf(inside.headers), [name]: swap(String(value)) };
  }
  return relayed ? inside : undefined;
}

/** The user's settings from all their sources, with `{env:NAME}` and `{file:path}` filled in. */
function mergedConfig(dir: string, extraDir: string | undefined, { env, home, read }: Outside): Table {
  const files = [
    ...CONFIG_FILES.map((name) => join(dir, name)),
    ...(env.OPENCODE_CONFIG ? [resolve(env.OPENCODE_CONFIG)] : []),
    ...(extraDir ? CONFIG_FILES.map((name) => join(extraDir, name)) : []),
  ];
  const load = (source: string, text: string | undefined, base: string): Table => {
    const fill = (_key: string, value: unknown): unknown =>
      typeof value === "string"
        ? value.replace(/\{(env|file):([^}]+)\}/g, (_all, kind: string, name: string) =>
            kind === "env" ? (env[name] ?? "") : (read(resolveSetting(name, base, home))?.trim() ?? ""),
          )
        : value;
    return parseSettings(source, text, (jsonc) => JSON.parse(plainJson(jsonc), fill));
  };
  return [
    ...files.map((file) => load(file, read(file), dirname(file))),
    load("OPENCODE_CONFIG_CONTENT", env.OPENCODE_CONFIG_CONTENT, dir),
  ].reduce(merged);
}

/** Takes out comments, and then commas before a closing bracket. */
function plainJson(jsonc: string): string {
  return jsonc
    .replace(/("(?:[^"\\]|\\.)*")|\/\/[^\n]*|\/\*.*?\*\//gs, "$1")
    .replace(/("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/gs, "$1");
}

function merged(under: Table, over: Table): Table {
  const entries = Object.entries(over).map(([key, value]) => [
    key,
    isMap(value) ? merged(tableOf(under[key]), value) : value,
  ]);
  return { ...under, ...Object.fromEntries(entries) };
}
