import { asDeclared, declares, describeHook, type Hook } from "../../hooks/declaration.ts";
import { HOOK_EVENTS, hasIssue, isKnownOperation, unknownEventMessage } from "../../hooks/events.ts";
import { localHost } from "../../machine/host.ts";
import { type HookTrial, reviewOutsideRun, tryHooks } from "../../machine/outside-run.ts";
import { RostrumError } from "../../model/error.ts";
import { canonicalKey } from "../../workflow/syntax.ts";
import { issueToTry, withContext } from "../context.ts";
import { EXIT, type ExitCode, loadFrom, type Options, workflowFrom } from "../options.ts";
import { duration, indent, interruption, show, table } from "../terminal.ts";

export function list(options: Options): ExitCode {
  const { createReview, hooks } = workflowFrom(loadFrom(options));
  const declared: Hook[] = [...(createReview ? [createReview.hook] : []), ...hooks.map(asDeclared)];
  const rows = declared.map((hook) =>
    "skill" in hook
      ? [hook.operation, `skill ${hook.skill}`, "", describeHook(hook)]
      : [hook.operation, hook.command, hook.when ?? "", describeHook(hook)],
  );
  const described = declared.map((hook) => ({ event: hook.operation, ...hook, description: describeHook(hook) }));
  show(options, described, () =>
    rows.length === 0 ? "No hook is declared." : table([["EVENT", "RUNS", "WHEN", "WITH"], ...rows]),
  );
  return EXIT.ok;
}

export function events(options: Options): ExitCode {
  const all = Object.entries(HOOK_EVENTS).map(([event, { class: kind, when, payload }]) => ({
    event,
    class: kind,
    when,
    payload: ["event", "issue", ...Object.keys(payload)],
  }));
  show(options, all, () => table([["EVENT", "CLASS", "FIRES"], ...all.map((row) => [row.event, row.class, row.when])]));
  return EXIT.ok;
}

/** Tries one event's hooks, with a sample payload. Nothing is stored. */
export function run(name: string, options: Options & { readonly issue?: string }): Promise<ExitCode> {
  const event = canonicalKey(name);
  if (!isKnownOperation(event)) throw new RostrumError("usage", unknownEventMessage(name, event));
  if (options.issue !== undefined && !hasIssue(event)) {
    throw new RostrumError("usage", `${event} has no issue; leave out \`--issue\``);
  }
  const workflow = workflowFrom(loadFrom(options));
  const gate = event === "create_review" ? workflow.createReview : null;
  if (gate === null && !declares(workflow.hooks, event)) {
    throw new RostrumError("usage", `this workflow declares no ${event} hook`);
  }
  const signal = interruption();
  return withContext(options, async (context) => {
    const { issue, record } = await issueToTry(context, workflow, options.issue);
    const host = localHost(context.store.id, process.env);
    if (gate) {
      const review = await reviewOutsideRun(host, gate.action, { workflow, issue, record, emit: () => {} }, signal);
      show(
        options,
        { ok: review.decision === "accept", event, ...review },
        () => `${review.decision}: ${review.notes}`,
      );
      return review.decision === "accept" ? EXIT.ok : EXIT.failed;
    }

    const tried = await tryHooks(host, event, { workflow, issue, record }, signal);
    const ok = tried.errors.length === 0;
    show(options, { ok, event, ...tried }, () => describeTrial(tried));
    return ok ? EXIT.ok : EXIT.failed;
  });
}

function describeTrial({ hooks, errors, text }: HookTrial): string {
  const lines = [
    ...hooks.map(({ name, failure, duration_ms, output }) =>
      `${name} ${failure ?? "succeeded"} (${duration(duration_ms)})\n${indent(output, "  ")}`.trimEnd(),
    ),
    ...errors.map((error) => `error: ${error.split("\n")[0]}`),
    ...(text === null ? [] : [`The prompt would be:\n${indent(text, "  ")}`]),
  ];
  return lines.join("\n") || "No hook ran, since each `when` was false.";
}
