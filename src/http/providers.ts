// The `provider` keys of every tracker and forge: the table of them, their checks, and their values.
import type { JsonObject } from "../model/json.ts";
import { didYouMean, type KeyPath } from "../model/problem.ts";
import { type Env, type Secrets, variableIn } from "../process/environment.ts";
import type { ApiClient, ApiClients, Service } from "./client.ts";
import { ProviderConfigError } from "./errors.ts";
import { isLoopback } from "./proxy.ts";
import type { Token } from "./token.ts";

/** One key under `provider`. Its value is text, or `$NAME` for a variable's. */
export interface ProviderKey {
  readonly description: string;
  /** Read when the key is left out, or names a variable that is not set. */
  readonly variable?: string;
  readonly default?: string;
  readonly optional?: true;
  readonly secret?: true;
  /** For a bad value, what it must be instead. The text never repeats the value, which may be a secret. */
  readonly check?: (value: string) => string | undefined;
}

const API_ADDRESS = "The address of the API.";
const REPO = "The repository, as `owner/name`.";
const TOKEN_COMMAND = {
  description: "A command that prints a token, for tokens that expire. It runs at the start, and again after a 401.",
  optional: true,
} as const;

export const PROVIDERS = {
  local: {},
  linear: {
    endpoint: { description: API_ADDRESS, default: "https://api.linear.app/graphql", check: checkAddress },
    api_key: token("LINEAR_API_KEY"),
    token_command: TOKEN_COMMAND,
    project_slug: { description: "The project's slug, which is in its address." },
    assignee: {
      description: "Only this user's issues are worked on: an id, or `me`.",
      variable: "LINEAR_ASSIGNEE",
      optional: true,
    },
  },
  github: {
    api_url: { description: API_ADDRESS, default: "https://api.github.com", check: checkSecureAddress },
    token: token("GITHUB_TOKEN"),
    token_command: TOKEN_COMMAND,
    repo: { description: REPO, variable: "GITHUB_REPO", check: checkRepo },
  },
  gitlab: {
    api_url: { description: API_ADDRESS, default: "https://gitlab.com/api/v4", check: checkSecureAddress },
    api_key: token("GITLAB_PAT"),
    token_command: TOKEN_COMMAND,
    project_path: {
      description: "The project, as `group/name` or its number.",
      variable: "GITLAB_PROJECT_PATH",
      check: checkProjectPath,
    },
  },
  gitea: {
    base_url: { description: "The server's address, such as `https://git.example.com`.", check: checkAddress },
    token: token("GITEA_TOKEN"),
    token_command: TOKEN_COMMAND,
    repo: { description: REPO, check: checkRepo },
  },
  jira: {
    base_url: {
      description: "The site's address, such as `https://acme.atlassian.net`.",
      variable: "JIRA_BASE_URL",
      check: checkSecureAddress,
    },
    api_url: {
      description: "The address of the API, where it is not `base_url`.",
      variable: "JIRA_API_URL",
      optional: true,
      check: checkSecureAddress,
    },
    email: { description: "The email address of the token's account.", variable: "JIRA_EMAIL" },
    api_token: token("JIRA_API_TOKEN"),
    token_command: TOKEN_COMMAND,
    project_key: { description: "The project's key, with which its issues' identifiers start." },
  },
  asana: {
    endpoint: { description: API_ADDRESS, default: "https://app.asana.com/api/1.0", check: checkSecureAddress },
    api_key: token("ASANA_PAT"),
    token_command: TOKEN_COMMAND,
    project_gid: {
      description: "The number in the project's address.",
      check: (value) => (/^\d+$/.test(value) ? undefined : "the number in the project's address"),
    },
  },
} as const satisfies Record<string, Record<string, ProviderKey>>;

export type ProviderKind = keyof typeof PROVIDERS;

/** Plain data. A `$NAME` in `provider` stays as written until the service is connected. */
export interface ProviderSettings<Kind extends ProviderKind = ProviderKind> {
  readonly kind: Kind;
  readonly provider: JsonObject;
}

/** The top-level key of the workflow that a `provider` is written under. Messages name it. */
export type Section = "tracker" | "forge";

/** A problem in a section of the workflow, before its place in the file is known. */
export interface SettingProblem {
  readonly severity: "error" | "warning";
  readonly code: string;
  /** Within the section. The last key may be one that is missing. */
  readonly path: KeyPath;
  readonly message: string;
}

export interface ConnectOptions {
  readonly env: Env;
  readonly clients: ApiClients;
}

/** What an adapter is built from. An adapter reads all its keys at once, so that a missing one is found early. */
export interface Connection<Kind extends ProviderKind> {
  /** A key's value. It throws a `ProviderConfigError` that says what to set; an optional key without one is empty. */
  provider(key: keyof (typeof PROVIDERS)[Kind] & string): string;
  /** It throws as `provider` does. */
  token(): Token;
  client(service: Omit<Service, "setting">): ApiClient;
}

/** Runs `token_command`, if there is one. */
export async function connectionTo(
  { kind, provider }: ProviderSettings,
  section: Section,
  { env, clients }: ConnectOptions,
): Promise<Omit<Connection<ProviderKind>, "provider"> & { provider(key: string): string }> {
  const read = (key: string): string => providerValue(kind, provider, key, env, section);
  const script = read("token_command");
  const printed = script === "" ? undefined : await clients.tokenFrom(script, `${section}.provider.token_command`);
  return {
    provider: read,
    token: () => printed ?? { value: read(secretKeyOf(kind) ?? "token") },
    client: (service) => clients.for({ ...service, setting: `${section}.provider` }),
  };
}

function secretKeyOf(kind: ProviderKind): string | undefined {
  return [...providerKeys(kind)].find(([, { secret }]) => secret)?.[0];
}

export function providerKeys(kind: ProviderKind): ReadonlyMap<string, ProviderKey> {
  return new Map(Object.entries<ProviderKey>(PROVIDERS[kind]));
}

export function providerValue(
  kind: ProviderKind,
  provider: JsonObject,
  name: string,
  env: Env,
  section: Section = "tracker",
): string {
  const key: Partial<ProviderKey> = providerKeys(kind).get(name) ?? {};
  const written = provider[name];
  const variable = written === undefined ? key.variable : variableIn(written);
  // An unset variable never stands for the default address: that would send a private server's token elsewhere.
  const found =
    variable === undefined ? (written ?? key.default) : (env[variable] ?? (key.variable && env[key.variable]));
  const value = String(found ?? "").trim();
  const setting = `\`${section}.provider.${name}\``;
  if (value === "") {
    if (key.optional || (key.secret && provider.token_command)) return value;
    const remedy = variable === undefined ? setting : `the variable ${variable}, or change ${setting}`;
    const code = key.secret ? "missing_tracker_secret" : "invalid_tracker_config";
    throw new ProviderConfigError(code, `the ${kind} ${section} has no ${name}: set ${remedy}`);
  }
  const expected = key.check?.(value);
  if (expected === undefined) return value;
  const source = variable === undefined ? setting : `${setting} (from ${variable})`;
  throw new ProviderConfigError("invalid_tracker_config", `${source} must be ${expected}`);
}

/** The credentials that must be kept from agents and out of logs. */
export function providerSecrets(settings: ProviderSettings, env: Env): Secrets {
  const variables = settings.kind === "gitlab" ? ["GITLAB_ACCESS_TOKEN"] : [];
  const literals: string[] = [];
  for (const [name, key] of providerKeys(settings.kind)) {
    if (!key.secret) continue;
    const written = settings.provider[name];
    const variable = variableIn(written);
    variables.push(...[key.variable, variable].filter((each) => each !== undefined));
    if (variable === undefined && written !== undefined) literals.push(String(written));
  }
  const values = [...variables.map((name) => env[name] ?? ""), ...literals].map((value) => value.trim());
  return { names: [...new Set(variables)], values: [...new Set(values)].filter((value) => value !== "") };
}

/** Checks the keys as they are written, without the environment. Of two entries for one key, the later wins. */
export function readProvider(
  kind: ProviderKind,
  section: Section,
  entries: readonly { name: string; value: unknown; path: KeyPath }[],
): { provider: JsonObject; problems: SettingProblem[] } {
  const keys = providerKeys(kind);
  const provider: Record<string, string> = {};
  const problems: SettingProblem[] = [];
  for (const { name, value, path } of entries) {
    if (value === undefined || value === null) continue;
    const known = name.replaceAll("-", "_");
    const key = keys.get(known);
    if (key === undefined) {
      const hint = keys.size === 0 ? `; set \`${section}.kind\` to use another` : didYouMean(name, keys.keys());
      problems.push(settingWarning("unknown_key", path, `the ${kind} ${section} ignores \`${name}\`${hint}`));
    } else if (typeof value !== "string" && typeof value !== "number") {
      provider[known] = "";
      problems.push(invalidSetting(path, `\`${name}\` must be text`));
    } else {
      provider[known] = String(value).trim();
      problems.push(...valueProblems(key, provider[known], path));
    }
  }
  const fixed = entries.find(({ name }) => name.replaceAll("-", "_") === secretKeyOf(kind));
  if (fixed && provider.token_command) {
    problems.push(invalidSetting(fixed.path, `\`token_command\` gives the token, so remove it or \`${fixed.name}\``));
  }
  for (const [name, key] of keys) {
    if (name in provider || key.optional || key.variable !== undefined || key.default !== undefined) continue;
    problems.push(invalidSetting(["provider", name], `the ${kind} ${section} needs \`${section}.provider.${name}\``));
  }
  return { provider, problems };
}

function valueProblems(key: ProviderKey, value: string, path: KeyPath): SettingProblem[] {
  if (variableIn(value) !== undefined) return [];
  const name = `\`${path.at(-1)}\``;
  if (value === "") return key.optional ? [] : [invalidSetting(path, `${name} is empty`)];
  const expected = key.check?.(value);
  if (expected !== undefined) return [invalidSetting(path, `${name} must be ${expected}`)];
  if (!key.secret) return [];
  const message = `${name} is a token written in the file, where agents can read it; write \`$${key.variable}\` and set that variable`;
  return [settingWarning("literal_tracker_secret", path, message)];
}

export function invalidSetting(path: KeyPath, message: string): SettingProblem {
  return { severity: "error", code: "invalid_tracker_config", path, message };
}

export function settingWarning(code: string, path: KeyPath, message: string): SettingProblem {
  return { severity: "warning", code, path, message };
}

/** Whether a token sent there is safe from others on the network. */
function isSecure(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

function token(variable: string): ProviderKey {
  const check = (value: string): string | undefined =>
    /^[ -~]+$/.test(value) ? undefined : "one line of plain ASCII; copy the token again";
  return { description: "The token for the API, best given as `$NAME`.", variable, secret: true, check };
}

function checkAddress(value: string): string | undefined {
  if (!/^https?:\/\//i.test(value) || !URL.canParse(value)) return "an address that starts with https://";
  const { username, password, search, hash } = new URL(value);
  return username || password || search || hash ? "an address with no user name, password, `?` or `#`" : undefined;
}

function checkSecureAddress(value: string): string | undefined {
  const expected = checkAddress(value);
  return expected ?? (isSecure(new URL(value)) ? undefined : "an https:// address, since the token is sent to it");
}

function checkRepo(value: string): string | undefined {
  return /^(?!\.+\/)[\w.-]+\/(?!\.+$)[\w.-]+$/.test(value) ? undefined : "written as owner/name";
}

function checkProjectPath(value: string): string | undefined {
  return /^(\d+|[\w.-]+(\/[\w.-]+)+)$/.test(value) ? undefined : "written as group/name, or be the project's number";
}
