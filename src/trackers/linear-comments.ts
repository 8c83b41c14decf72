import * as z from "zod";
import type { ApiClient } from "../http/client.ts";
import { optionalText, requiredText } from "../http/fields.ts";
import { allNodes, graphqlList } from "../http/paging.ts";
import type { Accounts, UncheckedComment } from "./comments.ts";
import { COMMENTS, graphql } from "./linear-graphql.ts";

const link = z.object({}).nullable();
const commentSchema = z.object({
  id: requiredText,
  body: z.string(),
  quotedText: optionalText,
  createdAt: z.iso.datetime(),
  user: z.object({ email: z.string(), app: z.boolean(), guest: z.boolean(), active: z.boolean() }).nullable(),
  botActor: link,
  externalUser: link,
  externalThread: link,
  syncedWith: z.array(link).nullable(),
  parent: z.object({ externalThread: link }).nullable(),
});
type LinearComment = z.infer<typeof commentSchema>;

const pageSchema = z.object({
  viewer: z.object({ email: requiredText }),
  issue: z.object({ comments: graphqlList(commentSchema) }),
});

/** An issue's comments and replies, the oldest first. The same answer tells all that is needed of their authors. */
export async function linearComments(
  api: ApiClient,
  id: string,
): Promise<{ comments: UncheckedComment[]; accounts: Accounts }> {
  let self = "";
  const nodes = await allNodes("Linear", async (after) => {
    const { viewer, issue } = await graphql(api, COMMENTS, { id, after }, pageSchema);
    self = viewer.email;
    return issue.comments;
  });
  const members = new Set(nodes.flatMap(({ user }) => (user?.active && !user.guest ? user.email : [])));
  return {
    comments: nodes.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt)).map(toComment),
    accounts: { self: async () => self, isMember: async (author) => members.has(author) },
  };
}

function toComment({ id, body, quotedText, user, ...origin }: LinearComment): UncheckedComment {
  // Linear does not say in which direction a comment was synced, so a whole synced thread counts as from outside.
  const synced = origin.externalThread ?? origin.parent?.externalThread ?? origin.syncedWith?.[0];
  return {
    id,
    author: user?.email || null,
    // A comment on a passage of the description makes no sense without it.
    text: quotedText ? `${quotedText.replace(/^/gm, "> ")}\n\n${body}` : body,
    byPerson: !(user?.app || origin.botActor || origin.externalUser || synced),
  };
}
