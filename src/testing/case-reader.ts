// Reads one case. A name that the workflow lacks is an error, so that a misspelling cannot make the case pass.
import { posix } from "node:path";
import * as z from "zod";
import { canBlock } from "../hooks/declaration.ts";
import { isKnownOperation, operations, unknownEventMessage } from "../hooks/events.ts";
import { isMap } from "../model/json.ts";
import { didYouMean, didYouMeanOrList, isError, type KeyPath } from "../model/problem.ts";
import type { SettingsReader } from "../workflow/settings-reader.ts";
import { canonicalKey } from "../workflow/syntax.ts";
import { type Action, agentsOf, type Workflow } from "../workflow/workflow.ts";
import { CREATE_REVIEW } from "./path.ts";
import * as schema from "./test-schema.ts";

export type GivenOutcome = z.output<typeof schema.outcomeSchema>;
export type Happening = z.output<typeof schema.happeningSchema> | z.output<typeof schema.ACTIONS>;

/** A case as its file has it. */
export type CaseData = z.output<typeof schema.caseSchema>;

const AGENT_KEYS = ["error", "tokens", "cost_usd"];
const COMMAND_KEYS = ["exit", "output"];

/** Where each key belongs, to tell a misplaced one from a misspelt one. */
const PLACES: readonly (readonly [place: string, z.ZodObject])[] = [
  ["at the top of a case, in line with `name`", schema.caseSchema],
  ["under `expect`", schema.expectSchema],
  ["under `issue`", schema.issueSchema],
  ["under a step's name in `given`", schema.outcomeSchema],
  ["under a step's name in `expect.prompts`", schema.promptCheckSchema],
  ["in an item of `then`", schema.happeningSchema],
];

function misplacement(key: string): string | undefined {
  const [place] = PLACES.find(([, { shape }]) => Object.hasOwn(shape, canonicalKey(key))) ?? [];
  return place && `\`${key}\` belongs ${place}`;
}

/** The parts that are read one by one, since what they may hold depends on the workflow. */
const byName = z.record(z.string(), z.unknown()).optional();
const outlineSchema = schema.caseSchema.extend({
  issue: z.unknown().optional(),
  given: byName,
  // biome-ignore lint/suspicious/noThenProperty: it is a key of the file, and never a function.
  then: z.array(z.unknown()).optional(),
  expect: byName,
});
const expectOutlineSchema = schema.expectSchema.extend({ prompts: byName, agents: byName });

export class CaseReader {
  readonly #reader: SettingsReader;
  readonly #workflow: Workflow;
  readonly #index: number;
  /** By the name of each step. */
  readonly #actions: ReadonlyMap<string, Action>;

  constructor(reader: SettingsReader, workflow: Workflow, index: number) {
    this.#reader = reader;
    this.#workflow = workflow;
    this.#index = index;
    const review = workflow.createReview ? [{ name: CREATE_REVIEW, action: workflow.createReview.action }] : [];
    this.#actions = new Map([...review, ...workflow.steps].map(({ name, action }) => [name, action]));
  }

  /** `needed` are the variables that the workflow uses and gives no value. */
  read(value: unknown, needed: readonly string[]): CaseData | undefined {
    const before = this.#reader.problems.length;
    const outline = this.#parse(outlineSchema, value, []);
    if (outline === undefined) return undefined;
    this.#checkVars(Object.keys(outline.vars ?? {}), needed);
    this.#checkFiles(outline.files, ["files"]);
    const issue = outline.issue === undefined ? undefined : this.#issue(outline.issue);
    const given = Object.entries(outline.given ?? {}).map(([name, outcomes]) => [name, this.#given(name, outcomes)]);
    const then = outline.then?.flatMap((each, index) => this.#happening(each, ["then", index]) ?? []);
    const expect = this.#expect(outline.expect ?? {});
    const { prompts, agents, ...others } = expect;
    const isEmpty = Object.values({ ...prompts, ...agents, ...others }).every((each) => each === undefined);
    // After another problem, what is expected may only have been misspelt or misplaced.
    if (isEmpty && !this.#reader.problems.slice(before).some(isError)) {
      const message =
        "this case expects nothing, so it could never fail; give it, say, `expect: { status: succeeded }`";
      this.#error("empty_expectation", ["expect"], message, "key");
    }
    return { ...outline, issue, given: Object.fromEntries(given), then, expect };
  }

  #checkVars(names: readonly string[], needed: readonly string[]): void {
    const known = Object.keys(this.#workflow.vars);
    const unknown = names.filter((name) => !known.includes(name));
    for (const name of unknown) {
      const message = `the workflow has no variable \`${name}\`${didYouMean(name, known)}`;
      this.#error("unknown_variable", ["vars", name], message, "key");
    }
    if (unknown.length > 0) return;
    for (const name of needed.filter((each) => !names.includes(each))) {
      const message = `the workflow needs \`${name}\`; set it in this case's \`vars\`, or for all cases with --var`;
      this.#error("missing_variable", ["vars"], message, "key");
    }
  }

  /** Only a warning, since a case may mean to show that a similar file skips nothing. */
  #checkFiles(files: CaseData["files"] = {}, path: KeyPath): void {
    const sought = this.#workflow.steps.flatMap(({ skipIf }) => skipIf.map((each) => posix.normalize(each.path.text)));
    for (const name of Object.keys(files)) {
      const hint = sought.some((each) => posix.normalize(name).startsWith(each)) ? "" : didYouMean(name, sought);
      const message = `no \`skip-if\` looks for \`${name}\`${hint}`;
      if (hint !== "") this.#reader.report("warning", "unknown_file", [this.#index, ...path, name], message, "key");
    }
  }

  #issue(written: unknown): CaseData["issue"] {
    if (this.#workflow.standalone)
      this.#error("needs_tracker", ["issue"], "the workflow is standalone, so it has no issue", "key");
    const issue = this.#parse(schema.issueSchema, written, ["issue"]);
    if (issue?.body !== undefined && issue.description !== undefined)
      this.#error("duplicate_key", ["issue", "body"], "`body` is another name for `description`; keep one", "key");
    return issue;
  }

  #given(name: string, written: unknown): GivenOutcome | GivenOutcome[] {
    const keys = this.#outcomeKeys(name);
    if (keys === undefined) {
      const message = `no hook on \`${name}\` can stop a run of this workflow, so it has no outcome to give`;
      if (operations().includes(name)) this.#error("misplaced_key", ["given", name], message, "key");
      else this.#unknownStep(name, ["given", name], "key", [...this.#actions.keys(), ...this.#blockingEvents()]);
      return [];
    }
    const outcome = (value: unknown, path: KeyPath): GivenOutcome => {
      const parsed = this.#parse(schema.outcomeSchema, value, path) ?? {};
      for (const key of Object.keys(parsed).filter((each) => !keys.includes(each))) {
        const message = `\`${key}\` does not apply to \`${name}\`, whose outcome can have ${keys.join(", ")}`;
        this.#error("misplaced_key", [...path, key], message, "key");
      }
      this.#checkFiles(parsed.files, [...path, "files"]);
      return parsed;
    };
    return Array.isArray(written)
      ? written.map((each, index) => outcome(each, ["given", name, index]))
      : outcome(written, ["given", name]);
  }

  /** Undefined if the name is neither a step nor an event whose hooks can block the run. */
  #outcomeKeys(name: string): string[] | undefined {
    const action = this.#actions.get(name);
    if (action === undefined) return this.#blockingEvents().includes(name) ? COMMAND_KEYS : undefined;
    if (action.kind === "run") return [...COMMAND_KEYS, "files", "say"];
    if (action.kind === "prompt") return ["reply", "blocked", ...AGENT_KEYS, "files", "say"];
    return ["decision", "notes", ...AGENT_KEYS, ...(action.script ? COMMAND_KEYS : []), "say"];
  }

  #blockingEvents(): string[] {
    const declared = new Set(this.#workflow.hooks.map(({ operation }) => operation));
    return [...declared].filter((event) => isKnownOperation(event) && canBlock(event));
  }

  #happening(value: unknown, path: KeyPath): Happening | undefined {
    if (!isMap(value)) return this.#parse(schema.ACTIONS, value, path);
    const action = schema.ACTIONS.options.find((each) => Object.hasOwn(value, each));
    if (action !== undefined) {
      this.#error("invalid_value", path, `\`${action}\` takes no value; write \`- ${action}\``);
      return undefined;
    }
    const happening = this.#parse(schema.happeningSchema, value, path);
    const [key, ...others] = Object.keys(happening ?? {});
    if (Object.keys(value).length === 0 || (happening?.reject !== undefined && others.length > 0))
      this.#error(
        "invalid_value",
        path,
        "an item of `then` has `reject` alone, or any of check_failed, review, conflict",
      );
    else if (key !== undefined && key !== "reject" && this.#workflow.landing === null)
      this.#error("needs_landing", [...path, key], `\`${key}\` needs \`landing\` in the workflow`, "key");
    return happening;
  }

  #expect(written: Record<string, unknown>): CaseData["expect"] {
    const { prompts = {}, agents = {}, ...expect } = this.#parse(expectOutlineSchema, written, ["expect"]) ?? {};
    const steps = this.#workflow.steps.map(({ name }) => name);
    for (const key of ["path", "skipped"] as const) {
      for (const [index, name] of expect[key]?.entries() ?? [])
        if (!steps.includes(name)) this.#unknownStep(name, ["expect", key, index], "value", steps);
    }
    const hooks = expect.hooks?.map((event, index) => this.#event(event, ["expect", "hooks", index]));
    return {
      ...expect,
      hooks,
      prompts: this.#byAgentStep("prompts", prompts, (value, path) => this.#promptCheck(value, path)),
      agents: this.#byAgentStep("agents", agents, (value, path) => this.#agent(value, path)),
    };
  }

  #byAgentStep<T>(
    key: string,
    written: object,
    read: (value: unknown, path: KeyPath) => T | undefined,
  ): Record<string, T> {
    const entries = Object.entries(written).flatMap(([name, value]) => {
      const path = ["expect", key, name];
      const action = this.#actions.get(name);
      if (action === undefined) this.#unknownStep(name, path, "key");
      if (action?.kind === "run")
        this.#error("misplaced_key", path, `the step \`${name}\` runs a command, and has no agent or prompt`, "key");
      const parsed = read(value, path);
      return parsed === undefined ? [] : [[name, parsed] as const];
    });
    return Object.fromEntries(entries);
  }

  #promptCheck(value: unknown, path: KeyPath): z.output<typeof schema.promptCheckSchema> | undefined {
    if (isMap(value) && Object.keys(value).length === 0)
      this.#error("empty_expectation", path, "this expects nothing; give it `contains` or `excludes`", "key");
    return this.#parse(schema.promptCheckSchema, value, path);
  }

  #agent(value: unknown, path: KeyPath): string | undefined {
    const name = this.#parse(z.string(), value, path);
    const known = agentsOf(this.#workflow).map((agent) => agent.name);
    if (name !== undefined && !known.includes(name))
      this.#error("unknown_agent", path, `no step uses an agent \`${name}\`${didYouMeanOrList(name, known, "agents")}`);
    return name;
  }

  #event(written: string, path: KeyPath): string {
    const event = canonicalKey(written);
    if (!operations().includes(event)) this.#error("unknown_event", path, unknownEventMessage(written, event));
    return event;
  }

  #unknownStep(
    name: string,
    path: KeyPath,
    part: "key" | "value",
    known: readonly string[] = [...this.#actions.keys()],
  ): void {
    const misplaced = part === "key" ? misplacement(name) : undefined;
    const hint = misplaced ? `; ${misplaced}` : didYouMeanOrList(name, known, "steps");
    this.#error("unknown_step", path, `there is no step \`${name}\`${hint}`, part);
  }

  #parse<S extends z.ZodType>(of: S, value: unknown, path: KeyPath): z.output<S> | undefined {
    const placed = of instanceof z.ZodObject && isMap(value) ? this.#withoutMisplaced(of, value, path) : value;
    return this.#reader.parse(of, placed, [this.#index, ...path], "error");
  }

  #withoutMisplaced({ shape }: z.ZodObject, map: object, path: KeyPath): object {
    const entries = Object.entries(map).filter(([key]) => {
      const message = Object.hasOwn(shape, canonicalKey(key)) ? undefined : misplacement(key);
      if (message !== undefined) this.#error("misplaced_key", [...path, key], message, "key");
      return message === undefined;
    });
    return Object.fromEntries(entries);
  }

  #error(code: string, path: KeyPath, message: string, part?: "key" | "value"): void {
    this.#reader.error(code, [this.#index, ...path], message, part);
  }
}
