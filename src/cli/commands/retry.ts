import { codeOf, messageOf, RostrumError } from "../../model/error.ts";
import type { IssueBrief } from "../../model/record.ts";
import { openParkedIssues, steer } from "../../steering/steer.ts";
import { type CommandContext, withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { print, printJson, tell } from "../terminal.ts";
import { steerIssue, tellIfNotRunning } from "./steer.ts";

type Result =
  | { readonly ok: true; readonly issue: string; readonly message: string }
  | { readonly ok: false; readonly issue: string; readonly error: { readonly code: string; readonly message: string } };

export function retry(names: readonly string[], options: Options & { readonly all?: boolean }): Promise<ExitCode> {
  if (options.all && names.length > 0) throw new RostrumError("usage", "name issues or give --all, but not both");
  if (!options.all && names.length <= 1) return steerIssue(names[0], { action: "retry" }, options);
  return withContext(options, async (context) => {
    // Opened first, so that a broken workflow is one error and not one for each issue.
    const opened = await context.openWorkflow();
    const results: Result[] = [];
    for (const issue of options.all ? await openParkedIssues(opened) : new Set(names)) {
      const result = await retryOne(context, issue);
      results.push(result);
      if (options.json) continue;
      if (result.ok) print(result.message);
      else tell(`error: ${result.error.message}`);
    }
    const ok = results.every((result) => result.ok);
    if (options.json) printJson({ ok, action: "retry", results });
    else if (results.length === 0) print("no open issue is parked");
    if (results.some((result) => result.ok)) tellIfNotRunning(context.store);
    return ok ? EXIT.ok : EXIT.failed;
  });
}

async function retryOne(context: CommandContext, which: string | IssueBrief): Promise<Result> {
  try {
    const brief = typeof which === "string" ? await context.issue(which) : which;
    const message = await steer(context.store, context.openWorkflow, brief, { action: "retry" });
    return { ok: true, issue: brief.identifier, message };
  } catch (error) {
    if (!(error instanceof RostrumError)) throw error;
    const issue = typeof which === "string" ? which : which.identifier;
    return { ok: false, issue, error: { code: codeOf(error) ?? "internal_error", message: messageOf(error) } };
  }
}
