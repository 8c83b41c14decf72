// Decides what an agent of any kind is given in a sandbox. No key that a relay holds is among it.
import { SHORTEST_SECRET } from "../../model/limits.ts";
import type { Env } from "../../process/environment.ts";
import type { AgentSettings } from "../settings.ts";
import { claudeNeeds } from "./claude.ts";
import { codexNeeds } from "./codex.ts";
import { MODEL_APIS, relayedEnv } from "./keys.ts";
import { cannotConfine, type Endpoint, type Needs, type Outside } from "./needs.ts";
import { opencodeNeeds } from "./opencode.ts";

interface ConfinedAgent extends Required<Omit<Needs, "stateDirs">> {
  /** Its `env` holds final values. */
  readonly agent: AgentSettings;
}

/** `agent.env` must be resolved already, and be part of `machine.env`. */
export function describeNeeds(agent: AgentSettings, machine: Outside): ConfinedAgent {
  const placeholders = new Map<string, string>();
  const relay = ({ url, key }: Endpoint): Endpoint => {
    if (!/^https?:/i.test(url) || !URL.canParse(url)) {
      throw cannotConfine(
        agent,
        "the base URL of its model is not an HTTP address; correct it in the agent's settings",
      );
    }
    const inside = machine.relay({ url, key });
    placeholders.set(key, inside.key);
    return inside;
  };
  const outside = { ...machine, relay };
  const known = MODEL_APIS.filter(({ keys }) => keys.some((name) => agent.env[name]));
  const relayed: Env = Object.assign(
    {},
    ...known.map((api) => relayedEnv(api, { ...machine.env, ...unnamed(api.keys, agent) }, outside)),
  );
  const { env: own, urls = [], folders = [], shown = [], stateDirs = [] } = needsOfKind(agent, outside);

  // The user may have the same key under another name too.
  const masked = (text: string): string =>
    [...placeholders].reduce(
      (rest, [key, placeholder]) => (key.length < SHORTEST_SECRET ? rest : rest.replaceAll(key, placeholder)),
      text,
    );
  const maskedAll = (texts: Env): Record<string, string> =>
    Object.fromEntries(
      Object.entries(texts).flatMap(([name, text]) => (text === undefined ? [] : [[name, masked(text)]])),
    );
  const all = Object.entries(maskedAll({ ...agent.env, ...relayed, ...own }));
  return {
    agent: { ...agent, env: Object.fromEntries(all.filter(([name]) => name in agent.env)), stateDirs },
    env: Object.fromEntries(all.filter(([name]) => !(name in agent.env))),
    urls: urls.filter((url) => URL.canParse(url)),
    folders: folders.map((folder) => ({ ...folder, files: maskedAll(folder.files ?? {}) })),
    shown,
  };
}

/** Takes away those of the variables that the agent's `env` does not name. */
function unnamed(names: readonly string[], { env }: AgentSettings): Env {
  return Object.fromEntries(names.map((name) => [name, env[name]]));
}

function needsOfKind(agent: AgentSettings, outside: Outside): Needs {
  if (agent.kind === "codex") return codexNeeds(agent, outside);
  if (agent.kind === "claude") return claudeNeeds(agent, outside);
  return agent.kind === "acp" && /\bopencode\b/.test(agent.command) ? opencodeNeeds(agent, outside) : { env: {} };
}
