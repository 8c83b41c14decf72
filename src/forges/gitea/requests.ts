import * as z from "zod";
import { type ApiClient, type ApiRequest, bodyOf } from "../../http/client.ts";
import { optionalText, requiredText } from "../../http/fields.ts";
import { changedPull } from "../github-forms.ts";
import type { RepositoryApi } from "../repository.ts";
import { changedSince } from "../request-answers.ts";
import type { ChangedRequest, MergeAnswer, MergeOrder, RequestState, Requests } from "../requests.ts";
import { type Access, giteaAccess } from "./access.ts";
import { checksOn } from "./checks.ts";
import { JobLogs } from "./logs.ts";
import { ReviewReader, userSchema } from "./reviews.ts";

/** Gitea runs git for each request that it lists, so the list that is polled is kept short. */
const POLLED_PAGE = { limit: 20 };
/** The token's scope, a closed request, a rule of the branch, and an archived repository. */
const REFUSALS = [403, 404, 405, 423];

const stateSchema: z.ZodType<RequestState> = z
  .object({
    state: z.enum(["open", "closed"]),
    merged: z.boolean(),
    draft: z.boolean(),
    merge_commit_sha: optionalText,
    head: z.object({ sha: requiredText }),
    base: z.object({ ref: requiredText }),
  })
  .transform((pull) => ({
    state: pull.merged ? "merged" : pull.state,
    head: pull.head.sha,
    base: pull.base.ref,
    draft: pull.draft,
    queued: false,
    mergeCommit: (pull.merged && pull.merge_commit_sha) || null,
  }));

const commentSchema = z.object({ user: userSchema, body: z.string() });
const branchSchema = z.object({ commit: z.object({ id: requiredText }), user_can_merge: z.boolean() });
const messageSchema = z.object({ message: requiredText });

/** `pages` reads the repository's web pages, without a token. */
export function giteaRequests(repository: RepositoryApi, pages: ApiClient): Requests {
  const logs = new JobLogs(repository, pages);
  const reviews = new ReviewReader(repository);
  const access = giteaAccess(repository);
  return {
    changed: (since) => changed(repository, since),
    read: (number) => repository.unlessDeleted(`/pulls/${number}`, stateSchema),
    // Gitea puts the statuses of a request's jobs on its head.
    checks: (commit) => checksOn(repository, pages.address({ path: "" }).href, commit),
    log: async ({ logId }) => (logId === null ? null : logs.read(logId)),
    reviews: (number) => reviews.read(number),
    self: access.self,
    mayPush: access.mayPush,
    async comments(number) {
      const comments = await repository.get(`/issues/${number}/comments`, z.array(commentSchema));
      return comments.map(({ user, body }) => ({ author: user.author, text: body }));
    },
    comment: (number, body) => repository.comment(`/issues/${number}/comments`, body),
    describe: (number, body) => repository.write("PATCH", `/pulls/${number}`, { body }),
    hasQueue: async () => false,
    merge: (number, order) => merge(repository, number, order),
    missingRights: (base, merges) => missingRights(repository, access, base, merges),
  };
}

function changed(repository: RepositoryApi, since: string | null): Promise<ChangedRequest[]> {
  const query = { ...(since !== null && POLLED_PAGE), sort: "recentupdate" };
  return changedSince(
    repository,
    { path: "/pulls", query, record: changedPull },
    since === null ? null : Date.parse(since),
  );
}

async function merge(repository: RepositoryApi, number: number, order: MergeOrder): Promise<MergeAnswer> {
  const { api, path } = repository;
  // Gitea holds a merge to the head, but not to the base, which people can change.
  const current = await repository.lookUp(`/pulls/${number}`, stateSchema);
  if (current !== undefined && current.base !== order.base) return { kind: "try_again" };
  // `merge_when_checks_succeed` must never be sent: it merges whatever is pushed later too.
  const body = { Do: order.method, head_commit_id: order.head };
  const request = { method: "POST", path: `${path}/pulls/${number}/merge`, body };
  const reply = await api.send(request);
  const message = messageSchema.safeParse(bodyOf(reply)).data?.message;
  if (reply.status === 409 || (reply.status === 405 && message === "Please try again later"))
    return { kind: "try_again" };
  if (REFUSALS.includes(reply.status)) return { kind: "refused", why: api.quote(message ?? `status ${reply.status}`) };
  // A success has no body, unlike a proxy's login page.
  api.read(request, reply, z.null());
  return { kind: "merged" };
}

async function missingRights(
  repository: RepositoryApi,
  access: Access,
  base: string | null,
  merges: boolean,
): Promise<string[]> {
  const { api, path } = repository;
  /** `expected` is a status other than a success which also shows that the token got through. */
  async function isDenied(request: ApiRequest, expected?: number): Promise<boolean> {
    const reply = await api.send(request);
    if (reply.status === expected) return false;
    if (reply.status === 403 || reply.status === 404) return true;
    api.read(request, reply, z.unknown());
    return false;
  }
  const missing: string[] = [];
  const isNameless = await isDenied({ path: "/user" });
  if (isNameless) missing.push("read its own account's name (scope `read:user`)");
  if (await isDenied({ path: `${path}/pulls`, query: { limit: 1 } })) {
    return [...missing, "read checks and reviews (scope `read:repository`, and access to pull requests)"];
  }
  const name = base ?? (await repository.defaultBranch());
  const branch = await repository.get(`/branches/${encodeURIComponent(name)}`, branchSchema);
  if (await isDenied({ path: `${path}/commits/${branch.commit.id}/status` })) missing.push("read checks");
  if (await isDenied({ path: `${path}/issues/comments`, query: { limit: 1 } })) {
    missing.push("read comments on requests (scope `read:issue`)");
  }
  if (!isNameless && !(await access.canTellWriters())) {
    missing.push(
      "see which reviewers may push (scope `read:organization`, a place in each team that may push, and admin access)",
    );
  }
  if (!merges) return missing;
  if (!branch.user_can_merge)
    return [...missing, `merge into ${name} (write access, and the branch's merge allowlist)`];
  // A token cannot read its own scopes. No request has the number 0, so this is a 404 unless the scope is lacking.
  const probe = { method: "POST", path: `${path}/pulls/0/merge`, body: { Do: "merge" } };
  return (await isDenied(probe, 404)) ? [...missing, "merge (scope `write:repository`)"] : missing;
}
