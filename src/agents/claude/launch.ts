import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isVariableName } from "../../process/environment.ts";
import { type AgentListener, type AgentProcess, startAgentProcess } from "../agent-process.ts";
import { CLIENT_INFO, type ConnectionOptions } from "../connection.ts";
import { launchOf } from "../launch.ts";
import type { SessionOptions } from "../session.ts";
import type { AgentSettings } from "../settings.ts";
import { projectPlugin, writePlugin } from "./project-plugin.ts";

const STREAMING = [
  "--print",
  "--input-format=stream-json",
  "--output-format=stream-json",
  "--verbose",
  "--include-partial-messages",
];
const READING_TOOLS = ["Read", "Grep", "Glob"];
/** These wait for a person, leave the workspace or go on after the turn. */
const INTERACTIVE_TOOLS = [
  "AskUserQuestion",
  "EnterPlanMode",
  "EnterWorktree",
  "ScheduleWakeup",
  "Monitor",
  "Workflow",
];

const CLAUDE_ENV = {
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
  CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1",
  CLAUDE_CODE_DISABLE_CRON: "1",
  CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1",
};

type LaunchOptions = Pick<SessionOptions, "context" | "readOnly" | "replySchema" | "tools" | "title">;

function argumentsOf(settings: AgentSettings, options: LaunchOptions, resumeId: string | undefined): string[] {
  const { context, readOnly, replySchema, tools, title } = options;
  const own = ownTools(settings.allowedTools, readOnly);
  const server = CLIENT_INFO.name;
  const hosted = tools.length > 0;
  const flags = {
    // The repository's settings could run hooks and widen permissions. Adding its folder brings back CLAUDE.md,
    // which a reviewer must not take from the work that it reviews.
    "setting-sources": "user",
    "add-dir": readOnly ? null : context.cwd,
    "permission-mode": own === null ? "acceptEdits" : "dontAsk",
    tools: own && [...new Set(own.map(toolOfRule))].filter((name) => !name.startsWith("mcp__")).join(","),
    allowedTools: [...(own ?? ["Bash"]), ...(hosted ? [`mcp__${server}`] : [])].join(",") || null,
    disallowedTools: INTERACTIVE_TOOLS.join(","),
    "mcp-config": hosted ? JSON.stringify({ mcpServers: { [server]: { type: "sdk", name: server } } }) : null,
    "json-schema": replySchema && JSON.stringify(replySchema),
    model: settings.model,
    effort: settings.effort,
    name: title?.replaceAll("\0", "").slice(0, 200),
    resume: resumeId,
  };
  const given = Object.entries(flags).flatMap(([flag, value]) =>
    typeof value === "string" ? `--${flag}=${value}` : [],
  );
  return [...STREAMING, ...given, ...(readOnly ? ["--strict-mcp-config"] : [])];
}

/** Permission rules, or null for all of Claude Code's tools. */
function ownTools(allowed: readonly string[] | null, readOnly: boolean): readonly string[] | null {
  if (!readOnly) return allowed;
  return allowed?.filter((rule) => READING_TOOLS.includes(toolOfRule(rule))) ?? READING_TOOLS;
}

/** `Bash(npm test:*)` is a rule for `Bash`. */
function toolOfRule(rule: string): string {
  return rule.replace(/\(.*/s, "");
}

/** Claude Code's shell reads the user's profile and then `CLAUDE_ENV_FILE`, where we unset the hidden variables. */
export function startClaude(
  settings: AgentSettings,
  options: ConnectionOptions & AgentListener,
  resumeId: string | undefined,
): AgentProcess {
  const { context, readOnly, onEvent } = options;
  const plugin = readOnly
    ? new Map<string, string>()
    : projectPlugin(context.cwd, (message) => onEvent({ type: "notice", message }));
  const names = context.hidden.filter((name) => isVariableName(name) && !(name in settings.env));
  const args = argumentsOf(settings, options, resumeId);
  const env: Record<string, string | undefined> = { ...CLAUDE_ENV, ...context.env };
  const start = (): AgentProcess => startAgentProcess(settings, launchOf(settings, { ...context, env }, args), options);
  if (names.length === 0 && plugin.size === 0) return start();

  const dir = mkdtempSync(join(context.sandbox?.sharedDir ?? tmpdir(), "rostrum-claude-"));
  const removeDir = (): void => rmSync(dir, { recursive: true, force: true });
  try {
    if (plugin.size > 0) {
      writePlugin(join(dir, "plugin"), plugin);
      args.push(`--plugin-dir=${join(dir, "plugin")}`);
    }
    if (names.length > 0) {
      env.ROSTRUM_CLAUDE_ENV_FILE = env.CLAUDE_ENV_FILE;
      env.CLAUDE_ENV_FILE = join(dir, "env.sh");
      const sourceUsersFile = '[ -z "$ROSTRUM_CLAUDE_ENV_FILE" ] || . "$ROSTRUM_CLAUDE_ENV_FILE"';
      writeFileSync(env.CLAUDE_ENV_FILE, `${sourceUsersFile}\nunset ${names.join(" ")}\n`);
    }
    const agentProcess = start();
    void agentProcess.exited.then(removeDir);
    return agentProcess;
  } catch (error) {
    removeDir();
    throw error;
  }
}
