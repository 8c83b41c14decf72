import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { Action, IssueView } from "../../src/server/api/issue.ts";
import { issuePath, request } from "../api.ts";
import { Notice } from "../components/content.tsx";
import { FormDialog } from "../components/form-dialog.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { capitalize } from "../format.ts";

const OUTCOME_MS = 8000;

const BUTTONS: Readonly<Record<Action, readonly [label: string, IconName]>> = {
  approve: ["Approve", "check"],
  reject: ["Reject…", "back"],
  say: ["Message…", "message"],
  stop: ["Stop", "stop"],
  retry: ["Retry", "retry"],
};

const FORMS = {
  reject: {
    title: "Reject with notes",
    field: "notes",
    label: "Notes",
    hint: "The work goes back to the agent, with these notes in its prompt. If no earlier step can answer them, the issue is parked.",
    submit: "Send back",
  },
  say: {
    title: "Message the agent",
    field: "text",
    label: "Message",
    hint: "It becomes the agent's next turn. A turn that is under way is not interrupted.",
    submit: "Queue message",
  },
} as const;

export function IssueActions({ issue }: { issue: IssueView }): JSX.Element {
  const [writing, setWriting] = useState<keyof typeof FORMS>();
  const [outcome, setOutcome] = useState<{ tone: "good" | "bad"; text: string }>();
  const buttons = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const timer = outcome?.tone === "good" ? setTimeout(() => setOutcome(undefined), OUTCOME_MS) : undefined;
    return () => clearTimeout(timer);
  }, [outcome]);

  async function send(action: Action, body: object): Promise<void> {
    const { message } = await request<{ message: string }>(`${issuePath(issue.issue_identifier)}/${action}`, body);
    setOutcome({ tone: "good", text: message });
  }

  function press(action: Action): void {
    // The button may be gone once it has had its effect, and the keyboard must not lose its place.
    if (action !== "say") buttons.current?.focus();
    if (action === "reject" || action === "say") return setWriting(action);
    const step = issue.steps.find(({ status }) => status === "awaiting_approval")?.name;
    send(action, { step }).catch((error: unknown) => setOutcome({ tone: "bad", text: messageOf(error) }));
  }

  const stuck = issue.status === "parked" || issue.status === "broken";
  const form = writing && FORMS[writing];
  return (
    <>
      <div class="buttons" ref={buttons} tabIndex={-1}>
        {issue.actions.map((action) => {
          const [label, icon] = BUTTONS[action];
          const primary = action === "approve" || (action === "retry" && stuck);
          return (
            <button
              key={action}
              type="button"
              class={`button ${primary ? "primary" : ""}`}
              onClick={() => press(action)}
            >
              <Icon name={icon} /> {label}
            </button>
          );
        })}
      </div>
      {outcome && <Notice tone={outcome.tone} title={`${capitalize(outcome.text)}.`} />}
      {writing && form && (
        <FormDialog
          title={form.title}
          submit={form.submit}
          busy="Sending…"
          onSubmit={(field) => send(writing, { [form.field]: field("words") })}
          onClose={() => setWriting(undefined)}
        >
          <p class="muted hint">{form.hint}</p>
          <label>
            {form.label}
            <textarea name="words" rows={6} required />
          </label>
        </FormDialog>
      )}
    </>
  );
}
