import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { Action, IssueView, LocalAction } from "../../src/server/api/issue.ts";
import { Notice } from "../components/content.tsx";
import { Icon, type IconName } from "../components/icon.tsx";
import { sentence } from "../format.ts";
import { act, useSettled } from "../use-action.ts";
import { ActionForm, type Form, formFor } from "./action-form.tsx";

const OUTCOME_MS = 8000;

type AnyAction = Action | LocalAction;

const BUTTONS: Readonly<Record<AnyAction, readonly [label: string, IconName]>> = {
  accept: ["Accept", "check"],
  approve: ["Approve", "check"],
  reject: ["Reject…", "back"],
  say: ["Message…", "message"],
  stop: ["Stop", "stop"],
  retry: ["Retry", "retry"],
  resubmit: ["Review again", "scales"],
  admit: ["Let it through", "check"],
  reopen: ["Reopen", "retry"],
  edit: ["Edit…", "pencil"],
  comment: ["Comment…", "message"],
  cancel: ["Cancel issue…", "cross"],
};

/** These concern the issue itself rather than its work, and have a quieter row of their own. */
const QUIET: readonly AnyAction[] = ["edit", "comment", "cancel"];

export interface Steering {
  readonly buttons: JSX.Element;
  readonly quietButtons: JSX.Element;
  /** What the last action did, and the form that is open. */
  readonly feedback: JSX.Element;
}

export function useSteering(issue: IssueView): Steering {
  const [form, setForm] = useState<Form>();
  const [sending, setSending] = useState(false);
  const [outcome, setOutcome] = useState<{ tone: "good" | "bad"; text: string }>();
  const [done, setDone] = useState(0);
  const main = useRef<HTMLDivElement>(null);
  const actions = [...issue.actions, ...issue.local_actions];
  const commit = issue.landing?.head ?? undefined;
  const ready = useSettled([issue.version, commit, actions, done].join()) && !sending;
  useEffect(() => {
    const timer = outcome?.tone === "good" ? setTimeout(() => setOutcome(undefined), OUTCOME_MS) : undefined;
    return () => clearTimeout(timer);
  }, [outcome]);

  function report(text: string): void {
    setOutcome({ tone: "good", text });
    setDone(done + 1);
  }

  function press(action: AnyAction): void {
    if (!ready) return;
    // The button may be gone once it has had its effect, and the keyboard must not lose its place.
    if (action !== "say" && action !== "edit" && action !== "comment") main.current?.focus();
    const asked = formFor(action, issue);
    if (asked) return setForm(asked);
    setSending(true);
    act(issue, action, action === "accept" ? { commit } : {})
      .then(report, (error: unknown) => setOutcome({ tone: "bad", text: messageOf(error) }))
      .finally(() => setSending(false));
  }

  const stuck = issue.status === "parked" || issue.status === "broken";
  const button = (action: AnyAction): JSX.Element => {
    const [label, icon] = BUTTONS[action];
    const primary = action === "approve" || action === "accept" || (action === "retry" && stuck);
    const look = primary ? "primary" : QUIET.includes(action) ? "quiet" : "";
    return (
      <button key={action} type="button" class={`button ${look}`} aria-disabled={!ready} onClick={() => press(action)}>
        <Icon name={icon} /> {label}
        {action === "retry" && issue.status === "complete" && "…"}
      </button>
    );
  };
  return {
    buttons: (
      <div class="buttons" ref={main} tabIndex={-1}>
        {actions.filter((action) => !QUIET.includes(action)).map(button)}
      </div>
    ),
    quietButtons: <div class="buttons">{actions.filter((action) => QUIET.includes(action)).map(button)}</div>,
    feedback: (
      <>
        {outcome && <Notice tone={outcome.tone} title={sentence(outcome.text)} />}
        {form && <ActionForm form={form} version={issue.version} onDone={report} onClose={() => setForm(undefined)} />}
      </>
    ),
  };
}
