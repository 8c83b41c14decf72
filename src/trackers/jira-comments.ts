import * as z from "zod";
import { type ApiClient, type ApiRequest, optional, optionalText, requiredText } from "../http/client.ts";
import { hasStatus } from "../http/errors.ts";
import { allPages, type Page } from "../http/paging.ts";
import type { Accounts, UncheckedComment } from "./comments.ts";
import { jiraToMarkdown } from "./jira-document.ts";

type Read = <T>(request: ApiRequest, schema: z.ZodType<T>) => Promise<T>;

const PAGE_SIZE = 100;

const pageSchema = z.object({ comments: z.array(z.unknown()), total: z.int() });
const commentSchema = z
  .object({
    id: requiredText,
    author: optional(z.object({ accountId: requiredText, accountType: optionalText })),
    body: z.unknown().optional(),
  })
  .transform(({ id, author, body }) => ({
    id,
    author: author?.accountId ?? null,
    text: jiraToMarkdown(body) ?? "",
    byPerson: author?.accountType === "atlassian" || author?.accountType === "customer",
  }));
const selfSchema = z.object({ accountId: requiredText });
const userSchema = z.object({
  accountType: z.string(),
  active: z.boolean(),
  guest: z.boolean().optional(),
  applicationRoles: z.object({ size: z.int() }),
});

/** The comments on the issue at `path`, the oldest first. */
export function jiraComments(api: ApiClient, read: Read, path: string): Promise<UncheckedComment[]> {
  const fetchPage = async (cursor: string | null): Promise<Page> => {
    const startAt = Number(cursor ?? 0);
    const query = { startAt, maxResults: PAGE_SIZE, orderBy: "created" };
    const { comments, total } = await read({ path: `${path}/comment`, query }, pageSchema);
    const end = startAt + comments.length;
    return { records: comments, next: end < total ? String(end) : null };
  };
  return allPages("Jira", fetchPage, (page) => api.parse(page, z.array(commentSchema)));
}

export function jiraAccounts(read: Read): Accounts {
  let self: string | undefined;
  return {
    async self() {
      self ??= (await read({ path: "/myself" }, selfSchema)).accountId;
      return self;
    },
    // A service desk's customer may have an ordinary Atlassian account. Only the lack of a licence shows it.
    async isMember(accountId) {
      try {
        const user = await read({ path: "/user", query: { accountId, expand: "applicationRoles" } }, userSchema);
        return user.accountType === "atlassian" && user.active && !user.guest && user.applicationRoles.size > 0;
      } catch (error) {
        if (hasStatus(error, 404)) return false;
        throw error;
      }
    },
  };
}
