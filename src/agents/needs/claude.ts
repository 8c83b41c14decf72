// What Claude Code needs in a sandbox.
import { join, resolve } from "node:path";
import type { Env } from "../../process/environment.ts";
import type { AgentSettings } from "../settings.ts";
import { ANTHROPIC, relayedEnv, settingsIn, withoutCredentials } from "./keys.ts";
import {
  cannotConfine,
  type Needs,
  type Outside,
  parseSettings,
  pathsIn,
  SETTINGS_ROOT,
  tableOf,
  textOf,
} from "./needs.ts";

const SHOWN = ["CLAUDE.md", "agents", "commands", "hooks", "output-styles", "plugins", "rules", "skills"];
const LOGIN_URLS = ["https://api.anthropic.com", "https://platform.claude.com", "https://claude.ai"];
const CLOUDS = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
const VARIABLES =
  /^(ANTHROPIC_|CLAUDE_CODE_|DISABLE_|MCP_|BASH_\w+_(MS|LENGTH)$|MAX_\w+_TOKENS$|API_TIMEOUT_MS$|ENABLE_TOOL_SEARCH$)/;
/** These would lead round the gateway, or to folders that the sandbox does not have. */
const OUTSIDE_ONLY = /^((https?|all|no)_proxy|CLAUDE_CONFIG_DIR|CLAUDE_CODE_TMPDIR|TMPDIR)$/i;

export function claudeNeeds(agent: AgentSettings, outside: Outside): Needs {
  const { home, read } = outside;
  const chosenDir = outside.env.CLAUDE_CONFIG_DIR;
  const dir = resolve(chosenDir || join(home, ".claude"));
  const load = (file: string) => parseSettings(file, read(file));
  const { apiKeyHelper, ...settings } = load(join(dir, "settings.json"));
  // Most of this file is the history of the user's projects.
  const { primaryApiKey, oauthAccount, mcpServers } = load(join(chosenDir ? dir : home, ".claude.json"));
  const written = Object.fromEntries(
    Object.entries(tableOf(settings.env)).map(([name, value]) => [name, String(value)]),
  );
  const env: Env = { ...outside.env, ...written };

  const cloud = CLOUDS.find((name) => /^(1|true|yes|on)$/i.test(env[name] ?? ""));
  if (cloud !== undefined && !(cloud in agent.env)) {
    const remedy =
      "put that variable and the credentials in the agent's `env`, and the cloud's hosts in `sandbox.hosts`";
    throw cannotConfine(agent, `with ${cloud}, no relay can keep its credentials outside; to let them in, ${remedy}`);
  }
  const hasKey = ANTHROPIC.keys.some((name) => env[name]);
  if (apiKeyHelper !== undefined && !hasKey && !cloud) {
    throw cannotConfine(agent, "its `apiKeyHelper` would bring the key inside; set ANTHROPIC_API_KEY instead");
  }
  const loginFile = join(dir, ".credentials.json");
  const subscribed = !hasKey && !cloud && load(loginFile).claudeAiOauth !== undefined;
  const keyed = hasKey || subscribed ? env : { ...env, ANTHROPIC_API_KEY: textOf(primaryApiKey) };
  const relayed = relayedEnv(ANTHROPIC, keyed, outside);
  const portable = (all: Env): Env =>
    Object.fromEntries(Object.entries(all).filter(([name]) => !OUTSIDE_ONLY.test(name)));

  const inside = {
    ...withoutCredentials(settings),
    env: { ...withoutCredentials(portable(written)), ...relayed },
    sandbox: { enabled: false },
  };
  // Without this, a person who attaches is asked to log in, and about the relay's key, which is known by its last characters.
  const setUp = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: relayed.ANTHROPIC_API_KEY ? [relayed.ANTHROPIC_API_KEY.slice(-20)] : [] },
  };
  const path = join(SETTINGS_ROOT, "claude");
  const projects = join(home, ".local/state/claude/projects");
  const links = pathsIn(dir, SHOWN);
  const direct = relayed.ANTHROPIC_BASE_URL || cloud ? [] : [env.ANTHROPIC_BASE_URL || ANTHROPIC.url];
  return {
    env: {
      // Updates and telemetry go to hosts that are not the model's.
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      ...portable(settingsIn(outside.env, VARIABLES)),
      ...relayed,
      CLAUDE_CONFIG_DIR: path,
    },
    urls: [...direct, ...(subscribed ? LOGIN_URLS : [])],
    folders: [
      {
        path,
        files: {
          "settings.json": JSON.stringify(inside),
          ".claude.json": JSON.stringify({
            ...withoutCredentials({ mcpServers, ...(subscribed && { oauthAccount }) }),
            ...setUp,
          }),
        },
        links: { ...links, projects },
        ...(subscribed && { login: { file: loginFile, fields: ["claudeAiOauth"] } }),
      },
    ],
    shown: Object.values(links).map((each) => ({ path: each })),
    stateDirs: [projects],
  };
}
