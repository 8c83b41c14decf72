import { openExecutor } from "../../cluster/open.ts";
import { runBatch } from "../../daemon/batch.ts";
import { landingSourcesOf } from "../../daemon/landing-facts.ts";
import { landingReportOf } from "../../model/landing.ts";
import { describeLanding } from "../../scheduler/watching.ts";
import { accept } from "../../steering/accept.ts";
import { isLocked } from "../../store/lock.ts";
import { loadWorkflowFile } from "../../workflow/load.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { RunProgress } from "../run-progress.ts";
import { interruption, show } from "../terminal.ts";

/** With no daemon to do it, the command goes on to merge the work itself. */
export function acceptIssue(identifier: string, options: Options): Promise<ExitCode> {
  return withContext(options, async (context) => {
    const { store } = context;
    const issue = await context.issue(identifier);
    const opened = await context.openWorkflow();
    const accepted = await accept(landingSourcesOf(opened, process.env), issue);
    const report = (message: string, code: ExitCode): ExitCode => {
      const landing = landingReportOf(store.journal.recordOrNew(issue).landing);
      show(
        options,
        { ok: code !== EXIT.failed, issue: issue.identifier, action: "accept", message, landing },
        () => message,
      );
      return code;
    };
    if (accepted.commit === null || isLocked(store.file)) return report(accepted.message, EXIT.ok);

    const progress = new RunProgress(process.stderr);
    const signal = interruption(() => progress.stop());
    await runBatch(loadWorkflowFile(opened.workflow.file, opened.workflow.overrides), store, {
      issues: [issue.identifier],
      env: process.env,
      openExecutor,
      signal,
      onEvent: (event) => progress.onEvent(event),
    }).finally(() => progress.stop());

    const record = store.journal.recordOrNew(issue);
    const { landing, last_run } = record;
    const how = describeLanding(record) ?? last_run?.error ?? "it was interrupted";
    if (landing?.state === "merged") return report(`${issue.identifier}: ${how}`, EXIT.ok);
    const code = signal.aborted ? EXIT.interrupted : landing?.waiting?.in_line ? EXIT.waiting : EXIT.failed;
    const next = landing?.state === "open" ? "; `rostrum run` or `rostrum serve` goes on with it" : "";
    return report(`${issue.identifier} is accepted, and not merged: ${how}${next}`, code);
  });
}
