// What GitHub tells only through GraphQL: resolved threads, the merge queue, and the name of an app's account.

import * as z from "zod";
import type { ApiClient } from "../../http/client.ts";
import { ApiError } from "../../http/errors.ts";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import { allNodes, graphqlList } from "../../http/paging.ts";
import type { JsonObject } from "../../model/json.ts";
import type { MergeAnswer } from "../requests.ts";

/** A spent quota is an error inside a 200. */
export const RATE_LIMITED = /"type":\s*"RATE_LIMIT(ED)?"/;

const VIEWER = "query { viewer { login } }";
const QUEUE = `query ($owner: String!, $name: String!, $branch: String!) {
  repository(owner: $owner, name: $name) { mergeQueue(branch: $branch) { id } }
}`;
const QUEUED = `query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue } }
}`;
const THREADS = `query ($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      pageInfo { hasNextPage endCursor }
    }
  } }
}`;
const ENQUEUE = `mutation ($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { mergeQueueEntry { id } }
}`;

const graphqlError = z.object({
  message: z.string().catch("no message"),
  type: optionalText,
  extensions: optional(z.object({ code: optionalText })),
});
const envelope = z.object({ data: z.unknown().optional(), errors: z.array(graphqlError).default([]) });
type Answer = z.infer<typeof envelope>;

const node = z.object({ id: requiredText });
const viewerSchema = z.object({ viewer: z.object({ login: requiredText }) });
const queueSchema = z.object({ repository: z.object({ mergeQueue: node.nullable() }) });
const enqueuedSchema = z.object({ enqueuePullRequest: z.object({ mergeQueueEntry: node }) });
const threadSchema = z.object({
  isResolved: z.boolean(),
  comments: z.object({ nodes: z.array(z.object({ fullDatabaseId: z.coerce.number() })) }),
});
const threadsSchema = z.object({ reviewThreads: graphqlList(threadSchema) });

/** An Enterprise Server has REST at `/api/v3`, and GraphQL at `/api/graphql`. */
export function graphqlUrl(restUrl: string): string {
  return `${restUrl.replace(/(\/v3)?\/*$/, "")}/graphql`;
}

export class GithubGraphql {
  readonly #api: ApiClient;
  readonly #repository: JsonObject;

  constructor(api: ApiClient, repo: string) {
    const [owner = "", name = ""] = repo.split("/");
    this.#api = api;
    this.#repository = { owner, name };
  }

  /** REST's `/user` refuses an app's token. */
  async viewer(): Promise<string> {
    const { viewer } = this.#data(await this.#send(VIEWER, {}), viewerSchema);
    return viewer.login;
  }

  async hasQueue(branch: string): Promise<boolean> {
    const answer = await this.#send(QUEUE, { ...this.#repository, branch });
    // An older Enterprise Server has no queues.
    if (answer.errors[0]?.extensions?.code === "undefinedField") return false;
    return this.#data(answer, queueSchema).repository.mergeQueue !== null;
  }

  async isQueued(number: number): Promise<boolean> {
    return (await this.#pull(QUEUED, { number }, z.object({ isInMergeQueue: z.boolean() }))).isInMergeQueue;
  }

  /** The REST id of the first comment in each resolved thread. */
  async resolvedThreads(number: number): Promise<number[]> {
    const threads = await allNodes(
      this.#api.name,
      async (after) => (await this.#pull(THREADS, { number, after }, threadsSchema)).reviewThreads,
    );
    return threads
      .filter(({ isResolved }) => isResolved)
      .flatMap(({ comments }) => comments.nodes.map((first) => first.fullDatabaseId));
  }

  /** `id` is the pull request's `node_id`. */
  async enqueue(id: string, head: string): Promise<MergeAnswer> {
    const answer = await this.#send(ENQUEUE, { id, head });
    const [error] = answer.errors;
    if (error?.type === "UNPROCESSABLE" || error?.type === "FORBIDDEN") {
      return { kind: "refused", why: this.#api.quote(error.message) };
    }
    this.#data(answer, enqueuedSchema);
    return { kind: "queued" };
  }

  async #pull<T>(query: string, variables: JsonObject, pullRequest: z.ZodType<T>): Promise<T> {
    const answer = await this.#send(query, { ...this.#repository, ...variables });
    const { repository } = this.#data(answer, z.object({ repository: z.object({ pullRequest: z.unknown() }) }));
    return this.#api.parse(repository.pullRequest, pullRequest);
  }

  #send(query: string, variables: JsonObject): Promise<Answer> {
    return this.#api.call({ method: "POST", path: "", body: { query, variables } }, envelope);
  }

  /** Any error fails the call, even beside data: a partial list would look like a shorter one. */
  #data<T>({ data, errors: [error] }: Answer, schema: z.ZodType<T>): T {
    if (error === undefined) return this.#api.parse(data, schema);
    const said = `GitHub refused the request: ${this.#api.quote(error.message)}`;
    if (error.type === "FORBIDDEN" || error.type === "INSUFFICIENT_SCOPES") {
      throw new ApiError("tracker_auth", `${said}; check the token and what it may do`);
    }
    throw new ApiError("tracker_response", said, { retryable: error.type !== "NOT_FOUND" });
  }
}
