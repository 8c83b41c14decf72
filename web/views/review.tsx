// Comments on lines, and the form that sends them to the agent as one review.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ChangesView } from "../../src/server/api/changes.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { Notice } from "../components/content.tsx";
import { FormDialog } from "../components/form-dialog.tsx";
import { Icon } from "../components/icon.tsx";
import { plural, sentence } from "../format.ts";
import { type Draft, type Drafts, nameOfLine } from "../review-drafts.ts";
import { act } from "../use-action.ts";

export function canReview({ actions }: IssueView): boolean {
  return actions.includes("reject") || actions.includes("say");
}

/** Each key is saved as it is typed. `quoted` is for a comment whose line is not on show. */
export function Comment({ draft, drafts, quoted }: { draft: Draft; drafts: Drafts; quoted: boolean }): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (draft.text === "" && document.activeElement?.matches(".add-comment")) box.current?.focus();
  }, []);

  function leave(): void {
    let above = box.current?.parentElement?.previousElementSibling;
    while (above?.matches(".line-comment")) above = above.previousElementSibling;
    (
      above?.querySelector<HTMLElement>(".add-comment") ?? box.current?.closest(".file")?.querySelector("summary")
    )?.focus();
  }
  function discard(): void {
    leave();
    drafts.remove(draft.id);
  }

  return (
    <div class="line-comment">
      {quoted && (
        <p class="muted">
          On {nameOfLine(draft)}, which is not shown here: <code>{draft.quote}</code>
        </p>
      )}
      <textarea
        ref={box}
        rows={2}
        aria-label={`Your comment on ${nameOfLine(draft)}`}
        placeholder="What should change here?"
        value={draft.text}
        onInput={(event) => drafts.save({ ...draft, text: event.currentTarget.value })}
        onKeyDown={({ key, ctrlKey, metaKey }) => {
          if (key !== "Escape" && !(key === "Enter" && (ctrlKey || metaKey))) return;
          if (draft.text.trim() === "") discard();
          else leave();
        }}
      />
      <button type="button" class="button quiet" onClick={discard}>
        Discard
      </button>
    </div>
  );
}

interface ReviewProps {
  readonly issue: IssueView;
  readonly changes: ChangesView;
  readonly drafts: Drafts;
}

export function ReviewBar({ issue, changes, drafts }: ReviewProps): JSX.Element {
  /** The issue and its work when the form was opened, which are what the review is of. */
  const [seen, setSeen] = useState<Omit<ReviewProps, "drafts">>();
  const [sent, setSent] = useState<string>();
  useEffect(() => setSent(undefined), [changes.head]);
  const count = writtenIn(drafts).length;
  const begun = count > 0 || drafts.note !== "";
  const offered = canReview(issue) && changes.head !== null && (begun || changes.files.length > 0);
  const words = begun
    ? `${count > 0 ? plural(count, "comment") : "A note"}, not sent yet`
    : (sent ?? "Press a line's number to comment on it");
  return (
    <>
      {!drafts.kept && <Notice tone="attention" title="This browser cannot store your comments, so send them soon." />}
      {(offered || sent) && (
        <div class={`panel review-bar ${begun || sent ? "in-view" : ""}`}>
          <p role="status" class={begun || sent ? undefined : "muted"}>
            {sentence(words)}
          </p>
          {offered && (
            <button
              type="button"
              class={`button ${begun ? "primary" : ""}`}
              onClick={() => setSeen({ issue, changes })}
            >
              <Icon name="message" />
              Finish review
            </button>
          )}
        </div>
      )}
      {seen && <ReviewForm {...seen} drafts={drafts} onSent={setSent} onClose={() => setSeen(undefined)} />}
    </>
  );
}

function writtenIn({ comments }: Drafts): Draft[] {
  return comments.filter(({ text }) => text.trim() !== "");
}

function ReviewForm(props: ReviewProps & { onSent(message: string): void; onClose(): void }): JSX.Element {
  const { issue, changes, drafts, onSent, onClose } = props;
  const comments = writtenIn(drafts);
  const rejects = issue.actions.includes("reject");
  const objects = new Map(changes.files.map(({ path, object }) => [path, object]));

  async function send(): Promise<void> {
    const review = { head: changes.head, note: drafts.note, comments: comments.map(({ id: _, ...rest }) => rest) };
    onSent(await act(issue, "review", review));
    drafts.remove(...drafts.comments.map(({ id }) => id));
    drafts.setNote("");
  }

  return (
    <FormDialog
      title={`Review of ${issue.issue_identifier}`}
      submit={rejects ? "Send the work back" : "Send as a message"}
      busy="Sending…"
      onSubmit={send}
      onClose={onClose}
    >
      <p class="muted hint">
        {rejects
          ? "This rejects the work, and the agent gets your review in its next prompt."
          : "The work goes on, and the agent gets your review as its next turn."}
      </p>
      <label>
        {comments.length > 0 ? "Overall note (optional)" : "Overall note"}
        <textarea
          rows={3}
          required={comments.length === 0}
          value={drafts.note}
          onInput={(event) => drafts.setNote(event.currentTarget.value)}
        />
      </label>
      <ol class="review-comments">
        {comments.map((draft) => (
          <li key={draft.id}>
            <p>
              <code class="file-name">{draft.path}</code> <span class="muted">{nameOfLine(draft)}</span>{" "}
              {objects.has(draft.path) && objects.get(draft.path) !== draft.object && (
                <span class="badge attention">changed since</span>
              )}
            </p>
            <button type="button" class="more" onClick={() => drafts.remove(draft.id)}>
              Discard
            </button>
            <code class="quoted-line">{draft.quote}</code>
            <p class="prose">{draft.text}</p>
          </li>
        ))}
      </ol>
    </FormDialog>
  );
}
