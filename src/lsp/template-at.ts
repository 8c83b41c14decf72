// Finds the template that the cursor is in. The workflow's own reader says which values are templates: a marker is put
// in place of the value, and looked for among the templates of the workflow that results.
import { isMap } from "../model/json.ts";
import type { KeyPath } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import { WORKER_AGENT } from "../workflow/agent-catalog.ts";
import { compile } from "../workflow/compile.ts";
import { canonicalKey } from "../workflow/syntax.ts";
import { scopeAfter, type TemplateUse, templateUses } from "../workflow/template-uses.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { readWorkflowDocument, type WorkflowDocument } from "../workflow/workflow-document.ts";
import type { Request } from "./assist.ts";
import { type Cursor, cursorAt, fileOrEmpty, readSettings, type Settings } from "./cursor.ts";
import { lineAt } from "./repair.ts";

/** The workflow as far as its file can be read. */
export interface Draft {
  readonly file: SourceFile;
  readonly settings: Settings;
  /** Its positions are not the file's. */
  readonly document: WorkflowDocument;
  readonly workflow: Workflow;
}

export interface TemplateAtCursor extends Pick<TemplateUse, "language" | "scope"> {
  readonly draft: Draft;
  /** With the escapes of its quotes resolved. */
  readonly text: string;
  /** The cursor's place in `text`. */
  readonly offset: number;
  /** Where a part of `text` stands in the file. */
  spanOf(part: { readonly offset: number; readonly length: number }): Span;
}

const MARKER = "rostrum_template_at_cursor";

/** Undefined outside templates, and in those that `template: false` switches off. */
export function templateAt(request: Request): TemplateAtCursor | undefined {
  if (request.kind !== "workflow" && request.kind !== "skill") return undefined;
  const cursor = cursorAt(request);
  const found = request.kind === "skill" ? useOfSkill(request, cursor) : useInWorkflow(request, cursor);
  if (found === undefined) return undefined;
  const { text, offsets } = unquoted(cursor);
  const inFile = (offset: number): number => offsets[offset] ?? request.offset;
  return {
    ...found,
    text,
    offset: offsets.findIndex((offset) => offset >= request.offset),
    spanOf: ({ offset, length }) => ({
      file: request.file,
      offset: inFile(offset),
      length: inFile(offset + length) - inFile(offset),
    }),
  };
}

type Use = Pick<TemplateAtCursor, "draft" | "language" | "scope">;

function useInWorkflow(request: Request, cursor: Cursor): Use | undefined {
  if (cursor.in !== "body" && cursor.in !== "value") return undefined;
  const settings = cursor.in === "body" ? cursor.settings : withMarker(cursor.settings, cursor.path);
  const draft = draftOf(request, request.file, cursor, settings, cursor.in === "body" ? MARKER : "");
  const use = draft && templateUses(draft.workflow).find(({ template }) => template.text === MARKER);
  return draft && use && !use.template.literal ? { draft, language: use.language, scope: use.scope } : undefined;
}

function useOfSkill(request: Request, cursor: Cursor): Use | undefined {
  if (cursor.in !== "body") return undefined;
  const file = fileOrEmpty(request, request.workflowPath);
  const settings = readSettings(file, "workflow");
  const draft = draftOf(request, file, settings, settings.settings, "");
  if (draft === undefined) return undefined;
  const uses = templateUses(draft.workflow).filter(({ template }) => template.span.file.path === request.file.path);
  const first = uses.find(({ template }) => !template.literal);
  if (first === undefined && uses.length > 0) return undefined;
  // A skill that nothing names yet gets what every step has.
  return { draft, language: "prompt", scope: first?.scope ?? scopeAfter(draft.workflow, 0) };
}

function draftOf(
  request: Request,
  file: SourceFile,
  settings: Settings,
  data: unknown,
  body: string,
): Draft | undefined {
  // JSON is YAML, so the reader can take any format's settings that way.
  const json = JSON.stringify(data);
  const document =
    settings.format === "markdown"
      ? readWorkflowDocument({ path: file.path, text: `---\n${json}\n---\n${body}` }, "markdown", [])
      : readWorkflowDocument({ path: file.path, text: json }, "yaml", []);
  return document && { file, settings, document, workflow: compile(document, request.files, request.overrides) };
}

/** Also adds what the reader needs beside the value, and which its author may not have typed yet. */
function withMarker(data: unknown, path: KeyPath, parent = ""): unknown {
  const [head, ...rest] = path;
  if (head === undefined) return MARKER;
  if (typeof head === "number") {
    const isRoute = parent === "agent" && canonicalKey(String(rest[0])) === "when";
    if (isRoute) return [{ when: MARKER, use: WORKER_AGENT }, { use: WORKER_AGENT }];
    return (Array.isArray(data) ? data : []).map((item, index) =>
      index === head ? withMarker(item, rest, parent) : item,
    );
  }
  const map = isMap(data) ? data : {};
  const key = canonicalKey(head);
  const marked = { ...map, [head]: withMarker(map[head], rest, parent === "hooks" ? parent : key) };
  if (rest.length > 0) return marked;
  if (parent === "file_contains") return { path: "-", text: "-", [key]: MARKER };
  return parent === "hooks" && key === "when" ? { ...marked, command: "true" } : marked;
}

const ESCAPED = new Map(Object.entries({ n: "\n", t: "\t", r: "\r" }));

function unescaped(written: string): string {
  return written.length === 1 ? written : (ESCAPED.get(written.charAt(1)) ?? written.charAt(1));
}

/** The value's text, and the offset in the file of each of its characters and of its end. */
function unquoted({ span, quoted, format }: Cursor): { text: string; offsets: number[] } {
  const { file, offset, length } = span;
  const written = file.text.slice(offset, offset + length);
  // TOML drops a line end that follows the three quotes.
  const quote = quoted ? /(?:["']|(?<=""|'')["']\n)$/.exec(file.text.slice(0, offset))?.[0][0] : undefined;
  const characters = quote === '"' ? /\\.|./gs : quote === "'" && format !== "toml" ? /''|./gs : /./gs;
  // A YAML block's indentation is not part of it, which matters to the end of a here-document.
  const first = offset + Math.max(0, written.search(/\S/));
  const indent = quoted && quote === undefined ? first - lineAt(file.text, first)[0] : 0;
  let lineStart = lineAt(file.text, offset)[0] - offset;
  const found = [...written.matchAll(characters)].filter(({ 0: character, index }) => {
    if (character === "\n") lineStart = index + 1;
    return character !== " " || index - lineStart >= indent;
  });
  return {
    text: found.map(([character]) => unescaped(character)).join(""),
    offsets: [...found.map(({ index }) => offset + index), offset + length],
  };
}
