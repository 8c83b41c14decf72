import { join } from "node:path";
import { startLinear } from "./linear-server.ts";
import { markdown, project, script } from "./project.ts";

/** A Symphony workflow on a scripted Linear. `worker` is a shell command, or an agent's table. */
export async function symphony(worker, settings = {}, prompt = undefined) {
  const linear = await startLinear();
  const workflow = markdown(
    {
      polling: { interval_ms: 100 },
      workspace: { root: "../ws" },
      codex: { read_timeout_ms: 60_000 },
      ...settings,
      tracker: { ...linear.tracker, ...settings.tracker },
      agents: { worker: typeof worker === "string" ? script(worker) : worker, ...settings.agents },
    },
    prompt,
  );
  const where = project({ "WORKFLOW.md": workflow }, { env: linear.env, git: false });
  return { ...where, linear, workspace: ({ identifier }) => join(where.base, "ws", identifier) };
}
