// A sandbox's only way out: a proxy for the allowed hosts, forwarded ports, and relays that add a model's key.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import type { Server, Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../model/error.ts";
import type { Address } from "../process/namespaces.ts";
import { addressOf, allows, entryFor, type HostRule, requestedUrl } from "./hosts.ts";
import type { Outbound } from "./outbound.ts";

/** In each direction. They take Rostrum's own descriptors, which code in a sandbox must not be able to use up. */
const MOST_CONNECTIONS = 256;
const KEY_HEADERS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const HOP_HEADERS = /^(proxy-.*|connection|keep-alive|upgrade|te|trailer|expect)$/;

/** A model's API, and the key that is added to requests for it. */
export interface RelayTarget {
  readonly url: string;
  readonly key: string;
}

interface Route {
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
}

interface Refusal {
  readonly status: number;
  readonly text: string;
}

const MALFORMED: Refusal = { status: 400, text: "That is not an HTTP address.\n" };

export class Gateway {
  readonly #rules: readonly HostRule[];
  readonly #outbound: Outbound;
  readonly #onRefusal: (entry: string) => void;
  /** Further hosts, by the password with which they are asked for. */
  readonly #grants = new Map<string, readonly HostRule[]>();
  /** By the placeholder that stands for the key inside. */
  readonly #relays = new Map<string, RelayTarget>();
  readonly #servers: Server[] = [];
  readonly #incoming = new Set<Socket>();
  /** Aborting one ends a connection to the outside, or the attempt at it. */
  readonly #outgoing = new Set<AbortController>();
  readonly #http = createServer({ requestTimeout: 0 });
  #closed = false;

  /** `onRefusal` is given the entry of `sandbox.hosts` that would have allowed the request. */
  constructor(rules: readonly HostRule[], outbound: Outbound, onRefusal: (entry: string) => void) {
    this.#rules = rules;
    this.#outbound = outbound;
    this.#onRefusal = onRefusal;
    this.#http.on("request", (request, response) => this.#answer(request, response).catch(() => response.destroy()));
    this.#http.on("connect", (request, socket, head) => this.#tunnel(request, head).catch(() => socket.destroy()));
  }

  /** Serves the proxy and the relays on a socket of the sandbox's loopback. */
  serve(server: Server): void {
    this.#accept(server, (socket) => this.#http.emit("connection", socket));
  }

  /** Passes each connection to such a socket on to an address of this machine. */
  forward(server: Server, to: Address): void {
    this.#accept(server, (socket) => {
      this.#connect(socket, to).then(
        (upstream) => splice(socket, upstream),
        () => socket.resetAndDestroy(),
      );
    });
  }

  /** Gives the proxy's password with which these hosts are allowed too. */
  grant(rules: readonly HostRule[]): string {
    const password = randomBytes(16).toString("hex");
    this.#grants.set(password, rules);
    return password;
  }

  /** Gives the placeholder for the key. A request to the gateway itself that has it as its key goes to the target. */
  relay(target: RelayTarget): string {
    const placeholder = `rostrum-relay-${randomBytes(16).toString("hex")}`;
    this.#relays.set(placeholder, target);
    return placeholder;
  }

  close(): void {
    this.#closed = true;
    for (const server of this.#servers) server.close();
    for (const socket of this.#incoming) socket.destroy();
    for (const connection of this.#outgoing) connection.abort();
  }

  #accept(server: Server, onConnection: (socket: Socket) => void): void {
    this.#servers.push(server);
    server.on("error", () => {});
    server.on("connection", (socket) => {
      socket.on("error", () => {});
      if (this.#incoming.size >= MOST_CONNECTIONS) return void socket.destroy();
      socket.allowHalfOpen = true;
      this.#incoming.add(socket.setNoDelay().on("close", () => this.#incoming.delete(socket)));
      onConnection(socket);
    });
    if (this.#closed) server.close();
  }

  /** Counted apart from the incoming ones, since one of those can carry many requests at once. */
  #newOutgoing(): AbortController {
    if (this.#outgoing.size >= MOST_CONNECTIONS) throw new Error(`it has ${MOST_CONNECTIONS} connections open already`);
    const connection = new AbortController();
    this.#outgoing.add(connection);
    connection.signal.addEventListener("abort", () => this.#outgoing.delete(connection));
    return connection;
  }

  async #connect(inside: Socket, to: Address): Promise<Socket> {
    const connection = this.#newOutgoing();
    // After an orderly end, the last bytes may still be on their way out.
    inside.on("close", () => (inside.readableEnded && inside.writableFinished) || connection.abort());
    try {
      return (await this.#outbound.connect(to, connection.signal)).on("close", () => connection.abort());
    } catch (error) {
      connection.abort();
      throw error;
    }
  }

  async #tunnel(request: IncomingMessage, head: Buffer): Promise<void> {
    const { socket } = request;
    const refuse = ({ status, text }: Refusal): void => {
      const headers = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-length: ${Buffer.byteLength(text)}`;
      socket.resume().end(`${headers}\r\n\r\n${text}`);
    };
    const route = this.#proxyRoute(`https://${request.url}`, request.headers);
    if ("status" in route) return refuse(route);
    try {
      const upstream = await this.#connect(socket, addressOf(route.url));
      socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      upstream.write(head);
      splice(socket, upstream);
    } catch (error) {
      refuse(unreachable(route, error));
    }
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = ({ status, text }: Refusal): void => void response.writeHead(status).end(text);
    const { url = "", headers } = request;
    const route = url.startsWith("/") ? relayRoute(request, this.#relays) : this.#proxyRoute(url, headers);
    // An agent that tries a WebSocket first then falls back on plain requests.
    if (/websocket/i.test(headers.upgrade ?? "")) return refuse({ status: 426, text: "" });
    if ("status" in route) return refuse(route);
    try {
      await this.#pass(route, request, response);
    } catch (error) {
      if (response.headersSent) throw error;
      refuse(unreachable(route, error));
    }
  }

  async #pass({ url, headers }: Route, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const connection = this.#newOutgoing();
    const { signal } = connection;
    const end = (): void => connection.abort();
    // A response that waits behind another is not told when the connection closes.
    const socket = request.socket.setMaxListeners(0).on("close", end);
    try {
      const upstream = await this.#outbound.request(url, {
        method: request.method,
        headers: endToEnd(headers),
        signal,
      });
      request.pipe(upstream.on("error", () => {}).on("upgrade", end));
      const [reply]: IncomingMessage[] = await once(upstream, "response", { signal });
      if (reply === undefined) return;
      // Node frames the body anew, in a way that the client's version of HTTP has.
      const { "transfer-encoding": _framing, ...replyHeaders } = endToEnd(reply.headers);
      response.writeHead(reply.statusCode ?? 502, replyHeaders).flushHeaders();
      await pipeline(reply, response, { signal });
    } finally {
      socket.off("close", end);
      end();
      // A client may send all of its body before it reads an early answer.
      request.unpipe().resume();
    }
  }

  #proxyRoute(target: string, headers: IncomingHttpHeaders): Route | Refusal {
    const url = requestedUrl(target);
    if (url === undefined) return MALFORMED;
    const login = Buffer.from(headers["proxy-authorization"]?.replace(/^basic /i, "") ?? "", "base64").toString();
    const granted = this.#grants.get(login.slice(login.indexOf(":") + 1)) ?? [];
    if (allows([...this.#rules, ...granted], addressOf(url))) return { url, headers };
    const entry = entryFor(addressOf(url));
    this.#onRefusal(entry);
    return { status: 403, text: `The sandbox does not allow ${entry}. A person can add it to \`sandbox.hosts\`.\n` };
  }
}

/**
 * The key goes only to the target's address or below it, and only as the whole value of a header that carries keys: a
 * server may quote a key that it finds malformed, as it quotes every header in its answer to TRACE.
 */
function relayRoute(request: IncomingMessage, relays: ReadonlyMap<string, RelayTarget>): Route | Refusal {
  const { url: path = "", method, headers } = request;
  const keyIn = (name: string): string => String(headers[name]).replace(/^bearer /i, "");
  const placeholder = KEY_HEADERS.map(keyIn).find((key) => relays.has(key)) ?? "";
  const target = relays.get(placeholder);
  if (target === undefined) return { status: 403, text: "Only the agent may call its model.\n" };
  const base = new URL(target.url);
  const url = new URL(base.origin + path);
  // A server may decode a slash before it resolves the dots.
  const isBelow =
    `${url.pathname}/`.startsWith(base.pathname.replace(/\/*$/, "/")) && !/(\.|%2e){2}/i.test(url.pathname);
  if (!isBelow || method === "TRACE") return { status: 403, text: "That is not a request for the model.\n" };
  const keys = KEY_HEADERS.filter((name) => keyIn(name) === placeholder).map((name) => [
    name,
    String(headers[name]).replace(placeholder, () => target.key),
  ]);
  return { url, headers: { ...headers, ...Object.fromEntries(keys) } };
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.test(name)));
}

function unreachable({ url }: Route, error: unknown): Refusal {
  return { status: 502, text: `The sandbox could not reach ${entryFor(addressOf(url))}: ${messageOf(error)}\n` };
}

/** A failure outside is passed on as a reset, so that half an answer is not taken for all of it. */
function splice(inside: Socket, outside: Socket): void {
  outside.on("error", () => (inside.writableEnded ? inside.destroy() : inside.resetAndDestroy()));
  inside.pipe(outside).pipe(inside);
}
