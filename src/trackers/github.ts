import * as z from "zod";
import { githubForge, githubRepository } from "../forges/github/forge.ts";
import type { RepositoryApi } from "../forges/repository.ts";
import { unlessNotFound } from "../http/errors.ts";
import { lenientList, optional, optionalText, requiredText } from "../http/fields.ts";
import type { Blocker } from "../model/issue.ts";
import type { Accounts } from "./comments.ts";
import { type ForgeIssue, type ForgeIssueApi, ForgeIssueTracker } from "./forge-issues.ts";
import { issueBody } from "./issue-parser.ts";
import type { Tracker, TrackerConnection } from "./tracker.ts";

const id = optional(z.number());
const user = optional(z.object({ login: requiredText }));
const repositoryName = optional(z.object({ id, full_name: requiredText }));
const label = z.union([z.object({ id, name: requiredText }), requiredText.transform((name) => ({ id: null, name }))]);

const issueRecord = z.object({
  id,
  node_id: optionalText,
  number: z.int().positive(),
  title: requiredText,
  body: issueBody,
  state: requiredText,
  html_url: optionalText,
  user,
  assignee: user,
  labels: lenientList(label),
  pull_request: optional(z.object({})),
  issue_dependencies_summary: optional(z.object({ total_blocked_by: z.number() })),
  created_at: optionalText,
  updated_at: optionalText,
});

const commentSchema = z
  .object({
    id: z.int(),
    user: optional(z.object({ login: requiredText, type: optionalText })),
    body: optionalText,
    performed_via_github_app: z.object({}).nullish(),
  })
  .transform(({ id, user, body, performed_via_github_app: app }) => ({
    id: String(id),
    author: user?.login ?? null,
    text: body ?? "",
    // An app can also post in the name of a person who has authorized it.
    byPerson: user?.type === "User" && !app,
  }));

const openBlockersSchema = z.object({ issue_dependencies_summary: optional(z.object({ blocked_by: z.number() })) });

export function githubTracker(connection: TrackerConnection<"github">): Tracker {
  const repository = githubRepository(connection);
  // The forge's environment is only for git.
  const { self, mayPush } = githubForge(connection, {}).requests;
  const issues = issueApi(repository, connection.provider("repo"), { self, isMember: mayPush });
  return new ForgeIssueTracker(repository, issues, connection);
}

function issueApi(repository: RepositoryApi, repo: string, accounts: Accounts): ForgeIssueApi {
  const blocker = blockerSchema(repo, "GH");
  return {
    prefix: "GH",
    open: "open",
    tool: { name: "github_api", example: "/issues/1/comments", queryKey: "params" },
    // With the oldest first, a new issue changes only the last page, and the others stay cached.
    listQuery: { sort: "created", direction: "asc" },
    schema: issueSchema(repo, false),
    async blockers(number) {
      const listed = await unlessNotFound(repository.all(`/issues/${number}/dependencies/blocked_by`, blocker));
      if (listed !== undefined) return listed;
      // An Enterprise Server may lack the route. The issue itself still says whether a blocker is open.
      const issue = await repository.lookUp(`/issues/${number}`, openBlockersSchema);
      return issue?.issue_dependencies_summary?.blocked_by ? [{ id: null, identifier: null, state: "open" }] : [];
    },
    create: ({ title, body, labels }) =>
      repository.create("/issues", { title, body, labels: [...labels] }, z.unknown()),
    sinceKey: "since",
    setOpen: (number, open) => repository.write("PATCH", `/issues/${number}`, { state: open ? "open" : "closed" }),
    addLabel: (number, name) => repository.write("POST", `/issues/${number}/labels`, { labels: [name] }),
    removeLabel: (number, { name }) =>
      repository.write("DELETE", `/issues/${number}/labels/${encodeURIComponent(name)}`),
    comment: (number, body) => repository.comment(`/issues/${number}/comments`, body),
    comments: (number) => repository.all(`/issues/${number}/comments`, commentSchema),
    accounts,
  };
}

/** Gitea gives issues in the same form. `unstated` is the `hasBlockers` of a record that does not count its blockers. */
export function issueSchema(repo: string, unstated: ForgeIssue["hasBlockers"]): z.ZodType<ForgeIssue> {
  return issueRecord.transform(({ number, issue_dependencies_summary: summary, ...record }) => {
    const labels = record.labels.filter((each) => each !== null);
    return {
      number,
      labels,
      isPullRequest: record.pull_request !== null,
      hasBlockers: summary === null ? unstated : summary.total_blocked_by > 0,
      fields: {
        native_ref: { id: record.id, node_id: record.node_id, number, repo },
        title: record.title,
        description: record.body,
        state: record.state,
        url: record.html_url,
        assignee_id: record.assignee?.login,
        author: record.user?.login,
        labels: labels.map((each) => each.name),
        created_at: record.created_at,
        updated_at: record.updated_at,
      },
    };
  });
}

export function blockerSchema(repo: string, prefix: string): z.ZodType<Blocker> {
  const blocker = z.object({ number: z.number(), state: optionalText, repository: repositoryName });
  return blocker.transform(({ number, state, repository: source }) => {
    const name = source?.full_name ?? repo;
    return name.toLowerCase() === repo.toLowerCase()
      ? { id: String(number), identifier: `${prefix}-${number}`, state }
      : { id: null, identifier: `${name}#${number}`, state };
  });
}
