// What of a workflow no case has reached.
import type { Step, Workflow } from "../workflow/workflow.ts";
import { possibleAgents } from "../workflow/workflow.ts";
import { pathIn } from "./expectations.ts";
import { hasRun, type PathEntry } from "./path.ts";
import type { PlayedCase } from "./play-case.ts";

export interface Uncovered {
  readonly kind: "step" | "condition" | "way_back";
  /** Null for a hook. */
  readonly step: string | null;
  readonly message: string;
}

export function uncoveredBy(cases: readonly PlayedCase[], workflow: Workflow): Uncovered[] {
  const entries = cases.flatMap(pathIn);
  const hooks = cases.flatMap((played) => played.hooks);
  const rounds = new Set(cases.flatMap((played) => played.rounds));
  const { landing } = workflow;
  return [
    ...workflow.steps.flatMap((step) =>
      uncoveredIn(
        step,
        entries.filter((entry) => entry.step === step.name),
      ),
    ),
    ...workflow.hooks.flatMap((hook) =>
      // No case reaches a merge, a pause or the removal of a workspace.
      hook.condition === null || ["merged", "paused", "before_remove"].includes(hook.operation)
        ? []
        : [true, false]
            .filter((holds) => !hooks.some((seen) => seen.hook === hook && seen.fires === holds))
            .map(
              (holds): Uncovered => ({
                kind: "condition",
                step: null,
                message: `the \`when\` of the hook ${hook.name} is never ${holds}`,
              }),
            ),
    ),
    ...(landing?.reactTo ?? [])
      .filter((cause) => !rounds.has(cause))
      .map(
        (cause): Uncovered => ({
          kind: "way_back",
          step: landing?.step ?? null,
          message: `landing never sends the work back for ${cause}`,
        }),
      ),
  ];
}

function uncoveredIn(
  { name, when, skipIf, action, onReject, approve }: Step,
  entries: readonly PathEntry[],
): Uncovered[] {
  const ran = entries.some(hasRun);
  const skippedBy = (key: string): boolean => entries.some((entry) => !hasRun(entry) && entry.reason?.startsWith(key));
  const agents = [...new Set(possibleAgents(action).map((agent) => agent.name))];
  const unchosen = agents.length > 1 ? agents.filter((agent) => !entries.some((entry) => entry.agent === agent)) : [];
  const gaps: [missing: boolean, Uncovered["kind"], message: string][] = [
    [!ran, "step", `the step ${name} never runs`],
    // A step that waits for approval is not in the path, though its `when` was true.
    [when !== null && !ran && !approve, "condition", `the \`when\` of ${name} is never true`],
    [when !== null && !skippedBy("when:"), "condition", `the \`when\` of ${name} is never false`],
    [skipIf.length > 0 && !skippedBy("skip-if:"), "condition", `the \`skip-if\` of ${name} never holds`],
    ...unchosen.map((agent): (typeof gaps)[number] => [
      true,
      "condition",
      `the route of ${name} never chooses ${agent}`,
    ]),
    [
      onReject !== null && !entries.some(({ back_to }) => back_to !== null),
      "way_back",
      `${name} never sends the work back to ${onReject}`,
    ],
  ];
  return gaps.flatMap(([missing, kind, message]) => (missing ? { kind, step: name, message } : []));
}
