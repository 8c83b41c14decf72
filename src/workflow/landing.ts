import { isForgeKind } from "../forges/forge.ts";
import { includesName } from "../model/issue.ts";
import { isMap } from "../model/json.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import { forgeStateOf } from "../trackers/settings.ts";
import { landingBlockSchema, landingSchema } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import type { LandingSettings, Step, Workflow } from "./workflow.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

export function readLanding(document: WorkflowDocument, steps: readonly Step[]): LandingSettings | null {
  const { reader } = document;
  const written = document.get("landing") ?? false;
  // A map is read by its own schema, which names the key that is wrong where the union could not.
  if (!isMap(written) && !reader.parse(landingSchema, written, ["landing"], "error")) return null;
  const block = reader.section(landingBlockSchema, isMap(written) ? written : {}, ["landing"], "error");
  return {
    reactTo: [...new Set(block.react_to)],
    merge: block.merge,
    method: block.method,
    bots: block.bots,
    maxRounds: block.max_rounds,
    step: roundStep(reader, block.step, steps),
  };
}

function roundStep(reader: SettingsReader, written: string | undefined, steps: readonly Step[]): string | null {
  const prompts = steps.filter(({ action }) => action.kind === "prompt").map(({ name }) => name);
  if (written === undefined) return prompts.at(-1) ?? null;
  if (prompts.includes(written)) return written;
  const fault = steps.some(({ name }) => name === written)
    ? `a round starts at a \`prompt\` step, and \`${written}\` is not one`
    : `unknown step \`${written}\``;
  const hint = prompts.length > 0 ? didYouMeanOrList(written, prompts, "prompt steps") : "; remove `step`";
  reader.error("unknown_step", ["landing", "step"], `${fault}${hint}`);
  return prompts.at(-1) ?? null;
}

/** Reports where `landing` does not fit the rest of the workflow. */
export function checkLanding(
  document: WorkflowDocument,
  landing: LandingSettings,
  { tracker, pullRequest }: Pick<Workflow, "tracker" | "pullRequest">,
): void {
  const { reader } = document;
  const { success } = tracker.transitions;
  const ends = (state: string): boolean =>
    isForgeKind(tracker.kind) ? forgeStateOf(state) === "closed" : includesName(tracker.terminalStates, state);
  if (success !== null && ends(success)) {
    const message = `\`${success}\` ends the issue before its work is merged; with \`landing\`, write \`merged: ${success}\``;
    reader.error("conflicting_keys", ["tracker", "transitions", "success"], message);
  }
  if (landing.merge === "green" && pullRequest === null && !document.has("verify")) {
    const message = "nothing would test the work, so it would never be green; add `verify`, such as `verify: npm test`";
    reader.error("conflicting_keys", ["landing", "merge"], message);
  }
}
