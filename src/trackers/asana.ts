import * as z from "zod";
import type { ApiClient, Query } from "../http/client.ts";
import { unlessNotFound } from "../http/errors.ts";
import { lenientList, optional, optionalText, requiredText } from "../http/fields.ts";
import { allPages, nextCursor, type Page } from "../http/paging.ts";
import { type Blocker, type Issue, includesName, normalizeIssue } from "../model/issue.ts";
import { didYouMeanOrList } from "../model/problem.ts";
import type { Tool } from "../model/tool.ts";
import { keepTrusted } from "./comments.ts";
import { IssueParser, isBlocked, issueBody, stateNamed, uniqueById } from "./issue-parser.ts";
import { restTool } from "./rest-tool.ts";
import type { TrackerSettings } from "./settings.ts";
import { type IssueComment, linkToIssue, type Tracker, type TrackerConnection } from "./tracker.ts";

const PAGE_SIZE = 100;
const LOCATION_FIELDS = "completed,memberships.project.gid,memberships.section.gid,memberships.section.name";
const TASK_FIELDS = `${LOCATION_FIELDS},name,notes,resource_subtype,permalink_url,assignee,created_by,tags.name,dependencies,created_at,modified_at`;
const STORY_FIELDS = "resource_subtype,source,text,created_by,created_at";
/** The state of a blocker that is ticked off, in whatever project it is. */
const COMPLETED = "completed";

const resource = z.object({ gid: requiredText });
const section = resource.extend({ name: z.string() });
const taskLocation = resource.extend({
  completed: z.boolean(),
  memberships: z.array(z.object({ project: optional(resource), section: optional(section) })),
});
const taskSchema = taskLocation.extend({
  name: requiredText,
  notes: issueBody,
  resource_subtype: optionalText,
  permalink_url: optionalText,
  assignee: optional(resource),
  created_by: optional(resource),
  tags: lenientList(z.object({ name: requiredText })),
  dependencies: lenientList(resource),
  created_at: optionalText,
  modified_at: optionalText,
});
type Task = z.infer<typeof taskSchema>;
type Section = z.infer<typeof section>;

const storySchema = resource
  .extend({
    resource_subtype: optionalText,
    source: optionalText,
    text: optionalText,
    created_by: optional(resource),
    created_at: z.iso.datetime(),
  })
  .transform((story) => ({
    id: story.gid,
    author: story.created_by?.gid ?? null,
    text: story.text ?? "",
    // An integration writes in the name of the person who set it up, and a mail's sender can be forged.
    byPerson: story.resource_subtype === "comment_added" && (story.source === "web" || story.source === "mobile"),
    time: Date.parse(story.created_at),
  }));
const selfSchema = z.object({ data: resource });
const projectSchema = z.object({ data: z.object({ workspace: resource }) });
const membershipSchema = z.object({ workspace: resource, is_active: z.boolean(), is_guest: z.boolean() });

const pageSchema = z.object({ data: z.array(z.unknown()), next_page: z.object({ offset: optionalText }).nullish() });

/** A project's sections are its states, except that a completed task is in a terminal state wherever it is. */
export class AsanaTracker implements Tracker {
  readonly #api: ApiClient;
  readonly #parser: IssueParser<Task>;
  readonly #projectGid: string;
  readonly #settings: TrackerSettings;
  readonly #warn: (message: string) => void;
  #selfGid: string | undefined;
  #workspaceGid: string | undefined;

  constructor({ provider, token, client, settings, warn }: TrackerConnection<"asana">) {
    const login = { token: token(), header: "authorization", format: (value: string) => `Bearer ${value}` };
    this.#api = client({ name: "Asana", root: provider("endpoint"), login });
    this.#projectGid = provider("project_gid");
    const inSection = (task: Task): boolean => {
      const membership = this.#membership(task);
      return membership === undefined || Boolean(membership.section?.name.trim());
    };
    this.#parser = new IssueParser(this.#api, taskSchema.refine(inSection, "it is in no named section"), warn);
    this.#settings = settings;
    this.#warn = warn;
  }

  async inStates(states: readonly string[]): Promise<Issue[]> {
    if (states.length === 0) return [];
    const tasks: Task[][] = [];
    const sections = await this.#sections();
    this.#warnOfMissing(sections.map(({ name }) => name));
    for (const { gid, name } of sections) {
      const wantsCompleted = includesName(states, this.#stateOf(name, true));
      if (!wantsCompleted && !includesName(states, name)) continue;
      // `now` leaves out completed tasks, of which an active section can gather any number.
      const query = { opt_fields: TASK_FIELDS, completed_since: wantsCompleted ? [] : "now" };
      tasks.push(await this.#list(`/sections/${encodeURIComponent(gid)}/tasks`, query, this.#parser.skipMalformed));
    }
    const isWanted = (task: Task): boolean =>
      includesName(states, this.#stateOf(this.#membership(task)?.section?.name ?? "", task.completed));
    return this.#toIssues(tasks.flat().filter(isWanted));
  }

  async byIds(ids: readonly string[]): Promise<Issue[]> {
    const gids = [...new Set(ids)].filter((id) => /^\d+$/.test(id));
    const tasks: Task[] = [];
    for (const gid of gids) {
      const request = { path: `/tasks/${gid}`, query: { opt_fields: TASK_FIELDS } };
      const reply = await this.#api.send(request);
      if (reply.status === 403 || reply.status === 404) continue;
      tasks.push(this.#parser.parse(this.#api.read(request, reply, z.object({ data: z.unknown() })).data));
    }
    // A token that has lost the whole project is answered as it is for a deleted task.
    if (tasks.length < gids.length) await this.#sections();
    return this.#toIssues(tasks);
  }

  async find(identifier: string): Promise<Issue | undefined> {
    return (await this.byIds([identifier.trim().replace(/^ASANA-/i, "")]))[0];
  }

  async transition(issue: Issue, state: string): Promise<void> {
    const path = `/sections/${encodeURIComponent(stateNamed(await this.#sections(), state, issue).gid)}/addTask`;
    await this.#api.write({ method: "POST", path, body: { data: { task: issue.id } } });
  }

  comment(issue: Issue, text: string): Promise<void> {
    return this.#api.write({ method: "POST", path: `${pathOf(issue.id)}/stories`, body: { data: { text } } });
  }

  async trustedComments(issue: Issue): Promise<IssueComment[]> {
    const comments = await this.#all(`${pathOf(issue.id)}/stories`, STORY_FIELDS, storySchema);
    const accounts = { self: () => this.#self(), isMember: (gid: string) => this.#isMember(gid) };
    return keepTrusted(
      comments.toSorted((a, b) => a.time - b.time),
      accounts,
      this.#settings.allowedAuthors,
    );
  }

  readonly referenceTo = linkToIssue;

  tools(issue: Issue): Tool[] {
    return [restTool(this.#api, { name: "asana_api", example: `${pathOf(issue.id)}/stories`, queryKey: "query" })];
  }

  async #self(): Promise<string> {
    this.#selfGid ??= (await this.#api.call({ path: "/users/me" }, selfSchema)).data.gid;
    return this.#selfGid;
  }

  async #isMember(userGid: string): Promise<boolean> {
    const project = { path: `/projects/${this.#projectGid}`, query: { opt_fields: "workspace" } };
    this.#workspaceGid ??= (await this.#api.call(project, projectSchema)).data.workspace.gid;
    const path = `/users/${encodeURIComponent(userGid)}/workspace_memberships`;
    const memberships = await unlessNotFound(this.#all(path, "workspace,is_active,is_guest", membershipSchema));
    return (memberships ?? []).some(
      (each) => each.workspace.gid === this.#workspaceGid && each.is_active && !each.is_guest,
    );
  }

  /** A misspelt section would otherwise pass for an empty one. */
  #warnOfMissing(names: readonly string[]): void {
    const { activeStates, transitions } = this.#settings;
    for (const state of new Set([...activeStates, ...Object.values(transitions)])) {
      if (state === null || includesName(names, state)) continue;
      this.#warn(`the Asana project has no section \`${state}\`${didYouMeanOrList(state, names, "sections")}`);
    }
  }

  #sections(): Promise<Section[]> {
    return this.#all(`/projects/${this.#projectGid}/sections`, "name", section);
  }

  #all<T>(path: string, opt_fields: string, record: z.ZodType<T>): Promise<T[]> {
    return this.#list(path, { opt_fields }, (page) => this.#api.parse(page, z.array(record)));
  }

  #list<T>(path: string, filter: Query, read: (records: readonly unknown[]) => T[]): Promise<T[]> {
    const fetchPage = async (offset: string | null): Promise<Page<T>> => {
      const query = { ...filter, limit: PAGE_SIZE, offset: offset ?? [] };
      const { data, next_page } = await this.#api.call({ path, query }, pageSchema);
      return { records: read(data), next: nextCursor("Asana", Boolean(next_page), next_page?.offset) };
    };
    return allPages("Asana", fetchPage);
  }

  #membership(task: z.infer<typeof taskLocation>): Task["memberships"][number] | undefined {
    return task.memberships.find(({ project }) => project?.gid === this.#projectGid);
  }

  /** Completing a task does not move it to another section. */
  #stateOf(sectionName: string, completed: boolean): string {
    const { terminalStates } = this.#settings;
    return completed && !includesName(terminalStates, sectionName) ? (terminalStates[0] ?? sectionName) : sectionName;
  }

  /** Leaves out tasks that are no longer in the project. */
  async #toIssues(tasks: readonly Task[]): Promise<Issue[]> {
    const issues: Issue[] = [];
    for (const task of tasks) {
      const section = this.#membership(task)?.section;
      if (section) issues.push(this.#toIssue(task, section, await this.#blockersOf(task)));
    }
    return uniqueById(issues);
  }

  async #blockersOf(task: Task): Promise<Blocker[]> {
    if (task.completed || task.dependencies.length === 0) return [];
    const blockers = await this.#all(`${pathOf(task.gid)}/dependencies`, LOCATION_FIELDS, taskLocation);
    return blockers.map((blocker) => ({
      id: blocker.gid,
      identifier: `ASANA-${blocker.gid}`,
      state: blocker.completed ? COMPLETED : (this.#membership(blocker)?.section?.name ?? null),
    }));
  }

  #toIssue(task: Task, section: Section, blockers: readonly Blocker[]): Issue {
    const { terminalStates, transitions } = this.#settings;
    const begun = transitions.start !== null && includesName([transitions.start], section.name);
    const waits = !begun && isBlocked(blockers, [...terminalStates, COMPLETED]);
    return normalizeIssue({
      id: task.gid,
      native_ref: { task_gid: task.gid, project_gid: this.#projectGid, section_gid: section.gid },
      identifier: `ASANA-${task.gid}`,
      title: task.name,
      description: task.notes,
      state: this.#stateOf(section.name, task.completed),
      url: task.permalink_url,
      assignee_id: task.assignee?.gid,
      author: task.created_by?.gid,
      labels: task.tags.flatMap((tag) => tag?.name ?? []),
      blocked_by: blockers,
      dispatchable: !task.completed && task.resource_subtype !== "section" && !waits,
      created_at: task.created_at,
      updated_at: task.modified_at,
    });
  }
}

function pathOf(gid: string): string {
  return `/tasks/${encodeURIComponent(gid)}`;
}
