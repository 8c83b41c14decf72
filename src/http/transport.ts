import { once } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import { pipeline, type Readable } from "node:stream";
import type { Dispatcher } from "undici";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { type ProxySettings, proxyDispatcher } from "./proxy.ts";

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

interface RawRequest {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | undefined;
  /** Keeps only the whole lines in this many bytes at the end of the answer, which may then be of any length. */
  readonly lastBytes?: number | undefined;
}

/** A reply whose body has not been read. */
interface RawReply extends Omit<Reply, "text"> {
  readonly body: Readable;
}

const DEADLINE_MS = 30_000;

/**
 * Carries requests to one service. Without a proxy it uses node:http, because undici, which is also behind global
 * `fetch`, costs a daemon about 40 MB more, and three times the CPU.
 */
export class Transport {
  readonly proxy: ProxySettings | undefined;
  readonly #closed: AbortSignal;
  #dispatcher: Promise<Dispatcher> | undefined;

  /** `closed` abandons every request. */
  constructor(proxy: ProxySettings | undefined, closed: AbortSignal) {
    this.proxy = proxy;
    this.#closed = closed;
  }

  /** One request and its whole reply, under one deadline. A redirect is a reply like any other. */
  async send(url: URL, { lastBytes, ...request }: RawRequest): Promise<Reply> {
    this.#closed.throwIfAborted();
    const ended = new AbortController();
    const abandon = (): void => ended.abort(this.#closed.reason);
    this.#closed.addEventListener("abort", abandon);
    const deadline = setTimeout(() => ended.abort(new Error(`no answer within ${DEADLINE_MS / 1000} s`)), DEADLINE_MS);
    try {
      return await new Promise((resolve, reject) => {
        ended.signal.addEventListener("abort", () => reject(ended.signal.reason));
        const headers = { ...request.headers, "accept-encoding": "gzip" };
        this.#start(url, { ...request, headers }, ended.signal)
          .then((reply) => readReply(reply, lastBytes))
          .then(resolve, reject);
      });
    } catch (error) {
      ended.abort();
      throw error;
    } finally {
      clearTimeout(deadline);
      this.#closed.removeEventListener("abort", abandon);
    }
  }

  async #start(url: URL, request: RawRequest, signal: AbortSignal): Promise<RawReply> {
    if (this.proxy === undefined) return startDirect(url, request, signal);
    this.#dispatcher ??= this.#openDispatcher(this.proxy);
    const target = { origin: url.origin, path: url.pathname + url.search };
    const { statusCode, headers, body } = await (await this.#dispatcher).request({ ...target, ...request, signal });
    // undici gives a repeated header as a list, where node:http joins it.
    const joined = Object.entries(headers).map(([name, value]) => [name, [value].flat().join(", ")]);
    return { status: statusCode, headers: Object.fromEntries(joined), body };
  }

  async #openDispatcher(proxy: ProxySettings): Promise<Dispatcher> {
    const dispatcher = await proxyDispatcher(proxy, DEADLINE_MS);
    this.#closed.throwIfAborted();
    this.#closed.addEventListener("abort", () => void dispatcher.destroy().catch(() => {}));
    return dispatcher;
  }
}

async function startDirect(url: URL, { method, headers, body }: RawRequest, signal: AbortSignal): Promise<RawReply> {
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  signal.throwIfAborted();
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  return new Promise((resolve, reject) => {
    request(url, { method, signal, headers: { ...headers, ...length } })
      .on("response", (reply) => resolve({ status: reply.statusCode ?? 0, headers: reply.headers, body: reply }))
      .on("error", reject)
      .end(body);
  });
}

/** Counts the bytes as they come, after unzipping, so that no answer can fill the memory. */
async function readReply({ status, headers, body }: RawReply, lastBytes: number | undefined): Promise<Reply> {
  const zipped = headers["content-encoding"] === "gzip" && status !== 204 && status !== 304;
  // An error while zlib loads would otherwise have no listener. The pipeline still reports it, from its last stream.
  body.on("error", () => {});
  const content: Readable = zipped ? pipeline(body, (await import("node:zlib")).createGunzip(), () => {}) : body;
  if (lastBytes !== undefined) return { status, headers, text: await readEnd(content, lastBytes) };
  const chunks: Buffer[] = [];
  let bytes = 0;
  content.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= LIMITS.replyBytes) chunks.push(chunk);
    else content.destroy(new Error(`the answer is over the limit of ${formatBytes(LIMITS.replyBytes)}`));
  });
  await once(content, "end");
  return { status, headers, text: Buffer.concat(chunks).toString() };
}

async function readEnd(content: Readable, most: number): Promise<string> {
  let chunks: Buffer[] = [];
  let [held, total] = [0, 0];
  content.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    [held, total] = [held + chunk.length, total + chunk.length];
    if (held > 2 * most) [chunks, held] = [[Buffer.concat(chunks).subarray(-most)], most];
  });
  await once(content, "end");
  const text = Buffer.concat(chunks).subarray(-most).toString();
  if (total <= most) return text;
  // Part of a line could hold part of a character, or part of a secret that would no longer be recognized.
  return `[the start was cut]\n${text.replace(/^[^\n]*\n?/, "")}`;
}
