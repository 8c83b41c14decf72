// A Markdown file's two parts: the settings in its front matter, and the prompt below them.
import type { Problem } from "../model/problem.ts";
import type { SourceFile, Span, Template } from "../model/source.ts";
import { syntaxProblem } from "./syntax.ts";

interface Markdown {
  /** Empty if there is none. */
  readonly frontMatter: Span;
  readonly body: Template;
}

export function splitMarkdown(file: SourceFile): Markdown | Problem[] {
  const { text } = file;
  const opening = /^\s*---[^\S\n]*(?:\n|$)/.exec(text)?.[0];
  if (opening === undefined) return { frontMatter: { file, offset: 0, length: 0 }, body: bodyFrom(file, 0) };
  const closing = /^---[^\S\n]*$/m.exec(text.slice(opening.length));
  if (closing === null) {
    const span = { file, offset: opening.indexOf("-"), length: 3 };
    return [syntaxProblem(span, "this front matter is never closed; end it with a line of only `---`")];
  }
  return {
    frontMatter: { file, offset: opening.length, length: closing.index },
    body: bodyFrom(file, opening.length + closing.index + closing[0].length),
  };
}

/** Settings that a title above them, a missing `---` or another kind of fence has turned into prompt text. */
export function settingsOutsideFrontMatter({ frontMatter, body }: Markdown, keys: readonly string[]): Problem[] {
  if (frontMatter.length > 0) return [];
  const { text, span } = body;
  const setting = new RegExp(`^(?:(?:${keys.join("|").replaceAll("_", "[-_]")})[ \\t]*[:=]|\\[meta[\\].])`, "m");
  // An example in a code block is prompt text, unless the block is the very first thing in the file.
  const prose = text.replace(/^```[\s\S]*?^```/gm, (block, at: number) =>
    at === 0 ? block : " ".repeat(block.length),
  );
  const found = setting.exec(prose);
  if (found === null) return [];
  const fenced = /^[ \t]*[-–—+]{2,}\w*[ \t]*$|^—$/m.test(prose);
  const afterProse = /^(?!#|```)\S/m.test(prose.slice(0, found.index));
  if (afterProse && !fenced) return [];
  const message =
    "this looks like a setting, but would be sent as prompt text; settings go between two `---` lines at the very top of the file";
  return [syntaxProblem({ file: span.file, offset: span.offset + found.index, length: found[0].length }, message)];
}

function bodyFrom(file: SourceFile, start: number): Template {
  const rest = file.text.slice(start).trimStart();
  const text = rest.trimEnd();
  return { text, literal: false, span: { file, offset: file.text.length - rest.length, length: text.length } };
}
