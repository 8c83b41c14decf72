// Finds each way in which a placeholder's value could be executed by a script, rather than used as text.
import type { Assignment, Command, ParameterExpansionPart, SyntaxNode } from "unbash";
import { DataFlow, inputsOf, type Trace, wordsOf } from "./data-flow.ts";
import { type Argument, evaluatedInputsOf, namesRead, programName } from "./evaluated-inputs.ts";
import { EVALUATED_VARIABLE, HAZARDS, type Hazard } from "./hazard-table.ts";
import { childrenOf, marksIn } from "./placeholders.ts";

/** A placeholder's value reaches a hazard. */
export interface Exposure extends Trace {
  readonly hazard: Hazard;
}

type Source = (flow: DataFlow) => Trace[];

/** What one pass over a script finds. The order of its commands is ignored, since a loop or a function may undo it. */
interface ScriptFacts {
  readonly sinks: { readonly hazard: Hazard; readonly source: Source }[];
  readonly assignments: { readonly name: string; readonly source: Source }[];
  /** Variables with an attribute under which bash evaluates what they are given. */
  readonly attributes: Map<string, Hazard>;
  readonly arrays: Set<string>;
  readonly declarations: { readonly name: string; readonly source: Source }[];
  readonly functions: Extract<SyntaxNode, { type: "Function" }>[];
  /** Functions that run their arguments as a command, by the key of those arguments. */
  readonly runners: Set<string>;
}

const DECLARES = /^(declare|typeset|local|export|readonly)$/;
const COMPARES_NUMBERS = /^-(eq|ne|lt|le|gt|ge)$/;

/** Each of many variables can hold each of many placeholders, so the work is bounded by the script's length. */
const STEPS = { base: 50_000, perCharacter: 2 };

class TooManySteps extends Error {}

/** Every way in which a value could be taken for more than text. Undefined if there are too many to follow. */
export function findExposures(script: SyntaxNode): Exposure[] | undefined {
  let left = STEPS.base + STEPS.perCharacter * (script.end - script.pos);
  try {
    return followValues(script, (steps) => {
      left -= steps;
      if (left < 0) throw new TooManySteps();
    });
  } catch (error) {
    if (error instanceof TooManySteps) return undefined;
    throw error;
  }
}

function followValues(script: SyntaxNode, spend: (steps: number) => void): Exposure[] {
  const found: ScriptFacts = {
    sinks: [],
    assignments: [],
    attributes: new Map(),
    arrays: new Set(),
    declarations: [],
    functions: [],
    runners: new Set(),
  };
  visit(script, () => [], found);
  for (const { name, source } of found.assignments) {
    const hazard = found.attributes.get(name) ?? (EVALUATED_VARIABLE.test(name) ? HAZARDS.variable : undefined);
    if (hazard) found.sinks.push({ hazard, source });
  }
  // `declare name=value` parses the value again when the name is an array's.
  for (const { name, source } of found.declarations) {
    if (found.arrays.has(name)) found.sinks.push({ hazard: HAZARDS.variable, source });
  }
  const held = new Map<string, Set<number>>();
  const lookup = (name: string, node: SyntaxNode): Iterable<number> => {
    const values = held.get(keyOf(name, node, found));
    spend(1 + (values?.size ?? 0));
    return values ?? [];
  };
  const [flow, conservative] = [new DataFlow(lookup, false), new DataFlow(lookup, true)];
  propagate(found.assignments, flow, held);
  return found.sinks.flatMap(({ hazard, source }) => {
    const isCode = hazard.allows === "nothing" && hazard !== HAZARDS.arithmetic;
    return source(isCode ? conservative : flow).map((trace) => ({ ...trace, hazard }));
  });
}

/** Passes values from variable to variable until none gains another. */
function propagate(assignments: ScriptFacts["assignments"], flow: DataFlow, held: Map<string, Set<number>>): void {
  for (let grew = true; grew; ) {
    grew = false;
    for (const { name, source } of assignments) {
      const values = held.get(name) ?? new Set();
      const before = values.size;
      for (const { index } of source(flow)) values.add(index);
      held.set(name, values);
      grew ||= values.size > before;
    }
  }
}

/** All of a function's positional parameters count as one variable. */
function keyOf(name: string, node: SyntaxNode, { functions }: ScriptFacts): string {
  if (!/^(\d+|[@*])$/.test(name)) return name;
  return `${functions.findLast(({ pos, end }) => pos <= node.pos && node.pos < end)?.name.value ?? ""}@`;
}

/** `upstream` is what feeds the node's stdin: redirections, or the earlier stages of a pipeline. */
function visit(node: SyntaxNode, upstream: () => readonly SyntaxNode[], found: ScriptFacts): void {
  const own = inputsOf(node);
  const stdin = own.length > 0 ? () => own : upstream;
  if (node.type === "Command") visitCommand(node, (flow) => flow.piped(stdin()), found);
  else visitSyntax(node, found);
  for (const child of childrenOf(node)) {
    const fed =
      node.type === "Pipeline" ? () => [...stdin(), ...node.commands.filter(({ pos }) => pos < child.pos)] : stdin;
    visit(child, own.includes(child) ? upstream : fed, found);
  }
}

function visitSyntax(node: SyntaxNode, found: ScriptFacts): void {
  switch (node.type) {
    case "ArithmeticExpansion":
    case "ArithmeticCommand":
      arithmetic([node.expression], found);
      return;
    case "ArithmeticFor":
      arithmetic([node.initialize, node.test, node.update], found);
      return;
    case "TestBinary":
      arithmetic(COMPARES_NUMBERS.test(node.operator) ? [node.left, node.right] : [], found);
      return;
    case "TestUnary":
      if (node.operator === "-v") found.sinks.push({ hazard: HAZARDS.name, source: from([node.operand]) });
      return;
    case "Redirect":
      if (node.operator === ">&" || node.operator === "<&")
        found.sinks.push({ hazard: HAZARDS.descriptor, source: from([node.target]) });
      return;
    case "ParameterExpansion":
      visitExpansion(node, found);
      return;
    case "Assignment":
      visitAssignment(node, found);
      return;
    case "For":
    case "Select":
      found.sinks.push({ hazard: HAZARDS.name, source: from([node.name]) });
      found.assignments.push({
        name: node.name.value,
        source: node.wordlist ? from(node.wordlist) : (flow) => flow.variable("@", node),
      });
      return;
    case "Function":
      found.functions.push(node);
      found.sinks.push({ hazard: HAZARDS.code, source: from([node.name]) });
      return;
  }
}

function visitExpansion(node: ParameterExpansionPart, found: ScriptFacts): void {
  const { parameter, operation } = node;
  arithmetic([node.index, ...(operation?.type === "Slice" ? [operation.offset, operation.length] : [])], found);
  const source: Source = (flow) => flow.variable(parameter, node);
  if (node.prefix === "!" && !node.index) found.sinks.push({ hazard: HAZARDS.name, source });
  if (operation?.type === "Transform" && operation.operand.value === "P")
    found.sinks.push({ hazard: HAZARDS.code, source });
  if (operation?.type === "Default" && operation.operator.endsWith("=")) {
    found.assignments.push({ name: parameter, source: from([operation.operand]) });
  }
}

function visitAssignment({ name, index, value }: Assignment, found: ScriptFacts): void {
  arithmetic([index], found);
  found.assignments.push({ name, source: from([value]) });
  if (index || value.type === "ArrayValue") found.arrays.add(name);
  for (const element of value.type === "ArrayValue" ? value.elements : []) {
    const subscript = /^\[(.*?)\]\+?=/s.exec(element.text)?.[1];
    if (subscript !== undefined)
      found.sinks.push({ hazard: HAZARDS.arithmetic, source: inText(subscript, element, /[A-Za-z_]\w*/g) });
  }
}

function visitCommand(command: Command, stdin: Source, found: ScriptFacts): void {
  const words = wordsOf(command);
  // A number before the command is the function's own, as in `retry 3 git push`.
  const passedOn = found.runners.has(`${programName(words[0])}@`)
    ? words.slice(1).filter(({ value }) => !/^\d+$/.test(value))
    : [];
  const positionals = keyOf("@", command, found);
  for (const { of, hazard } of [...evaluatedInputsOf(words), ...evaluatedInputsOf(passedOn)]) {
    if (of === "stdin") found.sinks.push({ hazard, source: stdin });
    else if (hazard === HAZARDS.command && /^\$\{?@\}?$/.test(of.value) && positionals !== "@")
      found.runners.add(positionals);
    else if (hazard === HAZARDS.arithmetic) arithmetic([of.node], found);
    else found.sinks.push({ hazard, source: from([of.node]) });
  }
  const [first, ...args] = words.slice(/^(command|builtin)$/.test(programName(words[0])) ? 1 : 0);
  const name = programName(first);
  const source = from(args.map(({ node }) => node));
  if (DECLARES.test(name)) visitDeclaration(name, args, found);
  else if (name === "set") found.assignments.push({ name: positionals, source });
  else if (name === "printf" && args[0]?.value === "-v") found.assignments.push({ name: args[1]?.value ?? "", source });
  else if (/^(read|mapfile|readarray)$/.test(name)) {
    const names = namesRead(name, args).map(({ value }) => value);
    for (const target of names.length > 0 ? names : ["REPLY", "MAPFILE"])
      found.assignments.push({ name: target, source: stdin });
  } else if (found.functions.length > 0) found.assignments.push({ name: `${name}@`, source });
}

function visitDeclaration(command: string, args: readonly Argument[], found: ScriptFacts): void {
  const flags = args.map(({ value }) => (/^-\w+$/.test(value) ? value : "")).join("");
  for (const { node, value } of args) {
    if (node === undefined) continue;
    const target = node.type === "Assignment" ? node.name : (value.split("=")[0] ?? "");
    const name = target.replace(/\+$|\[.*/s, "");
    if (flags.includes("i")) found.attributes.set(name, HAZARDS.arithmetic);
    if (flags.includes("n") && command !== "export") found.attributes.set(name, HAZARDS.name);
    if (/a/i.test(flags)) found.arrays.add(name);
    if (node.type !== "Assignment") {
      const isSplit = !value.includes("=") || target.includes("$(") || target.includes("`");
      found.sinks.push({
        hazard: HAZARDS.name,
        source: isSplit ? from([node]) : inText(target, node, /(?<=\$\{?)\w+/g),
      });
      found.assignments.push({ name, source: from([node]) });
    }
    if (node.type !== "Assignment" || node.value.type === "Word")
      found.declarations.push({ name, source: from([node]) });
  }
}

function arithmetic(nodes: readonly (SyntaxNode | undefined)[], found: ScriptFacts): void {
  for (const node of nodes) {
    if (node) found.sinks.push({ hazard: HAZARDS.arithmetic, source: (flow) => flow.ofArithmetic(node) });
  }
}

function from(nodes: readonly (SyntaxNode | undefined)[]): Source {
  return (flow) => nodes.flatMap((node) => (node ? flow.of(node) : []));
}

/** For a stretch of a word that the parser gives no node: its marks, and the variables that `names` finds in it. */
function inText(text: string, word: SyntaxNode, names: RegExp): Source {
  return (flow) => [
    ...marksIn(text).map(({ index }) => ({ index, direct: true })),
    ...(text.match(names) ?? []).flatMap((name) => flow.variable(name, word)),
  ];
}
