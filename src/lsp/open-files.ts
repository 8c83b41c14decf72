import { basename, dirname } from "node:path";
import { messageOf, RostrumError } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { distinctProblems, type Problem } from "../model/problem.ts";
import { readTestFile, testFilePath } from "../testing/test-file.ts";
import { WorkflowFiles } from "../workflow/files.ts";
import { loadWorkflowFile } from "../workflow/load.ts";
import { fileProblem } from "../workflow/syntax.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { Request } from "./assist.ts";
import { type Membership, membershipOf } from "./membership.ts";

export interface EditorOptions {
  /** The workflow of `-f`. */
  readonly named: string | undefined;
  readonly overrides: JsonObject;
}

interface Checked {
  readonly files: WorkflowFiles;
  readonly problems: readonly Problem[];
}

/** The files that are open in the editor, and the workflows that they belong to, each checked when it is asked about. */
export class OpenFiles {
  readonly #options: EditorOptions;
  readonly #texts = new Map<string, string>();
  readonly #memberships = new Map<string, Membership | undefined>();
  readonly #checked = new Map<string, Checked>();
  /** Each workflow as it last parsed. */
  readonly #drafts = new Map<string, Workflow>();

  constructor(options: EditorOptions) {
    this.#options = options;
  }

  /** Opens a file, or changes its text. */
  edit(path: string, text: string): void {
    this.#texts.set(path, text);
    const membership = this.#memberships.get(path);
    for (const workflow of membership?.workflows ?? []) this.#checked.delete(workflow);
    if (membership !== undefined) return;
    // With this text it may have become a workflow, or a part of one, which other open files are affected by.
    this.#memberships.delete(path);
    if (this.#membership(path) !== undefined) this.reread();
  }

  close(path: string): void {
    this.#texts.delete(path);
    this.#memberships.delete(path);
    this.#drafts.delete(path);
    this.reread();
  }

  /** Forgets all that was read from the disk. An open workflow stays one, whatever is typed into it. */
  reread(): void {
    this.#checked.clear();
    for (const [path, membership] of this.#memberships) {
      if (membership?.kind !== "workflow") this.#memberships.delete(path);
    }
  }

  /** The problems of the workflows that have a file open, by path. Each of those open files is there, even with none. */
  problems(): Map<string, Problem[]> {
    const members = [...this.#texts.keys()].filter((path) => this.#membership(path) !== undefined);
    const workflows = new Set(members.flatMap((path) => this.#membership(path)?.workflows ?? []));
    const byPath = new Map<string, Problem[]>(members.map((path) => [path, []]));
    // Workflows that share a file may find the same fault in it.
    for (const problem of distinctProblems([...workflows].flatMap((workflow) => this.#check(workflow).problems))) {
      const inFile = byPath.get(problem.file) ?? [];
      inFile.push(problem);
      byPath.set(problem.file, inFile);
    }
    return byPath;
  }

  /** All of a request but the cursor. Undefined for a file that belongs to no workflow, or cannot be read. */
  requestFor(path: string): Omit<Request, "offset"> | undefined {
    const { kind, workflows = [] } = (this.#texts.has(path) ? this.#membership(path) : undefined) ?? {};
    const workflowPath = workflows.find((each) => this.#check(each).files.paths().includes(path)) ?? workflows[0];
    if (kind === undefined || workflowPath === undefined) return undefined;
    // Checking it is what brings its draft up to date.
    this.#check(workflowPath);
    const files = new WorkflowFiles(this.#texts);
    const workflow = this.#drafts.get(workflowPath) ?? null;
    try {
      return { file: files.read(path), kind, workflowPath, files, overrides: this.#options.overrides, workflow };
    } catch (error) {
      if (error instanceof RostrumError) return undefined;
      throw error;
    }
  }

  #membership(path: string): Membership | undefined {
    if (!this.#memberships.has(path)) {
      this.#memberships.set(path, membershipOf(path, new WorkflowFiles(this.#texts), this.#options.named));
    }
    return this.#memberships.get(path);
  }

  #check(path: string): Checked {
    const earlier = this.#checked.get(path);
    if (earlier) return earlier;
    const { draft, problems, files } = loadWorkflowFile(path, this.#options.overrides, new WorkflowFiles(this.#texts));
    if (draft) this.#drafts.set(path, draft);
    const workflow = this.#drafts.get(path);
    const checked = { files, problems: [...problems, ...(workflow ? problemsOfTests(workflow, files) : [])] };
    this.#checked.set(path, checked);
    return checked;
  }
}

function problemsOfTests(workflow: Workflow, files: WorkflowFiles): readonly Problem[] {
  const expected = testFilePath(workflow.file);
  const path = files.find(dirname(expected), basename(expected));
  if (path === undefined) return [];
  try {
    return readTestFile(files.read(path), workflow).problems;
  } catch (error) {
    if (error instanceof RostrumError) return [fileProblem(path, messageOf(error))];
    throw error;
  }
}
