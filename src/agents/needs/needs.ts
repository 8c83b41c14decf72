// What an agent needs in order to work in a sandbox, as data.
import { join } from "node:path";
import { messageOf, RostrumError } from "../../model/error.ts";
import { isMap } from "../../model/json.ts";
import type { Env } from "../../process/environment.ts";
import type { AgentSettings } from "../settings.ts";

/** Where an agent finds the copy of its settings. It is the same in every run, since agents store paths below it. */
export const SETTINGS_ROOT = "/run/rostrum";

export type Table = Record<string, unknown>;

export interface Endpoint {
  readonly url: string;
  readonly key: string;
}

/** The user's side of the sandbox. Describing an agent's needs touches the machine only through this. */
export interface Outside {
  /** Rostrum's variables, and over them the agent's `env`. */
  readonly env: Env;
  readonly home: string;
  /** The workspace and the workflow's folder. */
  readonly projectDirs: readonly string[];
  /** Undefined if there is no such file. */
  read(path: string): string | undefined;
  /** Keeps the key outside, and gives the address and the placeholder to use instead. */
  relay(endpoint: Endpoint): Endpoint;
}

/** A folder that is made anew for each session, and that only the agent sees. */
interface SettingsFolder {
  readonly path: string;
  /** Texts, by name. */
  readonly files?: Readonly<Record<string, string>>;
  /** Paths inside the sandbox, by name. */
  readonly links?: Readonly<Record<string, string>>;
  readonly login?: Login;
}

/** A subscription's login: some fields of a JSON file of the user's, which the agent rewrites when it renews a token. */
export interface Login {
  readonly file: string;
  readonly fields: readonly string[];
}

export interface Needs {
  /** These outrank the agent's `env`. Undefined takes a variable away. */
  readonly env: Env;
  /** Addresses that the agent calls without a relay. */
  readonly urls?: readonly string[];
  readonly folders?: readonly SettingsFolder[];
  /** The user's skills, instructions and the like, which are shown read-only. `from` is where one is outside. */
  readonly shown?: readonly { readonly path: string; readonly from?: string }[];
  /** Folders in the sandbox's home that must exist, where the agent keeps its sessions. */
  readonly stateDirs?: readonly string[];
}

export function cannotConfine({ name }: AgentSettings, why: string): RostrumError {
  return new RostrumError("agent_not_confinable", `agent \`${name}\` cannot work in the sandbox: ${why}`);
}

export function tableOf(value: unknown): Table {
  return isMap(value) ? value : {};
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Empty if there is no text. The error leaves out the parser's excerpt, which could hold a key. */
export function parseSettings(source: string, text = "", parse: (text: string) => unknown = JSON.parse): Table {
  try {
    return text.trim() === "" ? {} : tableOf(parse(text.replace(/^\uFEFF/, "")));
  } catch (error) {
    const place = isMap(error) && "line" in error ? `line ${error.line}` : /position \d+/.exec(messageOf(error))?.[0];
    const message = `${source} has a syntax error${place ? ` at ${place}` : ""}; correct it`;
    throw new RostrumError("agent_not_confinable", message);
  }
}

/** The paths of these names in a folder, by name. */
export function pathsIn(dir: string, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, join(dir, name)]));
}
