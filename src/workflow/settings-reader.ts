import * as z from "zod";
import type { SettingProblem } from "../http/providers.ts";
import { isMap } from "../model/json.ts";
import { didYouMean, didYouMeanOrList, type KeyPath, type Problem } from "../model/problem.ts";
import { problemAt, type Template } from "../model/source.ts";
import { canonicalKey, type ParsedSettings, QUOTE_BRACES_MESSAGE } from "./syntax.ts";

type Severity = Problem["severity"];

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map of `key: value` pairs",
  record: "a map of `key: value` pairs",
};

/** Reads the settings of one file. It notes each problem and carries on, so that one pass finds them all. */
export class SettingsReader {
  readonly source: ParsedSettings;
  readonly problems: Problem[];

  constructor(source: ParsedSettings, problems: Problem[]) {
    this.source = source;
    this.problems = problems;
  }

  report(severity: Severity, code: string, path: KeyPath, message: string, part: "key" | "value" = "value"): void {
    this.problems.push(problemAt(this.source.locate(path, part), { severity, code, message }));
  }

  error(code: string, path: KeyPath, message: string, part?: "key" | "value"): void {
    this.report("error", code, path, message, part);
  }

  /** Reports what was found in the section at `base`. */
  reportAll(base: KeyPath, found: readonly SettingProblem[]): void {
    for (const { severity, code, path, message } of found) {
      this.report(severity, code, [...base, ...path], message, code === "unknown_key" ? "key" : "value");
    }
  }

  template(path: KeyPath, text: string, literal = false): Template {
    return { text, literal, span: this.source.locate(path, "value") };
  }

  /** Keys with bad values are reported and left out. Undefined if what is left does not make a valid whole. */
  parse<S extends z.ZodType>(schema: S, value: unknown, path: KeyPath, unknownKey: Severity): z.output<S> | undefined {
    const normalized = this.#normalize(schema, value, path, unknownKey);
    // Each schema is used about once, so compiling it would cost more than it saves.
    const result = schema.safeParse(normalized, { jitless: true, error: (issue) => this.#explain(issue, path) });
    if (result.success) return result.data;
    const { issues } = result.error;
    for (const { path: within, code, message } of issues) {
      const at = [...path, ...within.filter((key) => typeof key !== "symbol")];
      const whole = code === "custom" || message === QUOTE_BRACES_MESSAGE;
      this.error("invalid_value", at, whole ? message : `${nameOf(at)} ${message}`);
    }
    if (!isMap(normalized)) return undefined;
    const refused = new Set(issues.map((issue) => issue.path[0]));
    const valid = Object.entries(normalized).filter(([key]) => !refused.has(key));
    return schema.safeParse(Object.fromEntries(valid)).data;
  }

  /** A section in which every key is optional: what is wrong in it is reported, and gives way to the defaults. */
  section<S extends z.ZodType>(schema: S, value: unknown, path: KeyPath, unknownKey: Severity): z.output<S> {
    return this.parse(schema, value ?? {}, path, unknownKey) ?? schema.parse({});
  }

  /** A map's entries under their canonical keys, without nulls. `onUnknown` is told of the keys left out. */
  known(map: object, keys: readonly string[], path: KeyPath, onUnknown: (key: string) => void): Map<string, unknown> {
    const entries = new Map<string, unknown>();
    for (const [written, value] of Object.entries(map)) {
      const canonical = canonicalKey(written);
      const key = keys.includes(written) ? written : keys.find((known) => canonicalKey(known) === canonical);
      if (key === undefined) onUnknown(written);
      else if (entries.has(key)) this.error("duplicate_key", [...path, written], `\`${key}\` is set twice`, "key");
      else if (value !== null) entries.set(key, value);
    }
    return entries;
  }

  unknownKey(severity: Severity, path: KeyPath, key: string, keys: readonly string[]): void {
    // Indented by mistake, it would otherwise leave everything unconfined with only a warning. Text is one of Codex's modes.
    if (canonicalKey(key) === "sandbox" && path.length > 0 && typeof this.#valueAt([...path, key]) !== "string") {
      return this.error("misplaced_key", [...path, key], "`sandbox` belongs at the top level of the settings", "key");
    }
    const hint =
      severity === "error" ? didYouMeanOrList(canonicalKey(key), keys, "keys") : didYouMean(canonicalKey(key), keys);
    this.report(severity, "unknown_key", [...path, key], `unknown key \`${key}\`${hint}`, "key");
  }

  #valueAt(path: KeyPath): unknown {
    return path.reduce<unknown>((value, key) => (isMap(value) ? value[key] : undefined), this.source.data);
  }

  /** Normalizes what may be written in several ways: keys, choices, and scalars that YAML read as another type. */
  #normalize(wrapped: z.core.$ZodType, value: unknown, path: KeyPath, unknownKey: Severity): unknown {
    const schema = schemaForValue(wrapped, value);
    if (schema instanceof z.ZodObject && isMap(value)) {
      const keys = Object.keys(schema.shape);
      const entries = this.known(value, keys, path, (key) => this.unknownKey(unknownKey, path, key, keys));
      for (const key of Object.keys(value)
        .filter((written) => value[written] === null)
        .map(canonicalKey)) {
        // A blank `when` means "skip". Any other safeguard with no value would be silently off, so it is an error.
        if (key === "when" && keys.includes(key)) entries.set(key, "");
        else if (
          keys.includes(key) &&
          (unknownKey === "error" || key === "allowed_authors" || key === "excluded_labels")
        ) {
          this.error("invalid_value", [...path, key], `\`${key}\` has no value; give it one, or remove it`, "key");
        }
      }
      return Object.fromEntries(
        [...entries].map(([key, field]) => [
          key,
          this.#normalize(schema.shape[key], field, [...path, key], unknownKey),
        ]),
      );
    }
    if (schema instanceof z.ZodArray && schema.element instanceof z.ZodEnum && Array.isArray(value)) {
      return value.map((item, index) => this.#normalize(schema.element, item, [...path, index], unknownKey));
    }
    if (schema instanceof z.ZodString && typeof value !== "object" && value !== undefined) return String(value);
    if (typeof value !== "string") return value;
    if (schema instanceof z.ZodEnum)
      return schema.options.find((option) => canonicalKey(`${option}`) === canonicalKey(value)) ?? value;
    const numeric = schema instanceof z.ZodNumber && /^-?\d[\d_]*(\.\d+)?$/.test(value);
    return numeric ? Number(value.replaceAll("_", "")) : value;
  }

  #explain(issue: z.core.$ZodRawIssue, path: KeyPath): string | undefined {
    switch (issue.code) {
      case "invalid_type": {
        if (issue.input === undefined) return "is missing";
        const at = [...path, ...(issue.path ?? []).filter((key) => typeof key !== "symbol")];
        const { file, offset } = this.source.locate(at, "value");
        return file.text.startsWith("{{", offset)
          ? QUOTE_BRACES_MESSAGE
          : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
      }
      case "invalid_value":
        return `must be one of ${issue.values.join(", ")}${didYouMean(String(issue.input), issue.values.map(String))}`;
      case "too_small":
        if (issue.origin === "string") return "must not be empty";
        return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
      case "too_big":
        return `must be at most ${issue.maximum}`;
      default:
        return "has a value of the wrong form";
    }
  }
}

/** Unwraps optionals and defaults. Of a union, picks the object schema for a map, and of text or a list, text for a scalar. */
function schemaForValue(schema: z.core.$ZodType, value: unknown): z.core.$ZodType {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return schemaForValue(schema.unwrap(), value);
  if (!(schema instanceof z.ZodUnion)) return schema;
  const [first, second] = schema.options;
  if (first instanceof z.ZodString && second instanceof z.ZodArray && typeof value !== "object") return first;
  if (!isMap(value)) return schema;
  return schema.options.find((option) => option instanceof z.ZodObject) ?? schema;
}

/** In a file that is a list, the line says which item is meant. */
function nameOf(whole: KeyPath): string {
  const path = typeof whole[0] === "number" ? whole.slice(1) : whole;
  if (whole.length > 0 && path.length === 0) return "this item";
  return `\`${path.map((key, depth) => (typeof key === "number" ? `[${key}]` : depth > 0 ? `.${key}` : key)).join("")}\``;
}
