import { AssignTag, ForTag, TablerowTag, type Template, type Token, TypeGuards, toValueSync, Value } from "liquidjs";
import { inSourceOrder, type TemplateProblem } from "../errors.ts";
import { ANY, listOf, mapOf, SCALAR, type Shape, scalar, unionOf } from "../shape.ts";
import { type AnalysisContext, analyzeToken, analyzeValue, type ExpressionInfo } from "./analyze-expression.ts";
import { parseLiquid, parseProblem, rangeOf, TOLERANT } from "./engine.ts";

/** A template's problems and the variables that it reads, in every branch. */
export interface TemplateAnalysis {
  readonly problems: TemplateProblem[];
  /** Paths into the scope, with aliases resolved. */
  readonly used: ReadonlySet<string>;
}

interface Walk extends AnalysisContext {
  /** Told of each node before it is analyzed. */
  readonly onNode?: (node: Template) => void;
}

const LOOP_FIELDS = {
  index: scalar("number", "The item's position, from 1."),
  index0: scalar("number", "The item's position, from 0."),
  rindex: scalar("number", "The item's position from the end, down to 1."),
  rindex0: scalar("number", "The item's position from the end, down to 0."),
  first: scalar("boolean", "Whether this is the first item."),
  last: scalar("boolean", "Whether this is the last item."),
  length: scalar("number", "How many items the loop has."),
  name: scalar("text", "The loop's variable and its list, as written."),
};
const FORLOOP = mapOf(
  { ...LOOP_FIELDS, parentloop: { ...ANY, meaning: "The `forloop` of the loop around this one." } },
  "Where the loop stands.",
);
const TABLEROWLOOP = mapOf(
  {
    ...LOOP_FIELDS,
    row: scalar("number", "The row, from 1."),
    col: scalar("number", "The column, from 1."),
    col0: scalar("number", "The column, from 0."),
    col_first: scalar("boolean", "Whether this is the first column."),
    col_last: scalar("boolean", "Whether this is the last column."),
  },
  "Where the loop stands in its table.",
);

/** A name that a loop assigns further down. */
const PENDING: ExpressionInfo = { shape: ANY };

export function analyzeTemplate(source: string, scope: Shape): TemplateAnalysis {
  let templates: Template[];
  try {
    templates = parseLiquid(TOLERANT, source);
  } catch (error) {
    return { problems: [parseProblem(error)], used: new Set() };
  }
  return analyzeParsed(templates, scope);
}

export function analyzeParsed(templates: readonly Template[], scope: Shape): TemplateAnalysis {
  const walk: Walk = { scope, locals: new Map(), problems: [], used: new Set() };
  visitAll(templates, walk, false);
  return { problems: inSourceOrder(walk.problems), used: walk.used };
}

/** The template's own variables that are in reach of the node that starts at `offset`. */
export function localsAt(source: string, offset: number, scope: Shape): Map<string, ExpressionInfo> {
  const locals = new Map<string, ExpressionInfo>();
  let found = new Map(locals);
  const onNode = ({ token }: Template): void => {
    if (token.begin === offset) found = new Map(locals);
  };
  visitAll(parseLiquid(TOLERANT, source), { scope, locals, problems: [], used: new Set(), onNode }, false);
  return found;
}

/** The names that `assign`, `capture` and the counters give a value, at any depth. */
export function assignedIn(templates: readonly Template[]): string[] {
  return templates.flatMap((template) => [...namesSetBy(template), ...assignedIn(childrenOf(template))]);
}

function namesSetBy(template: Template): string[] {
  return Array.from(template.localScope?.() ?? [], (token) => token.content);
}

function childrenOf(template: Template): Template[] {
  return template.children ? toValueSync(template.children(false, true)) : [];
}

function visitAll(templates: readonly Template[], walk: Walk, inBranch: boolean): void {
  for (const template of templates) {
    walk.onNode?.(template);
    if (template instanceof ForTag || template instanceof TablerowTag) visitLoop(template, walk);
    else if (template.arguments || template.children || template.localScope) visit(template, walk, inBranch);
  }
}

function visit(template: Template, walk: Walk, inBranch: boolean): void {
  const [first] = Array.from(template.arguments?.() ?? [], (argument) => analyzeArgument(argument, walk));
  visitAll(childrenOf(template), walk, true);
  for (const name of namesSetBy(template)) {
    const info = template instanceof AssignTag && first ? first : { shape: SCALAR };
    // After a branch the name holds either its new value or its old one.
    const old = walk.locals.get(name);
    const before = inBranch && old !== PENDING ? (old?.shape ?? declared(name, walk.scope)) : undefined;
    walk.locals.set(name, before ? { ...info, shape: unionOf(before, info.shape) } : info);
  }
}

function declared(name: string, scope: Shape): Shape | undefined {
  return scope.kind === "map" ? scope.fields.get(name) : undefined;
}

function analyzeArgument(argument: Value | Token, walk: Walk): ExpressionInfo {
  if (argument instanceof Value) return analyzeValue(argument, walk);
  return TypeGuards.isFilteredValueToken(argument)
    ? analyzeValue(new Value(argument, TOLERANT), walk)
    : analyzeToken(argument, walk);
}

function visitLoop(loop: ForTag | TablerowTag, walk: Walk): void {
  const collection = analyzeToken(loop.collection, walk);
  for (const option of Object.values((loop instanceof ForTag ? loop.hash : loop.args).hash)) {
    if (option && option.getText() !== "continue") analyzeToken(option, walk);
  }
  if (TypeGuards.isTagToken(loop.token) && loop.token.tokenizer.remaining().trimStart().startsWith("|")) {
    const message = "a loop ignores filters; `assign` the filtered list to a name, and loop over that";
    walk.problems.push({ code: "template_parse_error", message, ...rangeOf(loop.token) });
  }
  // One round may read what the round before it assigned.
  for (const name of assignedIn(loop.templates)) {
    if (!walk.locals.has(name) && !declared(name, walk.scope)) walk.locals.set(name, PENDING);
  }
  const own: [string, Shape][] = [
    [loop.variable, yielded(collection.shape)],
    loop instanceof ForTag ? ["forloop", FORLOOP] : ["tablerowloop", TABLEROWLOOP],
  ];
  const shadowed = own.map(([name]) => [name, walk.locals.get(name)] as const);
  for (const [name, shape] of own) walk.locals.set(name, { shape });
  visitAll(loop.templates, walk, true);
  for (const [name, info] of shadowed) {
    if (info) walk.locals.set(name, info);
    else walk.locals.delete(name);
  }
  if (loop instanceof ForTag) visitAll(loop.elseTemplates, walk, true);
}

/** A loop over a map yields pairs of key and value. */
function yielded(collection: Shape): Shape {
  if (collection.kind === "map") return listOf(ANY);
  return collection.kind === "list" ? collection.item : collection;
}
