// Gives an agent what it needs in a sandbox: its variables, a copy of its settings, and a way to its model.
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { codexLimits } from "../agents/codex/settings.ts";
import { resolvedEnv } from "../agents/launch.ts";
import { describeNeeds } from "../agents/needs/describe.ts";
import type { Needs } from "../agents/needs/needs.ts";
import type { AgentSettings } from "../agents/settings.ts";
import { isWithin } from "../model/paths.ts";
import type { ExecContext } from "../process/environment.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { addressOf, entryFor } from "./hosts.ts";
import { copyLogin } from "./login-copy.ts";
import type { Mount } from "./mounts.ts";
import type { Sandbox } from "./sandbox.ts";
import { homeOf, type Place } from "./view.ts";

export interface Admission {
  readonly sandbox: Sandbox;
  readonly config: WorkspaceConfig;
  readonly place: Place;
  /** Where the agent would run without a sandbox. */
  readonly outside: ExecContext;
  /** Takes what must be done once the sandbox's agents have ended, and before it is closed. */
  beforeClose(work: () => void): void;
}

export async function admitAgent(
  written: AgentSettings,
  { sandbox, config, place, outside, beforeClose }: Admission,
): Promise<{ agent: AgentSettings; context: ExecContext }> {
  await sandbox.check();
  const own = resolvedEnv(written, outside);
  const home = homeOf(config);
  const { agent, env, urls, folders, shown } = describeNeeds(
    { ...written, env: own },
    {
      env: { ...outside.env, ...own },
      home,
      projectDirs: [place.cwd, config.workflowDir],
      read: (path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined),
      relay: (endpoint) => sandbox.relay(endpoint),
    },
  );
  const mounts = shown.flatMap((each) => shownMounts(each, home));
  const absent = shown.filter(({ path, from = path }) => !existsSync(from)).map(({ path }) => path);
  for (const { path, files = {}, links = {}, login } of folders) {
    const from = sandbox.newFolder();
    for (const [name, text] of Object.entries(files)) writeFileSync(join(from, name), text, { mode: 0o600 });
    for (const [name, target] of Object.entries(links))
      if (!absent.includes(target)) symlinkSync(target, join(from, name));
    if (login) beforeClose(copyLogin(login, from));
    mounts.push({ kind: "write", path, from });
  }
  if (agent.kind === "codex" && codexLimits(agent).readOnly) mounts.push({ kind: "read", path: place.cwd });
  const hosts = urls.map((url) => entryFor(addressOf(new URL(url))));
  const context = await sandbox.contextFor(place, outside.env, { mounts, hosts });
  return { agent, context: { ...context, env: { ...env, ...context.env } } };
}

/** A skill is often a link into a folder of dotfiles, so what the entries of a folder link to is shown too. */
function shownMounts({ path, from = path }: NonNullable<Needs["shown"]>[number], home: string): Mount[] {
  if (!existsSync(from)) return [];
  const entries = statSync(from).isDirectory() ? readdirSync(from, { withFileTypes: true }) : [];
  const linked = entries
    .filter((entry) => entry.isSymbolicLink() && existsSync(join(from, entry.name)))
    .map(
      ({ name }): Mount => ({
        kind: "read",
        path: resolve(path, readlinkSync(join(from, name))),
        from: join(from, name),
      }),
    )
    .filter((mount) => !isWithin(mount.path, path) && !isWithin(home, mount.path) && !isWithin(path, mount.path));
  return [{ kind: "read", path, from }, ...linked];
}
