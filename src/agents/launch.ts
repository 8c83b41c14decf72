import { RostrumError } from "../model/error.ts";
import { excerpt, shellWord } from "../model/text.ts";
import { inShell, type Launch } from "../process/child.ts";
import { type ExecContext, variableIn } from "../process/environment.ts";
import { RUN_VARIABLES } from "../template/scope.ts";
import { type AgentKind, type AgentSettings, programOf } from "./settings.ts";

const INSTALL: Record<AgentKind, string> = {
  codex: "install Codex (npm install -g @openai/codex)",
  claude: "install Claude Code (npm install -g @anthropic-ai/claude-code)",
  acp: "install it",
  command: "install it",
};

/** The prefix under which a value of `env` is passed: a shell profile cannot overwrite it, and `ps` does not show it. */
const CARRIER = "ROSTRUM_CARRY_";

/** How to start an agent. `args` follow its command. Throws if its `env` names a variable that is not set. */
export function launchOf(settings: AgentSettings, context: ExecContext, args: readonly string[] = []): Launch {
  const login = settings.kind === "codex";
  const env = { ...context.env };
  // An outermost bash reads ~/.bashrc if its stdin looks like a socket, and so could bring a hidden variable back.
  const prelude = ["export SHLVL=2; "];
  for (const dir of settings.stateDirs ?? []) prelude.push(`mkdir -p ${shellWord(dir)}; `);
  // For a sandbox, the values have been resolved outside it.
  for (const [name, value] of Object.entries(context.sandbox ? settings.env : resolvedEnv(settings, context))) {
    env[CARRIER + name] = value;
    prelude.push(`export ${name}="$${CARRIER}${name}"; unset ${CARRIER}${name}; `);
  }
  const script = prelude.join("") + settings.command + (args.length > 0 ? ' "$@"' : "");
  return inShell(script, { ...context, env }, { login, args });
}

/** The agent's `env`, with each `$NAME` read from the context. Throws if one is not set there. */
export function resolvedEnv(settings: AgentSettings, context: ExecContext): Record<string, string> {
  const entries = Object.entries(settings.env);
  return Object.fromEntries(entries.map(([name, written]) => [name, resolveValue(written, settings, context)]));
}

function resolveValue(written: string, { name: agent }: AgentSettings, { env, hidden }: ExecContext): string {
  const name = variableIn(written);
  if (name === undefined) return written;
  if (hidden.includes(name)) {
    const why = "which holds a tracker's secret; give the agent a credential of its own";
    throw new RostrumError("agent_env_hidden", `the \`env\` of agent \`${agent}\` reads $${name}, ${why}`);
  }
  const value = env[name];
  if (value !== undefined) return value;
  // `doctor` starts an agent outside any run.
  if (RUN_VARIABLES.includes(name)) return "";
  const why = "which is not set; export it before starting Rostrum";
  throw new RostrumError("agent_env_missing", `the \`env\` of agent \`${agent}\` reads $${name}, ${why}`);
}

/** Why an agent's process is gone. `how` follows its name in a sentence. */
export function exitError(settings: AgentSettings, code: number | null, how: string, stderr: string): RostrumError {
  const lastLines = stderr.trim().split("\n").slice(-3).join("\n");
  const output = lastLines === "" ? "" : `: ${excerpt(lastLines)}`;
  if (code === 127 && how.startsWith("exited"))
    return notFoundError(settings, "needs a program that was not found", output);
  const hint = code === 126 ? "; make its program executable (chmod +x)" : "";
  return new RostrumError("agent_exit", `agent \`${settings.name}\` ${how}${output}${hint}`, { output });
}

/** `output` quotes what the shell printed, and follows `what` in the message. */
export function notFoundError(
  settings: AgentSettings,
  what = `cannot run \`${programOf(settings.command)}\``,
  output = "",
): RostrumError {
  const { name, kind } = settings;
  const message = `agent \`${name}\` ${what}${output}; ${INSTALL[kind]}, or correct the agent's \`command\``;
  return new RostrumError(kind === "codex" ? "codex_not_found" : "agent_not_found", message, { output });
}
