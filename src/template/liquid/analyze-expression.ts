import { type Filter, type PropertyAccessToken, type Token, TypeGuards, Value } from "liquidjs";
import { didYouMean } from "../../model/problem.ts";
import type { TemplateProblem, TextRange } from "../errors.ts";
import {
  ANY,
  describeUnknown,
  fieldOf,
  itemOf,
  joinPath,
  listOf,
  mapOf,
  SCALAR,
  type Shape,
  scalar,
  unionOf,
} from "../shape.ts";
import { parseProblem, rangeOf, TOLERANT } from "./engine.ts";

/** What an expression stands for. It has a `path` when it is a variable of the scope, under whatever alias. */
export interface ExpressionInfo {
  readonly shape: Shape;
  readonly path?: string;
}

/** The names that an expression can use, and the lists that collect its problems and the paths that it reads. */
export interface AnalysisContext {
  readonly scope: Shape;
  readonly locals: Map<string, ExpressionInfo>;
  readonly problems: TemplateProblem[];
  readonly used: Set<string>;
}

export function analyzeValue(value: Value, context: AnalysisContext): ExpressionInfo {
  let info = analyzeOperands(value.initial.postfix, context);
  let spans: TextRange[] | undefined;
  for (const [index, filter] of value.filters.entries()) {
    // liquidjs appends the engine's printer to each output, as a filter of this name.
    if (filter.name === "[object Function]") continue;
    const span = (): TextRange => {
      spans ??= nameSpans(value);
      return spans[index] ?? { offset: 0, length: 0 };
    };
    info = { shape: analyzeFilter(filter, info.shape, span, context) };
  }
  return info;
}

export function analyzeToken(token: Token, context: AnalysisContext): ExpressionInfo {
  if (TypeGuards.isPropertyAccessToken(token)) return analyzePath(token, context);
  if (!TypeGuards.isRangeToken(token)) return { shape: SCALAR };
  analyzeToken(token.lhs, context);
  analyzeToken(token.rhs, context);
  return { shape: listOf(SCALAR) };
}

function analyzeOperands(postfix: readonly Token[], context: AnalysisContext): ExpressionInfo {
  const operators = postfix.filter(TypeGuards.isOperatorToken);
  const operands = postfix.filter((token) => !TypeGuards.isOperatorToken(token));
  // liquidjs takes `a b` and `a ==` without complaint, and gives them some value.
  if (operands.length !== operators.filter(({ operator }) => operator !== "not").length + 1) {
    const offset = postfix.reduce((least, { begin }) => Math.min(least, begin), Number.POSITIVE_INFINITY);
    const length = endOf(postfix) - offset;
    const message = "invalid Liquid: values are joined by one of ==, !=, <, >, <=, >=, `contains`, `and` or `or`";
    context.problems.push({ code: "template_parse_error", message, offset, length });
    return { shape: ANY };
  }
  const [first] = operands.map((token) => analyzeToken(token, context));
  return first && operators.length === 0 ? first : { shape: SCALAR };
}

function analyzePath(token: PropertyAccessToken, context: AnalysisContext): ExpressionInfo {
  let info: ExpressionInfo = token.variable
    ? analyzeToken(token.variable, context)
    : { shape: context.scope, path: "" };
  let written = token.variable?.getText() ?? "";
  for (const prop of token.props) {
    const key = literalKey(prop);
    if (key === undefined) {
      analyzeToken(prop, context);
      info = { shape: itemOf(info.shape), ...(info.path !== undefined && { path: `${info.path}[]` }) };
      written += `[${prop.getText()}]`;
      continue;
    }
    const isRoot = written === "";
    const next = (isRoot ? context.locals.get(String(key)) : undefined) ?? member(info, key, isRoot);
    if (next === undefined) {
      const message = describeUnknown(info.shape, written, key, isRoot ? context.locals.keys() : []);
      const variableName = joinPath(written, key);
      context.problems.push({ code: "template_render_error", message, variableName, ...rangeOf(token) });
      return { shape: ANY };
    }
    info = next;
    written = joinPath(written, key);
  }
  if (info.path !== undefined) context.used.add(info.path);
  return info;
}

function literalKey(prop: Token): string | number | undefined {
  const isLiteral = TypeGuards.isWordToken(prop) || TypeGuards.isQuotedToken(prop) || TypeGuards.isNumberToken(prop);
  return isLiteral ? prop.content : undefined;
}

function member(holder: ExpressionInfo, key: string | number, isRoot: boolean): ExpressionInfo | undefined {
  const shape = fieldOf(holder.shape, key) ?? (isRoot ? undefined : pseudoField(holder.shape, key));
  return shape && { shape, ...(holder.path !== undefined && { path: joinPath(holder.path, key) }) };
}

const SIZE = scalar("number", "How many items, fields or characters it has.");

/** The fields that Liquid gives a value, besides the value's own. */
export function pseudoFields(shape: Shape): Map<string, Shape> {
  const fields = new Map([["size", SIZE]]);
  if (shape.kind !== "map") fields.set("length", SIZE);
  if (shape.kind !== "list") return fields;
  for (const end of ["first", "last"])
    fields.set(end, { ...shape.item, meaning: `The ${end} item; null if there is none.` });
  return fields;
}

function pseudoField(shape: Shape, key: string | number): Shape | undefined {
  return pseudoFields(shape).get(String(key));
}

function analyzeFilter({ name, args }: Filter, input: Shape, span: () => TextRange, context: AnalysisContext): Shape {
  const tokens = args.map((arg) => (Array.isArray(arg) ? arg[1] : arg));
  const [first, second] = tokens;
  const [argument = SCALAR] = tokens.map((token) => (token ? analyzeToken(token, context).shape : SCALAR));
  if (!(name in TOLERANT.filters)) {
    const suggestion = didYouMean(JINJA_FILTERS.get(name) ?? name, Object.keys(TOLERANT.filters));
    context.problems.push({
      code: "template_render_error",
      message: `unknown filter \`${name}\`${suggestion}`,
      ...span(),
    });
    return ANY;
  }
  if (BY_FIELD.has(name) && first)
    return filterResultShape(name, input, analyzeField(first, elementOf(input), context));
  if (BY_EXPRESSION.has(name) && first && second) {
    return filterResultShape(name, input, analyzePredicate(first, second, elementOf(input), context));
  }
  if (name === "sample" && !first) return elementOf(input);
  return filterResultShape(name, input, argument);
}

/** Liquid's names for Jinja2's filters, which people write here out of habit from `when`. */
const JINJA_FILTERS = new Map(
  Object.entries({ lower: "downcase", upper: "upcase", length: "size", trim: "strip", tojson: "json" }),
);

/** liquidjs keeps a filter's position private, so it is found again: after the operands and the earlier filters. */
function nameSpans({ initial, filters }: Value): TextRange[] {
  const source = initial.postfix[0]?.input ?? "";
  let end = endOf(initial.postfix);
  return filters.map(({ name, args }) => {
    const offset = source.indexOf(name, end);
    end = Math.max(offset + name.length, endOf(args.flat().filter((arg) => typeof arg === "object")));
    return { offset, length: name.length };
  });
}

function endOf(tokens: readonly Token[]): number {
  return tokens.reduce((last, { end }) => Math.max(last, end), 0);
}

function analyzeField(token: Token, item: Shape, context: AnalysisContext): Shape {
  if (!TypeGuards.isQuotedToken(token)) return ANY;
  let shape = item;
  let written = "";
  for (const key of token.content.match(/[^.[\]'"]+/g) ?? []) {
    const next = fieldOf(shape, /^-?\d+$/.test(key) ? Number(key) : key) ?? pseudoField(shape, key);
    written = joinPath(written, key);
    if (next === undefined) {
      const suggestion = didYouMean(key, shape.kind === "map" ? shape.fields.keys() : []);
      const message = `the items have no field \`${written}\`${suggestion}`;
      context.problems.push({ code: "template_render_error", message, variableName: written, ...rangeOf(token) });
      return ANY;
    }
    shape = next;
  }
  return shape;
}

function analyzePredicate(name: Token, expression: Token, item: Shape, context: AnalysisContext): Shape {
  if (!TypeGuards.isQuotedToken(name) || !TypeGuards.isQuotedToken(expression)) {
    const message = "write the item's name and the expression in quotes; a value is never evaluated as Liquid";
    context.problems.push({ code: "template_render_error", message, ...rangeOf(expression) });
    return ANY;
  }
  const problems: TemplateProblem[] = [];
  const { locals } = context;
  const shadowed = locals.get(name.content);
  locals.set(name.content, { shape: item });
  let shape = ANY;
  try {
    shape = analyzeValue(new Value(expression.content, TOLERANT), { ...context, problems }).shape;
  } catch (error) {
    problems.push(parseProblem(error));
  }
  if (shadowed) locals.set(name.content, shadowed);
  else locals.delete(name.content);
  for (const problem of problems) context.problems.push({ ...problem, offset: expression.begin + 1 + problem.offset });
  return shape;
}

/** Filters whose first argument names a field of each item. */
const BY_FIELD = new Set("map sum sort sort_natural where reject group_by has find find_index".split(" "));

/** Filters that take a name for the item and an expression over it. */
const BY_EXPRESSION = new Set("where reject group_by has find find_index".split(" ").map((name) => `${name}_exp`));

/** Liquid's list filters take a lone value as a list of one. */
function elementOf(input: Shape): Shape {
  return input.kind === "list" ? input.item : input;
}

/** What a filter yields. `operand` is the field that it picks, or else its first argument. */
function filterResultShape(name: string, input: Shape, operand: Shape): Shape {
  const item = elementOf(input);
  switch (name.replace(/_exp$/, "")) {
    case "raw":
    case "slice":
      return input;
    case "first":
    case "last":
    case "find":
      return item;
    case "sample":
      return unionOf(item, listOf(item));
    case "reverse":
    case "sort":
    case "sort_natural":
    case "uniq":
    case "compact":
    case "where":
    case "reject":
    case "pop":
    case "shift":
      return listOf(item);
    case "map":
      return listOf(operand);
    case "concat":
      return listOf(unionOf(item, itemOf(operand)));
    case "push":
    case "unshift":
      return listOf(unionOf(item, operand));
    case "group_by":
      return listOf(mapOf({ name: operand, items: listOf(item) }));
    case "split":
      return listOf(SCALAR);
    case "default":
      return unionOf(input, operand);
    default:
      return SCALAR;
  }
}
