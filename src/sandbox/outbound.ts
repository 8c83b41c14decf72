// Makes the connections that a sandbox is allowed, through the machine's own proxy if it has one.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type ClientRequest, type OutgoingHttpHeaders, request } from "node:http";
import { BlockList, connect, isIP, type Socket, type TcpNetConnectOpts } from "node:net";
import { connect as connectTls } from "node:tls";
import { proxyFor } from "../http/proxy.ts";
import type { Env } from "../process/environment.ts";
import type { Address } from "../process/namespaces.ts";
import { addressOf, isLoopbackHost } from "./hosts.ts";

/** Loopback, and the addresses at which clouds hand out credentials. */
const NEAR = new BlockList();
NEAR.addSubnet("127.0.0.0", 8);
NEAR.addSubnet("0.0.0.0", 8);
NEAR.addSubnet("169.254.0.0", 16);
NEAR.addSubnet("::", 127, "ipv6");
NEAR.addSubnet("fe80::", 10, "ipv6");
NEAR.addSubnet("fd00:ec2::", 32, "ipv6");

interface RequestOptions {
  readonly method: string | undefined;
  readonly headers: OutgoingHttpHeaders;
  readonly signal: AbortSignal;
}

/** A `signal` closes the connection, at whatever stage it is. The caller aborts it after a failure too. */
export class Outbound {
  readonly #env: Env;

  /** `env` may name the machine's proxy. */
  constructor(env: Env) {
    this.#env = env;
  }

  async connect(address: Address, signal: AbortSignal): Promise<Socket> {
    const proxy = this.#proxyFor("https:", address);
    if (proxy === undefined) return connectDirectly(address, signal);
    const path = authorityOf(address);
    const socket = await connectToProxy(proxy, signal);
    const tunnel = request({
      createConnection: () => socket,
      method: "CONNECT",
      path,
      headers: { host: path, ...loginAt(proxy) },
    });
    const [{ statusCode }, , head] = await once(tunnel.end(), "connect");
    if (statusCode === 200) {
      socket.unshift(head);
      return socket;
    }
    socket.destroy();
    throw new Error(`this machine's proxy answered ${statusCode}`);
  }

  /** Begins a request. Its `host` header is the URL's, whatever `headers` say. */
  async request(url: URL, { method, headers: given, signal }: RequestOptions): Promise<ClientRequest> {
    const address = addressOf(url);
    // Many proxies open tunnels only to port 443, so plain HTTP is sent without one.
    const proxy = url.protocol === "http:" ? this.#proxyFor("http:", address) : undefined;
    let socket: Socket;
    if (url.protocol === "https:") socket = withTls(await this.connect(address, signal), address);
    else socket = await (proxy ? connectToProxy(proxy, signal) : connectDirectly(address, signal));
    const path = (proxy ? url.origin : "") + url.pathname + url.search;
    const headers = { ...given, host: url.host, ...(proxy && loginAt(proxy)) };
    return request({ createConnection: () => socket, method, path, headers });
  }

  #proxyFor(protocol: string, address: Address): URL | undefined {
    const settings = proxyFor(new URL(`${protocol}//${authorityOf(address)}`), this.#env);
    if (settings === undefined) return undefined;
    const isExcepted = settings.exceptions.split(/[\s,]+/).some((entry) => {
      const suffix = `.${entry.toLowerCase().replace(/^\*?\./, "")}`;
      return entry === "*" || [address.host, authorityOf(address)].some((name) => `.${name}`.endsWith(suffix));
    });
    if (isExcepted) return undefined;
    if (/^https?:/i.test(settings.address)) return new URL(settings.address);
    throw new Error(`${settings.variable} names a SOCKS proxy, and a sandbox can use only an HTTP one`);
  }
}

/** Whoever controls a name must not be able to point it at loopback, so the address that was checked is the one used. */
async function connectDirectly(address: Address, signal: AbortSignal): Promise<Socket> {
  if (isIP(address.host) || isLoopbackHost(address.host)) return open(address, signal);
  const found = await lookup(address.host, { all: true });
  const usable = found.filter((each) => !NEAR.check(each.address, each.family === 6 ? "ipv6" : "ipv4"));
  if (usable.length > 0) return open({ ...address, lookup: (_host, _options, done) => done(null, usable) }, signal);
  throw new Error(`it stands for ${found[0]?.address}, which \`sandbox.hosts\` must name itself`);
}

async function connectToProxy(proxy: URL, signal: AbortSignal): Promise<Socket> {
  const address = addressOf(proxy);
  const socket = await open(address, signal);
  return proxy.protocol === "https:" ? withTls(socket, address) : socket;
}

async function open(options: TcpNetConnectOpts, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const socket = connect({ ...options, allowHalfOpen: true, autoSelectFamily: true, noDelay: true });
  signal.addEventListener("abort", () => socket.destroy());
  await once(
    socket.on("error", () => {}),
    "connect",
    { signal },
  );
  return socket;
}

function withTls(socket: Socket, { host }: Address): Socket {
  return connectTls({ socket, host, servername: isIP(host) ? undefined : host }).on("error", () => {});
}

function loginAt({ username, password }: URL): OutgoingHttpHeaders {
  const login = Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString("base64");
  return username === "" ? {} : { "proxy-authorization": `Basic ${login}` };
}

function authorityOf({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
