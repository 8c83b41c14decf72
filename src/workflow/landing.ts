import { isForgeKind } from "../forges/forge.ts";
import { includesName } from "../model/issue.ts";
import { isMap } from "../model/json.ts";
import { CAUSES } from "../model/landing.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import { forgeStateOf } from "../trackers/settings.ts";
import { landingBlockSchema, landingSchema } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import type { LandingSettings, Step, Workflow } from "./workflow.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

/** What is plainly a remote's branch, a tag or a commit. `doctor` asks git about any other name. */
const NO_LOCAL_BRANCH = /^(origin|upstream|(refs\/)?(remotes|tags))\/|[~^]|@\{|^[\da-f]{40,}$/;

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
  { tracker, pullRequest, workspace }: Pick<Workflow, "tracker" | "pullRequest" | "workspace">,
): void {
  const { reader } = document;
  const { success } = tracker.transitions;
  const ends = (state: string): boolean =>
    isForgeKind(tracker.kind) ? forgeStateOf(state) === "closed" : includesName(tracker.terminalStates, state);
  if (success !== null && ends(success)) {
    const message = `\`${success}\` ends the issue before its work is merged; with \`landing\`, write \`merged: ${success}\``;
    reader.error("conflicting_keys", ["tracker", "transitions", "success"], message);
  }
  if (pullRequest === null) checkLocalLanding(document, landing, workspace.base);
}

/** With no pull request there is no check but `verify`, and no review. */
function checkLocalLanding(document: WorkflowDocument, { merge, bots, reactTo }: LandingSettings, base: string): void {
  const { reader } = document;
  const unused = (key: string, what: string): void =>
    reader.report(
      "warning",
      "unused_setting",
      ["landing", key],
      `${what}, since no pull request is opened; add \`pull_request: true\`, or remove it`,
    );
  if (merge === "green" && !document.has("verify")) {
    const message = "nothing would test the work, so it would never be green; add `verify`, such as `verify: npm test`";
    reader.error("conflicting_keys", ["landing", "merge"], message);
  }
  if (merge === "approved") unused("merge", "with `approved`, only `rostrum accept` merges");
  if (bots.length > 0) unused("bots", "`bots` is not used");
  // The default has every cause, and must suit a local workflow too.
  if (reactTo.includes("reviews") && reactTo.length < CAUSES.length) unused("react_to", "`reviews` never happens");
  if (NO_LOCAL_BRANCH.test(base)) {
    const message = `without \`pull_request\`, \`landing\` merges into a local branch, and \`${base}\` is not one; name one, such as \`main\``;
    reader.error("conflicting_keys", ["workspace", "base"], message);
  }
}
