import * as z from "zod";
import { remembered } from "../forges/remembered.ts";
import { unlessNotFound } from "../http/errors.ts";
import { optional, optionalText, requiredText } from "../http/fields.ts";
import { allPages, type Page } from "../http/paging.ts";
import type { Accounts, UncheckedComment } from "./comments.ts";
import { jiraToMarkdown } from "./jira-document.ts";
import type { JiraRead } from "./jira-statuses.ts";

const PAGE_SIZE = 100;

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
const pageSchema = z.object({ comments: z.array(commentSchema), total: z.int() });
const selfSchema = z.object({ accountId: requiredText });
const userSchema = z.object({
  accountType: z.string(),
  active: z.boolean(),
  guest: z.boolean().optional(),
  applicationRoles: z.object({ size: z.int() }),
});

/** The comments on the issue at `path`, the oldest first. */
export function jiraComments(read: JiraRead, path: string): Promise<UncheckedComment[]> {
  const fetchPage = async (cursor: string | null): Promise<Page<UncheckedComment>> => {
    const startAt = Number(cursor ?? 0);
    const query = { startAt, maxResults: PAGE_SIZE, orderBy: "created" };
    const { comments, total } = await read({ path: `${path}/comment`, query }, pageSchema);
    const end = startAt + comments.length;
    return { records: comments, next: end < total ? String(end) : null };
  };
  return allPages("Jira", fetchPage);
}

export function jiraAccounts(read: JiraRead): Accounts {
  return {
    self: remembered(Infinity, async () => (await read({ path: "/myself" }, selfSchema)).accountId),
    // A service desk's customer may have an ordinary Atlassian account. Only the lack of a licence shows it.
    async isMember(accountId) {
      const query = { accountId, expand: "applicationRoles" };
      const user = await unlessNotFound(read({ path: "/user", query }, userSchema));
      return user?.accountType === "atlassian" && user.active && !user.guest && user.applicationRoles.size > 0;
    },
  };
}
