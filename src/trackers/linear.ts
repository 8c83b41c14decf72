import * as z from "zod";
import type { ApiClient } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import { lenientList, optional, optionalText, requiredText } from "../http/fields.ts";
import { allNodes, batches, graphqlList } from "../http/paging.ts";
import { type Issue, normalizeIssue, normalizeName } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import type { Tool } from "../model/tool.ts";
import { keepTrusted } from "./comments.ts";
import { IssueParser, isBlocked, issueBody, stateNamed, uniqueById } from "./issue-parser.ts";
import { linearComments } from "./linear-comments.ts";
import {
  COMMENT,
  graphql,
  graphqlTool,
  ISSUES,
  LIST_SIZES,
  MOVE,
  type PageSizes,
  PROJECT,
  RETRY_SIZES,
  STATES,
  VIEWER,
} from "./linear-graphql.ts";
import { type IssueComment, linkToIssue, type Tracker, type TrackerConnection } from "./tracker.ts";

const named = z.object({ name: requiredText });
const blocker = z.object({ id: optionalText, identifier: optionalText, state: optional(named) });

const issueSchema = z.object({
  id: requiredText,
  identifier: requiredText,
  number: optional(z.number()),
  title: requiredText,
  description: issueBody,
  priority: optional(z.number()),
  branchName: optionalText,
  url: optionalText,
  createdAt: optionalText,
  updatedAt: optionalText,
  state: named,
  assignee: optional(z.object({ id: requiredText })),
  creator: optional(z.object({ email: requiredText })),
  labels: optional(z.object({ nodes: lenientList(named) })),
  inverseRelations: optional(z.object({ nodes: lenientList(z.object({ type: requiredText, issue: blocker })) })),
});
type LinearIssue = z.infer<typeof issueSchema>;

const pageSchema = z.object({ issues: graphqlList(z.unknown()) });
const viewerSchema = z.object({ viewer: z.object({ id: requiredText }) });
const projectsSchema = z.object({ projects: z.object({ nodes: z.array(z.unknown()) }) });
const statesSchema = z.object({
  issue: z.object({
    state: z.object({ id: requiredText }),
    team: z.object({ states: z.object({ nodes: z.array(named.extend({ id: requiredText })) }) }),
  }),
});
const resultSchema = z.object({ result: z.object({ success: z.boolean() }) });

/** The code of a GraphQL error. Inside an issue's text these quotes would be escaped. */
const THROTTLED = /"code":\s*"RATELIMITED"/;

const NO_PROJECT = "Linear has no such project; check `tracker.provider.project_slug`, and that the token may see it";

/** Room on a list's first page for issues that are new since it was last read. */
const PAGE_HEADROOM = 20;

export class LinearTracker implements Tracker {
  readonly #api: ApiClient;
  readonly #parser: IssueParser<LinearIssue>;
  readonly #project: JsonObject;
  readonly #warn: (message: string) => void;
  readonly #terminalStates: readonly string[];
  readonly #allowedAuthors: readonly string[] | null;
  /** A user's id, `me` until that is looked up, or empty for anyone. */
  #assignee: string;
  /** Undefined until the first list has been read. */
  #projectMissing: boolean | undefined;
  /** Linear charges an hourly budget for the size of a page, not for what is on it, so a short list asks for less. */
  readonly #lastLengths = new Map<string, number>();

  constructor({ provider, token, client, settings, warn }: TrackerConnection<"linear">) {
    const login = { token: token(), header: "authorization", format: String };
    this.#api = client({
      name: "Linear",
      root: provider("endpoint"),
      login,
      throttled: THROTTLED,
    });
    this.#parser = new IssueParser(this.#api, issueSchema, warn);
    this.#project = { slugId: { eq: provider("project_slug") } };
    this.#warn = warn;
    this.#terminalStates = settings.terminalStates;
    this.#allowedAuthors = settings.allowedAuthors;
    this.#assignee = provider("assignee");
    if (this.#assignee === "" && settings.provider.assignee) {
      warn(`${settings.provider.assignee} is not set, so issues are taken whoever they are assigned to`);
    }
  }

  async inStates(states: readonly string[]): Promise<Issue[]> {
    if (states.length === 0) return [];
    const list = JSON.stringify(states);
    const filter = { state: { or: states.map((state) => ({ name: { eqIgnoreCase: state.trim() } })) } };
    const expected = (this.#lastLengths.get(list) ?? LIST_SIZES.issues) + PAGE_HEADROOM;
    const nodes = await this.#list(filter, LIST_SIZES, expected, this.#parser.skipMalformed);
    this.#projectMissing = nodes.length === 0 && (this.#projectMissing ?? (await this.#lacksProject()));
    if (this.#projectMissing) this.#warn(NO_PROJECT);
    this.#lastLengths.set(list, nodes.length);
    return this.#complete(nodes);
  }

  async byIds(ids: readonly string[]): Promise<Issue[]> {
    return this.#complete(await this.#withIds(ids, LIST_SIZES));
  }

  async find(identifier: string): Promise<Issue | undefined> {
    const [, team, number] = /^(\w+)-(\d{1,9})$/.exec(identifier.trim()) ?? [];
    if (team === undefined) return undefined;
    const filter = { number: { eq: Number(number) }, team: { key: { eqIgnoreCase: team } } };
    return (await this.#complete(await this.#list(filter, LIST_SIZES, 1, this.#parser.parseAll)))[0];
  }

  async transition(issue: Issue, state: string): Promise<void> {
    const { issue: current } = await graphql(this.#api, STATES, { id: issue.id }, statesSchema);
    const stateId = stateNamed(current.team.states.nodes, state, issue).id;
    if (stateId !== current.state.id) await this.#mutate(MOVE, issue, { stateId });
  }

  comment(issue: Issue, text: string): Promise<void> {
    return this.#mutate(COMMENT, issue, { body: text });
  }

  async trustedComments(issue: Issue): Promise<IssueComment[]> {
    const { comments, accounts } = await linearComments(this.#api, issue.id);
    return keepTrusted(comments, accounts, this.#allowedAuthors);
  }

  readonly referenceTo = linkToIssue;

  tools(): Tool[] {
    return [graphqlTool(this.#api)];
  }

  /** A misspelt project is answered as one without issues. Asking is only for advice, so it cannot fail a poll. */
  async #lacksProject(): Promise<boolean> {
    const found = await graphql(this.#api, PROJECT, { filter: this.#project }, projectsSchema).catch(() => undefined);
    return found?.projects.nodes.length === 0;
  }

  async #mutate(mutation: string, issue: Issue, variables: JsonObject): Promise<void> {
    const { result } = await graphql(this.#api, mutation, { id: issue.id, ...variables }, resultSchema);
    if (!result.success) throw new ApiError("tracker_response", `Linear did not change ${issue.identifier}`);
  }

  async #withIds(ids: readonly string[], sizes: PageSizes): Promise<LinearIssue[]> {
    const nodes: LinearIssue[] = [];
    for (const batch of batches(ids, sizes.issues)) {
      nodes.push(...(await this.#list({ id: { in: batch } }, sizes, batch.length, this.#parser.parseAll)));
    }
    return nodes;
  }

  #list(
    filter: JsonObject,
    { issues, ...room }: PageSizes,
    expected: number,
    read: (records: readonly unknown[]) => LinearIssue[],
  ): Promise<LinearIssue[]> {
    return allNodes("Linear", async (after) => {
      const first = after === null ? Math.min(expected, issues) : issues;
      const variables = { filter: { ...filter, project: this.#project }, first, after, ...room };
      const { nodes, pageInfo } = (await graphql(this.#api, ISSUES, variables, pageSchema)).issues;
      return { nodes: read(nodes), pageInfo };
    });
  }

  /** Reads again the issues whose labels or relations may have been cut short, and decides what can be dispatched. */
  async #complete(listed: LinearIssue[]): Promise<Issue[]> {
    let nodes = listed;
    let sizes = LIST_SIZES;
    for (const larger of RETRY_SIZES) {
      const full = new Set(nodes.filter((node) => mayBeTruncated(node, sizes)).map((node) => node.id));
      if (full.size === 0) break;
      const again = new Map((await this.#withIds([...full], larger)).map((node) => [node.id, node]));
      nodes = nodes.flatMap((node) => (full.has(node.id) ? (again.get(node.id) ?? []) : node));
      sizes = larger;
    }
    if (normalizeName(this.#assignee) === "me" && nodes.length > 0) {
      this.#assignee = (await graphql(this.#api, VIEWER, {}, viewerSchema)).viewer.id;
    }
    return uniqueById(nodes.map((node) => toIssue(node, this.#assignee, this.#terminalStates)));
  }
}

function mayBeTruncated({ labels, inverseRelations }: LinearIssue, sizes: PageSizes): boolean {
  return (labels?.nodes.length ?? 0) >= sizes.labels || (inverseRelations?.nodes.length ?? 0) >= sizes.relations;
}

function toIssue(node: LinearIssue, assignee: string, terminalStates: readonly string[]): Issue {
  const blockers = (node.inverseRelations?.nodes ?? []).flatMap((relation) =>
    relation?.type === "blocks" ? [{ ...relation.issue, state: relation.issue.state?.name ?? null }] : [],
  );
  const waits = normalizeName(node.state.name) === "todo" && isBlocked(blockers, terminalStates);
  return normalizeIssue({
    id: node.id,
    identifier: node.identifier,
    number: node.number,
    title: node.title,
    description: node.description,
    priority: node.priority,
    state: node.state.name,
    branch_name: node.branchName,
    url: node.url,
    assignee_id: node.assignee?.id,
    author: node.creator?.email,
    labels: node.labels?.nodes.flatMap((label) => label?.name ?? []),
    blocked_by: blockers,
    dispatchable: !waits && (assignee === "" || node.assignee?.id === assignee),
    created_at: node.createdAt,
    updated_at: node.updatedAt,
  });
}
