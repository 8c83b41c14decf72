// What Rostrum writes on a pull request. An agent's words are quoted, so that they can mention and close nothing.
import { digest } from "../model/fingerprint.ts";
import type { IssueRecord } from "../model/record.ts";
import { quoted } from "../model/text.ts";
import { lastReplyOf, resultOf } from "../runner/render-context.ts";
import type { OpenWork } from "../scheduler/landing.ts";
import type { Workflow } from "../workflow/workflow.ts";

/** The description, below its reference to the issue. `finished` is the commit on which the steps passed. */
export function descriptionOf(
  workflow: Workflow,
  record: IssueRecord,
  finished: string | null,
  work?: Pick<OpenWork, "head" | "sameWork">,
): string {
  const [first, latest] = [record.landing?.state === "open" && record.landing.summary, lastReplyOf(workflow, record)];
  const results = workflow.steps.flatMap(({ name, action: { kind } }) => {
    const { status = "skipped", output } = resultOf(record, name) ?? {};
    if (kind === "prompt" || status === "skipped") return [];
    if (kind === "run") return `**${name}**: ${status}`;
    return [`**${name}**: ${status === "succeeded" ? "accepted" : status}`, ...(output ? [quoted(output)] : [])];
  });
  return [
    ...section("Summary", first || latest),
    ...section("The latest round", first && first !== latest ? latest : null),
    ...(results.length > 0 ? ["## Checks and verdicts", ...results, ...provenance(record, finished, work)] : []),
  ].join("\n\n");
}

function section(title: string, text: string | null): string[] {
  return text ? [`## ${title}`, quoted(text)] : [];
}

/** Which commit the results are for, and what has happened to the branch since. */
function provenance(
  { verified }: IssueRecord,
  finished: string | null,
  work?: Pick<OpenWork, "head" | "sameWork">,
): string[] {
  if (finished === null) return [];
  const lines = [`These results are for ${finished}.`];
  if (work && !work.sameWork.includes(finished))
    lines.push(`The work has been changed since, so they do not hold for ${work.head}.`);
  else if (work && work.head !== finished)
    lines.push(`Since then only the base has been merged in, up to ${work.head}.`);
  if (verified && (verified.commit !== finished || verified.failure !== null))
    lines.push(`\`verify\` last ran on ${verified.commit}, and ${verified.failure === null ? "passed" : "failed"}.`);
  return [lines.join(" ")];
}

/** The one reply to a round's reviews, and the mark by which to tell that it has been posted. */
export function replyOf(
  workflow: Workflow,
  record: IssueRecord,
  reviewed: readonly (string | null)[],
): { readonly text: string; readonly mark: string } {
  const { reply_to = [], finished = null } = record.landing ?? {};
  const mark = `<!-- rostrum reply ${digest(reply_to.join())} -->`;
  const done = reviewed.includes(finished) ? "changed nothing" : `pushed ${finished}`;
  const account = lastReplyOf(workflow, record);
  const parts = [mark, `In answer to the review, Rostrum's agent ${done}.`, ...(account ? [quoted(account)] : [])];
  return { mark, text: parts.join("\n\n") };
}
