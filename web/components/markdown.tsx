import type { MarkedToken, Token, Tokens } from "marked";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { escapeControls } from "../../src/model/control-characters.ts";
import { parseMarkdown } from "../parse-markdown.ts";
import { Code } from "./code.tsx";

/** What is nested deeper than this is shown as it was written. */
const DEEPEST = 8;
const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

/** Markdown from anyone. It is built from tokens, so HTML in it stays text, and an image is only a link. */
export function Markdown({ text }: { text: string }): JSX.Element {
  return useMemo(() => {
    const tokens = parseMarkdown(text);
    return <div class="markdown">{tokens ? nodesOf(tokens, 0) : <p class="prose">{text}</p>}</div>;
  }, [text]);
}

/** Only an extension makes other tokens, and none is in use. */
function isStandard(token: Token): token is MarkedToken {
  return token.type !== "";
}

function nodesOf(tokens: readonly Token[], depth: number): ComponentChildren {
  return tokens.map((token) => (depth < DEEPEST && isStandard(token) ? nodeOf(token, depth + 1) : token.raw));
}

function nodeOf(token: MarkedToken, depth: number): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{nodesOf(token.tokens, depth)}</p>;
    case "heading":
      // Not a heading of the page, whose outline is not the writer's to change.
      return <p class={token.depth <= 2 ? "title major" : "title"}>{nodesOf(token.tokens, depth)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return <token.type>{nodesOf(token.tokens, depth)}</token.type>;
    case "list": {
      const items = token.items.map((item) => nodeOf(item, depth));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "list_item":
      return <li>{nodesOf(token.tokens, depth)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return tableOf(token, depth);
    case "code":
      return <Code text={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return linkTo(token.href, token.autolink ? token.text : nodesOf(token.tokens, depth)) ?? token.raw;
    case "image":
      return linkTo(token.href, `Image: ${decoded(token.text) || token.href}`) ?? token.raw;
    case "html":
      return token.block ? <p class="prose">{token.text.trimEnd()}</p> : token.text;
    case "text":
      return token.tokens ? nodesOf(token.tokens, depth) : decoded(token.raw);
    case "escape":
      return token.text;
    case "br":
    case "hr":
      return <token.type />;
    case "def":
    case "space":
      return null;
  }
}

function linkTo(url: string, label: ComponentChildren): JSX.Element | undefined {
  if (!/^https?:\/\//i.test(url)) return undefined;
  return (
    <a href={url} title={escapeControls(url)} target="_blank" rel="noreferrer">
      {label === "" || (Array.isArray(label) && label.length === 0) ? url : label}
    </a>
  );
}

function tableOf({ header, rows }: Tokens.Table, depth: number): JSX.Element {
  const rowOf = (cells: readonly Tokens.TableCell[]): JSX.Element => (
    <tr>
      {cells.map(({ header: heads, align, tokens }, column) => {
        const Cell = heads && tokens.length > 0 ? "th" : "td";
        return (
          <Cell key={column} style={{ textAlign: align ?? "left" }}>
            {nodesOf(tokens, depth)}
          </Cell>
        );
      })}
    </tr>
  );
  return (
    <table>
      <thead>{rowOf(header)}</thead>
      <tbody>{rows.map(rowOf)}</tbody>
    </table>
  );
}

/** A character reference can name a control character, so those are spelled out afterwards. */
function decoded(text: string): string {
  const plain = text.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|([a-z]+));/gi, (written, number?: string, name = "") => {
    if (number === undefined) return Object.hasOwn(ENTITIES, name) ? (ENTITIES[name] ?? written) : written;
    const point = Number(`0${number}`);
    return point <= 0x10ffff ? String.fromCodePoint(point) : written;
  });
  return escapeControls(plain);
}
