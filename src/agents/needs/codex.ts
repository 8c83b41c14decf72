// What Codex needs in a sandbox.
import { join, resolve } from "node:path";
import { parse, stringify } from "smol-toml";
import { isWithin, resolveSetting } from "../../model/paths.ts";
import type { CodexSettings } from "../settings.ts";
import { isKeyHeader, OPENAI, settingsIn, withoutCredentials } from "./keys.ts";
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

const SHOWN = ["AGENTS.md", "AGENTS.override.md", "agents", "hooks", "hooks.json", "prompts", "rules", "skills"];
const FILE_SETTINGS = ["model_instructions_file", "model_catalog_json"];
const LOGIN_FIELDS = ["auth_mode", "tokens", "last_refresh"];
const LOGIN_URLS = ["https://chatgpt.com", "https://auth.openai.com"];
const LOCAL_PROVIDERS: Record<string, string> = { ollama: "http://localhost:11434", lmstudio: "http://localhost:1234" };
const VARIABLES = /^(CODEX_(?!HOME$|SANDBOX|THREAD_ID)|OPENAI_(ORGANIZATION|PROJECT)$|RUST_LOG$)/;

export function codexNeeds(agent: CodexSettings, outside: Outside): Needs {
  const { env, home, read, relay } = outside;
  const dir = resolve(env.CODEX_HOME || join(home, ".codex"));
  const [configFile, authFile] = [join(dir, "config.toml"), join(dir, "auth.json")];
  const config = parseSettings(configFile, read(configFile), parse);
  const auth = parseSettings(authFile, read(authFile));
  const providers = tableOf(config.model_providers);
  const chosen = textOf(
    tableOf(tableOf(config.profiles)[String(config.profile)]).model_provider ?? config.model_provider,
  );
  const provider = tableOf(providers[chosen ?? "openai"]);
  const usesAccount = chosen === undefined || chosen === "openai" || provider.requires_openai_auth === true;
  const subscribed = usesAccount && Boolean(auth.tokens) && auth.auth_mode !== "apikey";
  const accountKey = subscribed ? undefined : textOf(auth.OPENAI_API_KEY);
  if (chosen === "amazon-bedrock" || provider.auth !== undefined) {
    throw cannotConfine(
      agent,
      `no relay can sign in to its provider \`${chosen}\`; use a provider with an \`env_key\``,
    );
  }
  if (usesAccount && !subscribed && !accountKey && /keyring|auto/.test(String(config.cli_auth_credentials_store))) {
    const remedy = `set \`cli_auth_credentials_store = "file"\` in ${configFile} and run \`codex login\``;
    throw cannotConfine(agent, `its login is in the system's keyring; ${remedy}`);
  }

  const accountUrl = textOf(provider.base_url ?? config.openai_base_url) ?? env.OPENAI_BASE_URL ?? OPENAI.url;
  const account = usesAccount && accountKey ? relay({ url: accountUrl, key: accountKey }) : undefined;
  const relayed = Object.fromEntries(
    Object.entries(providers).map(([id, each]) => [id, relayedProvider(tableOf(each), outside)]),
  );
  const own = relayed[chosen ?? ""];
  if (account && own && own.base_url === provider.base_url) own.base_url = account.url;
  const isRelayed = account !== undefined || own?.base_url !== provider.base_url;
  const direct = usesAccount ? accountUrl : (textOf(provider.base_url) ?? LOCAL_PROVIDERS[chosen ?? ""]);

  const files = FILE_SETTINGS.flatMap((name) => {
    const path = textOf(config[name]);
    return path ? [[name, resolveSetting(path, dir, home)] as const] : [];
  });
  const isOurs = ([path]: [string, unknown]): boolean => outside.projectDirs.some((own) => isWithin(own, path));
  const state = join(home, ".local/state/codex");
  const inside = {
    analytics: { enabled: false },
    ...withoutCredentials(config),
    ...Object.fromEntries(files),
    ...(account && { openai_base_url: account.url }),
    model_providers: relayed,
    projects: Object.fromEntries(Object.entries(tableOf(config.projects)).filter(isOurs)),
    // Codex would fetch its catalogs of plugins and apps from hosts that are not the model's.
    features: { plugins: false, apps: false, ...tableOf(config.features) },
    check_for_update_on_startup: false,
    cli_auth_credentials_store: "file",
    sqlite_home: state,
    log_dir: join(state, "log"),
  };
  const path = join(SETTINGS_ROOT, "codex");
  const links = pathsIn(dir, SHOWN);
  const shown = [...Object.values(links), join(home, ".agents/skills"), ...files.map(([, file]) => file)];
  return {
    env: { ...settingsIn(env, VARIABLES), CODEX_HOME: path, CODEX_SQLITE_HOME: state },
    urls: [
      ...(isRelayed || direct === undefined ? [] : [direct]),
      ...(subscribed ? [...LOGIN_URLS, ...[textOf(config.chatgpt_base_url) ?? []].flat()] : []),
    ],
    folders: [
      {
        path,
        files: {
          "config.toml": stringify(inside),
          ...(account && { "auth.json": JSON.stringify({ OPENAI_API_KEY: account.key }) }),
        },
        links: { ...links, sessions: join(state, "sessions") },
        ...(subscribed && { login: { file: authFile, fields: LOGIN_FIELDS } }),
      },
    ],
    shown: shown.map((each) => ({ path: each })),
    stateDirs: [join(state, "sessions")],
  };
}

/** One of `model_providers`, with a placeholder wherever it has or names a key. */
function relayedProvider(provider: Table, { env, relay }: Outside): Table {
  const inside = withoutCredentials({ ...provider, env_http_headers: {} });
  const swap = (key: string): string => {
    const endpoint = relay({ url: textOf(provider.base_url) ?? OPENAI.url, key });
    inside.base_url = endpoint.url;
    return endpoint.key;
  };
  const variable = textOf(provider.env_key);
  const key = variable ? env[variable] : textOf(provider.experimental_bearer_token);
  if (key) inside.experimental_bearer_token = swap(key);
  // Codex then says which variable is missing.
  else if (variable) inside.env_key = variable;
  const fromEnv = Object.entries(tableOf(provider.env_http_headers)).map(([name, from]) => [name, env[String(from)]]);
  const headers: Table = { ...tableOf(provider.http_headers), ...Object.fromEntries(fromEnv) };
  const keys = Object.entries(headers).flatMap(([name, value]) =>
    isKeyHeader(name) && typeof value === "string" && value !== "" ? [[name, swap(value)]] : [],
  );
  inside.http_headers = { ...withoutCredentials(headers), ...Object.fromEntries(keys) };
  return inside;
}
