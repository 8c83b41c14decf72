import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import { sentence } from "../format.ts";
import { Notice } from "./content.tsx";

/** A form's values by the fields' names. */
export type Fields = Readonly<Record<string, string | undefined>>;

interface Props {
  readonly title: string;
  readonly submit: string;
  /** The button's label while the request is under way. */
  readonly busy: string;
  /** The label of the button that closes it. */
  readonly dismiss?: string;
  /** The name under which what is typed is kept in this tab, until it has been sent or cleared. */
  readonly draft?: string;
  /** If it throws, the form stays open with all that was typed. `typed` has only the fields that a person changed. */
  onSubmit(fields: Fields, typed: Fields): Promise<void>;
  /** Takes back the request that is under way, and says how that went. Without it, the form waits for the answer. */
  onAbort?(): Promise<string>;
  onClose(): void;
  /** Not shown while the request is under way, which may itself be the cause. */
  readonly warning?: ComponentChildren;
  readonly children: ComponentChildren;
}

export function FormDialog(props: Props): JSX.Element {
  const { title, submit, busy, dismiss = "Cancel", draft, onSubmit, onAbort, onClose, warning, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const form = useRef<HTMLFormElement>(null);
  const [typed, setTyped] = useDraft(draft);
  const [restored, setRestored] = useState(Object.keys(typed).length > 0);
  const [phase, setPhase] = useState<"editing" | "sending" | "aborting">("editing");
  const [notice, setNotice] = useState<{ tone: "bad" | "neutral"; text: string }>();
  /** The request whose answer counts. */
  const latest = useRef<Promise<unknown>>(null);
  useLayoutEffect(() => {
    for (const [name, value = ""] of Object.entries(typed)) {
      const field = form.current?.elements.namedItem(name);
      if (isTextField(field)) field.value = value;
    }
    dialog.current?.showModal();
  }, []);

  async function follow<T>(request: Promise<T>, onAnswer: (answer: T) => void): Promise<void> {
    latest.current = request;
    try {
      const answer = await request;
      if (latest.current === request) onAnswer(answer);
    } catch (error) {
      if (latest.current === request) setNotice({ tone: "bad", text: messageOf(error) });
    }
    if (latest.current === request) setPhase("editing");
  }

  function send(values: FormData): void {
    if (phase !== "editing") return;
    setPhase("sending");
    setNotice(undefined);
    const fields = Object.fromEntries([...values].map(([name, value]) => [name, String(value)]));
    void follow(onSubmit(fields, typed), () => {
      setTyped({});
      dialog.current?.close();
    });
  }

  /** A form that closed while its request was under way could not show the answer. */
  function leave(): void {
    if (phase === "editing") dialog.current?.close();
    if (phase !== "sending" || !onAbort) return;
    setPhase("aborting");
    void follow(onAbort(), (text) => setNotice({ tone: "neutral", text }));
  }

  function clear(): void {
    form.current?.reset();
    form.current?.querySelector<HTMLElement>("input, textarea")?.focus();
    setTyped({});
    setRestored(false);
  }

  return (
    <dialog
      ref={dialog}
      onClose={onClose}
      aria-labelledby="dialog-title"
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.current?.requestSubmit();
        if (event.key !== "Escape" || event.isComposing) return;
        event.preventDefault();
        leave();
      }}
    >
      <form
        ref={form}
        onSubmit={(event) => {
          event.preventDefault();
          send(new FormData(event.currentTarget));
        }}
        onInput={({ target }) => isTextField(target) && setTyped({ ...typed, [target.name]: target.value })}
      >
        <h2 id="dialog-title">{title}</h2>
        {children}
        {notice && <Notice tone={notice.tone} title={sentence(notice.text)} />}
        {phase === "editing" && warning}
        <div class="buttons">
          {restored && phase === "editing" && (
            <button type="button" class="button quiet clear" onClick={clear}>
              Clear
            </button>
          )}
          <button
            type="button"
            class="button"
            aria-disabled={phase === "aborting" || (phase === "sending" && !onAbort)}
            onClick={leave}
          >
            {phase === "aborting" ? "Canceling…" : dismiss}
          </button>
          <button
            type="submit"
            class="button primary"
            aria-disabled={phase !== "editing"}
            // The second click of a double click was aimed at the button that opened the form.
            onClick={(event) => event.detail > 1 && event.preventDefault()}
          >
            {phase === "sending" ? busy : submit}
          </button>
        </div>
      </form>
    </dialog>
  );
}

function isTextField(field: unknown): field is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement {
  if (field instanceof HTMLInputElement) return field.type !== "checkbox";
  return field instanceof HTMLTextAreaElement || field instanceof HTMLSelectElement;
}

/** What has been typed into a form, which outlasts the form and a reload. */
function useDraft(name: string | undefined): [Fields, (typed: Fields) => void] {
  const key = name && `rostrum-draft ${name}`;
  const [typed, setTyped] = useState<Fields>(() => JSON.parse((key && sessionStorage.getItem(key)) || "{}"));
  function keep(next: Fields): void {
    setTyped(next);
    try {
      if (key) sessionStorage.setItem(key, JSON.stringify(next));
    } catch {
      // The storage is full, and the open form still has the text.
    }
  }
  return [typed, keep];
}
