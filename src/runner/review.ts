import { abilitiesOf } from "../agents/settings.ts";
import { readVerdict } from "../hooks/verdict.ts";
import { wording } from "../model/fingerprint.ts";
import { noVerdictReason } from "../model/reasons.ts";
import type { Verdict } from "../model/record.ts";
import type { VerdictAction } from "../workflow/workflow.ts";
import { isStepFailure, type Outcome } from "./outcome.ts";
import type { Workspace } from "./ports.ts";
import { verdictPrompt } from "./prompts.ts";
import type { Run } from "./run.ts";
import { type TurnCheck, TurnRunner } from "./turns.ts";

const TRIES = 3;
/** Past this, a reviewer reads the largest files rather than their diffs. */
const LONGEST_DIFF_BYTES = 200_000;

/** A reviewer's verdict on the work. Anything short of one clear verdict gives the outcome that says why. */
export async function reviewWork(
  run: Run,
  action: VerdictAction,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<Verdict | Outcome> {
  const diff = action.showsDiff ? await workspace.diff(LONGEST_DIFF_BYTES) : null;
  const question = { prompt: verdictPrompt(action, run, diff), cwd: workspace.ref.path, signal };
  if (run.workflow.sandbox !== null || abilitiesOf(action.agent).readOnly) return askForVerdict(run, action, question);

  const before = await workspace.snapshot();
  // Parked, not failed: a retry would start from the changed files, and so not notice.
  const error = `the reviewer ${action.agent.name} changed the workspace, so it gave no verdict`;
  const check: TurnCheck = async () =>
    (await workspace.snapshot()) === before ? undefined : { status: "parked", error };
  return askForVerdict(run, action, { ...question, check });
}

/** `create_review`'s verdict on the issue. The reviewer works in an empty folder, away from the user's checkout. */
export async function reviewIssue(run: Run, action: VerdictAction): Promise<Verdict | Outcome> {
  run.step = { name: "create_review", phase: "review" };
  const prompt = verdictPrompt(action, run, null);
  const verdict = await run.ports.commands.inEmptyFolder((cwd) =>
    askForVerdict(run, action, { prompt, cwd, signal: run.signal }),
  );
  run.step = null;
  if ("decision" in verdict && verdict.decision === "accept") {
    run.emit({ type: "issue_cleared", wording: wording(run.issue), override: false });
  }
  return verdict;
}

interface Question {
  readonly prompt: string;
  readonly cwd: string;
  readonly signal: AbortSignal;
  readonly check?: TurnCheck;
}

/** Each try has a session of its own. */
async function askForVerdict(run: Run, { agent }: VerdictAction, question: Question): Promise<Verdict | Outcome> {
  const { prompt, cwd, signal, check } = question;
  let last: Outcome = { status: "failed", error: null };
  let reminder = "";
  for (let tried = 0; tried < TRIES; tried++) {
    const reviewer = new TurnRunner(run, agent, cwd, "reviewer");
    const reply = await reviewer.turn(prompt + reminder, signal, check);
    await reviewer.close();
    if (typeof reply !== "string") {
      if (signal.aborted || !isStepFailure(reply)) return reply;
      last = reply;
      continue;
    }
    const verdict = readVerdict(reply);
    if ("decision" in verdict) {
      run.emit({ type: "verdict", step: run.step?.name ?? "", agent: agent.name, ...verdict });
      return verdict;
    }
    last = { status: "failed", error: verdict.problem };
    reminder = `\n\nAn earlier answer to this could not be used: ${verdict.problem}.`;
  }
  return { ...last, error: noVerdictReason(agent.name, TRIES, last.error) };
}
