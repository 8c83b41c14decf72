import * as z from "zod";
import { gitlabRepository } from "../forges/gitlab/forge.ts";
import { escapeQuickActions, gitlabRequests } from "../forges/gitlab/requests.ts";
import { remembered, SETTINGS_MS } from "../forges/remembered.ts";
import type { RepositoryApi } from "../forges/repository.ts";
import { lenientList, optional, optionalText, requiredText } from "../http/fields.ts";
import type { Blocker } from "../model/issue.ts";
import type { Accounts } from "./comments.ts";
import { type ForgeIssue, type ForgeIssueApi, ForgeIssueTracker } from "./forge-issues.ts";
import { issueBody } from "./issue-parser.ts";
import type { Tracker, TrackerConnection } from "./tracker.ts";

const id = optional(z.number());
const user = z.object({ id, username: optionalText });
const references = optional(z.object({ short: optionalText, relative: optionalText, full: optionalText }));

const issueRecord = z.object({
  id,
  iid: z.int().positive(),
  project_id: id,
  title: requiredText,
  description: issueBody,
  state: requiredText,
  web_url: optionalText,
  author: optional(user),
  assignees: lenientList(user),
  labels: lenientList(requiredText),
  references,
  created_at: optionalText,
  updated_at: optionalText,
});
const linksSchema = z.array(z.object({ iid: z.int(), state: optionalText, link_type: optionalText, references }));
const noteSchema = z
  .object({
    id: z.int(),
    author: optional(user),
    body: z.string(),
    system: z.boolean(),
    imported: z.boolean().optional(),
  })
  .transform(({ id, author, body, system, imported }) => ({
    id: String(id),
    author: author?.username ?? null,
    text: body,
    // An imported note can be filed under whoever imported it.
    byPerson: !system && !imported,
  }));

export function gitlabTracker(connection: TrackerConnection<"gitlab">): Tracker {
  const repository = gitlabRepository(connection);
  return new ForgeIssueTracker(repository, issueApi(repository, connection.provider("project_path")), connection);
}

function issueApi(repository: RepositoryApi, projectPath: string): ForgeIssueApi {
  return {
    prefix: "GL",
    open: "opened",
    tool: { name: "gitlab_api", example: "/issues/1/notes", queryKey: "query" },
    listQuery: { order_by: "created_at", sort: "asc" },
    schema: issueRecord.transform((record) => toForgeIssue(record, projectPath)),
    blockers: async (iid) => ((await repository.lookUp(`/issues/${iid}/links`, linksSchema)) ?? []).flatMap(toBlocker),
    create: ({ title, body, labels }) =>
      repository.create(
        "/issues",
        { title, description: escapeQuickActions(body), labels: labels.join() },
        z.unknown(),
      ),
    sinceKey: "updated_after",
    setOpen: (iid, open) => repository.write("PUT", `/issues/${iid}`, { state_event: open ? "reopen" : "close" }),
    addLabel: (iid, name) => repository.write("PUT", `/issues/${iid}`, { add_labels: name }),
    removeLabel: (iid, { name }) => repository.write("PUT", `/issues/${iid}`, { remove_labels: name }),
    comment: (iid, text) => repository.comment(`/issues/${iid}/notes`, escapeQuickActions(text)),
    comments: (iid) =>
      repository.all(`/issues/${iid}/notes`, noteSchema, { query: { order_by: "created_at", sort: "asc" } }),
    accounts: accountsOf(repository),
  };
}

function accountsOf(repository: RepositoryApi): Accounts {
  const { api } = repository;
  const { self, mayPush } = gitlabRequests(repository);
  // A note does not say that its author is a bot, and nor does a search for users.
  const isBot = remembered(SETTINGS_MS, async (username: string) => {
    const [found] = await api.call({ path: "/users", query: { username } }, z.array(z.object({ id: z.int() })));
    return found === undefined || (await api.call({ path: `/users/${found.id}` }, z.object({ bot: z.boolean() }))).bot;
  });
  return { self, isMember: mayPush, isBot };
}

function toForgeIssue(record: z.infer<typeof issueRecord>, project_path: string): ForgeIssue {
  const { id, iid, project_id, references } = record;
  const labels = record.labels.filter((name) => name !== null);
  return {
    number: iid,
    labels: labels.map((name) => ({ id: null, name })),
    isPullRequest: false,
    hasBlockers: null,
    fields: {
      native_ref: { id, iid, project_id, project_path, references },
      title: record.title,
      description: record.description,
      state: record.state,
      url: record.web_url,
      assignee_id: record.assignees[0]?.id?.toString(),
      author: record.author?.username,
      labels,
      created_at: record.created_at,
      updated_at: record.updated_at,
    },
  };
}

function toBlocker({ iid, state, link_type, references }: z.infer<typeof linksSchema>[number]): Blocker[] {
  if (link_type !== "is_blocked_by") return [];
  const elsewhere = references?.relative && !references.relative.startsWith("#");
  return [
    elsewhere ? { id: null, identifier: references.full, state } : { id: `${iid}`, identifier: `GL-${iid}`, state },
  ];
}
