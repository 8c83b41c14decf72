// Holds what happened in a case against what it expects.
import { isDeepStrictEqual } from "node:util";
import type { Json } from "../model/json.ts";
import type { KeyPath } from "../model/problem.ts";
import { CREATE_REVIEW, hasRun, type PathEntry, stepsRun, stepsSkipped } from "./path.ts";
import type { PlayedCase } from "./play-case.ts";
import type { CaseData } from "./test-file.ts";

export interface Mismatch {
  /** Within the case. */
  readonly key: KeyPath;
  readonly message: string;
  readonly expected: Json;
  readonly actual: Json;
}

export function pathIn({ trace }: PlayedCase): PathEntry[] {
  return trace.filter((entry) => typeof entry !== "string");
}

export function mismatchesOf({ expect, then }: CaseData, played: PlayedCase): Mismatch[] {
  const { impossible } = played;
  if (impossible) {
    const expected = then?.[impossible.index] ?? null;
    return [{ key: ["then", impossible.index], message: "this cannot happen here", expected, actual: impossible.why }];
  }
  const path = pathIn(played);
  const lastOf = (step: string): PathEntry | undefined =>
    path.findLast((entry) => entry.step === step && hasRun(entry));
  const differing = (key: KeyPath, message: string, expected: Json | undefined, actual: Json): Mismatch[] =>
    expected === undefined || isDeepStrictEqual(expected, actual)
      ? []
      : [{ key: ["expect", ...key], message, expected, actual }];
  return [
    ...unnoticedEnding({ expect, then }, played),
    ...differing(["status"], "the run ended in another way", expect.status, played.status),
    ...differing(["path"], "other steps ran", expect.path, stepsRun(path)),
    ...differing(
      ["skipped"],
      "other steps were skipped",
      expect.skipped && asSet(expect.skipped),
      asSet(stepsSkipped(path)),
    ),
    ...Object.entries(expect.prompts ?? {}).flatMap(([step, check]) => promptMismatches(step, check, lastOf(step))),
    ...Object.entries(expect.agents ?? {}).flatMap(([step, agent]) => {
      const actual = lastOf(step)?.agent ?? null;
      return differing(
        ["agents", step],
        `${actual === null ? "no" : "another"} agent took the step ${step}`,
        agent,
        actual,
      );
    }),
    ...differing(["hooks"], "other hooks would fire", expect.hooks && asSet(expect.hooks), eventsFired(played)),
  ];
}

/** The outcomes in `given` that played no part, so that the case may pass for another reason than its author thinks. */
export function unusedOutcomes(
  { given = {}, expect }: CaseData,
  { asked }: PlayedCase,
): Pick<Mismatch, "key" | "message">[] {
  if (expect.path !== undefined) return [];
  return Object.entries(given).flatMap(([name, outcomes]) => {
    const times = asked.get(name) ?? 0;
    if (times >= [outcomes].flat().length) return [];
    return {
      key: times === 0 ? ["given", name] : ["given", name, times],
      message: `the run never gets to this outcome of ${name}; if that is meant, expect the \`path\``,
    };
  });
}

/** Where no step could run, or a template failed, `skipped: []` and its like would hold for the wrong reason. */
function unnoticedEnding({ expect, then = [] }: Pick<CaseData, "expect" | "then">, played: PlayedCase): Mismatch[] {
  const { status, reason, trace } = played;
  const neverStarted = status === "skipped" && trace.length === 0;
  const [first] = then;
  if (neverStarted && first !== undefined)
    return [{ key: ["then", 0], message: "this cannot happen here", expected: first, actual: reason }];
  const unnoticed = neverStarted
    ? expect.path === undefined
    : status === "template_render_error" || status === "canceled";
  if (!unnoticed || expect.status !== undefined) return [];
  const message = `${neverStarted ? "the issue is not worked" : "the run broke off"}; if that is meant, expect \`status: ${status}\``;
  return [{ key: ["expect"], message, expected: "a run to its end", actual: reason }];
}

function asSet(names: readonly string[]): string[] {
  return [...new Set(names)].sort();
}

function eventsFired(played: PlayedCase): string[] {
  const reviews = pathIn(played).flatMap(({ step }) => (step === CREATE_REVIEW ? step : []));
  return asSet([...reviews, ...played.hooks.flatMap(({ hook, fires }) => (fires ? hook.operation : []))]);
}

type PromptCheck = NonNullable<CaseData["expect"]["prompts"]>[string];

/** A step that sent no prompt fails `excludes` too, or a skipped step would pass for a safe prompt. */
function promptMismatches(step: string, check: PromptCheck, entry: PathEntry | undefined): Mismatch[] {
  const actual = entry?.prompt ?? null;
  return (["contains", "excludes"] as const).flatMap((kind) =>
    [check[kind] ?? []].flat().flatMap((text) => {
      if (actual?.includes(text) === (kind === "contains")) return [];
      const fault = kind === "contains" ? "lacks a text" : "holds a text that it must not";
      const message = actual === null ? `the step ${step} sent no prompt` : `the last prompt of ${step} ${fault}`;
      return { key: ["expect", "prompts", step, kind], message, expected: text, actual };
    }),
  );
}
