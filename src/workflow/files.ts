import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve, sep } from "node:path";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import type { SourceFile } from "../model/source.ts";
import { readFileUpTo } from "../process/input.ts";

export const WORKFLOW_FILE_NAMES: readonly string[] = ["WORKFLOW.md", "WORKFLOW.yaml", "WORKFLOW.yml", "WORKFLOW.toml"];

/** The workflow file that a path, a folder or nothing at all means. It may not exist. */
export function workflowPath(given: string = "."): string {
  const path = resolve(given);
  return listFolder(path) === undefined ? path : (findFile(path, WORKFLOW_FILE_NAMES) ?? join(path, "WORKFLOW.md"));
}

/** The first of these names that is in the folder, in any letter case, as it would be found on macOS. */
export function findFile(
  dir: string,
  names: readonly string[],
  present: readonly string[] = listFolder(dir) ?? [],
): string | undefined {
  const [name] = names.flatMap((wanted) =>
    present.includes(wanted) ? wanted : present.filter((entry) => entry.toLowerCase() === wanted.toLowerCase()),
  );
  return name && join(dir, name);
}

/** The names in a folder; undefined if it cannot be listed. */
function listFolder(dir: string): string[] | undefined {
  try {
    // Most folders that are asked about do not exist, and an exception costs many times the question.
    return existsSync(dir) ? readdirSync(dir) : undefined;
  } catch {
    return undefined;
  }
}

/** A text file that a user saved, with plain line ends and no byte order mark. */
export function readText(path: string): string {
  return decodeText(path, () => {
    if (!statSync(path).isFile()) throw new Error("it is not a file");
    return readFileUpTo(path, LIMITS.fileBytes);
  });
}

/** What `readText` would give once an editor had saved this text. */
function asIfSaved(path: string, text: string): string {
  return decodeText(path, () => {
    if (Buffer.byteLength(text) <= LIMITS.fileBytes) return Buffer.from(text);
    throw new Error(`it is past the limit of ${formatBytes(LIMITS.fileBytes)}`);
  });
}

function decodeText(path: string, readBytes: () => Buffer): string {
  const name = basename(path);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readBytes());
    if (text.includes("\0")) throw new Error("it holds NUL characters; save it as UTF-8 text");
    return text.replace(/\r\n?/g, "\n");
  } catch (error) {
    const code = codeOf(error);
    if (code === "ENOENT") throw new RostrumError("missing_file", `there is no file ${path}`);
    const cause = code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? "it is not UTF-8; save it as UTF-8" : messageOf(error);
    throw new RostrumError("unreadable_file", `cannot read ${name}: ${cause}`);
  }
}

/** The files that one workflow is made of. Each is read once, so that loading again gives the same workflow. */
export class WorkflowFiles {
  readonly #read = new Map<string, SourceFile>();
  readonly #listed = new Map<string, readonly string[]>();
  /** Every path whose change can change the workflow, including those that were looked for and not found. */
  readonly watched = new Set<string>();
  readonly #unsaved: ReadonlyMap<string, string>;

  /** `unsaved` is the text in an editor, by path. It stands in for the file, which need not exist. */
  constructor(unsaved: ReadonlyMap<string, string> = new Map()) {
    this.#unsaved = unsaved;
  }

  read(path: string): SourceFile {
    this.watched.add(path);
    const typed = this.#unsaved.get(path);
    const file = this.#read.get(path) ?? { path, text: typed === undefined ? readText(path) : asIfSaved(path, typed) };
    this.#read.set(path, file);
    return file;
  }

  find(dir: string, name: string): string | undefined {
    this.watched.add(join(dir, name));
    return findFile(dir, [name], this.list(dir));
  }

  /** The names in a folder, with those that saving would add. */
  list(dir: string): string[] {
    const prefix = join(dir, sep);
    const below = [...this.#unsaved.keys()].filter((path) => path.startsWith(prefix));
    const added = below.flatMap((path) => path.slice(prefix.length).split(sep, 1));
    const saved = this.#listed.get(dir) ?? listFolder(dir) ?? [];
    this.#listed.set(dir, saved);
    return [...new Set([...saved, ...added])];
  }

  /** The files that have been read. */
  paths(): string[] {
    return [...this.#read.keys()];
  }

  digest(): string {
    return digest(JSON.stringify([...this.#read.values()].map(({ text }) => text)));
  }
}
