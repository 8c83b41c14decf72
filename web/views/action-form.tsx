// The actions that ask for words, or ask whether they are meant.
import type { JSX } from "preact";
import type { Action, IssueView, LocalAction } from "../../src/server/api/issue.ts";
import { Notice } from "../components/content.tsx";
import { type Fields, FormDialog } from "../components/form-dialog.tsx";
import { act } from "../use-action.ts";
import { IssueFields, issueBodyOf } from "./new-issue.tsx";

export interface Form {
  readonly action: Action | LocalAction;
  /** The issue as it was when the form opened. The action applies to that state alone. */
  readonly seen: IssueView;
  readonly title: string;
  readonly hint: string;
  readonly submit: string;
  readonly dismiss?: string;
  readonly fields?: JSX.Element;
  bodyOf?(fields: Fields, typed: Fields): object;
}

/** Undefined for an action that takes effect at once. */
export function formFor(action: Action | LocalAction, seen: IssueView): Form | undefined {
  const form = contentOf(action, seen);
  return form && { ...form, action, seen };
}

function contentOf(action: Action | LocalAction, issue: IssueView): Omit<Form, "action" | "seen"> | undefined {
  const { issue_identifier: name, status } = issue;
  switch (action) {
    case "reject":
      return {
        title: "Reject with notes",
        hint: "The work goes back to the agent, with these notes in its prompt. If no earlier step can answer them, the issue is parked.",
        submit: "Send back",
        fields: <Words label="Notes" />,
        bodyOf: ({ words }) => ({ notes: words }),
      };
    case "say":
      return {
        title: "Message the agent",
        hint: "It becomes the agent's next turn.",
        submit: "Queue message",
        fields: (
          <>
            <Words label="Message" />
            {status === "running" && (
              <label class="checkbox">
                <input type="checkbox" name="now" /> Interrupt the turn that is under way
              </label>
            )}
          </>
        ),
        bodyOf: ({ words, now }) => ({ text: words, now: now !== undefined }),
      };
    case "comment":
      return {
        title: `Comment on ${name}`,
        hint: "It stays with the issue, and the agent gets it when it next works on it.",
        submit: "Add comment",
        fields: <Words label="Comment" />,
        bodyOf: ({ words }) => ({ text: words }),
      };
    case "edit":
      return {
        title: `Edit ${name}`,
        hint: issue.review
          ? "Saving sends it through create_review again."
          : "With a new title or description, work that is not finished starts again from its first step.",
        submit: "Save",
        fields: <IssueFields issue={issue} />,
        // The page spells out control characters, so a field that nobody changed must not be sent back.
        bodyOf: (_fields, typed) => issueBodyOf(typed),
      };
    case "cancel":
      return {
        title: `Cancel ${name}?`,
        hint: "Any work on it stops, and nothing of it is merged. It can be reopened.",
        submit: "Cancel the issue",
        dismiss: "Keep it",
      };
    case "retry":
      if (status !== "complete") return undefined;
      return {
        title: `Work ${name} again?`,
        hint: "Its work is finished. A retry runs every step again, with a new budget. To ask for a change, use Reject.",
        submit: "Work it again",
      };
    default:
      return undefined;
  }
}

function Words({ label }: { label: string }): JSX.Element {
  return (
    <label>
      {label}
      <textarea name="words" rows={6} required />
    </label>
  );
}

interface Props {
  readonly form: Form;
  /** The issue's version now. */
  readonly version: string;
  onDone(message: string): void;
  onClose(): void;
}

export function ActionForm({ form, version, onDone, onClose }: Props): JSX.Element {
  const { action, seen, title, hint, submit, dismiss, fields, bodyOf } = form;
  const movedOn = (
    <Notice tone="attention" title="The issue has moved on.">
      Close this form to see how it stands now.{fields && " What you typed will be here when you open it again."}
    </Notice>
  );
  return (
    <FormDialog
      title={title}
      submit={submit}
      busy="Sending…"
      dismiss={dismiss}
      draft={fields && `${action} ${seen.issue_identifier}`}
      onSubmit={async (all, typed) => onDone(await act(seen, action, bodyOf?.(all, typed)))}
      onClose={onClose}
      warning={version !== seen.version && movedOn}
    >
      <p class="muted hint">{hint}</p>
      {fields}
    </FormDialog>
  );
}
