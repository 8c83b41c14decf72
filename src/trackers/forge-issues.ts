import * as z from "zod";
import type { Forge, IssueReference } from "../forges/forge.ts";
import type { RepositoryApi } from "../forges/repository.ts";
import type { Query } from "../http/client.ts";
import type { ProviderKind } from "../http/providers.ts";
import { type Blocker, type Issue, type IssueFields, includesName, normalizeIssue } from "../model/issue.ts";
import { DAY_MS, iso } from "../model/time.ts";
import type { Tool } from "../model/tool.ts";
import { type Accounts, keepTrusted, type UncheckedComment } from "./comments.ts";
import { IssueParser, isBlocked, uniqueById } from "./issue-parser.ts";
import { type RestTool, restTool } from "./rest-tool.ts";
import { forgeStateOf, labelsAmong, type TrackerSettings } from "./settings.ts";
import {
  type IssueComment,
  type IssueCreator,
  linkToIssue,
  type NewIssue,
  type Tracker,
  type TrackerConnection,
} from "./tracker.ts";

/** What differs between the issues of GitHub, GitLab and Gitea. */
export interface ForgeIssueApi {
  /** What identifiers start with: `GH` in `GH-12`. */
  readonly prefix: string;
  /** The forge's name for the state of an open issue. */
  readonly open: string;
  readonly listQuery: Query;
  /** The agent's tool. Its `example` is below the repository. */
  readonly tool: RestTool;
  readonly schema: z.ZodType<ForgeIssue>;
  blockers(number: number): Promise<Blocker[]>;
  /** Gives the new issue's record. */
  create(issue: NewIssue): Promise<unknown>;
  /** The key of the query that lists only the issues changed since a time. */
  readonly sinceKey: string;
  setOpen(number: number, open: boolean): Promise<void>;
  addLabel(number: number, name: string): Promise<void>;
  removeLabel(number: number, label: Label): Promise<void>;
  comment(number: number, text: string): Promise<void>;
  /** The oldest first. */
  comments(number: number): Promise<UncheckedComment[]>;
  readonly accounts: Accounts;
}

export interface ForgeIssue {
  readonly number: number;
  readonly fields: Omit<IssueFields, "id" | "identifier">;
  readonly labels: readonly Label[];
  readonly isPullRequest: boolean;
  /** Whether anything blocks or has blocked it; null if the record does not say. */
  readonly hasBlockers: boolean | null;
}

interface Label {
  readonly id: number | null;
  /** As the service spells it. */
  readonly name: string;
}

/** GitLab sets an issue's `updated_at` at most once a minute, so a newer change may not show in it. */
const SETTLING_MS = 60_000;

/** A forge's issues as a tracker. They are only open or closed. Labels stand in for other states. */
export class ForgeIssueTracker implements Tracker {
  readonly #repository: RepositoryApi;
  readonly #issues: ForgeIssueApi;
  readonly #settings: TrackerSettings;
  readonly #parser: IssueParser<ForgeIssue>;
  /** The `updated_at` of each issue when it was found to have no blockers. It saves a request for each issue in a poll. */
  readonly #unblocked = new Map<number, string | null>();

  constructor(
    repository: RepositoryApi,
    issues: ForgeIssueApi,
    { settings, warn }: Pick<TrackerConnection<ProviderKind>, "settings" | "warn">,
  ) {
    this.#repository = repository;
    this.#issues = issues;
    this.#settings = settings;
    this.#parser = new IssueParser(repository.api, issues.schema, warn);
  }

  /** No forge takes an idempotency key, so the key goes into the body, where the page does not show it. */
  readonly creator: IssueCreator = {
    create: async ({ title, body, labels }, key) => {
      const marked = `${body.trimEnd()}\n\n<!-- rostrum ${key} -->`.trimStart();
      return this.#toIssue(this.#parser.parse(await this.#issues.create({ title, body: marked, labels })));
    },
    find: async (key, since) => {
      // A day's margin, since the forge's clock is not this machine's.
      const query = { ...this.#issues.listQuery, state: "all", [this.#issues.sinceKey]: iso(since - DAY_MS) };
      const changed = await this.#repository.list("/issues", this.#parser.skipMalformed, { query });
      // A later issue that has the key is somebody's copy.
      const [first] = changed
        .filter(({ fields }) => fields.description?.includes(key))
        .sort((a, b) => a.number - b.number);
      return first && this.#toIssue(first);
    },
  };

  async inStates(states: readonly string[]): Promise<Issue[]> {
    const [state, other] = [this.#issues.open, "closed"].filter((name) => includesName(states, name));
    if (state === undefined) return [];
    const query = { ...this.#issues.listQuery, state: other === undefined ? state : "all" };
    const issues: Issue[] = [];
    // One request at a time, as GitHub asks.
    for (const forgeIssue of await this.#repository.list("/issues", this.#parser.skipMalformed, { query })) {
      if (!forgeIssue.isPullRequest) issues.push(await this.#toIssue(forgeIssue));
    }
    return uniqueById(issues);
  }

  async byIds(ids: readonly string[]): Promise<Issue[]> {
    const numbers = [...new Set(ids)].filter((id) => /^[1-9]\d{0,14}$/.test(id)).map(Number);
    const issues: Issue[] = [];
    for (const number of numbers) {
      const record = await this.#repository.lookUp(`/issues/${number}`, z.unknown());
      this.#unblocked.delete(number);
      if (record !== undefined) issues.push(await this.#toIssue(this.#parser.parse(record)));
    }
    // A repository that was renamed, or hidden from the token, answers as a deleted issue does.
    if (issues.length < numbers.length) await this.#repository.get("", z.object({}));
    return issues;
  }

  async find(identifier: string): Promise<Issue | undefined> {
    return (await this.byIds([identifier.trim().replace(new RegExp(`^(${this.#issues.prefix}-|#)`, "i"), "")]))[0];
  }

  /** An issue holds at most one of the transitions' labels, and none after a move to open or closed. */
  async transition(issue: Issue, state: string): Promise<void> {
    const { number, labels, fields } = this.#parser.parse(
      await this.#repository.get(`/issues/${Number(issue.id)}`, z.unknown()),
    );
    const meaning = forgeStateOf(state);
    if (meaning === "label") {
      if (!includesName(fields.labels ?? [], state)) await this.#issues.addLabel(number, state);
    } else if (forgeStateOf(fields.state) !== meaning) {
      await this.#issues.setOpen(number, meaning === "open");
    }
    const { start, success, parked, merged } = this.#settings.transitions;
    const stale = labelsAmong(start, success, parked, merged).filter((name) => !includesName([state], name));
    for (const label of labels) {
      if (includesName(stale, label.name)) await this.#issues.removeLabel(number, label);
    }
  }

  comment(issue: Issue, text: string): Promise<void> {
    return this.#issues.comment(Number(issue.id), text);
  }

  async trustedComments(issue: Issue): Promise<IssueComment[]> {
    const comments = await this.#issues.comments(Number(issue.id));
    return keepTrusted(comments, this.#issues.accounts, this.#settings.allowedAuthors);
  }

  referenceTo(issue: Issue, forge: Forge): IssueReference {
    // In any other repository, `#12` would name and close that repository's own issue.
    if (forge.repositoryUrl !== this.#repository.url) return linkToIssue(issue);
    const number = Number(issue.id);
    return { text: `Closes #${number}`, number };
  }

  tools(): Tool[] {
    const { tool } = this.#issues;
    return [restTool(this.#repository.api, { ...tool, example: this.#repository.path + tool.example })];
  }

  async #toIssue(forgeIssue: ForgeIssue): Promise<Issue> {
    const { number, fields } = forgeIssue;
    const { transitions, requiredLabels } = this.#settings;
    const has = (label: string): boolean => includesName(fields.labels ?? [], label);
    const finished = labelsAmong(transitions.success, transitions.parked, transitions.merged).some(has);
    const wanted =
      !forgeIssue.isPullRequest && !finished && forgeStateOf(fields.state) === "open" && requiredLabels.every(has);
    const blockers = wanted ? await this.#blockersOf(forgeIssue) : [];
    // As on Linear, a blocker holds back only work that has not begun.
    const waits = isBlocked(blockers, ["closed"]) && !labelsAmong(transitions.start).some(has);
    return normalizeIssue({
      ...fields,
      id: String(number),
      identifier: `${this.#issues.prefix}-${number}`,
      number,
      blocked_by: blockers,
      dispatchable: !forgeIssue.isPullRequest && !finished && !waits,
    });
  }

  async #blockersOf({ number, hasBlockers, fields: { updated_at = null } }: ForgeIssue): Promise<Blocker[]> {
    const mayHaveBlockers = hasBlockers ?? this.#unblocked.get(number) !== updated_at;
    if (!mayHaveBlockers) return [];
    const blockers = await this.#issues.blockers(number);
    const settled = Date.now() - Date.parse(updated_at ?? "") > SETTLING_MS;
    if (blockers.length === 0 && settled) this.#unblocked.set(number, updated_at);
    return blockers;
  }
}
