// Landing's calls on GitHub. Reads use REST wherever it can answer, since a 304 costs no quota and GraphQL has none.

import * as z from "zod";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import type { MergeMethod } from "../../model/landing.ts";
import { headline } from "../../model/text.ts";
import { changedPull } from "../github-forms.ts";
import { remembered, SETTINGS_MS } from "../remembered.ts";
import type { RepositoryApi } from "../repository.ts";
import { changedSince, forbidden, refusalIn } from "../request-answers.ts";
import type { MergeAnswer, MergeOrder, Requests } from "../requests.ts";
import { githubChecks, githubLog } from "./checks.ts";
import type { GithubGraphql } from "./graphql.ts";
import { githubReviews, toRemark, writtenSchema } from "./reviews.ts";

const REFUSALS = [403, 404, 405, 422];
/** Refusals that pass by themselves. */
const PASSING =
  /(base|head) branch was modified|merge already in progress|mergeability check has not yet completed|already in the queue/i;

/** Most polls need only the first few requests, and each is some 20 KB. */
const changes = { path: "/pulls", query: { sort: "updated", direction: "desc", per_page: 50 }, record: changedPull };

const pullSchema = z.object({
  number: z.int(),
  node_id: requiredText,
  title: z.string(),
  state: z.enum(["open", "closed"]),
  merged: z.boolean(),
  draft: z.boolean().default(false),
  /** Null while GitHub works it out. */
  mergeable: optional(z.boolean()),
  /** Until the merge, this is a trial merge that is on no branch. */
  merge_commit_sha: optionalText,
  head: z.object({ sha: requiredText }),
  base: z.object({ ref: requiredText }),
});
const permissionSchema = z.object({ permission: requiredText });
const settingsSchema = z.object({
  default_branch: requiredText,
  permissions: optional(z.object({ pull: z.boolean(), push: z.boolean() })),
});

type Pull = z.infer<typeof pullSchema>;

export function githubRequests(repository: RepositoryApi, graphql: GithubGraphql): Requests {
  const hasQueue = remembered(SETTINGS_MS, (base: string) => graphql.hasQueue(base));
  return {
    changed: (since) => changedSince(repository, changes, since === null ? null : Date.parse(since)),
    async read(number) {
      const pull = await repository.unlessDeleted(`/pulls/${number}`, pullSchema);
      if (pull === undefined) return undefined;
      const { state, merged, head, base, draft } = pull;
      return {
        state: merged ? "merged" : state,
        head: head.sha,
        base: base.ref,
        draft,
        queued: state === "open" && (await hasQueue(base.ref)) && (await graphql.isQueued(number)),
        mergeCommit: merged ? pull.merge_commit_sha : null,
      };
    },
    checks: (commit) => githubChecks(repository, commit),
    log: (check) => githubLog(repository, check),
    reviews: (number) => githubReviews(repository, graphql, number),
    self: remembered(Infinity, () => graphql.viewer()),
    mayPush: remembered(SETTINGS_MS, async (login: string) => {
      const found = await repository.lookUp(`/collaborators/${encodeURIComponent(login)}/permission`, permissionSchema);
      return found?.permission === "admin" || found?.permission === "write";
    }),
    async comments(number) {
      const comments = await repository.all(`/issues/${number}/comments`, writtenSchema);
      return comments.map(toRemark).map(({ author, text }) => ({ author, text }));
    },
    comment: (number, body) => repository.comment(`/issues/${number}/comments`, body),
    describe: (number, body) => repository.write("PATCH", `/pulls/${number}`, { body }),
    hasQueue,
    merge: (number, order) => merge(repository, graphql, number, order),
    missingRights: (base, merges) => missingRights(repository, base, merges),
  };
}

async function merge(
  repository: RepositoryApi,
  graphql: GithubGraphql,
  number: number,
  { head, base, method }: MergeOrder,
): Promise<MergeAnswer> {
  const read = (): Promise<Pull> => repository.get(`/pulls/${number}`, pullSchema);
  const pull = await read();
  if (pull.head.sha !== head || pull.base.ref !== base) return { kind: "try_again" };
  if (pull.merged) return { kind: "merged" };
  // Asked anew, since an administrator's token could merge past a queue that has just been set up.
  if (await graphql.hasQueue(base)) {
    if (await graphql.isQueued(number)) return { kind: "queued" };
    const answer = await graphql.enqueue(pull.node_id, head);
    const passes = answer.kind === "refused" && (PASSING.test(answer.why) || (await read()).head.sha !== head);
    return passes ? { kind: "try_again" } : answer;
  }
  const { api, path } = repository;
  const body = { sha: head, merge_method: method, ...commitText(pull, method) };
  const request = { method: "PUT", path: `${path}/pulls/${number}/merge`, body };
  const reply = await api.send(request);
  if (reply.status === 409) return { kind: "try_again" };
  if (REFUSALS.includes(reply.status)) {
    const why = refusalIn(api, reply);
    const undecided = pull.state === "open" && pull.mergeable === null && /not mergeable/i.test(why);
    return undecided || PASSING.test(why) ? { kind: "try_again" } : { kind: "refused", why };
  }
  api.read(request, reply, z.object({ merged: z.literal(true) }));
  return { kind: "merged" };
}

/** Left to itself, GitHub puts the request's or a commit's title on the base, where "fixes #7" closes that issue. */
function commitText({ number, title }: Pull, method: MergeMethod): Record<string, string> {
  if (method === "squash") return { commit_title: `${headline(title)} (#${number})` };
  if (method === "rebase" || headline(title) === title) return {};
  return { commit_title: `Merge pull request #${number}`, commit_message: headline(title) };
}

async function missingRights(repository: RepositoryApi, base: string | null, merges: boolean): Promise<string[]> {
  const { default_branch, permissions } = await repository.get("", settingsSchema);
  const commit = `/commits/${encodeURIComponent(base ?? default_branch)}`;
  const missing = await forbidden(repository, {
    "read pull requests and their reviews (Pull requests: read)": "/pulls",
    "read check runs (Checks: read, which no fine-grained token has)": `${commit}/check-runs`,
    "read commit statuses (Commit statuses: read)": `${commit}/status`,
    "read workflows and their logs (Actions: read)": "/actions/runs",
  });
  // These are the account's rights. An app has no account, and is shown as having none at all.
  const onlyReads = permissions?.pull === true && !permissions.push;
  return merges && onlyReads ? [...missing, "merge (its account needs the Write role)"] : missing;
}
