import { type PauseReport, pauseReportOf } from "../../model/pause.ts";
import { pauseAll, pausesInForce, resumeAll } from "../../steering/pause.ts";
import type { Store } from "../../store/store.ts";
import type { Budget } from "../../workflow/workflow.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, loadFrom, type Options } from "../options.ts";
import { show } from "../terminal.ts";

export function pauseOrResume(
  action: "pause" | "resume",
  options: Options & { readonly now?: boolean; readonly reason?: string },
): Promise<ExitCode> {
  return withContext(options, async ({ store }) => {
    const message = action === "pause" ? pauseAll(store, options) : resumeAll(store, budgetToCheck(store, options));
    const paused = pauseReports(store, options);
    show(options, { ok: true, action, message, paused }, () => message);
    return EXIT.ok;
  });
}

export function pauseReports(store: Store, options: Options): PauseReport[] {
  return pausesInForce(store, Date.now(), budgetToCheck(store, options)).map(pauseReportOf);
}

/** These commands need only the store, so the workflow is read only to see whether a limit that was reached still is. */
function budgetToCheck(store: Store, options: Options): Budget | undefined {
  const isAtLimit = pausesInForce(store, Date.now()).some(({ cause }) => cause === "daily_limit");
  return isAtLimit ? loadFrom(options).workflow?.budget : undefined;
}
