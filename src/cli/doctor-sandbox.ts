import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { probeAgent } from "../agents/open.ts";
import type { AgentSettings } from "../agents/settings.ts";
import { trySandbox, withConfinement } from "../machine/confinement.ts";
import type { Host } from "../machine/host.ts";
import { resolveSetting } from "../model/paths.ts";
import { listed } from "../model/text.ts";
import { inShell } from "../process/child.ts";
import { runCommand } from "../process/command.ts";
import type { Env } from "../process/environment.ts";
import { inTempFolder } from "../process/temp-folder.ts";
import type { SandboxSettings } from "../sandbox/sandbox.ts";
import type { Workflow } from "../workflow/workflow.ts";

/** Before 0.12, a link in a folder that confined code can write could make bubblewrap create files outside. */
const FLAW = "CVE-2026-87766";

/** A distribution may mend an old version and keep its number, and then its package's changelog says so. */
const DESCRIBE_BUBBLEWRAP = `bwrap --version
[ "$(command -v bwrap)" -ef /usr/bin/bwrap ] &&
  { gzip -dc /usr/share/doc/bubblewrap/changelog.Debian.gz; rpm -q --changelog bubblewrap; } | grep -o ${FLAW}`;

export async function checkSandbox(workflow: Workflow, { hosts, read }: SandboxSettings, host: Host): Promise<string> {
  await trySandbox(workflow, host);
  const { version, flawed } = await describeBubblewrap(host.env);
  const warnings = read
    .map((entry) => resolveSetting(entry, workflow.dir, host.env.HOME || homedir()))
    .filter((path) => !existsSync(path))
    .map((path) => `\`sandbox.read\` names ${path}, which does not exist`);
  if (flawed) {
    warnings.push(`${version} lets confined code create files outside (${FLAW}); update it to 0.12 or later`);
  }
  const reach = hosts.length > 0 ? listed(hosts) : "no host";
  return [`it starts, with ${version}; commands may reach ${reach}`, ...warnings].join("\nwarning: ");
}

async function describeBubblewrap(env: Env): Promise<{ version: string; flawed: boolean }> {
  const { stdout } = await runCommand(inShell(DESCRIBE_BUBBLEWRAP, { cwd: "/", env, hidden: [] }));
  const [version = "bubblewrap", minor] = /^bubblewrap (?:0\.(\d+))?\S*/.exec(stdout) ?? [];
  return { version, flawed: Number(minor) < 12 && !stdout.includes(FLAW) };
}

/** An agent that starts outside may still lack, inside, a file or a variable that it needs. */
export function probeConfined(agent: AgentSettings, workflow: Workflow, host: Host): Promise<string> {
  return inTempFolder((cwd) =>
    withConfinement(
      workflow,
      host,
      () => {},
      async (confinement) => {
        const inside = await confinement.forAgent(agent, { cwd, workspace: null, readOnly: false });
        return `${await probeAgent(inside.agent, inside.context)}, in the sandbox`;
      },
    ),
  );
}
