export interface DiffLine {
  /** `hunk` is git's own line: the start of a hunk, or its word that a file has no last line break. */
  readonly kind: "added" | "removed" | "context" | "hunk";
  /** Its number in the file before the change, and after it. */
  readonly before: number | null;
  readonly after: number | null;
  readonly text: string;
}

/** The hunks of one file's unified diff, each with its lines. */
export function parsePatch(patch: string): DiffLine[][] {
  const hunks: DiffLine[][] = [];
  let [before, after] = [0, 0];
  for (const line of patch.split(/\r?\n/)) {
    const start = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (start) {
      [before, after] = [Number(start[1]), Number(start[2])];
      hunks.push([]);
    }
    const lines = hunks.at(-1) ?? [];
    const text = line.slice(1);
    if (line[0] === "+") lines.push({ kind: "added", before: null, after: after++, text });
    else if (line[0] === "-") lines.push({ kind: "removed", before: before++, after: null, text });
    else if (line[0] === " ") lines.push({ kind: "context", before: before++, after: after++, text });
    else if (line !== "") lines.push({ kind: "hunk", before: null, after: null, text: line });
  }
  return hunks;
}
