import { inSourceOrder, OperandError, type TemplateProblem, type TextRange } from "../errors.ts";
import { ANY, describeUnknown, fieldOf, itemOf, joinPath, listOf, SCALAR, type Shape } from "../shape.ts";
import { bindArguments, FILTERS, findBuiltin, TESTS } from "./builtins.ts";
import { builtinOf } from "./evaluator.ts";
import { type Call, childrenOf, type Node } from "./syntax.ts";

interface Walk {
  readonly scope: Shape;
  readonly problems: TemplateProblem[];
  /** Paths that are known to exist wherever this part is evaluated, or that are being asked about. */
  readonly guarded: readonly string[];
}

/** Words that other languages have for Jinja2's constants. */
const CONSTANTS = new Map(
  Object.entries({ null: "none", nil: "none", TRUE: "true", FALSE: "false", yes: "true", no: "false" }),
);

/** The unknown names, fields, filters and tests of a parsed condition, in every branch. */
export function findProblems(condition: Node, scope: Shape): TemplateProblem[] {
  const problems: TemplateProblem[] = [];
  visit(condition, { scope, problems, guarded: [] });
  return inSourceOrder(problems);
}

/** What is known of an expression's value. */
export function shapeOfExpression(expression: Node, scope: Shape): Shape {
  return visit(expression, { scope, problems: [], guarded: [] });
}

function visit(node: Node, walk: Walk): Shape {
  switch (node.kind) {
    case "name":
      return member(walk.scope, "", node.name, node, walk);
    case "member": {
      const holder = visit(node.subject, walk);
      visit(node.key, walk);
      const key = literal(node.key);
      return key === undefined ? itemOf(holder) : member(holder, pathOf(node.subject) ?? "…", key, node, walk);
    }
    case "and":
    case "or":
      visit(node.left, walk);
      visit(node.right, guard(walk, provenBy(node.left, node.kind === "and")));
      return ANY;
    case "if":
      visit(node.test, walk);
      visit(node.chosen, guard(walk, provenBy(node.test, true)));
      if (node.otherwise) visit(node.otherwise, guard(walk, provenBy(node.test, false)));
      return ANY;
    case "filter":
    case "test":
    case "method":
      return visitCall(node, walk);
    default:
      for (const child of childrenOf(node)) visit(child, walk);
      return ANY;
  }
}

function member(holder: Shape, parent: string, key: string | number, span: TextRange, walk: Walk): Shape {
  const shape = fieldOf(holder, key);
  if (shape || walk.guarded.includes(joinPath(parent, key))) return shape ?? ANY;
  const instead = typeof key === "string" ? otherLanguageHint(holder, parent, key) : undefined;
  const message = instead
    ? `unknown variable \`${joinPath(parent, key)}\`; ${instead}`
    : describeUnknown(holder, parent, key);
  report(message, span, walk);
  return ANY;
}

/** What to write, where a name is a habit from another language and no misspelling. */
function otherLanguageHint(holder: Shape, parent: string, key: string): string | undefined {
  if (parent === "" && CONSTANTS.has(key)) return `write \`${CONSTANTS.get(key)}\``;
  if (holder.kind !== "map" && /^(size|length|first|last)$/.test(key)) {
    return `write \`${parent} | ${key.replace("size", "length")}\``;
  }
  const [head = "", ...tail] = key.split("-");
  const isDifference = tail.length > 0 && fieldOf(holder, head) && tail.every((part) => /^\d+$/.test(part));
  return isDifference ? `subtraction takes spaces, as in \`${[head, ...tail].join(" - ")}\`` : undefined;
}

function visitCall(call: Call, walk: Walk): Shape {
  const asked = asksAbout(call);
  const subject = visit(call.subject, guard(walk, asked === undefined ? [] : [asked]));
  for (const { value } of call.args) visit(value, walk);
  try {
    const builtin = builtinOf(call);
    const args = bindArguments(call.name, builtin, call.args);
    const given = (param: string): Node | undefined =>
      args[builtin.params?.findIndex((name) => name.startsWith(param)) ?? -1];
    for (const [kind, table] of [
      ["test", TESTS],
      ["filter", FILTERS],
    ] as const) {
      const name = literal(given(kind));
      if (typeof name === "string") findBuiltin(table, kind, name);
    }
    const isOptional = /^(un)?defined$/.test(String(literal(given("test")) ?? ""));
    const field = attribute(itemOf(subject), isOptional ? undefined : given("attribute"), walk);
    return call.kind === "filter" ? filtered(call, subject, field) : ANY;
  } catch (error) {
    if (!(error instanceof OperandError)) throw error;
    report(error.message, call.nameSpan, walk);
    return ANY;
  }
}

function attribute(item: Shape, path: Node | undefined, walk: Walk): Shape {
  const written = literal(path);
  if (path === undefined || typeof written !== "string") return ANY;
  let [shape, parent] = [item, "item"];
  for (const part of written.split(".")) {
    const key = /^\d+$/.test(part) ? Number(part) : part;
    [shape, parent] = [member(shape, parent, key, path, walk), joinPath(parent, key)];
  }
  return shape;
}

function filtered({ name }: Call, subject: Shape, field: Shape): Shape {
  if (/^(first|last|min|max)$/.test(name)) return itemOf(subject);
  if (/^(list|sort|reverse|unique|(select|reject)(attr)?)$/.test(name)) return listOf(itemOf(subject));
  if (name === "map") return listOf(field);
  return name === "default" || name === "d" ? ANY : SCALAR;
}

/** The path that `is defined` or `default` is applied to. */
function asksAbout({ kind, name, subject }: Call): string | undefined {
  const asks = kind === "test" ? /^(un)?defined$/.test(name) : kind === "filter" && /^d(efault)?$/.test(name);
  return asks ? pathOf(subject) : undefined;
}

/** The paths that must exist for `node` to come out as `outcome`. */
function provenBy(node: Node, outcome: boolean): string[] {
  switch (node.kind) {
    case "not":
      return provenBy(node.subject, !outcome);
    case "and":
    case "or":
      return outcome === (node.kind === "and")
        ? [...provenBy(node.left, outcome), ...provenBy(node.right, outcome)]
        : [];
    case "test":
    case "filter": {
      const path = asksAbout(node);
      return path !== undefined && outcome !== (node.name === "undefined") ? [path] : [];
    }
    case "compare": {
      const [{ operator, operand } = {}] = node.rest;
      const [key, holder] = [literal(node.first), operand && pathOf(operand)];
      return operator === (outcome ? "in" : "not in") && key !== undefined && holder ? [joinPath(holder, key)] : [];
    }
    default:
      return [];
  }
}

function guard(walk: Walk, paths: readonly string[]): Walk {
  return { ...walk, guarded: [...walk.guarded, ...paths] };
}

function pathOf(node: Node): string | undefined {
  if (node.kind === "name") return node.name;
  if (node.kind !== "member") return undefined;
  const [parent, key] = [pathOf(node.subject), literal(node.key)];
  return parent === undefined || key === undefined ? undefined : joinPath(parent, key);
}

function literal(node: Node | undefined): string | number | undefined {
  if (node?.kind !== "literal") return undefined;
  if (typeof node.value === "bigint") return Number(node.value);
  return typeof node.value === "string" ? node.value : undefined;
}

function report(message: string, { offset, length }: TextRange, { problems }: Walk): void {
  problems.push({ code: "when_error", message, offset, length });
}
