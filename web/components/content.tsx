import type { ComponentChildren, JSX } from "preact";
import type { Fetched } from "../api.ts";
import { sentence } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";
import type { Tone } from "./status.tsx";
import { useUnfolded } from "./use-unfolded.ts";

const EDGE_LENGTH = 300;
const EDGE_LINES = 5;

interface CollapsibleProps {
  readonly label: string;
  /** Names it among all that unfold, so that it stays open. */
  readonly id?: string;
  readonly children: ComponentChildren;
}

/** Content that is rendered only once it is opened, since it may be long or have to be fetched. */
export function Collapsible({ label, id, children }: CollapsibleProps): JSX.Element {
  const [open, setOpen] = useUnfolded(id);
  return (
    <details class="fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{label}</summary>
      {open && children}
    </details>
  );
}

/** Users' text as it was written. Of a long one the middle is folded, since a failure has its cause at the end. */
export function LongText({ text, id }: { text: string; id?: string }): JSX.Element {
  const [whole, setWhole] = useUnfolded(id);
  const start = text.slice(0, EDGE_LENGTH).split("\n", EDGE_LINES).join("\n");
  const end = text.trimEnd().slice(-EDGE_LENGTH).split("\n").slice(-EDGE_LINES).join("\n");
  if (start.length + end.length + 1 >= text.trimEnd().length) return <p class="prose">{text}</p>;
  return (
    <p class="prose">
      {whole ? text : `${start}\n…\n${end}`.replace(/\p{Surrogate}/gu, "")}{" "}
      <button type="button" class="more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
        {whole ? "Show less" : "Show all"}
      </button>
    </p>
  );
}

interface MessageProps {
  readonly title: string;
  readonly children?: ComponentChildren;
}

export function Notice({ tone, title, children }: MessageProps & { tone: Tone }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "done" : "warning"} />
      <p>
        <strong>{title}</strong> {children}
      </p>
    </div>
  );
}

export function Empty({ icon, title, children }: MessageProps & { icon: IconName }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** Renders its children once the data has arrived; until then, a loading message or the error. */
export function Loaded<T>({
  fetched,
  children,
}: {
  fetched: Fetched<T>;
  children: (data: T) => JSX.Element;
}): JSX.Element {
  if (fetched.data !== undefined) return children(fetched.data);
  return fetched.error ? <Notice tone="bad" title={sentence(fetched.error)} /> : <p class="loading">Loading…</p>;
}

/** An address from a tracker is a link only if it leads to a web page. */
export function ExternalLink({ url, children }: { url: string; children: ComponentChildren }): JSX.Element {
  if (!/^https?:\/\//i.test(url)) return <span>{url}</span>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {children} <span aria-hidden="true">↗</span>
    </a>
  );
}
