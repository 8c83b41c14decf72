import { inspect, isDeepStrictEqual } from "node:util";
import {
  CodeActionKind,
  type Connection,
  createConnection,
  DidChangeWatchedFilesNotification,
  MarkupKind,
  type PublishDiagnosticsParams,
  type ServerCapabilities,
  type TextDocumentPositionParams,
  TextDocumentSyncKind,
  TextDocuments,
} from "vscode-languageserver/node";
import { TextDocument } from "vscode-languageserver-textdocument";
import manifest from "../../package.json" with { type: "json" };
import type { Request } from "./assist.ts";
import { type EditorOptions, OpenFiles } from "./open-files.ts";
import { pathOf, Translator } from "./protocol.ts";
import { completeSetting, defineSetting, hoverSetting } from "./settings-assist.ts";
import { completeTemplate, defineTemplate, hoverTemplate } from "./template-assist.ts";

const CAPABILITIES: ServerCapabilities = {
  textDocumentSync: { openClose: true, change: TextDocumentSyncKind.Incremental, save: true },
  completionProvider: { triggerCharacters: [".", "|", "{"] },
  hoverProvider: true,
  definitionProvider: true,
  codeActionProvider: { codeActionKinds: [CodeActionKind.QuickFix] },
};

/** Edits that queued up behind a slow check are then checked as one. */
const SETTLE_MS = 5;

/** Speaks the Language Server Protocol, until the editor says `exit` or closes the input. */
export function serveEditor(input: NodeJS.ReadableStream, output: NodeJS.WritableStream, options: EditorOptions): void {
  const connection = createConnection(input, output);
  const open = new OpenFiles(options);
  const documents = new Map<string, TextDocument>();
  const translator = new Translator((path) => documents.get(path));
  const publishSoon = publisher(connection, () => diagnose(open, translator));
  const reread = (): void => {
    open.reread();
    publishSoon();
  };

  const synced = new TextDocuments(TextDocument);
  synced.onDidChangeContent(({ document }) => {
    const path = pathOf(document.uri);
    if (path === undefined) return;
    documents.set(path, document);
    open.edit(path, document.getText());
    publishSoon();
  });
  synced.onDidClose(({ document }) => {
    const path = pathOf(document.uri);
    if (path === undefined) return;
    documents.delete(path);
    open.close(path);
    publishSoon();
  });
  // Not every editor watches files, so a save is also a time to look at the disk.
  synced.onDidSave(reread);
  connection.onDidChangeWatchedFiles(reread);

  introduce(connection);
  answerRequests(connection, open, translator);
  synced.listen(connection);
  connection.listen();
}

function introduce(connection: Connection): void {
  connection.onInitialize(({ capabilities }) => {
    if (capabilities.workspace?.didChangeWatchedFiles?.dynamicRegistration) {
      connection.onInitialized(() => {
        // Any file can matter, as a script that an agent's `command` names does.
        connection.client
          .register(DidChangeWatchedFilesNotification.type, { watchers: [{ globPattern: "**/*" }] })
          .catch(() => connection.console.warn("the editor does not watch files, so they are read again on saving"));
      });
    }
    return { capabilities: CAPABILITIES, serverInfo: { name: manifest.name, version: manifest.version } };
  });
}

function answerRequests(connection: Connection, open: OpenFiles, translator: Translator): void {
  const atCursor =
    <Result>(answer: (request: Request) => Result | undefined) =>
    ({ textDocument, position }: TextDocumentPositionParams): Result | null =>
      loggingFaults(connection, () => {
        const path = pathOf(textDocument.uri);
        const request = path === undefined ? undefined : open.requestFor(path);
        return request && answer({ ...request, offset: translator.offset(request.file, position) });
      }) ?? null;

  connection.onCompletion(
    atCursor((request) =>
      (completeTemplate(request) ?? completeSetting(request))?.map((each) => translator.completion(each)),
    ),
  );
  connection.onHover(
    atCursor((request) => {
      const hover = hoverTemplate(request) ?? hoverSetting(request);
      return (
        hover && { contents: { kind: MarkupKind.Markdown, value: hover.text }, range: translator.range(hover.span) }
      );
    }),
  );
  connection.onDefinition(
    atCursor((request) => {
      const span = defineTemplate(request) ?? defineSetting(request);
      return span && translator.location(span);
    }),
  );
  // By line, since the cursor is seldom on the very word.
  connection.onCodeAction(({ textDocument, range: { start, end } }) =>
    loggingFaults(connection, () => {
      const path = pathOf(textDocument.uri);
      const problems = path === undefined ? undefined : open.problems().get(path);
      return problems
        ?.filter(({ line }) => line - 1 >= start.line && line - 1 <= end.line)
        .flatMap((problem) => translator.quickFix(problem) ?? []);
    }),
  );
}

/** The diagnostics of each file that has any, and of each open file of a workflow, by URI. */
function diagnose(open: OpenFiles, translator: Translator): Map<string, PublishDiagnosticsParams> {
  const reports = new Map<string, PublishDiagnosticsParams>();
  for (const [path, problems] of open.problems()) {
    const report = translator.diagnostics(path, problems);
    reports.set(report.uri, report);
  }
  return reports;
}

/** Returns a function that soon sends the diagnostics that differ from those sent before. */
function publisher(connection: Connection, current: () => Map<string, PublishDiagnosticsParams>): () => void {
  let sent = new Map<string, PublishDiagnosticsParams>();
  let timer: NodeJS.Timeout | undefined;
  function publish(): void {
    const reports = current();
    const gone = [...sent.keys()].filter((uri) => !reports.has(uri)).map((uri) => ({ uri, diagnostics: [] }));
    const changed = [...reports.values()].filter((report) => !isDeepStrictEqual(report, sent.get(report.uri)));
    sent = reports;
    // Sending fails only when the editor has gone, and the closed input then ends the process.
    for (const report of [...gone, ...changed]) connection.sendDiagnostics(report).catch(() => {});
  }
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => loggingFaults(connection, publish), SETTLE_MS);
  };
}

/** A fault of Rostrum's own goes to the editor's log. It must not end the server, or raise a dialog at each keystroke. */
function loggingFaults<Result>(connection: Connection, work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    connection.console.error(inspect(error));
    return undefined;
  }
}
