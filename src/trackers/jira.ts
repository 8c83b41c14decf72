import * as z from "zod";
import type { ApiClient } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import { lenientList, optional, optionalText, requiredText } from "../http/fields.ts";
import { allPages, batches, nextCursor, type Page } from "../http/paging.ts";
import { type Blocker, type Issue, includesName, normalizeIssue, normalizeName } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { Tool } from "../model/tool.ts";
import { type Accounts, keepTrusted } from "./comments.ts";
import { IssueParser, isBlocked, issueBody, priorityNamed, stateNamed, uniqueById } from "./issue-parser.ts";
import { jiraAccounts, jiraComments } from "./jira-comments.ts";
import { jiraToMarkdown, textToJira } from "./jira-document.ts";
import { type JiraRead, JiraStatuses, statusSchema } from "./jira-statuses.ts";
import { restTool } from "./rest-tool.ts";
import { type IssueComment, linkToIssue, type Tracker, type TrackerConnection } from "./tracker.ts";

const PREFIX = "/rest/api/3";
/** The most that a bulk fetch takes. A search may give fewer, even before its last page. */
const PAGE_SIZE = 100;

const SCOPED_TOKENS =
  "A token with scopes needs `tracker.provider.api_url`, set to https://api.atlassian.com/ex/jira/CLOUD_ID";

const named = z.object({ name: requiredText });
const account = optional(z.object({ accountId: requiredText }));
const linked = z.object({ id: optionalText, key: optionalText, fields: optional(z.object({ status: statusSchema })) });

const fieldsSchema = z.object({
  summary: requiredText,
  description: z.preprocess(jiraToMarkdown, issueBody),
  status: statusSchema.extend({ statusCategory: optional(z.object({ key: requiredText })) }),
  project: z.object({ key: requiredText }),
  priority: optional(named.extend({ iconUrl: optionalText })),
  labels: lenientList(requiredText),
  assignee: account,
  // Anyone who may edit the issue can change its reporter, but not its creator.
  creator: account,
  issuelinks: lenientList(z.object({ type: named, inwardIssue: linked })),
  created: optionalText,
  updated: optionalText,
});
const FIELDS = Object.keys(fieldsSchema.shape);
const recordSchema = z.object({ id: requiredText, key: requiredText, fields: fieldsSchema });
type JiraRecord = z.infer<typeof recordSchema>;

const issues = z.array(z.unknown());
const searchSchema = z.object({ issues, isLast: optional(z.boolean()), nextPageToken: optionalText });
const bulkSchema = z.object({ issues, issueErrors: z.array(z.unknown()).nullish() });
const movesSchema = z.object({
  fields: z.object({ status: statusSchema }),
  transitions: z.array(z.object({ id: requiredText, to: statusSchema })),
});

export class JiraTracker implements Tracker {
  readonly #api: ApiClient;
  readonly #parser: IssueParser<JiraRecord>;
  readonly #statuses: JiraStatuses;
  readonly #accounts: Accounts;
  readonly #site: string;
  readonly #projectKey: string;
  readonly #terminalStates: readonly string[];
  readonly #allowedAuthors: readonly string[] | null;

  constructor({ provider, token, client, settings, warn }: TrackerConnection<"jira">) {
    this.#site = provider("base_url").replace(/\/+$/, "");
    const [secret, email] = [token(), provider("email")];
    const format = (value: string): string => `Basic ${Buffer.from(`${email}:${value}`).toString("base64")}`;
    // A token with scopes works only at Atlassian's gateway, while links to issues still go to the site.
    const root = (provider("api_url").replace(/\/+$/, "") || this.#site) + PREFIX;
    this.#api = client({ name: "Jira", root, login: { token: secret, header: "authorization", format } });
    this.#parser = new IssueParser(this.#api, recordSchema, warn);
    this.#projectKey = provider("project_key");
    this.#statuses = new JiraStatuses(this.#read, this.#projectKey, settings);
    this.#accounts = jiraAccounts(this.#read);
    this.#terminalStates = settings.terminalStates;
    this.#allowedAuthors = settings.allowedAuthors;
  }

  /** Jira treats a refused token as an anonymous request, even with a 200. Only a header says why. */
  readonly #read: JiraRead = async (request, schema) => {
    const reply = await this.#api.send(request);
    if (/FAILED|DENIED/.test(String(reply.headers["x-seraph-loginreason"]))) {
      throw new ApiError(
        "tracker_auth",
        `Jira refused the login; check the email address and the token. ${SCOPED_TOKENS}`,
      );
    }
    return this.#api.read(request, reply, schema);
  };

  async inStates(states: readonly string[]): Promise<Issue[]> {
    if (states.length === 0) return [];
    const names = await this.#statuses.searchNames(states);
    const jql = `project = ${quoted(this.#projectKey)} AND status IN (${names.map(quoted).join(", ")}) ORDER BY created ASC`;
    const fetchPage = async (nextPageToken: string | null): Promise<Page<JiraRecord>> => {
      const from: JsonObject = nextPageToken === null ? {} : { nextPageToken };
      const body = { jql, fields: FIELDS, maxResults: PAGE_SIZE, ...from };
      const page = await this.#read({ method: "POST", path: "/search/jql", body }, searchSchema);
      const last = page.isLast ?? page.nextPageToken === null;
      return { records: this.#parser.skipMalformed(page.issues), next: nextCursor("Jira", !last, page.nextPageToken) };
    };
    const records = await allPages("Jira", fetchPage);
    if (records.length === 0) await this.#confirmProject();
    return this.#toIssues(records);
  }

  /** Not a search, which may lag behind a change. */
  async byIds(ids: readonly string[]): Promise<Issue[]> {
    const records: JiraRecord[] = [];
    for (const issueIdsOrKeys of batches(ids, PAGE_SIZE)) {
      const body = { issueIdsOrKeys, fields: FIELDS };
      const { issues, issueErrors } = await this.#read({ method: "POST", path: "/issue/bulkfetch", body }, bulkSchema);
      // Deleted issues are not among these: they are issues that exist and could not be given this time.
      if (issueErrors?.length) {
        const message = `Jira could not give every issue: ${this.#api.quote(JSON.stringify(issueErrors))}`;
        throw new ApiError("tracker_response", message, { retryable: true });
      }
      records.push(...this.#parser.parseAll(issues));
    }
    if (records.length < new Set(ids).size) await this.#confirmProject();
    const ours = records.filter(({ fields }) => normalizeName(fields.project.key) === normalizeName(this.#projectKey));
    return this.#toIssues(ours);
  }

  async find(identifier: string): Promise<Issue | undefined> {
    const key = identifier.trim().toUpperCase();
    return /^\w+-\d+$/.test(key) ? (await this.byIds([key]))[0] : undefined;
  }

  async transition(issue: Issue, state: string): Promise<void> {
    const path = pathOf(issue);
    const current = await this.#read({ path, query: { fields: "status", expand: "transitions" } }, movesSchema);
    if (includesName(await this.#statuses.namesOf(current.fields.status), state)) return;
    const moves: { id: string; name: string }[] = [];
    for (const { id, to } of current.transitions) {
      const names = await this.#statuses.namesOf(to);
      moves.push({ id, name: includesName(names, state) ? state : names[0] });
    }
    const body = { transition: { id: stateNamed(moves, state, issue).id } };
    await this.#api.write({ method: "POST", path: `${path}/transitions`, body });
  }

  comment(issue: Issue, text: string): Promise<void> {
    return this.#api.write({ method: "POST", path: `${pathOf(issue)}/comment`, body: { body: textToJira(text) } });
  }

  async trustedComments(issue: Issue): Promise<IssueComment[]> {
    const comments = await jiraComments(this.#read, pathOf(issue));
    return keepTrusted(comments, this.#accounts, this.#allowedAuthors);
  }

  readonly referenceTo = linkToIssue;

  tools(issue: Issue): Tool[] {
    return [restTool(this.#api, { name: "jira_rest", prefix: PREFIX, example: pathOf(issue), queryKey: "query" })];
  }

  /** A project that is misspelt, or hidden from the token, is answered as one without issues. */
  async #confirmProject(): Promise<void> {
    await this.#read({ path: `/project/${encodeURIComponent(this.#projectKey)}` }, z.object({}));
  }

  async #toIssues(records: readonly JiraRecord[]): Promise<Issue[]> {
    const issues: Issue[] = [];
    for (const record of records) issues.push(await this.#toIssue(record));
    return uniqueById(issues);
  }

  async #toIssue({ id, key, fields }: JiraRecord): Promise<Issue> {
    const blockers: Blocker[] = [];
    for (const link of fields.issuelinks) {
      if (link === null || normalizeName(link.type.name) !== "blocks") continue;
      const blocker = link.inwardIssue;
      const state = blocker.fields && (await this.#statuses.stateOf(blocker.fields.status));
      blockers.push({ id: blocker.id, identifier: blocker.key, state });
    }
    return normalizeIssue({
      id,
      identifier: key,
      number: Number(/\d+$/.exec(key)?.[0]) || null,
      title: fields.summary,
      description: fields.description,
      priority: fields.priority && priorityOf(fields.priority),
      state: await this.#statuses.stateOf(fields.status),
      url: `${this.#site}/browse/${encodeURIComponent(key)}`,
      assignee_id: fields.assignee?.accountId,
      author: fields.creator?.accountId,
      labels: fields.labels.filter((label) => label !== null),
      blocked_by: blockers,
      dispatchable: !(fields.status.statusCategory?.key === "new" && isBlocked(blockers, this.#terminalStates)),
      created_at: fields.created,
      updated_at: fields.updated,
    });
  }
}

/** A priority's name is translated too. The file name of its icon is not. */
function priorityOf({ name, iconUrl }: { name: string; iconUrl: string | null }): number | null {
  return priorityNamed(name) ?? priorityNamed(/\/icons\/priorities\/([a-z]+)/.exec(iconUrl ?? "")?.[1] ?? "");
}

function pathOf(issue: Issue): string {
  return `/issue/${encodeURIComponent(issue.id)}`;
}

/** JQL's strings take JSON's escapes. */
function quoted(text: string): string {
  return JSON.stringify(text);
}
