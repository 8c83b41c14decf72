// Decides which of the user's settings for git and package managers hold inside. Only known keys pass, since any other
// may hold a token. Pure.
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { isMap } from "../model/json.ts";
import type { Env } from "../process/environment.ts";

export interface SettingsFile {
  /** Where its program looks by default, from the home. */
  readonly name: string;
  /** Where the user's is, if a variable moves it. */
  readonly moved?: string;
  /** Throws if the text is malformed. */
  filter(text: string): string;
}

const NPM = /^(@[^\s:=]+:)?registry\s*=|^(cafile|strict-ssl|ignore-scripts|legacy-peer-deps|save-exact)\s*=/;
const YARN_1 = /^"?((@[^\s:]+:)?registry|cafile|strict-ssl)"?\s/;
const YARN = /^(npmRegistryServer|httpsCaFilePath|unsafeHttpWhitelist|enableScripts):/;
const PIP = /^\[[\w-]+\]\s*$|^((extra[-_])?index[-_]url|trusted[-_]host|cert|timeout)\s*[=:]/;
const GO = /^GO(PROXY|SUMDB|NOSUMDB|PRIVATE|NOPROXY|INSECURE)=/;
const CARGO =
  /^(source\.[^.]+\.(registry|replace-with)|registries\.[^.]+\.(index|protocol)|registry\.default|http\.cainfo)$/;
const UV = /^((pip\.)?(extra-)?index-url|index\.(name|url|default|explicit)|native-tls)$/;
const MISE = /^tools\.[^.]+(\.version)?$/;

export function settingsFiles(env: Env): SettingsFile[] {
  const under = (folder: string | undefined, name: string) => (folder ? join(folder, name) : undefined);
  const inConfig = (name: string) => ({ name: `.config/${name}`, moved: under(env.XDG_CONFIG_HOME, name) });
  const pip = inConfig("pip/pip.conf");
  return [
    { name: ".npmrc", moved: env.NPM_CONFIG_USERCONFIG || env.npm_config_userconfig, filter: keepLines(NPM, false) },
    { name: ".yarnrc", filter: keepLines(YARN_1, false) },
    { name: ".yarnrc.yml", filter: keepLines(YARN, true) },
    { name: ".pip/pip.conf", filter: keepLines(PIP, true) },
    { ...pip, moved: env.PIP_CONFIG_FILE || pip.moved, filter: keepLines(PIP, true) },
    { ...inConfig("go/env"), filter: keepLines(GO, false) },
    { ...inConfig("uv/uv.toml"), filter: keepToml(UV) },
    { ...inConfig("mise/config.toml"), filter: keepToml(MISE) },
    ...["config", "config.toml"].map((name) => ({
      name: `.cargo/${name}`,
      moved: under(env.CARGO_HOME, name),
      filter: keepToml(CARGO),
    })),
  ];
}

/** The files of certificates that filtered settings name. */
export function certificatesIn(text: string): string[] {
  const settings = text.matchAll(/^(?:cafile|cert|cainfo|httpsCaFilePath)[ =:]+"?(\/[^"\r\n]*)/gm);
  return [...settings].map(([, path = ""]) => path.trim());
}

/** Takes the login and the query out of each URL. */
function withoutLogins(text: string): string {
  return text.replace(/(:\/\/)[^\s/"]*@/g, "$1").replace(/(:\/\/[^\s?"']*)\?[^\s"']*/g, "$1");
}

/** With `continued`, an indented line belongs to the one above it. */
function keepLines(keys: RegExp, continued: boolean): (text: string) => string {
  return (text) =>
    withoutLogins(
      text
        .split(continued ? /\r?\n(?=\S)/ : /\r?\n\s*/)
        .flatMap((entry) => (keys.test(entry.trim()) ? `${entry.replace(/(^|\s)[#;].*/g, "").trim()}\n` : []))
        .join(""),
    );
}

function keepToml(keys: RegExp): (text: string) => string {
  const keep = (value: unknown, path: readonly string[]): unknown => {
    if (Array.isArray(value)) {
      const items = value.map((item) => keep(item, path)).filter((item) => item !== undefined);
      return items.length > 0 ? items : undefined;
    }
    if (isMap(value)) {
      const entries = Object.entries(value).map(([key, inner]) => [
        key,
        keep(inner, [...path, key.replaceAll(".", "_")]),
      ]);
      const kept = entries.filter(([, inner]) => inner !== undefined);
      return kept.length > 0 ? Object.fromEntries(kept) : undefined;
    }
    if (!keys.test(path.join("."))) return undefined;
    return typeof value === "string" ? withoutLogins(value) : value;
  };
  return (text) => stringify(keep(parse(text), []) ?? {});
}

/** What decides how git reads a repository and compares its files. */
const REPOSITORY_KEYS = [
  /^core\.(?!askpass|sshcommand|gitproxy|fsmonitor|hookspath|editor|pager)\w+$/,
  /^(extensions|index|feature|status|diff|log)\.\w+$/,
  /^remote\..+\.(url|fetch|promisor|partialclonefilter)$/,
  /^branch\..+\.(remote|merge)$/,
  /^submodule\.(.+\.)?(url|active|ignore|branch)$/,
  /^filter\.lfs\.\w+$|^lfs\.repositoryformatversion$/,
  /^user\.(name|email)$/,
];
const USER_KEYS = [/^user\.(name|email)$|^core\.(autocrlf|eol)$|^filter\.lfs\.\w+$|^init\.defaultbranch$/];

/** `listed` is what `git config --list -z` prints. */
export function repositoryConfig(listed: string): { text: string; isWhole: boolean } {
  const kept = gitEntries(listed, REPOSITORY_KEYS);
  return { text: configText(kept), isWhole: kept.map((entry) => `${entry}\0`).join("") === listed };
}

export function userGitConfig(listed: string): string {
  return configText([
    ...gitEntries(listed, USER_KEYS),
    // Inside, the files of every other user belong to nobody.
    "safe.directory\n*",
    // Git LFS writes to its store even to compare a file.
    "lfs.storage\n/tmp/.git-lfs",
  ]);
}

function gitEntries(listed: string, keys: readonly RegExp[]): string[] {
  return listed
    .split("\0")
    .filter((entry) => keys.some((key) => key.test(entry.split("\n", 1)[0] ?? "")))
    .map(withoutLogins);
}

function configText(entries: readonly string[]): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  return entries
    .map((entry) => {
      const [, section, subsection, key, value] =
        /^([^.]+)\.(?:([^\n]*)\.)?([^.\n]+)(?:\n([\s\S]*))?$/.exec(entry) ?? [];
      const header = subsection === undefined ? section : `${section} ${quote(subsection)}`;
      return `[${header}]\n\t${key}${value === undefined ? "" : ` = ${quote(value)}`}\n`;
    })
    .join("");
}
