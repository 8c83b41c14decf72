import {
  type Context,
  filters,
  Liquid,
  LiquidError,
  Parser,
  type Template,
  type Token,
  type TopLevelToken,
  toValue,
} from "liquidjs";
import { LIMITS } from "../../model/limits.ts";
import { didYouMean } from "../../model/problem.ts";
import type { TemplateProblem, TextRange } from "../errors.ts";
import { printValue, ScalarDrop } from "../prepare-data.ts";
import { TOO_LARGE } from "./render-limits.ts";

const FILE_TAGS = ["include", "render", "layout", "block"];
/** Tags that only another tag knows. */
const INNER_TAGS = "else elsif when endif endunless endcase endfor endtablerow endcapture endcomment endraw".split(" ");

/** These would run a list's items together, or show a map as `[object Object]`. */
const TEXT_FILTERS = new Set(
  `append prepend upcase downcase capitalize strip lstrip rstrip squish remove remove_first remove_last replace
   replace_first replace_last truncate truncatewords split escape url_encode slugify base64_encode`.split(/\s+/),
);

/** Refuses an unknown filter while parsing. */
export const STRICT = createEngine(true);
/** Parses past an unknown filter, so that a check can go on to the other problems. */
export const TOLERANT = createEngine(false);

function createEngine(strictFilters: boolean): Liquid {
  // With a locale given, liquidjs does not load Intl, which is slow, to ask for the machine's.
  const engine = new Liquid({ strictFilters, strictVariables: true, locale: "en-US", outputEscape: printWithinLimit });
  for (const tag of FILE_TAGS) delete engine.tags[tag];
  for (const [name, filter] of Object.entries(filters)) {
    const handler = typeof filter === "function" ? filter : filter.handler;
    engine.registerFilter(name, function (input: unknown, ...args: unknown[]): unknown {
      if (TEXT_FILTERS.has(name)) return handler.call(this, printValue(input), ...args.map(printCollection));
      if (name === "join" && Array.isArray(input)) return handler.call(this, input.map(printValue), ...args);
      if (name === "push" || name === "unshift") chargeItems(args, this.context);
      return handler.call(this, input instanceof ScalarDrop ? input.valueOf() : input, ...args);
    });
  }
  engine.registerFilter("uniq", distinct);
  return engine;
}

/** liquidjs takes each token with `shift`, which moves all the others of a long array. */
class LinearParser extends Parser {
  override parseTokens(tokens: TopLevelToken[]): Template[] {
    const remaining = tokens.toReversed();
    remaining.shift = remaining.pop;
    return super.parseTokens(remaining);
  }
}

export function parseLiquid(engine: Liquid, source: string): Template[] {
  return new LinearParser(engine).parse(source);
}

function printWithinLimit(value: unknown): string {
  const text = printValue(value);
  if (text.length > LIMITS.promptBytes) throw new Error(TOO_LARGE);
  return text;
}

function printCollection(value: unknown): unknown {
  return typeof value === "object" ? printValue(value) : value;
}

/** A list pushed onto itself doubles what it prints while it grows by one item. */
function chargeItems(list: readonly unknown[], context: Context): void {
  context.memoryLimit.use(list.length);
  for (const item of list) if (Array.isArray(item)) chargeItems(item, context);
}

/** A label and its name are one value. */
function distinct(list: unknown): unknown[] {
  return [...new Map([list ?? []].flat().map((item) => [toValue(item), item])).values()];
}

export function rangeOf(token: Token): TextRange {
  return { offset: token.begin, length: token.size() };
}

/** The message without the position that liquidjs appends to it. */
export function reasonOf(error: LiquidError): string {
  return error.message.replace(/, line:\d+, col:\d+$/, "");
}

export function parseProblem(error: unknown): TemplateProblem {
  if (!LiquidError.is(error)) throw error;
  const reason = reasonOf(error);
  const tag = /^tag "(.*)" not found$/.exec(reason)?.[1];
  const { offset, length } = rangeOf(error.token);
  // A tokenizer's error reaches to the end of the source.
  const firstLine = error.token.getText().search(/[\r\n]/);
  const message = tag === undefined ? `invalid Liquid: ${reason}` : describeTag(tag);
  return { code: "template_parse_error", message, offset, length: firstLine > 0 ? firstLine : length };
}

function describeTag(tag: string): string {
  if (FILE_TAGS.includes(tag)) return `\`${tag}\` is not available: a template cannot read files`;
  if (INNER_TAGS.includes(tag)) return `\`${tag}\` does not belong to the tag that is open here`;
  const suggestion = tag === "set" ? "assign" : tag;
  return `unknown tag \`${tag}\`${didYouMean(suggestion, [...Object.keys(STRICT.tags), ...INNER_TAGS])}`;
}
