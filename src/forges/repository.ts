import * as z from "zod";
import { type ApiClient, type ApiRequest, bodyOf, type Query } from "../http/client.ts";
import { requiredText } from "../http/fields.ts";
import { allPages, type Page } from "../http/paging.ts";
import type { Reply } from "../http/transport.ts";
import type { Json } from "../model/json.ts";

const CACHE_CHARACTERS = 16_000_000;
/** The largest page that GitHub and GitLab give. */
const PAGE_SIZE = 100;
/** The statuses of what was transferred to another repository, hidden or deleted. */
const GONE = [301, 404, 410];

const records = z.array(z.unknown());
const countSchema = z.object({ total_count: z.int() });
const createdSchema = z.object({ id: z.int() });
const repositorySchema = z.object({ default_branch: requiredText });

interface ListOptions<T> {
  readonly query?: Query;
  /** Each page is an object that has its records under this key. */
  readonly key?: string;
  /** No page is read after one that has such a record. */
  readonly until?: (record: T) => boolean;
}

/** A repository's part of a forge's REST API. Replies are cached by ETag, since a 304 costs none of GitHub's quota. */
export class RepositoryApi {
  readonly api: ApiClient;
  /** Below the root of the API, such as `/repos/owner/name`. */
  readonly path: string;
  readonly #fullPage: Query;
  /** Replies that came with an ETag, by address, the oldest first. */
  readonly #cache = new Map<string, Reply>();
  #cachedCharacters = 0;

  /** `fullPage` asks for the largest page of a list. */
  constructor(api: ApiClient, path: string, fullPage: Query = { per_page: PAGE_SIZE }) {
    this.api = api;
    this.path = path;
    this.#fullPage = fullPage;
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

  /** Undefined only for what was deleted. A repository that the token may no longer see answers 404 too, and rejects. */
  async unlessDeleted<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const found = await this.lookUp(path, schema);
    if (found === undefined) await this.defaultBranch();
    return found;
  }

  async defaultBranch(): Promise<string> {
    return (await this.get("", repositorySchema)).default_branch;
  }

  /** Every record of a list. A malformed one fails the call. */
  all<T>(path: string, record: z.ZodType<T>, options: ListOptions<T> = {}): Promise<T[]> {
    return this.list(path, (page) => this.api.parse(page, z.array(record)), options);
  }

  /** What `read` makes of each page of a list. */
  list<T>(
    path: string,
    read: (page: readonly unknown[]) => T[],
    { query: filter, key, until }: ListOptions<T>,
  ): Promise<T[]> {
    const query = { ...this.#fullPage, ...filter };
    const pageSchema = key === undefined ? records : z.object({ [key]: records }).transform((body) => body[key] ?? []);
    let [pages, seen] = [0, 0];
    const fetchPage = async (cursor: string | null): Promise<Page<T>> => {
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
      const found = read(page);
      return { records: found, next: until && found.some(until) ? null : next };
    };
    return allPages(this.api.name, fetchPage);
  }

  write(method: string, path: string, body?: Json): Promise<void> {
    return this.api.write({ method, path: this.path + path, body });
  }

  create<T>(path: string, body: Json, schema: z.ZodType<T>): Promise<T> {
    return this.api.call({ method: "POST", path: this.path + path, body }, schema);
  }

  /** Posts to a list of comments. Only an answer that gives the comment an id shows that it was posted. */
  async comment(path: string, body: string): Promise<void> {
    await this.create(path, { body }, createdSchema);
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
