// A sandbox's only way out: a proxy for the allowed hosts, forwarded ports, and relays that add a model's key.
import { randomBytes } from "node:crypto";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { Server, Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../model/error.ts";
import type { Address } from "../process/namespaces.ts";
import { addressOf, allows, entryFor, type HostRule } from "./hosts.ts";
import type { Outbound } from "./outbound.ts";

/** Each takes two of Rostrum's own descriptors, which code in a sandbox must not be able to use up. */
const MOST_CONNECTIONS = 256;
const KEY_HEADERS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const HOP_HEADERS = /^(proxy-.*|connection|keep-alive|upgrade|te|expect)$/;

/** A model's API, and the key that is added to requests for it. */
export interface RelayTarget {
  readonly url: string;
  readonly key: string;
}

export class Gateway {
  readonly #rules: readonly HostRule[];
  readonly #outbound: Outbound;
  readonly #onRefusal: (entry: string) => void;
  /** Further hosts, by the password with which they are asked for. */
  readonly #grants = new Map<string, readonly HostRule[]>();
  /** By the placeholder that stands for the key inside. */
  readonly #relays = new Map<string, RelayTarget>();
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Duplex>();
  readonly #http = createServer({ requestTimeout: 0 }, (request, response) => void this.#answer(request, response));

  /** `onRefusal` is given the entry of `sandbox.hosts` that would have allowed the request. */
  constructor(rules: readonly HostRule[], outbound: Outbound, onRefusal: (entry: string) => void) {
    this.#rules = rules;
    this.#outbound = outbound;
    this.#onRefusal = onRefusal;
    this.#http.on("connect", (request, socket, head) => void this.#tunnel(request, socket, head));
    // An agent that tries a WebSocket first then falls back on plain requests.
    this.#http.on("upgrade", (_request, socket) =>
      socket.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"),
    );
  }

  /** Serves the proxy and the relays on a socket of the sandbox's loopback. */
  serve(server: Server): void {
    this.#accept(server, (socket) => this.#http.emit("connection", socket));
  }

  /** Passes each connection to such a socket on to an address of this machine. */
  forward(server: Server, to: Address): void {
    this.#accept(server, (socket) => {
      socket.allowHalfOpen = true;
      this.#outbound.connect(to).then(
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
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(server: Server, onConnection: (socket: Socket) => void): void {
    this.#servers.push(server);
    server
      .on("error", () => {})
      .on("connection", (socket) => {
        socket.on("error", () => {});
        if (this.#sockets.size >= MOST_CONNECTIONS) return void socket.destroy();
        this.#sockets.add(socket.setNoDelay().on("close", () => this.#sockets.delete(socket)));
        onConnection(socket);
      });
  }

  /** Why the address may not be reached; undefined if it may. */
  #refusal({ headers }: IncomingMessage, address: Address): string | undefined {
    const login = Buffer.from(headers["proxy-authorization"]?.replace(/^basic /i, "") ?? "", "base64").toString();
    const granted = this.#grants.get(login.slice(login.indexOf(":") + 1)) ?? [];
    if (allows([...this.#rules, ...granted], address)) return undefined;
    this.#onRefusal(entryFor(address));
    return `The sandbox does not allow ${entryFor(address)}. A person can add it to \`sandbox.hosts\`.\n`;
  }

  async #tunnel(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const fail = (status: string, text: string): void =>
      void socket.resume().end(`HTTP/1.1 ${status}\r\ncontent-length: ${Buffer.byteLength(text)}\r\n\r\n${text}`);
    const target = `https://${request.url}`;
    if (!URL.canParse(target)) return fail("400 Bad Request", "");
    const address = addressOf(new URL(target));
    const refusal = this.#refusal(request, address);
    if (refusal) return fail("403 Forbidden", refusal);
    try {
      const upstream = await this.#outbound.connect(address);
      socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      upstream.write(head);
      splice(socket, upstream);
    } catch (error) {
      fail("502 Bad Gateway", unreachable(address, error));
    }
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const route = request.url?.startsWith("/") ? this.#relayRoute(request) : this.#proxyRoute(request);
    if (typeof route === "string") return void response.writeHead(403).end(route);
    const fail = (error: unknown): void =>
      void (response.headersSent
        ? response.destroy()
        : response.writeHead(502).end(unreachable(addressOf(route.url), error)));
    try {
      const upstream = await this.#outbound.request(route.url, request.method, withoutHopHeaders(route.headers));
      upstream.on("error", fail).on("response", (reply) => {
        // Node refuses to send a status that it would accept in a reply.
        const status = reply.statusCode !== undefined && reply.statusCode >= 100 ? reply.statusCode : 502;
        response.writeHead(status, withoutHopHeaders(reply.headers)).flushHeaders();
        pipeline(reply, response, () => {});
      });
      if (response.closed) upstream.destroy();
      response.on("close", () => upstream.destroy());
      request.pipe(upstream);
    } catch (error) {
      fail(error);
    }
  }

  #proxyRoute(request: IncomingMessage): Route | string {
    const { url: target = "", headers } = request;
    if (!/^https?:/i.test(target) || !URL.canParse(target)) return "That is not an HTTP address.\n";
    const url = new URL(target);
    return this.#refusal(request, addressOf(url)) ?? { url, headers };
  }

  /** The key goes only into the headers that carry keys, and only to the target's address or below it. */
  #relayRoute({ url: path = "", headers }: IncomingMessage): Route | string {
    const keyed = KEY_HEADERS.filter((name) => typeof headers[name] === "string");
    const [placeholder, target] =
      [...this.#relays].find(([known]) => keyed.some((name) => headers[name]?.includes(known))) ?? [];
    if (placeholder === undefined || target === undefined) return "Only the agent may call its model.\n";
    const base = new URL(target.url);
    const url = new URL(base.origin + path);
    if (!`${url.pathname}/`.startsWith(base.pathname.replace(/\/*$/, "/"))) return "That is not the model's address.\n";
    const keys = keyed.map((name) => [name, String(headers[name]).replace(placeholder, () => target.key)]);
    return { url, headers: { ...headers, ...Object.fromEntries(keys) } };
  }
}

interface Route {
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
}

function withoutHopHeaders(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.test(name)));
}

function unreachable(address: Address, error: unknown): string {
  return `The sandbox could not reach ${entryFor(address)}: ${messageOf(error)}\n`;
}

function splice(inside: Duplex, outside: Socket): void {
  outside.on("error", () => inside.destroy());
  if (inside.destroyed) outside.destroy();
  inside.on("close", () => outside.destroySoon());
  inside.pipe(outside).pipe(inside);
}
