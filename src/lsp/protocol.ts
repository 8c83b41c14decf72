// Translates between Rostrum's paths, problems and spans, and the protocol's URIs, diagnostics and ranges.
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  type CodeAction,
  CodeActionKind,
  type CompletionItem,
  CompletionItemKind,
  type Diagnostic,
  DiagnosticSeverity,
  type Location,
  MarkupKind,
  type Position,
  type PublishDiagnosticsParams,
  Range,
} from "vscode-languageserver/node";
import { TextDocument } from "vscode-languageserver-textdocument";
import { isError, type Problem } from "../model/problem.ts";
import type { SourceFile, Span } from "../model/source.ts";
import type { Completion, CompletionKind } from "./assist.ts";
import { fixOf } from "./quick-fix.ts";

/** Undefined for what is not a file on this machine, such as an untitled buffer or an old revision. */
export function pathOf(uri: string): string | undefined {
  try {
    return resolve(fileURLToPath(uri));
  } catch {
    return undefined;
  }
}

const ITEM_KINDS: Record<CompletionKind, CompletionItemKind> = {
  key: CompletionItemKind.Property,
  value: CompletionItemKind.EnumMember,
  event: CompletionItemKind.Event,
  agent: CompletionItemKind.Class,
  skill: CompletionItemKind.File,
  step: CompletionItemKind.Reference,
  variable: CompletionItemKind.Variable,
  field: CompletionItemKind.Field,
  filter: CompletionItemKind.Function,
  keyword: CompletionItemKind.Keyword,
};

/**
 * Rostrum reads a file with plain line ends and no byte order mark. Lines and UTF-16 columns are then still those of the
 * editor, but for the first line of a document in which the editor has kept the mark.
 */
export class Translator {
  readonly #documentAt: (path: string) => TextDocument | undefined;
  readonly #lines = new WeakMap<SourceFile, TextDocument>();

  constructor(documentAt: (path: string) => TextDocument | undefined) {
    this.#documentAt = documentAt;
  }

  /** The editor's own spelling, if it has the file open. */
  uri(path: string): string {
    return this.#documentAt(path)?.uri ?? pathToFileURL(path).href;
  }

  offset(file: SourceFile, { line, character }: Position): number {
    return this.#linesOf(file).offsetAt({ line, character: character - this.#markBefore(file.path, line) });
  }

  range({ file, offset, length }: Span): Range {
    const position = (at: number): Position => {
      const { line, character } = this.#linesOf(file).positionAt(at);
      return { line, character: character + this.#markBefore(file.path, line) };
    };
    return Range.create(position(offset), position(offset + length));
  }

  location(span: Span): Location {
    return { uri: this.uri(span.file.path), range: this.range(span) };
  }

  diagnostics(path: string, problems: readonly Problem[]): PublishDiagnosticsParams {
    const document = this.#documentAt(path);
    const diagnostics = problems.map((problem) => this.#diagnostic(problem));
    return { uri: this.uri(path), diagnostics, ...(document && { version: document.version }) };
  }

  #diagnostic(problem: Problem): Diagnostic {
    const { code, message, column, length } = problem;
    const severity = isError(problem) ? DiagnosticSeverity.Error : DiagnosticSeverity.Warning;
    return { range: this.#inLineOf(problem, column, length), severity, code, source: "rostrum", message };
  }

  quickFix(problem: Problem): CodeAction | undefined {
    const fix = fixOf(problem);
    if (fix === undefined) return undefined;
    const change = { range: this.#inLineOf(problem, fix.column, fix.length), newText: fix.text };
    return {
      title: fix.title,
      kind: CodeActionKind.QuickFix,
      diagnostics: [this.#diagnostic(problem)],
      isPreferred: true,
      edit: { changes: { [this.uri(problem.file)]: [change] } },
    };
  }

  completion({ label, kind, detail, documentation, text = label, span }: Completion): CompletionItem {
    return {
      label,
      kind: ITEM_KINDS[kind],
      textEdit: { range: this.range(span), newText: text },
      ...(detail !== undefined && { detail }),
      ...(documentation !== undefined && { documentation: { kind: MarkupKind.Markdown, value: documentation } }),
    };
  }

  #inLineOf({ file, line, source_line }: Problem, column: number, length: number): Range {
    const mark = this.#markBefore(file, line - 1);
    return Range.create(
      line - 1,
      mark + column - 1,
      line - 1,
      mark + Math.min(column - 1 + length, source_line.length),
    );
  }

  #markBefore(path: string, line: number): number {
    return Number(line === 0 && this.#documentAt(path)?.getText().startsWith("\ufeff") === true);
  }

  #linesOf(file: SourceFile): TextDocument {
    const lines = this.#lines.get(file) ?? TextDocument.create(file.path, "", 0, file.text);
    this.#lines.set(file, lines);
    return lines;
  }
}
