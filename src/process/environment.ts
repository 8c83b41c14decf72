import type { Server } from "node:net";
import { SHORTEST_SECRET } from "../model/limits.ts";
import type { Launch } from "./child.ts";

export type Env = Readonly<Record<string, string | undefined>>;

/** Where a command runs and what it may see. */
export interface ExecContext {
  readonly cwd: string;
  readonly env: Env;
  /** Variables that must stay unset, even if a shell profile exports them. */
  readonly hidden: readonly string[];
  /** Absent outside a sandbox. */
  readonly sandbox?: SandboxAccess;
}

export interface SandboxAccess {
  /** Makes a launch run inside. */
  enter(launch: Launch): Launch;
  /** What Rostrum writes in this folder can be read inside, at the same path. */
  readonly sharedDir: string;
  /** A server of this process's that listens on a free port of the sandbox's loopback. The caller closes it. */
  listen(): Promise<Server>;
}

/** Credentials, by the variables that hold them and by their values. */
export interface Secrets {
  readonly names: readonly string[];
  readonly values: readonly string[];
}

/**
 * Lists the owners of a process. Descendants inherit it, so they can be found after they have left their process
 * group or outlived us. It is a list because an agent may itself run Rostrum.
 */
export const OWNERS = "ROSTRUM_OWNERS";

/** `owner` must be unique on this machine and hold neither a comma nor white space. */
export function ownedBy(env: Env, owner: string): Env {
  return { ...env, [OWNERS]: env[OWNERS] ? `${env[OWNERS]},${owner}` : owner };
}

/** Whether a shell takes this as a variable's name, so that it is safe to write into a script. */
export function isVariableName(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name);
}

/** The variable that a value such as `$NAME` refers to. */
export function variableIn(value: unknown): string | undefined {
  const match = typeof value === "string" ? /^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})$/.exec(value) : null;
  return match?.[1] ?? match?.[2];
}

/** The context for code that a model wrote. Any variable that holds a secret's value is withheld too. */
export function withoutSecrets(cwd: string, env: Env, secrets: Secrets): ExecContext {
  const holds = (text: string, secret: string): boolean =>
    secret.length < SHORTEST_SECRET ? text === secret : text.includes(secret);
  const aliases = Object.keys(env).filter((name) => secrets.values.some((secret) => holds(env[name] ?? "", secret)));
  const hidden = [...new Set([...secrets.names, ...aliases])];
  return { cwd, hidden, env: Object.fromEntries(Object.entries(env).filter(([name]) => !hidden.includes(name))) };
}
