// A review that has not been sent. It lives in the browser's storage, so it outlasts a reload and all tabs share it.
import { useEffect, useState } from "preact/hooks";
import type { ReviewComment } from "../src/server/api/changes.ts";
import type { DiffLine } from "./parse-diff.ts";

export interface Draft extends ReviewComment {
  readonly id: string;
}

interface Review {
  readonly note: string;
  readonly comments: readonly Draft[];
}

export interface Drafts extends Review {
  /** False if the browser refused to store it, so that it lasts only while this view is open. */
  readonly kept: boolean;
  setNote(note: string): void;
  /** Adds a comment, or replaces the one with its id. */
  save(draft: Draft): void;
  remove(...ids: string[]): void;
}

const EMPTY: Review = { note: "", comments: [] };

function read(key: string): Review {
  try {
    return { ...EMPTY, ...JSON.parse(localStorage.getItem(key) ?? "{}") };
  } catch {
    return EMPTY;
  }
}

/** `issueKey` is the `key` of the issue's changes. */
export function useDrafts(issueKey: string): Drafts {
  const key = `rostrum-review-${issueKey}`;
  const [state, setState] = useState(() => ({ ...read(key), kept: true }));
  useEffect(() => {
    const reread = (event: StorageEvent): void => {
      if (event.key === key) setState({ ...read(key), kept: true });
    };
    addEventListener("storage", reread);
    return () => removeEventListener("storage", reread);
  }, [key]);

  const change = (edit: (review: Review) => Partial<Review>): void =>
    setState((shown) => {
      const before = shown.kept ? read(key) : shown;
      const { note, comments } = { ...before, ...edit(before) };
      try {
        if (note === "" && comments.length === 0) localStorage.removeItem(key);
        else localStorage.setItem(key, JSON.stringify({ note, comments }));
        return { note, comments, kept: true };
      } catch {
        return { note, comments, kept: false };
      }
    });
  return {
    ...state,
    setNote: (note) => change(() => ({ note })),
    save: (draft) =>
      change(({ comments }) => {
        const index = comments.findIndex(({ id }) => id === draft.id);
        return { comments: index < 0 ? [...comments, draft] : comments.with(index, draft) };
      }),
    remove: (...ids) => change(({ comments }) => ({ comments: comments.filter(({ id }) => !ids.includes(id)) })),
  };
}

/** Where a line is, as a comment says it. */
export function placeOf({ before, after, text }: DiffLine): Pick<Draft, "side" | "line" | "quote"> {
  return { side: after === null ? "old" : "new", line: after ?? before ?? 0, quote: text };
}

export function nameOfLine({ side, line }: Pick<Draft, "side" | "line">): string {
  return `${side === "old" ? "removed line" : "line"} ${line}`;
}

/** The line that a comment is about. The file may have been edited since, so it is the nearest with the same text. */
export function lineOf(draft: Draft, lines: readonly DiffLine[]): DiffLine | undefined {
  const distance = (line: DiffLine): number => Math.abs(placeOf(line).line - draft.line);
  return lines
    .filter((line) => line.kind !== "hunk" && line.text === draft.quote && placeOf(line).side === draft.side)
    .sort((a, b) => distance(a) - distance(b))[0];
}
