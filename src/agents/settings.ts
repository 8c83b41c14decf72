import { join } from "node:path";
import * as z from "zod";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { didYouMean } from "../model/problem.ts";
import { shellWord } from "../model/text.ts";
import { HOUR_MS, MINUTE_MS } from "../model/time.ts";
import type { Price } from "../model/usage.ts";
import { isVariableName } from "../process/environment.ts";
import { type CodexBlock, type CodexPolicy, codexPolicy } from "./codex/settings.ts";

export { type CodexBlock, codexBlockSchema, codexBlockWarnings } from "./codex/settings.ts";

const KINDS = ["codex", "claude", "acp", "command"] as const;
export type AgentKind = (typeof KINDS)[number];

/** A command reports nothing as it works, so only its whole turn can be limited. */
const COMMAND_TIMEOUT_MS = HOUR_MS;
/** Claude Code and ACP agents do not report all that they wait for, such as a slow model call. */
const QUIET_TOOL_STALL_MS = 15 * MINUTE_MS;
const CODEX_READ_TIMEOUT_MS = 5000;
/** With a subscription login, Codex waits on the network before it starts a thread. */
const CODEX_START_TIMEOUT_MS = MINUTE_MS;

/** The names that `allowed_tools` takes, where they are a closed list. */
const TOOL_NAMES: Partial<Record<AgentKind, readonly string[]>> = {
  codex: ["shell", "edit", "web_search"],
  acp: ["read", "search", "edit", "delete", "move", "execute", "fetch", "think", "other"],
};

const SUITED_KINDS = [
  ["effort", ["codex", "claude", "acp"]],
  ["allowed_tools", ["codex", "claude", "acp"]],
  ["sandbox", ["codex"]],
  ["network", ["codex"]],
  ["price", ["codex", "acp"]],
] as const;

const text = z.string().trim().min(1, "must not be empty");
const envValue = z.union([z.string().regex(/^[^\0]*$/, "must not hold a NUL"), z.number(), z.boolean()]);

const dollars = z.number().nonnegative();
const priceSchema = z.strictObject({
  input: dollars.describe("For input that is not cached."),
  cached_input: dollars.optional().describe("For cached input. By default, the same as `input`."),
  output: dollars.describe("For output, reasoning included."),
});

/** One table of agents.toml. */
export const agentTableSchema = z
  .strictObject({
    kind: z
      .enum(KINDS, { error: ({ input }) => `must be one of ${listed(KINDS)}${didYouMean(String(input ?? ""), KINDS)}` })
      .describe("How Rostrum talks to the agent."),
    command: text
      .optional()
      .describe("The shell command that starts the agent. A leading `./` means the workflow's folder."),
    model: text.optional().describe("The model, by the agent's name for it. For kind `command`, only a label."),
    effort: text.optional().describe("The reasoning effort, by the agent's name for it, such as `high`."),
    timeout_ms: z.int().positive().max(MAX_TIMER_MS).optional().describe("How long one turn may take."),
    env: z
      .record(z.string(), envValue)
      .optional()
      .describe("Variables for the agent. A value of the form `$NAME` is read from Rostrum's environment."),
    allowed_tools: z.array(text).optional().describe("The only tools of its own that the agent may use."),
    sandbox: z
      .enum(["read-only", "workspace-write", "danger-full-access"])
      .optional()
      .describe("Codex only: what its commands may write."),
    network: z.boolean().optional().describe("Codex only: whether its sandboxed commands may use the network."),
    price: priceSchema.optional().describe("USD for a million tokens, for an agent that reports no cost."),
  })
  .superRefine((table, context) => {
    const { kind } = table;
    const refuse = (path: (string | number)[], message: string): void =>
      context.addIssue({ code: "custom", path, message });
    if (table.command === undefined && (kind === "acp" || kind === "command")) {
      const example = kind === "acp" ? "opencode acp" : "./agent.sh";
      refuse(["kind"], `an agent of kind \`${kind}\` needs a \`command\`, such as "${example}"`);
    }
    for (const [key, kinds] of SUITED_KINDS) {
      if (table[key] === undefined || kinds.some((suited) => suited === kind)) continue;
      refuse([key], `\`${key}\` has no effect on an agent of kind \`${kind}\`; it is for ${listed(kinds)}`);
    }
    if (table.network === false && table.sandbox === "danger-full-access") {
      refuse(["network"], "`danger-full-access` cannot close the network; use the sandbox `workspace-write`");
    }
    for (const name of Object.keys(table.env ?? {})) {
      if (!isVariableName(name)) refuse(["env", name], `\`${name}\` cannot be the name of a variable`);
    }
    const known = TOOL_NAMES[kind];
    for (const [index, name] of (table.allowed_tools ?? []).entries()) {
      if (known === undefined || known.includes(name)) continue;
      refuse(["allowed_tools", index], `kind \`${kind}\` has no tool \`${name}\`; its tools are ${listed(known)}`);
    }
  });

export type AgentTable = z.output<typeof agentTableSchema>;

interface CommonSettings {
  readonly name: string;
  readonly command: string;
  readonly model: string | null;
  readonly effort: string | null;
  /** As written: `$NAME` is resolved when the agent starts, so that no secret is stored or sent. */
  readonly env: Readonly<Record<string, string>>;
  readonly allowedTools: readonly string[] | null;
  /** The limit on a whole turn. */
  readonly timeoutMs: number | null;
  /** The limit on a time with no event at all. */
  readonly silenceMs: number | null;
  /** The limit on a time with no progress. */
  readonly stallMs: number | null;
  readonly price?: Price;
  /** In a sandbox: folders to make there before the agent starts. */
  readonly stateDirs?: readonly string[];
}

export interface CodexSettings extends CommonSettings {
  readonly kind: "codex";
  readonly policy: CodexPolicy;
  readonly readTimeoutMs: number;
  /** The limit on starting or resuming a thread. */
  readonly startTimeoutMs: number;
}

export type AgentSettings = CodexSettings | (CommonSettings & { readonly kind: Exclude<AgentKind, "codex"> });

/** Without a table, the agent is Codex as the `codex:` block describes it. */
export function resolveAgent(
  name: string,
  table: AgentTable | undefined,
  block: CodexBlock,
  workflowDir: string,
): AgentSettings {
  const own: AgentTable = table ?? { kind: "codex" };
  const { kind } = own;
  const usual = kind === "codex" ? block.command : "claude";
  const common = {
    name,
    command: own.command === undefined ? usual : resolveLocalCommand(own.command, workflowDir),
    model: own.model ?? null,
    effort: own.effort ?? null,
    env: Object.fromEntries(Object.entries(own.env ?? {}).map(([key, value]) => [key, String(value)])),
    allowedTools: own.allowed_tools ?? null,
    timeoutMs: own.timeout_ms ?? null,
    silenceMs: null,
    stallMs: null,
    price: own.price,
  };
  if (kind === "command") return { ...common, kind, timeoutMs: own.timeout_ms ?? COMMAND_TIMEOUT_MS };
  if (kind !== "codex") {
    const limits = own.timeout_ms === undefined && { stallMs: QUIET_TOOL_STALL_MS, silenceMs: HOUR_MS };
    return { ...common, kind, ...limits };
  }
  return {
    ...common,
    kind,
    silenceMs: block.turn_timeout_ms,
    stallMs: block.stall_timeout_ms > 0 ? block.stall_timeout_ms : null,
    policy: codexPolicy(block, own),
    readTimeoutMs: block.read_timeout_ms ?? CODEX_READ_TIMEOUT_MS,
    startTimeoutMs: block.read_timeout_ms ?? CODEX_START_TIMEOUT_MS,
  };
}

/** The file beside the workflow that the agent's command runs, if it runs one. */
export function localProgram({ command = "" }: AgentTable, workflowDir: string): string | null {
  const program = isLocalCommand(command) ? programOf(command) : null;
  return program === null ? null : join(workflowDir, program);
}

interface Abilities {
  /** It reports all the tokens that it uses. */
  readonly tokens: boolean;
  /** What they cost is sure to be known, from its reports or its `price`. */
  readonly cost: boolean;
  /** It can be kept from writing. */
  readonly readOnly: boolean;
  /** It can call tools on the host. */
  readonly tools: boolean;
  /** A turn knows of the turns before it. */
  readonly memory: boolean;
}

const ABILITIES: Record<AgentKind, Abilities> = {
  codex: { tokens: true, cost: false, readOnly: true, tools: true, memory: true },
  claude: { tokens: true, cost: true, readOnly: true, tools: true, memory: true },
  acp: { tokens: false, cost: false, readOnly: false, tools: true, memory: true },
  command: { tokens: false, cost: false, readOnly: false, tools: false, memory: false },
};

export function abilitiesOf({ kind, price }: AgentSettings): Abilities {
  const abilities = ABILITIES[kind];
  return price ? { ...abilities, cost: abilities.tokens } : abilities;
}

function listed(names: readonly string[]): string {
  return names.map((name) => `\`${name}\``).join(", ");
}

const WORD = String.raw`(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"[^"]*")+`;
const QUOTED = /\\(.)|'([^']*)'|"([^"]*)"/g;
const FIRST_PROGRAM = new RegExp(String.raw`^(?:[A-Za-z_]\w*=(?:${WORD})?\s+)*(?:exec\s+)?(${WORD})`);

/** The program that a shell command starts with, or null if only running the command would tell. */
export function programOf(command: string): string | null {
  const word = FIRST_PROGRAM.exec(command)?.[1];
  if (word === undefined || /^[~#]|^\w+=/.test(word)) return null;
  const expands = /[$`*?]/.test(word.replace(QUOTED, "$3"));
  return expands ? null : word.replace(QUOTED, "$1$2$3");
}

function isLocalCommand(command: string): boolean {
  return /^["']?\.\//.test(command);
}

/** Makes a command that starts with `./` run the program in `dir`, wherever it is started. */
function resolveLocalCommand(command: string, dir: string): string {
  return isLocalCommand(command) ? `${shellWord(dir)}/${command.replace("./", "")}` : command;
}
