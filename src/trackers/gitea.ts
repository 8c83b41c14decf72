import * as z from "zod";
import { giteaAccess } from "../forges/gitea/access.ts";
import { FULL_PAGE } from "../forges/gitea/checks.ts";
import { giteaRepository } from "../forges/gitea/forge.ts";
import type { RepositoryApi } from "../forges/repository.ts";
import { ApiError } from "../http/errors.ts";
import { optional, optionalText, requiredText } from "../http/fields.ts";
import { oneAtATime } from "../model/async.ts";
import { includesName } from "../model/issue.ts";
import type { Accounts } from "./comments.ts";
import { type ForgeIssueApi, ForgeIssueTracker } from "./forge-issues.ts";
import { blockerSchema, issueSchema } from "./github.ts";
import type { Tracker, TrackerConnection } from "./tracker.ts";

const labelSchema = z.object({ id: z.int(), name: z.string() });
const commentSchema = z
  .object({
    id: z.int(),
    user: optional(z.object({ id: z.int(), login: requiredText })),
    original_author: optionalText,
    body: z.string(),
  })
  .transform(({ id, user, original_author, body }) => ({
    id: String(id),
    author: user?.login ?? null,
    text: body,
    // Actions and deleted accounts have negative ids. A migrated comment is filed under whoever migrated it.
    byPerson: user !== null && user.id > 0 && !original_author,
  }));

export function giteaTracker(connection: TrackerConnection<"gitea">): Tracker {
  const repository = giteaRepository(connection);
  return new ForgeIssueTracker(repository, issueApi(repository, connection.provider("repo")), connection);
}

function issueApi(repository: RepositoryApi, repo: string): ForgeIssueApi {
  const blockers = z.array(blockerSchema(repo, "GT"));
  const labelId = labelFinder(repository);
  return {
    prefix: "GT",
    open: "open",
    tool: { name: "gitea_api", example: "/issues/1/comments", queryKey: "query" },
    listQuery: { type: "issues" },
    schema: issueSchema(repo, null),
    // A repository with dependencies turned off answers 404.
    blockers: async (number) =>
      (await repository.lookUp(`/issues/${number}/dependencies`, blockers.nullable(), FULL_PAGE)) ?? [],
    create: async ({ title, body, labels }) =>
      repository.create("/issues", { title, body, labels: await Promise.all(labels.map(labelId)) }, z.unknown()),
    sinceKey: "since",
    setOpen: (number, open) => repository.write("PATCH", `/issues/${number}`, { state: open ? "open" : "closed" }),
    addLabel: async (number, name) =>
      repository.write("POST", `/issues/${number}/labels`, { labels: [await labelId(name)] }),
    removeLabel: (number, { id }) => repository.write("DELETE", `/issues/${number}/labels/${id}`),
    comment: (number, body) => repository.comment(`/issues/${number}/comments`, body),
    // This list has no pages.
    comments: (number) => repository.get(`/issues/${number}/comments`, z.array(commentSchema)),
    accounts: accountsOf(repository),
  };
}

function accountsOf(repository: RepositoryApi): Accounts {
  const access = giteaAccess(repository);
  return {
    self: access.self,
    async isMember(login) {
      if (await access.mayPush(login)) return true;
      if (await access.canTellWriters()) return false;
      const remedy = "set `tracker.allowed_authors`, or make its account an administrator of the repository";
      throw new ApiError("tracker_auth", `Gitea does not tell this token who may push; ${remedy}`);
    },
  };
}

/** Gitea ignores a label that does not exist, and lets two have one name. So they are found or made one at a time. */
function labelFinder(repository: RepositoryApi): (name: string) => Promise<number> {
  const inOrder = oneAtATime();
  async function findOrCreate(name: string): Promise<number> {
    const labels = await repository.all("/labels", labelSchema);
    const found = labels.find((label) => includesName([label.name], name));
    return (found ?? (await repository.create("/labels", { name, color: "#ededed" }, labelSchema))).id;
  }
  return (name) => inOrder(() => findOrCreate(name));
}
