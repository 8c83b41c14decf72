import { Lexer, type Token } from "marked";

/** The lexer's time grows with the square of the marks of emphasis in one paragraph. */
const MOST_MARKS = 500;
/** Short rows are filled up with cells, so a small text can make a table of millions. */
const MOST_CELLS = 50_000;

class BoundedLexer extends Lexer {
  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.split(/[*_~]/, MOST_MARKS + 1).length <= MOST_MARKS) return super.inlineTokens(source, tokens);
    tokens.push({ type: "text", raw: source, text: source });
    return tokens;
  }
}

/** Undefined for a text that would hang or break the page as Markdown. */
export function parseMarkdown(text: string): Token[] | undefined {
  const lines = text.split("\n");
  const rules = lines.filter((line) => /^[\s>|:-]+$/.test(line));
  if (rules.some((rule) => rule.split("|").length * lines.length > MOST_CELLS)) return undefined;
  try {
    return new BoundedLexer({ gfm: true, breaks: true }).lex(text);
  } catch {
    // Thousands of nested quotes overflow the lexer's stack.
    return undefined;
  }
}
