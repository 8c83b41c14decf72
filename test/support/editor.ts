import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { TextDocument } from "vscode-languageserver-textdocument";

/**
 * An editor for a started `rostrum lsp`, with file names relative to `dir`. It reads the framing itself, and strictly, so
 * that anything else on stdout is an error.
 */
export async function connectEditor(child, dir, capabilities = {}) {
  const uri = (name) => (/^\w+:/.test(name) ? name : pathToFileURL(join(dir, name)).href);
  const events = new EventEmitter();
  const documents = new Map();
  const published = new Map();
  /** What the server sent unasked, but for diagnostics. */
  const heard = [];
  let lastId = 0;

  function send(message) {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }
  const notify = (method, params) => send({ method, params });

  /** Whatever is being waited for rejects. */
  const fail = (why) => events.listenerCount("error") > 0 && events.emit("error", new Error(why));

  function receive(message) {
    if (message.method === undefined) return events.emit(`reply ${message.id}`, message);
    if (message.method === "textDocument/publishDiagnostics") {
      published.set(message.params.uri, message.params.diagnostics);
      return events.emit(`checked ${message.params.uri} ${message.params.version}`);
    }
    heard.push(message);
    // The server logs a fault of its own, and answers as if it had nothing to say.
    if (message.method === "window/logMessage") fail(message.params.message);
    if (message.id !== undefined) send({ id: message.id, result: null });
  }

  let unread = Buffer.alloc(0);
  child.stdout.on("data", (chunk) => {
    unread = Buffer.concat([unread, Buffer.from(chunk)]);
    for (let blank = unread.indexOf("\r\n\r\n"); blank !== -1; blank = unread.indexOf("\r\n\r\n")) {
      const header = unread.subarray(0, blank).toString();
      if (!/^Content-Length: \d+$/.test(header)) throw new Error(`this is not the protocol: ${header}`);
      const end = blank + 4 + Number(header.split(" ")[1]);
      if (unread.length < end) return;
      const body = unread.subarray(blank + 4, end);
      unread = unread.subarray(end);
      receive(JSON.parse(body));
    }
  });
  child.on("exit", (code) => fail(`the server exited with ${code}`));

  async function request(method, params) {
    send({ id: ++lastId, method, params });
    const [{ result, error }] = await once(events, `reply ${lastId}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }
  const ask = (method, name, params) =>
    request(`textDocument/${method}`, { textDocument: { uri: uri(name) }, ...params });

  /** Opens a file with this text, or replaces its text, and gives the new version. */
  function put(name, text) {
    const version = (documents.get(name)?.version ?? 0) + 1;
    const textDocument = { uri: uri(name), version };
    if (version > 1) notify("textDocument/didChange", { textDocument, contentChanges: [{ text }] });
    else notify("textDocument/didOpen", { textDocument: { ...textDocument, languageId: "", text } });
    documents.set(name, TextDocument.create(uri(name), "", version, text));
    return version;
  }

  const diagnostics = (name) => published.get(uri(name)) ?? [];

  /** Waits for the check of this version, and for the diagnostics of other files that are sent with it. */
  async function checked(name, version) {
    await once(events, `checked ${uri(name)} ${version}`);
    await ask("hover", "untitled:none", { position: { line: 0, character: 0 } });
    return diagnostics(name);
  }

  const initialized = await request("initialize", { processId: null, rootUri: null, capabilities });
  notify("initialized", {});
  return {
    initialized,
    heard,
    uri,
    notify,
    request,
    ask,
    put,
    diagnostics,
    document: (name) => documents.get(name),
    /** Puts text in a file of a workflow, and gives the file's diagnostics. */
    type: (name, text) => checked(name, put(name, text)),
    /** The same for a change to a part of the text. */
    change(name, range, text) {
      const version = documents.get(name).version + 1;
      const contentChanges = [{ range, text }];
      TextDocument.update(documents.get(name), contentChanges, version);
      notify("textDocument/didChange", { textDocument: { uri: uri(name), version }, contentChanges });
      return checked(name, version);
    },
    close(name) {
      documents.delete(name);
      notify("textDocument/didClose", { textDocument: { uri: uri(name) } });
    },
  };
}
