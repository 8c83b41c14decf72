// Which hosts a project's package managers fetch from. Their settings are only read, since asking one can run the project's code.
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import { isMap } from "../../model/json.ts";
import type { Env } from "../../process/environment.ts";
import { addressOf, entryFor, parseHostRule } from "../../sandbox/hosts.ts";

export interface RegistrySources {
  readonly env: Env;
  readonly home: string;
  /** The project's folder, and those above it in the repository. */
  readonly folders: readonly string[];
  /** Whether the project has this file. */
  has(name: string): boolean;
  /** Empty if there is no such file. */
  text(path: string): string;
}

/** The public registries that serve their files from another host. */
const DOWNLOAD_HOSTS = new Map([
  ["registry.yarnpkg.com", "registry.npmjs.org"],
  ["pypi.org", "files.pythonhosted.org"],
  ["index.crates.io", "static.crates.io"],
  ["proxy.golang.org", "sum.golang.org"],
  ["rubygems.org", "index.rubygems.org"],
]);

/** Entries for `sandbox.hosts`. Of an address only the host and the port are kept, so never a login. */
export function registryHosts(sources: RegistrySources): string[] {
  const hosts = [node, python, rust, go, ruby]
    .flatMap((addresses) => addresses(sources))
    .map((address) => address.replace(/\$\{(\w+)\}/g, (_match, name: string) => sources.env[name] ?? ""))
    .map((address) => address.replace(/^sparse\+/, ""))
    // With a slash in a password, a URL's parser takes the user's name for the host.
    .map((address) => address.replace(/(?<=:\/\/)[^/@]*:(?!\d+\/)[^@]*@/, ""))
    .filter((address) => /^https?:\/\//i.test(address) && URL.canParse(address))
    .map((address) => entryFor(addressOf(new URL(address))))
    .filter((host) => parseHostRule(host)?.wildcard === false);
  return [...new Set(hosts.flatMap((host) => [host, DOWNLOAD_HOSTS.get(host) ?? host]))];
}

function node({ env, home, folders, has, text }: RegistrySources): string[] {
  if (!has("package.json")) return [];
  const all = (name: string): string => [...folders, home].map((folder) => text(join(folder, name))).join("\n");
  const global = env.NPM_CONFIG_GLOBALCONFIG ?? env.npm_config_globalconfig ?? "";
  const user = env.NPM_CONFIG_USERCONFIG ?? env.npm_config_userconfig ?? join(home, ".npmrc");
  const npmrc = [...folders.map((folder) => join(folder, ".npmrc")), user, global].map(text).join("\n");
  const usesYarn = has("yarn.lock");
  const yarnrc = usesYarn ? `${all(".yarnrc.yml")}\n${all(".yarnrc")}` : "";
  const bun = tomlOf(all("bunfig.toml"));
  const main = [
    ...(usesYarn ? [env.YARN_NPM_REGISTRY_SERVER, env.YARN_REGISTRY] : []),
    ...valuesOf(yarnrc, "npmRegistryServer:|registry "),
    ...[env.npm_config_registry, env.NPM_CONFIG_REGISTRY],
    ...[...textsAt(bun, "install", "registry"), ...textsAt(bun, "install", "registry", "url")],
    ...valuesOf(npmrc, " *registry *="),
  ].find(Boolean);
  return [
    main ?? (usesYarn ? "https://registry.yarnpkg.com" : "https://registry.npmjs.org"),
    ...valuesOf(npmrc, " *@[\\w.-]+:registry *="),
    ...valuesOf(yarnrc, " +npmRegistryServer:"),
  ];
}

const PYTHON_PROJECT = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt"];

function python({ env, home, folders: [dir = home], has, text }: RegistrySources): string[] {
  if (!PYTHON_PROJECT.some(has)) return [];
  const config = env.XDG_CONFIG_HOME || join(home, ".config");
  const project = tomlOf(text(join(dir, "pyproject.toml")));
  if (has("poetry.lock")) {
    const sources = valuesAt(project, ["tool", "poetry", "source", "*"]);
    const isPrimary = (source: unknown): boolean => !/supplemental|explicit/.test(textsAt(source, "priority").join());
    const replaced = sources.some((source) => isPrimary(source) && textsAt(source, "url").length > 0);
    const named = sources.some((source) => textsAt(source, "url").length === 0);
    return [...(replaced && !named ? [] : ["https://pypi.org"]), ...textsAt(sources, "*", "url")];
  }
  if (has("uv.lock")) {
    const files = [join(dir, "uv.toml"), join(config, "uv/uv.toml"), "/etc/uv/uv.toml"].map((path) =>
      tomlOf(text(path)),
    );
    const settings = [files[0], ...valuesAt(project, ["tool", "uv"]), ...files.slice(1)];
    const indexes = valuesAt(settings, ["*", "index", "*"]);
    const usual = indexes.filter((index) => isMap(index) && index.default === true);
    const main = [
      env.UV_DEFAULT_INDEX,
      env.UV_INDEX_URL,
      ...textsAt(usual, "*", "url"),
      ...textsAt(settings, "*", "index-url"),
    ];
    const extra = `${env.UV_INDEX ?? ""} ${env.UV_EXTRA_INDEX_URL ?? ""}`.split(/\s+/);
    return [
      ...[main.find(Boolean) ?? "https://pypi.org", ...extra].map((index) => index.replace(/^[\w-]+=/, "")),
      ...textsAt(
        indexes.filter((index) => !usual.includes(index)),
        "*",
        "url",
      ),
      ...textsAt(settings, "*", "extra-index-url", "*"),
    ];
  }
  const lists = PYTHON_PROJECT.flatMap((name) => (name.endsWith(".txt") ? text(join(dir, name)) : [])).join("\n");
  const files = [env.PIP_CONFIG_FILE ?? "", join(config, "pip/pip.conf"), join(home, ".pip/pip.conf"), "/etc/pip.conf"];
  const conf = files.map(text).join("\n");
  const main = [...valuesOf(lists, "-i |--index-url[ =]"), env.PIP_INDEX_URL, ...valuesOf(conf, "index[-_]url *[=:]")];
  // In pip.conf, a list goes on over indented lines.
  const listed = /^extra[-_]index[-_]url *[=:](.*(?:\n[ \t]+.*)*)/m.exec(conf)?.[1];
  return [
    main.find(Boolean) ?? "https://pypi.org",
    ...valuesOf(lists, "--extra-index-url[ =]"),
    ...(env.PIP_EXTRA_INDEX_URL ?? listed ?? "").split(/\s+/),
  ];
}

function rust({ env, home, folders, has, text }: RegistrySources): string[] {
  if (!has("Cargo.toml")) return [];
  const configs = [...folders.map((folder) => join(folder, ".cargo")), env.CARGO_HOME || join(home, ".cargo")]
    .map((folder) => text(join(folder, "config")) || text(join(folder, "config.toml")))
    .map(tomlOf);
  const [name] = textsAt(configs, "*", "source", "crates-io", "replace-with");
  const main = name === undefined ? ["https://index.crates.io"] : textsAt(configs, "*", "source", name, "registry");
  return [...main.slice(0, 1), ...textsAt(configs, "*", "registries", "*", "index")];
}

function go({ env, home, has, text }: RegistrySources): string[] {
  if (!has("go.mod")) return [];
  const file = text(env.GOENV || join(env.XDG_CONFIG_HOME || join(home, ".config"), "go/env"));
  return (env.GOPROXY || valuesOf(file, "GOPROXY=")[0] || "https://proxy.golang.org")
    .split(/[,|]/)
    .filter((proxy) => proxy !== "direct" && proxy !== "off")
    .map((proxy) => (proxy.includes("://") ? proxy : `https://${proxy}`));
}

function ruby({ home, folders: [dir = home], has, text }: RegistrySources): string[] {
  return has("Gemfile") ? valuesOf(text(join(dir, "Gemfile")), " *source[ (]") : [];
}

/** The word after `key`, a pattern, on each line that starts with it. */
function valuesOf(text: string, key: string): string[] {
  return [...text.matchAll(new RegExp(`^(?:${key})[ \\t]*["']?([^\\s"']+)`, "gm"))].flatMap(([, value]) => value ?? []);
}

/** A file that cannot be parsed sets nothing; its own package manager will say what is wrong. */
function tomlOf(text: string): unknown {
  try {
    return parseToml(text);
  } catch {
    return {};
  }
}

/** `*` stands for every key of a table, or every item of a list. */
function valuesAt(value: unknown, [key, ...rest]: readonly string[]): unknown[] {
  if (key === undefined) return [value];
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return entries.flatMap(([name, inner]) => (key === "*" || key === name ? valuesAt(inner, rest) : []));
}

function textsAt(value: unknown, ...path: string[]): string[] {
  return valuesAt(value, path).filter((found) => typeof found === "string");
}
