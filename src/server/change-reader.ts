// Reads an issue's changes for the API. It keeps the latest lists, so that a file's lines are those of the list that
// the reader has, however the work has moved on, and so that nothing outside a list can be asked for.

import type { WorkflowContext } from "../daemon/workflow-context.ts";
import { codeOf, RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { setNewest } from "../model/grouping.ts";
import { short } from "../model/landing.ts";
import type { IssueRecord } from "../model/record.ts";
import type { GitContext } from "../process/git.ts";
import { changedFiles, changedSince, type FileChange, patchOf } from "../workspace/changed-files.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { deliveredCommitOf, diffOf, workIn } from "../workspace/diff.ts";
import { treeOf } from "../workspace/git-objects.ts";
import type { ChangedFile, ChangesView, PatchView } from "./api/changes.ts";
import type { BackgroundTasks } from "./background-tasks.ts";

const LONGEST_DIFF_BYTES = 2 * 1024 * 1024;
const LONGEST_PATCH_BYTES = 512 * 1024;
const MOST_FILES = 3000;
const LISTS_KEPT = 32;

/** What the work is compared with: the base, or what a person last reviewed. */
export type Since = "base" | "review";

interface KeptList {
  readonly issueId: string;
  readonly view: ChangesView;
  readonly git: GitContext;
  readonly files: ReadonlyMap<string, FileChange>;
}

export class ChangeReader {
  readonly #tasks: BackgroundTasks;
  readonly #diffs = new Map<string, Promise<string | null>>();
  readonly #lists = new Map<string, Promise<ChangesView>>();
  /** The oldest first. */
  readonly #kept = new Map<string, KeptList>();

  constructor(tasks: BackgroundTasks) {
    this.#tasks = tasks;
  }

  /** All the work as one text. */
  async diff(context: WorkflowContext, record: IssueRecord): Promise<string | null> {
    const { workspace } = record;
    if (workspace === null) return null;
    return shared(this.#diffs, JSON.stringify([workspace, deliveredCommitOf(record)]), () =>
      this.#withGit(context, record, async (config) => {
        return (await diffOf(config, workspace, LONGEST_DIFF_BYTES, deliveredCommitOf(record)))?.text ?? null;
      }),
    );
  }

  list(context: WorkflowContext, record: IssueRecord, since: Since): Promise<ChangesView> {
    const { issue, workspace, standing, reviewed } = record;
    const key = JSON.stringify([issue.id, workspace, standing, deliveredCommitOf(record), reviewed, since]);
    return shared(this.#lists, key, () =>
      this.#withGit(context, record, (config) => this.#read(config, context.store.id, record, since)),
    );
  }

  /** The list that was lately given out for this head of the issue's work. */
  listed({ issue }: IssueRecord, head: string): ChangesView | undefined {
    return [...this.#kept.values()].findLast(({ issueId, view }) => issueId === issue.id && view.head === head)?.view;
  }

  async patch(context: WorkflowContext, record: IssueRecord, id: string): Promise<PatchView> {
    const find = (): KeptList | undefined =>
      [...this.#kept.values()].findLast(({ issueId, files }) => issueId === record.issue.id && files.has(id));
    // The reader's list may be from before a restart.
    for (const since of ["base", "review"] as const) if (!find()) await this.list(context, record, since);
    const list = find();
    const file = list?.files.get(id);
    if (!list || !file)
      throw new RostrumError("not_found", "the changes have no such file, or it has been edited since");
    return this.#withGit(context, record, () => patchOf(list.git, file, LONGEST_PATCH_BYTES));
  }

  async #read(config: WorkspaceConfig, storeId: string, record: IssueRecord, since: Since): Promise<ChangesView> {
    const { issue, workspace, reviewed } = record;
    const key = digest(JSON.stringify([storeId, issue.id]));
    const none = { key, base: null, head: null, unavailable: null, reviewed: reviewed !== undefined, ...summaryOf([]) };
    if (workspace === null) return none;
    const work = await workIn(config, workspace, deliveredCommitOf(record));
    if (work === null) return { ...none, unavailable: whyUnavailable(record) };
    const ends = { base: work.from, head: await treeOf(work.context, work.to) };
    const changes = await (since === "review" && reviewed
      ? changedSince(work, reviewed)
      : changedFiles(work.context, work));
    if (changes === null) return { ...none, ...ends, unavailable: "git no longer has the work that was last reviewed" };

    const sorted = changes.toSorted((a, b) => Number(a.generated) - Number(b.generated));
    const view = { ...none, ...ends, ...summaryOf(sorted) };
    const files = new Map(sorted.slice(0, MOST_FILES).map((file) => [idOf(file), file]));
    const name = JSON.stringify([issue.id, ends, since]);
    setNewest(this.#kept, name, { issueId: issue.id, view, git: work.context, files }, LISTS_KEPT);
    return view;
  }

  /** Git can fail when an agent removes a file under it, which its own words would not tell a reader. */
  #withGit<T>(
    context: WorkflowContext,
    { issue }: IssueRecord,
    read: (config: WorkspaceConfig) => Promise<T>,
  ): Promise<T> {
    return this.#tasks.withGit(context, read).catch((cause: unknown) => {
      if (codeOf(cause) !== "git_failed") throw cause;
      const advice = `if this lasts, \`rostrum diff ${issue.identifier}\` gives the cause`;
      throw new RostrumError("git_failed", `the changes cannot be read just now; ${advice}`, { cause });
    });
  }
}

/** Concurrent requests for one thing share one run of git. */
function shared<T>(underWay: Map<string, Promise<T>>, key: string, start: () => Promise<T>): Promise<T> {
  const result = underWay.get(key) ?? start().finally(() => underWay.delete(key));
  underWay.set(key, result);
  return result;
}

function whyUnavailable({ workspace, landing }: IssueRecord): string {
  if (!workspace?.branch) {
    if (workspace?.removed) return "the workspace has been removed";
    if (workspace?.host) return `the workspace is on the worker ${workspace.host}`;
    return "this workspace has no git history to compare with";
  }
  if (landing?.state !== "merged") return `this repository has no branch ${workspace.branch}`;
  return `the work was merged${landing.commit ? ` as ${short(landing.commit)}` : ""}, and git no longer has its own commits`;
}

function summaryOf(changes: readonly FileChange[]): Pick<ChangesView, "files" | "totals"> {
  const sum = (kind: "added" | "removed"): number => changes.reduce((all, { lines }) => all + (lines?.[kind] ?? 0), 0);
  return {
    files: changes.slice(0, MOST_FILES).map(fileViewOf),
    totals: { files: changes.length, added: sum("added"), removed: sum("removed") },
  };
}

function idOf({ before, after }: FileChange): string {
  return digest(JSON.stringify([before, after]));
}

function fileViewOf(file: FileChange): ChangedFile {
  const { path, before, after, lines, generated } = file;
  const renamed = before !== null && before.path !== path;
  return {
    id: idOf(file),
    path,
    status: before === null ? "added" : after === null ? "deleted" : renamed ? "renamed" : "modified",
    old_path: renamed ? before.path : null,
    old_mode: before?.mode ?? null,
    mode: after?.mode ?? null,
    object: after?.object ?? null,
    added: lines?.added ?? 0,
    removed: lines?.removed ?? 0,
    binary: lines === null,
    generated,
  };
}
