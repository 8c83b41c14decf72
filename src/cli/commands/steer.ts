import { type Steering, steer } from "../../steering/steer.ts";
import { isLocked } from "../../store/lock.ts";
import type { Store } from "../../store/store.ts";
import { STANDALONE_ID } from "../../trackers/local.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { show, tell } from "../terminal.ts";

export function steerIssue(identifier: string | undefined, steering: Steering, options: Options): Promise<ExitCode> {
  return withContext(options, async (context) => {
    const { store, openWorkflow } = context;
    const issue = await context.issue(identifier);
    const message = await steer(store, openWorkflow, issue, steering);
    show(
      options,
      { ok: true, issue: identifier === undefined ? null : issue.identifier, action: steering.action, message },
      () => message,
    );
    const ready = store.journal.record(issue.id)?.standing.kind === "ready";
    if (ready) tellIfNotRunning(store);
    return EXIT.ok;
  });
}

export function tellIfNotRunning(store: Store): void {
  if (!isLocked(store.file)) tell("Rostrum is not running; `rostrum run` or `rostrum serve` starts it.");
}

/** A standalone file has no issue, so there all the words are the message. */
export async function say(words: readonly string[], options: Options & { readonly now?: boolean }): Promise<ExitCode> {
  const standalone = await withContext(options, async ({ store: { journal } }) =>
    Boolean(journal.record(STANDALONE_ID) && !journal.recordByIdentifier(words[0] ?? "")),
  );
  const text = words.slice(standalone ? 0 : 1).join(" ");
  return steerIssue(standalone ? undefined : words[0], { action: "say", text, now: options.now }, options);
}
