import { setMaxListeners } from "node:events";
import type * as z from "zod";
import { codeOf, messageOf } from "../model/error.ts";
import type { Json } from "../model/json.ts";
import { excerpt } from "../model/text.ts";
import { iso, watchClock } from "../model/time.ts";
import type { Env } from "../process/environment.ts";
import { ApiError } from "./errors.ts";
import { describeZodError } from "./fields.ts";
import { proxyFor } from "./proxy.ts";
import { isThrottled, resetTime } from "./rate-limit.ts";
import { type Token, type TokenCommand, tokenFrom } from "./token.ts";
import { type Reply, Transport } from "./transport.ts";

export interface Service {
  /** Such as "GitHub", for messages. */
  readonly name: string;
  /** The workflow key that configures it, such as `tracker.provider`, for messages. */
  readonly setting: string;
  /** The token goes nowhere but to this address or below it. */
  readonly root: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** The token, and the header that carries it. Absent for pages that anybody may read. */
  readonly login?: { readonly token: Token; readonly header: string; format(token: string): string };
  /** Matches the body of a rate-limited reply, for a service whose status does not show it. */
  readonly throttled?: RegExp;
}

export type Query = Readonly<Record<string, string | number | boolean | readonly (string | number | boolean)[]>>;

export interface ApiRequest {
  readonly method?: string;
  /** Below the service's root, with its parts already encoded. */
  readonly path: string;
  readonly query?: Query;
  readonly body?: Json;
  readonly headers?: Readonly<Record<string, string>>;
  /** Keeps only the end of the answer. */
  readonly lastBytes?: number;
}

const DETAIL_CHARACTERS = 300;
const USER_AGENT = { "user-agent": "rostrum" };
const LOG_BYTES = 1024 * 1024;
const MAX_REDIRECTS = 3;

/** Keeps one client for each address and token, so that a tracker and a forge on one service share its rate limit. */
export class ApiClients {
  readonly #clients = new Map<string, ApiClient>();
  readonly #signal: AbortSignal;
  readonly #env: Env;
  readonly #commands: Pick<TokenCommand, "cwd" | "onToken">;
  readonly #tokens = new Map<string, Promise<Token>>();

  /** `signal` abandons the requests of every client. `env` may name a proxy. `commands` is for `token_command`. */
  constructor(
    signal: AbortSignal,
    env: Env = {},
    commands: Pick<TokenCommand, "cwd" | "onToken"> = { cwd: ".", onToken() {} },
  ) {
    this.#commands = commands;
    this.#signal = signal;
    this.#env = env;
  }

  /** A tracker and a forge with the same command share its token. */
  tokenFrom(script: string, setting: string): Promise<Token> {
    const token =
      this.#tokens.get(script) ??
      tokenFrom({ ...this.#commands, script, setting, env: this.#env, signal: this.#signal });
    this.#tokens.set(script, token);
    return token;
  }

  for(service: Service): ApiClient {
    const { root, headers, login } = service;
    const key = JSON.stringify([root.replace(/\/+$/, ""), headers, login?.format(login.token.value)]);
    const client = this.#clients.get(key) ?? new ApiClient(service, this.#signal, this.#env);
    this.#clients.set(key, client);
    return client;
  }
}

/** Sends requests to one service with one token. While the service's rate limit is reached, it sends none. */
export class ApiClient {
  readonly name: string;
  readonly #service: Service;
  readonly #root: URL;
  readonly #transport: Transport;
  readonly #transportTo: (url: URL) => Transport;
  readonly #clockStep = watchClock();
  /** Each token that has been sent, in each form. */
  readonly #secrets = new Set<string>();
  #pausedUntil = 0;

  constructor(service: Service, signal: AbortSignal, env: Env) {
    this.name = service.name;
    this.#service = service;
    this.#root = new URL(service.root);
    const transports = new Map<string | undefined, Transport>();
    this.#transportTo = (url) => {
      const proxy = proxyFor(url, env);
      const transport = transports.get(proxy?.variable) ?? new Transport(proxy, signal);
      transports.set(proxy?.variable, transport);
      return transport;
    };
    this.#transport = this.#transportTo(this.#root);
    // Every request under way listens, and there are as many as agents.
    setMaxListeners(0, signal);
  }

  /** Gives a reply of any status. It throws if there is none, or if the request is rate-limited. */
  async send(request: ApiRequest): Promise<Reply> {
    const token = this.#service.login?.token;
    const used = token?.value ?? "";
    const reply = await this.#sendOnce(request);
    // Jira takes a refused token for no login, and says so only in a header.
    const isRefused = reply.status === 401 || /FAILED/.test(String(reply.headers["x-seraph-loginreason"]));
    return isRefused && (await token?.renew?.(used)) ? this.#sendOnce(request) : reply;
  }

  async #sendOnce(request: ApiRequest): Promise<Reply> {
    this.#pausedUntil -= this.#clockStep();
    if (Date.now() < this.#pausedUntil) throw this.#rateLimitError();
    const url = this.address(request);
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers = {
      accept: "application/json",
      ...USER_AGENT,
      ...(body === undefined ? {} : { "content-type": "application/json" }),
      ...this.#service.headers,
      ...this.#loginHeader(),
      ...request.headers,
    };
    const method = request.method ?? "GET";
    const reply = await this.#transport
      .send(url, { method, headers, body, lastBytes: request.lastBytes })
      .catch((error: unknown) => this.#failToReach(url, error));
    const refused = isThrottled(reply) || (this.#service.throttled?.test(reply.text) ?? false);
    this.#pausedUntil = Math.max(this.#pausedUntil, resetTime(reply, refused, Date.now()) ?? 0);
    if (refused) throw this.#rateLimitError();
    return reply;
  }

  /** The end of a log of any size, or null if it is gone. A redirect to where it is stored is followed without the token. */
  async log(path: string): Promise<string | null> {
    const request = { path, lastBytes: LOG_BYTES };
    let [url, reply] = [this.address(request), await this.send(request)];
    for (let hops = 0; reply.status >= 300 && reply.status < 400; hops++) {
      const { location } = reply.headers;
      const next = location !== undefined && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
      if (next === undefined || !["https:", url.protocol].includes(next.protocol) || hops === MAX_REDIRECTS) {
        throw new ApiError("tracker_response", `${this.name} points to a log at an address that is not followed`);
      }
      url = next;
      reply = await this.#transportTo(next)
        .send(next, { method: "GET", headers: USER_AGENT, body: undefined, lastBytes: LOG_BYTES })
        .catch((error: unknown) => this.#failToReach(next, error));
      // The link is a credential for a short while, so messages give only its host. A later call gets a new link.
      if (reply.status >= 400 && !isGone(reply)) {
        throw new ApiError("tracker_request", `${next.host} answered ${reply.status} for a log of ${this.name}`);
      }
    }
    if (isGone(reply)) return null;
    if (!isSuccess(reply)) throw this.statusError(request, reply);
    return this.#redact(reply.text);
  }

  /** For a write whose answer holds nothing of use. It must be empty or JSON, since a proxy's login page is a 200 too. */
  async write(request: ApiRequest): Promise<void> {
    const reply = await this.send(request);
    if (!isSuccess(reply)) throw this.statusError(request, reply);
    if (typeof bodyOf(reply) === "string")
      throw new ApiError("tracker_response", `${this.name} sent an unexpected answer: ${this.quote(reply.text)}`);
  }

  async call<T>(request: ApiRequest, schema: z.ZodType<T>): Promise<T> {
    return this.read(request, await this.send(request), schema);
  }

  read<T>(request: ApiRequest, reply: Reply, schema: z.ZodType<T>): T {
    if (!isSuccess(reply)) throw this.statusError(request, reply);
    return this.parse(bodyOf(reply), schema);
  }

  parse<T>(value: unknown, schema: z.ZodType<T>): T {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    throw new ApiError("tracker_response", `${this.name} sent an unexpected answer: ${describeZodError(parsed.error)}`);
  }

  /** The error for a reply that is not a success. */
  statusError(request: ApiRequest, { status, headers, text }: Reply): ApiError {
    const { setting } = this.#service;
    const what = `${this.name} answered ${status} to ${request.method ?? "GET"} ${this.address(request).pathname}`;
    if (status >= 300 && status < 400) {
      const target = this.quote(headers.location ?? "another address");
      const message = `${what}, and points to ${target}. Redirects are not followed; check \`${setting}\``;
      return new ApiError("tracker_status", message);
    }
    const said = text.trim() === "" ? what : `${what}: ${this.quote(text)}`;
    if (status === 401 || status === 403) {
      return new ApiError("tracker_auth", `${said}; check the token and what it may do`);
    }
    const hint = status === 404 ? `; check \`${setting}\`, and that the token may see the project` : "";
    return new ApiError("tracker_status", `${said}${hint}`, { status, retryable: status >= 500 || status === 408 });
  }

  address({ path, query = {} }: ApiRequest): URL {
    const prefix = this.#root.pathname.replace(/\/+$/, "");
    const url = path === "" ? new URL(this.#root) : new URL(`${this.#root.origin}${prefix}/${path.replace(/^\//, "")}`);
    // The URL has resolved plain `..` parts, but a server may also decode `..%2f` before it routes.
    const climbs = /(^|\/|%2f|%5c)(\.|%2e){2}($|\/|;|%2f|%5c)/i.test(url.pathname);
    if (climbs || !`${url.pathname}/`.startsWith(`${prefix}/`)) {
      throw new ApiError("tracker_request", `the path must stay below ${this.#root.href}`, { retryable: false });
    }
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values].flat()) url.searchParams.append(name, String(value));
    }
    return url;
  }

  /** The body of a reply without the token, so that an agent may see it. */
  redactedBody(reply: Reply): Json {
    // Parsed and serialized first, so that a token written with JSON escapes is found too.
    return bodyOf({ ...reply, text: this.#redact(JSON.stringify(bodyOf(reply))) });
  }

  /** Text from the service, shortened and without the token, for use in a message. */
  quote(text: string): string {
    return excerpt(this.#redact(text), DETAIL_CHARACTERS);
  }

  #loginHeader(): Record<string, string> {
    const { login } = this.#service;
    if (login === undefined) return {};
    const value = login.format(login.token.value);
    for (const form of [value, login.token.value]) this.#secrets.add(form.replace(/^(Bearer|Basic|token) /, ""));
    return { [login.header]: value };
  }

  #redact(text: string): string {
    return [...this.#secrets].reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
  }

  #failToReach(url: URL, error: unknown): never {
    const { proxy } = this.#transportTo(url);
    const route = proxy === undefined ? "" : ` (${proxy.variable} names a proxy)`;
    const cause = this.quote(messageOf(error) || (codeOf(error) ?? ""));
    throw new ApiError("tracker_request", `the request to ${this.name} at ${url.host} failed${route}: ${cause}`);
  }

  #rateLimitError(): ApiError {
    const message = `${this.name}'s rate limit is reached until ${iso(this.#pausedUntil)}`;
    return new ApiError("tracker_rate_limited", message, { resetAt: this.#pausedUntil });
  }
}

export function isSuccess(reply: Reply): boolean {
  return reply.status >= 200 && reply.status < 300;
}

function isGone({ status }: Reply): boolean {
  return status === 404 || status === 410;
}

/** What is not JSON, such as a proxy's error page or a diff, is given as text. */
export function bodyOf({ text }: Reply): Json {
  try {
    return JSON.parse(text);
  } catch {
    return text === "" ? null : text;
  }
}
