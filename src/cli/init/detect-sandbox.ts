import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { trySandbox } from "../../machine/confinement.ts";
import { localHost } from "../../machine/host.ts";
import { messageOf } from "../../model/error.ts";
import type { Env } from "../../process/environment.ts";
import { isCheckout } from "../../process/git.ts";
import { inTempFolder } from "../../process/temp-folder.ts";
import { readText } from "../../workflow/files.ts";
import { loadWorkflowFile, requireWorkflow } from "../../workflow/load.ts";
import type { ProjectFiles } from "./detect-toolchain.ts";
import { registryHosts } from "./registries.ts";

export interface DetectedSandbox {
  /** Why none starts on this machine, with the remedy; null if one does. */
  readonly failure: string | null;
  /** Where the project's packages come from. */
  readonly hosts: readonly string[];
}

export async function detectSandbox(dir: string, { has }: ProjectFiles, env: Env): Promise<DetectedSandbox> {
  const sources = {
    // npm's global file is beside the Node that it came with.
    env: { npm_config_globalconfig: join(process.execPath, "../../etc/npmrc"), ...env },
    home: env.HOME || homedir(),
    folders: upToCheckout(dir),
    has,
    text: textIfAny,
  };
  return { failure: await whyNoneStarts(env), hosts: registryHosts(sources) };
}

/** It starts one as a run would, for a workflow in a folder of its own, so that nothing is left behind. */
async function whyNoneStarts(env: Env): Promise<string | null> {
  try {
    await inTempFolder(async (dir) => {
      const path = join(dir, "WORKFLOW.yaml");
      writeFileSync(path, "sandbox: true\nworkspace: { mode: directory, root: workspaces }\n");
      await trySandbox(requireWorkflow(loadWorkflowFile(path)), localHost("init", env));
    });
    return null;
  } catch (error) {
    // There is no run yet, and no `sandbox` to remove.
    return messageOf(error).replace(/^the sandbox cannot start, so nothing is run: |; remove `sandbox`.*/g, "");
  }
}

function upToCheckout(dir: string): string[] {
  return isCheckout(dir) || dir === dirname(dir) ? [dir] : [dir, ...upToCheckout(dirname(dir))];
}

function textIfAny(path: string): string {
  try {
    return readText(path);
  } catch {
    return "";
  }
}
