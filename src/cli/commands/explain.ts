import { landingActionDue } from "../../daemon/landing-due.ts";
import { landingSourcesOf } from "../../daemon/landing-facts.ts";
import { findIssue } from "../../daemon/workflow-context.ts";
import { describeAttempts } from "../../model/record.ts";
import { describeLandingAction, type LandingAction } from "../../scheduler/landing.ts";
import { describeWait, reasonToWait, type WaitReason } from "../../scheduler/wait-reasons.ts";
import { storedSchedulerState } from "../../steering/stored-scheduler-state.ts";
import { isLocked } from "../../store/lock.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { show } from "../terminal.ts";

export function explain(identifier: string | undefined, options: Options): Promise<ExitCode> {
  return withContext(options, async (context) => {
    const opened = await context.openWorkflow();
    const issue = await findIssue(opened, identifier ?? (await context.issue(undefined)).identifier);
    const wait = reasonToWait(issue, storedSchedulerState(opened, [issue]), opened.workflow, Date.now());
    const running = wait?.kind === "busy" && wait.task === "run";
    const due =
      wait?.kind === "at_rest" ? await landingActionDue(landingSourcesOf(opened, process.env), issue) : undefined;
    const message = [wait ? describeWait(wait) : "it is ready", ...(due ? [describeLandingAction(due)] : [])].join(
      "; ",
    );
    const live = isLocked(opened.store.file);
    const advice = due ? adviceOnLanding(due, issue.identifier, live) : adviceOn(wait, issue.identifier, live);
    const landing = due
      ? { state: due.kind === "ended" ? due.state : "open", message: describeLandingAction(due) }
      : null;
    const explained = { issue: issue.identifier, running, ready: !wait, reason: wait?.kind ?? null, message, advice };
    const { attempts, progress } = opened.store.journal.recordOrNew(issue);
    const limit = `budget.max_attempts allows ${opened.workflow.budget.max_attempts} to be charged`;
    show(options, { ...explained, landing, attempts, charged_attempts: progress.failures }, () =>
      [
        running ? `${issue.identifier} is running.` : `${issue.identifier} is not running: ${message}`,
        progress.failures > 0 && `Attempts: ${describeAttempts(attempts, progress.failures)}; ${limit}.`,
        advice,
      ]
        .filter((line) => line)
        .join("\n"),
    );
    return EXIT.ok;
  });
}

function adviceOn(wait: WaitReason | undefined, name: string, live: boolean): string | null {
  switch (wait?.kind) {
    case undefined:
      return live ? "It starts at the next poll." : "`rostrum run` or `rostrum serve` will start it.";
    case "busy":
      return `\`rostrum logs -F ${name}\` shows what it does.`;
    case "at_rest":
      return `\`rostrum retry ${name}\` runs it again.`;
    case "awaiting_approval":
      return `Run \`rostrum approve ${name}\` or \`rostrum reject ${name} --notes …\`.`;
    case "paused":
      if (wait.pause.cause === "daily_limit") return "Raising the limit in the workflow ends the pause.";
      return wait.pause.cause === "account" ? "`rostrum resume` tries again at once." : null;
    case "attached":
      return "It is handed back when that command ends.";
    case "backoff":
      return `\`rostrum retry ${name}\` ends the wait.`;
    default:
      return null;
  }
}

function adviceOnLanding(due: LandingAction, name: string, live: boolean): string | null {
  const again = `\`rostrum retry ${name}\` runs it again.`;
  if (due.kind === "ended") return again;
  if (due.kind !== "waiting") return live ? null : "`rostrum run` or `rostrum serve` will do that.";
  const { kind } = due.wait;
  if (kind === "person") return `\`rostrum accept ${name}\` has it merged. ${again}`;
  return kind === "conflict" || kind === "issue" ? again : null;
}
