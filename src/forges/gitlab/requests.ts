// Landing's calls on GitLab. A 304 counts against its rate limit, so what cannot have changed is not asked again.

import * as z from "zod";
import type { ApiRequest } from "../../http/client.ts";
import { hasStatus } from "../../http/errors.ts";
import { optionalText, requiredText, timeSchema } from "../../http/fields.ts";
import type { Reply } from "../../http/transport.ts";
import { headline } from "../../model/text.ts";
import { iso } from "../../model/time.ts";
import { remembered, SETTINGS_MS } from "../remembered.ts";
import type { RepositoryApi } from "../repository.ts";
import { changedSince, forbidden, refusalIn } from "../request-answers.ts";
import type { ChangedRequest, MergeAnswer, MergeOrder, Requests } from "../requests.ts";
import { gitlabChecks, gitlabLog } from "./checks.ts";
import { gitlabReviews, noteSchema, userSchema } from "./reviews.ts";

const [DEVELOPER, MAINTAINER] = [30, 40];
/** A note leaves `updated_at` alone if that is under a minute old. The rest is for a difference between clocks. */
const UNRECORDED_MS = 75_000;
/** 401 is the answer to a valid token that may not merge. */
const REFUSALS = [400, 401, 403, 405, 406, 409, 422];
/** The values of `detailed_merge_status` while GitLab works it out. */
const UNDECIDED = ["checking", "unchecked", "preparing", "approvals_syncing"];

const changes = {
  path: "/merge_requests",
  query: { order_by: "updated_at", sort: "desc", view: "simple", per_page: 50 },
  record: z
    .object({ iid: z.int(), updated_at: timeSchema })
    .transform(({ iid, updated_at }) => ({ number: iid, at: updated_at })),
};
const requestSchema = z.object({
  title: z.string(),
  /** It is `locked` while it is being merged. */
  state: z.enum(["opened", "locked", "closed", "merged"]),
  sha: requiredText,
  target_branch: requiredText,
  draft: z.boolean(),
  squash: z.boolean().catch(false),
  detailed_merge_status: optionalText,
  merge_error: optionalText,
  merge_commit_sha: optionalText,
  squash_commit_sha: optionalText,
});
const settingsSchema = z.object({
  squash_option: optionalText,
  /** Both are left out where the plan has no merge trains. */
  merge_trains_enabled: z.boolean().nullish(),
  merge_pipelines_enabled: z.boolean().nullish(),
});
const memberSchema = z.object({
  access_level: z.int(),
  state: optionalText,
  membership_state: z.string().default("active"),
});
const branchSchema = z.object({ protected: z.boolean(), can_push: z.boolean(), developers_can_merge: z.boolean() });

type MergeRequest = z.infer<typeof requestSchema>;

export function gitlabRequests(repository: RepositoryApi): Requests {
  const { api } = repository;
  const hasQueue = remembered(SETTINGS_MS, async () => hasTrains(await repository.get("", settingsSchema)));
  const self = remembered(Infinity, () => api.call({ path: "/user" }, userSchema));
  return {
    changed: (since) => changed(repository, since),
    async read(number) {
      const request = await repository.unlessDeleted(`/merge_requests/${number}`, requestSchema);
      if (request === undefined) return undefined;
      const state = request.state === "closed" || request.state === "merged" ? request.state : "open";
      return {
        state,
        head: request.sha,
        base: request.target_branch,
        draft: request.draft,
        queued: state === "open" && (await hasQueue()) && (await isOnTrain(repository, number)),
        mergeCommit: state === "merged" ? (request.merge_commit_sha ?? request.squash_commit_sha) : null,
      };
    },
    checks: gitlabChecks(repository),
    log: (check) => gitlabLog(repository, check),
    reviews: gitlabReviews(repository),
    self: async () => (await self()).username,
    mayPush: remembered(SETTINGS_MS, async (username: string) => {
      const users = await api.call({ path: "/users", query: { username } }, z.array(userSchema));
      const user = users.find((each) => each.username.toLowerCase() === username.toLowerCase());
      return user !== undefined && (await roleOf(repository, user.id)) >= DEVELOPER;
    }),
    async comments(number) {
      const notes = await repository.all(`/merge_requests/${number}/notes`, noteSchema, { query: { sort: "asc" } });
      return notes
        .filter((note) => !note.system && note.position === null)
        .map(({ author, body }) => ({ author: author.username, text: body }));
    },
    comment: (number, text) => repository.comment(`/merge_requests/${number}/notes`, escapeQuickActions(text)),
    describe: (number, body) =>
      repository.write("PUT", `/merge_requests/${number}`, { description: escapeQuickActions(body) }),
    hasQueue: () => hasQueue(),
    merge: (number, order) => merge(repository, number, order),
    missingRights: async (base, merges) => missingRights(repository, base, merges ? (await self()).id : null),
  };
}

/** GitLab runs a line such as `/merge` as a command, with the token's rights. It drops every `\r` before it looks. */
export function escapeQuickActions(text: string): string {
  return text.replaceAll("\r", "").replace(/^([ \t]*)(?=\/\w+(\s|$))/gm, "$1\\");
}

/** A request changes once more when the time in which a note could go unrecorded is over, so that it is read again. */
async function changed(repository: RepositoryApi, since: string | null): Promise<ChangedRequest[]> {
  const found = await changedSince(repository, changes, since === null ? null : Date.parse(since) - UNRECORDED_MS);
  return found.map(({ number, updated }) => {
    const settled = Date.parse(updated) + UNRECORDED_MS;
    return { number, updated: settled <= Date.now() ? iso(settled) : updated };
  });
}

function hasTrains(settings: z.infer<typeof settingsSchema>): boolean {
  return settings.merge_trains_enabled === true && settings.merge_pipelines_enabled === true;
}

async function isOnTrain(repository: RepositoryApi, number: number): Promise<boolean> {
  return (await repository.lookUp(`/merge_trains/merge_requests/${number}`, z.object({ id: z.int() }))) !== undefined;
}

/** The account's access level, its groups' included; 0 if it is no member, is blocked or awaits approval. */
async function roleOf(repository: RepositoryApi, user: number): Promise<number> {
  const member = await repository.lookUp(`/members/all/${user}`, memberSchema);
  return member?.state === "active" && member.membership_state === "active" ? member.access_level : 0;
}

/** The project alone decides between a merge commit and a fast-forward, and may require or forbid squashing. */
async function merge(
  repository: RepositoryApi,
  number: number,
  { head, base, method }: MergeOrder,
): Promise<MergeAnswer> {
  const { api } = repository;
  const path = `/merge_requests/${number}`;
  const outcome = (request: MergeRequest): MergeAnswer | undefined => {
    if (request.sha !== head || request.target_branch !== base || request.state === "locked")
      return { kind: "try_again" };
    return request.state === "merged" ? { kind: "merged" } : undefined;
  };
  const before = await repository.get(path, requestSchema);
  const already = outcome(before);
  if (already !== undefined) return already;
  const settings = await repository.get("", settingsSchema);
  const byTrain = hasTrains(settings);
  if (byTrain && (await isOnTrain(repository, number))) return { kind: "queued" };

  const squash = settings.squash_option === "always" || (method === "squash" && settings.squash_option !== "never");
  // A merge ignores `squash: false` if the request's own box is ticked.
  if (before.squash && !squash) await repository.write("PUT", path, { squash });
  const body = { sha: head, squash };
  const request: ApiRequest = byTrain
    ? { method: "POST", path: `${repository.path}/merge_trains${path}`, body }
    : { method: "PUT", path: `${repository.path}${path}/merge`, body: { ...body, ...commitText(before, number) } };
  const reply = await api.send(request);
  if (REFUSALS.includes(reply.status)) {
    const after = await repository.get(path, requestSchema);
    return outcome(after) ?? refusal(repository, reply, after);
  }
  if (!byTrain) return outcome(api.read(request, reply, requestSchema)) ?? { kind: "try_again" };
  api.read(request, reply, z.array(z.unknown()));
  if (reply.status === 201) return { kind: "queued" };
  // GitLab would add it to the train by itself, at some later time.
  await repository.write("POST", `${path}/cancel_merge_when_pipeline_succeeds`);
  return { kind: "try_again" };
}

/** The project's templates are kept, unless they would put a title such as "fixes #7" on the base and close that issue. */
function commitText({ title }: MergeRequest, number: number): Record<string, string> {
  if (headline(title) === title) return {};
  const message = `${headline(title)}\n\nSee merge request !${number}`;
  return { merge_commit_message: message, squash_commit_message: message };
}

/** Most refusals are a bare 405, and only the request itself names the obstacle. */
function refusal({ api }: RepositoryApi, reply: Reply, request: MergeRequest): MergeAnswer {
  const [said, obstacle] = [refusalIn(api, reply), request.detailed_merge_status];
  if (reply.status === 401)
    return { kind: "refused", why: `${said}: the token's account may not merge into this branch` };
  if (UNDECIDED.includes(obstacle ?? "") || (obstacle === "mergeable" && reply.status === 405))
    return { kind: "try_again" };
  const detail = obstacle === "mergeable" ? request.merge_error : obstacle;
  return { kind: "refused", why: detail === null ? said : `${said}: ${api.quote(detail)}` };
}

/** `merger` is the id of the token's account, or null if it need not merge. */
async function missingRights(repository: RepositoryApi, base: string | null, merger: number | null): Promise<string[]> {
  const name = base ?? (await repository.defaultBranch());
  const missing = await forbidden(repository, {
    "read merge requests and their reviews (the Reporter role)": "/merge_requests",
    "read pipelines and their logs (the Reporter role, with CI/CD turned on)": "/pipelines",
  });
  if (merger === null) return missing;
  const branch = await repository.get(`/repository/branches/${encodeURIComponent(name)}`, branchSchema);
  const restricted = branch.protected && !branch.can_push && !branch.developers_can_merge;
  if ((await roleOf(repository, merger)) < (restricted ? MAINTAINER : DEVELOPER)) {
    missing.push(`merge into ${name} (the ${restricted ? "Maintainer" : "Developer"} role)`);
  }
  try {
    const token = await repository.api.call(
      { path: "/personal_access_tokens/self" },
      z.object({ scopes: z.array(z.string()) }),
    );
    if (token.scopes.includes("read_api") && !token.scopes.includes("api")) missing.push("merge (the api scope)");
  } catch (error) {
    // Not every kind of token can be asked about.
    if (!hasStatus(error, 400) && !hasStatus(error, 404)) throw error;
  }
  return missing;
}
