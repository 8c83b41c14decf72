import { pauseReportOf } from "../../model/pause.ts";
import { pauseAll, pausesInForce, resumeAll } from "../../steering/pause.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { show } from "../terminal.ts";

export function pauseOrResume(
  action: "pause" | "resume",
  options: Options & { readonly now?: boolean; readonly reason?: string },
): Promise<ExitCode> {
  return withContext(options, async ({ store }) => {
    const message = action === "pause" ? pauseAll(store, options) : resumeAll(store);
    const paused = pausesInForce(store, Date.now()).map(pauseReportOf);
    show(options, { ok: true, action, message, paused }, () => message);
    return EXIT.ok;
  });
}
