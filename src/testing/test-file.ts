// Reads a workflow's test file. A name that the workflow lacks is an error, so that a misspelling cannot make a case pass.
import { basename, dirname, extname } from "node:path";
import * as z from "zod";
import { canBlock, declares } from "../hooks/declaration.ts";
import { isKnownOperation, operations, unknownEventMessage } from "../hooks/events.ts";
import { isMap, type JsonObject } from "../model/json.ts";
import { didYouMean, didYouMeanOrList, type KeyPath, type Problem } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import { findFile } from "../workflow/files.ts";
import { varsSchema } from "../workflow/schema.ts";
import { SettingsReader } from "../workflow/settings-reader.ts";
import { canonicalKey, fileProblem, parseYamlSettings } from "../workflow/syntax.ts";
import { type Action, agentsOf, type Workflow } from "../workflow/workflow.ts";
import { CREATE_REVIEW } from "./path.ts";
import * as schema from "./test-schema.ts";

export type GivenOutcome = z.output<typeof schema.outcomeSchema>;
export type Happening = z.output<typeof schema.happeningSchema> | z.output<typeof schema.ACTIONS>;

/** A case as its file has it. */
export type CaseData = z.output<typeof schema.caseSchema>;

export interface TestCase extends CaseData {
  /** Where a key of the case is written. */
  locate(path: KeyPath): Span;
}

const ENDING = ".test.yaml";
const AGENT_KEYS = ["error", "tokens", "cost_usd"];
const COMMAND_KEYS = ["exit", "output"];

export function testFilePath(workflowPath: string): string {
  return `${workflowPath.slice(0, workflowPath.length - extname(workflowPath).length)}${ENDING}`;
}

/** Undefined unless this is the name of a test file, with a workflow beside it. */
export function workflowTestedBy(path: string): string | undefined {
  if (!path.endsWith(ENDING)) return undefined;
  const names = ["md", "yaml", "yml", "toml"].map((extension) => `${basename(path, ENDING)}.${extension}`);
  return findFile(dirname(path), names);
}

/** The cases are whole only if there is no problem. */
export function readTestFile(file: SourceFile, workflow: Workflow): { cases: TestCase[]; problems: Problem[] } {
  const source = parseYamlSettings({ file, offset: 0, length: file.text.length }, "list");
  if (Array.isArray(source)) return { cases: [], problems: source };
  const reader = new SettingsReader(source, []);
  const written = Object.values(source.data);
  if (written.length === 0)
    return { cases: [], problems: [fileProblem(file.path, "the file has no cases", "no_cases")] };
  const names = new Set<string>();
  const cases = written.flatMap((value, index) => {
    const data = new CaseReader(reader, workflow, index).read(value);
    if (data === undefined) return [];
    if (names.has(data.name)) reader.error("duplicate_case", [index, "name"], "another case has this name");
    names.add(data.name);
    return { ...data, locate: (path: KeyPath) => source.locate([index, ...path], "key") };
  });
  return { cases, problems: reader.problems.toSorted((a, b) => a.line - b.line || a.column - b.column) };
}

/** Every variable that a case sets, for a workflow that loads only with `--var`. */
export function varsOfCases(file: SourceFile): JsonObject {
  const source = parseYamlSettings({ file, offset: 0, length: file.text.length }, "list");
  const cases = Array.isArray(source) ? [] : Object.values(source.data).filter(isMap);
  return Object.assign({}, ...cases.map(({ vars }) => varsSchema.safeParse(vars).data));
}

/** The parts that are read one by one, since what they may hold depends on the workflow. */
const byName = z.record(z.string(), z.unknown()).optional();
const outlineSchema = schema.caseSchema.extend({
  given: byName,
  // biome-ignore lint/suspicious/noThenProperty: it is a key of the file, and never a function.
  then: z.array(z.unknown()).optional(),
  expect: z.record(z.string(), z.unknown()),
});

class CaseReader {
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

  read(value: unknown): CaseData | undefined {
    const outline = this.#parse(outlineSchema, value, []);
    if (outline === undefined) return undefined;
    const { vars, standalone } = this.#workflow;
    if (outline.issue && standalone)
      this.#error("needs_tracker", ["issue"], "the workflow is standalone, so it has no issue", "key");
    for (const name of Object.keys(outline.vars ?? {}).filter((each) => !Object.hasOwn(vars, each))) {
      const message = `the workflow has no variable \`${name}\`${didYouMean(name, Object.keys(vars))}`;
      this.#error("unknown_variable", ["vars", name], message, "key");
    }
    const given = Object.entries(outline.given ?? {}).map(([name, outcomes]) => [name, this.#given(name, outcomes)]);
    const then = outline.then?.flatMap((each, index) => this.#happening(each, ["then", index]) ?? []);
    return { ...outline, given: Object.fromEntries(given), then, expect: this.#expect(outline.expect) };
  }

  #given(name: string, written: unknown): GivenOutcome | GivenOutcome[] {
    const keys = this.#outcomeKeys(name);
    if (keys === undefined) return this.#unknownStep(name, ["given", name], "key") ?? [];
    const outcome = (value: unknown, path: KeyPath): GivenOutcome => {
      const parsed = this.#parse(schema.outcomeSchema, value, path) ?? {};
      for (const key of Object.keys(parsed).filter((each) => !keys.includes(each))) {
        const message = `\`${key}\` says nothing of \`${name}\`, whose outcome has ${keys.join(", ")}`;
        this.#error("misplaced_key", [...path, key], message, "key");
      }
      return parsed;
    };
    return Array.isArray(written)
      ? written.map((each, index) => outcome(each, ["given", name, index]))
      : outcome(written, ["given", name]);
  }

  /** Undefined if the name is neither a step nor an event whose hooks can block the run. */
  #outcomeKeys(name: string): string[] | undefined {
    const action = this.#actions.get(name);
    if (action === undefined)
      return isKnownOperation(name) && canBlock(name) && declares(this.#workflow.hooks, name)
        ? COMMAND_KEYS
        : undefined;
    if (action.kind === "run") return [...COMMAND_KEYS, "files", "say"];
    if (action.kind === "prompt") return ["reply", "blocked", ...AGENT_KEYS, "files", "say"];
    return ["decision", "notes", ...AGENT_KEYS, ...(action.script ? COMMAND_KEYS : []), "say"];
  }

  #happening(value: unknown, path: KeyPath): Happening | undefined {
    if (!isMap(value)) return this.#parse(schema.ACTIONS, value, path);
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
    const outline = schema.expectSchema.extend({ prompts: byName, agents: byName });
    const before = this.#reader.problems.length;
    const { prompts = {}, agents = {}, ...expect } = this.#parse(outline, written, ["expect"]) ?? {};
    const isEmpty = Object.keys({ ...expect, ...prompts, ...agents }).length === 0;
    if (isEmpty && this.#reader.problems.length === before)
      this.#error("empty_expectation", ["expect"], "this case expects nothing, so it could never fail", "key");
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
  ): undefined {
    this.#error("unknown_step", path, `there is no step \`${name}\`${didYouMeanOrList(name, known, "steps")}`, part);
  }

  #parse<S extends z.ZodType>(of: S, value: unknown, path: KeyPath): z.output<S> | undefined {
    return this.#reader.parse(of, value, [this.#index, ...path], "error");
  }

  #error(code: string, path: KeyPath, message: string, part?: "key" | "value"): void {
    this.#reader.error(code, [this.#index, ...path], message, part);
  }
}
