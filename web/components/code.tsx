// Syntax colour. The highlighter gives a tree, which becomes elements here, so no text is ever read as HTML.
import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import cpp from "highlight.js/lib/languages/cpp";
import csharp from "highlight.js/lib/languages/csharp";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import kotlin from "highlight.js/lib/languages/kotlin";
import markdown from "highlight.js/lib/languages/markdown";
import php from "highlight.js/lib/languages/php";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

const highlighter = createLowlight({
  bash,
  c,
  cpp,
  csharp,
  css,
  diff,
  go,
  ini,
  java,
  javascript,
  json,
  kotlin,
  markdown,
  php,
  python,
  ruby,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});

/** Some grammars take quadratic time, so longer text, or text with a longer line, stays plain. */
const LONGEST_TEXT = 100_000;
const LONGEST_LINE = 2000;

type Node = ReturnType<typeof highlighter.highlight>["children"][number];

export interface Token {
  readonly text: string;
  /** The highlighter's classes for it, such as `hljs-string`. */
  readonly kind?: string;
}

/** The tokens of each line. `language` is a name or a file's extension; with an unknown one, the text stays plain. */
export function tokensByLine(text: string, language = ""): Token[][] {
  const plain = text.split("\n");
  const tooLong = text.length > LONGEST_TEXT || plain.some((line) => line.length > LONGEST_LINE);
  if (tooLong || !highlighter.registered(language)) return plain.map((line) => [{ text: line }]);
  const lines: Token[][] = [[]];
  const visit = (node: Node, kind?: string): void => {
    if (node.type === "element") {
      for (const child of node.children) visit(child, [node.properties.className].flat().join(" "));
    } else if (node.type === "text") {
      for (const [index, part] of node.value.split("\n").entries()) {
        if (index > 0) lines.push([]);
        lines.at(-1)?.push({ text: part, kind });
      }
    }
  };
  for (const node of highlighter.highlight(language, text).children) visit(node);
  return lines;
}

/** One line of `tokensByLine`. */
export function CodeLine({ tokens }: { tokens: readonly Token[] }): JSX.Element {
  return <>{tokens.map(({ text, kind }) => (kind ? <span class={kind}>{text}</span> : text))}</>;
}

export function Code({ text, language }: { text: string; language?: string }): JSX.Element {
  const lines = useMemo(() => tokensByLine(text, language), [text, language]);
  return (
    <pre class="code">
      <code>
        <CodeLine tokens={lines.flatMap((line, index) => (index > 0 ? [{ text: "\n" }, ...line] : line))} />
      </code>
    </pre>
  );
}
