import { readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import { digest } from "../model/fingerprint.ts";
import { LIMITS } from "../model/limits.ts";
import type { SourceFile } from "../model/source.ts";
import { readFileUpTo } from "../process/input.ts";

export const WORKFLOW_FILE_NAMES: readonly string[] = ["WORKFLOW.md", "WORKFLOW.yaml", "WORKFLOW.yml", "WORKFLOW.toml"];

/** The workflow file that a path, a folder or nothing at all means. It may not exist. */
export function workflowPath(given: string = "."): string {
  const path = resolve(given);
  return listFolder(path) === undefined ? path : (findFile(path, WORKFLOW_FILE_NAMES) ?? join(path, "WORKFLOW.md"));
}

/** The first of these names that is in the folder, in any letter case, as it would be found on macOS. */
export function findFile(dir: string, names: readonly string[]): string | undefined {
  const present = listFolder(dir) ?? [];
  const [name] = names.flatMap((wanted) =>
    present.includes(wanted) ? wanted : present.filter((entry) => entry.toLowerCase() === wanted.toLowerCase()),
  );
  return name && join(dir, name);
}

/** The names in a folder; undefined if it cannot be listed. */
export function listFolder(dir: string): string[] | undefined {
  try {
    return readdirSync(dir);
  } catch {
    return undefined;
  }
}

/** A text file that a user saved, with plain line ends and no byte order mark. */
export function readText(path: string): string {
  const name = basename(path);
  try {
    if (!statSync(path).isFile()) throw new Error("it is not a file");
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileUpTo(path, LIMITS.fileBytes));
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
  /** Every path whose change can change the workflow, including those that were looked for and not found. */
  readonly watched = new Set<string>();

  read(path: string): SourceFile {
    this.watched.add(path);
    const file = this.#read.get(path) ?? { path, text: readText(path) };
    this.#read.set(path, file);
    return file;
  }

  find(dir: string, name: string): string | undefined {
    this.watched.add(join(dir, name));
    return findFile(dir, [name]);
  }

  /** The files that have been read. */
  paths(): string[] {
    return [...this.#read.keys()];
  }

  digest(): string {
    return digest(JSON.stringify([...this.#read.values()].map(({ text }) => text)));
  }
}
