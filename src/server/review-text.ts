// A review from the dashboard, as the one text that the agent gets. Pure.
import { clip } from "../model/text.ts";
import type { ChangedFile, ReviewComment } from "./api/changes.ts";

const LONGEST_QUOTE = 500;

/** `files` are the changes as they are now, which tell whether a comment's line may have moved. */
export function reviewText(note: string, comments: readonly ReviewComment[], files: readonly ChangedFile[]): string {
  const objects = new Map(files.map(({ path, object }) => [path, object]));
  const remarks = comments
    .toSorted((a, b) => a.path.localeCompare(b.path, "en") || a.line - b.line)
    .map(({ path, side, line, quote, text, object }) => {
      const name = /[\p{Cc}"]/u.test(path) ? JSON.stringify(path) : path;
      const moved = object !== undefined && objects.has(path) && objects.get(path) !== object;
      const place = `${side === "old" ? "removed line" : "line"} ${line}${moved ? " (the file has changed since)" : ""}`;
      return `On ${name}, ${place}:\n> ${clip(quote, LONGEST_QUOTE)}\n${text.trim()}`;
    });
  return [note.trim(), ...remarks].filter((part) => part !== "").join("\n\n");
}
