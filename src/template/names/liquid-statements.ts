// Reads the Liquid before a cursor. The engine's parser would refuse it, since its blocks and its last tag are open.
import { LiquidError } from "liquidjs";
import type { TextRange } from "../errors.ts";
import type { ExpressionInfo } from "../liquid/analyze-expression.ts";
import { localsAt } from "../liquid/analyze-template.ts";
import { TOLERANT } from "../liquid/engine.ts";
import type { Shape } from "../shape.ts";

/** What is between the braces of a tag or an output, or on one line of a `liquid` tag. */
interface Statement {
  readonly isTag: boolean;
  readonly code: string;
  readonly offset: number;
}

export interface LiquidSoFar {
  /** The statement that the text ends in; undefined if it ends in plain text. */
  readonly current: Statement | undefined;
  /** The tags whose blocks are open, the innermost last. */
  readonly open: readonly string[];
  /** Liquid that declares the same variables as the text does, and leaves the same ones in reach. */
  readonly outline: { readonly opening: string; readonly closing: string };
  readonly definitions: ReadonlyMap<string, TextRange>;
}

interface Block {
  readonly tag: string;
  /** The tag that stands for it in the outline. */
  outlined: string;
  variable?: readonly [string, TextRange] | undefined;
}

const BLOCKS = ["if", "unless", "case", "for", "tablerow", "capture", "raw", "comment"];
const LOOPS = ["for", "tablerow"];
const SETTERS = ["assign", "increment", "decrement"];

/** Whether braces mean nothing within the tag's block. */
export function isVerbatim(tag: string | undefined): boolean {
  return tag === "raw" || tag === "comment";
}

export function readLiquid(text: string): LiquidSoFar {
  const { finished, current } = statementsIn(text);
  const blocks: Block[] = [];
  const assigned = new Map<string, TextRange>();
  let opening = "";
  for (const statement of finished.filter(({ isTag }) => isTag)) {
    const [, tag = ""] = /^\s*(\w*)/.exec(statement.code) ?? [];
    const written = `{% ${statement.code} %}`;
    const block = blocks.at(-1);
    if (block && tag === `end${block.tag}`) {
      blocks.pop();
      opening += `{% end${block.outlined} %}`;
      if (block.tag === "capture" && block.variable) assigned.set(...block.variable);
    } else if (isVerbatim(block?.tag)) continue;
    else if (BLOCKS.includes(tag)) {
      const declares = (LOOPS.includes(tag) || tag === "capture") && parses(`${written}{% end${tag} %}`);
      blocks.push({ tag, outlined: declares ? tag : "if", variable: declares ? variableOf(statement) : undefined });
      opening += declares ? written : "{% if true %}";
    } else if (tag === "else" && block?.outlined === "for") {
      // The loop's variable ends here.
      opening += "{% endfor %}{% if true %}";
      block.outlined = "if";
      block.variable = undefined;
    } else if (SETTERS.includes(tag) && parses(written)) {
      opening += written;
      assigned.set(...variableOf(statement));
    }
  }
  const closing = blocks
    .map(({ outlined }) => `{% end${outlined} %}`)
    .reverse()
    .join("");
  const looped = blocks.flatMap(({ tag, variable }) => (variable && LOOPS.includes(tag) ? [variable] : []));
  return {
    current,
    open: blocks.map(({ tag }) => tag),
    outline: { opening, closing },
    definitions: new Map([...assigned, ...looped]),
  };
}

/** The template's own variables at the end of the text. */
export function localsOf({ outline }: LiquidSoFar, scope: Shape): Map<string, ExpressionInfo> {
  const source = `${outline.opening}{{ nil }}${outline.closing}`;
  // Blocks may be nested more deeply than the parser can follow.
  return parses(source) ? localsAt(source, outline.opening.length, scope) : new Map();
}

/** A statement ends at its closing braces. Where those are missing, it ends where the next one opens. */
const STATEMENT = /\{([{%])-?((?:"[^"\n]*"|'[^'\n]*'|(?!-?[%}]\}|\{[{%])[\s\S])*)(-?[%}]\})?/g;

function statementsIn(text: string): { finished: Statement[]; current: Statement | undefined } {
  const finished: Statement[] = [];
  for (const { 0: whole, 1: brace, 2: code = "", 3: closing, index } of text.matchAll(STATEMENT)) {
    const end = index + whole.length - (closing?.length ?? 0);
    const statements = linesOf({ isTag: brace === "%", code, offset: end - code.length });
    if (closing !== undefined) finished.push(...statements);
    else if (end === text.length)
      return { finished: [...finished, ...statements.slice(0, -1)], current: statements.at(-1) };
  }
  return { finished, current: undefined };
}

function linesOf(statement: Statement): Statement[] {
  const head = statement.isTag ? /^\s*liquid\s/.exec(statement.code)?.[0] : undefined;
  if (head === undefined) return [statement];
  return Array.from(statement.code.slice(head.length).matchAll(/^.*$/gm), ({ 0: code, index }) => ({
    isTag: true,
    code,
    offset: statement.offset + head.length + index,
  }));
}

function variableOf({ code, offset }: Statement): [string, TextRange] {
  const [, before = "", name = ""] = /^(\s*\w+\s*["']?)([^\s="']*)/.exec(code) ?? [];
  return [name, { offset: offset + before.length, length: name.length }];
}

function parses(source: string): boolean {
  try {
    TOLERANT.parse(source);
    return true;
  } catch (error) {
    if (!LiquidError.is(error)) throw error;
    return false;
  }
}
