// One file of the changes: its lines in colour, and the comments on them.

import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { ChangedFile, PatchView } from "../../src/server/api/changes.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { issuePath, request, useLive } from "../api.ts";
import { CodeLine, type Token, tokensByLine } from "../components/code.tsx";
import { Loaded, Notice } from "../components/content.tsx";
import { plural, randomName } from "../format.ts";
import { type DiffLine, parsePatch } from "../parse-diff.ts";
import { type Drafts, lineOf, nameOfLine, placeOf } from "../review-drafts.ts";
import { Comment, canReview } from "./review.tsx";

const SIGNS = { added: "+", removed: "−", context: "", hunk: "" };
const MODES: Readonly<Record<string, string>> = { 100755: "executable", 120000: "link", 160000: "submodule" };
const LINES_AT_A_TIME = 1500;
const LONGEST_LINE = 1000;

export function panelId({ id }: ChangedFile): string {
  return `file-${id}`;
}

export function LineCounts({ added, removed }: { added: number; removed: number }): JSX.Element | null {
  if (added + removed === 0) return null;
  return (
    <span class="tally">
      <span class="good">+{added}</span> <span class="bad">−{removed}</span>
    </span>
  );
}

function notesOn({ status, old_path, old_mode, mode, binary, generated }: ChangedFile): string[] {
  const kindOf = (each: string): string => MODES[each] ?? "plain file";
  const changedMode = old_mode && mode && old_mode !== mode && `${kindOf(old_mode)} → ${kindOf(mode)}`;
  return [
    old_path === null ? status !== "modified" && status : `renamed from ${old_path}`,
    changedMode || MODES[mode ?? old_mode ?? ""],
    binary && "binary",
    generated && "generated",
  ].flatMap((note) => note || []);
}

interface FileProps {
  readonly issue: IssueView;
  readonly file: ChangedFile;
  readonly drafts: Drafts;
}

export function FilePanel(props: FileProps & { open: boolean; onToggle(open: boolean): void }): JSX.Element {
  const { file, drafts, open, onToggle } = props;
  const comments = drafts.comments.filter(({ path }) => path === file.path).length;
  const noLines = file.binary ? "A binary file has no lines to show." : "No line has changed.";
  return (
    <details id={panelId(file)} class="panel file" open={open} onToggle={(event) => onToggle(event.currentTarget.open)}>
      <summary>
        <LineCounts {...file} />
        <code class="file-name">{file.path}</code>
        {notesOn(file).map((note) => (
          <span key={note} class="chip">
            {note}
          </span>
        ))}
        {comments > 0 && <span class="badge active">{plural(comments, "comment")}</span>}
      </summary>
      {open && (file.added + file.removed === 0 ? <p class="file-note">{noLines}</p> : <Patch {...props} />)}
    </details>
  );
}

function Patch(props: FileProps): JSX.Element {
  const { issue, file } = props;
  const path = `${issuePath(issue.issue_identifier)}/changes/${file.id}`;
  // The lines of one id never change. Until those of the next have come, the old ones stay, with their own file.
  const fetched = useLive<PatchView & { file: ChangedFile }>(path, {
    refreshOn: () => false,
    read: async (before) => before ?? { ...(await request<PatchView>(path)), file },
    polled: true,
  });
  return <Loaded fetched={fetched}>{(patch) => <Lines {...props} {...patch} />}</Loaded>;
}

/** Each side of a hunk is coloured as one text, so that a string or a comment can span lines. */
function colour(hunks: readonly DiffLine[][], language: string | undefined): Map<DiffLine, Token[]> {
  const tokens = new Map<DiffLine, Token[]>();
  for (const hunk of hunks) {
    for (const side of ["before", "after"] as const) {
      const lines = hunk.filter((line) => line[side] !== null);
      const coloured = tokensByLine(lines.map(({ text }) => text).join("\n"), language);
      for (const [index, line] of lines.entries()) tokens.set(line, coloured[index] ?? []);
    }
  }
  return tokens;
}

/** Keys that outlast an edit elsewhere in the file, so that the focus and a selection stay where they are. */
function keysOf(lines: readonly DiffLine[]): string[] {
  const counts = new Map<string, number>();
  return lines.map(({ text }) => {
    counts.set(text, (counts.get(text) ?? 0) + 1);
    return `${counts.get(text)} ${text}`;
  });
}

function Lines({ issue, file, drafts, patch, truncated }: FileProps & PatchView): JSX.Element {
  const [most, setMost] = useState(LINES_AT_A_TIME);
  const reviewable = canReview(issue);
  // The rows are made once, and not at each key that is typed in a comment.
  const { lines, rows } = useMemo(() => {
    const hunks = parsePatch(patch);
    const lines = hunks.flat();
    const tokens = colour(hunks, file.path.split(".").at(-1));
    const keys = keysOf(lines);
    const comment = (line: DiffLine): void => {
      drafts.save({ id: randomName(), path: file.path, object: file.object, ...placeOf(line), text: "" });
    };
    const rows = lines
      .slice(0, most)
      .map((line, index) => (
        <Line
          key={keys[index]}
          line={line}
          tokens={tokens.get(line)}
          first={index === 1}
          onComment={reviewable && line.kind !== "hunk" ? () => comment(line) : undefined}
        />
      ));
    return { lines, rows };
  }, [patch, file.id, most, reviewable]);
  const comments = drafts.comments
    .filter(({ path }) => path === file.path)
    .map((draft) => ({ draft, line: lineOf(draft, lines.slice(0, most)) }));
  const commentsOn = (wanted: DiffLine | undefined): JSX.Element[] =>
    comments
      .filter(({ line }) => line === wanted)
      .map(({ draft }) => <Comment key={draft.id} draft={draft} drafts={drafts} quoted={wanted === undefined} />);

  return (
    <>
      {[...commentsOn(undefined), ...rows.flatMap((row, index) => [row, ...commentsOn(lines[index])])]}
      {lines.length > most && (
        <p class="file-note">
          <button type="button" class="more" onClick={() => setMost(most + LINES_AT_A_TIME)}>
            Show more lines
          </button>
        </p>
      )}
      {truncated && lines.length <= most && (
        <Notice tone="attention" title="The rest of this file is left out, for its size.">
          <code>rostrum diff {issue.issue_identifier}</code> prints it.
        </Notice>
      )}
    </>
  );
}

interface LineProps {
  readonly line: DiffLine;
  readonly tokens: readonly Token[] | undefined;
  /** Tab stops at a file's first line only, and the arrows go on from there. */
  readonly first: boolean;
  readonly onComment: (() => void) | undefined;
}

function Line({ line, tokens, first, onComment }: LineProps): JSX.Element {
  return (
    <div class={`line line-${line.kind}`}>
      <span aria-hidden="true">{line.before}</span>
      <span aria-hidden="true">{line.after}</span>
      {onComment && (
        <button
          type="button"
          class="add-comment"
          aria-label={`Comment on ${nameOfLine(placeOf(line))}`}
          tabIndex={first ? 0 : -1}
          onKeyDown={moveByArrows}
          onClick={onComment}
        />
      )}
      <span class="sign">{SIGNS[line.kind]}</span>
      <LineText text={line.text} tokens={tokens} />
    </div>
  );
}

function moveByArrows(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  const buttons = [...(event.currentTarget.closest(".file")?.querySelectorAll<HTMLElement>(".add-comment") ?? [])];
  buttons[buttons.indexOf(event.currentTarget) + step]?.focus();
}

function LineText({ text, tokens = [{ text }] }: { text: string; tokens?: readonly Token[] }): JSX.Element {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= LONGEST_LINE) {
    return (
      <code>
        <CodeLine tokens={tokens} />
      </code>
    );
  }
  return (
    <code>
      {text.slice(0, LONGEST_LINE)}…{" "}
      <button type="button" class="more" onClick={() => setWhole(true)}>
        Show the whole line
      </button>
    </code>
  );
}
