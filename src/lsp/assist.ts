// What completion, hover and definition are given and give back. All of it is in offsets, and knows nothing of the protocol.
import type { JsonObject } from "../model/json.ts";
import type { SourceFile, Span } from "../model/source.ts";
import type { WorkflowFiles } from "../workflow/files.ts";
import type { Workflow } from "../workflow/workflow.ts";

export type FileKind = "workflow" | "skill" | "agents" | "tests";

/** A question about the place of the cursor. */
export interface Request {
  /** The text as it is in the editor, with plain line ends and no byte order mark. */
  readonly file: SourceFile;
  /** In UTF-16 units, from 0 to the length of the text. */
  readonly offset: number;
  readonly kind: FileKind;
  /** The workflow that the file belongs to, or is. */
  readonly workflowPath: string;
  /** Reads what is in the editor in place of what is saved. */
  readonly files: WorkflowFiles;
  /** From `--var`. */
  readonly overrides: JsonObject;
  /**
   * The workflow as it last parsed, even with errors. While the text does not parse, this is older than `file`, and
   * its spans are then in the older text, which they carry.
   */
  readonly workflow: Workflow | null;
}

export type CompletionKind =
  "key" | "value" | "event" | "agent" | "skill" | "step" | "variable" | "field" | "filter" | "keyword";

export interface Completion {
  readonly label: string;
  readonly kind: CompletionKind;
  /** A few words beside the label, such as a type. */
  readonly detail?: string | undefined;
  /** Markdown. */
  readonly documentation?: string | undefined;
  /** What is written, if that is not just the label. */
  readonly text?: string | undefined;
  /** The text that it replaces, which is on one line and holds the cursor. */
  readonly span: Span;
}

export interface Hover {
  /** Markdown. */
  readonly text: string;
  readonly span: Span;
}
