import * as z from "zod";
import { type ApiClient, type ApiRequest, bodyOf, type Query } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import { allPages, type Page } from "../http/paging.ts";
import type { Token } from "../http/token.ts";
import type { Reply } from "../http/transport.ts";
import type { Json } from "../model/json.ts";
import type { Env } from "../process/environment.ts";
import type { GitRemote } from "./forge.ts";
import { remembered } from "./remembered.ts";

const CACHE_CHARACTERS = 16_000_000;
/** The largest page that GitHub and GitLab give. */
export const PAGE_SIZE = 100;
/** The statuses of what was transferred to another repository, hidden or deleted. */
const GONE = [301, 404, 410];

const records = z.array(z.unknown());
const countSchema = z.object({ total_count: z.int() });

/** A repository's part of a forge's REST API. Replies are cached by ETag, since a 304 costs none of GitHub's quota. */
export class RepositoryApi {
  readonly api: ApiClient;
  /** Below the root of the API, such as `/repos/owner/name`. */
  readonly path: string;
  /** Replies that came with an ETag, by address, the oldest first. */
  readonly #cache = new Map<string, Reply>();
  #cachedCharacters = 0;

  constructor(api: ApiClient, path: string) {
    this.api = api;
    this.path = path;
  }

  get url(): string {
    return this.api.address({ path: this.path }).href;
  }

  async get<T>(path: string, schema: z.ZodType<T>, query: Query = {}): Promise<T> {
    const request = { path: this.path + path, query };
    return this.api.read(request, await this.#cachedGet(request), schema);
  }

  /** Undefined when the thing is not there. */
  async lookUp<T>(path: string, schema: z.ZodType<T>, query: Query = {}): Promise<T | undefined> {
    const request = { path: this.path + path, query };
    const reply = await this.#cachedGet(request);
    return GONE.includes(reply.status) ? undefined : this.api.read(request, reply, schema);
  }

  /** Reads to the last page, or to the first page for which `isLastNeeded` is true. */
  list<T>(
    path: string,
    query: Query,
    read: (records: readonly unknown[]) => T[],
    isLastNeeded?: (records: readonly unknown[]) => boolean,
  ): Promise<T[]> {
    return this.#list(path, query, records, read, isLastNeeded);
  }

  /** Every record of a list, in pages of `PAGE_SIZE`. With `key`, each page is an object that has its records there. */
  all<T>(path: string, record: z.ZodType<T>, { query, key }: { query?: Query; key?: string } = {}): Promise<T[]> {
    const page = key === undefined ? records : z.object({ [key]: records }).transform((body) => body[key] ?? []);
    return this.#list(path, { ...query, per_page: PAGE_SIZE }, page, (found) => this.api.parse(found, z.array(record)));
  }

  #list<T>(
    path: string,
    query: Query,
    pageSchema: z.ZodType<unknown[]>,
    read: (records: readonly unknown[]) => T[],
    isLastNeeded?: (records: readonly unknown[]) => boolean,
  ): Promise<T[]> {
    let [pages, seen] = [0, 0];
    const fetchPage = async (cursor: string | null): Promise<Page> => {
      const request = cursor === null ? { path: this.path + path, query } : { path: this.path + path + cursor };
      const reply = await this.#cachedGet(request);
      const page = this.api.read(request, reply, pageSchema);
      [pages, seen] = [pages + 1, seen + page.length];
      const link = this.#nextQuery(request, reply);
      // A full last page stays the same when another comes to follow it, so a 304 would hide the new one.
      if (link === undefined && page.length >= PAGE_SIZE) this.#evict(this.api.address(request).href);
      // Some of Gitea's lists give a count and no link. GitHub promises only a count for a commit's statuses.
      const countInBody =
        link === undefined && page.length === PAGE_SIZE && countSchema.safeParse(bodyOf(reply)).data?.total_count;
      const counted = page.length > 0 && seen < Number(reply.headers["x-total-count"] ?? countInBody);
      const next = link ?? (counted ? this.api.address({ path, query: { ...query, page: pages + 1 } }).search : null);
      return { records: page, next: isLastNeeded?.(page) ? null : next };
    };
    return allPages(this.api.name, fetchPage, read);
  }

  write(method: string, path: string, body?: Json): Promise<void> {
    return this.api.write({ method, path: this.path + path, body });
  }

  create<T>(path: string, body: Json, schema: z.ZodType<T>): Promise<T> {
    return this.api.call({ method: "POST", path: this.path + path, body }, schema);
  }

  /** Only the link's query is used, so the token stays on our host, whatever the server takes its own name to be. */
  #nextQuery(request: ApiRequest, { headers }: Reply): string | undefined {
    const [, link] = /<([^>]*)>\s*;\s*rel="?next\b/.exec(String(headers.link)) ?? [];
    if (link === undefined) return undefined;
    // A link that is no address asks for the same page again, which ends as a paging error.
    const here = this.api.address(request);
    return (URL.canParse(link, here.href) ? new URL(link, here) : here).search;
  }

  async #cachedGet(request: ApiRequest): Promise<Reply> {
    const address = this.api.address(request).href;
    const known = this.#cache.get(address);
    const etag = known?.headers.etag;
    const answer = await this.api.send(etag ? { ...request, headers: { "if-none-match": etag } } : request);
    const reply = answer.status === 304 && known ? known : answer;
    this.#evict(address);
    if (reply.status === 200 && reply.headers.etag !== undefined) this.#store(address, reply);
    return reply;
  }

  #store(address: string, reply: Reply): void {
    this.#cache.set(address, reply);
    this.#cachedCharacters += reply.text.length;
    for (const oldest of this.#cache.keys()) {
      if (this.#cachedCharacters <= CACHE_CHARACTERS) break;
      this.#evict(oldest);
    }
  }

  #evict(address: string): void {
    this.#cachedCharacters -= this.#cache.get(address)?.text.length ?? 0;
    this.#cache.delete(address);
  }
}

/**
 * A forge's `remote`. `find` asks the API for the address, which shows a wrong name or token as the API's error, clearer than
 * git's. It is asked once, unless the token can expire: only the API's refusal has that renewed.
 */
export function remoteOf(find: () => Promise<string>, user: string, token: Token, env: Env): () => Promise<GitRemote> {
  const url = token.renew ? find : remembered(Number.POSITIVE_INFINITY, find);
  return async () => gitRemote(await url(), { user, password: token.value }, env);
}

/** The login is passed to git as settings in variables, after any that the operator's environment holds. */
export function gitRemote(url: string, { user, password }: { user: string; password: string }, env: Env): GitRemote {
  const settings = [
    // An empty header drops those that the user's own configuration would add.
    [`http.${url}.extraHeader`, ""],
    [`http.${url}.extraHeader`, `Authorization: Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`],
    [`http.${url}.followRedirects`, "false"],
    ["credential.helper", ""],
    // A pre-push hook would see these variables, and an agent may have written it.
    ["core.hooksPath", "/dev/null"],
  ] as const;
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  const count = `${first + settings.length}`;
  return { url, env: { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: count, GIT_TERMINAL_PROMPT: "0" } };
}

/** The clone address that a forge gave. It must have the API's host and protocol, since git sends the token there. */
export function trustedCloneUrl(given: string, apiUrl: string): string {
  const api = new URL(apiUrl);
  const url = URL.canParse(given) ? new URL(given) : undefined;
  const sameSite = url !== undefined && [url.hostname, `api.${url.hostname}`].includes(api.hostname);
  if (sameSite && url.protocol === api.protocol) return `${url.origin}${url.pathname}`;
  const message = `the repository's address is not on ${api.origin}, so the token is not sent there`;
  throw new ApiError("tracker_response", message);
}
