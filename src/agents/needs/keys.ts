// Tells credentials from settings, and swaps the model keys that are widely known for a relay's placeholders.
import { isMap } from "../../model/json.ts";
import type { Env } from "../../process/environment.ts";
import type { Outside, Table } from "./needs.ts";

interface ModelApi {
  readonly keys: readonly string[];
  /** The variables that give its address. */
  readonly bases: readonly string[];
  readonly url: string;
}

export const ANTHROPIC: ModelApi = {
  keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
  bases: ["ANTHROPIC_BASE_URL"],
  url: "https://api.anthropic.com",
};
export const OPENAI: ModelApi = {
  keys: ["OPENAI_API_KEY", "CODEX_API_KEY"],
  bases: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
  url: "https://api.openai.com/v1",
};
const GEMINI: ModelApi = {
  keys: ["GEMINI_API_KEY"],
  bases: ["GOOGLE_GEMINI_BASE_URL"],
  url: "https://generativelanguage.googleapis.com",
};
export const MODEL_APIS = [ANTHROPIC, OPENAI, GEMINI];

/** The variables that send an API's calls through a relay; none if `env` has no key for it. */
export function relayedEnv({ keys, bases, url }: ModelApi, env: Env, { relay }: Outside): Env {
  const base = bases.map((name) => env[name]).find(Boolean) ?? url;
  const swapped: Record<string, string> = {};
  for (const name of keys) {
    const key = env[name];
    if (!key) continue;
    const inside = relay({ url: base, key });
    swapped[name] = inside.key;
    for (const each of bases) swapped[each] = inside.url;
  }
  return swapped;
}

const SECRET_NAME = /(key|token|secret|password|passwd|passphrase|credentials?|authorization|cookie|headers|[_-]pat)$/i;
const LOGIN_IN_URL = /:\/\/[^/\s@]+@|[?&][\w-]*(key|token|secret)=/i;
/** A permission rule such as `"*.key": "deny"` is named like a credential, and must not be lost. */
const PERMISSION = /^(allow|ask|deny|none|read|write)$/;

function isSecret(name: string, value: unknown): boolean {
  return typeof value === "string" && !PERMISSION.test(value) && (SECRET_NAME.test(name) || LOGIN_IN_URL.test(value));
}

/** The variables whose names match, less those that look like credentials. */
export function settingsIn(env: Env, names: RegExp): Env {
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => names.test(name) && !isSecret(name, value)));
}

/** A copy without the texts that look like credentials, at any depth, such as the token of an MCP server. */
export function withoutCredentials(settings: Table): Table {
  const clean = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(clean);
    return isMap(value) ? withoutCredentials(value) : value;
  };
  const kept = Object.entries(settings).filter(([name, value]) => !isSecret(name, value));
  return Object.fromEntries(kept.map(([name, value]) => [name, clean(value)]));
}

/** The headers in which a relay can put a key. */
export function isKeyHeader(name: string): boolean {
  return /^(authorization|(x-|x-goog-)?api-key)$/i.test(name);
}
